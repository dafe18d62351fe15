//! Device work whose time was never taken. Drivers then write zero, which would make the run last since the clock's own.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::notes::IMPOSSIBLE_RECORD;
use crate::state::{Kind, Nesting, Note, SpanId, TrackKind};
use crate::thresholds::LONGEST_START_NS;

/// Without a launch to go by, zero is believed only if something else began within this time of it.
const LONGEST_SILENCE_NS: i64 = 60_000_000_000;

/// Makes each such record an overlay of no length, at its launch or else at the start of the run. If there were any, it
/// returns that start.
pub fn set_aside_untimed_work(builder: &mut Builder) -> Option<i64> {
    let is_at_zero =
        |&span: &SpanId| builder.spans[span].start == 0 && builder.kind_of(span).is_device_work();
    let at_zero: Vec<_> =
        (0..builder.spans.len()).into_par_iter().map(SpanId::new).filter(is_at_zero).collect();
    at_zero.first()?;
    let starts = builder.spans.ids().filter(|span| !is_at_zero(span)).map(|span| builder.spans[span].start);
    let first_start = starts.chain(builder.instants.iter().map(|mark| mark.time)).min()?;
    let ids = FxHashMap::from_iter(
        builder.correlations.iter().filter(|row| is_at_zero(&row.span)).map(|row| (row.span, row.id)),
    );
    let calls = builder.correlations.iter().filter(|row| builder.kind_of(row.span) == Kind::Api);
    let launches = FxHashMap::from_iter(calls.map(|row| (row.id, builder.spans[row.span].start)));
    let launch_of = |span: SpanId| launches.get(ids.get(&span)?).copied();
    // A whole device that is early has several times before its launches, and is no case for this.
    let is_untimed = |&span: &SpanId| {
        let has_no_length = builder.spans[span].end == 0;
        first_start > LONGEST_SILENCE_NS
            || has_no_length && launch_of(span).is_some_and(|launch| launch > LONGEST_START_NS)
    };
    let untimed = Vec::from_iter(at_zero.into_iter().filter(is_untimed));
    let first = Some(format!("`{:.60}`", builder.name_of(*untimed.first()?)));
    let mut tracks = FxHashMap::default();
    for &span in &untimed {
        let old = builder.spans[span];
        let track = *tracks.entry(old.track).or_insert_with(|| {
            let stream = *builder.track_mut(old.track);
            let role = builder.strings.intern("(without times)");
            builder.track(NewTrack { role, kind: TrackKind::Overlay, nesting: Nesting::Concurrent, ..stream })
        });
        let name = builder.label_name(old.label).to_owned();
        let label = builder.label_named(&name, &name, "", Kind::Overlay, "untimed");
        let time = launch_of(span).unwrap_or(first_start);
        builder.spans[span] = NewSpan { start: time, end: time, track, label, ..old };
    }
    let message =
        "kernels or copies have zero for their time, so they are overlays at their launch and count nowhere";
    builder.notes.push(Note { first, ..IMPOSSIBLE_RECORD.worded(untimed.len() as u64, message.into()) });
    if untimed.len() > 1 {
        let timed = builder.spans.ids().filter(|&span| builder.kind_of(span).is_device_work()).count();
        let share = untimed.len() as f64 / (untimed.len() + timed) as f64;
        builder.header.lost_share = builder.header.lost_share.max(share);
    }
    Some(first_start)
}
