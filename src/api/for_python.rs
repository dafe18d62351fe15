//! What the Python package asks of a run beyond the public API. None of it is stable.

use super::run::Run;
use super::words::{FocusFlags, parse};
use crate::Result;
use crate::flags::PeakFlags;
use crate::ops::Note;
use crate::sql::{Batches, Kept};
use crate::viewer::{Site, SiteRequest, Subject};

#[doc(hidden)]
impl Run {
    /// The same inputs, with `flags` in place of those that selected before.
    pub fn reselect(&self, flags: &[&str]) -> Result<Run> {
        let focus = parse::<FocusFlags>(flags)?.into();
        Run::focused(self.run.clone(), self.paths.clone(), focus, self.reading.clone())
    }

    /// Those that go with every answer.
    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Trouble that affects no answer, such as a cache that cannot be written.
    pub fn troubles(&self) -> Vec<Note> {
        self.reading.warnings.notes()
    }

    pub fn all_rows(&self, sql: &str) -> Result<Kept> {
        let mut rows = Kept::default();
        self.tidily(self.run.query(&self.focus, sql, |answer| answer.rest().map(|all| rows = all)))?;
        Ok(rows)
    }

    pub fn batches(&self, table: &str, columns: Option<&[String]>) -> Result<Batches> {
        self.run.select_to_read(&self.focus)?.batches(table, columns)
    }

    pub fn site(&self, flags: &[&str]) -> Result<Site> {
        let request =
            SiteRequest { focus: &self.focus, peaks: parse::<PeakFlags>(flags)?.into(), source_root: None };
        self.tidily(request.begin(Subject { run: &self.run, paths: &self.paths, notes: self.notes.clone() }))?
            .finish()
    }
}
