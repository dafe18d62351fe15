//! Makes counters of PyTorch's `[memory]` instants, which carry the allocator's totals in their args.

use std::collections::BTreeMap;

use crate::Result;
use crate::meaning::{ALLOCATED, MemoryEvent, Profiler, RESERVED};
use crate::state::strings::Interner;
use crate::state::tables::{Counter, Counters, Sample, Samples};
use crate::state::{CounterId, GroupId, IdRange, Part};

/// The args are compressed as they are parsed, so this takes the finished part.
pub fn add_memory_counters(part: &mut Part) -> Result<()> {
    // Our own export has the counters already.
    if Profiler::of(&part.header) != Profiler::PyTorch {
        return Ok(());
    }
    let mut series = BTreeMap::<(GroupId, String, &str), Vec<(i64, i64)>>::new();
    MemoryEvent::for_each(part, |instant, event| {
        for (name, bytes) in [(ALLOCATED, event.allocated), (RESERVED, event.reserved)] {
            let Some(bytes) = bytes else { continue };
            let key = (part.tracks.group[instant.track], event.memory.clone(), name);
            series.entry(key).or_default().push((instant.time, bytes));
        }
    })?;
    if series.is_empty() {
        return Ok(());
    }
    let mut strings = Interner::continuing(IdRange::below(part.strings.len()).map(|id| part.string(id)));
    let mut counters = Vec::from_iter(part.counters.rows());
    let mut samples = Vec::from_iter(part.samples.rows());
    for ((group, memory, name), levels) in series {
        let counter = CounterId::new(counters.len());
        let [name, id] = [name, &memory].map(|text| strings.intern(text));
        counters.push(Counter { group, name, id, series: name, is_amount: false });
        samples.extend(levels.into_iter().map(|(time, bytes)| Sample { counter, time, value: bytes as f64 }));
    }
    (part.strings, part.text) = strings.finish();
    part.counters = Counters::from_rows(&counters);
    part.samples = Samples::from_rows(&samples);
    Ok(())
}
