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
use crate::link::crossings;
use crate::ops::questions::ByMemory;
use crate::ops::{Focus, GivenPeaks, PathRequest, Run};
use crate::state::{Part, one_by_one};
use crate::write::report::KIND_ORDER;

/// Part of the key of a cached site. Raise it when these files change.
pub const REVISION: u32 = 6;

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
    let draw = || -> Result<_> {
        let arrangement = Arrangement::of(&parts);
        let timeline = || -> Result<_> {
            let memories = run.answer(&ByMemory)?;
            let (nodes, plots) = rayon::join(
                || tiles::pack(&parts, &arrangement, &packer),
                || plots::pack(listing.as_ref(), &parts, &memories.rows, &packer),
            );
            answers.add("memory", &memories, memories.rows.len())?;
            Ok((nodes, plots))
        };
        let details = || {
            let exchanges = whole.exchanges(focus)?;
            let peers = Peers::pack(&exchanges, &numbers, &packer)?;
            answers.add_collectives(exchanges)?;
            details::pack(&parts, &crossings(spans.state())?, &peers, &arrangement, &packer)
        };
        let (timeline, details) = both(is_large, timeline, details);
        details.and(timeline).map(|(nodes, plots)| (arrangement, nodes, plots))
    };
    let analyse = || -> Result<_> {
        for part in &parts {
            part.release();
        }
        let diagnose = || {
            let path = run.answer(&PathRequest { has_bounds: true, ..PathRequest::with_steps() })?;
            answers.add_explanation().map(|()| path)
        };
        let (found_steps, path) = both(is_large, || answers.add_tables(), diagnose);
        let path = path?;
        steps::pack(found_steps?, &path, &answers)?;
        Ok(path)
    };
    let (drawn, path) = both(is_large, draw, analyse);
    let (arrangement, nodes, plots) = drawn?;
    path::pack(&path?, &parts, &arrangement, &packer)?;

    let start = one_by_one(&parts).filter_map(Part::first_start).min().unwrap_or(0);
    let last_mark = |part: &Part| part.instants.time.iter().max().map(|&time| part.run_time(time));
    let end = one_by_one(&parts).filter_map(|part| part.last_end().max(last_mark(part))).max().unwrap_or(0);
    activity::pack(&parts, start, end, &packer);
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

fn both<A: Send, B: Send>(
    in_turn: bool,
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if in_turn { (a(), b()) } else { rayon::join(a, b) }
}
