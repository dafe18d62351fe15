//! Goes through JSON that is too large to hold. Only the value at hand is in memory.

use std::io::{self, Read};

use super::scan::{Scan, Scanner, Stop};

const LEAST_READ: usize = 256 << 10;

pub struct Stream<R> {
    source: R,
    text: Vec<u8>,
    at: usize,
    /// How much came before `text`.
    passed: u64,
    /// To the caller, a failure to read looks like the end of the text.
    pub failure: Option<io::Error>,
}

impl<R: Read> Stream<R> {
    /// `passed` bytes were read from the source before.
    pub fn new(source: R, passed: u64) -> Self {
        Stream { source, text: Vec::new(), at: 0, passed, failure: None }
    }

    pub fn position(&self) -> u64 {
        self.passed + self.at as u64
    }

    /// What `scan` takes. It is tried again with more text as long as that could help.
    pub fn take<T>(&mut self, mut scan: impl FnMut(&mut Scanner) -> Scan<T>) -> Scan<T> {
        loop {
            let mut scanner = Scanner { text: &self.text, at: self.at };
            let outcome = scan(&mut scanner);
            let length = scanner.at - self.at;
            if !matches!(outcome, Err(Stop::Incomplete)) || !self.read_more() {
                self.at = self.text.len().min(self.at + length);
                return outcome;
            }
        }
    }

    fn read_more(&mut self) -> bool {
        self.passed += self.text.drain(..std::mem::take(&mut self.at)).len() as u64;
        let wanted = self.text.len().max(LEAST_READ);
        self.text.reserve(wanted);
        let read = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.text);
        read.map_err(|error| self.failure = Some(error)).is_ok_and(|count| count > 0)
    }

    pub fn peek(&mut self) -> Scan<u8> {
        self.take(|scanner| scanner.peek())
    }

    /// Moves to where `sign` next stands, whatever lies before it.
    pub fn skip_to(&mut self, sign: &[u8]) -> Scan<()> {
        loop {
            if let Some(distance) = memchr::memmem::find(&self.text[self.at..], sign) {
                self.at += distance;
                return Ok(());
            }
            self.at = self.at.max(self.text.len().saturating_sub(sign.len()));
            if !self.read_more() {
                return Err(Stop::Incomplete);
            }
        }
    }

    pub fn skip_past(&mut self, sign: &[u8]) -> Scan<()> {
        self.skip_to(sign).map(|()| self.at += sign.len())
    }

    /// Takes a value of any size.
    pub fn skip(&mut self) -> Scan<()> {
        let whole = |stream: &mut Self| stream.take(|scanner| scanner.value().map(drop));
        match self.peek()? {
            b'[' => self.array(whole),
            _ => whole(self),
        }
    }

    /// `member` gets each key and must take its value.
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &[u8]) -> Scan<()>) -> Scan<()> {
        self.items(*b"{}", |stream| {
            let key = stream.take(|scanner| {
                let key =
                    if scanner.peek()? == b'"' { scanner.string()? } else { return Err(Stop::Malformed) };
                scanner.expect(b':').map(|()| key.to_vec())
            })?;
            member(stream, &key)
        })
    }

    /// `element` must take each value.
    pub fn array(&mut self, element: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        self.items(*b"[]", element)
    }

    fn items(&mut self, [open, close]: [u8; 2], mut item: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        self.take(|scanner| scanner.expect(open))?;
        while self.peek()? != close {
            item(self)?;
            if self.peek()? != close {
                self.take(|scanner| scanner.expect(b','))?;
            }
        }
        self.take(|scanner| scanner.expect(close))
    }
}
