//! What an export records beside its events, so that it can be read back.

use super::{Scene, Threads};
use crate::link::State;
use crate::state::endpoints::{Endpoint, endpoints_of};
use crate::state::export::{
    EndpointOrigin, GroupOrigin, Lacks, ResourceOrigin, RunOrigin, SliceOrigin, TrackOrigin, WholeSpan,
};
use crate::state::notes::MIXED_RUNS;
use crate::state::{Clock, GroupId, IdVec, Nesting, Note, Part, Process, Severity, SpanId, TrackId};

pub fn of_run(state: &State, scene: &Scene) -> RunOrigin {
    let mut devices: Vec<_> = state.headers().flat_map(|header| header.devices.clone()).collect();
    devices.sort();
    devices.dedup();
    let wall = state.wall_origin().map(|origin| origin.saturating_sub(scene.shift));
    RunOrigin {
        clock: Clock { zero: scene.shift, wall, aligned: false },
        unit: state.unit(),
        devices,
        job_size: state.headers().filter_map(|header| header.job_size).max(),
        peaks: state.headers().find_map(|header| header.peaks),
        window: scene.saved_window.as_ref().map(|window| window.moved(scene.shift)),
        lacks: lacks(state, scene),
    }
}

/// An export is one file, so what any part lacks holds for all of it.
fn lacks(state: &State, scene: &Scene) -> Lacks {
    let is_carried = |note: &&Note| match note.severity {
        // The other notices of a whole run are about its files, or are found again.
        Severity::Notice => note.file.is_some() || note.code == MIXED_RUNS.code,
        severity => severity == Severity::Damage,
    };
    // The export has neither the files nor the places that they name.
    let notes = state
        .notes()
        .iter()
        .filter(is_carried)
        .map(|note| Note { file: None, ..note.clone().without_quotes() });
    Lacks {
        lost_share: state.headers().map(|header| header.lost_share).fold(0.0, f64::max),
        has_broken_clock: state.headers().any(|header| header.has_broken_clock),
        removed_spans: scene.removed_spans,
        is_piece: state.selection().is_cut() || state.headers().any(|header| header.is_piece),
        is_window: state.window().is_some() || state.headers().any(|header| header.is_window),
        notes: notes.collect(),
    }
}

/// Ranks that were not recorded are left for the next reader to give out, unless the run has several or a choice of them.
pub fn of_group(state: &State, part: &Part, threads: &Threads, group: GroupId) -> GroupOrigin {
    let pins_ranks = state.part_count() > 1 || state.selection().ranks.is_some();
    let group = part.groups.row(group);
    let process = part.header.processes[group.process].clone();
    GroupOrigin {
        process_number: threads.before.processes + group.process.number(),
        process: Process { rank: process.rank.filter(|_| pins_ranks || !process.is_numbered), ..process },
        name: part.string(group.name).into(),
        device: group.device.get(),
    }
}

pub fn of_track(part: &Part, threads: &Threads, number: TrackId) -> TrackOrigin {
    let track = part.tracks.row(number);
    TrackOrigin {
        track_number: threads.before.tracks + number.number(),
        name: part.string(track.name).into(),
        role: part.string(track.role).into(),
        id: track.id,
        kind: track.kind,
        nesting: track.nesting,
        resource: part.tracks.is_resource(number).then(|| ResourceOrigin {
            class: part.string(track.class).into(),
            capacity: track.capacity,
            peer: track.peer,
            homes: bytemuck::cast([track.home, track.peer_home]),
            traffic: track.traffic,
        }),
    }
}

pub struct SliceOrigins<'a> {
    part: &'a Part,
    spans_before: u64,
    /// Only explicit parents need a number for their children to name.
    is_explicit_parent: IdVec<SpanId, bool>,
    endpoints: Vec<Endpoint>,
}

impl<'a> SliceOrigins<'a> {
    pub fn of(part: &'a Part, threads: &Threads) -> Self {
        let mut is_explicit_parent = IdVec::zeroed(part.spans.len());
        for track in part.tracks.ids().filter(|&track| part.tracks.nesting[track] == Nesting::Concurrent) {
            for parent in part.tracks.spans(track).filter_map(|span| part.spans.parent(span)) {
                is_explicit_parent[parent] = true;
            }
        }
        let endpoints = part.facts.endpoints.sorted();
        SliceOrigins { part, spans_before: threads.before.spans, is_explicit_parent, endpoints }
    }

    /// It counts through all parts.
    pub fn number_of(&self, span: SpanId) -> u64 {
        self.spans_before + u64::from(span.number())
    }

    /// `is_cut` says that the span is drawn in pieces.
    #[inline]
    pub fn of_span(&self, span: SpanId, is_cut: bool) -> SliceOrigin {
        let Part { spans, waits, .. } = self.part;
        let offset = |time: i64| time.abs_diff(spans.start[span]);
        let whole = is_cut.then(|| WholeSpan {
            duration_ns: spans.duration(span) as u64,
            waits_ns: waits.of(span).map(|wait| [wait.start, wait.ready, wait.end].map(offset)).collect(),
        });
        let number = |span: SpanId| self.is_explicit_parent[span].then(|| self.number_of(span));
        let endpoints = endpoints_of(&self.endpoints, span).iter();
        SliceOrigin {
            whole,
            endpoints: endpoints.map(|&endpoint| EndpointOrigin::of(endpoint, self.part)).collect(),
            number: number(span),
            parent: spans.parent(span).and_then(number),
        }
    }
}
