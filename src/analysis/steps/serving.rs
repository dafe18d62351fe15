//! The steps of an inference server, taken together by their phase and their batch size.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Step;
use crate::analysis::durations::Durations;
use crate::meaning::Phase;

#[derive(Serialize)]
pub struct Batch {
    pub phase: Phase,
    pub batch_size: Option<u64>,
    /// Of all ranks.
    pub count: u64,
    /// These are of the periods.
    pub median_ns: i64,
    pub p90_ns: i64,
    pub p95_ns: i64,
    pub p99_ns: i64,
    pub max_ns: i64,
    pub tokens_per_second: Option<f64>,
    pub gpu_busy_share: Option<f64>,
    /// How many of the steps replayed a graph.
    pub replayed_count: u64,
    pub mean_host_gap_ns: Option<i64>,
}

pub fn batches(steps: &[Step]) -> Vec<Batch> {
    let mut groups = BTreeMap::<(Phase, Option<u64>), Vec<&Step>>::new();
    for (step, phase) in steps.iter().filter_map(|step| Some((step, step.phase?))) {
        groups.entry((phase, step.batch_size)).or_default().push(step);
    }
    let describe = |((phase, batch_size), steps): (_, Vec<&Step>)| {
        let mut periods = Durations::default();
        for step in &steps {
            periods.push(step.period_ns);
        }
        let spread = periods.spread();
        let sum =
            |figure: fn(&Step) -> Option<f64>| steps.iter().map(|step| figure(step)).sum::<Option<f64>>();
        let per_nanosecond =
            |sum: Option<f64>| Some(sum? / spread.total as f64).filter(|rate| rate.is_finite());
        let [p90_ns, p95_ns, p99_ns] = spread.percentiles;
        Batch {
            phase,
            batch_size,
            count: steps.len() as u64,
            median_ns: spread.median,
            p90_ns,
            p95_ns,
            p99_ns,
            max_ns: spread.max,
            tokens_per_second: per_nanosecond(sum(|step| Some(1e9 * step.tokens? as f64))),
            gpu_busy_share: per_nanosecond(sum(|step| Some(step.gpu_busy_ns? as f64))),
            replayed_count: steps.iter().filter(|step| step.graph_count > 0).count() as u64,
            mean_host_gap_ns: sum(|step| Some(step.host_gap_ns? as f64))
                .map(|sum| (sum / steps.len() as f64) as i64),
        }
    };
    groups.into_iter().map(describe).collect()
}
