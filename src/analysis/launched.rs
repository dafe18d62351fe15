//! Device time by the host span that launched it.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Total;
use super::intervals::Union;
use super::passes::Passes;
use super::rows::{RowId, RowMap};
use crate::link::core_of;
use crate::state::{Flags, IdVec, Kind, Part, SpanId, ThreadKey, TrackId, TrackKind};

struct Launch {
    call: SpanId,
    work: SpanId,
    call_start: i64,
    own: Batch,
}

/// Launches taken together.
#[derive(Clone, Copy)]
struct Batch {
    last_call_end: i64,
    work_time: Total,
    first_start: i64,
    last_end: i64,
}

impl Batch {
    fn joined(self, other: Batch) -> Batch {
        Batch {
            last_call_end: self.last_call_end.max(other.last_call_end),
            work_time: self.work_time + other.work_time,
            first_start: self.first_start.min(other.first_start),
            last_end: self.last_end.max(other.last_end),
        }
    }
}

const BLOCK: usize = 256;

#[derive(Default)]
struct Thread {
    /// In order of the calls' starts.
    launches: Vec<Launch>,
    /// Of each `BLOCK` launches, so that deeply nested spans do not each visit them all.
    blocks: Vec<Batch>,
}

/// A span, and the launches that start inside it.
struct Owner<'a> {
    part: &'a Part,
    thread: &'a Thread,
    span: SpanId,
    started: Range<usize>,
    is_on_thread: bool,
}

impl Owner<'_> {
    /// On a thread, a span owns the calls whose cores lie inside it. But with a coarse clock, a launch of no
    /// length seems to lie inside the calls beside it too.
    fn goes_by_time(&self) -> bool {
        self.is_on_thread && self.part.kind_of(self.span) != Kind::Api
    }

    fn launches(&self, among: Range<usize>) -> impl Iterator<Item = &Launch> {
        let spans = &self.part.spans;
        let goes_by_time = self.goes_by_time();
        self.thread.launches[among].iter().filter(move |launch| match self.is_on_thread {
            _ if goes_by_time => launch.own.last_call_end <= spans.end[self.span],
            true => spans.lineage(launch.call).find(|&call| call <= self.span) == Some(self.span),
            false => launch.call == self.span,
        })
    }

    fn batch(&self) -> Option<Batch> {
        let Range { start, end } = self.started;
        let of_block = |block: usize| {
            let among = start.max(block * BLOCK)..end.min((block + 1) * BLOCK);
            let whole = self.thread.blocks[block];
            if among.len() == BLOCK
                && self.goes_by_time()
                && whole.last_call_end <= self.part.spans.end[self.span]
            {
                return Some(whole);
            }
            self.launches(among).map(|launch| launch.own).reduce(Batch::joined)
        };
        (start / BLOCK..end.div_ceil(BLOCK)).filter_map(of_block).reduce(Batch::joined)
    }
}

#[derive(Clone, Copy, Default)]
pub struct GpuTime {
    pub sum: Total,
    pub projected: Total,
}

#[derive(Default)]
pub struct Launched(FxHashMap<ThreadKey, Thread>);

impl Launched {
    pub fn of(part: &Part) -> Launched {
        let mut threads = FxHashMap::<_, Thread>::default();
        let spans = &part.spans;
        let passes = Passes::of(part);
        for (call, work) in part.launched_work() {
            let [call_start, last_call_end] = core_of(part, call);
            let first_start = spans.start[work];
            let last_end = spans.end[work];
            let own = Batch { last_call_end, work_time: spans.duration(work).into(), first_start, last_end };
            let track = part.tracks.containing(call);
            // Only on a thread do calls nest in other spans.
            let is_on_thread = part.tracks.kind[track] == TrackKind::Thread;
            let call_start = if is_on_thread { call_start } else { spans.start[call] };
            let thread = part.thread_of(track);
            threads.entry(thread).or_default().launches.push(Launch { call, work, call_start, own });
            // To the thread that waits for it, a backward pass is like one long call.
            if let Some(pass) = passes.around(thread, call_start) {
                let own = Batch { last_call_end: pass.to, ..own };
                threads.entry(pass.caller).or_default().launches.push(Launch {
                    call,
                    work,
                    call_start: pass.from,
                    own,
                });
            }
        }
        for Thread { launches, blocks } in threads.values_mut() {
            launches.sort_by_key(|launch| launch.call_start);
            blocks.extend(
                launches
                    .chunks(BLOCK)
                    .filter_map(|block| block.iter().map(|launch| launch.own).reduce(Batch::joined)),
            );
        }
        Launched(threads)
    }

    /// Visits the spans of a track that launched anything, with the sum of that work and the time from its first start
    /// to its last end.
    pub fn for_each(&self, part: &Part, track: TrackId, mut visit: impl FnMut(SpanId, Total, i64)) {
        self.for_each_owner(part, track, |owner| {
            if let Some(batch) = owner.batch() {
                visit(owner.span, batch.work_time, batch.last_end - batch.first_start);
            }
        });
    }

    /// The same two numbers for each row, where work counts once however many of the row's spans own it.
    pub(super) fn once_by_row(&self, part: &Part, map: &RowMap, row_count: usize) -> IdVec<RowId, GpuTime> {
        let mut totals = IdVec::filled(GpuTime::default(), row_count);
        let mut counted = FxHashSet::default();
        let mut extents = FxHashMap::<_, Vec<(i64, i64)>>::default();
        for track in part.tracks.ids() {
            let mut covered_until = FxHashMap::default();
            self.for_each_owner(part, track, |owner| {
                let Some(row) = map.row(owner.span) else { return };
                // A span inside another of its row adds nothing.
                let end = part.spans.end[owner.span];
                if covered_until.get(&row).is_some_and(|&until| end <= until) {
                    return;
                }
                if owner.goes_by_time() {
                    covered_until.insert(row, end);
                }
                let fresh =
                    owner.launches(owner.started.clone()).filter(|launch| counted.insert((row, launch.work)));
                totals[row].sum += fresh.map(|launch| launch.own.work_time).sum::<Total>();
                let extent = owner.batch().map(|batch| (batch.first_start, batch.last_end));
                extents.entry((row, part.thread_of(track))).or_default().extend(extent);
            });
        }
        for ((row, _), extents) in extents {
            totals[row].projected += Total::from(Union::from_iter(extents).length());
        }
        totals
    }

    fn for_each_owner(&self, part: &Part, track: TrackId, mut visit: impl FnMut(Owner)) {
        let Some(thread) = self.0.get(&part.thread_of(track)) else { return };
        let is_on_thread = part.tracks.kind[track] == TrackKind::Thread;
        let mut first = 0;
        for span in part.tracks.spans(track).filter(|&span| {
            !part.spans.flags[span].has(Flags::ENDED_ELSEWHERE) && part.kind_of(span) != Kind::Os
        }) {
            let start = part.spans.start[span];
            first += thread.launches[first..].iter().take_while(|launch| launch.call_start < start).count();
            let rest = &thread.launches[first..];
            let until = if is_on_thread { part.spans.end[span] } else { start };
            // Most spans hold none or a few.
            let has_started = |launch: &Launch| launch.call_start <= until;
            let count = match rest.iter().take(8).position(|launch| !has_started(launch)) {
                Some(count) => count,
                None => rest.partition_point(has_started),
            };
            if count > 0 {
                visit(Owner { part, thread, span, started: first..first + count, is_on_thread });
            }
        }
    }
}
