//! Notes in words, as people are told them.

use crate::state::Note;
use crate::units::{count, counted};

const FILES_LISTED: usize = 3;

pub fn describe_note(note: &Note) -> String {
    let file = note.file.as_ref().map_or(String::new(), |file| format!("{file}: "));
    let extent = match (note.count, &note.first) {
        // Such a note has its count in its wording.
        (count, None) if count == 1 || note.message.starts_with(&format!("{count} ")) => String::new(),
        (1, Some(place)) => format!(" ({place})"),
        (many, None) => format!(" ({})", count(many)),
        (many, Some(place)) => format!(" ({}; first: {place})", count(many)),
    };
    format!("{file}{}{extent}", note.message)
}

/// The gravest comes last. A note that many ranks share is told once, unless `each_file` is set.
pub fn word_notes<'a>(notes: impl Iterator<Item = &'a Note>, each_file: bool) -> Vec<(&'a Note, String)> {
    let mut notes: Vec<&Note> = notes.collect();
    notes.sort_by_key(|note| (note.severity, &note.code));
    let mut worded = Vec::new();
    for alike in notes.chunk_by(|a, b| a.code == b.code) {
        if each_file || alike.len() <= FILES_LISTED {
            worded.extend(alike.iter().map(|&note| (note, describe_note(note))));
        } else {
            let others = counted(alike.len() as u64 - 1, "more file");
            worded.push((
                alike[0],
                format!("{}; likewise in {others}, which -v lists", describe_note(alike[0])),
            ));
        }
    }
    worded
}
