//! Communication on the path, and how much of it no compute hides.

use std::collections::BTreeMap;

use super::case::Case;
use super::result::Finding;
use super::topics::{Tally, longest_first};
use crate::analysis::bound::Bound;
use crate::analysis::collectives::Computing;
use crate::link::{UNMATCHED_COLLECTIVES, UNMATCHED_MESSAGES};
use crate::meaning::title;
use crate::state::endpoints::endpoints_of;
use crate::state::{Kind, StringId};

#[derive(Default)]
pub struct Communication {
    /// By the name of the operation, which that of a generic kernel does not tell.
    pub operations: Vec<(String, i64)>,
    pub exposed: i64,
}

impl Communication {
    pub fn of(case: &Case) -> Communication {
        let mut times = BTreeMap::<&str, i64>::new();
        let mut exposed = 0;
        let mut known = BTreeMap::new();
        for piece in case.study.pieces().filter(|piece| piece.bound == Bound::Communication) {
            exposed += piece.time.length();
            let Some(found) = piece.span.filter(|_| !piece.is_gap) else { continue };
            let (part, span) = found.in_parts(case.parts());
            let (endpoints, computing) = known
                .entry(found.part)
                .or_insert_with(|| (part.facts.endpoints.sorted(), Computing::of(part)));
            exposed -= computing.beside(part, span, part.rank_of_span(span), piece.time);
            let operation = endpoints_of(endpoints, span).first().map(|endpoint| endpoint.operation);
            let operation =
                operation.filter(|&name| name != StringId::EMPTY && part.kind_of(span) == Kind::Kernel);
            *times.entry(operation.map_or(part.name_of(span), |name| part.string(name))).or_default() +=
                piece.time.length();
        }
        let operations = longest_first(times).into_iter().map(|(name, time)| (title(name, "", None), time));
        Communication { operations: operations.collect(), exposed }
    }

    /// Whether the path may be in calls that only wait for a rank, since the input does not tell for which.
    pub fn may_be_waiting(case: &Case) -> bool {
        let has_note = |code: &str| case.study.path.notes.iter().any(|note| note.code == code);
        has_note(UNMATCHED_MESSAGES.code) || has_note(UNMATCHED_COLLECTIVES.code)
    }

    pub fn finding(&self, case: &Case, tally: &Tally) -> Finding {
        const MOST_NAMED: usize = 3;
        let largest = self.operations.first().map_or(0, |&(_, time)| time);
        let named = self.operations.iter().take(MOST_NAMED).filter(|&&(_, time)| time >= largest / 20);
        let named = Vec::from_iter(named.map(|(name, time)| format!("{name} {}", case.time(*time))));
        let mut evidence =
            Vec::from_iter((!named.is_empty()).then(|| format!("Most of it: {}.", named.join(", "))));
        if case.has_tasks() {
            return Finding {
                message: format!("Messages and copies between nodes take {}.", case.amount(tally.time)),
                evidence,
                advice: "Keep dependent tasks and their data on one node, or launch more work ahead.".into(),
                next: case.commands.of("critical-path", ""),
                ..tally.finding(case, "messages")
            };
        }
        let has_note = |code: &str| case.study.path.notes.iter().any(|note| note.code == code);
        let advice = if has_note(UNMATCHED_COLLECTIVES.code)
            || has_note(UNMATCHED_MESSAGES.code) && !case.state.has_whole_job()
            || case.state.selection().ranks.is_some()
        {
            "Record every rank first: this time may be spent waiting for a slow rank that is not in the input."
        } else if has_note(UNMATCHED_MESSAGES.code) {
            "Find out first whose messages these calls wait for, which the input does not say: a slow sender may be the cause."
        } else {
            "Overlap it with compute, send fewer and larger messages, or check the links' bandwidth."
        };
        if self.exposed < tally.time / 100 * 99 {
            evidence.push(format!("Nothing computes beside it for {}.", case.amount(self.exposed)));
        }
        Finding {
            message: format!("Communication holds the run up for {}.", case.amount(tally.time)),
            evidence,
            advice: advice.into(),
            next: case.commands.summarize_by("collective"),
            ..tally.finding(case, "exposed-communication")
        }
    }
}
