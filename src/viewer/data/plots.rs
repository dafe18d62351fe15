//! Values over time: counters, utilization, memories, and how many waves are in each state.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::encoder::Encoder;
use super::tree::{self, Bounds, Items, Node};
use crate::analysis::memory::{Level, Memory};
use crate::analysis::utilization::{area, pools, resources};
use crate::state::tables::Counter;
use crate::state::thread_trace::WaveState;
use crate::state::{CounterId, IdVec, Part, one_by_one};
use crate::viewer::files::Packer;

/// Each value holds until the next.
struct Series {
    name: String,
    /// The heading that it goes under.
    group: &'static str,
    rank: u32,
    samples: Vec<(i64, f64)>,
}

#[derive(Serialize)]
pub struct Plot {
    name: String,
    group: &'static str,
    rank: u32,
    min: f64,
    max: f64,
    /// The integral over time.
    area: f64,
    root: Node,
}

pub fn pack(listing: Option<&Part>, parts: &[Part], memories: &[Memory], packer: &Packer) -> Vec<Plot> {
    let mut all = utilization(parts);
    all.extend(one_by_one(parts).flat_map(counters));
    all.extend(memories.iter().flat_map(levels));
    if let Some(part) = listing {
        all.extend(wave_states(part));
    }
    let write = |(number, series): (usize, Series)| {
        let (min, max) = series
            .samples
            .iter()
            .fold((0f64, 0f64), |(min, max), &(_, value)| (min.min(value), max.max(value)));
        let area = area(&series.samples);
        let root = tree::build(&series, 0..series.samples.len(), 0, &format!("plots/{number}"), packer);
        Plot { name: series.name, group: series.group, rank: series.rank, min, max, area, root }
    };
    all.into_par_iter().enumerate().filter(|(_, series)| !series.samples.is_empty()).map(write).collect()
}

/// In percent, for each class of resource on each rank.
fn utilization(parts: &[Part]) -> Vec<Series> {
    let resources = resources(parts, |part, track| part.tracks.is_resource(track), |label| label.has_row());
    let used = pools(&resources)
        .into_par_iter()
        .filter(|pool| pool.members.iter().any(|member| member.span_count > 0));
    used.filter_map(|pool| {
        let rank = pool.rank?;
        // Few digits keep the files small, and a memory that is hardly used still needs some.
        let rounded = |percent: f64| {
            if percent >= 1.0 && pool.kind() != crate::state::TrackKind::Memory {
                percent.round()
            } else {
                f64::from(percent as f32)
            }
        };
        let samples =
            pool.fractions().into_iter().map(|(time, share)| (time, rounded(100.0 * share))).collect();
        Some(Series { name: pool.class.into(), group: "Utilization", rank, samples })
    })
    .collect()
}

fn counters(part: &Part) -> Vec<Series> {
    let describe = |counter: Counter| {
        let group = part.groups.row(counter.group);
        let mut words = Vec::from([counter.name, counter.id].map(|id| part.string(id)));
        words.extend((counter.series != counter.name).then(|| part.string(counter.series)));
        words.retain(|word| !word.is_empty());
        words.dedup();
        let is_shared = part
            .counters
            .rows()
            .take(1000)
            .any(|other| other.name == counter.name && other.group != counter.group);
        let name = words.join(" ")
            + &if is_shared { format!(", {}", part.string(group.name)) } else { String::new() };
        Series {
            name,
            group: "Counters",
            rank: part.header.processes[group.process].rank.unwrap_or_default(),
            samples: Vec::new(),
        }
    };
    let mut all: IdVec<CounterId, Series> = part.counters.rows().map(describe).collect();
    for sample in part.samples.rows() {
        all[sample.counter].samples.push((part.run_time(sample.time), sample.value));
    }
    all.into_vec()
}

/// `assets/pages/memory.js` finds these by their names.
fn levels(memory: &Memory) -> [Series; 2] {
    let series = |name: String, bytes: fn(&Level) -> Option<i64>| {
        let known = memory.course.iter().filter_map(|level| Some((level.time, bytes(level)? as f64)));
        let mut samples = Vec::from_iter(known);
        samples.dedup_by_key(|&mut (_, value)| value);
        Series { name, group: "Memory", rank: memory.rank, samples }
    };
    [
        series(memory.name.clone(), |level| Some(level.bytes)),
        series(format!("{}, reserved", memory.name), |level| level.reserved),
    ]
}

fn wave_states(part: &Part) -> Vec<Series> {
    let mut changes = vec![Vec::new(); WaveState::ALL.len()];
    for wave in part.thread_trace.waves.ids() {
        part.thread_trace.for_each_state(wave, |state, start, end| {
            changes[state as usize].extend([(part.run_time(start), 1.0), (part.run_time(end), -1.0)])
        });
    }
    let count = |(mut changes, state): (Vec<(i64, f64)>, &WaveState)| {
        changes.sort_by_key(|&(time, _)| time);
        let levels = changes.chunk_by(|(a, _), (b, _)| a == b).scan(0.0, |level, together| {
            *level += together.iter().map(|(_, change)| change).sum::<f64>();
            let (time, _) = together[0];
            Some((time, *level))
        });
        Series { name: state.as_str().into(), group: "Wave states", rank: 0, samples: levels.collect() }
    };
    changes.into_par_iter().zip(WaveState::ALL).map(count).collect()
}

fn add_value(value: f64, out: &mut Encoder) {
    // Whole numbers are even, and a 1 announces eight bytes.
    if value.fract() == 0.0 && (0.0..1e15).contains(&value) {
        out.unsigned(2 * value as u64);
    } else {
        out.unsigned(1u8).0.extend(value.to_le_bytes());
    }
}

impl Items for Series {
    fn bounds(&self, sample: usize) -> Bounds {
        let (start, _) = self.samples[sample];
        Bounds {
            start,
            last_start: start,
            end: self.samples.get(sample + 1).map_or(start, |&(next, _)| next),
            first_row: 0,
            last_row: 0,
        }
    }

    /// Each item is a time and a value. In a coarse tile that is a mean, and the peak follows it.
    fn encode(&self, range: Range<usize>, grain: i64) -> Option<Vec<u8>> {
        let mut out = Encoder::default();
        let mut last = 0;
        let cell = |(time, _): &(i64, f64)| time.div_euclid(grain.max(1));
        for run in self.samples[range].chunk_by(|a, b| grain > 0 && cell(a) == cell(b)) {
            let (start, value) = run[run.len() - 1];
            if run.len() > 1 {
                let (first, _) = run[0];
                let mean = if start > first { area(run) / (start - first) as f64 } else { value };
                add_value(mean, out.delta(first, &mut last));
                add_value(run.iter().map(|&(_, value)| value).fold(f64::MIN, f64::max), &mut out);
            }
            add_value(value, out.delta(start, &mut last));
            if grain > 0 {
                add_value(value, &mut out);
            }
        }
        Some(out.0)
    }
}
