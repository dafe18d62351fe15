//! Finds the id of an item that is stored elsewhere.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::ids::Id;

/// Each id is kept with its hash, so growing and missing never visit the items, of which there may be millions.
pub struct Numbering<I>(HashTable<Entry<I>>);

struct Entry<I> {
    hash: u32,
    id: I,
}

impl<I> Default for Numbering<I> {
    fn default() -> Self {
        Numbering(HashTable::new())
    }
}

impl<I: Id> Numbering<I> {
    /// The id for which `is_it` holds, or else `next`, which `key` has from then on.
    #[inline]
    pub fn number(&mut self, key: impl Hash, next: I, is_it: impl Fn(I) -> bool) -> I {
        // The table takes its tags from the top bits, and its positions from the lowest.
        let widened = |hash: u32| u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = FxBuildHasher.hash_one(key) as u32;
        let matches = |entry: &Entry<I>| entry.hash == hash && is_it(entry.id);
        let entry = self.0.entry(widened(hash), matches, |entry| widened(entry.hash));
        entry.or_insert(Entry { hash, id: next }).get().id
    }
}
