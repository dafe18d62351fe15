use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::CommandFactory;
use clap_mangen::roff::{Roff, roman};
use spanwise::write::for_terminal;
use spanwise::{Error, Result};

use crate::commands::flags::print_line;
use crate::commands::plugins;
use crate::commands::session::Session;

/// Show the help of a subcommand or plugin
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  spanwise help diff
  spanwise help cache list")]
pub struct Flags {
    /// The subcommand
    name: Vec<OsString>,

    /// Write a man page for each subcommand into this folder, for `cargo xtask man`
    #[arg(long, value_name = "DIR", hide = true)]
    man_pages: Option<PathBuf>,
}

pub fn run(flags: Flags, _: &Session) -> Result<ExitCode> {
    let mut root = crate::commands::Cli::command();
    root.build();
    if let Some(folder) = flags.man_pages {
        write_man_pages(&root, &folder).map_err(|error| Error::from(error).in_file(folder))?;
        return Ok(ExitCode::SUCCESS);
    }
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

fn write_man_pages(command: &clap::Command, folder: &Path) -> std::io::Result<()> {
    let source = concat!("spanwise ", env!("CARGO_PKG_VERSION"));
    let man = clap_mangen::Man::new(command.clone().after_help(None)).source(source);
    let mut page = Vec::new();
    man.render(&mut page)?;
    // Left to clap_mangen, the examples would run together as one paragraph.
    let closing = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let (notes, examples) = closing.split_once("Examples:\n").unwrap_or((&closing, ""));
    for (title, filling, text) in [("NOTES", "fi", notes), ("EXAMPLES", "nf", examples)] {
        if !text.trim().is_empty() {
            let mut section = Roff::new();
            section.control("SH", [title]).control(filling, []).text([roman(text.trim_end())]);
            page.extend(section.to_roff().bytes());
        }
    }
    std::fs::write(folder.join(man.get_filename()), page)?;
    command.get_subcommands().try_for_each(|subcommand| write_man_pages(subcommand, folder))
}

/// `spanwise --list`.
pub fn list() -> Result<ExitCode> {
    let root = crate::commands::Cli::command();
    let about = |command: &clap::Command| command.get_about().map(ToString::to_string).unwrap_or_default();
    let shown = root.get_subcommands().filter(|command| !command.is_hide_set());
    let built_in = shown.map(|command| (command.get_name().to_owned(), about(command)));
    let external = plugins::all().into_iter().filter(|(name, _)| root.find_subcommand(name).is_none());
    let lines = built_in.chain(external.map(|(name, path)| (name, path.display().to_string())));
    let lines: Vec<String> = lines
        .map(|(name, about)| format!("    {:<15} {}", for_terminal(&name), for_terminal(&about)))
        .collect();
    print_line(format!("Installed commands:\n{}", lines.join("\n")))?;
    Ok(ExitCode::SUCCESS)
}
