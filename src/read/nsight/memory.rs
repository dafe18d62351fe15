//! CUDA's memory: allocations, and the page faults of unified memory.

use rustc_hash::FxHashMap;

use super::capture::Capture;
use super::cuda::MEMORY_KINDS;
use crate::Result;
use crate::meaning::ALLOCATED;
use crate::read::allocations::{Allocation, add_samples};
use crate::read::labels::Labelling;
use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::tables::Instant;
use crate::state::{GroupId, Kind, Nesting, Scope, TrackId, TrackKind};

pub fn read(capture: &mut Capture) -> Result<()> {
    read_allocations(capture)?;
    read_page_faults(capture)
}

fn read_allocations(capture: &mut Capture) -> Result<()> {
    const RELEASE: i64 = 1;
    let table = "CUDA_GPU_MEMORY_USAGE_EVENTS";
    let columns = ["start", "globalPid", "deviceId", "address", "bytes", "memKind", "memoryOperationType"];
    let mut counters = FxHashMap::default();
    let mut allocations = Vec::new();
    capture.database.scan(table, columns, |&[start, process, device, address, bytes, kind, operation]| {
        let Some(time) = capture.time(start) else { return capture.skip_row(table) };
        let [process, device, address, bytes] =
            [process, device, address, bytes].map(|value| value.integer().unwrap_or(0));
        let process = capture.process(process).id;
        let takes = (operation.integer() != Some(RELEASE)).then(|| {
            let kind = kind
                .integer()
                .and_then(|code| MEMORY_KINDS.get(usize::try_from(code).ok()?))
                .unwrap_or(&"unknown");
            let group = capture.device(process, device);
            let new_counter = || capture.counter(group, ALLOCATED, &format!("{kind} memory of GPU {device}"));
            (*counters.entry((group, kind)).or_insert_with(new_counter), bytes)
        });
        allocations.push(Allocation { time, process, address: address as u64, takes });
    })?;
    add_samples(allocations, capture.builder);
    Ok(())
}

/// A fault's time is part of the kernel or the code that caused it, so faults are overlays and marks.
fn read_page_faults(capture: &mut Capture) -> Result<()> {
    let mut tracks = FxHashMap::<GroupId, TrackId>::default();
    let mut track_of = |group: GroupId, builder: &mut Builder| {
        *tracks.entry(group).or_insert_with(|| {
            let name = builder.strings.intern("page faults");
            let (kind, nesting) = (TrackKind::Overlay, Nesting::Concurrent);
            builder.track(NewTrack { group, name, kind, nesting, order: i64::MAX, ..NewTrack::default() })
        })
    };
    let table = "CUDA_UM_GPU_PAGE_FAULT_EVENTS";
    let columns = ["start", "end", "globalPid", "deviceId", "address", "numberOfPageFaults"];
    capture.database.scan(table, columns, |&[start, end, process, device, address, count]| {
        let Some((start, end)) = capture.interval(table, start, end) else { return };
        let process = capture.process(process.integer().unwrap_or(0)).id;
        let track = track_of(capture.device(process, device.integer().unwrap_or(0)), capture.builder);
        let label = capture.builder.label("[GPU page faults]", "", Kind::Overlay, "unified_memory");
        let args = capture.args([("address", address), ("faults", count)]);
        capture.builder.span(NewSpan { start, end, track, label, args, ..NewSpan::default() });
    })?;
    let table = "CUDA_UM_CPU_PAGE_FAULT_EVENTS";
    capture.database.scan(table, ["start", "globalPid", "address"], |&[start, process, address]| {
        let Some(time) = capture.time(start) else { return capture.skip_row(table) };
        let track = track_of(capture.process(process.integer().unwrap_or(0)).threads, capture.builder);
        let label = capture.builder.label("[CPU page fault]", "", Kind::Overlay, "unified_memory");
        let args = capture.args([("address", address)]);
        capture.builder.instants.push(Instant { time, track, label, args, scope: Scope::Process });
    })
}
