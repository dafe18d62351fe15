//! Opens snapshots. Only the manifest is read at first; a part's checksums are verified when it is loaded.

use std::fmt::Display;
use std::io::Cursor;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use zip::ZipArchive;

use super::contents::{Contents, Visit};
use super::{
    FORMAT_VERSION, MANIFEST_ENTRY, Manifest, PartManifest, SIGNATURE_ENTRY, column_entry, npy_header,
};
use crate::error::InFile;
use crate::state::column::{Cell, Column};
use crate::state::table::ColumnSource;
use crate::state::{Part, PartSource, StoredPart};
use crate::{Error, Result};

fn damaged(cause: impl Display) -> Error {
    Error::new(format!("the snapshot is damaged: {cause}")).help("convert the original profile again")
}

/// `path` is for messages.
pub fn open(contents: Contents, path: &Path) -> Result<Vec<StoredPart>> {
    let contents = Arc::new(contents);
    let visit = Visit::new(&contents);
    let (directory, manifest) = read_manifest(visit.as_ref()).in_file(path)?;
    let file = Arc::new(SnapshotFile { contents, directory, path: path.into() });
    let stored = |(number, listed): (usize, PartManifest)| StoredPart {
        header: listed.header.clone(),
        source: Arc::new(SavedPart { file: file.clone(), number, listed }),
    };
    Ok(manifest.parts.into_iter().enumerate().map(stored).collect())
}

fn read_manifest(bytes: &[u8]) -> Result<(Directory, Manifest)> {
    let directory = Directory::read(bytes)?;
    let version = String::from_utf8_lossy(&bytes[directory.verified(bytes, SIGNATURE_ENTRY)?]);
    match version.trim().parse::<u32>().map_err(damaged)? {
        FORMAT_VERSION => {}
        newer => {
            return Err(Error::new(format!(
                "this snapshot has format {newer}, and this build reads up to {FORMAT_VERSION}"
            ))
            .help("upgrade spanwise, or convert the original profile again"));
        }
    }
    let manifest =
        serde_json::from_slice(&bytes[directory.verified(bytes, MANIFEST_ENTRY)?]).map_err(damaged)?;
    Ok((directory, manifest))
}

/// By entry name: where its local header is, its length and its checksum.
struct Directory(FxHashMap<Box<[u8]>, (usize, usize, u32)>);

impl Directory {
    fn read(bytes: &[u8]) -> Result<Directory> {
        let archive = ZipArchive::new(Cursor::new(bytes))
            .map_err(|_| damaged("it is cut short, or its index is broken"))?;
        let entry = |index| {
            let entry = archive.by_index_data(index).map_err(damaged)?;
            Ok((
                entry.name_raw().into(),
                (entry.header_start() as usize, entry.compressed_size() as usize, entry.crc32()),
            ))
        };
        (0..archive.len()).map(entry).collect::<Result<_>>().map(Directory)
    }

    /// Where an entry's data is, once its checksum has matched.
    fn verified(&self, bytes: &[u8], name: &str) -> Result<Range<usize>> {
        let &(header_at, length, checksum) =
            self.0.get(name.as_bytes()).ok_or_else(|| damaged(format!("`{name}` is missing")))?;
        let locate = || {
            // A local header ends with the lengths of the name and the extra field that follow it.
            let &[.., name_low, name_high, extra_low, extra_high] =
                bytes.get(header_at..)?.first_chunk::<30>()?;
            let lengths = [[name_low, name_high], [extra_low, extra_high]]
                .map(|pair| usize::from(u16::from_le_bytes(pair)));
            let start = header_at + 30 + lengths[0] + lengths[1];
            let range = start..start.checked_add(length)?;
            (crc32fast::hash(bytes.get(range.clone())?) == checksum).then_some(range)
        };
        locate().ok_or_else(|| damaged(format!("`{name}` does not match its checksum")))
    }
}

struct SnapshotFile {
    contents: Arc<Contents>,
    directory: Directory,
    path: PathBuf,
}

struct SavedPart {
    file: Arc<SnapshotFile>,
    number: usize,
    listed: PartManifest,
}

impl PartSource for SavedPart {
    fn load(&self) -> Result<Part> {
        let columns = Columns { part: self, visit: Arc::new(Visit::new(&self.file.contents)) };
        Part::load(self.listed.header.clone(), &columns).in_file(&self.file.path)
    }
}

struct Columns<'a> {
    part: &'a SavedPart,
    visit: Arc<Visit>,
}

impl ColumnSource for Columns<'_> {
    fn get<T: Cell>(&self, table: &str, name: &str) -> Result<Column<T>> {
        let bytes = Visit::as_ref(&self.visit);
        let Some(listed) = self.part.listed.tables.get(table) else { return Ok(Column::default()) };
        if listed.rows > bytes.len() {
            return Err(damaged(format!("table `{table}` claims more rows than the file could hold")));
        }
        if !listed.columns.iter().any(|stored| stored == name) {
            return Ok(Column::zeros(listed.rows));
        }
        let entry = column_entry(self.part.number, table, name);
        let (range, header) =
            (self.part.file.directory.verified(bytes, &entry)?, npy_header::<T>(listed.rows));
        if !bytes[range.clone()].starts_with(&header)
            || range.len() != header.len() + listed.rows * size_of::<T>()
        {
            return Err(damaged(format!("`{entry}` has the wrong type or length")));
        }
        Ok(Column::view(&self.visit, range.start + header.len()..range.end))
    }
}
