//! Runs a program under a profiler. `profiler` has the table of those, `plan` lists the runs, `program` watches over
//! the process, and `recording` turns what is left into snapshots.

#[cfg(unix)]
mod legion;
#[cfg(unix)]
mod mxnet;
#[cfg(unix)]
mod nsys;
#[cfg(unix)]
mod plan;
#[cfg(unix)]
mod profiler;
#[cfg(unix)]
mod program;
#[cfg(unix)]
mod python;
#[cfg(unix)]
mod recording;
#[cfg(unix)]
mod torch;

use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ValueEnum, ValueHint};
#[cfg(unix)]
pub use recording::run;
use spanwise::ops::parse_time;

const DEFAULT_OUTPUT: &str = "run.spw";

/// Run a program under a profiler, and convert what it recorded
#[derive(clap::Args)]
#[command(after_help = "\
The program's streams, signals and exit code pass through. After a crash, what was written is still converted.

Examples:
  spanwise record --with torch -o run.spw -- python train.py
  spanwise record --with torch --skip-steps 100 --steps 10 -- torchrun --nproc-per-node 2 train.py
  spanwise record --with nsys -o run.spw -- python train.py
  spanwise record --with mxnet --profile imperative,memory -- python train.py
  spanwise record --with legion -- mpirun -n 2 ./program -ll:cpu 4
  spanwise record --with nsys --repeat 5 -o base/ -- ./program
  spanwise record --with nsys --against './old --size 9' -o runs/ -- ./new --size 9")]
pub struct Flags {
    /// The profiler
    #[arg(long, value_enum, value_name = "TOOL")]
    with: Tool,

    /// The snapshot to write, or a folder for it
    #[arg(short, long, value_name = "FILE", value_hint = ValueHint::AnyPath, default_value = DEFAULT_OUTPUT)]
    output: PathBuf,

    /// Replace the output if it exists
    #[arg(short, long)]
    force: bool,

    /// What to record. PyTorch: shapes, sync, memory, stacks [default: shapes,sync].
    /// MXNet: symbolic, imperative, api, memory [default: all].
    /// nsys: cuda, nvtx, osrt, mpi [default: all but mpi]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    profile: Vec<String>,

    /// For PyTorch: record at most N steps of the optimizer, or `all`; the program then runs on [default: 50]
    #[arg(long, value_name = "N|all", value_parser = parse_steps)]
    steps: Option<Steps>,

    /// For PyTorch: let N steps pass before recording
    #[arg(long, value_name = "N")]
    skip_steps: Option<u64>,

    /// For nsys: the MPI library to trace, such as openmpi or mpich; it adds mpi to --profile
    #[arg(long, value_name = "NAME")]
    mpi_impl: Option<String>,

    /// For nsys: pass an option on to `nsys profile`, as in --nsys-option=--cuda-graph-trace=node; may be repeated
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    nsys_option: Vec<OsString>,

    /// Run N times for `diff --base`, into run-1.spw, run-2.spw and so on; stop at the first failure
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: Option<u16>,

    /// Run this old program and the new one in turns, into DIR/base and DIR/head, 5 times each or as --repeat says
    #[arg(long, value_name = "COMMAND")]
    against: Option<String>,

    /// What `history` and `diff` are to call the runs, such as a commit
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,

    /// The same for the runs of --against
    #[arg(long, value_name = "TEXT", requires = "against")]
    base_label: Option<String>,

    /// For MXNet in Python: how often the trace is written; a killed run loses that much [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = parse_period)]
    dump_period: Option<Duration>,

    /// The program and its arguments
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// A bare number is seconds, as in MXNet's own settings.
fn parse_period(text: &str) -> Result<Duration, &'static str> {
    let nanos =
        parse_time(text).or_else(|| parse_time(&format!("{text}s"))).filter(|&nanos| nanos >= 1_000_000);
    nanos
        .map(|nanos| Duration::from_nanos(nanos.unsigned_abs()))
        .ok_or("expected a time of 1ms or more, such as 2s")
}

#[derive(Clone, Copy)]
pub enum Steps {
    AtMost(NonZeroU64),
    All,
}

fn parse_steps(text: &str) -> Result<Steps, &'static str> {
    match text {
        "all" => Ok(Steps::All),
        _ => text.parse().map(Steps::AtMost).map_err(|_| "expected a number of steps, 1 or more, or `all`"),
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Tool {
    /// PyTorch's own profiler, in an unchanged script
    Torch,
    /// MXNet's own profiler
    Mxnet,
    /// Nsight Systems, which must be on PATH
    Nsys,
    /// Legion Prof, in a Legion or Legate program
    Legion,
}

#[cfg(not(unix))]
pub fn run(_: Flags, _: &crate::commands::session::Session) -> spanwise::Result<std::process::ExitCode> {
    Err(spanwise::Error::usage("`record` needs Unix")
        .help("run the profiler by hand, then `spanwise convert`"))
}
