//! Files that appear whole or not at all, and temporary folders that do not pile up.
//!
//! Whatever is temporary and has a name is locked by its command. The system lets go of the lock however that
//! ends, so the next command knows what to sweep away.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempDir, TempPath};

use crate::memory::check_mapped_inputs;

/// Begins the names of files that are still being written.
pub const TEMPORARY_PREFIX: &str = ".spanwise-tmp-";

/// The file that stands for a temporary folder.
const LOCK: &str = "lock";

pub struct AtomicFile {
    pub file: File,
    /// Absent while the file has no name, so that `kill -9` leaves nothing behind.
    path: Option<TempPath>,
}

impl AtomicFile {
    /// Starts a file that will be put into `folder`.
    pub fn create_in(folder: &Path) -> io::Result<AtomicFile> {
        let new = match unnamed::create(folder) {
            Some(file) => AtomicFile { file, path: None },
            None => AtomicFile::named_in(folder)?,
        };
        // A file system without locks has nothing swept either.
        let _ = new.file.try_lock();
        Ok(new)
    }

    fn named_in(folder: &Path) -> io::Result<AtomicFile> {
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let (file, path) = Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, create)?.into_parts();
        Ok(AtomicFile { file, path: Some(path) })
    }

    /// Puts the file in place, and returns it still open.
    pub fn commit(self, target: &Path, replace: bool) -> crate::Result<File> {
        check_mapped_inputs()?;
        flush(&self.file)?;
        let path = match self.path {
            Some(path) => path,
            None => {
                let link = |path: &Path| unnamed::link(&self.file, path);
                Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder_of(target), link)?.into_temp_path()
            }
        };
        if replace { path.persist(target) } else { path.persist_noclobber(target) }
            .map_err(io::Error::from)?;
        let _ = self.file.unlock();
        Ok(self.file)
    }
}

/// A network file system reports a full disk only when a descriptor is closed.
fn flush(file: &File) -> io::Result<()> {
    #[cfg(unix)]
    // SAFETY: the descriptor is a copy that nothing else owns.
    if unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file.try_clone()?)) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// A private folder that goes when this is dropped or, after a kill, when the next is made beside it.
pub struct Scratch {
    // It is closed first: a network file system keeps a folder that has an open file.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn create_in(parent: &Path) -> io::Result<Scratch> {
        sweep(parent);
        let mut builder = Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(TEMPORARY_PREFIX).tempdir_in(parent)?;
        let mut lock = File::create_new(folder.path().join(LOCK))?;
        if lock.try_lock().is_ok() {
            lock.write_all(b"locked while spanwise uses this folder\n")?;
        }
        Ok(Scratch { _lock: lock, folder })
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// Removes what killed commands left in a folder.
pub fn sweep(folder: &Path) {
    let is_temporary =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX);
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(is_temporary) {
        let path = entry.path();
        let _ = match entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            true if is_abandoned(&path.join(LOCK)) => fs::remove_dir_all(path),
            false if is_abandoned(&path) => fs::remove_file(path),
            _ => Ok(()),
        };
    }
}

/// Whether the command that made a temporary file is known to have ended.
pub fn is_abandoned(file: &Path) -> bool {
    // An empty one may be so new that it is not locked yet.
    let is_begun = file.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    is_begun && File::options().write(true).open(file).is_ok_and(|file| file.try_lock().is_ok())
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::*;

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from_raw_mode(0o666)).ok()?);
        Path::new(&alias(&file)).exists().then_some(file)
    }

    pub fn link(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, alias(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn alias(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::*;

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
