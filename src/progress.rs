//! How long work tells its caller what is going on, since the library prints nothing.

use std::sync::{Mutex, PoisonError};

use crate::state::{Note, Severity};

/// Receives progress from any thread.
pub trait Progress: Send + Sync {
    /// `bytes` more of input will have to be read.
    fn expect(&self, _bytes: u64) {}

    /// `bytes` of input have been read.
    fn advance(&self, _bytes: u64) {}

    /// Work begins whose length is not known. Tasks may nest, and run side by side.
    fn begin(&self, _task: &'static str) {}

    fn end(&self, _task: &'static str) {}

    /// A decision worth showing on request, such as a cache hit or miss.
    fn explain(&self, _message: &str) {}

    /// Trouble that does not affect the answer.
    fn warn(&self, _message: &str) {}
}

pub(crate) fn during<T>(progress: &dyn Progress, task: &'static str, work: impl FnOnce() -> T) -> T {
    progress.begin(task);
    let outcome = work();
    progress.end(task);
    outcome
}

/// Ignores all progress.
pub struct Silent;

impl Progress for Silent {}

/// Keeps the warnings, for a caller that shows them later.
#[derive(Default)]
pub struct Warnings(Mutex<Vec<String>>);

impl Progress for Warnings {
    fn warn(&self, message: &str) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).push(message.into());
    }
}

impl Warnings {
    /// They are all about the cache.
    pub fn notes(&self) -> Vec<Note> {
        let note = |message: &String| Note {
            code: "cache".into(),
            message: message.clone(),
            count: 1,
            file: None,
            severity: Severity::Notice,
            first: None,
        };
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(note).collect()
    }
}
