//! Works on inputs side by side, but on only as many as there are threads, and on large ones alone.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

/// A file of this size keeps all threads busy by itself.
const BYTES_AT_ONCE: u64 = 1 << 30;

/// A plain parallel loop would begin another input whenever a thread waits, and so hold any number of them open.
pub fn side_by_side<T: Sync, R: Send>(
    inputs: &[T],
    path_of: impl Fn(&T) -> &Path,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let largest = inputs.iter().filter_map(|input| Some(path_of(input).metadata().ok()?.len())).max();
    let fitting = (BYTES_AT_ONCE / largest.unwrap_or(0).max(1)).max(1) as usize;
    let next = AtomicUsize::new(0);
    let take_turns = |_| {
        std::iter::from_fn(|| {
            let index = next.fetch_add(1, Ordering::Relaxed);
            Some((index, work(inputs.get(index)?)))
        })
    };
    let workers = fitting.min(inputs.len()).min(rayon::current_num_threads());
    let mut results: Vec<(usize, R)> = (0..workers).into_par_iter().flat_map_iter(take_turns).collect();
    results.sort_unstable_by_key(|&(position, _)| position);
    results.into_iter().map(|(_, result)| result).collect()
}
