//! What is asked of a path, and the answer. That is plain data, which needs no part of the run.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::analysis::Total;
use crate::analysis::bound::Bounds;
use crate::link::ClockOffset;
use crate::meaning::is_in_full;
use crate::state::column::cells;
use crate::state::columnar::coded_enum;
use crate::state::ids::ids;
use crate::state::maybe::nullable_ids;
use crate::state::{IdVec, Kind, Maybe, Note, PartId, SpanId, StoredSpan, Within};
use crate::units::Unit;

coded_enum! {
    /// Why a stretch of the path took time.
    Reason {
        Work = "work",
        /// From asking for work until it could begin.
        Launch = "launch",
        /// Ready, and waiting for a processor or stream.
        Queue = "queue",
        Communication = "communication",
        /// The runtime's own work, and the time that it takes to pass an event on.
        Runtime = "runtime",
        #[default]
        Unexplained = "unexplained",
        /// No file covers it, as between two cycles of a profiler. It is in no row and no share.
        Unrecorded = "unrecorded",
    }
}

impl Reason {
    pub fn recorded() -> impl Iterator<Item = Reason> {
        Reason::ALL.iter().copied().filter(|&reason| reason != Reason::Unrecorded)
    }
}

/// The length of a path under what-ifs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Prediction {
    /// Waits whose cause is unknown keep their length on the path, and hold up nothing off it.
    pub predicted_ns: i64,
    /// They shrink or grow as far as they could, or else end when they did.
    pub predicted_low_ns: i64,
    pub predicted_high_ns: i64,
}

ids! {
    /// A row of [`CriticalPath::names`]. The first are those of the reasons.
    NameId,
    PathTrackId,
}
nullable_ids!(PathTrackId);
cells!("<u4": NameId);

impl From<Reason> for NameId {
    fn from(reason: Reason) -> NameId {
        NameId::new(reason as usize)
    }
}

#[derive(Clone, Default, Serialize)]
pub struct Options {
    pub what_ifs: Vec<WhatIf>,
    /// Whether the gain is worked out for the top rows, which takes a replay.
    pub has_gains: bool,
    pub has_bounds: bool,
    pub detail: Detail,
    /// The path ends with this span, and not with the run.
    pub to_span: Option<Within>,
}

impl Options {
    /// For drawing it.
    pub fn with_steps() -> Options {
        Options { detail: Detail::Steps, ..Options::default() }
    }
}

/// How much is kept of the steps, of which there may be many millions.
#[derive(Clone, Copy, Default, PartialEq, Serialize)]
pub enum Detail {
    #[default]
    Totals,
    /// They are folded into at most so many lines.
    Lines(usize),
    Steps,
    /// Both, for an answer that is given to programs and to people.
    StepsAndLines(usize),
}

/// `NAME=FACTOR`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WhatIf {
    pub name: String,
    pub factor: f64,
}

impl WhatIf {
    /// A name may be given with its domain, as tables print it.
    pub(super) fn means(&self, name: &str, domain: &str) -> bool {
        is_in_full(name, domain, &self.name)
    }
}

impl FromStr for WhatIf {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, factor) = text.rsplit_once('=').ok_or("expected NAME=FACTOR, such as solve=0.5")?;
        let factor = factor.trim().parse().ok().filter(|factor: &f64| factor.is_finite() && *factor >= 0.0);
        Ok(WhatIf {
            name: name.into(),
            factor: factor.ok_or("the factor must be a number, 0 or more; 0.5 halves the time")?,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct CriticalPath {
    pub unit: Unit,
    pub start_ns: i64,
    pub end_ns: i64,
    pub unrecorded_ns: i64,
    /// If there are any `what_ifs`.
    pub prediction: Option<Prediction>,
    pub what_ifs: Vec<WhatIf>,
    pub clock_offsets: Vec<ClockOffset>,
    pub reasons: BTreeMap<Reason, i64>,
    /// Longest first. Hidden names are left out.
    pub rows: Vec<Row>,
    pub totals: StepTotals,
    /// These two are empty unless they were asked for.
    pub steps: Vec<Step>,
    pub lines: Vec<Line>,
    /// Empty unless they were asked for.
    pub bounds: Bounds,
    pub notes: Vec<Note>,
    /// What it is the path of, if not of the whole run.
    pub subject: Option<String>,
    /// The paths of what ran on clocks of its own.
    pub others: Vec<CriticalPath>,
    pub has_several_ranks: bool,
    /// What steps refer to.
    pub names: IdVec<NameId, Row>,
    pub tracks: IdVec<PathTrackId, PathTrack>,
    /// For a task runtime: one for each of the `steps`, and then one for each of the `lines`.
    pub origins: Vec<Origin>,
    pub origin_texts: Vec<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Origin {
    pub operation: Option<u64>,
    /// These two are positions in `origin_texts`. The second is of the wait that the step is in, or that it follows.
    pub provenance: Option<u32>,
    pub backtrace: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    /// Time in which no span ran goes by its reason, as in `(queue)`, and has no kind.
    pub name: String,
    pub domain: String,
    #[serde(with = "kind_or_none")]
    pub kind: Option<Kind>,
    pub on_path_ns: i64,
    /// The inclusive time of all spans of the name in the window.
    pub total_ns: Option<Total>,
    /// How much shorter the run would be if the name took no time.
    pub gain_ns: Option<i64>,
    #[serde(skip)]
    pub(super) is_hidden: bool,
}

impl Row {
    pub fn kind_name(&self) -> &'static str {
        kind_or_none::name(self.kind)
    }
}

mod kind_or_none {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::state::Kind;

    pub fn name(kind: Option<Kind>) -> &'static str {
        kind.map_or("none", Kind::as_str)
    }

    pub fn serialize<S: Serializer>(kind: &Option<Kind>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(name(*kind))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Kind>, D::Error> {
        Ok(Kind::from_name(&String::deserialize(deserializer)?))
    }
}

#[derive(Serialize, Deserialize)]
pub struct PathTrack {
    /// `None` for a track that was only drawn for the path, and is not stored.
    pub part: Option<PartId>,
    pub rank: u32,
    pub group: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Step {
    pub start_ns: i64,
    pub end_ns: i64,
    pub reason: Reason,
    /// No span ran.
    pub is_gap: bool,
    /// The path reached it over a dependency that was not recorded.
    pub is_inferred: bool,
    /// Of the span that ran, or else of the one that was held up. Without a track, there is none.
    pub track: Maybe<PathTrackId>,
    pub span_name: NameId,
    pub(super) stored_id: SpanId,
}

#[derive(Default, Serialize, Deserialize)]
pub struct StepTotals {
    pub count: u64,
    pub has_inferred: bool,
    /// Of the steps that are on a track.
    pub by_rank: BTreeMap<u32, i64>,
    /// Of the steps that are work.
    pub on_device_ns: i64,
    pub on_host_ns: i64,
}

/// Steps as people are shown them: short neighbours are joined, and repeats are folded.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Line {
    pub start_ns: i64,
    /// Over all repeats.
    pub time_ns: i64,
    /// A step of the name that has most of the time.
    pub longest: Step,
    pub steps_each: usize,
    pub is_inferred: bool,
    /// Whether a quarter of the time or more has another reason than `longest`.
    pub is_mixed: bool,
    /// The same for another rank.
    pub has_several_ranks: bool,
    pub repeats: usize,
    /// Its position among the lines that repeat together, and how many those are.
    pub place_in_cycle: (usize, usize),
}

/// Unexplained time on the path, by where it is.
#[derive(Clone, Copy, Default)]
pub struct Unknown {
    /// A stream stood still although its work was launched, or a call waited for a device that had no work.
    pub on_device_ns: i64,
    /// A thread waited, and no other woke it.
    pub in_stalls_ns: i64,
}

impl Step {
    #[inline]
    pub fn length(&self) -> i64 {
        self.end_ns - self.start_ns
    }

    /// The row that its time counts for.
    pub fn name(&self) -> NameId {
        if self.is_gap { self.reason.into() } else { self.span_name }
    }
}

impl CriticalPath {
    /// What shares are shares of.
    pub fn recorded_ns(&self) -> i64 {
        self.end_ns - self.start_ns - self.unrecorded_ns
    }

    pub fn track_of(&self, step: &Step) -> Option<&PathTrack> {
        Some(&self.tracks[step.track.get()?])
    }

    pub fn span_of(&self, step: &Step) -> Option<StoredSpan> {
        Some(StoredSpan { part: self.track_of(step)?.part?, span: step.stored_id })
    }

    /// Multiplies the times of the steps, for drawing them in another unit.
    pub fn scale_steps(&mut self, factor: f64) {
        for time in self.steps.iter_mut().flat_map(|step| [&mut step.start_ns, &mut step.end_ns]) {
            *time = (*time as f64 * factor).round() as i64;
        }
        for other in &mut self.others {
            other.scale_steps(factor);
        }
    }
}
