//! Finds the number of an item that is stored elsewhere.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

/// Each number is kept with its hash, so growing and missing never visit the items, of which there may be millions.
#[derive(Default)]
pub struct Numbering(HashTable<(u32, u32)>);

impl Numbering {
    /// The number for which `is_it` holds, or else `next`, which `key` has from then on.
    #[inline]
    pub fn number(&mut self, key: impl Hash, next: usize, is_it: impl Fn(usize) -> bool) -> u32 {
        // The table takes its tags from the top bits, and its positions from the lowest.
        let widened = |hash: u32| u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let hash = FxBuildHasher.hash_one(key) as u32;
        let matches = |entry: &(u32, u32)| entry.0 == hash && is_it(entry.1 as usize);
        self.0.entry(widened(hash), matches, |entry| widened(entry.0)).or_insert((hash, next as u32)).get().1
    }
}
