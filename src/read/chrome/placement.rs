//! Turns pids and tids into processes, groups and tracks, and sites into labels.

use rustc_hash::FxHashMap;

use super::batch::{SiteId, Slice, ThreadId};
use super::collect::Trace;
use super::dialect::Dialect;
use super::lines::Line;
use super::metadata::Descriptions;
use super::pids::pid_number;
use super::processes::{GroupKey, Groups};
use super::roster::Roster;
use crate::json::{self};
use crate::read::restore;
use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::export::{SpanOrigin, TrackOrigin};
use crate::state::tables::Counter;
use crate::state::{Flags, GroupId, IdVec, Kind, LabelId, Nesting, ProcessId, SpanId, TrackId, TrackKind};

/// One (pid, tid) becomes up to three tracks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Use {
    Host,
    Device,
    Overlay,
}

impl Use {
    pub fn of(kind: Kind) -> Use {
        match kind {
            Kind::Overlay => Use::Overlay,
            _ if kind.is_device_work() => Use::Device,
            _ => Use::Host,
        }
    }
}

/// What the slices of one site become.
#[derive(Clone, Copy)]
struct Placing {
    label: LabelId,
    usage: Use,
    flags: Flags,
}

pub struct Placer<'a> {
    trace: &'a Trace,
    dialect: Dialect,
    descriptions: Descriptions<'a>,
    /// Empty unless the dialect is a framework's.
    roster: Roster<'a>,
    placings: IdVec<SiteId, Option<Placing>>,
    placings_on_named_lines: FxHashMap<(SiteId, Line), Placing>,
    /// One for each use.
    tracks: IdVec<ThreadId, [Option<TrackId>; 3]>,
    /// For a pid that several processes of a joined file have.
    tracks_of_other_owners: FxHashMap<(ThreadId, Use, ProcessId), TrackId>,
    groups: FxHashMap<GroupKey<'a>, GroupId>,
    async_tracks: FxHashMap<(GroupId, &'a str), TrackId>,
    restored_tracks: FxHashMap<u32, TrackId>,
    /// The spans that our own export gave numbers.
    pub numbered: FxHashMap<u64, SpanId>,
}

impl<'a> Placer<'a> {
    pub fn new(trace: &'a Trace, slices: &[Slice], dialect: Dialect) -> Self {
        let descriptions = Descriptions::of(trace);
        let roster = if dialect.is_framework() {
            Roster::of(trace, slices, dialect, &descriptions)
        } else {
            Roster::default()
        };
        Placer {
            trace,
            dialect,
            descriptions,
            roster,
            placings: IdVec::filled(None, trace.sites.items.len()),
            placings_on_named_lines: FxHashMap::default(),
            tracks: IdVec::filled([None; 3], trace.threads.items.len()),
            tracks_of_other_owners: FxHashMap::default(),
            groups: FxHashMap::default(),
            async_tracks: FxHashMap::default(),
            restored_tracks: FxHashMap::default(),
            numbered: trace.lineage.iter().filter_map(|row| Some((row.number?, row.span))).collect(),
        }
    }

    pub fn owner_of(&self, thread: ThreadId) -> ProcessId {
        self.roster.owners.of_thread(thread)
    }

    pub fn label(&mut self, site: SiteId, builder: &mut Builder) -> LabelId {
        self.placing(site, Line::default(), builder).label
    }

    #[inline]
    fn placing(&mut self, site: SiteId, line: Line, builder: &mut Builder) -> Placing {
        let new = || {
            let label = self.dialect.label(self.trace.site(site), line, builder);
            let origin = serde_json::from_slice::<SpanOrigin>(&self.trace.site(site).origin);
            let flags = origin.map_or(Flags::NONE, |origin| restore::flags(&origin));
            Placing { label, usage: Use::of(builder.label_kind(label)), flags }
        };
        match line {
            Line::AsItsCategorySays => *self.placings[site].get_or_insert_with(new),
            _ => *self.placings_on_named_lines.entry((site, line)).or_insert_with(new),
        }
    }

    /// Gives the slices their labels and tracks.
    pub fn place_slices(&mut self, slices: Vec<Slice>, builder: &mut Builder) {
        let calls = if self.dialect == Dialect::Xla { &self.trace.correlations[..] } else { &[] };
        let mut calls = calls.iter().map(|call| call.span.index()).peekable();
        let place =
            |(position, Slice { start, end, label: site, track: thread, args, flags }): (usize, Slice)| {
                let is_call = calls.next_if_eq(&position).is_some();
                let line = match self.roster.lines.get(thread).map_or(Line::default(), |named| named.line) {
                    Line::AsItsCategorySays if is_call => Line::Calls,
                    line => line,
                };
                let placing = self.placing(site, line, builder);
                let track = match self.roster.owners.of_slice(position, thread) {
                    owner if owner == self.owner_of(thread) => self.track(thread, placing.usage, builder),
                    owner => self.track_of_other_owner(thread, placing.usage, owner, builder),
                };
                NewSpan { start, end, label: placing.label, track, args, flags: flags | placing.flags }
            };
        // The spans take the place of the slices in memory.
        builder.spans = slices.into_iter().enumerate().map(place).collect::<Vec<_>>().into();

        let parents =
            self.trace.lineage.iter().filter_map(|row| Some((row.span, *self.numbered.get(&row.parent?)?)));
        builder.parents.extend(parents);
    }

    pub fn place_counters(&mut self, builder: &mut Builder) {
        for series in &self.trace.series.items {
            let group = self.group_of_pid(&series.pid, builder);
            let [name, id, series] =
                [&series.name, &series.id, &series.member].map(|text| builder.strings.intern(text));
            builder.counter(Counter { group, name, id, series, is_amount: false });
        }
        builder.samples.clone_from(&self.trace.samples);
    }

    /// The track that a thread's flows and instants belong to, if it has any yet.
    pub fn main_track(&self, thread: ThreadId) -> Option<TrackId> {
        self.tracks[thread].into_iter().flatten().next()
    }

    #[inline]
    pub fn track(&mut self, thread: ThreadId, usage: Use, builder: &mut Builder) -> TrackId {
        if let Some(track) = self.tracks[thread][usage as usize] {
            return track;
        }
        let track = self.new_track(thread, usage, self.owner_of(thread), builder);
        *self.tracks[thread][usage as usize].insert(track)
    }

    fn track_of_other_owner(
        &mut self,
        thread: ThreadId,
        usage: Use,
        owner: ProcessId,
        builder: &mut Builder,
    ) -> TrackId {
        if let Some(&track) = self.tracks_of_other_owners.get(&(thread, usage, owner)) {
            return track;
        }
        let track = self.new_track(thread, usage, owner, builder);
        self.tracks_of_other_owners.insert((thread, usage, owner), track);
        track
    }

    #[cold]
    fn new_track(
        &mut self,
        thread: ThreadId,
        usage: Use,
        owner: ProcessId,
        builder: &mut Builder,
    ) -> TrackId {
        let key = self.group_key(thread, usage, owner);
        let group = self.group(key, builder);
        let described = &self.descriptions.threads[thread];
        if let Some(origin) =
            described.origin.and_then(|origin| serde_json::from_slice::<TrackOrigin>(origin).ok())
        {
            let restored = self.restored_tracks.entry(origin.track_number);
            return *restored.or_insert_with(|| restore::track(&origin, group, builder));
        }
        let tid = &self.trace.threads.items[thread].tid;
        let number = json::integer(tid.strip_prefix("stream ").unwrap_or(tid).as_bytes());
        // Tids that are text get ids of their own, away from any real one.
        let id = number.map_or(i64::MIN + i64::from(thread.number()), |number| number as i64);
        let name = match number {
            _ if !described.name.is_empty() => described.name.clone(),
            // A device's streams may each have a pid.
            _ if self.roster.lines.get(thread).is_some_and(|named| named.device.is_some())
                && self.dialect == Dialect::Xla =>
            {
                self.descriptions.pid(self.trace.pid_of(thread)).name.clone()
            }
            None if !tid.is_empty() => tid.clone(),
            None => "thread".into(),
            Some(number) if number == id.into() && usage != Use::Overlay => String::new(),
            Some(number) => format!("thread {number}"),
        };
        let (kind, nesting, role) = match usage {
            Use::Host => (TrackKind::Thread, Nesting::Stack, ""),
            Use::Device => (TrackKind::Stream, Nesting::Concurrent, ""),
            Use::Overlay => (TrackKind::Overlay, Nesting::Concurrent, "(annotations)"),
        };
        let [name, role] = [&name, role].map(|text| builder.strings.intern(text));
        let order = described.order.unwrap_or(id);
        let id = if usage == Use::Overlay && key.device.is_some() {
            self.dialect.stream_of_overlays(id)
        } else {
            id
        };
        builder.track(NewTrack { group, name, role, id, kind, nesting, order })
    }

    /// MXNet gives each category a pid. This is the one track for a thread's frames, tasks and calls, so that they nest.
    pub fn calling_track(&mut self, thread: ThreadId, builder: &mut Builder) -> TrackId {
        let tid = &*self.trace.threads.items[thread].tid;
        let group = self.group_of_pid("threads", builder);
        *self.async_tracks.entry((group, tid)).or_insert_with(|| {
            let id = json::integer(tid.as_bytes()).unwrap_or(0) as i64;
            let name = builder.strings.intern(&format!("thread {tid}"));
            builder.track(NewTrack { group, name, id, ..NewTrack::default() })
        })
    }

    /// The track for a process's asynchronous events of one category.
    pub fn async_track(&mut self, thread: ThreadId, category: &'a str, builder: &mut Builder) -> TrackId {
        let group = self.group_of_pid(self.trace.pid_of(thread), builder);
        *self.async_tracks.entry((group, category)).or_insert_with(|| {
            let [name, role] = [category, "(async)"].map(|text| builder.strings.intern(text));
            let kind = TrackKind::Async;
            let nesting = Nesting::Concurrent;
            builder.track(NewTrack { group, name, role, id: 0, kind, nesting, order: i64::MAX })
        })
    }

    fn group_key(&self, thread: ThreadId, usage: Use, owner: ProcessId) -> GroupKey<'a> {
        let pid = self.trace.pid_of(thread);
        if let Some(device) = self.roster.lines.get(thread).and_then(|named| named.device) {
            return GroupKey { owner, pid: "", device: Some(device) };
        }
        let device = self.device_of(pid);
        // A Python thread of which PyTorch knows no pid gets 0, as GPU 0 does.
        let is_stray = usage == Use::Host && (device.is_some() || pid_number(pid) == Some(0));
        match self.roster.processes.get(owner.index()) {
            Some(&pid) if is_stray => GroupKey { owner, pid, device: None },
            _ => GroupKey { owner, pid, device },
        }
    }

    fn device_of(&self, pid: &str) -> Option<u32> {
        let number = || pid_number(pid).and_then(|number| number.try_into().ok()).unwrap_or(0);
        self.roster.device_pids.contains(pid).then(number)
    }

    fn group_of_pid(&mut self, pid: &'a str, builder: &mut Builder) -> GroupId {
        self.group(
            GroupKey { owner: self.roster.owners.of_pid(pid), pid, device: self.device_of(pid) },
            builder,
        )
    }

    fn group(&mut self, key: GroupKey<'a>, builder: &mut Builder) -> GroupId {
        // Its process, name and order are filled in when all tracks are known.
        *self.groups.entry(key).or_insert_with(|| builder.undescribed_group())
    }

    pub fn place_processes(&self, builder: &mut Builder) {
        let groups = Groups { trace: self.trace, descriptions: &self.descriptions, known: &self.groups };
        if self.dialect.is_framework() {
            groups.describe_by_roster(&self.roster, builder)
        } else {
            groups.describe_by_pid(self.dialect, builder)
        }
    }
}
