//! Analyses: a [`State`](crate::state::State) in, plain results out. None knows what format a run came from.

pub mod counters;
pub mod devices;
pub mod diff;
mod durations;
pub(crate) mod events;
pub(crate) mod exclusive;
pub mod info;
mod intervals;
pub mod kernel;
mod launched;
pub mod messages;
pub(crate) mod operations;
mod paged;
pub mod path;
pub(crate) mod pieces;
pub mod ranks;
pub mod rows;
mod spread;
mod stacks;
pub mod steps;
pub mod summary;
pub mod utilization;

/// Part of the key of every cached answer. Raise it when a change makes an analysis give a different result.
pub const REVISION: u32 = 3;

/// A sum of durations. A few spans that reach from zero to an epoch time would overflow 64 bits.
pub type Total = i128;

/// Sorts values into `count` groups, keeping their order. Returns them, and where each group ends.
pub(crate) fn grouped<T: Copy + Default>(count: usize, pairs: &[(u32, T)]) -> (Vec<T>, Vec<u32>) {
    let mut next = vec![0u32; count];
    pairs.iter().for_each(|pair| next[pair.0 as usize] += 1);
    next.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
    let mut values = vec![T::default(); pairs.len()];
    for &(group, value) in pairs {
        values[next[group as usize] as usize] = value;
        next[group as usize] += 1;
    }
    (values, next)
}

#[inline]
pub(crate) fn group_range(ends: &[u32], group: usize) -> std::ops::Range<usize> {
    (if group == 0 { 0 } else { ends[group - 1] as usize })..ends[group] as usize
}
