//! A run is recorded at the level of spans, or at that of instructions. The questions whose answers differ between the
//! two go through here, so that nothing else has to ask.

use crate::Result;
use crate::analysis::diff::{self, Sample, Sampling};
use crate::analysis::explain::{self, Explanation};
use crate::analysis::path::{self, CriticalPath};
use crate::analysis::thread_trace::{self, Profile};
use crate::link::State;

pub struct Level {
    pub critical_path: fn(&State, &path::Options) -> Result<CriticalPath>,
    pub explain: fn(&State, &explain::Options) -> Result<Explanation>,
    pub sample: fn(&State, &Sampling) -> Result<Sample>,
    pub profile: fn(&State) -> Result<Option<Profile>>,
    /// The run with all that it recorded as spans, given the nanoseconds in a cycle.
    pub as_spans: fn(&State, Option<f64>) -> Result<State>,

    pub has_instructions: bool,
}

const SPANS: Level = Level {
    critical_path: path::critical_path,
    explain: explain::explain_spans,
    sample: diff::sample_spans,
    profile: |_| Ok(None),
    as_spans: |state, _| Ok(state.clone()),
    has_instructions: false,
};

const INSTRUCTIONS: Level = Level {
    critical_path: thread_trace::critical_paths,
    explain: explain::explain_thread_trace,
    sample: diff::sample_thread_trace,
    profile: |state| thread_trace::profile(state).map(Some),
    as_spans: thread_trace::drawn,
    has_instructions: true,
};

impl Level {
    pub fn of(state: &State) -> &'static Level {
        if state.headers().any(|header| header.thread_trace.is_some()) { &INSTRUCTIONS } else { &SPANS }
    }
}
