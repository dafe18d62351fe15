//! A snapshot file's bytes, mapped where that is safe and read otherwise. Only those in use count as our memory.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use crate::memory::{MappedFile, Watch, is_on_network};
use crate::state::Backing;

/// None keeps a file open, since a run may have more files than a process may hold.
pub enum Contents {
    Mapped {
        map: MappedFile,
        _watch: Option<Watch>,
    },
    Held(Vec<u8>),
    /// Read anew for each visit.
    Remote {
        path: PathBuf,
        length: usize,
    },
}

pub trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

impl Contents {
    /// `file` is the one at `path`, and belongs to the cache.
    pub fn of(file: &File, path: &Path) -> io::Result<Contents> {
        match (!is_on_network(file)).then(|| Contents::mapped(file)) {
            Some(Ok(mapped)) => Ok(mapped),
            _ => Contents::remote(file, path),
        }
    }

    /// For a file that its owner may overwrite at any time.
    pub fn of_users_file(file: &File, path: &Path) -> io::Result<Contents> {
        let in_place = |watch| {
            // SAFETY: the file has a watch, which lives as long as the mapping.
            unsafe { MappedFile::new(file) }.map(|map| Contents::Mapped { map, _watch: Some(watch) })
        };
        let mapped = || Watch::begin(file, path).map_or_else(|| Contents::copied(file), in_place);
        match (!is_on_network(file)).then(mapped) {
            Some(Ok(mapped)) => Ok(mapped),
            _ => Contents::remote(file, path),
        }
    }

    fn copied(mut file: &File) -> io::Result<Contents> {
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut file, &mut copy)?;
        Contents::mapped(&copy)
    }

    fn remote(file: &File, path: &Path) -> io::Result<Contents> {
        Ok(Contents::Remote { path: path.into(), length: file.metadata()?.len() as usize })
    }

    /// For a file that has no name, or belongs to the cache.
    pub fn mapped(file: &File) -> io::Result<Contents> {
        // SAFETY: such files are only ever replaced by renaming, never changed in place, so a mapped
        // file keeps its bytes even when it is evicted.
        unsafe { MappedFile::new(file) }.map(|map| Contents::Mapped { map, _watch: None })
    }

    pub fn len(&self) -> usize {
        match self {
            Contents::Remote { length, .. } => *length,
            _ => self.at_hand().len(),
        }
    }

    pub fn reader(&self) -> io::Result<Box<dyn Source + '_>> {
        Ok(match self {
            Contents::Remote { path, .. } => Box::new(BufReader::new(File::open(path)?)),
            _ => Box::new(Cursor::new(self.at_hand())),
        })
    }

    fn at_hand(&self) -> &[u8] {
        match self {
            Contents::Mapped { map, .. } => map,
            Contents::Held(bytes) => bytes,
            Contents::Remote { .. } => &[],
        }
    }
}

/// A stretch of the contents that is in use.
pub struct Visit {
    contents: Arc<Contents>,
    range: Range<usize>,
}

impl Visit {
    /// `range` lies within the contents.
    pub fn new(contents: &Arc<Contents>, range: Range<usize>) -> io::Result<Visit> {
        let Contents::Remote { path, .. } = &**contents else {
            return Ok(Visit { contents: contents.clone(), range });
        };
        let mut file = File::open(path)?;
        let mut bytes = vec![0; range.len()];
        file.seek(SeekFrom::Start(range.start as u64))?;
        file.read_exact(&mut bytes)?;
        Ok(Visit { contents: Arc::new(Contents::Held(bytes)), range: 0..range.len() })
    }

    pub fn checksum(&self, range: Range<usize>) -> u32 {
        const PIECE: usize = 4 << 20;
        let of_piece = |piece: &[u8]| {
            let mut hasher = crc32fast::Hasher::new();
            hasher.update(piece);
            hasher
        };
        let joined = |mut hasher: crc32fast::Hasher, later| {
            hasher.combine(&later);
            hasher
        };
        self.as_ref()[range]
            .par_chunks(PIECE)
            .map(of_piece)
            .reduce_with(joined)
            .unwrap_or_default()
            .finalize()
    }
}

impl Backing for Visit {
    fn release(&self) {
        #[cfg(unix)]
        if let Contents::Mapped { map, .. } = &*self.contents {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: the mapping is read-only and backed by a file, so dropped pages come back unchanged.
            let _ = unsafe { map.unchecked_advise_range(advice, self.range.start, self.range.len()) };
        }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.release();
    }
}

impl AsRef<[u8]> for Visit {
    fn as_ref(&self) -> &[u8] {
        &self.contents.at_hand()[self.range.clone()]
    }
}
