//! What a thread's stalls are to a path. One that another thread ended leads on to that thread. The others waited for
//! something outside the trace.

use rustc_hash::{FxHashMap, FxHashSet};

use super::moments::Activity;
use super::producers::{self, Source, Take, Verdict};
use crate::analysis::intervals::Union;
use crate::link::{Stall, Threads, may_stall};
use crate::state::{Input, Kind, Part, Role, SpanId, ThreadKey, TrackKind, Until, Window};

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
    /// Calls to a loader that keeps up, which take as long as they do whenever they are made.
    pub unhurried: Vec<SpanId>,
    /// Those that another thread woke for their last work, and main threads that it woke at all.
    awake: FxHashSet<ThreadKey>,
}

impl Stalls {
    pub fn of(part: &Part) -> Stalls {
        let mut found = Stalls::default();
        if !may_stall(part) {
            return found;
        }
        let threads = Threads::of(part);
        let to_waits = part.edges.rows().filter(|edge| part.role_of(edge.to).may_be_woken());
        let wakings = FxHashSet::from_iter(to_waits.map(|edge| (edge.to, edge.arrives)));
        let is_woken = |stall: &Stall| wakings.contains(&(stall.span, stall.to));
        let last_acts = last_acts(part);
        for of_thread in threads.stalls().chunk_by(|a, b| a.thread == b.thread) {
            let last = of_thread[of_thread.len() - 1];
            let (woken, mut unwoken): (Vec<Stall>, Vec<Stall>) =
                of_thread.iter().partition(|stall| is_woken(stall));
            found.pauses.extend(woken.iter().map(plain));
            if is_woken(&last) || !woken.is_empty() && part.is_main(last.thread) {
                found.awake.insert(last.thread);
            }
            if !is_woken(&last)
                && part.role_of(last.span) != Role::Read
                && let Some(to) = idle_to_the_end(&threads, &last, &last_acts)
            {
                found.pauses.push(Pause { to, ..plain(&last) });
                unwoken.pop();
            }
            found.add_outside_waits(&threads, &unwoken);
        }
        found
    }

    pub fn is_awake(&self, thread: ThreadKey) -> bool {
        self.awake.contains(&thread)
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
        let mut by_source =
            [(Source::Loader, Vec::new()), (Source::Unknown, Vec::new()), (Source::Read, Vec::new())];
        for (stall, range) in stalls.iter().zip(ranges) {
            let is_read = part.role_of(stall.span) == Role::Read;
            let telling = stall
                .loader
                .or(range.filter(|range| is_read || waited_in[range] > part.spans.duration(*range) / 2));
            let pause = Pause {
                span: telling.unwrap_or(stall.span),
                activity: match telling {
                    Some(_) if is_read && stall.loader.is_none() => Activity::Reading,
                    Some(_) => Activity::AwaitingOutside,
                    None => Activity::Stalled,
                },
                ..plain(stall)
            };
            let [(_, of_loader), (_, unknown), (_, reads)] = &mut by_source;
            match stall.until {
                _ if stall.loader.is_some() => of_loader.push(pause),
                _ if is_read => reads.push(pause),
                Until::Woken => unknown.push(pause),
                _ => self.pauses.push(pause),
            }
        }
        for (source, pauses) in by_source.into_iter().filter(|(_, pauses)| !pauses.is_empty()) {
            let mut spans = Vec::from_iter(pauses.iter().map(|pause| pause.span));
            if source == Source::Loader {
                // A call that finds its batch ready belongs to the series too.
                spans = threads
                    .spans(stalls[0].thread)
                    .filter(|&span| part.meaning_of(span).input == Some(Input::FromWorkers))
                    .collect();
            }
            spans.dedup();
            self.add_takes(part, source, &spans, &pauses);
        }
    }

    /// `pauses` are in `spans`, and both are in order of time.
    fn add_takes(&mut self, part: &Part, source: Source, spans: &[SpanId], pauses: &[Pause]) {
        let times = Union::from_iter(pauses.iter().map(|pause| (pause.from, pause.to)));
        let take = |&span: &SpanId| {
            let [start, end] = [part.spans.start[span], part.spans.end[span]];
            Take { start, end, waited: times.length_in(Window { from: start, to: end }) }
        };
        let takes = Vec::from_iter(spans.iter().map(take));
        let mut keeping_up = FxHashSet::default();
        let mut spans = spans.iter().copied();
        for series in producers::series(&takes) {
            let own = Vec::from_iter(spans.by_ref().take(series.len()));
            let verdict = producers::verdict(series, source);
            let mut paced = vec![own[0]];
            for (take, &span) in series.iter().zip(&own) {
                match verdict {
                    Verdict::Unsure => {}
                    Verdict::SetsThePace if span == own[0] => {}
                    Verdict::SetsThePace if producers::waits(take, source) => paced.push(span),
                    _ => keeping_up.extend([span]),
                }
            }
            self.paced_series.extend((paced.len() > 1).then_some(paced));
        }
        // A read that is no wait is like any other call to the system.
        self.pauses.extend(
            pauses.iter().filter(|pause| source != Source::Read || !keeping_up.contains(&pause.span)),
        );
        self.unhurried.extend(keeping_up.into_iter().filter(|_| source == Source::Loader));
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
        !threads.part.is_main(stall.thread) || stall.to - others_end < (stall.to - stall.from) / 2;
    threads.ending_with(stall).filter(|_| is_left_waiting)
}
