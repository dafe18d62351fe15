//! What `diff` and `history` ask of many runs.

use std::num::NonZeroU64;

use clap::{Args, ValueEnum};

use super::hints::{CollectiveFlags, StepFlags};
use super::rows::{By, RowFlags, parse_share};
use super::selection::SelectionFlags;
use crate::ops::{
    Diff, DiffOptions, DiffRequest, Gate, HistoryOptions, HistoryRequest, Sampling, SortBy, UnitsPerSecond,
    Verdict,
};
use crate::write::DiffReport;
use crate::{Error, Result};

const GATE_FAILED: u8 = 1;
const GATE_UNDECIDED: u8 = 4;

#[derive(Args)]
pub struct DiffFlags {
    /// Exit with 1 if the run or a row is slower by more than this with confidence, and with 4 if not comparable
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    fail_above: Option<f64>,

    /// Exit with 4 if the verdict is inconclusive, or the runs are not comparable
    #[arg(long)]
    fail_inconclusive: bool,

    /// Rows with less of the selected time do not count for the overall verdict or the gate
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "1%")]
    min_share: f64,

    /// The Nth run of --head was recorded right after the Nth of --base [default: if `record --against` made them]
    #[arg(long)]
    paired: bool,

    #[command(flatten)]
    rows: RowFlags,

    /// Also compare the critical paths, to see which changes cost wall time
    #[arg(long)]
    critical_path: bool,

    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,

    /// In text and Markdown, show the times of later runs as differences from the first
    #[arg(long)]
    relative: bool,

    /// Order the rows, largest first
    #[arg(long, value_enum, value_name = "KEY", default_value = "delta")]
    sort_by: SortKey,

    /// In text and Markdown, leave out the counts
    #[arg(long)]
    hide_counts: bool,

    /// For databases whose times are not nanoseconds: how many of their units make a second
    #[arg(long, value_name = "N", default_value = "1000000000")]
    source_time_units_per_second: NonZeroU64,
}

#[derive(Clone, Copy, ValueEnum)]
enum SortKey {
    /// The size of the change in exclusive time
    Delta,
    /// Inclusive time in the first run that has the name
    Inclusive,
    /// Exclusive time in the first run that has the name
    Exclusive,
}

impl DiffFlags {
    pub fn request(&self, selection: SelectionFlags) -> Result<DiffRequest> {
        if self.critical_path && self.rows.by != By::Name {
            return Err(Error::usage("--critical-path compares by name only"));
        }
        let sort_by = match self.sort_by {
            SortKey::Delta => SortBy::Delta,
            SortKey::Inclusive => SortBy::Inclusive,
            SortKey::Exclusive => SortBy::Exclusive,
        };
        Ok(DiffRequest {
            focus: selection.focus(self.collectives.clone().vocabulary(self.step.step.clone())),
            sampling: Sampling { has_path: self.critical_path, wants_bound: true, ..self.rows.sampling() },
            options: DiffOptions {
                sort_by,
                units: UnitsPerSecond(self.source_time_units_per_second),
                gate: Gate { fail_above: self.fail_above, min_share: self.min_share },
                normalize: self.rows.normalize,
                is_paired: self.paired,
            },
        })
    }

    pub fn report<'a>(&self, diff: &'a Diff, request: &'a DiffRequest) -> DiffReport<'a> {
        DiffReport {
            relative: self.relative,
            hide_counts: self.hide_counts,
            ..DiffReport::new(diff, request)
        }
    }

    /// The exit code and its reason, if the gate does not let the comparison pass.
    pub fn objection_to(&self, diff: &Diff) -> Option<(u8, String)> {
        let has_gate = self.fail_above.is_some() || self.fail_inconclusive;
        match (diff.verdict, &diff.reason) {
            (_, Some(reason)) if has_gate => Some((GATE_UNDECIDED, format!("not comparable: {reason}"))),
            _ if diff.fails_gate => Some((GATE_FAILED, "slower than --fail-above allows".into())),
            (Verdict::Inconclusive, _) if self.fail_inconclusive => {
                Some((GATE_UNDECIDED, "inconclusive; more runs of each side would help".into()))
            }
            _ => None,
        }
    }
}

#[derive(Args)]
pub struct HistoryFlags {
    /// Names that never have this much of the selected time are not looked at
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "1%")]
    min_share: f64,

    /// Smaller changes are not reported
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "3%")]
    min_change: f64,

    #[command(flatten)]
    rows: RowFlags,
    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
}

impl HistoryFlags {
    pub fn request(self, selection: SelectionFlags) -> HistoryRequest {
        HistoryRequest {
            focus: selection.focus(self.collectives.vocabulary(self.step.step)),
            sampling: self.rows.sampling(),
            options: HistoryOptions {
                min_share: self.min_share,
                min_change: self.min_change,
                normalize: self.rows.normalize,
            },
        }
    }
}
