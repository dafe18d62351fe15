//! A task runtime's own work, and tasks that are too short for it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::case::Case;
use super::result::Finding;
use super::topics::{Tally, longest_first};
use crate::analysis::exclusive::ExclusiveTime;
use crate::median::median;
use crate::state::{Kind, Role, one_by_one};
use crate::units::count;

/// With fewer tasks, the runtime's time is that of starting up, and not a cost of each.
const FEWEST_TASKS: usize = 200;

pub fn runtime(case: &Case, tally: &Tally) -> Finding {
    let mut evidence = vec![case.leading("Most of it", &tally.names())];
    let longest = tally.finding(case, "runtime-overhead");
    let longest_call = tally.example().map(|span| case.parts()[span.part].spans.duration(span.span));
    if let Some(time) =
        longest_call.filter(|&time| case.has_start_up() && (tally.time / 4..=tally.time).contains(&time))
    {
        evidence.push(format!(
            "One call alone takes {}, which may be a cost of starting up; --from leaves that out.",
            case.time(time)
        ));
    }
    Finding {
        message: format!(
            "The runtime's own work, and the queues behind it, take {}.",
            case.amount(tally.time)
        ),
        evidence,
        advice: "Use fewer and larger tasks, index launches and tracing, or more utility processors.".into(),
        next: case.commands.of("critical-path", ""),
        ..longest
    }
}

/// `runtime` is the finding on the runtime's work. Larger tasks can save that time and no other.
pub fn short_tasks(case: &Case, runtime: &Finding) -> Option<Finding> {
    let mut exclusive = ExclusiveTime::default();
    let mut lengths = Vec::new();
    let mut by_name = BTreeMap::<&str, i64>::new();
    let mut overhead = 0i64;
    for part in one_by_one(case.parts()) {
        let mut kernel_times = FxHashMap::default();
        kernel_times.extend(part.launched_work().map(|(task, kernel)| (task, part.spans.duration(kernel))));
        for track in part.tracks.ids() {
            let spans = part.tracks.spans(track).zip(exclusive.of_track(part, track));
            for (span, &own) in spans.filter(|&(span, _)| case.includes(part, span)) {
                if part.role_of(span) == Role::Runtime && !part.meaning_of(span).is_profiling {
                    overhead = overhead.saturating_add(own);
                } else if part.kind_of(span) == Kind::Task {
                    lengths
                        .push(part.spans.duration(span).max(kernel_times.get(&span).copied().unwrap_or(0)));
                    *by_name.entry(part.name_of(span)).or_default() += 1;
                }
            }
        }
    }
    let each = overhead / lengths.len().max(1) as i64;
    let usual = median(&mut lengths);
    let commonest = longest_first(by_name).into_iter().take(3);
    let finding = Finding {
        code: "short-tasks".into(),
        message: format!(
            "Tasks are too short for their overhead: the typical one of {} runs for {}, and the runtime works {} for each.",
            count(lengths.len() as u64),
            case.time(usual),
            case.time(each)
        ),
        names: commonest.map(|(name, _)| name.into()).collect(),
        assumption: "if larger tasks saved the runtime's work".into(),
        evidence: Vec::new(),
        advice: "Give each task more work, by partitioning into fewer pieces or by fusing tasks.".into(),
        next: case.commands.of("summarize", " --kind task"),
        ..runtime.clone()
    };
    (lengths.len() >= FEWEST_TASKS && usual < each).then(|| finding.perhaps_without_gain())
}
