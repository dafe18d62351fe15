//! Blocks of memory that each lie in a file without a name, so the system can page them out and nothing is left behind.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rustix::fs::FallocateFlags;
use rustix::process::{Resource, getrlimit};

use super::{is_on_network, pager};

/// The folders to try, and the first of them that is on a disk of this machine.
static CANDIDATES: OnceLock<[PathBuf; 2]> = OnceLock::new();
static FOLDER: OnceLock<Option<&Path>> = OnceLock::new();

/// The environment is read now, because an allocator must not.
pub fn choose_folder() {
    CANDIDATES.get_or_init(|| [std::env::temp_dir(), "/var/tmp".into()]);
}

fn is_on_disk(folder: &&Path) -> bool {
    const TMPFS: u32 = 0x0102_1994;
    let is_in_memory = |file: &File| rustix::fs::fstatfs(file).is_ok_and(|info| info.f_type as u32 == TMPFS);
    tempfile::tempfile_in(folder).is_ok_and(|file| !is_in_memory(&file) && !is_on_network(&file))
}

/// The room is taken at once, because a write to a mapping has no way to fail but by killing the process. So does
/// passing `ulimit -f`.
fn reserve(file: &File, from: usize, to: usize) -> Option<()> {
    if getrlimit(Resource::Fsize).current.is_some_and(|most| to as u64 > most) {
        return None;
    }
    rustix::fs::fallocate(file, FallocateFlags::empty(), from as u64, (to - from) as u64).ok()
}

/// A block of zeros.
#[cold]
pub fn allocate(size: usize) -> Option<*mut u8> {
    let folder = FOLDER.get_or_init(|| CANDIDATES.get()?.iter().map(PathBuf::as_path).find(is_on_disk));
    let file = tempfile::tempfile_in((*folder)?).ok()?;
    reserve(&file, 0, size)?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the system chooses the address, and no one else can reach the file. `free` takes the mapping off the list.
    unsafe {
        let block = libc::mmap(std::ptr::null_mut(), size, access, libc::MAP_SHARED, file.as_raw_fd(), 0);
        if block == libc::MAP_FAILED {
            return None;
        }
        pager::regions().add(block as usize, size, Some(file));
        Some(block.cast())
    }
}

/// `None` leaves the block as it was.
///
/// # Safety
/// The block is from `allocate`, and only the address that is returned is used from here on.
#[cold]
pub unsafe fn resize(block: *mut u8, size: usize) -> Option<*mut u8> {
    let mut regions = pager::regions();
    let (old_size, file) = regions.spilled_at(block as usize)?;
    if size > old_size {
        reserve(file, old_size, size)?;
    }
    // SAFETY: the file covers the new size. The list is locked, so the pager does not use the old address meanwhile.
    unsafe {
        let moved = libc::mremap(block.cast(), old_size, size, libc::MREMAP_MAYMOVE);
        if moved == libc::MAP_FAILED {
            return None;
        }
        if size < old_size {
            let _ = file.set_len(size as u64);
        }
        let file = regions.remove(block as usize).and_then(|region| region.file);
        regions.add(moved as usize, size, file);
        Some(moved.cast())
    }
}

/// False if the block is not from `allocate`.
///
/// # Safety
/// The block is from the allocator, and is not used again.
#[cold]
pub unsafe fn free(block: *mut u8) -> bool {
    let Some(region) = pager::regions().remove(block as usize) else { return false };
    // SAFETY: this is the whole mapping, and the pager no longer knows it.
    unsafe { libc::munmap(block.cast(), region.size) };
    true
}
