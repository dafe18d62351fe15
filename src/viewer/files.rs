//! Named files in memory, and the compact encoding of those that the page loads.

use std::collections::BTreeMap;
use std::io::Write;

use serde::Serialize;

use crate::{Error, Result};

#[derive(Default)]
pub struct Files(pub(super) BTreeMap<String, Vec<u8>>);

impl Files {
    /// Data is gzipped here and inflated by the page, so that it travels small from any server.
    pub(super) fn add(&mut self, name: impl std::fmt::Display, data: &[u8]) {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        let compressed = encoder.write_all(data).and_then(|()| encoder.finish());
        self.0.insert(format!("{name}.bin"), compressed.expect("a vector takes any bytes"));
    }

    pub(super) fn add_json(&mut self, name: &str, value: &impl Serialize) -> Result<()> {
        serde_json::to_vec(value).map(|json| self.add(name, &json)).map_err(Error::new)
    }

    pub(super) fn joined(mut self, mut other: Files) -> Files {
        self.0.append(&mut other.0);
        self
    }

    /// One run of bytes for the cache: each name and each file after its length.
    pub fn pack(&self) -> Vec<u8> {
        let pieces = self.0.iter().flat_map(|(name, contents)| [name.as_bytes(), contents]);
        pieces.fold(Vec::new(), |mut packed, piece| {
            packed.extend((piece.len() as u64).to_le_bytes());
            packed.extend_from_slice(piece);
            packed
        })
    }

    pub fn unpack(mut packed: &[u8]) -> Option<Files> {
        fn next<'a>(packed: &mut &'a [u8]) -> Option<&'a [u8]> {
            let length = u64::from_le_bytes(packed.split_off(..8)?.try_into().ok()?);
            packed.split_off(..length.try_into().ok()?)
        }
        let mut files = Files::default();
        while !packed.is_empty() {
            files.0.insert(String::from_utf8(next(&mut packed)?.into()).ok()?, next(&mut packed)?.into());
        }
        Some(files)
    }
}

/// Numbers in as few bytes as they need, seven bits to each. `assets/reader.js` reads them.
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
