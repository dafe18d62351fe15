//! What a task runtime recorded of the steps of a path: their operations, and where in the source they come from.

use rustc_hash::FxHashMap;

use super::result::{CriticalPath, Origin, Step};
use crate::link::tasks::OperationTree;
use crate::state::tasking::LaunchIndex;
use crate::state::{Locator, Part};

/// Gives each step and each line its origin.
pub fn add_origins(path: &mut CriticalPath, parts: &[Part]) {
    if path.steps.is_empty() && path.lines.is_empty() || !parts.iter().any(|part| part.tasking.has_tasks()) {
        return;
    }
    let locator = Locator::of(parts);
    let operations = OperationTree::of(parts);
    let launches = Vec::from_iter(parts.iter().map(|part| LaunchIndex::of(&part.tasking)));
    let mut numbers = FxHashMap::<&str, u32>::default();
    let mut origin_of = |step: &Step| {
        let found = locator.find(path.span_of(step)?)?;
        let (part, span) = found.in_parts(parts);
        // A call works for the operation of the task that made it.
        let mut rows = part.spans.lineage(span).filter_map(|span| launches[found.part.index()].row(span));
        let operation = rows.find_map(|row| part.tasking.launches.row(row).known_operation());
        let provenance = operation.map_or("", |operation| operations.get(operation).provenance);
        let [from, to] = [step.start_ns, step.end_ns].map(|time| part.local_time(time));
        // A step in which nothing ran is part of a wait, and any other may be what followed one.
        let wait = part.waits.of(span).find(|wait| wait.start < to && from <= wait.end);
        let backtrace = wait.map_or("", |wait| part.string(wait.backtrace));
        let [provenance, backtrace] = [provenance, backtrace].map(|text| {
            let next = numbers.len() as u32;
            (!text.is_empty()).then(|| *numbers.entry(text).or_insert(next))
        });
        Some(Origin { operation, provenance, backtrace })
    };
    let steps = path.steps.iter().chain(path.lines.iter().map(|line| &line.longest));
    let origins = steps.map(|step| origin_of(step).unwrap_or_default()).collect();
    let mut texts = Vec::from_iter(numbers);
    texts.sort_unstable_by_key(|&(_, number)| number);
    path.origin_texts = texts.into_iter().map(|(text, _)| text.into()).collect();
    path.origins = origins;
}
