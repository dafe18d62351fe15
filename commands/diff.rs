use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ValueEnum, ValueHint};
use rayon::prelude::*;
use spanwise::analysis::diff::{SortBy, UnitsPerSecond, compare};
use spanwise::state::{Note, Selection};
use spanwise::write::report::DiffReport;
use spanwise::{Error, Result};

use crate::flags::{SelectionFlags, TableFlags};
use crate::session::Session;

/// Compare runs side by side, by name
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise diff before.json after.json
  spanwise diff a.sqlite b.sqlite c.sqlite --relative --sort-by inclusive --kind range
  spanwise diff old_ranks/ new_ranks/ --format markdown")]
pub struct Flags {
    /// One run each; changes are the last less the first [default: every *.sqlite here, in name order]
    #[arg(value_name = "RUN", value_hint = ValueHint::AnyPath)]
    runs: Vec<PathBuf>,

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

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let paths = if flags.runs.is_empty() { databases_here()? } else { flags.runs };
    if paths.iter().filter(|path| path.as_os_str() == "-").count() > 1 {
        return Err(Error::usage("only one run can come from standard input"));
    }
    let units = UnitsPerSecond(flags.source_time_units_per_second);
    let mut selection = Selection::from(flags.selection);
    [selection.from, selection.to] = [selection.from, selection.to].map(|time| Some(units.count_in(time?)));

    let summarize = |path: &PathBuf| {
        let run = session.open(std::slice::from_ref(path))?;
        let summary = session
            .answer(&run, &selection, "summary", spanwise::analysis::summary::summarize)
            .map_err(|error| error.in_file(path))?;
        let notes = [session.notes(&run)?.as_slice(), summary.note_if_empty().as_slice()].concat();
        // The sides of a comparison often have the same file names.
        let located = notes.into_iter().map(|note| {
            let file =
                note.file.as_ref().filter(|_| path.is_dir()).map_or(path.clone(), |file| path.join(file));
            Note { file: Some(file.display().to_string()), ..note }
        });
        Ok(((path.display().to_string(), summary), located.collect::<Vec<_>>()))
    };
    let outcomes: Vec<Result<_>> = paths.par_iter().map(summarize).collect();
    let (sides, notes): (Vec<_>, Vec<_>) = outcomes.into_iter().collect::<Result<_>>()?;
    let notes = notes.concat();
    session.show(&notes);

    let sort_by = match flags.sort_by {
        SortKey::Delta => SortBy::Delta,
        SortKey::Inclusive => SortBy::Inclusive,
        SortKey::Exclusive => SortBy::Exclusive,
    };
    let report = DiffReport {
        diff: compare(sides, sort_by, units),
        relative: flags.relative,
        hide_counts: flags.hide_counts,
    };
    flags.table.print(report, &notes)?;
    Ok(ExitCode::SUCCESS)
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
