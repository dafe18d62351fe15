//! Runs the graph again with other delays, under several scenarios in one pass. A node's times are kept only
//! until the last node that depends on it has run.

use super::graph::{Arrival, Graph, Meaning, NodeId, WITH_FIRST_INPUT};
use crate::state::Window;

pub const SCENARIOS: usize = 11;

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
/// `factors_of` scales a node's delay, given its arrival and the time of that.
pub fn finish_times<'a, M: Meaning>(
    graph: &Graph<M>,
    window: Window,
    ends: &[NodeId],
    factors_of: impl Fn(NodeId, Arrival<M>, i64) -> Option<&'a Factors>,
) -> [i64; SCENARIOS] {
    const IS_END: u32 = 1 << 31;
    let runs = |node: &NodeId| graph.times[*node as usize] > window.from.max(WITH_FIRST_INPUT);
    // Until a node has run this counts its readers, and from then on it is its slot.
    let mut state = vec![0u32; graph.times.len()];
    for node in (0..graph.times.len() as NodeId).filter(runs) {
        graph.inputs(node).for_each(|input| state[input as usize] += 1);
    }
    ends.iter().for_each(|&end| state[end as usize] |= IS_END);

    let mut slots = Vec::<Slot>::new();
    let mut free = Vec::new();
    let mut finish = [window.from; SCENARIOS];
    let raise = |times: &mut [i64; SCENARIOS], others: &[i64; SCENARIOS]| {
        times.iter_mut().zip(others).for_each(|(time, other)| *time = (*time).max(*other));
    };
    for node in graph.order.iter().copied().filter(runs) {
        let mut times = [window.from; SCENARIOS];
        let mut last_arrival = window.from;
        graph.inputs(node).filter(runs).for_each(|input| {
            let slot = &mut slots[state[input as usize] as usize];
            raise(&mut times, &slot.times);
            last_arrival = last_arrival.max(window.clamp(graph.times[input as usize]));
            slot.readers -= 1;
            free.extend((slot.readers == 0).then_some(state[input as usize]));
        });
        let delay = window.clamp(graph.times[node as usize]).saturating_sub(last_arrival);
        if delay > 0 {
            let factors = factors_of(node, graph.arrival(node), last_arrival);
            let delays = factors.map_or([delay; SCENARIOS], |factors| factors.scale(delay));
            times.iter_mut().zip(delays).for_each(|(time, delay)| *time = time.saturating_add(delay));
        }
        let own = &mut state[node as usize];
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
