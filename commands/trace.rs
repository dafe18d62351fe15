use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ValueEnum, ValueHint};
use spanwise::Result;
use spanwise::write::{Output, chrome};

use crate::flags::{RunFlags, SelectionFlags};
use crate::session::Session;

/// Export a run as a timeline for Perfetto and other viewers
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise trace report.sqlite -o report.json
  spanwise trace ranks/ --within 'ProfilerStep*:1' -o step.json.gz")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// Where to write; .gz and .zst are compressed, and - is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,

    /// Replace the output if it exists
    #[arg(short, long)]
    force: bool,

    /// What to write
    #[arg(long, value_enum, default_value = "chrome")]
    format: TraceFormat,

    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum TraceFormat {
    /// Chrome trace JSON
    Chrome,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let output = Output::new(&flags.output, flags.force)?;
    let run = session.open(&flags.run.inputs)?;
    output.check_is_not_among(&run.inputs)?;
    let state = run.state.select(&flags.selection.into())?;
    session.show(state.notes());
    match flags.format {
        TraceFormat::Chrome => output.stream(|out| chrome::write(&state, out))?,
    }
    Ok(ExitCode::SUCCESS)
}
