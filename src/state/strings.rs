//! Interned strings: each distinct text is stored once and referred to by number.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::table::table;

/// A string's number within one part.
pub type StringId = u32;

/// The empty string, in every part.
pub const EMPTY: StringId = 0;

table! {
    /// Where each string ends in the part's text. It starts where the one before ends.
    Strings of StringRow {
        end: u64,
    }
}

table! {
    /// Bytes that another table divides up.
    Blob of BlobRow {
        bytes: u8,
    }
}

/// Collects distinct strings, numbered in order of first use.
pub struct Interner {
    text: String,
    ends: Vec<u64>,
    ids: HashTable<StringId>,
}

impl Default for Interner {
    fn default() -> Self {
        Interner::continuing([""])
    }
}

impl Interner {
    /// Starts from `strings`, which keep their positions as ids.
    pub fn continuing<'a>(strings: impl IntoIterator<Item = &'a str>) -> Self {
        let mut interner = Interner { text: String::new(), ends: Vec::new(), ids: HashTable::new() };
        for string in strings {
            interner.insert(FxBuildHasher.hash_one(string), string);
        }
        interner
    }

    pub fn intern(&mut self, string: &str) -> StringId {
        let hash = FxBuildHasher.hash_one(string);
        match self.ids.find(hash, |&id| self.get(id) == string) {
            Some(&id) => id,
            None => self.insert(hash, string),
        }
    }

    fn insert(&mut self, hash: u64, string: &str) -> StringId {
        let Interner { text, ends, ids } = self;
        let id = ends.len() as StringId;
        text.push_str(string);
        ends.push(text.len() as u64);
        ids.insert_unique(hash, id, |&id| FxBuildHasher.hash_one(&text[range_of(ends, id)]));
        id
    }

    pub fn get(&self, id: StringId) -> &str {
        &self.text[range_of(&self.ends, id)]
    }

    pub fn finish(self) -> (Strings, Blob) {
        (Strings { end: self.ends.into() }, Blob { bytes: self.text.into_bytes().into() })
    }
}

/// The range of item `index` in a list that stores only ends.
pub(super) fn range_of(ends: &[u64], index: u32) -> std::ops::Range<usize> {
    let index = index as usize;
    let start = if index == 0 { 0 } else { ends[index - 1] };
    start as usize..ends[index] as usize
}
