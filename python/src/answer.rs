//! The answer to a question, and the questions about many runs.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use spanwise::ops::{Note, Severity, Side};
use spanwise::write::word_notes;

use crate::arrow;
use crate::call::{Jobs, borrowed, call, exception};

/// A note's code, its words, and whether it tells of damage.
pub type Warning = (String, String, bool);

/// The notes that the command would show.
pub fn warnings_of(notes: &[Note]) -> Vec<Warning> {
    let shown = word_notes(notes.iter().filter(|note| note.severity >= Severity::Notice), false);
    shown
        .into_iter()
        .map(|(note, words)| (note.code.clone(), words, note.severity == Severity::Damage))
        .collect()
}

#[pyclass(frozen, module = "spanwise._native")]
pub struct Answer(Arc<spanwise::Answer>);

impl From<spanwise::Answer> for Answer {
    fn from(answer: spanwise::Answer) -> Answer {
        Answer(Arc::new(answer))
    }
}

#[pymethods]
impl Answer {
    fn json(&self) -> &str {
        self.0.json()
    }

    fn text(&self) -> PyResult<String> {
        self.0.rendered.shown.text().map_err(exception)
    }

    fn html(&self) -> String {
        self.0.rendered.shown.html()
    }

    fn warnings(&self) -> Vec<Warning> {
        warnings_of(&self.0.notes)
    }

    fn exit_code(&self) -> u8 {
        self.0.exit_code()
    }

    fn stream<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        let answer = self.0.clone();
        arrow::capsule(py, call(py, Jobs::None, move || arrow::of_report(&answer.rendered))?)
    }
}

/// Each side has its paths, and says whether they were given as repeats.
#[pyfunction]
pub fn diff(
    py: Python,
    sides: [(Vec<PathBuf>, bool); 2],
    flags: Vec<String>,
    jobs: Jobs,
) -> PyResult<Answer> {
    let sides = sides.map(|(paths, expects_repeats)| Side { paths, expects_repeats });
    call(py, jobs, move || spanwise::internal::diff_of_sides(sides, &borrowed(&flags))).map(Answer::from)
}

#[pyfunction]
pub fn history(py: Python, points: Vec<PathBuf>, flags: Vec<String>, jobs: Jobs) -> PyResult<Answer> {
    call(py, jobs, move || spanwise::history(points, &borrowed(&flags))).map(Answer::from)
}
