//! The threads that a run may be waiting for when it ends.

use rustc_hash::FxHashSet;

use super::stalls::Stalls;
use crate::analysis::idle::sleeping_threads;
use crate::state::{IdVec, Kind, Part, ThreadKey, TrackId, TrackKind};
use crate::thresholds::THREAD_WAKE_NS;

/// Those that do more than sleep, or make calls which affect nothing, as polling does.
pub fn foreground_threads(part: &Part, stalls: &Stalls) -> FxHashSet<ThreadKey> {
    let sleeping = sleeping_threads(part);
    let daemons = daemons(part);
    let does_more = |span| !matches!(part.kind_of(span), Kind::Api | Kind::Os | Kind::Overlay);
    let works = |track: TrackId| {
        let thread = part.thread_of(track);
        part.tracks.spans(track).any(does_more)
            && !daemons.contains(&thread)
            && (!sleeping.contains(&thread) || stalls.is_woken_in_the_end(thread))
    };
    let mut is_foreground: IdVec<_, bool> = part.tracks.ids().map(works).collect();
    for (&from, &to) in part.edges.from.iter().zip(part.edges.to.iter()) {
        // Monitors are started and woken too.
        let is_signal = part.role_of(to).is_idle() || part.meaning_of(from).signal.is_some();
        if part.kind_of(to) != Kind::Overlay && !is_signal {
            is_foreground[part.tracks.containing(from)] = true;
            is_foreground[part.tracks.containing(to)] = true;
        }
    }
    part.tracks.ids().filter(|&track| is_foreground[track]).map(|track| part.thread_of(track)).collect()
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
