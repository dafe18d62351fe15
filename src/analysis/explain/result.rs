//! What `explain` answers, as plain data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::analysis::bound::Bound;
use crate::state::Note;
use crate::units::Unit;

#[derive(Default, Serialize, Deserialize)]
pub struct Explanation {
    pub unit: Unit,
    pub bound: Bound,
    /// Of the critical path. They add up to one.
    pub shares: BTreeMap<Bound, f64>,
    pub straggler: Option<u32>,
    /// The stretch that is explained.
    pub start_ns: i64,
    pub end_ns: i64,
    /// What shares and gains are set against: that stretch without what no file covers, or one wave.
    pub length_ns: i64,
    /// One sentence on the bound, and some on what was looked at.
    pub headline: String,
    pub context: Vec<String>,
    pub steps: Option<SteadySteps>,
    /// The command that shows where the time of the bound goes.
    pub next: String,
    /// Largest gain first.
    pub rows: Vec<Finding>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SteadySteps {
    pub name: String,
    /// On one rank, without those of the warm-up.
    pub count: u64,
    pub mean_period_ns: i64,
    pub warm_up_count: u64,
    pub warm_up_ns: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub code: String,
    pub message: String,
    /// As a rule, its time on the critical path.
    pub time_ns: i64,
    /// `None` if nothing can be replayed.
    pub gain_ns: Option<i64>,
    /// Most time first.
    pub names: Vec<String>,
    pub ranks: Vec<u32>,
    /// Its longest stretch.
    pub start_ns: i64,
    pub end_ns: i64,
    /// The command that shows more.
    pub next: String,
    pub gain_low_ns: Option<i64>,
    pub gain_high_ns: Option<i64>,
    /// The change that the gain is for, such as `if it took no time`.
    pub assumption: String,
    pub evidence: Vec<String>,
    pub advice: String,
}

impl Finding {
    /// For a change that may not be possible, or may not help at all.
    pub(super) fn perhaps_without_gain(self) -> Finding {
        Finding { gain_low_ns: self.gain_low_ns.map(|_| 0), ..self }
    }
}
