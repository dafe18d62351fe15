//! Waits for compiled programs. JAX starts a program and goes on, and nothing records when it later waits for the result.
//! Such a wait is a quiet stretch of the thread that ends just after the program's work does, or a job of the runtime's threads.

use rustc_hash::FxHashMap;

use super::{Evidence, Moment, edge};
use crate::meaning::is_input_thread;
use crate::state::tables::Edge;
use crate::state::{EdgeKind, Kind, LabelId, Part, ProcessId, Role, SpanId, TrackId, TrackKind, Until};
use crate::thresholds::{LONGEST_SIGNAL_NS, SHORTEST_WAIT_NS, THREAD_WAKE_NS};

/// The work of one process.
#[derive(Default)]
struct Work {
    /// Both are in order of time. Each start has the latest end up to it.
    ends: Vec<(i64, SpanId)>,
    starts: Vec<(i64, i64)>,
    /// The ends of the long jobs of the runtime's own threads, in order.
    job_ends: Vec<(i64, SpanId)>,
}

/// A stretch in which no span of a thread starts or ends.
#[derive(Clone, Copy)]
struct Quiet {
    from: i64,
    /// In the span around it, or else in the next.
    until: Moment,
}

/// Of one place in the program: how often work ended while a thread was quiet there, and how often it went on at once.
#[derive(Default)]
struct Place {
    count: usize,
    prompt_count: usize,
    /// They hold if the thread waits there.
    edges: Vec<Edge>,
}

pub fn edges(part: &Part) -> Vec<Edge> {
    if !part.meanings.iter().any(|meaning| meaning.dispatches) {
        return Vec::new();
    }
    let work = work_by_process(part);
    let mut edges = Vec::new();
    for track in part.tracks.of_kind(TrackKind::Thread) {
        if let Some(work) = work.get(&part.process_id(track)) {
            link_marked_waits(part, track, work, &mut edges);
            link_silent_waits(part, track, work, &mut edges);
        }
    }
    edges
}

/// By span: as much of its own time as is a wait that only the edges above show.
pub fn silent_waits(part: &Part) -> impl Iterator<Item = (SpanId, i64)> {
    let has_any = part.meanings.iter().any(|meaning| meaning.dispatches);
    let edges = part.edges.rows().take(if has_any { usize::MAX } else { 0 });
    let is_wait = |edge: &Edge| {
        edge.inferred
            && part.kind_of(edge.to) != Kind::Api
            && matches!(part.role_of(edge.to), Role::Work | Role::Step)
            && !is_work(part, edge.to)
            && edge.arrives > part.spans.start[edge.to]
    };
    let mut arrivals = Vec::from_iter(edges.filter(is_wait).map(|edge| (edge.to, edge.arrives)));
    arrivals.sort_unstable();
    let of_span = |own: &[(SpanId, i64)]| {
        let waited = |(from, to): (i64, i64)| {
            let arrival = own[..own.partition_point(|&(_, time)| time <= to)].last();
            match arrival.filter(|&&(_, time)| time > from) {
                Some(&(_, time)) if to - time >= SHORTEST_WAIT_NS => time - from,
                Some(_) => to - from,
                None => 0,
            }
        };
        (own[0].0, part.own_stretches(own[0].0).into_iter().map(waited).sum())
    };
    Vec::from_iter(arrivals.chunk_by(|a, b| a.0 == b.0).map(of_span)).into_iter()
}

fn is_work(part: &Part, span: SpanId) -> bool {
    part.meaning_of(span).is_compiled || part.kind_of(span).is_device_work()
}

fn work_by_process(part: &Part) -> FxHashMap<ProcessId, Work> {
    let mut all = FxHashMap::<ProcessId, Work>::default();
    for track in part.tracks.ids() {
        let work = all.entry(part.process_id(track)).or_default();
        for span in part.tracks.spans(track).filter(|&span| is_work(part, span)) {
            work.ends.push((part.spans.end[span], span));
            // A pool's spare task may linger after the program is done.
            let is_spare =
                part.kind_of(span) == Kind::Op && part.string(part.label_of(span).operator).is_empty();
            work.starts.extend((!is_spare).then(|| (part.spans.start[span], part.spans.end[span])));
        }
    }
    for track in part.tracks.of_kind(TrackKind::Thread) {
        let spans = part.tracks.spans(track);
        // A wait for input has a span of its own, and stays input.
        let is_of_input = is_input_thread(part.string(part.tracks.name[track]));
        if !is_of_input && !spans.clone().any(|span| part.meaning_of(span).dispatches) {
            let is_job = |&span: &SpanId| {
                part.spans.parent(span).is_none()
                    && part.spans.duration(span) >= SHORTEST_WAIT_NS
                    && !part.role_of(span).is_idle()
                    && !is_work(part, span)
            };
            let work = all.entry(part.process_id(track)).or_default();
            work.job_ends.extend(spans.filter(is_job).map(|span| (part.spans.end[span], span)));
        }
    }
    for Work { ends, starts, job_ends } in all.values_mut() {
        job_ends.sort();
        rayon::join(|| ends.sort(), || starts.sort());
        let mut latest = i64::MIN;
        for (_, end) in starts {
            latest = latest.max(*end);
            *end = latest;
        }
    }
    all
}

impl Work {
    /// The last to end in a quiet stretch, if the thread had waited for a while by then.
    fn last_end_in(&self, quiet: Quiet) -> Option<Moment> {
        let &(time, span) =
            self.ends[..self.ends.partition_point(|&(end, _)| end <= quiet.until.time)].last()?;
        (time - quiet.from >= SHORTEST_WAIT_NS).then_some(Moment { span, time })
    }

    /// The last job to end in a quiet stretch, if it ran for most of that.
    fn last_job_in(&self, part: &Part, quiet: Quiet) -> Option<Moment> {
        let ended = &self.job_ends[..self.job_ends.partition_point(|&(end, _)| end <= quiet.until.time)];
        let &(time, span) = ended.last()?;
        let waited = time - quiet.from;
        (waited >= SHORTEST_WAIT_NS && part.spans.duration(span) >= waited / 2)
            .then_some(Moment { span, time })
    }

    /// Whether none runs from one time to another.
    fn rests(&self, from: i64, to: i64) -> bool {
        let started = self.starts.partition_point(|&(start, _)| start < to.max(from));
        self.starts[..started].last().is_none_or(|&(_, latest_end)| latest_end <= from)
    }
}

fn wait_edge(part: &Part, work: Moment, quiet: Quiet) -> Edge {
    let kind = if part.kind_of(work.span).is_device_work() { EdgeKind::Sync } else { EdgeKind::Handover };
    edge(kind, work, quiet.until, Evidence::Inferred)
}

fn quiet_in(part: &Part, span: SpanId) -> impl Iterator<Item = Quiet> {
    let stretches = (part.spans.duration(span) >= SHORTEST_WAIT_NS).then(|| part.own_stretches(span));
    stretches.into_iter().flatten().map(move |(from, time)| Quiet { from, until: Moment { span, time } })
}

/// These may be for only some of the work, so the device need not rest after them.
fn link_marked_waits(part: &Part, track: TrackId, work: &Work, edges: &mut Vec<Edge>) {
    let waits = part.tracks.spans(track).filter(|&span| part.role_of(span) == Role::Idle(Until::DeviceDone));
    for quiet in waits.flat_map(|span| quiet_in(part, span)) {
        let is_prompt =
            |last: &Moment| quiet.until.time - last.time <= THREAD_WAKE_NS.max((last.time - quiet.from) / 2);
        edges.extend(work.last_end_in(quiet).filter(is_prompt).map(|last| wait_edge(part, last, quiet)));
    }
}

/// A thread that does something else may be done just after the device by chance. So it has to be the rule at that place
/// in the program.
fn link_silent_waits(part: &Part, track: TrackId, work: &Work, edges: &mut Vec<Edge>) {
    let spans = &part.spans;
    let own = part.tracks.spans(track);
    let dispatches = own.clone().filter(|&span| part.meaning_of(span).dispatches);
    let dispatches = Vec::from_iter(dispatches.map(|span| spans.start[span]));
    let Some(&first_dispatch) = dispatches.first() else { return };

    let mut quiets = Vec::new();
    let mut last_end = first_dispatch;
    for span in own {
        if matches!(part.role_of(span), Role::Work | Role::Step) && !part.meaning_of(span).computes {
            quiets.extend(quiet_in(part, span));
        }
        if spans.parent(span).is_none() {
            quiets.push(Quiet { from: last_end, until: Moment::start_of(span, part) });
            last_end = spans.end[span];
        }
    }

    let mut by_place = FxHashMap::<(LabelId, bool), Place>::default();
    for quiet in quiets {
        let until = quiet.until.time;
        let next_dispatch = dispatches.get(dispatches.partition_point(|&start| start < until));
        let last =
            work.last_end_in(quiet).filter(|_| work.rests(until, next_dispatch.copied().unwrap_or(i64::MAX)));
        let last = last.into_iter().chain(work.last_job_in(part, quiet)).max_by_key(|last| last.time);
        let Some(last) = last.filter(|_| quiet.from >= first_dispatch) else { continue };
        let is_in_gap = until == spans.start[quiet.until.span];
        let place = by_place.entry((spans.label[quiet.until.span], is_in_gap)).or_default();
        let lag = until - last.time;
        place.count += 1;
        if lag <= THREAD_WAKE_NS.min((last.time - quiet.from) / 2) {
            place.prompt_count += 1;
            place.edges.push(wait_edge(part, last, quiet));
        } else if !is_in_gap {
            // What comes after the work is the thread's own time.
            let until = Moment { time: last.time, ..quiet.until };
            place.edges.push(wait_edge(part, last, Quiet { until, ..quiet }));
        } else if lag <= LONGEST_SIGNAL_NS {
            place.edges.push(wait_edge(part, last, quiet));
        }
    }
    let known = edges.len();
    let waiting = by_place.into_values().filter(|place| 2 * place.prompt_count > place.count);
    edges.extend(waiting.flat_map(|place| place.edges));
    edges[known..].sort_by_key(|edge| edge.arrives);
}
