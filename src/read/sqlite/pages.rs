//! Reads a table straight from its b-tree pages, as SQLite's file format document describes them.
//!
//! Fetching values through SQLite's API costs more than everything else that we do with a row.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::Value;
use crate::read::limits::RECORD_BYTES;

const INTERIOR_PAGE: u8 = 5;
const LEAF_PAGE: u8 = 13;
const MOST_RUN_BYTES: usize = 128 << 10;

pub struct PageFile {
    file: File,
    page_bytes: usize,
    /// A page's bytes less those that extensions reserve.
    usable_bytes: usize,
    page_count: u64,
}

fn malformed() -> io::Error {
    io::Error::other("a page is malformed")
}

impl PageFile {
    /// `None` if the file's text is not UTF-8.
    pub fn open(path: &Path) -> io::Result<Option<PageFile>> {
        let mut file = File::open(path)?;
        let mut header = [0; 100];
        file.read_exact(&mut header)?;
        let page_bytes = match big_endian(&header[16..18]) {
            1 => 65536,
            size => size as usize,
        };
        let usable_bytes = page_bytes.saturating_sub(header[20].into());
        let page_count = file.metadata()?.len() / page_bytes.max(1) as u64;
        let is_readable = usable_bytes >= 480 && big_endian(&header[56..60]) == 1;
        Ok(is_readable.then_some(PageFile { file, page_bytes, usable_bytes, page_count }))
    }

    /// `positions` are those of the wanted columns, and `row_id` that of the column which is the row's key.
    pub fn scan(
        &self,
        root: u32,
        positions: &[Option<usize>],
        row_id: Option<usize>,
        visit: &mut dyn FnMut(&[Value]),
    ) -> io::Result<()> {
        let mut slots = vec![None; positions.iter().flatten().max().map_or(0, |last| last + 1)];
        for (slot, position) in positions.iter().enumerate() {
            if let Some(position) = *position {
                slots[position] = Some(slot);
            }
        }
        let slots = Slots { of_key: row_id.and_then(|position| *slots.get(position)?), of_column: slots };
        let mut reader =
            PageReader { file: self, pages_left: self.page_count, run: Vec::new(), run_start: 0 };
        let mut page = vec![0; self.page_bytes];
        let mut pending = vec![root];
        while let Some(number) = pending.pop() {
            reader.read(number, &mut page)?;
            let cell_count = big_endian(&page[3..5]) as usize;
            let pointers_at = if page[0] == INTERIOR_PAGE { 12 } else { 8 };
            let pointers = page.get(pointers_at..pointers_at + 2 * cell_count).ok_or_else(malformed)?;
            let cells = pointers
                .chunks_exact(2)
                .map(|pointer| page.get(big_endian(pointer) as usize..).unwrap_or_default());
            match page[0] {
                INTERIOR_PAGE => {
                    pending.push(big_endian(&page[8..12]) as u32);
                    for cell in cells.rev() {
                        pending.push(big_endian(cell.get(..4).ok_or_else(malformed)?) as u32);
                    }
                }
                LEAF_PAGE => {
                    let mut row = Row {
                        values: vec![Value::Null; positions.len()],
                        filled: Vec::with_capacity(positions.len()),
                    };
                    for cell in cells {
                        match reader.record(cell)? {
                            (key, Cow::Borrowed(record)) => visit(row.take(key, record, &slots)?),
                            (key, Cow::Owned(record)) => visit(row.clone().take(key, &record, &slots)?),
                        }
                    }
                }
                _ => return Err(malformed()),
            }
        }
        Ok(())
    }
}

struct PageReader<'a> {
    file: &'a PageFile,
    /// A sound table visits no page twice, so running out means a cycle.
    pages_left: u64,
    /// Pages that follow each other, as those of a table mostly do, and the number of the first.
    run: Vec<u8>,
    run_start: u32,
}

impl PageReader<'_> {
    fn read(&mut self, number: u32, page: &mut [u8]) -> io::Result<()> {
        if !(2..=self.file.page_count).contains(&number.into()) {
            return Err(io::Error::other(format!("page {number} is outside the file")));
        }
        self.pages_left = self.pages_left.checked_sub(1).ok_or_else(malformed)?;
        let page_bytes = self.file.page_bytes;
        let held = self.run_start as usize..self.run_start as usize + self.run.len() / page_bytes;
        if !held.contains(&(number as usize)) {
            // It reads further ahead for as long as that pays.
            let count = if number as usize == held.end { 2 * held.len() } else { 1 };
            let count = count
                .clamp(1, MOST_RUN_BYTES / page_bytes)
                .min((self.file.page_count + 1) as usize - number as usize);
            self.run.resize(count * page_bytes, 0);
            self.run_start = number;
            let mut file = &self.file.file;
            file.seek(SeekFrom::Start(u64::from(number - 1) * page_bytes as u64))?;
            file.read_exact(&mut self.run)?;
        }
        page.copy_from_slice(&self.run[(number - self.run_start) as usize * page_bytes..][..page.len()]);
        Ok(())
    }

    /// A leaf cell's key and record. A long record continues on overflow pages.
    #[inline(always)]
    fn record<'a>(&mut self, mut cell: &'a [u8]) -> io::Result<(i64, Cow<'a, [u8]>)> {
        let length = varint(&mut cell).ok_or_else(malformed)? as usize;
        let key = varint(&mut cell).ok_or_else(malformed)? as i64;
        let usable = self.file.usable_bytes;
        let most_local = usable - 35;
        if length <= most_local {
            return Ok((key, cell.get(..length).ok_or_else(malformed)?.into()));
        }
        if length > RECORD_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let least_local = (usable - 12) * 32 / 255 - 23;
        let local =
            Some(least_local + (length - least_local) % (usable - 4)).filter(|&local| local <= most_local);
        let local = local.unwrap_or(least_local);
        let mut next = big_endian(cell.get(local..local + 4).ok_or_else(malformed)?) as u32;
        let mut spilled = cell[..local].to_vec();
        let mut page = vec![0; usable];
        while spilled.len() < length {
            self.read(next, &mut page)?;
            next = big_endian(&page[..4]) as u32;
            spilled.extend_from_slice(&page[4..]);
        }
        spilled.truncate(length);
        Ok((key, spilled.into()))
    }
}

/// Where the stored columns go in a row.
struct Slots {
    of_column: Vec<Option<usize>>,
    of_key: Option<usize>,
}

/// The wanted values of one record after another. Most are null, so only the others are written and cleared.
#[derive(Clone)]
struct Row<'a> {
    values: Vec<Value<'a>>,
    filled: Vec<usize>,
}

impl<'a> Row<'a> {
    #[inline(always)]
    fn take(&mut self, key: i64, record: &'a [u8], slots: &Slots) -> io::Result<&[Value<'a>]> {
        for slot in self.filled.drain(..) {
            self.values[slot] = Value::Null;
        }
        self.decode(record, &slots.of_column).ok_or_else(malformed)?;
        if let Some(slot) = slots.of_key {
            self.values[slot] = Value::Integer(key);
        }
        Ok(&self.values)
    }

    #[inline(always)]
    fn decode(&mut self, record: &'a [u8], slots: &[Option<usize>]) -> Option<()> {
        let mut rest = record;
        let header_bytes = varint(&mut rest)? as usize;
        let mut body = record.get(header_bytes..).filter(|body| body.len() <= rest.len())?;
        let mut column = 0;
        loop {
            let nulls = (leading_word(rest).leading_zeros() as usize / 8).min(rest.len());
            rest = &rest[nulls..];
            column += nulls;
            // Rows that predate a column do not store it.
            if record.len() - rest.len() >= header_bytes || column >= slots.len() {
                return Some(());
            }
            let serial_type = varint(&mut rest)?;
            let length = match serial_type {
                0..12 => [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0][serial_type as usize],
                _ => (serial_type as usize - 12) / 2,
            };
            let (bytes, later) = body.split_at_checked(length)?;
            if let Some(slot) = slots[column] {
                self.filled.push(slot);
                self.values[slot] = match serial_type {
                    0 => Value::Null,
                    1..=6 => Value::Integer((leading_word(body) as i64) >> (64 - 8 * length)),
                    7 => Value::Real(f64::from_bits(leading_word(body))),
                    8 | 9 => Value::Integer(serial_type as i64 - 8),
                    _ => Value::Text(bytes),
                };
            }
            body = later;
            column += 1;
        }
    }
}

/// The first eight bytes, padded with zeros.
#[inline]
fn leading_word(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => big_endian(bytes) << (64 - 8 * bytes.len().max(1)),
    }
}

#[inline]
fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    if let [small @ 0..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some(u64::from(*small));
    }
    let mut value = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        value = value << 7 | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(value);
        }
    }
    Some(value << 8 | u64::from(*bytes.split_off_first()?))
}
