//! The files that the page loads. They wait in one pack on disk, since a large run has more than memory should hold.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// Appends files to a pack, from any thread. Each is the lengths of its name and contents, their hash, and those two.
pub struct Packer<'a>(Mutex<io::Result<BufWriter<&'a File>>>);

impl<'a> Packer<'a> {
    pub(super) fn new(pack: &'a File) -> Self {
        Packer(Mutex::new(Ok(BufWriter::with_capacity(256 << 10, pack))))
    }

    /// A failure to write is reported by `finish`.
    pub(super) fn add(&self, name: impl std::fmt::Display, data: &[u8]) {
        let name = format!("{name}.bin");
        let contents = gzipped(data);
        let head = [name.len() as u64, contents.len() as u64, xxh3_64(&contents)];
        let pieces = [bytemuck::bytes_of(&head), name.as_bytes(), &contents];
        let mut pack = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(Err(error)) =
            pack.as_mut().map(|out| pieces.iter().try_for_each(|piece| out.write_all(piece)))
        {
            *pack = Err(error);
        }
    }

    pub(super) fn add_json(&self, name: &str, value: &impl Serialize) -> Result<()> {
        serde_json::to_vec(value).map(|json| self.add(name, &json)).map_err(Error::new)
    }

    pub(super) fn finish(self) -> Result<()> {
        Ok(self.0.into_inner().unwrap_or_else(PoisonError::into_inner)?.flush()?)
    }
}

/// Data is gzipped here and inflated by the page, so that it travels small from any server.
fn gzipped(data: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(data).and_then(|()| encoder.finish()).expect("a vector takes any bytes")
}

#[derive(Clone)]
pub(super) enum Stored {
    Held(Vec<u8>),
    Packed { pack: Arc<Mutex<File>>, start: u64, length: u64, hash: u64 },
}

impl Stored {
    pub fn len(&self) -> u64 {
        match self {
            Stored::Held(contents) => contents.len() as u64,
            Stored::Packed { length, .. } => *length,
        }
    }

    pub fn hash(&self) -> u64 {
        match self {
            Stored::Held(contents) => xxh3_64(contents),
            Stored::Packed { hash, .. } => *hash,
        }
    }

    pub fn read(&self) -> io::Result<Vec<u8>> {
        match self {
            Stored::Held(contents) => Ok(contents.clone()),
            Stored::Packed { pack, start, length, .. } => {
                let mut pack = pack.lock().unwrap_or_else(PoisonError::into_inner);
                pack.seek(SeekFrom::Start(*start))?;
                next_bytes(&pack, *length)
            }
        }
    }
}

fn next_bytes(mut file: &File, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact(&mut bytes).map(|()| bytes)
}

#[derive(Clone, Default)]
pub struct Files(pub(super) BTreeMap<String, Stored>);

impl Files {
    /// Lists a pack that begins at the file's position.
    pub fn in_pack(mut file: File) -> Result<Files> {
        let mut files = Files::default();
        let pack = Arc::new(Mutex::new(file.try_clone()?));
        let mut at = file.stream_position()?;
        let end = file.metadata()?.len();
        while at < end {
            let mut head = [0u64; 3];
            file.read_exact(bytemuck::bytes_of_mut(&mut head))?;
            let [name_length, length, hash] = head;
            let name = String::from_utf8_lossy(&next_bytes(&file, name_length)?).into_owned();
            let start = at + size_of_val(&head) as u64 + name_length;
            files.0.insert(name, Stored::Packed { pack: pack.clone(), start, length, hash });
            at = file.seek(SeekFrom::Start(start + length))?;
        }
        Ok(files)
    }

    /// Those that `fill` packs into a file without a name.
    pub fn temporary(fill: impl FnOnce(&File) -> Result<()>) -> Result<Files> {
        let no_room = |error: Error| match error.advice() {
            None if !error.is_usage() => {
                error.in_file(std::env::temp_dir()).help("set TMPDIR to a folder with enough space")
            }
            _ => error,
        };
        let mut file = tempfile::tempfile().map_err(|error| no_room(error.into()))?;
        fill(&file).map_err(no_room)?;
        file.rewind()?;
        Files::in_pack(file)
    }

    pub(super) fn add_json(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(value).map_err(Error::new)?;
        self.0.insert(format!("{name}.bin"), Stored::Held(gzipped(&json)));
        Ok(())
    }
}
