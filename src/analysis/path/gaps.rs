//! Says what a path would need that the input lacks, and how to record it.

use super::Options;
use super::collectives::{Collective, is_collective};
use crate::state::notes::NoteKind;
use crate::state::{EdgeKind, Kind, Note, Part};

const NO_EVENT_GRAPH: NoteKind = NoteKind::notice(
    "no-event-graph",
    "the log has no event graph, so the dependencies between tasks are missing; record with Legion 24.09 or later and without \
     -lg:prof_no_critical_paths, or add the log of a Legion Spy build (-lg:spy)",
);
const NO_DEPENDENCIES: NoteKind = NoteKind::notice(
    "no-dependencies",
    "nothing in the trace links its threads, so the path stays on the one that ended last; flow events would link them",
);
const NO_LAUNCHES: NoteKind = NoteKind::notice(
    "no-launches",
    "no call is linked to the device work, so the path cannot lead back to the host; record CUDA or HIP calls too \
     (nsys -t cuda; ProfilerActivity.CPU and .CUDA)",
);
const INFERRED_SYNC: NoteKind = NoteKind::notice(
    "inferred-sync",
    "some waits for streams and events were inferred from timing; to record them, use \
     _ExperimentalConfig(enable_cuda_sync_events=True) in PyTorch, or --cuda-event-trace=true in nsys",
);
const UNMATCHED: NoteKind = NoteKind::notice(
    "unmatched-collectives",
    "collectives have no partner on another rank, so their time includes waiting for ranks that are not in the input; give all ranks' files",
);
const UNLINKED_RANKS: NoteKind = NoteKind::notice(
    "unlinked-ranks",
    "nothing links the ranks, so the path stays on the one that ended last; name a span in which they meet with --collective",
);

pub fn notes(parts: &[Part], collectives: &[Collective], options: &Options) -> Vec<Note> {
    let any = |test: &dyn Fn(&Part) -> bool| parts.iter().any(test);
    let has_edge = |kind: EdgeKind| any(&|part| part.edges.kind.contains(&(kind as u8)));
    let has_tasks = any(&|part| !part.launches.is_empty());
    let has_events = any(&|part| {
        !part.events.is_empty()
            || part
                .spy_links
                .rows()
                .any(|link| link.kind != crate::state::tasking::SpyLinkKind::ParentToChild as u8)
    });
    let has_device_work =
        any(&|part| part.labels.kind.iter().any(|&kind| Kind::from_code(kind).is_device_work()));
    let has_collectives =
        any(&|part| part.labels.rows().any(|label| is_collective(part, label, &options.collectives)));
    let has_several_threads = any(&|part| part.tracks.id.iter().any(|&id| id != part.tracks.id[0]));
    let has_several_ranks = parts.iter().map(|part| part.header.processes.len()).sum::<usize>() > 1;
    let has_inferred_sync = any(&|part| {
        part.edges.rows().any(|edge| {
            edge.inferred != 0
                && edge.kind != EdgeKind::Handover as u8
                && part.kind_of(edge.from as usize) != Kind::Copy
        })
    });
    let is_unlinked = collectives.is_empty() && !has_tasks;
    let lacks = [
        (NO_EVENT_GRAPH, has_tasks && !has_events),
        (NO_LAUNCHES, has_device_work && !has_tasks && !has_edge(EdgeKind::Launch)),
        (
            NO_DEPENDENCIES,
            is_unlinked && has_several_threads && !has_device_work && !any(&|part| !part.edges.is_empty()),
        ),
        (INFERRED_SYNC, has_inferred_sync),
        (UNMATCHED, is_unlinked && has_collectives),
        (UNLINKED_RANKS, is_unlinked && has_several_ranks && !has_edge(EdgeKind::Flow)),
    ];
    lacks.into_iter().filter(|lack| lack.1).map(|lack| lack.0.note(1, None)).collect()
}
