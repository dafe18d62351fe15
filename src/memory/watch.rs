//! Notices when a user's file is overwritten while it is mapped.
//!
//! `cp` empties a file and then writes it anew, so a mapping of it shows first nothing and then other bytes, which no
//! checksum has seen. A file's time changes before its bytes do. So whatever was worked out before
//! [`check_mapped_inputs`] succeeds is sound, and every output asks that before it lets anything go.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use crate::{Error, Result};

static WATCHED: Mutex<Vec<Arc<Watched>>> = Mutex::new(Vec::new());
/// Each stays open, since its name may come to stand for another file.
static MOST_WATCHED: AtomicUsize = AtomicUsize::new(0);

struct Watched {
    file: File,
    name: String,
    version: Version,
}

/// Without the change time, which also moves when another file is renamed over this one. That does no harm.
pub type Version = (u64, SystemTime);

pub fn version_of(file: &File) -> io::Result<Version> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

impl Watched {
    fn has_changed(&self) -> bool {
        version_of(&self.file).ok() != Some(self.version)
    }
}

fn watched() -> MutexGuard<'static, Vec<Arc<Watched>>> {
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets up to `most` of the user's snapshots be mapped at a time. Otherwise each is copied first.
///
/// # Safety
/// Code that reads a file which has changed may fault, panic or never end. The caller must end the process in each
/// case, once [`with_overwritten_input`] names a file.
pub unsafe fn allow_mapped_inputs(most: usize) {
    // The list never grows under its lock, so no failure can bring a signal's handler to wait for its own thread.
    watched().reserve(most);
    MOST_WATCHED.store(most, Ordering::Relaxed);
}

/// Passes on the name of a mapped file that has changed, if one has. It allocates nothing, so it can serve a fault's handler.
pub fn with_overwritten_input<T>(report: impl FnOnce(&str) -> T) -> Option<T> {
    let changed = watched().iter().find(|input| input.has_changed()).cloned();
    changed.map(|input| report(&input.name))
}

pub fn check_mapped_inputs() -> Result<()> {
    with_overwritten_input(|name| Error::overwritten().in_file(name)).map_or(Ok(()), Err)
}

/// A file is watched while this lives, and for good if it has changed by then.
pub struct Watch(Arc<Watched>);

impl Watch {
    /// `None` if no more files may be mapped.
    pub fn begin(file: &File, path: &Path) -> Option<Watch> {
        let (name, version) = (path.display().to_string(), version_of(file).ok()?);
        let input = Arc::new(Watched { file: file.try_clone().ok()?, name, version });
        let mut watched = watched();
        (watched.len() < MOST_WATCHED.load(Ordering::Relaxed)).then(|| {
            watched.push(input.clone());
            Watch(input)
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !self.0.has_changed() {
            watched().retain(|input| !Arc::ptr_eq(input, &self.0));
        }
    }
}
