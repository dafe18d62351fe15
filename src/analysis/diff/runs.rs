//! Means over the runs of one side.

use std::collections::BTreeSet;
use std::num::NonZeroU64;

use rustc_hash::FxHashMap;

use super::estimate::Measured;
use super::result::{Side, Times};
use super::sample::{Sample, SampleRow};
use crate::analysis::Total;
use crate::analysis::path::Reason;
use crate::analysis::rows::Key;

/// How many of an input's time units make a second, for inputs that only claim to count nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct UnitsPerSecond(pub NonZeroU64);

impl Default for UnitsPerSecond {
    fn default() -> Self {
        UnitsPerSecond(const { NonZeroU64::new(Self::NANOS as u64).unwrap() })
    }
}

impl UnitsPerSecond {
    const NANOS: Total = 1_000_000_000;

    fn to_nanos(self, units: Total) -> Total {
        rounded_quotient(units.saturating_mul(Self::NANOS), self.0.get())
    }

    pub fn count_in(self, nanos: i64) -> i64 {
        (Total::from(nanos) * Total::from(self.0.get()) / Self::NANOS).clamp(i64::MIN.into(), i64::MAX.into())
            as i64
    }
}

fn rounded_quotient(total: Total, divisor: u64) -> Total {
    total.saturating_add(Total::from(divisor / 2)).div_euclid(divisor.into())
}

/// The runs of one side, of which there is at least one.
pub struct Runs<'a> {
    pub samples: &'a [Sample],
    rows: Vec<FxHashMap<&'a Key, &'a SampleRow>>,
    units: UnitsPerSecond,
}

impl<'a> Runs<'a> {
    /// Which of a sample's divisors applies.
    pub const ROWS: usize = 0;
    pub const WALL: usize = 1;

    pub fn new(samples: &'a [Sample], units: UnitsPerSecond) -> Self {
        let indexed = |sample: &'a Sample| sample.rows.iter().map(|row| (&row.key, row)).collect();
        Runs { samples, rows: samples.iter().map(indexed).collect(), units }
    }

    pub fn values(
        &self,
        divisor: usize,
        of: impl Fn(usize, &Sample) -> Total,
    ) -> impl Iterator<Item = Total> {
        let runs = self.samples.iter().enumerate();
        runs.map(move |(run, sample)| {
            rounded_quotient(self.units.to_nanos(of(run, sample)), sample.divisors[divisor])
        })
    }

    pub fn mean(&self, divisor: usize, of: impl Fn(usize, &Sample) -> Total) -> Total {
        rounded_quotient(self.values(divisor, of).sum(), self.samples.len() as u64)
    }

    pub fn times(&self, key: &Key) -> Option<Times> {
        let rows: Vec<Option<&&SampleRow>> = self.rows.iter().map(|rows| rows.get(key)).collect();
        let mean = |divisor, of: fn(&SampleRow) -> Total| {
            self.mean(divisor, |run, _| rows[run].map_or(0, |row| of(row)))
        };
        let counts = rows
            .iter()
            .zip(self.samples)
            .map(|(row, run)| row.map_or(0.0, |row| row.count as f64) / run.divisors[Self::ROWS] as f64);
        rows.iter().any(Option::is_some).then(|| Times {
            count: counts.sum::<f64>() / rows.len() as f64,
            inclusive_ns: mean(Self::ROWS, |row| row.inclusive),
            exclusive_ns: mean(Self::ROWS, |row| row.exclusive),
            line: rows.iter().flatten().find_map(|row| row.line),
            on_path_ns: self.samples[0].path.as_ref().map(|_| mean(Self::WALL, |row| row.on_path.into())),
        })
    }

    /// One for each run.
    pub fn rows_of(&self, key: &Key) -> impl Iterator<Item = Option<&'a SampleRow>> {
        self.rows.iter().map(move |rows| rows.get(key).copied())
    }

    /// What shares are of. Idle threads would dilute a sum over threads, and a sparse trace the wall time.
    pub fn whole(&self) -> f64 {
        self.mean(
            Self::ROWS,
            |_, run| if run.exclusive > 0 { run.extent.min(run.exclusive) } else { run.extent },
        ) as f64
    }

    pub fn shares_a_row(&self, run: usize, other: &Sample) -> bool {
        other.rows.iter().any(|row| self.rows[run].contains_key(&row.key))
    }

    /// Per wave, if the runs are thread traces.
    pub fn latency(&self) -> Option<Measured> {
        let within = self.samples[0].kernel.as_ref()?.noise;
        let values =
            self.values(Self::ROWS, |_, sample| sample.kernel.as_ref().map_or(0, |kernel| kernel.latency));
        Some(Measured { values: values.map(|value| value as f64).collect(), within })
    }

    /// Those of all its runs.
    pub fn label(&self) -> Option<String> {
        let labels = BTreeSet::from_iter(self.samples.iter().filter_map(|sample| sample.label.as_deref()));
        (!labels.is_empty()).then(|| Vec::from_iter(labels).join(", "))
    }

    pub fn side(&self, name: &str) -> Side {
        let on_path = |sample: &Sample, reason| {
            sample.path.iter().flatten().find(|(own, _)| *own == reason).map_or(0, |&(_, time)| time.into())
        };
        let path = Reason::recorded()
            .map(|reason| (reason, self.mean(Self::WALL, |_, sample| on_path(sample, reason))));
        Side {
            name: name.into(),
            run_count: self.samples.len(),
            unit: self.samples[0].unit,
            duration_ns: self.mean(Self::WALL, |_, sample| sample.duration),
            kernel: self.samples[0].kernel.as_ref().map(|kernel| kernel.name.clone()),
            waves: self.samples.iter().map(|sample| Some(sample.kernel.as_ref()?.waves)).sum(),
            latency_per_wave_ns: self.latency().map(|latency| latency.mean().round() as Total),
            path: self.samples[0].path.as_ref().map(|_| path.collect()),
            label: self.label(),
            rank_count: self.samples[0].rank_count,
            bound: self.samples[0].bound.map(|(bound, _)| bound),
            bound_share: self.samples[0].bound.map(|(_, share)| share),
            step_count: self.samples[0].blocks.as_ref().map(|blocks| blocks.step_count),
        }
    }
}
