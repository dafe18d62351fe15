//! The files of a folder that is one recording, on disk or from an archive.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::error::InFile;
use crate::progress::Progress;
use crate::read::text;
use crate::state::Notes;
use crate::state::notes::NoteKind;
use crate::{Error, Result};

const BROKEN_FILE: NoteKind =
    NoteKind::damage("broken-file", "files of the trace that could not be read were passed over");

type ReadMember<'a> = dyn Fn(&Path, &mut Vec<u8>) -> Option<usize> + Sync + 'a;

pub enum Folder<'a> {
    /// The path is canonical.
    OnDisk(PathBuf, &'a dyn Progress),
    /// Appends the file of a name in the folder to a buffer.
    Archived(&'a ReadMember<'a>),
}

impl Folder<'_> {
    /// A file that the trace itself names. Neither that name nor a link may lead outside.
    pub fn named<'b>(&'b self, name: &str, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        let name: PathBuf = Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
        let is_inside = name.components().all(|part| matches!(part, Component::Normal(_)))
            && match self {
                Folder::OnDisk(folder, _) => {
                    folder.join(&name).canonicalize().is_ok_and(|path| path.starts_with(folder))
                }
                Folder::Archived(..) => true,
            };
        if is_inside { self.get(&name, buffer) } else { None }
    }

    fn get<'b>(&'b self, name: &Path, buffer: &'b mut Vec<u8>) -> Option<&'b [u8]> {
        buffer.clear();
        match self {
            Folder::Archived(read) => drop(read(name, buffer)?),
            Folder::OnDisk(folder, progress) => {
                // Opening a pipe would block.
                let path = Some(folder.join(name)).filter(|path| path.is_file())?;
                progress.advance(File::open(path).ok()?.read_to_end(buffer).ok()? as u64);
            }
        }
        if let Some(encoding) = text::encoding_of(buffer) {
            let saved = std::mem::take(buffer);
            text::as_utf8(&*saved, encoding).read_to_end(buffer).ok()?;
        }
        Some(buffer)
    }

    fn parsed(&self, name: &str) -> Option<serde_json::Result<Value>> {
        self.get(Path::new(name), &mut Vec::new())
            .map(|bytes| serde_json::from_str(&String::from_utf8_lossy(bytes)))
    }

    pub fn required_json(&self, name: &str) -> Result<Value> {
        let parsed =
            self.parsed(name).ok_or_else(|| Error::new(format!("its {name} is missing or cannot be opened")));
        let parsed = parsed
            .and_then(|parsed| parsed.map_err(|error| Error::new(format!("its {name} is damaged: {error}"))));
        parsed.map_err(|error| error.help("copy the whole folder again"))
    }

    /// Null if the file is absent or, with a note, broken.
    pub fn json(&self, name: &str, notes: &mut Notes) -> Value {
        self.parsed(name).unwrap_or(Ok(Value::Null)).unwrap_or_else(|error| {
            notes.add(&BROKEN_FILE, || format!("{name}: {error}"));
            Value::Null
        })
    }
}

/// What is in some folders on disk and is not hidden, in order.
pub fn list(folders: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for folder in folders {
        for entry in std::fs::read_dir(folder).in_file(folder)? {
            let entry = entry.in_file(folder)?;
            if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                paths.push(entry.path());
            }
        }
    }
    paths.sort();
    Ok(paths)
}
