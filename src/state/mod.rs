//! The model: a run is a list of parts, and a part is columns of integers with interned strings.

pub(crate) mod args;
mod assemble;
pub(crate) mod builder;
pub(crate) mod catalog;
mod clip;
pub(crate) mod column;
pub(crate) mod export;
mod kinds;
mod link;
pub(crate) mod names;
mod nest;
pub(crate) mod notes;
pub(crate) mod part;
mod relabel;
mod select;
pub(crate) mod strings;
pub(crate) mod table;
pub(crate) mod tasking;
mod validate;
pub(crate) mod waves;

use std::sync::Arc;

use column::Column;
pub use kinds::{EdgeKind, Kind, Nesting, Scope, TrackKind, flag};
pub(crate) use notes::Notes;
pub use notes::{Note, Severity};
pub use part::{Clock, Header, Part, Process, Spans, TIME_LIMIT, Tracks};
pub use select::{RankSet, Rename, Selection, Window, Within, parse_time};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::units::Unit;

/// Loads a part's tables. Parts are loaded for each visit, so memory follows the work in hand.
pub(crate) trait PartSource: Send + Sync {
    fn load(&self) -> Result<Part>;
}

impl PartSource for Part {
    fn load(&self) -> Result<Part> {
        Ok(self.clone())
    }
}

/// A part that is not loaded yet.
#[derive(Clone)]
pub(crate) struct StoredPart {
    pub header: Header,
    pub source: Arc<dyn PartSource>,
}

impl From<Part> for StoredPart {
    fn from(part: Part) -> Self {
        StoredPart { header: part.header.clone(), source: Arc::new(part) }
    }
}

/// One run: all its ranks on one clock, seen through a selection.
#[derive(Clone)]
pub struct State {
    /// Each with its clock offset.
    parts: Vec<(StoredPart, i64)>,
    notes: Vec<Note>,
    wall_origin: Option<i64>,
    /// Names by the placeholders that some parts have for them.
    known_names: Arc<FxHashMap<String, String>>,
    selection: Selection,
    window: Option<Window>,
}

impl State {
    /// `notes` are those that belong to no one part.
    pub(crate) fn link(mut parts: Vec<StoredPart>, mut notes: Notes) -> State {
        parts.sort_by(|a, b| link::natural_key(&a.header.source).cmp(&link::natural_key(&b.header.source)));
        let headers: Vec<&Header> = parts.iter().map(|part| &part.header).collect();
        let (offsets, wall_origin) = link::align_clocks(&headers, &mut notes);
        link::assign_ranks(
            &mut parts.iter_mut().map(|part| &mut part.header).collect::<Vec<_>>(),
            &mut notes,
        );
        let of_parts = parts.iter().flat_map(|StoredPart { header, .. }| {
            header.notes.iter().map(|note| Note { file: Some(header.source.clone()), ..note.clone() })
        });
        let notes = of_parts.chain(notes.into_vec()).collect();
        let known_names =
            Arc::new(parts.iter().flat_map(|part| part.header.known_names.iter().cloned()).collect());
        let parts = parts.into_iter().zip(offsets).collect();
        State { parts, notes, wall_origin, known_names, selection: Selection::default(), window: None }
    }

    pub fn part_count(&self) -> usize {
        self.parts.len()
    }

    /// Loads one part, with the selection applied.
    pub fn part(&self, index: usize) -> Result<Part> {
        let mut part = self.whole_part(index)?;
        clip::clip(&mut part, self.window, &self.selection);
        relabel::relabel(&mut part, &self.selection);
        Ok(part)
    }

    pub fn parts(&self) -> impl Iterator<Item = Result<Part>> {
        (0..self.part_count()).map(|index| self.part(index))
    }

    /// All parts at once, for work that follows references between them.
    pub fn all_parts(&self) -> Result<Vec<Part>> {
        (0..self.part_count()).into_par_iter().map(|index| self.part(index)).collect()
    }

    /// The same selection, over all of the run's time.
    pub fn without_window(&self) -> State {
        State { window: None, ..self.clone() }
    }

    pub fn headers(&self) -> impl Iterator<Item = &Header> {
        self.parts.iter().map(|(part, _)| &part.header)
    }

    /// A part with its ranks and clock offset, whatever is selected.
    fn whole_part(&self, index: usize) -> Result<Part> {
        let (stored, offset) = &self.parts[index];
        let mut part = Part { header: stored.header.clone(), offset: *offset, ..self.unlinked_part(index)? };
        relabel::fill_in_names(&mut part, &self.known_names);
        Ok(part)
    }

    /// A part as its reader wrote it.
    pub(crate) fn unlinked_part(&self, index: usize) -> Result<Part> {
        self.parts[index].0.source.load()
    }

    pub fn unit(&self) -> Unit {
        self.headers().next().map_or(Unit::default(), |header| header.unit)
    }

    /// Whether the run is an instruction-level trace of one kernel. Such a run has one part.
    pub fn is_thread_trace(&self) -> bool {
        self.headers().any(|header| header.thread_trace.is_some())
    }

    pub fn notes(&self) -> &[Note] {
        &self.notes
    }

    /// Unix nanoseconds at the run's zero.
    pub fn wall_origin(&self) -> Option<i64> {
        self.wall_origin
    }

    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// The selected stretch of run time.
    pub fn window(&self) -> Option<Window> {
        self.window
    }
}
