//! What is left of the notes of a run when only a piece of it is selected.

use rustc_hash::FxHashSet;

use super::redaction::Redaction;
use crate::state::{Header, Note, Selection, Severity};

/// Nothing tells whether what a note quotes lies inside a cut, so it keeps just its own words and its count. Damage to the
/// file of another rank may change the links and the clocks, and is still told, without the file.
pub fn notes_within(
    notes: Vec<Note>,
    headers: &[&Header],
    selection: &Selection,
    redaction: Option<&Redaction>,
) -> Vec<Note> {
    if !selection.is_cut() && redaction.is_none() {
        return notes;
    }
    let own_files = FxHashSet::from_iter(
        headers.iter().filter(|header| header.is_of_selected_rank(selection)).map(|header| &header.source),
    );
    let mut kept = Vec::<Note>::new();
    let mut of_others = Vec::<Note>::new();
    for note in notes.into_iter().map(Note::without_quotes) {
        if selection.ranks.is_none() || note.file.as_ref().is_none_or(|file| own_files.contains(file)) {
            kept.push(note);
        } else if let Some(known) = of_others.iter_mut().find(|known| known.code == note.code) {
            known.count += note.count;
        } else if note.severity == Severity::Damage {
            let message = format!("the file of a rank that is not selected is damaged ({})", note.code);
            of_others.push(Note { file: None, message, ..note });
        }
    }
    let notes = kept.into_iter().chain(of_others);
    match redaction {
        Some(redaction) => notes.map(|note| redaction.note(note)).collect(),
        None => notes.collect(),
    }
}
