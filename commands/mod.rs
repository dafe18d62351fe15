//! The dispatcher: runs a built-in subcommand, or a `spanwise-NAME` plugin from PATH.
//! The binary and the Python package both include this module, and call [`run`].

mod activity;
mod cache;
mod completions;
mod convert;
mod critical_path;
mod diff;
mod explain;
mod flags;
#[cfg(unix)]
mod guard;
mod help;
mod history;
mod info;
mod plugins;
mod publish;
mod query;
mod record;
mod serve_static;
mod session;
mod shown_runs;
mod summarize;
mod terminal;
mod trace;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{CommandFactory, Parser, Subcommand};
use session::{GlobalFlags, Session};
use spanwise::Result;

/// Under Python, the running executable is the interpreter.
static PROGRAM: OnceLock<PathBuf> = OnceLock::new();

const WRONG_USAGE: u8 = 2;
const INPUT_OR_OUTPUT_FAILED: u8 = 3;

/// Explain, summarize, compare and export profiles of parallel and GPU programs.
#[derive(Parser)]
#[command(name = "spanwise", bin_name = "spanwise", version, arg_required_else_help = true)]
#[command(disable_help_subcommand = true, max_term_width = 110)]
#[command(after_help = "\
A RUN is a profile, a folder of them, a snapshot, or - for standard input.
Any program on PATH that is called spanwise-NAME runs as `spanwise NAME`.

Examples:
  spanwise explain trace.json.gz
  spanwise diff before.sqlite after.sqlite
  spanwise convert a.json --within 'ProfilerStep*:1' -o - | spanwise summarize - --format csv")]
struct Cli {
    /// List all subcommands, plugins included
    #[arg(long)]
    list: bool,

    #[command(flatten)]
    global: GlobalFlags,

    #[command(subcommand)]
    command: Option<Command>,
}

/// The one table of built-in subcommands. Each is a module with `Flags` and `run`.
macro_rules! subcommands {
    ($($variant:ident => $module:ident,)+) => {
        #[derive(Subcommand)]
        enum Command {
            $($variant($module::Flags),)+
            #[command(external_subcommand)]
            Plugin(Vec<OsString>),
        }

        impl Command {
            fn run(self, global: GlobalFlags) -> Result<ExitCode> {
                match self {
                    $(Command::$variant(flags) => Session::run(global, |session| $module::run(flags, session)),)+
                    Command::Plugin(words) => plugins::run(&words[0], &words[1..]),
                }
            }
        }
    };
}

subcommands! {
    Explain => explain,
    Summarize => summarize,
    Diff => diff,
    History => history,
    CriticalPath => critical_path,
    Trace => trace,
    ServeStatic => serve_static,
    Query => query,
    Publish => publish,
    Record => record,
    Convert => convert,
    Info => info,
    Cache => cache,
    Completions => completions,
    Help => help,
}

/// `words` begin with the program's name. `program` is the file that plugins run to call back.
pub fn run(program: &Path, words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = Cli::parse_from(words);
    PROGRAM.get_or_init(|| program.into());
    let outcome = match cli.command {
        _ if cli.list => help::list(),
        Some(command) => command.run(cli.global),
        None => {
            Cli::command().error(clap::error::ErrorKind::MissingSubcommand, "a subcommand is needed").exit()
        }
    };
    outcome.unwrap_or_else(|error| {
        if error.is_closed_pipe() {
            return ExitCode::SUCCESS;
        }
        terminal::error(&error);
        ExitCode::from(if error.is_usage() { WRONG_USAGE } else { INPUT_OR_OUTPUT_FAILED })
    })
}
