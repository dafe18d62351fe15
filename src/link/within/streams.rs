//! Host calls that waited for the device, and streams that waited for each other.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::events::Events;
use super::launches::{SyncRecord, SyncRecords};
use super::queues::{Queues, Stream, queues};
use super::{Evidence, Moment, edge};
use crate::state::tables::Edge;
use crate::state::{
    Awaited, EdgeKind, GroupId, IdRange, IdVec, Kind, LabelId, Launched, Part, Role, SpanId, TIME_LIMIT,
    TrackKind,
};
use crate::thresholds::{
    BLOCKED_COPY_NS, BLOCKED_LAUNCH_NS, DEVICE_CLOCK_ERROR_NS, LAUNCH_LATENCY_NS, LONG_QUEUE,
    LONGEST_RETURN_NS, LONGEST_START_NS, STREAM_WAKE_NS,
};

/// `known` are the edges so far, with the launches among them.
pub fn edges(part: &Part, known: &[Edge], records: &SyncRecords) -> Vec<Edge> {
    let processes = queues(part, known);
    let Some(queues) = processes.values().next() else { return Vec::new() };
    let mut is_launcher = IdVec::<SpanId, bool>::zeroed(part.spans.len());
    for stream in processes.values().flat_map(|queues| &queues.streams) {
        for call in stream.work.clone().filter_map(|work| stream.call_of(work)) {
            is_launcher[call] = true;
            is_launcher[outermost_copy_call(part, call)] = true;
        }
    }
    let mut finder = Finder { part, queues, awaited_until: FxHashMap::default(), edges: Vec::new() };
    let has_polls = part.has_role(|role| role == Role::Poll);
    let mut waits = FxHashMap::<_, Vec<_>>::default();
    for (&call, record) in records.iter().filter(|&(&call, _)| part.role_of(call) == Role::StreamWait) {
        waits.entry(part.process_id(part.tracks.containing(call))).or_default().push((call, record));
    }
    let events_of =
        |(&process, queues)| (process, Events::of(part, queues, waits.remove(&process).unwrap_or_default()));
    let events = BTreeMap::from_iter(processes.iter().map(events_of));
    for track in part.tracks.of_kind(TrackKind::Thread) {
        let Some(of_process) = processes.get(&part.process_id(track)) else { continue };
        finder.queues = of_process;
        finder.awaited_until.clear();
        let calls = part.tracks.spans(track);
        // A watchdog polls too, but nothing waits for it.
        if has_polls && is_launcher[calls.clone()].contains(&true) {
            finder.explain_polls(calls.clone());
        }
        for call in calls {
            let may_wait = match part.role_of(call) {
                // A blocking copy that is not in the trace still waited for the work before it.
                Role::CopyCall { is_async } => !is_async && !is_launcher[call],
                role => matches!(role, Role::Blocking(_) | Role::Free | Role::StreamWait),
            };
            if may_wait {
                finder.explain_call(call, records.get(&call), &events[&part.process_id(track)]);
            }
        }
    }
    let mut explained: Vec<SpanId> = finder.edges.iter().map(|edge| edge.to).collect();
    explained.sort_unstable();
    for of_process in processes.values() {
        finder.queues = of_process;
        for stream in &of_process.streams {
            for work in stream.work.clone() {
                finder.explain_copy_call(stream, work);
                finder.explain_blocked_launch(stream, work);
                if of_process.streams.len() > 1 && explained.binary_search(&work).is_err() {
                    finder.explain_late_start(stream, work);
                }
            }
        }
    }
    finder.edges
}

/// Where the driver is traced too, a copy carries the id of the driver's call inside the one that the program made.
fn outermost_copy_call(part: &Part, call: SpanId) -> SpanId {
    let calls = part.spans.lineage(call).take_while(|&outer| part.kind_of(outer) == Kind::Api);
    calls.filter(|&outer| matches!(part.role_of(outer), Role::CopyCall { .. })).last().unwrap_or(call)
}

struct Finder<'a> {
    part: &'a Part,
    /// Those of the process at hand.
    queues: &'a Queues,
    /// By device: the thread at hand has waited for all work that had ended by then.
    awaited_until: FxHashMap<GroupId, i64>,
    edges: Vec<Edge>,
}

impl<'a> Finder<'a> {
    /// A call stops waiting when the work ends; what is left of it is its own time.
    fn add_sync(&mut self, work: Option<SpanId>, call: SpanId, evidence: Evidence) {
        let Some(work) = work else { return };
        let Part { spans, tracks, .. } = self.part;
        // By the device's clock, the last short pieces of work may start only after the call has returned.
        let earlier = IdRange::new(tracks.spans(tracks.containing(work)).start, work + 1);
        let Some(work) = earlier.rev().find(|&work| spans.start[work] < spans.end[call]) else { return };
        let leaves = spans.end[work].min(spans.end[call]).max(spans.start[work]);
        // Work that ended before the call held up nothing before it, unless that was polling.
        let was_done = leaves < spans.start[call] && self.part.role_of(call) != Role::Poll;
        let arrives = leaves.max(spans.start[call].saturating_add(was_done.into())).min(spans.end[call]);
        let from = Moment { span: work, time: leaves };
        self.edges.push(edge(EdgeKind::Sync, from, Moment { span: call, time: arrives }, evidence));
    }

    /// The default stream waits for the others too, which no record says. The call then outlasts what is recorded.
    fn add_recorded_sync(&mut self, recorded: &[SpanId], call: SpanId, ended_meanwhile: Option<SpanId>) {
        let spans = &self.part.spans;
        let mut explained_until = spans.start[call];
        for &work in recorded {
            self.add_sync(Some(work), call, Evidence::Recorded);
            explained_until = explained_until.max(spans.end[work]);
        }
        if spans.end[call] - explained_until > STREAM_WAKE_NS {
            let woke_it = ended_meanwhile.filter(|&work| spans.end[call] - spans.end[work] <= STREAM_WAKE_NS);
            self.add_sync(woke_it, call, Evidence::Inferred);
        }
    }

    /// Of the work that was launched before `from`, the last to end between two times.
    fn ended_between(&self, from: i64, to: i64) -> Option<SpanId> {
        let part = self.part;
        let streams = self.queues.active(part, from, to + DEVICE_CLOCK_ERROR_NS);
        let done = streams.filter_map(|stream| stream.last_done(part, from, to + DEVICE_CLOCK_ERROR_NS));
        done.max_by_key(|&work| part.spans.end[work]).filter(|&work| part.spans.end[work] > from)
    }

    /// A thread that asked three times or more stops polling because work has ended since it last asked.
    fn explain_polls(&mut self, calls: IdRange<SpanId>) {
        let part = self.part;
        let is_poll = |&label: &LabelId| part.meanings[label].role == Role::Poll;
        let mut next = calls.start;
        for alike in part.spans.label[calls].chunk_by(|a, b| is_poll(a) && is_poll(b)) {
            next = next + alike.len();
            if alike.len() > 2 {
                let last = next - 1;
                let work = self.ended_between(part.spans.start[last - 1], part.spans.end[last]);
                self.add_sync(work, last, Evidence::Inferred);
            }
        }
    }

    fn explain_blocked_launch(&mut self, stream: &Stream, work: SpanId) {
        let spans = &self.part.spans;
        let Some(call) = stream.call_of(work) else { return };
        if stream.ahead_of(work, LONG_QUEUE + 1).is_some()
            && stream.call_of(work - 1) != Some(call)
            && spans.end[work - LONG_QUEUE] > spans.end[call]
            && spans.duration(call) > BLOCKED_LAUNCH_NS
        {
            self.add_sync(self.ended_between(spans.start[call], spans.end[call]), call, Evidence::Inferred);
        }
    }

    fn explain_call(&mut self, call: SpanId, record: Option<&SyncRecord>, events: &Events<'a>) {
        let part = self.part;
        let queues = self.queues;
        let start = part.spans.start[call];
        let end = part.spans.end[call];
        let role = part.role_of(call);
        let own_stream = record.and_then(|record| events.own_stream(record));
        let before_event = record.and_then(|record| events.before_event(record));
        if role == Role::StreamWait {
            if let Some((stream, awaited)) = own_stream.zip(before_event) {
                for work in awaited {
                    self.add_stream_wait(stream, work, start);
                }
            }
            return;
        }
        let ended_meanwhile = self.ended_between(start, end);
        let is_done = |work: SpanId| part.spans.end[work] <= end + DEVICE_CLOCK_ERROR_NS;
        let last_launched = |stream: &Stream| stream.launched_before(start).last();
        match (role, own_stream, before_event) {
            (Role::Blocking(Awaited::Device), ..) => self.explain_device_sync(call, record),
            (Role::Blocking(Awaited::Stream), Some(stream), _) => {
                self.add_recorded_sync(last_launched(stream).as_slice(), call, ended_meanwhile)
            }
            (Role::Blocking(Awaited::Event), _, Some(work)) => {
                self.add_recorded_sync(&work, call, ended_meanwhile)
            }
            // It did not block, but it would if the work that was launched last took longer.
            (Role::Blocking(Awaited::Stream), None, _) if ended_meanwhile.is_none() => {
                let work = queues.last_launched_before(start).filter(|&work| is_done(work));
                self.add_sync(work, call, Evidence::Inferred);
            }
            (Role::Free, ..)
                if ended_meanwhile.is_none()
                    || !queues.active(part, end, i64::MAX).filter_map(last_launched).all(is_done) => {}
            _ => self.add_inferred_sync(ended_meanwhile, call),
        }
    }

    fn add_inferred_sync(&mut self, work: Option<SpanId>, call: SpanId) {
        let part = self.part;
        let Some(work) = work else { return };
        if self.queues.stream_of(work).call_of(work).is_none() {
            // Nothing but its end ties it to this thread.
            if part.spans.end[call] - part.spans.end[work]
                > LONGEST_RETURN_NS.min(part.spans.duration(call) / 10).max(STREAM_WAKE_NS)
            {
                return;
            }
            let is_own_copy = matches!(part.role_of(call), Role::CopyCall { .. })
                && part.kind_of(work) == Kind::Copy
                && part.spans.start[work] >= part.spans.start[call];
            if is_own_copy {
                let [from, to] = [call, work].map(|span| Moment::start_of(span, part));
                self.edges.push(edge(EdgeKind::Launch, from, to, Evidence::Inferred));
            }
        }
        self.add_sync(Some(work), call, Evidence::Inferred);
    }

    /// It waits for the streams of one device only.
    fn explain_device_sync(&mut self, call: SpanId, record: Option<&SyncRecord>) {
        let part = self.part;
        let start = part.spans.start[call];
        let end = part.spans.end[call];
        let Some((device, evidence)) = self.awaited_device(start, end, record) else { return };
        let since = self.awaited_until.insert(device, start).unwrap_or(i64::MIN);
        let streams =
            self.queues.active(part, since, end + STREAM_WAKE_NS).filter(|stream| stream.group == device);
        for work in streams.filter_map(|stream| stream.launched_before(start).last()) {
            if part.spans.start[work] <= end + DEVICE_CLOCK_ERROR_NS
                && part.spans.end[work] <= end + STREAM_WAKE_NS
            {
                self.add_sync(Some(work), call, evidence);
            }
        }
    }

    /// Of several, it is one whose work was done when the call returned: the recorded one, or else the last to be done.
    fn awaited_device(
        &self,
        start: i64,
        end: i64,
        record: Option<&SyncRecord>,
    ) -> Option<(GroupId, Evidence)> {
        let Part { spans, tracks, .. } = self.part;
        if !self.queues.has_several_devices() {
            return Some((self.queues.streams.first()?.group, Evidence::Recorded));
        }
        let done_at = |streams: &[Stream]| {
            let last_launched = streams.iter().filter_map(|stream| stream.launched_before(start).last());
            Some((last_launched.map(|work| spans.end[work]).max()?, streams[0].group))
        };
        let devices = self.queues.streams.chunk_by(|a, b| a.group == b.group).filter_map(done_at);
        let done = Vec::from_iter(devices.filter(|&(time, _)| time <= end + DEVICE_CLOCK_ERROR_NS));
        let &(last_time, last) = done.iter().max()?;
        let recorded = record.map(|record| tracks.group[tracks.containing(record.overlay)]);
        // Some exports name device 0 in every record, so one that leaves the wait unexplained is not believed.
        let is_credible = |time: i64| last_time <= start.max(time + STREAM_WAKE_NS);
        match done.iter().find(|&&(time, device)| Some(device) == recorded && is_credible(time)) {
            Some(&(_, device)) => Some((device, Evidence::Recorded)),
            None => Some((last, Evidence::Inferred)),
        }
    }

    /// What is launched on `stream` from `time` on waits for `work`.
    fn add_stream_wait(&mut self, stream: &Stream, work: SpanId, time: i64) {
        let spans = &self.part.spans;
        let held = stream.launched_before(time).end;
        if stream.work.contains(held) && !stream.work.contains(work) {
            let from =
                Moment { span: work, time: spans.end[work].min(spans.start[held]).max(spans.start[work]) };
            self.edges.push(edge(
                EdgeKind::Event,
                from,
                Moment::start_of(held, self.part),
                Evidence::Recorded,
            ));
        }
    }

    fn explain_copy_call(&mut self, stream: &Stream, copy: SpanId) {
        let spans = &self.part.spans;
        let Some(call) = stream.call_of(copy).map(|call| outermost_copy_call(self.part, call)) else {
            return;
        };
        let Role::CopyCall { is_async } = self.part.role_of(call) else { return };
        // A call that only queues a copy is as short as a launch, and seldom sees the copy end.
        let outlasts_copy = spans.end[copy] <= spans.end[call] && spans.duration(call) > BLOCKED_LAUNCH_NS;
        let has_blocked = outlasts_copy || spans.duration(call) > BLOCKED_COPY_NS;
        if spans.start[copy] < spans.end[call] {
            if has_blocked || !is_async {
                self.add_sync(
                    Some(copy),
                    call,
                    if is_async { Evidence::Inferred } else { Evidence::Recorded },
                );
            }
        } else if has_blocked {
            // A copy from pageable memory drains the stream, and may return once the data is staged.
            let drained = self.ended_between(spans.start[call], spans.end[call]);
            let is_next = spans.start[copy] - spans.end[call] <= STREAM_WAKE_NS;
            self.add_sync(drained.filter(|_| is_next), call, Evidence::Inferred);
        }
    }

    /// Without records of events, and within graphs, a wait for another stream shows only in the timing.
    fn explain_late_start(&mut self, stream: &Stream, held: SpanId) {
        let part = self.part;
        let call = stream.call_of(held);
        let start = part.spans.start[held];
        // A copy call blocks until its turn comes, so the copy could have started with the call.
        let launch_end = call.map(|call| match part.role_of(call) {
            Role::CopyCall { .. } if part.spans.end[call] > start => part.spans.start[call],
            _ => part.spans.end[call].min(start),
        });
        let stream_free = stream.ahead_of(held, 1).map(|previous| part.spans.end[previous]);
        let could_start = launch_end.max(stream_free).unwrap_or(-TIME_LIMIT);
        if could_start >= start {
            return;
        }
        let is_in_graph = call.is_some_and(|call| part.role_of(call) == Role::Launch(Launched::Graph));
        if !is_in_graph && start - could_start <= LAUNCH_LATENCY_NS {
            return;
        }
        // A long wait is best explained by what the device did last, even if that leaves some of it unexplained.
        let waited = start - could_start;
        let reach = if waited > LONGEST_START_NS { waited / 2 } else { STREAM_WAKE_NS };
        let earliest = could_start.max(start - reach);
        let others =
            self.queues.active(part, earliest, start).filter(|other| other.work.start != stream.work.start);
        let done = others.filter_map(|other| {
            let work = other.last_done(part, stream.launch_time(held) + 1, start)?;
            (other.group == stream.group || start - part.spans.end[work] <= STREAM_WAKE_NS).then_some(work)
        });
        let cause = done.max_by_key(|&work| part.spans.end[work]);
        if let Some(work) = cause.filter(|&work| part.spans.end[work] > earliest) {
            let [from, to] = [Moment::end_of(work, part), Moment::start_of(held, part)];
            self.edges.push(edge(EdgeKind::Event, from, to, Evidence::Inferred));
        }
    }
}
