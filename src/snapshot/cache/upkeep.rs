//! Listing, trimming and emptying the cache. Only files with our own kinds of name are ever touched.

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::Cache;
use crate::Result;
use crate::atomic::{TEMPORARY_PREFIX, is_abandoned};
use crate::error::InFile;

/// No live command takes this long over one file.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// A cached snapshot.
#[derive(Default, Serialize)]
pub struct CacheEntry {
    /// The input; empty for a snapshot of several inputs or of a selection.
    pub source: String,
    pub snapshot: String,
    pub bytes: u64,
    pub idle_seconds: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// With the hash of the input's path, if there is one input.
    Snapshot(Option<u64>),
    Stamp,
    Answer,
    Temporary,
}

struct OwnFile {
    path: PathBuf,
    role: Role,
    bytes: u64,
    idle: Duration,
}

impl OwnFile {
    /// A command is about to rename it, and would take its loss for a cache that cannot be written to.
    fn is_being_written(&self) -> bool {
        self.role == Role::Temporary && self.idle <= ABANDONED_AFTER && !is_abandoned(&self.path)
    }
}

pub(super) fn is_own_name(name: &str) -> bool {
    role_of(name).is_some()
}

fn role_of(name: &str) -> Option<Role> {
    let is_hash = |text: &str, digits| {
        text.len() == digits && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
    };
    match name.rsplit_once('.')? {
        _ if name.starts_with(TEMPORARY_PREFIX) => Some(Role::Temporary),
        (stem, "json") if is_hash(stem, 16) => Some(Role::Stamp),
        (stem, "answer") if is_hash(stem, 32) => Some(Role::Answer),
        (stem, "spw") if is_hash(stem, 32) => Some(Role::Snapshot(None)),
        (stem, "spw") => {
            let (path, _) =
                stem.split_once('-').filter(|&(path, state)| is_hash(path, 16) && is_hash(state, 16))?;
            Some(Role::Snapshot(u64::from_str_radix(path, 16).ok()))
        }
        _ => None,
    }
}

impl Cache {
    /// Most recently used first.
    fn own_files(&self) -> Result<Vec<OwnFile>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing.in_file(&self.folder)?,
        };
        let now = SystemTime::now();
        let describe = |entry: fs::DirEntry| {
            let role = role_of(entry.file_name().to_str()?)?;
            let metadata = entry.metadata().ok()?;
            let idle = now.duration_since(metadata.modified().ok()?).unwrap_or_default();
            metadata.is_file().then(|| OwnFile { path: entry.path(), role, bytes: metadata.len(), idle })
        };
        let mut files: Vec<OwnFile> = listing.flatten().filter_map(describe).collect();
        files.sort_by_key(|file| file.idle);
        Ok(files)
    }

    pub fn list(&self) -> Result<Vec<CacheEntry>> {
        let entry = |file: OwnFile| {
            let Role::Snapshot(path_hash) = file.role else { return None };
            let source =
                path_hash.and_then(|hash| self.last_stamp(hash)).map(|stamp| stamp.path).unwrap_or_default();
            let snapshot = file.path.display().to_string();
            Some(CacheEntry { source, snapshot, bytes: file.bytes, idle_seconds: file.idle.as_secs() })
        };
        Ok(self.own_files()?.into_iter().filter_map(entry).collect())
    }

    /// Returns how many files and bytes were removed.
    pub fn clean(&self) -> Result<(usize, u64)> {
        let mut files = self.own_files()?;
        files.retain(|file| !file.is_being_written());
        for file in &files {
            match fs::remove_file(&file.path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                outcome => outcome.in_file(&file.path)?,
            }
        }
        Ok((files.len(), files.iter().map(|file| file.bytes).sum()))
    }

    /// Drops the least recently used files until the cache fits its cap, but none that are `in_use`.
    pub fn trim(&self, in_use: &[PathBuf]) {
        let in_use: HashSet<&PathBuf> = in_use.iter().collect();
        let files = self.own_files().unwrap_or_default();
        let mut total: u64 = files.iter().map(|file| file.bytes).sum();
        for file in files.iter().rev().filter(|file| !in_use.contains(&file.path)) {
            let is_due = match file.role {
                Role::Temporary => !file.is_being_written(),
                Role::Stamp => false,
                Role::Snapshot(_) | Role::Answer => total > self.size_cap,
            };
            if is_due && fs::remove_file(&file.path).is_ok() {
                total -= file.bytes;
                if let Role::Snapshot(Some(path_hash)) = file.role {
                    let _ = fs::remove_file(self.stamp_path(path_hash));
                }
            }
        }
    }
}
