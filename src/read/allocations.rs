//! Turns allocations and releases into counters of the bytes in use.

use rustc_hash::FxHashMap;

use crate::state::builder::Builder;
use crate::state::tables::Sample;
use crate::state::{CounterId, ProcessId};

pub struct Allocation {
    pub time: i64,
    pub process: ProcessId,
    pub address: u64,
    /// The counter and the size. `None` for a release, whose record often has neither.
    pub takes: Option<(CounterId, i64)>,
}

/// The release of what was allocated before the recording changes nothing.
pub fn add_samples(mut allocations: Vec<Allocation>, builder: &mut Builder) {
    allocations.sort_by_key(|allocation| allocation.time);
    let mut live = FxHashMap::default();
    let mut levels = FxHashMap::<CounterId, f64>::default();
    for Allocation { time, process, address, takes } in allocations {
        let change = match takes {
            Some(taken) => {
                live.insert((process, address), taken);
                Some((taken.0, taken.1 as f64))
            }
            None => live.remove(&(process, address)).map(|(counter, bytes)| (counter, -(bytes as f64))),
        };
        if let Some((counter, bytes)) = change {
            let level = levels.entry(counter).or_default();
            *level += bytes;
            builder.samples.push(Sample { counter, time, value: *level });
        }
    }
}
