//! What identifies the content of an input without reading it.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// For people; `path_hash` is exact even if the path is not UTF-8.
    pub path: String,
    pub path_hash: u64,
    reader: String,
    /// The input, then any journal of it, then the files that are read with it.
    files: Vec<FileStamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FileStamp {
    size: u64,
    inode: u64,
    modified_ns: i128,
    /// Unlike the modification time, this cannot be put back.
    changed_ns: i128,
}

impl Stamp {
    /// `journals` hold changes to the input, and need not exist. What is read of it may depend on a `choice`, so each
    /// has an entry of its own.
    pub fn of(
        path: &Path,
        journals: &[PathBuf],
        companions: &[PathBuf],
        choice: Option<u64>,
        reader_revision: u32,
    ) -> io::Result<Stamp> {
        // The file's own name is kept, since snapshots and ranks go by it even if it is a link.
        let full: PathBuf =
            crate::atomic::folder_of(path).canonicalize()?.join(path.file_name().unwrap_or_default());
        let journals = journals.iter().filter_map(|journal| fs::metadata(journal).ok());
        // SQLite gives a journal its database's owner on opening it, which moves the change time.
        let journals = journals.filter(|journal| journal.len() > 0).map(|journal| FileStamp::of(&journal));
        let files = std::iter::once(FileStamp::of(&fs::metadata(path)?))
            .chain(journals.map(|journal| FileStamp { changed_ns: journal.modified_ns, ..journal }));
        let companions = companions.iter().map(fs::metadata).collect::<io::Result<Vec<_>>>()?;
        Ok(Stamp {
            path: full.display().to_string(),
            path_hash: xxh3_64_with_seed(
                full.as_os_str().as_encoded_bytes(),
                choice.map_or(0, |number| !number),
            ),
            reader: format!("{}+{}", env!("CARGO_PKG_VERSION"), reader_revision),
            files: files.chain(companions.iter().map(FileStamp::of)).collect(),
        })
    }

    pub fn size(&self) -> u64 {
        self.files.iter().map(|file| file.size).sum()
    }

    pub fn entry_name(&self) -> String {
        let state = format!("{} {:?}", self.reader, self.files);
        format!("{:016x}-{:016x}.spw", self.path_hash, xxh3_64(state.as_bytes()))
    }

    /// Why an entry made for `earlier` does not serve.
    pub fn difference_from(&self, earlier: &Stamp) -> &'static str {
        match self.files.first().zip(earlier.files.first()) {
            _ if self == earlier => "its entry was removed",
            _ if self.reader != earlier.reader => "it was cached by another version of the reader",
            Some((now, then)) if now.size != then.size => "its size changed",
            Some((now, then)) if now.inode != then.inode => "the file was replaced",
            Some((now, then)) if now.modified_ns != then.modified_ns => "its modification time changed",
            Some((now, then)) if now != then => "its change time changed",
            _ => "a file that is read with it changed",
        }
    }

    /// File times advance in ticks, so a write in the same tick as the last would go unnoticed. This waits
    /// for the tick to pass. Where ticks are seconds long it returns false: the file is too fresh to cache.
    pub fn settle(&self) -> bool {
        const TICK: Duration = Duration::from_millis(12);
        const COARSE_TICK: Duration = Duration::from_secs(2);
        let changed = self.files.iter().map(|file| file.changed_ns).max().unwrap_or(0);
        // A time in the future comes from another host's clock, and says nothing about age.
        let Ok(age) = u64::try_from(nanos_of(SystemTime::now()) - changed).map(Duration::from_nanos) else {
            return true;
        };
        if changed % 1_000_000_000 == 0 {
            return age > COARSE_TICK;
        }
        std::thread::sleep(TICK.saturating_sub(age));
        true
    }
}

fn nanos_of(time: SystemTime) -> i128 {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH);
    since_epoch
        .map_or_else(|before| -(before.duration().as_nanos() as i128), |after| after.as_nanos() as i128)
}

impl FileStamp {
    fn of(metadata: &Metadata) -> FileStamp {
        let modified_ns = metadata.modified().map_or(0, nanos_of);
        #[cfg(unix)]
        let (inode, changed_ns) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), i128::from(metadata.ctime()) * 1_000_000_000 + i128::from(metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (inode, changed_ns) = (0, modified_ns);
        FileStamp { size: metadata.len(), inode, modified_ns, changed_ns }
    }
}
