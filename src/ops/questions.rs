//! The questions whose answers are plain data, and can be kept in the cache.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::level::Level;
use crate::Result;
use crate::analysis::bound::Bounds;
use crate::analysis::diff::{Sample, Sampling};
use crate::analysis::messages::{self, LatencyLimit};
use crate::analysis::path::{self, CriticalPath};
use crate::analysis::thread_trace::Profile;
use crate::analysis::{ranks, summary, utilization};
use crate::link::{Links, State};
use crate::state::Note;

/// Its name and its fields are its key in the cache, so the answer may depend on nothing else but the run and focus.
pub trait Question: Serialize {
    const NAME: &'static str;
    type Answer: Serialize + DeserializeOwned;

    fn answer(&self, state: &State) -> Result<Self::Answer>;

    /// False for one that would take longer to write and read back than to work out.
    fn is_worth_keeping(_: &Self::Answer) -> bool {
        true
    }
}

/// Writing this many steps of a path, or parties to links, takes a few milliseconds.
const MOST_ITEMS_KEPT: usize = 20_000;

impl Question for summary::Options {
    const NAME: &'static str = "summary";
    type Answer = summary::Summary;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        summary::summarize(state, self)
    }
}

#[derive(Serialize)]
pub struct ByRank;

impl Question for ByRank {
    const NAME: &'static str = "ranks";
    type Answer = ranks::Ranks;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        ranks::by_rank(state)
    }
}

#[derive(Serialize)]
pub struct ByTrack;

impl Question for ByTrack {
    const NAME: &'static str = "tracks";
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
    type Answer = Option<Profile>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).profile)(state)
    }
}

impl Question for path::Options {
    const NAME: &'static str = "path";
    type Answer = CriticalPath;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).critical_path)(state, self)
    }

    fn is_worth_keeping(path: &CriticalPath) -> bool {
        let paths = [path].into_iter().chain(&path.others);
        paths.map(|path| path.steps.len() + path.names.len()).sum::<usize>() <= MOST_ITEMS_KEPT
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
    type Answer = FoundBounds;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        let path = path::Options { has_bounds: true, ..path::Options::default() }.answer(state)?;
        Ok(FoundBounds { bounds: path::tells_bounds(&path).then_some(path.bounds), notes: path.notes })
    }

    fn is_worth_keeping(found: &FoundBounds) -> bool {
        found.bounds.as_ref().is_none_or(|bounds| bounds.len() <= MOST_ITEMS_KEPT)
    }
}

impl Question for Sampling {
    const NAME: &'static str = "sample";
    type Answer = Sample;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        (Level::of(state).sample)(state, self)
    }
}

impl Question for LatencyLimit {
    const NAME: &'static str = "messages";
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
    type Answer = Option<Note>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        state.check_window()
    }
}

#[derive(Serialize)]
pub struct BetweenRanks;

impl Question for BetweenRanks {
    const NAME: &'static str = "links";
    type Answer = Arc<Links>;

    fn answer(&self, state: &State) -> Result<Self::Answer> {
        state.find_links().map(Arc::new)
    }

    fn is_worth_keeping(links: &Arc<Links>) -> bool {
        links.item_count() <= MOST_ITEMS_KEPT
    }
}
