//! Chrome trace JSON that Perfetto loads without loss, and that our own reader restores.

mod events;
mod metadata;
mod text;

use std::io::Write;
use std::ops::Range;

use serde_json::json;

use self::text::{DERIVED, FlowEnd, Text};
use super::timeline::{
    Flow, Numbers, PATH_CATEGORY, PATH_TITLE, PathSlice, Place, Scene, Tasking, Threads, in_batches, origins,
};
use crate::ops::Timeline;
use crate::state::SpanRef;
use crate::{Error, Result};

/// The path is drawn as a track of its own.
pub fn write(timeline: &Timeline, out: &mut dyn Write) -> Result<()> {
    let state = &timeline.spans.state_to_reopen()?;
    let scene = Scene::of(state)?;
    let run = serde_json::to_string(&origins::of_run(state, &scene)).map_err(Error::new)?;
    write!(out, "{{\"spanwise\":{run},\"displayTimeUnit\":\"ns\",\"traceEvents\":[")?;

    let mut list = EventList { out, is_empty: true };
    let tasking = Tasking::of(&scene.task_parts)?;
    let joining = scene.joining_flows(&tasking)?;
    let mut numbers = Numbers::after(&joining);
    let mut flow_places = vec![[Place::default(); 2]; joining.flows.len()];
    for part in scene.parts() {
        let (id, part) = part?;
        let threads = Threads::assign(&part, &mut numbers);
        list.append(&metadata::of_part(state, &part, &threads))?;
        let events = events::Events::new(&part, &threads, &tasking);
        list.append_batches(part.spans.len(), |rows| events.spans(rows))?;
        list.append_batches(part.instants.len(), |rows| events.instants(rows))?;
        list.append_batches(part.edges.len(), |rows| events.flows(rows))?;
        list.append_batches(part.samples.len(), |rows| Ok(events.samples(rows)))?;
        for attachment in &joining.attachments[id] {
            let flow = &joining.flows[attachment.flow as usize];
            for (end, place) in [flow.from, flow.to].iter().zip(&mut flow_places[attachment.flow as usize]) {
                if *end == SpanRef::new(id, attachment.span) {
                    *place = threads.place(&part, attachment.span);
                }
            }
        }
    }
    list.append_batches(joining.flows.len(), |rows| Ok(joining_flows(&joining.flows, &flow_places, rows)))?;
    list.append(&utilization(&tasking, &mut numbers))?;
    for slices in scene.paths(timeline.path.as_ref()) {
        list.append(&path_track(slices, numbers.next_pid()))?;
    }
    Ok(out.write_all(b"\n]}\n")?)
}

fn joining_flows(flows: &[Flow], places: &[[Place; 2]], rows: Range<usize>) -> Vec<u8> {
    let mut text = Text::default();
    let mut more = Text::default();
    for row in rows {
        more.0.clear();
        more.flow_title(flows[row]).raw(DERIVED);
        let (mut flow, mut places) = (flows[row], places[row]);
        // Perfetto drops a flow that ends before it starts, and draws any other from the slice that starts first.
        if flow.arrives < flow.leaves {
            (flow.leaves, flow.arrives) = (flow.arrives, flow.leaves);
            places.reverse();
        }
        text.flow(
            row as u64 + 1,
            flow,
            places.map(|place| FlowEnd { place, span: None, moved_by: 0 }),
            &more.0,
        );
    }
    text.0
}

fn utilization(tasking: &Tasking, numbers: &mut Numbers) -> Vec<u8> {
    let mut text = Text::default();
    for (title, curves) in tasking.utilization() {
        let place = Place { pid: numbers.next_pid(), tid: 0 };
        text.derived_metadata("process_name", place, json!({"name": title}));
        for curve in curves {
            for (time, fraction) in curve.steps {
                text.begin("C", place, time).raw(DERIVED).raw(",\"name\":").string(&curve.class);
                text.raw(format!(",\"args\":{{\"utilization\":{fraction:.4}}}}}"));
            }
        }
    }
    text.0
}

fn path_track<'a>(slices: impl Iterator<Item = PathSlice<'a>>, pid: u32) -> Vec<u8> {
    let place = Place { pid, tid: pid };
    let mut text = Text::default();
    text.derived_metadata("process_name", place, json!({"name": PATH_TITLE}));
    text.derived_metadata("thread_name", place, json!({"name": PATH_TITLE}));
    text.derived_metadata("process_sort_index", place, json!({"sort_index": 0}));
    for slice in slices {
        text.begin("X", place, slice.start).micros("dur", slice.end - slice.start).raw(DERIVED);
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
