//! Host calls that waited for the device, and streams that waited for each other.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{by_label, edge};
use crate::state::builder::SyncRecord;
use crate::state::part::Edge;
use crate::state::{EdgeKind, Kind, Part, TrackKind};

/// Device times are converted to the host's clock, so work may seem to end just after the call that awaited it.
const CLOCK_ERROR_NS: i64 = 5_000;
/// Work that starts this long after it could have was held up by something else...
const LAUNCH_LATENCY_NS: i64 = 30_000;
/// ...which is taken to be work on another stream, if that ended at most this long before.
const WAKE_LATENCY_NS: i64 = 100_000;
/// An asynchronous copy call that lasts longer has blocked, as it does for pageable memory.
const BLOCKED_COPY_NS: i64 = 100_000;

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    AwaitsDevice,
    /// Waits for the device only sometimes.
    Frees,
    AwaitsStream,
    AwaitsEvent,
    StreamAwaitsEvent,
    Copies {
        is_async: bool,
    },
    Other,
}

fn meaning(name: &str, kind: Kind) -> Meaning {
    let name = ["cuda", "hip", "cu"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .filter(|_| kind == Kind::Api);
    match name.and_then(|name| name.split('_').next()).unwrap_or_default() {
        "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" => Meaning::AwaitsDevice,
        "Free" | "MemFree" | "FreeHost" | "HostFree" => Meaning::Frees,
        "StreamSynchronize" => Meaning::AwaitsStream,
        "EventSynchronize" => Meaning::AwaitsEvent,
        "StreamWaitEvent" => Meaning::StreamAwaitsEvent,
        call if call.starts_with("Memcpy") => Meaning::Copies { is_async: call.ends_with("Async") },
        _ => Meaning::Other,
    }
}

struct Stream {
    group: u32,
    id: i64,
    first_row: usize,
    /// For each piece of work: the call that launched it, and a time by which it had been launched.
    calls: Vec<Option<u32>>,
    launched: Vec<i64>,
}

impl Stream {
    fn last_launched_before(&self, time: i64) -> Option<usize> {
        self.launched
            .partition_point(|&launched| launched < time)
            .checked_sub(1)
            .map(|index| self.first_row + index)
    }

    /// Of the work that was launched before `time`, the last that had ended by `deadline`.
    fn last_done(&self, part: &Part, time: i64, deadline: i64) -> Option<usize> {
        let ends = &part.spans.end[self.first_row..=self.last_launched_before(time)?];
        ends.partition_point(|&end| end <= deadline)
            .checked_sub(1)
            .map(|index| self.first_row + index)
            .filter(|&row| part.spans.end[row] <= deadline)
    }
}

fn process_of(part: &Part, track: usize) -> u32 {
    part.groups.process[part.tracks.group[track] as usize]
}

/// By process.
fn streams(part: &Part) -> FxHashMap<u32, Vec<Stream>> {
    let mut launchers = FxHashMap::with_capacity_and_hasher(part.edges.len(), Default::default());
    launchers.extend(
        part.edges
            .rows()
            .filter(|edge| edge.kind == EdgeKind::Launch as u8)
            .map(|edge| (edge.to as usize, edge.from)),
    );
    let mut streams: FxHashMap<u32, Vec<Stream>> = FxHashMap::default();
    for track in (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Stream as u8) {
        let rows = part.tracks.spans(track);
        let calls: Vec<Option<u32>> = rows.clone().map(|row| launchers.get(&row).copied()).collect();
        let mut launched: Vec<i64> = rows
            .clone()
            .zip(&calls)
            .map(|(row, call)| part.spans.start[call.map_or(row, |call| call as usize)])
            .collect();
        // A stream runs its work in the order of launch, so nothing was launched after what follows it.
        launched.iter_mut().rfold(i64::MAX, |next, time| {
            *time = next.min(*time);
            *time
        });
        let stream = Stream {
            group: part.tracks.group[track],
            id: part.tracks.id[track],
            first_row: rows.start,
            calls,
            launched,
        };
        streams.entry(process_of(part, track)).or_default().push(stream);
    }
    streams
}

/// For each label, whether such a call does nothing but wait.
pub fn blocking_labels(part: &Part) -> Vec<bool> {
    by_label(part, |name, kind| {
        matches!(meaning(name, kind), Meaning::AwaitsDevice | Meaning::AwaitsStream | Meaning::AwaitsEvent)
    })
}

pub fn edges(part: &Part, records: &[SyncRecord]) -> Vec<Edge> {
    let streams = streams(part);
    let meanings = by_label(part, meaning);
    let records: FxHashMap<usize, &SyncRecord> =
        records.iter().map(|record| (record.call as usize, record)).collect();
    let launchers: std::cell::LazyCell<FxHashSet<u32>, _> = std::cell::LazyCell::new(|| {
        streams.values().flatten().flat_map(|stream| stream.calls.iter().flatten().copied()).collect()
    });
    let mut finder = Finder { part, meanings: &meanings, streams: &[], edges: Vec::new() };
    for track in (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Thread as u8) {
        let Some(of_process) = streams.get(&process_of(part, track)) else { continue };
        finder.streams = of_process;
        let labels = part.tracks.spans(track).zip(&part.spans.label[part.tracks.spans(track)]);
        let waits = |&(call, &label): &(usize, &u32)| match meanings[label as usize] {
            // A blocking copy that is not in the trace still waited for the work before it.
            Meaning::Copies { is_async } => !is_async && !launchers.contains(&(call as u32)),
            meaning => meaning != Meaning::Other,
        };
        for (call, &label) in labels.filter(waits) {
            finder.explain_call(call, meanings[label as usize], records.get(&call).copied());
        }
    }
    let mut explained: Vec<u32> = finder.edges.iter().map(|edge| edge.to).collect();
    explained.sort_unstable();
    let mut processes: Vec<_> = streams.iter().collect();
    processes.sort_by_key(|process| process.0);
    for (_, of_process) in processes {
        finder.streams = of_process;
        for stream in of_process {
            for index in 0..stream.calls.len() {
                finder.explain_copy_call(stream, index);
                if of_process.len() > 1
                    && explained.binary_search(&((stream.first_row + index) as u32)).is_err()
                {
                    finder.explain_late_start(stream, index);
                }
            }
        }
    }
    finder.edges
}

struct Finder<'a> {
    part: &'a Part,
    meanings: &'a [Meaning],
    /// Those of the process at hand.
    streams: &'a [Stream],
    edges: Vec<Edge>,
}

impl<'a> Finder<'a> {
    /// A call stops waiting when the work ends; what is left of it is its own time.
    fn add_sync(&mut self, work: usize, call: usize, is_inferred: bool) {
        let (spans, tracks) = (&self.part.spans, &self.part.tracks);
        // By the device's clock, the last short pieces of work may start only after the call has returned.
        let mut earlier = (tracks.spans(tracks.containing(work)).start..=work).rev();
        let Some(work) = earlier.find(|&work| spans.start[work] < spans.end[call]) else { return };
        let leaves = spans.end[work].min(spans.end[call]).max(spans.start[work]);
        self.edges.push(edge(
            EdgeKind::Sync,
            (work, leaves),
            (call, leaves.clamp(spans.start[call], spans.end[call])),
            is_inferred,
        ));
    }

    /// The stream of that id, on the record's own device if there are several.
    fn stream(&self, id: Option<i64>, record: &SyncRecord) -> Option<&'a Stream> {
        let group = self.part.tracks.group[self.part.tracks.containing(record.overlay as usize)];
        self.streams.iter().filter(|stream| Some(stream.id) == id).max_by_key(|stream| stream.group == group)
    }

    fn explain_call(&mut self, call: usize, meaning: Meaning, record: Option<&SyncRecord>) {
        let (part, streams) = (self.part, self.streams);
        let (start, end) = (part.spans.start[call], part.spans.end[call]);
        let own_stream = record.and_then(|record| {
            self.stream(Some(part.tracks.id[part.tracks.containing(record.overlay as usize)]), record)
        });
        // The event stands for what its stream had been given when it was recorded.
        let event = record.and_then(|record| {
            Some((self.stream(record.event_stream, record)?, part.spans.start[record.event_call? as usize]))
        });
        let event_work = event.map(|(stream, recorded)| stream.last_launched_before(recorded));
        let ended_meanwhile = || {
            let done =
                streams.iter().filter_map(|stream| stream.last_done(part, start, end + CLOCK_ERROR_NS));
            done.max_by_key(|&work| part.spans.end[work]).filter(|&work| part.spans.end[work] > start)
        };
        let outstanding = || streams.iter().filter_map(|stream| stream.last_launched_before(start));
        let is_done = |work: &usize| part.spans.end[*work] <= end + CLOCK_ERROR_NS;
        match (meaning, own_stream, event_work) {
            (Meaning::AwaitsDevice, ..) => {
                let done = streams.iter().filter_map(|stream| {
                    stream.last_launched_before(start).filter(|&work| part.spans.start[work] <= end)
                });
                done.filter(|&work| part.spans.end[work] <= end + WAKE_LATENCY_NS)
                    .for_each(|work| self.add_sync(work, call, false));
            }
            (Meaning::AwaitsStream, Some(stream), _) => stream
                .last_launched_before(start)
                .into_iter()
                .for_each(|work| self.add_sync(work, call, false)),
            (Meaning::AwaitsEvent, _, Some(work)) => {
                work.into_iter().for_each(|work| self.add_sync(work, call, false))
            }
            (Meaning::StreamAwaitsEvent, Some(stream), Some(Some(work))) => {
                let next = stream.launched.partition_point(|&launched| launched < start);
                if next < stream.launched.len()
                    && !(stream.first_row..stream.first_row + stream.launched.len()).contains(&work)
                {
                    let held = stream.first_row + next;
                    let leaves = part.spans.end[work].min(part.spans.start[held]).max(part.spans.start[work]);
                    self.edges.push(edge(
                        EdgeKind::Event,
                        (work, leaves),
                        (held, part.spans.start[held]),
                        false,
                    ));
                }
            }
            (Meaning::StreamAwaitsEvent, ..) => {}
            (Meaning::Frees, ..) if !outstanding().all(|work| is_done(&work)) => {}
            _ => ended_meanwhile().into_iter().for_each(|work| self.add_sync(work, call, true)),
        }
    }

    fn explain_copy_call(&mut self, stream: &Stream, index: usize) {
        let (spans, copy) = (&self.part.spans, stream.first_row + index);
        let Some(call) = stream.calls[index].map(|call| call as usize) else { return };
        if let Meaning::Copies { is_async } = self.meanings[spans.label[call] as usize]
            && (spans.start[call]..spans.end[call]).contains(&spans.start[copy])
            && (!is_async || spans.duration(call) > BLOCKED_COPY_NS)
        {
            self.add_sync(copy, call, is_async);
        }
    }

    /// Without records of events, and within graphs, a wait for another stream shows only in the timing.
    fn explain_late_start(&mut self, stream: &Stream, index: usize) {
        let (part, held, call) = (self.part, stream.first_row + index, stream.calls[index]);
        let start = part.spans.start[held];
        // A copy call blocks until its turn comes, so the copy could have started with the call.
        let launch_end =
            call.map(|call| call as usize).map(|call| match self.meanings[part.spans.label[call] as usize] {
                Meaning::Copies { .. } if part.spans.end[call] > start => part.spans.start[call],
                _ => part.spans.end[call].min(start),
            });
        let Some(could_start) =
            launch_end.max((index > 0).then(|| part.spans.end[held - 1])).filter(|&time| time < start)
        else {
            return;
        };
        let is_in_graph = call.is_some_and(|call| part.name_of(call as usize).contains("GraphLaunch"));
        if !is_in_graph && start - could_start <= LAUNCH_LATENCY_NS {
            return;
        }
        let others = self.streams.iter().filter(|other| other.first_row != stream.first_row);
        let done = others.filter_map(|other| other.last_done(part, stream.launched[index] + 1, start));
        let cause = done.max_by_key(|&work| part.spans.end[work]);
        if let Some(work) =
            cause.filter(|&work| part.spans.end[work] > could_start.max(start - WAKE_LATENCY_NS))
        {
            self.edges.push(edge(EdgeKind::Event, (work, part.spans.end[work]), (held, start), true));
        }
    }
}
