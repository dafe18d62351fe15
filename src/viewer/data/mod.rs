//! What the page loads of one run. `layout` gives spans their rows and numbers; the others each write one sort of file.

mod details;
mod encoder;
mod layout;
mod path;
mod plots;
mod tiles;
mod tree;

use std::fs::File;

use serde_json::json;

use self::layout::Layout;
use super::files::Packer;
use crate::Result;
use crate::analysis::path::{Options, critical_path};
use crate::analysis::rows::Grouping;
use crate::analysis::summary::{self, summarize};
use crate::analysis::{kernel, utilization};
use crate::state::{Part, State, one_by_one};

/// Part of the key of a cached site. Raise it when these files change.
pub const REVISION: u32 = 2;

/// The overview lists this many tracks, and the flame graph has this many stacks.
const MOST_TRACKS: usize = 24;
const MOST_STACKS: usize = 50_000;

/// In a larger run the jobs take turns, so that their memory does not add up.
const MOST_SPANS_SIDE_BY_SIDE: usize = 2_000_000;

/// Writes a pack for [`Files`](super::Files). `collectives` are more names at which ranks meet.
pub fn pack_run(state: &State, collectives: &[String], pack: &File) -> Result<()> {
    let spans = if state.is_thread_trace() { kernel::drawn(state, None)? } else { state.clone() };
    let options = Options { collectives: collectives.into(), ..Options::default() };
    let parts = spans.all_parts()?;
    let packer = Packer::new(pack);
    let is_large = parts.iter().map(|part| part.spans.len()).sum::<usize>() > MOST_SPANS_SIDE_BY_SIDE;
    let draw = || -> Result<Layout> {
        let layout = Layout::of(&parts);
        let (timeline, details) = both(
            is_large,
            || timeline(state, &parts, &layout, &packer),
            || details::pack(&parts, &layout, &packer),
        );
        timeline.and(details).map(|()| layout)
    };
    let analyse = || {
        parts.iter().for_each(Part::release);
        let (tables, path) =
            both(is_large, || tables(state, &spans, &packer), || critical_path(state, &options));
        tables.and(path)
    };
    let (layout, path) = both(is_large, draw, analyse);
    path::pack(&path?, &parts, &layout?, &packer)?;
    packer.finish()
}

fn both<A: Send, B: Send>(
    in_turn: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if in_turn { (a(), b()) } else { rayon::join(a, b) }
}

fn timeline(state: &State, parts: &[Part], layout: &Layout, packer: &Packer) -> Result<()> {
    let (nodes, plots) =
        rayon::join(|| tiles::pack(parts, layout, packer), || plots::pack(state, parts, packer));
    let start = one_by_one(parts).filter_map(Part::first_start).min();
    let end = one_by_one(parts).filter_map(Part::last_end).max();
    let run = json!({
        "unit": state.unit(),
        "start": start.unwrap_or(0),
        "end": end.unwrap_or(0),
        "isThreadTrace": state.is_thread_trace(),
        "names": layout.names,
        "groups": layout.groups,
        "rowCount": layout.row_count,
        "nodes": nodes,
        "plots": plots?,
    });
    packer.add_json("run", &run)
}

fn tables(state: &State, spans: &State, packer: &Packer) -> Result<()> {
    let by = |grouping| summarize(spans, &summary::Options { grouping, step: None, most_steps: 100 });
    packer.add_json("summary", &by(Grouping::Name)?)?;

    let mut stacks = by(Grouping::Stack)?.rows;
    let mut weights: Vec<_> = stacks.iter().map(|row| std::cmp::Reverse(row.subtree_ns)).collect();
    if weights.len() > MOST_STACKS {
        let least = weights.select_nth_unstable(MOST_STACKS).1.0;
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
    if state.headers().all(|header| header.catalog == 0) {
        let mut tracks = utilization::by_track(state)?.rows;
        tracks.sort_by(|a, b| b.utilization.total_cmp(&a.utilization));
        packer.add_json("tracks", &&tracks[..tracks.len().min(MOST_TRACKS)])?;
    } else {
        packer.add("tracks", b"[]");
    }
    if state.is_thread_trace() {
        packer.add_json("kernel", &kernel::profile(state)?)?;
    }
    Ok(())
}
