//! From the paths that the user gave to the units that are parsed. What is particular to a format, it asks that.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::copies::is_compressed_copy;
use super::folder::list;
use super::format::{Candidates, Dispatch, Folders};
use super::formats::{self, FileSet};
use super::input::Input;
use super::unit::Unit;
use super::{archive, unrecognised};
use crate::error::InFile;
use crate::progress::Silent;
use crate::state::Notes;
use crate::state::notes::{NoteKind, PASSED_OVER, SECOND_COPY};
use crate::{Error, Result};

const BROKEN_FILE: NoteKind = NoteKind::damage(
    "broken-file",
    "files that are empty, damaged from the start or Git LFS pointers were passed over",
);

/// How far below a folder to look when it holds no profile itself.
const MOST_LEVELS: usize = 5;

struct Entry {
    path: PathBuf,
    /// In a folder, rather than named.
    was_found: bool,
}

pub fn find(paths: &[PathBuf], dispatch: Dispatch, notes: &mut Notes) -> Result<Vec<Unit>> {
    let mut paths = with_indices(paths);
    for format in formats::folder_formats() {
        paths = (format.resolve)(paths, dispatch)?;
    }
    let are_all_by_products = paths.iter().all(|path| formats::is_by_product(path));
    let mut entries = Vec::new();
    for path in paths {
        if path != Path::new("-") && fs::metadata(&path).in_file(&path)?.is_dir() {
            let found = search(&path, dispatch, notes).in_file(&path)?;
            entries.extend(found.into_iter().map(|path| Entry { path, was_found: true }));
        } else if are_all_by_products || !formats::is_by_product(&path) {
            entries.push(Entry { path, was_found: false });
        }
    }
    entries.sort_by(|a, b| a.path.cmp(&b.path));
    drop_copies(&mut entries, notes);
    into_units(entries, notes)
}

/// The files that an index stands for are replaced by it, as where a shell has listed a whole folder.
fn with_indices(paths: &[PathBuf]) -> Vec<PathBuf> {
    let (mut others, mut indices) = (Vec::new(), BTreeSet::new());
    for path in paths {
        match formats::index_of(path) {
            Some(index) => _ = indices.insert(index),
            None => others.push(path.clone()),
        }
    }
    others.retain(|path| !indices.contains(path));
    others.extend(indices);
    others
}

fn head_of(path: &Path) -> Vec<u8> {
    // Opening a pipe would take its first bytes.
    if !path.is_file() {
        return Vec::new();
    }
    Input::open(path, &Silent).map(|input| input.head().into()).unwrap_or_default()
}

fn into_units(entries: Vec<Entry>, notes: &mut Notes) -> Result<Vec<Unit>> {
    let named: HashSet<PathBuf> =
        entries.iter().filter(|entry| !entry.was_found).map(|entry| entry.path.clone()).collect();
    let unit = |FileSet { mut paths, format }| {
        let path = paths.remove(0);
        if path.is_dir() {
            let files = list(std::slice::from_ref(&path))?.into_iter().filter(|file| file.is_file());
            return Ok(vec![Unit {
                companions: files.collect(),
                path,
                was_found: false,
                format,
                piece: None,
            }]);
        }
        Unit { was_found: !named.contains(&path), path, companions: paths, format, piece: None }.divided()
    };
    let paths = entries.into_iter().map(|entry| entry.path).collect();
    let units = formats::group(paths, &head_of, notes).into_iter().map(unit);
    Ok(units.collect::<Result<Vec<_>>>()?.concat())
}

/// One of the `folders` that are recordings, or else the profiles that are in or just below `nearby`.
fn choose(
    format: &Folders,
    folders: Vec<PathBuf>,
    nearby: Vec<PathBuf>,
    dispatch: Dispatch,
    notes: &mut Notes,
) -> Result<Vec<PathBuf>> {
    let (below, mut beside): (Vec<_>, Vec<_>) =
        nearby.into_iter().filter(|_| dispatch.is_none()).partition(|path| path.is_dir());
    beside.extend(list(&below)?.into_iter().filter(|path| matches!(classify(path), Ok(Found::Raw))));
    let candidates =
        Candidates { folders, beside: &beside, open: &|path| Input::open(path, &Silent), dispatch };
    Ok((format.choose)(candidates, notes)?.map_or(beside, |folder| vec![folder]))
}

pub fn nothing_found(folder: &Path) -> Error {
    Error::new("there is no profile in this folder")
        .in_file(folder)
        .help("name a file to learn why it is not read")
}

/// The profiles on the first level that has any. Deeper ones are more often other runs than more ranks.
fn search(folder: &Path, dispatch: Dispatch, notes: &mut Notes) -> Result<Vec<PathBuf>> {
    if let Some(format) = formats::format_of_folder(folder) {
        // Its name may say which recording it is, and `.` has none.
        let folder = if folder.file_name().is_some() { folder.into() } else { folder.canonicalize()? };
        return choose(format, vec![folder], Vec::new(), dispatch, notes);
    }
    let mut folders = vec![folder.to_owned()];
    let mut refusal = None;
    let mut visited = HashSet::new();
    for _ in 0..MOST_LEVELS {
        // Links may lead back, or to one folder twice.
        folders.retain(|folder| visited.insert(folder.canonicalize().unwrap_or_else(|_| folder.clone())));
        let [mut raw, mut derived, mut deeper, mut broken, mut recordings] = [const { Vec::new() }; 5];
        let mut format_of_recordings = None;
        for path in list(&folders)? {
            match classify(&path)? {
                Found::Recording(format) => {
                    format_of_recordings = Some(format);
                    recordings.push(path);
                }
                Found::ByProduct => refusal = refusal.or_else(|| formats::refusal(&path)),
                Found::Folder => deeper.push(path),
                Found::Raw => raw.push(path),
                Found::Derived => derived.push(path),
                Found::Broken => broken.push(path),
                Found::Other => notes.add(&PASSED_OVER, || path.display().to_string()),
            }
        }
        if let Some(format) = format_of_recordings {
            return choose(format, recordings, [raw, deeper].concat(), dispatch, notes);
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
            notes.add_files(&SECOND_COPY, &derived);
            notes.add_files(&PASSED_OVER, &deeper);
            return Ok(raw);
        }
        folders = deeper;
    }
    Err(refusal.unwrap_or_else(|| nothing_found(folder)))
}

enum Found {
    Folder,
    /// A folder that is one recording.
    Recording(&'static Folders),
    Raw,
    /// An archive or something that spanwise wrote, quite likely made from the files beside it.
    Derived,
    ByProduct,
    /// Empty, or damaged before its format shows.
    Broken,
    Other,
}

fn classify(path: &Path) -> Result<Found> {
    match fs::metadata(path) {
        _ if formats::index_of(path).is_some() => return Ok(Found::ByProduct),
        Ok(metadata) if metadata.is_dir() => {
            return Ok(formats::format_of_folder(path).map_or(Found::Folder, Found::Recording));
        }
        Ok(_) if formats::is_by_product(path) => return Ok(Found::ByProduct),
        Ok(metadata) if metadata.is_file() => {}
        // Opening a pipe would block, and a link may lead nowhere.
        _ => return Ok(Found::Other),
    }
    let input = Input::open(path, &Silent)?;
    let head = input.head();
    Ok(match formats::format_of(head) {
        _ if archive::recognises(head) || formats::is_own_export(head) => Found::Derived,
        Some(_) => Found::Raw,
        None if head.is_empty() || input.damage().is_some() || unrecognised::is_lfs_pointer(head) => {
            Found::Broken
        }
        None if unrecognised::may_be_long_log(&input) && input.name().contains(".json") => Found::Raw,
        None => Found::Other,
    })
}

/// Drops what is there twice, or also uncompressed.
fn drop_copies(entries: &mut Vec<Entry>, notes: &mut Notes) {
    let paths: HashSet<PathBuf> = entries.iter().map(|entry| entry.path.clone()).collect();
    let mut seen = HashSet::new();
    entries.retain(|Entry { path, was_found }| {
        let is_copy = *was_found && is_compressed_copy(path, |other| paths.contains(other))
            || !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone()));
        if is_copy {
            notes.add(&SECOND_COPY, || path.display().to_string());
        }
        !is_copy
    });
}
