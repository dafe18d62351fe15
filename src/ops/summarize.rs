//! The views of `summarize`.

use super::focus::Focus;
use super::questions::{ByInstruction, ByRank, ByTrack, WhatBounds};
use super::run::Run;
use crate::Result;
use crate::analysis::ranks::Ranks;
use crate::analysis::rows::Grouping;
use crate::analysis::summary::{Options, Summary};
use crate::analysis::thread_trace::{Profile, no_instructions};
use crate::analysis::utilization::Utilization;
use crate::state::Note;

/// What a row is.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum SummarizeBy {
    /// Time by name, with GPUs, steps and counters
    Name,
    /// Time by kind of span
    Kind,
    /// The call tree
    Stack,
    /// The spread between ranks, and the straggler
    Rank,
    /// Utilization of each thread, stream, processor, channel and memory
    Track,
    /// Busy and idle time of each GPU
    Device,
    /// Each step: its period, its GPU time, what bounds it, and whether it is an outlier
    Step,
    /// Minimum, mean and peak of each counter
    Counter,
    /// For a thread trace: every instruction
    Instruction,
    /// For a thread trace: every source line
    Source,
    /// For a thread trace: every wave
    Wave,
}

pub enum Summarized {
    Rows(Summary, Grouping),
    Ranks(Ranks),
    Tracks(Utilization),
    Devices(Summary),
    /// With what the path lacks that their bounds come from.
    Steps(Summary, Vec<Note>),
    Counters(Summary),
    /// What `Rows` by name are for a thread trace.
    Kernel(Profile, Box<Summary>),
    Instructions(Profile),
    Sources(Profile),
    Waves(Profile),
}

impl Summarized {
    pub fn notes(&self) -> Vec<Note> {
        match self {
            Summarized::Rows(summary, _) => summary.notes(),
            Summarized::Ranks(ranks) => ranks.gaps.clone(),
            Summarized::Steps(_, notes) => notes.clone(),
            _ => Vec::new(),
        }
    }
}

impl Run {
    pub fn summarize(&self, focus: &Focus, by: SummarizeBy) -> Result<Summarized> {
        let summary = |grouping| self.ask(focus, &Options::by(grouping));
        let rows = |grouping| Ok(Summarized::Rows(summary(grouping)?, grouping));
        let profile = || self.ask(focus, &ByInstruction)?.ok_or_else(no_instructions);
        match by {
            SummarizeBy::Name if self.has_instructions() => {
                Ok(Summarized::Kernel(profile()?, Box::new(summary(Grouping::Name)?)))
            }
            SummarizeBy::Name => rows(Grouping::Name),
            SummarizeBy::Kind => rows(Grouping::Kind),
            SummarizeBy::Stack => rows(Grouping::Stack),
            SummarizeBy::Rank => self.ask(focus, &ByRank).map(Summarized::Ranks),
            SummarizeBy::Track => self.ask(focus, &ByTrack).map(Summarized::Tracks),
            SummarizeBy::Device => summary(Grouping::Name).map(Summarized::Devices),
            SummarizeBy::Step => self.steps(focus).map(|(summary, notes)| Summarized::Steps(summary, notes)),
            SummarizeBy::Counter => summary(Grouping::Name).map(Summarized::Counters),
            SummarizeBy::Instruction => profile().map(Summarized::Instructions),
            SummarizeBy::Source => profile().map(Summarized::Sources),
            SummarizeBy::Wave => profile().map(Summarized::Waves),
        }
    }

    /// Every step, with what bounds it.
    fn steps(&self, focus: &Focus) -> Result<(Summary, Vec<Note>)> {
        let mut summary = self.ask(focus, &Options { grouping: Grouping::Name, most_steps: usize::MAX })?;
        let mut notes = Vec::new();
        if let Some(steps) = &mut summary.steps {
            let found = self.ask(focus, &WhatBounds)?;
            steps.set_bounds(found.bounds.as_ref());
            notes = found.notes;
        }
        Ok((summary, notes))
    }

    /// The call tree, for a flame graph.
    pub fn stacks(&self, focus: &Focus) -> Result<Summary> {
        self.ask(focus, &Options::by(Grouping::Stack))
    }
}
