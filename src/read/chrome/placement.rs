//! Turns pids and tids into processes, groups and tracks, and sites into labels.

use rustc_hash::FxHashMap;

use super::batch::{SiteId, Slice, ThreadId, number_of};
use super::collect::{Trace, member};
use super::dialect::Dialect;
use crate::json::{self, unescape};
use crate::state::builder::{Builder, NewSpan, NewTrack, Resource};
use crate::state::export::{GroupOrigin, ResourceOrigin, SpanOrigin, TrackOrigin};
use crate::state::tables::Counter;
use crate::state::{
    Flags, GroupId, IdVec, Kind, LabelId, Nesting, Process, ProcessId, SpanId, TrackId, TrackKind,
};

/// One (pid, tid) becomes up to three tracks.
#[derive(Clone, Copy, PartialEq)]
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

/// What metadata says of a pid or a tid.
#[derive(Clone, Default)]
struct Description<'a> {
    name: String,
    labels: String,
    order: Option<i64>,
    origin: Option<&'a [u8]>,
}

pub struct Placer<'a> {
    trace: &'a Trace,
    dialect: Dialect,
    pids: FxHashMap<&'a str, Description<'a>>,
    tids: IdVec<ThreadId, Description<'a>>,
    labels: IdVec<SiteId, Option<LabelId>>,
    /// One for each use.
    tracks: IdVec<ThreadId, [Option<TrackId>; 3]>,
    groups: FxHashMap<&'a str, GroupId>,
    async_tracks: FxHashMap<(GroupId, &'a str), TrackId>,
    restored_tracks: FxHashMap<u32, TrackId>,
    /// The spans that our own export gave numbers.
    pub numbered: FxHashMap<u64, SpanId>,
}

impl<'a> Placer<'a> {
    pub fn new(trace: &'a Trace, dialect: Dialect) -> Self {
        let mut placer = Placer {
            trace,
            dialect,
            pids: FxHashMap::default(),
            tids: IdVec::filled(Description::default(), trace.threads.items.len()),
            labels: IdVec::filled(None, trace.sites.items.len()),
            tracks: IdVec::filled([None; 3], trace.threads.items.len()),
            groups: FxHashMap::default(),
            async_tracks: FxHashMap::default(),
            restored_tracks: FxHashMap::default(),
            numbered: trace.lineage.iter().filter_map(|row| Some((row.number?, row.span))).collect(),
        };
        for item in &trace.metadata {
            let (described, fact) = match item.name.split_once('_') {
                Some(("process", fact)) => (placer.pids.entry(placer.pid_of(item.thread)).or_default(), fact),
                Some(("thread", fact)) => (&mut placer.tids[item.thread], fact),
                _ => continue,
            };
            let Some(value) = member(&item.args, fact) else { continue };
            match fact {
                "name" => {
                    (described.name, described.origin) =
                        (unescape(value).trim().into(), member(&item.args, "spanwise"))
                }
                "labels" => described.labels = unescape(value).into(),
                "sort_index" => described.order = number_of(value),
                _ => {}
            }
        }
        placer
    }

    fn pid_of(&self, thread: ThreadId) -> &'a str {
        &self.trace.threads.items[thread].pid
    }

    pub fn label(&mut self, site: SiteId, builder: &mut Builder) -> LabelId {
        *self.labels[site].get_or_insert_with(|| self.dialect.label(self.trace.site(site), builder))
    }

    /// Gives the slices their labels and tracks.
    pub fn place_slices(&mut self, slices: Vec<Slice>, builder: &mut Builder) {
        let mut placings = IdVec::filled(None, self.labels.len());
        let place = |Slice { start, end, label: site, track: thread, args, flags }: Slice| {
            let (label, usage, restored) = *placings[site].get_or_insert_with(|| {
                let label = self.label(site, builder);
                let mut flags = Flags::NONE;
                if let Ok(origin) = serde_json::from_slice::<SpanOrigin>(&self.trace.site(site).origin) {
                    flags.set(Flags::UNCLOSED, origin.unclosed);
                    flags.set(Flags::ENDED_ELSEWHERE, origin.ended_elsewhere);
                }
                (label, Use::of(builder.label_kind(label)), flags)
            });
            NewSpan {
                start,
                end,
                label,
                track: self.track(thread, usage, builder),
                args,
                flags: flags | restored,
            }
        };
        // The spans take the place of the slices in memory.
        builder.spans = slices.into_iter().map(place).collect::<Vec<_>>().into();

        let parents =
            self.trace.lineage.iter().filter_map(|row| Some((row.span, *self.numbered.get(&row.parent?)?)));
        builder.parents.extend(parents);
    }

    pub fn place_counters(&mut self, builder: &mut Builder) {
        for series in &self.trace.series.items {
            let group = self.group(&series.pid, builder);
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
        let track = self.new_track(thread, usage, builder);
        *self.tracks[thread][usage as usize].insert(track)
    }

    #[cold]
    fn new_track(&mut self, thread: ThreadId, usage: Use, builder: &mut Builder) -> TrackId {
        let group = self.group(self.pid_of(thread), builder);
        let described = &self.tids[thread];
        if let Some(origin) =
            described.origin.and_then(|origin| serde_json::from_slice::<TrackOrigin>(origin).ok())
        {
            let TrackOrigin { track_number, id, kind, nesting, .. } = origin;
            return *self.restored_tracks.entry(track_number).or_insert_with(|| {
                let [name, role] = [&origin.name, &origin.role].map(|text| builder.strings.intern(text));
                let track = builder.track(NewTrack {
                    group,
                    name,
                    role,
                    id,
                    kind,
                    nesting,
                    order: track_number.into(),
                });
                if let Some(ResourceOrigin { class, capacity, peer, homes, traffic }) = origin.resource {
                    let class = builder.strings.intern(&class);
                    let [home, peer_home] = bytemuck::cast(homes);
                    builder
                        .resources
                        .push((track, Resource { class, capacity, peer, home, peer_home, traffic }));
                }
                track
            });
        }
        let tid = &self.trace.threads.items[thread].tid;
        let number = json::integer(tid.strip_prefix("stream ").unwrap_or(tid).as_bytes());
        // Tids that are text get ids of their own, away from any real one.
        let id = number.map_or(i64::MIN + i64::from(thread.number()), |number| number as i64);
        let name = match number {
            _ if !described.name.is_empty() => described.name.clone(),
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
        builder.track(NewTrack { group, name, role, id, kind, nesting, order: described.order.unwrap_or(id) })
    }

    /// MXNet gives each category a pid. This is the one track for a thread's frames, tasks and calls, so that they nest.
    pub fn calling_track(&mut self, thread: ThreadId, builder: &mut Builder) -> TrackId {
        let tid = &*self.trace.threads.items[thread].tid;
        let group = self.group("threads", builder);
        *self.async_tracks.entry((group, tid)).or_insert_with(|| {
            let id = json::integer(tid.as_bytes()).unwrap_or(0) as i64;
            let name = builder.strings.intern(&format!("thread {tid}"));
            builder.track(NewTrack { group, name, id, ..NewTrack::default() })
        })
    }

    /// The track for a process's asynchronous events of one category.
    pub fn async_track(&mut self, thread: ThreadId, category: &'a str, builder: &mut Builder) -> TrackId {
        let group = self.group(self.pid_of(thread), builder);
        *self.async_tracks.entry((group, category)).or_insert_with(|| {
            let [name, role] = [category, "(async)"].map(|text| builder.strings.intern(text));
            let kind = TrackKind::Async;
            let nesting = Nesting::Concurrent;
            builder.track(NewTrack { group, name, role, id: 0, kind, nesting, order: i64::MAX })
        })
    }

    fn group(&mut self, pid: &'a str, builder: &mut Builder) -> GroupId {
        // Its process, name and order are filled in when all tracks are known.
        *self.groups.entry(pid).or_insert_with(|| builder.undescribed_group())
    }

    /// Decides which pids are processes, and describes every group.
    pub fn place_processes(&self, builder: &mut Builder) {
        let mut kinds_by_group = IdVec::filled([false; Kind::ALL.len()], self.groups.len());
        for span in &builder.spans {
            kinds_by_group[builder.group_of(span.track)][builder.label_kind(span.label) as usize] = true;
        }
        let mut pids: Vec<(&str, GroupId)> = self.groups.iter().map(|(&pid, &group)| (pid, group)).collect();
        pids.sort_by_key(|&(pid, _)| (json::integer(pid.as_bytes()).unwrap_or(i128::MAX), pid));

        let rank = self.dialect.recorded_rank(self.trace);
        let mut restored = FxHashMap::default();
        for (position, (pid, group)) in pids.into_iter().enumerate() {
            let described = self.pids.get(pid).cloned().unwrap_or_default();
            if let Some(origin) =
                described.origin.and_then(|origin| serde_json::from_slice::<GroupOrigin>(origin).ok())
            {
                let process =
                    *restored.entry(origin.process_number).or_insert_with(|| builder.process(origin.process));
                builder.describe_group(group, process, &origin.name, origin.device, position as i64);
                continue;
            }
            let number: Option<i64> = number_of(pid.as_bytes());
            let has = |kinds: &[Kind]| kinds.iter().any(|&kind| kinds_by_group[group][kind as usize]);
            let runs_code = has(&[Kind::Op, Kind::Api]);
            let is_device = has(&[Kind::Kernel, Kind::Copy]) && !runs_code;
            let device = is_device
                .then(|| number.and_then(|number| number.try_into().ok()).unwrap_or(position as u32));
            // MXNet's pids are devices and categories, and so are Kineto's but for the one that runs Python.
            let is_process = match self.dialect {
                Dialect::Mxnet => false,
                Dialect::Kineto => runs_code && number.is_some(),
                _ => true,
            };
            let process = match is_process {
                true => builder.process(Process {
                    name: described.name.clone(),
                    pid: number,
                    rank,
                    ..Process::default()
                }),
                false => ProcessId::FIRST,
            };
            let order = match self.dialect {
                Dialect::Kineto if is_process => -1,
                _ => described.order.unwrap_or(position as i64),
            };
            builder.describe_group(
                group,
                process,
                &group_name(pid, &described, device, is_process),
                device,
                order,
            );
        }
        if builder.header.processes.is_empty() && !self.groups.is_empty() {
            let name = if self.dialect == Dialect::Mxnet { "MXNet" } else { "" };
            builder.process(Process { name: name.into(), rank, ..Process::default() });
        }
    }
}

fn group_name(pid: &str, described: &Description, device: Option<u32>, is_process: bool) -> String {
    let Description { name, labels, .. } = described;
    let is_number = json::integer(pid.as_bytes()).is_some();
    let name = match (device, name.as_str()) {
        (Some(device), _) if is_number => return format!("GPU {device}"),
        (_, "") if is_number => format!("process {pid}"),
        (_, "") if pid.is_empty() => "process".into(),
        (_, "") => pid.into(),
        _ if is_process && is_number => format!("{name} (pid {pid})"),
        _ => name.clone(),
    };
    if labels.is_empty() { name } else { format!("{name}: {labels}") }
}
