//! What the page loads of one run. `arrangement` gives spans their rows and numbers; the others each write one sort of file.

mod activity;
mod answers;
mod arrangement;
mod details;
mod encoder;
pub mod frames;
mod path;
mod peers;
mod plots;
mod steps;
mod tiles;
mod tree;

use std::fs::File;

use serde_json::json;

use self::answers::Answers;
use self::arrangement::{Arrangement, Numbers};
use self::peers::Peers;
use super::files::Packer;
use crate::Result;
use crate::analysis::path::tells_bounds;
use crate::link::crossings;
use crate::ops::questions::ByMemory;
use crate::ops::{Focus, GivenPeaks, PathRequest, Run};
use crate::state::{Part, one_by_one};
use crate::write::report::KIND_ORDER;

/// Part of the key of a cached site. Raise it when these files change.
pub const REVISION: u32 = 7;

/// In a larger run the jobs take turns, so that their memory does not add up.
const MOST_SPANS_SIDE_BY_SIDE: usize = 2_000_000;

/// Writes a pack for [`Files`](super::Files).
pub fn pack_run(whole: &Run, focus: &Focus, peaks: GivenPeaks, pack: &File) -> Result<()> {
    crate::memory::allow_for_searches();
    let run = &whole.select(focus)?;
    let spans = run.as_spans()?;
    let parts = spans.state().all_parts()?;
    let listing = run.part_with_listing()?;
    let packer = Packer::new(pack);
    let numbers = Numbers::of(&parts);
    let answers = Answers::new(run, peaks, &numbers, &packer);
    let is_large = parts.iter().map(|part| part.spans.len()).sum::<usize>() > MOST_SPANS_SIDE_BY_SIDE;
    let arrangement = Arrangement::of(&parts);
    let start = one_by_one(&parts).filter_map(Part::first_start).min().unwrap_or(0);
    let last_mark = |part: &Part| part.instants.time.iter().max().map(|&time| part.run_time(time));
    let end = one_by_one(&parts).filter_map(|part| part.last_end().max(last_mark(part))).max().unwrap_or(0);

    let timeline = || -> Result<_> {
        let memories = run.answer(&ByMemory)?;
        answers.add("memory", &memories, memories.rows.len())?;
        activity::pack(&parts, start, end, &packer);
        Ok(rayon::join(
            || tiles::pack(&parts, &arrangement, &packer),
            || plots::pack(listing.as_ref(), &parts, &memories.rows, &packer),
        ))
    };
    let details = || {
        let exchanges = whole.exchanges(focus)?;
        let peers = Peers::pack(&exchanges, &numbers, &packer)?;
        answers.add_collectives(exchanges)?;
        details::pack(&parts, &crossings(spans.state())?, &peers, &arrangement, &packer)
    };
    let tables = || {
        parts.iter().for_each(Part::release);
        answers.add_tables()
    };
    // The explanation finds the graph that the path has left in the cache.
    let diagnose = || -> Result<_> {
        let mut path = run.answer(&PathRequest { has_bounds: true, ..PathRequest::with_steps() })?;
        let bounds = tells_bounds(&path).then(|| std::mem::take(&mut path.bounds));
        let (parts, arrangement, packer) = (&parts, &arrangement, &packer);
        let draw = move || path::pack(&path, parts, arrangement, packer);
        let (drawn, explained) = both(is_large, draw, || answers.add_explanation());
        drawn.and(explained).map(|()| bounds)
    };
    let others = || both(is_large, || both(is_large, timeline, details), tables);
    let (((timeline, details), found_steps), bounds) = both(is_large, others, diagnose);
    let (nodes, plots) = details.and(timeline)?;
    steps::pack(found_steps?, bounds?.as_ref(), &answers)?;

    let outline = json!({
        "unit": run.state().unit(),
        "start": start,
        "end": end,
        "isThreadTrace": listing.is_some(),
        "kindOrder": KIND_ORDER,
        "answers": answers.into_names(),
        "names": arrangement.names,
        "groups": arrangement.groups,
        "rowCount": arrangement.row_count,
        "spanCount": arrangement.span_count,
        "nodes": nodes,
        "plots": plots,
    });
    packer.add_json("run", &outline)?;
    packer.finish()
}

/// Side by side, `b` begins at once, so it is the longer job.
fn both<A: Send, B: Send>(
    in_turn: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if in_turn {
        return (a(), b());
    }
    let (b, a) = rayon::join(b, a);
    (a, b)
}
