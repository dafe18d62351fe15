//! Puts each device on its host's clock. Work cannot start before its launch, or end after a wait for it has returned.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::drift::{Correction, Limit, fit};
use crate::state::notes::{CLOCK_SKEW, IMPOSSIBLE_RECORD};
use crate::state::tables::Edge;
use crate::state::{
    Awaited, GroupId, IdVec, Kind, Part, ProcessId, Role, SpanId, TrackId, TrackKind, shift_tracks,
};
use crate::thresholds::{DEVICE_CLOCK_ERROR_NS, LONGEST_RETURN_NS, STREAM_WAKE_NS};
use crate::units::{Unit, duration};

#[derive(Clone, Copy)]
struct Launch {
    call: SpanId,
    work: SpanId,
}

/// What the host's calls say of a device's clock.
struct Evidence {
    launches: Vec<Limit>,
    /// Waits for the whole device, each with the work that it must have waited for.
    syncs: Vec<(Limit, SpanId)>,
    /// Waits for a stream right after a copy call. As a rule they are for that copy.
    after_copies: Vec<Limit>,
}

/// Returns whether any times were moved.
pub fn align_devices(part: &mut Part, launches: &[Edge]) -> bool {
    let mut by_device = BTreeMap::<GroupId, Vec<Launch>>::new();
    let mut records = FxHashSet::default();
    for edge in launches {
        let track = part.tracks.containing(edge.to);
        if part.kind_of(edge.to).is_device_work() {
            by_device
                .entry(part.tracks.group[track])
                .or_default()
                .push(Launch { call: edge.from, work: edge.to });
        } else if part.kind_of(edge.to) == Kind::Overlay {
            records.insert(track);
        }
    }
    let mut device_counts = IdVec::<ProcessId, usize>::zeroed(part.header.processes.len());
    for &device in by_device.keys() {
        device_counts[part.groups.process[device]] += 1;
    }
    let mut threads = FxHashMap::<ProcessId, Vec<TrackId>>::default();
    for track in part.tracks.of_kind(TrackKind::Thread).filter(|_| !by_device.is_empty()) {
        threads.entry(part.process_id(track)).or_default().push(track);
    }
    let mut corrections = FxHashMap::default();
    for (&device, launches) in &by_device {
        let process = part.groups.process[device];
        // A wait for a device does not say which.
        let callers = threads.get(&process).filter(|_| device_counts[process] == 1);
        let evidence = Evidence::of(part, callers.map_or(&[], Vec::as_slice), launches);
        let name = part.string(part.groups.name[device]).to_owned();
        let Some(correction) = evidence.correction() else {
            mend_or_distrust(part, &evidence, &name);
            continue;
        };
        let times =
            launches.iter().flat_map(|launch| [part.spans.start[launch.work], part.spans.end[launch.work]]);
        let largest =
            times.map(|time| correction.at(time)).max_by_key(|shift| shift.unsigned_abs()).unwrap_or(0);
        if largest.abs() > DEVICE_CLOCK_ERROR_NS {
            corrections.insert(device, correction);
            let (fault, by) =
                if correction.rate == 0.0 { ("disagrees with", "by") } else { ("drifts from", "by up to") };
            let change = Unit::Nanoseconds.change(largest);
            let message =
                format!("the clock of {name} {fault} its host's, so its times were moved {by} {change}");
            part.header.notes.push(CLOCK_SKEW.worded(1, message));
        }
    }
    if !corrections.is_empty() {
        let tracks = part.tracks.clone();
        // The records of calls that wait are drawn on the device, but have the host's times.
        shift_tracks(part, |track, time| match tracks.kind[track] {
            TrackKind::Stream | TrackKind::Overlay if !records.contains(&track) => {
                corrections.get(&tracks.group[track]).map_or(0, |correction| correction.at(time))
            }
            _ => 0,
        });
    }
    !corrections.is_empty()
}

/// For a device whose clock cannot be what is wrong.
fn mend_or_distrust(part: &mut Part, evidence: &Evidence, name: &str) {
    let is_overlong = |&&(limit, work): &&(Limit, SpanId)| {
        limit.offset < -LONGEST_RETURN_NS && part.spans.start[work] < limit.time + limit.offset
    };
    let (overlong, sound): (Vec<_>, Vec<_>) = evidence.syncs.iter().partition(is_overlong);
    let early = evidence.launches.iter().map(|limit| limit.offset);
    let error = early.chain(sound.iter().map(|(limit, _)| -limit.offset)).max().unwrap_or(0);
    let note = if error <= STREAM_WAKE_NS {
        let mut ends = part.spans.end.to_vec();
        for &(limit, work) in &overlong {
            ends[work.index()] = ends[work.index()].min(limit.time + limit.offset);
        }
        part.spans.end = ends.into();
        part.update_extent();
        let count = FxHashSet::from_iter(overlong.iter().map(|(_, work)| work)).len();
        IMPOSSIBLE_RECORD.worded(
            count as u64,
            "kernels outlast a wait for their device, so they were cut where that ends".into(),
        )
    } else {
        part.header.has_broken_clock = true;
        let error = duration(error);
        IMPOSSIBLE_RECORD.worded(1, format!(
            "work on {name} starts before its launch or ends after a wait for it, by up to {error}, and no offset or drift of its \
             clock mends that, so what waited for what is unsure"
        ))
    };
    part.header.notes.push(note);
}

impl Evidence {
    fn of(part: &Part, threads: &[TrackId], launches: &[Launch]) -> Evidence {
        let spans = &part.spans;
        let limit = |time: i64, host_time: i64| Limit { time, offset: host_time - time };

        // By the time that a launch returned: of all work up to it, the last to end.
        let mut due = Vec::from_iter(launches.iter().map(|launch| (spans.end[launch.call], launch.work)));
        due.sort();
        for position in 1..due.len() {
            due[position].1 =
                std::cmp::max_by_key(due[position - 1].1, due[position].1, |&work| spans.end[work]);
        }
        let calls = threads.iter().flat_map(|&track| part.tracks.spans(track));
        let of_sync = |call: SpanId| {
            let &(_, work) =
                due[..due.partition_point(|&(launched, _)| launched <= spans.start[call])].last()?;
            Some((limit(spans.end[work], spans.end[call]), work))
        };
        let after_copy = |launch: &Launch| {
            let next = launch.call + 1;
            let follows = matches!(part.role_of(launch.call), Role::CopyCall { .. })
                && part.tracks.spans(part.tracks.containing(launch.call)).contains(next)
                && part.role_of(next) == Role::Blocking(Awaited::Stream);
            follows.then(|| limit(spans.end[launch.work], spans.end[next]))
        };
        Evidence {
            launches: launches
                .iter()
                .map(|launch| limit(spans.start[launch.work], spans.start[launch.call]))
                .collect(),
            syncs: calls
                .filter(|&call| part.role_of(call) == Role::Blocking(Awaited::Device))
                .filter_map(of_sync)
                .collect(),
            after_copies: launches.iter().filter_map(after_copy).collect(),
        }
    }

    fn correction(&self) -> Option<Correction> {
        /// Among fewer launches, one is as much evidence as there can be.
        const SEVERAL: usize = 8;
        let sure = Vec::from_iter(self.syncs.iter().map(|&(limit, _)| limit));
        let all = [&sure[..], &self.after_copies].concat();
        let correction = fit(&self.launches, &all, 2 * DEVICE_CLOCK_ERROR_NS)
            .or_else(|| fit(&self.launches, &sure, STREAM_WAKE_NS))?;

        // One bad record must not move all the others, unless those show about the same.
        let shift_at = |limit: &Limit| correction.at(limit.time);
        let is_tight = |limit: &Limit| (limit.offset - shift_at(limit)).abs() <= LONGEST_RETURN_NS;
        let is_large = self.launches.iter().chain(&all).any(|limit| shift_at(limit).abs() > STREAM_WAKE_NS);
        let wrong_count = self.launches.iter().filter(|limit| limit.offset > 0).count()
            + all.iter().filter(|limit| limit.offset < 0).count();
        let is_borne_out = wrong_count > 1
            || correction.rate == 0.0 && self.launches.iter().any(is_tight) && all.iter().any(is_tight);
        (!is_large || is_borne_out || self.launches.len() < SEVERAL).then_some(correction)
    }
}
