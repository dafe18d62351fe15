//! PyTorch's profiler can only be started from within, so `for_torch.py` does that in each process.

use std::fs;
use std::io;
use std::path::Path;
use std::process::ExitStatus;

use serde_json::json;
use spanwise::Result;

use super::profiler::{Job, Profiler, in_file};
use super::{Steps, program, python};

pub const PROFILER: Profiler = Profiler {
    choices: &["shapes", "sync", "memory", "stacks"],
    defaults: &["shapes", "sync"],
    record,
    advice: "does it compute with PyTorch in its main thread, and for longer than any --skip-steps? Python must keep \
             its PYTHONPATH, and must not be killed outright or end by os._exit() while it is recorded",
};

/// The profiler holds all its events in memory until it stops.
const DEFAULT_STEPS: u64 = 50;

fn record(job: &Job) -> Result<ExitStatus> {
    let steps = match job.steps {
        None => Some(DEFAULT_STEPS),
        Some(Steps::AtMost(count)) => Some(count.get()),
        Some(Steps::All) => None,
    };
    let settings = json!({"profile": job.chosen, "steps": steps, "skip_steps": job.skip_steps});
    let traces = job.folder.join(".torch");
    fs::create_dir(&traces)
        .and_then(|()| fs::write(traces.join("settings.json"), settings.to_string()))
        .map_err(in_file(&traces))?;
    let status = program::run(&mut python::program_with(python::TORCH_HOOK, job)?)?;
    take_ranks(&traces, job.folder).map_err(in_file(&traces))?;
    Ok(status)
}

/// Each process has put its trace into a numbered folder, as `torch_standing.py` explains. The ranks are in the first.
fn take_ranks(traces: &Path, target: &Path) -> io::Result<()> {
    let places = fs::read_dir(traces)?.flatten();
    let first = places.filter_map(|place| place.file_name().to_str()?.parse::<u32>().ok()).min();
    let Some(first) = first else { return Ok(()) };
    for trace in fs::read_dir(traces.join(first.to_string()))? {
        let trace = trace?;
        fs::rename(trace.path(), target.join(trace.file_name()))?;
    }
    Ok(())
}
