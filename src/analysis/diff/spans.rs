//! Measures the spans of a run for a comparison.

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::alike::Timed;
use super::estimate::Moments;
use super::gpu;
use super::sample::{GpuGrouping, Sample, Sampling, StepTime};
use super::tallies::{Bounds, Call, Tallies};
use super::waits::{hidden_waits, may_wait};
use crate::analysis::exclusive::ExclusiveTime;
use crate::analysis::idle::{active_extent, idle_in_ranges};
use crate::analysis::rows::Grouping;
use crate::analysis::steps::{self, StepFinder, Timing};
use crate::analysis::{Total, explain, path};
use crate::link::State;
use crate::meaning::answers_to;
use crate::state::tables::Label;
use crate::state::{Kind, Part, SpanId, Window};
use crate::{Error, Result};

/// The bound takes the critical path, which for more spans than this would be much of a comparison's time and memory.
const MOST_SPANS_FOR_A_BOUND: usize = 300_000;

pub fn sample(state: &State, sampling: &Sampling) -> Result<Sample> {
    if sampling.by_source {
        return Err(Error::usage("only thread traces can be compared by source"));
    }
    let mut sample = Sample::of(state);
    let span_count = measure_spans(state, sampling, &mut sample)?;
    let is_affordable = span_count <= MOST_SPANS_FOR_A_BOUND;
    if sampling.wants_bound && (is_affordable || sampling.has_path || sampling.gpu_grouping.is_some()) {
        sample.bound = Some(explain::bound_of(state)?);
    }
    if sampling.has_path {
        sample.add_path(path::critical_path(state, &path::Options::default())?, state);
    }
    Ok(sample)
}

/// Returns the number of spans.
fn measure_spans(state: &State, sampling: &Sampling, sample: &mut Sample) -> Result<usize> {
    let mut tallies = Tallies::default();
    let mut finder = StepFinder::new(state.vocabulary());
    let mut bounds_of_parts = Vec::new();
    let mut units = Vec::new();
    let mut active: Option<Window> = None;
    let mut span_count = 0;
    let has_common_rows = matches!(sampling.grouping, Grouping::Kind | Grouping::Rank)
        || sampling.gpu_grouping == Some(GpuGrouping::Class);
    for part in state.parts() {
        let part = part?;
        let bounds = Bounds::by_rank(finder.add(&part));
        if has_common_rows {
            sample.names.extend(part.labels.name.iter().map(|&name| xxh3_64(part.string(name).as_bytes())));
        }
        active = active.into_iter().chain(active_extent(&part)).reduce(Window::joined);
        sample.rank_count += part.header.processes.len() as u64;
        span_count += part.spans.len();
        if let Some(per) = &sampling.per {
            let is_unit = |_: &str, label: Label, _| {
                answers_to(part.string(label.name), part.string(label.domain), label.kind, per)
            };
            units.extend(steps::instances(&part, is_unit).iter().flat_map(|named| named.steps(&part)));
        }
        sample.add_spans(&part, sampling.grouping, &bounds, &mut tallies);
        tallies.finish_part(&part, &bounds)?;
        bounds_of_parts.push(bounds);
    }
    sample.duration = active.map_or(0, |active| active.length().into());
    sample.extent = sample.duration * Total::from(sample.rank_count);
    if let Some(per) = &sampling.per {
        sample.divide_by(&units).ok_or_else(|| Error::no_such_span("--per", per))?;
    }
    if let Some(found) = finder.finish()?
        && let Some(of_rank) = found.timings.chunk_by(|a, b| a.rank == b.rank).next()
    {
        sample.blocks = Some(Bounds::blocks(&found.name, of_rank));
        let noise = Moments::of(of_rank.iter().map(|step| step.period_ns as f64))
            .noise()
            .filter(|_| of_rank.len() >= 3);
        // Steps may overlap, and the time between them is theirs too.
        sample.steps = extent(of_rank).zip(noise).map(|(total, noise)| StepTime { total, noise });
    }
    sample.rows = tallies.finish();
    if let Some(grouping) = sampling.gpu_grouping {
        sample.rows = gpu::rows(state, grouping, &bounds_of_parts)?;
        sample.exclusive = sample.rows.iter().map(|row| row.exclusive).sum();
    }
    Ok(span_count)
}

fn extent(steps: &[Timing]) -> Option<Total> {
    let last_end = steps.iter().map(|step| Total::from(step.end_ns)).max()?;
    Some(last_end - Total::from(steps.iter().map(|step| step.start_ns).min()?))
}

impl Sample {
    fn add_spans(
        &mut self,
        part: &Part,
        grouping: Grouping,
        bounds: &FxHashMap<u32, Bounds>,
        tallies: &mut Tallies,
    ) {
        let map = tallies.rows.map(part, grouping);
        let idle_in_ranges = idle_in_ranges(part);
        let hidden_waits = hidden_waits(part);
        let mut exclusive = ExclusiveTime::default();
        for track in part.tracks.ids() {
            let rank = part.rank_of(track);
            let bounds = bounds.get(&rank);
            for (span, &own) in part.tracks.spans(track).zip(exclusive.of_track(part, track)) {
                self.count_device_work(part, span, own);
                let Some(row) = map.row(span) else { continue };
                let part_of =
                    |times: &FxHashMap<SpanId, i64>| times.get(&span).map_or(0, |&time| time.min(own));
                let idle = if part.role_of(span).is_waiting() { own } else { part_of(&idle_in_ranges) };
                let maybe_idle = if may_wait(part, span) { own } else { part_of(&hidden_waits) };
                if part.kind_of(span) != Kind::Instance {
                    self.exclusive += Total::from(own - idle);
                }
                let [start, _] = part.times(span);
                let inclusive = part.spans.duration(span);
                let call = Call { row, timed: Timed { span, rank, own }, start, inclusive, idle, maybe_idle };
                tallies.add(call, bounds, part.kind_of(span).is_device_work());
            }
        }
        if matches!(grouping, Grouping::Name | Grouping::Stack) {
            gpu::add_launchers(part, &map, tallies);
        }
    }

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
