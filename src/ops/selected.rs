//! A run as it is selected, for the outputs that go through its spans.

use std::io::{Seek, Write};

use super::level::Level;
use super::questions::Question;
use crate::analysis::collectives::{Collectives, by_collective};
use crate::analysis::path::{self, CriticalPath};
use crate::analysis::thread_trace::{NO_CLOCK_RATE, nanos_per_cycle};
use crate::link::{Exchange, State};
use crate::snapshot::Shelf;
use crate::sql::schema::{self, Table};
use crate::sql::{Batches, Database};
use crate::state::{Note, Part, PartId, Repeat};
use crate::{Result, snapshot};

pub struct Selected {
    state: State,
    /// The same before it was cut for sharing. Its graph serves every window, and may be in the cache.
    uncut: Option<State>,
}

/// What a timeline shows. The path and the spans are on one clock.
pub struct Timeline {
    pub(crate) spans: Selected,
    pub(crate) path: Option<CriticalPath>,
    pub notes: Vec<Note>,
}

impl Selected {
    pub(super) fn new(state: State) -> Selected {
        Selected { state, uncut: None }
    }

    /// It holds no text from outside the selection.
    pub(super) fn for_sharing(uncut: State, shelf: Option<Shelf>) -> Result<Selected> {
        Ok(Selected { state: uncut.for_sharing()?.with_shelf(shelf), uncut: Some(uncut) })
    }

    /// For a file that can be opened again, and must then give the path that its window has in the whole run.
    pub(crate) fn state_to_reopen(&self) -> Result<State> {
        let of_spans = self.uncut.as_ref().filter(|uncut| !Level::of(uncut).has_instructions);
        Ok(self.state.with_ending(of_spans.map(path::ending).transpose()?.flatten()))
    }

    pub(crate) fn state(&self) -> &State {
        &self.state
    }

    /// Works an answer out, without the cache.
    pub(crate) fn answer<Q: Question>(&self, question: &Q) -> Result<Q::Answer> {
        question.answer(&self.state)
    }

    pub(crate) fn collectives(&self, exchanges: Vec<Exchange>) -> Result<Collectives> {
        by_collective(&self.state, exchanges)
    }

    pub fn save(&self, file: impl Write + Seek) -> Result<()> {
        snapshot::save(self.state_to_reopen()?.parts_to_save(), file)
    }

    /// As it is saved with a label, or as one of a recording's repeats.
    pub fn stamped(self, label: Option<String>, repeat: Option<Repeat>) -> Selected {
        Selected { state: self.state.with_stamp(label, repeat), ..self }
    }

    pub fn tables(&self) -> Vec<Table> {
        schema::tables(self.state.unit())
    }

    pub(crate) fn database(&self) -> Result<Database> {
        Database::open(&self.state)
    }

    pub(crate) fn batches(&self, table: &str, columns: Option<&[String]>) -> Result<Batches> {
        Batches::of(&self.state, table, columns)
    }

    /// The part that has a kernel's listing and waves, if there is one.
    pub(crate) fn part_with_listing(&self) -> Result<Option<Part>> {
        if Level::of(&self.state).has_instructions {
            self.state.part(PartId::FIRST).map(Some)
        } else {
            Ok(None)
        }
    }

    /// With instructions drawn as spans, in the run's own unit.
    pub(crate) fn as_spans(&self) -> Result<Selected> {
        self.drawn(None)
    }

    fn drawn(&self, nanos_per_cycle: Option<f64>) -> Result<Selected> {
        let state = (Level::of(&self.state).as_spans)(&self.state, nanos_per_cycle)?.for_export();
        Ok(Selected { state, uncut: self.uncut.clone() })
    }

    /// With instructions drawn as spans, in nanoseconds if the run tells its clock rate.
    pub fn timeline(&self, has_path: bool) -> Result<Timeline> {
        let level = Level::of(&self.state);
        let scale = nanos_per_cycle(&self.state);
        let mut timeline = self.with_path(has_path)?;
        if let Some((path, scale)) = timeline.path.as_mut().zip(scale) {
            path.scale_steps(scale);
        }
        if level.has_instructions && scale.is_none() {
            timeline.notes.push(NO_CLOCK_RATE.note(1, None));
        }
        Ok(Timeline { spans: self.drawn(scale)?, ..timeline })
    }

    /// With just the spans that the run has.
    pub(super) fn with_path(&self, has_path: bool) -> Result<Timeline> {
        let path = if has_path { Some(self.answer(&path::Options::with_steps())?) } else { None };
        let notes = path.iter().flat_map(|path| path.notes.clone()).collect();
        Ok(Timeline { spans: Selected::new(self.state.clone()), path, notes })
    }
}
