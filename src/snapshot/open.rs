//! Opens snapshots. Only the manifest is read at first; a part's checksums are verified when it is loaded.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustc_hash::FxHashMap;
use zip::ZipArchive;

use super::contents::{Contents, Visit};
use super::{
    FORMAT_VERSION, MANIFEST_ENTRY, Manifest, PartManifest, SIGNATURE_ENTRY, column_entry, npy_header,
};
use crate::error::InFile;
use crate::state::column::{Cell, Column};
use crate::state::columnar::ColumnSource;
use crate::state::ids::Id;
use crate::state::{Part, PartSource, StoredPart, check};
use crate::{Error, Result};

fn damaged(cause: impl Display) -> Error {
    Error::new(format!("the snapshot is damaged: {cause}")).help("convert the original profile again")
}

/// `path` is for messages.
pub fn open(contents: Contents, path: &Path) -> Result<Vec<StoredPart>> {
    let stored = |part: SavedPart| StoredPart { header: part.listed.header.clone(), source: Arc::new(part) };
    Ok(saved_parts(contents, path)?.into_iter().map(stored).collect())
}

/// What `save_tables` wrote.
pub fn open_tables(contents: Contents, path: &Path) -> Result<SavedPart> {
    saved_parts(contents, path)?.pop().ok_or_else(|| damaged("it is empty"))
}

fn saved_parts(contents: Contents, path: &Path) -> Result<Vec<SavedPart>> {
    let directory = read_directory(&contents).in_file(path)?;
    let file = Arc::new(SnapshotFile { contents: Arc::new(contents), directory, path: path.into() });
    let saved = |(number, listed)| SavedPart {
        file: file.clone(),
        number,
        listed,
        is_checked: AtomicBool::new(false),
    };
    Ok(read_manifest(&file).in_file(path)?.parts.into_iter().enumerate().map(saved).collect())
}

fn read_manifest(file: &SnapshotFile) -> Result<Manifest> {
    let entries = file.visit([SIGNATURE_ENTRY])?;
    let version = String::from_utf8_lossy(entries.bytes(SIGNATURE_ENTRY)?);
    match version.trim().parse::<u32>().map_err(damaged)? {
        FORMAT_VERSION => {}
        newer => {
            return Err(Error::new(format!(
                "this snapshot has format {newer}, and this build reads up to {FORMAT_VERSION}"
            ))
            .help("upgrade spanwise, or convert the original profile again"));
        }
    }
    serde_json::from_slice(file.visit([MANIFEST_ENTRY])?.bytes(MANIFEST_ENTRY)?).map_err(damaged)
}

struct Entry {
    /// From its local header to that of the next entry.
    extent: Range<usize>,
    length: usize,
    checksum: u32,
}

fn read_directory(contents: &Contents) -> Result<FxHashMap<Box<[u8]>, Entry>> {
    let archive = ZipArchive::new(contents.reader()?)
        .map_err(|_| damaged("it is cut short, or its index is broken"))?;
    let entry = |index| {
        let entry = archive.by_index_data(index).map_err(damaged)?;
        let extent = contents.len().min(entry.header_start() as usize)..contents.len();
        let length = entry.compressed_size() as usize;
        let checksum = entry.crc32();
        Ok((entry.name_raw().into(), Entry { extent, length, checksum }))
    };
    let mut entries: Vec<(Box<[u8]>, Entry)> = (0..archive.len()).map(entry).collect::<Result<_>>()?;
    entries.sort_by_key(|(_, entry)| entry.extent.start);
    let mut next_start = contents.len();
    for (_, entry) in entries.iter_mut().rev() {
        entry.extent.end = std::mem::replace(&mut next_start, entry.extent.start);
    }
    Ok(entries.into_iter().collect())
}

struct SnapshotFile {
    contents: Arc<Contents>,
    directory: FxHashMap<Box<[u8]>, Entry>,
    path: PathBuf,
}

impl SnapshotFile {
    fn entry(&self, name: &str) -> Result<&Entry> {
        self.directory.get(name.as_bytes()).ok_or_else(|| damaged(format!("`{name}` is missing")))
    }

    fn visit(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Entries<'_>> {
        const ALIGNMENT: usize = 64;
        let mut start = self.contents.len();
        let mut end = 0;
        for name in names {
            let extent = &self.entry(name.as_ref())?.extent;
            start = start.min(extent.start);
            end = end.max(extent.end);
        }
        let start = start.min(end) / ALIGNMENT * ALIGNMENT;
        Ok(Entries {
            file: self,
            start,
            is_checked: false,
            visit: Arc::new(Visit::new(&self.contents, start..end)?),
        })
    }
}

/// Some entries of a file, which lie from `start` on.
struct Entries<'a> {
    file: &'a SnapshotFile,
    start: usize,
    visit: Arc<Visit>,
    /// These very bytes have matched their checksums before.
    is_checked: bool,
}

impl Entries<'_> {
    /// Where an entry's data is in the visit, once its checksum has matched.
    fn verified(&self, name: &str) -> Result<Range<usize>> {
        let entry = self.file.entry(name)?;
        let bytes = Visit::as_ref(&self.visit);
        let locate = || {
            let header_at = entry.extent.start.checked_sub(self.start)?;
            // A local header ends with the lengths of the name and the extra field that follow it.
            let &[.., name_low, name_high, extra_low, extra_high] =
                bytes.get(header_at..)?.first_chunk::<30>()?;
            let lengths = [[name_low, name_high], [extra_low, extra_high]]
                .map(|pair| usize::from(u16::from_le_bytes(pair)));
            let start = header_at + 30 + lengths[0] + lengths[1];
            let range = start..start.checked_add(entry.length)?;
            let matches = || self.is_checked || self.visit.checksum(range.clone()) == entry.checksum;
            (range.end <= bytes.len() && matches()).then_some(range)
        };
        locate().ok_or_else(|| damaged(format!("`{name}` does not match its checksum")))
    }

    fn bytes(&self, name: &str) -> Result<&[u8]> {
        Ok(&Visit::as_ref(&self.visit)[self.verified(name)?])
    }
}

pub struct SavedPart {
    file: Arc<SnapshotFile>,
    number: usize,
    listed: PartManifest,
    is_checked: AtomicBool,
}

impl SavedPart {
    /// Each is verified as it is asked for.
    pub fn columns(&self) -> Result<Columns<'_>> {
        let names = self.listed.tables.iter().flat_map(|(table, listed)| {
            listed.columns.iter().map(|column| column_entry(self.number, table, column))
        });
        let entries = self.file.visit(names).in_file(&self.file.path)?;
        Ok(Columns {
            part: self,
            entries: Entries { is_checked: self.is_checked.load(Ordering::Relaxed), ..entries },
        })
    }
}

impl PartSource for SavedPart {
    fn load(&self) -> Result<Part> {
        let columns = self.columns()?;
        let part = Part::load(self.listed.header.clone(), &columns).in_file(&self.file.path)?;
        if !columns.entries.is_checked {
            check(&part).in_file(&self.file.path)?;
            self.is_checked.store(!matches!(*self.file.contents, Contents::Remote { .. }), Ordering::Relaxed);
        }
        Ok(Part { backing: Some(columns.entries.visit), ..part })
    }
}

pub struct Columns<'a> {
    part: &'a SavedPart,
    entries: Entries<'a>,
}

enum Found {
    Zeros(usize),
    Stored(Range<usize>),
}

impl Columns<'_> {
    fn find(&self, table: &str, name: &str, numpy_type: &str, cell_bytes: usize) -> Result<Found> {
        let Some(listed) = self.part.listed.tables.get(table) else { return Ok(Found::Zeros(0)) };
        if listed.rows > self.part.file.contents.len() {
            return Err(damaged(format!("table `{table}` claims more rows than the file could hold")));
        }
        if !listed.columns.iter().any(|stored| stored == name) {
            return Ok(Found::Zeros(listed.rows));
        }
        let entry = column_entry(self.part.number, table, name);
        let range = self.entries.verified(&entry)?;
        let header = npy_header(numpy_type, listed.rows);
        let bytes = &Visit::as_ref(&self.entries.visit)[range.clone()];
        if !bytes.starts_with(&header) || bytes.len() != header.len() + listed.rows * cell_bytes {
            return Err(damaged(format!("`{entry}` has the wrong type or length")));
        }
        Ok(Found::Stored(range.start + header.len()..range.end))
    }

    fn unknown_code(&self, table: &str, name: &str) -> Error {
        let entry = column_entry(self.part.number, table, name);
        Error::new(format!("the snapshot's `{entry}` has a code that this build does not know"))
            .help("upgrade spanwise, or convert the original profile again")
    }
}

impl ColumnSource for Columns<'_> {
    fn get<I: Id, T: Cell>(&self, table: &str, name: &str) -> Result<Column<I, T>> {
        match self.find(table, name, T::NUMPY_TYPE, size_of::<T>())? {
            Found::Zeros(rows) => Ok(Column::zeros(rows)),
            Found::Stored(range) => {
                Column::view(&self.entries.visit, range).ok_or_else(|| self.unknown_code(table, name))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::builder::{Builder, NewSpan, NewTrack};

    fn part_that_ends_at(end: i64) -> Result<Part> {
        let mut builder = Builder::default();
        let process = builder.process(Default::default());
        let group = builder.group(process, "", None, 0);
        let track = builder.track(NewTrack { group, ..NewTrack::default() });
        let label = builder.label_named("work", "work", "", Default::default(), "");
        builder.span(NewSpan { start: 1, end, track, label, ..NewSpan::default() });
        builder.finish()
    }

    #[test]
    fn a_remote_file_is_read_part_by_part_and_may_vanish() {
        let file = tempfile::NamedTempFile::new().unwrap();
        super::super::save([5, 7, 9].into_iter().map(part_that_ends_at), file.as_file()).unwrap();
        let path = file.path().to_owned();
        let length = file.as_file().metadata().unwrap().len() as usize;
        let parts = open(Contents::Remote { path, length }, file.path()).unwrap();
        let loaded: Vec<Part> = parts.iter().map(|part| part.source.load().unwrap()).collect();
        drop(file);
        assert_eq!(
            loaded.iter().map(|part| part.spans.end[crate::state::SpanId::FIRST]).collect::<Vec<_>>(),
            [5, 7, 9]
        );
        assert!(parts[1].source.load().is_err());
    }
}
