//! Chrome trace JSON that Perfetto loads without loss, and that our own reader restores.

mod events;
mod tasking;
mod text;
mod threads;

use std::io::Write;

use rayon::prelude::*;

use self::tasking::DERIVED;
use crate::analysis::path::CriticalPath;
use crate::state::export::RunOrigin;
use crate::state::{Clock, Part, State};
use crate::{Error, Result};

/// Events are formatted in parallel, this many at a time, which bounds memory.
const BATCH: usize = 1 << 13;

/// `path` is drawn as a track of its own.
pub fn write(state: &State, path: Option<&CriticalPath>, out: &mut dyn Write) -> Result<()> {
    // Perfetto drops events before zero.
    let (mut shift, mut devices, mut has_tasks) = (0, Vec::new(), false);
    for part in state.parts() {
        let part = part?;
        shift = part.first_start().unwrap_or(0).saturating_neg().max(shift);
        has_tasks |= part.tracks.class.iter().any(|&class| class != 0);
        devices.extend(part.header.devices);
    }
    devices.sort();
    devices.dedup();
    let wall = state.wall_origin().map(|origin| origin.saturating_sub(shift));
    let run = RunOrigin { clock: Clock { zero: shift, wall, aligned: false }, unit: state.unit(), devices };
    let run = serde_json::to_string(&run).map_err(Error::new)?;
    write!(out, "{{\"spanwise\":{run},\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;

    let mut list = EventList { out, is_empty: true };
    let mut numbers = threads::Numbers::default();
    let shifted = |part: Part| Part { offset: part.offset.saturating_add(shift), ..part };
    // A task's story is spread over all parts. Other runs are written one part at a time.
    let all_parts: Vec<Part> =
        if has_tasks { state.all_parts()?.into_iter().map(shifted).collect() } else { Vec::new() };
    let (tasking, mut all_threads) = (tasking::Tasking::of(&all_parts)?, Vec::new());
    let pins_ranks = state.part_count() > 1 || state.selection().ranks.is_some();
    for index in 0..state.part_count() {
        let part = all_parts.get(index).cloned().map_or_else(|| state.part(index).map(shifted), Ok)?;
        let (threads, metadata) = threads::Threads::assign(&part, &mut numbers, pins_ranks);
        list.append(&metadata)?;
        let events = events::Events::new(&part, &threads, &tasking);
        list.append_batches(part.spans.len(), |rows| events.spans(rows))?;
        list.append_batches(part.instants.len(), |rows| events.instants(rows))?;
        list.append_batches(part.edges.len(), |rows| events.flows(rows))?;
        list.append_batches(part.samples.len(), |rows| Ok(events.samples(rows)))?;
        all_threads.extend(has_tasks.then_some(threads));
    }
    for (number, part) in all_parts.iter().enumerate() {
        let first_id = numbers.take_flows(part.launches.len());
        list.append_batches(part.launches.len(), |rows| {
            Ok(tasking.flows(number, rows, &all_threads, first_id))
        })?;
    }
    list.append(&tasking.utilization(&mut numbers))?;
    for path in path.into_iter().flat_map(|path| [path].into_iter().chain(&path.others)) {
        list.append(&path_track(path, numbers.next_pid(), shift))?;
    }
    Ok(out.write_all(b"\n]}\n")?)
}

fn path_track(path: &CriticalPath, pid: u32, shift: i64) -> Vec<u8> {
    let (mut text, title) = (text::Text::default(), r#""name":"critical path""#);
    for (key, args) in
        [("process_name", title), ("thread_name", title), ("process_sort_index", r#""sort_index":0"#)]
    {
        text.begin("M", pid, pid, 0)
            .raw(DERIVED)
            .raw(",\"name\":")
            .string(key)
            .raw(",\"args\":{")
            .raw(args)
            .raw("}}");
    }
    for step in &path.steps {
        let (start, end) =
            (step.start_ns.saturating_add(shift).max(0), step.end_ns.saturating_add(shift).max(0));
        text.begin("X", pid, pid, start)
            .micros("dur", end - start)
            .raw(DERIVED)
            .raw(",\"cat\":\"critical_path\",\"name\":");
        text.string(&path.names[step.name as usize].name)
            .raw(",\"args\":{")
            .member("reason", &step.reason)
            .member("inferred", &step.is_inferred);
        if let Some((part, span)) = step.span.map(|span| span.in_parts(&path.parts)) {
            let track = part.tracks.containing(span);
            text.member("rank", &part.rank_of(track)).member("track", &part.track_name(track));
        }
        text.0.pop();
        text.raw("}}");
    }
    text.0
}

struct EventList<'a> {
    out: &'a mut dyn Write,
    is_empty: bool,
}

impl EventList<'_> {
    /// Each event in `text` comes after a comma and a new line.
    fn append(&mut self, text: &[u8]) -> Result<()> {
        let skip = usize::from(!text.is_empty() && std::mem::take(&mut self.is_empty));
        Ok(self.out.write_all(&text[skip..])?)
    }

    fn append_batches(
        &mut self,
        rows: usize,
        format: impl Fn(std::ops::Range<usize>) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        let (starts, mut ready) = (Vec::from_iter((0..rows).step_by(BATCH)), Vec::new());
        // Each wave is written while the next is formatted. The empty one at the end writes the last.
        for wave in starts.chunks(2 * rayon::current_num_threads()).chain([&[][..]]) {
            let texts: Vec<Result<Vec<u8>>> = std::mem::take(&mut ready);
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| {
                    ready = wave.par_iter().map(|&start| format(start..rows.min(start + BATCH))).collect()
                });
                texts.into_iter().try_for_each(|text| self.append(&text?))
            })?;
        }
        Ok(())
    }
}
