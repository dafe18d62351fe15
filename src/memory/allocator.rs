//! The system's allocator, until large blocks would pass the limit. Further ones lie in files.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};

use super::{limit, pager, spill};

/// Smaller blocks are buffers that come and go, and all that this module itself allocates.
const LARGE: usize = 4 << 20;
/// What a mapping is aligned to at least.
const PAGE: usize = 4096;

/// The bytes of the large blocks that the system's allocator holds.
static HELD: AtomicUsize = AtomicUsize::new(0);

/// Keeps large tables in temporary files, once [`limit_memory`](super::limit_memory) has been called.
pub struct Allocator;

fn large_bytes(size: usize) -> usize {
    if size >= LARGE { size } else { 0 }
}

/// A zeroed block in a file, if the layout is large and `more` bytes do not fit in memory. If the disk has no room,
/// memory has to serve.
fn spilled(layout: Layout, more: usize) -> Option<*mut u8> {
    if layout.size() < LARGE || layout.align() > PAGE {
        return None;
    }
    // The pages of files need their share of the limit.
    let room = if pager::regions().have_overflowed() { limit() / 4 } else { limit() };
    if HELD.load(Ordering::Relaxed).saturating_add(more) <= room {
        None
    } else {
        spill::allocate(layout.size())
    }
}

fn counted(block: *mut u8, old_size: usize, size: usize) -> *mut u8 {
    if !block.is_null() && old_size.max(size) >= LARGE {
        HELD.fetch_add(large_bytes(size).wrapping_sub(large_bytes(old_size)), Ordering::Relaxed);
    }
    block
}

// SAFETY: each block is either the system's or a mapping of its own, which is aligned to a page. Only large blocks are
// mappings, the pager's list tells which, and each goes back to where it came from. Nothing here unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        let from_system = || counted(unsafe { System.alloc(layout) }, 0, layout.size());
        spilled(layout, layout.size()).unwrap_or_else(from_system)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        let from_system = || counted(unsafe { System.alloc_zeroed(layout) }, 0, layout.size());
        spilled(layout, layout.size()).unwrap_or_else(from_system)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller is done with the block, and if it is no mapping, it is the system's.
        unsafe {
            if layout.size() < LARGE || !spill::free(block) {
                System.dealloc(counted(block, layout.size(), 0), layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller promises that the size suits the alignment, and that it uses only the block that is returned.
        // A new block does not overlap the old one, and both hold the bytes that are copied.
        unsafe {
            let new_layout = Layout::from_size_align_unchecked(size, layout.align());
            let new = if layout.size() >= LARGE && pager::regions().has(block as usize) {
                if size >= LARGE
                    && let Some(resized) = spill::resize(block, size)
                {
                    return resized;
                }
                counted(System.alloc(new_layout), 0, size)
            } else if size > layout.size()
                && let Some(new) = spilled(new_layout, size - large_bytes(layout.size()))
            {
                new
            } else {
                return counted(System.realloc(block, layout, size), layout.size(), size);
            };
            if !new.is_null() {
                new.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            new
        }
    }
}
