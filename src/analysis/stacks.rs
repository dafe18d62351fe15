//! Who called each span. A parent on the same track comes first; then a call belongs to the range that is open on
//! its thread, and device work to the call that launched it.

use rustc_hash::FxHashMap;

use super::launched::launches;
use crate::state::{Kind, Nesting, Part, TrackKind};

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Code,
    Calls,
    Device,
}

/// Visits every span with its caller, after that caller.
pub fn from_the_top(part: &Part, mut visit: impl FnMut(usize, Option<usize>)) {
    let layer_of = |track: usize| {
        let mut kinds = part.tracks.spans(track).map(|span| part.kind_of(span));
        match part.track_kind(track) {
            TrackKind::Thread if kinds.all(|kind| matches!(kind, Kind::Api | Kind::Os | Kind::Mpi)) => {
                Layer::Calls
            }
            _ if part.tracks.spans(track).next().is_some_and(|span| part.kind_of(span).is_device_work()) => {
                Layer::Device
            }
            _ => Layer::Code,
        }
    };
    let layers: Vec<Layer> = (0..part.tracks.len()).map(layer_of).collect();
    let tracks_of =
        |layer| (0..layers.len()).zip(&layers).filter(move |track| *track.1 == layer).map(|track| track.0);
    let is_stack = |&track: &usize| {
        part.track_kind(track) == TrackKind::Thread && part.tracks.nesting_of(track) == Nesting::Stack
    };
    let code: FxHashMap<_, usize> =
        tracks_of(Layer::Code).filter(is_stack).map(|track| (part.thread_of(track), track)).collect();
    let launchers: FxHashMap<usize, usize> = launches(part).map(|(call, work)| (work, call)).collect();
    let spans = &part.spans;
    for track in [Layer::Code, Layer::Calls, Layer::Device].into_iter().flat_map(tracks_of) {
        let enclosing = |span: usize| {
            let rows = part.tracks.spans(*code.get(&part.thread_of(track))?);
            let started = spans.start[rows.clone()].partition_point(|&start| start <= spans.start[span]);
            spans
                .lineage(rows.start + started.checked_sub(1)?)
                .find(|&range| spans.end[range] >= spans.end[span])
        };
        for span in part.tracks.spans(track) {
            let elsewhere = || match layers[track] {
                Layer::Code => None,
                Layer::Calls => enclosing(span),
                Layer::Device => launchers.get(&span).copied(),
            };
            visit(span, spans.parent(span).or_else(elsewhere));
        }
    }
}
