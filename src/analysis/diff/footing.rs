//! Puts runs on an equal footing: the same number of steps and, if asked, the same speed of the machine.

use std::ops::Range;

use super::estimate::{Measured, Moments};
use super::runs::Runs;
use super::sample::{Sample, SampleRow, StepBlocks};
use crate::analysis::Total;
use crate::analysis::rows::Key;
use crate::state::notes::NoteKind;
use crate::state::{Kind, Note};

const STEP_COUNTS_DIFFER: NoteKind = NoteKind::notice("step-counts-differ", "");
const RANK_COUNTS_DIFFER: NoteKind = NoteKind::notice("rank-counts-differ", "");

/// A busy host does not slow its GPU, so each has a speed of its own.
#[derive(Clone, Copy, PartialEq)]
pub enum Family {
    Host,
    Device,
}

impl Family {
    pub const ALL: [Family; 2] = [Family::Host, Family::Device];

    pub fn of(key: &Key) -> Family {
        if key.kind.is_some_and(Kind::is_device_work) { Family::Device } else { Family::Host }
    }
}

/// How many times as long a run's rows take as those of the first side.
#[derive(Clone, Copy)]
pub struct Speeds(pub [f64; 2]);

impl Speeds {
    pub fn of(self, family: Family) -> f64 {
        self.0[family as usize]
    }
}

/// The runs of one side, as they are judged.
#[derive(Clone)]
pub struct Footed<'a> {
    pub runs: &'a Runs<'a>,
    /// Each run counts with so many steps.
    step_count: Option<usize>,
    /// A run with more steps counts with its first ones, and not with a share of all.
    takes_first_steps: bool,
    /// By run, what divides its times. It is empty if nothing does.
    speeds: Vec<Speeds>,
}

fn lower_median(values: impl Iterator<Item = usize>) -> usize {
    let mut values = Vec::from_iter(values);
    values.sort_unstable();
    values[(values.len() - 1) / 2]
}

/// The usual number of steps, with a note, if all runs have the same kind of step but not equally many.
pub fn common_step_count(sides: &[&Runs]) -> Option<(usize, Note)> {
    let samples = || sides.iter().flat_map(|side| side.samples);
    let all = samples().map(|sample| sample.blocks.as_ref()).collect::<Option<Vec<_>>>()?;
    let fewest = all.iter().map(|blocks| blocks.step_count).min()?;
    let most = all.iter().map(|blocks| blocks.step_count).max()?;
    let of_side = |side: &&Runs| {
        lower_median(side.samples.iter().flat_map(|sample| &sample.blocks).map(|blocks| blocks.step_count))
    };
    let usual = lower_median(sides.iter().map(of_side));
    let is_divided = samples().any(|sample| sample.divisors != [1; 2]);
    let message = format!(
        "the runs have from {fewest} to {most} steps, so each is judged as if it had {usual}; a need for more steps is not judged"
    );
    (fewest < most && !is_divided && all.iter().all(|blocks| blocks.name == all[0].name))
        .then(|| (usual, STEP_COUNTS_DIFFER.worded(1, message)))
}

/// A note if the two sides have different numbers of ranks, and their sums are not divided already.
pub fn unequal_ranks(sides: [&Runs; 2]) -> Option<Note> {
    let [base, head] = sides.map(|side| &side.samples[0]);
    let message = format!(
        "the runs have {} and {} ranks, so a row is called only if its sum and its mean for a rank agree",
        base.rank_count, head.rank_count
    );
    (base.rank_count != head.rank_count && base.divisors == [1; 2] && head.divisors == [1; 2])
        .then(|| RANK_COUNTS_DIFFER.worded(1, message))
}

/// As much of some times, one for each block, as lies in those steps.
fn in_steps(blocks: &StepBlocks, times: &[i64], steps: Range<usize>) -> f64 {
    let in_block = |(block, &time): (usize, &i64)| {
        let own = block * blocks.size..((block + 1) * blocks.size).min(blocks.step_count);
        let shared = steps.end.min(own.end).saturating_sub(steps.start.max(own.start));
        time as f64 * shared as f64 / own.len().max(1) as f64
    };
    times.iter().enumerate().map(in_block).sum()
}

impl<'a> Footed<'a> {
    pub fn new(runs: &'a Runs<'a>, step_count: Option<usize>) -> Self {
        Footed { runs, step_count, takes_first_steps: false, speeds: Vec::new() }
    }

    pub fn on_first_steps(&self) -> Self {
        Footed { takes_first_steps: true, ..self.clone() }
    }

    pub fn at_speeds(self, speeds: Vec<Speeds>) -> Self {
        Footed { speeds, ..self }
    }

    pub fn is_adjusted(&self) -> bool {
        self.step_count.is_some() || !self.speeds.is_empty()
    }

    pub fn speed(&self, run: usize, family: Family) -> f64 {
        self.speeds.get(run).map_or(1.0, |speeds| speeds.of(family))
    }

    /// What some times, one for each block, lose with the common number of steps. It is negative for a run with fewer.
    fn surplus(&self, sample: &Sample, times: &[i64]) -> Total {
        let Some((kept, blocks)) = self.step_count.zip(sample.blocks.as_ref()) else { return 0 };
        let count = blocks.step_count;
        if self.takes_first_steps && count > kept {
            return in_steps(blocks, times, kept..count).round() as Total;
        }
        // The first step and the last count once, because those are the ones that may be unlike the rest.
        let ends = usize::from(count.min(kept) >= 3);
        let scale = (kept - 2 * ends) as f64 / (count - 2 * ends) as f64;
        (in_steps(blocks, times, ends..count - ends) * (1.0 - scale)).round() as Total
    }

    /// What the common number of steps multiplies a row's time by.
    pub fn kept_share(&self, run: usize, row: &SampleRow) -> f64 {
        1.0 - self.surplus(&self.runs.samples[run], &row.blocks) as f64 / row.exclusive.max(1) as f64
    }

    /// By run. `part_of` picks some or all of the row's exclusive time.
    pub fn measured_part(&self, key: &Key, part_of: impl Fn(&SampleRow) -> Total) -> Measured {
        let rows = Vec::from_iter(self.runs.rows_of(key));
        let times = self.runs.values(Runs::ROWS, |run, _| rows[run].map_or(0, &part_of));
        let adjusted = |(run, time): (usize, Total)| {
            time as f64 * rows[run].map_or(1.0, |row| self.kept_share(run, row))
                / self.speed(run, Family::of(key))
        };
        Measured {
            values: times.enumerate().map(adjusted).collect(),
            within: rows[0].and_then(|row| row.noise),
        }
    }

    pub fn measured(&self, key: &Key) -> Measured {
        self.measured_part(key, |row| row.exclusive)
    }

    /// The mean number of a row's calls that `count_of` picks.
    pub fn count(&self, key: &Key, count_of: impl Fn(&SampleRow) -> u64) -> f64 {
        let in_run = |(run, row): (usize, Option<&SampleRow>)| {
            let divisor = self.runs.samples[run].divisors[Runs::ROWS] as f64;
            row.map_or(0.0, |row| count_of(row) as f64 * self.kept_share(run, row) / divisor)
        };
        Moments::of(self.runs.rows_of(key).enumerate().map(in_run)).mean
    }

    /// At the speed of one family of rows.
    pub fn durations(&self, family: Family) -> Measured {
        let times = self.runs.values(Runs::WALL, |_, sample| {
            (sample.duration
                - sample.blocks.as_ref().map_or(0, |blocks| self.surplus(sample, &blocks.lengths)))
            .max(0)
        });
        let values = times.enumerate().map(|(run, time)| time as f64 / self.speed(run, family)).collect();
        Measured { values, within: self.runs.samples[0].steps.map(|steps| steps.noise) }
    }
}
