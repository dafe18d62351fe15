//! Turns lanes into processes, groups and tracks, and sites into labels.

use rustc_hash::FxHashMap;

use super::amd;
use super::descriptors::Descriptor;
use super::trace::{Lane, LaneId, SiteId, Trace};
use crate::read::labels::Labelling;
use crate::read::restore;
use crate::state::builder::{Builder, NewTrack};
use crate::state::export::{GroupOrigin, SpanOrigin, TrackOrigin};
use crate::state::{
    Flags, GroupId, IdVec, Kind, LabelId, Nesting, Process, ProcessId, Scope, StringId, TrackId, TrackKind,
};

/// What the slices of one site become.
#[derive(Clone, Copy)]
pub struct Placing {
    pub label: LabelId,
    pub kind: Kind,
    pub flags: Flags,
    pub category: StringId,
    pub is_inner_call: bool,
}

/// The slices of one lane may go to several tracks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Use {
    Host,
    Device(u32),
    Overlay,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    Thread(i64),
    Lane(LaneId),
    /// Lanes that each hold one operation share a track by their name.
    Shared(String),
}

pub struct Placer<'a> {
    trace: &'a Trace,
    placings: IdVec<SiteId, Option<Placing>>,
    processes: FxHashMap<Option<i64>, ProcessId>,
    /// By pid and device.
    groups: FxHashMap<(Option<i64>, Option<u32>), GroupId>,
    tracks: FxHashMap<(GroupId, Identity, bool), TrackId>,
    known: FxHashMap<(LaneId, Use), TrackId>,
    latest: Option<((LaneId, Use), TrackId)>,
    /// How many tracks have each name, under each parent.
    namesakes: FxHashMap<(Option<u64>, &'a str), usize>,
    /// The tracks of our own export, by uuid, and the first of each group.
    restored: FxHashMap<u64, TrackId>,
    first_tracks: FxHashMap<GroupId, TrackId>,
    first_pid: Option<i64>,
}

impl<'a> Placer<'a> {
    pub fn new(trace: &'a Trace, builder: &mut Builder) -> Self {
        let mut namesakes = FxHashMap::default();
        for descriptor in trace.descriptors.tracks.values() {
            *namesakes.entry((descriptor.parent, &*descriptor.name)).or_default() += 1;
        }
        let (processes, groups, tracks, known, restored, first_tracks) = Default::default();
        let placings = IdVec::filled(None, trace.sites.len());
        let mut placer = Placer {
            trace,
            placings,
            processes,
            groups,
            tracks,
            known,
            namesakes,
            restored,
            first_tracks,
            first_pid: None,
            latest: None,
        };
        placer.first_pid = trace.lanes.ids().find_map(|lane| placer.own_pid(lane));
        if trace.origin.is_some() {
            placer.restore(builder);
        }
        placer
    }

    fn restore(&mut self, builder: &mut Builder) {
        let descriptors = &self.trace.descriptors;
        let (mut processes, mut tracks) = (FxHashMap::default(), FxHashMap::default());
        for (position, uuid) in (0..).zip(&descriptors.order) {
            let Descriptor { pid, origin, .. } = &descriptors.tracks[uuid];
            if let Ok(GroupOrigin { process_number, process, name, device }) = serde_json::from_slice(origin)
            {
                let process = *processes.entry(process_number).or_insert_with(|| builder.process(process));
                self.groups.insert((*pid, None), builder.group(process, &name, device, position));
            } else if let Ok(origin) = serde_json::from_slice::<TrackOrigin>(origin) {
                let group = self.group(*pid, None, builder);
                let track = *tracks
                    .entry(origin.track_number)
                    .or_insert_with(|| restore::track(&origin, group, builder));
                self.restored.insert(*uuid, track);
                self.first_tracks.entry(group).or_insert(track);
            }
        }
    }

    pub fn descriptor(&self, lane: LaneId) -> Option<&'a Descriptor> {
        let Lane::Track(uuid) = self.trace.lanes[lane] else { return None };
        self.trace.descriptors.tracks.get(&uuid)
    }

    /// How far the instants of a lane apply.
    pub fn scope(&self, lane: LaneId) -> Scope {
        match (self.trace.lanes[lane], self.descriptor(lane)) {
            (Lane::Track(0), None) => Scope::Global,
            (_, Some(Descriptor { pid: Some(_), tid: None, .. })) => Scope::Process,
            _ => Scope::Thread,
        }
    }

    #[inline]
    pub fn placing(&mut self, site: SiteId, builder: &mut Builder) -> Placing {
        *self.placings[site].get_or_insert_with(|| {
            let site = self.trace.sites[site];
            let [name, category, origin] =
                [site.name, site.category, site.origin].map(|text| self.trace.texts.get(text));
            let (label, flags) = match serde_json::from_str::<SpanOrigin>(origin) {
                Ok(origin) => (restore::label(&origin, name, category, builder), restore::flags(&origin)),
                Err(_) => {
                    let kind = amd::kind_of(category, site.is_copy).unwrap_or_default();
                    let kind = if category == "mpi" && name.starts_with("MPI_") { Kind::Mpi } else { kind };
                    (builder.label(name, "", kind, category), Flags::NONE)
                }
            };
            let is_inner_call = amd::is_inner_call(category);
            Placing { label, kind: builder.label_kind(label), flags, category: site.category, is_inner_call }
        })
    }

    fn own_pid(&self, lane: LaneId) -> Option<i64> {
        match self.trace.lanes[lane] {
            Lane::Track(uuid) => self.trace.descriptors.lineage(uuid).find_map(|descriptor| descriptor.pid),
            Lane::Thread { pid, .. } | Lane::Async { pid, .. } | Lane::Counter { pid, .. } => Some(pid),
        }
    }

    /// What belongs to no process goes to the first, and is no rank of its own.
    fn pid(&self, lane: LaneId) -> Option<i64> {
        self.own_pid(lane).or(self.first_pid)
    }

    pub fn host_group(&mut self, lane: LaneId, builder: &mut Builder) -> GroupId {
        self.group(self.pid(lane), None, builder)
    }

    /// `device` has its number and its title.
    fn group(&mut self, pid: Option<i64>, device: Option<(u32, String)>, builder: &mut Builder) -> GroupId {
        let number = device.as_ref().map(|&(number, _)| number);
        *self.groups.entry((pid, number)).or_insert_with(|| {
            let name = pid
                .and_then(|pid| self.trace.descriptors.process_names.get(&pid))
                .cloned()
                .unwrap_or_default();
            let title = match (device, pid) {
                (Some((_, title)), _) => title,
                (None, None) => "process".into(),
                (None, Some(pid)) if name.is_empty() => format!("process {pid}"),
                (None, Some(pid)) => format!("{name} (pid {pid})"),
            };
            let process = *self
                .processes
                .entry(pid)
                .or_insert_with(|| builder.process(Process { name, pid, ..Process::default() }));
            builder.group(process, &title, number, number.map_or(-1, i64::from))
        })
    }

    /// `agent` is the one that a slice's args name.
    #[inline(always)]
    pub fn track(
        &mut self,
        lane: LaneId,
        placing: Option<Placing>,
        agent: Option<u32>,
        builder: &mut Builder,
    ) -> TrackId {
        let usage = match placing.map(|placing| placing.kind) {
            Some(Kind::Overlay) => Use::Overlay,
            Some(kind) if kind.is_device_work() => {
                Use::Device(agent.or_else(|| amd::agent_in(&self.descriptor(lane)?.name)).unwrap_or(0))
            }
            _ => Use::Host,
        };
        match self.latest {
            Some((key, track)) if key == (lane, usage) => track,
            _ => self.look_up_track(lane, usage, placing, builder),
        }
    }

    fn look_up_track(
        &mut self,
        lane: LaneId,
        usage: Use,
        placing: Option<Placing>,
        builder: &mut Builder,
    ) -> TrackId {
        if let Some(&track) = self.known.get(&(lane, usage)) {
            self.latest = Some(((lane, usage), track));
            return track;
        }
        let category = placing.map_or("", |placing| self.trace.texts.get(placing.category));
        let track =
            self.restored(lane, builder).unwrap_or_else(|| self.new_track(lane, usage, category, builder));
        self.known.insert((lane, usage), track);
        track
    }

    fn restored(&mut self, lane: LaneId, builder: &mut Builder) -> Option<TrackId> {
        let Lane::Track(uuid) = self.trace.lanes[lane] else { return None };
        if let Some(&track) = self.restored.get(&uuid) {
            return Some(track);
        }
        self.trace.origin.as_ref()?;
        let group = self.host_group(lane, builder);
        self.first_tracks.get(&group).copied()
    }

    #[cold]
    fn new_track(&mut self, lane: LaneId, usage: Use, category: &str, builder: &mut Builder) -> TrackId {
        let pid = self.pid(lane);
        let device = if let Use::Device(number) = usage {
            Some((number, amd::device_title(category, number)))
        } else {
            None
        };
        let group = self.group(pid, device, builder);
        let (identity, name) = self.identify(lane);
        let key = (group, identity.clone(), usage == Use::Overlay);
        let order = self.tracks.len() as i64;
        *self.tracks.entry(key).or_insert_with(|| {
            let (kind, nesting, role) = match (usage, &identity) {
                (Use::Overlay, _) => (TrackKind::Overlay, Nesting::Concurrent, "(annotations)"),
                (Use::Device(_), _) => (TrackKind::Stream, Nesting::Concurrent, ""),
                (_, Identity::Thread(_)) => (TrackKind::Thread, Nesting::Stack, ""),
                (_, Identity::Lane(_)) => (TrackKind::Async, Nesting::Stack, ""),
                (_, Identity::Shared(_)) => (TrackKind::Async, Nesting::Concurrent, "(async)"),
            };
            // Tracks that are no threads get ids of their own, away from any real one.
            let (id, order) = if let Identity::Thread(tid) = identity { (tid, -1) } else { (!order, order) };
            let [name, role] = [&name, role].map(|text| builder.strings.intern(text));
            builder.track(NewTrack { group, name, role, id, kind, nesting, order })
        })
    }

    /// With its name.
    fn identify(&self, lane: LaneId) -> (Identity, String) {
        let of_thread = |pid: i64, tid: i64, otherwise: &str| {
            let name = self.trace.descriptors.thread_names.get(&(pid, tid));
            (Identity::Thread(tid), name.map_or(otherwise, String::as_str).to_owned())
        };
        let shared = |name: &str| (Identity::Shared(name.into()), name.to_owned());
        match (self.trace.lanes[lane], self.descriptor(lane)) {
            (Lane::Thread { pid, tid }, _) => of_thread(pid, tid, ""),
            (Lane::Async { category, .. }, _) => shared(self.trace.texts.get(category)),
            (_, Some(Descriptor { pid: Some(pid), tid: Some(tid), name, .. })) => of_thread(*pid, *tid, name),
            (_, Some(Descriptor { name, .. })) if let Some(tid) = amd::tid_in(name) => {
                (Identity::Thread(tid), name.clone())
            }
            (_, Some(Descriptor { name, parent, .. }))
                if !name.is_empty() && self.namesakes[&(*parent, &**name)] == 1 =>
            {
                (Identity::Lane(lane), name.clone())
            }
            (_, Some(Descriptor { name, .. })) => shared(name),
            (_, None) => shared(""),
        }
    }
}
