//! Tar and ZIP archives. Their files are held in memory, and never written to disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use super::folder::Folder;
use super::format::{Candidates, Dispatch, Folders};
use super::formats::{self, FileSet};
use super::input::Input;
use super::limits;
use super::parse::{parse_files, parse_folder};
use crate::state::notes::{PASSED_OVER, TRUNCATED};
use crate::state::{Notes, Part};
use crate::{Error, Result};

type Contents = BTreeMap<PathBuf, Vec<u8>>;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.get(257..262) == Some(b"ustar")
}

pub fn read(input: &mut Input, dispatch: Dispatch) -> Result<Vec<Part>> {
    let mut contents = Contents::new();
    let mut notes = Notes::default();
    if input.head().starts_with(b"PK") {
        unzip(input, &mut contents)?;
    } else if let Err(error) = untar(input, &mut contents) {
        if error.kind() == io::ErrorKind::OutOfMemory {
            return Err(Error::new("the archive's files do not fit in memory").help("unpack it first"));
        }
        notes.add(&TRUNCATED, || error.to_string());
    }
    // The checksum of compressed data comes after the archive's end.
    io::copy(input, &mut io::sink())?;
    input.report_damage(&mut notes);
    let is_damaged = !notes.is_empty();
    let mut parts = read_contents(&contents, input.path(), dispatch, &mut notes).map_err(|error| {
        if is_damaged { error.help("the archive is cut short or damaged; copy it again") } else { error }
    })?;
    if is_damaged && parts.iter().all(|part| part.last_end().is_none() && part.thread_trace.code.is_empty()) {
        return Err(
            Error::new("the archive is cut short or damaged before any of its profile").help("copy it again")
        );
    }
    parts[0].header.notes.extend(notes.into_vec());
    Ok(parts)
}

/// Keeps what a reader may ask for, and only the names of by-products.
fn keep(name: &Path, file: &mut impl Read, contents: &mut Contents) -> io::Result<()> {
    let name: PathBuf = name.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let is_hidden = name.iter().any(|part| part.as_encoded_bytes().starts_with(b".") || part == "__MACOSX");
    if is_hidden {
        return Ok(());
    }
    let mut bytes = Vec::new();
    if !formats::is_by_product(&name) {
        file.read_to_end(&mut bytes)?;
    }
    contents.insert(name, bytes);
    Ok(())
}

fn untar(input: &mut Input, contents: &mut Contents) -> io::Result<()> {
    for entry in tar::Archive::new(io::BufReader::with_capacity(256 << 10, input)).entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = entry.path()?.into_owned();
            keep(&name, &mut entry, contents)?;
        }
    }
    Ok(())
}

fn unzip(input: &mut Input, contents: &mut Contents) -> Result<()> {
    fn unreadable(error: impl std::fmt::Display) -> Error {
        Error::new(format!("the ZIP archive cannot be read: {error}")).help("copy it again, or unpack it")
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes)?;
    // The sizes that entries declare are not trusted.
    let mut room = limits::most_unpacked(bytes.len() as u64);
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        if entry.is_file() {
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let mut entry = entry.take(room);
            keep(Path::new(&name), &mut entry, contents).map_err(unreadable)?;
            room = Some(entry.limit()).filter(|&room| room > 0).ok_or_else(limits::expands_too_much)?;
        }
    }
    Ok(())
}

/// Returns at least one part.
fn read_contents(
    contents: &Contents,
    archive: &Path,
    dispatch: Dispatch,
    notes: &mut Notes,
) -> Result<Vec<Part>> {
    let open =
        |name: &Path| Input::in_memory(&archive.join(name), contents.get(name).map_or(&[], Vec::as_slice));
    let recordings_of = |format: &Folders| {
        let signs = contents.keys().filter(|name| (format.is_sign)(name));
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
        contents.keys().filter(is_loose).cloned().partition(is_profile);
    for (format, folders) in recordings.into_iter().filter(|(_, folders)| !folders.is_empty()) {
        let candidates = Candidates { folders, beside: &profiles, open: &open, dispatch };
        if let Some(folder) = (format.choose)(candidates, notes)? {
            let place: PathBuf = archive.components().chain(folder.components()).collect();
            return Ok(vec![parse_folder(&Folder::Archived(&folder, contents), &place, format)?]);
        }
    }
    let head_of = |name: &Path| open(name).map(|input| input.head().into()).unwrap_or_default();
    let sets = formats::group(profiles.clone(), &head_of, notes);
    notes.add_files(&PASSED_OVER, &others);
    let mut parts = Vec::new();
    for FileSet { paths, format } in sets {
        match parse_files(paths.iter().map(|name| open(name)).collect::<Result<_>>()?, format) {
            Err(error) if error.is_unrecognised() => {
                notes.add(&PASSED_OVER, || paths[0].display().to_string())
            }
            part => parts.push(part?),
        }
    }
    if !parts.is_empty() {
        Ok(parts)
    } else if let Some(refusal) = contents.keys().find_map(|name| formats::refusal(name)) {
        Err(refusal)
    } else if contents.contains_key(Path::new("xl/workbook.xml")) {
        Err(Error::unrecognised("this is an Excel workbook")
            .help("use the CSV file as the profiler wrote it"))
    } else {
        Err(Error::unrecognised("there is no profile in this archive"))
    }
}
