//! Ranks that wait long for each other, although no one rank's work accounts for it.

use super::case::{Case, share};
use super::result::Finding;
use super::topics::longest_first;
use crate::analysis::ranks::Ranks;
use crate::link::UNMATCHED_MESSAGES;

/// The ranks of a balanced program wait less than this percentage of its time. It is a judgement.
const LEAST_PERCENT: i64 = 10;

/// It has no gain, since nothing tells how the work could be shared otherwise.
pub fn finding(case: &Case, ranks: &Ranks) -> Option<Finding> {
    const MOST_NAMED: usize = 4;
    let waited: i128 = ranks.rows.iter().map(|rank| i128::from(rank.waiting_ns)).sum();
    let time_ns = waited.checked_div(ranks.rows.len() as i128)? as i64;
    if case.has_tasks() || time_ns == 0 || time_ns / LEAST_PERCENT < case.length() / 100 {
        return None;
    }
    let mut late = longest_first(ranks.rows.iter().map(|rank| (rank.rank, rank.waited_for_ns)));
    let longest = late[0].1;
    let whole = late.iter().fold(0i64, |sum, &(_, time)| sum.saturating_add(time));
    late.retain(|&(_, time)| time >= longest / 2);
    let named =
        late.iter().take(MOST_NAMED).map(|&(rank, time)| format!("rank {rank} ({})", share(time, whole)));
    let evidence = match late.len() == ranks.rows.len() {
        true => "Each rank is last at times, so the work varies from step to step, or the machine is noisy."
            .into(),
        false => format!("They wait most for {}.", Vec::from_iter(named).join(", ")),
    };
    let advice = match case.study.path.notes.iter().any(|note| note.code == UNMATCHED_MESSAGES.code) {
        true => {
            "A late rank may itself have waited for a message whose sender is unknown, so check that before you move work."
        }
        false => "Record again to see whether the same ranks come last. If they do, give them less work.",
    };
    Some(Finding {
        code: "imbalance".into(),
        message: format!("The ranks wait for each other for {} on average.", case.amount(time_ns)),
        time_ns,
        ranks: late.iter().map(|&(rank, _)| rank).collect(),
        start_ns: case.window().from,
        end_ns: case.window().to,
        evidence: vec![evidence],
        advice: advice.into(),
        next: case.commands.summarize_by("rank"),
        ..Finding::default()
    })
}
