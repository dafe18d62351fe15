use std::path::PathBuf;
use std::process::ExitCode;

use clap::{ValueEnum, ValueHint};
use spanwise::Result;
use spanwise::analysis::kernel;
use spanwise::analysis::path::{Options, critical_path};
use spanwise::write::{Output, OutputFolder, chrome, legacy, parquet};

use crate::flags::{CollectiveFlags, RunFlags, SelectionFlags};
use crate::session::Session;

/// Export a run as a timeline for Perfetto and other viewers
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise trace report.sqlite -o report.json
  spanwise trace ranks/ --within 'ProfilerStep*:1' -o step.json.gz
  spanwise trace prof_*.gz --format legion-legacy -o legion_prof")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// Where to write; .gz and .zst are compressed, and - is standard output
    /// [default: -, or the folder legion_prof for legion-legacy]
    #[arg(short, long, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    output: Option<PathBuf>,

    /// Replace the output if it exists
    #[arg(short, long)]
    force: bool,

    /// What to write
    #[arg(long, value_enum, default_value = "chrome")]
    format: TraceFormat,

    /// Add the critical path
    #[arg(long)]
    critical_path: bool,

    #[command(flatten)]
    collectives: CollectiveFlags,

    #[command(flatten)]
    selection: SelectionFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum TraceFormat {
    /// Chrome trace JSON
    Chrome,
    /// The data files of legion_prof's legacy viewer, in a folder
    LegionLegacy,
    /// One Parquet dataset for each table, partitioned by rank, in a folder
    Parquet,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let selection = flags.selection.into();
    let open = || -> Result<_> {
        let run = session.open(&flags.run.inputs)?;
        session.show(&session.notes(&run)?);
        let state = run.state.select(&selection)?;
        let options = Options { collectives: flags.collectives.collective.clone(), ..Options::default() };
        let path = flags.critical_path.then(|| critical_path(&state, &options)).transpose()?;
        path.as_ref().inspect(|path| session.show(&path.notes));
        Ok((state, path, run.inputs))
    };
    match flags.format {
        TraceFormat::Chrome => {
            let output = Output::new(&flags.output.unwrap_or("-".into()), flags.force)?;
            let (mut state, mut path, inputs) = open()?;
            output.check_is_not_among(&inputs)?;
            if state.is_thread_trace() {
                path.iter_mut()
                    .for_each(|path| path.scale_steps(kernel::nanos_per_cycle(&state).unwrap_or(1.0)));
                let note;
                (state, note) = kernel::as_timeline(&state)?;
                session.show(note.as_slice());
            }
            output.stream(|out| chrome::write(&state, path.as_ref(), out))?;
        }
        TraceFormat::Parquet => {
            let output = OutputFolder::new(&flags.output.unwrap_or("-".into()), flags.force)?;
            let (state, _, inputs) = open()?;
            output.write(&inputs, |folder| parquet::write(&state, folder))?;
        }
        TraceFormat::LegionLegacy => {
            let output = OutputFolder::new(&flags.output.unwrap_or("legion_prof".into()), flags.force)?;
            let (state, path, inputs) = open()?;
            output.write(&inputs, |folder| legacy::write(&state, path.as_ref(), folder))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
