//! Protobuf's wire format, read in place. Profiles have millions of tiny messages, of which we need few fields.

use std::borrow::Cow;
use std::io::Read;

use super::limits;
use crate::Result;

const VARINT: u64 = 0;
const EIGHT_BYTES: u64 = 1;
const DELIMITED: u64 = 2;
const FOUR_BYTES: u64 = 5;

/// What its wire type does not have is zero or empty.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    pub number: u32,
    pub value: u64,
    pub bytes: &'a [u8],
    pub is_delimited: bool,
}

impl<'a> Field<'a> {
    pub fn text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes)
    }

    #[inline]
    pub fn fields(self) -> Fields<'a> {
        Fields::of(self.bytes)
    }

    /// The values of a repeated field, which may be packed.
    #[inline]
    pub fn for_each_varint(self, mut visit: impl FnMut(u64)) {
        if !self.is_delimited {
            return visit(self.value);
        }
        let mut rest = self.bytes;
        while let Some(value) = varint(&mut rest) {
            visit(value);
        }
    }

    /// The same for values of eight bytes.
    #[inline]
    pub fn for_each_fixed(self, mut visit: impl FnMut(u64)) {
        if !self.is_delimited {
            return visit(self.value);
        }
        self.bytes.as_chunks().0.iter().for_each(|&bytes| visit(u64::from_le_bytes(bytes)));
    }
}

/// The fields of one message. It ends early at one that is cut or broken, and leaves that in `rest`.
#[derive(Clone)]
pub struct Fields<'a> {
    pub rest: &'a [u8],
}

impl<'a> Fields<'a> {
    #[inline]
    pub fn of(message: &'a [u8]) -> Self {
        Fields { rest: message }
    }

    /// Whether all of the message has been taken.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn numbered(self, number: u32) -> impl Iterator<Item = Field<'a>> {
        self.filter(move |field| field.number == number)
    }

    /// The inner message or text at which they ended, with as much of it as is there.
    pub fn cut_field(&self) -> Option<Field<'a>> {
        let mut rest = self.rest;
        let (number, _) = header(&mut rest)?;
        Some(Field { number, value: 0, bytes: rest, is_delimited: true })
    }

    /// Some producers leave zero bytes between the messages of a file.
    #[inline]
    pub fn next_after_zeros(&mut self) -> Option<Field<'a>> {
        while let [0, rest @ ..] = self.rest {
            self.rest = rest;
        }
        self.next()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Field<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Field<'a>> {
        let mut rest = self.rest;
        let key = varint(&mut rest).filter(|key| (8..1 << 32).contains(key))?;
        let mut field = Field { number: (key >> 3) as u32, value: 0, bytes: &[], is_delimited: false };
        match key & 7 {
            VARINT => field.value = varint(&mut rest)?,
            DELIMITED => {
                let length = usize::try_from(varint(&mut rest)?).ok()?;
                (field.bytes, rest) = rest.split_at_checked(length)?;
                field.is_delimited = true;
            }
            EIGHT_BYTES => field.value = u64::from_le_bytes(*rest.split_off(..8)?.first_chunk()?),
            FOUR_BYTES => field.value = u32::from_le_bytes(*rest.split_off(..4)?.first_chunk()?).into(),
            _ => return None,
        }
        self.rest = rest;
        Some(field)
    }
}

#[inline(always)]
fn varint(rest: &mut &[u8]) -> Option<u64> {
    const MOST_BYTES: usize = 10;
    if let [first @ ..0x80, after @ ..] = *rest {
        *rest = after;
        return Some((*first).into());
    }
    // Timestamps take five to eight bytes, which are gathered without a branch for each.
    if let Some(&word) = rest.first_chunk::<8>()
        && let word = u64::from_le_bytes(word)
        && let ends @ 1.. = !word & 0x8080_8080_8080_8080
    {
        *rest = &rest[ends.trailing_zeros() as usize / 8 + 1..];
        let bytes = word & (ends ^ (ends - 1));
        let pairs = (bytes & 0x007f_007f_007f_007f) | (bytes & 0x7f00_7f00_7f00_7f00) >> 1;
        let fours = (pairs & 0x0000_3fff_0000_3fff) | (pairs & 0x3fff_0000_3fff_0000) >> 2;
        return Some((fours & 0x0fff_ffff) | (fours & 0x0fff_ffff_0000_0000) >> 4);
    }
    let mut value = 0;
    for (position, &byte) in rest.iter().take(MOST_BYTES).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * position);
        if byte < 0x80 {
            *rest = &rest[position + 1..];
            return Some(value);
        }
    }
    None
}

/// The number and the length of a delimited field.
#[inline]
fn header(rest: &mut &[u8]) -> Option<(u32, u64)> {
    let key = varint(rest).filter(|key| key & 7 == DELIMITED && (8..1 << 32).contains(key))?;
    Some(((key >> 3) as u32, varint(rest)?))
}

/// What a file consists of: messages in fields with low numbers.
pub struct Framing {
    pub noun: &'static str,
    pub highest_field: u32,
    pub most_bytes: usize,
    /// About as much is in memory at a time, unless one message is larger.
    pub batch_bytes: usize,
}

pub enum Ending {
    Whole,
    /// With what is there of the last field.
    Cut(Vec<u8>),
    /// What follows this many bytes is no field.
    Damaged(u64),
}

impl Framing {
    /// Gives `visit` runs of whole fields, each with its position in the stream.
    pub fn for_each_batch(
        &self,
        source: &mut dyn Read,
        mut visit: impl FnMut(&[u8], u64) -> Result<()>,
    ) -> Result<Ending> {
        const LONGEST_HEADER: usize = 11;
        let mut buffer = Vec::new();
        let mut position = 0;
        let mut wanted = self.batch_bytes;
        loop {
            // The buffer grows with the bytes that come, and not by a length that the file claims.
            let has_ended = (&mut *source).take(wanted as u64).read_to_end(&mut buffer)? < wanted;
            let rest = self.after_whole_fields(&buffer);
            let whole = buffer.len() - rest.len();
            visit(&buffer[..whole], position)?;
            position += whole as u64;
            let is_known = rest.first().is_none_or(|&key| self.is_key(key));
            wanted = match header(&mut { rest }) {
                _ if !is_known => return Ok(Ending::Damaged(position)),
                None if rest.len() >= LONGEST_HEADER => return Ok(Ending::Damaged(position)),
                None => self.batch_bytes,
                Some((_, length)) if length > self.most_bytes as u64 => {
                    let what = format!("the {} at byte {position}", self.noun);
                    return Err(limits::too_long(what, self.most_bytes));
                }
                Some((_, length)) => {
                    self.batch_bytes.max((length as usize + LONGEST_HEADER).saturating_sub(rest.len()))
                }
            };
            buffer.drain(..whole);
            if has_ended {
                return Ok(if buffer.is_empty() { Ending::Whole } else { Ending::Cut(buffer) });
            }
        }
    }

    fn is_key(&self, byte: u8) -> bool {
        u64::from(byte & 7) == DELIMITED && (1..=self.highest_field).contains(&u32::from(byte >> 3))
    }

    fn after_whole_fields<'a>(&self, mut rest: &'a [u8]) -> &'a [u8] {
        loop {
            let after = match rest {
                [0, after @ ..] => Some(after),
                [key, after @ ..] if self.is_key(*key) => {
                    let mut after = after;
                    let length = varint(&mut after).filter(|&length| length <= self.most_bytes as u64);
                    length.and_then(|length| after.get(length as usize..))
                }
                _ => None,
            };
            let Some(after) = after else { return rest };
            rest = after;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use prost::encoding::{bytes, fixed64, uint64};

    use super::*;

    proptest! {
        #[test]
        fn fields_are_those_that_prost_wrote(number in 1..1u32 << 29, bits: u64, shift in 0..64u32, text: Vec<u8>) {
            let value = bits >> shift;
            let mut message = Vec::new();
            uint64::encode(number, &value, &mut message);
            fixed64::encode(number, &value, &mut message);
            bytes::encode(number, &text, &mut message);
            let read = Vec::from_iter(Fields::of(&message).map(|field| (field.number, field.value, field.bytes)));
            prop_assert_eq!(read, [(number, value, &[][..]), (number, value, &[]), (number, 0, &text)]);
        }

        #[test]
        fn batches_of_any_size_give_each_message_once(messages: Vec<Vec<u8>>, batch_bytes in 1..300usize) {
            let mut file = Vec::new();
            bytes::encode_repeated(1, &messages, &mut file);
            let framing = Framing { noun: "message", highest_field: 1, most_bytes: 1000, batch_bytes };
            let mut read = Vec::new();
            let ending = framing.for_each_batch(&mut &file[..], |batch, _| {
                read.extend(Fields::of(batch).map(|field| field.bytes.to_vec()));
                Ok(())
            });
            prop_assert!(matches!(ending, Ok(Ending::Whole)));
            prop_assert_eq!(read, messages);
        }
    }
}
