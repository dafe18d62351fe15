//! Tar and ZIP archives. Their files are held in memory, and never written to disk.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Cursor, Read};
use std::path::{Component, Path, PathBuf};

use super::rocm::layout::{self, Dispatches};
use super::rocm::thread_trace::{Files, MANIFEST};
use super::{Input, format_of, limits, read_set, read_thread_trace, rocm};
use crate::state::notes::{PASSED_OVER, SECOND_COPY, TRUNCATED};
use crate::state::{Notes, Part};
use crate::{Error, Result};

type Contents = BTreeMap<PathBuf, Vec<u8>>;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.get(257..262) == Some(b"ustar")
}

/// `dispatch` chooses among thread traces.
pub fn read(input: &mut Input, dispatch: Option<u64>) -> Result<Vec<Part>> {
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
    if is_damaged && parts.iter().all(|part| part.last_end().is_none() && part.code.is_empty()) {
        return Err(
            Error::new("the archive is cut short or damaged before any of its profile").help("copy it again")
        );
    }
    parts[0].header.notes.extend(notes.into_vec());
    Ok(parts)
}

/// Keeps what a reader may ask for, and only the names of rocprof's by-products.
fn keep(name: &Path, file: &mut impl Read, contents: &mut Contents) -> io::Result<()> {
    let name: PathBuf = name.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let is_hidden = name.iter().any(|part| part.as_encoded_bytes().starts_with(b".") || part == "__MACOSX");
    let mut bytes = Vec::new();
    if !is_hidden && !layout::is_by_product(&name) {
        file.read_to_end(&mut bytes)?;
    }
    contents.extend((!is_hidden).then_some((name, bytes)));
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
    dispatch: Option<u64>,
    notes: &mut Notes,
) -> Result<Vec<Part>> {
    let open = |name: &Path| Input::in_memory(&archive.join(name), &contents[name]);
    let shows_trace = |name: &&PathBuf| name.ends_with(MANIFEST) || layout::is_wave_file(name);
    let folders: BTreeSet<&Path> =
        contents.keys().filter(shows_trace).filter_map(|name| name.parent()).collect();
    let code_of = |folder: &Path| {
        contents.get(&folder.join("code.json")).map(|code| code[..code.len().min(400)].to_vec())
    };
    let dispatches = Dispatches(
        folders.into_iter().map(|folder| (folder.into(), code_of(folder).unwrap_or_default())).collect(),
    );
    let is_loose = |name: &&PathBuf| {
        !layout::is_by_product(name) && !dispatches.0.iter().any(|found| name.starts_with(&found.0))
    };
    let (profiles, others): (Vec<PathBuf>, Vec<PathBuf>) = contents
        .keys()
        .filter(is_loose)
        .cloned()
        .partition(|name| open(name).is_ok_and(|input| format_of(input.head()).is_some()));
    if !dispatches.0.is_empty() {
        if dispatch.is_some() || !profiles.iter().any(|name| open(name).is_ok_and(rocm::holds_kernels)) {
            let folder = dispatches.choose(dispatch)?;
            let place: PathBuf = archive.components().chain(folder.components()).collect();
            return Ok(vec![read_thread_trace(&Files::Archived(folder, contents), &place)?]);
        }
        notes.push(dispatches.note_beside_kernels());
    }
    let (sets, copies) =
        layout::group(profiles, |name| open(name).map(|input| input.head().into()).unwrap_or_default());
    let mut parts = Vec::new();
    for (kind, names) in [(&SECOND_COPY, copies), (&PASSED_OVER, others)] {
        names.iter().for_each(|name| notes.add(kind, || name.display().to_string()));
    }
    for set in sets {
        match read_set(set.iter().map(|name| open(name)).collect::<Result<_>>()?) {
            Err(error) if error.is_unrecognised() => notes.add(&PASSED_OVER, || set[0].display().to_string()),
            part => parts.push(part?),
        }
    }
    match parts.is_empty() {
        true if contents.keys().any(|name| layout::is_raw_thread_trace(name)) => Err(rocm::undecoded()),
        true if contents.contains_key(Path::new("xl/workbook.xml")) => {
            Err(Error::unrecognised("this is an Excel workbook")
                .help("use the CSV file as the profiler wrote it"))
        }
        true => Err(Error::unrecognised("there is no profile in this archive")),
        false => Ok(parts),
    }
}
