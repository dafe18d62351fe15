use std::ffi::OsString;
use std::process::ExitCode;

use clap::CommandFactory;
use spanwise::Result;
use spanwise::write::table::for_terminal;

use crate::flags::print_line;
use crate::plugins;
use crate::session::Session;

/// Show the help of a subcommand or plugin
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise help diff
  spanwise help cache list")]
pub struct Flags {
    /// The subcommand
    name: Vec<OsString>,
}

pub fn run(flags: Flags, _: &Session) -> Result<ExitCode> {
    let mut root = crate::Cli::command();
    root.build();
    let mut command = &root;
    for (depth, name) in flags.name.iter().enumerate() {
        match command.find_subcommand(name) {
            Some(built_in) => command = built_in,
            None if depth == 0 => {
                return plugins::run(name, &[&flags.name[1..], &["--help".into()]].concat());
            }
            None => break,
        }
    }
    command.clone().print_long_help()?;
    Ok(ExitCode::SUCCESS)
}

/// `spanwise --list`.
pub fn list() -> Result<ExitCode> {
    let root = crate::Cli::command();
    let about = |command: &clap::Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    let built_in = root.get_subcommands().map(|command| (command.get_name().to_owned(), about(command)));
    let external = plugins::all().into_iter().filter(|(name, _)| root.find_subcommand(name).is_none());
    let lines = built_in.chain(external.map(|(name, path)| (name, path.display().to_string())));
    let lines: Vec<String> = lines
        .map(|(name, about)| format!("    {:<15} {}", for_terminal(&name), for_terminal(&about)))
        .collect();
    print_line(format!("Installed commands:\n{}", lines.join("\n")))?;
    Ok(ExitCode::SUCCESS)
}
