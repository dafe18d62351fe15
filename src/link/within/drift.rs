//! The least correction of a clock that keeps within bounds. This file knows nothing of spans.

/// At `time`, what is added to the clock must be at least or at most `offset`.
#[derive(Clone, Copy)]
pub struct Limit {
    pub time: i64,
    pub offset: i64,
}

#[derive(Clone, Copy, Default)]
pub struct Correction {
    /// What is added at `since`, and how much more for each nanosecond after it.
    pub offset: i64,
    pub since: i64,
    pub rate: f64,
}

impl Correction {
    pub fn at(self, time: i64) -> i64 {
        self.offset.saturating_add((time.saturating_sub(self.since) as f64 * self.rate) as i64)
    }
}

/// A clock that runs further off than this is broken, and does not drift.
const LARGEST_RATE: f64 = 0.05;
const HALVINGS: usize = 48;

/// The bounds may contradict each other by `tolerance`. An offset alone is preferred, and then the slowest drift.
pub fn fit(least: &[Limit], most: &[Limit], tolerance: i64) -> Option<Correction> {
    let since = least.iter().map(|limit| limit.time).min()?;
    let range_at = |rate: f64| {
        let left =
            |limit: &Limit| limit.offset.saturating_sub(Correction { offset: 0, since, rate }.at(limit.time));
        (least.iter().map(left).max().unwrap_or(i64::MIN), most.iter().map(left).min().unwrap_or(i64::MAX))
    };
    let room_at = |rate: f64| {
        let (low, high) = range_at(rate);
        high.saturating_sub(low)
    };
    let mut rate = 0.0;
    if room_at(rate) < -tolerance {
        // The room is concave in the rate, so its slope leads to its peak.
        let (mut slower, mut faster) = (-LARGEST_RATE, LARGEST_RATE);
        for _ in 0..HALVINGS {
            let third = (faster - slower) / 3.0;
            if room_at(slower + third) < room_at(faster - third) { slower += third } else { faster -= third }
        }
        rate = slower;
        if room_at(rate) < -tolerance {
            return None;
        }
        let mut too_slow = 0.0;
        for _ in 0..HALVINGS {
            let middle = (too_slow + rate) / 2.0;
            if room_at(middle) >= 0 { rate = middle } else { too_slow = middle }
        }
    }
    let (low, high) = range_at(rate);
    Some(Correction { offset: low.max(high.min(0)), since, rate })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_drifting_clock_is_found_to_within_the_slack_of_its_bounds(offset in -50_000_000..50_000_000i64, ppm in -20_000..20_000i32) {
            let truth = Correction { offset, since: 0, rate: f64::from(ppm) / 1e6 };
            let limits = |slack: i64| Vec::from_iter((0..100).map(|step| step * 30_000_000).map(|time| Limit { time, offset: truth.at(time) + slack }));
            let found = fit(&limits(-5000), &limits(5000), 0).unwrap();
            prop_assert!([0, 2_970_000_000].into_iter().all(|time| (found.at(time) - truth.at(time)).abs() <= 5100));
        }
    }
}
