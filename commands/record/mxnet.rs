//! MXNet's variables can start its profiler, but neither name the file nor switch on the continuous dump. In
//! Python, `for_mxnet.py` does both. Any other program writes `profile.json` as it exits.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::process::ExitStatus;
use std::time::{Duration, SystemTime};

use spanwise::{Error, Result};
use tempfile::TempPath;

use super::profiler::{Job, Profiler, in_file};
use super::{program, python};

/// In the order of their bits in `MXNET_PROFILER_MODE`.
const MODES: &[&str] = &["symbolic", "imperative", "api", "memory"];
const DEFAULT_FILE: &str = "profile.json";
/// A killed run loses this much, and a normal exit waits for it.
const DUMP_PERIOD: Duration = Duration::from_millis(100);

pub const PROFILER: Profiler = Profiler {
    choices: MODES,
    defaults: MODES,
    record,
    advice: "does it use MXNet? Unless it is Python and keeps its PYTHONPATH, it must also exit normally, in the \
             folder where it began",
};

fn record(job: &Job) -> Result<ExitStatus> {
    let bits = MODES.iter().enumerate().filter(|(_, mode)| job.chosen.contains(mode));
    let mode: u32 = bits.map(|(bit, _)| 1 << bit).sum();
    let mut command = python::program_with(python::MXNET_HOOK, job)?;
    command.env("MXNET_PROFILER_MODE", mode.to_string());
    command.env("SPANWISE_DUMP_PERIOD", job.dump_period.unwrap_or(DUMP_PERIOD).as_secs_f64().to_string());

    let Ok(earlier) = Earlier::save() else {
        // Without a copy to put back, only the hook may start the profiler.
        return program::run(command.env_remove("MXNET_PROFILER_AUTOSTART"));
    };
    let status = program::run(command.env("MXNET_PROFILER_AUTOSTART", "1"))?;
    if stamp() != earlier.as_ref().map(|earlier| earlier.stamp) && is_trace() {
        collect(job.folder, earlier)?;
    }
    Ok(status)
}

/// Deals with a `profile.json` that was written while the program ran.
fn collect(folder: &Path, earlier: Option<Earlier>) -> Result<()> {
    let has_hook_recorded = fs::read_dir(folder)?.count() > 1;
    if has_hook_recorded {
        // Then the file may be another job's, so neither version is ours to remove.
        if let Some(mut earlier) = earlier {
            crate::commands::terminal::warning(&format!(
                "{DEFAULT_FILE} was replaced meanwhile; {}",
                earlier.keep()
            ));
        }
        return Ok(());
    }
    let taken = fs::copy(DEFAULT_FILE, folder.join(DEFAULT_FILE)).map(drop).map_err(in_file(folder));
    match earlier {
        Some(earlier) => earlier.put_back().and(taken),
        None => taken.and_then(|()| fs::remove_file(DEFAULT_FILE).map_err(in_file(DEFAULT_FILE))),
    }
}

/// The user's own `profile.json`. It stays in place, since the program may read it.
struct Earlier {
    copy: TempPath,
    stamp: (SystemTime, u64),
}

impl Earlier {
    fn save() -> io::Result<Option<Earlier>> {
        let Some(stamp) = stamp() else { return Ok(None) };
        let copy = tempfile::Builder::new().prefix("profile.json.saved-").tempfile_in(".")?.into_temp_path();
        fs::copy(DEFAULT_FILE, &copy)?;
        Ok(Some(Earlier { copy, stamp }))
    }

    /// Writes through the name, as MXNet did, because it may be a link.
    fn put_back(mut self) -> Result<()> {
        let copied = fs::copy(&self.copy, DEFAULT_FILE);
        let (modified, _) = self.stamp;
        let dated = copied.and_then(|_| File::open(DEFAULT_FILE)?.set_modified(modified));
        dated.map_err(|error| Error::from(error).in_file(DEFAULT_FILE).help(self.keep()))
    }

    /// Returns the words that say where.
    fn keep(&mut self) -> String {
        self.copy.disable_cleanup(true);
        format!("the earlier one is now {}", self.copy.display())
    }
}

fn stamp() -> Option<(SystemTime, u64)> {
    let file = Path::new(DEFAULT_FILE).metadata().ok()?;
    Some((file.modified().ok()?, file.len()))
}

/// A program may have a `profile.json` of another kind, which is its own business. One that was killed as MXNet
/// opened the file leaves only the start of a trace, or nothing.
fn is_trace() -> bool {
    const START: &[u8] = br#"{"traceEvents""#;
    let mut head = Vec::new();
    let is_read = File::open(DEFAULT_FILE).and_then(|file| file.take(64).read_to_end(&mut head)).is_ok();
    head.retain(|byte| !byte.is_ascii_whitespace());
    is_read && (head.starts_with(START) || START.starts_with(&head))
}
