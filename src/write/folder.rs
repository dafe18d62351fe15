//! An output that is a folder. It appears whole, and replaces only a folder that spanwise wrote.

use std::fs;
use std::path::{Path, PathBuf};

use super::output::input_files;
use crate::atomic::{Scratch, folder_of};
use crate::error::InFile;
use crate::memory::check_mapped_inputs;
use crate::{Error, Result};

/// The file by which our own folders are known. Below its first line it lists their entries.
const MARKER: &str = ".spanwise";
const MARKER_TITLE: &str = "spanwise wrote this folder, and replaces it when given --force.";

pub struct OutputFolder(PathBuf);

impl OutputFolder {
    /// Fails now, before any long work, if the folder could not be written later.
    pub fn new(path: &Path, replace: bool) -> Result<OutputFolder> {
        let refuse = |reason: &str, help: &str| Err(Error::new(reason).in_file(path).help(help));
        match fs::read_dir(path).map(|mut listing| listing.next().is_none()) {
            _ if path == Path::new("-") => {
                Err(Error::usage("this format is a folder, and cannot go to standard output")
                    .help("name a folder with -o"))
            }
            Err(_) if path.symlink_metadata().is_ok() => {
                refuse("this exists and is no folder", "choose another name with -o")
            }
            Err(_) if !folder_of(path).is_dir() => {
                refuse("its parent folder does not exist", "create that first")
            }
            Err(_) => Ok(OutputFolder(path.into())),
            Ok(false) if !path.join(MARKER).exists() => refuse(
                "the folder exists, and spanwise did not write it",
                "remove it, or choose another name with -o",
            ),
            Ok(false) if !replace => refuse("the folder exists", "pass --force to replace it"),
            Ok(_) => {
                let whole = path.canonicalize().in_file(path)?;
                let own = fs::read_to_string(path.join(MARKER)).unwrap_or_default();
                match names_in(path)?.into_iter().find(|name| own.lines().all(|line| line != name)) {
                    Some(name) => refuse(
                        &format!("the folder holds `{name}`, which spanwise did not write"),
                        "move that away, or choose another name with -o",
                    ),
                    None if std::env::current_dir().is_ok_and(|working| working.starts_with(&whole)) => {
                        refuse("this would replace the working folder", "name a folder inside it with -o")
                    }
                    None => Ok(OutputFolder(whole)),
                }
            }
        }
    }

    pub fn write(&self, inputs: &[PathBuf], fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let path = &self.0;
        if input_files(inputs).any(|input| input.canonicalize().is_ok_and(|input| input.starts_with(path))) {
            return Err(Error::usage("the output would replace a folder that holds an input")
                .in_file(path)
                .help("choose another name with -o"));
        }
        let staging = Scratch::create_in(folder_of(path)).in_file(path)?;
        let new = staging.join("new");
        let old = staging.join("old");
        fs::create_dir(&new).in_file(path)?;
        fs::write(new.join(MARKER), MARKER_TITLE).in_file(path)?;
        fill(&new).map_err(|error| if error.is_usage() { error } else { error.in_file(path) })?;
        // A host that cannot see our lock may have swept the folder away, and the path may have been taken.
        new.join(MARKER).metadata().in_file(path)?;
        fs::write(new.join(MARKER), format!("{MARKER_TITLE}\n{}\n", names_in(&new)?.join("\n")))
            .in_file(path)?;
        OutputFolder::new(path, true)?;
        check_mapped_inputs()?;
        if path.exists() {
            fs::rename(path, &old).in_file(path)?;
        }
        let replaced = fs::rename(&new, path);
        if replaced.is_err() {
            // The first error is the one to report, whether or not the old folder comes back.
            let _ = fs::rename(&old, path);
        }
        replaced.in_file(path)
    }
}

/// Without the marker, and without what macOS leaves in a folder that was looked at.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let name = |entry: std::io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let mut names = fs::read_dir(folder)
        .and_then(|listing| listing.map(name).collect::<std::io::Result<Vec<_>>>())
        .in_file(folder)?;
    names.retain(|name| name != MARKER && name != ".DS_Store");
    names.sort();
    Ok(names)
}
