//! Runs the graph again with other delays, under several scenarios in one pass. A node's times are kept only
//! until the last node that depends on it has run.

mod schedule;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
pub use schedule::Schedule;
use schedule::{Batch, Entry, IS_END};

use super::graph::{Graph, Hop, LinkLabel, NodeId};
use crate::state::IdVec;

/// Ten gains, a prediction, and the two ends of its range.
pub const SCENARIOS: usize = 13;

/// How the delay of a hop changes.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub factors: Option<&'a Factors>,
    /// A bit for each scenario in which it has no length of its own, but ends no sooner than it did.
    pub pinned_in: u16,
    pub pace: Option<Pace>,
}

/// A hop's place in a series whose pinned hops all end as much sooner or later as its first does.
#[derive(Clone, Copy)]
pub struct Pace {
    pub series: u32,
    pub is_first: bool,
}

/// In fixed point, so that a factor of 1 leaves any delay exactly as it is.
#[derive(Clone, Copy)]
pub struct Factors([u64; SCENARIOS]);

const POINT: u32 = 32;

impl Factors {
    /// `None` if they change nothing.
    pub fn new(factors: [f64; SCENARIOS]) -> Option<Factors> {
        let fixed = factors.map(|factor| (factor * (1u64 << POINT) as f64).round() as u64);
        (fixed != [1 << POINT; SCENARIOS]).then_some(Factors(fixed))
    }

    /// A bit for each scenario in which they change something.
    pub fn changing(&self) -> u16 {
        (0..SCENARIOS).filter(|&scenario| self.0[scenario] != 1 << POINT).map(|scenario| 1 << scenario).sum()
    }

    #[inline]
    fn scale(&self, delay: i64) -> [i64; SCENARIOS] {
        self.0.map(|factor| {
            let scaled = (delay as u128 * u128::from(factor) + (1 << (POINT - 1))) >> POINT;
            scaled.min(i64::MAX as u128) as i64
        })
    }
}

/// The times of a node that has run, and how many nodes have yet to read them.
struct Slot {
    times: [i64; SCENARIOS],
    readers: u32,
}

/// Enough nodes to outweigh handing them to another thread.
const BATCH_SIZE: usize = 2048;
/// Few enough to stay in the processor's cache.
const NODES_AT_ONCE: usize = 8 * BATCH_SIZE;

/// When the last of the schedule's ends would happen in each scenario. `change_of` is asked about the hop that leads to a node,
/// and `freed_in` about a node that has links: it gives a bit for each scenario in which those no longer hold.
pub fn finish_times<'a, L: LinkLabel>(
    graph: &Graph<L>,
    Schedule { window, order, readers }: Schedule,
    change_of: impl Fn(Hop<L>) -> Change<'a> + Sync,
    freed_in: impl Fn(NodeId) -> u16 + Sync,
) -> [i64; SCENARIOS] {
    let start = [window.from; SCENARIOS];
    let mut progress = Progress {
        start,
        finish: start,
        state: readers,
        slots: Vec::new(),
        free: Vec::new(),
        shifts: FxHashMap::default(),
    };
    // Reading the graph takes longer than running it, so some batches are read while those before them run.
    let read = |nodes: &[NodeId]| -> Vec<Batch> {
        nodes
            .par_chunks(BATCH_SIZE)
            .map(|nodes| Batch::of(graph, window, nodes, &change_of, &freed_in))
            .collect()
    };
    let mut run = |batches: &[Batch]| batches.iter().for_each(|batch| progress.run(batch));
    let mut ready = Vec::new();
    for nodes in order.chunks(NODES_AT_ONCE) {
        ((), ready) = rayon::join(|| run(&ready), || read(nodes));
    }
    run(&ready);
    progress.finish
}

struct Progress {
    start: [i64; SCENARIOS],
    finish: [i64; SCENARIOS],
    /// Until a node has run this counts its readers, and from then on it is its slot.
    state: IdVec<NodeId, u32>,
    slots: Vec<Slot>,
    free: Vec<u32>,
    /// By series: how much later than measured it begins.
    shifts: FxHashMap<u32, [i64; SCENARIOS]>,
}

impl Progress {
    fn run(&mut self, batch: &Batch) {
        let mut inputs = batch.inputs.iter();
        for &Entry { node, input_count, time: measured, delay, change, freed_in, follows } in &batch.entries {
            let mut times = self.start;
            for (position, &input) in inputs.by_ref().take(input_count as usize).enumerate() {
                let slot = &mut self.slots[self.state[input] as usize];
                // Most nodes have one input, and copying is cheaper than comparing.
                if position == 0 {
                    times = slot.times;
                } else {
                    raise(&mut times, &slot.times);
                }
                if freed_in != 0 && position + 1 == input_count as usize {
                    // What a node follows is its last input.
                    let own = if follows { &slot.times } else { &self.start };
                    for scenario in (0..SCENARIOS).filter(|scenario| freed_in & 1 << scenario != 0) {
                        times[scenario] = own[scenario];
                    }
                }
                slot.readers -= 1;
                if slot.readers == 0 {
                    self.free.push(self.state[input]);
                }
            }
            if delay > 0 {
                let mut delays = change.factors.map_or([delay; SCENARIOS], |factors| factors.scale(delay));
                if change.pinned_in != 0 {
                    let shifts =
                        change.pace.and_then(|pace| self.shifts.get(&pace.series)).unwrap_or(&[0; SCENARIOS]);
                    for scenario in (0..SCENARIOS).filter(|scenario| change.pinned_in & 1 << scenario != 0) {
                        delays[scenario] =
                            measured.saturating_add(shifts[scenario]).saturating_sub(times[scenario]).max(0);
                    }
                }
                for (time, delay) in times.iter_mut().zip(delays) {
                    *time = time.saturating_add(delay);
                }
                if let Some(Pace { series, is_first: true }) = change.pace {
                    self.shifts.insert(series, times.map(|time| time.saturating_sub(measured)));
                }
            }
            self.keep(node, times);
        }
    }

    #[inline]
    fn keep(&mut self, node: NodeId, times: [i64; SCENARIOS]) {
        let own = &mut self.state[node];
        if *own & IS_END != 0 {
            raise(&mut self.finish, &times);
        }
        if let readers @ 1.. = *own & !IS_END {
            *own = self.free.pop().unwrap_or(self.slots.len() as u32);
            match self.slots.get_mut(*own as usize) {
                Some(slot) => *slot = Slot { times, readers },
                None => self.slots.push(Slot { times, readers }),
            }
        }
    }
}

#[inline]
fn raise(times: &mut [i64; SCENARIOS], others: &[i64; SCENARIOS]) {
    for (time, other) in times.iter_mut().zip(others) {
        *time = (*time).max(*other);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::graph::Link;
    use super::*;
    use crate::state::{Grouped, IdRange, Window};

    /// Nodes with distinct times in no order, and links in both directions of time.
    fn graphs() -> impl Strategy<Value = (Vec<i64>, Vec<bool>, Vec<(usize, usize)>)> {
        (2..14usize).prop_flat_map(|count| {
            let times = prop::sample::subsequence((1..200).map(|time| time * 2).collect::<Vec<i64>>(), count)
                .prop_shuffle();
            (
                times,
                prop::collection::vec(any::<bool>(), count),
                prop::collection::vec((0..count, 0..count), 0..25),
            )
        })
    }

    #[test]
    fn a_chain_of_several_batches_is_replayed_whole() {
        let count = 2 * NODES_AT_ONCE + 100;
        let times = (1..=count as i64).map(|node| 10 * node).collect();
        let graph =
            Graph::<()>::new(times, (0..count).map(|node| node > 0).collect(), Grouped::new(count, &[]), 0);
        let schedule = Schedule::of(&graph, Window { from: 0, to: i64::MAX }, &[NodeId::new(count - 1)]);
        let halved = Factors::new([0.5; SCENARIOS]);
        let finish = finish_times(
            &graph,
            schedule,
            |_| Change { factors: halved.as_ref(), ..Change::default() },
            |_| 0,
        );
        assert_eq!(finish, [5 * count as i64; SCENARIOS]);
    }

    /// The definition, by plain recursion.
    fn replayed(node: usize, times: &[i64], inputs: &[Vec<usize>], factors: &[f64]) -> i64 {
        let measured = inputs[node].iter().map(|&input| times[input]).max().unwrap_or(0);
        let predicted =
            inputs[node].iter().map(|&input| replayed(input, times, inputs, factors)).max().unwrap_or(0);
        predicted + ((times[node] - measured) as f64 * factors[node % 3]) as i64
    }

    proptest! {
        #[test]
        fn paths_and_replays_agree_with_a_plain_reference((times, follows, pairs) in graphs(), factors in prop::array::uniform3(0..6u8)) {
            let follows: Vec<bool> = (0..times.len()).map(|node| follows[node] && node > 0 && times[node - 1] < times[node]).collect();
            let links: Vec<_> = pairs.iter().map(|&(from, to)| (NodeId::new(to), Link::new(NodeId::new(from), ()))).collect();
            let graph = Graph::<()>::new(times.clone().into(), follows.clone().into(), Grouped::new(times.len(), &links), 0);
            let inputs_of = |node: usize| {
                let linked = pairs.iter().filter(|&&(from, to)| to == node && times[from] < times[node]).map(|&(from, _)| from);
                linked.chain(follows[node].then(|| node - 1)).collect()
            };
            let inputs: Vec<Vec<usize>> = (0..times.len()).map(inputs_of).collect();
            let last = (0..times.len()).max_by_key(|&node| times[node]).unwrap();

            let expected = std::iter::successors(Some(last), |&node| inputs[node].iter().copied().max_by_key(|&input| times[input]));
            prop_assert!(graph.walk_back(NodeId::new(last)).map(|hop| hop.node.index()).eq(expected));

            let all = Vec::from_iter(IdRange::below(times.len()));
            let factors = factors.map(|halves| f64::from(halves) / 2.0);
            let scaled = factors.map(|factor| Factors::new(std::array::from_fn(|scenario| if scenario == 1 { factor } else { 1.0 })));
            let finish = finish_times(&graph, Schedule::of(&graph, Window { from: 0, to: times[last] }, &all), |hop| Change { factors: scaled[hop.node.index() % 3].as_ref(), ..Change::default() }, |_| 0);
            prop_assert_eq!(finish[0], times[last]);
            prop_assert_eq!(Some(finish[1]), (0..times.len()).map(|node| replayed(node, &times, &inputs, &factors)).max());
        }
    }
}
