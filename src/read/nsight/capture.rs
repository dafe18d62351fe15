//! What all of an export's event tables share: strings, the clock, processes and threads.
//!
//! The lookup tables also describe unrelated processes and hold the environment, so only what an event
//! refers to is copied into the model.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::read::labels::Labelling;
use crate::read::sqlite::{Database, Value};
use crate::state::builder::{Builder, NewTrack};
use crate::state::notes::NoteKind;
use crate::state::tables::Counter;
use crate::state::{
    ArgsId, Clock, CounterId, GroupId, Kind, LabelId, Maybe, Membership, Nesting, Process, ProcessId,
    StringId, TIME_LIMIT, TrackId, TrackKind,
};

const BAD_ROW: NoteKind = NoteKind::damage(
    "broken-event",
    "rows without a usable start and end, or ending before they start, were skipped",
);
const EVENTS_LOST: NoteKind = NoteKind::notice(
    "events-lost",
    "Nsight Systems warned that it may have lost events; see its diagnostics summary",
);

/// The tracks that a thread may have.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ThreadTrack {
    PushPop,
    StartEnd,
    Cuda,
    Mpi,
    Os,
    Samples,
    Overhead,
    HostFunctions,
    OpenMp,
    OpenAcc,
    Ucx,
    /// Transfers, which overlap each other and whatever the thread does.
    UcxTransfers,
}

impl ThreadTrack {
    const TITLES: [&str; 12] = [
        "NVTX",
        "NVTX start/end",
        "CUDA API",
        "MPI",
        "OS runtime",
        "CPU samples",
        "profiler overhead",
        "host functions",
        "OpenMP",
        "OpenACC",
        "UCX",
        "UCX transfers",
    ];
}

/// The part of a `globalTid` that is equal for the threads of one process.
pub fn process_key(global_id: i64) -> i64 {
    global_id >> 24
}

#[derive(Clone, Copy)]
pub struct HostProcess {
    pub id: ProcessId,
    pub threads: GroupId,
}

/// Tracks by thread. Exports list threads mostly in rising order, and then there is nothing to search.
#[derive(Default)]
struct ThreadTracks {
    rising: Vec<(i64, TrackId)>,
    others: FxHashMap<i64, TrackId>,
}

impl ThreadTracks {
    fn is_highest(&self, thread: i64) -> bool {
        self.rising.last().is_none_or(|&(highest, _)| thread > highest)
    }

    fn get(&self, thread: i64) -> Option<TrackId> {
        if self.is_highest(thread) {
            return None;
        }
        let position = self.rising.binary_search_by_key(&thread, |&(known, _)| known);
        match position.map(|position| self.rising[position]) {
            Ok((_, track)) => Some(track),
            Err(_) => self.others.get(&thread).copied(),
        }
    }

    fn insert(&mut self, thread: i64, track: TrackId) {
        if self.is_highest(thread) {
            self.rising.push((thread, track));
        } else {
            self.others.insert(thread, track);
        }
    }
}

pub struct Capture<'a> {
    pub database: &'a Database,
    pub builder: &'a mut Builder,
    strings: FxHashMap<i64, String>,
    /// What the export added to every time.
    shift: i64,
    /// By process key: the process and the group of its threads.
    processes: FxHashMap<i64, HostProcess>,
    /// By process and device.
    pub devices: FxHashMap<(ProcessId, i64), GroupId>,
    /// Threads' tracks by role. Rows come grouped by thread, so the last one is tried first.
    tracks: [ThreadTracks; ThreadTrack::TITLES.len()],
    last_track: Option<(i64, ThreadTrack, TrackId)>,
    role_titles: [StringId; ThreadTrack::TITLES.len()],
    pub thread_names: FxHashMap<i64, String>,
    /// By rank.
    pub memberships: FxHashMap<u32, Vec<Membership>>,
    labels: FxHashMap<(Option<i64>, &'static str), LabelId>,
}

impl<'a> Capture<'a> {
    pub fn open(database: &'a Database, builder: &'a mut Builder) -> Result<Self> {
        let mut strings = FxHashMap::default();
        database.scan("StringIds", ["id", "value"], |&[id, value]| {
            if let Some((id, text)) = id.integer().zip(value.text()) {
                strings.insert(id, String::from(text));
            }
        })?;
        let mut shift = 0;
        for table in ["EXPORT_META_DATA", "META_DATA_EXPORT"] {
            database.scan(table, ["name", "value"], |&[name, value]| {
                if name == Value::Text(b"EXPORT_CONFIG_TIME_SHIFT") {
                    shift = value.integer().unwrap_or(0);
                }
            })?;
        }
        let mut wall = None;
        database.scan("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], |&[start]| wall = start.integer())?;
        builder.header.clock = Clock { zero: 0, wall, aligned: false };
        let mut thread_names = FxHashMap::default();
        database.scan("ThreadNames", ["globalTid", "nameId"], |&[thread, name]| {
            if let Some(thread) = thread.integer()
                && let Some(name) = name.integer().and_then(|id| strings.get(&id))
            {
                thread_names.insert(thread, name.clone());
            }
        })?;
        Ok(Capture {
            database,
            role_titles: ThreadTrack::TITLES.map(|title| builder.strings.intern(title)),
            builder,
            strings,
            shift,
            processes: FxHashMap::default(),
            devices: FxHashMap::default(),
            tracks: Default::default(),
            last_track: None,
            thread_names,
            memberships: FxHashMap::default(),
            labels: FxHashMap::default(),
        })
    }

    #[inline]
    pub fn string(&self, id: Value) -> Option<&str> {
        self.strings.get(&id.integer()?).map(String::as_str)
    }

    /// Nanoseconds since the capture began.
    #[inline]
    pub fn time(&self, value: Value) -> Option<i64> {
        value.integer()?.checked_sub(self.shift).filter(|time| time.unsigned_abs() < TIME_LIMIT as u64)
    }

    /// A row's start and end. A row without them is counted as skipped.
    #[inline]
    pub fn interval(&mut self, table: &str, start: Value, end: Value) -> Option<(i64, i64)> {
        let interval = self.time(start).zip(self.time(end)).filter(|(start, end)| start <= end);
        if interval.is_none() {
            self.skip_row(table);
        }
        interval
    }

    #[cold]
    pub fn skip_row(&mut self, table: &str) {
        self.builder.notes.add(&BAD_ROW, || format!("table {table}"));
    }

    /// The label for a name in `StringIds`.
    pub fn label(&mut self, name: Value, kind: Kind, category: &'static str) -> LabelId {
        *self.labels.entry((name.integer(), category)).or_insert_with(|| {
            let name = name.integer().and_then(|id| self.strings.get(&id));
            self.builder.label(name.map_or("[unknown]", String::as_str), "", kind, category)
        })
    }

    /// Args from those of `members` that are not null.
    pub fn args<'v>(&mut self, members: impl IntoIterator<Item = (&'v str, Value<'v>)>) -> Maybe<ArgsId> {
        let mut members = members.into_iter().filter(|(_, value)| *value != Value::Null).peekable();
        if members.peek().is_none() {
            return Maybe::NONE;
        }
        self.builder.args.push(|record| {
            for (position, (key, value)) in members.enumerate() {
                record.extend_from_slice(if position == 0 { b"{\"" } else { b",\"" });
                record.extend_from_slice(key.as_bytes());
                record.extend_from_slice(b"\":");
                value.write_json(record);
            }
            record.push(b'}');
        })
    }

    /// Whether a thread's process has had any event so far.
    pub fn has_process(&self, thread: Value) -> bool {
        thread.integer().is_some_and(|thread| self.processes.contains_key(&process_key(thread)))
    }

    pub fn process(&mut self, global_id: i64) -> HostProcess {
        *self.processes.entry(process_key(global_id)).or_insert_with(|| {
            let pid = process_key(global_id) & 0xff_ffff;
            let process = self.builder.process(Process { pid: Some(pid), ..Process::default() });
            HostProcess {
                id: process,
                threads: self.builder.group(process, &format!("process {pid}"), None, -1),
            }
        })
    }

    pub fn device(&mut self, process: ProcessId, device: i64) -> GroupId {
        let new_group =
            || self.builder.group(process, &format!("GPU {device}"), device.try_into().ok(), device);
        *self.devices.entry((process, device)).or_insert_with(new_group)
    }

    /// The one that had the first event. It stands in for the machine.
    pub fn first_process(&mut self) -> HostProcess {
        self.processes.values().min_by_key(|process| process.id).copied().unwrap_or_else(|| self.process(0))
    }

    pub fn counter(&mut self, group: GroupId, name: &str, id: &str) -> CounterId {
        let [name, id] = [name, id].map(|text| self.builder.strings.intern(text));
        self.builder.counter(Counter { group, name, id, series: name, is_amount: false })
    }

    #[inline]
    pub fn track(&mut self, thread: Value, role: ThreadTrack) -> TrackId {
        let thread = thread.integer().unwrap_or(0);
        match self.last_track {
            Some((last_thread, last_role, track)) if (last_thread, last_role) == (thread, role) => track,
            _ => self.find_track(thread, role),
        }
    }

    fn find_track(&mut self, thread: i64, role: ThreadTrack) -> TrackId {
        let track = self.tracks[role as usize].get(thread).unwrap_or_else(|| {
            let group = self.process(thread).threads;
            let nesting =
                if let ThreadTrack::StartEnd | ThreadTrack::Overhead | ThreadTrack::UcxTransfers = role {
                    Nesting::Concurrent
                } else {
                    Nesting::Stack
                };
            let id = thread & 0xff_ffff;
            let title = self.role_titles[role as usize];
            let kind = TrackKind::Thread;
            let track = self.builder.track(NewTrack {
                group,
                name: StringId::EMPTY,
                role: title,
                id,
                kind,
                nesting,
                order: 0,
            });
            self.tracks[role as usize].insert(thread, track);
            track
        });
        self.last_track = Some((thread, role, track));
        track
    }

    /// Names the processes and threads that had events.
    pub fn finish(self) -> Result<()> {
        let Capture { database, builder, processes, tracks, thread_names, mut memberships, .. } = self;
        let mut thread_names: Vec<_> = thread_names.into_iter().collect();
        thread_names.sort_unstable();
        for (thread, name) in thread_names {
            for track in tracks.iter().filter_map(|tracks| tracks.get(thread)) {
                builder.track_mut(track).name =
                    builder.strings.intern(&format!("{name} (thread {})", thread & 0xff_ffff));
            }
            let rank = name.strip_prefix("MPI Rank ").and_then(|rank| rank.parse().ok());
            if let (Some(rank), Some(&HostProcess { id: process, .. })) =
                (rank, processes.get(&process_key(thread)))
            {
                builder.header.processes[process].rank = Some(rank);
            }
        }
        let process_of = |id: Value| processes.get(&process_key(id.integer()?)).copied();
        database.scan("MPI_RANKS", ["globalTid", "rank"], |&[thread, rank]| {
            if let Some(HostProcess { id: process, .. }) = process_of(thread) {
                builder.header.processes[process].rank = rank.integer().and_then(|rank| rank.try_into().ok());
            }
        })?;
        let mut hosts = Vec::new();
        database.scan("TARGET_INFO_SYSTEM_ENV", ["name", "value"], |&[name, value]| {
            if name == Value::Text(b"Hostname") {
                hosts.push(value.text().map(String::from));
            }
        })?;
        for process in builder.header.processes.iter_mut() {
            process.memberships = process.rank.and_then(|rank| memberships.remove(&rank)).unwrap_or_default();
            if let [host] = &hosts[..] {
                process.host.clone_from(host);
            }
        }
        if hosts.len() > 1 {
            builder.header.other_hosts = hosts.into_iter().flatten().collect();
        }
        database.scan("PROCESSES", ["globalPid", "name"], |&[id, name]| {
            if let (Some(HostProcess { id: process, threads: group }), Some(path)) =
                (process_of(id), name.text())
            {
                let described = &mut builder.header.processes[process];
                described.name = path.rsplit(['/', '\\']).next().unwrap_or_default().into();
                let title = format!("{} (pid {})", described.name, described.pid.unwrap_or_default());
                builder.describe_group(group, process, &title, None, -1);
            }
        })?;
        database.scan("TARGET_INFO_GPU", ["id", "deviceId", "name"], |&[id, old_id, name]| {
            let id = id.integer().or(old_id.integer()).and_then(|id| id.try_into().ok());
            if let Some((id, name)) = id.zip(name.text()) {
                builder.name_device(id, &name);
            }
        })?;
        // The texts themselves may name paths and other processes.
        database.scan("DIAGNOSTIC_EVENT", ["text"], |&[text]| {
            let signs = ["might have been collected", "were lost", "were dropped"];
            if text.text().is_some_and(|text| signs.iter().any(|sign| text.contains(sign))) {
                builder.notes.add(&EVENTS_LOST, String::new);
            }
        })
    }
}
