//! A map for keys that come in runs, as the generations of one event do. Neighbours share a cache line, which makes
//! it several times faster than a hash map of single keys.

use rustc_hash::FxHashMap;

use crate::state::Maybe;
use crate::state::maybe::Nullable;

const PAGE: u64 = 16;

pub struct PagedMap<T: Nullable> {
    page_numbers: FxHashMap<u64, usize>,
    pages: Vec<[Maybe<T>; PAGE as usize]>,
}

impl<T: Nullable> Default for PagedMap<T> {
    fn default() -> Self {
        PagedMap { page_numbers: FxHashMap::default(), pages: Vec::new() }
    }
}

impl<T: Nullable> PagedMap<T> {
    #[inline]
    pub fn get(&self, key: u64) -> Option<T> {
        let page = *self.page_numbers.get(&(key / PAGE))?;
        self.pages[page][(key % PAGE) as usize].get()
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: u64, new: impl FnOnce() -> T) -> T {
        let page = *self.page_numbers.entry(key / PAGE).or_insert_with(|| {
            self.pages.push([Maybe::NONE; PAGE as usize]);
            self.pages.len() - 1
        });
        let slot = &mut self.pages[page][(key % PAGE) as usize];
        let value = slot.get().unwrap_or_else(new);
        *slot = value.into();
        value
    }
}
