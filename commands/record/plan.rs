//! Which programs run, in which order, and where their snapshots go.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use spanwise::ops::{Repeat, numbered_snapshot};
use spanwise::{Error, Result};

use super::profiler::in_file;
use super::{DEFAULT_OUTPUT, Flags, program};
use crate::commands::terminal;

const DEFAULT_TURNS: u16 = 5;

#[derive(Clone)]
pub struct Turn {
    pub command: Vec<OsString>,
    pub path: PathBuf,
    pub label: Option<String>,
    pub repeat: Option<Repeat>,
}

/// It makes the folders that they need.
pub fn turns(flags: &Flags) -> Result<Vec<Turn>> {
    if flags.output == Path::new("-") {
        return Err(Error::usage("standard output is the program's").help("name a file with -o"));
    }
    let programs = programs(flags)?;
    let Some(count) = flags.repeat.or(flags.against.as_ref().map(|_| DEFAULT_TURNS)).map(u32::from) else {
        return Ok(programs);
    };
    let series = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as i64);
    let round = |number: u32| {
        let repeat = Some(Repeat { series, number });
        programs.iter().map(move |turn| Turn { path: numbered(&turn.path, number), repeat, ..turn.clone() })
    };
    Ok((1..=count).flat_map(round).collect())
}

/// The base comes first.
fn programs(flags: &Flags) -> Result<Vec<Turn>> {
    let command = runnable(flags.command.clone())?;
    let turn =
        |command, path, label: &Option<String>| Turn { command, path, label: label.clone(), repeat: None };
    let inside = |folder: &Path| {
        fs::create_dir_all(folder).map_err(in_file(folder)).map(|()| folder.join(DEFAULT_OUTPUT))
    };
    let output = flags.output.as_path();
    let Some(against) = &flags.against else {
        let is_folder = output.is_dir() || output.as_os_str().as_encoded_bytes().ends_with(b"/");
        return Ok(vec![turn(
            command,
            if is_folder { inside(output)? } else { output.into() },
            &flags.label,
        )]);
    };
    let old = runnable(words_of(against)?)?;
    let folder = if output == Path::new(DEFAULT_OUTPUT) { Path::new("") } else { output };
    Ok(vec![
        turn(old, inside(&folder.join("base"))?, &flags.base_label),
        turn(command, inside(&folder.join("head"))?, &flags.label),
    ])
}

/// A plain command runs without a shell, as the other program does, so that the two are recorded alike.
fn words_of(command: &str) -> Result<Vec<OsString>> {
    let words = shlex::split(command).filter(|words| !words.is_empty());
    let words = words.ok_or_else(|| Error::usage("--against needs a command, whose quotes are closed"))?;
    if command.contains(['|', '&', ';', '<', '>', '$', '`', '*', '?', '~', '(', '\n'])
        || words[0].contains('=')
    {
        return Ok(["sh", "-c", command].map(OsString::from).into());
    }
    Ok(words.into_iter().map(OsString::from).collect())
}

fn runnable(command: Vec<OsString>) -> Result<Vec<OsString>> {
    if !program::exists(&command[0]) {
        return Err(Error::new("there is no such program, or it is not executable").in_file(&command[0]));
    }
    Ok(command)
}

/// `base.spw` gives `base-1.spw`, and `base.spw.zst` gives `base-1.spw.zst`.
fn numbered(path: &Path, number: u32) -> PathBuf {
    match path.extension() {
        Some(extension) if ["spw", "gz", "zst"].iter().any(|known| extension == *known) => {
            numbered(&path.with_extension(""), number).with_added_extension(extension)
        }
        _ => {
            let mut name = path.as_os_str().to_owned();
            name.push(format!("-{number}"));
            name.into()
        }
    }
}

/// Names the runs of an earlier recording that this one does not replace.
pub fn warn_of_stale_runs(turns: &[Turn]) {
    let name_of = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for first in turns.iter().filter(|turn| turn.repeat.is_some_and(|repeat| repeat.number == 1)) {
        let name = name_of(&first.path);
        let Some((stem, _)) = numbered_snapshot(&name) else { continue };
        let entries =
            fs::read_dir(Path::new(".").join(first.path.with_file_name(""))).into_iter().flatten().flatten();
        let mut stale = Vec::from_iter(
            entries.map(|entry| first.path.with_file_name(entry.file_name())).filter(|path| {
                numbered_snapshot(&name_of(path)).is_some_and(|(own, _)| own == stem)
                    && turns.iter().all(|turn| turn.path != *path)
            }),
        );
        stale.sort();
        for path in stale {
            terminal::warning(&format!(
                "{} is from an earlier recording; it stays, and `diff` passes over it",
                path.display()
            ));
        }
    }
}
