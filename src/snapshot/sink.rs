//! What the ZIP writer writes to. That writer prints a complaint of its own if it cannot finish, so it never
//! hears of a failure: the first is kept for the caller, and whatever follows is dropped.

use std::cell::OnceCell;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};

use crate::Error;

pub struct Sink<'a, W: Write> {
    file: BufWriter<W>,
    position: u64,
    failure: &'a OnceCell<Error>,
}

impl<'a, W: Write> Sink<'a, W> {
    /// `file` must be at its start.
    pub fn new(file: W, failure: &'a OnceCell<Error>) -> Self {
        Sink { file: BufWriter::with_capacity(64 << 10, file), position: 0, failure }
    }

    fn attempt(&mut self, action: impl FnOnce(&mut BufWriter<W>) -> io::Result<()>) {
        if self.failure.get().is_none()
            && let Err(error) = action(&mut self.file)
        {
            self.failure.get_or_init(|| error.into());
        }
    }
}

impl<W: Write> Write for Sink<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.attempt(|file| file.write_all(bytes));
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.attempt(BufWriter::flush);
        Ok(())
    }
}

impl<W: Write + Seek> Seek for Sink<'_, W> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let mut position = if let SeekFrom::Start(position) = to { position } else { self.position };
        if to != SeekFrom::Current(0) {
            self.attempt(|file| file.seek(to).map(|reached| position = reached));
        }
        self.position = position;
        Ok(position)
    }
}
