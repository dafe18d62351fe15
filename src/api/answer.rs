//! What a question gives.

use std::fmt::{self, Display};

use crate::Result;
use crate::ops::{Note, Severity};
use crate::write::{Destination, Render, Rendered, Report, describe_note};

/// The answer to a question. It displays as the text that the command prints.
pub struct Answer {
    #[doc(hidden)]
    pub rendered: Rendered,
    #[doc(hidden)]
    pub notes: Vec<Note>,
    pub(super) exit_code: u8,
}

impl Answer {
    pub(super) fn new(rendered: Rendered, notes: Vec<Note>) -> Answer {
        Answer { rendered, notes, exit_code: 0 }
    }

    pub(super) fn of(report: impl Report, notes: Vec<Note>, top: Option<usize>) -> Result<Answer> {
        Ok(Answer::new(Render(top).take(report, &notes)?, notes))
    }

    /// What the command prints with `--format json`. Its keys are stable.
    pub fn json(&self) -> &str {
        &self.rendered.json
    }

    /// The notes that the command shows beside the answer, in words for people. They say what it cannot tell, and why.
    pub fn notes(&self) -> Vec<String> {
        self.notes.iter().filter(|note| note.severity >= Severity::Notice).map(describe_note).collect()
    }

    /// What the command exits with. Only the gate of [`diff`](crate::diff) gives another code than 0: it is 1 if the
    /// gate fails, and 4 if it cannot decide.
    pub fn exit_code(&self) -> u8 {
        self.exit_code
    }
}

impl Display for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.rendered.shown.text().map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.json())
    }
}
