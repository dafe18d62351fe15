//! Every question that can be put to a run, as a typed request and its answer. The commands, the library's API and the
//! viewer reach the analyses only through here, so they all give the same figures, and share one cache.
//!
//! A [`Loader`] opens a [`Run`]. Its methods take a [`Focus`], and give plain data or a [`Selected`] run to export.

mod aliases;
mod diff;
mod dispatches;
mod focus;
mod level;
mod open;
pub(crate) mod questions;
mod repeats;
mod run;
mod selected;
mod summarize;

pub use crate::link::repeats::numbered_snapshot;
pub use diff::{DiffRequest, HistoryRequest};
pub use dispatches::{ThreadTrace, offers_thread_traces, thread_traces_among};
pub use focus::Focus;
pub use open::{Loader, Shard, Share};
pub use repeats::{Listed, Sampler, Side};
pub use run::Run;
pub use selected::{Selected, Timeline};
pub use summarize::{SummarizeBy, Summarized, SummaryOrder, SummaryRequest};

pub use crate::analysis::diff::{
    Diff, Gate, GpuGrouping, Options as DiffOptions, Sampling, SortBy, UnitsPerSecond, Verdict,
};
pub use crate::analysis::explain::Options as ExplainRequest;
pub use crate::analysis::history::Options as HistoryOptions;
pub use crate::analysis::messages::LatencyLimit;
pub use crate::analysis::operators::{GivenPeaks, Rate};
pub use crate::analysis::path::{Detail as PathDetail, Options as PathRequest, WhatIf};
pub use crate::analysis::rows::Grouping;
pub use crate::analysis::summary::nothing_to_report;
pub use crate::meaning::Vocabulary;
pub use crate::memory::{Allocator, allow_mapped_inputs, limit_memory, with_overwritten_input};
pub use crate::progress::{Progress, Silent};
pub use crate::snapshot::Cache;
pub use crate::state::{
    Kind, NamePattern, Note, RankSet, Rename, Repeat, Selection, Severity, Within, parse_time,
};
pub use crate::units::Unit;
pub use open::parse_and_check;
