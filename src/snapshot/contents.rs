//! A snapshot file's bytes, mapped where that is safe and read otherwise.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use memmap2::Mmap;

pub enum Contents {
    Mapped { map: Mmap, visitors: AtomicUsize },
    Read(Vec<u8>),
}

impl Contents {
    pub fn of(mut file: File) -> io::Result<Contents> {
        if !is_on_network(&file) {
            // SAFETY: snapshots are only ever replaced by renaming, never changed in place, so a mapped
            // file keeps its bytes even when it is evicted.
            if let Ok(map) = unsafe { Mmap::map(&file) } {
                return Ok(Contents::Mapped { map, visitors: AtomicUsize::new(0) });
            }
        }
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(Contents::Read(bytes))
    }
}

/// A use of the contents. When the last ends, the pages that were touched stop counting as our memory.
pub struct Visit(Arc<Contents>);

impl Visit {
    pub fn new(contents: &Arc<Contents>) -> Visit {
        if let Contents::Mapped { visitors, .. } = &**contents {
            visitors.fetch_add(1, Ordering::Relaxed);
        }
        Visit(contents.clone())
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Contents::Mapped { map, visitors } = &*self.0
            && visitors.fetch_sub(1, Ordering::Relaxed) == 1
        {
            // SAFETY: the mapping is read-only and backed by a file, so dropped pages come back unchanged.
            let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
        }
    }
}

impl AsRef<[u8]> for Visit {
    fn as_ref(&self) -> &[u8] {
        Contents::as_ref(&self.0)
    }
}

impl AsRef<[u8]> for Contents {
    fn as_ref(&self) -> &[u8] {
        match self {
            Contents::Mapped { map, .. } => map,
            Contents::Read(bytes) => bytes,
        }
    }
}

/// There another host can delete a mapped file, and touching it would then kill the process.
#[cfg(target_os = "linux")]
fn is_on_network(file: &File) -> bool {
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
fn is_on_network(_: &File) -> bool {
    false
}
