use std::process::ExitCode;

use spanwise::Result;
use spanwise::flags::{CollectiveFlags, PeakFlags, SelectionFlags, StepFlags, SummaryFlags};
use spanwise::write::write_summary;

use crate::commands::flags::{RunFlags, TableFlags};
use crate::commands::session::Session;

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise summarize trace.json.gz
  spanwise summarize report.sqlite --kind kernel --top 10
  spanwise summarize trace.json.gz --by op
  spanwise summarize ranks/ --by rank
  spanwise summarize att_output/ --dispatch 3 --by instruction
  spanwise summarize ranks/ --rank 0 --within 'ProfilerStep*:2' --format csv")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    view: SummaryFlags,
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
    let mut notes = session.notes(&run, &focus)?;
    session.show(&notes);
    let answer = run.summarize(&focus, flags.view.request(flags.peaks))?;
    let own = answer.notes_beside(&notes);
    session.show(&own);
    notes.extend(own);
    flags.table.print_with(|options, out| write_summary(answer, &notes, options, out))?;
    Ok(ExitCode::SUCCESS)
}
