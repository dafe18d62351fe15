//! Files that appear whole or not at all.

use std::fs::File;
use std::io;
use std::path::Path;

use tempfile::{Builder, TempPath};

/// Begins the names of files that are still being written.
pub const TEMPORARY_PREFIX: &str = ".spanwise-tmp-";

pub struct AtomicFile {
    pub file: File,
    /// Absent while the file has no name, so that `kill -9` leaves nothing behind.
    path: Option<TempPath>,
}

impl AtomicFile {
    /// Starts a file that will be put into `folder`.
    pub fn create_in(folder: &Path) -> io::Result<AtomicFile> {
        if let Some(file) = unnamed::create(folder) {
            return Ok(AtomicFile { file, path: None });
        }
        let create = |path: &Path| File::options().read(true).write(true).create_new(true).open(path);
        let (file, path) = Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder, create)?.into_parts();
        Ok(AtomicFile { file, path: Some(path) })
    }

    /// Puts the file in place, and returns it still open.
    pub fn commit(self, target: &Path, replace: bool) -> io::Result<File> {
        let path = match self.path {
            Some(path) => path,
            None => {
                let link = |path: &Path| unnamed::link(&self.file, path);
                Builder::new().prefix(TEMPORARY_PREFIX).make_in(folder_of(target), link)?.into_temp_path()
            }
        };
        if replace { path.persist(target) } else { path.persist_noclobber(target) }?;
        Ok(self.file)
    }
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
