//! What a task was queued behind.

use rayon::prelude::*;

use crate::state::{IdVec, Part, PartId, Role, SpanId, SpanRef, TrackId, TrackKind};

/// A task ended or began to wait, and another that was ready by then got its processor. Times are in run time.
pub struct Handover {
    pub from: SpanRef,
    pub stops: i64,
    pub to: SpanRef,
    pub starts: i64,
}

/// A task takes its processor.
struct Start {
    time: i64,
    ready: i64,
    span: SpanId,
}

pub fn handovers(part_id: PartId, part: &Part) -> Vec<Handover> {
    let mut ready_times = IdVec::<SpanId, i64>::filled(i64::MAX, part.spans.len());
    for launch in part.tasking.launches.rows() {
        ready_times[launch.span] = launch.ready;
    }
    let processors = Vec::from_iter(part.tracks.of_kind(TrackKind::Processor));
    processors
        .into_par_iter()
        .flat_map_iter(|track| on_processor(part_id, part, track, &ready_times))
        .collect()
}

fn on_processor(
    part_id: PartId,
    part: &Part,
    track: TrackId,
    ready_times: &IdVec<SpanId, i64>,
) -> Vec<Handover> {
    let spans = &part.spans;
    let mut starts = Vec::new();
    let mut stops = Vec::new();
    let is_task = |&span: &SpanId| spans.parent(span).is_none() && part.role_of(span) != Role::Overlay;
    for span in part.tracks.spans(track).filter(is_task) {
        starts.push(Start { time: spans.start[span], ready: ready_times[span], span });
        stops.push((spans.end[span], span));
    }
    for wait in part.waits.within(part.tracks.spans(track)) {
        if part.role_of(wait.span) != Role::Overlay {
            stops.push((wait.start, wait.span));
            starts.push(Start { time: wait.end, ready: wait.ready, span: wait.span });
        }
    }
    starts.sort_by_key(|start| start.time);
    stops.sort();

    let mut found = Vec::new();
    let mut stopped = 0;
    for (started, start) in starts.iter().enumerate() {
        stopped += stops[stopped..].iter().take_while(|&&(stop, _)| stop <= start.time).count();
        // A processor that runs several tasks at once, as one for input and output does, keeps none waiting.
        let is_free = stopped >= started;
        if let Some(&(stop, holder)) = stops[..stopped].last()
            && is_free
            && stop > start.ready
            && holder != start.span
        {
            found.push(Handover {
                from: SpanRef::new(part_id, holder),
                stops: part.run_time(stop),
                to: SpanRef::new(part_id, start.span),
                starts: part.run_time(start.time),
            });
        }
    }
    found
}
