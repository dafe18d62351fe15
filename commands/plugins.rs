//! Plugins: any executable on PATH that is called `spanwise-NAME`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use clap::CommandFactory;
use spanwise::{Error, Result};

const PREFIX: &str = "spanwise-";

/// By name. Of equal names, the one earlier on PATH wins.
pub fn all() -> BTreeMap<String, PathBuf> {
    let mut found = BTreeMap::new();
    let folders = std::env::var_os("PATH").unwrap_or_default();
    for entry in
        std::env::split_paths(&folders).filter_map(|folder| folder.read_dir().ok()).flatten().flatten()
    {
        let file_name = entry.file_name();
        let name = file_name
            .to_str()
            .and_then(|name| name.strip_prefix(PREFIX)?.strip_suffix(std::env::consts::EXE_SUFFIX));
        if let Some(name) = name.filter(|name| !name.is_empty() && is_executable(&entry.path())) {
            found.entry(name.to_owned()).or_insert_with(|| entry.path());
        }
    }
    found
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    path.is_file()
}

pub fn run(name: &OsStr, arguments: &[OsString]) -> Result<ExitCode> {
    let name = name.to_string_lossy();
    let plugins = all();
    let path = plugins.get(&*name).ok_or_else(|| no_such_command(&name, plugins.keys()))?;
    let mut command = Command::new(path);
    command.args(arguments).envs(crate::commands::PROGRAM.get().map(|program| ("SPANWISE", program)));
    hand_over(command)
        .map_err(|error| Error::new(format!("cannot run the plugin: {}", Error::from(error))).in_file(path))
}

/// The plugin replaces this process, so streams, signals and the exit code are simply its own.
#[cfg(unix)]
fn hand_over(mut command: Command) -> std::io::Result<ExitCode> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
fn hand_over(mut command: Command) -> std::io::Result<ExitCode> {
    std::process::exit(command.status()?.code().unwrap_or(1))
}

fn no_such_command<'a>(name: &str, plugins: impl Iterator<Item = &'a String>) -> Error {
    let root = crate::commands::Cli::command();
    let known = root.get_subcommands().map(|command| command.get_name().to_owned()).chain(plugins.cloned());
    let nearest = known
        .map(|known| (strsim::jaro_winkler(name, &known), known))
        .max_by(|(a, _), (b, _)| a.total_cmp(b));
    Error::usage(format!("no such command: `{name}`")).help(match nearest {
        _ if Path::new(name).exists() => format!("to read that file, try `spanwise summarize {name}`"),
        Some((likeness, nearest)) if likeness > 0.8 => {
            format!("did you mean `{nearest}`? `spanwise --list` shows all commands")
        }
        _ => "`spanwise --list` shows all commands".into(),
    })
}
