//! Reads a table straight from its b-tree pages, as SQLite's file format document describes them.
//!
//! Fetching values through SQLite's API costs more than everything else that we do with a row.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::Value;
use super::record::{Decoder, big_endian, varint};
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
        let mut decoder = Decoder::new(positions, row_id);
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
                    let mut row = vec![Value::Null; positions.len()];
                    for cell in cells {
                        match reader.record(cell)? {
                            (key, Cow::Borrowed(record)) => {
                                decoder.fill(&mut row, key, record).ok_or_else(malformed)?;
                                visit(&row);
                            }
                            (key, Cow::Owned(record)) => {
                                row.fill(Value::Null);
                                let mut long_row = row.clone();
                                decoder.fill(&mut long_row, key, &record).ok_or_else(malformed)?;
                                visit(&long_row);
                            }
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
