//! What a reader says of its format. Finding, grouping and unpacking files go by this alone.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::folder::Folder;
use super::input::Input;
use crate::state::builder::Builder;
use crate::state::{Notes, Part};
use crate::{Error, Result};

pub struct Format {
    /// What users call it.
    pub title: &'static str,
    /// Whether the first bytes, decompressed, could be this format. If they turn out not to be,
    /// `read` fails with [`Error::unrecognised`].
    pub recognises: fn(&[u8]) -> bool,
    /// Is given one file, unless `group` has put several together.
    pub read: fn(&mut [Input], &mut Builder) -> Result<()>,
    /// Takes out of a listing the files that are read together, and those that only repeat another.
    pub group: fn(&mut Listing),
    /// Whether a file with this name and these first bytes is read by itself, whatever lies beside it.
    pub stands_alone: fn(&Path, &[u8]) -> bool,
    /// Whether a file of this name adds nothing to the files beside it.
    pub is_by_product: fn(&Path) -> bool,
    /// Why a file of this name cannot be read, if it is one that users may take for the profile.
    pub refusal: fn(&Path) -> Option<Error>,
    /// Whether spanwise wrote the file that has these first bytes.
    pub is_own_export: fn(&[u8]) -> bool,
    pub folders: Option<Folders>,
    pub index: Option<Index>,
}

impl Format {
    /// One in which each file stands alone.
    pub const fn new(
        title: &'static str,
        recognises: fn(&[u8]) -> bool,
        read: fn(&mut [Input], &mut Builder) -> Result<()>,
    ) -> Format {
        Format {
            title,
            recognises,
            read,
            group: |_| {},
            stands_alone: |_, _| true,
            is_by_product: |_| false,
            refusal: |_| None,
            is_own_export: |_| false,
            folders: None,
            index: None,
        }
    }
}

/// Files that lie together, on disk or in an archive.
pub struct Listing<'a> {
    /// Those that no format has taken yet.
    pub files: Vec<PathBuf>,
    /// A file's first bytes, decompressed.
    pub head_of: &'a dyn Fn(&Path) -> Vec<u8>,
    pub sets: Vec<Vec<PathBuf>>,
    pub copies: Vec<PathBuf>,
    pub notes: &'a mut Notes,
}

/// For a format in which one file, the index, stands for many beside it. Those are read in pieces, each by itself.
pub struct Index {
    /// The index on disk that a file or a folder belongs to.
    pub owner_of: fn(&Path) -> Option<PathBuf>,
    /// Whether a file with these first bytes may belong to one.
    pub recognises_member: fn(&[u8]) -> bool,
    /// Gives at least one piece.
    pub divide: fn(&Input, &dyn Neighbours) -> Result<Pieces>,
}

pub type Pieces = Vec<Arc<dyn Piece>>;

pub trait Piece: Send + Sync {
    /// The neighbours that it reads.
    fn files(&self) -> Vec<PathBuf>;
    fn read(&self, neighbours: &dyn Neighbours, builder: &mut Builder) -> Result<()>;
}

/// The files around an index, on disk or in an archive, by their paths from its folder.
pub trait Neighbours: Sync {
    fn has(&self, name: &Path) -> bool;
    fn open(&self, name: &Path) -> Result<Input<'_>>;
}

/// For a format in which a whole folder is one recording.
pub struct Folders {
    /// Whether a folder on disk is one.
    pub recognises: fn(&Path) -> bool,
    /// Whether a file of this name shows that its folder in an archive is one.
    pub is_sign: fn(&Path) -> bool,
    /// Replaces the paths that the user named, and that are only pieces of a recording, by what they stand for.
    pub resolve: fn(Vec<PathBuf>, Dispatch) -> Result<Vec<PathBuf>>,
    /// The one to read, or `None` if the files beside them are to be read instead.
    pub choose: fn(Candidates, &mut Notes) -> Result<Option<PathBuf>>,
    pub read: fn(&Folder, Builder) -> Result<Part>,
}

/// The number of the recording that the user chose, where a folder holds several.
pub type Dispatch = Option<u64>;

pub struct Candidates<'a> {
    pub folders: Vec<PathBuf>,
    /// The profiles that lie near them.
    pub beside: &'a [PathBuf],
    pub open: &'a dyn Fn(&Path) -> Result<Input<'a>>,
    pub dispatch: Dispatch,
}
