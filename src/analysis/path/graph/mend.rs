//! Leads a path on where it breaks off, so that one unknown cause does not hide all that came before.

use std::collections::BinaryHeap;

use super::{Arrival, Graph, Link, LinkLabel, NodeId, is_timed};
use crate::state::IdVec;

/// What the path so far depends on besides itself, latest first.
struct Ancestors {
    pending: BinaryHeap<(i64, NodeId)>,
    is_seen: IdVec<NodeId, bool>,
}

impl Ancestors {
    fn add_inputs<L: LinkLabel>(&mut self, graph: &Graph<L>, node: NodeId) {
        for input in graph.inputs(node) {
            if !std::mem::replace(&mut self.is_seen[input], true) {
                self.pending.push((graph.times[input], input));
            }
        }
    }
}

impl<L: LinkLabel> Graph<L> {
    /// A break in the path back from `end` is a node whose links do not hold. It is linked to the latest earlier node
    /// that the path depends on. `may_cut_short` is asked about the break and a node whose hop spans the break's time.
    /// If it agrees, that node is moved to this time and taken instead.
    pub fn mend(&mut self, end: NodeId, label: L, may_cut_short: impl Fn(NodeId, NodeId) -> bool) {
        let mut ancestors =
            Ancestors { pending: BinaryHeap::new(), is_seen: IdVec::zeroed(self.times.len()) };
        let mut is_mended = false;
        let mut node = end;
        loop {
            ancestors.add_inputs(self, node);
            node = match self.arrival(node) {
                Arrival::Followed => node - 1,
                Arrival::Linked { from, .. } => from,
                Arrival::Unknown if self.links[node].is_empty() => break,
                Arrival::Unknown => {
                    let time = self.times[node];
                    let Some(from) = self.resume(time, &mut ancestors, |other| may_cut_short(node, other))
                    else {
                        break;
                    };
                    self.links[node][0] = Link::new(from, label);
                    is_mended = true;
                    from
                }
            };
        }
        if is_mended {
            self.order = self.sorted(is_timed);
        }
    }

    fn resume(
        &mut self,
        time: i64,
        ancestors: &mut Ancestors,
        may_cut_short: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        loop {
            let (other_time, other) = ancestors.pending.pop()?;
            if other_time < time {
                return Some(other);
            }
            let only_follows = self.follows[other] && self.links_to(other).next().is_none();
            if only_follows && self.times[other - 1] < time && may_cut_short(other) {
                self.times[other] = time;
                return Some(other);
            }
            ancestors.add_inputs(self, other);
        }
    }
}
