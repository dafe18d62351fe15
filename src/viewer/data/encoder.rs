//! Numbers in as few bytes as they need, seven bits to each. `assets/reader.js` reads them.

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    #[inline]
    pub fn unsigned(&mut self, number: impl Into<u64>) -> &mut Self {
        let mut number = number.into();
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.0.push(number as u8);
        self
    }

    /// The sign goes in the lowest bit.
    #[inline]
    pub fn signed(&mut self, number: i64) -> &mut Self {
        self.unsigned(((number << 1) ^ (number >> 63)) as u64)
    }

    /// The difference from `last`, which then becomes `number`.
    #[inline]
    pub fn delta(&mut self, number: impl Into<i64>, last: &mut i64) -> &mut Self {
        let number = number.into();
        self.signed(number.wrapping_sub(std::mem::replace(last, number)))
    }

    pub fn text(&mut self, text: &[u8]) -> &mut Self {
        self.unsigned(text.len() as u64).0.extend_from_slice(text);
        self
    }
}
