//! Gives the builder the events of the planes in file order, and keeps what the later steps need of them.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::collectives::Collectives;
use super::events::{self, Stretch};
use super::handoffs::Handoffs;
use super::labels::{Labeller, Placing};
use super::launches::{Launches, join_calls_to_their_threads};
use super::lines::{Site, Use, without_id};
use super::plane::{Line, Plane};
use super::programs::Programs;
use super::purpose::{Purpose, Spot};
use super::sessions;
use super::stats::Particulars;
use crate::Result;
use crate::meaning::{ALLOCATED, xla_memory};
use crate::read::pipeline::in_two_stages;
use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::endpoints::Correlation;
use crate::state::notes::{BROKEN_EVENT, unread_tables};
use crate::state::tables::{Counter, Instant, Sample};
use crate::state::{
    Clock, CounterId, Flags, GroupId, Kind, Nesting, Process, ProcessId, Scope, StatedPeaks, TrackId,
    TrackKind,
};

/// Times from here on (2001, as Unix nanoseconds) are wall-clock times.
const EARLIEST_WALL_TIME: i64 = 1_000_000_000_000_000_000;

pub struct Collector<'b> {
    pub builder: &'b mut Builder,
    groups: FxHashMap<Site, GroupId>,
    /// By the line's id, since two lines with one id are one track.
    tracks: FxHashMap<(GroupId, i64, Use), TrackId>,
    counters: FxHashMap<(Vec<u8>, Option<u32>), CounterId>,
    programs: Programs,
    handoffs: Handoffs,
    launches: Launches,
    collectives: Collectives,
    models: Vec<(u32, String)>,
    start_time: Option<i64>,
    sum_count: u64,
}

/// The line at hand.
#[derive(Clone, Copy)]
struct Place<'p> {
    site: &'p Site,
    line: &'p Line<'p>,
    usage: Use,
}

impl<'b> Collector<'b> {
    pub fn new(builder: &'b mut Builder) -> Self {
        builder.process(Process::default());
        Collector {
            builder,
            groups: FxHashMap::default(),
            tracks: FxHashMap::default(),
            counters: FxHashMap::default(),
            programs: Programs::default(),
            handoffs: Handoffs::default(),
            launches: Launches::default(),
            collectives: Collectives::default(),
            models: Vec::new(),
            start_time: None,
            sum_count: 0,
        }
    }

    pub fn add(&mut self, planes: &[Plane]) -> Result<()> {
        /// So much is decoded while what came before is added.
        const WAVE_BYTES: usize = 1 << 20;
        let mut stretches = Vec::new();
        for (position, plane) in planes.iter().enumerate() {
            self.describe(plane);
            for line in &plane.lines {
                stretches.extend(line.stretches.iter().map(|&bytes| (position, line, bytes)));
            }
        }
        let mut labellers = Vec::from_iter(planes.iter().map(Labeller::new));
        // Many lines are short, so a wave goes by its bytes.
        let mut bytes_so_far = 0;
        let mut waves = stretches.chunk_by(|(.., earlier), _| {
            bytes_so_far = bytes_so_far % WAVE_BYTES + earlier.len();
            bytes_so_far < WAVE_BYTES
        });
        let decode = |&(position, line, bytes): &(usize, _, _)| {
            (position, line, events::decode(&planes[position], line, bytes))
        };
        in_two_stages(
            |decoded| decoded.par_extend(waves.next().unwrap_or_default().par_iter().map(decode)),
            |(position, line, stretch)| {
                let plane = &planes[position];
                let place = Place { site: &plane.site, line, usage: plane.use_of(line) };
                self.add_stretch(place, stretch?, &mut labellers[position])
            },
        )
    }

    fn describe(&mut self, plane: &Plane) {
        let stat = |name| plane.stat_names.find(&plane.stats, name);
        let number = |name| Some(stat(name)?.bits()? as i64);
        self.builder.notes.add_many(&BROKEN_EVENT, plane.is_broken.into(), || format!("{:.60}", plane.name));
        self.start_time = self.start_time.or(number("profile_start_time"));
        let process = &mut self.builder.header.processes[ProcessId::FIRST];
        process.pid = process.pid.or(number("process_id"));
        if plane.name == "/host:metadata" {
            self.programs.add(plane);
        }
        let Some(device) = plane.site.device() else { return };
        if let Some(model) = stat("device_type_string").or(stat("gpu_device_name")) {
            self.models.push((device, String::from_utf8_lossy(model.text()).into()));
        }
        let rate = |name| stat(name)?.real().filter(|rate| rate.is_normal() && (1e-3..1e9).contains(rate));
        if let Some((teraflops, gigabytes)) =
            rate("peak_teraflops_per_second").zip(rate("peak_hbm_bw_gigabytes_per_second"))
        {
            self.builder.header.peaks =
                Some(StatedPeaks { flops_per_second: teraflops * 1e12, bytes_per_second: gigabytes * 1e9 });
        }
    }

    fn add_stretch<'a>(
        &mut self,
        place: Place,
        stretch: Stretch<'a>,
        labeller: &mut Labeller<'_, 'a>,
    ) -> Result<()> {
        self.builder
            .notes
            .add_many(&BROKEN_EVENT, stretch.broken_count, || format!("{:.60}", place.line.name));
        self.sum_count += stretch.sum_count;
        if stretch.events.is_empty() {
            return Ok(());
        }
        let own_track = self.track(place, place.usage);
        let mut placings = Vec::with_capacity(stretch.sorts.len());
        for &sort in &stretch.sorts {
            let placing = labeller.placing(place.usage, sort, &mut self.programs, self.builder)?;
            let is_apart =
                placing.kind == Kind::Overlay && matches!(place.usage, Use::Thread | Use::DeviceWork);
            placings.push((placing, if is_apart { self.track(place, Use::Overlay) } else { own_track }));
        }
        let renumbered = self.builder.args.append(stretch.args);
        let mut particulars = stretch.particulars.iter();
        for event in stretch.events {
            let (placing, track) = placings[event.sort as usize];
            let Placing { label, kind, shared_args, .. } = placing;
            let own_args = renumbered(event.args);
            let (start, end) = (event.start, event.end);
            let is_timed =
                kind.is_device_work() || kind == Kind::Api || placing.purpose == Purpose::HostOperation;
            let span = if event.is_instant && !is_timed {
                let args = if own_args.is_some() { own_args } else { shared_args };
                self.builder.instants.push(Instant { time: start, track, label, args, scope: Scope::Thread });
                None
            } else {
                let args = if shared_args.is_some() { shared_args } else { own_args };
                let span = self.builder.span(NewSpan { start, end, track, label, args, flags: Flags::NONE });
                if shared_args.is_some() && own_args.is_some() {
                    self.builder.end_args.push((span, own_args));
                }
                Some(span)
            };
            let particulars = if event.has_particulars { particulars.next() } else { None };
            if particulars.is_some() || placing.purpose != Purpose::Plain {
                let spot = Spot { track: own_track, time: start, span };
                self.note(place, spot, placing, &particulars.copied().unwrap_or_default());
            }
        }
        Ok(())
    }

    fn note(&mut self, place: Place, spot: Spot, placing: Placing, particulars: &Particulars) {
        if place.usage == Use::Thread {
            self.handoffs.note(spot, placing.purpose, particulars);
            self.add_memory_sample(spot, particulars);
        }
        let Some(span) = spot.span else { return };
        self.launches.note(span, place.usage, placing, particulars);
        self.collectives.note(span, place.site, placing.purpose, particulars);
        if let Some(id) = particulars.correlation.filter(|_| placing.kind != Kind::Overlay) {
            self.builder.correlations.push(Correlation { span, id: id as i64 });
        }
        if let Some(bytes) = copied_bytes(particulars.copy_details).filter(|_| placing.kind == Kind::Copy) {
            self.builder.bytes.push((span, bytes));
        }
    }

    fn add_memory_sample(&mut self, spot: Spot, particulars: &Particulars) {
        let Some(value) = particulars.allocated else { return };
        let group = self.builder.group_of(spot.track);
        let key = (particulars.allocator.to_vec(), particulars.memory_index);
        let counter = *self.counters.entry(key).or_insert_with(|| {
            let memory = xla_memory(
                &String::from_utf8_lossy(particulars.allocator),
                particulars.memory_index.map(i64::from),
            );
            let [name, id] = [ALLOCATED, &memory].map(|text| self.builder.strings.intern(text));
            self.builder.counter(Counter { group, name, id, series: name, is_amount: false })
        });
        self.builder.samples.push(Sample { counter, time: spot.time, value });
    }

    fn track(&mut self, Place { site, line, usage: line_use }: Place, usage: Use) -> TrackId {
        let builder = &mut *self.builder;
        let group = *self.groups.entry(site.clone()).or_insert_with(|| {
            let order = if *site == Site::Host { -1 } else { site.device().map_or(i64::MAX, i64::from) };
            builder.group(ProcessId::FIRST, &site.title(), site.device(), order)
        });
        let order = self.tracks.len() as i64;
        *self.tracks.entry((group, line.id, usage)).or_insert_with(|| {
            let (kind, nesting) = match usage {
                Use::Thread => (TrackKind::Thread, Nesting::Stack),
                Use::DeviceWork => (TrackKind::Stream, Nesting::Concurrent),
                Use::ProgramRuns | Use::Overlay => (TrackKind::Overlay, Nesting::Concurrent),
            };
            let role = if usage == line_use { "" } else { "(annotations)" };
            let [name, role] = [without_id(&line.name), role].map(|text| builder.strings.intern(text));
            builder.track(NewTrack { group, name, role, id: line.id, kind, nesting, order })
        })
    }

    pub fn finish(mut self) {
        let builder = self.builder;
        join_calls_to_their_threads(builder);
        self.launches.link_programs(builder);
        self.collectives.add_endpoints(builder);
        self.handoffs.add_tasks_and_edges(builder);
        sessions::mark_profiler_frames(builder);
        if let Some(note) = unread_tables(&[("sums without a time".into(), self.sum_count)]) {
            builder.notes.push(note);
        }
        self.models.sort();
        self.models.dedup();
        for (device, model) in &self.models {
            builder.name_device(*device, model);
        }
        let starts = builder.spans.iter().map(|span| span.start);
        builder.header.clock = match starts.chain(builder.instants.iter().map(|mark| mark.time)).min() {
            // Without events there is nothing to align, and a zero must not move that of other files.
            None => Clock { zero: 0, wall: None, aligned: true },
            Some(zero) if zero >= EARLIEST_WALL_TIME => Clock { zero, wall: Some(0), aligned: false },
            Some(zero) => Clock { zero, wall: self.start_time.filter(|&time| time > 0), aligned: false },
        };
        builder.leave_waits_to_linking();
    }
}

/// The details are words such as `size:655360`.
fn copied_bytes(details: &[u8]) -> Option<u64> {
    let mut words = std::str::from_utf8(details).ok()?.split(' ');
    words.find_map(|word| word.strip_prefix("size:").or(word.strip_prefix("num_bytes:")))?.parse().ok()
}
