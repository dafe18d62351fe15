//! Per-span details: JSON text, compressed in blocks and decoded only when asked for.
//!
//! A record is one or more JSON values as the producer wrote them; later members override earlier ones.

use std::cell::RefCell;

use super::ids::{ArgsId, IdRange};
use super::maybe::Maybe;
use super::part::Part;
use super::strings::{Blob, range_of};
use super::tables::{ArgBlock, ArgBlocks};
use crate::{Error, Result, json};

/// Large enough to compress well, small enough that reading one record stays cheap.
const BLOCK_BYTES: usize = 512 << 10;

/// A block ends with the record that fills it, and readers limit those. A larger one is damage.
const MOST_BLOCK_BYTES: u64 = 256 << 20;

/// Compression is on the cold path of every reader, so speed counts for more than size.
const ZSTD_LEVEL: i32 = -1;

const USUAL_RECORD_BYTES: usize = 200;

/// Records that are not compressed yet.
#[derive(Default)]
pub struct OpenBlock {
    bytes: Vec<u8>,
    count: usize,
}

#[derive(Default)]
pub struct SealedBlock {
    frame: Vec<u8>,
    count: usize,
}

impl OpenBlock {
    /// Adds the record that `write` appends, and returns its number in this block.
    #[inline]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Maybe<ArgsId> {
        let at = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 4]);
        write(&mut self.bytes);
        let length = (self.bytes.len() - at - 4) as u32;
        self.bytes[at..at + 4].copy_from_slice(&length.to_le_bytes());
        self.count += 1;
        ArgsId::new(self.count - 1).into()
    }

    pub fn seal(self) -> SealedBlock {
        thread_local!(static COMPRESSOR: RefCell<Option<zstd::bulk::Compressor<'static>>> = const { RefCell::new(None) });
        if self.count == 0 {
            return SealedBlock::default();
        }
        let frame = COMPRESSOR.with_borrow_mut(|compressor| {
            compressor
                .get_or_insert_with(|| zstd::bulk::Compressor::new(ZSTD_LEVEL).expect("the level is valid"))
                .compress(&self.bytes)
                .expect("the buffer is sized by zstd's own bound")
        });
        SealedBlock { frame, count: self.count }
    }
}

/// Collects the args of one part.
#[derive(Default)]
pub struct ArgsWriter {
    blocks: Vec<ArgBlock>,
    data: Vec<u8>,
    open: OpenBlock,
}

impl ArgsWriter {
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Maybe<ArgsId> {
        if self.open.bytes.len() >= BLOCK_BYTES {
            self.flush();
        }
        after(self.sealed_count(), self.open.push(write))
    }

    /// Takes over a block, and returns what gives its records their new ids.
    pub fn append(&mut self, block: SealedBlock) -> impl Fn(Maybe<ArgsId>) -> Maybe<ArgsId> + use<> {
        self.flush();
        let base = self.sealed_count();
        self.store(block);
        move |record| after(base, record)
    }

    /// The same for all the records of another writer.
    pub fn absorb(&mut self, mut other: ArgsWriter) -> impl Fn(Maybe<ArgsId>) -> Maybe<ArgsId> + use<> {
        self.flush();
        other.flush();
        let (base, bytes) = (self.sealed_count(), self.data.len() as u64);
        let moved =
            other.blocks.iter().map(|block| ArgBlock { end: block.end + bytes, last: block.last + base });
        self.blocks.extend(moved);
        self.data.append(&mut other.data);
        move |record| after(base, record)
    }

    pub fn finish(mut self) -> (ArgBlocks, Blob) {
        self.flush();
        (ArgBlocks::from_rows(&self.blocks), Blob { bytes: self.data.into() })
    }

    fn sealed_count(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.last.index())
    }

    fn flush(&mut self) {
        let block = std::mem::take(&mut self.open).seal();
        self.store(block);
    }

    fn store(&mut self, block: SealedBlock) {
        if block.count > 0 {
            self.data.extend_from_slice(&block.frame);
            self.blocks.push(ArgBlock {
                end: self.data.len() as u64,
                last: ArgsId::new(self.sealed_count() + block.count),
            });
        }
    }
}

/// The id of a block's record, when `earlier` records precede the block.
#[inline]
fn after(earlier: usize, record: Maybe<ArgsId>) -> Maybe<ArgsId> {
    record.get().map(|record| record + earlier).into()
}

impl ArgBlocks {
    /// The block that holds a record, and all of that block's records.
    pub fn holding(&self, record: ArgsId) -> Option<(usize, IdRange<ArgsId>)> {
        let block = self.last.partition_point(|&last| last <= record);
        (block < self.len()).then(|| (block, IdRange::run_of(&self.last, block)))
    }
}

fn inflate(frame: &[u8], records: &mut Vec<u8>) -> Option<()> {
    thread_local!(static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default());
    let most = MOST_BLOCK_BYTES.max(1000 * frame.len() as u64);
    let length = zstd::zstd_safe::get_frame_content_size(frame).ok()?.filter(|&length| length <= most)?;
    records.clear();
    records.try_reserve(length as usize).ok()?;
    DECOMPRESSOR
        .with_borrow_mut(|decompressor| decompressor.decompress_to_buffer(frame, records))
        .ok()
        .map(drop)
}

/// Some records of a part, decompressed. Asking for many at once inflates each block only once.
pub struct Args {
    ids: Vec<ArgsId>,
    ends: Vec<u64>,
    text: Vec<u8>,
}

impl Args {
    pub fn fetch(part: &Part, ids: impl IntoIterator<Item = Maybe<ArgsId>>) -> Result<Args> {
        let mut ids: Vec<ArgsId> = ids.into_iter().filter_map(Maybe::get).collect();
        ids.sort_unstable();
        ids.dedup();
        let damaged = || Error::new("the snapshot's args are damaged").in_file(&part.header.source);
        let blocks = &part.arg_blocks;
        let mut ends = Vec::with_capacity(ids.len());
        let mut text = Vec::with_capacity(ids.len().min(1 << 13) * USUAL_RECORD_BYTES);
        let mut records = Vec::new();
        let mut wanted = ids.iter().copied().peekable();
        while let Some(&next) = wanted.peek() {
            let (block, held) = blocks.holding(next).ok_or_else(damaged)?;
            let frame = &part.arg_data.bytes[range_of(&blocks.end, block)];
            inflate(frame, &mut records).ok_or_else(damaged)?;
            let mut rest = records.as_slice();
            for id in held {
                if wanted.peek().is_none() {
                    break;
                }
                let (length, after) = rest.split_first_chunk().ok_or_else(damaged)?;
                let record;
                (record, rest) =
                    after.split_at_checked(u32::from_le_bytes(*length) as usize).ok_or_else(damaged)?;
                if wanted.next_if_eq(&id).is_some() {
                    match &part.args_filter {
                        Some(filter) => filter.copy(record, &mut text),
                        None => text.extend_from_slice(record),
                    }
                    ends.push(text.len() as u64);
                }
            }
        }
        Ok(Args { ids, ends, text })
    }

    /// A record as it was stored; empty if it was not fetched.
    pub fn record(&self, id: Maybe<ArgsId>) -> &[u8] {
        let index = id.get().and_then(|id| {
            // Records that are asked for together mostly follow each other.
            let guess = id.index().wrapping_sub(self.ids.first()?.index());
            if self.ids.get(guess) == Some(&id) { Some(guess) } else { self.ids.binary_search(&id).ok() }
        });
        index.map_or(&[], |index| &self.text[range_of(&self.ends, index)])
    }

    /// Appends the merged members of `ids` as strict JSON, each followed by a comma.
    pub fn write_members(&self, ids: [Maybe<ArgsId>; 2], out: &mut Vec<u8>) {
        json::write_members(&ids.map(|id| self.record(id)), out);
    }
}
