//! A graph of moments. Each happens a delay of its own after the last of those that it depends on.
//! This file knows nothing of spans.

mod mend;
mod order;

use crate::state::ids::ids;
use crate::state::maybe::nullable_ids;
use crate::state::{Grouped, IdVec, Maybe};

ids! {
    NodeId,
}
nullable_ids!(NodeId);

/// Given in place of a time, for a node that happens just when its inputs say so.
pub const WITH_LAST_INPUT: i64 = i64::MIN;
pub const WITH_FIRST_INPUT: i64 = i64::MIN + 1;

#[inline]
pub fn is_timed(time: i64) -> bool {
    time > WITH_FIRST_INPUT
}

/// What the graph must know of a link. The rest is for whoever reads the path.
pub trait LinkLabel: Copy + Default + Sync {
    /// Whether it holds even where the clocks say that it leads a little back in time.
    fn is_certain(&self) -> bool;
}

#[derive(Clone, Copy, Default)]
pub struct Link<L> {
    /// None if the link cannot hold: it points back in time, or closes a cycle.
    from: Maybe<NodeId>,
    label: L,
}

impl<L> Link<L> {
    pub fn new(from: NodeId, label: L) -> Self {
        Link { from: from.into(), label }
    }
}

pub struct Graph<L> {
    pub times: IdVec<NodeId, i64>,
    /// Whether a node follows the one numbered before it, as the moments of one thread do.
    follows: IdVec<NodeId, bool>,
    /// By the node that they lead to.
    links: Grouped<NodeId, Link<L>>,
}

/// How a node came to happen.
#[derive(Clone, Copy)]
pub enum Arrival<L> {
    /// Nothing is known to precede it.
    Unknown,
    Followed,
    Linked {
        from: NodeId,
        label: L,
    },
}

/// A stretch of a path: what led to a node.
#[derive(Clone, Copy)]
pub struct Hop<L> {
    pub node: NodeId,
    pub arrival: Arrival<L>,
    /// The time of what it came from.
    pub since: i64,
}

impl<L: LinkLabel> Graph<L> {
    /// `links` are by the node that they lead to. Those that are certain may lead back in time by `skew`.
    pub fn new(
        times: IdVec<NodeId, i64>,
        follows: IdVec<NodeId, bool>,
        links: &[(NodeId, Link<L>)],
        skew: i64,
    ) -> Self {
        let mut graph = Graph { links: Grouped::new(times.len(), links), times, follows };
        for node in graph.order_untimed() {
            graph.derive_time(node);
        }
        let mut late_causes = Vec::new();
        let mut cycle_suspects = Vec::new();
        for (node, &time) in graph.times.with_ids() {
            for link in &mut graph.links[node] {
                let Some(from) = link.from.get() else { continue };
                let cause_time = graph.times[from];
                let latest =
                    if link.label.is_certain() && is_timed(time) { time.saturating_add(skew) } else { time };
                if from == node || !is_timed(cause_time) || cause_time > latest {
                    link.from = Maybe::NONE;
                    continue;
                }
                if cause_time > time {
                    late_causes.push((time, from));
                }
                // No cycle can lead forward all the way round.
                if (cause_time, from) > (time, node) {
                    cycle_suspects.push(node);
                }
            }
        }
        graph.bring_forward(late_causes);
        graph.break_cycles_through(cycle_suspects);
        graph
    }

    /// Makes each node, and all that it depends on, happen by the time that comes with it.
    fn bring_forward(&mut self, mut deadlines: Vec<(i64, NodeId)>) {
        // With the earliest first, no node moves twice.
        deadlines.sort_unstable();
        let mut pending = Vec::new();
        for (deadline, first) in deadlines {
            pending.push(first);
            while let Some(node) = pending.pop() {
                if self.times[node] > deadline {
                    self.times[node] = deadline;
                    pending.extend(self.inputs(node));
                }
            }
        }
    }

    fn derive_time(&mut self, node: NodeId) {
        let known = self.links_to(node).map(|(from, _)| self.times[from]).filter(|&time| is_timed(time));
        let time = if self.times[node] == WITH_FIRST_INPUT { known.min() } else { known.max() };
        self.times[node] = time.unwrap_or(WITH_LAST_INPUT);
    }

    #[inline]
    fn links_to(&self, node: NodeId) -> impl Iterator<Item = (NodeId, L)> {
        self.links[node].iter().filter_map(|link| Some((link.from.get()?, link.label)))
    }

    /// The input that came last. In a tie, a node's own thread wins.
    pub fn arrival(&self, node: NodeId) -> Arrival<L> {
        match self.links_to(node).max_by_key(|&(from, _)| self.times[from]) {
            Some((from, label)) if !self.follows[node] || self.times[from] > self.times[node - 1] => {
                Arrival::Linked { from, label }
            }
            _ if self.follows[node] => Arrival::Followed,
            _ => Arrival::Unknown,
        }
    }

    /// The path back from `end`.
    pub fn walk_back(&self, end: NodeId) -> impl Iterator<Item = Hop<L>> {
        let mut next = Some(end);
        std::iter::from_fn(move || {
            let node = next?;
            let arrival = self.arrival(node);
            next = match arrival {
                Arrival::Unknown => None,
                Arrival::Followed => Some(node - 1),
                Arrival::Linked { from, .. } => Some(from),
            };
            Some(Hop { node, arrival, since: next.map_or(i64::MIN, |from| self.times[from]) })
        })
    }

    /// All that a node depends on.
    #[inline]
    pub fn inputs(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let followed = self.follows[node].then(|| node - 1);
        self.links_to(node).map(|(from, _)| from).chain(followed)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    impl LinkLabel for () {
        fn is_certain(&self) -> bool {
            false
        }
    }

    #[test]
    fn a_cycle_at_one_instant_is_broken() {
        let link = |from, to| (NodeId::new(to), Link::new(NodeId::new(from), ()));
        let links = [link(0, 1), link(1, 3), link(3, 2), link(2, 1)];
        let graph = Graph::new(vec![1, 5, 5, WITH_LAST_INPUT].into(), IdVec::filled(false, 4), &links, 0);
        assert!((1..4).all(|end| graph.walk_back(NodeId::new(end)).count() <= 4));
    }

    /// Whether it is certain.
    impl LinkLabel for bool {
        fn is_certain(&self) -> bool {
            *self
        }
    }

    proptest! {
        #[test]
        fn whatever_the_links_and_their_skew_every_node_can_come_after_its_inputs(
            nodes in prop::collection::vec((0..4i64, any::<bool>()), 8),
            pairs in prop::collection::vec((0..8usize, 0..8usize, any::<bool>()), 0..24),
        ) {
            let times = Vec::from_iter(nodes.iter().map(|&(time, _)| time));
            let follows = (0..8).map(|node| nodes[node].1 && node > 0 && times[node - 1] < times[node]).collect();
            let link = |&(from, to, is_certain)| (NodeId::new(to), Link::new(NodeId::new(from), is_certain));
            let graph = Graph::new(times.into(), follows, &Vec::from_iter(pairs.iter().map(link)), 2);
            let order = graph.order();
            prop_assert_eq!(order.len(), 8);
            for (position, &node) in order.iter().enumerate() {
                prop_assert!(graph.inputs(node).all(|input| order[..position].contains(&input)));
            }
        }
    }
}
