//! A loaded part, with what its tables need beyond the stored columns. Each such thing is worked out on first use.

use std::sync::{Arc, OnceLock};

use super::tasks::{self, Tasks};
use crate::analysis::exclusive::ExclusiveTime;
use crate::state::waves::UNPLACED;
use crate::state::{Part, State};
use crate::{Result, json};

/// An id tells its part, so that none has to be loaded to number or find a row of another.
pub fn id_of(part: usize, row: usize) -> i64 {
    (part as i64) << 32 | row as i64
}

pub fn part_of(id: i64) -> i64 {
    id >> 32
}

/// A run whose tables are being read.
pub struct Source {
    pub state: State,
    /// By part.
    tasks: OnceLock<Result<Vec<Tasks>>>,
}

pub struct View {
    pub part: Part,
    /// The part's position in the run.
    pub number: usize,
    pub source: Arc<Source>,
    exclusive: OnceLock<Vec<i64>>,
    depths: OnceLock<Vec<u32>>,
    track_names: OnceLock<Vec<String>>,
    launch_rows: OnceLock<Vec<Option<u32>>>,
    idle: OnceLock<Vec<u64>>,
}

impl Source {
    pub fn new(state: &State) -> Arc<Source> {
        Arc::new(Source { state: state.clone(), tasks: OnceLock::new() })
    }

    pub fn view(self: &Arc<Self>, number: usize) -> Result<View> {
        let (exclusive, depths, track_names, launch_rows, idle) = Default::default();
        let part = self.state.part(number)?;
        let source = self.clone();
        Ok(View { part, number, source, exclusive, depths, track_names, launch_rows, idle })
    }
}

impl View {
    pub fn id(&self, row: usize) -> i64 {
        id_of(self.number, row)
    }

    pub fn rank_of_span(&self, span: u32) -> i64 {
        self.part.rank_of(self.part.tracks.containing(span as usize)).into()
    }

    pub fn rank_of_process(&self, process: u32) -> i64 {
        self.part.header.processes.get(process as usize).and_then(|process| process.rank).unwrap_or(0).into()
    }

    pub fn exclusive(&self, span: usize) -> i64 {
        self.exclusive.get_or_init(|| {
            let mut all = Vec::with_capacity(self.part.spans.len());
            let mut exclusive = ExclusiveTime::default();
            (0..self.part.tracks.len()).for_each(|track| all.extend(exclusive.of_track(&self.part, track)));
            all
        })[span]
    }

    pub fn depth(&self, span: usize) -> u32 {
        self.depths.get_or_init(|| {
            let mut depths = vec![0; self.part.spans.len()];
            for span in 0..depths.len() {
                depths[span] = self.part.spans.parent(span).map_or(0, |parent| depths[parent] + 1);
            }
            depths
        })[span]
    }

    pub fn track_name(&self, track: usize) -> &str {
        let names = || (0..self.part.tracks.len()).map(|track| self.part.track_name(track)).collect();
        &self.track_names.get_or_init(names)[track]
    }

    pub fn idle_before(&self, instruction: usize) -> u64 {
        self.idle.get_or_init(|| {
            let codes = &self.part.instructions.code;
            let mut idle = vec![0; codes.len()];
            let mut placed = (0..codes.len()).filter(|&row| codes[row] != UNPLACED);
            for wave in 0..self.part.waves.len() {
                self.part.for_each_instruction(wave, |_, cycles| {
                    placed.next().into_iter().for_each(|row| idle[row] = cycles)
                });
            }
            idle
        })[instruction]
    }

    /// Follows a task-based run's references between parts, which loads them all once. That uses the thread
    /// pool, so the first call must not come from one of several jobs that all make it.
    pub fn join_tasks(&self) -> Result<()> {
        if self.part.launches.is_empty() {
            return Ok(());
        }
        let joined = self.source.tasks.get_or_init(|| Ok(tasks::join(&self.source.state.all_parts()?)));
        joined.as_ref().map(drop).map_err(Clone::clone)
    }

    /// Empty until they have been joined.
    pub(super) fn tasks(&self) -> &Tasks {
        match self.source.tasks.get() {
            Some(Ok(tasks)) => &tasks[self.number],
            _ => &tasks::NONE,
        }
    }

    /// Appends a row's args as one JSON object.
    pub fn write_args(&self, records: [&[u8]; 2], span: Option<usize>, out: &mut Vec<u8>) -> Result<()> {
        out.push(b'{');
        json::write_members(&records, out);
        if let Some(span) = span.filter(|_| !self.part.launches.is_empty())
            && let Some(launch) = self.launch_rows.get_or_init(|| self.part.launch_rows())[span]
        {
            self.join_tasks()?;
            self.tasks().write_members(&self.part, launch as usize, out)?;
        }
        out.pop_if(|last| *last == b',');
        out.push(b'}');
        Ok(())
    }
}
