//! Leads a path on where it breaks off, so that one unknown cause does not hide all that came before.

use std::collections::BinaryHeap;

use super::{Arrival, Graph, Link, LinkLabel, NodeId};
use crate::state::IdVec;

/// What the path so far depends on besides itself.
struct Ancestors {
    /// Not looked at yet. Most are later than the next break, and so need no place in the heap.
    unsorted: Vec<NodeId>,
    /// Those with which a break may be mended, latest first.
    candidates: BinaryHeap<(i64, NodeId)>,
    is_seen: IdVec<NodeId, bool>,
}

impl Ancestors {
    fn add_inputs<L: LinkLabel>(&mut self, graph: &Graph<L>, node: NodeId) {
        for input in graph.inputs(node) {
            if !std::mem::replace(&mut self.is_seen[input], true) {
                self.unsorted.push(input);
            }
        }
    }
}

impl<L: LinkLabel> Graph<L> {
    /// A break in the path back from `end` is a node whose links do not hold. It is linked to the latest earlier node
    /// that the path depends on. `may_cut_short` is asked about the break and a node whose hop spans the break's time.
    /// If it agrees, that node is moved to this time and taken instead.
    pub fn mend(&mut self, end: NodeId, label: L, may_cut_short: impl Fn(NodeId, NodeId) -> bool) {
        let is_seen = IdVec::zeroed(self.times.len());
        let mut ancestors = Ancestors { unsorted: Vec::new(), candidates: BinaryHeap::new(), is_seen };
        let mut node = end;
        loop {
            ancestors.add_inputs(self, node);
            node = match self.arrival(node) {
                Arrival::Followed => node - 1,
                Arrival::Linked { from, .. } => from,
                Arrival::Unknown if self.links_of(node).is_empty() => break,
                Arrival::Unknown => {
                    let time = self.times[node];
                    let Some(from) = self.resume(time, &mut ancestors, |other| may_cut_short(node, other))
                    else {
                        break;
                    };
                    self.links_of_mut(node)[0] = Link::new(from, label);
                    from
                }
            };
        }
    }

    fn resume(
        &mut self,
        time: i64,
        ancestors: &mut Ancestors,
        may_cut_short: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        while let Some(&(other_time, other)) = ancestors.candidates.peek()
            && other_time >= time
        {
            ancestors.candidates.pop();
            ancestors.unsorted.push(other);
        }
        while let Some(other) = ancestors.unsorted.pop() {
            let can_end_then = || {
                may_cut_short(other)
                    && self.follows[other]
                    && self.times[other - 1] < time
                    && self.links_to(other).next().is_none()
            };
            if self.times[other] < time || can_end_then() {
                ancestors.candidates.push((self.times[other], other));
            } else {
                ancestors.add_inputs(self, other);
            }
        }
        let (latest_time, latest) = ancestors.candidates.pop()?;
        self.set_time(latest, latest_time.min(time));
        Some(latest)
    }
}
