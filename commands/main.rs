//! The `spanwise` binary.

#[path = "mod.rs"]
mod commands;

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: spanwise::ops::Allocator = spanwise::ops::Allocator;

fn main() -> ExitCode {
    // Where the system cannot tell, the name alone finds it on PATH.
    let program = std::env::current_exe().unwrap_or("spanwise".into());
    commands::run(&program, std::env::args_os())
}
