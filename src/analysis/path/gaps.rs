//! Says what a path would need that the input lacks, and how to record it.

use serde::{Deserialize, Serialize};

use super::ranks::Joined;
use super::result::{CriticalPath, Reason, Step, Unknown};
use crate::link::{
    ANY_SOURCE, Basis, CUT_RUN, ClockOffset, INFERRED_PEERS, Links, UNMATCHED_COLLECTIVES, UNMATCHED_MESSAGES,
};
use crate::meaning::{Missing, Profiler};
use crate::state::notes::{IMPOSSIBLE_RECORD, MIXED_RUNS, NoteKind};
use crate::state::{EdgeKind, Kind, Note, Part, Role, TrackId, Until, one_by_one};

const NO_EVENT_GRAPH: NoteKind = NoteKind::notice(
    "no-event-graph",
    "the log has no event graph, so the dependencies between tasks are missing; record with Legion 24.09 or later and without \
     -lg:prof_no_critical_paths, or add the log of a Legion Spy build (-lg:spy)",
);
const NO_DEPENDENCIES: NoteKind = NoteKind::notice(
    "no-dependencies",
    "nothing in the trace links its threads, so the path stays on the one that ended last; flow events would link them",
);
const INFERRED_ENGINE: NoteKind = NoteKind {
    message: "nothing in the trace links its threads, so the order of the framework's operators was inferred from timing",
    ..NO_DEPENDENCIES
};
const NO_LAUNCHES: NoteKind = NoteKind::notice(
    "no-launches",
    "no call is linked to the device work, so the path cannot lead back to the host",
);
const INFERRED_SYNC: NoteKind =
    NoteKind::notice("inferred-sync", "some waits for streams and events were inferred from timing");
const UNRECORDED_WORK: NoteKind = NoteKind::notice(
    "unrecorded-work",
    "the device was held up by something that is not in the input, such as earlier work or another process, so that time is \
     unexplained",
);
const UNKNOWN_WAKER: NoteKind = NoteKind::notice(
    "unknown-waker",
    "threads waited for something that is not in the input, such as another process, so that time is unexplained",
);
const WITHHELD_GAINS: NoteKind = NoteKind::notice(
    "incomplete-path",
    "records of device work are lost or impossible, so the true path may lead elsewhere, and gains are withheld",
);
const SPANS_LEFT_OUT: NoteKind = NoteKind {
    message: "hidden spans were left out of the input, so the true path may lead elsewhere, and gains are withheld",
    ..WITHHELD_GAINS
};
const SCALED_WAIT: NoteKind = NoteKind::notice(
    "what-if-wait",
    "--what-if names a wait or a call to the system, which changes nothing: its time counts for the span around it, or for \
     the work that it waited for",
);
const UNSELECTED_RANKS: NoteKind = NoteKind::notice(
    "unselected-ranks",
    "the path stays on the selected ranks, so its communication includes waiting for the others",
);

pub const UNLINKED_RANKS: NoteKind = NoteKind::notice(
    "unlinked-ranks",
    "nothing links the ranks, so the path stays on the one that ended last; name a span in which they meet with --collective",
);

const NO_TIMINGS: NoteKind = NoteKind::notice(
    "no-timings",
    "a Legion Spy log has dependencies but no times; give the run's profile (prof_*.gz) beside it",
);
const BREAKS_OFF: NoteKind = NoteKind::notice(
    "path-breaks-off",
    "the path breaks off at work whose cause is not recorded, so its start is unexplained",
);
const DOUBTFUL_OFFSET: NoteKind = NoteKind::notice(
    "doubtful-clock-offset",
    "a large clock offset rests on one or two collectives; it is wrong if those ranks were not in one communicator",
);

/// Ranks leave a collective within this long of each other, whether or not their clocks agree.
const SMALL_OFFSET_NS: u64 = 1_000_000;

/// Whether something that is not on the path may still have cost time. `notes` are those of its run.
pub fn is_doubtful(path: &CriticalPath, notes: &[Note]) -> bool {
    let lacks = [
        NO_EVENT_GRAPH,
        NO_DEPENDENCIES,
        NO_LAUNCHES,
        UNLINKED_RANKS,
        UNMATCHED_MESSAGES,
        UNMATCHED_COLLECTIVES,
        INFERRED_PEERS,
        ANY_SOURCE,
        CUT_RUN,
        UNSELECTED_RANKS,
        BREAKS_OFF,
        DOUBTFUL_OFFSET,
        MIXED_RUNS,
        WITHHELD_GAINS,
        IMPOSSIBLE_RECORD,
    ];
    let is_lacking =
        path.notes.iter().chain(notes).any(|note| lacks.iter().any(|lack| lack.code == note.code));
    is_lacking || path.reasons[&Reason::Unexplained] > path.recorded_ns() / 10
}

/// Whether the path says what bounds every rank, rather than missing a side of the run.
pub fn tells_bounds(path: &CriticalPath) -> bool {
    !path.notes.iter().any(hides_bounds)
}

pub fn hides_bounds(note: &Note) -> bool {
    [NO_EVENT_GRAPH, UNLINKED_RANKS, WITHHELD_GAINS, NO_TIMINGS].iter().any(|lack| lack.code == note.code)
}

/// Whether a note says why time on a path is unexplained.
pub fn tells_of_unknown_time(note: &Note) -> bool {
    [NO_LAUNCHES, UNRECORDED_WORK, UNKNOWN_WAKER, BREAKS_OFF].iter().any(|lack| lack.code == note.code)
}

/// What the notes go by of a whole run, whichever window its path is for.
#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    is_only_spy: bool,
    has_event_graph: bool,
    has_launches: bool,
    is_lossy: bool,
    lacks_launches: bool,
    has_inferred_sync: bool,
    has_doubtful_offset: bool,
    /// The notes that come before one on what-ifs, and those after it.
    of_dependencies: Vec<Note>,
    of_ranks: Vec<Note>,
    pub clock_offsets: Vec<ClockOffset>,
}

/// What one path came across.
pub struct Found {
    pub length_ns: i64,
    pub first_step: Option<Step>,
    pub unknown: Unknown,
    pub scales_a_wait: bool,
}

/// Profilers and launchers start helper processes, which have no work.
fn working_rank_count(parts: &[Part]) -> usize {
    let of_parts = one_by_one(parts).flat_map(|part| {
        let works = |&track: &TrackId| {
            !part.process_of(track).is_helper
                && part
                    .tracks
                    .spans(track)
                    .any(|span| !matches!(part.kind_of(span), Kind::Os | Kind::Overlay))
        };
        part.tracks.ids().filter(works).map(|track| part.rank_of(track))
    });
    of_parts.collect::<std::collections::BTreeSet<u32>>().len()
}

fn lacking<const N: usize>(kinds: [(NoteKind, bool); N]) -> impl Iterator<Item = Note> {
    kinds.into_iter().filter(|&(_, is_lacking)| is_lacking).map(|(kind, _)| kind.note(1, None))
}

impl Facts {
    /// `is_partial` says that only some ranks are selected.
    pub fn of(
        parts: &[Part],
        links: &Links,
        joined: &Joined,
        has_several_threads: bool,
        is_partial: bool,
    ) -> Facts {
        let any = |test: &dyn Fn(&Part) -> bool| one_by_one(parts).any(test);
        let has_edge = |kind: EdgeKind| any(&|part| part.edges.kind.contains(&kind));
        let has_tasks = any(&|part| part.tasking.has_tasks());
        let has_events = any(&|part| {
            !part.tasking.events.is_empty()
                || !links.has_foreign_log
                    && part
                        .tasking
                        .spy_links
                        .rows()
                        .any(|link| link.kind != crate::state::tasking::SpyLinkKind::ParentToChild)
        });
        let has_device_work = any(&|part| part.labels.kind.iter().any(|&kind| kind.is_device_work()));

        let has_several_ranks = working_rank_count(parts) > 1;
        let has_inferred_sync = any(&|part| {
            part.edges.rows().any(|edge| {
                edge.inferred
                    && edge.kind != EdgeKind::Handover
                    && part.kind_of(edge.from) != Kind::Copy
                    && !matches!(part.role_of(edge.to), Role::Launch(_) | Role::Poll)
            })
        });
        let is_unlinked = !joined.links_ranks && !has_tasks;
        let is_doubtful = |offset: &ClockOffset| {
            offset.basis == Basis::Collectives
                && offset.matches < 3
                && offset.offset_ns.unsigned_abs() > SMALL_OFFSET_NS
        };
        let is_lossy = parts.iter().any(|part| part.header.has_unsure_links());
        let has_launches = has_edge(EdgeKind::Launch);
        let of_dependencies = lacking([
            (NO_EVENT_GRAPH, has_tasks && !has_events),
            (
                NO_DEPENDENCIES,
                is_unlinked
                    && has_several_threads
                    && !has_device_work
                    && !any(&|part| !part.edges.is_empty()),
            ),
            (
                INFERRED_ENGINE,
                any(&|part| {
                    !part.edges.is_empty() && part.has_role(|role| role == Role::Idle(Until::WorkersDone))
                }),
            ),
            (
                if parts.iter().any(|part| part.header.removed_spans > 0) {
                    SPANS_LEFT_OUT
                } else {
                    WITHHELD_GAINS
                },
                is_lossy,
            ),
        ]);
        let of_ranks = lacking([
            (
                UNSELECTED_RANKS,
                is_partial && (joined.leaves_selection || has_tasks && any(&|part| part.header.has_messages)),
            ),
            (UNLINKED_RANKS, is_unlinked && has_several_ranks && !has_edge(EdgeKind::Flow)),
        ]);
        Facts {
            is_only_spy: parts.iter().all(|part| part.spans.is_empty())
                && parts.iter().any(|part| !part.tasking.spy_links.is_empty()),
            has_event_graph: has_tasks && has_events,
            has_launches,
            is_lossy,
            lacks_launches: has_device_work && !has_tasks && !has_launches,
            has_inferred_sync,
            has_doubtful_offset: links.clock_offsets.iter().any(is_doubtful),
            of_dependencies: of_dependencies.collect(),
            of_ranks: of_ranks.chain(links.gaps.iter().cloned()).collect(),
            clock_offsets: links.clock_offsets.clone(),
        }
    }

    pub fn notes(
        &self,
        profiler: Profiler,
        Found { length_ns, first_step, unknown, scales_a_wait }: Found,
    ) -> Vec<Note> {
        let Some(first) = first_step else { return lacking([(NO_TIMINGS, self.is_only_spy)]).collect() };
        let breaks_off =
            first.reason == Reason::Unexplained && first.end_ns - first.start_ns > length_ns / 10;
        let matters = |time: i64| time > length_ns / 50;
        let to_record = [
            (NO_LAUNCHES, Missing::Calls, self.lacks_launches),
            (INFERRED_SYNC, Missing::Synchronisation, self.has_inferred_sync),
            (
                UNRECORDED_WORK,
                Missing::OtherWork,
                self.has_launches && !self.is_lossy && matters(unknown.on_device_ns),
            ),
            (UNKNOWN_WAKER, Missing::Wakers, matters(unknown.in_stalls_ns)),
        ];
        let advised = (to_record.into_iter().filter(|&(.., is_lacking)| is_lacking))
            .map(|(kind, missing, _)| kind.worded(1, profiler.advise(kind.message, missing)));
        advised
            .chain(lacking([
                (DOUBTFUL_OFFSET, self.has_doubtful_offset),
                (BREAKS_OFF, breaks_off && self.has_event_graph),
            ]))
            .chain(self.of_dependencies.iter().cloned())
            .chain(lacking([(SCALED_WAIT, scales_a_wait)]))
            .chain(self.of_ranks.iter().cloned())
            .collect()
    }
}
