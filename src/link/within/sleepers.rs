//! Threads that are idle for nearly all their time, as monitors and heartbeats are.

use rustc_hash::FxHashMap;

use super::stalls::{Threads, may_stall};
use crate::state::{Part, Role, SpanId, ThreadKey, Until};

#[derive(Clone, Copy)]
pub struct Sleeper {
    /// If it passes its time in several sleeps: the longest.
    pub longest_nap: Option<i64>,
    /// Most of its time is in sleeps that each have a span around them. Those may be work that is only simulated.
    pub has_named_naps: bool,
}

/// Only those that run no operator, launch nothing and do not communicate.
pub fn sleepers(part: &Part) -> FxHashMap<ThreadKey, Sleeper> {
    if !may_stall(part) {
        return FxHashMap::default();
    }
    let threads = Threads::of(part);
    threads.keys().filter_map(|thread| Some((thread, sleeper(&threads, thread)?))).collect()
}

fn sleeper(threads: &Threads, thread: ThreadKey) -> Option<Sleeper> {
    const SEVERAL: usize = 3;
    let part = threads.part;
    let spans = &part.spans;
    let takes_part = |span| {
        let meaning = part.meaning_of(span);
        meaning.computes
            || meaning.role.is_communication()
            || matches!(meaning.role, Role::Launch(_) | Role::CopyCall { .. })
    };
    if threads.spans(thread).any(takes_part) {
        return None;
    }
    let first = threads.spans(thread).map(|span| spans.start[span]).min()?;
    let extent = threads.spans(thread).map(|span| spans.end[span]).max()? - first;
    let is_nearly_all = |time: i64| time > extent / 10 * 9;
    let idle_on = |track| {
        let waits = part.tracks.spans(track).filter(|&span| part.role_of(span).is_idle());
        waits
            .flat_map(|wait| part.own_stretches(wait))
            .map(|(from, to)| to - from)
            .fold(0, i64::saturating_add)
    };
    if !threads.tracks(thread).map(idle_on).any(is_nearly_all) {
        return None;
    }
    let naps =
        Vec::from_iter(threads.spans(thread).filter(|&span| part.role_of(span) == Role::Idle(Until::Time)));
    let lengths = || naps.iter().map(|&nap| spans.duration(nap));
    // A span around the whole loop names none of them.
    let is_named = |&&nap: &&SpanId| {
        let mut around = threads.around(thread, spans.start[nap], spans.end[nap]);
        around.any(|outer| outer != nap && spans.duration(outer) <= extent / 2)
    };
    let named = naps.iter().filter(is_named).map(|&nap| spans.duration(nap)).fold(0, i64::saturating_add);
    Some(Sleeper {
        longest_nap: lengths()
            .max()
            .filter(|_| naps.len() >= SEVERAL && is_nearly_all(lengths().fold(0, i64::saturating_add))),
        has_named_naps: named > extent / 2,
    })
}
