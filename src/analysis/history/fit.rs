//! Finds the steps and the creep in one series of logarithms. `docs/history.md` states the method.

use crate::analysis::diff::{Moments, critical_t};

const MOST_TERMS: usize = 4;
const MOST_RAMP_ENDS: usize = 40;
/// A spike is at least this high, and this many times the lower quartile of the jumps, which makes 4 of their deviations.
const LEAST_SPIKE: f64 = 0.1;
const SPIKE_IN_JUMPS: f64 = 12.5;
/// Times are not known more closely than this share, however well the points agree.
const LEAST_DEVIATION: f64 = 0.001;
/// A creep needs so many points to be told from a step.
const FEWEST_CREEPING: usize = 4;
/// If points scatter no more than this many times as much as their repeats suggest, the repeats tell the noise too.
const AS_REPEATS: f64 = 2.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Term {
    /// With the position of the first point that has changed.
    Step(usize),
    Creep(usize),
    /// A creep that has stopped, with the last position to which it adds.
    Ramp(usize, usize),
}

#[derive(Clone, Copy)]
pub struct Found {
    pub term: Term,
    /// All that it adds by the last point, and half the width of the interval of that.
    pub size: f64,
    pub margin: f64,
}

/// What the repeats say of the noise of a point's mean.
#[derive(Clone, Copy, Default)]
struct Within {
    variance: f64,
    freedom: f64,
}

impl Term {
    /// The first and the last position at which it adds something.
    pub fn extent(self, length: usize) -> (usize, usize) {
        match self {
            Term::Step(first) => (first, first),
            Term::Creep(first) => (first, length - 1),
            Term::Ramp(first, last) => (first, last),
        }
    }

    /// It goes from 0 to 1.
    fn column(self, length: usize) -> Vec<f64> {
        let (first, last) = self.extent(length);
        let at = |position: usize| {
            (position.min(last) + 1).saturating_sub(first) as f64 / (last + 1 - first) as f64
        };
        (0..length).map(at).collect()
    }

    /// Its size, and each of its ends that is not that of the series.
    fn parameter_count(self) -> f64 {
        match self {
            Term::Creep(1) => 1.0,
            Term::Step(_) | Term::Creep(_) => 2.0,
            Term::Ramp(..) => 3.0,
        }
    }
}

fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(a, b)| a * b).sum()
}

/// Orthonormal columns that span a constant and some terms.
struct Basis(Vec<Vec<f64>>);

impl Basis {
    fn of(terms: &[Term], length: usize) -> Basis {
        let mut basis = Basis(Vec::new());
        for column in [vec![1.0; length]].into_iter().chain(terms.iter().map(|term| term.column(length))) {
            let rest = basis.rest(column);
            let norm = dot(&rest, &rest).sqrt();
            basis.0.push(rest.into_iter().map(|value| value / norm).collect());
        }
        basis
    }

    /// What it does not account for.
    fn rest(&self, mut values: Vec<f64>) -> Vec<f64> {
        for column in &self.0 {
            let part = dot(column, &values);
            values.iter_mut().zip(column).for_each(|(value, unit)| *value -= part * unit);
        }
        values
    }
}

/// By the first changed position: the products of `values` with a step, and with a creep that adds 1 at each point.
fn products(values: &[f64]) -> Vec<[f64; 2]> {
    let mut sums = vec![[0.0; 2]; values.len() + 1];
    for position in (0..values.len()).rev() {
        let of_step = sums[position + 1][0] + values[position];
        sums[position] = [of_step, sums[position + 1][1] + of_step];
    }
    sums
}

/// The step, or the creep, that takes most from what `others` leave.
fn best_term(means: &[f64], others: &[Term], is_creep: bool) -> Option<Term> {
    let length = means.len();
    let basis = Basis::of(others, length);
    let of_rest = products(&basis.rest(means.into()));
    let of_basis = Vec::from_iter(basis.0.iter().map(|column| products(column)));
    let shape = usize::from(is_creep);
    let gain = |first: usize| {
        let count = (length - first) as f64;
        let squares = if is_creep { count * (count + 1.0) * (2.0 * count + 1.0) / 6.0 } else { count };
        let own = squares - of_basis.iter().map(|sums| sums[first][shape].powi(2)).sum::<f64>();
        (own > 1e-9 * squares).then(|| (first, of_rest[first][shape].powi(2) / own))
    };
    let end = if is_creep { (length + 1).saturating_sub(FEWEST_CREEPING) } else { length };
    let (first, _) = (1..end).filter_map(gain).max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some(if is_creep { Term::Creep(first) } else { Term::Step(first) })
}

/// The one that fits best by itself. In a long series, only some of the points are tried as its ends.
fn best_ramp(means: &[f64]) -> Option<Term> {
    let length = means.len();
    let stride = length.div_ceil(MOST_RAMP_ENDS);
    let constant = Basis::of(&[], length);
    let gain = |ramp: Term| {
        let own = constant.rest(ramp.column(length));
        (ramp, dot(&own, means).powi(2) / dot(&own, &own))
    };
    let from = |first| {
        (first + FEWEST_CREEPING - 1..length - 1).step_by(stride).map(move |last| Term::Ramp(first, last))
    };
    (1..length)
        .step_by(stride)
        .flat_map(from)
        .map(gain)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(ramp, _)| ramp)
}

/// A point that lies far to one side of both its neighbours is a bad night, and takes the value of the nearer one.
fn without_spikes(means: &[f64]) -> Vec<f64> {
    let mut jumps = Vec::from_iter(means.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    jumps.sort_by(f64::total_cmp);
    let far = LEAST_SPIKE.max(SPIKE_IN_JUMPS * jumps[jumps.len() / 4]);
    let mut calm = means.to_vec();
    for position in 1..means.len() - 1 {
        let [before, own, after] = [calm[position - 1], means[position], means[position + 1]];
        let nearer = own.clamp(before.min(after), before.max(after));
        if (own - nearer).abs() > far {
            calm[position] = nearer;
        }
    }
    calm
}

fn without(terms: &[Term], position: usize) -> Vec<Term> {
    [&terms[..position], &terms[position + 1..]].concat()
}

/// Adds one term, and then moves each to its best place beside the others.
fn grown(means: &[f64], terms: &[Term], is_creep: bool) -> Option<Vec<Term>> {
    let mut terms = [terms, &[best_term(means, terms, is_creep)?]].concat();
    for position in (0..terms.len()).cycle().take(2 * terms.len()) {
        let is_creep = matches!(terms[position], Term::Creep(_));
        terms[position] = best_term(means, &without(&terms, position), is_creep).unwrap_or(terms[position]);
    }
    Some(terms)
}

/// The cost of a model, and its terms. `None` unless the interval of each excludes zero.
fn tested(means: &[f64], terms: &[Term], within: Within, risk: f64) -> Option<(f64, Vec<Found>)> {
    let length = means.len();
    let rest = Basis::of(terms, length).rest(means.into());
    let parameter_count: f64 = terms.iter().map(|term| term.parameter_count()).sum();
    let own_freedom = (length as f64 - 1.0 - parameter_count).max(0.0);
    let between = dot(&rest, &rest) / own_freedom.max(1.0);
    let variance = between.max(within.variance).max(LEAST_DEVIATION.powi(2));
    let freedom = own_freedom + if between <= AS_REPEATS * within.variance { within.freedom } else { 0.0 };
    let reach = if terms.is_empty() { 0.0 } else { critical_t(risk, freedom)? };
    let measure = |(position, &term): (usize, &Term)| {
        let own = Basis::of(&without(terms, position), length).rest(term.column(length));
        let size = dot(&own, means) / dot(&own, &own);
        let margin = reach * (variance / dot(&own, &own)).sqrt();
        (size.abs() > margin).then_some(Found { term, size, margin })
    };
    let found = terms.iter().enumerate().map(measure).collect::<Option<_>>()?;
    // Schwarz's criterion, with the scatter that no model can explain as its floor.
    let scatter = (dot(&rest, &rest) / length as f64).max(within.variance / 2.0).max(LEAST_DEVIATION.powi(2));
    Some((length as f64 * scatter.ln() + parameter_count * (length as f64).ln(), found))
}

/// `points` have the logarithms of each point's repeats. `risk` is that of finding anything in a flat series.
pub fn changes(points: &[Moments], risk: f64) -> Vec<Found> {
    if points.len() < 2 {
        return Vec::new();
    }
    let means = without_spikes(&Vec::from_iter(points.iter().map(|point| point.mean)));
    let freedom: f64 = points.iter().map(|point| point.count as f64 - 1.0).sum();
    let squares: f64 =
        points.iter().filter_map(|point| Some(point.variance()? * (point.count as f64 - 1.0))).sum();
    let of_a_mean = Moments::of(points.iter().map(|point| 1.0 / point.count as f64)).mean;
    let within = Within { variance: squares / freedom.max(1.0) * of_a_mean, freedom };

    let mut models = vec![Vec::new()];
    if points.len() > FEWEST_CREEPING {
        models.push(vec![Term::Creep(1)]);
    }
    models.extend(best_ramp(&means).map(|ramp| vec![ramp]));
    for begins_with_creep in [false, true] {
        let first = grown(&means, &[], begins_with_creep);
        models.extend(std::iter::successors(first, |terms| grown(&means, terms, false)).take(MOST_TERMS));
    }
    // A step or a creep may begin at any point.
    let risk = risk / (2 * (points.len() - 1)) as f64;
    let passed = models.iter().filter_map(|terms| tested(&means, terms, within, risk));
    let best = passed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, found)| found).unwrap_or_default();
    without_strays(&best)
}

/// One odd point, after which all is as before, is a bad night and no change.
fn without_strays(found: &[Found]) -> Vec<Found> {
    let undo = |one: &Found, other: &Found| match (one.term, other.term) {
        (Term::Step(first), Term::Step(second)) => {
            first.abs_diff(second) == 1
                && (one.size + other.size).abs() < one.margin.min(one.size.abs() / 2.0)
        }
        _ => false,
    };
    found
        .iter()
        .filter(|one| !found.iter().any(|other| undo(one, other) || undo(other, one)))
        .copied()
        .collect()
}
