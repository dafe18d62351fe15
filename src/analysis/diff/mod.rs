//! What changed between runs, whether that is more than noise, and why.
//!
//! `spans` and `thread_traces` make a `sample` of each run. `footing` evens out what is not the program's doing, `estimate`
//! gives intervals, and `judge` turns those into verdicts.

mod alike;
mod causes;
mod estimate;
mod footing;
mod gpu;
mod judge;
mod net;
mod obstacles;
mod renames;
mod replacements;
mod result;
mod runs;
mod sample;
mod shift;
#[cfg(test)]
pub(super) mod simulation;
mod spans;
mod tallies;
mod thread_traces;
mod verdict;
mod waits;

use std::cmp::Reverse;

pub(super) use estimate::{Moments, critical_t};
pub(super) use footing::{Family, Footed, common_step_count};
use judge::{Judge, Judged};
pub(super) use obstacles::{flaw, unshared_selection};
use rayon::prelude::*;
pub use result::{Adjusted, Diff, Kernels, Launcher, Row, Side, SortBy, Status, Times};
pub(super) use runs::Runs;
pub use runs::UnitsPerSecond;
use rustc_hash::FxHashSet;
pub use sample::{GpuGrouping, Repeats, Sample, Sampling};
pub(super) use shift::Shifts;
pub use spans::sample as sample_spans;
pub use thread_traces::{CodeChanges, sample as sample_thread_trace};
pub use verdict::{Gate, Interval, Judgement, SAME, Verdict};

use super::Total;
use super::rows::Key;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub sort_by: SortBy,
    pub units: UnitsPerSecond,
    pub gate: Gate,
    /// Judge each row against the shift that all share.
    pub normalize: bool,
    /// The first run of one side followed the first of the other, and so on.
    pub is_paired: bool,
}

/// Compares named sides, in order. Verdicts are on the last against the first.
pub fn compare(sides: &mut [Repeats], options: Options) -> Diff {
    let code_changes = thread_traces::align(sides);
    let is_paired = options.is_paired || pair_up(sides);
    let sides = &*sides;
    let runs: Vec<Runs> = sides.iter().map(|side| Runs::new(&side.samples, options.units)).collect();
    let [base, head] = [&runs[0], &runs[runs.len() - 1]];
    let mut rows = rows_of(&runs);
    sort(&mut rows, options.sort_by);
    // Cycles less nanoseconds would be no number at all.
    rows.retain(|_| runs.iter().flat_map(|side| side.samples).all(|run| run.unit == base.samples[0].unit));
    let mut diff = Diff {
        verdict: Verdict::NotComparable,
        reason: if sides.len() == 1 {
            Some("there is only one run".into())
        } else {
            obstacles::find(base, head)
        },
        fails_gate: false,
        is_from_single_runs: base.samples.len() == 1 && head.samples.len() == 1,
        gate: options.gate,
        unit: base.samples[0].unit,
        runs: runs.iter().zip(sides).map(|(runs, side)| runs.side(&side.name)).collect(),
        duration: Judgement::default(),
        code_changes,
        path_lacks_dependencies: [base, head]
            .iter()
            .flat_map(|runs| runs.samples)
            .any(|sample| sample.is_path_doubtful),
        renames: if code_changes.is_some() { Vec::new() } else { renames::likely(&rows) },
        adjusted_duration: None,
        judged_steps: None,
        common_shift: None,
        is_normalized: false,
        is_paired,
        launchers: Vec::new(),
        notes: Vec::new(),
        rows,
    };
    if diff.reason.is_none() {
        diff.judge([base, head], options);
    }
    diff
}

/// Whether the runs of the first side and the last were recorded in turns. If so, it puts them in that order.
fn pair_up(sides: &mut [Repeats]) -> bool {
    let turns = |side: &Repeats| {
        let mut turns = side.samples.iter().map(|sample| sample.repeat).collect::<Option<Vec<_>>>()?;
        turns.sort_unstable();
        Some(turns).filter(|turns| turns.len() > 1)
    };
    let is_paired = turns(&sides[0]).is_some_and(|own| Some(own) == turns(&sides[sides.len() - 1]));
    for side in sides.iter_mut().filter(|_| is_paired) {
        side.samples.sort_by_key(|sample| sample.repeat);
    }
    is_paired
}

/// Those of all runs, each once, in the order in which they are met.
pub(super) fn keys_of<'a>(runs: &[Runs<'a>]) -> Vec<&'a Key> {
    let mut seen = FxHashSet::default();
    let rows = runs.iter().flat_map(|side| side.samples).flat_map(|run| &run.rows);
    rows.map(|row| &row.key).filter(|&key| seen.insert(key)).collect()
}

fn rows_of(runs: &[Runs]) -> Vec<Row> {
    let has_kernels = runs.iter().flat_map(|side| side.samples).any(Sample::lists_kernels);
    let row_of = |key: &Key| {
        let all = runs.iter().flat_map(|side| side.rows_of(key)).flatten();
        // What waits in only some runs may have got work of its own in the others.
        let (is_idle, may_wait) = all.fold((true, false), |(is_idle, may_wait), row| {
            (is_idle && row.is_waiting, may_wait || row.may_wait || row.is_waiting)
        });
        let kernels = |side: &Runs| {
            side.rows_of(key).flatten().next().map_or(Vec::new(), |row| row.details().kernels.clone())
        };
        Row {
            is_waiting: is_idle || may_wait,
            may_decide: may_wait && !is_idle,
            kernels: has_kernels.then(|| {
                Box::new(Kernels {
                    kernels_before: kernels(&runs[0]),
                    kernels_after: kernels(&runs[runs.len() - 1]),
                })
            }),
            ..Row::new(key.clone(), runs.iter().map(|side| side.times(key)).collect())
        }
    };
    keys_of(runs).into_par_iter().with_min_len(500).map(row_of).collect()
}

fn place(row: &Row, sort_by: SortBy) -> (bool, Reverse<Total>) {
    (row.is_waiting, Reverse(row.weight(sort_by)))
}

fn sort(rows: &mut [Row], sort_by: SortBy) {
    let rank = |row: &Row| place(row, sort_by);
    rows.par_sort_unstable_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.key.order().cmp(&b.key.order())));
}

impl Diff {
    fn judge(&mut self, sides: [&Runs; 2], options: Options) {
        let (step_count, note) = common_step_count(&sides).unzip();
        self.judged_steps = step_count;
        self.notes.extend(note);
        let mut footed = Vec::from(sides.map(|side| Footed::new(side, step_count)));
        let unequal_ranks = footing::unequal_ranks(sides).filter(|_| self.code_changes.is_none());
        let mut families = Vec::new();
        let mut rivals = Vec::new();
        // The instructions of a kernel count cycles, which no busy machine stretches.
        if self.code_changes.is_none() {
            let shifts = Shifts::of(&footed);
            let (shift, note) = shifts.common(options.normalize).filter(|_| unequal_ranks.is_none()).unzip();
            self.common_shift = shift;
            self.notes.extend(note);
            if options.normalize {
                if let Some(note) = shifts.split() {
                    rivals.push([footed[0].clone(), footed[1].clone()]);
                    self.notes.push(note);
                }
                let (normalized, note) = shifts.normalize(footed);
                footed = normalized;
                families.extend(shifts.families());
                self.notes.extend(note);
            }
        }
        self.is_normalized = !families.is_empty();
        // Later steps may be slower in both programs, or heavy ones may come round, and the shorter run cannot show that.
        rivals.extend(step_count.map(|_| [footed[0].on_first_steps(), footed[1].on_first_steps()]));
        let recorded = sides.map(|side| Footed::new(side, None));
        let judge = Judge {
            recorded: recorded.each_ref(),
            footed: [&footed[0], &footed[1]],
            rivals,
            has_unequal_ranks: unequal_ranks.is_some(),
            families,
            is_paired: self.is_paired,
            rows_are_kernels: !sides[0].samples[0].lists_kernels(),
            gate: options.gate,
            whole: sides[0].whole(),
        };
        let Judged { duration, adjusted_duration, launchers } = judge.judge(&mut self.rows, &self.renames);
        self.notes.extend(unequal_ranks);
        (self.duration, self.adjusted_duration, self.launchers) = (duration, adjusted_duration, launchers);
        // Breaking the ties among many stacks is slow, so it is done again only if judging has changed the order.
        if !self.rows.is_sorted_by_key(|row| place(row, options.sort_by)) {
            sort(&mut self.rows, options.sort_by);
        }

        let rows = self.rows.iter().filter(|row| row.is_major).map(|row| row.judgement);
        let launchers =
            self.launchers.iter().filter(|launcher| launcher.is_major).map(|launcher| launcher.judgement);
        let deciding = Vec::from_iter(rows.chain(launchers).chain([duration]));
        self.verdict = deciding.iter().map(|judged| judged.verdict).max().unwrap_or_default();
        self.fails_gate = deciding.iter().any(|judged| judged.fails_gate);
    }
}
