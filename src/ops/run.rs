//! An opened run, and the answers that the cache keeps for it.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::focus::Focus;
use super::level::Level;
use super::open::Loader;
use super::questions::{BetweenRanks, NoteOfWindow, NotesOfLinks, Question, WhatItHolds};
use super::selected::{Selected, Timeline};
use crate::analysis::collectives::Collectives;
use crate::analysis::explain::{self, Explanation};
use crate::analysis::info::Info;
use crate::analysis::messages::LatencyLimit;
use crate::analysis::path::{self, CriticalPath};
use crate::link::{self, Exchange, Links, State};
use crate::snapshot::Shelf;
use crate::sql::Answer;
use crate::state::Note;
use crate::state::notes::NoteKind;
use crate::units::Unit;
use crate::{Error, Result, analysis};

const REDACTED: NoteKind = NoteKind::notice(
    "redacted",
    "what --kind or --match hides is called (not selected) in reports, and is left out of timelines and snapshots",
);

#[derive(Clone)]
pub struct Run {
    state: State,
    /// The files that were read.
    pub inputs: Vec<PathBuf>,
    /// The names of its cache entries, if all of it is cached or in snapshots.
    entries: Option<Vec<PathBuf>>,
    loader: Loader,
    links: Latest<Arc<Links>>,
    linked: Latest<State>,
}

/// What was last worked out for a focus. One command asks several questions with the same.
#[derive(Clone)]
struct Latest<T>(Arc<Mutex<Option<(String, T)>>>);

impl<T: Clone> Latest<T> {
    fn get_or(&self, focus: &Focus, work_out: impl FnOnce() -> Result<T>) -> Result<T> {
        let key = serde_json::to_string(focus).map_err(Error::new)?;
        let latest = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = latest().as_ref().filter(|(known, _)| *known == key) {
            return Ok(value.clone());
        }
        let value = work_out()?;
        *latest() = Some((key, value.clone()));
        Ok(value)
    }
}

/// Everything but the run that an answer depends on.
#[derive(Serialize)]
struct Key<'a, Request> {
    name: &'a str,
    revisions: [u32; 2],
    focus: &'a Focus,
    request: &'a Request,
}

impl Run {
    /// Opens files, folders and snapshots as one run.
    pub fn open(paths: &[PathBuf], loader: &Loader) -> Result<Run> {
        let opened = loader.open(paths)?;
        Ok(Run {
            state: opened.state,
            inputs: opened.inputs,
            entries: opened.entries,
            loader: loader.clone(),
            links: Latest(Arc::default()),
            linked: Latest(Arc::default()),
        })
    }

    pub fn unit(&self) -> Unit {
        self.state.unit()
    }

    /// For a thread trace: the name of its kernel.
    pub(crate) fn kernel(&self, focus: &Focus) -> Result<Option<String>> {
        Ok(self
            .linked(focus)?
            .headers()
            .find_map(|header| Some(header.thread_trace.as_ref()?.kernel.clone())))
    }

    /// What it goes by where its paths would tell too much: a folder, a host, or the file of another rank.
    pub(crate) fn title(&self, focus: &Focus) -> Result<String> {
        Ok(self.linked(focus)?.title())
    }

    pub(super) fn has_instructions(&self) -> bool {
        Level::of(&self.state).has_instructions
    }

    pub fn notes_from_reading(&self) -> &[Note] {
        self.state.notes()
    }

    /// The notes from reading it, and what its links, its messages and the selected window reveal.
    pub fn notes(&self, focus: &Focus, limit: LatencyLimit) -> Result<Vec<Note>> {
        let mut notes = self.state.notes().to_vec();
        if self.state.headers().any(|header| header.has_messages) {
            notes.extend(self.remembered(&Focus::default(), &limit, || Ok(self.state.clone()))?);
        }
        if self.state.needs_links() {
            let of_links = self.ask(&focus.for_links(), &NotesOfLinks)?;
            // A task runtime's messages have told of its clocks in more detail.
            let is_new = |note: &Note| notes.iter().all(|known| known.code != note.code);
            notes.extend(Vec::from_iter(of_links.into_iter().filter(is_new)));
        }
        self.notes_within(notes, focus)
    }

    /// The same without what needs the links, for a run that is only saved.
    pub fn notes_to_save(&self, focus: &Focus) -> Result<Vec<Note>> {
        self.notes_within(self.state.notes().to_vec(), focus)
    }

    /// What a selection leaves of the notes of the whole run, and what it adds.
    fn notes_within(&self, notes: Vec<Note>, focus: &Focus) -> Result<Vec<Note>> {
        let selection = &focus.selection;
        let mut notes =
            self.state.notes_within(notes, selection, self.state.redaction_for(selection)?.as_deref());
        notes.extend(self.note_of_window(focus)?);
        notes.extend((selection.redacts && selection.hides_names()).then(|| REDACTED.note(1, None)));
        Ok(notes)
    }

    /// If a span was named for the window, and much of its device work lies elsewhere.
    fn note_of_window(&self, focus: &Focus) -> Result<Option<Note>> {
        let is_plain = focus.selection.within.is_some() && !focus.selection.follows_launches;
        if is_plain { self.ask(focus, &NoteOfWindow) } else { Ok(None) }
    }

    pub fn info(&self, focus: &Focus) -> Result<Info> {
        let mut info = self.ask(focus, &WhatItHolds)?;
        // The links are of the whole run.
        if !info.communicators.is_empty() && (focus.selection.is_cut() || focus.selection.redacts) {
            let path = self.answer_path("communicators", focus, &());
            let work_out = || {
                let communicators = self.collectives(focus)?.communicators();
                self.remember(path.as_deref(), &communicators);
                Ok::<_, Error>(communicators)
            };
            info.communicators = self.recall(path.as_deref()).map_or_else(work_out, Ok)?;
        }
        Ok(info)
    }

    pub fn critical_path(&self, focus: &Focus, request: &path::Options) -> Result<CriticalPath> {
        self.ask(focus, request)
    }

    pub fn explain(&self, focus: &Focus, request: &explain::Options) -> Result<Explanation> {
        self.ask(focus, request)
    }

    pub(super) fn collectives(&self, focus: &Focus) -> Result<Collectives> {
        let selected = self.select_to_read(focus)?;
        self.working("matching collectives", || selected.collectives(self.exchanges(focus)?))
    }

    /// The calls are matched in the whole run, as they are for its links, whatever is selected.
    pub(crate) fn exchanges(&self, focus: &Focus) -> Result<Vec<Exchange>> {
        let mut whole = focus.for_links();
        if focus.selection.redacts {
            whole.selection.renames.clone_from(&focus.selection.renames);
        }
        let mut exchanges = link::exchanges(self.unlinked(&whole)?.parts())?;
        if let Some(redaction) = self.state.redaction_for(&focus.selection)? {
            for exchange in &mut exchanges {
                exchange.name = redaction.text(&exchange.name);
                exchange.communicator = exchange.communicator.as_deref().map(|name| redaction.text(name));
            }
        }
        Ok(exchanges)
    }

    /// Runs one statement of SQL, whose rows are computed as `read` asks for them.
    pub fn query(
        &self,
        focus: &Focus,
        sql: &str,
        read: impl FnOnce(&mut Answer) -> Result<()>,
    ) -> Result<()> {
        let path = self.answer_path("query", focus, &sql);
        if let Some(kept) = self.recall(path.as_deref()) {
            return read(&mut Answer::from_kept(&kept));
        }
        let read_and_keep = |answer: &mut Answer| {
            read(answer)?;
            if let Some(kept) = answer.take_to_keep() {
                self.remember(path.as_deref(), &kept);
            }
            Ok(())
        };
        self.working("running the query", || self.select_to_read(focus)?.database()?.ask(sql, read_and_keep))
    }

    /// For what reaches text only through the selected rows, and so need not pay for cutting out the rest.
    pub(crate) fn select_to_read(&self, focus: &Focus) -> Result<Selected> {
        self.linked(focus).map(Selected::new)
    }

    /// For the outputs that go through the spans themselves. It holds no text from outside the selection.
    pub fn select(&self, focus: &Focus) -> Result<Selected> {
        let linked = self.linked(focus)?;
        // A graph refers to names by their numbers, which a cut changes.
        let key = if focus.selection.is_cut() { "graph of a cut" } else { "graph" };
        Selected::for_sharing(linked, self.shelf(key, focus))
    }

    fn shelf(&self, name: &str, focus: &Focus) -> Option<Shelf> {
        self.loader.shelf(self.answer_path(name, focus, &())?)
    }

    /// A whole run is saved as it was recorded, so it needs no links.
    pub fn select_to_save(&self, focus: &Focus) -> Result<Selected> {
        if focus.selection.is_everything() {
            Ok(Selected::new(self.state.clone()))
        } else {
            self.select(focus)
        }
    }

    /// The spans keep the clocks that they were recorded on, as the runtime's own tools show them.
    pub fn legacy_timeline(&self, focus: &Focus, has_path: bool) -> Result<Timeline> {
        let spans = Selected::new(self.unlinked(focus)?.for_sharing()?.for_export());
        if has_path {
            Ok(Timeline { spans, ..self.select(focus)?.with_path(true)? })
        } else {
            spans.with_path(false)
        }
    }

    fn unlinked(&self, focus: &Focus) -> Result<State> {
        self.state.with_vocabulary(&focus.vocabulary).select(&focus.selection)
    }

    fn linked(&self, focus: &Focus) -> Result<State> {
        self.linked.get_or(focus, || {
            let whole = focus.for_links();
            let mut state = self.state.with_vocabulary(&focus.vocabulary);
            if state.needs_links() {
                state = state.with_links(self.links(&whole)?);
            } else {
                self.unlinked(&whole)?.check_vocabulary()?;
            }
            // One graph serves every window, unless it has only the names of one.
            let shelf = match focus.selection.redacts {
                true => self.shelf("graph", focus),
                false => self.shelf("graph", &focus.without_window()),
            };
            Ok(state.select(&focus.selection)?.with_shelf(shelf))
        })
    }

    fn links(&self, whole: &Focus) -> Result<Arc<Links>> {
        let checked = || {
            let state = self.unlinked(whole)?;
            state.check_vocabulary().map(|()| state)
        };
        self.links.get_or(whole, || self.remembered(whole, &BetweenRanks, checked))
    }

    pub(super) fn ask<Q: Question>(&self, focus: &Focus, question: &Q) -> Result<Q::Answer> {
        self.remembered(focus, question, || self.linked(focus))
    }

    /// `state` gives the run as `focus` has it, and is not called if the cache has the answer.
    fn remembered<Q: Question>(
        &self,
        focus: &Focus,
        question: &Q,
        state: impl FnOnce() -> Result<State>,
    ) -> Result<Q::Answer> {
        let path = self.answer_path(Q::NAME, focus, question);
        if let Some(answer) = self.recall(path.as_deref()) {
            return Ok(answer);
        }
        let answer = self.working(Q::TASK, || question.answer(&state()?))?;
        if Q::is_worth_keeping(&answer) {
            self.remember(path.as_deref(), &answer);
        }
        Ok(answer)
    }

    fn recall<T: DeserializeOwned>(&self, path: Option<&Path>) -> Option<T> {
        let mut json = Vec::new();
        self.loader.recall(path?)?.read_to_end(&mut json).ok()?;
        serde_json::from_slice(&json).ok()
    }

    fn remember(&self, path: Option<&Path>, answer: &impl Serialize) {
        let Some(path) = path else { return };
        self.loader.remember(path, |file| {
            let mut out = BufWriter::with_capacity(64 << 10, file);
            serde_json::to_writer(&mut out, answer).map_err(Error::new)?;
            Ok(out.flush()?)
        });
    }

    /// Shows what is going on, if `work` takes long.
    pub fn working<T>(&self, task: &'static str, work: impl FnOnce() -> T) -> T {
        crate::progress::during(self.loader.progress(), task, work)
    }

    /// The same for a result that is too large for memory. It is the rest of the file, from its position on.
    /// `None` if the cache cannot keep it, or if `fill` failed.
    pub(crate) fn remembered_file(
        &self,
        name: &str,
        focus: &Focus,
        request: &impl Serialize,
        fill: impl FnOnce(&File) -> Result<()>,
    ) -> Option<File> {
        let path = self.answer_path(name, focus, request)?;
        self.loader.recall(&path).or_else(|| self.loader.remember(&path, fill))
    }

    fn answer_path(&self, name: &str, focus: &Focus, request: &impl Serialize) -> Option<PathBuf> {
        let key = Key { name, revisions: [link::REVISION, analysis::REVISION], focus, request };
        self.loader.answer_path(self.entries.as_ref()?, &serde_json::to_string(&key).ok()?)
    }

    /// The path of a snapshot of the selected run in the cache.
    pub fn cached_snapshot(&self, selected: &Selected) -> Result<PathBuf> {
        self.loader.finish_saving();
        let state = selected.state();
        if let (Some([entry]), true) = (self.entries.as_deref(), state.is_as_stored())
            && entry.is_file()
        {
            // Loading repairs damage, so the path leads to a sound file.
            state.parts().try_for_each(|part| part.map(drop))?;
            return Ok(entry.clone());
        }
        let stored = self.loader.store_run(selected.state_to_reopen()?.parts_to_save());
        stored.map_err(|error| match error.advice() {
            Some(_) => error,
            None => error.help("name a file with -o, or set SPANWISE_CACHE_DIR to a writable folder"),
        })
    }
}
