//! The steps of a training loop, solver or server, and which of them stand out.

mod finder;
mod periods;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub(super) use finder::{StepFinder, instances};
use serde::{Deserialize, Serialize};

use super::bound::{Bound, Bounds};
use crate::meaning::Phase;
use crate::median::median;
use crate::state::Window;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Steps {
    pub name: String,
    pub count: u64,
    pub median_ns: i64,
    pub outlier_count: u64,
    pub median_period_ns: i64,
    /// The share of all periods in which a GPU was busy.
    pub gpu_busy_share: Option<f64>,
    /// By rank and time.
    pub rows: Vec<Step>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Step {
    pub rank: u32,
    /// As `--within` counts.
    pub index: u64,
    pub start_ns: i64,
    pub duration_ns: i64,
    /// By its period, among the steps of its phase.
    pub is_outlier: bool,
    /// From the end of the step before to its own end, which is the later of its span's and its device work's.
    pub period_ns: i64,
    /// Within the period. `None` if no device work was recorded, or too much of it is lost.
    pub gpu_busy_ns: Option<i64>,
    pub compute_ns: Option<i64>,
    /// Communication during which the GPU computed nothing.
    pub exposed_communication_ns: Option<i64>,
    /// It takes the critical path, so it is worked out only where steps are the rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bound: Option<Bound>,
    /// These three are known for the steps of inference servers.
    pub phase: Option<Phase>,
    pub batch_size: Option<u64>,
    pub tokens: Option<u64>,
    /// Where its period ends.
    pub end_ns: i64,
    /// The kernels that it launched.
    pub kernel_count: u64,
    /// The median period of the steps that it is compared with.
    pub usual_period_ns: i64,
}

impl Step {
    fn period(&self) -> Window {
        Window { from: self.end_ns - self.period_ns, to: self.end_ns }
    }
}

impl Steps {
    /// `rows` are by rank and time.
    fn of(name: String, mut rows: Vec<Step>, are_periods_sure: bool) -> Steps {
        for of_rank in rows.chunk_by_mut(|a, b| a.rank == b.rank) {
            for (step, index) in of_rank.iter_mut().zip(0..) {
                step.index = index;
            }
        }
        mark_outliers(&mut rows);
        for step in &mut rows {
            step.is_outlier &= are_periods_sure;
        }
        Steps::summed_up(name, rows)
    }

    /// Those whose spans reach into a window, if there are any.
    pub fn touching(mut self, window: Window) -> Option<Steps> {
        self.rows.retain(|step| window.touches(step.start_ns, step.start_ns + step.duration_ns));
        (!self.rows.is_empty()).then(|| Steps::summed_up(self.name, self.rows))
    }

    fn summed_up(name: String, rows: Vec<Step>) -> Steps {
        let median_of = |time: fn(&Step) -> i64| median(&mut Vec::from_iter(rows.iter().map(time)));
        let with_gpu = rows.iter().filter_map(|step| Some((step.gpu_busy_ns? as f64, step.period_ns as f64)));
        let sums = with_gpu.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).filter(|&(_, periods)| periods > 0.0);
        Steps {
            name,
            count: rows.len() as u64,
            median_ns: median_of(|step| step.duration_ns),
            outlier_count: rows.iter().filter(|step| step.is_outlier).count() as u64,
            median_period_ns: median_of(|step| step.period_ns),
            gpu_busy_share: sums.map(|(busy, periods)| busy / periods),
            rows,
        }
    }

    /// If there are more rows than `most`, keeps only outliers, the furthest first.
    pub fn shorten(&mut self, most: usize) {
        if self.rows.len() > most {
            self.rows.retain(|step| step.is_outlier);
            self.rows.sort_by_key(|step| Reverse((step.period_ns - step.usual_period_ns).abs()));
            self.rows.truncate(most);
        }
    }

    /// Without `bounds`, all are unknown.
    pub fn set_bounds(&mut self, bounds: Option<&Bounds>) {
        for step in &mut self.rows {
            step.bound = Some(bounds.map_or(Bound::Unknown, |bounds| bounds.largest_in(step.period())));
        }
    }
}

fn mark_outliers(steps: &mut [Step]) {
    let mut by_phase = BTreeMap::<Option<Phase>, Vec<&mut Step>>::new();
    for step in steps {
        by_phase.entry(step.phase).or_default().push(step);
    }
    for alike in by_phase.into_values() {
        let mut numbers = Vec::from_iter(alike.iter().map(|step| step.period_ns));
        let usual = median(&mut numbers);
        for period in &mut numbers {
            *period = (*period - usual).abs();
        }
        // Five median deviations are about 3.4 standard ones. Very steady steps need a floor as well.
        let tolerance = median(&mut numbers).saturating_mul(5).max(usual / 10);
        let mut previous_excess = 0i64;
        for step in alike {
            let excess = step.period_ns - usual;
            // The first period lacks whatever comes between two steps. In a loop with a fixed beat, a short one makes up
            // for a long one.
            let is_excused = step.index == 0
                || previous_excess.saturating_add(excess).abs() <= tolerance && previous_excess > tolerance;
            step.is_outlier = excess > tolerance || -excess > tolerance && !is_excused;
            previous_excess = excess;
            step.usual_period_ns = usual;
        }
    }
}
