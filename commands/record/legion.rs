//! Legion reads more flags from the environment, which also reaches programs behind a launcher.

use std::process::ExitStatus;

use spanwise::Result;

use super::profiler::{Job, Profiler};
use super::program;

pub const PROFILER: Profiler = Profiler {
    choices: &[],
    defaults: &[],
    record,
    advice: "is it a Legion program? It must not have a -lg:prof_logfile of its own, and a launcher must pass on \
             LEGION_DEFAULT_ARGS",
};

const VARIABLE: &str = "LEGION_DEFAULT_ARGS";

/// Old runtimes profile that many nodes, and new ones all of them for any number above zero.
const EVERY_NODE: u32 = 1 << 16;

fn record(job: &Job) -> Result<ExitStatus> {
    let log = job.folder.join("prof_%.gz");
    let quote = if log.to_string_lossy().contains(char::is_whitespace) { "\"" } else { "" };
    let mut flags = std::env::var_os(VARIABLE).unwrap_or_default();
    flags.push(format!(" -lg:prof {EVERY_NODE} -lg:prof_logfile {quote}"));
    flags.push(log);
    flags.push(quote);
    program::run(job.program().env(VARIABLE, flags))
}
