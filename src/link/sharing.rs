//! Makes a selected run one that can be shared.

use std::sync::Arc;

use super::cut::{Cut, Ending, Mentions, Redaction, notes_within};
use super::run::State;
use crate::Result;
use crate::state::compact::drop_unused_labels;
use crate::state::{Header, Note, Selection};

impl State {
    /// The same selection, of which nothing can be made that tells of anything outside it.
    pub fn for_sharing(&self) -> Result<State> {
        if self.cut.is_some() || !self.selection.is_cut() { Ok(self.clone()) } else { self.shared_with(None) }
    }

    pub(super) fn shared_with(&self, redaction: Option<Arc<Redaction>>) -> Result<State> {
        let inside = |id| {
            let part = self.named(self.whole_part(id)?);
            let mut part = self.clipped(part, self.window, self.launcher, self.hidden_when_shared());
            drop_unused_labels(&mut part);
            Ok(part)
        };
        let has_tasks = self.headers().any(|header| header.catalog.is_some());
        let mentions = || Mentions::of(&self.part_ids().map(inside).collect::<Result<Vec<_>>>()?);
        let redacted = |header: &Header| {
            let (redaction, mut header) = (redaction.as_ref()?, header.clone());
            redaction.header(&mut header);
            Some(header)
        };
        let headers = self.headers().filter_map(redacted).collect();
        let mentions = has_tasks.then(mentions).transpose()?;
        let cut = Cut {
            selection: self.selection.clone(),
            window: self.window,
            launcher: self.launcher,
            redaction,
            mentions,
            headers,
        };
        // A graph refers to names by their numbers, which are others now.
        let mut shared = self.clone().with_shelf(None);
        shared.cut = Some(Arc::new(cut));
        Ok(shared)
    }

    /// For a file that is to be opened again.
    pub fn with_ending(&self, ending: Option<Ending>) -> State {
        let mut state = self.clone();
        state.ending = ending;
        state
    }

    /// Without the spans that only an analysis may see.
    pub fn for_export(&self) -> State {
        let mut state = self.clone().with_shelf(None);
        state.is_for_export = true;
        state
    }

    /// What a selection would redact of this run, which is not narrowed yet.
    pub fn redaction_for(&self, selection: &Selection) -> Result<Option<Arc<Redaction>>> {
        let parts = self.part_ids().map(|id| self.whole_part(id));
        let of_run = || Redaction::of(&Vec::from_iter(self.headers()), parts, selection).map(Arc::new);
        selection.redacts.then(of_run).transpose()
    }

    /// What a selection leaves of some notes of this run, which is not narrowed yet.
    pub fn notes_within(
        &self,
        notes: Vec<Note>,
        selection: &Selection,
        redaction: Option<&Redaction>,
    ) -> Vec<Note> {
        notes_within(notes, &Vec::from_iter(self.headers()), selection, redaction)
    }

    /// For text that does not come from its parts, as an output may have it.
    pub fn redacted(&self, text: &str) -> String {
        let redaction = self.cut.as_ref().and_then(|cut| cut.redaction.as_ref());
        redaction.map_or_else(|| text.into(), |redaction| redaction.text(text))
    }
}
