//! The way into a run for other programs.

mod answer;
mod compare;
mod for_python;
mod run;
mod words;

pub use answer::Answer;
pub use compare::{diff, history};
pub use run::Run;

/// What the Python package needs beyond the public API.
pub mod internal {
    pub use super::compare::diff_of_sides;
    pub use crate::sql::{Batches, Kept, Texts, Values};
    pub use crate::workers::Workers;
}
