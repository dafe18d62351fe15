use std::process::ExitCode;

use clap::CommandFactory;
use clap_complete::Shell;
use spanwise::Result;

use crate::commands::flags::print_line;
use crate::commands::session::Session;

/// Print a script that completes spanwise's commands in a shell
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(spanwise completions bash)
  spanwise completions fish > ~/.config/fish/completions/spanwise.fish")]
pub struct Flags {
    /// The shell that the script is for
    shell: Shell,
}

pub fn run(flags: Flags, _: &Session) -> Result<ExitCode> {
    // The generator panics if a write fails, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(flags.shell, &mut crate::commands::Cli::command(), "spanwise", &mut script);
    print_line(script.trim_ascii_end())?;
    Ok(ExitCode::SUCCESS)
}
