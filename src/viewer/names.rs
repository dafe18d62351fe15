//! A site is shared, so it holds no folders of this machine.

use std::path::{Path, PathBuf};

use crate::state::Note;

/// The last names of each path: as few as tell the paths apart.
pub fn brief_names(paths: &[&Path]) -> Vec<String> {
    let whole = Vec::from_iter(paths.iter().map(|path| path.canonicalize().unwrap_or_else(|_| path.into())));
    let ending = |path: &PathBuf, count: usize| {
        PathBuf::from_iter(path.components().skip(path.components().count().saturating_sub(count)))
    };
    let name_of = |path: &PathBuf| {
        let is_alone = |&count: &usize| {
            whole.iter().all(|other| other == path || ending(other, count) != ending(path, count))
        };
        let count = (1..path.components().count()).find(is_alone).unwrap_or(1);
        ending(path, count).display().to_string()
    };
    whole.iter().map(name_of).collect()
}

pub fn and_more(name: &str, count: usize) -> String {
    if count > 1 { format!("{name} and {} more", count - 1) } else { name.into() }
}

pub fn without_folders(mut note: Note) -> Note {
    let file_name = |path: &str| Path::new(path).file_name().unwrap_or_default().display().to_string();
    if let Some(path) = note.first.as_mut().filter(|path| path.contains('/') && Path::new(path).exists()) {
        *path = file_name(path);
    }
    if let Some(path) =
        note.file.as_mut().filter(|path| Path::new(path).is_absolute() || Path::new(path).exists())
    {
        *path = file_name(path);
    }
    note
}
