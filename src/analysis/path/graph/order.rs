//! Puts each node after its inputs, and breaks the cycles that would prevent that.

use super::{Graph, LinkLabel, NodeId, is_timed};
use crate::state::{IdVec, Maybe};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Pending,
    Open,
    Done,
}

#[derive(Default)]
struct Sorted {
    order: Vec<NodeId>,
    /// The inputs that close a cycle, each as its node and its position among that node's inputs.
    closers: Vec<(NodeId, usize)>,
}

impl<L: LinkLabel> Graph<L> {
    /// The nodes that have a time, each after its inputs.
    pub fn order(&self) -> Vec<NodeId> {
        self.sorted(self.times.ids(), is_timed, |_, _| true).order
    }

    /// The others, each after its inputs. Links that close a cycle among them are dropped.
    pub(super) fn order_untimed(&mut self) -> Vec<NodeId> {
        let Sorted { order, closers } = self.sorted(self.times.ids(), |time| !is_timed(time), |_, _| true);
        self.drop_inputs(closers);
        order
    }

    /// No link leads back in time by now, so a cycle lies within one instant.
    pub(super) fn break_cycles_through(&mut self, suspects: Vec<NodeId>) {
        let is_instant = |from: NodeId, to: NodeId| self.times[from] == self.times[to];
        let closers = self.sorted(suspects.into_iter(), is_timed, is_instant).closers;
        self.drop_inputs(closers);
    }

    fn drop_inputs(&mut self, inputs: Vec<(NodeId, usize)>) {
        for (node, input) in inputs {
            match self.links[node].get_mut(input) {
                Some(link) => link.from = Maybe::NONE,
                None => self.follows[node] = false,
            }
        }
    }

    /// Searches back from `roots` through the nodes whose time is `wanted`, along the links that count.
    fn sorted(
        &self,
        roots: impl Iterator<Item = NodeId>,
        wanted: impl Fn(i64) -> bool,
        link_counts: impl Fn(NodeId, NodeId) -> bool,
    ) -> Sorted {
        let mut visits: IdVec<NodeId, Visit> =
            self.times.iter().map(|&time| if wanted(time) { Visit::Pending } else { Visit::Done }).collect();
        let mut sorted = Sorted::default();
        let mut stack = Vec::new();
        for first in roots {
            if visits[first] == Visit::Pending {
                stack.push((first, 0));
            }
            while let Some((node, next)) = stack.last_mut() {
                let node = *node;
                let input = std::mem::replace(next, *next + 1);
                visits[node] = Visit::Open;
                let links = &self.links[node];
                // The node that it follows comes after its links, as one more input.
                let from = match links.get(input).map(|link| link.from.get()) {
                    Some(None) => continue,
                    Some(Some(from)) => from,
                    None if input == links.len() && self.follows[node] => node - 1,
                    None => {
                        visits[node] = Visit::Done;
                        sorted.order.push(node);
                        stack.pop();
                        continue;
                    }
                };
                match visits[from] {
                    _ if !link_counts(from, node) => {}
                    Visit::Pending => stack.push((from, 0)),
                    Visit::Open => sorted.closers.push((node, input)),
                    Visit::Done => {}
                }
            }
        }
        sorted
    }
}
