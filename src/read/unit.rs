//! What is parsed and cached as one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::Folder;
use super::format::{Dispatch, Format, Neighbours, Piece};
use super::input::Input;
use super::parse::{parse_files, parse_folder, parse_piece};
use super::{Park, archive, formats, sqlite};
use crate::error::InFile;
use crate::progress::{Progress, Silent};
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
    /// Where `path` is an index: the piece of it that this is, with its position among them.
    pub(super) piece: Option<(usize, Arc<dyn Piece>)>,
}

impl Unit {
    /// One for each piece of a file that is an index, and otherwise itself. A file that cannot be opened is left to fail later.
    pub(super) fn divided(self) -> Result<Vec<Unit>> {
        let input = self.path.is_file().then(|| Input::open(&self.path, &Silent));
        let Some(Ok(input)) = input else { return Ok(vec![self]) };
        let format = formats::format_of(input.head());
        let Some(index) = format.and_then(|format| format.index.as_ref()) else { return Ok(vec![self]) };
        let pieces =
            (index.divide)(&input, &OnDisk { index: &self.path, progress: &Silent }).in_file(&self.path)?;
        let unit = |(position, piece): (usize, Arc<dyn Piece>)| Unit {
            companions: piece.files().iter().map(|name| beside(&self.path, name)).collect(),
            format,
            piece: Some((position, piece)),
            ..self.clone()
        };
        Ok(pieces.into_iter().enumerate().map(unit).collect())
    }

    /// What tells it from other units that are read from the same path.
    pub fn choice(&self, dispatch: Dispatch) -> Option<u64> {
        match self.piece {
            Some((position, _)) => Some(position as u64),
            // What is read of an archive depends on the dispatch.
            None => dispatch.filter(|_| self.path.is_file()),
        }
    }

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
        if let (Some((_, piece)), Some(format)) = (&self.piece, format) {
            return Ok(vec![parse_piece(&**piece, path, format, &OnDisk { index: path, progress })?]);
        }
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

struct OnDisk<'a> {
    index: &'a Path,
    progress: &'a dyn Progress,
}

impl Neighbours for OnDisk<'_> {
    fn has(&self, name: &Path) -> bool {
        beside(self.index, name).is_file()
    }

    fn open(&self, name: &Path) -> Result<Input<'_>> {
        Input::open(&beside(self.index, name), self.progress)
    }
}

fn beside(index: &Path, name: &Path) -> PathBuf {
    index.parent().unwrap_or(index).join(name)
}

/// Parses one file, stream or archive.
pub fn parse_input(mut input: Input, dispatch: Dispatch, park: Park) -> Result<Vec<Part>> {
    if archive::recognises(input.head()) {
        let outcome = archive::read(&mut input, dispatch, park).in_file(input.path());
        return input.check_expansion().and(outcome);
    }
    Ok(vec![parse_files(vec![input], None)?])
}
