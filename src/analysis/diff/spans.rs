//! Measures the spans of a run for a comparison.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::estimate::{Moments, Noise};
use super::sample::{Sample, SampleRow, Sampling, StepTime};
use crate::analysis::Total;
use crate::analysis::exclusive::ExclusiveTime;
use crate::analysis::idle::{active_extent, idle_in_ranges};
use crate::analysis::path;
use crate::analysis::rows::{Grouping, Rows};
use crate::analysis::steps::{self, StepFinder, Timing};
use crate::link::State;
use crate::meaning::answers_to;
use crate::state::tables::Label;
use crate::state::{IdVec, Kind, Part, SpanId, Window};
use crate::{Error, Result};

/// Steps are joined into at most this many blocks, since neighbours are alike.
const MOST_BLOCKS: usize = 30;
const FEWEST_BLOCKS: usize = 5;

#[derive(Clone, Default)]
struct Tally {
    inclusive: Total,
    exclusive: Total,
    /// As much of that as is no work.
    waiting: Total,
    calls: Moments,
    blocks: [f64; MOST_BLOCKS],
}

impl Tally {
    /// Steps show more of the noise than calls do, if the row is part of each.
    fn noise(&self, block_count: usize) -> Option<Noise> {
        let blocks = &self.blocks[..block_count];
        let is_in_steps =
            blocks.iter().all(|&time| time > 0.0) && 2.0 * blocks.iter().sum::<f64>() > self.exclusive as f64;
        if block_count >= FEWEST_BLOCKS && is_in_steps {
            Moments::of(blocks.iter().copied())
        } else {
            self.calls
        }
        .noise()
    }
}

pub fn sample(state: &State, sampling: &Sampling) -> Result<Sample> {
    if sampling.by_source {
        return Err(Error::usage("only thread traces can be compared by source"));
    }
    let mut sample = Sample::of(state);
    measure_spans(state, sampling, &mut sample)?;
    if sampling.has_path {
        sample.add_path(path::critical_path(state, &path::Options::default())?, state);
    }
    Ok(sample)
}

fn measure_spans(state: &State, sampling: &Sampling, sample: &mut Sample) -> Result<()> {
    let mut rows = Rows::default();
    let mut tallies = IdVec::default();
    let mut finder = StepFinder::new(state.vocabulary());
    let mut block_count = 0;
    let mut units = Vec::new();
    let mut active: Option<Window> = None;
    let mut rank_count = 0;
    let mut exclusive = ExclusiveTime::default();
    for part in state.parts() {
        let part = part?;
        let map = rows.map(&part, sampling.grouping);
        let idle_in_ranges = idle_in_ranges(&part);
        let blocks = blocks_by_rank(finder.add(&part));
        if matches!(sampling.grouping, Grouping::Kind | Grouping::Rank) {
            sample.names.extend(part.labels.name.iter().map(|&name| xxh3_64(part.string(name).as_bytes())));
        }
        tallies.resize_with(rows.keys.len(), Tally::default);
        block_count = blocks.values().map(|bounds| bounds.len() - 1).fold(block_count, usize::max);
        active = active.into_iter().chain(active_extent(&part)).reduce(Window::joined);
        rank_count += part.header.processes.len();
        if let Some(per) = &sampling.per {
            let is_unit = |_: &str, label: Label, _| {
                answers_to(part.string(label.name), part.string(label.domain), label.kind, per)
            };
            units.extend(steps::instances(&part, is_unit).iter().flat_map(|named| named.steps(&part)));
        }
        for track in part.tracks.ids() {
            let bounds = blocks.get(&part.rank_of(track)).map_or(&[][..], Vec::as_slice);
            for (span, &own) in part.tracks.spans(track).zip(exclusive.of_track(&part, track)) {
                let start = part.run_time(part.spans.start[span]);
                sample.count_device_work(&part, span, own);
                let Some(tally) = map.row(span).map(|row| &mut tallies[row]) else { continue };
                if part.role_of(span).is_waiting() {
                    tally.waiting += Total::from(own);
                } else if part.kind_of(span) != Kind::Instance {
                    let idle = idle_in_ranges.get(&span).map_or(0, |&idle| idle.min(own));
                    tally.waiting += Total::from(idle);
                    sample.exclusive += Total::from(own - idle);
                }
                tally.inclusive += Total::from(part.spans.duration(span));
                tally.exclusive += Total::from(own);
                tally.calls.add(own as f64);
                let after = bounds.partition_point(|&bound| bound <= start);
                if (1..bounds.len()).contains(&after) {
                    tally.blocks[after - 1] += own as f64;
                }
            }
        }
    }
    sample.duration = active.map_or(0, |active| active.length().into());
    sample.extent = sample.duration * rank_count as Total;
    if let Some(per) = &sampling.per {
        sample.divide_by(&units).ok_or_else(|| Error::no_such_span("--per", per))?;
    }
    sample.steps = finder.finish()?.and_then(|steps| {
        let of_rank =
            steps.timings.chunk_by(|a, b| a.rank == b.rank).next().filter(|steps| steps.len() >= 3)?;
        let moments = Moments::of(of_rank.iter().map(|step| step.period_ns as f64));
        // Steps may overlap, and the time between them is theirs too.
        Some(StepTime { total: extent(of_rank)?, noise: moments.noise()? })
    });
    let filled = rows.keys.into_iter().zip(tallies).filter(|(_, tally)| tally.calls.count > 0);
    sample.rows = filled
        .map(|(key, tally)| {
            let Tally { inclusive, exclusive, .. } = tally;
            SampleRow {
                key,
                count: tally.calls.count,
                inclusive,
                exclusive,
                noise: tally.noise(block_count),
                is_waiting: 2 * tally.waiting > exclusive,
                on_path: 0,
                line: None,
            }
        })
        .collect();
    Ok(())
}

fn extent(steps: &[Timing]) -> Option<Total> {
    let last_end = steps.iter().map(|step| Total::from(step.end_ns)).max()?;
    Some(last_end - Total::from(steps.iter().map(|step| step.start_ns).min()?))
}

/// The bounds of blocks of equally many steps.
fn blocks_by_rank(steps: &[Timing]) -> FxHashMap<u32, Vec<i64>> {
    let bounds = |steps: &[Timing]| {
        let size = steps.len().div_ceil(MOST_BLOCKS);
        let last = steps[steps.len() / size * size - 1];
        let mut bounds: Vec<i64> = steps.chunks_exact(size).map(|block| block[0].start_ns).collect();
        bounds.push(last.start_ns.saturating_add(last.duration_ns));
        (last.rank, bounds)
    };
    steps.chunk_by(|a, b| a.rank == b.rank).map(bounds).collect()
}

impl Sample {
    fn count_device_work(&mut self, part: &Part, span: SpanId, own: i64) {
        match part.kind_of(span) {
            Kind::Kernel => self.kernel_time += Total::from(own),
            Kind::Graph => self.graph_time += Total::from(own),
            _ => {}
        }
    }

    /// `None` if there are no units.
    fn divide_by(&mut self, units: &[Timing]) -> Option<()> {
        let of_rank = units.chunk_by(|a, b| a.rank == b.rank).next()?;
        self.duration = extent(of_rank)?;
        self.divisors = [units.len() as u64, of_rank.len() as u64];
        Some(())
    }
}
