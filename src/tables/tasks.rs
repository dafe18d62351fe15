//! What the tables say of a task-based run that no one part knows: who launched and awaited whom.

use std::io::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::id_of;
use super::spans::is_visible;
use crate::analysis::events::{Dependencies, SpanRef};
use crate::analysis::operations::OperationTree;
use crate::json::write_string;
use crate::state::part::Edge;
use crate::state::{EdgeKind, Part};

/// Of one part.
pub struct Tasks {
    /// Edges into its spans, each with the part that it comes from. Both times are on this part's clock.
    pub edges: Vec<(usize, Edge)>,
    /// By wait: the id of the span that ended it.
    pub awaited: Vec<Option<i64>>,
    /// By launch: its operation's parent and provenance.
    operations: Vec<(Option<u64>, Arc<str>)>,
}

pub static NONE: Tasks = Tasks { edges: Vec::new(), awaited: Vec::new(), operations: Vec::new() };

pub fn join(parts: &[Part]) -> Vec<Tasks> {
    let (tree, dependencies) = rayon::join(|| OperationTree::of(parts), || Dependencies::of(parts));
    let mut provenances = FxHashMap::<&str, Arc<str>>::default();
    let of_part = |part: &Part| {
        let describe = |&id: &u64| {
            let operation = tree.get(id);
            let provenance =
                provenances.entry(operation.provenance).or_insert_with(|| operation.provenance.into());
            (operation.parent, provenance.clone())
        };
        let awaited = |&event: &u64| {
            let SpanRef { part, span } = dependencies.cause_of(event)?.span?;
            Some(id_of(part as usize, span as usize))
        };
        Tasks {
            edges: edges_into(part, parts, &dependencies),
            awaited: part.waits.event.iter().map(awaited).collect(),
            operations: part.launches.operation.iter().map(describe).collect(),
        }
    };
    parts.iter().map(of_part).collect()
}

fn edges_into(part: &Part, parts: &[Part], dependencies: &Dependencies) -> Vec<(usize, Edge)> {
    let mut edges = Vec::new();
    for launch in part.launches.rows().filter(|launch| is_visible(part, launch.span)) {
        let launched =
            dependencies.creator(&launch).map(|creator| (EdgeKind::Launch, creator, launch.created));
        let awaited = dependencies
            .awaited(&launch)
            .and_then(|cause| Some((EdgeKind::Event, cause.span?, part.local_time(cause.time))));
        for (kind, source, leaves) in launched.into_iter().chain(awaited) {
            if is_visible(&parts[source.part as usize], source.span) {
                let from = source.span;
                let to = launch.span;
                let arrives = part.spans.start[launch.span as usize];
                edges.push((
                    source.part as usize,
                    Edge { from, to, leaves, arrives, kind: kind as u8, ..Edge::default() },
                ));
            }
        }
    }
    edges
}

impl Tasks {
    /// Appends what a launch adds to its span's args, each member followed by a comma.
    pub fn write_members(&self, part: &Part, launch: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let (parent, provenance) = &self.operations[launch];
        let launch = part.launches.row(launch);
        if launch.operation != 0 {
            write!(out, r#""op_id":{},"#, launch.operation)?;
            parent.iter().try_for_each(|parent| write!(out, r#""parent_op_id":{parent},"#))?;
        }
        if !provenance.is_empty() {
            out.extend(br#""provenance":"#);
            write_string(provenance, out);
            out.push(b',');
        }
        let [created, ready] = [launch.created, launch.ready].map(|time| part.run_time(time));
        write!(out, r#""created_ns":{created},"ready_ns":{ready},"#)
    }
}
