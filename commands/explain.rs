use std::process::ExitCode;

use spanwise::Result;
use spanwise::flags::{CollectiveFlags, PeakFlags, SelectionFlags, StepFlags};
use spanwise::ops::ExplainRequest;

use crate::commands::flags::{RunFlags, TableFlags};
use crate::commands::session::Session;

/// Say what bounds a run, and what to do about it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise explain trace.json.gz
  spanwise explain ranks/ --step iteration
  spanwise explain report.sqlite --from 12s --format json")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    peaks: PeakFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let run = session.open(&flags.run.inputs)?;
    let focus = flags.selection.focus(flags.collectives.vocabulary(flags.step.step));
    let request = ExplainRequest::new(&flags.run.inputs, session.dispatch(), flags.peaks.into());
    let explanation = run.explain(&focus, &request)?;
    let notes = [session.notes(&run, &focus)?, explanation.notes.clone()].concat();
    session.show(&notes);
    flags.table.print(explanation, &notes)?;
    Ok(ExitCode::SUCCESS)
}
