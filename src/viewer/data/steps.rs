//! The steps: as `summarize --by step` lists them, and split by what bounds them for the chart.

use std::collections::BTreeMap;

use serde::Serialize;

use super::answers::Answers;
use crate::Result;
use crate::analysis::bound::{Bound, Bounds};
use crate::analysis::steps::{Step, Steps};

/// More steps than this share the bars.
const MOST_BARS: usize = 240;
/// Of more steps, the table has only the outliers.
const MOST_ROWS: usize = 20_000;

/// Some steps of one rank that follow each other. Its times are their sums.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Bar {
    rank: u32,
    index: u64,
    count: usize,
    from: i64,
    to: i64,
    period: i64,
    has_outlier: bool,
    times: BTreeMap<Bound, i64>,
}

/// Without `bounds`, the path could not tell them.
pub fn pack(steps: Option<Steps>, bounds: Option<&Bounds>, answers: &Answers) -> Result<()> {
    let Some(mut steps) = steps else { return Ok(()) };
    let bar_of = |steps: &[Step]| {
        let mut times = BTreeMap::<Bound, i64>::new();
        for step in steps {
            let unknown = || [(Bound::Unknown, step.period_ns)].into();
            for (bound, time) in bounds.map_or_else(unknown, |bounds| bounds.times_in(step.period())) {
                let sum = times.entry(bound).or_default();
                *sum = sum.saturating_add(time);
            }
        }
        Bar {
            rank: steps[0].rank,
            index: steps[0].index,
            count: steps.len(),
            from: steps[0].period().from,
            to: steps[steps.len() - 1].end_ns,
            period: steps.iter().map(|step| step.period_ns).fold(0, i64::saturating_add),
            has_outlier: steps.iter().any(|step| step.is_outlier),
            times,
        }
    };
    // There is one path through all ranks, so one rank's steps divide it.
    let charted =
        steps.rows.chunk_by(|a, b| a.rank == b.rank).rev().max_by_key(|own| own.len()).unwrap_or(&[]);
    let bars = Vec::from_iter(charted.chunks(charted.len().div_ceil(MOST_BARS).max(1)).map(bar_of));
    answers.add("step-bars", &bars, bars.len())?;
    steps.shorten(MOST_ROWS);
    steps.set_bounds(bounds);
    answers.add("periods", &steps, 1)
}
