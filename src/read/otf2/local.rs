//! A location's own definitions: what its ids stand for, and how its clock differs from the others.

use std::io::Read;

use rustc_hash::FxHashMap;

use super::records::{self, Contents, Cursor, Ending};
use crate::Result;

/// The sorts of id that have a table.
#[derive(Clone, Copy)]
pub enum Table {
    String = 0,
    Attribute = 1,
    Region = 3,
    Metric = 5,
    Communicator = 6,
    Parameter = 7,
    CallingContext = 10,
}

#[derive(Default)]
pub struct Local {
    /// By the table and the local id.
    global_ids: FxHashMap<(u8, u32), u32>,
    /// In order. There is one between each two records of the clock's offset.
    lines: Vec<Line>,
}

#[derive(Clone, Copy)]
struct Line {
    from: i64,
    offset: i64,
    slope: f64,
}

impl Local {
    pub fn read(file: &mut impl Read, chunk_bytes: usize) -> Result<(Local, Ending)> {
        let mut local = Local::default();
        let mut offsets = Vec::new();
        let ending = records::for_each(file, chunk_bytes, Contents::Definitions, |id, mut body| match id {
            5 => local.add_table(body),
            6 => offsets.push((body.whole() as i64, body.number() as i64)),
            _ => {}
        })?;
        offsets.sort_unstable();
        offsets.dedup_by_key(|&mut (ticks, _)| ticks);
        for (&(from, offset), &(to, next)) in offsets.iter().zip(offsets.iter().skip(1)) {
            local.lines.push(Line {
                from,
                offset,
                slope: next.wrapping_sub(offset) as f64 / to.wrapping_sub(from) as f64,
            });
        }
        Ok((local, ending))
    }

    fn add_table(&mut self, mut body: Cursor) {
        let (table, count, is_sparse) = (body.byte(), body.number(), body.byte() == 1);
        for position in 0..count {
            if body.is_done() {
                break;
            }
            let own = if is_sparse { body.small() } else { position as u32 };
            self.global_ids.insert((table, own), body.small());
        }
    }

    /// An id that is not listed stays as it is.
    #[inline]
    pub fn global(&self, table: Table, id: u32) -> u32 {
        self.global_ids.get(&(table as u8, id)).copied().unwrap_or(id)
    }

    /// The offset runs in a straight line between two records, and on beyond the first and the last.
    #[inline]
    pub fn corrected(&self, ticks: i64) -> i64 {
        /// Adding it rounds to the nearest integer, and a tie to the even one, without a call to the C library.
        const ROUNDER: f64 = (3u64 << 51) as f64;
        let position = self.lines.partition_point(|line| line.from < ticks).saturating_sub(1);
        let Some(&Line { from, offset, slope }) = self.lines.get(position) else { return ticks };
        let drift = (slope * ticks.wrapping_sub(from) as f64 + ROUNDER - ROUNDER) as i64;
        ticks.wrapping_add(offset).wrapping_add(drift)
    }
}
