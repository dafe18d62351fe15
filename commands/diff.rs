use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ValueEnum, ValueHint};
use spanwise::ops::{DiffOptions, DiffRequest, Gate, Sampling, Side, SortBy, UnitsPerSecond, Verdict};
use spanwise::write::{self, DiffReport, Format, Output};
use spanwise::{Error, Result};

use crate::comparing::{By, RowFlags, parse_share};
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
  spanwise diff --base runs/base --head runs/head --normalize --markdown diff.md --json diff.json
  spanwise diff h100.json mi300.json --by op
  spanwise diff old_ranks/ new_ranks/ --per 'ProfilerStep*' --critical-path
  spanwise diff a.sqlite b.sqlite c.sqlite --relative --sort-by inclusive --kind range")]
pub struct Flags {
    /// One run each, or a folder of repeats; changes are the last less the first [default: every *.sqlite here, in name order]
    #[arg(value_name = "RUN", value_hint = ValueHint::AnyPath, conflicts_with_all = ["base", "head"])]
    runs: Vec<PathBuf>,

    /// Repeats of the old program: one run each, or a folder of them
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

    /// The Nth run of --head was recorded right after the Nth of --base [default: if `record --against` made them]
    #[arg(long, requires = "base")]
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

    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    files: FileFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
struct FileFlags {
    /// Also write the result as Markdown to this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    markdown: Option<PathBuf>,

    /// Also write the result as JSON to this file
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    json: Option<PathBuf>,

    /// Replace those files if they exist
    #[arg(short, long)]
    force: bool,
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

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let sides = sides(flags.runs, [flags.base, flags.head])?;
    if flags.critical_path && flags.rows.by != By::Name {
        return Err(Error::usage("--critical-path compares by name only"));
    }
    let inputs = Vec::from_iter(sides.iter().flat_map(|side| side.paths.clone()));
    let files = flags.files.outputs(&inputs)?;
    let sort_by = match flags.sort_by {
        SortKey::Delta => SortBy::Delta,
        SortKey::Inclusive => SortBy::Inclusive,
        SortKey::Exclusive => SortBy::Exclusive,
    };
    let request = DiffRequest {
        focus: flags.selection.focus(flags.collectives.vocabulary(flags.step.step)),
        sampling: Sampling { has_path: flags.critical_path, wants_bound: true, ..flags.rows.sampling() },
        options: DiffOptions {
            sort_by,
            units: UnitsPerSecond(flags.source_time_units_per_second),
            gate: Gate { fail_above: flags.fail_above, min_share: flags.min_share },
            normalize: flags.rows.normalize,
            is_paired: flags.paired,
        },
    };
    let (diff, notes) = session.with_sampler(|sampler| sampler.diff(&sides, &request))?;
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
    let report = DiffReport::new(&diff, &request);
    let report = DiffReport { relative: flags.relative, hide_counts: flags.hide_counts, ..report };
    for (format, output) in files {
        let options = write::Options { format, width: None, ..flags.table.options() };
        output.stream(|out| write::report(report, &notes, &options, out))?;
    }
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

impl FileFlags {
    fn outputs(&self, inputs: &[PathBuf]) -> Result<Vec<(Format, Output)>> {
        if self.markdown.is_some() && self.markdown == self.json {
            return Err(Error::usage("--markdown and --json name the same file"));
        }
        let mut outputs = Vec::new();
        for (format, path) in [(Format::Markdown, &self.markdown), (Format::Json, &self.json)] {
            let Some(path) = path else { continue };
            let output = Output::new(path, self.force)?;
            output.check_is_not_among(inputs)?;
            outputs.push((format, output));
        }
        Ok(outputs)
    }
}

fn sides(runs: Vec<PathBuf>, repeats: [Vec<PathBuf>; 2]) -> Result<Vec<Side>> {
    let sides: Vec<Side> = match (runs.is_empty(), repeats[0].is_empty()) {
        (true, false) => repeats.map(|paths| Side { paths, expects_repeats: true }).into(),
        (has_none, _) => {
            let runs = if has_none { databases_here()? } else { runs };
            runs.into_iter().map(|run| Side { paths: vec![run], expects_repeats: false }).collect()
        }
    };
    if sides.iter().flat_map(|side| &side.paths).filter(|path| path.as_os_str() == "-").count() > 1 {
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
