//! What the page loads of one run. `arrangement` gives spans their rows and numbers; the others each write one sort of file.

mod arrangement;
mod details;
mod encoder;
mod path;
mod plots;
mod tiles;
mod tree;

use std::cmp::Reverse;
use std::fs::File;

use serde_json::json;

use self::arrangement::Arrangement;
use super::files::Packer;
use crate::Result;
use crate::analysis::rows::Grouping;
use crate::analysis::summary;
use crate::link::{State, crossings};
use crate::ops::questions::{ByInstruction, ByTrack};
use crate::ops::{PathRequest, Selected};
use crate::state::{Part, one_by_one};

/// Part of the key of a cached site. Raise it when these files change.
pub const REVISION: u32 = 5;

/// The overview lists this many tracks, and the flame graph has this many stacks.
const MOST_TRACKS: usize = 24;
const MOST_STACKS: usize = 50_000;

/// In a larger run the jobs take turns, so that their memory does not add up.
const MOST_SPANS_SIDE_BY_SIDE: usize = 2_000_000;

/// Writes a pack for [`Files`](super::Files).
pub fn pack_run(run: &Selected, pack: &File) -> Result<()> {
    crate::memory::allow_for_searches();
    let spans = run.as_spans()?;
    let parts = spans.state().all_parts()?;
    let listing = run.part_with_listing()?;
    let packer = Packer::new(pack);
    let is_large = parts.iter().map(|part| part.spans.len()).sum::<usize>() > MOST_SPANS_SIDE_BY_SIDE;
    let draw = || -> Result<Arrangement> {
        let arrangement = Arrangement::of(&parts);
        let (timeline, details) = both(
            is_large,
            || timeline(run.state(), listing.as_ref(), &parts, &arrangement, &packer),
            || details::pack(&parts, &crossings(spans.state())?, &arrangement, &packer),
        );
        timeline.and(details).map(|()| arrangement)
    };
    let analyse = || {
        for part in &parts {
            part.release();
        }
        let has_resources =
            parts.iter().any(|part| part.tracks.ids().any(|track| part.tracks.is_resource(track)));
        let (tables, path) = both(
            is_large,
            || tables(run, &spans, has_resources, &packer),
            || run.answer(&PathRequest::with_steps()),
        );
        tables.and(path)
    };
    let (arrangement, path) = both(is_large, draw, analyse);
    path::pack(&path?, &parts, &arrangement?, &packer)?;
    packer.finish()
}

fn both<A: Send, B: Send>(
    in_turn: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if in_turn { (a(), b()) } else { rayon::join(a, b) }
}

/// `listing` is the part with a kernel's waves, if there is one.
fn timeline(
    state: &State,
    listing: Option<&Part>,
    parts: &[Part],
    arrangement: &Arrangement,
    packer: &Packer,
) -> Result<()> {
    let (nodes, plots) =
        rayon::join(|| tiles::pack(parts, arrangement, packer), || plots::pack(listing, parts, packer));
    let start = one_by_one(parts).filter_map(Part::first_start).min();
    let end = one_by_one(parts).filter_map(Part::last_end).max();
    let run = json!({
        "unit": state.unit(),
        "start": start.unwrap_or(0),
        "end": end.unwrap_or(0),
        "isThreadTrace": listing.is_some(),
        "names": arrangement.names,
        "groups": arrangement.groups,
        "rowCount": arrangement.row_count,
        "nodes": nodes,
        "plots": plots,
    });
    packer.add_json("run", &run)
}

fn tables(run: &Selected, spans: &Selected, has_resources: bool, packer: &Packer) -> Result<()> {
    let by = |grouping| spans.answer(&summary::Options::by(grouping));
    packer.add_json("summary", &by(Grouping::Name)?)?;

    let mut stacks = by(Grouping::Stack)?.rows;
    let mut weights: Vec<_> = stacks.iter().map(|row| Reverse(row.subtree_ns)).collect();
    if weights.len() > MOST_STACKS {
        let (_, &mut Reverse(least), _) = weights.select_nth_unstable(MOST_STACKS);
        stacks.retain(|row| row.subtree_ns > least);
    }
    let brief = |row: &summary::Row| {
        (
            row.depth,
            row.name.clone(),
            row.domain.clone(),
            row.kind,
            row.count,
            row.exclusive_ns,
            row.subtree_ns,
        )
    };
    packer.add_json("stacks", &stacks.iter().map(brief).collect::<Vec<_>>())?;

    // A task runtime's utilization is by class, and comes with its plots.
    let mut tracks = if has_resources { Vec::new() } else { run.answer(&ByTrack)?.rows };
    tracks.sort_by(|a, b| b.utilization.total_cmp(&a.utilization));
    tracks.truncate(MOST_TRACKS);
    packer.add_json("tracks", &tracks)?;
    if let Some(profile) = run.answer(&ByInstruction)? {
        packer.add_json("kernel", &profile)?;
    }
    Ok(())
}
