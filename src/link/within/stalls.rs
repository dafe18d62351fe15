//! The stretches in which a thread stands still until something else lets it go on.

use crate::state::{Input, Kind, Nesting, Part, Role, SpanId, ThreadKey, TrackId, TrackKind, Until};
use crate::thresholds::{READY_BATCH_NS, SHORTEST_WAIT_NS, THREAD_WAKE_NS};

#[derive(Clone, Copy)]
pub struct Stall {
    /// The innermost span.
    pub span: SpanId,
    pub thread: ThreadKey,
    pub from: i64,
    pub to: i64,
    pub until: Until,
    /// The call for a batch that it is part of. A loader's workers are known to be what it waits for.
    pub loader: Option<SpanId>,
    /// It is a loop of sleeps of this length, and notices only after each whether it may go on. Otherwise 0.
    pub polls_every: i64,
}

/// The threads of a part. Some profilers give a thread a track for each kind of call.
pub struct Threads<'a> {
    pub part: &'a Part,
    tracks: Vec<(ThreadKey, TrackId)>,
}

impl<'a> Threads<'a> {
    pub fn of(part: &'a Part) -> Self {
        let stacks = part
            .tracks
            .of_kind(TrackKind::Thread)
            .filter(|&track| part.tracks.nesting[track] == Nesting::Stack);
        let mut tracks = Vec::from_iter(stacks.map(|track| (part.thread_of(track), track)));
        tracks.sort_unstable();
        Threads { part, tracks }
    }

    pub fn keys(&self) -> impl Iterator<Item = ThreadKey> {
        self.tracks.chunk_by(|a, b| a.0 == b.0).map(|tracks| tracks[0].0)
    }

    pub fn tracks(&self, thread: ThreadKey) -> impl Iterator<Item = TrackId> {
        let later = &self.tracks[self.tracks.partition_point(|&(key, _)| key < thread)..];
        later.iter().take_while(move |&&(key, _)| key == thread).map(|&(_, track)| track)
    }

    pub fn spans(&self, thread: ThreadKey) -> impl Iterator<Item = SpanId> {
        self.tracks(thread).flat_map(|track| self.part.tracks.spans(track))
    }

    /// Drivers, libraries and the profiler have threads that show nothing but calls to the system. Their waits and signals
    /// would lead a path astray.
    pub fn is_traced(&self, thread: ThreadKey) -> bool {
        self.part.is_main(thread) || self.spans(thread).any(|span| self.part.kind_of(span) != Kind::Os)
    }

    /// The spans that are open from `from` to `to`, on each track from the innermost out.
    pub fn around(&self, thread: ThreadKey, from: i64, to: i64) -> impl Iterator<Item = SpanId> {
        let Part { spans, tracks, .. } = self.part;
        let last_started =
            self.tracks(thread).filter_map(move |track| spans.started_by(tracks.spans(track), from).last());
        last_started.flat_map(|last| spans.lineage(last)).filter(move |&span| spans.end[span] >= to)
    }

    /// The shortest of those, on whichever of the thread's tracks.
    pub fn innermost(&self, thread: ThreadKey, from: i64, to: i64) -> Option<SpanId> {
        self.around(thread, from, to).min_by_key(|&span| self.part.spans.duration(span))
    }

    /// If a thread does nothing after a stall, the spans around that may end only because the recording does. Returns when
    /// the last of them ends.
    pub fn ending_with(&self, stall: &Stall) -> Option<i64> {
        let Part { spans, tracks, .. } = self.part;
        let goes_on = self
            .tracks(stall.thread)
            .any(|track| !spans.starting_from(tracks.spans(track), stall.to).is_empty());
        let end = self.around(stall.thread, stall.from, stall.to).map(|span| spans.end[span]).max()?;
        (!goes_on && end - stall.to <= THREAD_WAKE_NS).then_some(end)
    }

    /// By thread and time. A wait inside a library's call or an operator is none: it is how that call works.
    pub fn stalls(&self) -> Vec<Stall> {
        let part = self.part;
        let mut stalls = Vec::new();
        for thread in self.keys().filter(|&thread| self.is_traced(thread)) {
            let known = stalls.len();
            for span in self.spans(thread).filter(|&span| part.spans.duration(span) >= SHORTEST_WAIT_NS) {
                let shortest = match part.role_of(span) {
                    Role::Idle(Until::Time) => continue,
                    Role::Idle(_) | Role::Read => SHORTEST_WAIT_NS,
                    _ if is_loader(part, span) => READY_BATCH_NS,
                    _ => continue,
                };
                let long = part.own_stretches(span).into_iter().filter(|(from, to)| to - from >= shortest);
                stalls.extend(long.filter_map(|(from, to)| self.stall(span, thread, from, to)));
            }
            // Any other thread that sleeps in a loop is more likely a heartbeat.
            if part.is_main(thread) {
                stalls.extend(self.polling_loops(thread));
            }
            stalls[known..].sort_by_key(|stall| stall.from);
        }
        stalls
    }

    /// Many sleeps that follow each other within one span, with next to nothing between them.
    fn polling_loops(&self, thread: ThreadKey) -> Vec<Stall> {
        const MANY: usize = 8;
        let spans = &self.part.spans;
        let is_nap = |&span: &SpanId| self.part.role_of(span) == Role::Idle(Until::Time);
        let with_caller = |nap: SpanId| {
            (nap, self.around(thread, spans.start[nap], spans.end[nap]).find(|outer| !is_nap(outer)))
        };
        let naps = Vec::from_iter(self.spans(thread).filter(is_nap).map(with_caller));
        let follows = |&(nap, caller): &(SpanId, Option<SpanId>),
                       &(next, same): &(SpanId, Option<SpanId>)| {
            caller == same && (0..=spans.duration(nap) / 10).contains(&(spans.start[next] - spans.end[nap]))
        };
        let of_loop = |naps: &[(SpanId, Option<SpanId>)]| {
            let (&(first, _), &(last, _)) = (naps.first()?, naps.get(MANY - 1..)?.last()?);
            let stall = self.stall(last, thread, spans.start[first], spans.end[last])?;
            Some(Stall { until: Until::Woken, polls_every: spans.duration(last), ..stall })
        };
        naps.chunk_by(follows).filter_map(of_loop).collect()
    }

    fn stall(&self, span: SpanId, thread: ThreadKey, from: i64, to: i64) -> Option<Stall> {
        let part = self.part;
        let is_call = |other: SpanId| {
            let meaning = part.meaning_of(other);
            !meaning.role.is_idle()
                && (meaning.computes || meaning.role.is_communication() || part.kind_of(other) == Kind::Api)
        };
        if self.around(thread, from, to).any(is_call) {
            return None;
        }
        // A join is made of other waits.
        let waits = part.spans.lineage(span).map_while(|wait| match part.role_of(wait) {
            Role::Idle(until) => Some(until),
            _ => None,
        });
        let loader = self.around(thread, from, to).find(|&other| is_loader(part, other));
        let caller = part.spans.lineage(span).find(|&outer| !part.role_of(outer).is_idle());
        let until = match waits.last() {
            _ if caller.is_some_and(|caller| part.meaning_of(caller).awaits_result) => Until::Answered,
            outermost => outermost.unwrap_or(Until::Woken),
        };
        Some(Stall { span, thread, from, to, until, loader, polls_every: 0 })
    }
}

pub fn may_stall(part: &Part) -> bool {
    part.meanings
        .iter()
        .any(|meaning| meaning.role.may_be_woken() || meaning.input == Some(Input::FromWorkers))
}

fn is_loader(part: &Part, span: SpanId) -> bool {
    part.meaning_of(span).input == Some(Input::FromWorkers)
}
