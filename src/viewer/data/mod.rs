//! What the page loads of one run. `layout` gives spans their rows and numbers; the others each write one sort of file.

mod details;
mod layout;
mod path;
mod plots;
mod tiles;
mod tree;

use serde_json::json;

use self::layout::Layout;
use super::Files;
use crate::Result;
use crate::analysis::path::{Options, critical_path};
use crate::analysis::rows::Grouping;
use crate::analysis::summary::{self, summarize};
use crate::analysis::{kernel, utilization};
use crate::state::{Part, State};

/// Part of the key of a cached site. Raise it when these files change.
pub const REVISION: u32 = 1;

/// The overview lists this many tracks, and the flame graph has this many stacks.
const MOST_TRACKS: usize = 24;
const MOST_STACKS: usize = 50_000;

/// `collectives` are more names at which ranks meet.
pub fn run_files(state: &State, collectives: &[String]) -> Result<Files> {
    let spans = if state.is_thread_trace() { kernel::drawn(state, None)? } else { state.clone() };
    let options = Options { collectives: collectives.into(), ..Options::default() };
    let (path, rest) = rayon::join(
        || critical_path(state, &options),
        || -> Result<_> {
            let parts = spans.all_parts()?;
            let layout = Layout::of(&parts);
            let (timeline, tables) =
                rayon::join(|| timeline(state, &parts, &layout), || tables(state, &spans));
            Ok((timeline?.joined(tables?), parts, layout))
        },
    );
    let (files, parts, layout) = rest?;
    Ok(files.joined(path::files(&path?, &parts, &layout)?))
}

fn timeline(state: &State, parts: &[Part], layout: &Layout) -> Result<Files> {
    let (details, ((nodes, tiles), plots)) = rayon::join(
        || details::files(parts, layout),
        || rayon::join(|| tiles::files(parts, layout), || plots::files(state, parts)),
    );
    let (plots, mut files) = plots?;
    let (start, end) =
        (parts.iter().filter_map(Part::first_start).min(), parts.iter().filter_map(Part::last_end).max());
    let run = json!({
        "unit": state.unit(),
        "start": start.unwrap_or(0),
        "end": end.unwrap_or(0),
        "isThreadTrace": state.is_thread_trace(),
        "names": layout.names,
        "groups": layout.groups,
        "rowCount": layout.row_count,
        "nodes": nodes,
        "plots": plots,
    });
    files.add_json("run", &run)?;
    Ok(files.joined(tiles).joined(details?))
}

fn tables(state: &State, spans: &State) -> Result<Files> {
    let mut files = Files::default();
    let by = |grouping| summarize(spans, &summary::Options { grouping, step: None, most_steps: 100 });
    files.add_json("summary", &by(Grouping::Name)?)?;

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
    files.add_json("stacks", &stacks.iter().map(brief).collect::<Vec<_>>())?;

    // A task runtime's utilization is by class, and comes with its plots.
    if state.headers().all(|header| header.catalog == 0) {
        let mut tracks = utilization::by_track(state)?.rows;
        tracks.sort_by(|a, b| b.utilization.total_cmp(&a.utilization));
        files.add_json("tracks", &&tracks[..tracks.len().min(MOST_TRACKS)])?;
    } else {
        files.add("tracks", b"[]");
    }
    if state.is_thread_trace() {
        files.add_json("kernel", &kernel::profile(state)?)?;
    }
    Ok(files)
}
