use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ValueEnum, ValueHint};
use spanwise::ops::{self, Compared, DiffRequest, Gate, Grouping, Sampling, SortBy, UnitsPerSecond, Verdict};
use spanwise::write::DiffReport;
use spanwise::{Error, Result};

use crate::flags::{CollectiveFlags, SelectionFlags, StepFlags, TableFlags};
use crate::session::Session;

const GATE_FAILED: u8 = 1;
const GATE_UNDECIDED: u8 = 4;

/// Compare runs, tell a regression from noise, and say why
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise diff before.json after.json
  spanwise diff --base main/*.json --head branch/*.json --fail-above 5% --format markdown
  spanwise diff old_ranks/ new_ranks/ --per 'ProfilerStep*' --critical-path
  spanwise diff a.sqlite b.sqlite c.sqlite --relative --sort-by inclusive --kind range")]
pub struct Flags {
    /// One run each; changes are the last less the first [default: every *.sqlite here, in name order]
    #[arg(value_name = "RUN", value_hint = ValueHint::AnyPath, conflicts_with_all = ["base", "head"])]
    runs: Vec<PathBuf>,

    /// Repeats of the old program, one run each
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "head", value_hint = ValueHint::AnyPath)]
    base: Vec<PathBuf>,

    /// Repeats of the new program
    #[arg(long, value_name = "RUN", num_args = 1.., requires = "base", value_hint = ValueHint::AnyPath)]
    head: Vec<PathBuf>,

    /// Exit with 1 if the run or a row is slower by more than this with confidence, and with 4 if not comparable
    #[arg(long, value_name = "PERCENT", value_parser = parse_share)]
    fail_above: Option<f64>,

    /// Exit with 4 if the verdict is inconclusive, or the runs are not comparable
    #[arg(long)]
    fail_inconclusive: bool,

    /// Rows with less of the selected time do not count for the overall verdict or the gate
    #[arg(long, value_name = "PERCENT", value_parser = parse_share, default_value = "1%")]
    min_share: f64,

    /// What a row is
    #[arg(long, value_enum, default_value = "name")]
    by: By,

    /// Divide by the number of spans of this name, for captures of different length
    #[arg(long, value_name = "NAME")]
    per: Option<String>,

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

    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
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

#[derive(Clone, Copy, ValueEnum)]
enum By {
    /// For thread traces, by instruction
    #[value(alias = "instruction")]
    Name,
    /// For thread traces, by class of instruction
    Kind,
    Rank,
    Stack,
    /// For thread traces only
    Source,
}

/// A bare 0.05 could mean 5% or 0.05%, so it is refused.
fn parse_share(text: &str) -> Result<f64, &'static str> {
    let number = text
        .trim_end_matches('%')
        .trim()
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite() && *number >= 0.0);
    let number = number.filter(|&number| text.ends_with('%') || number >= 1.0 || number == 0.0);
    number.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 5% or 0.5%")
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let sides = sides(flags.runs, [flags.base, flags.head])?;

    let grouping = match flags.by {
        By::Name => Grouping::Name,
        _ if flags.critical_path => return Err(Error::usage("--critical-path compares by name only")),
        By::Kind => Grouping::Kind,
        By::Rank => Grouping::Rank,
        By::Stack => Grouping::Stack,
        By::Source => Grouping::Name,
    };
    let sort_by = match flags.sort_by {
        SortKey::Delta => SortBy::Delta,
        SortKey::Inclusive => SortBy::Inclusive,
        SortKey::Exclusive => SortBy::Exclusive,
    };
    let request = DiffRequest {
        focus: flags.selection.focus(flags.collectives.vocabulary(flags.step.step)),
        sampling: Sampling {
            grouping,
            by_source: matches!(flags.by, By::Source),
            per: flags.per,
            has_path: flags.critical_path,
        },
        sort_by,
        units: UnitsPerSecond(flags.source_time_units_per_second),
        gate: Gate { fail_above: flags.fail_above, min_share: flags.min_share },
    };
    let Compared { diff, notes } =
        ops::diff(&sides, &request, session.latency_limit(), session.progress(), |inputs| {
            session.open(inputs)
        })?;
    session.show(&notes);
    let has_gate = flags.fail_above.is_some() || flags.fail_inconclusive;
    let (code, complaint) = match (diff.verdict, &diff.reason) {
        (_, Some(reason)) if has_gate => (GATE_UNDECIDED, Some(format!("not comparable: {reason}"))),
        _ if diff.fails_gate => (GATE_FAILED, Some("slower than --fail-above allows".into())),
        (Verdict::Inconclusive, _) if flags.fail_inconclusive => {
            (GATE_UNDECIDED, Some("inconclusive; more runs of each side would help".into()))
        }
        _ => (0, None),
    };
    let Flags { relative, hide_counts, .. } = flags;
    let report = DiffReport {
        diff,
        relative,
        hide_counts,
        sort_by,
        has_stacks: grouping == Grouping::Stack,
        per: request.sampling.per,
    };
    // A reader that stops early, as `head` does, must not turn a failed gate into a pass.
    flags
        .table
        .print(report, &notes)
        .or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
    if let Some(complaint) = complaint {
        crate::terminal::gate(&complaint);
    }
    Ok(code.into())
}

/// The runs of each side.
fn sides(runs: Vec<PathBuf>, repeats: [Vec<PathBuf>; 2]) -> Result<Vec<Vec<PathBuf>>> {
    let sides: Vec<Vec<PathBuf>> = match (runs.is_empty(), repeats[0].is_empty()) {
        (true, false) => repeats.into(),
        (has_none, _) => {
            (if has_none { databases_here()? } else { runs }).into_iter().map(|run| vec![run]).collect()
        }
    };
    if sides.iter().flatten().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Error::usage("only one run can come from standard input"));
    }
    Ok(sides)
}

fn databases_here() -> Result<Vec<PathBuf>> {
    let names = std::fs::read_dir(".")?.flatten().map(|entry| PathBuf::from(entry.file_name()));
    let is_hidden = |name: &PathBuf| name.as_os_str().as_encoded_bytes().starts_with(b".");
    let mut found: Vec<_> = names
        .filter(|name| name.extension().is_some_and(|end| end == "sqlite") && !is_hidden(name))
        .collect();
    found.sort();
    if found.is_empty() {
        return Err(Error::usage("no runs were named, and this folder has no *.sqlite files")
            .help("try `spanwise diff BEFORE AFTER`"));
    }
    Ok(found)
}
