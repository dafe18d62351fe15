//! Tar and ZIP archives. They are read as they pass, and never unpacked into files.

mod entries;
mod members;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use members::Members;

use super::Park;
use super::copies::is_compressed_copy;
use super::folder::Folder;
use super::format::{Candidates, Dispatch, Folders, Format, Neighbours};
use super::formats::{self, FileSet};
use super::input::Input;
use super::parse::{parse_files, parse_folder, parse_piece};
use crate::error::InFile;
use crate::state::notes::{PASSED_OVER, SECOND_COPY};
use crate::state::{Note, Notes, Part};
use crate::{Error, Result};

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.get(257..262) == Some(b"ustar")
}

pub fn read(input: &mut Input, dispatch: Dispatch, park: Park) -> Result<Vec<Part>> {
    let path = input.path().to_owned();
    let mut members = Members::new(&path, park);
    let mut notes = Notes::default();
    entries::for_each(input, &mut notes, |entry| members.add(entry))?;
    members.follow_links();
    let is_damaged = !notes.is_empty();
    let mut parts = choose_parts(&members, &path, dispatch, park, &mut notes).map_err(|error| {
        if is_damaged { error.help("the archive is cut short or damaged; copy it again") } else { error }
    })?;
    if is_damaged && parts.iter().all(|part| part.last_end().is_none() && part.thread_trace.code.is_empty()) {
        return Err(
            Error::new("the archive is cut short or damaged before any of its profile").help("copy it again")
        );
    }
    let of_archive = |note| Note { file: Some(input.name()), ..note };
    parts[0].header.notes.extend(notes.into_vec().into_iter().map(of_archive));
    Ok(parts)
}

/// Returns at least one part.
fn choose_parts(
    members: &Members,
    archive: &Path,
    dispatch: Dispatch,
    park: Park,
    notes: &mut Notes,
) -> Result<Vec<Part>> {
    let open = |name: &Path| members.open(name);
    let recordings_of = |format: &Folders| {
        let signs = members.names().filter(|name| (format.is_sign)(name));
        Vec::from_iter(signs.filter_map(|name| name.parent().map(PathBuf::from)).collect::<BTreeSet<_>>())
    };
    let recordings = Vec::from_iter(formats::folder_formats().map(|format| (format, recordings_of(format))));
    let is_loose = |name: &&PathBuf| {
        let mut folders = recordings.iter().flat_map(|(_, folders)| folders);
        !formats::is_by_product(name) && !folders.any(|folder| name.starts_with(folder))
    };
    let is_profile =
        |name: &PathBuf| open(name).is_ok_and(|input| formats::format_of(input.head()).is_some());
    let (profiles, others): (Vec<_>, Vec<_>) =
        members.names().filter(is_loose).cloned().partition(is_profile);
    for (format, folders) in recordings.into_iter().filter(|(_, folders)| !folders.is_empty()) {
        let candidates = Candidates { folders, beside: &profiles, open: &open, dispatch };
        if let Some(folder) = (format.choose)(candidates, notes)? {
            let place: PathBuf = archive.components().chain(folder.components()).collect();
            let read = |name: &Path, buffer: &mut Vec<u8>| {
                members.bytes(&folder.join(name))?.read_to_end(buffer).ok()
            };
            return Ok(vec![parse_folder(&Folder::Archived(&read), &place, format)?]);
        }
    }
    let head_of = |name: &Path| open(name).map(|input| input.head().into()).unwrap_or_default();
    let sets = formats::group(without_copies(&profiles, members, &head_of, notes), &head_of, notes);
    let others = Vec::from_iter(others.into_iter().filter(|name| !formats::may_have_index(&head_of(name))));
    notes.add_files(&PASSED_OVER, &others);
    let mut parts = Vec::new();
    for FileSet { paths, format } in sets {
        if let Some(format @ Format { index: Some(index), .. }) = formats::format_of(&head_of(&paths[0])) {
            let input = open(&paths[0])?;
            let neighbours = InArchive { members, folder: paths[0].parent().unwrap_or(Path::new("")) };
            for piece in (index.divide)(&input, &neighbours).in_file(input.path())? {
                if let Some(earlier) = parts.last_mut() {
                    park(earlier);
                }
                parts.push(parse_piece(&*piece, input.path(), format, &neighbours)?);
            }
            continue;
        }
        let parse = || {
            if let Some(earlier) = parts.last_mut() {
                park(earlier);
            }
            parse_files(paths.iter().map(|name| open(name)).collect::<Result<_>>()?, format)
        };
        match members.parsed(&paths[0]).unwrap_or_else(parse) {
            Err(error) if error.is_unrecognised() => {
                notes.add(&PASSED_OVER, || paths[0].display().to_string())
            }
            part => parts.push(part?),
        }
    }
    if !parts.is_empty() {
        Ok(parts)
    } else if let Some(refusal) = members.names().find_map(|name| formats::refusal(name)) {
        Err(refusal)
    } else if members.names().any(|name| name == Path::new("xl/workbook.xml")) {
        Err(Error::unrecognised("this is an Excel workbook")
            .help("use the CSV file as the profiler wrote it"))
    } else {
        Err(Error::unrecognised("there is no profile in this archive"))
    }
}

struct InArchive<'a> {
    members: &'a Members<'a>,
    folder: &'a Path,
}

impl Neighbours for InArchive<'_> {
    fn has(&self, name: &Path) -> bool {
        self.members.bytes(&self.folder.join(name)).is_some()
    }

    fn open(&self, name: &Path) -> Result<Input<'_>> {
        self.members.open(&self.folder.join(name))
    }
}

/// Leaves out what a folder would.
fn without_copies(
    profiles: &[PathBuf],
    members: &Members,
    head_of: &dyn Fn(&Path) -> Vec<u8>,
    notes: &mut Notes,
) -> Vec<PathBuf> {
    let all = BTreeSet::from_iter(profiles.iter().map(PathBuf::as_path));
    let exports =
        BTreeSet::from_iter(all.iter().copied().filter(|name| formats::is_own_export(&head_of(name))));
    let is_copy = |name: &PathBuf| {
        is_compressed_copy(name, |other| all.contains(other))
            || members.symbolic_target(name).is_some_and(|target| all.contains(&**target))
            || exports.len() < all.len() && exports.contains(&**name)
    };
    let (copies, originals): (Vec<_>, Vec<_>) = profiles.iter().cloned().partition(is_copy);
    notes.add_files(&SECOND_COPY, &copies);
    originals
}
