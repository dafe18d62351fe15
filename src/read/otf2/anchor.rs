//! The anchor file, which says how the others are stored.

use super::records::{Cursor, HEADER_BYTES};
use crate::read::limits;
use crate::{Error, Result};

pub struct Anchor {
    pub event_chunk_bytes: usize,
    pub definition_chunk_bytes: usize,
    /// Such as `Score-P 9.0`.
    pub creator: String,
}

pub fn recognises(head: &[u8]) -> bool {
    matches!(head, [3, 0x42 | 0x23, b'O', b'T', b'F', b'2', 0, ..])
}

impl Anchor {
    pub fn of(bytes: &[u8]) -> Result<Anchor> {
        const CHUNK_SIZES_AT: usize = 12;
        let unsupported = |what: &str| Error::new(format!("this OTF2 archive {what}, which is not read"));
        if bytes[1] != 0x42 {
            return Err(unsupported("was written by a big-endian machine"));
        }
        let mut fields = Cursor::of(bytes.get(CHUNK_SIZES_AT..).unwrap_or_default());
        let sizes = [fields.whole(), fields.whole()];
        match [fields.byte(), fields.byte()] {
            [1, 1] => {}
            [2, _] => {
                return Err(
                    unsupported("is in SION containers").help("record with SCOREP_TRACING_USE_SION=false")
                );
            }
            [_, 2] => return Err(unsupported("is compressed with zlib")),
            _ => return Err(Error::new("the anchor is cut short or damaged").help("copy it again")),
        }
        if sizes.iter().any(|&size| size > limits::RECORD_BYTES as u64) {
            return Err(limits::too_long("a chunk", limits::RECORD_BYTES));
        }
        if sizes.iter().any(|&size| size <= HEADER_BYTES as u64) {
            return Err(Error::new("the anchor is damaged: its chunks hold nothing").help("copy it again"));
        }
        let (_locations, _definitions, _machine) = (fields.whole(), fields.whole(), fields.text());
        let [event_chunk_bytes, definition_chunk_bytes] = sizes.map(|size| size as usize);
        Ok(Anchor { event_chunk_bytes, definition_chunk_bytes, creator: fields.text().into() })
    }
}
