//! Takes the wanted values out of a table's records.
//!
//! A record's header gives the type and length of each value. Few different ones occur in a table, so each is decoded once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Value;

/// Each has a bit of a word.
pub const MOST_COLUMNS: usize = 64;
/// What is remembered of headers starts afresh at this many bytes of them.
const MOST_HEADER_BYTES: usize = 256 << 10;

/// A wanted value that is not null.
struct Field {
    slot: usize,
    serial_type: u8,
    /// Counted from the start of the record.
    bytes: Range<usize>,
}

#[derive(Clone)]
struct Layout {
    fields: Range<usize>,
    /// A bit for the slot of each.
    slots: u64,
}

pub struct Decoder {
    /// Where each stored column goes in a row.
    slots: Vec<Option<usize>>,
    key_slot: Option<usize>,
    /// By header.
    layouts: FxHashMap<Box<[u8]>, Layout>,
    header_bytes: usize,
    fields: Vec<Field>,
    /// The slots of the last record. Most values are null, so only the others are written and cleared.
    filled: u64,
}

impl Decoder {
    /// `positions` are those of the wanted columns, and `row_id` that of the column which is the row's key.
    pub fn new(positions: &[Option<usize>], row_id: Option<usize>) -> Decoder {
        let mut slots = vec![None; positions.iter().flatten().max().map_or(0, |last| last + 1)];
        for (slot, position) in positions.iter().enumerate() {
            if let Some(position) = *position {
                slots[position] = Some(slot);
            }
        }
        Decoder {
            key_slot: row_id.and_then(|position| *slots.get(position)?),
            slots,
            layouts: FxHashMap::default(),
            header_bytes: 0,
            fields: Vec::new(),
            filled: 0,
        }
    }

    /// `row` is all null, or as the last call left it. `None` if the record is malformed.
    #[inline(always)]
    pub fn fill<'a>(&mut self, row: &mut [Value<'a>], key: i64, record: &'a [u8]) -> Option<()> {
        let header = record.get(..varint(&mut &*record)? as usize)?;
        let layout = match self.layouts.get(header) {
            Some(known) => known.clone(),
            None => self.learn(header)?,
        };
        let mut stale = std::mem::replace(&mut self.filled, layout.slots) & !layout.slots;
        while stale != 0 {
            row[stale.trailing_zeros() as usize] = Value::Null;
            stale &= stale - 1;
        }
        for field in &self.fields[layout.fields] {
            let bytes = record.get(field.bytes.clone())?;
            row[field.slot] = match field.serial_type {
                1..=6 => Value::Integer(signed(record, &field.bytes)),
                7 => Value::Real(f64::from_bits(big_endian(bytes))),
                8 | 9 => Value::Integer(i64::from(field.serial_type) - 8),
                _ => Value::Text(bytes),
            };
        }
        if let Some(slot) = self.key_slot {
            row[slot] = Value::Integer(key);
        }
        Some(())
    }

    #[cold]
    fn learn(&mut self, header: &[u8]) -> Option<Layout> {
        if self.header_bytes > MOST_HEADER_BYTES {
            self.layouts.clear();
            self.fields.clear();
            self.header_bytes = 0;
        }
        let first = self.fields.len();
        let mut types = header;
        varint(&mut types)?;
        let mut start = header.len();
        for slot in &self.slots {
            // Rows that predate a column do not store it.
            if types.is_empty() {
                break;
            }
            let serial_type = varint(&mut types)?;
            let length = match serial_type {
                0..12 => [0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0][serial_type as usize],
                _ => (serial_type as usize - 12) / 2,
            };
            let end = start.checked_add(length)?;
            if let Some(slot) = *slot
                && serial_type != 0
            {
                self.fields.push(Field { slot, serial_type: serial_type.min(12) as u8, bytes: start..end });
            }
            start = end;
        }
        self.header_bytes += header.len();
        let slots = self.fields[first..].iter().map(|field| 1 << field.slot).sum();
        let layout = Layout { fields: first..self.fields.len(), slots };
        self.layouts.insert(header.into(), layout.clone());
        Some(layout)
    }
}

/// The integer in one to eight bytes of a record. A header comes first, so a whole word mostly ends where they do.
#[inline(always)]
fn signed(record: &[u8], bytes: &Range<usize>) -> i64 {
    let word = match record[..bytes.end].last_chunk() {
        Some(word) => u64::from_be_bytes(*word),
        None => big_endian(&record[bytes.clone()]),
    };
    let spare_bits = 64 - 8 * (bytes.end - bytes.start);
    ((word << spare_bits) as i64) >> spare_bits
}

#[inline]
pub fn big_endian(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |value, &byte| value << 8 | u64::from(byte))
}

#[inline(always)]
pub fn varint(bytes: &mut &[u8]) -> Option<u64> {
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
