//! The table of formats, and the questions that are put to all of them.

use std::path::{Path, PathBuf};

use super::format::{Folders, Format, Index, Listing};
use super::{chrome, legion, nsight, otf2, perfetto, rocm, sqlite, xplane};
use crate::Error;
use crate::state::Notes;
use crate::state::notes::SECOND_COPY;

/// Tried in order, so formats without a signature come last.
pub const FORMATS: &[Format] = &[
    DATABASE,
    nsight::REPORT,
    otf2::FORMAT,
    xplane::FORMAT,
    perfetto::FORMAT,
    legion::BINARY,
    legion::TEXT,
    rocm::json::FORMAT,
    rocm::v1::FORMAT,
    rocm::csv::FORMAT,
    rocm::thread_trace::FORMAT,
    chrome::FORMAT,
];

/// Databases show whose they are only by their tables.
const DATABASE: Format = Format {
    // One of rocprof's is looked into again if there are thread traces beside it.
    stands_alone: |name, _| !rocm::file_sets::bare(name).ends_with(".db"),
    ..Format::new("Nsight Systems and ROCm SQLite", sqlite::recognises, |inputs, builder| {
        let database = sqlite::Database::open(&mut inputs[0])?;
        let outcome =
            rocm::read_database(&database, builder).unwrap_or_else(|| nsight::read(&database, builder));
        database.check_is_unchanged().and(outcome)
    })
};

pub fn format_of(head: &[u8]) -> Option<&'static Format> {
    FORMATS.iter().find(|format| (format.recognises)(head))
}

pub fn is_by_product(path: &Path) -> bool {
    FORMATS.iter().any(|format| (format.is_by_product)(path))
}

pub fn refusal(path: &Path) -> Option<Error> {
    FORMATS.iter().find_map(|format| (format.refusal)(path))
}

pub fn is_own_export(head: &[u8]) -> bool {
    FORMATS.iter().any(|format| (format.is_own_export)(head))
}

fn indices() -> impl Iterator<Item = &'static Index> {
    FORMATS.iter().filter_map(|format| format.index.as_ref())
}

/// The index on disk that stands for a file or a folder.
pub fn index_of(path: &Path) -> Option<PathBuf> {
    indices().find_map(|index| (index.owner_of)(path))
}

pub fn may_have_index(head: &[u8]) -> bool {
    indices().any(|index| (index.recognises_member)(head))
}

pub fn folder_formats() -> impl Iterator<Item = &'static Folders> {
    FORMATS.iter().filter_map(|format| format.folders.as_ref())
}

/// The format of a folder on disk that is one recording.
pub fn format_of_folder(folder: &Path) -> Option<&'static Folders> {
    folder_formats().find(|format| (format.recognises)(folder))
}

/// Files that are parsed together.
pub struct FileSet {
    pub paths: Vec<PathBuf>,
    /// The format that put them together. That of a single file shows in its content.
    pub format: Option<&'static Format>,
}

pub fn group(files: Vec<PathBuf>, head_of: &dyn Fn(&Path) -> Vec<u8>, notes: &mut Notes) -> Vec<FileSet> {
    let mut listing = Listing { files, head_of, sets: Vec::new(), copies: Vec::new(), notes };
    let mut sets = Vec::new();
    for format in FORMATS {
        (format.group)(&mut listing);
        sets.extend(
            listing
                .sets
                .drain(..)
                .map(|paths| FileSet { format: (paths.len() > 1).then_some(format), paths }),
        );
    }
    for copy in listing.copies {
        listing.notes.add(&SECOND_COPY, || copy.display().to_string());
    }
    sets.extend(listing.files.into_iter().map(|path| FileSet { paths: vec![path], format: None }));
    sets.sort_by(|a, b| a.paths.cmp(&b.paths));
    sets
}
