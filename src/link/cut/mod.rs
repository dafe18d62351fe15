//! The one place that decides what a shared output may tell of a run.
//!
//! Selecting drops rows, but leaves a part its strings and args, and analyses may look beyond the window. A part that has
//! been through a [`Cut`] has no text but that of the selected rows, so whatever is made of it is safe to share.

mod ending;
mod listing;
mod notes;
mod redaction;
mod replacements;
mod tasks;

use std::sync::Arc;

pub use ending::Ending;
pub use notes::notes_within;
pub use redaction::Redaction;
pub use tasks::Mentions;

use super::follow::Launcher;
use crate::state::compact::{TextUse, drop_unused_labels, repack_args, rewrite_strings, strings_in_use};
use crate::state::tasking::catalog::Catalog;
use crate::state::{
    ArgsId, Header, IdVec, LabelId, Locator, Maybe, Note, Part, Selection, SpanId, StringId, Window,
};
use crate::{Error, Result};

/// Stands for a name that may not be told.
pub const NOT_SELECTED: &str = "(not selected)";

pub struct Cut {
    pub selection: Selection,
    pub window: Option<Window>,
    pub launcher: Option<Launcher>,
    /// By part, if they are redacted.
    pub headers: Vec<Header>,
    pub redaction: Option<Arc<Redaction>>,
    /// For a run of a task runtime.
    pub mentions: Option<Mentions>,
}

impl Cut {
    /// `inside` has just the selected spans.
    pub fn of_inside(&self, mut inside: Part) -> Result<Part> {
        self.drop_unused(&mut inside);
        self.rewrite(inside, |_| true)
    }

    /// For an analysis that needs more spans than those `inside`. The others keep their times, roles and edges, and lose
    /// their args and every text that nothing inside has.
    pub fn of_surroundings(&self, mut part: Part, mut inside: Part) -> Result<Part> {
        self.drop_unused(&mut inside);
        let may_be_told = strings_in_use(&inside);
        let locator = Locator::of(std::slice::from_ref(&inside));
        let is_inside: IdVec<SpanId, bool> =
            part.spans.ids().map(|span| locator.find(part.stored(span)).is_some()).collect();
        for records in [&mut part.spans.args, &mut part.spans.end_args] {
            *records = is_inside.with_ids().map(|(span, &stays)| kept_if(stays, records[span])).collect();
        }
        if self.redaction.is_some() {
            let is_shown = |label: LabelId| !part.labels.row(label).is_hidden();
            part.instants.args =
                part.instants.rows().map(|it| kept_if(is_shown(it.label), it.args)).collect();
        }
        part.edges.args = part.edges.args.map(|_| Maybe::NONE);
        // The listing has given the strings one more.
        (part.strings, part.text, part.thread_trace) = (inside.strings, inside.text, inside.thread_trace);
        part.header.processes = inside.header.processes;
        self.rewrite(part, |text| may_be_told[text])
    }

    fn drop_unused(&self, inside: &mut Part) {
        drop_unused_labels(inside);
        listing::cut_listing(inside, &self.selection);
        if let Some(mentions) = &self.mentions {
            mentions.drop_other_operations(inside);
        }
    }

    fn rewrite(&self, mut part: Part, may_be_told: impl Fn(StringId) -> bool) -> Result<Part> {
        let redaction = self.redaction.as_deref();
        rewrite_strings(&mut part, |id, text, text_use| match (redaction, text_use) {
            (_, TextUse::Detail) if !may_be_told(id) => String::new(),
            _ if !may_be_told(id) && !text.is_empty() => NOT_SELECTED.into(),
            (Some(redaction), TextUse::Name) => redaction.name(text),
            (Some(redaction), _) => redaction.text(text),
            (None, _) => text.into(),
        });
        let catalog = part.header.catalog.is_some().then(|| self.catalog_of(&part)).transpose()?;
        part.args_filter = self.redaction.clone().map(|redaction| redaction as _);
        if let Some(catalog) = catalog {
            repack_args(&mut part, Some(&catalog))?;
        }
        let header = &mut part.header;
        // Other parts have been given these names by now.
        header.known_names.clear();
        header.other_hosts.clear();
        header.notes = header.notes.drain(..).map(Note::without_quotes).collect();
        if let Some(redaction) = redaction {
            redaction.header(header);
        }
        Ok(part)
    }

    fn catalog_of(&self, part: &Part) -> Result<Vec<u8>> {
        let mut catalog = Catalog::of(std::slice::from_ref(part))?;
        if let Some(mentions) = &self.mentions {
            mentions.drop_other_data(&mut catalog);
        }
        if let Some(redaction) = &self.redaction {
            tasks::redact_names(&mut catalog, redaction);
        }
        serde_json::to_vec(&catalog).map_err(Error::new)
    }
}

fn kept_if(stays: bool, record: Maybe<ArgsId>) -> Maybe<ArgsId> {
    if stays { record } else { Maybe::NONE }
}
