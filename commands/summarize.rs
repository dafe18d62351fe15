use std::process::ExitCode;

use spanwise::Result;
use spanwise::analysis::rows::Grouping;
use spanwise::analysis::{kernel, ranks, summary, utilization};
use spanwise::write::report::{KernelReport, ListReport, SummaryReport};

use crate::flags::{CollectiveFlags, RunFlags, SelectionFlags, StepFlags, TableFlags};
use crate::session::Session;

/// Beyond this many steps, a summary lists only outliers.
const MOST_STEPS: usize = 100;

/// Show where the time went
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise summarize trace.json.gz
  spanwise summarize report.sqlite --kind kernel --top 10
  spanwise summarize ranks/ --by rank
  spanwise summarize att_output/ --dispatch 3 --by instruction
  spanwise summarize ranks/ --rank 0 --within 'ProfilerStep*:2' --format csv")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,
    /// What a row is
    #[arg(long, value_enum, default_value = "name")]
    by: By,
    #[command(flatten)]
    step: StepFlags,
    #[command(flatten)]
    collectives: CollectiveFlags,
    #[command(flatten)]
    table: TableFlags,
    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum By {
    /// Time by name, with GPUs, steps and counters
    Name,
    /// Time by kind of span
    Kind,
    /// The call tree
    Stack,
    /// The spread between ranks, and the straggler
    Rank,
    /// Utilization of each thread, stream, processor, channel and memory
    Track,
    /// Busy and idle time of each GPU
    Device,
    /// Each step, and whether it is an outlier
    Step,
    /// Minimum, mean and peak of each counter
    Counter,
    /// For a thread trace: every instruction
    Instruction,
    /// For a thread trace: every source line
    Source,
    /// For a thread trace: every wave
    Wave,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let run = session.open(&flags.run.inputs)?;
    let selection = flags.selection.into();
    let mut notes = session.notes(&run)?;
    let table = flags.table;
    session.show(&notes);
    let summarize = |grouping, most_steps| {
        let options = summary::Options { grouping, step: flags.step.step, most_steps };
        session.answer(&run, &selection, &format!("summary {options:?}"), |state| {
            summary::summarize(state, &options)
        })
    };
    let profile = || session.answer(&run, &selection, "kernel", kernel::profile);
    match flags.by {
        By::Name if run.state.is_thread_trace() => {
            table.print(KernelReport::overview(profile()?, summarize(Grouping::Name, MOST_STEPS)?), &notes)
        }
        By::Instruction => table.print(KernelReport::by_instruction(profile()?), &notes),
        By::Source => table.print(KernelReport::by_source(profile()?), &notes),
        By::Wave => table.print(KernelReport::by_wave(profile()?), &notes),
        By::Name | By::Kind | By::Stack => {
            let grouping = match flags.by {
                By::Kind => Grouping::Kind,
                By::Stack => Grouping::Stack,
                _ => Grouping::Name,
            };
            let summary = summarize(grouping, MOST_STEPS)?;
            session.show(&summary.notes());
            notes.extend(summary.notes());
            table.print(SummaryReport { summary, grouping, notes: &notes }, &notes)
        }
        By::Rank => {
            let collectives = &flags.collectives.collective;
            let question = format!("ranks {collectives:?}");
            table.print(
                session.answer(&run, &selection, &question, |state| ranks::by_rank(state, collectives))?,
                &notes,
            )
        }
        By::Track => {
            table.print(session.answer(&run, &selection, "utilization", utilization::by_track)?, &notes)
        }
        By::Device => table.print(ListReport::of_devices(summarize(Grouping::Name, MOST_STEPS)?), &notes),
        By::Step => table.print(ListReport::of_steps(summarize(Grouping::Name, usize::MAX)?), &notes),
        By::Counter => table.print(ListReport::of_counters(summarize(Grouping::Name, MOST_STEPS)?), &notes),
    }?;
    Ok(ExitCode::SUCCESS)
}
