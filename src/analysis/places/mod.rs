//! Time by the place in the user's program that it comes from: a module, or a line.

pub mod modules;
pub mod sources;

use rustc_hash::FxHashMap;

use super::exclusive::ExclusiveTime;
use super::passes::Passes;
use crate::Result;
use crate::link::{State, Threads};
use crate::state::{IdVec, Kind, Part, SpanId};

/// Which times to take from a part.
#[derive(Clone, Copy)]
struct Sides {
    host: bool,
    device: bool,
}

/// The host's spans are cut to a window. Device work is followed to its launch, which may lie before the window.
fn for_each_part(state: &State, mut visit: impl FnMut(&Part, Sides)) -> Result<()> {
    let is_whole = state.window().is_none();
    for part in state.parts() {
        visit(&part?, Sides { host: true, device: is_whole });
    }
    for part in state.without_window().parts().take_while(|_| !is_whole) {
        visit(&part?, Sides { host: false, device: true });
    }
    Ok(())
}

/// The time that each of the host's spans works itself. A call on a track of its own takes time from its caller too.
fn own_times(part: &Part, caller_of: impl Fn(SpanId) -> Option<SpanId>) -> IdVec<SpanId, i64> {
    let mut exclusive = ExclusiveTime::default();
    let mut times = IdVec::<SpanId, i64>::default();
    for track in part.tracks.ids() {
        times.extend(exclusive.of_track(part, track));
    }
    let mut taken = FxHashMap::<SpanId, i64>::default();
    let is_of_host = |span: SpanId| {
        !part.kind_of(span).is_device_work() && !matches!(part.kind_of(span), Kind::Overlay | Kind::Instance)
    };
    for span in part.spans.ids().filter(|&span| is_of_host(span) && part.spans.parent(span).is_none()) {
        if let Some(caller) = caller_of(span) {
            *taken.entry(caller).or_default() += part.spans.duration(span);
        }
    }
    let passes = Passes::of(part);
    let threads = passes.all().next().map(|_| Threads::of(part));
    for (pass, threads) in passes.all().filter_map(|pass| Some((pass, threads.as_ref()?))) {
        if let Some(waiting) = threads.innermost(pass.caller, pass.from, pass.to) {
            *taken.entry(waiting).or_default() += pass.to - pass.from;
        }
    }
    for (span, time) in taken {
        times[span] = (times[span] - time).max(0);
    }
    for span in part.spans.ids().filter(|&span| !is_of_host(span)) {
        times[span] = 0;
    }
    times
}
