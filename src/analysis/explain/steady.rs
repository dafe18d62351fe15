//! Tells the steady steps from the warm-up before them.

use super::result::SteadySteps;
use crate::Result;
use crate::analysis::steps::{Step, StepFinder};
use crate::link::State;
use crate::median::median;
use crate::state::{Part, Window, one_by_one};

/// A leading step warms up if it takes this many percent of the later ones. It is a judgement, above the jitter of steps.
const WARM_UP_PERCENT: i64 = 120;
/// One later step alone says little of what is usual.
const LONE_WARM_UP_PERCENT: i64 = 200;

pub struct Steady {
    pub summary: SteadySteps,
    pub window: Window,
    /// Those of the lowest rank among the ones that have most steps.
    pub steps: Vec<Step>,
}

/// `None` if there are no steps, or if the user selected a window with fewer than two.
pub fn steady_steps(state: &State, parts: &[Part]) -> Result<Option<Steady>> {
    let mut finder = StepFinder::new(state.vocabulary());
    for part in one_by_one(parts) {
        finder.add(part);
    }
    let Some(mut all) = finder.finish()?.and_then(|found| found.sum_up(None, usize::MAX)) else {
        return Ok(None);
    };
    let selected = state.window().unwrap_or(Window::ALL);
    let is_inside = |step: &Step| {
        let period = step.period();
        10 * i128::from(selected.clamp(period.to) - selected.clamp(period.from))
            >= 9 * i128::from(step.period_ns)
    };
    all.rows.retain(is_inside);
    let by_rank = || all.rows.chunk_by(|a, b| a.rank == b.rank);
    let Some(own) = by_rank().rev().max_by_key(|steps| steps.len()) else { return Ok(None) };
    if own.len() < 2 && state.window().is_some() {
        return Ok(None);
    }

    let (warm_up, steps) = own.split_at(warm_up_count(own));
    let end = all.rows.iter().map(|step| step.end_ns).fold(i64::MIN, i64::max);
    let own_start = steps[0].period().from;
    // Captures begin apart, and the ranks that are there first only wait for the others.
    let starts =
        by_rank().map(|steps| steps[0].period().from).filter(|&start| start < own_start.midpoint(end));
    let start = starts.fold(own_start, i64::max);
    let total = |steps: &[Step]| steps.iter().fold(0i64, |sum, step| sum.saturating_add(step.period_ns));
    let summary = SteadySteps {
        name: all.name.clone(),
        count: steps.len() as u64,
        mean_period_ns: total(steps) / steps.len() as i64,
        warm_up_count: warm_up.len() as u64,
        warm_up_ns: total(warm_up),
    };
    let window = Window { from: selected.clamp(start), to: selected.clamp(end) };
    Ok((window.from < window.to).then(|| Steady { summary, window, steps: steps.to_vec() }))
}

/// How many of the first steps are much slower than the later ones that do the same. It is at most half of them.
fn warm_up_count(steps: &[Step]) -> usize {
    let later = &steps[steps.len() / 2..];
    let is_slow = |step: &&Step| {
        let alike = later.iter().filter(|other| (other.phase, other.tokens) == (step.phase, step.tokens));
        // It bounds the work.
        let mut periods = Vec::from_iter(alike.map(|other| other.period_ns).take(1000));
        let percent = if periods.len() > 1 { WARM_UP_PERCENT } else { LONE_WARM_UP_PERCENT };
        !periods.is_empty() && step.period_ns / percent > median(&mut periods) / 100
    };
    // A capture may end early in its last step, which then is no measure of the one before.
    if let [first, second] = steps
        && second.kernel_count < first.kernel_count / 2
    {
        return 0;
    }
    steps[..steps.len() / 2].iter().take_while(is_slow).count()
}
