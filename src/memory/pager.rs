//! Gives back the pages of mapped files whenever the process passes its limit. They return as they are touched.
//!
//! The system would do so only when it runs short. By then a batch system has killed the job for its resident size.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::limit;

/// A scan maps a few megabytes in this time.
const BUSY_PAUSE: Duration = Duration::from_micros(500);
/// After so many looks that found no change, the process is waiting for something, as a server does.
const QUIET_LOOKS: u32 = 2000;
const QUIET_PAUSE: Duration = Duration::from_millis(50);
/// Work that has fetched all its pages this often needs more of them at once than the limit leaves.
const MOST_ROUNDS: usize = 8;

static REGIONS: Mutex<Regions> =
    Mutex::new(Regions { by_address: BTreeMap::new(), bytes: 0, have_overflowed: false, changes: 0 });
static GROWN: Condvar = Condvar::new();

/// The mappings of files. It makes only small allocations, so the allocator may hold its lock.
pub struct Regions {
    by_address: BTreeMap<usize, Region>,
    bytes: usize,
    /// They have been larger than the limit, or some memory has spilled, so the run is a large one.
    have_overflowed: bool,
    changes: u64,
}

pub struct Region {
    pub size: usize,
    /// Only a spilled block keeps its file open.
    pub file: Option<File>,
}

pub fn regions() -> MutexGuard<'static, Regions> {
    REGIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Regions {
    /// # Safety
    /// This is a shared mapping of a file, and stays one until it is removed.
    pub unsafe fn add(&mut self, address: usize, size: usize, file: Option<File>) {
        self.bytes += size;
        if (file.is_some() || self.bytes > limit()) && !std::mem::replace(&mut self.have_overflowed, true) {
            keep_no_freed_memory();
        }
        self.changes += 1;
        self.by_address.insert(address, Region { size, file });
        if self.are_large() {
            GROWN.notify_one();
        }
    }

    pub fn remove(&mut self, address: usize) -> Option<Region> {
        let region = self.by_address.remove(&address)?;
        self.bytes -= region.size;
        self.changes += 1;
        Some(region)
    }

    pub fn has(&self, address: usize) -> bool {
        self.by_address.contains_key(&address)
    }

    pub fn have_overflowed(&self) -> bool {
        self.have_overflowed
    }

    pub fn spilled_at(&self, address: usize) -> Option<(usize, &File)> {
        let region = self.by_address.get(&address)?;
        Some((region.size, region.file.as_ref()?))
    }

    fn are_large(&self) -> bool {
        self.bytes > least_of_files()
    }

    fn release(&self) {
        for (&address, region) in &self.by_address {
            // SAFETY: the pages of a shared mapping stay in their file, so no thread can tell that they were dropped.
            unsafe { libc::madvise(address as *mut libc::c_void, region.size, libc::MADV_DONTNEED) };
        }
    }
}

/// glibc learns to keep ever larger blocks for reuse, and those would count against the limit unseen.
fn keep_no_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: these only change when the system's allocator gives back what is free.
    unsafe {
        const MOST_KEPT: libc::c_int = 4 << 20;
        libc::mallopt(libc::M_MMAP_THRESHOLD, MOST_KEPT);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * MOST_KEPT);
        libc::malloc_trim(0);
    }
}

/// Files may have this much in memory, whatever else the process holds.
fn least_of_files() -> usize {
    limit() / 5
}

/// Resident bytes.
#[derive(Clone, Copy, Default, PartialEq)]
struct Usage {
    all: usize,
    of_files: usize,
}

impl Usage {
    fn read(statm: &File) -> Option<Usage> {
        let mut text = [0; 128];
        let length = statm.read_at(&mut text, 0).ok()?;
        let mut pages = str::from_utf8(&text[..length]).ok()?.split(' ').skip(1);
        let mut bytes = || Some(pages.next()?.parse::<usize>().ok()? * rustix::param::page_size());
        Some(Usage { all: bytes()?, of_files: bytes()? })
    }
}

/// Without `/proc` or another thread, paging is left to the system.
pub fn start() {
    if let Ok(statm) = File::open("/proc/self/statm") {
        let _ = std::thread::Builder::new().name("pager".into()).spawn(move || watch(&statm));
    }
}

/// A thread that asks for short turns gets them at once, even while all cores are busy. Older kernels ignore this.
fn ask_for_short_turns() {
    const TURN_NS: u64 = 100_000;
    /// `SCHED_FLAG_KEEP_POLICY`.
    const KEEP_POLICY: u64 = 8;
    // SAFETY: the attributes are plain integers, for which zero is valid, and they outlive the call.
    unsafe {
        let size = size_of::<libc::sched_attr>() as u32;
        let sched_nice = libc::getpriority(libc::PRIO_PROCESS, 0);
        let attributes = libc::sched_attr {
            size,
            sched_flags: KEEP_POLICY,
            sched_nice,
            sched_runtime: TURN_NS,
            ..std::mem::zeroed()
        };
        libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0);
    }
}

fn watch(statm: &File) -> Option<()> {
    ask_for_short_turns();
    let mut last_usage = Usage::default();
    let mut quiet_looks = 0;
    // These count from the last time that a table came or went, which is when the work turned to something else.
    let mut changes = 0;
    let mut released = 0;
    let mut extra = 0;
    loop {
        std::thread::sleep(if quiet_looks < QUIET_LOOKS { BUSY_PAUSE } else { QUIET_PAUSE });
        let regions = GROWN.wait_while(regions(), |regions| !regions.are_large()).ok()?;
        let usage = Usage::read(statm)?;
        quiet_looks = if usage == last_usage { QUIET_LOOKS.min(quiet_looks + 1) } else { 0 };
        last_usage = usage;
        if regions.changes != changes {
            (changes, released, extra) = (regions.changes, 0, 0);
        }
        // It acts early, since the work goes on meanwhile.
        if usage.all > limit() / 4 * 3 + extra && usage.of_files > least_of_files() + extra {
            regions.release();
            released += usage.of_files;
            if released > MOST_ROUNDS * regions.bytes {
                (released, extra) = (0, 2 * extra + limit());
            }
        }
    }
}
