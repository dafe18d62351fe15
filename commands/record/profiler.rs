//! What `record` knows of each profiler.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use spanwise::{Error, Result};

use super::{Steps, Tool, legion, mxnet, nsys, torch};

pub struct Profiler {
    /// What `--profile` may name.
    pub choices: &'static [&'static str],
    pub defaults: &'static [&'static str],
    /// Runs the program, and leaves its profiles in the job's folder.
    pub record: fn(&Job) -> Result<ExitStatus>,
    /// What to try when it leaves none.
    pub advice: &'static str,
}

/// One run of the program.
pub struct Job<'a> {
    pub command: &'a [OsString],
    pub chosen: &'a [&'static str],
    /// For the profiler itself.
    pub options: &'a [OsString],
    /// How often a profiler that writes as it goes is to do so.
    pub dump_period: Option<Duration>,
    /// For a profiler that counts steps.
    pub steps: Option<Steps>,
    pub skip_steps: u64,
    /// Absolute and empty at first. Names that begin with a dot are not taken for profiles.
    pub folder: &'a Path,
}

impl Tool {
    pub fn profiler(self) -> Profiler {
        match self {
            Tool::Torch => torch::PROFILER,
            Tool::Mxnet => mxnet::PROFILER,
            Tool::Nsys => nsys::PROFILER,
            Tool::Legion => legion::PROFILER,
        }
    }
}

impl Profiler {
    pub fn choose(&self, wanted: &[String]) -> Result<Vec<&'static str>> {
        if let Some(unknown) = wanted.iter().find(|name| !self.choices.contains(&name.as_str())) {
            let error = Error::usage(format!("--profile: this profiler has no `{unknown}`"));
            return Err(error.help(match self.choices {
                [] => "it always records everything; leave out --profile".into(),
                choices => format!("choose among {}", choices.join(", ")),
            }));
        }
        Ok(match wanted {
            [] => self.defaults.into(),
            _ => self
                .choices
                .iter()
                .copied()
                .filter(|choice| wanted.iter().any(|name| name == choice))
                .collect(),
        })
    }
}

impl Job<'_> {
    pub fn program(&self) -> Command {
        let mut program = Command::new(&self.command[0]);
        program.args(&self.command[1..]);
        program
    }
}

/// For `map_err`.
pub fn in_file(path: impl AsRef<Path>) -> impl FnOnce(std::io::Error) -> Error {
    |error| Error::from(error).in_file(path)
}
