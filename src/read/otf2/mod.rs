//! OTF2, the trace of Score-P and EZTrace: an anchor, global definitions, and two files for each location.
//!
//! Each process is a piece that is read and cached by itself, so a run divides over threads and over a cluster. `anchor`
//! and `definitions` are read once, and `processes` says who is who. `location` decodes the events of one thread or
//! stream, with its `local` tables, and `piece` gives those of a process to the builder.

mod anchor;
mod attributes;
mod definitions;
mod local;
mod location;
mod mpi;
mod piece;
mod processes;
mod records;
mod regions;
mod teams;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::anchor::Anchor;
use self::definitions::Definitions;
use self::piece::{Archive, ProcessPiece};
use super::format::{Index, Neighbours, Piece, Pieces};
use super::{Format, Input};
use crate::{Error, Result};

pub const FORMAT: Format = Format {
    stands_alone: |_, _| false,
    is_by_product: |path| has_name(path, &["scorep.cfg", "scorep.filter", "MANIFEST.md"]) || is_profile(path),
    refusal: |path| {
        let help = "record a trace with SCOREP_ENABLE_TRACING=true";
        is_profile(path).then(|| Error::new("this is a profile of Score-P, which has only sums").help(help))
    },
    index: Some(Index { owner_of: anchor_of, recognises_member: records::recognises, divide }),
    ..Format::new("OTF2", anchor::recognises, |_, _| {
        Err(Error::new("an OTF2 anchor says nothing without the files beside it")
            .help("name the anchor or its folder"))
    })
};

fn has_name(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path.ends_with(name))
}

fn is_profile(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cubex")
}

/// `NAME.otf2` stands for `NAME.def`, for the folder `NAME` and for the files in that.
fn anchor_of(path: &Path) -> Option<PathBuf> {
    let extension = path.extension().and_then(|extension| extension.to_str());
    let beside = matches!(extension, Some("def" | "marker" | "thumb")).then(|| path.with_extension(""));
    let around = path.parent().filter(|_| matches!(extension, Some("def" | "evt"))).map(PathBuf::from);
    let stems = [beside, around, path.is_dir().then(|| path.components().collect())];
    stems.into_iter().flatten().map(|stem| stem.with_added_extension("otf2")).find(|anchor| anchor.is_file())
}

fn divide(input: &Input, neighbours: &dyn Neighbours) -> Result<Pieces> {
    let anchor = Anchor::of(input.head())?;
    let stem = PathBuf::from(input.path().file_stem().unwrap_or_default());
    if stem.extension().is_some_and(|extension| extension == "otf2")
        && !neighbours.has(&stem.with_added_extension("def"))
    {
        return Err(Error::new("the files of this OTF2 trace were renamed or compressed one by one")
            .help("unpack them, or give one archive of the whole folder, such as a .tar.gz"));
    }
    let missing = |name: &Path| {
        Error::new(format!("{} is missing beside it", name.display()))
            .help("copy the whole folder, and keep its names")
    };
    let global = stem.with_added_extension("def");
    if !neighbours.has(&global) {
        return Err(missing(&global));
    }
    let definitions = Definitions::read(&mut neighbours.open(&global)?, anchor.definition_chunk_bytes)?;
    let archive = Arc::new(Archive::new(anchor, definitions, stem.clone()));
    let pieces = ProcessPiece::all(&archive, neighbours);
    if pieces.is_empty() {
        return Err(missing(&stem.join("*.evt")));
    }
    Ok(pieces.into_iter().map(|piece| Arc::new(piece) as Arc<dyn Piece>).collect())
}
