//! A file or stream as plain bytes: decompressed, and with its first bytes open to inspection.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{limits, text};
use crate::Result;
use crate::atomic::Scratch;
use crate::error::InFile;
use crate::progress::Progress;
use crate::state::Notes;
use crate::state::notes::{NoteKind, TRUNCATED};

pub(super) const HEAD_BYTES: u64 = 16 << 10;

const BAD_COMPRESSION: NoteKind = NoteKind::damage(
    "bad-compression",
    "the compressed data is damaged; what follows the damage is lost, and what precedes it may be wrong",
);

type Stream<'a> = Box<dyn Read + Send + 'a>;

pub struct Input<'a> {
    path: PathBuf,
    head: Cursor<Vec<u8>>,
    rest: Stream<'a>,
    /// The bytes are exactly those of the regular file at `path`.
    is_plain_file: bool,
    /// It comes from an archive, which must not be unpacked to disk.
    pub(super) stays_in_memory: bool,
    /// Why decompression stopped early. Readers just see the end of the data.
    damage: Option<io::Error>,
    /// How many bytes went into the decoders, and how many came out.
    packed: Arc<Tally>,
    unpacked: u64,
}

impl<'a> Input<'a> {
    /// `-` is standard input.
    pub fn open(path: &Path, progress: &'a dyn Progress) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new(Path::new("stdin"), Box::new(Metered { source: io::stdin(), progress }), false);
        }
        let file = File::open(path).in_file(path)?;
        let is_file = file.metadata().in_file(path)?.is_file();
        Self::new(path, Box::new(Metered { source: file, progress }), is_file)
    }

    pub(super) fn archived(path: &Path, stream: Stream<'a>) -> Result<Self> {
        Ok(Input { stays_in_memory: true, ..Self::new(path, stream, false)? })
    }

    pub fn new(path: &Path, stream: Stream<'a>, is_plain_file: bool) -> Result<Self> {
        let packed = Arc::new(Tally::default());
        let mut input = Input {
            path: path.into(),
            head: Cursor::default(),
            rest: Box::new(Metered { source: stream, progress: packed.clone() }),
            is_plain_file,
            stays_in_memory: false,
            damage: None,
            packed,
            unpacked: 0,
        };
        // A file may be compressed twice, and be UTF-16 inside.
        for layers_left in (0..4).rev() {
            let mut head = Vec::new();
            input.by_ref().take(HEAD_BYTES).read_to_end(&mut head).in_file(path)?;
            input.head = Cursor::new(head);
            if layers_left == 0 || !input.unwrap_layer().in_file(path)? {
                break;
            }
        }
        Ok(input)
    }

    fn unwrap_layer(&mut self) -> io::Result<bool> {
        self.rest = match self.head() {
            [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(self.take_all())),
            // The second is a skippable frame, which `pzstd` writes first.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                let mut decoder = zstd::Decoder::with_buffer(self.take_all())?;
                decoder.window_log_max(31)?;
                Box::new(decoder)
            }
            head => match text::encoding_of(head) {
                Some(encoding) => Box::new(text::as_utf8(self.take_all(), encoding)),
                None => return Ok(false),
            },
        };
        self.is_plain_file = false;
        Ok(true)
    }

    fn take_all(&mut self) -> BufReader<Stream<'a>> {
        let head = std::mem::take(&mut self.head);
        let rest = std::mem::replace(&mut self.rest, Box::new(io::empty()));
        BufReader::with_capacity(128 << 10, Box::new(head.chain(rest)))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's name without its folder, which is all that a snapshot may hold.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or(self.path.as_os_str()).to_string_lossy().into_owned()
    }

    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }

    pub fn is_plain_file(&self) -> bool {
        self.is_plain_file
    }

    pub fn damage(&self) -> Option<&io::Error> {
        self.damage.as_ref()
    }

    pub(super) fn report_damage(&self, notes: &mut Notes) {
        match &self.damage {
            Some(_) if notes.has(&TRUNCATED) && self.is_cut() => {}
            Some(_) if self.is_cut() => notes.add(&TRUNCATED, || "the end of the compressed data".into()),
            Some(error) => notes.add(&BAD_COMPRESSION, || error.to_string()),
            None => {}
        }
    }

    /// Reading fails from here on, and this says why in full.
    pub fn check_expansion(&self) -> Result<()> {
        let most = limits::most_unpacked(self.packed.0.load(Ordering::Relaxed));
        if self.unpacked > most { Err(limits::expands_too_much().in_file(&self.path)) } else { Ok(()) }
    }

    fn is_cut(&self) -> bool {
        self.damage.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::UnexpectedEof)
    }

    /// The bytes as a file on disk, for formats that need random access.
    pub fn on_disk(&mut self, suffix: &str) -> Result<OnDisk> {
        if self.is_plain_file {
            return Ok(OnDisk { path: self.path.clone(), _copy: None });
        }
        let cannot_copy = |error: io::Error| {
            crate::Error::new(format!("cannot unpack it into {}: {error}", std::env::temp_dir().display()))
                .help("set TMPDIR to a folder with enough space")
        };
        let scratch = Scratch::create_in(&std::env::temp_dir()).map_err(cannot_copy)?;
        let path = scratch.join(&format!("unpacked{suffix}"));
        let mut copy = File::create_new(&path).map_err(cannot_copy)?;
        io::copy(&mut BufReader::with_capacity(1 << 20, &mut *self), &mut copy).map_err(cannot_copy)?;
        Ok(OnDisk { path, _copy: Some(scratch) })
    }
}

impl Read for Input<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let from_head = self.head.read(buffer)?;
        if from_head > 0 {
            return Ok(from_head);
        }
        self.check_expansion().map_err(|_| io::Error::other(limits::expands_too_much()))?;
        match self.rest.read(buffer) {
            // Errors that are not the system's come from a decoder.
            Err(error) if error.raw_os_error().is_none() => {
                self.damage = Some(error);
                self.rest = Box::new(io::empty());
                Ok(0)
            }
            Err(error) => Err(error),
            Ok(count) => {
                self.unpacked += count as u64;
                Ok(count)
            }
        }
    }
}

/// A path that stays valid while this lives.
pub struct OnDisk {
    pub path: PathBuf,
    _copy: Option<Scratch>,
}

#[derive(Default)]
struct Tally(AtomicU64);

impl Progress for Tally {
    fn advance(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}

struct Metered<R, P> {
    source: R,
    progress: P,
}

impl<R: Read, P: std::ops::Deref<Target: Progress>> Read for Metered<R, P> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        crate::workers::check_interrupt()?;
        let count = self.source.read(buffer)?;
        self.progress.advance(count as u64);
        Ok(count)
    }
}

/// Reads until `buffer` is full or the data ends, and returns how much was read.
pub fn fill(source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}
