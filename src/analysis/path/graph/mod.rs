//! A graph of moments. Each happens a delay of its own after the last of those that it depends on.
//! This file knows nothing of spans.

mod mend;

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
pub trait LinkLabel: Copy + Default {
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
    /// Every node after its inputs.
    pub order: Vec<NodeId>,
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
        let mut graph = Graph { links: Grouped::new(times.len(), links), times, follows, order: Vec::new() };
        for node in graph.sorted(|time| !is_timed(time)) {
            graph.derive_time(node);
        }
        let mut late_causes = Vec::new();
        for (node, &time) in graph.times.with_ids() {
            for link in &mut graph.links[node] {
                let Some(from) = link.from.get() else { continue };
                let latest =
                    if link.label.is_certain() && is_timed(time) { time.saturating_add(skew) } else { time };
                if !is_timed(graph.times[from]) || graph.times[from] > latest {
                    link.from = Maybe::NONE;
                } else if graph.times[from] > time {
                    late_causes.push((time, from));
                }
            }
        }
        graph.bring_forward(late_causes);
        graph.order = graph.sorted(is_timed);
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

    /// The nodes whose time is `wanted`, each after its inputs. Links that close a cycle are dropped.
    fn sorted(&mut self, wanted: impl Fn(i64) -> bool) -> Vec<NodeId> {
        #[derive(Clone, Copy, PartialEq)]
        enum Visit {
            Pending,
            Open,
            Done,
        }
        let mut visits: IdVec<NodeId, Visit> =
            self.times.iter().map(|&time| if wanted(time) { Visit::Pending } else { Visit::Done }).collect();
        let mut order = Vec::new();
        let mut stack = Vec::new();
        for first in self.times.ids() {
            if visits[first] == Visit::Pending {
                stack.push((first, 0));
            }
            while let Some((node, next)) = stack.last_mut() {
                let node = *node;
                let input = std::mem::replace(next, *next + 1);
                visits[node] = Visit::Open;
                let links = &mut self.links[node];
                // The node that it follows comes after its links, as one more input.
                let from = match links.get(input).map(|link| link.from.get()) {
                    Some(None) => continue,
                    Some(Some(from)) => from,
                    None if input == links.len() && self.follows[node] => node - 1,
                    None => {
                        visits[node] = Visit::Done;
                        order.push(node);
                        stack.pop();
                        continue;
                    }
                };
                match visits[from] {
                    Visit::Pending => stack.push((from, 0)),
                    Visit::Open if input < links.len() => links[input].from = Maybe::NONE,
                    Visit::Open => self.follows[node] = false,
                    Visit::Done => {}
                }
            }
        }
        order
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
}
