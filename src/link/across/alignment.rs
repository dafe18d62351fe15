//! Lines up two ranks' series of collectives. Their captures need not begin at the same one, and their clocks need not
//! agree. In the right pairing, one offset makes each pair overlap, and the ends differ by a steady amount.

use std::cmp::Reverse;

use super::party::Party;
use crate::median::median;
use crate::thresholds::CLOCK_TOLERANCE_NS;

/// Pairings are compared on this many calls.
const SAMPLE: usize = 128;

/// The time in which all members so far were inside a collective, and when the first of them went on.
#[derive(Clone, Copy)]
pub struct Overlap {
    pub from: i64,
    pub to: i64,
}

impl Overlap {
    pub fn of(party: &Party, offset: i64) -> Overlap {
        Overlap { from: party.posted.saturating_add(offset), to: party.completed.saturating_add(offset) }
    }

    pub fn with(self, other: Overlap) -> Overlap {
        Overlap { from: self.from.max(other.from), to: self.to.min(other.to) }
    }

    pub fn exists(self) -> bool {
        self.from <= self.to.saturating_add(CLOCK_TOLERANCE_NS)
    }

    pub fn shifted(self, by: i64) -> Overlap {
        Overlap { from: self.from.saturating_add(by), to: self.to.saturating_add(by) }
    }
}

#[derive(Clone, Copy)]
pub struct Alignment {
    /// The position in the reference of the series' first call.
    pub shift: isize,
    pub pair_count: usize,
    /// The typical gap between the ends of a pair, and how far gaps are from that.
    pub gap: i64,
    pub spread: i64,
    /// What has to be added to the series' times for nearly all pairs to overlap. `None` if nothing will do.
    pub offset: Option<i64>,
    /// They overlap as they are, and end together.
    pub is_on_one_clock: bool,
}

/// Each position in `series` with its position in a reference of `length`.
pub fn pairs(
    length: usize,
    series: usize,
    shift: isize,
) -> impl ExactSizeIterator<Item = (usize, usize)> + Clone {
    let first = shift.min(0).unsigned_abs();
    let end = length.saturating_add_signed(-shift).min(series);
    (first..end).map(move |own| (own, own.wrapping_add_signed(shift)))
}

/// The mean time from one call to the next, if there are several.
pub fn period(series: &[Overlap]) -> Option<i64> {
    series.last()?.to.saturating_sub(series[0].to).checked_div(series.len() as i64 - 1)
}

/// How much the times between calls vary. Two series whose gaps vary far less than this cannot be unrelated.
pub fn irregularity(series: &[Overlap]) -> i64 {
    let intervals =
        series.iter().zip(&series[1..]).take(SAMPLE).map(|(call, next)| next.to.saturating_sub(call.to));
    let (_, spread) = typical(intervals.collect());
    spread
}

/// The median, and the median distance from it.
fn typical(mut values: Vec<i64>) -> (i64, i64) {
    let middle = median(&mut values);
    for value in &mut values {
        *value = value.saturating_sub(middle).saturating_abs();
    }
    (middle, median(&mut values))
}

impl Alignment {
    pub fn at(reference: &[Overlap], series: &[Overlap], shift: isize) -> Alignment {
        let all = pairs(reference.len(), series.len(), shift);
        let pair_count = all.len();
        let sample = all
            .step_by(pair_count.div_ceil(SAMPLE).max(1))
            .map(|(own, other)| (series[own], reference[other]));
        let sample = Vec::from_iter(sample);
        let (gap, spread) =
            typical(sample.iter().map(|(own, other)| other.to.saturating_sub(own.to)).collect());
        let fits = |&offset: &i64| {
            let overlapping = sample.iter().filter(|(own, other)| own.shifted(offset).with(*other).exists());
            pair_count > 0 && 10 * overlapping.count() >= 9 * sample.len()
        };
        let least = sample.iter().map(|(own, other)| other.from.saturating_sub(own.to)).max().unwrap_or(0);
        let most = sample.iter().map(|(own, other)| other.to.saturating_sub(own.from)).min().unwrap_or(0);
        let offset = [0, gap, gap.max(least).min(most)].into_iter().find(fits);
        let ends_together = period(reference).is_none_or(|period| gap.saturating_abs() <= period / 10);
        Alignment {
            shift,
            pair_count,
            gap,
            spread,
            offset,
            is_on_one_clock: offset == Some(0) && ends_together,
        }
    }

    /// The most plausible one. It has no `offset` if none is possible.
    pub fn best(reference: &[Overlap], series: &[Overlap]) -> Alignment {
        let shorter = reference.len().min(series.len());
        let spare = reference.len() as isize - series.len() as isize;
        let position = |series: &[Overlap], time: i64| series.partition_point(|call| call.to < time) as isize;
        let nearest_in_time = position(reference, series[0].from) - position(series, reference[0].from);
        let mut shifts = vec![0, spare, nearest_in_time];
        let at = |shift| Alignment::at(reference, series, shift);
        if let Some(plain) =
            shifts.iter().map(|&shift| at(shift)).find(|it| it.is_on_one_clock && it.pair_count == shorter)
        {
            return plain;
        }
        shifts.extend((1..=3).flat_map(|by| [by, -by, nearest_in_time + by, nearest_in_time - by]));
        let mut candidates = Vec::from_iter(shifts.into_iter().map(at));
        let in_order = candidates[0];
        candidates.retain(|it| {
            it.offset.is_some() && (2 * it.pair_count >= shorter || it.is_on_one_clock && it.pair_count > 3)
        });
        // Steps are about equally long, so a wrong pairing of a few calls can look steady by chance.
        let enough_calls = shorter.clamp(4, 8);
        let least_spread =
            candidates.iter().filter(|it| it.pair_count >= enough_calls).map(|it| it.spread).min();
        /// A pairing whose gaps vary this many times as much as another's is the wrong one. It is a judgement.
        const CLEARLY_WORSE: i64 = 4;
        candidates.retain(|it| least_spread.is_none_or(|least| it.spread / CLEARLY_WORSE <= least));
        // One that needs no offset is best, then one with more pairs, and then one with a smaller offset.
        let rank = |it: &Alignment| (!it.is_on_one_clock, Reverse(it.pair_count), it.gap.unsigned_abs());
        candidates.into_iter().min_by_key(rank).unwrap_or(in_order)
    }
}
