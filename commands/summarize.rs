use std::process::ExitCode;

use spanwise::Result;

use crate::flags::{RunFlags, SelectionFlags, TableFlags};
use crate::session::Session;

/// Show where the time went, by name
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise summarize trace.json.gz
  spanwise summarize report.sqlite --kind kernel --top 10
  spanwise summarize ranks/ --rank 0 --within 'ProfilerStep*:2' --format csv")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let run = session.open(&flags.run.inputs)?;
    let summary = session.summary(&run, &flags.selection.into())?;
    let notes = [run.state.notes(), summary.note_if_empty().as_slice()].concat();
    session.show(&notes);
    flags.table.print(summary, &notes)?;
    Ok(ExitCode::SUCCESS)
}
