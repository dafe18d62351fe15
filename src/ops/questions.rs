//! The questions whose answers are plain data, and can be kept in the cache.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::level::Level;
use crate::Result;
use crate::analysis::bound::Bounds;
use crate::analysis::diff::{Sample, Sampling};
use crate::analysis::messages::{self, LatencyLimit};
use crate::analysis::operators::{self, GivenPeaks};
use crate::analysis::path::{self, CriticalPath};
use crate::analysis::places::{modules, sources};
use crate::analysis::stack::Stack;
use crate::analysis::thread_trace::Profile;
use crate::analysis::{explain, info, memory, ranks, summary, utilization};
use crate::link::{Links, State};
use crate::state::Note;

/// Its name and its fields are its key in the cache, so the answer may depend on nothing else but the run and focus.
pub trait Question: Serialize {
    const NAME: &'static str;
    /// What people are told while it is worked out.
    const TASK: &'static str;
    type Answer: Serialize + DeserializeOwned;

    fn answer(&self, state: &State) -> Result<Self::Answer>;

    /// False for one that would take longer to write and read back than to work out.
    fn is_worth_keeping(_: &Self::Answer) -> bool {
        true
    }
}

/// Beyond this many rows or steps, JSON is slower to write and to read back than the answer is to work out again.
const MOST_ITEMS_KEPT: usize = 100_000;
/// A stack is spelt out with all its callers, and counts as a row for each so many bytes.
const ROW_BYTES: usize = 400;

fn are_few<'a>(stacks_of_rows: impl Iterator<Item = &'a Option<Stack>>) -> bool {
    let rows = stacks_of_rows.map(|stack| 1 + stack.as_ref().map_or(0, Stack::text_len) / ROW_BYTES);
    rows.sum::<usize>() <= MOST_ITEMS_KEPT
}

impl Question for summary::Options {
    const NAME: &'static str = "summary";
    const TASK: &'static str = "summarizing";
    type Answer = summary::Summary;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        summary::summarize(state, self)
    }

    fn is_worth_keeping(summary: &summary::Summary) -> bool {
        are_few(summary.rows.iter().map(|row| &row.stack))
    }
}

#[derive(Serialize)]
pub struct WhatItHolds;

impl Question for WhatItHolds {
    const NAME: &'static str = "info";
    const TASK: &'static str = "counting";
    type Answer = info::Info;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        info::describe(state)
    }
}

#[derive(Serialize)]
pub struct ByRank;

impl Question for ByRank {
    const NAME: &'static str = "ranks";
    const TASK: &'static str = "comparing the ranks";
    type Answer = ranks::Ranks;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        ranks::by_rank(state)
    }
}

#[derive(Serialize)]
pub struct ByTrack;

impl Question for ByTrack {
    const NAME: &'static str = "tracks";
    const TASK: &'static str = "summarizing";
    type Answer = utilization::Utilization;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        utilization::by_track(state)
    }
}

/// The answer is `None` for a run without instructions.
#[derive(Serialize)]
pub struct ByInstruction;

impl Question for ByInstruction {
    const NAME: &'static str = "instructions";
    const TASK: &'static str = "summarizing";
    type Answer = Option<Profile>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).profile)(state)
    }
}

impl Question for path::Options {
    const NAME: &'static str = "path";
    const TASK: &'static str = "finding the critical path";
    type Answer = CriticalPath;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).critical_path)(state, self)
    }

    fn is_worth_keeping(path: &CriticalPath) -> bool {
        let paths = [path].into_iter().chain(&path.others);
        paths.map(|path| path.steps.len() + path.names.len()).sum::<usize>() <= MOST_ITEMS_KEPT
    }
}

impl Question for explain::Options {
    const NAME: &'static str = "explanation";
    const TASK: &'static str = "explaining";
    type Answer = explain::Explanation;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).explain)(state, self)
    }
}

#[derive(Serialize)]
pub struct ByOperator(pub GivenPeaks);

impl Question for ByOperator {
    const NAME: &'static str = "operators";
    const TASK: &'static str = "summarizing";
    type Answer = operators::Operators;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        operators::by_operator(state, self.0)
    }

    fn is_worth_keeping(found: &Self::Answer) -> bool {
        found.rows.len() <= MOST_ITEMS_KEPT
    }
}

#[derive(Serialize)]
pub struct ByModule;

impl Question for ByModule {
    const NAME: &'static str = "modules";
    const TASK: &'static str = "summarizing";
    type Answer = modules::Modules;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        modules::by_module(state)
    }

    fn is_worth_keeping(found: &Self::Answer) -> bool {
        found.rows.len() <= MOST_ITEMS_KEPT
    }
}

#[derive(Serialize)]
pub struct BySource;

impl Question for BySource {
    const NAME: &'static str = "sources";
    const TASK: &'static str = "summarizing";
    type Answer = sources::Sources;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        sources::by_source(state)
    }
}

#[derive(Serialize)]
pub struct ByMemory;

impl Question for ByMemory {
    const NAME: &'static str = "memories";
    const TASK: &'static str = "summarizing";
    type Answer = memory::Memories;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        memory::by_memory(state)
    }
}

#[derive(Serialize)]
pub struct WhatBounds;

#[derive(Serialize, Deserialize)]
pub struct FoundBounds {
    /// `None` if the path cannot tell.
    pub bounds: Option<Bounds>,
    pub notes: Vec<Note>,
}

impl Question for WhatBounds {
    const NAME: &'static str = "bounds";
    const TASK: &'static str = "finding the critical path";
    type Answer = FoundBounds;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        let path = path::Options { has_bounds: true, ..path::Options::default() }.answer(state)?;
        Ok(FoundBounds { bounds: path::tells_bounds(&path).then_some(path.bounds), notes: path.notes })
    }
}

impl Question for Sampling {
    const NAME: &'static str = "sample";
    const TASK: &'static str = "measuring";
    type Answer = Sample;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).sample)(state, self)
    }

    fn is_worth_keeping(sample: &Sample) -> bool {
        are_few(sample.rows.iter().map(|row| &row.key.stack))
    }
}

impl Question for LatencyLimit {
    const NAME: &'static str = "messages";
    const TASK: &'static str = "checking messages";
    type Answer = Vec<Note>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        messages::check(state, *self)
    }
}

/// What the links say of the run. It is kept apart from them, since every command shows it.
#[derive(Serialize)]
pub struct NotesOfLinks;

impl Question for NotesOfLinks {
    const NAME: &'static str = "link notes";
    const TASK: &'static str = BetweenRanks::TASK;
    type Answer = Vec<Note>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        Ok(state.links().notes.clone())
    }
}

/// What there is to say of the window that a span was named for.
#[derive(Serialize)]
pub struct NoteOfWindow;

impl Question for NoteOfWindow {
    const NAME: &'static str = "window note";
    const TASK: &'static str = "finding the window";
    type Answer = Option<Note>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        state.check_window()
    }
}

#[derive(Serialize)]
pub struct BetweenRanks;

impl Question for BetweenRanks {
    const NAME: &'static str = "links";
    const TASK: &'static str = "linking the ranks";
    type Answer = Arc<Links>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        state.find_links().map(Arc::new)
    }
}
