//! The text at the start of a binary log, which declares the layout of every record.

use super::record::{Fields, MOST_FIELDS, Record};
use crate::{Error, Result};

pub const SIGNATURE: &[u8] = b"FileType: BinaryLegionProf";

/// Ids count up from 1, so a larger one is damage.
const MOST_KINDS: usize = 1 << 12;
/// Real records have up to 15. Fields may be empty, so without a limit a few bytes could take any time.
const MOST_DECLARED_FIELDS: usize = 256;

pub struct Preamble {
    /// Only logs from 1009 on state it here.
    pub version: Option<u32>,
    /// By kind id.
    pub declarations: Vec<Option<Declaration>>,
}

pub struct Declaration {
    pub name: String,
    /// `None` for a record that is only skipped.
    pub record: Option<Record>,
    fields: Vec<Field>,
    /// For a record of plain numbers: its length, and for each slot an offset and a mask.
    fixed: Option<(usize, [(u16, u64); MOST_FIELDS])>,
}

struct Field {
    name: String,
    shape: Shape,
    slot: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Number {
        bytes: usize,
    },
    /// The field that the next one's length or presence depends on.
    Control {
        bytes: usize,
    },
    /// Ends with a NUL.
    Text,
    /// This many coordinates for each dimension that the runtime was built with.
    Coordinates {
        per_dimension: usize,
    },
    /// As many bytes as the control field says.
    Counted,
    /// Present only if the control field says "reduce", although it is always declared.
    IfReducing {
        bytes: usize,
    },
}

impl Preamble {
    pub fn parse(text: &str) -> Result<Preamble> {
        let mut lines = text.lines();
        let version = lines.next().and_then(|line| line.rsplit(' ').next()?.parse().ok());
        let mut declarations: Vec<Option<Declaration>> = Vec::new();
        // From 1009, the second line names the release.
        for line in lines.filter(|line| line.contains("{id:")) {
            let (id, declaration) =
                Declaration::parse(line).filter(|&(id, _)| id < MOST_KINDS).ok_or_else(|| {
                    Error::new(format!("the preamble has a line that cannot be understood: `{line:.100}`"))
                        .help("copy the log again")
                })?;
            declarations.resize_with(declarations.len().max(id + 1), || None);
            declarations[id] = Some(declaration);
        }
        Ok(Preamble { version, declarations })
    }

    pub fn declares(&self, record: Record, field: &str) -> bool {
        let mut declarations =
            self.declarations.iter().flatten().filter(|declaration| declaration.record == Some(record));
        declarations.any(|declaration| declaration.fields.iter().any(|declared| declared.name == field))
    }
}

impl Declaration {
    /// `Name {id:18, op_id:UniqueID:8, name:string:-1}`.
    fn parse(line: &str) -> Option<(usize, Declaration)> {
        let (name, body) = line.split_once("{id:")?;
        let mut items = body.trim_end().strip_suffix('}')?.split(',').map(str::trim);
        let id = items.next()?.parse().ok()?;
        let record = Record::named(name.trim());
        let mut fields: Vec<Field> = Vec::new();
        for item in items.filter(|item| !item.is_empty()) {
            let (name, _) = item.split_once(':')?;
            let (declaration, size) = item.rsplit_once(':')?;
            if fields.len() == MOST_DECLARED_FIELDS {
                return None;
            }
            let has_mode = fields.iter().any(|field| field.name == "mode");
            let shape = match (declaration.rsplit(':').next()?, size.parse::<i16>().ok()?) {
                (_, -1) => Shape::Text,
                ("point", _) => Shape::Coordinates { per_dimension: 1 },
                ("array", _) => Shape::Coordinates { per_dimension: 2 },
                ("uuid", _) => Shape::Counted,
                (_, bytes) => match (name, usize::try_from(bytes).ok()?) {
                    ("uuid_size" | "mode", bytes) => Shape::Control { bytes },
                    ("redop", bytes) if has_mode && record == Some(Record::PhysicalInstanceUsage) => {
                        Shape::IfReducing { bytes }
                    }
                    (_, bytes) => Shape::Number { bytes },
                },
            };
            fields.push(Field {
                name: name.into(),
                shape,
                slot: record.and_then(|record| record.slot(name)),
            });
        }
        Some((id, Declaration { name: name.trim().into(), record, fixed: fixed_layout(&fields), fields }))
    }

    /// Reads the record at the start of `bytes` and returns its length, or `None` if it is not all there.
    #[inline(always)]
    pub fn decode<'a>(&self, bytes: &'a [u8], dimensions: usize, fields: &mut Fields<'a>) -> Option<usize> {
        match &self.fixed {
            // Whole words are loaded and masked, which needs some bytes after the record.
            Some((length, slots)) if bytes.len() >= length + 8 => {
                for (number, &(offset, mask)) in fields.numbers.iter_mut().zip(slots) {
                    *number = u64::from_le_bytes(*bytes[offset as usize..].first_chunk()?) & mask;
                }
                Some(*length)
            }
            _ => self.decode_field_by_field(bytes, dimensions, fields),
        }
    }

    fn decode_field_by_field<'a>(
        &self,
        bytes: &'a [u8],
        dimensions: usize,
        fields: &mut Fields<'a>,
    ) -> Option<usize> {
        const REDUCE: u64 = 4;
        let little_endian =
            |bytes: &[u8]| bytes.iter().take(8).rfold(0, |value, &byte| value << 8 | u64::from(byte));
        (fields.numbers, fields.text) = Default::default();
        fields.coordinates.clear();
        let mut rest = bytes;
        let mut control = 0;
        for field in &self.fields {
            let length = match field.shape {
                Shape::Number { bytes } | Shape::Control { bytes } => bytes,
                Shape::Text => memchr::memchr(0, rest)? + 1,
                Shape::Coordinates { per_dimension } => 8 * per_dimension * dimensions,
                Shape::Counted => control as usize,
                Shape::IfReducing { bytes } => bytes * usize::from(control == REDUCE),
            };
            let value = rest.split_off(..length)?;
            match (field.shape, field.slot) {
                (Shape::Control { .. }, _) => control = little_endian(value),
                (Shape::Text, _) => fields.text = &value[..length - 1],
                (Shape::Coordinates { .. }, _) => fields
                    .coordinates
                    .extend(value.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word))),
                (_, Some(slot)) => fields.numbers[slot] = little_endian(value),
                (_, None) => {}
            }
        }
        Some(bytes.len() - rest.len())
    }
}

fn fixed_layout(fields: &[Field]) -> Option<(usize, [(u16, u64); MOST_FIELDS])> {
    let mut length = 0;
    let mut slots = [(0, 0); MOST_FIELDS];
    for field in fields {
        let Shape::Number { bytes: bytes @ 1..=8 } = field.shape else { return None };
        if let Some(slot) = field.slot {
            slots[slot] = (length.try_into().ok()?, u64::MAX >> (64 - 8 * bytes));
        }
        length += bytes;
    }
    Some((length, slots))
}
