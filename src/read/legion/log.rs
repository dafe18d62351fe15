//! Collects one node's records into the builder.

use rustc_hash::FxHashMap;

use super::backtraces::Backtraces;
use super::calls::{self, Call};
use super::data::Data;
use super::entries::{Entries, Entry};
use super::names::Subject;
use super::node_of;
use super::record::{Fields, RECORDS, Record};
use super::tracks::Place;
use crate::meaning::home_of_event;
use crate::state::builder::{Anchor, Builder, NewEdge};
use crate::state::notes::{NoteKind, TRUNCATED};
use crate::state::tables::Wait;
use crate::state::tasking::{Event, EventKind, IndexLaunch, Message, Operation, Slice};
use crate::state::{Clock, EdgeKind, EventKey, Maybe, Process, SpanId, TIME_LIMIT};
use crate::{Error, Result};

const NEWEST_KNOWN_VERSION: u32 = 1012;

const NEWER_VERSION: NoteKind = NoteKind::notice(
    "newer-version",
    "the log is of a newer version than this build knows; only known records and fields were read",
);

const STRAY_WAIT: NoteKind =
    NoteKind::damage("stray-wait", "waits whose task is not in the file were skipped");
const CHECKING: NoteKind = NoteKind::notice("checking-mode", "the run was slowed by checking modes");
const NO_TIMINGS: NoteKind = NoteKind::notice(
    "no-timings",
    "the log has no timings: Legion writes them at shutdown, or once they pass -lg:prof_footprint, so a run that crashed needs that set low",
);

/// Where versions differ in more than their fields.
pub struct Traits {
    pub operations_have_parents: bool,
    /// A profiler response's `creator` is the entry that it reports on.
    pub responses_name_their_subject: bool,
    pub has_message_records: bool,
    pub marks_shutdown: bool,
}

pub struct Log<'a> {
    pub builder: &'a mut Builder,
    traits: Traits,
    process: Process,
    entries: Entries,
    data: Data,
    calls: Vec<Call>,
    backtraces: Backtraces,
    /// The latest task and meta task, each with its operation and kind. Waits directly follow their owner.
    wait_owners: [Option<([u64; 2], SpanId)>; 2],
    /// Rows of `launches`, each with whether the response is to a completion rather than an allocation.
    responses: Vec<(usize, bool)>,
    /// The runtime writes one record as it begins to shut down, before the timings that it still holds.
    is_whole: bool,
}

impl<'a> Log<'a> {
    pub fn new(builder: &'a mut Builder, traits: Traits) -> Self {
        builder.header.clock = Clock { zero: 0, wall: None, aligned: true };
        let (process, entries, data, calls, backtraces, wait_owners, responses, is_whole) =
            Default::default();
        Log { builder, traits, process, entries, data, calls, backtraces, wait_owners, responses, is_whole }
    }

    #[inline(always)]
    pub fn accept(&mut self, record: Record, fields: &Fields) {
        use Record::*;
        let tasking = &mut self.builder.tasking;
        let [first, second, third, fourth] = fields.first();
        match record {
            OperationInstance => tasking.operations.push(Operation {
                id: first,
                parent: self.traits.operations_have_parents.then_some(second).into(),
                kind: self.entries.names.operation_kinds.number(third),
                provenance: self.entries.names.provenances.number(fourth),
            }),
            MultiTask => tasking
                .index_launches
                .push(IndexLaunch { operation: first, task: self.entries.names.index_tasks.number(second) }),
            SliceOwner => tasking.slices.push(Slice { operation: second, owner: first }),
            TaskInfo | ImplicitTaskInfo | GPUTaskInfo => self.add_task(record, fields),
            MetaInfo | MessageInfo => self.add_meta_task(record, fields),
            ProfTaskInfo => self.add_response(fields),
            TaskWaitInfo | MetaWaitInfo => self.add_wait(record, fields),
            BacktraceDesc => self.backtraces.describe(first, fields, &mut self.builder.strings),
            EventWaitInfo => self.backtraces.add_use(first, second, third),
            MapperCallInfo | RuntimeCallInfo | ApplicationCallInfo | AsyncEffectInfo => {
                self.add_call(record, fields)
            }
            CopyInfo | FillInfo => self.data.add_movement(record == FillInfo, fields),
            CopyInstInfo | FillInstInfo => self.data.add_request(fields),
            PartitionInfo => drop(self.add_entry(
                Entry::of(fields),
                Subject::Partition(fields.numbers[8] as u32),
                Place::Partition,
            )),
            PhysicalInstanceUsage => {
                if let Some(new) = self.data.new_use(fields) {
                    tasking.uses.push(new);
                }
            }

            EventMergerInfo
            | EventTriggerInfo
            | EventPoisonInfo
            | ReservationAcquireInfo
            | InstanceReadyInfo
            | InstanceRedistrictInfo => {
                self.add_event(EventKind::All, fields);
            }
            CompletionQueueInfo => self.add_event(EventKind::Any, fields),
            BarrierArrivalInfo => self.add_event(EventKind::Barrier, fields),
            ExternalEventInfo | MakeValidInfo | FetchMetadataInfo => {
                self.add_event(EventKind::External, fields)
            }

            MetaDesc | OpDesc | MapperCallDesc | RuntimeCallDesc | MapperName | Provenance | TaskKind
            | TaskVariant => {
                self.entries.names.accept(record, fields);
            }
            InstTimelineInfo
            | InstUsageInfo
            | PhysicalInstRegionDesc
            | PhysicalInstLayoutDesc
            | PhysicalInstDimOrderDesc => {
                self.data.describe_instance(record, fields);
            }
            MemDesc | ProcMDesc | IndexSpacePointDesc | IndexSpaceRectDesc | IndexSpaceEmptyDesc
            | IndexSpaceDesc | IndexSubSpaceDesc | IndexPartitionDesc | IndexSpaceSizeDesc | FieldDesc
            | FieldSpaceDesc | LogicalRegionDesc => self.data.describe(record, fields),
            ProcDesc => drop(self.entries.places.processor_kinds.insert(first, second)),
            MachineDesc | ZeroTime | RuntimeConfig | CalibrationErr | MaxDimDesc => {
                self.describe_run(record, fields)
            }
        }
    }

    fn describe_run(&mut self, record: Record, fields: &Fields) {
        let header = &mut self.builder.header;
        let [first, node_count, version, pid] = fields.first();
        match record {
            Record::MachineDesc => {
                self.process = Process {
                    pid: Some(pid as i64),
                    host: Some(fields.name()),
                    rank: Some(first as u32),
                    ..Process::default()
                };
                header.rank_count = Some(node_count as u32);
                header.version = header.version.or(Some(version as u32).filter(|&version| version != 0));
            }
            Record::ZeroTime => header.clock.wall = Some(first as i64),
            Record::CalibrationErr => self.is_whole = true,
            Record::RuntimeConfig => {
                let modes = RECORDS[record as usize]
                    .fields
                    .split(' ')
                    .zip(fields.numbers)
                    .filter(|&(_, is_on)| is_on != 0);
                let modes: Vec<&str> = modes.map(|(mode, _)| mode).collect();
                self.builder.notes.add_many(&CHECKING, (!modes.is_empty()).into(), || modes.join(", "));
            }
            _ => {}
        }
    }

    #[inline(always)]
    fn add_entry(&mut self, entry: Entry, subject: Subject, place: Place) -> Option<SpanId> {
        self.entries.add(entry, subject, place, self.builder)
    }

    #[inline(always)]
    fn add_task(&mut self, record: Record, fields: &Fields) {
        let entry = Entry::of(fields);
        let [.., processor, task_id, variant, gpu_start, gpu_stop] = fields.first::<13>();
        let task = task_id as u32;
        let variant = variant as u32;
        let is_implicit = record == Record::ImplicitTaskInfo;
        let host =
            self.add_entry(entry, Subject::Task { task, variant, is_implicit }, Place::Processor(processor));
        self.wait_owners[0] = host.map(|span| ([entry.operation, task_id], span));
        if record == Record::GPUTaskInfo {
            // A task that launched nothing may have its end stamped before its start.
            let start = if gpu_start > gpu_stop { gpu_stop.saturating_sub(1) } else { gpu_start };
            let kernel = Entry { creator: 0, awaited: 0, times: [start, start, start, gpu_stop], ..entry };
            let kernel = self.add_entry(kernel, Subject::Kernel { task, variant }, Place::Device(processor));
            self.builder.edges.extend(host.zip(kernel).map(|(host, kernel)| {
                NewEdge::new(EdgeKind::Launch, Anchor::StartOf(host), Anchor::StartOf(kernel))
            }));
        }
    }

    #[inline(always)]
    fn add_meta_task(&mut self, record: Record, fields: &Fields) {
        let entry = Entry::of(fields);
        let [.., processor, kind, spawn] = fields.first::<11>();
        let span = self.add_entry(entry, Subject::Meta(kind as u32), Place::Processor(processor));
        if let Some(created) = self
            .builder
            .tasking
            .launches
            .created
            .last_mut()
            .filter(|_| span.is_some() && record == Record::MessageInfo)
        {
            // Its creator acted when the message was sent, by the sender's clock.
            *created = spawn.min(TIME_LIMIT as u64 - 1) as i64;
        }
        self.wait_owners[1] = span.map(|span| ([entry.operation, kind], span));
        let [created, ready, ..] = entry.times;
        let [sent, received] = match record {
            Record::MessageInfo => [spawn, created],
            // Older logs have no time of sending, only how long the handler took to become ready.
            _ if !self.traits.has_message_records
                && self.entries.names.unordered_messages.get(kind as usize) == Some(&true) =>
            {
                [created, ready]
            }
            _ => return,
        };
        if sent.max(received) < TIME_LIMIT as u64 {
            let sender = match record {
                Record::MessageInfo if entry.creator == 0 => Maybe::NONE,
                _ => home_of_event(EventKey(entry.creator)).into(),
            };
            self.builder.tasking.messages.push(Message {
                sender,
                sent: sent as i64,
                received: received as i64,
            });
        }
    }

    #[inline(always)]
    fn add_response(&mut self, fields: &Fields) {
        let [operation, creator, key, start, stop, processor, is_completion] = fields.first();
        let entry = Entry { operation, creator, awaited: 0, key, times: [start, start, start, stop] };
        if self.add_entry(entry, Subject::Response, Place::Processor(processor)).is_some()
            && self.traits.responses_name_their_subject
        {
            self.responses.push((self.builder.tasking.launches.span.len() - 1, is_completion != 0));
        }
    }

    fn add_wait(&mut self, record: Record, fields: &Fields) {
        let [operation, kind, start, ready, end, event] = fields.first();
        let is_meta = record == Record::MetaWaitInfo;
        let latest =
            self.wait_owners[usize::from(is_meta)].filter(|(subject, _)| *subject == [operation, kind]);
        let Some(span) =
            latest.map(|(_, span)| span).or_else(|| self.earlier_owner(is_meta, operation, kind as u32))
        else {
            return self.builder.notes.add(&STRAY_WAIT, || format!("operation {operation}"));
        };
        let [start, ready, end] = [start, ready, end].map(|time| time.min(TIME_LIMIT as u64) as i64);
        self.builder.waits.push(Wait {
            span,
            start,
            ready,
            end,
            event: EventKey::of(event),
            ..Wait::default()
        });
    }

    /// In a text log, the lines of several threads may be mixed.
    fn earlier_owner(&self, is_meta: bool, operation: u64, kind: u32) -> Option<SpanId> {
        const LOOK_BACK: usize = 10_000;
        let launches = &self.builder.tasking.launches;
        let recent = launches.operation.iter().zip(&launches.span).rev().take(LOOK_BACK);
        recent.filter(|&(&owner, _)| owner == operation).map(|(_, &span)| span).find(|&span| {
            match self.entries.names.subjects.keys[self.builder.spans[span].label] {
                Subject::Meta(found) => is_meta && found == kind,
                Subject::Task { .. } => !is_meta,
                _ => false,
            }
        })
    }

    #[inline(always)]
    fn add_call(&mut self, record: Record, fields: &Fields) {
        let [caller, start, stop, processor, kind, second, mapper_processor, operation] = fields.first();
        let subject = match record {
            Record::MapperCallInfo => {
                Subject::Mapper { call: kind as u32, mapper: second as u32, processor: mapper_processor }
            }
            Record::RuntimeCallInfo => Subject::Runtime(kind as u32),
            Record::ApplicationCallInfo => Subject::Range(kind),
            _ => {
                let effect = Entry {
                    operation: 0,
                    creator: second,
                    awaited: 0,
                    key: caller,
                    times: [start, start, start, stop],
                };
                let place = if self.entries.places.is_gpu(processor) {
                    Place::Device(processor)
                } else {
                    Place::Processor(processor)
                };
                self.add_entry(effect, Subject::Effect(kind), place);
                return;
            }
        };
        let operation = (record == Record::MapperCallInfo).then_some(operation);
        let span = self.entries.new_span([start, stop], subject, Place::Processor(processor), self.builder);
        if let Some(span) = span {
            self.calls.push(Call { caller: EventKey::of(caller), span, operation });
        }
    }

    #[inline(always)]
    fn add_event(&mut self, kind: EventKind, fields: &Fields) {
        const GENERATION_BITS: u64 = (1 << 20) - 1;
        let [key, actor, time, mut inputs @ ..] = fields.first::<7>();
        if kind == EventKind::Barrier && key & GENERATION_BITS > 1 {
            inputs[1] = key - 1;
        }
        // An arrival that names the barrier as its actor came from outside the runtime.
        let actor = if actor == key { 0 } else { actor };
        let time = time.min(TIME_LIMIT as u64 - 1) as i64;
        let count = inputs.iter().filter(|&&input| input != 0).count();
        for input in inputs.into_iter().filter(|&input| input != 0).chain((count == 0).then_some(0)) {
            let [key, actor, input] = [key, actor, input].map(EventKey::of);
            self.builder.tasking.events.push(Event { key, actor, time, input, kind });
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let mut data = std::mem::take(&mut self.data);
        data.place(&mut self.entries, self.builder);
        std::mem::take(&mut self.backtraces).add_to_waits(self.builder);
        calls::nest(std::mem::take(&mut self.calls), self.builder);
        self.entries.names.resolve(self.builder);
        self.time_responses();
        self.check_completeness();

        let Log { builder, process, entries: Entries { places, .. }, .. } = self;
        // Logs of 2022 do not name their node, but its processors do the work.
        let busy_processor = places
            .places
            .keys
            .iter()
            .find_map(|place| if let Place::Processor(id) = *place { Some(id) } else { None });
        let rank = process.rank.or(busy_processor.map(node_of));
        builder.process(Process { rank, ..process });
        places.resolve(rank.unwrap_or(0), &data.catalog, builder);
        let catalog = serde_json::to_vec(&data.catalog).map_err(Error::new)?;
        builder.header.catalog = builder.args.push(|record| record.extend(catalog));
        builder.header.has_messages = !builder.tasking.messages.sent.is_empty();
        builder.header.format.extend(builder.header.version.map(|version| format!(" {version}")));
        Ok(())
    }

    fn check_completeness(&mut self) {
        let Builder { header, notes, spans, .. } = self.builder;
        let version = header.version.unwrap_or(0);
        notes.add_many(&NEWER_VERSION, (version > NEWEST_KNOWN_VERSION).into(), || {
            format!("version {version}")
        });
        notes.add_many(&NO_TIMINGS, spans.is_empty().into(), String::new);
        // Nothing marks the end of a log. One that was cut between two records shows by what it lacks.
        if self.traits.marks_shutdown && !self.is_whole && !notes.has(&TRUNCATED) {
            notes.add(&TRUNCATED, || "before the runtime shut down".into());
        }
    }

    /// A response could run once the entry that it reports on had ended, or its instance was ready.
    fn time_responses(&mut self) {
        if self.responses.is_empty() {
            return;
        }
        let Builder { tasking, spans, .. } = self.builder;
        let launches = &mut tasking.launches;
        let mut subjects: FxHashMap<Maybe<EventKey>, Option<usize>> =
            self.responses.iter().map(|&(row, _)| (launches.creator[row], None)).collect();
        for (row, key) in launches.key.iter().enumerate() {
            if let Some(subject) = subjects.get_mut(key) {
                subject.get_or_insert(row);
            }
        }
        for &(row, is_completion) in &self.responses {
            if let Some(subject) = subjects[&launches.creator[row]] {
                launches.ready[row] =
                    if is_completion { spans[launches.span[subject]].end } else { launches.ready[subject] };
                launches.created[row] = launches.ready[row];
            }
        }
    }
}
