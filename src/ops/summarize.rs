//! The views of `summarize`.

use std::cmp::Reverse;

use super::focus::Focus;
use super::questions::{
    ByInstruction, ByMemory, ByModule, ByOperator, ByRank, BySource, ByTrack, WhatBounds,
};
use super::run::Run;
use crate::analysis::Total;
use crate::analysis::collectives::Collectives;
use crate::analysis::memory::Memories;
use crate::analysis::operators::{GivenPeaks, Operators};
use crate::analysis::places::modules::Modules;
use crate::analysis::places::sources::Sources;
use crate::analysis::ranks::Ranks;
use crate::analysis::rows::Grouping;
use crate::analysis::summary::{Options, Summary};
use crate::analysis::thread_trace::{Profile, no_instructions};
use crate::analysis::utilization::Utilization;
use crate::state::Note;
use crate::{Error, Result};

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
    /// Your own Python functions, Legion's provenance and CPU samples; for a thread trace, every source line
    Source,
    /// For a thread trace: every wave
    Wave,
    /// GPU time by operator and shapes, with FLOPs, bytes and the share of the peak
    Op,
    /// GPU time by class of work, such as GEMM or attention
    Class,
    /// The tree of nn.Module calls, or of nested ranges
    Module,
    /// Collectives and messages: sizes, bandwidth, waiting, and who came last
    Collective,
    /// The peak of each memory, and what held it
    Memory,
}

/// What rows can be ordered by, the largest first.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SummaryOrder {
    /// The time of the device work that a row launched, or that it is
    Gpu,
    /// Exclusive time
    Exclusive,
}

#[derive(Clone, Copy)]
pub struct SummaryRequest {
    pub by: SummarizeBy,
    /// `None` for the view's own.
    pub order: Option<SummaryOrder>,
    pub peaks: GivenPeaks,
}

impl From<SummarizeBy> for SummaryRequest {
    fn from(by: SummarizeBy) -> Self {
        SummaryRequest { by, order: None, peaks: GivenPeaks::default() }
    }
}

pub enum Summarized {
    Rows(Summary, Grouping),
    Ranks(Ranks),
    Tracks(Utilization),
    Devices(Summary),
    /// With what the path lacks that their bounds come from.
    Steps(Summary, Vec<Note>),
    Counters(Summary),
    Operators(Operators),
    Classes(Operators),
    /// A tree, unless they were given an order.
    Modules(Modules, Option<SummaryOrder>),
    /// What `Sources` are for any run but a thread trace.
    Places(Sources),
    Collectives(Collectives),
    Memories(Memories),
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
            Summarized::Operators(found) => found.notes.clone(),
            Summarized::Places(found) => found.notes.clone(),
            Summarized::Collectives(found) => found.notes.clone(),
            Summarized::Memories(found) => found.notes.clone(),
            _ => Vec::new(),
        }
    }

    /// Those that say something that `known` does not.
    pub fn notes_beside(&self, known: &[Note]) -> Vec<Note> {
        Vec::from_iter(
            self.notes().into_iter().filter(|note| known.iter().all(|other| other.code != note.code)),
        )
    }

    fn sort(&mut self, order: SummaryOrder) -> Result<()> {
        let key =
            |gpu: Total, exclusive: Total| Reverse(if order == SummaryOrder::Gpu { gpu } else { exclusive });
        match self {
            Summarized::Rows(summary, Grouping::Name | Grouping::Kind) => summary.rows.sort_by_key(|row| {
                key(if row.kind.is_device_work() { row.inclusive_ns } else { row.gpu_ns }, row.exclusive_ns)
            }),
            Summarized::Modules(found, own_order) => {
                found.rows.sort_by_key(|row| key(row.gpu_ns, row.exclusive_ns));
                *own_order = Some(order);
            }
            Summarized::Places(found) => found.rows.sort_by_key(|row| key(row.gpu_ns, row.exclusive_ns)),
            // Their rows have no other time, and are in that order already.
            Summarized::Operators(_) | Summarized::Classes(_) => {}
            _ => {
                return Err(Error::usage("--sort: this view has an order of its own")
                    .help("it works with --by name, kind, op, class, module and source"));
            }
        }
        Ok(())
    }
}

impl Run {
    pub fn summarize(&self, focus: &Focus, request: impl Into<SummaryRequest>) -> Result<Summarized> {
        let SummaryRequest { by, order, peaks } = request.into();
        let mut answer = self.view(focus, by, peaks)?;
        order.map_or(Ok(()), |order| answer.sort(order))?;
        Ok(answer)
    }

    fn view(&self, focus: &Focus, by: SummarizeBy, peaks: GivenPeaks) -> Result<Summarized> {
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
            SummarizeBy::Source if self.has_instructions() => profile().map(Summarized::Sources),
            SummarizeBy::Source => self.ask(focus, &BySource).map(Summarized::Places),
            SummarizeBy::Wave => profile().map(Summarized::Waves),
            SummarizeBy::Op => self.ask(focus, &ByOperator(peaks)).map(Summarized::Operators),
            SummarizeBy::Class => self.ask(focus, &ByOperator(peaks)).map(Summarized::Classes),
            SummarizeBy::Module => self.ask(focus, &ByModule).map(|found| Summarized::Modules(found, None)),
            SummarizeBy::Collective => self.collectives(focus).map(Summarized::Collectives),
            SummarizeBy::Memory => self.ask(focus, &ByMemory).map(Summarized::Memories),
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
