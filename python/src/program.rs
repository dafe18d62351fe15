//! The `spanwise` command, as the package installs it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use pyo3::prelude::*;

/// What a Rust program exits with after a panic. Python's 1 would pass for a failed gate.
const PANICKED: u8 = 101;

/// Ends the process as the binary would.
#[pyfunction]
pub fn run_command(program: PathBuf, words: Vec<OsString>) {
    let outcome = std::panic::catch_unwind(|| crate::commands::run(&program, words)).ok();
    // An `ExitCode` does not tell its number.
    let number = (0..=u8::MAX).find(|&number| outcome == Some(ExitCode::from(number)));
    std::process::exit(number.unwrap_or(PANICKED).into())
}
