//! Who woke a thread, and who started it. No profiler records that, so it is inferred from what the other threads of its
//! process did just before.

use rustc_hash::FxHashMap;

use super::sleepers::sleepers;
use super::stalls::{Stall, Threads, may_stall};
use super::{Evidence, Moment, edge};
use crate::state::tables::Edge;
use crate::state::{EdgeKind, Kind, Part, ProcessId, Role, Signal, SpanId, TIME_LIMIT, ThreadKey, Until};
use crate::thresholds::{LONGEST_SIGNAL_NS, SHORTEST_WAIT_NS, THREAD_WAKE_NS};

/// Something that a thread did, and that may have let another go on.
#[derive(Clone, Copy)]
struct Act {
    moment: Moment,
    thread: ThreadKey,
    /// The thread did nothing for a while after it.
    rests: bool,
}

/// Those of one process, each list in order of time.
#[derive(Default)]
struct Acts {
    signals: Vec<Act>,
    thread_starts: Vec<Act>,
    thread_ends: Vec<Act>,
    /// Of work that is long, or that nothing follows at once.
    work_ends: Vec<Act>,
    /// Of each thread that passes its time in sleeps.
    longest_naps: FxHashMap<ThreadKey, i64>,
}

/// `known` are the edges so far.
pub fn edges(part: &Part, known: &[Edge]) -> Vec<Edge> {
    if !may_stall(part) {
        return Vec::new();
    }
    let threads = Threads::of(part);
    let stalls = Vec::from_iter(threads.stalls().into_iter().filter(|stall| stall.loader.is_none()));
    if stalls.is_empty() {
        return Vec::new();
    }
    let acts = acts_by_process(&threads);
    let acts_of = |thread: ThreadKey| &acts[&part.groups.process[thread.group]];
    let arrivals = Arrivals::of(part, known);
    let mut edges = Vec::new();
    for stall in &stalls {
        let waker = match arrivals.ending(stall) {
            Some(known) if known.to == stall.span => None,
            Some(known) => Some(Moment { span: known.from, time: known.leaves }),
            None => acts_of(stall.thread).waker(&threads, stall),
        };
        edges.extend(waker.map(|waker| handover(waker, Moment { span: stall.span, time: stall.to })));
    }
    for thread in threads.keys().filter(|&thread| threads.is_traced(thread)) {
        let firsts = threads.tracks(thread).filter_map(|track| part.tracks.spans(track).next());
        let Some(first) = firsts.min_by_key(|&span| part.spans.start[span]) else { continue };
        let begins = Moment::start_of(first, part);
        let starts = between(&acts_of(thread).thread_starts, begins.time - LONGEST_SIGNAL_NS, begins.time);
        edges.extend(last_of_another(starts, thread).map(|start| handover(start.moment, begins)));
    }
    if has_engine(part) {
        for thread in threads.keys() {
            edges.extend(resumptions(&threads, thread, acts_of(thread)));
        }
    }
    edges
}

/// Whether a framework's worker threads run the operators that its calls ask for.
fn has_engine(part: &Part) -> bool {
    part.has_role(|role| role == Role::Idle(Until::WorkersDone))
}

/// Nothing shows such a worker's waits. It goes on when it is given an operator, or when another worker has done one.
fn resumptions(threads: &Threads, thread: ThreadKey, acts: &Acts) -> Vec<Edge> {
    let part = threads.part;
    let mut edges = Vec::new();
    if threads.spans(thread).any(|span| part.kind_of(span) != Kind::Op) {
        return edges;
    }
    let mut idle_since = -TIME_LIMIT;
    for operator in threads.spans(thread).filter(|&span| part.spans.parent(span).is_none()) {
        let begins = Moment::start_of(operator, part);
        let from = idle_since.max(begins.time - LONGEST_SIGNAL_NS);
        let lasts = [&acts.signals, &acts.work_ends]
            .map(|acts| last_of_another(between(acts, from, begins.time), thread));
        let cause = lasts.into_iter().flatten().max_by_key(|act| act.moment.time);
        edges.extend(
            cause
                .filter(|_| begins.time - idle_since >= SHORTEST_WAIT_NS)
                .map(|act| handover(act.moment, begins)),
        );
        idle_since = part.spans.end[operator];
    }
    edges
}

fn handover(from: Moment, to: Moment) -> Edge {
    edge(EdgeKind::Handover, from, to, Evidence::Inferred)
}

fn acts_by_process(threads: &Threads) -> FxHashMap<ProcessId, Acts> {
    let Part { spans, tracks, groups, .. } = threads.part;
    let part = threads.part;
    let has_engine = has_engine(part);
    let sleepers = sleepers(part);
    let mut all = FxHashMap::<ProcessId, Acts>::default();
    for thread in threads.keys().filter(|&thread| threads.is_traced(thread)) {
        let acts = all.entry(groups.process[thread.group]).or_default();
        let sleeper = sleepers.get(&thread);
        let longest_nap = sleeper.and_then(|sleeper| sleeper.longest_nap);
        acts.longest_naps.extend(longest_nap.map(|nap| (thread, nap)));
        // A heartbeat goes by the clock, so only chance makes another thread follow it.
        let is_heartbeat = longest_nap.is_some() && sleeper.is_some_and(|sleeper| !sleeper.has_named_naps);
        let act = |moment: Moment, rests: bool| Act { moment, thread, rests };
        for of_track in threads.tracks(thread).map(|track| tracks.spans(track)) {
            for span in of_track.clone() {
                let meaning = part.meaning_of(span);
                let next_start = if of_track.contains(span + 1) { spans.start[span + 1] } else { i64::MAX };
                let pause = next_start.saturating_sub(spans.end[span]);
                match meaning.signal {
                    Some(signal) => {
                        let sent = act(Moment::start_of(span, part), false);
                        acts.signals.push(sent);
                        acts.thread_starts.extend((signal == Signal::Starts).then_some(sent));
                    }
                    None if meaning.role.is_idle() || is_heartbeat => {}
                    None if has_engine && part.kind_of(span) == Kind::Api => {
                        acts.signals.push(act(Moment::start_of(span, part), false));
                    }
                    None if has_engine || pause.max(spans.duration(span)) >= SHORTEST_WAIT_NS => {
                        acts.work_ends.push(act(Moment::end_of(span, part), pause >= THREAD_WAKE_NS));
                    }
                    None => {}
                }
            }
        }
        let last = threads.spans(thread).max_by_key(|&span| spans.end[span]);
        acts.thread_ends.extend(last.map(|last| act(Moment::end_of(last, part), true)));
    }
    for Acts { signals, thread_starts, thread_ends, work_ends, .. } in all.values_mut() {
        for acts in [signals, thread_starts, thread_ends, work_ends] {
            acts.sort_by_key(|act| act.moment.time);
        }
    }
    all
}

impl Acts {
    fn waker(&self, threads: &Threads, stall: &Stall) -> Option<Moment> {
        let part = threads.part;
        // The last of these during the stall, how long before its end that was, and whether that could well be chance.
        let last = |acts: &[Act]| {
            let during = between(acts, stall.from, stall.to);
            let act = last_of_another(during, stall.thread)?;
            let lag = (stall.to - stall.polls_every - act.moment.time).max(0);
            Some((act, lag, lag.saturating_mul(5 * during.len() as i64) > stall.to - stall.from))
        };
        let by_signal = || {
            last(&self.signals).filter(|&(_, lag, is_chance)| {
                lag <= THREAD_WAKE_NS || lag <= LONGEST_SIGNAL_NS && !is_chance
            })
        };
        let by_timing = || {
            last(&self.work_ends)
                .filter(|&(act, lag, is_chance)| lag <= THREAD_WAKE_NS && (act.rests || !is_chance))
        };
        // Whoever lets go of a lock stamps the end of its work only afterwards, when the next has gone on.
        let by_late_stamp = || {
            let just_after = between(&self.work_ends, stall.to, stall.to + SHORTEST_WAIT_NS);
            let held_it = |act: &&Act| {
                act.thread != stall.thread
                    && stall.to - part.spans.start[act.moment.span]
                        > 10 * (act.moment.time - stall.to).max(SHORTEST_WAIT_NS)
            };
            just_after.iter().find(held_it).map(|act| Moment { time: stall.to, ..act.moment })
        };
        let moment = |(act, ..): (Act, i64, bool)| act.moment;
        match stall.until {
            // A thread that was told to stop, and only slept its sleep out, would have ended sooner had it been told sooner.
            Until::Joined => last(&self.thread_ends)
                .filter(|(act, ..)| {
                    self.longest_naps
                        .get(&act.thread)
                        .is_none_or(|nap| stall.to - stall.from > nap + THREAD_WAKE_NS)
                })
                .map(moment),
            // It would find a thread at work at the end of any sleep, so only one that has ended counts.
            _ if stall.polls_every > 0 => {
                last(&self.thread_ends).filter(|&(_, lag, _)| lag <= THREAD_WAKE_NS).map(moment)
            }
            Until::WorkersDone => last(&self.work_ends).map(moment),
            // The recording stops right after the last work, and closes every wait.
            _ if !part.is_main(stall.thread) && threads.ending_with(stall).is_some() => {
                by_signal().map(moment)
            }
            _ => by_signal().or_else(by_timing).map(moment).or_else(by_late_stamp),
        }
    }
}

/// After `from`, and by `to`.
fn between(acts: &[Act], from: i64, to: i64) -> &[Act] {
    let later = &acts[acts.partition_point(|act| act.moment.time <= from)..];
    &later[..later.partition_point(|act| act.moment.time <= to)]
}

fn last_of_another(acts: &[Act], thread: ThreadKey) -> Option<Act> {
    acts.iter().rev().find(|act| act.thread != thread).copied()
}

/// The flows and hand-overs that are known already, by the thread that they lead to and then by time.
struct Arrivals<'a>(Vec<(ThreadKey, &'a Edge)>);

impl<'a> Arrivals<'a> {
    fn of(part: &Part, edges: &'a [Edge]) -> Self {
        let thread_of = |span: SpanId| part.thread_of(part.tracks.containing(span));
        let between_threads = edges.iter().filter(|edge| {
            (matches!(edge.kind, EdgeKind::Flow | EdgeKind::Handover) || part.role_of(edge.to).is_idle())
                && thread_of(edge.from) != thread_of(edge.to)
        });
        let mut arrivals = Vec::from_iter(between_threads.map(|edge| (thread_of(edge.to), edge)));
        arrivals.sort_by_key(|&(thread, edge)| (thread, edge.arrives));
        Arrivals(arrivals)
    }

    /// One that leaves during a stall, and arrives as the thread goes on.
    fn ending(&self, stall: &Stall) -> Option<&'a Edge> {
        let first =
            self.0.partition_point(|&(thread, edge)| (thread, edge.arrives) < (stall.thread, stall.to));
        let soon_after = self.0[first..].iter().take_while(|&&(thread, edge)| {
            thread == stall.thread && edge.arrives - stall.to <= THREAD_WAKE_NS
        });
        soon_after.map(|&(_, edge)| edge).find(|edge| stall.from < edge.leaves && edge.leaves <= stall.to)
    }
}
