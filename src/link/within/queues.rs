//! The work of each stream, in the order of launch.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::state::tables::Edge;
use crate::state::{EdgeKind, GroupId, IdRange, Part, ProcessId, SpanId, TrackKind};

pub struct Stream {
    pub group: GroupId,
    pub work: IdRange<SpanId>,
    /// For each piece of work: the call that launched it, and a time by which it had been launched.
    calls: Vec<Option<SpanId>>,
    launched: Vec<i64>,
}

impl Stream {
    pub fn call_of(&self, work: SpanId) -> Option<SpanId> {
        self.calls[work - self.work.start]
    }

    pub fn launch_time(&self, work: SpanId) -> i64 {
        self.launched[work - self.work.start]
    }

    /// The piece of work that is so many places ahead of `work`.
    pub fn ahead_of(&self, work: SpanId, places: usize) -> Option<SpanId> {
        (work - self.work.start >= places).then(|| work - places)
    }

    pub fn launched_before(&self, time: i64) -> IdRange<SpanId> {
        IdRange::new(
            self.work.start,
            self.work.start + self.launched.partition_point(|&launched| launched < time),
        )
    }

    /// Of the work that was launched before `time`, the last that had ended by `deadline`.
    pub fn last_done(&self, part: &Part, time: i64, deadline: i64) -> Option<SpanId> {
        let is_done = |work: SpanId| part.spans.end[work] <= deadline;
        let launched = self.launched_before(time);
        let count = part.spans.end[launched.clone()].partition_point(|&end| end <= deadline);
        IdRange::new(launched.start, launched.start + count).last().filter(|&work| is_done(work))
    }
}

/// The streams of one process. There may be very many, so no question about one call visits them all.
#[derive(Default)]
pub struct Queues {
    pub streams: Vec<Stream>,
    by_id: FxHashMap<i64, Vec<usize>>,
    /// The end of each piece of work, with its stream.
    ends: OnceCell<Vec<(i64, usize)>>,
    /// The launch of each piece of work.
    launches: OnceCell<Vec<(i64, SpanId)>>,
}

impl Queues {
    pub fn with_id(&self, id: i64) -> impl Iterator<Item = &Stream> {
        self.by_id.get(&id).into_iter().flatten().map(|&stream| &self.streams[stream])
    }

    /// In order, the streams on which work ended after `from` and by `to`, and perhaps others.
    pub fn active(&self, part: &Part, from: i64, to: i64) -> impl Iterator<Item = &Stream> + use<'_> {
        /// Visiting this many is as quick as searching.
        const FEW: usize = 16;
        let mut all = &self.streams[..];
        let mut some = Vec::new();
        if self.streams.len() > FEW {
            let ends = self.ends.get_or_init(|| self.sorted(|stream, work| (part.spans.end[work], stream)));
            let later = &ends[ends.partition_point(|&(end, _)| end <= from)..];
            let between = &later[..later.partition_point(|&(end, _)| end <= to)];
            if between.len() < self.streams.len() {
                all = &[];
                some.extend(between.iter().map(|&(_, stream)| stream));
                some.sort_unstable();
                some.dedup();
            }
        }
        all.iter().chain(some.into_iter().map(|stream| &self.streams[stream]))
    }

    pub fn last_launched_before(&self, time: i64) -> Option<SpanId> {
        let launches = self
            .launches
            .get_or_init(|| self.sorted(|stream, work| (self.streams[stream].launch_time(work), work)));
        let &(_, work) = launches[..launches.partition_point(|&(launched, _)| launched < time)].last()?;
        Some(work)
    }

    /// `key` gets the position of each stream with each piece of its work.
    fn sorted<K: Ord>(&self, key: impl Fn(usize, SpanId) -> K) -> Vec<K> {
        let mut keys = Vec::new();
        for (position, stream) in self.streams.iter().enumerate() {
            keys.extend(stream.work.clone().map(|work| key(position, work)));
        }
        keys.sort();
        keys
    }
}

pub fn queues(part: &Part, edges: &[Edge]) -> BTreeMap<ProcessId, Queues> {
    let mut launchers = FxHashMap::with_capacity_and_hasher(edges.len(), Default::default());
    launchers
        .extend(edges.iter().filter(|edge| edge.kind == EdgeKind::Launch).map(|edge| (edge.to, edge.from)));
    let mut processes: BTreeMap<ProcessId, Queues> = BTreeMap::new();
    for track in part.tracks.of_kind(TrackKind::Stream) {
        let work = part.tracks.spans(track);
        let calls: Vec<Option<SpanId>> = work.clone().map(|work| launchers.get(&work).copied()).collect();
        let mut launched: Vec<i64> =
            work.clone().zip(&calls).map(|(work, call)| part.spans.start[call.unwrap_or(work)]).collect();
        // A stream runs its work in the order of launch, so nothing was launched after what follows it.
        let mut next = i64::MAX;
        for time in launched.iter_mut().rev() {
            next = next.min(*time);
            *time = next;
        }
        let queues = processes.entry(part.process_id(track)).or_default();
        queues.by_id.entry(part.tracks.id[track]).or_default().push(queues.streams.len());
        queues.streams.push(Stream { group: part.tracks.group[track], work, calls, launched });
    }
    processes
}
