//! PyTorch's hand-overs between threads: to the autograd thread and back, and to the threads that run gloo's
//! collectives and back. Nothing records them, so they are all inferred from when the main thread is quiet.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{by_label, edge};
use crate::state::part::Edge;
use crate::state::{EdgeKind, Kind, Nesting, Part, TrackKind};

/// A thread that goes on within this long of a collective's end, or a tenth of its idle time, was waiting for it.
const WAKE_LATENCY_NS: i64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Backward,
    Collective,
    Other,
}

/// A moment at which a span starts or ends: the span and the time.
type Boundary = (usize, i64);

/// A stretch of one stack track in which no span starts or ends.
struct Quiet {
    from: Option<Boundary>,
    until: Option<Boundary>,
    innermost: Option<usize>,
}

impl Quiet {
    fn is_computing(&self, part: &Part) -> bool {
        self.innermost.is_some_and(|span| part.name_of(span).starts_with("aten::"))
    }
}

fn quiet_around(part: &Part, rows: Range<usize>, time: i64) -> Quiet {
    let spans = &part.spans;
    let next = rows.start + spans.start[rows.clone()].partition_point(|&start| start <= time);
    let lineage = || (next > rows.start).then(|| spans.lineage(next - 1)).into_iter().flatten();
    let innermost = lineage().find(|&span| spans.end[span] > time);
    let ended =
        lineage().take_while(|&span| spans.end[span] <= time).last().map(|span| (span, spans.end[span]));
    let ahead =
        [innermost.map(|span| (span, spans.end[span])), (next < rows.end).then(|| (next, spans.start[next]))];
    Quiet {
        from: ended.or(innermost.map(|span| (span, spans.start[span]))),
        until: ahead.into_iter().flatten().min_by_key(|boundary| boundary.1),
        innermost,
    }
}

pub fn edges(part: &Part) -> Vec<Edge> {
    let roles = by_label(part, |name, kind| match kind {
        Kind::Op | Kind::Range if name.starts_with("autograd::engine::evaluate_function") => Role::Backward,
        Kind::Op | Kind::Range if name.starts_with("gloo:") => Role::Collective,
        _ => Role::Other,
    });
    let is_traced = by_label(part, |_, kind| matches!(kind, Kind::Op | Kind::Range));
    let role_of = |span: usize| roles[part.spans.label[span] as usize];
    let role_of_track = |track: usize| {
        let name = part.string(part.tracks.name[track]);
        let first = part.tracks.spans(track).next().map_or(Role::Other, role_of);
        // In traces of 2021 the operators of the backward pass have no common wrapper.
        let is_backward =
            || part.tracks.spans(track).next().is_some_and(|span| part.name_of(span).contains("Backward"));
        if first == Role::Other && (name.contains("pt_autograd") || is_backward()) {
            Role::Backward
        } else {
            first
        }
    };
    let is_thread = |&track: &usize| {
        let has_operators =
            || part.spans.label[part.tracks.spans(track)].iter().any(|&label| is_traced[label as usize]);
        part.tracks.kind[track] == TrackKind::Thread as u8
            && part.tracks.nesting_of(track) == Nesting::Stack
            && has_operators()
    };
    let has_helpers = roles.iter().any(|&role| role != Role::Other)
        || part.labels.name.iter().any(|&name| part.string(name).contains("Backward"));
    let threads: Vec<(usize, Role)> = (0..part.tracks.len())
        .filter(|_| has_helpers)
        .filter(is_thread)
        .map(|track| (track, role_of_track(track)))
        .collect();

    let mut edges = Vec::new();
    for of_process in threads.chunk_by(|a, b| part.tracks.group[a.0] == part.tracks.group[b.0]) {
        let with_role = |role| {
            of_process.iter().filter(move |thread| thread.1 == role).map(|thread| part.tracks.spans(thread.0))
        };
        // A loader's thread may have more spans than the main one, but of few names.
        let variety = |rows: &Range<usize>| {
            (part.spans.label[rows.clone()].iter().collect::<FxHashSet<_>>().len(), rows.len())
        };
        let Some(main) = with_role(Role::Other).max_by_key(variety) else { continue };
        for helper in with_role(Role::Backward) {
            link_backward_passes(part, &main, helper.clone(), &mut edges);
            with_role(Role::Backward)
                .filter(|other| *other != helper)
                .for_each(|other| link_helpers(part, &other, &helper, &mut edges));
        }
        let callers: Vec<Range<usize>> = with_role(Role::Backward).chain([main]).collect();
        for collective in
            with_role(Role::Collective).flatten().filter(|&span| role_of(span) == Role::Collective)
        {
            link_collective(part, &callers, collective, &mut edges);
        }
    }
    edges
}

/// A pass is everything that the helper does while the main thread stays quiet.
fn link_backward_passes(part: &Part, main: &Range<usize>, mut helper: Range<usize>, edges: &mut Vec<Edge>) {
    let spans = &part.spans;
    while let Some(first) = helper.clone().next() {
        let quiet = quiet_around(part, main.clone(), spans.start[first]);
        let resumes = quiet.until.map_or(i64::MAX, |until| until.1);
        helper.start += spans.start[helper.clone()].partition_point(|&start| start < resumes).max(1);
        let last = spans.lineage(helper.start - 1).last().unwrap_or(first);
        // The main thread runs the CPU's share of a pass, and may do so in the middle of one of the helper's operators.
        if spans.end[last] > resumes && quiet.is_computing(part) {
            continue;
        }
        let begins = quiet.from.filter(|_| spans.parent(first).is_none());
        edges.extend(begins.map(|from| edge(EdgeKind::Handover, from, (first, spans.start[first]), true)));
        let ends = (last, spans.end[last].min(resumes));
        edges.extend(quiet.until.map(|until| edge(EdgeKind::Handover, ends, until, true)));
    }
}

/// Each device has its own autograd thread. One that was idle goes on when another has ended an operator.
fn link_helpers(part: &Part, giver: &Range<usize>, taker: &Range<usize>, edges: &mut Vec<Edge>) {
    let spans = &part.spans;
    let mut idle_since = i64::MIN;
    for operator in taker.clone().filter(|&span| spans.parent(span).is_none()) {
        let start = spans.start[operator];
        if start.saturating_sub(idle_since) > WAKE_LATENCY_NS {
            let from = quiet_around(part, giver.clone(), start).from;
            let from = from.filter(|from| from.1 > start - WAKE_LATENCY_NS);
            edges.extend(from.map(|from| edge(EdgeKind::Handover, from, (operator, start), true)));
        }
        idle_since = spans.end[operator];
    }
}

fn link_collective(part: &Part, callers: &[Range<usize>], collective: usize, edges: &mut Vec<Edge>) {
    let start = part.spans.start[collective];
    let end = part.spans.end[collective];
    let started_by = callers
        .iter()
        .filter_map(|caller| quiet_around(part, caller.clone(), start).from)
        .max_by_key(|from| from.1);
    edges.extend(started_by.map(|from| edge(EdgeKind::Handover, from, (collective, start), true)));

    for caller in callers {
        // The end is stamped after the waiter is woken, so the waiter may be seen to go on just before it.
        let probes = [end, end - (end - start) / 20, end - (end - start) / 4]
            .map(|time| time.max(end - WAKE_LATENCY_NS));
        let idles =
            probes.into_iter().map(|time| quiet_around(part, caller.clone(), time)).filter_map(|quiet| {
                let from = quiet.from?.1.max(start);
                let until = quiet.until.filter(|_| !quiet.is_computing(part))?;
                let waited = until.1.min(end) - from;
                let lingered = until.1 - end;
                (lingered.abs() <= waited && lingered <= WAKE_LATENCY_NS.max(waited / 10))
                    .then_some((waited, until))
            });
        if let Some((_, until)) = idles.max_by_key(|idle| idle.0) {
            edges.push(edge(EdgeKind::Handover, (collective, end.min(until.1)), until, true));
        }
    }
}
