//! What the export of a task-based run has besides: launch details, dependency flows and utilization.

use std::ops::Range;

use serde::Serialize;

use super::text::{FlowEnd, Text};
use super::threads::{Numbers, Threads};
use crate::Result;
use crate::analysis::events::Dependencies;
use crate::analysis::operations::OperationTree;
use crate::analysis::utilization::{pools, resources};
use crate::state::catalog::Catalog;
use crate::state::part::Label;
use crate::state::tasking::Launch;
use crate::state::{Kind, Part};

/// Marks an event that only redraws what others say, so our reader skips it.
pub const DERIVED: &str = ",\"spanwise_derived\":1";

/// A curve with more steps is averaged into this many. The slices above it show the detail.
const MOST_SAMPLES: usize = 4000;

pub struct Tasking<'a> {
    parts: &'a [Part],
    operations: OperationTree<'a>,
    dependencies: Dependencies,
    catalog: Catalog,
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

    pub fn write_args(&self, part: &Part, launch: Launch, text: &mut Text) {
        let (span, operation) = (launch.span as usize, self.operations.get(launch.operation));
        let kind = part.kind_of(span);
        if launch.operation != 0 {
            text.member("op_id", &launch.operation);
        }
        if !operation.provenance.is_empty() {
            text.member("provenance", &operation.provenance);
        }
        if part.spans.bytes[span] > 0 {
            text.member("bytes", &part.spans.bytes[span]);
        }
        if launch.created != part.spans.start[span] {
            text.member("created_ns", &part.run_time(launch.created))
                .member("ready_ns", &part.run_time(launch.ready));
        }
        if let Some(cause) = (kind != Kind::Meta).then(|| self.dependencies.awaited(&launch)).flatten() {
            let name = cause
                .span
                .map(|span| span.in_parts(self.parts))
                .map_or("(outside the runtime)", |(part, span)| part.name_of(span));
            text.member(
                "awaited",
                &Awaited {
                    name,
                    op_id: Some(cause.operation).filter(|&id| id != 0),
                    triggered_ns: cause.time,
                },
            );
        }
        if kind == Kind::Task {
            operation.parent.inspect(|parent| _ = text.member("parent_op_id", parent));
            let used: Vec<String> = self
                .operations
                .instances(launch.operation)
                .filter_map(|key| self.catalog.instance_label(key))
                .collect();
            if !used.is_empty() {
                text.member("instances", &used);
            }
        }
        if kind == Kind::Instance {
            self.catalog.instance_label(launch.key).inspect(|label| _ = text.member("instance", label));
        }
    }

    /// A flow into each task, copy and partition from what held it up: the event that it awaited, or its creator.
    /// `rows` are launches of one part, and each has an id counted from `first_id`.
    pub fn flows(&self, part: usize, rows: Range<usize>, threads: &[Threads], first_id: u64) -> Vec<u8> {
        let is_shown = |part: &Part, span: usize| {
            part.labels.visibility[part.spans.label[span] as usize] != Label::HIDDEN
        };
        let more =
            ["event", "launch"].map(|kind| format!(",\"cat\":\"{kind}\",\"name\":\"{kind}\"{DERIVED}"));
        let (part, own_threads, mut text) = (&self.parts[part], &threads[part], Text::default());
        for (row, launch) in rows.map(|row| (row, part.launches.row(row))) {
            let (span, created) = (launch.span as usize, part.run_time(launch.created));
            if !matches!(part.kind_of(span), Kind::Task | Kind::Copy | Kind::Partition)
                || !is_shown(part, span)
            {
                continue;
            }
            let (source, time, more) =
                match self.dependencies.awaited(&launch).filter(|cause| cause.time > created) {
                    Some(cause) => (cause.span, cause.time, &more[0]),
                    None => (self.dependencies.creator(&launch), created, &more[1]),
                };
            let Some((source, (source_part, source_span))) =
                source.map(|source| (source, source.in_parts(self.parts)))
            else {
                continue;
            };
            if is_shown(source_part, source_span) {
                let from = FlowEnd::new(source_part, &threads[source.part as usize], source_span, time);
                let to = FlowEnd::new(part, own_threads, span, part.run_time(part.spans.start[span]));
                text.flow(first_id + row as u64, from, to, more.as_bytes());
            }
        }
        text.0
    }

    /// A counter for each class of resource, on each rank and on all.
    pub fn utilization(&self, numbers: &mut Numbers) -> Vec<u8> {
        let resources =
            resources(self.parts, |part, track| part.tracks.class[track] != 0, |label| label.has_row());
        let (mut text, mut pools) = (Text::default(), pools(&resources));
        let is_one_rank =
            pools.iter().all(|pool| pool.rank.is_none() || pool.rank == pools[pools.len() - 1].rank);
        pools.retain(|pool| {
            pool.members.iter().any(|member| member.span_count > 0) && (pool.rank.is_some() || !is_one_rank)
        });
        for of_rank in pools.chunk_by(|a, b| a.rank == b.rank) {
            let (pid, title) = (
                numbers.next_pid(),
                of_rank[0].rank.map_or("all ranks".into(), |rank| format!("rank {rank}")),
            );
            text.begin("M", pid, 0, 0)
                .raw(DERIVED)
                .raw(",\"name\":\"process_name\",\"args\":{\"name\":")
                .string(&format!("{title}: utilization"))
                .raw("}}");
            for pool in of_rank {
                for (time, fraction) in thinned(pool.fractions()) {
                    text.begin("C", pid, 0, time).raw(DERIVED).raw(",\"name\":").string(pool.class);
                    text.raw(format!(",\"args\":{{\"utilization\":{fraction:.4}}}}}"));
                }
            }
        }
        text.0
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
        let area: f64 = run.windows(2).map(|pair| (pair[1].0 - pair[0].0) as f64 * pair[0].1).sum();
        (run[0].0, area / (run[run.len() - 1].0 - run[0].0) as f64)
    });
    means.chain(steps.last().copied()).collect()
}
