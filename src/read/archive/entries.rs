//! Goes through the entries of a tar or ZIP archive, without holding any.
//!
//! Unpacking has a thread of its own, since readers share their input among threads and an entry cannot be shared.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use crate::read::input::Input;
use crate::read::limits;
use crate::state::Notes;
use crate::state::notes::TRUNCATED;
use crate::{Error, Result};

const PIECE_BYTES: u64 = 256 << 10;
const PIECES_AHEAD: usize = 8;

pub enum Entry {
    File(PathBuf, Contents),
    Link(PathBuf, Link),
}

/// Another name for a file.
pub struct Link {
    pub target: PathBuf,
    /// Tools that save space put hard links between files that are equal, but were not copies.
    pub is_symbolic: bool,
}

/// A file's bytes, as they are unpacked.
pub struct Contents {
    piece: Cursor<Vec<u8>>,
    rest: Receiver<Vec<u8>>,
}

impl Read for Contents {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            self.piece = Cursor::new(self.rest.recv().unwrap_or_default());
        }
        self.piece.read(buffer)
    }
}

/// Hidden files are left out. `notes` hears of damage.
pub fn for_each(input: &mut Input, notes: &mut Notes, visit: impl FnMut(Entry)) -> Result<()> {
    let (sender, entries) = sync_channel(0);
    std::thread::scope(|scope| {
        let unpacking =
            std::thread::Builder::new().spawn_scoped(scope, move || unpack(input, notes, &sender))?;
        entries.into_iter().for_each(visit);
        unpacking.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn unpack(input: &mut Input, notes: &mut Notes, sender: &SyncSender<Entry>) -> Result<()> {
    if !input.head().starts_with(b"PK") {
        if let Err(error) = untar(input, sender) {
            notes.add(&TRUNCATED, || error.to_string());
        }
        // The checksum of compressed data comes after the archive's end.
        io::copy(input, &mut io::sink())?;
    } else if input.is_plain_file() {
        unzip(BufReader::new(File::open(input.path())?), sender)?;
    } else {
        // Its index is at its end.
        let mut bytes = Vec::new();
        input.read_to_end(&mut bytes)?;
        unzip(Cursor::new(bytes), sender)?;
    }
    input.report_damage(notes);
    Ok(())
}

fn visible(name: &Path) -> Option<PathBuf> {
    let name: PathBuf = name.components().filter(|part| matches!(part, Component::Normal(_))).collect();
    let is_hidden = name.iter().any(|part| part.as_encoded_bytes().starts_with(b".") || part == "__MACOSX");
    (!is_hidden).then_some(name)
}

/// It stops where the visitor wants no more of the file.
fn send_file(name: &Path, file: &mut impl Read, sender: &SyncSender<Entry>) -> io::Result<()> {
    let Some(name) = visible(name) else { return Ok(()) };
    let (pieces, rest) = sync_channel(PIECES_AHEAD);
    let mut is_wanted = sender.send(Entry::File(name, Contents { piece: Cursor::default(), rest })).is_ok();
    while is_wanted {
        let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
        is_wanted = file.take(PIECE_BYTES).read_to_end(&mut piece)? > 0 && pieces.send(piece).is_ok();
    }
    Ok(())
}

fn untar(input: &mut Input, sender: &SyncSender<Entry>) -> io::Result<()> {
    let mut archive = tar::Archive::new(BufReader::with_capacity(64 << 10, input));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let kind = entry.header().entry_type();
        if kind.is_file() {
            send_file(&name, &mut entry, sender)?;
        } else if let Some(target) = entry.link_name()? {
            let from = name.parent().filter(|_| kind.is_symlink()).unwrap_or(Path::new(""));
            if let Some((name, target)) = visible(&name).zip(visible(&resolved(&from.join(target)))) {
                let _ = sender.send(Entry::Link(name, Link { target, is_symbolic: kind.is_symlink() }));
            }
        }
    }
    // Two empty blocks end an archive, and the first has been read.
    archive.into_inner().read_exact(&mut [0]).map_err(|_| io::Error::other("the archive has no end"))
}

fn resolved(path: &Path) -> PathBuf {
    let mut whole = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir {
            whole.pop();
        } else {
            whole.push(part);
        }
    }
    whole
}

fn unzip(mut file: impl Read + Seek, sender: &SyncSender<Entry>) -> Result<()> {
    fn unreadable(error: impl std::fmt::Display) -> Error {
        Error::new(format!("the ZIP archive cannot be read: {error}")).help("copy it again, or unpack it")
    }
    // The sizes that entries declare are not trusted.
    let mut room = limits::most_unpacked(file.seek(io::SeekFrom::End(0))?);
    let mut archive = zip::ZipArchive::new(file).map_err(unreadable)?;
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(unreadable)?;
        if entry.is_file() {
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            let mut entry = entry.take(room);
            send_file(Path::new(&name), &mut entry, sender).map_err(unreadable)?;
            // Its checksum is tested at its end.
            io::copy(&mut entry, &mut io::sink()).map_err(unreadable)?;
            room = Some(entry.limit()).filter(|&room| room > 0).ok_or_else(limits::expands_too_much)?;
        }
    }
    Ok(())
}
