//! Confidence intervals for the change of one quantity. `docs/diff.md` states the method.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// Wider than this, in logarithms, an interval says nothing.
const WIDEST: f64 = 20.0;

/// Running mean and variance, by Welford's method.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Moments {
    pub count: u64,
    pub mean: f64,
    squares: f64,
}

/// The squared standard error of a mean, relative to that mean.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Noise {
    variance: f64,
    freedom: f64,
}

impl Moments {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Moments {
        let mut moments = Moments::default();
        for value in values {
            moments.add(value);
        }
        moments
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        let offset = value - self.mean;
        self.mean += offset / self.count as f64;
        self.squares += offset * (value - self.mean);
    }

    pub fn variance(self) -> Option<f64> {
        (self.count > 1).then(|| self.squares / (self.count as f64 - 1.0))
    }

    /// `None` without a spread to speak of.
    pub fn noise(self) -> Option<Noise> {
        let count = self.count as f64;
        let freedom = self.count as f64 - 1.0;
        (self.count > 1 && self.mean > 0.0)
            .then(|| Noise { variance: self.squares / freedom / count / self.mean.powi(2), freedom })
    }
}

impl Noise {
    /// Of a sum whose terms have these sizes, at worst. `None` if the noise of most of it is unknown.
    pub fn of_sum(terms: &[(f64, Option<Noise>)]) -> Option<Noise> {
        let known = || terms.iter().filter_map(|&(size, noise)| Some((size, noise?)));
        let covered: f64 = known().map(|(size, _)| size).sum();
        let (_, largest) = known().max_by(|a, b| a.0.total_cmp(&b.0))?;
        let error = known().map(|(size, noise)| size * noise.variance.sqrt()).sum::<f64>() / covered;
        let whole: f64 = terms.iter().map(|&(size, _)| size).sum();
        (2.0 * covered > whole).then_some(Noise { variance: error.powi(2), ..largest })
    }

    /// Of a ratio of two means. Samples of one size are pooled, which tolerates unequal variances; otherwise Welch.
    fn of_ratio(self, other: Noise) -> Noise {
        let variance = self.variance + other.variance;
        let welch = variance.powi(2)
            / (self.variance.powi(2) / self.freedom + other.variance.powi(2) / other.freedom);
        Noise {
            variance,
            freedom: if self.freedom == other.freedom || !welch.is_normal() {
                self.freedom + other.freedom
            } else {
                welch
            },
        }
    }

    /// What one value would have, if this is of a mean of several.
    fn of_one_value(self) -> Noise {
        Noise { variance: self.variance * (self.freedom + 1.0), ..self }
    }

    /// Half the width of an interval that is wrong with probability `risk`.
    fn margin(self, risk: f64) -> Option<f64> {
        if self.variance == 0.0 {
            return Some(0.0);
        }
        Some(critical_t(risk, self.freedom)? * self.variance.sqrt())
    }
}

/// How many standard errors an interval reaches to either side, if it is wrong with probability `risk`.
pub fn critical_t(risk: f64, freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - risk / 2.0))
}

/// How a call has changed against the like calls of the other run, in logarithms.
#[derive(Clone, Copy)]
pub struct Typical {
    pub change: f64,
    pub error: f64,
    pub freedom: f64,
}

/// One side's values, one for each run, and for a single run the noise within it.
pub struct Measured {
    pub values: Vec<f64>,
    pub within: Option<Noise>,
}

/// All that is known of the change of one quantity.
pub struct Evidence {
    pub base: Measured,
    pub head: Measured,
    /// The values at one position are of runs that followed each other.
    pub is_paired: bool,
    pub typical: Option<Typical>,
    /// Other readings of the same runs that may be just as true. The interval covers theirs too.
    pub rivals: Vec<Evidence>,
}

#[derive(Clone, Copy)]
struct Summed {
    runs: Moments,
    within: Option<Noise>,
}

impl Measured {
    pub fn mean(&self) -> f64 {
        self.all().runs.mean
    }

    fn all(&self) -> Summed {
        Summed { runs: Moments::of(self.values.iter().copied()), within: self.within }
    }

    /// Without the runs that stray upwards, and without those that stray downwards, if any do.
    fn calmer(&self) -> [Option<Summed>; 2] {
        let mut values = self.values.clone();
        values.sort_by(f64::total_cmp);
        let without_high = before_strays(&values);
        values.reverse();
        [without_high, before_strays(&values)].map(|runs| Some(Summed { runs: runs?, within: self.within }))
    }
}

/// Of ordered values, a majority at the start that a wide gap parts from the rest.
fn before_strays(values: &[f64]) -> Option<Moments> {
    /// The gap is wider than this many times the majority's range, and than this share of its nearest value.
    const RANGES: f64 = 3.0;
    const SHARE: f64 = 0.1;
    let count = (values.len() / 2 + 1..values.len()).find(|&count| {
        let nearest = values[count - 1];
        (values[count] - nearest).abs() > (RANGES * (nearest - values[0]).abs()).max(SHARE * nearest)
    })?;
    Some(Moments::of(values[..count].iter().copied()))
}

impl Evidence {
    pub fn is_single(&self) -> bool {
        self.base.values.len() == 1 && self.head.values.len() == 1
    }

    pub fn delta(&self) -> f64 {
        self.head.mean() - self.base.mean()
    }

    /// The bounds of the head's mean less the base's. `allowance` widens them by a share, for what single runs cannot show.
    pub fn interval(&self, risk: f64, allowance: f64) -> Option<[f64; 2]> {
        self.rivals.iter().try_fold(self.own_interval(risk, allowance)?, |[low, high], rival| {
            let scale = if rival.base.mean() > 0.0 { self.base.mean() / rival.base.mean() } else { 1.0 };
            let other = rival.own_interval(risk, allowance)?.map(|bound| bound * scale);
            Some([low.min(other[0]), high.max(other[1])])
        })
    }

    fn own_interval(&self, risk: f64, allowance: f64) -> Option<[f64; 2]> {
        // Pairs cancel a wandering machine, but cost half of the degrees of freedom. So both ways are tried, at half the risk.
        let paired = self.of_pairs(risk / 2.0);
        let of_sides = self.of_sides(if paired.is_some() { risk / 2.0 } else { risk }, allowance);
        let all = [of_sides, paired, self.of_like_calls(risk, allowance)].into_iter().flatten();
        all.reduce(|one, other| [one[0].max(other[0]), one[1].min(other[1])])
    }

    fn of_sides(&self, risk: f64, allowance: f64) -> Option<[f64; 2]> {
        let [base, head] = [self.base.all(), self.head.all()];
        // A run that is slower still must not cast doubt on a slowdown by its spread, nor the other way round.
        let calmer = |kept: [Option<Summed>; 2]| {
            let has_strays = kept.iter().any(Option::is_some);
            has_strays
                .then(|| t_interval(kept[0].unwrap_or(base), kept[1].unwrap_or(head), risk, allowance))?
        };
        let [base_without_high, base_without_low] = self.base.calmer();
        let [head_without_high, head_without_low] = self.head.calmer();
        let [low, high] = t_interval(base, head, risk, allowance)?;
        Some([
            calmer([base_without_low, head_without_high]).map_or(low, |bounds| low.max(bounds[0])),
            calmer([base_without_high, head_without_low]).map_or(high, |bounds| high.min(bounds[1])),
        ])
    }

    fn of_pairs(&self, risk: f64) -> Option<[f64; 2]> {
        let pairs = self.base.values.iter().zip(&self.head.values).filter(|_| self.is_paired);
        let ratios = Moments::of(pairs.map(|(base, head)| (head / base).ln()));
        let error = (ratios.variance()? / ratios.count as f64).sqrt();
        self.around(Typical { change: ratios.mean, error, freedom: ratios.count as f64 - 1.0 }, risk, 0.0)
    }

    /// It gets twice the allowance, since a narrow interval leaves a drift of the whole run nowhere to hide.
    fn of_like_calls(&self, risk: f64, allowance: f64) -> Option<[f64; 2]> {
        self.around(self.typical?, risk, 2.0 * allowance)
    }

    /// A typical change need not be that of the sum, so the bounds always reach to the latter.
    fn around(
        &self,
        Typical { change, error, freedom }: Typical,
        risk: f64,
        allowance: f64,
    ) -> Option<[f64; 2]> {
        let before = self.base.mean();
        let observed = (self.head.mean() / before).ln();
        let margin = critical_t(risk, freedom)? * error;
        let bounds =
            [(change - margin).min(observed) - allowance, (change + margin).max(observed) + allowance];
        (margin < WIDEST && observed.is_finite()).then(|| bounds.map(|bound| before * bound.exp_m1()))
    }
}

fn t_interval(base: Summed, head: Summed, risk: f64, allowance: f64) -> Option<[f64; 2]> {
    let is_single = base.runs.count == 1 && head.runs.count == 1;
    let allowance = if is_single { allowance } else { 0.0 };
    let delta = head.runs.mean - base.runs.mean;
    if base.runs.mean == 0.0 || head.runs.mean == 0.0 {
        // That a name is there at all is no noise, so one call is enough.
        let present = if head.runs.mean == 0.0 { base } else { head };
        let margin = present.runs.noise().map_or(Some(allowance), |noise| noise.margin(risk))? * delta.abs();
        return Some([(delta - margin).max(-base.runs.mean), delta + margin]);
    }
    let noise = match (base.runs.noise(), head.runs.noise()) {
        (Some(base), Some(head)) => base.of_ratio(head),
        (Some(noise), None) | (None, Some(noise)) => {
            Noise { variance: noise.variance + noise.of_one_value().variance, ..noise }
        }
        (None, None) => base.within?.of_ratio(head.within?),
    };
    let margin = Some(noise.margin(risk)? + allowance).filter(|&margin| margin < WIDEST)?;
    Some([-margin, margin].map(|margin| head.runs.mean * margin.exp() - base.runs.mean))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evidence(base: &[f64], head: &[f64], is_paired: bool) -> Evidence {
        let [base, head] = [base, head].map(|values| Measured { values: values.into(), within: None });
        Evidence { base, head, is_paired, typical: None, rivals: Vec::new() }
    }

    #[test]
    fn pairs_cancel_what_both_runs_share() {
        let base = [100.0, 200.0, 150.0, 300.0];
        let head =
            [1.19, 1.21, 1.19, 1.21].iter().zip(base).map(|(factor, time)| factor * time).collect::<Vec<_>>();
        assert!(evidence(&base, &head, false).interval(0.1, 0.0).unwrap()[0] < 0.0);
        // The ratios' logarithms have a standard error of 0.00481, and tables give 3.182 for t with 3 degrees of freedom.
        let low = evidence(&base, &head, true).interval(0.1, 0.0).unwrap()[0] / 187.5;
        assert!((low - (1.2 / (3.182f64 * 0.00481).exp() - 1.0)).abs() < 1e-4, "{low}");
    }

    #[test]
    fn nothing_can_lose_more_than_all_its_time() {
        assert_eq!(evidence(&[100.0], &[0.0], false).interval(0.05, 0.25), Some([-100.0, -75.0]));
    }

    #[test]
    fn the_interval_is_the_textbook_one() {
        let [low, high] =
            evidence(&[99.0, 100.0, 101.0], &[198.0, 200.0, 202.0], false).interval(0.05, 0.5).unwrap();
        // Both sides deviate by 1%, and tables give 2.776 for Student's t with 4 degrees of freedom.
        let margin = 2.776 * (2.0 * 0.0001f64 / 3.0).sqrt();
        assert!(
            (low - (200.0 / margin.exp() - 100.0)).abs() < 0.01
                && (high - (200.0 * margin.exp() - 100.0)).abs() < 0.01
        );
    }
}
