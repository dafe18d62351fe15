//! Finds what should decide in place of a row that waits longer, or less, while no sum of work has changed.

use super::judge::{Judge, with_verdict};
use super::result::Row;
use super::verdict::{Standard, Verdict};

impl Judge<'_> {
    /// Communication or a loader is itself the cause, if the run's length changed with it and no row of work accounts for that.
    pub fn promote_causes(&self, rows: &mut [Row], growth: f64, standard: Standard) {
        let [slower, faster] = [Verdict::Slower, Verdict::Faster].map(|verdict| {
            let called = rows.iter().filter(|row| row.can_be_major() && row.judgement.verdict == verdict);
            called.map(|row| row.judged_delta() as f64).sum::<f64>()
        });
        let rank_count = self.footed[1].runs.samples[0].rank_count.max(1) as f64;
        let is_unexplained = |row: &Row| {
            let on_a_rank = row.judged_delta() as f64 / rank_count;
            row.may_decide
                && row.judgement.verdict.is_called()
                && (growth - if on_a_rank > 0.0 { slower } else { faster }) / on_a_rank >= 0.5
                && self.is_large(row.ends().map(|times| times.exclusive_ns as f64))
        };
        if !rows.iter().any(is_unexplained) || self.promote_uneven_work(rows, growth, standard) {
            return;
        }
        for row in rows.iter_mut().filter(|row| is_unexplained(row)) {
            row.is_waiting = false;
            row.is_major = true;
        }
    }

    /// Work that has moved to one rank makes the others wait, though its sum is the same. Returns whether there is any.
    fn promote_uneven_work(&self, rows: &mut [Row], growth: f64, standard: Standard) -> bool {
        let mut is_found = false;
        for row in rows.iter_mut().filter(|row| row.is_major && row.launcher.is_none()) {
            let busiest = self.evidence(
                self.footed.map(|side| side.measured_part(&row.key, |row| row.on_busiest_rank.into())),
            );
            let judgement = standard.judge(&busiest);
            let is_other = judgement.verdict.is_called() && judgement.verdict != row.judgement.verdict;
            if is_other && busiest.delta() / growth >= 0.5 {
                (row.judgement, row.adjusted) = with_verdict(row.judgement, judgement, busiest.delta());
                row.is_uneven = true;
                is_found = true;
            }
        }
        is_found
    }
}
