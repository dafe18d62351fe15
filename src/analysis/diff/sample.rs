//! What one run contributes to a comparison: a total for each row, and how steady that was within the run.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::estimate::Noise;
use crate::analysis::Total;
use crate::analysis::path::{CriticalPath, Reason, is_doubtful};
use crate::analysis::rows::{Grouping, Key};
use crate::link::State;
use crate::state::{Header, Kind, Note};
use crate::units::Unit;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Sampling {
    pub grouping: Grouping,
    /// For a thread trace: rows are source lines.
    pub by_source: bool,

    /// Everything is divided by the number of spans of this name.
    pub per: Option<String>,
    pub has_path: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sample {
    /// What to call the run in messages. The cache serves equal files under any name.
    #[serde(skip)]
    pub input: Option<String>,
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

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SampleRow {
    pub key: Key,
    pub count: u64,
    pub inclusive: Total,
    pub exclusive: Total,
    pub noise: Option<Noise>,
    pub is_waiting: bool,
    pub on_path: i64,
    /// For an instruction.
    pub line: Option<u64>,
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
        Sample { unit: state.unit(), is_cut, lacks_device_work, divisors: [1; 2], ..Sample::default() }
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
