//! What every request has in common.

use serde::Serialize;

use crate::meaning::Vocabulary;
use crate::state::Selection;

/// Which part of a run to look at, and what the user says that its names mean.
#[derive(Clone, Default, Serialize)]
pub struct Focus {
    pub selection: Selection,
    pub vocabulary: Vocabulary,
}

impl Focus {
    /// As much of it as the links between ranks depend on. They are of the whole run, so that its clock is the same
    /// whatever is selected.
    pub(super) fn for_links(&self) -> Focus {
        let mut focus = Focus::default();
        if self.vocabulary.adds_communication() {
            focus.vocabulary = Vocabulary { step: None, ..self.vocabulary.clone() };
            focus.selection.raw_names = self.selection.raw_names;
            focus.selection.renames.clone_from(&self.selection.renames);
        }
        focus
    }

    pub(super) fn without_window(&self) -> Focus {
        let selection = Selection {
            from: None,
            to: None,
            units: Vec::new(),
            within: None,
            follows_launches: false,
            ..self.selection.clone()
        };
        Focus { selection, ..self.clone() }
    }
}

impl From<Selection> for Focus {
    fn from(selection: Selection) -> Focus {
        Focus { selection, vocabulary: Vocabulary::default() }
    }
}
