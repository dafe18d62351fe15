//! What an exported timeline shows, whichever format it is written in.

mod flows;
pub mod origins;
mod slices;
mod tasking;
mod threads;
mod value;

use std::ops::Range;

use rayon::prelude::*;

pub use self::flows::{Flow, Flows, JoiningFlows, exact_times};
pub use self::slices::{Details, Slices, title};
pub use self::tasking::Tasking;
pub use self::threads::{FIRST_TID, Numbers, Place, Threads, group_title};
pub use self::value::Value;
use crate::Result;
use crate::analysis::path::CriticalPath;
use crate::link::{State, crossings};
use crate::state::{Part, PartId, SavedWindow};

/// Rows are formatted this many at a time, which bounds memory.
pub const BATCH: usize = 1 << 13;

pub const PATH_TITLE: &str = "critical path";
pub const PATH_CATEGORY: &str = "critical_path";

/// A run in which nothing lies before zero, since Perfetto would drop it.
pub struct Scene<'a> {
    state: &'a State,
    /// What was added to all times.
    pub shift: i64,
    /// How many spans of work are hidden, or were left out earlier.
    pub removed_spans: u64,
    /// In run time.
    pub saved_window: Option<SavedWindow>,
    /// A task's story is spread over all parts, so a run with tasks has them all here. Others have none.
    pub task_parts: Vec<Part>,
}

/// A stretch of the critical path.
pub struct PathSlice<'a> {
    pub start: i64,
    pub end: i64,
    pub name: &'a str,
    /// A JSON object.
    pub args: Vec<u8>,
}

impl<'a> Scene<'a> {
    pub fn of(state: &'a State) -> Result<Self> {
        let mut scene =
            Scene { state, shift: 0, removed_spans: 0, saved_window: None, task_parts: Vec::new() };
        let mut has_tasks = false;
        let mut windows = Vec::new();
        for part in state.parts() {
            let part = part?;
            scene.shift = part.first_start().unwrap_or(0).saturating_neg().max(scene.shift);
            scene.removed_spans += part.header.removed_spans + part.hidden_work_count();
            if !part.spans.is_empty() {
                windows.push(part.header.saved_window.as_ref().map(|window| window.moved(part.offset)));
            }
            has_tasks |= part.tracks.ids().any(|track| part.tracks.is_resource(track));
        }
        scene.saved_window = SavedWindow::common(windows);
        if has_tasks {
            scene.task_parts = state.all_parts()?.into_iter().map(|part| scene.shifted(part)).collect();
        }
        Ok(scene)
    }

    fn shifted(&self, part: Part) -> Part {
        Part { offset: part.offset.saturating_add(self.shift), ..part }
    }

    /// Each part with its id, loaded when it is reached.
    pub fn parts(&self) -> impl Iterator<Item = Result<(PartId, Part)>> {
        self.state.part_ids().map(|id| match self.task_parts.get(id.index()) {
            Some(part) => Ok((id, part.clone())),
            None => Ok((id, self.shifted(self.state.part(id)?))),
        })
    }

    pub fn joining_flows(&self, tasking: &Tasking) -> Result<JoiningFlows> {
        Ok(JoiningFlows::new(tasking, crossings(self.state)?, self.shift, self.state.part_count()))
    }

    /// The slices of each track that a critical path needs.
    pub fn paths(
        &self,
        path: Option<&'a CriticalPath>,
    ) -> impl Iterator<Item = impl Iterator<Item = PathSlice<'a>>> {
        let shift = self.shift;
        path.into_iter().flat_map(|path| [path].into_iter().chain(&path.others)).map(move |path| {
            path.steps.iter().map(move |step| {
                let [start, end] = [step.start_ns, step.end_ns].map(|time| time.saturating_add(shift).max(0));
                let mut args = b"{".to_vec();
                write_member("reason", &step.reason, &mut args);
                write_member("inferred", &step.is_inferred, &mut args);
                if let Some(track) = path.track_of(step) {
                    write_member("rank", &track.rank, &mut args);
                    write_member("track", &track.name, &mut args);
                }
                close_object(&mut args);
                PathSlice { start, end, name: &path.names[step.name()].name, args }
            })
        })
    }
}

/// Appends a member of a JSON object, with a comma after it.
pub fn write_member(key: &str, value: &impl serde::Serialize, out: &mut Vec<u8>) {
    crate::json::write_string(key, out);
    out.push(b':');
    serde_json::to_writer(&mut *out, value).expect("plain values can be written to a vector");
    out.push(b',');
}

pub fn close_object(out: &mut Vec<u8>) {
    crate::json::close(b'}', out);
}

/// Formats `rows` in parallel, and delivers the batches in order.
pub fn in_batches(
    rows: usize,
    format: impl Fn(Range<usize>) -> Result<Vec<u8>> + Sync,
    mut deliver: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let starts = Vec::from_iter((0..rows).step_by(BATCH));
    let mut ready = Vec::new();
    // Each wave is delivered while the next is formatted. The empty one at the end delivers the last.
    for wave in starts.chunks(2 * rayon::current_num_threads()).chain([&[][..]]) {
        let batches: Vec<Result<Vec<u8>>> = std::mem::take(&mut ready);
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| {
                ready = wave.par_iter().map(|&start| format(start..rows.min(start + BATCH))).collect()
            });
            batches.into_iter().try_for_each(|batch| deliver(&batch?))
        })?;
    }
    Ok(())
}
