//! What the export of a task-based run has besides: launch details, dependency flows and utilization.

use rayon::prelude::*;
use serde::Serialize;

use super::{Flow, write_member};
use crate::Result;
use crate::analysis::utilization::{Pool, area, pools, resources};
use crate::link::tasks::{Dependencies, OperationTree};
use crate::state::tasking::Launch;
use crate::state::tasking::catalog::Catalog;
use crate::state::{EdgeKind, EventKey, IdRange, Kind, Part, PartId, SpanRef};

/// A curve with more steps is averaged into this many. The slices above it show the detail.
const MOST_SAMPLES: usize = 4000;

pub struct Tasking<'a> {
    parts: &'a [Part],
    operations: OperationTree<'a>,
    dependencies: Dependencies,
    catalog: Catalog,
}

/// How much of a class of resource is in use, from each time on.
pub struct Curve {
    pub class: String,
    pub steps: Vec<(i64, f64)>,
}

/// What an event came down to.
#[derive(Serialize)]
struct Awaited<'a> {
    name: &'a str,
    op_id: Option<u64>,
    triggered_ns: i64,
}

impl<'a> Tasking<'a> {
    pub fn of(parts: &'a [Part]) -> Result<Self> {
        let (operations, dependencies) = rayon::join(|| OperationTree::of(parts), || Dependencies::of(parts));
        Ok(Tasking { parts, operations, dependencies, catalog: Catalog::of(parts)? })
    }

    /// One into each task, copy and partition from what held it up: the event that it awaited, or its creator.
    pub(super) fn flows(&self) -> Vec<Flow> {
        let of_part = |id: PartId| {
            let launches = (0..self.parts[id].tasking.launches.len()).into_par_iter();
            launches.filter_map(|row| self.flow_into(id, row)).collect::<Vec<_>>()
        };
        IdRange::below(self.parts.len()).flat_map(of_part).collect()
    }

    fn flow_into(&self, id: PartId, launch_row: usize) -> Option<Flow> {
        let part = &self.parts[id];
        let launch = part.tasking.launches.row(launch_row);
        let created = part.run_time(launch.created);
        if !matches!(part.kind_of(launch.span), Kind::Task | Kind::Copy | Kind::Partition) {
            return None;
        }
        let (from, leaves, kind) =
            match self.dependencies.awaited(&launch).filter(|cause| cause.time > created) {
                Some(cause) => (cause.span?, cause.time, EdgeKind::Event),
                None => (self.dependencies.creator(&launch)?, created, EdgeKind::Launch),
            };
        let to = SpanRef::new(id, launch.span);
        let arrives = part.run_time(part.spans.start[launch.span]);
        Flow { from, leaves, to, arrives, kind, is_inferred: false }.fitted(&self.parts[from.part], part)
    }

    /// Appends JSON members, each with a comma after it.
    pub(super) fn write_args(&self, part: &Part, launch: Launch, out: &mut Vec<u8>) {
        let span = launch.span;
        let operation = self.operations.get(launch.operation);
        let kind = part.kind_of(span);
        if let Some(id) = launch.known_operation() {
            write_member("op_id", &id, out);
        }
        if !operation.provenance.is_empty() {
            write_member("provenance", &operation.provenance, out);
        }
        if part.spans.bytes[span] > 0 {
            write_member("bytes", &part.spans.bytes[span], out);
        }
        if launch.created != part.spans.start[span] {
            write_member("created_ns", &part.run_time(launch.created), out);
            write_member("ready_ns", &part.run_time(launch.ready), out);
        }
        if kind != Kind::Meta
            && let Some(cause) = self.dependencies.awaited(&launch)
        {
            let name = cause
                .span
                .map(|span| span.in_parts(self.parts))
                .map_or("(outside the runtime)", |(part, span)| part.name_of(span));
            let op_id = cause.operation.get();
            write_member("awaited", &Awaited { name, op_id, triggered_ns: cause.time }, out);
        }
        if kind == Kind::Task {
            if let Some(parent) = operation.parent {
                write_member("parent_op_id", &parent, out);
            }
            let used: Vec<String> = self
                .operations
                .instances(launch.operation)
                .filter_map(|key| self.catalog.instance_label(key))
                .collect();
            if !used.is_empty() {
                write_member("instances", &used, out);
            }
        }
        if kind == Kind::Instance
            && let Some(label) = launch.key.get().and_then(|EventKey(key)| self.catalog.instance_label(key))
        {
            write_member("instance", &label, out);
        }
    }

    /// A title and curves for each rank, and for all.
    pub fn utilization(&self) -> Vec<(String, Vec<Curve>)> {
        let resources =
            resources(self.parts, |part, track| part.tracks.is_resource(track), |label| label.has_row());
        let mut pools = pools(&resources);
        let is_one_rank =
            pools.iter().all(|pool| pool.rank.is_none() || pool.rank == pools[pools.len() - 1].rank);
        pools.retain(|pool| {
            pool.members.iter().any(|member| member.span_count > 0) && (pool.rank.is_some() || !is_one_rank)
        });
        let curve = |pool: &Pool| Curve { class: pool.class.into(), steps: thinned(pool.fractions()) };
        let titled = pools.chunk_by(|a, b| a.rank == b.rank).map(|of_rank| {
            let ranks = of_rank[0].rank.map_or("all ranks".into(), |rank| format!("rank {rank}"));
            (format!("{ranks}: utilization"), of_rank.iter().map(curve).collect())
        });
        titled.collect()
    }
}

/// Runs of steps are replaced by their mean over time.
fn thinned(steps: Vec<(i64, f64)>) -> Vec<(i64, f64)> {
    if steps.len() <= MOST_SAMPLES {
        return steps;
    }
    let stride = steps.len().div_ceil(MOST_SAMPLES);
    let means = (0..steps.len() - 1).step_by(stride).map(|first| {
        let run = &steps[first..steps.len().min(first + stride + 1)];
        let (start, _) = run[0];
        let (end, _) = run[run.len() - 1];
        (start, area(run) / (end - start) as f64)
    });
    means.chain(steps.last().copied()).collect()
}
