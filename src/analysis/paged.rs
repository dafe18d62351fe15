//! A map for keys that come in runs, as the generations of one event do. Neighbours share a cache line, which makes
//! it several times faster than a hash map of single keys.

use rustc_hash::FxHashMap;

const PAGE: u64 = 16;
const ABSENT: u32 = u32::MAX;

#[derive(Default)]
pub struct PagedMap {
    page_numbers: FxHashMap<u64, u32>,
    pages: Vec<[u32; PAGE as usize]>,
}

impl PagedMap {
    #[inline]
    pub fn get(&self, key: u64) -> Option<u32> {
        let page = *self.page_numbers.get(&(key / PAGE))?;
        Some(self.pages[page as usize][(key % PAGE) as usize]).filter(|&value| value != ABSENT)
    }

    #[inline]
    pub fn get_or_insert_with(&mut self, key: u64, new: impl FnOnce() -> u32) -> u32 {
        let page = *self.page_numbers.entry(key / PAGE).or_insert_with(|| {
            self.pages.push([ABSENT; PAGE as usize]);
            self.pages.len() as u32 - 1
        });
        let value = &mut self.pages[page as usize][(key % PAGE) as usize];
        if *value == ABSENT {
            *value = new();
        }
        *value
    }
}
