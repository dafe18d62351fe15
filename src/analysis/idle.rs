//! What idle threads must not add to a run: to its extent, and to the time of its ranges.

use rustc_hash::{FxHashMap, FxHashSet};

use super::intervals::Union;
use super::passes::Passes;
use crate::link::{Threads, may_stall, silent_waits, sleepers, waits_for_workers};
use crate::state::{Input, Kind, Meaning, Part, SpanId, ThreadKey, TrackId, TrackKind, Window};

/// From the first start of work to its last end, in run time. A main thread counts even if it only waits.
pub fn active_extent(part: &Part) -> Option<Window> {
    let idle = sleepers(part)
        .into_iter()
        .filter(|&(thread, sleeper)| !sleeper.has_named_naps && !part.is_main(thread));
    let extent = |left_out: &FxHashSet<ThreadKey>| {
        let tracks = part.tracks.ids().filter(|&track| !left_out.contains(&part.thread_of(track)));
        let spans = tracks.flat_map(|track| part.tracks.spans(track));
        let waits_for_profiler = |span| part.meaning_of(span).is_profiling && part.role_of(span).is_idle();
        let work = spans.filter(|&span| {
            !matches!(part.kind_of(span), Kind::Overlay | Kind::Instance) && !waits_for_profiler(span)
        });
        part.extent_of(work)
    };
    extent(&idle.map(|(thread, _)| thread).collect()).or_else(|| extent(&FxHashSet::default()))
}

/// By range: as much of its exclusive time as its thread stood still, in a wait on another track or in one without a span.
pub fn idle_in_ranges(part: &Part) -> FxHashMap<SpanId, i64> {
    let mut times = FxHashMap::from_iter(silent_waits(part));
    if !may_stall(part) || !part.labels.kind.contains(&Kind::Os) {
        return times;
    }
    let threads = Threads::of(part);
    for stall in threads.stalls() {
        let is_apart = part.kind_of(stall.span) == Kind::Os && part.role_of(stall.span).is_idle();
        let range = threads
            .around(stall.thread, stall.from, stall.to)
            .find(|&span| part.kind_of(span) == Kind::Range);
        if let Some(range) = range.filter(|_| is_apart) {
            *times.entry(range).or_default() += stall.to - stall.from;
        }
    }
    times
}

/// By track of a thread: as much of the time in its shown spans as the thread waited. Its own idle spans are left out,
/// since they do not make it busy.
pub fn waiting_by_track(part: &Part) -> FxHashMap<TrackId, i64> {
    let waits = |meaning: &Meaning| {
        meaning.role.is_waiting()
            || meaning.role.may_wait_for_ranks()
            || meaning.input == Some(Input::FromWorkers)
    };
    let is_shown = |&span: &SpanId| part.label_of(span).has_row();
    let stretches = |track: TrackId, test: &dyn Fn(&Meaning) -> bool| {
        let spans = part.tracks.spans(track).filter(|&span| test(&part.meaning_of(span)));
        Vec::from_iter(spans.flat_map(|span| part.own_stretches(span)))
    };
    let mut times = FxHashMap::<TrackId, i64>::default();
    let mut by_thread = waits_for_other_threads(part);
    let has_waits = part.meanings.iter().any(waits) || !by_thread.is_empty();
    let threads = || part.tracks.of_kind(TrackKind::Thread).filter(|_| has_waits);
    for track in threads() {
        by_thread.entry(part.thread_of(track)).or_default().extend(stretches(track, &waits));
    }
    let by_thread =
        FxHashMap::from_iter(by_thread.into_iter().map(|(thread, times)| (thread, Union::from_iter(times))));
    for track in threads() {
        let mut until = i64::MIN;
        let outermost = part.tracks.spans(track).filter(is_shown).filter_map(|span| {
            let end = part.spans.end[span];
            (end > until).then(|| (part.spans.start[span], std::mem::replace(&mut until, end).max(end)))
        });
        let busy = Union::from_iter(outermost)
            .without(&Union::from_iter(stretches(track, &|meaning| meaning.role.is_idle())));
        let waiting = &by_thread[&part.thread_of(track)];
        times.insert(
            track,
            busy.into_intervals().map(|(from, to)| waiting.length_in(Window { from, to })).sum(),
        );
    }
    for (span, time) in silent_waits(part).filter(|(span, _)| is_shown(span)) {
        *times.entry(part.tracks.containing(span)).or_default() += time;
    }
    times
}

/// By thread: when another ran its backward pass or its collective. Such a wait has no span.
fn waits_for_other_threads(part: &Part) -> FxHashMap<ThreadKey, Vec<(i64, i64)>> {
    let mut by_thread = FxHashMap::<ThreadKey, Vec<(i64, i64)>>::default();
    for pass in Passes::of(part).all() {
        by_thread.entry(pass.caller).or_default().push((pass.from, pass.to));
    }
    for (span, times) in waits_for_workers(part) {
        by_thread.entry(part.thread_of(part.tracks.containing(span))).or_default().push(times);
    }
    by_thread
}

/// By rank: when a thread other than the one that asked for it runs a collective, in run time.
pub fn worker_collectives(part: &Part) -> FxHashMap<u32, Union> {
    let mut by_rank = FxHashMap::<u32, Vec<(i64, i64)>>::default();
    if part.meanings.iter().any(|meaning| meaning.runs_on_worker) {
        for span in part.spans.ids().filter(|&span| part.meaning_of(span).runs_on_worker) {
            by_rank.entry(part.rank_of_span(span)).or_default().push(part.times(span).into());
        }
    }
    by_rank.into_iter().map(|(rank, times)| (rank, times.into_iter().collect())).collect()
}
