//! Joins host calls to the device work and the records that share their correlation ids.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{Evidence, Moment, edge};
use crate::state::endpoints::Correlation;
use crate::state::tables::Edge;
use crate::state::{EdgeKind, Kind, Part, ProcessId, SpanId};

/// What a profiler recorded of a call that waits, or that makes a stream wait.
#[derive(Clone, Copy)]
pub struct SyncRecord {
    /// The record as it is drawn, on a track with the id of the stream that it is about.
    pub overlay: SpanId,
    /// For an event: the stream that it was recorded on, and the call that did so.
    pub event_stream: Option<i64>,
    pub event_call: Option<SpanId>,
}

/// By call.
pub type SyncRecords = FxHashMap<SpanId, SyncRecord>;

/// Returns an edge to each piece of work and each record from the call that caused it.
pub fn follow_correlations(part: &Part) -> (Vec<Edge>, SyncRecords) {
    let (calls, effects): (Vec<Correlation>, Vec<Correlation>) =
        part.facts.correlations.rows().partition(|row| part.kind_of(row.span) == Kind::Api);
    let calls = Calls::new(part, &calls);
    let launch = |near: &mut usize, effect: &Correlation| {
        let call = calls.cause(effect.id, effect.span, near)?;
        let [from, to] = [call, effect.span].map(|span| Moment::start_of(span, part));
        Some(edge(EdgeKind::Launch, from, to, Evidence::Recorded))
    };
    let launches: Vec<Edge> = effects.par_iter().map_with(0, launch).flatten_iter().collect();

    let event_waits: FxHashMap<SpanId, _> =
        part.facts.event_waits.rows().map(|wait| (wait.span, wait)).collect();
    let record = |launch: &Edge| {
        let event = event_waits.get(&launch.to);
        let record = SyncRecord {
            overlay: launch.to,
            event_stream: event.map(|event| event.stream),
            event_call: event.and_then(|event| calls.cause(event.recorded_by, launch.to, &mut 0)),
        };
        (launch.from, record)
    };
    let records =
        launches.iter().filter(|launch| part.kind_of(launch.to) == Kind::Overlay).map(record).collect();
    (launches, records)
}

struct Calls<'a> {
    part: &'a Part,
    /// In order of their keys, and then of their starts.
    calls: Vec<(Key, SpanId)>,
}

/// Ids repeat between processes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    process: ProcessId,
    id: i64,
}

fn key(part: &Part, id: i64, span: SpanId) -> Key {
    let has_owners = part.header.processes.len() > 1;
    Key {
        process: if has_owners { part.process_id(part.tracks.containing(span)) } else { ProcessId::FIRST },
        id,
    }
}

impl<'a> Calls<'a> {
    fn new(part: &'a Part, calls: &[Correlation]) -> Self {
        let mut calls = Vec::from_iter(calls.iter().map(|call| (key(part, call.id, call.span), call.span)));
        calls.sort_by_key(|&(key, _)| key);
        for alike in calls.chunk_by_mut(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1) {
            alike.sort_by_key(|&(_, call)| part.spans.start[call]);
        }
        Calls { part, calls }
    }

    /// The call with this id that is behind `effect`. Of several, as in traces that were merged, it is the last to
    /// start before that. `near` is where the search before ended, since ids mostly count up.
    fn cause(&self, id: i64, effect: SpanId, near: &mut usize) -> Option<SpanId> {
        let wanted = key(self.part, id, effect);
        const REACH: usize = 16;
        let is_before = |&(key, _): &(Key, SpanId)| key < wanted;
        // A graph or a program is much work for one call.
        let is_the_same = self.calls.get(*near).is_some_and(|&(key, _)| key == wanted);
        *near = match self.calls.get(*near..*near + REACH) {
            _ if is_the_same => *near,
            Some(ahead @ [first, .., last]) if is_before(first) && !is_before(last) => {
                *near + ahead.partition_point(is_before)
            }
            _ => self.calls.partition_point(is_before),
        };
        let from_first = &self.calls[*near..];
        let &(_, first) = from_first.first().filter(|&&(key, _)| key == wanted)?;
        if from_first.get(1).is_none_or(|&(key, _)| key != wanted) {
            return Some(first);
        }
        let starts = &self.part.spans.start;
        let started_by =
            |time: i64| from_first.partition_point(|&(key, call)| key == wanted && starts[call] <= time);
        let Some(&(_, last)) = from_first[..started_by(starts[effect])].last() else { return Some(first) };
        Some(from_first[started_by(starts[last] - 1)].1)
    }
}
