use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::ValueHint;
use spanwise::flags::SelectionFlags;
use spanwise::ops::{Shard, Share};
use spanwise::write::Output;
use spanwise::{Error, Result};

use crate::commands::flags::{RunFlags, print_line};
use crate::commands::session::Session;

/// Turn profiles into one snapshot, which opens without parsing
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise convert ranks/ -o run.spw
  spanwise convert report.sqlite
  mpirun -n 16 spanwise convert --shard auto ranks/
  spanwise convert a.json --within 'ProfilerStep*:1' -o - | spanwise summarize - --format csv")]
pub struct Flags {
    #[command(flatten)]
    run: RunFlags,

    /// Where to write; - is standard output [default: fill the cache and print the snapshot's path]
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    output: Option<PathBuf>,

    /// Replace the output if it exists
    #[arg(short, long)]
    force: bool,

    /// What `history` and `diff` are to call the run, such as a commit
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,

    /// Put only a share of the files into the cache: that of process I of N, from 0, or `auto` under mpirun or srun
    #[arg(long, value_name = "auto|I/N", conflicts_with_all = ["output", "label", "SelectionFlags"])]
    shard: Option<Shard>,

    #[command(flatten)]
    selection: SelectionFlags,
}

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    if let Some(shard @ Shard { index, count }) = flags.shard {
        let Share { converted, ready, total, notes } = session.convert_share(&flags.run.inputs, shard)?;
        session.show(&notes);
        session.say(&format!(
            "shard {index}/{count}: {converted} converted and {ready} cached before, of {total} in all"
        ));
        return Ok(ExitCode::SUCCESS);
    }
    let output = flags.output.map(|path| Output::new(&path, flags.force)).transpose()?;
    if matches!(output, Some(Output::Stdout)) && std::io::stdout().is_terminal() {
        return Err(Error::usage("a snapshot is binary, and standard output is a terminal")
            .help("pipe it, or name a file with -o"));
    }
    let run = session.open(&flags.run.inputs)?;
    let focus = flags.selection.into();
    let selected = run.select_to_save(&focus)?.stamped(flags.label, None);
    session.show(&run.notes_to_save(&focus)?);
    match output {
        Some(output) => {
            output.check_is_not_among(&run.inputs)?;
            output.seekable(|file| selected.save(file))?;
        }
        None => print_line(run.cached_snapshot(&selected)?.as_os_str().as_encoded_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}
