//! Records of device work that are missing, or that cannot be true. Each kind is counted in a note.

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::meaning::{Missing, Profiler};
use crate::state::notes::{IMPOSSIBLE_RECORD, LOST_RECORDS};
use crate::state::tables::Edge;
use crate::state::{
    Awaited, EdgeKind, IdVec, Kind, Launched, Note, Part, ProcessId, Role, Severity, SpanId, TrackKind,
};
use crate::thresholds::{LONGEST_RETURN_NS, STREAM_WAKE_NS};

fn note_impossible(part: &mut Part, spans: &[SpanId], message: &str) {
    if let Some(&first) = spans.first() {
        let first = Some(format!("`{:.60}`", part.name_of(first)));
        part.header
            .notes
            .push(Note { first, ..IMPOSSIBLE_RECORD.worded(spans.len() as u64, message.into()) });
    }
}

/// A call that launches one kernel keeps the first that carries its id.
pub fn unlink_surplus_kernels(part: &mut Part, launches: &mut Vec<Edge>) -> usize {
    let is_plain = |edge: &&Edge| {
        part.role_of(edge.from) == Role::Launch(Launched::Kernel) && part.kind_of(edge.to) == Kind::Kernel
    };
    let mut plain =
        Vec::from_iter(launches.iter().filter(is_plain).map(|edge| (edge.from, edge.arrives, edge.to)));
    plain.sort();
    let surplus =
        Vec::from_iter(plain.windows(2).filter(|pair| pair[0].0 == pair[1].0).map(|pair| pair[1].2));
    let unlinked = FxHashSet::from_iter(&surplus);
    launches.retain(|edge| !unlinked.contains(&edge.to));
    note_impossible(
        part,
        &surplus,
        "kernels carry the id of another kernel's launch, so it is unknown what launched them",
    );
    surplus.len()
}

/// A call that waits for a whole device or stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Sync {
    end: i64,
    start: i64,
    is_of_device: bool,
}

/// By process, in order of their ends.
fn synchronisations(part: &Part) -> FxHashMap<ProcessId, Vec<Sync>> {
    let mut found = FxHashMap::<_, Vec<_>>::default();
    for track in part.tracks.of_kind(TrackKind::Thread) {
        for call in part.tracks.spans(track) {
            if let Role::Blocking(awaited @ (Awaited::Device | Awaited::Stream)) = part.role_of(call) {
                found.entry(part.process_id(track)).or_default().push(Sync {
                    end: part.spans.end[call],
                    start: part.spans.start[call],
                    is_of_device: awaited == Awaited::Device,
                });
            }
        }
    }
    found.values_mut().for_each(|syncs| syncs.sort_unstable());
    found
}

/// Kernels of one stream may overlap, but none outlasts a wait for the later ones. It is cut where the next begins.
pub fn cut_overlong_kernels(part: &mut Part) {
    /// Enough to reach from one step into the next.
    const MOST_SYNCS: usize = 256;
    let spans = &part.spans;
    let syncs = OnceCell::new();
    let mut overlong = Vec::new();
    for track in part.tracks.of_kind(TrackKind::Stream) {
        let mut later = part.tracks.spans(track);
        while let Some(work) = later.next().filter(|_| !later.is_empty()) {
            let deadline = spans.end[work] - LONGEST_RETURN_NS;
            if spans.end[work + 1] >= deadline || part.kind_of(work) != Kind::Kernel {
                continue;
            }
            let of_process = syncs.get_or_init(|| synchronisations(part)).get(&part.process_id(track));
            let all = of_process.map_or(&[][..], Vec::as_slice);
            let after_next = &all[all.partition_point(|sync| sync.end < spans.end[work + 1])..];
            let waited_for_stream = |sync: &Sync| {
                let last = spans.started_by(later.clone(), sync.end).last();
                last.is_some_and(|last| (0..STREAM_WAKE_NS).contains(&(sync.end - spans.end[last])))
            };
            let mut meanwhile = after_next.iter().take(MOST_SYNCS).take_while(|sync| sync.end < deadline);
            if meanwhile.any(|sync| sync.is_of_device || waited_for_stream(sync)) {
                overlong.push(work);
            }
        }
    }
    if overlong.is_empty() {
        return;
    }
    let mut ends = spans.end.to_vec();
    for &work in &overlong {
        ends[work.index()] = spans.start[work + 1];
    }
    part.spans.end = ends.into();
    part.update_extent();
    note_impossible(
        part,
        &overlong,
        "kernels outlast later work of their stream and a wait for it, so they were cut where that work begins",
    );
}

/// Counts the launches whose work is not in the file. `unlinked` kernels are there, but without their launches.
pub fn count_lost_work(part: &mut Part, launches: &[Edge], unlinked: usize) {
    if !part.has_role(|role| matches!(role, Role::Launch(Launched::Kernel | Launched::Graph))) {
        return;
    }
    // Some profilers record the work, but not which call launched it.
    let has_work = part.labels.kind.iter().any(|kind| kind.is_device_work());
    if has_work && part.facts.correlations.is_empty() {
        return;
    }
    // A library's call shares its work with the driver's calls inside it.
    let mut has_work = IdVec::<SpanId, bool>::zeroed(part.spans.len());
    // By process: the end and the launch of the work that ended last.
    let mut last_work = FxHashMap::<ProcessId, (i64, i64)>::default();
    for launch in launches.iter().filter(|edge| edge.kind == EdgeKind::Launch) {
        for call in part.spans.lineage(launch.from).take_while(|&call| part.kind_of(call) == Kind::Api) {
            has_work[call] = true;
        }
        if part.kind_of(launch.to) != Kind::Overlay {
            let own = (part.spans.end[launch.to], launch.leaves);
            let last = last_work.entry(part.process_id(part.tracks.containing(launch.from))).or_insert(own);
            *last = own.max(*last);
        }
    }
    let syncs = synchronisations(part);
    let captures = captures(part);
    let mut all = 0u64;
    let mut lost = 0u64;
    for track in part.tracks.of_kind(TrackKind::Thread) {
        let process = part.process_id(track);
        let due_until =
            due_until(syncs.get(&process).map_or(&[], Vec::as_slice), last_work.get(&process).copied());
        for call in part.tracks.spans(track).filter(|&call| is_outermost_launch(part, call)) {
            let start = part.spans.start[call];
            let is_captured = || {
                captures[..captures.partition_point(|&(mark, _)| mark <= (process, start))]
                    .last()
                    .is_some_and(|&((owner, _), begins)| owner == process && begins)
            };
            if has_work[call] || due_until.is_some_and(|until| start < until) && !is_captured() {
                all += 1;
                lost += u64::from(!has_work[call]);
            }
        }
    }
    let lost = lost.saturating_sub(unlinked as u64);
    let is_worse =
        |note: &Note| note.code == LOST_RECORDS.code && part.header.lost_share * all as f64 >= lost as f64;
    if lost == 0 || part.header.notes.iter().any(is_worse) {
        return;
    }
    let fact = format!(
        "{lost} of {all} launches have no record of their work, so the device did more than is shown"
    );
    let mut note = LOST_RECORDS.worded(lost, Profiler::of(&part.header).advise(&fact, Missing::LostWork));
    // One launch may have failed, and a few are lost whenever a capture stops. Recording the calls alone is a choice.
    if lost > 1 {
        part.header.lost_share = part.header.lost_share.max(lost as f64 / all as f64);
    }
    if !part.header.lacks_device_work() || !part.labels.kind.iter().any(|kind| kind.is_device_work()) {
        note.severity = Severity::Notice;
    }
    part.header.notes.retain(|known| known.code != note.code);
    part.header.notes.push(note);
}

/// The work of later launches may still have been queued when the recording stopped, as it is where a GPU runs behind its
/// host. `last_work` has the end and the launch of the work that ended last.
fn due_until(syncs: &[Sync], last_work: Option<(i64, i64)>) -> Option<i64> {
    // A wait for one stream says nothing of the others, unless all their records had stopped before it.
    let drains = |sync: &&Sync| sync.is_of_device || last_work.is_none_or(|(end, _)| sync.start > end);
    syncs.iter().rfind(drains).map(|sync| sync.start).max(last_work.map(|(_, launch)| launch))
}

fn is_outermost_launch(part: &Part, call: SpanId) -> bool {
    let launches = |call| matches!(part.role_of(call), Role::Launch(Launched::Kernel | Launched::Graph));
    launches(call) && !part.spans.parent(call).is_some_and(launches)
}

/// When each process begins or ends capturing a graph, in order. A capture may have begun before the recording.
fn captures(part: &Part) -> Vec<((ProcessId, i64), bool)> {
    let mut marks = Vec::new();
    for track in part.tracks.of_kind(TrackKind::Thread) {
        for call in part.tracks.spans(track) {
            if let Role::GraphCapture { begins } = part.role_of(call) {
                marks.push(((part.process_id(track), part.spans.start[call]), begins));
            }
        }
    }
    marks.sort_unstable();
    let firsts = marks.chunk_by(|a, b| a.0.0 == b.0.0).map(|of_process| of_process[0]);
    let early = Vec::from_iter(
        firsts.filter(|&(_, begins)| !begins).map(|((process, _), _)| ((process, i64::MIN), true)),
    );
    marks.extend(early);
    marks.sort_unstable();
    marks
}
