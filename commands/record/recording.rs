//! Records each run and converts it, and decides what becomes of the profiler's own files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use spanwise::ops::Focus;
use spanwise::write::Output;
use spanwise::{Error, Result};
use tempfile::TempDir;

use super::plan::{self, Turn};
use super::profiler::{Job, Profiler, in_file};
use super::{Flags, Tool, program};
use crate::commands::session::Session;
use crate::commands::terminal;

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
    if flags.dump_period.is_some() && !matches!(flags.with, Tool::Mxnet) {
        return Err(Error::usage("--dump-period needs --with mxnet"));
    }
    if (flags.steps.is_some() || flags.skip_steps.is_some()) && !matches!(flags.with, Tool::Torch) {
        return Err(Error::usage("--steps and --skip-steps need --with torch"));
    }
    let turns = plan::turns(&flags)?;
    let outputs =
        turns.iter().map(|turn| file_output(&turn.path, flags.force)).collect::<Result<Vec<_>>>()?;
    let words = turns.iter().take(2).flat_map(|turn| &turn.command);
    let words = Vec::from_iter(words.map(PathBuf::from).filter(|word| word.is_file()));
    outputs.iter().try_for_each(|output| output.check_is_not_among(&words))?;
    plan::warn_of_stale_runs(&turns);
    program::catch_signals();
    let mut status = ExitStatus::default();
    for (turn, output) in turns.iter().zip(outputs) {
        let path = &turn.path;
        status = program::interruption().unwrap_or(status);
        if !status.success() {
            session.say(&format!("stopped before {}", path.display()));
            break;
        }
        let mut folder = folder_beside(path)?;
        status = (profiler.record)(&Job {
            command: &turn.command,
            dump_period: flags.dump_period,
            steps: flags.steps,
            skip_steps: flags.skip_steps.unwrap_or(0),
            chosen: &chosen,
            options: &options,
            folder: folder.path(),
        })?;
        match convert(&mut folder, &profiler, turn, &output, session) {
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
fn convert(
    folder: &mut TempDir,
    profiler: &Profiler,
    turn: &Turn,
    output: &Output,
    session: &Session,
) -> Result<()> {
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
        let whole = run.select_to_save(&Focus::default())?.stamped(turn.label.clone(), turn.repeat);
        output.seekable(|file| whole.save(file))
    });
    saved.map_err(|error| {
        folder.disable_cleanup(true);
        let advice = error.advice().map_or(String::new(), |advice| format!("{advice}; "));
        error.help(format!("{advice}the profiler's files are kept in {}", folder.path().display()))
    })
}
