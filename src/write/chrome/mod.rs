//! Chrome trace JSON that Perfetto loads without loss, and that our own reader restores.

mod events;
mod metadata;
mod text;

use std::io::Write;
use std::ops::Range;

use serde_json::json;

use self::text::{DERIVED, FlowEnd, Text};
use super::timeline::{
    Numbers, PATH_CATEGORY, PATH_TITLE, PathSlice, Tasking, Threads, Timeline, in_batches,
};
use crate::analysis::path::CriticalPath;
use crate::state::export::RunOrigin;
use crate::state::{Clock, Part, State};
use crate::{Error, Result};

/// `path` is drawn as a track of its own.
pub fn write(state: &State, path: Option<&CriticalPath>, out: &mut dyn Write) -> Result<()> {
    let timeline = Timeline::of(state)?;
    let mut devices: Vec<_> = state.headers().flat_map(|header| header.devices.clone()).collect();
    devices.sort();
    devices.dedup();
    let wall = state.wall_origin().map(|origin| origin.saturating_sub(timeline.shift));
    let clock = Clock { zero: timeline.shift, wall, aligned: false };
    let run = serde_json::to_string(&RunOrigin { clock, unit: state.unit(), devices }).map_err(Error::new)?;
    write!(out, "{{\"spanwise\":{run},\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;

    let mut list = EventList { out, is_empty: true };
    let tasking = Tasking::of(&timeline.task_parts)?;
    let mut numbers = Numbers::after(&tasking);
    let mut task_threads = Vec::new();
    let pins_ranks = state.part_count() > 1 || state.selection().ranks.is_some();
    for part in timeline.parts() {
        let (_, part) = part?;
        let threads = Threads::assign(&part, &mut numbers);
        list.append(&metadata::of_part(&part, &threads, pins_ranks))?;
        let events = events::Events::new(&part, &threads, &tasking);
        list.append_batches(part.spans.len(), |rows| events.spans(rows))?;
        list.append_batches(part.instants.len(), |rows| events.instants(rows))?;
        list.append_batches(part.edges.len(), |rows| events.flows(rows))?;
        list.append_batches(part.samples.len(), |rows| Ok(events.samples(rows)))?;
        task_threads.extend((!timeline.task_parts.is_empty()).then_some(threads));
    }
    list.append_batches(tasking.flows.len(), |rows| {
        Ok(task_flows(&tasking, rows, &timeline.task_parts, &task_threads))
    })?;
    list.append(&utilization(&tasking, &mut numbers))?;
    for slices in timeline.paths(path) {
        list.append(&path_track(slices, numbers.next_pid()))?;
    }
    Ok(out.write_all(b"\n]}\n")?)
}

fn task_flows(tasking: &Tasking, rows: Range<usize>, parts: &[Part], threads: &[Threads]) -> Vec<u8> {
    let mut text = Text::default();
    for (row, flow) in rows.map(|row| (row, tasking.flows[row])) {
        let ends = [flow.from, flow.to].map(|end| {
            let (part, span) = end.in_parts(parts);
            FlowEnd { place: threads[end.part as usize].place(part, span), span: None }
        });
        let more = format!(",\"cat\":\"{0}\",\"name\":\"{0}\"{DERIVED}", flow.kind.as_str());
        text.flow(row as u64 + 1, flow, ends, more.as_bytes());
    }
    text.0
}

fn utilization(tasking: &Tasking, numbers: &mut Numbers) -> Vec<u8> {
    let mut text = Text::default();
    for (title, curves) in tasking.utilization() {
        let pid = numbers.next_pid();
        text.derived_metadata("process_name", pid, 0, json!({"name": title}));
        for curve in curves {
            for (time, fraction) in curve.steps {
                text.begin("C", pid, 0, time).raw(DERIVED).raw(",\"name\":").string(&curve.class);
                text.raw(format!(",\"args\":{{\"utilization\":{fraction:.4}}}}}"));
            }
        }
    }
    text.0
}

fn path_track<'a>(slices: impl Iterator<Item = PathSlice<'a>>, pid: u32) -> Vec<u8> {
    let mut text = Text::default();
    text.derived_metadata("process_name", pid, pid, json!({"name": PATH_TITLE}));
    text.derived_metadata("thread_name", pid, pid, json!({"name": PATH_TITLE}));
    text.derived_metadata("process_sort_index", pid, pid, json!({"sort_index": 0}));
    for slice in slices {
        text.begin("X", pid, pid, slice.start).micros("dur", slice.end - slice.start).raw(DERIVED);
        text.raw(",\"cat\":").string(PATH_CATEGORY).raw(",\"name\":").string(slice.name);
        text.raw(",\"args\":").raw(slice.args).raw("}");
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
        format: impl Fn(Range<usize>) -> Result<Vec<u8>> + Sync,
    ) -> Result<()> {
        in_batches(rows, format, |text| self.append(text))
    }
}
