//! What a run holds: its processes and how much of everything they recorded.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::link::{CommunicatorUse, State};
use crate::state::{IdVec, Kind, LabelId, Part, ProcessId, TrackId};
use crate::units::Unit;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Info {
    pub unit: Unit,
    pub duration_ns: i64,
    /// Unix time at the run's zero, if the input has a wall clock.
    pub wall_clock_origin_ns: Option<i64>,
    pub spans_by_kind: BTreeMap<Kind, u64>,
    /// By file and kind, for formats that are made of records.
    pub records: BTreeMap<String, BTreeMap<String, u64>>,
    /// The messages and collectives that were matched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub communicators: Vec<CommunicatorUse>,
    /// By rank.
    pub rows: Vec<ProcessInfo>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProcessInfo {
    pub rank: u32,
    pub file: String,
    pub format: String,
    pub name: String,
    pub pid: Option<i64>,
    pub host: Option<String>,
    /// Such as `GPU 0: NVIDIA A100`, joined by semicolons.
    pub devices: String,
    /// When this process's recording began, in run time.
    pub start_ns: i64,
    pub tracks: u64,
    pub spans: u64,
    pub instants: u64,
    pub edges: u64,
    pub counter_samples: u64,
}

pub fn describe(state: &State) -> Result<Info> {
    let mut info = Info { unit: state.unit(), wall_clock_origin_ns: state.wall_origin(), ..Info::default() };
    info.communicators.clone_from(&state.links().communicators);
    let mut last_end = None;
    for part in state.parts() {
        let part = part?;
        last_end = last_end.max(part.end_of_work());
        if !part.header.record_counts.is_empty() {
            info.records.insert(part.header.source.clone(), part.header.record_counts.clone());
        }
        let mut rows = processes(&part);
        let process_of = |track: TrackId| part.process_id(track);
        let is_shown = |label: LabelId| !part.labels.row(label).is_hidden();
        let mut by_kind = [0; Kind::ALL.len()];
        for track in part.tracks.ids() {
            let row = &mut rows[process_of(track)];
            row.tracks += 1;
            for span in part.tracks.spans(track).filter(|&span| is_shown(part.spans.label[span])) {
                row.spans += 1;
                by_kind[part.kind_of(span) as usize] += 1;
            }
        }
        for (&kind, count) in Kind::ALL.iter().zip(by_kind).filter(|(_, count)| *count > 0) {
            *info.spans_by_kind.entry(kind).or_default() += count;
        }
        for instant in part.instants.rows().filter(|instant| is_shown(instant.label)) {
            rows[process_of(instant.track)].instants += 1;
        }
        for &span in part.edges.to.iter() {
            rows[process_of(part.tracks.containing(span))].edges += 1;
        }
        for &counter in part.samples.counter.iter() {
            rows[part.groups.process[part.counters.group[counter]]].counter_samples += 1;
        }
        info.rows.extend(rows);
    }
    info.rows.sort_by_key(|row| row.rank);
    info.duration_ns = last_end.unwrap_or(0);
    Ok(info)
}

fn processes(part: &Part) -> IdVec<ProcessId, ProcessInfo> {
    let header = &part.header;
    let described = header.processes.iter().map(|process| ProcessInfo {
        rank: process.rank.unwrap_or_default(),
        file: header.source.clone(),
        format: header.format.clone(),
        name: process.name.clone(),
        pid: process.pid,
        host: process.host.clone(),
        start_ns: part.run_time(header.clock.zero),
        ..ProcessInfo::default()
    });
    let mut rows: IdVec<ProcessId, ProcessInfo> = described.collect();
    for group in part.groups.rows().filter(|group| group.device.is_some()) {
        let model = header.devices.iter().find(|(number, _)| Some(*number) == group.device.get());
        let devices = &mut rows[group.process].devices;
        *devices += if devices.is_empty() { "" } else { "; " };
        *devices += part.string(group.name);
        *devices += &model.map_or(String::new(), |(_, model)| format!(": {model}"));
    }
    rows
}
