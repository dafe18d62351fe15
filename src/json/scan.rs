//! A cursor over JSON text that hands out raw slices and allocates nothing.

use super::vector::{self, WIDTH};

/// Why scanning stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The text ended; more of it might complete the value.
    Incomplete,
    Malformed,
}

pub type Scan<T> = Result<T, Stop>;

/// Values nested deeper are malformed, which bounds recursion here and wherever args are written.
pub(super) const MAX_DEPTH: u32 = 200;

/// The bytes of numbers and bare words, `NaN` and `-Infinity` among them.
static IS_ATOM: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
        byte += 1;
    }
    table
};

#[derive(Clone)]
pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Scanner { text, at: 0 }
    }

    /// Skips white space and returns the next byte without taking it.
    #[inline(always)]
    pub fn peek(&mut self) -> Scan<u8> {
        loop {
            let byte = *self.text.get(self.at).ok_or(Stop::Incomplete)?;
            if byte > b' ' {
                return Ok(byte);
            }
            self.at += 1;
            // One space is usual, and more are an indentation.
            match self.ahead(self.at) {
                Some(&[next, ..]) if next > b' ' => return Ok(next),
                Some(ahead) => self.at += vector::end_of_space(ahead),
                None => {}
            }
        }
    }

    #[inline(always)]
    fn ahead(&self, at: usize) -> Option<&'a [u8; WIDTH]> {
        self.text.get(at..at + WIDTH)?.first_chunk()
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Scan<()> {
        if self.peek()? != byte {
            return Err(Stop::Malformed);
        }
        self.at += 1;
        Ok(())
    }

    /// Takes the string whose quote is next, and returns its contents still escaped.
    #[inline(always)]
    pub fn string(&mut self) -> Scan<&'a [u8]> {
        let start = self.at + 1;
        let mut at = start;
        loop {
            at = self.quote_or_backslash(at)?;
            if self.text[at] == b'"' {
                self.at = at + 1;
                return Ok(&self.text[start..at]);
            }
            at += 2;
        }
    }

    /// Most strings are short, so their first bytes are searched inline. `memchr` chooses wider vectors at run time.
    #[inline(always)]
    fn quote_or_backslash(&self, mut at: usize) -> Scan<usize> {
        for _ in 0..4 {
            let Some(ahead) = self.ahead(at) else { break };
            let distance = vector::quote_or_backslash(ahead);
            if distance < WIDTH {
                return Ok(at + distance);
            }
            at += WIDTH;
        }
        let rest = self.text.get(at..).ok_or(Stop::Incomplete)?;
        memchr::memchr2(b'"', b'\\', rest).map(|found| at + found).ok_or(Stop::Incomplete)
    }

    /// Takes a number or bare word.
    #[inline(always)]
    fn atom(&mut self) -> Scan<&'a [u8]> {
        let rest = &self.text[self.at..];
        let digits = self.ahead(self.at).map_or(0, vector::end_of_decimal);
        match rest[digits..].iter().position(|&byte| !IS_ATOM[byte as usize]).map(|more| digits + more) {
            None => Err(Stop::Incomplete),
            Some(0) => Err(Stop::Malformed),
            Some(length) => {
                self.at += length;
                Ok(&rest[..length])
            }
        }
    }

    /// Takes any value and returns its text, quotes and brackets included.
    #[inline(always)]
    pub fn value(&mut self) -> Scan<&'a [u8]> {
        self.nested_value(0)
    }

    #[inline(always)]
    fn nested_value(&mut self, depth: u32) -> Scan<&'a [u8]> {
        let first = self.peek()?;
        let start = self.at;
        match first {
            b'"' => drop(self.string()?),
            b'{' | b'[' => self.skip_container(depth)?,
            _ => return self.atom(),
        }
        Ok(&self.text[start..self.at])
    }

    fn skip_container(&mut self, depth: u32) -> Scan<()> {
        match self.peek()? {
            _ if depth >= MAX_DEPTH => Err(Stop::Malformed),
            b'{' => self.object(|scanner, _| scanner.nested_value(depth + 1).map(drop)),
            _ => self.array(|scanner| scanner.nested_value(depth + 1).map(drop)),
        }
    }

    /// Takes an object. `member` gets each key and must take its value.
    #[inline(always)]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, &'a [u8]) -> Scan<()>) -> Scan<()> {
        self.expect(b'{')?;
        loop {
            match self.peek()? {
                b'"' => {}
                b'}' => break,
                _ => return Err(Stop::Malformed),
            }
            let key = self.string()?;
            self.expect(b':')?;
            member(self, key)?;
            match self.peek()? {
                b',' => self.at += 1,
                b'}' => break,
                _ => return Err(Stop::Malformed),
            }
        }
        self.at += 1;
        Ok(())
    }

    /// Takes an array. `element` must take each value.
    #[inline(always)]
    pub fn array(&mut self, mut element: impl FnMut(&mut Self) -> Scan<()>) -> Scan<()> {
        self.expect(b'[')?;
        while self.peek()? != b']' {
            element(self)?;
            match self.peek()? {
                b',' => self.at += 1,
                b']' => break,
                _ => return Err(Stop::Malformed),
            }
        }
        self.at += 1;
        Ok(())
    }
}

/// A value's text without its quotes, if it has any.
#[inline]
pub fn unquote(value: &[u8]) -> &[u8] {
    match value {
        [b'"', inner @ .., b'"'] => inner,
        _ => value,
    }
}

/// The keys and values of an object that has been scanned before. Anything else has none.
pub fn members(object: &[u8]) -> Vec<(&[u8], &[u8])> {
    let mut found = Vec::new();
    let _ = Scanner::new(object).object(|scanner, key| scanner.value().map(|value| found.push((key, value))));
    found
}
