//! What is parsed and cached as one.

use std::path::{Path, PathBuf};

use super::folder::Folder;
use super::format::{Dispatch, Format};
use super::input::Input;
use super::parse::{parse_files, parse_folder};
use super::{Park, archive, formats, sqlite};
use crate::error::InFile;
use crate::progress::Progress;
use crate::state::Part;
use crate::{Error, Result};

#[derive(Clone)]
pub struct Unit {
    /// A file, or a folder that is one recording.
    pub path: PathBuf,
    /// The other files that are read with it.
    pub companions: Vec<PathBuf>,
    /// Found in a folder rather than named, so it may turn out to be no profile.
    pub was_found: bool,
    /// The format that gave it companions.
    pub(super) format: Option<&'static Format>,
}

impl Unit {
    pub fn is_stream(&self) -> bool {
        self.path == Path::new("-") || !(self.path.is_file() || self.path.is_dir())
    }

    /// The files that may hold changes which are not in it yet.
    pub fn journals(&self) -> [PathBuf; 2] {
        sqlite::journals(&self.path)
    }

    /// It may give any number of parts, as an archive does.
    pub fn parse(&self, dispatch: Dispatch, progress: &dyn Progress, park: Park) -> Result<Vec<Part>> {
        let Unit { path, companions, format, .. } = self;
        if path.is_dir() {
            let format = formats::format_of_folder(path).ok_or_else(|| Error::new("the folder has changed"));
            let folder = Folder::OnDisk(path.canonicalize().in_file(path)?, progress);
            return Ok(vec![parse_folder(&folder, path, format.in_file(path)?)?]);
        }
        if companions.is_empty() {
            return parse_input(Input::open(path, progress)?, dispatch, park);
        }
        let inputs = [path].into_iter().chain(companions).map(|path| Input::open(path, progress));
        Ok(vec![parse_files(inputs.collect::<Result<_>>()?, *format)?])
    }
}

/// Parses one file, stream or archive.
pub fn parse_input(mut input: Input, dispatch: Dispatch, park: Park) -> Result<Vec<Part>> {
    if archive::recognises(input.head()) {
        let outcome = archive::read(&mut input, dispatch, park).in_file(input.path());
        return input.check_expansion().and(outcome);
    }
    Ok(vec![parse_files(vec![input], None)?])
}
