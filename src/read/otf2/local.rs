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
    /// In order of their ticks.
    offsets: Vec<(i64, i64)>,
}

impl Local {
    pub fn read(file: &mut impl Read, chunk_bytes: usize) -> Result<(Local, Ending)> {
        let mut local = Local::default();
        let ending = records::for_each(file, chunk_bytes, Contents::Definitions, |id, mut body| match id {
            5 => local.add_table(body),
            6 => local.offsets.push((body.whole() as i64, body.number() as i64)),
            _ => {}
        })?;
        local.offsets.sort_unstable();
        local.offsets.dedup_by_key(|&mut (ticks, _)| ticks);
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
        if self.offsets.len() < 2 {
            return ticks;
        }
        let next = self.offsets.partition_point(|&(at, _)| at < ticks).clamp(1, self.offsets.len() - 1);
        let [(from, offset), (to, next_offset)] = [self.offsets[next - 1], self.offsets[next]];
        let slope = next_offset.wrapping_sub(offset) as f64 / to.wrapping_sub(from) as f64;
        let drift = (slope * ticks.wrapping_sub(from) as f64).round_ties_even() as i64;
        ticks.wrapping_add(offset).wrapping_add(drift)
    }
}
