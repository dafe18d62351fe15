//! From the paths that the user gave to the files that are parsed, one by one.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::InFile;
use crate::progress::Silent;
use crate::read::{self, Input};
use crate::state::Notes;
use crate::state::notes::NoteKind;
use crate::{Error, Result};

pub const PASSED_OVER: NoteKind =
    NoteKind::notice("passed-over", "files or folders that are no profiles were passed over");
const BROKEN_FILE: NoteKind =
    NoteKind::damage("broken-file", "files that are empty or damaged from the start were passed over");
const SECOND_COPY: NoteKind =
    NoteKind::notice("second-copy", "files that repeat or were made from other inputs were passed over");

/// How far below a folder to look when it holds no profile itself.
const MOST_LEVELS: usize = 4;

#[derive(Clone)]
pub struct Unit {
    pub path: PathBuf,
    /// Found in a folder rather than named, so it may turn out to be no profile.
    pub was_found: bool,
}

pub fn find(paths: &[PathBuf], notes: &mut Notes) -> Result<Vec<Unit>> {
    let mut units = Vec::new();
    for path in paths {
        if path != Path::new("-") && fs::metadata(path).in_file(path)?.is_dir() {
            units.extend(search(path, notes)?.into_iter().map(|path| Unit { path, was_found: true }));
        } else {
            units.push(Unit { path: path.clone(), was_found: false });
        }
    }
    units.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(without_copies(units, notes))
}

pub fn nothing_found(folder: &Path) -> Error {
    Error::new("there is no profile in this folder")
        .in_file(folder)
        .help("name a file to learn why it is not read")
}

/// The profiles on the first level that has any. Deeper ones are more often other runs than more ranks.
fn search(folder: &Path, notes: &mut Notes) -> Result<Vec<PathBuf>> {
    let mut folders = vec![folder.to_owned()];
    for _ in 0..MOST_LEVELS {
        let [mut raw, mut derived, mut deeper, mut broken] = [const { Vec::new() }; 4];
        for path in list(&folders)? {
            match classify(&path)? {
                Found::Folder => deeper.push(path),
                Found::Raw => raw.push(path),
                Found::Derived => derived.push(path),
                Found::Broken => broken.push(path),
                Found::Other => notes.add(&PASSED_OVER, || path.display().to_string()),
            }
        }
        if raw.is_empty() {
            std::mem::swap(&mut raw, &mut derived);
        }
        for path in broken {
            let is_like_the_profiles = path
                .extension()
                .is_some_and(|end| end == "gz" || raw.iter().any(|raw| raw.extension() == Some(end)));
            notes.add(if is_like_the_profiles { &BROKEN_FILE } else { &PASSED_OVER }, || {
                path.display().to_string()
            });
        }
        if !raw.is_empty() {
            derived.iter().for_each(|path| notes.add(&SECOND_COPY, || path.display().to_string()));
            deeper.iter().for_each(|path| notes.add(&PASSED_OVER, || path.display().to_string()));
            return Ok(raw);
        }
        folders = deeper;
    }
    Err(nothing_found(folder))
}

fn list(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in folders {
        for entry in fs::read_dir(folder).in_file(folder)? {
            let entry = entry.in_file(folder)?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                paths.push(entry.path());
            }
        }
    }
    paths.sort();
    Ok(paths)
}

enum Found {
    Folder,
    Raw,
    /// Written by spanwise, quite likely from the files beside it.
    Derived,
    /// Empty, or damaged before its format shows.
    Broken,
    Other,
}

fn classify(path: &Path) -> Result<Found> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => return Ok(Found::Folder),
        Ok(metadata) if metadata.is_file() => {}
        // Opening a pipe would block, and a link may lead nowhere.
        _ => return Ok(Found::Other),
    }
    let input = Input::open(path, &Silent)?;
    Ok(match read::format_of(input.head()) {
        _ if super::is_snapshot(input.head()) || input.head().starts_with(b"{\"spanwise\":") => {
            Found::Derived
        }
        Some(_) => Found::Raw,
        None if input.head().is_empty() || input.damage().is_some() => Found::Broken,
        None => Found::Other,
    })
}

/// Keeps one representation of each capture.
fn without_copies(mut units: Vec<Unit>, notes: &mut Notes) -> Vec<Unit> {
    let paths: HashSet<PathBuf> = units.iter().map(|unit| unit.path.clone()).collect();
    let mut seen = HashSet::new();
    units.retain(|Unit { path, was_found }| {
        let has_sibling = |extension: &str| paths.contains(&path.with_extension(extension));
        let is_copy = match path.extension().and_then(|extension| extension.to_str()) {
            Some("nsys-rep" | "qdrep") => ["sqlite", "sqlite.gz", "sqlite.zst"].into_iter().any(has_sibling),
            Some("gz") => *was_found && has_sibling(""),
            Some("zst") => *was_found && (has_sibling("") || has_sibling("gz")),
            _ => false,
        } || !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        if is_copy {
            notes.add(&SECOND_COPY, || path.display().to_string());
        }
        !is_copy
    });
    units
}
