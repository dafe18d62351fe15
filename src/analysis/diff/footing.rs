//! Puts runs on an equal footing: the same number of steps and, if asked, the same speed of the machine.

use std::ops::Range;

use super::estimate::Measured;
use super::runs::Runs;
use super::sample::{Sample, SampleRow};
use crate::analysis::Total;
use crate::analysis::rows::Key;
use crate::state::notes::NoteKind;
use crate::state::{Kind, Note};

const STEP_COUNTS_DIFFER: NoteKind = NoteKind::notice("step-counts-differ", "");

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
pub struct Footed<'a> {
    pub runs: &'a Runs<'a>,
    /// No run counts with more steps.
    step_count: Option<usize>,
    /// By run, what divides its times. It is empty if nothing does.
    speeds: Vec<Speeds>,
}

/// The fewest steps that any run has, with a note, if all have the same kind of step but not equally many.
pub fn common_step_count(sides: &[&Runs]) -> Option<(usize, Note)> {
    let samples = || sides.iter().flat_map(|side| side.samples);
    let all = samples().map(|sample| sample.blocks.as_ref()).collect::<Option<Vec<_>>>()?;
    let fewest = all.iter().map(|blocks| blocks.step_count).min()?;
    let most = all.iter().map(|blocks| blocks.step_count).max()?;
    let is_divided = samples().any(|sample| sample.divisors != [1; 2]);
    let message = format!(
        "the runs have from {fewest} to {most} steps, so they are judged step for step, on {fewest} of each; a need for more steps is not judged"
    );
    (fewest < most && !is_divided && all.iter().all(|blocks| blocks.name == all[0].name))
        .then(|| (fewest, STEP_COUNTS_DIFFER.worded(1, message)))
}

impl<'a> Footed<'a> {
    pub fn new(runs: &'a Runs<'a>, step_count: Option<usize>) -> Self {
        Footed { runs, step_count, speeds: Vec::new() }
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

    /// The first steps and the last one stay, because those are the ones that may be unlike the rest.
    fn surplus_steps(&self, sample: &Sample) -> Range<usize> {
        match self.step_count.zip(sample.blocks.as_ref()) {
            Some((1, blocks)) => 1..blocks.step_count,
            Some((kept, blocks)) => kept - 1..blocks.step_count - 1,
            None => 0..0,
        }
    }

    /// As much of some times, one for each block, as lies in those steps.
    fn surplus(&self, sample: &Sample, times: &[i64]) -> Total {
        let steps = self.surplus_steps(sample);
        let Some(blocks) = sample.blocks.as_ref().filter(|_| !steps.is_empty()) else { return 0 };
        let in_block = |(block, &time): (usize, &i64)| {
            let own = block * blocks.size..((block + 1) * blocks.size).min(blocks.step_count);
            let shared = steps.end.min(own.end).saturating_sub(steps.start.max(own.start));
            Total::from(time) * shared as Total / own.len().max(1) as Total
        };
        times.iter().enumerate().map(in_block).sum()
    }

    /// The share of a row's time that lies in the steps which count.
    pub fn kept_share(&self, run: usize, row: &SampleRow) -> f64 {
        1.0 - self.surplus(&self.runs.samples[run], &row.blocks) as f64 / row.exclusive.max(1) as f64
    }

    /// By run. `part_of` picks some or all of the row's exclusive time.
    pub fn values(&self, key: &Key, part_of: impl Fn(&SampleRow) -> Total) -> Vec<f64> {
        let rows = Vec::from_iter(self.runs.rows_of(key));
        let times = self.runs.values(Runs::ROWS, |run, _| rows[run].map_or(0, &part_of));
        let adjusted = |(run, time): (usize, Total)| {
            time as f64 * rows[run].map_or(1.0, |row| self.kept_share(run, row))
                / self.speed(run, Family::of(key))
        };
        times.enumerate().map(adjusted).collect()
    }

    pub fn measured(&self, key: &Key) -> Measured {
        let within = self.runs.rows_of(key).next().flatten().and_then(|row| row.noise);
        Measured { values: self.values(key, |row| row.exclusive), within }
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
