//! From the flags to the snapshots: where they go, and what becomes of the profiler's own files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use spanwise::ops::Focus;
use spanwise::write::Output;
use spanwise::{Error, Result};
use tempfile::TempDir;

use super::profiler::{Job, Profiler, in_file};
use super::{Flags, Tool, program};
use crate::session::Session;
use crate::terminal;

pub fn run(flags: Flags, session: &Session) -> Result<ExitCode> {
    let profiler = flags.with.profiler();
    let mut chosen = profiler.choose(&flags.profile)?;
    let mut options = flags.nsys_option.clone();
    if let Some(library) = &flags.mpi_impl {
        options.push(format!("--mpi-impl={library}").into());
        if !chosen.contains(&"mpi") {
            chosen.push("mpi");
        }
    }
    if !options.is_empty() && !matches!(flags.with, Tool::Nsys) {
        return Err(Error::usage("--mpi-impl and --nsys-option need --with nsys"));
    }
    if !program::exists(&flags.command[0]) {
        return Err(
            Error::new("there is no such program, or it is not executable").in_file(&flags.command[0])
        );
    }
    let paths = destinations(&flags)?;
    let outputs = paths.iter().map(|path| file_output(path, flags.force)).collect::<Result<Vec<_>>>()?;
    let words = Vec::from_iter(flags.command.iter().map(PathBuf::from).filter(|word| word.is_file()));
    outputs.iter().try_for_each(|output| output.check_is_not_among(&words))?;
    program::catch_signals();
    let mut status = ExitStatus::default();
    for (path, output) in paths.iter().zip(outputs) {
        status = program::interruption().unwrap_or(status);
        if !status.success() {
            session.say(&format!("stopped before {}", path.display()));
            break;
        }
        let mut folder = folder_beside(path)?;
        status = (profiler.record)(&Job {
            command: &flags.command,
            chosen: &chosen,
            options: &options,
            folder: folder.path(),
        })?;
        match convert(&mut folder, &profiler, &output, session) {
            Ok(()) if status.success() => session.say(&format!("wrote {}", path.display())),
            Ok(()) => {
                session.say(&format!("wrote {}, although the program failed ({status})", path.display()))
            }
            Err(error) if status.success() => return Err(error),
            // The program's failure is the likely cause, and the one that a script must see.
            Err(error) => terminal::error(&error),
        }
    }
    Ok(program::end_like(status))
}

/// One path for each run.
fn destinations(flags: &Flags) -> Result<Vec<PathBuf>> {
    let mut path = flags.output.clone();
    if path == Path::new("-") {
        return Err(Error::usage("standard output is the program's").help("name a file with -o"));
    }
    if path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        fs::create_dir_all(&path).map_err(in_file(&path))?;
        path.push("run.spw");
    }
    let Some(count) = flags.repeat.map(u32::from) else { return Ok(vec![path]) };
    let stale = numbered(&path, count + 1);
    if flags.force && stale.exists() {
        terminal::warning(&format!("{} is from an earlier recording, and stays", stale.display()));
    }
    Ok((1..=count).map(|number| numbered(&path, number)).collect())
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

fn file_output(path: &Path, replace: bool) -> Result<Output> {
    match Output::new(path, replace)? {
        output @ Output::File { .. } => Ok(output),
        _ => Err(Error::usage("this is no plain file").in_file(path).help("name a file with -o")),
    }
}

/// Beside the output there is room for a profile, and a cluster's other nodes can usually write there.
fn folder_beside(output: &Path) -> Result<TempDir> {
    let parent = std::path::absolute(output).map_err(in_file(output))?.with_file_name("");
    // Legion and nsys expand `%`, Legion splits at quotes, and Python at colons.
    let is_plain = parent.to_str().is_some_and(|parent| !parent.contains(['%', '"', ':']));
    let parent = if is_plain { parent } else { std::env::temp_dir() };
    let folder = tempfile::Builder::new().prefix("spanwise-recording-").tempdir_in(&parent);
    folder.map_err(|error| {
        Error::new(format!("cannot write here: {}", error.kind()))
            .in_file(parent)
            .help("name another place with -o")
    })
}

/// The folder stays if it holds something that did not reach the output.
fn convert(folder: &mut TempDir, profiler: &Profiler, output: &Output, session: &Session) -> Result<()> {
    let mut profiles = Vec::new();
    for entry in fs::read_dir(folder.path()).map_err(in_file(folder.path()))? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") && entry.metadata()?.len() > 0 {
            profiles.push(entry.path());
        }
    }
    profiles.retain(|path| !(path.ends_with("report.nsys-rep") && path.with_extension("sqlite").exists()));
    if profiles.is_empty() {
        return Err(Error::new("the program left no profile").help(profiler.advice));
    }
    // In a folder, a file that a crash left unreadable costs a note, and not the others.
    let opened = session.open_once(&profiles).or_else(|error| match profiles.len() {
        1 => Err(error),
        _ => session.open_once(&[folder.path().into()]).map_err(|_| error),
    });
    let saved = opened.and_then(|run| {
        session.show(run.notes_from_reading());
        let whole = run.select_to_save(&Focus::default())?;
        output.seekable(|file| whole.save(file))
    });
    saved.map_err(|error| {
        folder.disable_cleanup(true);
        let advice = error.advice().map_or(String::new(), |advice| format!("{advice}; "));
        error.help(format!("{advice}the profiler's files are kept in {}", folder.path().display()))
    })
}
