//! The dependencies of a log that is kept apart from the timings.

use rustc_hash::FxHashMap;

use crate::analysis::path::moments::Handle;
use crate::analysis::path::result::Reason;
use crate::analysis::path::wiring::{Dependency, Wiring};
use crate::link::tasks::EventGraph;
use crate::state::tasking::SpyLinkKind;
use crate::state::{EventKey, SpanRef};

/// A task, and the moment at which it became ready.
pub struct ReadyTask {
    pub span: SpanRef,
    pub ready: Handle,
}

/// `tasks` are by operation.
pub fn add_spy_links(wiring: &mut Wiring, events: &EventGraph, tasks: &FxHashMap<u64, ReadyTask>) {
    let dependency = Dependency::new(Reason::Runtime);
    let mut junctions = FxHashMap::default();
    let mut event = |wiring: &mut Wiring, key: u64| {
        *junctions.entry(key).or_insert_with(|| {
            // A copy's finish event has the same id in both logs.
            let junction = wiring.junction();
            let ends = events.owner(EventKey::of(key)).and_then(|span| wiring.end_of(span));
            wiring.link(ends, junction, dependency);
            junction
        })
    };
    for link in wiring.lanes.parts.iter().flat_map(|part| part.tasking.spy_links.rows()) {
        let (from, to) = match link.kind {
            SpyLinkKind::EventToEvent => (Some(event(wiring, link.from)), Some(event(wiring, link.to))),
            SpyLinkKind::EventToOperation => {
                (Some(event(wiring, link.from)), tasks.get(&link.to).map(|task| task.ready))
            }
            SpyLinkKind::OperationToEvent => (
                tasks.get(&link.from).and_then(|task| wiring.end_of(task.span)),
                Some(event(wiring, link.to)),
            ),
            SpyLinkKind::ParentToChild => continue,
        };
        wiring.link(from, to, dependency);
    }
}
