//! The threads that a run may be waiting for when it ends.

use rustc_hash::FxHashSet;

use super::stalls::Stalls;
use crate::link::sleepers;
use crate::meaning::is_input_thread;
use crate::state::{IdVec, Kind, Part, Role, ThreadKey, TrackId, TrackKind, Until, Window};
use crate::thresholds::THREAD_WAKE_NS;

/// Those that do more than sleep, or make calls which affect nothing, as polling does.
pub fn foreground_threads(part: &Part, stalls: &Stalls) -> FxHashSet<ThreadKey> {
    let sleeping = sleepers(part);
    let daemons = daemons(part);
    let does_more = |span| !matches!(part.kind_of(span), Kind::Api | Kind::Os | Kind::Overlay);
    let works = |track: TrackId| {
        let thread = part.thread_of(track);
        part.tracks.spans(track).any(does_more)
            && !daemons.contains(&thread)
            && (!sleeping.contains_key(&thread) || stalls.is_awake(thread))
    };
    let mut is_foreground: IdVec<_, bool> = part.tracks.ids().map(works).collect();
    for (&from, &to) in part.edges.from.iter().zip(part.edges.to.iter()) {
        // Monitors are started and woken too.
        let is_signal = part.role_of(to).may_be_woken() || part.meaning_of(from).signal.is_some();
        is_foreground[part.tracks.containing(from)] |= part.role_of(to) == Role::Idle(Until::Joined);
        if part.kind_of(to) != Kind::Overlay && !is_signal {
            is_foreground[part.tracks.containing(from)] = true;
            is_foreground[part.tracks.containing(to)] = true;
        }
    }
    let thread_of = |track| part.thread_of(track);
    let mut foreground =
        FxHashSet::from_iter(part.tracks.ids().filter(|&track| is_foreground[track]).map(thread_of));
    let mut servants = servants(part);
    servants.extend(input_threads(part));
    foreground.retain(|thread| !servants.contains(thread));
    let extent_of = |is_wanted: &dyn Fn(ThreadKey) -> bool| {
        let tracks = part.tracks.ids().filter(|&track| is_wanted(thread_of(track)));
        let work = tracks.flat_map(|track| part.tracks.spans(track)).filter(|&span| does_more(span));
        part.extent_of(work).map_or(0, Window::length)
    };
    // A main thread that sleeps is left out only if others fill its time.
    for (&main, sleeper) in sleeping.iter().filter(|&(&thread, _)| part.is_main(thread)) {
        let is_other = |thread: ThreadKey| {
            thread.group == main.group && (foreground.contains(&thread) || !sleeping.contains_key(&thread))
        };
        if !foreground.contains(&main)
            && (sleeper.has_named_naps || extent_of(&is_other) < extent_of(&|thread| thread == main) / 2)
        {
            foreground.insert(main);
        }
    }
    foreground
}

/// Threads other than the main one that were still running when the recording stopped, so nothing waited for their end.
fn daemons(part: &Part) -> FxHashSet<ThreadKey> {
    if !part.meanings.iter().any(|meaning| meaning.is_thread_root) {
        return FxHashSet::default();
    }
    let threads = || part.tracks.of_kind(TrackKind::Thread);
    let stop = threads().filter_map(|track| part.spans.end[part.tracks.spans(track)].iter().max()).max();
    let lasts = |&track: &TrackId| {
        let root = part.tracks.spans(track).next().filter(|&first| part.meaning_of(first).is_thread_root);
        root.zip(stop).is_some_and(|(root, stop)| stop - part.spans.end[root] <= THREAD_WAKE_NS)
    };
    threads().filter(lasts).map(|track| part.thread_of(track)).collect()
}

/// Beside a thread that starts compiled programs: the runtime's threads, which move data and tidy up for it.
fn servants(part: &Part) -> FxHashSet<ThreadKey> {
    if !part.meanings.iter().any(|meaning| meaning.dispatches) {
        return FxHashSet::default();
    }
    let is_the_program = |span| {
        let meaning = part.meaning_of(span);
        meaning.dispatches || meaning.is_compiled || meaning.step.is_some()
    };
    let threads = || part.tracks.of_kind(TrackKind::Thread);
    let leading = threads().filter(|&track| part.tracks.spans(track).any(is_the_program));
    let leading = FxHashSet::from_iter(leading.map(|track| part.thread_of(track)));
    threads().map(|track| part.thread_of(track)).filter(|thread| !leading.contains(thread)).collect()
}

/// Those that prepare input for another thread. They run ahead, so nothing waits for their last batch.
fn input_threads(part: &Part) -> Vec<ThreadKey> {
    let is_of_input = |&track: &TrackId| is_input_thread(part.string(part.tracks.name[track]));
    let (own, others): (Vec<_>, Vec<_>) = part.tracks.of_kind(TrackKind::Thread).partition(is_of_input);
    let takes_input =
        |&track: &TrackId| part.tracks.spans(track).any(|span| part.meaning_of(span).input.is_some());
    if own.is_empty() || !others.iter().any(takes_input) {
        return Vec::new();
    }
    own.into_iter().map(|track| part.thread_of(track)).collect()
}
