//! What a thread's stalls are to a path. One that another thread ended leads on to that thread. The others waited for
//! something outside the trace.

use rustc_hash::{FxHashMap, FxHashSet};

use super::moments::Activity;
use crate::analysis::intervals::Union;
use crate::link::{Stall, Threads, may_stall};
use crate::state::{Kind, Part, SpanId, ThreadKey, TrackKind, Until};
use crate::thresholds::THREAD_WAKE_NS;

/// A stretch of a thread's lane, in the part's own time.
#[derive(Clone, Copy)]
pub struct Pause {
    /// The wait, or else the loader or range that tells what is waited for.
    pub span: SpanId,
    pub from: i64,
    pub to: i64,
    pub activity: Activity,
    /// What it waits for goes at a pace of its own, so it would end when it did, however early it began.
    pub keeps_end: bool,
}

#[derive(Default)]
pub struct Stalls {
    pub pauses: Vec<Pause>,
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
        let [for_loader, for_other] = [true, false].map(|wanted| {
            let alike = stalls
                .iter()
                .filter(|stall| stall.loader.is_some() == wanted && stall.until != Until::Joined);
            sets_the_pace(alike.map(|stall| (stall.from, stall.to)).collect())
        });
        for (stall, range) in stalls.iter().zip(ranges) {
            let telling =
                stall.loader.or(range.filter(|range| waited_in[range] > part.spans.duration(*range) / 2));
            self.pauses.push(Pause {
                span: telling.unwrap_or(stall.span),
                activity: if telling.is_some() { Activity::AwaitingOutside } else { Activity::Stalled },
                keeps_end: if stall.loader.is_some() {
                    for_loader
                } else {
                    for_other && stall.until != Until::Joined
                },
                ..plain(stall)
            });
        }
    }
}

fn plain(stall: &Stall) -> Pause {
    Pause { span: stall.span, from: stall.from, to: stall.to, activity: Activity::Stalled, keeps_end: false }
}

/// A producer that is waited for again and again is working flat out. One long wait may be its start, or a hiccup, and
/// follows the consumer's time.
fn sets_the_pace(waits: Union) -> bool {
    /// The share of the time that the waits must take, as a divisor.
    const ONE_IN: i64 = 20;
    let waits = Vec::from_iter(waits.into_intervals());
    let (Some(first), Some(last)) = (waits.first(), waits.last()) else { return false };
    let lengths = || waits.iter().map(|(from, to)| to - from);
    let longest = lengths().max().unwrap_or(0);
    let others = lengths().sum::<i64>() - longest;
    others > longest / ONE_IN && others > (last.1 - first.0 - longest) / ONE_IN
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

/// If a thread waits in vain while the others finish the run, the spans around that wait end only because the recording
/// does. Returns when the last of them ends.
fn idle_to_the_end(threads: &Threads, stall: &Stall, last_acts: &[(i64, ThreadKey)]) -> Option<i64> {
    let spans = &threads.part.spans;
    let &(others_end, _) = last_acts.iter().find(|&&(_, thread)| thread != stall.thread)?;
    let end = threads.spans(stall.thread).map(|span| spans.end[span]).max()?;
    let goes_on = threads.spans(stall.thread).any(|span| spans.start[span] >= stall.to);
    let outlasts_little = stall.to - others_end < (stall.to - stall.from) / 2;
    (!goes_on && end - stall.to <= THREAD_WAKE_NS && outlasts_little).then_some(end)
}
