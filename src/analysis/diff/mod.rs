//! What changed between runs, whether that is more than noise, and why.

mod estimate;

mod obstacles;
mod renames;
mod runs;
mod sample;
#[cfg(test)]
mod simulation;
mod spans;
mod thread_traces;
mod verdict;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use estimate::Measured;
use rayon::prelude::*;
pub use renames::Rename;
use runs::Runs;
pub use runs::UnitsPerSecond;
use rustc_hash::FxHashSet;
pub use sample::{Repeats, Sample, Sampling};
use serde::{Serialize, Serializer};
pub use spans::sample as sample_spans;
pub use thread_traces::{CodeChanges, sample as sample_thread_trace};
use verdict::{DRIFT, NEGLIGIBLE, RISK, Standard};
pub use verdict::{Gate, Interval, Judgement, Verdict};

use super::Total;
use super::path::Reason;
use super::rows::Key;
use crate::state::Kind;
use crate::units::Unit;

#[derive(Debug, Serialize)]
pub struct Diff {
    pub verdict: Verdict,
    /// Why the runs are not comparable.
    pub reason: Option<String>,
    pub fails_gate: bool,
    pub is_from_single_runs: bool,
    pub gate: Gate,
    pub unit: Unit,
    pub runs: Vec<Side>,
    /// For thread traces this is of the latency per wave.
    pub duration: Judgement,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_changes: Option<CodeChanges>,
    /// A critical path lacked dependencies, so what is not on it may still have cost time.
    #[serde(skip)]
    pub path_lacks_dependencies: bool,
    pub renames: Vec<Rename>,
    pub rows: Vec<Row>,
}

/// Times are means over the side's runs.
#[derive(Debug, Serialize)]
pub struct Side {
    pub name: String,
    pub run_count: usize,
    pub unit: Unit,
    /// From the first start to the last end.
    pub duration_ns: Total,
    /// For thread traces: the kernel's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// For thread traces: the waves of all the side's runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waves: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_per_wave_ns: Option<Total>,
    /// The critical path, by reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<BTreeMap<Reason, Total>>,
}

#[derive(Debug, Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub key: Key,
    pub status: Status,
    /// One for each side; `None` where the name does not occur.
    pub runs: Vec<Option<Times>>,
    /// The last side less the first.
    pub delta_inclusive_ns: Total,
    pub delta_exclusive_ns: Total,
    /// The exclusive change in two parts: more calls at the old speed, and the rest.
    pub delta_from_count_ns: Total,
    pub delta_from_speed_ns: Total,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_on_path_ns: Option<Total>,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// It has enough of the time to count for the whole comparison.
    pub is_major: bool,
    /// Its time is that of something else, so it decides nothing.
    pub is_waiting: bool,
    /// For either half of a likely rename: the new name's exclusive time less the old one's, which is what is judged.
    #[serde(skip)]
    pub net_of_rename: Option<Total>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Both,
    /// Not in the first side.
    Added,
    /// In the first side and not in the last.
    Removed,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Times {
    /// A mean need not be whole.
    #[serde(serialize_with = "whole_if_possible")]
    pub count: f64,
    pub inclusive_ns: Total,
    pub exclusive_ns: Total,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_path_ns: Option<Total>,
    /// An instruction's line on this side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

fn whole_if_possible<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 {
        serializer.serialize_u64(*number as u64)
    } else {
        serializer.serialize_f64(*number)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SortBy {
    #[default]
    Delta,
    Inclusive,
    Exclusive,
}

/// Compares named sides, in order. Verdicts are on the last against the first.
pub fn compare(sides: &mut [Repeats], sort_by: SortBy, units: UnitsPerSecond, gate: Gate) -> Diff {
    let code_changes = thread_traces::align(sides);
    let sides = &*sides;
    let runs: Vec<Runs> = sides.iter().map(|side| Runs::new(&side.samples, units)).collect();
    let all_rows = || sides.iter().flat_map(|side| &side.samples).flat_map(|run| &run.rows);
    let mut seen = FxHashSet::default();
    let keys = Vec::from_iter(all_rows().map(|row| &row.key).filter(|&key| seen.insert(key)));
    drop(seen);
    let waiting = FxHashSet::from_iter(all_rows().filter(|row| row.is_waiting).map(|row| &row.key));
    let row_of = |key: &Key| Row {
        is_waiting: waiting.contains(key),
        ..Row::new(key.clone(), runs.iter().map(|side| side.times(key)).collect())
    };
    let mut rows: Vec<Row> = keys.into_iter().map(row_of).collect();
    rows.par_sort_unstable_by(|a, b| {
        (a.is_waiting, Reverse(a.weight(sort_by)), a.key.order()).cmp(&(
            b.is_waiting,
            Reverse(b.weight(sort_by)),
            b.key.order(),
        ))
    });

    let base = &runs[0];
    let head = &runs[runs.len() - 1];
    let reason = match sides.len() {
        1 => Some("there is only one run".into()),
        _ => obstacles::find(base, head),
    };
    // Cycles less nanoseconds would be no number at all.
    rows.retain(|_| runs.iter().flat_map(|side| side.samples).all(|run| run.unit == base.samples[0].unit));
    let renames = if code_changes.is_some() { Vec::new() } else { renames::likely(&rows) };
    let mut duration = Judgement::default();
    if reason.is_none() {
        judge_rows(&mut rows, &renames, base, head, gate);
        duration = judge_duration(base, head, gate);
    }
    let deciding = || rows.iter().filter(|row| row.is_major).map(|row| row.judgement).chain([duration]);
    Diff {
        verdict: reason
            .as_ref()
            .map(|_| Verdict::NotComparable)
            .or(deciding().map(|judged| judged.verdict).max())
            .unwrap_or_default(),
        reason,
        fails_gate: deciding().any(|judged| judged.fails_gate),
        is_from_single_runs: base.samples.len() == 1 && head.samples.len() == 1,
        gate,
        unit: base.samples[0].unit,
        runs: runs.iter().zip(sides).map(|(runs, side)| runs.side(&side.name)).collect(),
        duration,
        code_changes,
        path_lacks_dependencies: [base, head]
            .iter()
            .flat_map(|runs| runs.samples.iter())
            .any(|sample| sample.is_path_doubtful),
        renames,
        rows,
    }
}

/// The major rows share one half of the risk, and the duration has the other. Minor rows decide nothing.
fn judge_rows(rows: &mut [Row], renames: &[Rename], base: &Runs, head: &Runs, gate: Gate) {
    let wholes = [base, head].map(Runs::whole);
    let least = wholes.map(|whole| gate.min_share * whole);
    // A stall moves easily from one instruction to the next, so of a kernel only the sum counts.
    for row in rows.iter_mut().filter(|row| row.can_be_major()) {
        let mut ends = [row.runs[0], row.runs[row.runs.len() - 1]].into_iter().zip(least);
        row.is_major =
            ends.any(|(times, least)| times.is_some_and(|times| times.exclusive_ns as f64 >= least));
    }
    let pairs = renames::pairs(rows, renames);
    for &[old, new] in &pairs {
        rows[new].is_major |= std::mem::take(&mut rows[old].is_major);
    }
    let major_count = rows.iter().filter(|row| row.is_major).count();
    let count = rows.len();
    let judge = |old: &Key, row: &Row| {
        let standard = Standard {
            risk: RISK / 2.0 / if row.is_major { major_count } else { count } as f64,
            allowance: DRIFT,
            whole: wholes[0],
            negligible: NEGLIGIBLE.min(gate.min_share),
            fail_above: gate.fail_above,
        };
        let judgement = standard.judge(base.measured(old), head.measured(&row.key));
        Judgement { fails_gate: judgement.fails_gate && row.is_major, ..judgement }
    };
    rows.par_iter_mut().with_min_len(500).for_each(|row| row.judgement = judge(&row.key, row));
    for [old, new] in pairs {
        let judgement = judge(&rows[old].key, &rows[new]);
        rows[old].judgement = Judgement { fails_gate: false, ..judgement };
        rows[new].judgement = judgement;
        let net = Some(rows[old].delta_exclusive_ns + rows[new].delta_exclusive_ns);
        rows[old].net_of_rename = net;
        rows[new].net_of_rename = net;
    }
}

fn judge_duration(base: &Runs, head: &Runs, gate: Gate) -> Judgement {
    if let Some((before, after)) = base.latency().zip(head.latency()) {
        return Standard {
            risk: RISK,
            allowance: DRIFT,
            whole: before.runs.mean,
            negligible: NEGLIGIBLE,
            fail_above: gate.fail_above,
        }
        .judge(before, after);
    }
    let [(before, outside_before), (after, outside_after)] = [base, head].map(|side| {
        let durations = side.values(Runs::WALL, |_, sample| sample.duration);
        let outside_steps =
            side.mean(Runs::WALL, |_, sample| sample.duration - sample.steps.map_or(0, |steps| steps.total));
        (Measured::new(durations, side.samples[0].steps.map(|steps| steps.noise)), outside_steps)
    });
    // Steps say nothing of the noise in what lies outside them, such as start-up, so all change there may be noise.
    let outside =
        (outside_after - outside_before).abs() as f64 / before.runs.mean.min(after.runs.mean).max(1.0);
    Standard {
        risk: RISK / 2.0,
        allowance: DRIFT + outside,
        whole: before.runs.mean,
        negligible: NEGLIGIBLE,
        fail_above: gate.fail_above,
    }
    .judge(before, after)
}

impl Row {
    fn new(key: Key, runs: Vec<Option<Times>>) -> Row {
        let first = runs[0];
        let last = runs[runs.len() - 1];
        let status = match (first, last) {
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
            _ => Status::Both,
        };
        let has_path = runs.iter().flatten().any(|times| times.on_path_ns.is_some());
        let first = first.unwrap_or_default();
        let last = last.unwrap_or_default();
        let delta_exclusive_ns = last.exclusive_ns - first.exclusive_ns;
        let delta_from_count_ns = match status {
            Status::Both if first.count > 0.0 => {
                (first.exclusive_ns as f64 * (last.count - first.count) / first.count).round() as Total
            }
            _ => delta_exclusive_ns,
        };
        Row {
            key,
            status,
            runs,
            delta_inclusive_ns: last.inclusive_ns - first.inclusive_ns,
            delta_exclusive_ns,
            delta_from_count_ns,
            delta_from_speed_ns: delta_exclusive_ns - delta_from_count_ns,
            delta_on_path_ns: has_path.then(|| last.on_path_ns.unwrap_or(0) - first.on_path_ns.unwrap_or(0)),
            ..Row::default()
        }
    }

    pub fn can_be_major(&self) -> bool {
        !self.is_waiting && !matches!(self.key.kind, Some(Kind::Instance | Kind::Wave))
    }

    fn weight(&self, sort_by: SortBy) -> Total {
        let earliest = self.runs.iter().flatten().next().copied().unwrap_or_default();
        match sort_by {
            SortBy::Inclusive => earliest.inclusive_ns,
            // One run has no changes to sort by.
            SortBy::Delta if self.runs.len() > 1 => self.delta_exclusive_ns.abs(),
            SortBy::Delta | SortBy::Exclusive => earliest.exclusive_ns,
        }
    }
}
