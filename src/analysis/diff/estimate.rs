//! Confidence intervals for the change of one quantity. `docs/diff.md` states the method.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::analysis::Total;

/// Running mean and variance, by Welford's method.
#[derive(Clone, Copy, Default)]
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

    /// `None` without a spread to speak of.
    pub fn noise(self) -> Option<Noise> {
        let count = self.count as f64;
        let freedom = self.count as f64 - 1.0;
        (self.count > 1 && self.mean > 0.0)
            .then(|| Noise { variance: self.squares / freedom / count / self.mean.powi(2), freedom })
    }
}

impl Noise {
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
        Some(
            StudentsT::new(0.0, 1.0, self.freedom).ok()?.inverse_cdf(1.0 - risk / 2.0) * self.variance.sqrt(),
        )
    }
}

/// One side's values, one for each run, and for a single run the noise within it.
#[derive(Clone, Copy, Default)]
pub struct Measured {
    pub runs: Moments,
    pub within: Option<Noise>,
    /// The runs less those that stray upwards, and less those that stray downwards, if any do.
    without_high: Option<Moments>,
    without_low: Option<Moments>,
}

impl Measured {
    pub fn new(values: impl IntoIterator<Item = Total>, within: Option<Noise>) -> Measured {
        let mut values: Vec<f64> = values.into_iter().map(|value| value as f64).collect();
        let runs = Moments::of(values.iter().copied());
        values.sort_by(f64::total_cmp);
        let without_high = before_strays(&values);
        values.reverse();
        Measured { runs, within, without_high, without_low: before_strays(&values) }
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

/// The bounds of the head's mean less the base's. `allowance` widens them by a share, for what single runs cannot show.
pub fn interval(base: Measured, head: Measured, risk: f64, allowance: f64) -> Option<[f64; 2]> {
    // A run that is slower still must not cast doubt on a slowdown by its spread, nor the other way round.
    let calmer = |kept: [Option<Moments>; 2]| {
        let [base, head] = [(base, kept[0]), (head, kept[1])]
            .map(|(side, kept)| Measured { runs: kept.unwrap_or(side.runs), ..side });
        kept.iter().any(Option::is_some).then(|| t_interval(base, head, risk, allowance))?
    };
    let [low, high] = t_interval(base, head, risk, allowance)?;
    Some([
        calmer([base.without_low, head.without_high]).map_or(low, |bounds| low.max(bounds[0])),
        calmer([base.without_high, head.without_low]).map_or(high, |bounds| high.min(bounds[1])),
    ])
}

fn t_interval(base: Measured, head: Measured, risk: f64, allowance: f64) -> Option<[f64; 2]> {
    /// Wider than this, in logarithms, an interval says nothing.
    const WIDEST: f64 = 20.0;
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

    #[test]
    fn nothing_can_lose_more_than_all_its_time() {
        let [base, head] = [100, 0].map(|value| Measured::new([value], None));
        assert_eq!(interval(base, head, 0.05, 0.25), Some([-100.0, -75.0]));
    }

    #[test]
    fn the_interval_is_the_textbook_one() {
        let side = |values: [Total; 3]| Measured::new(values, None);
        let [low, high] = interval(side([99, 100, 101]), side([198, 200, 202]), 0.05, 0.5).unwrap();
        // Both sides deviate by 1%, and tables give 2.776 for Student's t with 4 degrees of freedom.
        let margin = 2.776 * (2.0 * 0.0001f64 / 3.0).sqrt();
        assert!(
            (low - (200.0 / margin.exp() - 100.0)).abs() < 0.01
                && (high - (200.0 * margin.exp() - 100.0)).abs() < 0.01
        );
    }
}
