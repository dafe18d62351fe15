//! `spanwise._native`, on which the Python package in `../spanwise` is built. Its stub there lists what it exports.
//!
//! Keywords, docstrings and warnings are Python's part. Here flags come in, and answers go out.

mod answer;
mod arrow;
mod call;
#[path = "../../commands/mod.rs"]
mod commands;
mod program;
mod run;
mod site;
mod tables;

use pyo3::prelude::*;

/// It is the system's allocator unless a command runs, which puts the memory limit in force.
#[global_allocator]
static ALLOCATOR: spanwise::ops::Allocator = spanwise::ops::Allocator;

#[pymodule]
mod _native {
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    use crate::answer::{Answer, diff, history};
    #[pymodule_export]
    use crate::program::run_command;
    #[pymodule_export]
    use crate::run::Run;
    #[pymodule_export]
    use crate::site::{Server, Site};
    #[pymodule_export]
    use crate::tables::{Rows, Table};
}
