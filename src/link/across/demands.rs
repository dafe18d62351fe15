//! Chooses the offset of one clock, from what the clocks that are placed already demand of it.

use std::collections::BTreeSet;

use crate::median::median;
use crate::thresholds::{CLOCK_TOLERANCE_NS, LONGEST_WAKE_NS, SMALLEST_AGREED_OFFSET_NS};

#[derive(Default)]
pub struct Demands {
    /// Bounds on the offset, since no effect can come before its cause.
    pub at_least: Vec<i64>,
    pub at_most: Vec<i64>,
    /// For each meeting: the offset with which this clock's member would leave together with the others.
    pub end_gaps: Vec<i64>,
    pub meetings: usize,
    pub messages: usize,
}

/// The offset that meetings suggest.
#[derive(Clone, Copy)]
struct Estimate {
    offset: i64,
    /// Nine in ten meetings are this close to it. `None` if there are too few to tell.
    error: Option<u64>,
}

impl Estimate {
    fn of(gaps: &[i64]) -> Option<Estimate> {
        if gaps.is_empty() {
            return None;
        }
        let offset = median(&mut gaps.to_vec());
        let mut errors = Vec::from_iter(gaps.iter().map(|gap| gap.abs_diff(offset)));
        errors.sort_unstable();
        Some(Estimate { offset, error: (errors.len() >= 3).then(|| errors[errors.len() * 9 / 10]) })
    }

    /// Whether an offset is ten times as far from it as the meetings are.
    fn refutes(self, offset: i64) -> bool {
        let distance = self.offset.abs_diff(offset);
        distance >= SMALLEST_AGREED_OFFSET_NS && self.error.is_some_and(|error| error <= distance / 10)
    }
}

impl Demands {
    /// How many bounds an offset misses by more than `tolerance`.
    fn misses(&self, offset: i64, tolerance: i64) -> usize {
        let too_low = self.at_least.iter().filter(|&&least| least.saturating_sub(offset) > tolerance);
        too_low.count() + self.at_most.iter().filter(|&&most| offset.saturating_sub(most) > tolerance).count()
    }

    /// Whether an offset misses more than a few bad records could explain, which is taken to be a fifth of all.
    pub fn rule_out(&self, offset: i64, slack: i64) -> bool {
        let misses = self.misses(offset, slack);
        misses > 1 && 5 * misses > self.meetings + self.messages
    }

    /// `in_use` are the offsets of other clocks. Clocks that drift fit no offset more closely than `slack`.
    pub fn offset(&self, in_use: &BTreeSet<i64>, shares_a_host: bool, slack: i64) -> i64 {
        let estimate = Estimate::of(&self.end_gaps);
        let is_refuted = |offset| !shares_a_host && estimate.is_some_and(|it| it.refutes(offset));
        let is_possible = |offset| self.misses(offset, CLOCK_TOLERANCE_NS) == 0 && !is_refuted(offset);
        if is_possible(0) {
            return 0;
        }
        // One host has one clock, so a small miss there is a timestamp that was taken late.
        if shares_a_host && self.misses(0, LONGEST_WAKE_NS) == 0 {
            return 0;
        }
        let likeliest = self.likeliest(estimate);
        // Several ranks may well be on one clock.
        let neighbours = [in_use.range(..likeliest).next_back(), in_use.range(likeliest..).next()];
        let possible = neighbours.into_iter().flatten().copied().filter(|&offset| is_possible(offset));
        if let Some(shared) = possible.min_by_key(|offset| offset.abs_diff(likeliest)) {
            return shared;
        }
        // A few records that cannot be true move no clock.
        let mends_all = self.misses(likeliest, slack) == 0 && self.misses(0, slack) > 0;
        let mends_most = 2 * self.misses(likeliest, CLOCK_TOLERANCE_NS) < self.misses(0, CLOCK_TOLERANCE_NS);
        if is_refuted(0) || mends_all || mends_most { likeliest } else { 0 }
    }

    fn likeliest(&self, estimate: Option<Estimate>) -> i64 {
        let least = self.at_least.iter().copied().max();
        let most = self.at_most.iter().copied().min();
        match (estimate, least, most) {
            (Some(estimate), Some(least), Some(most)) if least <= most => estimate.offset.clamp(least, most),
            (Some(estimate), ..) => estimate.offset,
            // The fastest messages each way are taken to be equally fast, unless one way has no fast ones.
            (None, Some(least), Some(most)) if most.saturating_sub(least) <= 2 * LONGEST_WAKE_NS => {
                least / 2 + most / 2
            }
            (None, least, most) => least.filter(|&least| least > 0).or(most).unwrap_or(0),
        }
    }
}
