//! The time of a span that may be something else's: of another rank, a device, a worker or another thread.

use rustc_hash::FxHashMap;

use crate::analysis::idle::worker_collectives;
use crate::analysis::intervals::Union;
use crate::analysis::passes::Passes;
use crate::link::Threads;
use crate::state::{Class, Input, Kind, Launched, Part, Role, SpanId, Until, Window};

/// A kernel's launch that takes longer has met a full queue, or has loaded its code.
const LONGEST_LAUNCH_NS: i64 = 200_000;

pub fn may_wait(part: &Part, span: SpanId) -> bool {
    let meaning = part.meaning_of(span);
    match meaning.role {
        Role::CopyCall { .. } | Role::Poll => true,
        Role::Launch(Launched::Kernel) => part.spans.duration(span) > LONGEST_LAUNCH_NS,
        role => {
            role.is_waiting()
                || role.may_wait_for_ranks()
                || meaning.class == Class::Communication
                || meaning.input == Some(Input::FromWorkers)
        }
    }
}

/// By span: as much of its exclusive time as its thread may have waited, in a call on another track or for another thread.
pub fn hidden_waits(part: &Part) -> FxHashMap<SpanId, i64> {
    let threads = Threads::of(part);
    let collectives = worker_collectives(part);
    let mut passes = FxHashMap::<_, Vec<_>>::default();
    for pass in Passes::of(part).all() {
        passes.entry(pass.caller).or_default().push((part.run_time(pass.from), part.run_time(pass.to)));
    }
    let is_code = |span: SpanId| {
        matches!(part.kind_of(span), Kind::Range | Kind::Op) && !part.meaning_of(span).computes
    };
    let mut times = FxHashMap::<SpanId, i64>::default();
    for thread in threads.keys() {
        for track in threads.tracks(thread).filter(|&track| part.tracks.spans(track).any(is_code)) {
            let calls = threads
                .tracks(thread)
                .filter(|&other| other != track)
                .flat_map(|other| part.tracks.spans(other));
            // A sleep stands for the work of the range around it.
            let calls =
                calls.filter(|&call| may_wait(part, call) && part.role_of(call) != Role::Idle(Until::Time));
            let of_passes = passes.get(&thread).into_iter().flatten().copied();
            let of_thread = Union::from_iter(calls.map(|call| part.times(call).into()).chain(of_passes));
            let of_workers = collectives.get(&part.rank_of(track));
            if of_thread.length() == 0 && of_workers.is_none() {
                continue;
            }
            let inside = |span: SpanId| {
                let [from, to] = part.times(span);
                let window = Window { from, to };
                of_thread
                    .length_in(window)
                    .saturating_add(of_workers.map_or(0, |times| times.length_in(window)))
            };
            // A parent comes before its children.
            for span in part.tracks.spans(track) {
                if let Some(of_parent) = part.spans.parent(span).and_then(|parent| times.get_mut(&parent)) {
                    *of_parent = of_parent.saturating_sub(inside(span)).max(0);
                }
                if let Some(time) = is_code(span).then(|| inside(span)).filter(|&time| time > 0) {
                    times.insert(span, time);
                }
            }
        }
    }
    times
}
