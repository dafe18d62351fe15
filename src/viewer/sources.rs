//! The source files of a thread trace: its own copies, or else those below a folder that the user named.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use crate::Result;
use crate::analysis::thread_trace::source_copies;
use crate::error::InFile;
use crate::ops::Selected;

/// By the path that the trace gives.
pub fn source_files(selected: &Selected, root: Option<&Path>) -> Result<BTreeMap<String, String>> {
    let root = root.map(|root| root.canonicalize().in_file(root)).transpose()?;
    let Some(part) = selected.part_with_listing()? else { return Ok(BTreeMap::new()) };
    let mut copies = source_copies(&part)?;
    let frames = part.thread_trace.code.source.iter().flat_map(|&source| part.string(source).split(" -> "));
    let paths: BTreeSet<&str> = frames.filter_map(|frame| Some(frame.rsplit_once(':')?.0)).collect();
    let text_of =
        |path: &str| Some((path.to_owned(), copies.remove(path).or_else(|| find(root.as_ref()?, path))?));
    Ok(paths.into_iter().filter_map(text_of).collect())
}

/// The file below `root` that has the longest ending of `path`. Nothing else is ever opened.
fn find(root: &Path, path: &str) -> Option<String> {
    let names: Vec<Component> =
        Path::new(path).components().filter(|name| !matches!(name, Component::RootDir)).collect();
    let endings = (0..names.len()).map(|skipped| root.join(names[skipped..].iter().collect::<PathBuf>()));
    let file = endings
        .filter_map(|file| file.canonicalize().ok())
        .find(|file| file.starts_with(root) && file.is_file())?;
    Some(String::from_utf8_lossy(&std::fs::read(file).ok()?).into())
}
