//! Host calls that waited for the device, and streams that waited for each other.

use rustc_hash::FxHashMap;

use super::calls::{Meaning, meaning};
use super::queues::{Queues, Stream, process_of, queues};
use super::{by_label, edge};
use crate::state::builder::SyncRecord;
use crate::state::part::Edge;
use crate::state::{EdgeKind, Part, TrackKind};

/// Device times are converted to the host's clock, so work may seem to end just after the call that awaited it.
const CLOCK_ERROR_NS: i64 = 5_000;
/// Work that starts this long after it could have was held up by something else...
const LAUNCH_LATENCY_NS: i64 = 30_000;
/// ...which is taken to be work on another stream, if that ended at most this long before.
const WAKE_LATENCY_NS: i64 = 100_000;
/// An asynchronous copy call that lasts longer has blocked, as it does for pageable memory.
const BLOCKED_COPY_NS: i64 = 100_000;
/// A launch call that lasts longer, with that much work ahead of it on its stream, waited for room in the queue.
const BLOCKED_LAUNCH_NS: i64 = 30_000;
const LONG_QUEUE: usize = 128;

pub fn edges(part: &Part, records: &[SyncRecord]) -> Vec<Edge> {
    let processes = queues(part);
    let none = Queues::default();
    let meanings = by_label(part, meaning);
    let has_polls = meanings.contains(&Meaning::Polls);
    let records: FxHashMap<usize, &SyncRecord> =
        records.iter().map(|record| (record.call as usize, record)).collect();
    let mut is_launcher = vec![false; if processes.is_empty() { 0 } else { part.spans.len() }];
    for stream in processes.values().flat_map(|queues| &queues.streams) {
        stream.calls.iter().flatten().for_each(|&call| is_launcher[call as usize] = true);
    }
    let mut finder =
        Finder { part, meanings: &meanings, queues: &none, awaited_until: i64::MIN, edges: Vec::new() };
    for track in (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Thread as u8) {
        let Some(of_process) = processes.get(&process_of(part, track)) else { continue };
        finder.queues = of_process;
        finder.awaited_until = i64::MIN;
        let labels = part.tracks.spans(track).zip(&part.spans.label[part.tracks.spans(track)]);
        let waits = |&(call, &label): &(usize, &u32)| match meanings[label as usize] {
            // A blocking copy that is not in the trace still waited for the work before it.
            Meaning::Copies { is_async } => !is_async && !is_launcher[call],
            meaning => !matches!(meaning, Meaning::Other | Meaning::Polls),
        };
        // A watchdog polls too, but nothing waits for it.
        let launches = std::cell::LazyCell::new(|| part.tracks.spans(track).any(|call| is_launcher[call]));
        if has_polls {
            let mut next = part.tracks.spans(track).start;
            let polls = |label: &u32| meanings[*label as usize] == Meaning::Polls;
            for alike in part.spans.label[part.tracks.spans(track)].chunk_by(|a, b| polls(a) && polls(b)) {
                next += alike.len();
                if alike.len() > 2 && *launches {
                    finder.explain_last_poll(next - 1);
                }
            }
        }
        for (call, &label) in labels.filter(waits) {
            finder.explain_call(call, meanings[label as usize], records.get(&call).copied());
        }
    }
    let mut explained: Vec<u32> = finder.edges.iter().map(|edge| edge.to).collect();
    explained.sort_unstable();
    let mut processes: Vec<_> = processes.iter().collect();
    processes.sort_by_key(|process| process.0);
    for (_, of_process) in processes {
        finder.queues = of_process;
        for stream in &of_process.streams {
            for index in 0..stream.calls.len() {
                finder.explain_copy_call(stream, index);
                finder.explain_blocked_launch(stream, index);
                if of_process.streams.len() > 1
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
    queues: &'a Queues,
    /// The thread at hand has waited for all work that had ended by then.
    awaited_until: i64,
    edges: Vec<Edge>,
}

impl<'a> Finder<'a> {
    /// A call stops waiting when the work ends; what is left of it is its own time.
    fn add_sync(&mut self, work: usize, call: usize, is_inferred: bool) {
        let spans = &self.part.spans;
        let tracks = &self.part.tracks;
        // By the device's clock, the last short pieces of work may start only after the call has returned.
        let mut earlier = (tracks.spans(tracks.containing(work)).start..=work).rev();
        let Some(work) = earlier.find(|&work| spans.start[work] < spans.end[call]) else { return };
        let leaves = spans.end[work].min(spans.end[call]).max(spans.start[work]);
        // Work that ended before the call held up nothing before it, unless that was polling.
        let was_done =
            leaves < spans.start[call] && self.meanings[spans.label[call] as usize] != Meaning::Polls;
        let arrives = leaves.max(spans.start[call].saturating_add(was_done.into())).min(spans.end[call]);
        self.edges.push(edge(EdgeKind::Sync, (work, leaves), (call, arrives), is_inferred));
    }

    /// The default stream waits for the others too, which no record says. The call then outlasts what is recorded.
    fn add_recorded_sync(&mut self, recorded: Option<usize>, call: usize, ended_meanwhile: Option<usize>) {
        let spans = &self.part.spans;
        recorded.into_iter().for_each(|work| self.add_sync(work, call, false));
        let explained_until = recorded.map_or(i64::MIN, |work| spans.end[work]).max(spans.start[call]);
        if spans.end[call] - explained_until > WAKE_LATENCY_NS
            && let Some(work) =
                ended_meanwhile.filter(|&work| spans.end[call] - spans.end[work] <= WAKE_LATENCY_NS)
        {
            self.add_sync(work, call, true);
        }
    }

    /// Of the work that was launched before `launched`, the last to end between two times.
    fn ended_between(&self, from: i64, to: i64, launched: i64) -> Option<usize> {
        let part = self.part;
        let streams = self.queues.active(part, from, to + CLOCK_ERROR_NS);
        let done = streams.filter_map(|stream| stream.last_done(part, launched, to + CLOCK_ERROR_NS));
        done.max_by_key(|&work| part.spans.end[work]).filter(|&work| part.spans.end[work] > from)
    }

    /// A thread stops polling because work has ended since it last asked.
    fn explain_last_poll(&mut self, call: usize) {
        let asked_before = self.part.spans.start[call - 1];
        let work = self.ended_between(asked_before, self.part.spans.end[call], asked_before);
        work.into_iter().for_each(|work| self.add_sync(work, call, true));
    }

    fn explain_blocked_launch(&mut self, stream: &Stream, index: usize) {
        let spans = &self.part.spans;
        let Some(call) = stream.calls[index].map(|call| call as usize) else { return };
        if index > LONG_QUEUE
            && stream.calls[index - 1] != stream.calls[index]
            && spans.end[stream.first_row + index - LONG_QUEUE] > spans.end[call]
            && spans.duration(call) > BLOCKED_LAUNCH_NS
            && let Some(work) = self.ended_between(spans.start[call], spans.end[call], spans.start[call])
        {
            self.add_sync(work, call, true);
        }
    }

    /// The stream of that id, on the record's own device if there are several.
    fn stream(&self, id: Option<i64>, record: &SyncRecord) -> Option<&'a Stream> {
        let group = self.part.tracks.group[self.part.tracks.containing(record.overlay as usize)];
        self.queues.with_id(id?).max_by_key(|stream| stream.group == group)
    }

    fn explain_call(&mut self, call: usize, meaning: Meaning, record: Option<&SyncRecord>) {
        let part = self.part;
        let queues = self.queues;
        let start = part.spans.start[call];
        let end = part.spans.end[call];
        let own_stream = record.and_then(|record| {
            self.stream(Some(part.tracks.id[part.tracks.containing(record.overlay as usize)]), record)
        });
        // The event stands for what its stream had been given when it was recorded.
        let event = record.and_then(|record| {
            Some((self.stream(record.event_stream, record)?, part.spans.start[record.event_call? as usize]))
        });
        let event_work = event.map(|(stream, recorded)| stream.last_launched_before(recorded));
        let is_on_host = meaning != Meaning::StreamAwaitsEvent;
        let ended_meanwhile = is_on_host.then(|| self.ended_between(start, end, start)).flatten();
        let outstanding =
            || queues.active(part, end, i64::MAX).filter_map(|stream| stream.last_launched_before(start));
        let is_done = |work: &usize| part.spans.end[*work] <= end + CLOCK_ERROR_NS;
        match (meaning, own_stream, event_work) {
            (Meaning::AwaitsDevice, ..) => {
                let since = std::mem::replace(&mut self.awaited_until, start);
                let done = queues.active(part, since, end + WAKE_LATENCY_NS).filter_map(|stream| {
                    stream.last_launched_before(start).filter(|&work| part.spans.start[work] <= end)
                });
                done.filter(|&work| part.spans.end[work] <= end + WAKE_LATENCY_NS)
                    .for_each(|work| self.add_sync(work, call, false));
            }
            (Meaning::AwaitsStream, Some(stream), _) => {
                self.add_recorded_sync(stream.last_launched_before(start), call, ended_meanwhile)
            }
            (Meaning::AwaitsEvent, _, Some(work)) => self.add_recorded_sync(work, call, ended_meanwhile),
            // It did not block, but it would if the work that was launched last took longer.
            (Meaning::AwaitsStream, None, _) if ended_meanwhile.is_none() => {
                let work = queues.last_launched_before(start).filter(is_done);
                work.into_iter().for_each(|work| self.add_sync(work, call, true));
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
            (Meaning::Frees, ..)
                if ended_meanwhile.is_none() || !outstanding().all(|work| is_done(&work)) => {}
            _ => ended_meanwhile.into_iter().for_each(|work| self.add_sync(work, call, true)),
        }
    }

    fn explain_copy_call(&mut self, stream: &Stream, index: usize) {
        let spans = &self.part.spans;
        let copy = stream.first_row + index;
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
        let part = self.part;
        let held = stream.first_row + index;
        let call = stream.calls[index];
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
        let earliest = could_start.max(start - WAKE_LATENCY_NS);
        let others =
            self.queues.active(part, earliest, start).filter(|other| other.first_row != stream.first_row);
        let done = others.filter_map(|other| other.last_done(part, stream.launched[index] + 1, start));
        let cause = done.max_by_key(|&work| part.spans.end[work]);
        if let Some(work) = cause.filter(|&work| part.spans.end[work] > earliest) {
            self.edges.push(edge(EdgeKind::Event, (work, part.spans.end[work]), (held, start), true));
        }
    }
}
