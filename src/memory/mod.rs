//! Keeps the memory in use near a limit, however large a run is.
//!
//! Inference needs whole tables: a clock's drift or a loader's pace shows only over all of a run. So a large table is
//! not cut up. It lies in a file, and only the pages that the work has reached are in memory. `allocator` puts large
//! blocks into `spill` files, and `pager` gives back the pages of those and of mapped snapshots. `watch` notices
//! when a user overwrites one of the latter.

#[cfg(target_os = "linux")]
mod allocator;
#[cfg(target_os = "linux")]
mod pager;
#[cfg(target_os = "linux")]
mod spill;
mod watch;

#[cfg(not(target_os = "linux"))]
pub use std::alloc::System as Allocator;
use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

#[cfg(target_os = "linux")]
pub use allocator::Allocator;
use memmap2::Mmap;
pub use watch::{
    Version, Watch, allow_mapped_inputs, check_mapped_inputs, version_of, with_overwritten_input,
};

use crate::Result;
use crate::units::size_in_variable;

/// Reading, summaries and exports go through their tables in order.
const LIMIT_FOR_SCANS: usize = 150 << 20;
/// Graphs and indices are read all over.
const LIMIT_FOR_SEARCHES: usize = 400 << 20;
/// With less, the program itself would not fit.
const LEAST_LIMIT: usize = 16 << 20;

static LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static IS_CHOSEN: AtomicBool = AtomicBool::new(false);

/// Puts the limit in force, for a program whose global allocator is [`Allocator`].
pub fn limit_memory() -> Result<()> {
    let chosen = size_in_variable("SPANWISE_MEMORY")?;
    IS_CHOSEN.store(chosen.is_some(), Ordering::Relaxed);
    #[cfg(target_os = "linux")]
    {
        spill::choose_folder();
        pager::start();
    }
    let limit = chosen.map_or(LIMIT_FOR_SCANS, |bytes| LEAST_LIMIT.max(bytes as usize));
    LIMIT.store(limit, Ordering::Relaxed);
    Ok(())
}

/// Says that work begins which jumps about in its tables.
pub fn allow_for_searches() {
    if !IS_CHOSEN.load(Ordering::Relaxed) {
        LIMIT.fetch_max(LIMIT_FOR_SEARCHES, Ordering::Relaxed);
    }
}

fn limit() -> usize {
    LIMIT.load(Ordering::Relaxed)
}

/// A file that is mapped for reading, and whose pages count against the limit.
pub struct MappedFile(Mmap);

impl MappedFile {
    /// # Safety
    /// Nothing may change the file while this lives, unless it has a [`Watch`].
    pub unsafe fn new(file: &File) -> io::Result<MappedFile> {
        // SAFETY: the caller vouches for the file.
        let map = unsafe { Mmap::map(file) }?;
        #[cfg(target_os = "linux")]
        // SAFETY: the mapping is of a file, and `drop` removes it from the list before it goes.
        unsafe {
            pager::regions().add(map.as_ptr() as usize, map.len(), None);
        }
        Ok(MappedFile(map))
    }
}

impl Deref for MappedFile {
    type Target = Mmap;

    fn deref(&self) -> &Mmap {
        &self.0
    }
}

impl Drop for MappedFile {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        pager::regions().remove(self.0.as_ptr() as usize);
    }
}

/// There another host can delete a mapped file, and touching it would then kill the process.
#[cfg(target_os = "linux")]
pub fn is_on_network(file: &File) -> bool {
    // NFS, SMB, SMB2, CIFS, Lustre, GPFS, BeeGFS, Ceph, AFS, 9P, FUSE, PanFS.
    const TYPES: [u32; 12] = [
        0x6969,
        0x517b,
        0xfe53_4d42,
        0xff53_4d42,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
        0x00c3_6400,
        0x5346_414f,
        0x0102_1997,
        0x6573_5546,
        0xaad7_aaea,
    ];
    rustix::fs::fstatfs(file).is_ok_and(|info| TYPES.contains(&(info.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
pub fn is_on_network(_: &File) -> bool {
    false
}
