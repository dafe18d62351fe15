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
pub(crate) mod numbering;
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

/// The file that a part's columns are views of.
pub(crate) trait Backing: Send + Sync {
    /// Gives back the memory that reading them took. They stay readable.
    fn release(&self);
}

/// Of fewer parts, all stay in memory, which is faster.
const MANY_PARTS: usize = 8;

impl Part {
    /// Gives back the memory that reading its columns took, if they are mapped.
    pub(crate) fn release(&self) {
        self.backing.as_ref().inspect(|backing| backing.release());
    }

    /// Says that work on all of `parts` is done with this one for now.
    pub(crate) fn set_aside(&self, parts: &[Part]) {
        (parts.len() >= MANY_PARTS).then(|| self.release());
    }
}

/// Goes through parts, and sets each aside when the next is asked for.
pub(crate) fn one_by_one(parts: &[Part]) -> impl Iterator<Item = &Part> {
    (0..=parts.len()).filter_map(move |index| {
        parts[..index].last().inspect(|previous| previous.set_aside(parts));
        parts.get(index)
    })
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
        let notes = [State::notes_of(parts.iter().map(|part| &part.header)), notes.into_vec()].concat();
        let known_names =
            Arc::new(parts.iter().flat_map(|part| part.header.known_names.iter().cloned()).collect());
        let parts = parts.into_iter().zip(offsets).collect();
        State { parts, notes, wall_origin, known_names, selection: Selection::default(), window: None }
    }

    /// The notes of these parts, each with its file.
    pub(crate) fn notes_of<'a>(headers: impl Iterator<Item = &'a Header>) -> Vec<Note> {
        let located = |header: &'a Header| {
            header.notes.iter().map(|note| Note { file: Some(header.source.clone()), ..note.clone() })
        };
        headers.flat_map(located).collect()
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
        let load = |index| {
            self.part(index).inspect(|part| _ = (self.part_count() >= MANY_PARTS).then(|| part.release()))
        };
        (0..self.part_count()).into_par_iter().map(load).collect()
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
