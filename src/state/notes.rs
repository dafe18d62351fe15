//! The record of everything that was skipped, repaired or guessed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Ordinary for the format, and shown only on request.
    Detail,
    /// The input is sound, but the user should know this when reading the answer.
    Notice,
    /// Something was lost or repaired. Strict mode refuses it.
    Damage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Note {
    pub code: String,
    pub message: String,
    pub count: u64,
    pub file: Option<String>,
    pub severity: Severity,
    /// Where it first happened.
    pub first: Option<String>,
}

impl Note {
    /// Without what it repeats of the input: its place, and the list that some messages end with.
    pub fn without_quotes(mut self) -> Note {
        if [UNREAD_TABLE.code, THREAD_TRACES.code, MIXED_RUNS.code].contains(&&*self.code) {
            self.message.truncate(self.message.find(": ").unwrap_or(self.message.len()));
        }
        Note { first: None, ..self }
    }
}

/// One kind of note. Its code is stable, so scripts may test for it.
pub struct NoteKind {
    pub code: &'static str,
    pub severity: Severity,
    pub message: &'static str,
}

impl NoteKind {
    pub const fn detail(code: &'static str, message: &'static str) -> Self {
        NoteKind { code, severity: Severity::Detail, message }
    }

    pub const fn notice(code: &'static str, message: &'static str) -> Self {
        NoteKind { code, severity: Severity::Notice, message }
    }

    pub const fn damage(code: &'static str, message: &'static str) -> Self {
        NoteKind { code, severity: Severity::Damage, message }
    }

    /// A note whose wording carries its own figures.
    pub fn worded(&self, count: u64, message: String) -> Note {
        Note { message, ..self.note(count, None) }
    }

    pub fn note(&self, count: u64, first: Option<String>) -> Note {
        let code = self.code.into();
        let message = self.message.into();
        Note { code, message, count, file: None, severity: self.severity, first }
    }
}

/// Shared by all formats, because comparisons need to know that a run is incomplete.
pub const TRUNCATED: NoteKind =
    NoteKind::damage("truncated", "the file is cut short; every whole record before the cut was read");

pub const UNCLOSED: NoteKind =
    NoteKind::notice("unclosed-span", "spans that never ended were closed at the end of the recording");

pub const PASSED_OVER: NoteKind =
    NoteKind::notice("passed-over", "files or folders that are no profiles were passed over");

pub const SECOND_COPY: NoteKind =
    NoteKind::notice("second-copy", "files that repeat or were made from other inputs were passed over");

pub const MIXED_RUNS: NoteKind = NoteKind::notice(
    "mixed-runs",
    "the files seem to be of different runs, so what joins them cannot be trusted; to compare runs, use `spanwise diff`",
);
pub const THREAD_TRACES: NoteKind = NoteKind::notice("thread-traces", "");

pub const UNREAD_TABLE: NoteKind =
    NoteKind::notice("unread-table", "timed rows of a kind that is not read were left out");

pub const BROKEN_EVENT: NoteKind =
    NoteKind::damage("broken-event", "events that could not be read were skipped");

pub const UNMATCHED_END: NoteKind =
    NoteKind::notice("unmatched-end", "ends whose begin is not in the file were skipped");

pub const REMOVED_SPANS: NoteKind = NoteKind::notice(
    "removed-spans",
    "spans that --kind or --match hid were left out of this file, so their time counts for their callers or as idle, and what \
     waited for what is unknown",
);

/// One note for all of them, given with their counts of rows.
pub fn unread_tables(tables: &[(String, u64)]) -> Option<Note> {
    const MOST_NAMED: usize = 6;
    let mut names =
        Vec::from_iter(tables.iter().take(MOST_NAMED).map(|(name, _)| format!("{name:.60}"))).join(", ");
    if tables.len() > MOST_NAMED {
        names += &format!(" and {} more", tables.len() - MOST_NAMED);
    }
    let count = tables.iter().map(|(_, count)| count).sum();
    (count > 0).then(|| UNREAD_TABLE.worded(count, format!("{}: {names}", UNREAD_TABLE.message)))
}

/// The notes of these three kinds are worded for the case.
pub const LOST_RECORDS: NoteKind = NoteKind::damage("lost-records", "");
pub const IMPOSSIBLE_RECORD: NoteKind = NoteKind::damage("impossible-record", "");
pub const CLOCK_SKEW: NoteKind = NoteKind::notice("clock-skew", "");

/// Notes, counted by code.
#[derive(Clone, Debug, Default)]
pub struct Notes(Vec<Note>);

impl Notes {
    /// Counts one occurrence. `place` is only asked for the first time.
    pub fn add(&mut self, kind: &NoteKind, place: impl FnOnce() -> String) {
        self.add_many(kind, 1, place);
    }

    pub fn add_files(&mut self, kind: &NoteKind, files: &[std::path::PathBuf]) {
        self.add_many(kind, files.len() as u64, || files[0].display().to_string());
    }

    pub fn add_many(&mut self, kind: &NoteKind, count: u64, place: impl FnOnce() -> String) {
        match self.0.iter_mut().find(|note| note.code == kind.code) {
            Some(note) => note.count += count,
            None if count > 0 => self.0.push(kind.note(count, Some(place()).filter(|p| !p.is_empty()))),
            None => {}
        }
    }

    pub fn push(&mut self, note: Note) {
        match self.0.iter_mut().find(|known| known.code == note.code) {
            Some(known) => known.count += note.count,
            None => self.0.push(note),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, kind: &NoteKind) -> bool {
        self.0.iter().any(|note| note.code == kind.code)
    }

    pub fn merge(&mut self, later: Notes) {
        for note in later.0 {
            self.push(note);
        }
    }

    pub fn into_vec(self) -> Vec<Note> {
        self.0
    }
}
