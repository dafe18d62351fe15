//! The exact formats on a terminal, where even they must not carry control codes.

use std::io::{self, Write};

use super::escape::is_active;

/// Spells those out as JSON would, a line at a time.
pub struct Spelt<W> {
    out: W,
    line: Vec<u8>,
}

impl<W> Spelt<W> {
    pub fn new(out: W) -> Self {
        Spelt { out, line: Vec::new() }
    }
}

impl<W: Write> Write for Spelt<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let whole = memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1);
        if whole > 0 {
            self.line.extend(&bytes[..whole]);
            self.flush()?;
        }
        self.line.extend(&bytes[whole..]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut text = String::new();
        for character in String::from_utf8_lossy(&std::mem::take(&mut self.line)).chars() {
            match character != '\n' && is_active(character) {
                true => text += &format!("\\u{:04x}", u32::from(character)),
                false => text.push(character),
            }
        }
        self.out.write_all(text.as_bytes())?;
        self.out.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_are_spelt_out_however_the_bytes_arrive() {
        let mut out = Spelt::new(Vec::new());
        for byte in "é\x1b[1m,\u{9b}\nb".bytes() {
            out.write_all(&[byte]).unwrap();
        }
        out.flush().unwrap();
        assert_eq!(out.out, "é\\u001b[1m,\\u009b\nb".as_bytes());
    }
}
