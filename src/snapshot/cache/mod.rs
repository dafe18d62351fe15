//! The cache folder.
//!
//! - `PATH-STATE.spw` is one input's snapshot. Both halves of the name are hashes: of the input's path, and
//!   of everything else in its [`Stamp`]. So a stale entry is simply never looked for.
//! - `PATH.json` holds the stamp of the latest entry for that path. It only serves to explain and to list.
//! - `CONTENT.spw` is a run of several inputs, or a selection, that `convert` was asked for.
//! - `QUESTION.answer` is a derived result: bytes after their checksum, or columns laid out as a snapshot's are.
//!
//! Files appear by atomic rename and are never changed, so there are no locks.

mod stamp;
mod upkeep;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::SystemTime;

pub use stamp::Stamp;
pub use upkeep::CacheEntry;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_128};

use super::contents::Contents;
use super::open::SavedPart;
use crate::atomic::AtomicFile;
use crate::error::InFile;
use crate::state::columnar::Saved;
use crate::state::{Part, StoredPart};
use crate::units::size_in_variable;
use crate::{Error, Result};

const DEFAULT_SIZE_CAP: u64 = 10 << 30;
const CHECKSUM_BYTES: usize = size_of::<u128>();

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    size_cap: u64,
    has_grown: Arc<AtomicBool>,
}

/// The place of an answer that is columns. It is mapped, and each column has a checksum of its own.
#[derive(Clone)]
pub struct Shelf {
    cache: Cache,
    path: PathBuf,
}

impl Shelf {
    pub fn recall(&self) -> Option<SavedPart> {
        let contents = Contents::of(&open_as_used(&self.path).ok()?, &self.path).ok()?;
        super::open::open_tables(contents, &self.path).ok()
    }

    /// If there is no room for them, they are worked out again next time.
    pub fn keep(&self, tables: impl Saved) {
        let _ = self.cache.write(&self.path, |file| super::save::save_tables(tables, file));
    }
}

impl Cache {
    #[cfg(test)]
    pub fn at(folder: PathBuf) -> Cache {
        Cache { folder, size_cap: DEFAULT_SIZE_CAP, has_grown: Arc::default() }
    }

    /// The cache that `SPANWISE_CACHE_DIR` and `SPANWISE_CACHE_SIZE` describe, or the platform's.
    pub fn from_environment() -> Result<Cache> {
        let folder = std::env::var_os("SPANWISE_CACHE_DIR")
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("spanwise")));
        let folder = folder.unwrap_or_else(|| ".spanwise-cache".into());
        let size_cap = size_in_variable("SPANWISE_CACHE_SIZE")?.unwrap_or(DEFAULT_SIZE_CAP);
        Ok(Cache {
            folder: std::path::absolute(&folder).unwrap_or(folder),
            size_cap,
            has_grown: Arc::default(),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whether a file is one of the entries, such as the one whose path `convert` prints.
    pub fn holds(&self, path: &Path) -> bool {
        let is_entry = |path: PathBuf| {
            path.file_name().and_then(|name| name.to_str()).is_some_and(upkeep::is_own_name)
                && self.folder.canonicalize().is_ok_and(|folder| path.parent() == Some(&folder))
        };
        path.canonicalize().is_ok_and(is_entry)
    }

    pub fn size_cap(&self) -> u64 {
        self.size_cap
    }

    pub fn entry_path(&self, stamp: &Stamp) -> PathBuf {
        self.folder.join(stamp.entry_name())
    }

    /// An input's entry and its parts, or why there is none.
    pub fn fetch(&self, stamp: &Stamp) -> Result<(PathBuf, Vec<StoredPart>), String> {
        let entry = self.entry_path(stamp);
        let Ok(file) = open_as_used(&entry) else {
            return Err(self
                .last_stamp(stamp.path_hash)
                .map_or("not read before", |last| stamp.difference_from(&last))
                .into());
        };
        match Contents::of(&file, &entry).ok().and_then(|contents| super::open::open(contents, &entry).ok()) {
            Some(parts) => Ok((entry, parts)),
            None => Err("the entry is damaged".into()),
        }
    }

    /// Returns the entry, and its file in case another command evicts it at once.
    pub fn store(&self, stamp: &Stamp, parts: Vec<Part>) -> Result<(PathBuf, File)> {
        let entry = self.entry_path(stamp);
        let file = self.write(&entry, |file| super::save(parts.into_iter().map(Ok), file))?;
        if let Some(outdated) =
            self.last_stamp(stamp.path_hash).filter(|last| last.entry_name() != stamp.entry_name())
        {
            let _ = fs::remove_file(self.entry_path(&outdated));
        }
        let stamp_text = serde_json::to_vec(stamp).map_err(Error::new)?;
        self.write(&self.stamp_path(stamp.path_hash), |mut file| Ok(file.write_all(&stamp_text)?))?;
        Ok((entry, file))
    }

    pub fn store_run(&self, parts: impl Iterator<Item = Result<Part>>) -> Result<PathBuf> {
        let new = self.create()?;
        super::save(parts, &new.file).in_file(&self.folder)?;
        let entry = self.folder.join(format!("{:032x}.spw", hash_from(&new.file, 0).in_file(&self.folder)?));
        self.commit(new, &entry)?;
        Ok(entry)
    }

    pub fn answer_path(&self, entries: &[PathBuf], question: &str) -> PathBuf {
        let names: Vec<_> = entries.iter().map(|entry| entry.file_name()).collect();
        self.folder.join(format!("{:032x}.answer", xxh3_128(format!("{names:?} {question}").as_bytes())))
    }

    /// A sound answer, at its first byte.
    pub fn recall(&self, path: &Path) -> Option<File> {
        let mut file = open_as_used(path).ok()?;
        let actual = hash_from(&file, CHECKSUM_BYTES).ok()?;
        let mut stated = [0; CHECKSUM_BYTES];
        file.rewind().and_then(|()| file.read_exact(&mut stated)).ok()?;
        (actual.to_le_bytes() == stated).then_some(file)
    }

    /// Returns the answer that `fill` wrote, at its first byte.
    pub fn remember(&self, path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<File> {
        self.write(path, |mut file| {
            file.write_all(&[0; CHECKSUM_BYTES])?;
            fill(file)?;
            let checksum = hash_from(file, CHECKSUM_BYTES)?;
            file.rewind()?;
            Ok(file.write_all(&checksum.to_le_bytes())?)
        })
    }

    pub fn shelf(&self, path: PathBuf) -> Shelf {
        Shelf { cache: self.clone(), path }
    }

    /// Whether this command has tried to add anything.
    pub fn has_grown(&self) -> bool {
        self.has_grown.load(Ordering::Relaxed)
    }

    fn stamp_path(&self, path_hash: u64) -> PathBuf {
        self.folder.join(format!("{path_hash:016x}.json"))
    }

    fn last_stamp(&self, path_hash: u64) -> Option<Stamp> {
        serde_json::from_slice(&fs::read(self.stamp_path(path_hash)).ok()?).ok()
    }

    fn create(&self) -> Result<AtomicFile> {
        self.has_grown.store(true, Ordering::Relaxed);
        fs::create_dir_all(&self.folder)
            .and_then(|()| AtomicFile::create_in(&self.folder))
            .in_file(&self.folder)
    }

    fn write(&self, path: &Path, fill: impl FnOnce(&File) -> Result<()>) -> Result<File> {
        let new = self.create()?;
        fill(&new.file).in_file(&self.folder)?;
        self.commit(new, path)
    }

    fn commit(&self, new: AtomicFile, path: &Path) -> Result<File> {
        // Removing the folder is another way to clean the cache.
        fs::create_dir_all(&self.folder).in_file(&self.folder)?;
        new.commit(path, true).in_file(&self.folder)
    }
}

fn hash_from(mut file: &File, start: usize) -> std::io::Result<u128> {
    file.seek(SeekFrom::Start(start as u64))?;
    let mut hasher = Xxh3Default::new();
    let mut reader = BufReader::with_capacity(64 << 10, file);
    while let piece @ [_, ..] = reader.fill_buf()? {
        hasher.update(piece);
        let length = piece.len();
        reader.consume(length);
    }
    Ok(hasher.digest128())
}

/// The modification time of a cache file is when it was last used.
fn open_as_used(path: &Path) -> std::io::Result<File> {
    let file = File::open(path)?;
    // A cache that is read-only still serves.
    let _ = file.set_modified(SystemTime::now());
    Ok(file)
}
