//! Runs the library's work for Python: without the GIL, until Ctrl-C, and with its failures as exceptions.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::time::Duration;

use pyo3::prelude::*;
use spanwise::internal::Workers;

pyo3::import_exception!(spanwise._errors, DataError);
pyo3::import_exception!(spanwise._errors, UsageError);

/// How soon Ctrl-C is noticed.
const TICK: Duration = Duration::from_millis(50);

/// How many threads to use. Without a number, there is one for each core.
pub type Jobs = Option<NonZeroUsize>;

pub fn exception(error: spanwise::Error) -> PyErr {
    let arguments = (error.to_string(), error.advice().map(str::to_owned));
    if error.is_usage() { UsageError::new_err(arguments) } else { DataError::new_err(arguments) }
}

/// After Ctrl-C it raises at once, and the work winds down behind it.
pub fn call<T: Send + 'static>(
    py: Python,
    jobs: Jobs,
    work: impl FnOnce() -> spanwise::Result<T> + Send + 'static,
) -> PyResult<T> {
    let workers = Workers::start(jobs).map_err(exception)?;
    let (sender, mut receiver) = mpsc::channel();
    // Once the caller has left, no one is there to be told.
    workers.pool.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(work)))));
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(TICK)) {
            Ok(Ok(outcome)) => return outcome.map_err(exception),
            Ok(Err(panic)) => resume_unwind(panic),
            Err(_) => py.check_signals().inspect_err(|_| workers.interrupt())?,
        }
    }
}

pub fn borrowed(flags: &[String]) -> Vec<&str> {
    flags.iter().map(String::as_str).collect()
}
