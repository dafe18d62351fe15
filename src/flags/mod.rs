//! The flags that shape a question. The commands, the library's API and Python's keywords all go through them, so
//! each is parsed, checked and worded once.

mod comparing;
mod hints;
mod questions;
mod reading;
mod rows;
mod selection;

pub use comparing::{DiffFlags, HistoryFlags};
pub use hints::{CollectiveFlags, PeakFlags, StepFlags};
pub use questions::{PathFlags, SummaryFlags};
pub use reading::ReadingFlags;
pub use selection::SelectionFlags;

pub fn parse_top(text: &str) -> Result<usize, String> {
    if text == "all" {
        Ok(usize::MAX)
    } else {
        text.parse().map_err(|_| "expected a number of rows, or `all`".into())
    }
}
