//! Turns calls, markers, kernels and copies into the model, whichever of ROCm's formats they came from.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128_with_seed};

use crate::json;
use crate::meaning::ALLOCATED;
use crate::meaning::{Missing, Profiler};
use crate::read::allocations::{Allocation, add_samples};
use crate::read::labels::Labelling;
use crate::read::sqlite::Value;
use crate::read::untimed::set_aside_untimed_work;
use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::endpoints::Correlation;
use crate::state::notes::{LOST_RECORDS, NoteKind};
use crate::state::tables::{Counter, Instant, Sample};
use crate::state::{
    ArgsId, CounterId, Flags, GroupId, Kind, LabelId, Maybe, Nesting, Process, ProcessId, Scope, SpanId,
    StringId, TIME_LIMIT, TrackId, TrackKind,
};

const BROKEN_ROW: NoteKind = NoteKind::damage("broken-event", "records without usable times were skipped");

const BAD_SAMPLE: NoteKind =
    NoteKind::notice("counter-not-numeric", "counter values that are not numbers were skipped");

/// What every record has.
#[derive(Clone, Copy, Default)]
pub struct Record<'a> {
    pub name: &'a str,
    pub category: &'a str,
    pub times: [Option<i64>; 2],
    /// `None` for the first process, since most formats have only one and not every record names it.
    pub process: Option<ProcessId>,
    pub correlation: Option<i64>,
    pub args: Maybe<ArgsId>,
}

/// Where device work ran.
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub agent: i64,
    pub queue: Option<i64>,
    pub stream: Option<i64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Lane {
    Calls(i64),
    Markers(i64),
    Queue(i64),
    /// Of one stream.
    Copies(i64),
}

pub struct Recorder<'a> {
    pub builder: &'a mut Builder,
    /// By agent: its number among the GPUs, and its model.
    pub gpus: FxHashMap<i64, (u32, String)>,
    /// The format itself calls its agents GPUs.
    pub numbers_gpus: bool,
    processes: FxHashMap<(String, i64), ProcessId>,
    /// By process and agent.
    groups: FxHashMap<(ProcessId, Option<i64>), GroupId>,
    tracks: FxHashMap<(GroupId, Lane), TrackId>,
    counters: FxHashMap<(GroupId, StringId), CounterId>,
    /// By a digest of what they were made from, which saves folding a name for each record.
    labels: FxHashMap<u128, LabelId>,
    allocations: Vec<Allocation>,
    /// The numbers of the kernels, which count up in each process.
    dispatches: Vec<(ProcessId, i64)>,
}

impl<'a> Recorder<'a> {
    pub fn new(builder: &'a mut Builder) -> Self {
        let (gpus, processes, groups, tracks, counters) = Default::default();
        let (labels, allocations, dispatches) = Default::default();
        Recorder {
            builder,
            gpus,
            numbers_gpus: false,
            processes,
            groups,
            tracks,
            counters,
            labels,
            allocations,
            dispatches,
        }
    }

    /// `origin` tells equal pids of different hosts or sessions apart.
    pub fn process(&mut self, origin: &str, pid: i64) -> ProcessId {
        *self
            .processes
            .entry((origin.into(), pid))
            .or_insert_with(|| self.builder.process(Process { pid: Some(pid), ..Process::default() }))
    }

    pub fn args<'v>(&mut self, members: impl IntoIterator<Item = (&'v str, Value<'v>)>) -> Maybe<ArgsId> {
        let mut members = members
            .into_iter()
            .filter(|(_, value)| !matches!(value, Value::Null | Value::Text(b"")))
            .peekable();
        if members.peek().is_none() {
            return Maybe::NONE;
        }
        self.builder.args.push(|record| {
            for (position, (key, value)) in members.enumerate() {
                record.push(if position == 0 { b'{' } else { b',' });
                json::write_string(key, record);
                record.push(b':');
                value.write_json(record);
            }
            record.push(b'}');
        })
    }

    pub fn call(&mut self, record: Record, thread: i64) {
        let span = self.add(record, Kind::Api, None, Lane::Calls(thread));
        self.correlate(record, span);
    }

    /// A marker of thread 0 is a start/stop range, which belongs to no thread's nesting.
    pub fn marker(&mut self, record: Record, thread: i64) {
        self.add(record, Kind::Range, None, Lane::Markers(thread));
    }

    pub fn mark(&mut self, record: Record, thread: i64) {
        if let Some((time, _)) = self.times(record) {
            let track = self.track(record.process, None, Lane::Markers(thread));
            let label = self.builder.label(record.name, "", Kind::Range, record.category);
            self.builder.instants.push(Instant {
                time,
                track,
                label,
                args: record.args,
                scope: Scope::Thread,
            });
        }
    }

    pub fn kernel(&mut self, record: Record, place: Place, dispatch: Option<i64>) {
        self.dispatches.extend(dispatch.map(|number| (record.process.unwrap_or(ProcessId::FIRST), number)));
        self.add_work(record, Kind::Kernel, place);
    }

    pub fn copy(&mut self, record: Record, place: Place, bytes: Option<i64>) {
        let span = self.add_work(record, Kind::Copy, place);
        if let Some(span) = span
            && let Some(Ok(bytes)) = bytes.map(u64::try_from)
        {
            self.builder.bytes.push((span, bytes));
        }
    }

    /// `record.name` is the operation.
    pub fn allocation(&mut self, record: Record, agent: i64, address: u64, bytes: Option<i64>) {
        let Some((_, time)) = self.times(record) else { return };
        let is_release = ["FREE", "RECLAIM"].iter().any(|end| record.name.ends_with(end));
        let takes = (!is_release).then(|| {
            let gpu = self.gpus.get(&agent).map(|&(number, _)| number);
            let is_host = gpu.is_none() && !self.gpus.is_empty();
            let group = self.group(record.process, Some(agent).filter(|_| !is_host));
            let place = gpu.map_or(if is_host { "host".into() } else { format!("agent {agent}") }, |gpu| {
                format!("GPU {gpu}")
            });
            (self.counter(group, ALLOCATED, &place, false), bytes.unwrap_or(0))
        });
        self.allocations.push(Allocation {
            time,
            process: record.process.unwrap_or(ProcessId::FIRST),
            address,
            takes,
        });
    }

    /// What the counter `record.name` counted during one dispatch.
    pub fn amount(&mut self, record: Record, agent: i64, value: Option<f64>) {
        self.sample(record, agent, value, true);
    }

    /// A reading, such as a clock rate, that holds from the record's start until the next.
    pub fn level(&mut self, record: Record, agent: i64, value: Option<f64>) {
        self.sample(record, agent, value, false);
    }

    fn sample(&mut self, record: Record, agent: i64, value: Option<f64>, is_amount: bool) {
        let Some((time, _)) = self.times(record) else { return };
        let Some(value) = value.filter(|value| value.is_finite()) else {
            return self.builder.notes.add(&BAD_SAMPLE, || format!("{:.60}", record.name));
        };
        let group = self.group(record.process, Some(agent));
        let counter = self.counter(group, record.name, "", is_amount);
        self.builder.samples.push(Sample { counter, time, value });
    }

    fn counter(&mut self, group: GroupId, name: &str, id: &str, is_amount: bool) -> CounterId {
        let [name, id] = [name, id].map(|text| self.builder.strings.intern(text));
        let new_counter = || self.builder.counter(Counter { group, name, series: name, id, is_amount });
        *self.counters.entry((group, name)).or_insert_with(new_counter)
    }

    /// The agent of the GPU that has this number among GPUs.
    pub fn agent_of_gpu(&mut self, gpu: i64) -> i64 {
        self.numbers_gpus = true;
        self.gpus.iter().find(|(_, (number, _))| i64::from(*number) == gpu).map_or(gpu, |(&agent, _)| agent)
    }

    pub fn finish(self) {
        let Recorder { builder, gpus, numbers_gpus, groups, allocations, dispatches, .. } = self;
        add_samples(allocations, builder);
        count_lost_dispatches(dispatches, builder);
        set_aside_untimed_work(builder);
        if builder.header.processes.is_empty() {
            builder.process(Process::default());
        }
        let mut groups: Vec<_> = groups.into_iter().collect();
        groups.sort_unstable();
        for ((process, agent), group) in groups {
            let pid = builder.header.processes[process].pid;
            let (name, device) = match agent.map(|agent| (agent, gpus.get(&agent))) {
                None => (pid.map_or("process".into(), |pid| format!("process {pid}")), None),
                Some((_, Some(&(number, _)))) => (format!("GPU {number}"), Some(number)),
                Some((agent, None)) => (
                    format!("{} {agent}", if numbers_gpus { "GPU" } else { "Agent" }),
                    Some(agent.try_into().unwrap_or(0)),
                ),
            };
            builder.describe_group(group, process, &name, device, device.map_or(-1, i64::from));
            let named = agent
                .and_then(|agent| gpus.get(&agent))
                .filter(|gpu @ (_, model)| !model.is_empty() && !builder.header.devices.contains(gpu));
            builder.header.devices.extend(named.cloned());
        }

        let starts =
            builder.spans.iter().map(|span| span.start).chain(builder.instants.iter().map(|mark| mark.time));
        let zero = starts.min().or(builder.samples.iter().map(|sample| sample.time).min());
        // Without events there is nothing to align, and a zero must not move that of other files.
        (builder.header.clock.zero, builder.header.clock.aligned) = (zero.unwrap_or(0), zero.is_none());
        builder.leave_waits_to_linking();
    }

    fn correlate(&mut self, record: Record, span: Option<SpanId>) {
        if let Some((span, id)) = span.zip(record.correlation) {
            self.builder.correlations.push(Correlation { span, id });
        }
    }

    fn times(&mut self, record: Record) -> Option<(i64, i64)> {
        let times = record.times[0]
            .zip(record.times[1])
            .filter(|&(start, end)| 0 <= start && start <= end && end < TIME_LIMIT);
        self.builder.notes.add_many(&BROKEN_ROW, times.is_none().into(), || format!("{:.60}", record.name));
        times
    }

    /// Many streams share a hardware queue, which orders their kernels. Copies have no queue.
    fn add_work(&mut self, record: Record, kind: Kind, place: Place) -> Option<SpanId> {
        let lane = place.queue.map(Lane::Queue).or(place.stream.map(Lane::Copies));
        let span = self.add(record, kind, Some(place.agent), lane.unwrap_or(Lane::Copies(0)));
        self.correlate(record, span);
        span
    }

    fn add(&mut self, record: Record, kind: Kind, agent: Option<i64>, lane: Lane) -> Option<SpanId> {
        let (start, end) = self.times(record)?;
        let track = self.track(record.process, agent, lane);
        let label = self.label(record, kind);
        Some(self.builder.span(NewSpan { start, end, track, label, args: record.args, flags: Flags::NONE }))
    }

    fn label(&mut self, record: Record, kind: Kind) -> LabelId {
        /// Markers may all differ, and remembering them would not pay.
        const MOST_REMEMBERED: usize = 1 << 14;
        let digest = xxh3_128_with_seed(
            record.name.as_bytes(),
            xxh3_64_with_seed(record.category.as_bytes(), kind as u64),
        );
        if let Some(&label) = self.labels.get(&digest) {
            return label;
        }
        let label = self.builder.label(record.name, "", kind, record.category);
        if self.labels.len() < MOST_REMEMBERED {
            self.labels.insert(digest, label);
        }
        label
    }

    fn group(&mut self, process: Option<ProcessId>, agent: Option<i64>) -> GroupId {
        // It is described at the end, when all processes and agents are known.
        *self
            .groups
            .entry((process.unwrap_or(ProcessId::FIRST), agent))
            .or_insert_with(|| self.builder.undescribed_group())
    }

    fn track(&mut self, process: Option<ProcessId>, agent: Option<i64>, lane: Lane) -> TrackId {
        use Nesting::{Concurrent, Stack};
        let group = self.group(process, agent);
        *self.tracks.entry((group, lane)).or_insert_with(|| {
            let (name, role, id, kind, nesting) = match lane {
                Lane::Calls(thread) => (String::new(), "API", thread, TrackKind::Thread, Stack),
                Lane::Markers(0) => ("ROCTx".into(), "(start/stop)", 0, TrackKind::Async, Concurrent),
                Lane::Markers(thread) => (String::new(), "ROCTx", thread, TrackKind::Thread, Stack),
                Lane::Queue(queue) => (format!("queue {queue}"), "", !queue, TrackKind::Stream, Concurrent),
                Lane::Copies(stream) => (String::new(), "copies", stream, TrackKind::Stream, Concurrent),
            };
            let [name, role] = [&name, role].map(|text| self.builder.strings.intern(text));
            self.builder.track(NewTrack { group, name, role, id, kind, nesting, order: 0 })
        })
    }
}

fn count_lost_dispatches(mut dispatches: Vec<(ProcessId, i64)>, builder: &mut Builder) {
    dispatches.sort_unstable();
    dispatches.dedup();
    let numbered = |own: &[(ProcessId, i64)]| own[own.len() - 1].1.abs_diff(own[0].1).saturating_add(1);
    let all = dispatches.chunk_by(|a, b| a.0 == b.0).map(numbered).fold(0, u64::saturating_add);
    let lost = all - dispatches.len() as u64;
    if lost > 0 {
        let fact = format!(
            "{lost} of {all} numbered dispatches have no record, so the device did more than is shown"
        );
        builder.notes.push(LOST_RECORDS.worded(lost, Profiler::Rocprof.advise(&fact, Missing::LostWork)));
        builder.header.lost_share = lost as f64 / all as f64;
    }
}

/// Whether a marker's operation is that of a start/stop range, which carries the id of the thread that started it.
pub fn is_start_stop(operation: &str) -> bool {
    ["roctxProcessRange", "roctxRangeStart"].iter().any(|start| operation.starts_with(start))
}

/// rocprofv3 writes addresses in hexadecimal, as text.
pub fn address_of(text: &str) -> u64 {
    let text = text.trim();
    text.strip_prefix("0x").map_or(text.parse(), |digits| u64::from_str_radix(digits, 16)).unwrap_or(0)
}

/// The agent whose copy it is: the GPU, and of two the source.
pub fn copying_agent(direction: &str, source: i64, target: i64) -> i64 {
    if direction.to_ascii_uppercase().contains("HOST_TO") { target } else { source }
}
