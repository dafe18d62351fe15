//! Gets a hook into every Python process of a program, through `PYTHONPATH` and `sitecustomize.py`.

use std::fs;
use std::process::Command;

use spanwise::Result;

use super::profiler::{Job, in_file};

/// A file's path below `.python`, and its text.
pub type Source = (&'static str, &'static str);

macro_rules! sources {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!($path))),+] };
}

const COMMON: &[Source] = sources!["sitecustomize.py", "spanwise_hooks/__init__.py"];
pub const MXNET_HOOK: &[Source] = sources!["spanwise_hooks/for_mxnet.py"];
pub const TORCH_HOOK: &[Source] = sources![
    "spanwise_hooks/for_torch.py",
    "spanwise_hooks/signals.py",
    "spanwise_hooks/torch_recorder.py",
    "spanwise_hooks/torch_standing.py",
    "spanwise_hooks/torch_steps.py",
];

pub fn program_with(hook: &[Source], job: &Job) -> Result<Command> {
    let folder = job.folder.join(".python");
    fs::create_dir_all(folder.join("spanwise_hooks")).map_err(in_file(&folder))?;
    for (path, text) in COMMON.iter().chain(hook) {
        fs::write(folder.join(path), text).map_err(in_file(&folder))?;
    }
    let mut python_path = folder.into_os_string();
    // An empty entry would stand for the working folder.
    if let Some(theirs) = std::env::var_os("PYTHONPATH").filter(|path| !path.is_empty()) {
        python_path.push(":");
        python_path.push(theirs);
    }
    let mut program = job.program();
    program.env("PYTHONPATH", python_path);
    Ok(program)
}
