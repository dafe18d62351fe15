//! A graph of moments. Each happens a delay of its own after the last of those that it depends on.
//! This file knows nothing of spans.

mod mend;
mod order;

use std::marker::PhantomData;
use std::ops::Range;

use crate::Result;
use crate::state::column::{Column, cells};
use crate::state::columnar::{ColumnSink, ColumnSource};
use crate::state::ids::ids;
use crate::state::maybe::nullable_ids;
use crate::state::{Grouped, IdRange, IdVec, Maybe};

ids! {
    NodeId,
}
nullable_ids!(NodeId);
cells!("<u4": NodeId);
cells!("<u8": Link);

/// Given in place of a time, for a node that happens just when its inputs say so.
pub const WITH_LAST_INPUT: i64 = i64::MIN;
pub const WITH_FIRST_INPUT: i64 = i64::MIN + 1;

#[inline]
pub fn is_timed(time: i64) -> bool {
    time > WITH_FIRST_INPUT
}

/// What the graph must know of a link. The rest is for whoever reads the path.
pub trait LinkLabel: Copy + Send + Sync {
    /// Whether it holds even where the clocks say that it leads a little back in time.
    fn is_certain(&self) -> bool;
    fn pack(self) -> u32;
    fn unpack(bits: u32) -> Self;
}

#[derive(Clone, Copy, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Link {
    /// None if the link cannot hold: it points back in time, or closes a cycle.
    from: Maybe<NodeId>,
    label: u32,
}

impl Link {
    #[inline]
    pub fn new(from: NodeId, label: impl LinkLabel) -> Self {
        Link { from: from.into(), label: label.pack() }
    }
}

/// Cloning it shares its columns.
#[derive(Clone)]
pub struct Graph<L> {
    pub times: Column<NodeId, i64>,
    /// Whether a node follows the one numbered before it, as the moments of one thread do.
    follows: Column<NodeId, bool>,
    /// Where the links that lead to each node end.
    links_end: Column<NodeId, u32>,
    links: Column<usize, Link>,
    _label: PhantomData<L>,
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

#[inline]
fn links_range(links_end: &Column<NodeId, u32>, node: NodeId) -> Range<usize> {
    let start = if node == NodeId::FIRST { 0 } else { links_end[node - 1] };
    start as usize..links_end[node] as usize
}

impl<L: LinkLabel> Graph<L> {
    /// `links` are by the node that they lead to. Those that are certain may lead back in time by `skew`.
    pub fn new(
        times: IdVec<NodeId, i64>,
        follows: IdVec<NodeId, bool>,
        links: Grouped<NodeId, Link>,
        skew: i64,
    ) -> Self {
        let (links_end, links) = links.into_columns();
        let mut graph = Graph {
            times: times.into(),
            follows: follows.into(),
            links_end: links_end.into(),
            links: links.into(),
            _label: PhantomData,
        };
        for node in graph.order_untimed() {
            graph.derive_time(node);
        }
        let mut late_causes = Vec::new();
        let mut cycle_suspects = Vec::new();
        let links = graph.links.to_mut();
        for (node, &time) in IdRange::below(graph.times.len()).zip(graph.times.iter()) {
            for link in &mut links[links_range(&graph.links_end, node)] {
                let Some(from) = link.from.get() else { continue };
                let cause_time = graph.times[from];
                let latest = if L::unpack(link.label).is_certain() && is_timed(time) {
                    time.saturating_add(skew)
                } else {
                    time
                };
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
                    self.set_time(node, deadline);
                    pending.extend(self.inputs(node));
                }
            }
        }
    }

    fn derive_time(&mut self, node: NodeId) {
        let known = self.links_to(node).map(|(from, _)| self.times[from]).filter(|&time| is_timed(time));
        let time = if self.times[node] == WITH_FIRST_INPUT { known.min() } else { known.max() };
        self.set_time(node, time.unwrap_or(WITH_LAST_INPUT));
    }

    #[inline]
    fn set_time(&mut self, node: NodeId, time: i64) {
        self.times.to_mut()[node.index()] = time;
    }

    #[inline]
    fn links_of(&self, node: NodeId) -> &[Link] {
        &self.links[links_range(&self.links_end, node)]
    }

    fn links_of_mut(&mut self, node: NodeId) -> &mut [Link] {
        &mut self.links.to_mut()[links_range(&self.links_end, node)]
    }

    pub fn save(self, sink: &mut impl ColumnSink) -> Result<()> {
        sink.put("nodes", "time", self.times)?;
        sink.put("nodes", "follows", self.follows)?;
        sink.put("nodes", "links_end", self.links_end)?;
        sink.put("links", "link", self.links)
    }

    pub fn load(source: &impl ColumnSource) -> Result<Self> {
        Ok(Graph {
            times: source.get("nodes", "time")?,
            follows: source.get("nodes", "follows")?,
            links_end: source.get("nodes", "links_end")?,
            links: source.get("links", "link")?,
            _label: PhantomData,
        })
    }

    #[inline]
    fn links_to(&self, node: NodeId) -> impl Iterator<Item = (NodeId, L)> {
        self.links_of(node).iter().filter_map(|link| Some((link.from.get()?, L::unpack(link.label))))
    }

    /// The input that came last. In a tie, a node's own thread wins.
    #[inline]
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

    #[inline]
    pub fn follows(&self, node: NodeId) -> bool {
        self.follows[node]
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

        fn pack(self) -> u32 {
            0
        }

        fn unpack(_: u32) {}
    }

    #[test]
    fn a_cycle_at_one_instant_is_broken() {
        let link = |from, to| (NodeId::new(to), Link::new(NodeId::new(from), ()));
        let links = [link(0, 1), link(1, 3), link(3, 2), link(2, 1)];
        let graph = Graph::<()>::new(
            vec![1, 5, 5, WITH_LAST_INPUT].into(),
            IdVec::filled(false, 4),
            Grouped::new(4, &links),
            0,
        );
        assert!((1..4).all(|end| graph.walk_back(NodeId::new(end)).count() <= 4));
    }

    /// Whether it is certain.
    impl LinkLabel for bool {
        fn is_certain(&self) -> bool {
            *self
        }

        fn pack(self) -> u32 {
            self.into()
        }

        fn unpack(bits: u32) -> bool {
            bits != 0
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
            let link = |&(from, to, is_certain): &(usize, usize, bool)| (NodeId::new(to), Link::new(NodeId::new(from), is_certain));
            let graph = Graph::<bool>::new(times.into(), follows, Grouped::new(8, &Vec::from_iter(pairs.iter().map(link))), 2);
            let order = graph.order(&Vec::from_iter(IdRange::below(8)), WITH_FIRST_INPUT, |_| {});
            prop_assert_eq!(order.len(), 8);
            for (position, &node) in order.iter().enumerate() {
                prop_assert!(graph.inputs(node).all(|input| order[..position].contains(&input)));
            }
        }
    }
}
