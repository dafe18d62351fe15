//! Puts back what our own exports record beside their events, in either format.

use crate::state::builder::{Builder, NewTrack, Resource};
use crate::state::export::{Lacks, ResourceOrigin, RunOrigin, SpanOrigin, TrackOrigin, WholeSpan};
use crate::state::tables::Wait;
use crate::state::{Flags, GroupId, LabelId, SpanId, TIME_LIMIT, TrackId};

pub fn run(origin: RunOrigin, builder: &mut Builder) {
    let header = &mut builder.header;
    header.clock = origin.clock;
    header.unit = origin.unit;
    header.devices = origin.devices;
    header.job_size = origin.job_size;
    header.peaks = origin.peaks;
    header.saved_window = origin.window;
    let Lacks { lost_share, has_broken_clock, removed_spans, is_piece, is_window, notes } = origin.lacks;
    header.lost_share = lost_share;
    header.has_broken_clock = has_broken_clock;
    header.removed_spans = removed_spans;
    header.is_piece = is_piece;
    header.is_window = is_window;
    for note in notes {
        builder.notes.push(note);
    }
}

pub fn track(origin: &TrackOrigin, group: GroupId, builder: &mut Builder) -> TrackId {
    let &TrackOrigin { track_number, id, kind, nesting, .. } = origin;
    let [name, role] = [&origin.name, &origin.role].map(|text| builder.strings.intern(text));
    let track = builder.track(NewTrack { group, name, role, id, kind, nesting, order: track_number.into() });
    if let Some(ResourceOrigin { ref class, capacity, peer, homes, traffic }) = origin.resource {
        let class = builder.strings.intern(class);
        let [home, peer_home] = bytemuck::cast(homes);
        builder.resources.push((track, Resource { class, capacity, peer, home, peer_home, traffic }));
    }
    track
}

/// `title` is what the slice shows.
pub fn label(origin: &SpanOrigin, title: &str, category: &str, builder: &mut Builder) -> LabelId {
    let raw_name = origin.raw_name.as_deref().unwrap_or(title);
    let name = origin.name.as_deref().unwrap_or(raw_name);
    let label = builder.label_named(name, raw_name, &origin.domain, origin.kind, category);
    if origin.operator.is_empty() {
        label
    } else {
        builder.with_operator(label, &origin.operator, &origin.program)
    }
}

pub fn flags(origin: &SpanOrigin) -> Flags {
    let mut flags = Flags::NONE;
    flags.set(Flags::UNCLOSED, origin.unclosed);
    flags.set(Flags::ENDED_ELSEWHERE, origin.ended_elsewhere);
    flags.set(Flags::ENDS_PATH, origin.ends_path);
    flags
}

/// For a span that was cut at its waits: adds those, and returns its end.
pub fn whole(whole: &WholeSpan, span: SpanId, start: i64, waits: &mut Vec<Wait>) -> i64 {
    let after = |offset: u64| start.saturating_add_unsigned(offset).min(TIME_LIMIT - 1);
    for [start, ready, end] in whole.waits_ns.iter().map(|wait| wait.map(after)) {
        waits.push(Wait { span, start, ready, end, ..Wait::default() });
    }
    after(whole.duration_ns)
}
