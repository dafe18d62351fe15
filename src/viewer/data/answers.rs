//! What the commands answer, as they have it in JSON. The page only formats these figures.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::Serialize;

use super::arrangement::Numbers;
use super::frames;
use crate::Result;
use crate::analysis::collectives::Collective;
use crate::analysis::rows::Grouping;
use crate::analysis::steps::Steps;
use crate::analysis::summary::{self, Summary};
use crate::link::Exchange;
use crate::ops::questions::{ByInstruction, ByModule, ByOperator, ByRank, BySource, ByTrack};
use crate::ops::{ExplainRequest, GivenPeaks, Selected};
use crate::state::Note;
use crate::viewer::files::Packer;
use crate::write::report::gain_text;
use crate::write::{Block, Report};

/// Stands for the inputs in the commands that findings suggest, since a site holds no folders.
const RUN: &str = "RUN";

/// An answer, and what the page needs beside it.
#[derive(Serialize)]
pub struct With<Answer, More> {
    #[serde(flatten)]
    pub answer: Answer,
    pub more: More,
}

pub struct Answers<'a, 'file> {
    run: &'a Selected,
    peaks: GivenPeaks,
    numbers: &'a Numbers,
    packer: &'a Packer<'file>,
    /// Those that have any rows.
    names: Mutex<BTreeSet<&'static str>>,
}

impl<'a, 'file> Answers<'a, 'file> {
    pub fn new(
        run: &'a Selected,
        peaks: GivenPeaks,
        numbers: &'a Numbers,
        packer: &'a Packer<'file>,
    ) -> Self {
        Answers { run, peaks, numbers, packer, names: Mutex::default() }
    }

    pub fn into_names(self) -> BTreeSet<&'static str> {
        self.names.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, name: &'static str, answer: &impl Serialize, row_count: usize) -> Result<()> {
        if row_count > 0 {
            self.names.lock().unwrap_or_else(PoisonError::into_inner).insert(name);
        }
        self.packer.add_json(name, answer)
    }

    pub fn add_explanation(&self) -> Result<()> {
        let found = self.run.answer(&ExplainRequest { inputs: vec![RUN.into()], peaks: self.peaks })?;
        let gains = Vec::from_iter(found.rows.iter().map(|finding| gain_text(&found, finding)));
        self.packer.add_json("explain", &With { answer: &found, more: gains })
    }

    /// Returns all the steps, of which the summary lists only some.
    pub fn add_tables(&self) -> Result<Option<Steps>> {
        let usual = summary::Options::by(Grouping::Name);
        let mut summary = self.run.answer(&summary::Options { most_steps: usize::MAX, ..usual })?;
        let steps = summary.steps.take();
        let brief =
            steps.as_ref().map(|steps| Steps { name: steps.name.clone(), rows: Vec::new(), ..*steps });
        let summary = Summary { steps: brief, ..summary };
        self.packer.add_json("summary", &With { answer: &summary, more: summary.notes() })?;
        match self.run.answer(&ByInstruction)? {
            Some(profile) => {
                self.packer.add_json("frames", &frames::of_kernel(&profile))?;
                self.add("kernel", &profile, 1)?;
            }
            None => self.add_tables_of_spans(&summary)?,
        }
        Ok(steps)
    }

    fn add_tables_of_spans(&self, summary: &Summary) -> Result<()> {
        let stacks = self.run.answer(&summary::Options::by(Grouping::Stack))?.rows;
        let frames = frames::of_stacks(&stacks, |span| self.numbers.of_stored(span));
        self.packer.add_json("frames", &frames)?;
        drop(stacks);

        let tracks = self.run.answer(&ByTrack)?;
        self.add("tracks", &tracks, tracks.rows.len())?;
        if summary.process_count > 1 {
            let ranks = self.run.answer(&ByRank)?;
            let sentence = ranks.blocks(0).into_iter().take(1).collect::<Vec<Block>>();
            self.add("ranks", &With { answer: &ranks, more: sentence }, ranks.rows.len().saturating_sub(1))?;
        }
        self.add_operators()?;
        let modules = self.run.answer(&ByModule)?;
        self.add("modules", &modules, modules.rows.len())?;
        let places = self.run.answer(&BySource)?;
        let has_any = places.rows.iter().any(|row| !row.source.is_empty());
        self.add("places", &places, usize::from(has_any))
    }

    fn add_operators(&self) -> Result<()> {
        #[derive(Serialize)]
        struct More {
            shapes: String,
            longest: Option<u32>,
        }
        let operators = self.run.answer(&ByOperator(self.peaks))?;
        let more = Vec::from_iter(operators.rows.iter().map(|row| More {
            shapes: row.shapes_text(),
            longest: row.longest.and_then(|span| self.numbers.of_stored(span)),
        }));
        self.add("operators", &With { answer: &operators, more }, operators.rows.len())
    }

    pub fn add_collectives(&self, exchanges: Vec<Exchange>) -> Result<()> {
        #[derive(Serialize)]
        struct Document<'a> {
            rows: &'a [Collective],
            notes: &'a [Note],
        }
        #[derive(Serialize)]
        struct More {
            /// Each with its rank, device, time, wait, and how often it came last.
            members: Vec<(u32, Option<u32>, i64, i64, u64)>,
            longest: Option<u32>,
        }
        let found = self.run.collectives(exchanges)?;
        let more_of = |row: &Collective| More {
            members: Vec::from_iter(
                (row.members.iter())
                    .map(|(&(rank, device), own)| (rank, device, own.time_ns, own.wait_ns, own.last_count)),
            ),
            longest: row.longest.and_then(|span| self.numbers.of_stored(span)),
        };
        let answer = Document { rows: &found.rows, notes: &found.notes };
        let more = Vec::from_iter(found.rows.iter().map(more_of));
        self.add("collectives", &With { answer, more }, found.rows.len())
    }
}
