//! A comparison, as plain data.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::thread_traces::CodeChanges;
use super::verdict::{Gate, Interval, Judgement, Verdict};
use crate::analysis::Total;
use crate::analysis::bound::Bound;
use crate::analysis::origins::UNLAUNCHED;
use crate::analysis::path::Reason;
use crate::analysis::rows::Key;
use crate::state::{Kind, Note};
use crate::units::Unit;

#[derive(Debug, Serialize)]
pub struct Diff {
    pub verdict: Verdict,
    /// Why the runs are not comparable.
    pub reason: Option<String>,
    pub fails_gate: bool,
    pub is_from_single_runs: bool,
    pub gate: Gate,
    pub unit: Unit,
    pub runs: Vec<Side>,
    /// For thread traces this is of the latency per wave.
    pub duration: Judgement,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code_changes: Option<CodeChanges>,
    /// A critical path lacked dependencies, so what is not on it may still have cost time.
    #[serde(skip)]
    pub path_lacks_dependencies: bool,
    pub renames: Vec<Rename>,
    /// What the duration's verdict rests on, if that is not its total.
    pub adjusted_duration: Option<Box<Adjusted>>,
    /// If the runs have different numbers of steps: with how many each is judged.
    pub judged_steps: Option<usize>,
    /// The share by which the rows move together, if they do.
    pub common_shift: Option<f64>,
    pub is_normalized: bool,
    pub is_paired: bool,
    pub launchers: Vec<Launcher>,
    #[serde(skip)]
    pub notes: Vec<Note>,
    /// A report may have fewer, so it writes them itself.
    #[serde(skip)]
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
    pub similarity: f64,
}

/// Times are means over the side's runs.
#[derive(Debug, Serialize)]
pub struct Side {
    pub name: String,
    pub run_count: usize,
    pub unit: Unit,
    /// From the first start to the last end.
    pub duration_ns: Total,
    /// For thread traces: the kernel's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// For thread traces: the waves of all the side's runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waves: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latency_per_wave_ns: Option<Total>,
    /// The critical path, by reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<BTreeMap<Reason, Total>>,
    pub label: Option<String>,
    /// These four are of its first run.
    pub rank_count: u64,
    pub bound: Option<Bound>,
    pub bound_share: Option<f64>,
    pub step_count: Option<usize>,
}

/// A change with equally many steps on both sides, against the common shift, or net of other device work.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Adjusted {
    pub delta_ns: Total,
    pub change: Option<f64>,
    pub interval: Option<Interval>,
}

/// An operator or a range that launches other device work than it did.
#[derive(Debug, Serialize)]
pub struct Launcher {
    pub name: String,
    pub before_ns: Total,
    pub after_ns: Total,
    /// The rows that have that time, the longest first.
    pub names_before: Vec<String>,
    pub names_after: Vec<String>,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub is_major: bool,
    pub is_replacement: bool,
}

impl Launcher {
    /// The name for the work that came and went under no common launcher.
    pub const ELSEWHERE: &str = "(other work that came or went)";
}

#[derive(Debug, Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub key: Key,
    pub status: Status,
    /// One for each side; `None` where the name does not occur.
    pub runs: Vec<Option<Times>>,
    /// The last side less the first.
    pub delta_inclusive_ns: Total,
    pub delta_exclusive_ns: Total,
    /// The exclusive change in two parts: more calls at the old speed, and the rest.
    pub delta_from_count_ns: Total,
    pub delta_from_speed_ns: Total,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delta_on_path_ns: Option<Total>,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// It has enough of the time to count for the whole comparison.
    pub is_major: bool,
    /// Its time is that of something else, so it decides nothing.
    pub is_waiting: bool,
    /// For either half of a likely rename: the exclusive time of the old name, and of the new.
    #[serde(skip)]
    pub renamed: Option<[Total; 2]>,
    /// The change between those two, if that is what is judged, and not their launcher's.
    #[serde(skip)]
    pub net_of_rename: Option<Total>,
    /// It waits, but may be the cause of that itself, as communication can.
    #[serde(skip)]
    pub may_decide: bool,
    /// What its verdict rests on, if that is not its total.
    pub adjusted: Option<Box<Adjusted>>,
    /// The one of the comparison's `launchers` whose verdict it has.
    pub launcher: Option<String>,
    /// It came in place of at least as much other work, or went for as much, so it decides nothing.
    pub is_replacement: bool,
    /// Its verdict is on the rank that has most of it.
    pub is_uneven: bool,
    #[serde(flatten)]
    pub kernels: Option<Box<Kernels>>,
}

/// For GPU time by operator, class or module: those of the first side and of the last, the longest first.
#[derive(Debug, Default, Serialize)]
pub struct Kernels {
    pub kernels_before: Vec<String>,
    pub kernels_after: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Both,
    /// Not in the first side.
    Added,
    /// In the first side and not in the last.
    Removed,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Times {
    /// A mean need not be whole.
    #[serde(serialize_with = "whole_if_possible")]
    pub count: f64,
    pub inclusive_ns: Total,
    pub exclusive_ns: Total,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_path_ns: Option<Total>,
    /// An instruction's line on this side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u64>,
}

fn whole_if_possible<S: Serializer>(number: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 {
        serializer.serialize_u64(*number as u64)
    } else {
        serializer.serialize_f64(*number)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum SortBy {
    #[default]
    Delta,
    Inclusive,
    Exclusive,
}

impl Row {
    pub(super) fn new(key: Key, runs: Vec<Option<Times>>) -> Row {
        let first = runs[0];
        let last = runs[runs.len() - 1];
        let status = match (first, last) {
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
            _ => Status::Both,
        };
        let has_path = runs.iter().flatten().any(|times| times.on_path_ns.is_some());
        let first = first.unwrap_or_default();
        let last = last.unwrap_or_default();
        let delta_exclusive_ns = last.exclusive_ns - first.exclusive_ns;
        let delta_from_count_ns = match status {
            Status::Both if first.count > 0.0 => {
                (first.exclusive_ns as f64 * (last.count - first.count) / first.count).round() as Total
            }
            _ => delta_exclusive_ns,
        };
        Row {
            key,
            status,
            runs,
            delta_inclusive_ns: last.inclusive_ns - first.inclusive_ns,
            delta_exclusive_ns,
            delta_from_count_ns,
            delta_from_speed_ns: delta_exclusive_ns - delta_from_count_ns,
            delta_on_path_ns: has_path.then(|| last.on_path_ns.unwrap_or(0) - first.on_path_ns.unwrap_or(0)),
            ..Row::default()
        }
    }

    pub fn can_be_major(&self) -> bool {
        // Work without a launch is what an earlier step left in the queue.
        !self.is_waiting
            && !matches!(self.key.kind, Some(Kind::Instance | Kind::Wave))
            && self.key.name != UNLAUNCHED
    }

    pub fn has_other_kernels(&self) -> bool {
        self.kernels.as_deref().is_some_and(|Kernels { kernels_before: before, kernels_after: after }| {
            before.len() != after.len() || before.iter().any(|name| !after.contains(name))
        })
    }

    /// Of the first side and the last.
    pub fn ends(&self) -> [Times; 2] {
        [self.runs[0], self.runs[self.runs.len() - 1]].map(Option::unwrap_or_default)
    }

    /// The change that its verdict is on.
    pub fn judged_delta(&self) -> Total {
        self.adjusted
            .as_ref()
            .map(|adjusted| adjusted.delta_ns)
            .or(self.net_of_rename)
            .unwrap_or(self.delta_exclusive_ns)
    }

    pub(super) fn weight(&self, sort_by: SortBy) -> Total {
        let earliest = self.runs.iter().flatten().next().copied().unwrap_or_default();
        match sort_by {
            SortBy::Inclusive => earliest.inclusive_ns,
            // One run has no changes to sort by.
            SortBy::Delta if self.runs.len() > 1 => {
                let adjusted = self.adjusted.as_ref().filter(|_| self.launcher.is_none());
                adjusted.map_or(self.delta_exclusive_ns, |adjusted| adjusted.delta_ns).abs()
            }
            SortBy::Delta | SortBy::Exclusive => earliest.exclusive_ns,
        }
    }
}
