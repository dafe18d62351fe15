//! The sentence that a comparison opens with.

use super::DiffReport;
use super::findings::{Decider, deciding};
use crate::analysis::Total;
use crate::analysis::bound::Bound;
use crate::analysis::diff::{Side, Verdict};
use crate::units::signed_percent;

/// `None` if there is no verdict, and for thread traces, which have lines of their own.
pub fn sentence(report: &DiffReport) -> Option<String> {
    if !report.has_verdicts() || report.is_of_kernels() {
        return None;
    }
    let diff = report.diff;
    let sides = [&diff.runs[0], &diff.runs[diff.runs.len() - 1]];
    let gpu_time = |side: usize| diff.rows.iter().map(|row| row.ends()[side].exclusive_ns).sum::<Total>();
    let (subject, [before, after]) = match report.is_of_gpu_time() {
        true if report.is_of_host_operations() => ("The operations' time", [0, 1].map(gpu_time)),
        true => ("GPU time", [0, 1].map(gpu_time)),
        false => ("The run", sides.map(|side| side.duration_ns)),
    };
    let change = if before > 0 {
        format!(" ({})", signed_percent(after as f64 / before as f64 - 1.0))
    } else {
        String::new()
    };
    let whole =
        format!("{subject} goes from {} to {}{change}", diff.unit.time(before), diff.unit.time(after));
    let called =
        deciding(report).filter(|(_, judgement)| judgement.verdict.is_called()).map(|(decider, _)| decider);
    let largest = match called.max_by_key(|decider| decider.delta().abs()) {
        Some(decider) => format!(
            "the largest sure change is in {} ({}{}){}",
            decider.title(),
            diff.unit.change(decider.delta()),
            if matches!(decider, Decider::Row(row) if row.adjusted.is_some()) { " as judged" } else { "" },
            unsure_cause(report, decider, after - before).unwrap_or_default()
        ),
        None if diff.rows.iter().any(|row| row.judgement.verdict.is_called()) => {
            "no row that decides the verdict has surely changed".into()
        }
        None => "no row has surely changed".into(),
    };
    Some(match bounds(sides) {
        Some(bounds) => format!("{whole}, {largest}, and {bounds}."),
        None => format!("{whole}, and {largest}."),
    })
}

/// Work that could account for a change in a row that may only wait, but that has too few calls to be sure.
fn unsure_cause(report: &DiffReport, decider: Decider, growth: Total) -> Option<String> {
    if !matches!(decider, Decider::Row(row) if row.may_decide) {
        return None;
    }
    let unsure = report
        .diff
        .rows
        .iter()
        .filter(|row| row.can_be_major() && row.judgement.verdict == Verdict::Inconclusive);
    let fitting = unsure.filter(|row| row.judged_delta() as f64 / growth as f64 >= 0.5);
    let cause = Decider::Row(fitting.max_by_key(|row| row.judged_delta().abs())?);
    Some(format!(
        ", which may only wait for {} ({}, inconclusive)",
        cause.title(),
        report.diff.unit.change(cause.delta())
    ))
}

fn bounds(sides: [&Side; 2]) -> Option<String> {
    let [before, after] = [sides[0].bound?, sides[1].bound?];
    let [share_before, share_after] = sides.map(|side| 100.0 * side.bound_share.unwrap_or(0.0));
    let name = |bound: Bound| match bound {
        Bound::Device => "the device",
        Bound::Copy => "copies",
        Bound::Communication => "communication",
        Bound::Host => "the host",
        Bound::Input => "input",
        Bound::Runtime => "the runtime",
        Bound::Unknown => "unknown",
    };
    Some(if before == Bound::Unknown || after == Bound::Unknown {
        "it is unknown whether the bound moved".into()
    } else if before == after {
        format!("the bound is still {}", name(after))
    } else {
        format!(
            "the bound moves from {} ({share_before:.0}%) to {} ({share_after:.0}%)",
            name(before),
            name(after)
        )
    })
}
