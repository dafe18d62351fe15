//! The work of each stream, in the order of launch.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::state::tables::Edge;
use crate::state::{
    EdgeKind, GroupId, IdRange, IdVec, Kind, Maybe, Part, ProcessId, SpanId, TIME_LIMIT, TrackKind,
};

const BEFORE_CAPTURE: i64 = -TIME_LIMIT;

pub struct Stream {
    pub group: GroupId,
    pub work: IdRange<SpanId>,
    /// For each piece of work: the call that launched it, and a time by which it had been launched.
    calls: Vec<Maybe<SpanId>>,
    launched: Vec<i64>,
}

impl Stream {
    pub fn call_of(&self, work: SpanId) -> Option<SpanId> {
        self.calls[work - self.work.start].get()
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
    pub fn has_several_devices(&self) -> bool {
        self.streams.first().zip(self.streams.last()).is_some_and(|(first, last)| first.group != last.group)
    }

    /// `work` is of this process.
    pub fn stream_of(&self, work: SpanId) -> &Stream {
        &self.streams[self.streams.partition_point(|stream| stream.work.end <= work)]
    }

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
    let mut launchers = IdVec::<SpanId, Maybe<SpanId>>::zeroed(part.spans.len());
    for launch in edges.iter().filter(|edge| edge.kind == EdgeKind::Launch) {
        launchers[launch.to] = launch.from.into();
    }
    let unlaunched = OnceCell::new();
    let mut processes: BTreeMap<ProcessId, Queues> = BTreeMap::new();
    for track in part.tracks.of_kind(TrackKind::Stream) {
        let work = part.tracks.spans(track);
        let calls = launchers[work.clone()].to_vec();
        let first_launched = work.start + calls.iter().take_while(|call| call.is_none()).count();
        let launch_time = |(work, call): (SpanId, &Maybe<SpanId>)| match call.get() {
            Some(call) => part.spans.start[call],
            None => {
                unlaunched.get_or_init(|| Unlaunched::of(part)).latest_launch(work, work < first_launched)
            }
        };
        let mut launched: Vec<i64> = work.clone().zip(&calls).map(launch_time).collect();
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

/// Tells by when work was launched whose call is not in the file.
struct Unlaunched<'a> {
    part: &'a Part,
    ids: FxHashMap<SpanId, i64>,
    /// The process, id and start of each call, in order.
    calls: Vec<(ProcessId, i64, i64)>,
}

impl<'a> Unlaunched<'a> {
    fn of(part: &'a Part) -> Self {
        let mut ids = FxHashMap::default();
        let mut calls = Vec::new();
        for row in part.facts.correlations.rows() {
            if part.kind_of(row.span) == Kind::Api {
                calls.push((
                    part.process_id(part.tracks.containing(row.span)),
                    row.id,
                    part.spans.start[row.span],
                ));
            } else {
                ids.insert(row.span, row.id);
            }
        }
        calls.sort_unstable();
        Unlaunched { part, ids, calls }
    }

    /// Ids count up from call to call. Without one, what leads its stream is taken to be from before the capture.
    fn latest_launch(&self, work: SpanId, leads_stream: bool) -> i64 {
        let process = self.part.process_id(self.part.tracks.containing(work));
        let start = self.part.spans.start[work];
        let Some(&id) = self.ids.get(&work) else { return if leads_stream { BEFORE_CAPTURE } else { start } };
        let (earlier, later) =
            self.calls.split_at(self.calls.partition_point(|&(owner, own, _)| (owner, own) < (process, id)));
        match later.first() {
            _ if earlier.last().is_none_or(|&(owner, ..)| owner != process) && leads_stream => BEFORE_CAPTURE,
            Some(&(owner, own, next_call)) if owner == process && own > id => start.min(next_call - 1),
            _ => start,
        }
    }
}
