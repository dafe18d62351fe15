//! Puts each node after its inputs, and breaks the cycles that would prevent that.

use super::{Graph, LinkLabel, NodeId, is_timed};
use crate::state::{IdRange, IdVec, Maybe};

#[derive(Clone, Copy, PartialEq, bytemuck::Zeroable)]
#[repr(u8)]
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
    /// The nodes later than `from` that `ends` depend on, each after its inputs. `on_input` hears of each of them once for
    /// every node that has it as an input. No other node is looked at.
    pub fn order(&self, ends: &[NodeId], from: i64, mut on_input: impl FnMut(NodeId)) -> Vec<NodeId> {
        let is_wanted = |time: i64| is_timed(time) && time > from;
        // Going through each lane from its start keeps the search shallow.
        let lane_up_to = |&end: &NodeId| {
            let mut first = end;
            while self.follows[first] && is_wanted(self.times[first - 1]) {
                first = first - 1;
            }
            IdRange::new(first, end + 1)
        };
        let counts = |input, _| {
            on_input(input);
            true
        };
        self.sorted(ends.iter().flat_map(lane_up_to), is_wanted, counts).order
    }

    /// The nodes that have no time, each after its inputs. Links that close a cycle among them are dropped.
    pub(super) fn order_untimed(&mut self) -> Vec<NodeId> {
        let Sorted { order, closers } =
            self.sorted(IdRange::below(self.times.len()), |time| !is_timed(time), |_, _| true);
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
            match self.links_of_mut(node).get_mut(input) {
                Some(link) => link.from = Maybe::NONE,
                None => self.follows.to_mut()[node.index()] = false,
            }
        }
    }

    /// Searches back from `roots` through the nodes whose time is `wanted`, along the links that count.
    fn sorted(
        &self,
        roots: impl Iterator<Item = NodeId>,
        wanted: impl Fn(i64) -> bool,
        mut link_counts: impl FnMut(NodeId, NodeId) -> bool,
    ) -> Sorted {
        let mut visits = IdVec::<NodeId, Visit>::zeroed(self.times.len());
        let mut sorted = Sorted::default();
        let mut stack: Vec<(NodeId, u32)> = Vec::new();
        for first in roots {
            if !wanted(self.times[first]) || visits[first] != Visit::Pending {
                continue;
            }
            let mut next = Some((first, 0));
            'nodes: while let Some((node, passed)) = next {
                visits[node] = Visit::Open;
                let links = self.links_of(node);
                // The node that it follows comes after its links, as one more input.
                for input in passed as usize..links.len() + usize::from(self.follows[node]) {
                    let Some(from) = links.get(input).map_or_else(|| Some(node - 1), |link| link.from.get())
                    else {
                        continue;
                    };
                    let visit = visits[from];
                    if visit == Visit::Pending && !wanted(self.times[from]) || !link_counts(from, node) {
                        continue;
                    }
                    match visit {
                        Visit::Pending => {
                            stack.push((node, input as u32 + 1));
                            next = Some((from, 0));
                            continue 'nodes;
                        }
                        Visit::Open => sorted.closers.push((node, input)),
                        Visit::Done => {}
                    }
                }
                visits[node] = Visit::Done;
                sorted.order.push(node);
                next = stack.pop();
            }
        }
        sorted
    }
}
