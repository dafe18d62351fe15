//! A thread trace: its overview, and its tables by instruction, source line and wave.

mod overview;
mod tables;

use serde::Serialize;

use crate::analysis::summary::{Row, Summary};
use crate::analysis::thread_trace::{Instruction, Overview, Profile, Source, Wave};
use crate::units::Unit;
use crate::write::print::{Block, Report};

pub struct ThreadTraceReport<T> {
    profile: Profile,
    rows: Vec<T>,
    model: T,
    /// How many of the hottest instructions the JSON has beside its rows.
    hottest: Option<usize>,
    default_top: usize,
    draw: fn(&Profile, usize) -> Vec<Block>,
}

impl ThreadTraceReport<Row> {
    /// Its rows are the waves by name, as in any summary.
    pub fn overview(profile: Profile, summary: Summary) -> Self {
        ThreadTraceReport {
            profile,
            rows: summary.rows,
            model: Row::default(),
            hottest: Some(10),
            default_top: 10,
            draw: overview::blocks,
        }
    }
}

impl ThreadTraceReport<Instruction> {
    pub fn by_instruction(profile: Profile) -> Self {
        Self::table(profile.instructions.clone(), profile, Instruction::default(), tables::listing)
    }
}

impl ThreadTraceReport<Source> {
    pub fn by_source(profile: Profile) -> Self {
        Self::table(profile.sources.clone(), profile, Source::default(), tables::sources)
    }
}

impl ThreadTraceReport<Wave> {
    pub fn by_wave(profile: Profile) -> Self {
        ThreadTraceReport {
            default_top: 64,
            ..Self::table(profile.waves.clone(), profile, Wave::zero(), tables::waves)
        }
    }
}

impl<T> ThreadTraceReport<T> {
    fn table(rows: Vec<T>, profile: Profile, model: T, draw: fn(&Profile, usize) -> Vec<Block>) -> Self {
        ThreadTraceReport { profile, rows, model, hottest: None, default_top: usize::MAX, draw }
    }
}

impl<T: Serialize + Clone> Report for ThreadTraceReport<T> {
    type Row = T;

    fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a, T> {
            #[serde(flatten)]
            overview: &'a Overview,
            #[serde(skip_serializing_if = "Option::is_none")]
            hottest: Option<&'a [Instruction]>,
            rows: &'a [T],
        }
        let all = &self.profile.instructions;
        Document {
            overview: &self.profile.overview,
            hottest: self.hottest.map(|count| &all[..count.min(all.len())]),
            rows: &self.rows,
        }
    }

    fn rows(&self) -> &[T] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
        self.hottest = self.hottest.and(Some(rows));
    }

    fn model_row(&self) -> T {
        self.model.clone()
    }

    fn unit(&self) -> Unit {
        Unit::Cycles
    }

    fn default_blocks(&self) -> Vec<Block> {
        self.blocks(self.default_top)
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        overview::head(&self.profile.overview).into_iter().chain((self.draw)(&self.profile, top)).collect()
    }
}
