//! What an event stands for: the work that its stream had been given when it was recorded, and the events that the
//! stream had been told to wait for. So a wait passes through a stream that runs nothing in between.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::launches::SyncRecord;
use super::queues::{Queues, Stream};
use crate::state::{Part, SpanId};

/// It bounds the work where a stream waits for very many others. Those that end last are kept.
const MOST_AWAITED: usize = 32;

/// From `since` on, and until it is given more work, a stream has to wait for this work of other streams.
struct Awaiting {
    since: i64,
    work: Vec<SpanId>,
}

/// A stream that has no work is known only by its id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct StreamKey {
    id: i64,
    first_work: Option<SpanId>,
}

/// Those of one process.
pub struct Events<'a> {
    part: &'a Part,
    queues: &'a Queues,
    /// In order of time.
    awaiting: FxHashMap<StreamKey, Vec<Awaiting>>,
}

impl<'a> Events<'a> {
    /// `waits` are the process's calls that make a stream wait.
    pub fn of(part: &'a Part, queues: &'a Queues, mut waits: Vec<(SpanId, &SyncRecord)>) -> Self {
        waits.sort_by_key(|&(call, _)| (part.spans.start[call], call));
        let mut events = Events { part, queues, awaiting: FxHashMap::default() };
        for (call, record) in waits {
            events.add_wait(record, part.spans.start[call]);
        }
        events
    }

    fn add_wait(&mut self, record: &SyncRecord, since: i64) {
        let Part { spans, tracks, .. } = self.part;
        let id = self.own_id(record);
        let mut work = self.before_event(record).unwrap_or_default();
        work.extend(self.awaited_by(id, record, since));
        // The last piece of work on a stream stands for all before it.
        work.sort_unstable_by_key(|&work| Reverse(work));
        work.dedup_by_key(|work| tracks.containing(*work));
        work.sort_by_key(|&work| Reverse(spans.end[work]));
        work.truncate(MOST_AWAITED);
        self.awaiting.entry(self.key(id, record)).or_default().push(Awaiting { since, work });
    }

    fn own_id(&self, record: &SyncRecord) -> i64 {
        self.part.tracks.id[self.part.tracks.containing(record.overlay)]
    }

    /// The stream of that id, on the record's own device if there are several.
    fn stream(&self, id: i64, record: &SyncRecord) -> Option<&'a Stream> {
        let group = self.part.tracks.group[self.part.tracks.containing(record.overlay)];
        self.queues.with_id(id).max_by_key(|stream| stream.group == group)
    }

    fn key(&self, id: i64, record: &SyncRecord) -> StreamKey {
        StreamKey { id, first_work: self.stream(id, record).map(|stream| stream.work.start) }
    }

    /// The stream that a record is about.
    pub fn own_stream(&self, record: &SyncRecord) -> Option<&'a Stream> {
        self.stream(self.own_id(record), record)
    }

    /// The work that a record's event stands for. `None` if nothing is known of the event or of its stream.
    pub fn before_event(&self, record: &SyncRecord) -> Option<Vec<SpanId>> {
        let id = record.event_stream?;
        let time = self.part.spans.start[record.event_call?];
        let mut work = self.awaited_by(id, record, time).to_vec();
        match self.stream(id, record) {
            Some(stream) => work.extend(stream.launched_before(time).last()),
            None if work.is_empty() => return None,
            None => {}
        }
        Some(work)
    }

    /// What a stream had been told to wait for by `time`, since it was last given work.
    fn awaited_by(&self, id: i64, record: &SyncRecord, time: i64) -> &[SpanId] {
        let all = self.awaiting.get(&self.key(id, record)).map_or(&[][..], Vec::as_slice);
        let Some(latest) = all[..all.partition_point(|it| it.since <= time)].last() else { return &[] };
        let has_later_work = self.stream(id, record).is_some_and(|stream| {
            stream.launched_before(latest.since).end < stream.launched_before(time).end
        });
        if has_later_work { &[] } else { &latest.work }
    }
}
