//! Many runs in order: when did each name step, and does it creep?

mod fit;
#[cfg(test)]
mod simulation;

use std::cmp::Reverse;

use fit::{Found, Term};
use rayon::prelude::*;
use serde::Serialize;

use super::Total;
use super::diff::{
    Family, Footed, Interval, Moments, Repeats, Runs, Sample, Shifts, UnitsPerSecond, common_step_count,
    flaw, keys_of, unshared_selection,
};
use super::origins::UNLAUNCHED;
use super::rows::Key;
use crate::link::natural_key;
use crate::state::notes::NoteKind;
use crate::state::{Kind, Note};
use crate::units::Unit;
use crate::{Error, Result};

const UNUSABLE_POINT: NoteKind = NoteKind::notice("unusable-point", "");
const POINTS_OUT_OF_ORDER: NoteKind = NoteKind::notice("points-out-of-order", "");

/// The chance that a flat history has any change. The duration has one half, and the names share the other.
const RISK: f64 = 0.05;

#[derive(Clone, Copy)]
pub struct Options {
    /// Names with less of the time at every point are not looked at, and smaller changes are not reported.
    pub min_share: f64,
    pub min_change: f64,
    pub normalize: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options { min_share: 0.01, min_change: 0.03, normalize: false }
    }
}

#[derive(Serialize)]
pub struct History {
    pub unit: Unit,
    pub points: Vec<Point>,
    /// How many names were looked at.
    pub name_count: usize,
    /// False if there are too few points or repeats to tell any change from noise.
    pub can_tell: bool,
    /// The changes of the whole run's length.
    pub duration: Vec<Change>,
    /// Largest change in time first.
    pub rows: Vec<Change>,
    #[serde(skip)]
    pub notes: Vec<Note>,
}

#[derive(Serialize)]
pub struct Point {
    pub input: String,
    pub label: Option<String>,
    pub run_count: usize,
    pub duration_ns: Total,
    /// False if it was left out.
    pub is_used: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    #[default]
    Step,
    Creep,
}

#[derive(Default, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub key: Key,
    pub shape: Shape,
    /// The first point that has changed, with its input and its label.
    pub index: usize,
    pub input: String,
    pub label: Option<String>,
    /// For a creep: the last point to which it adds.
    pub last_index: Option<usize>,
    /// As a share of the time before it, and for a creep all that it adds. `None` for a new name.
    pub change: Option<f64>,
    pub interval: Option<Interval>,
    pub change_per_point: Option<f64>,
    pub delta_ns: Total,
    /// The mean time that was judged at each point. `None` where the point was left out.
    pub times_ns: Vec<Option<Total>>,
}

/// The points that are used.
struct Series<'a> {
    /// By position among them: the index among all.
    indexes: Vec<usize>,
    points: &'a [Point],
    min_change: f64,
}

pub fn history(sides: &[Repeats], options: Options) -> Result<History> {
    let samples = Vec::from_iter(sides.iter().flat_map(|side| &side.samples));
    if samples.iter().any(|sample| sample.kernel.is_some()) {
        return Err(Error::usage("thread traces have no history").help("compare two with `spanwise diff`"));
    }
    let has_device_work = samples.iter().any(|run| run.has_gpu_work());
    let most_use_a_gpu = 2 * samples.iter().filter(|run| run.has_gpu_work()).count() > samples.len();
    let flaw_of = |side: &Repeats| {
        let lacks_gpu_work = most_use_a_gpu && !side.samples.iter().all(Sample::has_gpu_work);
        let flaw = side.samples.iter().find_map(|run| flaw(run, has_device_work));
        flaw.or_else(|| lacks_gpu_work.then(|| format!("{} has no record of GPU work", side.name)))
    };
    let flaws = Vec::from_iter(sides.iter().map(flaw_of));
    let indexes = Vec::from_iter((0..sides.len()).filter(|&index| flaws[index].is_none()));
    if indexes.len() < 2 {
        let cause = flaws.iter().flatten().next().map_or(String::new(), |flaw| format!(", and {flaw}"));
        return Err(Error::new(format!("a history needs two points that can be used{cause}")));
    }
    if let Some(reason) = unshared_selection(&samples) {
        return Err(Error::usage(reason));
    }
    let mut notes = Vec::from_iter(
        flaws
            .iter()
            .flatten()
            .map(|flaw| UNUSABLE_POINT.worded(1, format!("{flaw}; its point was left out"))),
    );
    notes.extend(misordered(sides));
    let runs_of = |index: usize| Runs::new(&sides[index].samples, UnitsPerSecond::default());
    let point = |index: usize| {
        let side = runs_of(index).side(&sides[index].name);
        Point {
            input: side.name,
            label: side.label,
            run_count: side.run_count,
            duration_ns: side.duration_ns,
            is_used: flaws[index].is_none(),
        }
    };
    let points = Vec::from_iter((0..sides.len()).map(point));
    let runs = Vec::from_iter(indexes.iter().copied().map(runs_of));

    let (step_count, note) = common_step_count(&Vec::from_iter(&runs)).unzip();
    notes.extend(note);
    let mut footed = Vec::from_iter(runs.iter().map(|runs| Footed::new(runs, step_count)));
    let shifts = Shifts::of(&footed);
    notes.extend(shifts.common(options.normalize).map(|(_, note)| note));
    if options.normalize {
        let (normalized, note) = shifts.normalize(footed);
        footed = normalized;
        notes.extend(note);
    }

    let series = Series { indexes, points: &points, min_change: options.min_change };
    let family = shifts.families().last().unwrap_or(Family::Host);
    let durations = Vec::from_iter(footed.iter().map(|side| side.durations(family).values));
    let whole = Key { name: "(the whole run)".into(), ..Key::default() };
    let duration = series.changes(&whole, &durations, RISK / 2.0);
    let (name_count, rows) = series.of_names(&runs, &footed, &duration, options.min_share);
    let can_tell = runs.iter().map(|side| side.samples.len()).sum::<usize>() > runs.len() || runs.len() > 4;
    Ok(History { unit: samples[0].unit, points, name_count, can_tell, duration, rows, notes })
}

/// A shell puts `build-10` before `build-2`.
fn misordered(sides: &[Repeats]) -> Option<Note> {
    let letters = |side: &Repeats| side.name.replace(|letter: char| letter.is_ascii_digit(), "");
    let is_by_alphabet = sides.is_sorted_by_key(|side| &side.name)
        && sides.iter().all(|side| letters(side) == letters(&sides[0]));
    let pair = sides.windows(2).find(|pair| natural_key(&pair[0].name) > natural_key(&pair[1].name))?;
    let message =
        format!("{} is given before {}, and the points are taken in that order", pair[0].name, pair[1].name);
    is_by_alphabet.then(|| POINTS_OUT_OF_ORDER.worded(1, message))
}

impl Series<'_> {
    /// Also returns how many names were looked at.
    fn of_names(
        &self,
        runs: &[Runs],
        footed: &[Footed],
        duration: &[Change],
        min_share: f64,
    ) -> (usize, Vec<Change>) {
        let rows_of = |key| runs.iter().flat_map(move |side| side.rows_of(key)).flatten();
        let is_large = |key: &Key| {
            runs.iter().any(|side| {
                side.times(key).is_some_and(|times| times.exclusive_ns as f64 >= min_share * side.whole())
            })
        };
        let mut keys = keys_of(runs);
        keys.retain(|&key| {
            key.kind != Some(Kind::Instance)
                && key.name != UNLAUNCHED
                && !rows_of(key).any(|row| row.is_waiting)
                && is_large(key)
        });
        let changes_of = |&key: &&Key| {
            let values = Vec::from_iter(footed.iter().map(|side| side.measured(key).values));
            self.changes(key, &values, RISK / 2.0 / keys.len() as f64)
        };
        let found: Vec<Change> = keys.par_iter().flat_map_iter(changes_of).collect();
        let may_wait = |change: &Change| {
            runs.iter().flat_map(|side| side.rows_of(&change.key)).flatten().any(|row| row.may_wait)
        };
        let (mut waits, mut rows): (Vec<_>, Vec<_>) = found.into_iter().partition(may_wait);
        // Communication or a loader is itself the cause only if the run's length changed with it, and no work did.
        waits.retain(|wait| {
            let goes_along = |other: &Change| {
                let is_at_once =
                    other.index == wait.index || other.shape == Shape::Creep && wait.shape == Shape::Creep;
                is_at_once && other.delta_ns.signum() == wait.delta_ns.signum()
            };
            duration.iter().any(goes_along) && !rows.iter().any(goes_along)
        });
        rows.extend(waits);
        rows.sort_by_key(|change| Reverse(change.delta_ns.abs()));
        (keys.len(), rows)
    }

    /// `values` are by point and run, and zero where the name does not occur.
    fn changes(&self, key: &Key, values: &[Vec<f64>], risk: f64) -> Vec<Change> {
        let means = Vec::from_iter(values.iter().map(|runs| Moments::of(runs.iter().copied()).mean));
        let mut times_ns = vec![None; self.points.len()];
        for (&index, mean) in self.indexes.iter().zip(&means) {
            times_ns[index] = Some(mean.round() as Total);
        }
        let at = |position: usize, delta: f64| {
            let index = self.indexes[position];
            let Point { input, label, .. } = &self.points[index];
            let delta_ns = delta.round() as Total;
            Change {
                key: key.clone(),
                index,
                input: input.clone(),
                label: label.clone(),
                delta_ns,
                times_ns: times_ns.clone(),
                ..Change::default()
            }
        };

        let present =
            Vec::from_iter((0..values.len()).filter(|&point| values[point].iter().all(|&time| time > 0.0)));
        let logs = Vec::from_iter(
            present.iter().map(|&point| Moments::of(values[point].iter().map(|time| time.ln()))),
        );
        let describe = |Found { term, size, margin }: Found| {
            let (first, last) = term.extent(present.len());
            let before = means[present[first - 1]];
            let [low, high] = [size - margin, size + margin].map(f64::exp_m1);
            let [low_ns, high_ns] = [low, high].map(|share| (share * before).round() as Total);
            let is_creep = !matches!(term, Term::Step(_));
            Change {
                shape: if is_creep { Shape::Creep } else { Shape::Step },
                change: Some(size.exp_m1()),
                interval: Some(Interval { low: Some(low), high: Some(high), low_ns, high_ns }),
                change_per_point: is_creep.then(|| (size / (last + 1 - first) as f64).exp_m1()),
                last_index: is_creep.then(|| self.indexes[present[last]]),
                ..at(present[first], before * size.exp_m1())
            }
        };
        let large = fit::changes(&logs, risk)
            .into_iter()
            .filter(|found| found.size.exp_m1().abs() >= self.min_change);
        let mut changes = Vec::from_iter(large.map(describe));

        // A name that comes and goes has not stepped.
        if let (Some(&first), Some(&last)) = (present.first(), present.last())
            && present.len() == last + 1 - first
            && (first < last || last + 1 == means.len() || first == 0)
        {
            let are_absent = |means: &[f64]| !means.is_empty() && means.iter().all(|&mean| mean == 0.0);
            changes.extend(are_absent(&means[..first]).then(|| at(first, means[first])));
            changes.extend(
                are_absent(&means[last + 1..])
                    .then(|| Change { change: Some(-1.0), ..at(last + 1, -means[last]) }),
            );
        }
        changes
    }
}
