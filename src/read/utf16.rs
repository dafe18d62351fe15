//! UTF-16 to UTF-8, for text that went through a PowerShell redirection.

use std::io::{self, Cursor, Read};

pub struct Utf16Reader<R> {
    source: R,
    unit_from: fn([u8; 2]) -> u16,
    /// The first half of a surrogate pair whose second half is in the next block.
    held: Option<u16>,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16Reader<R> {
    pub fn new(source: R, unit_from: fn([u8; 2]) -> u16) -> Self {
        Utf16Reader { source, unit_from, held: None, decoded: Cursor::default() }
    }
}

impl<R: Read> Read for Utf16Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            let mut block = Vec::new();
            self.source.by_ref().take(64 << 10).read_to_end(&mut block)?;
            let units = block.as_chunks().0.iter().map(|&pair| (self.unit_from)(pair));
            let mut units: Vec<u16> = self.held.take().into_iter().chain(units).collect();
            self.held = units.pop_if(|unit| (0xd800..0xdc00).contains(unit));
            self.decoded = Cursor::new(String::from_utf16_lossy(&units));
        }
        self.decoded.read(buffer)
    }
}
