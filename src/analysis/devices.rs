//! What each GPU did, and why it was idle.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::idle::active_extent;
use super::intervals::Union;
use super::origins::gpu_work;
use crate::state::{
    Class, EdgeKind, GroupId, IdVec, Kind, Maybe, Part, Role, SpanId, TIME_LIMIT, TrackId, TrackKind, Window,
};

/// One GPU as one process used it, from the start of its first work to the end of its last. Times are unions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Device {
    pub rank: u32,
    pub name: String,
    pub model: String,
    pub busy_ns: i64,
    pub idle_ns: i64,
    pub compute_ns: i64,
    pub communication_ns: i64,
    /// Communication during which compute also ran, and its share of all communication.
    pub overlap_ns: i64,
    pub overlap: Option<f64>,
    pub copy_ns: i64,
    pub copy_bytes: u128,
    /// The bytes of the copies that have a size, over the sum of their durations.
    pub copy_bytes_per_second: Option<u64>,
    pub idle: Idle,
    /// The selected window, or else the whole recording of its process.
    pub window_ns: i64,
    /// The busy time's share of that. `None` if too much of its work is lost.
    pub busy_share: Option<f64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stream {
    pub rank: u32,
    pub device: String,
    pub name: String,
    pub busy_ns: i64,
    pub idle_ns: i64,
    pub idle: Idle,
}

/// Idle time by what held up the work that ended it.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Idle {
    /// It had not been launched yet.
    pub host_late_ns: i64,
    /// It waited for another stream.
    pub other_stream_ns: i64,
    /// The latency of starting it, or a cause that was not recorded.
    pub other_ns: i64,
}

/// From the first start of device work to its last end.
pub(super) fn extent_of_work(part: &Part) -> Option<Window> {
    let work = part.spans.ids().filter(|&span| part.kind_of(span).is_device_work());
    part.extent_of(work)
}

/// For each GPU that has work at any time: how much of a window it was busy.
pub(super) fn busy_time(part: &Part, window: Window) -> Vec<i64> {
    let mut work = BTreeMap::<(GroupId, Option<TrackId>), Vec<(i64, i64)>>::new();
    for span in gpu_work(part) {
        let track = part.tracks.containing(span);
        let processor = Some(track).filter(|&track| part.tracks.kind[track] == TrackKind::Processor);
        work.entry((part.tracks.group[track], processor)).or_default().push(part.times(span).into());
    }
    work.into_values().map(|times| Union::from_iter(times).length_in(window)).collect()
}

pub(super) fn of_part(part: &Part, selected: Option<Window>) -> (Vec<Device>, Vec<Stream>) {
    // A task runtime has no streams, but a processor for each GPU.
    let mut tracks_by_device: BTreeMap<(GroupId, Option<TrackId>), Vec<TrackId>> = BTreeMap::new();
    for track in part.tracks.ids() {
        let has_kernels =
            || part.tracks.spans(track).next().is_some_and(|span| part.kind_of(span) == Kind::Kernel);
        let own = match part.tracks.kind[track] {
            TrackKind::Stream if !part.tracks.spans(track).is_empty() => None,
            TrackKind::Processor if has_kernels() => Some(track),
            _ => continue,
        };
        tracks_by_device.entry((part.tracks.group[track], own)).or_default().push(track);
    }
    if tracks_by_device.is_empty() {
        return Default::default();
    }
    let causes = Causes::of(part);
    let recorded = part
        .header
        .extent
        .map_or(Window::ALL, |[from, to]| Window { from: part.run_time(from), to: part.run_time(to) });
    // A window may reach beyond the recording, or be open at one end.
    let selected =
        selected.map(|window| recorded.clamp(window.to).saturating_sub(recorded.clamp(window.from)));
    let window_ns = selected
        .filter(|&length| length < TIME_LIMIT)
        .or_else(|| Some(active_extent(part)?.length()))
        .unwrap_or(0);
    let work_on =
        |track: TrackId| part.tracks.spans(track).filter(|&span| part.role_of(span) != Role::Standstill);
    let mut devices = Vec::new();
    let mut streams = Vec::new();
    for ((group, own), tracks) in tracks_by_device {
        let group = part.groups.row(group);
        let rank = part.rank_of(tracks[0]);
        let name = own.map_or_else(|| part.string(group.name).into(), |track| part.track_name(track));
        let model = part.header.devices.iter().find(|(number, _)| Some(*number) == group.device.get());
        let mut work: Vec<SpanId> = tracks.iter().flat_map(|&track| work_on(track)).collect();
        work.sort_by_key(|&span| part.spans.start[span]);
        for &track in tracks.iter().filter(|_| own.is_none()) {
            let (busy_ns, idle) = causes.explain(work_on(track));
            streams.push(Stream {
                rank,
                device: name.clone(),
                name: part.track_name(track),
                busy_ns,
                idle_ns: idle.total(),
                idle,
            });
        }
        let (busy_ns, idle) = causes.explain(work.iter().copied());
        let model = model.map(|(_, model)| model.clone()).unwrap_or_default();
        devices.push(Device {
            rank,
            name,
            model,
            busy_ns,
            idle_ns: idle.total(),
            idle,
            window_ns,
            busy_share: (window_ns > 0 && !part.header.lacks_device_work() && part.header.removed_spans == 0)
                .then(|| busy_ns as f64 / window_ns as f64),
            ..breakdown(part, &work)
        });
    }
    (devices, streams)
}

fn breakdown(part: &Part, work: &[SpanId]) -> Device {
    let spans = &part.spans;
    let of_class = |class| work.iter().copied().filter(move |&span| part.meaning_of(span).class == class);
    let [computing, communicating, copying] = [Class::Compute, Class::Communication, Class::Copy]
        .map(|class| of_class(class).map(|span| (spans.start[span], spans.end[span])).collect::<Union>());
    let (copy_bytes, sized_time) =
        of_class(Class::Copy).filter(|&span| spans.bytes[span] > 0).fold((0, 0), |(bytes, time), span| {
            (bytes + u128::from(spans.bytes[span]), time + spans.duration(span) as u128)
        });
    let communication_ns = communicating.length();
    let overlap_ns = communicating.shared_with(&computing);
    Device {
        compute_ns: computing.length(),
        communication_ns,
        overlap_ns,
        overlap: (communication_ns > 0).then(|| overlap_ns as f64 / communication_ns as f64),
        copy_ns: copying.length(),
        copy_bytes,
        copy_bytes_per_second: (copy_bytes * 1_000_000_000)
            .checked_div(sized_time)
            .and_then(|rate| rate.try_into().ok()),
        ..Device::default()
    }
}

impl Idle {
    fn total(self) -> i64 {
        self.host_late_ns + self.other_stream_ns + self.other_ns
    }
}

/// By piece of work: its launch, and when the work on other streams that it needed ended.
struct Causes<'a> {
    part: &'a Part,
    launchers: IdVec<SpanId, Maybe<SpanId>>,
    released: FxHashMap<SpanId, i64>,
}

impl<'a> Causes<'a> {
    fn of(part: &'a Part) -> Self {
        let mut released = FxHashMap::default();
        for edge in part.edges.rows().filter(|edge| edge.kind == EdgeKind::Event) {
            released.entry(edge.to).and_modify(|time| *time = edge.leaves.max(*time)).or_insert(edge.leaves);
        }
        Causes { part, launchers: part.launchers(), released }
    }

    /// The busy and the idle time of `work`, which is in order of start.
    fn explain(&self, work: impl Iterator<Item = SpanId>) -> (i64, Idle) {
        let mut busy = 0;
        let mut idle = Idle::default();
        let mut busy_until = None;
        for span in work {
            let start = self.part.spans.start[span];
            let end = self.part.spans.end[span];
            let free = busy_until.unwrap_or(start);
            if free < start && self.part.header.has_unsure_links() {
                idle.other_ns += start - free;
            } else if free < start {
                let launched = self.launchers[span]
                    .get()
                    .map_or(free, |call| self.part.spans.end[call].clamp(free, start));
                let awaits_stream = self.released.get(&span).is_some_and(|&time| time >= launched);
                idle.host_late_ns += launched - free;
                *if awaits_stream { &mut idle.other_stream_ns } else { &mut idle.other_ns } +=
                    start - launched;
            }
            busy += (end - free.max(start)).max(0);
            busy_until = Some(free.max(end));
        }
        (busy, idle)
    }
}
