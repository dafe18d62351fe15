//! The steps of a training loop, solver or server, and which of them stand out.

mod finder;
mod found;
mod periods;
pub mod serving;

use std::cmp::Reverse;

pub(super) use finder::{StepFinder, instances};
pub(super) use found::Timing;
use serde::{Deserialize, Serialize};

use super::bound::{Bound, Bounds};
use crate::meaning::Phase;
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
    /// The graphs that it launched.
    pub graph_count: u64,
    /// The time within the period in which no GPU had work, because the host had launched none and was not blocked.
    pub host_gap_ns: Option<i64>,
}

impl Step {
    pub fn period(&self) -> Window {
        Window { from: self.end_ns - self.period_ns, to: self.end_ns }
    }
}

impl Steps {
    /// If there are more rows than `most`, keeps only outliers, the furthest first.
    pub fn shorten(&mut self, most: usize) {
        if self.rows.len() > most {
            self.keep_furthest(most);
        }
    }

    fn keep_furthest(&mut self, most: usize) {
        self.rows.retain(|step| step.is_outlier);
        self.rows.sort_by_key(|step| Reverse((step.period_ns - step.usual_period_ns).abs()));
        self.rows.truncate(most);
    }

    /// Without `bounds`, all are unknown.
    pub fn set_bounds(&mut self, bounds: Option<&Bounds>) {
        for step in &mut self.rows {
            step.bound = Some(bounds.map_or(Bound::Unknown, |bounds| bounds.largest_in(step.period())));
        }
    }
}
