//! Protobuf fields, appended straight to a buffer, since a trace has millions of tiny messages.

use prost::encoding::{WireType, encode_key, encode_varint};

#[derive(Default)]
pub struct Wire(pub Vec<u8>);

impl Wire {
    #[inline]
    pub fn number(&mut self, field: u32, value: impl Into<u64>) -> &mut Self {
        encode_key(field, WireType::Varint, &mut self.0);
        encode_varint(value.into(), &mut self.0);
        self
    }

    pub fn fixed(&mut self, field: u32, value: u64) -> &mut Self {
        encode_key(field, WireType::SixtyFourBit, &mut self.0);
        self.0.extend(value.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, field: u32, value: impl AsRef<[u8]>) -> &mut Self {
        self.message(field, |wire| wire.0.extend(value.as_ref()))
    }

    /// The length comes first but is known last. Most take one byte, and the others make room.
    #[inline]
    pub fn message(&mut self, field: u32, fill: impl FnOnce(&mut Wire)) -> &mut Self {
        encode_key(field, WireType::LengthDelimited, &mut self.0);
        self.0.push(0);
        let start = self.0.len();
        fill(self);
        match self.0.len() - start {
            length @ ..0x80 => self.0[start - 1] = length as u8,
            length => {
                let mut prefix = Vec::new();
                encode_varint(length as u64, &mut prefix);
                self.0.splice(start - 1..start, prefix);
            }
        }
        self
    }
}
