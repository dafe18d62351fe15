//! Steps as they are found. A run may have millions, so they are narrow, and few become rows.

use std::collections::BTreeMap;

use super::{Step, Steps};
use crate::meaning::Phase;
use crate::median::median;
use crate::state::{Maybe, Window};

/// The fields mean what they do in a [`Step`].
#[derive(Clone, Copy, Default)]
pub struct Timing {
    pub rank: u32,
    /// A position in `Found::details`.
    pub(super) details: Maybe<u32>,
    pub start_ns: i64,
    pub duration_ns: i64,
    pub end_ns: i64,
    pub period_ns: i64,
}

/// What only the steps of GPUs and of servers have.
#[derive(Clone, Copy, Default)]
pub(super) struct Details {
    pub gpu_busy_ns: Option<i64>,
    pub compute_ns: Option<i64>,
    pub exposed_communication_ns: Option<i64>,
    pub kernel_count: u64,
    pub graph_count: u64,
    pub host_gap_ns: Option<i64>,
    pub phase: Option<Phase>,
    pub batch_size: Option<u64>,
    pub tokens: Option<u64>,
}

impl Timing {
    pub(super) fn details_in<'a>(&mut self, all: &'a mut Vec<Details>) -> &'a mut Details {
        match self.details.get() {
            Some(position) => &mut all[position as usize],
            None => {
                self.details = (all.len() as u32).into();
                all.push_mut(Details::default())
            }
        }
    }
}

pub struct Found {
    pub name: String,
    /// By rank and time.
    pub timings: Vec<Timing>,
    pub(super) details: Vec<Details>,
    pub(super) are_periods_sure: bool,
}

/// What is usual for the steps of one phase.
struct Standard {
    period: i64,
    tolerance: i64,
}

impl Found {
    /// Those whose spans reach into a window, if there are any. Of more than `most`, only outliers are listed.
    pub fn sum_up(mut self, window: Option<Window>, most: usize) -> Option<Steps> {
        let is_wanted = |step: &Timing| {
            window.is_none_or(|window| window.touches(step.start_ns, step.start_ns + step.duration_ns))
        };
        let count = self.timings.iter().filter(|step| is_wanted(step)).count();
        let mut standards = self
            .standards()
            .into_iter()
            .map(|(phase, standard)| (phase, (standard, 0i64)))
            .collect::<BTreeMap<_, _>>();
        let mut rows = Vec::new();
        for of_rank in self.timings.chunk_by(|a, b| a.rank == b.rank) {
            for (step, index) in of_rank.iter().zip(0..) {
                let (Standard { period, tolerance }, previous_excess) =
                    standards.get_mut(&self.phase_of(step))?;
                let excess = step.period_ns - *period;
                let previous = std::mem::replace(previous_excess, excess);
                // The first period lacks whatever comes between two steps. In a loop with a fixed beat, a short one makes up
                // for a long one.
                let is_excused = index == 0
                    || previous.saturating_add(excess).abs() <= *tolerance && previous > *tolerance;
                let is_outlier =
                    self.are_periods_sure && (excess > *tolerance || -excess > *tolerance && !is_excused);
                if is_wanted(step) && (is_outlier || count <= most) {
                    rows.push(Step { index, is_outlier, usual_period_ns: *period, ..self.row(step) });
                }
            }
        }
        let outlier_count = rows.iter().filter(|step| step.is_outlier).count() as u64;

        self.timings.retain(is_wanted);
        let median_of = |time: fn(&Timing) -> i64| median(&mut Vec::from_iter(self.timings.iter().map(time)));
        let with_gpu = self
            .timings
            .iter()
            .filter_map(|step| Some((self.details_of(step)?.gpu_busy_ns? as f64, step.period_ns as f64)));
        let sums = with_gpu.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).filter(|&(_, periods)| periods > 0.0);
        let mut steps = (count > 0).then(|| Steps {
            name: self.name.clone(),
            count: count as u64,
            median_ns: median_of(|step| step.duration_ns),
            outlier_count,
            median_period_ns: median_of(|step| step.period_ns),
            gpu_busy_share: sums.map(|(busy, periods)| busy / periods),
            rows,
        })?;
        if count > most {
            steps.keep_furthest(most);
        }
        Some(steps)
    }

    fn standards(&self) -> BTreeMap<Option<Phase>, Standard> {
        let mut periods = BTreeMap::<Option<Phase>, Vec<i64>>::new();
        for alike in self.timings.chunk_by(|a, b| self.phase_of(a) == self.phase_of(b)) {
            periods
                .entry(self.phase_of(&alike[0]))
                .or_default()
                .extend(alike.iter().map(|step| step.period_ns));
        }
        let standard = |mut numbers: Vec<i64>| {
            let period = median(&mut numbers);
            for number in &mut numbers {
                *number = (*number - period).abs();
            }
            // Five median deviations are about 3.4 standard ones. Very steady steps need a floor as well.
            Standard { period, tolerance: median(&mut numbers).saturating_mul(5).max(period / 10) }
        };
        periods.into_iter().map(|(phase, numbers)| (phase, standard(numbers))).collect()
    }

    fn details_of(&self, step: &Timing) -> Option<&Details> {
        Some(&self.details[step.details.get()? as usize])
    }

    fn phase_of(&self, step: &Timing) -> Option<Phase> {
        self.details_of(step)?.phase
    }

    fn row(&self, step: &Timing) -> Step {
        let Timing { rank, start_ns, duration_ns, end_ns, period_ns, .. } = *step;
        let Details {
            gpu_busy_ns,
            compute_ns,
            exposed_communication_ns,
            kernel_count,
            graph_count,
            host_gap_ns,
            phase,
            batch_size,
            tokens,
        } = self.details_of(step).copied().unwrap_or_default();
        Step {
            rank,
            start_ns,
            duration_ns,
            period_ns,
            gpu_busy_ns,
            compute_ns,
            exposed_communication_ns,
            phase,
            batch_size,
            tokens,
            end_ns,
            kernel_count,
            graph_count,
            host_gap_ns,
            ..Step::default()
        }
    }
}
