//! Puts each device on its host's clock. Work cannot start before its launch, or end after a wait for it has returned.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::median::median;
use crate::state::notes::{CLOCK_SKEW, IMPOSSIBLE_RECORD};
use crate::state::tables::Edge;
use crate::state::{Awaited, GroupId, Kind, Part, ProcessId, Role, SpanId, TrackKind, shift_tracks};
use crate::thresholds::{DEVICE_CLOCK_ERROR_NS, LONGEST_RETURN_NS, STREAM_WAKE_NS};
use crate::units::{Unit, duration};

#[derive(Clone, Copy)]
struct Launch {
    call: SpanId,
    work: SpanId,
}

/// What may be added to the times of a device.
struct Leeway {
    least: i64,
    most: i64,
    /// A single record asks for the least, and nothing bears it out.
    is_lone: bool,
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
    let mut shifts = FxHashMap::default();
    for (&device, launches) in &by_device {
        let process = part.groups.process[device];
        let is_only_device =
            by_device.keys().filter(|&&other| part.groups.process[other] == process).count() == 1;
        let Leeway { least, most, is_lone } = leeway(part, process, launches, is_only_device);
        let name = part.string(part.groups.name[device]);
        let note = if least.saturating_sub(most) > STREAM_WAKE_NS || is_lone {
            let message = format!(
                "work on {name} starts before its launch or ends after a wait for it, by up to {}, and no one offset of its \
                 clock mends that, so what waited for what is unsure",
                duration(least.max(most.saturating_neg()))
            );
            IMPOSSIBLE_RECORD.worded(1, message)
        } else {
            let shift = if least > 0 { least } else { most.clamp(least, 0) };
            if shift.abs() <= DEVICE_CLOCK_ERROR_NS {
                continue;
            }
            shifts.insert(device, shift);
            let change = Unit::Nanoseconds.change(shift);
            CLOCK_SKEW.worded(
                1,
                format!("the clock of {name} disagrees with its host's, so its times were moved by {change}"),
            )
        };
        part.header.notes.push(note);
    }
    if !shifts.is_empty() {
        let tracks = part.tracks.clone();
        // The records of calls that wait are drawn on the device, but have the host's times.
        shift_tracks(part, |track| match tracks.kind[track] {
            TrackKind::Stream | TrackKind::Overlay if !records.contains(&track) => {
                shifts.get(&tracks.group[track]).copied().unwrap_or(0)
            }
            _ => 0,
        });
    }
    !shifts.is_empty()
}

fn leeway(part: &Part, process: ProcessId, launches: &[Launch], is_only_device: bool) -> Leeway {
    let spans = &part.spans;
    let least =
        launches.iter().map(|launch| spans.start[launch.call] - spans.start[launch.work]).max().unwrap_or(0);

    // By the time that a launch returned: the last end of all work up to it.
    let mut due =
        Vec::from_iter(launches.iter().map(|launch| (spans.end[launch.call], spans.end[launch.work])));
    due.sort_unstable();
    let mut latest = i64::MIN;
    for (_, end) in &mut due {
        latest = latest.max(*end);
        *end = latest;
    }
    let mut most = i64::MAX;
    let threads = part
        .tracks
        .of_kind(TrackKind::Thread)
        .filter(|&track| is_only_device && part.process_id(track) == process);
    for call in threads.flat_map(|track| part.tracks.spans(track)) {
        if part.role_of(call) == Role::Blocking(Awaited::Device)
            && let Some(&(_, end)) =
                due[..due.partition_point(|&(launched, _)| launched <= spans.start[call])].last()
        {
            most = most.min(spans.end[call] - end);
        }
    }

    // A wait for a stream right after a copy call is for that copy, as a rule.
    let slack = |launch: &Launch| {
        let next = launch.call + 1;
        let follows = matches!(part.role_of(launch.call), Role::CopyCall { .. })
            && part.tracks.spans(part.tracks.containing(launch.call)).contains(next)
            && part.role_of(next) == Role::Blocking(Awaited::Stream);
        follows.then(|| spans.end[next] - spans.end[launch.work])
    };
    let mut slacks = Vec::from_iter(launches.iter().filter_map(slack));
    let usual = (!slacks.is_empty()).then(|| median(&mut slacks)).filter(|&usual| usual >= least);
    let most = most.min(usual.unwrap_or(i64::MAX));

    /// Among fewer launches, one is as much evidence as there can be.
    const SEVERAL: usize = 8;
    let mut early = launches.iter().filter(|launch| spans.start[launch.work] < spans.start[launch.call]);
    let is_lone = least > STREAM_WAKE_NS
        && launches.len() >= SEVERAL
        && early.nth(1).is_none()
        && most.saturating_sub(least) > LONGEST_RETURN_NS;
    Leeway { least, most, is_lone }
}
