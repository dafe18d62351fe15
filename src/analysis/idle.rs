//! Threads that take no part in a run, and a run's extent without them.

use rustc_hash::FxHashSet;

use super::exclusive::ExclusiveTime;
use crate::link::{Threads, may_stall};
use crate::state::{Kind, Part, Role, ThreadKey, Window};

/// Those that are idle for nearly all their time, as monitors are, and that run no operator, range or launch.
pub fn sleeping_threads(part: &Part) -> FxHashSet<ThreadKey> {
    if !may_stall(part) {
        return FxHashSet::default();
    }
    let threads = Threads::of(part);
    let mut exclusive = ExclusiveTime::default();
    let is_asleep = |&thread: &ThreadKey| {
        let takes_part = |span| {
            let meaning = part.meaning_of(span);
            meaning.computes
                || meaning.role.is_communication()
                || matches!(meaning.role, Role::Launch(_) | Role::CopyCall { .. })
                || part.kind_of(span) == Kind::Range
        };
        if threads.spans(thread).any(takes_part) {
            return false;
        }
        let mut idle = 0i64;
        for track in threads.tracks(thread) {
            let own_times = part.tracks.spans(track).zip(exclusive.of_track(part, track));
            let of_track: i64 =
                own_times.filter(|&(span, _)| part.role_of(span).is_idle()).map(|(_, own)| own).sum();
            idle = idle.max(of_track);
        }
        let first = threads.spans(thread).map(|span| part.spans.start[span]).min();
        let last = threads.spans(thread).map(|span| part.spans.end[span]).max();
        first.zip(last).is_some_and(|(first, last)| idle > (last - first) / 10 * 9)
    };
    threads.keys().filter(is_asleep).collect()
}

/// From the first start of work to its last end, in run time. A main thread counts even if it only waits.
pub fn active_extent(part: &Part) -> Option<Window> {
    let mut sleeping = sleeping_threads(part);
    if !sleeping.is_empty() {
        let threads = Threads::of(part);
        sleeping.retain(|&thread| !threads.is_main(thread));
    }
    let extent = |left_out: &FxHashSet<ThreadKey>| {
        let tracks = part.tracks.ids().filter(|&track| !left_out.contains(&part.thread_of(track)));
        let spans = tracks.flat_map(|track| part.tracks.spans(track));
        let work = spans.filter(|&span| !matches!(part.kind_of(span), Kind::Overlay | Kind::Instance));
        work.map(|span| part.times(span)).map(|[from, to]| Window { from, to }).reduce(Window::joined)
    };
    extent(&sleeping).or_else(|| extent(&FxHashSet::default()))
}
