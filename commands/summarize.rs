use std::process::ExitCode;

use spanwise::Result;
use spanwise::analysis::{summary, utilization};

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
    /// What a row is
    #[arg(long, value_enum, default_value = "name")]
    by: Grouping,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Grouping {
    /// Time by name
    Name,
    /// Utilization of each thread, stream, processor, channel and memory
    Track,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let run = session.open(&flags.run.inputs)?;
    let (selection, mut notes) = (flags.selection.into(), session.notes(&run)?);
    match flags.by {
        Grouping::Name => {
            let summary = session.answer(&run, &selection, "summary", summary::summarize)?;
            notes.extend(summary.note_if_empty());
            session.show(&notes);
            flags.table.print(summary, &notes)?;
        }
        Grouping::Track => {
            let utilization = session.answer(&run, &selection, "utilization", utilization::by_track)?;
            session.show(&notes);
            flags.table.print(utilization, &notes)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
