use std::process::ExitCode;

use spanwise::Result;
use spanwise::flags::{CollectiveFlags, SelectionFlags};
use spanwise::ops::Severity;

use crate::commands::flags::{RunFlags, TableFlags};
use crate::commands::session::Session;

/// Show what a run holds: ranks, devices, sizes, and every note from reading it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise info ranks/
  spanwise info run.spw --format json")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let run = session.open(&flags.run.inputs)?;
    let focus = flags.selection.focus(flags.collectives.vocabulary(None));
    let info = run.info(&focus)?;
    let notes = session.notes(&run, &focus)?;
    session.show_from(Severity::Detail, &notes);
    flags.table.print(info, &notes)?;
    Ok(ExitCode::SUCCESS)
}
