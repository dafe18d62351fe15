//! A loaded part, with what its tables need beyond the stored columns. Each such thing is worked out on first use.

use std::sync::{Arc, OnceLock};

use super::joined::{self, JoinedEdge, Tasks, id_of};
use super::members::Members;
use crate::analysis::exclusive::ExclusiveTime;
use crate::link::State;
use crate::state::ids::Id;
use crate::state::tables::Edge;
use crate::state::tasking::LaunchIndex;
use crate::state::thread_trace::InstructionId;
use crate::state::{IdVec, Part, PartId, ProcessId, SpanId, TrackId};
use crate::{Result, json};

/// A run whose tables are being read.
pub struct Source {
    pub state: State,
    tasks: OnceLock<Result<IdVec<PartId, Tasks>>>,
    edges_between_ranks: OnceLock<Result<IdVec<PartId, Vec<JoinedEdge>>>>,
}

pub struct View {
    pub part: Part,
    pub part_id: PartId,
    pub source: Arc<Source>,
    /// Those that `load_members` was asked for.
    pub members: Vec<Members>,
    exclusive: OnceLock<IdVec<SpanId, i64>>,
    depths: OnceLock<IdVec<SpanId, u32>>,
    track_names: OnceLock<IdVec<TrackId, String>>,
    launches: OnceLock<LaunchIndex>,
    idle: OnceLock<IdVec<InstructionId, u64>>,
}

impl Source {
    pub fn new(state: &State) -> Arc<Source> {
        Arc::new(Source {
            state: state.clone(),
            tasks: OnceLock::new(),
            edges_between_ranks: OnceLock::new(),
        })
    }

    pub fn view(self: &Arc<Self>, part_id: PartId) -> Result<View> {
        let (exclusive, depths, track_names, launches, idle) = Default::default();
        let part = self.state.part(part_id)?;
        Ok(View {
            part,
            part_id,
            source: self.clone(),
            members: Vec::new(),
            exclusive,
            depths,
            track_names,
            launches,
            idle,
        })
    }
}

impl View {
    pub fn load_members(&mut self, expressions: &[String]) -> Result<()> {
        for expression in expressions {
            self.join_tasks()?;
            let members = Members::of(&self.part, expression, |span, args, out| {
                self.write_args(
                    self.part.spans.records(span).map(|record| args.record(record)),
                    Some(span),
                    out,
                )
            })?;
            self.members.push(members);
        }
        Ok(())
    }

    pub fn id(&self, row: impl Id) -> i64 {
        id_of(self.part_id, row.position())
    }

    pub fn rank_of_process(&self, process: ProcessId) -> i64 {
        self.part.header.processes.get(process).and_then(|process| process.rank).unwrap_or(0).into()
    }

    pub fn exclusive(&self, span: SpanId) -> i64 {
        self.exclusive.get_or_init(|| {
            let mut all = Vec::with_capacity(self.part.spans.len());
            let mut exclusive = ExclusiveTime::default();
            for track in self.part.tracks.ids() {
                all.extend(exclusive.of_track(&self.part, track));
            }
            all.into()
        })[span]
    }

    pub fn depth(&self, span: SpanId) -> u32 {
        self.depths.get_or_init(|| {
            let mut depths = IdVec::zeroed(self.part.spans.len());
            for span in self.part.spans.ids() {
                depths[span] = self.part.spans.parent(span).map_or(0, |parent| depths[parent] + 1);
            }
            depths
        })[span]
    }

    pub fn track_name(&self, track: TrackId) -> &str {
        let names = || self.part.tracks.ids().map(|track| self.part.track_name(track)).collect();
        &self.track_names.get_or_init(names)[track]
    }

    pub fn idle_before(&self, instruction: InstructionId) -> u64 {
        self.idle.get_or_init(|| {
            let trace = &self.part.thread_trace;
            let mut idle = IdVec::zeroed(trace.instructions.len());
            for wave in trace.waves.ids() {
                trace.for_each_instruction(wave, |execution| idle[execution.id] = execution.idle);
            }
            idle
        })[instruction]
    }

    /// Follows a task-based run's references between parts, which loads them all once. That uses the thread
    /// pool, so the first call must not come from one of several jobs that all make it.
    pub fn join_tasks(&self) -> Result<()> {
        if !self.part.tasking.has_tasks() {
            return Ok(());
        }
        let joined = self.source.tasks.get_or_init(|| Ok(joined::tasks(&self.source.state.all_parts()?)));
        joined.as_ref().map(drop).map_err(Clone::clone)
    }

    /// The same, and finds the edges between ranks.
    pub fn join_edges(&self) -> Result<()> {
        let joined =
            self.source.edges_between_ranks.get_or_init(|| joined::edges_between_ranks(&self.source.state));
        joined.as_ref().map_err(Clone::clone)?;
        self.join_tasks()
    }

    /// `None` until they have been joined.
    pub(super) fn tasks(&self) -> Option<&Tasks> {
        Some(&self.source.tasks.get()?.as_ref().ok()?[self.part_id])
    }

    /// Those into the part, which follow its own.
    pub(super) fn joined_edges(&self) -> [&[JoinedEdge]; 2] {
        let between_ranks = self.source.edges_between_ranks.get().and_then(|joined| joined.as_ref().ok());
        [
            self.tasks().map_or(&[], |tasks| &tasks.edges),
            between_ranks.map_or(&[], |edges| &edges[self.part_id]),
        ]
    }

    pub(super) fn edge(&self, row: usize) -> JoinedEdge {
        let Some(joined) = row.checked_sub(self.part.edges.len()) else {
            let edge = self.part.edges.row(row);
            let [leaves, arrives] = [edge.leaves, edge.arrives].map(|time| self.part.run_time(time));
            return JoinedEdge { from_part: self.part_id, edge: Edge { leaves, arrives, ..edge } };
        };
        let [of_tasks, between_ranks] = self.joined_edges();
        if joined < of_tasks.len() { of_tasks[joined] } else { between_ranks[joined - of_tasks.len()] }
    }

    /// Appends a row's args as one JSON object.
    pub fn write_args(&self, records: [&[u8]; 2], span: Option<SpanId>, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        json::write_members(&records, out);
        let launches = self.launches.get_or_init(|| LaunchIndex::of(&self.part.tasking));
        if let Some(launch) = span.and_then(|span| launches.row(span)) {
            self.join_tasks()?;
            if let Some(tasks) = self.tasks() {
                tasks.write_members(&self.part, launch, out)?;
            }
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
        Ok(())
    }
}
