//! What a thread's stalls are to a path. One that another thread ended leads on to that thread. The others waited for
//! something outside the trace.

use rustc_hash::{FxHashMap, FxHashSet};

use super::moments::Activity;
use crate::analysis::intervals::Union;
use crate::link::{Stall, Threads, may_stall};
use crate::median::median;
use crate::state::{Input, Kind, Part, SpanId, ThreadKey, TrackKind, Until, Window};

/// A stretch of a thread's lane, in the part's own time.
#[derive(Clone, Copy)]
pub struct Pause {
    /// The wait, or else the loader or range that tells what is waited for.
    pub span: SpanId,
    pub from: i64,
    pub to: i64,
    pub activity: Activity,
}

#[derive(Default)]
pub struct Stalls {
    pub pauses: Vec<Pause>,
    /// Spans that take, one after another, from a producer that works flat out. After the first of a series, each wait
    /// ends when the producer is ready, however early it begins.
    pub paced_series: Vec<Vec<SpanId>>,
    /// The threads whose last stall another thread ended.
    woken_last: FxHashSet<ThreadKey>,
}

impl Stalls {
    pub fn of(part: &Part) -> Stalls {
        let mut found = Stalls::default();
        if !may_stall(part) {
            return found;
        }
        let threads = Threads::of(part);
        let to_waits = part.edges.rows().filter(|edge| part.role_of(edge.to).is_idle());
        let wakings = FxHashSet::from_iter(to_waits.map(|edge| (edge.to, edge.arrives)));
        let is_woken = |stall: &Stall| wakings.contains(&(stall.span, stall.to));
        let last_acts = last_acts(part);
        for of_thread in threads.stalls().chunk_by(|a, b| a.thread == b.thread) {
            let last = of_thread[of_thread.len() - 1];
            let (woken, mut unwoken): (Vec<Stall>, Vec<Stall>) =
                of_thread.iter().partition(|stall| is_woken(stall));
            found.pauses.extend(woken.iter().map(plain));
            if is_woken(&last) {
                found.woken_last.insert(last.thread);
            } else if let Some(to) = idle_to_the_end(&threads, &last, &last_acts) {
                found.pauses.push(Pause { to, ..plain(&last) });
                unwoken.pop();
            }
            found.add_outside_waits(&threads, &unwoken);
        }
        found
    }

    pub fn is_woken_in_the_end(&self, thread: ThreadKey) -> bool {
        self.woken_last.contains(&thread)
    }

    /// `stalls` are of one thread.
    fn add_outside_waits(&mut self, threads: &Threads, stalls: &[Stall]) {
        let part = threads.part;
        let range_around = |stall: &Stall| {
            let is_range =
                |&span: &SpanId| part.kind_of(span) == Kind::Range && part.meaning_of(span).step.is_none();
            threads.around(stall.thread, stall.from, stall.to).find(is_range)
        };
        let ranges = Vec::from_iter(stalls.iter().map(range_around));
        let mut waited_in = FxHashMap::<SpanId, i64>::default();
        for (stall, range) in stalls.iter().zip(&ranges) {
            if let Some(range) = *range {
                *waited_in.entry(range).or_default() += stall.to - stall.from;
            }
        }
        let mut for_loader = Vec::new();
        let mut for_others = Vec::new();
        for (stall, range) in stalls.iter().zip(ranges) {
            let telling =
                stall.loader.or(range.filter(|range| waited_in[range] > part.spans.duration(*range) / 2));
            let pause = Pause {
                span: telling.unwrap_or(stall.span),
                activity: if telling.is_some() { Activity::AwaitingOutside } else { Activity::Stalled },
                ..plain(stall)
            };
            self.pauses.push(pause);
            match stall.loader {
                Some(_) => for_loader.push(pause),
                None if stall.until != Until::Joined => for_others.push(pause),
                None => {}
            }
        }
        let Some(thread) = stalls.first().map(|stall| stall.thread) else { return };
        let mut takes = Vec::from_iter(for_others.iter().map(|pause| pause.span));
        takes.dedup();
        self.add_series(part, &for_others, &takes);
        // A call that finds its batch ready belongs to the series too.
        let calls =
            threads.spans(thread).filter(|&span| part.meaning_of(span).input == Some(Input::FromWorkers));
        self.add_series(part, &for_loader, &Vec::from_iter(calls));
    }

    /// `waits` are in `takes`. A producer that is waited for again and again is working flat out, whereas a single long
    /// wait may be its start or a hiccup.
    fn add_series(&mut self, part: &Part, waits: &[Pause], takes: &[SpanId]) {
        /// The share of the time that the waits must take, as a divisor.
        const ONE_IN: i64 = 20;
        let spans = &part.spans;
        let Some(longest) = waits.iter().map(|wait| wait.to - wait.from).max() else { return };
        let times = Union::from_iter(waits.iter().map(|wait| (wait.from, wait.to)));
        let mut absences =
            Vec::from_iter(takes.windows(2).map(|pair| spans.start[pair[1]] - spans.end[pair[0]]));
        let usual = if absences.is_empty() { 0 } else { median(&mut absences) };
        // While the consumer is away for long, the queue fills and the producer stops.
        let stays = |&earlier: &SpanId, &later: &SpanId| {
            spans.start[later] - spans.end[earlier] <= longest.saturating_add(usual).saturating_mul(3)
        };
        for series in takes.chunk_by(stays) {
            let after_first = Window {
                from: spans.end[series[0]],
                to: spans.end[series[series.len() - 1]].max(spans.end[series[0]]),
            };
            let inside = &waits[waits.partition_point(|wait| wait.to <= spans.start[series[0]])..];
            let count = inside.iter().take_while(|wait| wait.from < after_first.to).take(2).count();
            if count > 1 && times.length_in(after_first) > after_first.length() / ONE_IN {
                self.paced_series.push(series.to_vec());
            }
        }
    }
}

fn plain(stall: &Stall) -> Pause {
    Pause { span: stall.span, from: stall.from, to: stall.to, activity: Activity::Stalled }
}

/// When each thread and stream last started or ended work of its own. The latest come first.
fn last_acts(part: &Part) -> Vec<(i64, ThreadKey)> {
    let tracks = part.tracks.ids().filter(|&track| part.tracks.kind[track] != TrackKind::Overlay);
    let last_act = |track| {
        let mut later_start = i64::MAX;
        let last = part.tracks.spans(track).rev().find(|&span| {
            let is_innermost =
                part.spans.end[span] <= std::mem::replace(&mut later_start, part.spans.start[span]);
            is_innermost && !part.role_of(span).is_idle() && part.kind_of(span) != Kind::Overlay
        });
        Some((part.spans.end[last?], part.thread_of(track)))
    };
    let mut acts = Vec::from_iter(tracks.filter_map(last_act));
    acts.sort_unstable_by(|a, b| b.cmp(a));
    acts
}

/// If a thread waits in vain while the others finish the run: until when its spans last.
fn idle_to_the_end(threads: &Threads, stall: &Stall, last_acts: &[(i64, ThreadKey)]) -> Option<i64> {
    let &(others_end, _) = last_acts.iter().find(|&&(_, thread)| thread != stall.thread)?;
    // A main thread that waits on for long is what the run ends with.
    let is_left_waiting =
        !threads.is_main(stall.thread) || stall.to - others_end < (stall.to - stall.from) / 2;
    threads.ending_with(stall).filter(|_| is_left_waiting)
}
