//! A framework's hand-overs between threads: to the thread of the backward pass and back, and to the threads that run
//! collectives and back. Nothing records them, so they are all inferred from when the main thread is quiet.

use rustc_hash::FxHashSet;

use super::neighbours::Neighbours;
use super::{Evidence, Moment, edge};
use crate::meaning::is_backward_thread;
use crate::state::tables::Edge;
use crate::state::{EdgeKind, GroupId, IdRange, Kind, Nesting, Part, SpanId, TrackId, TrackKind};
use crate::thresholds::{LONGEST_SIGNAL_NS, THREAD_WAKE_NS};

#[derive(Clone, Copy, PartialEq)]
enum Job {
    Backward,
    Collectives,
    Other,
}

struct Thread {
    group: GroupId,
    spans: IdRange<SpanId>,
    job: Job,
}

/// A stretch of one stack track in which no span starts or ends.
struct Quiet {
    from: Option<Moment>,
    until: Option<Moment>,
    /// The innermost span is an operator.
    is_computing: bool,
}

fn quiet_around(part: &Part, thread: &IdRange<SpanId>, time: i64) -> Quiet {
    let spans = &part.spans;
    let started = spans.started_by(thread.clone(), time);
    let lineage = || started.clone().last().into_iter().flat_map(|last| spans.lineage(last));
    let innermost = lineage().find(|&span| spans.end[span] > time);
    let ended = lineage().take_while(|&span| spans.end[span] <= time).last();
    let next = thread.contains(started.end).then(|| Moment::start_of(started.end, part));
    let ahead = [innermost.map(|span| Moment::end_of(span, part)), next];
    Quiet {
        from: ended
            .map(|span| Moment::end_of(span, part))
            .or(innermost.map(|span| Moment::start_of(span, part))),
        until: ahead.into_iter().flatten().min_by_key(|moment| moment.time),
        is_computing: innermost.is_some_and(|span| part.meaning_of(span).computes),
    }
}

fn handover(from: Moment, to: Moment) -> Edge {
    edge(EdgeKind::Handover, from, to, Evidence::Inferred)
}

/// `None` for a track that is no thread of the framework.
fn thread_of(part: &Part, track: TrackId) -> Option<Thread> {
    let spans = part.tracks.spans(track);
    let is_stack =
        part.tracks.kind[track] == TrackKind::Thread && part.tracks.nesting[track] == Nesting::Stack;
    if !is_stack || !spans.clone().any(|span| matches!(part.kind_of(span), Kind::Op | Kind::Range)) {
        return None;
    }
    let job = match part.meaning_of(spans.start) {
        first if first.runs_on_worker => Job::Collectives,
        first if first.is_backward || is_backward_thread(part.string(part.tracks.name[track])) => {
            Job::Backward
        }
        _ => Job::Other,
    };
    Some(Thread { group: part.tracks.group[track], spans, job })
}

pub fn edges(part: &Part) -> Vec<Edge> {
    let mut edges = Vec::new();
    if !part.meanings.iter().any(|meaning| meaning.is_backward || meaning.runs_on_worker) {
        return edges;
    }
    let threads = Vec::from_iter(part.tracks.ids().filter_map(|track| thread_of(part, track)));
    for of_process in threads.chunk_by(|a, b| a.group == b.group) {
        let with_job =
            |job| of_process.iter().filter(move |thread| thread.job == job).map(|thread| &thread.spans);
        // A loader's thread may have more spans than the main one, but of few names.
        let variety = |spans: &&IdRange<SpanId>| {
            (FxHashSet::from_iter(&part.spans.label[(*spans).clone()]).len(), spans.len())
        };
        let Some(main) = with_job(Job::Other).max_by_key(variety) else { continue };
        let callers = Vec::from_iter(with_job(Job::Backward).chain([main]));
        let neighbours = Neighbours::of(part, &callers);
        for helper in with_job(Job::Backward) {
            link_backward_passes(part, main, helper.clone(), &mut edges);
            if callers.len() > 2 {
                link_helpers(part, &neighbours, main, helper, &mut edges);
            }
        }
        let collectives = with_job(Job::Collectives).cloned().flatten();
        let collectives = collectives.filter(|&span| part.meaning_of(span).runs_on_worker);
        let callers_of = |span| neighbours.around(&[part.spans.start[span], part.spans.end[span]]);
        let first_new = edges.len();
        for span in collectives.clone() {
            link_collective(part, &callers_of(span), span, &mut edges);
        }
        let mut woken = FxHashSet::from_iter(edges[first_new..].iter().map(|edge| (edge.to, edge.arrives)));
        for span in collectives {
            let late =
                callers_of(span).into_iter().filter_map(|caller| woken_before_the_stamp(part, caller, span));
            edges.extend(late.filter(|edge| woken.insert((edge.to, edge.arrives))));
        }
    }
    edges
}

/// When threads stood still for a worker's collective, by the edges above. Each stretch comes with the span that it lies in.
pub fn waits_for_workers(part: &Part) -> Vec<(SpanId, (i64, i64))> {
    if !part.meanings.iter().any(|meaning| meaning.runs_on_worker) {
        return Vec::new();
    }
    let spans = &part.spans;
    let wait_for = |edge: Edge| {
        let thread = part.tracks.spans(part.tracks.containing(edge.to));
        let just_before = edge.arrives.saturating_sub(1);
        let from = quiet_around(part, &thread, just_before).from?.time.max(spans.start[edge.from]);
        let last = spans.started_by(thread, just_before).last()?;
        let around = spans.lineage(last).find(|&span| spans.end[span] > just_before)?;
        (from < edge.leaves).then_some((around, (from, edge.leaves)))
    };
    let ends_a_wait =
        |edge: &Edge| edge.kind == EdgeKind::Handover && part.meaning_of(edge.from).runs_on_worker;
    part.edges.rows().filter(ends_a_wait).filter_map(wait_for).collect()
}

/// A pass is everything that the helper does while the main thread stays quiet.
fn link_backward_passes(
    part: &Part,
    main: &IdRange<SpanId>,
    mut helper: IdRange<SpanId>,
    edges: &mut Vec<Edge>,
) {
    let spans = &part.spans;
    while let Some(first) = helper.next() {
        let quiet = quiet_around(part, main, spans.start[first]);
        let resumes = quiet.until.map_or(i64::MAX, |until| until.time);
        helper = spans.starting_from(helper, resumes);
        let last = spans.lineage(helper.start - 1).last().unwrap_or(first);
        // The main thread runs the CPU's share of a pass, and may do so in the middle of one of the helper's operators.
        if spans.end[last] > resumes && quiet.is_computing {
            continue;
        }
        if let Some(from) = quiet.from.filter(|_| spans.parent(first).is_none()) {
            edges.push(handover(from, Moment::start_of(first, part)));
        }
        if let Some(until) = quiet.until {
            edges.push(handover(Moment { span: last, time: spans.end[last].min(resumes) }, until));
        }
    }
}

/// Each device has its own backward thread. One that was idle goes on when another has ended an operator.
fn link_helpers(
    part: &Part,
    neighbours: &Neighbours,
    main: &IdRange<SpanId>,
    taker: &IdRange<SpanId>,
    edges: &mut Vec<Edge>,
) {
    let spans = &part.spans;
    let mut idle_since = i64::MIN;
    for operator in taker.clone().filter(|&span| spans.parent(span).is_none()) {
        let start = spans.start[operator];
        if start.saturating_sub(idle_since) > THREAD_WAKE_NS {
            let givers =
                neighbours.around(&[start]).into_iter().filter(|&giver| giver != taker && giver != main);
            let acts = givers.filter_map(|giver| quiet_around(part, giver, start).from);
            let recent = acts.filter(|from| from.time > start - THREAD_WAKE_NS);
            edges.extend(recent.map(|from| handover(from, Moment::start_of(operator, part))));
        }
        idle_since = spans.end[operator];
    }
}

/// The operator that last asked for a collective by `time`, with its thread.
fn last_request<'a>(
    part: &Part,
    callers: &[&'a IdRange<SpanId>],
    time: i64,
) -> Option<(&'a IdRange<SpanId>, SpanId)> {
    /// A worker starts within so many of its caller's spans.
    const LOOK_BACK: usize = 64;
    let of_caller = |&caller: &&'a IdRange<SpanId>| {
        let mut earlier = part.spans.started_by(caller.clone(), time).rev().take(LOOK_BACK);
        Some((caller, earlier.find(|&span| part.meaning_of(span).requests_collective)?))
    };
    callers.iter().filter_map(of_caller).max_by_key(|&(_, request)| part.spans.start[request])
}

/// A thread that does nothing from its request until the collective is over was waiting for it, however short that was.
fn blocked_until(
    part: &Part,
    caller: &IdRange<SpanId>,
    request: SpanId,
    start: i64,
    end: i64,
) -> Option<Moment> {
    let requested = part.spans.end[request];
    let quiet = quiet_around(part, caller, requested.max(start));
    let until = quiet.until.filter(|_| !quiet.is_computing)?;
    let goes_on_in_time = until.time >= end - ((end - start) / 4).min(THREAD_WAKE_NS);
    (quiet.from?.time == requested && goes_on_in_time).then_some(until)
}

fn link_collective(part: &Part, callers: &[&IdRange<SpanId>], collective: SpanId, edges: &mut Vec<Edge>) {
    let start = part.spans.start[collective];
    let end = part.spans.end[collective];
    let last_acts = callers.iter().filter_map(|caller| quiet_around(part, caller, start).from);
    if let Some(from) = last_acts.max_by_key(|from| from.time) {
        edges.push(handover(from, Moment::start_of(collective, part)));
    }

    if let Some((caller, request)) = last_request(part, callers, start)
        && let Some(until) = blocked_until(part, caller, request, start, end)
    {
        edges.push(handover(Moment { span: collective, time: end.min(until.time) }, until));
        return;
    }

    // The end is stamped after the waiter is woken, so the waiter may be seen to go on just before it.
    let probes =
        [end, end - (end - start) / 20, end - (end - start) / 4].map(|time| time.max(end - THREAD_WAKE_NS));
    for caller in callers {
        // A thread was waiting if it goes on soon after the end, or within a tenth of its idle time.
        let wait_around = |time: i64| {
            let quiet = quiet_around(part, caller, time);
            let until = quiet.until.filter(|_| !quiet.is_computing)?;
            let waited = until.time.min(end) - quiet.from?.time.max(start);
            let lingered = until.time - end;
            (lingered.abs() <= waited && lingered <= THREAD_WAKE_NS.max(waited / 10))
                .then_some((waited, until))
        };
        if let Some((_, until)) = probes.into_iter().filter_map(wait_around).max_by_key(|&(waited, _)| waited)
        {
            edges.push(handover(Moment { span: collective, time: end.min(until.time) }, until));
        }
    }
}

/// On a busy machine, the thread that a worker wakes may take its core, so that the end is stamped a time slice late.
/// That is assumed only if the thread had stood still for ten times as long.
fn woken_before_the_stamp(part: &Part, caller: &IdRange<SpanId>, collective: SpanId) -> Option<Edge> {
    let [start, end] = [part.spans.start[collective], part.spans.end[collective]];
    let quiet = quiet_around(part, caller, end - ((end - start) / 10).min(LONGEST_SIGNAL_NS));
    let until = quiet.until.filter(|until| !quiet.is_computing && until.time < end)?;
    let waited = until.time - quiet.from?.time.max(start);
    (end - until.time <= waited / 10).then(|| handover(Moment { span: collective, time: until.time }, until))
}
