//! What one run contributes to a comparison: a total for each row, and how steady that was within the run.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::alike::Alike;
use super::estimate::Noise;
use crate::analysis::Total;
use crate::analysis::bound::Bound;
use crate::analysis::path::{CriticalPath, Reason, is_doubtful};
use crate::analysis::rows::{Grouping, Key};
use crate::link::State;
use crate::state::notes::MIXED_RUNS;
use crate::state::{Header, Kind, NameRule, Note, Repeat};
use crate::units::Unit;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Sampling {
    pub grouping: Grouping,
    /// For a thread trace: rows are source lines.
    pub by_source: bool,
    /// Rows are GPU time, and `grouping` does not count.
    pub gpu_grouping: Option<GpuGrouping>,
    /// Everything is divided by the number of spans of this name.
    pub per: Option<String>,
    pub has_path: bool,
    /// It is left out for a large run, unless its path or its GPU time was asked for.
    pub wants_bound: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum GpuGrouping {
    Operator,
    Class,
    Module,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// What to call the run in messages. The cache serves equal files under any name.
    #[serde(skip)]
    pub input: Option<String>,
    pub label: Option<String>,
    pub repeat: Option<Repeat>,
    /// The rules for names that it was saved with, and those that are selected now.
    pub saved_rules: Vec<NameRule>,
    pub selected_rules: Vec<NameRule>,
    /// It was saved from a selection, and that had a window.
    pub is_piece: bool,
    pub is_saved_window: bool,
    /// A window is selected now.
    pub has_window: bool,
    /// Its files seem to be of different runs.
    pub is_mixed: bool,
    pub rank_count: u64,
    pub bound: Option<(Bound, f64)>,
    pub unit: Unit,
    /// The file is cut short.
    pub is_cut: bool,
    /// Many of its launches have no record of their work.
    pub lacks_device_work: bool,
    /// From the first start to the last end; with `per`, from the first of those spans to the last.
    pub duration: Total,
    /// From the first start to the last end, times the number of ranks.
    pub extent: Total,
    /// Of the rows that are selected, without waiting.
    pub exclusive: Total,
    pub kernel_time: Total,
    pub graph_time: Total,
    /// What divides rows, and what divides the duration.
    pub divisors: [u64; 2],
    /// Of the lowest rank.
    pub steps: Option<StepTime>,
    pub blocks: Option<StepBlocks>,
    pub path: Option<Vec<(Reason, i64)>>,
    pub kernel: Option<Kernel>,
    /// What the input lacks for that path.
    pub path_notes: Vec<Note>,
    pub is_path_doubtful: bool,
    /// Where rows are kinds or ranks, which any two programs share: hashes of the names.
    pub names: FxHashSet<u64>,
    pub rows: Vec<SampleRow>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StepTime {
    pub total: Total,
    pub noise: Noise,
}

/// The steps of the lowest rank, joined into blocks. Only the last block may have fewer than `size`.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepBlocks {
    pub name: String,
    pub step_count: usize,
    pub size: usize,
    pub lengths: Vec<i64>,
}

/// As much of a row of device work as one operator or range launched.
#[derive(Clone, Serialize, Deserialize)]
pub struct Launched {
    /// Empty if there is none.
    pub launcher: String,
    pub count: u64,
    pub time: Total,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SampleRow {
    pub key: Key,
    pub count: u64,
    pub inclusive: Total,
    pub exclusive: Total,
    pub noise: Option<Noise>,
    pub is_waiting: bool,
    /// Most of its time is waiting or communication, whose cause may lie elsewhere.
    pub may_wait: bool,
    /// How many ranks have it, and the most exclusive time that one of them has.
    pub rank_count: u32,
    pub on_busiest_rank: i64,
    /// Its exclusive time in each block of steps.
    pub blocks: Box<[i64]>,
    pub details: Option<Box<Details>>,
    pub on_path: i64,
    /// For an instruction.
    pub line: Option<u64>,
}

/// What few rows have. A call tree has too many rows for each to keep room for it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Details {
    /// Only the largest rows have these.
    pub alike: Vec<Alike>,
    pub launched: Vec<Launched>,
    /// For GPU time by operator, class or module, the longest first.
    pub kernels: Vec<String>,
}

impl SampleRow {
    pub fn details(&self) -> &Details {
        static NONE: Details = Details { alike: Vec::new(), launched: Vec::new(), kernels: Vec::new() };
        self.details.as_deref().unwrap_or(&NONE)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    /// It has another name than the first run's kernel, and less than half of their code aligns.
    #[serde(skip)]
    pub is_unrelated: bool,
    pub waves: u64,
    /// Of all instructions in all waves.
    pub latency: Total,
    pub noise: Option<Noise>,
    /// The line and text of every instruction.
    pub(super) listing: Vec<(u64, String)>,
}

/// The runs of one program.
pub struct Repeats {
    pub name: String,
    pub samples: Vec<Sample>,
}

impl Sample {
    /// One without rows.
    pub(super) fn of(state: &State) -> Sample {
        let is_cut =
            state.notes().iter().any(|note| ["truncated", "bad-compression"].contains(&note.code.as_str()));
        let lacks_device_work = state.headers().any(Header::lacks_device_work);
        Sample {
            unit: state.unit(),
            label: state.headers().find_map(|header| header.label.clone()),
            repeat: state.headers().find_map(|header| header.repeat),
            saved_rules: state.headers().next().map(|header| header.saved_rules.clone()).unwrap_or_default(),
            selected_rules: state.selection().name_rules(),
            is_mixed: state.notes().iter().any(|note| note.code == MIXED_RUNS.code),
            is_piece: state.headers().any(|header| header.is_piece),
            is_saved_window: state.headers().any(|header| header.is_window),
            has_window: state.window().is_some(),
            is_cut,
            lacks_device_work,
            divisors: [1; 2],
            ..Sample::default()
        }
    }

    pub fn has_gpu_work(&self) -> bool {
        self.kernel_time + self.graph_time > 0
    }

    /// Whether its rows are GPU time by operator, class or module.
    pub(super) fn lists_kernels(&self) -> bool {
        self.rows.iter().any(|row| !row.details().kernels.is_empty())
    }

    pub(super) fn add_path(&mut self, path: CriticalPath, state: &State) {
        self.is_path_doubtful = is_doubtful(&path, &[state.notes(), &state.links().notes].concat());
        let times: FxHashMap<_, i64> =
            path.rows.iter().map(|row| ((&*row.name, &*row.domain, row.kind), row.on_path_ns)).collect();
        for row in &mut self.rows {
            // On a path, instructions are drawn as operators.
            let kind = if row.line.is_some() { Some(Kind::Op) } else { row.key.kind };
            row.on_path = times.get(&(&row.key.name, &row.key.domain, kind)).copied().unwrap_or(0);
        }
        self.path = Some(path.reasons.into_iter().collect());
        self.path_notes = path.notes;
    }
}
