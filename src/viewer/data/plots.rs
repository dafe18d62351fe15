//! Values over time: counters, utilization, and how many waves are in each state.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::encoder::Encoder;
use super::tree::{self, Bounds, Items, Node};
use crate::Result;
use crate::analysis::utilization::{pools, resources};
use crate::state::waves::WaveState;
use crate::state::{Part, State, one_by_one};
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

pub fn pack(state: &State, parts: &[Part], packer: &Packer) -> Result<Vec<Plot>> {
    let mut all = utilization(parts);
    all.extend(one_by_one(parts).flat_map(counters));
    if state.is_thread_trace() {
        all.extend(wave_states(&state.part(0)?));
    }
    let write = |(number, series): (usize, Series)| {
        let (min, max) = series
            .samples
            .iter()
            .fold((0f64, 0f64), |(min, max), sample| (min.min(sample.1), max.max(sample.1)));
        let area = series.samples.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64 * pair[0].1).sum();
        let root = tree::build(&series, 0..series.samples.len(), 0, &format!("plots/{number}"), packer);
        Plot { name: series.name, group: series.group, rank: series.rank, min, max, area, root }
    };
    Ok(all.into_par_iter().enumerate().filter(|series| !series.1.samples.is_empty()).map(write).collect())
}

/// In percent, for each class of resource on each rank.
fn utilization(parts: &[Part]) -> Vec<Series> {
    let resources = resources(parts, |part, track| part.tracks.class[track] != 0, |label| label.has_row());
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
    let describe = |counter: crate::state::part::Counter| {
        let group = part.groups.row(counter.group as usize);
        let mut words = Vec::from([counter.name, counter.id, counter.series].map(|id| part.string(id)));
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
            rank: part.header.processes[group.process as usize].rank.unwrap_or_default(),
            samples: Vec::new(),
        }
    };
    let mut all: Vec<Series> = part.counters.rows().map(describe).collect();
    part.samples.rows().for_each(|sample| {
        all[sample.counter as usize].samples.push((part.run_time(sample.time), sample.value))
    });
    all
}

fn wave_states(part: &Part) -> Vec<Series> {
    let mut changes = vec![Vec::new(); WaveState::ALL.len()];
    for wave in 0..part.waves.len() {
        part.for_each_state(wave, |state, start, end| {
            changes[state as usize].extend([(part.run_time(start), 1.0), (part.run_time(end), -1.0)])
        });
    }
    let count = |(mut changes, state): (Vec<(i64, f64)>, &WaveState)| {
        changes.sort_by_key(|change| change.0);
        let levels = changes.chunk_by(|a, b| a.0 == b.0).scan(0.0, |level, together| {
            *level += together.iter().map(|change| change.1).sum::<f64>();
            Some((together[0].0, *level))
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
        let start = self.samples[sample].0;
        Bounds {
            start,
            last_start: start,
            end: self.samples.get(sample + 1).map_or(start, |next| next.0),
            first_row: 0,
            last_row: 0,
        }
    }

    /// Each item is a time and a value. In a coarse tile that is a mean, and the peak follows it.
    fn encode(&self, range: Range<usize>, grain: i64) -> Option<Vec<u8>> {
        let mut out = Encoder::default();
        let mut last = 0;
        let cell = |sample: &(i64, f64)| sample.0.div_euclid(grain.max(1));
        for run in self.samples[range].chunk_by(|a, b| grain > 0 && cell(a) == cell(b)) {
            let (start, value) = run[run.len() - 1];
            if run.len() > 1 {
                let area: f64 = run.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64 * pair[0].1).sum();
                add_value(
                    if start > run[0].0 { area / (start - run[0].0) as f64 } else { value },
                    out.delta(run[0].0, &mut last),
                );
                add_value(run.iter().map(|sample| sample.1).fold(f64::MIN, f64::max), &mut out);
            }
            add_value(value, out.delta(start, &mut last));
            if grain > 0 {
                add_value(value, &mut out);
            }
        }
        Some(out.0)
    }
}
