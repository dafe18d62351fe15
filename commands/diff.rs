use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueHint;
use spanwise::flags::{DiffFlags, SelectionFlags};
use spanwise::ops::Side;
use spanwise::write::{self, Format, Output};
use spanwise::{Error, Result};

use crate::commands::flags::TableFlags;
use crate::commands::session::Session;

/// Compare runs, tell a regression from noise, and say why
#[derive(clap::Args)]
#[command(mut_arg("paired", |paired| paired.requires("base")))]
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

    #[command(flatten)]
    comparison: DiffFlags,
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

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let sides = sides(flags.runs, [flags.base, flags.head])?;
    let request = flags.comparison.request(flags.selection)?;
    let inputs = Vec::from_iter(sides.iter().flat_map(|side| side.paths.clone()));
    let files = flags.files.outputs(&inputs)?;
    let (diff, notes) = session.with_sampler(|sampler| sampler.diff(&sides, &request))?;
    session.show(&notes);
    let report = flags.comparison.report(&diff, &request);
    for (format, output) in files {
        let options = write::Options { format, width: None, ..flags.table.options() };
        output.stream(|out| write::report(report, &notes, &options, out))?;
    }
    // A reader that stops early, as `head` does, must not turn a failed gate into a pass.
    flags
        .table
        .print(report, &notes)
        .or_else(|error| if error.is_closed_pipe() { Ok(()) } else { Err(error) })?;
    let Some((code, complaint)) = flags.comparison.objection_to(&diff) else { return Ok(ExitCode::SUCCESS) };
    crate::commands::terminal::gate(&complaint);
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
