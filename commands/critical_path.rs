use std::process::ExitCode;

use spanwise::Result;
use spanwise::flags::{CollectiveFlags, PathFlags, SelectionFlags};
use spanwise::write::path_detail;

use crate::commands::flags::{RunFlags, TableFlags};
use crate::commands::session::Session;

/// Show what a run was waiting for, and what speeding one thing up would gain
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise critical-path trace.json.gz --within 'ProfilerStep*:1'
  spanwise critical-path prof_*.gz --what-if solve=0.5
  spanwise critical-path prof_*.gz --to-span solve:3
  spanwise critical-path rank*.sqlite --collective barrier")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    path: PathFlags,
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
    let path = run.critical_path(&focus, &flags.path.request(path_detail(&flags.table.options())))?;
    let notes = [session.notes(&run, &focus)?, path.notes.clone()].concat();
    session.show(&notes);
    flags.table.print(path, &notes)?;
    Ok(ExitCode::SUCCESS)
}
