//! The top-level `samples` of a sampling profiler. They have no duration, so each becomes an instant
//! named after its innermost frame, with the stack in its args.

use rustc_hash::FxHashMap;

use super::batch::{Mark, MarkLink, Site, Thread, canonical_id, time_of};
use super::collect::{Trace, member};
use crate::json::{self, elements, unescape};
use crate::state::Scope;
use crate::state::notes::BROKEN_EVENT;

/// Of a deeper stack, or a cycle of parents, the innermost frames are kept.
const MOST_FRAMES: usize = 1024;

pub fn add_samples(trace: &mut Trace) {
    let [samples, frames] = ["samples", "stackFrames"].map(|key| trace.key(key).unwrap_or_default().to_vec());
    let frames: FxHashMap<&[u8], &[u8]> = json::members(&frames).into_iter().collect();
    let mut described = FxHashMap::default();
    for (number, sample) in elements(&samples).into_iter().enumerate() {
        let field = |key| member(sample, key).unwrap_or_default();
        let Some(time) = time_of(field("ts")) else {
            trace.notes.add(&BROKEN_EVENT, || format!("sample {number}"));
            continue;
        };
        let (site, args) = *described.entry((field("sf"), field("weight"))).or_insert_with(|| {
            let parent_of = |frame: &&[u8]| frames.get(member(frame, "parent")?).copied();
            let stack = std::iter::successors(frames.get(field("sf")).copied(), parent_of)
                .take(frames.len().min(MOST_FRAMES));
            let names: Vec<_> =
                stack.map(|frame| unescape(member(frame, "name").unwrap_or_default())).collect();
            let name = names.first().map_or("sample", |name| name).to_owned();
            let details = serde_json::json!({"stack": names, "weight": unescape(field("weight"))});
            let args = trace.args.push(|record| record.extend(details.to_string().bytes()));
            (trace.sites.number(Site { name, category: "sample".into(), origin: Vec::new() }), args)
        });
        let thread =
            trace.threads.number(Thread { pid: canonical_id(field("pid")), tid: canonical_id(field("tid")) });
        trace.extent.include(time, time);
        let phase = b'i';
        let scope = Scope::Thread;
        trace.marks.push(Mark {
            time,
            id: 0,
            site,
            thread,
            args,
            link: MarkLink::None,
            phase,
            scope,
            binds_to_enclosing: false,
        });
    }
}
