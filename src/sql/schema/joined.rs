//! What the tables say of a run that no one part knows: the edges between its ranks, and who launched and awaited
//! each task.

use std::io::{self, Write};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::json::write_string;
use crate::link::tasks::{Dependencies, OperationTree};
use crate::link::{State, crossings};
use crate::state::tables::Edge;
use crate::state::{EdgeKind, IdVec, Part, PartId, SpanRef, numbered};

/// An id tells its part, so that none has to be loaded to number or find a row of another.
pub fn id_of(part: PartId, row: usize) -> i64 {
    i64::from(part.number()) << 32 | row as i64
}

pub fn part_of(id: i64) -> i64 {
    id >> 32
}

/// An edge that may come from another part. Its times are in run time.
#[derive(Clone, Copy)]
pub struct JoinedEdge {
    pub from_part: PartId,
    pub edge: Edge,
}

/// Of one part.
#[derive(Default)]
pub struct Tasks {
    /// Those into its spans.
    pub edges: Vec<JoinedEdge>,
    /// By wait: the span that ended it.
    pub awaited: Vec<Option<SpanRef>>,
    /// By launch.
    origins: Vec<Origin>,
}

/// Of an operation.
struct Origin {
    parent: Option<u64>,
    provenance: Arc<str>,
}

/// The edges from other ranks, by the part that they lead into.
pub fn edges_between_ranks(state: &State) -> Result<IdVec<PartId, Vec<JoinedEdge>>> {
    let mut by_part = IdVec::filled(Vec::new(), state.part_count());
    for crossing in crossings(state)? {
        let edge = Edge {
            from: crossing.from.span.span,
            to: crossing.to.span.span,
            leaves: crossing.from.time,
            arrives: crossing.to.time,
            kind: crossing.kind,
            inferred: crossing.is_inferred,
            ..Edge::default()
        };
        by_part[crossing.to.span.part].push(JoinedEdge { from_part: crossing.from.span.part, edge });
    }
    Ok(by_part)
}

pub fn tasks(parts: &[Part]) -> IdVec<PartId, Tasks> {
    let (tree, dependencies) = rayon::join(|| OperationTree::of(parts), || Dependencies::of(parts));
    let mut provenances = FxHashMap::<&str, Arc<str>>::default();
    let of_part = |(_, part): (PartId, &Part)| {
        let origin = |&id: &u64| {
            let operation = tree.get(id);
            let provenance =
                provenances.entry(operation.provenance).or_insert_with(|| operation.provenance.into());
            Origin { parent: operation.parent, provenance: provenance.clone() }
        };
        Tasks {
            edges: edges_into(part, parts, &dependencies),
            awaited: part.waits.event.iter().map(|&event| dependencies.cause_of(event)?.span).collect(),
            origins: part.tasking.launches.operation.iter().map(origin).collect(),
        }
    };
    numbered(parts).map(of_part).collect()
}

fn edges_into(part: &Part, parts: &[Part], dependencies: &Dependencies) -> Vec<JoinedEdge> {
    let mut edges = Vec::new();
    for launch in part.tasking.launches.rows().filter(|launch| part.is_shown(launch.span)) {
        let created = part.run_time(launch.created);
        let launched = dependencies.creator(&launch).map(|creator| (EdgeKind::Launch, creator, created));
        let awaited =
            dependencies.awaited(&launch).and_then(|cause| Some((EdgeKind::Event, cause.span?, cause.time)));
        for (kind, source, leaves) in launched.into_iter().chain(awaited) {
            if parts[source.part].is_shown(source.span) {
                let [arrives, _] = part.times(launch.span);
                let edge =
                    Edge { from: source.span, to: launch.span, leaves, arrives, kind, ..Edge::default() };
                edges.push(JoinedEdge { from_part: source.part, edge });
            }
        }
    }
    edges
}

impl Tasks {
    /// Appends what a launch adds to its span's args, each member followed by a comma.
    pub fn write_members(&self, part: &Part, launch: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let Origin { parent, provenance } = &self.origins[launch];
        let launch = part.tasking.launches.row(launch);
        if let Some(operation) = launch.known_operation() {
            write!(out, r#""op_id":{operation},"#)?;
            if let Some(parent) = parent {
                write!(out, r#""parent_op_id":{parent},"#)?;
            }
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
