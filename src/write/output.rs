//! Where a command's product goes: standard output, or a file that is replaced whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, Write};
use std::path::{Path, PathBuf};

use super::outlet::write_to;
use crate::atomic::{AtomicFile, folder_of, sweep};
use crate::error::InFile;
use crate::{Error, Result};

const STDOUT: &str = "/dev/stdout";

pub enum Output {
    Stdout,
    /// A device or a named pipe, which is written to and not replaced.
    Stream(PathBuf),
    File {
        path: PathBuf,
        replace: bool,
    },
}

impl Output {
    /// Fails now, before any long work, if the file could not be written later.
    pub fn new(path: &Path, replace: bool) -> Result<Output> {
        match fs::metadata(path) {
            _ if path == Path::new("-") || path == Path::new(STDOUT) => Ok(Output::Stdout),
            Ok(found) if found.is_dir() => {
                Err(Error::new("this is a folder").in_file(path).help("name a file with -o"))
            }
            Ok(found) if !found.is_file() => Ok(Output::Stream(path.into())),
            Ok(_) if !replace => {
                Err(Error::new("the file exists").in_file(path).help("pass --force to replace it"))
            }
            // A link keeps leading to the new file.
            Ok(_) if path.is_symlink() => {
                Ok(Output::File { path: path.canonicalize().in_file(path)?, replace })
            }
            _ if !folder_of(path).is_dir() => {
                Err(Error::new("its folder does not exist").in_file(path).help("create the folder first"))
            }
            _ => Ok(Output::File { path: path.into(), replace }),
        }
    }

    pub fn check_is_not_among(&self, inputs: &[PathBuf]) -> Result<()> {
        let (path, name) = match self {
            Output::Stdout => (Path::new(STDOUT), Path::new("stdout")),
            Output::Stream(path) | Output::File { path, .. } => (path.as_path(), path.as_path()),
        };
        match identity(path) {
            Some(output) if input_files(inputs).any(|input| identity(&input).as_ref() == Some(&output)) => {
                Err(Error::usage("the output would overwrite an input")
                    .in_file(name)
                    .help("choose another name with -o"))
            }
            _ => Ok(()),
        }
    }

    /// Writes a stream, compressed if the file's name ends in `.gz` or `.zst`.
    pub fn stream(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.deliver(|sink| {
            let mut sink = BufWriter::with_capacity(256 << 10, sink);
            match self.compression() {
                Some("gz") => {
                    let mut encoder = flate2::write::GzEncoder::new(&mut sink, flate2::Compression::new(3));
                    fill(&mut encoder)?;
                    encoder.finish()?;
                }
                Some(_) => {
                    let mut encoder = zstd::Encoder::new(&mut sink, 0)?;
                    encoder.include_checksum(true)?;
                    fill(&mut encoder)?;
                    encoder.finish()?;
                }
                None => fill(&mut sink)?,
            }
            Ok(sink.flush()?)
        })
    }

    /// Writes something that needs to seek, through a temporary file where the destination cannot.
    pub fn seekable(&self, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        if let (Output::File { path, replace }, None) = (self, self.compression()) {
            return write_file(path, *replace, |file| fill(file).in_file(path));
        }
        let mut spool = tempfile::tempfile().in_file(std::env::temp_dir())?;
        fill(&spool).in_file(std::env::temp_dir())?;
        spool.rewind()?;
        self.stream(|sink| Ok(io::copy(&mut spool, sink).map(drop)?))
    }

    fn compression(&self) -> Option<&str> {
        let Output::File { path, .. } = self else { return None };
        ["gz", "zst"]
            .into_iter()
            .find(|known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known)))
    }

    fn deliver(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        match self {
            Output::Stdout => write_to(&mut io::stdout().lock(), "stdout", fill),
            Output::Stream(path) => {
                write_to(&mut File::options().write(true).open(path).in_file(path)?, path, fill)
            }
            Output::File { path, replace } => {
                write_file(path, *replace, |mut file| write_to(&mut file, path, fill))
            }
        }
    }
}

/// The inputs, with whatever standard input comes from and the journals of databases.
pub(super) fn input_files(inputs: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let paths =
        inputs.iter().map(|input| if input == Path::new("-") { Path::new("/dev/stdin") } else { input });
    paths.flat_map(|path| crate::read::journals(path).into_iter().chain([path.into()]))
}

/// What all the names of a regular file have in common.
fn identity(path: &Path) -> Option<impl PartialEq + use<>> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    #[cfg(unix)]
    return Some([std::os::unix::fs::MetadataExt::dev(&file), std::os::unix::fs::MetadataExt::ino(&file)]);
    #[cfg(not(unix))]
    path.canonicalize().ok()
}

fn write_file(path: &Path, replace: bool, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
    sweep(folder_of(path));
    let new = AtomicFile::create_in(folder_of(path)).in_file(path)?;
    fill(&new.file)?;
    new.commit(path, replace).map(drop).in_file(path)
}
