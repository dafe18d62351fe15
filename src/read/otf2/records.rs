//! The chunks of a file, the records in them, and the values in those.

use std::borrow::Cow;
use std::io::Read;

use crate::Result;

pub const HEADER_BYTES: usize = 18;

const END_OF_CHUNK: u8 = 0;
const END_OF_FILE: u8 = 2;
pub const TIMESTAMP: u8 = 5;

/// What a reference is if it refers to nothing.
pub const UNDEFINED: u32 = u32::MAX;

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(&[3, 0x42])
}

/// Reads the values of one record. Older versions end a record early, so what is missing is zero.
#[derive(Clone, Copy)]
pub struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn of(bytes: &'a [u8]) -> Self {
        Cursor(bytes)
    }

    #[inline]
    pub fn remaining(&self) -> usize {
        self.0.len()
    }

    pub fn is_done(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    /// A little-endian integer of up to eight bytes.
    #[inline(always)]
    pub fn plain(&mut self, count: usize) -> u64 {
        let (bytes, rest) = self.0.split_at(count.min(self.0.len()));
        self.0 = rest;
        bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    #[inline(always)]
    pub fn whole(&mut self) -> u64 {
        let Some((&bytes, rest)) = self.0.split_first_chunk() else { return self.plain(8) };
        self.0 = rest;
        u64::from_le_bytes(bytes)
    }

    /// An integer after the count of its bytes.
    #[inline(always)]
    pub fn number(&mut self) -> u64 {
        match self.byte() {
            u8::MAX => u64::MAX,
            count => self.plain(count.into()),
        }
    }

    /// A reference, or any other integer of 32 bits.
    #[inline(always)]
    pub fn small(&mut self) -> u32 {
        self.number() as u32
    }

    /// As many integers as are there of `count`.
    pub fn numbers(&mut self, count: u64) -> Vec<u64> {
        (0..count).map_while(|_| (!self.is_done()).then(|| self.number())).collect()
    }

    pub fn text(&mut self) -> Cow<'a, str> {
        let text = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        self.0 = self.0.get(text.len() + 1..).unwrap_or_default();
        String::from_utf8_lossy(text)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Definitions,
    /// Its commonest records have no length.
    Events,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    Cut,
    /// A chunk has no header, or a record that goes past its end. The other chunks were read.
    Damaged,
}

/// Gives `visit` the id and the body of each record.
#[inline(always)]
pub fn for_each(
    file: &mut impl Read,
    chunk_bytes: usize,
    contents: Contents,
    mut visit: impl FnMut(u8, Cursor),
) -> Result<Ending> {
    let mut chunk = Vec::new();
    let mut ending = Ending::Whole;
    loop {
        chunk.clear();
        let is_last = file.by_ref().take(chunk_bytes as u64).read_to_end(&mut chunk)? < chunk_bytes;
        let mut rest = chunk.get(HEADER_BYTES..).filter(|_| recognises(&chunk)).unwrap_or_default();
        let is_whole = loop {
            let Some((&id, after)) = rest.split_first() else { break recognises(&chunk) };
            match id {
                END_OF_CHUNK => break true,
                END_OF_FILE => return Ok(ending),
                _ => {}
            }
            let Some((body, after)) = split_record(id, after, contents) else { break false };
            visit(id, Cursor(body));
            rest = after;
        };
        if is_last {
            return Ok(Ending::Cut);
        }
        if !is_whole {
            ending = Ending::Damaged;
        }
    }
}

/// The body, and what follows it.
#[inline(always)]
fn split_record(id: u8, bytes: &[u8], contents: Contents) -> Option<(&[u8], &[u8])> {
    match (contents, id, bytes) {
        (Contents::Events, TIMESTAMP, _) => bytes.split_at_checked(8),
        (Contents::Events, 12 | 13 | 16 | 17 | 20 | 21 | 24 | 28 | 29 | 30, &[count, ..]) => {
            bytes.split_at_checked(if count == u8::MAX { 1 } else { 1 + usize::from(count) })
        }
        (.., [u8::MAX, rest @ ..]) => {
            let (&length, rest) = rest.split_first_chunk()?;
            rest.split_at_checked(u64::from_le_bytes(length).try_into().ok()?)
        }
        (.., [length, rest @ ..]) => rest.split_at_checked((*length).into()),
        (.., []) => None,
    }
}
