//! Work that came in place of at least as much work that went, as a fused operator does, is no regression.

use super::footing::{Family, Footed};
use super::net::SAME_COUNT;
use super::result::{Launcher, Row};
use super::verdict::Verdict;
use crate::analysis::Total;

/// What came may take this many times as long as what went, since both are measured with noise.
const LEEWAY: f64 = 1.1;

/// Such rows and launchers keep their verdicts, and decide nothing. Nor does what went, if that was no more.
pub fn excuse(rows: &mut [Row], launchers: &mut [Launcher], sides: [&Footed; 2]) {
    let counts = |row: &Row| match sides[0].is_adjusted() {
        true => sides.map(|side| side.count(&row.key, |row| row.count)),
        false => row.ends().map(|times| times.count),
    };
    let has_gone = |row: &Row| {
        let [before, after] = counts(row);
        row.judged_delta() < 0 && before > SAME_COUNT * after
    };
    let has_come = |row: &Row| {
        let [before, after] = counts(row);
        row.judged_delta() > 0 && (after > SAME_COUNT * before || row.has_other_kernels())
    };
    for family in Family::ALL {
        let is_alone = |row: &Row| {
            Family::of(&row.key) == family
                && row.can_be_major()
                && row.launcher.is_none()
                && row.net_of_rename.is_none()
        };
        let has_grown =
            |launcher: &Launcher| family == Family::Device && launcher.after_ns > launcher.before_ns;
        let sum_of = |test: &dyn Fn(&Row) -> bool| {
            rows.iter().filter(|row| is_alone(row) && test(row)).map(Row::judged_delta).sum::<Total>()
        };
        let grown = launchers.iter().filter(|launcher| has_grown(launcher));
        let came =
            sum_of(&has_come) + grown.map(|launcher| launcher.after_ns - launcher.before_ns).sum::<Total>();
        let went = -sum_of(&has_gone);
        if came as f64 > LEEWAY * went as f64 {
            continue;
        }
        let is_even = went as f64 <= LEEWAY * came as f64;
        for launcher in launchers.iter_mut().filter(|launcher| has_grown(launcher)) {
            launcher.is_replacement = launcher.is_major && launcher.judgement.verdict == Verdict::Slower;
            launcher.is_major &= !launcher.is_replacement;
            launcher.judgement.fails_gate = false;
        }
        for row in rows.iter_mut().filter(|row| row.is_major && row.judgement.verdict.is_called()) {
            let is_its_own = |launcher: &Launcher| row.launcher.as_ref() == Some(&launcher.name);
            if is_alone(row) && (has_come(row) || is_even && has_gone(row))
                || launchers.iter().any(|launcher| launcher.is_replacement && is_its_own(launcher))
            {
                row.is_replacement = true;
                row.is_major = false;
            }
        }
    }
}
