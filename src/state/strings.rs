//! Interned strings: each distinct text is stored once and referred to by number.

use super::columnar::table;
use super::ids::{IdRange, StringId};
use super::numbering::Numbering;

table! {
    /// Where each string ends in the part's text. It starts where the one before ends.
    Strings[StringId] of StringRow {
        end: u64,
    }
}

table! {
    /// Bytes that another table divides up.
    Blob[usize] of BlobRow {
        bytes: u8,
    }
}

/// Collects distinct strings, numbered in order of first use.
pub struct Interner {
    text: String,
    ends: Vec<u64>,
    ids: Numbering<StringId>,
}

impl Default for Interner {
    fn default() -> Self {
        Interner::continuing([""])
    }
}

impl Interner {
    /// Starts from `strings`, which keep their positions as ids.
    pub fn continuing<'a>(strings: impl IntoIterator<Item = &'a str>) -> Self {
        let mut interner = Interner { text: String::new(), ends: Vec::new(), ids: Numbering::default() };
        for string in strings {
            interner.id_for(string);
            interner.append(string);
        }
        interner
    }

    pub fn intern(&mut self, string: &str) -> StringId {
        let id = self.id_for(string);
        if id.index() == self.ends.len() {
            self.append(string);
        }
        id
    }

    fn id_for(&mut self, string: &str) -> StringId {
        let Interner { text, ends, ids } = self;
        ids.number(string, StringId::new(ends.len()), |id| {
            text.as_bytes()[range_of(ends, id.index())] == *string.as_bytes()
        })
    }

    fn append(&mut self, string: &str) {
        self.text.push_str(string);
        self.ends.push(self.text.len() as u64);
    }

    pub fn get(&self, id: StringId) -> &str {
        &self.text[range_of(&self.ends, id.index())]
    }

    /// The strings in which a character occurs.
    pub fn containing(&self, character: char) -> impl Iterator<Item = &str> {
        let count = if self.text.contains(character) { self.ends.len() } else { 0 };
        IdRange::below(count).map(|id| self.get(id)).filter(move |string| string.contains(character))
    }

    pub fn finish(self) -> (Strings, Blob) {
        (Strings { end: self.ends.into() }, Blob { bytes: self.text.into_bytes().into() })
    }
}

/// The range of item `index` in a list that stores only ends.
pub(super) fn range_of(ends: &[u64], index: usize) -> std::ops::Range<usize> {
    let start = if index == 0 { 0 } else { ends[index - 1] };
    start as usize..ends[index] as usize
}
