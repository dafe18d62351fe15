//! Reads from the graph what a replay needs: the order of the nodes, and each one's inputs and delay.

use super::Change;
use crate::analysis::path::graph::{Graph, Hop, LinkLabel, NodeId, is_timed};
use crate::state::{IdVec, Window};

/// Marks the count of readers of a node that must be over for the window to be.
pub(super) const IS_END: u32 = 1 << 31;

/// What is the same in all scenarios.
pub struct Schedule {
    pub(super) window: Window,
    pub(super) order: Vec<NodeId>,
    /// How many nodes have each as an input.
    pub(super) readers: IdVec<NodeId, u32>,
}

impl Schedule {
    /// For running again what lies in `window`, until the last of `ends`.
    pub fn of<L: LinkLabel>(graph: &Graph<L>, window: Window, ends: &[NodeId]) -> Schedule {
        let mut readers = IdVec::<NodeId, u32>::zeroed(graph.times.len());
        let order = graph.order(ends, window.from, |input| readers[input] += 1);
        for &end in ends {
            readers[end] |= IS_END;
        }
        Schedule { window, order, readers }
    }
}

#[inline]
fn runs_in(window: Window, time: i64) -> bool {
    is_timed(time) && time > window.from
}

pub(super) struct Entry<'a> {
    pub node: NodeId,
    pub input_count: u32,
    /// As measured, within the window.
    pub time: i64,
    pub delay: i64,
    pub change: Change<'a>,
    /// The scenarios in which it does not wait for its links, and whether it has an input besides those.
    pub freed_in: u16,
    pub follows: bool,
}

/// Nodes that run one after another.
pub(super) struct Batch<'a> {
    pub entries: Vec<Entry<'a>>,
    /// Those of all entries, in their order.
    pub inputs: Vec<NodeId>,
}

impl<'a> Batch<'a> {
    pub fn of<L: LinkLabel>(
        graph: &Graph<L>,
        window: Window,
        nodes: &[NodeId],
        change_of: impl Fn(Hop<L>) -> Change<'a>,
        freed_in: impl Fn(NodeId) -> u16,
    ) -> Self {
        let mut entries = Vec::with_capacity(nodes.len());
        let mut inputs = Vec::with_capacity(2 * nodes.len());
        let runs = |&node: &NodeId| runs_in(window, graph.times[node]);
        for node in nodes.iter().copied() {
            let mut input_count = 0;
            let mut last_arrival = window.from;
            for input in graph.inputs(node).filter(runs) {
                inputs.push(input);
                input_count += 1;
                last_arrival = last_arrival.max(window.clamp(graph.times[input]));
            }
            let time = window.clamp(graph.times[node]);
            let delay = time.saturating_sub(last_arrival);
            let change = if delay > 0 {
                change_of(Hop { node, arrival: graph.arrival(node), since: last_arrival })
            } else {
                Change::default()
            };
            let follows = graph.follows(node) && runs(&(node - 1));
            let freed_in = if input_count > u32::from(follows) { freed_in(node) } else { 0 };
            entries.push(Entry { node, input_count, time, delay, change, freed_in, follows });
        }
        Batch { entries, inputs }
    }
}
