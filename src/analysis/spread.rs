//! Order statistics and deviation of durations, in exact integers.

use super::Total;
use crate::median::median;

const PERCENTS: [usize; 3] = [90, 95, 99];

#[derive(Debug, Default, PartialEq)]
pub struct Spread {
    pub total: Total,
    pub min: i64,
    pub median: i64,
    /// The 90th, 95th and 99th, by nearest rank.
    pub percentiles: [i64; 3],
    pub max: i64,
    pub stddev: i64,
}

impl Spread {
    /// Reorders `durations`, none of which is negative.
    pub fn of(durations: &mut [i64]) -> Spread {
        let count = durations.len();
        if count == 0 {
            return Spread::default();
        }
        let median = median(durations);
        // Each percentile lies among the values above the one before, where the selection has left them.
        let mut below = count / 2;
        let percentiles = PERCENTS.map(|percent| {
            let rank = (count * percent).div_ceil(100) - 1;
            let from = std::mem::replace(&mut below, rank);
            let (_, &mut duration, _) = durations[from..].select_nth_unstable(rank - from);
            duration
        });
        Spread::around(median, percentiles, durations.iter().map(|&duration| (duration, 1)), count as u64)
    }

    /// Of `count` durations, given in rising order with how often each came.
    pub fn of_counted(values: impl Iterator<Item = (i64, u64)> + Clone, count: u64) -> Spread {
        let mut rest = values.clone();
        let mut passed = 0;
        let mut value = 0;
        let mut at = |rank: u64| {
            while let Some((next, times)) = (passed <= rank).then(|| rest.next()).flatten() {
                value = next;
                passed += times;
            }
            value
        };
        let median = median(&mut [at(count.saturating_sub(1) / 2), at(count / 2)]);
        let percentiles =
            PERCENTS.map(|percent| at((count * percent as u64).div_ceil(100).saturating_sub(1)));
        Spread::around(median, percentiles, values, count)
    }

    #[inline]
    fn around(
        median: i64,
        percentiles: [i64; 3],
        values: impl Iterator<Item = (i64, u64)> + Clone,
        count: u64,
    ) -> Spread {
        let mut min = i64::MAX;
        let mut max = 0;
        let mut total = 0;
        let mut squares = 0u128;
        for (duration, times) in values.clone() {
            min = min.min(duration);
            max = max.max(duration);
            total += Total::from(duration) * Total::from(times);
            let square = u128::from(duration.abs_diff(median)).pow(2);
            squares = squares.saturating_add(square.saturating_mul(times.into()));
        }
        let offsets = (total - Total::from(median) * Total::from(count)).unsigned_abs();
        let stddev = exact_deviation(count.into(), offsets, squares)
            .unwrap_or_else(|| rough_deviation(values, count, total));
        Spread { total, min, median, percentiles, max, stddev }
    }
}

/// The sample deviation rounded half up, from the sum and the sum of squares of offsets from any point.
fn exact_deviation(count: u128, offsets: u128, squares: u128) -> Option<i64> {
    let spread = count.checked_mul(squares)? - offsets.checked_mul(offsets)?;
    let twice = spread.checked_mul(4)?.checked_div(count * (count - 1)).unwrap_or(0).isqrt();
    twice.div_ceil(2).try_into().ok()
}

/// For durations of years, whose squares overflow.
fn rough_deviation(values: impl Iterator<Item = (i64, u64)>, count: u64, total: Total) -> i64 {
    let mean = total as f64 / count as f64;
    let squares: f64 = values.map(|(duration, times)| (duration as f64 - mean).powi(2) * times as f64).sum();
    (squares / (count - 1) as f64).sqrt().round() as i64
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn halves_round_up() {
        // The median is 1.5, and the deviation of 0, 0, 0, 1 is exactly 0.5.
        assert_eq!(Spread::of(&mut [2, 1]).median, 2);
        assert_eq!(
            Spread::of(&mut [0, 1, 0, 0]),
            Spread { total: 1, min: 0, median: 0, percentiles: [1; 3], max: 1, stddev: 1 }
        );
        assert_eq!(
            Spread::of(&mut [7]),
            Spread { total: 7, min: 7, median: 7, percentiles: [7; 3], max: 7, stddev: 0 }
        );
        assert_eq!(Spread::of(&mut Vec::from_iter((1..=200).rev())).percentiles, [180, 190, 198]);
    }

    #[test]
    fn the_longest_durations_do_not_overflow() {
        let spread = Spread::of(&mut [i64::MAX, i64::MAX, 0, 0, 0]);
        assert_eq!(spread.total, 2 * Total::from(i64::MAX));
        assert!((spread.stddev as f64 / i64::MAX as f64 - 0.3f64.sqrt()).abs() < 1e-9);
    }

    proptest! {
        #[test]
        fn the_deviation_agrees_with_the_textbook_formula(mut durations in prop::collection::vec(0..1_000_000_000i64, 2..50)) {
            let spread = Spread::of(&mut durations);
            let textbook = rough_deviation(durations.iter().map(|&duration| (duration, 1)), durations.len() as u64, spread.total);
            prop_assert!((spread.stddev - textbook).abs() <= 1);
        }
    }
}
