//! Who called each span. A parent on the same track comes first; then a call belongs to the range that is open on
//! its thread, and device work to the call that launched it.

use rustc_hash::FxHashMap;

use crate::link::core_of;
use crate::state::{Flags, IdVec, Kind, Nesting, Part, SpanId, TrackId, TrackKind};

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Code,
    Calls,
    Device,
}

/// Visits every span with its caller, after that caller.
pub fn from_the_top(part: &Part, mut visit: impl FnMut(SpanId, Option<SpanId>)) {
    let layer_of = |track: TrackId| {
        let mut kinds = part.tracks.spans(track).map(|span| part.kind_of(span));
        match part.tracks.kind[track] {
            TrackKind::Thread if kinds.all(|kind| matches!(kind, Kind::Api | Kind::Os | Kind::Mpi)) => {
                Layer::Calls
            }
            _ if part.tracks.spans(track).next().is_some_and(|span| part.kind_of(span).is_device_work()) => {
                Layer::Device
            }
            _ => Layer::Code,
        }
    };
    let layers: IdVec<TrackId, Layer> = part.tracks.ids().map(layer_of).collect();
    let tracks_of = |layer| layers.with_ids().filter(move |&(_, &own)| own == layer).map(|(track, _)| track);
    let is_stack = |&track: &TrackId| {
        part.tracks.kind[track] == TrackKind::Thread && part.tracks.nesting[track] == Nesting::Stack
    };
    let code: FxHashMap<_, TrackId> =
        tracks_of(Layer::Code).filter(is_stack).map(|track| (part.thread_of(track), track)).collect();
    let launchers = part.launchers();
    let spans = &part.spans;
    for track in [Layer::Code, Layer::Calls, Layer::Device].into_iter().flat_map(tracks_of) {
        let enclosing = |span: SpanId| {
            let rows = part.tracks.spans(*code.get(&part.thread_of(track))?);
            spans
                .lineage(spans.started_by(rows, spans.start[span]).last()?)
                .find(|&range| spans.end[range] >= spans.end[span])
        };
        // A launch that sticks out of its operator has another parent, and may start before its true caller.
        let mut overhanging = Vec::new();
        for span in part.tracks.spans(track) {
            if layers[track] == Layer::Code
                && let Some(operator) = operator_of_overhanging(part, track, span)
            {
                overhanging.push((span, operator));
                continue;
            }
            let elsewhere = || match layers[track] {
                Layer::Code => None,
                Layer::Calls => enclosing(span),
                Layer::Device => launchers[span].get(),
            };
            visit(span, spans.parent(span).or_else(elsewhere));
        }
        for (call, operator) in overhanging {
            visit(call, Some(operator));
        }
    }
}

/// The span that holds the core of a call, if that is not the call's parent.
fn operator_of_overhanging(part: &Part, track: TrackId, call: SpanId) -> Option<SpanId> {
    let spans = &part.spans;
    let of_track = part.tracks.spans(track);
    let next = Some(call + 1).filter(|&next| of_track.contains(next));
    let overlaps = |span: SpanId| spans.flags[span].has(Flags::OVERLAPPING);
    if part.kind_of(call) != Kind::Api
        || !overlaps(call) && !next.is_some_and(overlaps)
        || next.is_some_and(|next| spans.parent(next) == Some(call))
    {
        return None;
    }
    let [from, to] = core_of(part, call);
    let earlier = spans.started_by(of_track, from).rev().filter(|&span| span != call).take(1);
    earlier
        .flat_map(|last| spans.lineage(last))
        .find(|&span| part.kind_of(span) != Kind::Api && spans.end[span] >= to)
}
