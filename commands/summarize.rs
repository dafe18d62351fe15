use std::process::ExitCode;

use spanwise::Result;
use spanwise::ops::{SummarizeBy, SummaryOrder, SummaryRequest};
use spanwise::write::write_summary;

use crate::flags::{CollectiveFlags, PeakFlags, RunFlags, SelectionFlags, StepFlags, TableFlags};
use crate::session::Session;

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
    /// What a row is
    #[arg(long, value_enum, default_value = "name")]
    by: SummarizeBy,
    /// What orders the rows [default: the view's own order]
    #[arg(long, value_enum)]
    sort: Option<SummaryOrder>,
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
    let answer =
        run.summarize(&focus, SummaryRequest { by: flags.by, order: flags.sort, peaks: flags.peaks.into() })?;
    let mut own = answer.notes();
    own.retain(|note| notes.iter().all(|known| known.code != note.code));
    session.show(&own);
    notes.extend(own);
    flags.table.print_with(|options, out| write_summary(answer, &notes, options, out))?;
    Ok(ExitCode::SUCCESS)
}
