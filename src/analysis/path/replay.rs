//! Runs the graph again with other delays, under several scenarios in one pass. A node's times are kept only
//! until the last node that depends on it has run.

use super::graph::{Graph, Hop, LinkLabel, NodeId, is_timed};
use crate::state::{IdVec, Window};

/// Ten gains, a prediction, and the two ends of its range.
pub const SCENARIOS: usize = 13;

/// How the delay of a hop changes.
#[derive(Clone, Copy, Default)]
pub struct Change<'a> {
    pub factors: Option<&'a Factors>,
    /// In this scenario it has no length of its own, but ends no sooner than it did.
    pub pinned_in: Option<usize>,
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

/// When the last of `ends` would happen in each scenario, if what lies in `window` ran again.
/// `change_of` is asked about the hop that leads to a node.
pub fn finish_times<'a, L: LinkLabel>(
    graph: &Graph<L>,
    window: Window,
    ends: &[NodeId],
    change_of: impl Fn(Hop<L>) -> Change<'a>,
) -> [i64; SCENARIOS] {
    const IS_END: u32 = 1 << 31;
    let runs = |&node: &NodeId| is_timed(graph.times[node]) && graph.times[node] > window.from;
    // Until a node has run this counts its readers, and from then on it is its slot.
    let mut state = IdVec::<NodeId, u32>::zeroed(graph.times.len());
    for input in graph.times.ids().filter(runs).flat_map(|node| graph.inputs(node)) {
        state[input] += 1;
    }
    for &end in ends {
        state[end] |= IS_END;
    }

    let mut slots = Vec::<Slot>::new();
    let mut free = Vec::new();
    let mut finish = [window.from; SCENARIOS];
    let raise = |times: &mut [i64; SCENARIOS], others: &[i64; SCENARIOS]| {
        for (time, other) in times.iter_mut().zip(others) {
            *time = (*time).max(*other);
        }
    };
    for node in graph.order.iter().copied().filter(runs) {
        let mut times = [window.from; SCENARIOS];
        let mut last_arrival = window.from;
        for input in graph.inputs(node).filter(runs) {
            let slot = &mut slots[state[input] as usize];
            raise(&mut times, &slot.times);
            last_arrival = last_arrival.max(window.clamp(graph.times[input]));
            slot.readers -= 1;
            if slot.readers == 0 {
                free.push(state[input]);
            }
        }
        let delay = window.clamp(graph.times[node]).saturating_sub(last_arrival);
        if delay > 0 {
            let Change { factors, pinned_in } =
                change_of(Hop { node, arrival: graph.arrival(node), since: last_arrival });
            let pinned =
                pinned_in.map(|scenario| (scenario, times[scenario].max(window.clamp(graph.times[node]))));
            let delays = factors.map_or([delay; SCENARIOS], |factors| factors.scale(delay));
            for (time, delay) in times.iter_mut().zip(delays) {
                *time = time.saturating_add(delay);
            }
            if let Some((scenario, time)) = pinned {
                times[scenario] = time;
            }
        }
        let own = &mut state[node];
        if *own & IS_END != 0 {
            raise(&mut finish, &times);
        }
        if let readers @ 1.. = *own & !IS_END {
            *own = free.pop().unwrap_or(slots.len() as u32);
            match slots.get_mut(*own as usize) {
                Some(slot) => *slot = Slot { times, readers },
                None => slots.push(Slot { times, readers }),
            }
        }
    }
    finish
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::graph::Link;
    use super::*;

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
            let graph = Graph::new(times.clone().into(), follows.clone().into(), &links, 0);
            let inputs_of = |node: usize| {
                let linked = pairs.iter().filter(|&&(from, to)| to == node && times[from] < times[node]).map(|&(from, _)| from);
                linked.chain(follows[node].then(|| node - 1)).collect()
            };
            let inputs: Vec<Vec<usize>> = (0..times.len()).map(inputs_of).collect();
            let last = (0..times.len()).max_by_key(|&node| times[node]).unwrap();

            let expected = std::iter::successors(Some(last), |&node| inputs[node].iter().copied().max_by_key(|&input| times[input]));
            prop_assert!(graph.walk_back(NodeId::new(last)).map(|hop| hop.node.index()).eq(expected));

            let all = Vec::from_iter(graph.times.ids());
            let factors = factors.map(|halves| f64::from(halves) / 2.0);
            let scaled = factors.map(|factor| Factors::new(std::array::from_fn(|scenario| if scenario == 1 { factor } else { 1.0 })));
            let finish = finish_times(&graph, Window { from: 0, to: times[last] }, &all, |hop| Change { factors: scaled[hop.node.index() % 3].as_ref(), pinned_in: None });
            prop_assert_eq!(finish[0], times[last]);
            prop_assert_eq!(Some(finish[1]), (0..times.len()).map(|node| replayed(node, &times, &inputs, &factors)).max());
        }
    }
}
