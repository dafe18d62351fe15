//! What the export of a task-based run has besides: launch details, dependency flows and utilization.

use rayon::prelude::*;
use serde::Serialize;

use super::{Flow, write_member};
use crate::Result;
use crate::analysis::events::{Dependencies, SpanRef};
use crate::analysis::operations::OperationTree;
use crate::analysis::utilization::{Pool, pools, resources};
use crate::state::catalog::Catalog;
use crate::state::tasking::Launch;
use crate::state::{EdgeKind, Kind, Part};

/// A curve with more steps is averaged into this many. The slices above it show the detail.
const MOST_SAMPLES: usize = 4000;

pub struct Tasking<'a> {
    parts: &'a [Part],
    operations: OperationTree<'a>,
    dependencies: Dependencies,
    catalog: Catalog,
    /// One into each task, copy and partition from what held it up: the event that it awaited, or its creator.
    pub flows: Vec<Flow>,
    /// By part: each span at an end of a flow, with that flow's position.
    pub(super) flow_ends: Vec<Vec<(u32, u32)>>,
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
        let of_part = |number: usize| {
            let launches = (0..parts[number].launches.len()).into_par_iter();
            launches.filter_map(|row| flow_into(parts, &dependencies, number, row)).collect::<Vec<_>>()
        };
        let flows: Vec<Flow> = (0..parts.len()).flat_map(of_part).collect();
        let mut flow_ends = vec![Vec::new(); parts.len()];
        for (position, flow) in (0..).zip(&flows) {
            [flow.from, flow.to]
                .iter()
                .for_each(|end| flow_ends[end.part as usize].push((end.span, position)));
        }
        Ok(Tasking { parts, operations, dependencies, catalog: Catalog::of(parts)?, flows, flow_ends })
    }

    /// Appends JSON members, each with a comma after it.
    pub(super) fn write_args(&self, part: &Part, launch: Launch, out: &mut Vec<u8>) {
        let span = launch.span as usize;
        let operation = self.operations.get(launch.operation);
        let kind = part.kind_of(span);
        if launch.operation != 0 {
            write_member("op_id", &launch.operation, out);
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
        if let Some(cause) = (kind != Kind::Meta).then(|| self.dependencies.awaited(&launch)).flatten() {
            let name = cause
                .span
                .map(|span| span.in_parts(self.parts))
                .map_or("(outside the runtime)", |(part, span)| part.name_of(span));
            let op_id = Some(cause.operation).filter(|&id| id != 0);
            write_member("awaited", &Awaited { name, op_id, triggered_ns: cause.time }, out);
        }
        if kind == Kind::Task {
            operation.parent.inspect(|parent| write_member("parent_op_id", parent, out));
            let used: Vec<String> = self
                .operations
                .instances(launch.operation)
                .filter_map(|key| self.catalog.instance_label(key))
                .collect();
            if !used.is_empty() {
                write_member("instances", &used, out);
            }
        }
        if kind == Kind::Instance {
            self.catalog.instance_label(launch.key).inspect(|label| write_member("instance", label, out));
        }
    }

    /// A title and curves for each rank, and for all.
    pub fn utilization(&self) -> Vec<(String, Vec<Curve>)> {
        let resources =
            resources(self.parts, |part, track| part.tracks.class[track] != 0, |label| label.has_row());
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

/// For one launch of the part that has this `number`.
fn flow_into(parts: &[Part], dependencies: &Dependencies, number: usize, row: usize) -> Option<Flow> {
    let part = &parts[number];
    let launch = parts[number].launches.row(row);
    let span = launch.span as usize;
    let created = part.run_time(launch.created);
    if !matches!(part.kind_of(span), Kind::Task | Kind::Copy | Kind::Partition) {
        return None;
    }
    let (from, leaves, kind) = match dependencies.awaited(&launch).filter(|cause| cause.time > created) {
        Some(cause) => (cause.span?, cause.time, EdgeKind::Event),
        None => (dependencies.creator(&launch)?, created, EdgeKind::Launch),
    };
    let to = SpanRef::new(number, span);
    let arrives = part.run_time(part.spans.start[span]);
    Flow { from, leaves, to, arrives, kind }.fitted([from.in_parts(parts).0, part])
}

/// Runs of steps are replaced by their mean over time.
fn thinned(steps: Vec<(i64, f64)>) -> Vec<(i64, f64)> {
    if steps.len() <= MOST_SAMPLES {
        return steps;
    }
    let stride = steps.len().div_ceil(MOST_SAMPLES);
    let means = (0..steps.len() - 1).step_by(stride).map(|first| {
        let run = &steps[first..steps.len().min(first + stride + 1)];
        let area: f64 = run.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64 * pair[0].1).sum();
        (run[0].0, area / (run[run.len() - 1].0 - run[0].0) as f64)
    });
    means.chain(steps.last().copied()).collect()
}
