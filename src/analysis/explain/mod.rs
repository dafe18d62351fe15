//! What bounds a run, and what to do about it.
//!
//! `steady` chooses the stretch to look at. `causes` puts each piece of the run down to one of the `topics`, and `findings`
//! adds up the path by those, has them put into words by the file of each, and replays the graph for their gains.
//! `headline` sums it all up. A thread trace has no such path, and `waves` explains it alone.

mod case;
mod causes;
mod commands;
mod communication;
mod findings;
mod headline;
mod host;
mod imbalance;
mod kernels;
mod launches;
mod outliers;
mod pipeline;
mod result;
mod starving;
mod steady;
mod straggler;
mod synchronisation;
mod tasks;
mod topics;
mod waves;

use std::path::PathBuf;

use case::Case;
pub use case::share;
use causes::Causes;
use commands::Commands;
use communication::Communication;
use headline::Headline;
use kernels::Kernels;
pub use result::{Explanation, Finding, SteadySteps};
use serde::Serialize;
use steady::Scope;
use straggler::Excess;

use super::bound::Bound;
use super::operators::GivenPeaks;
use super::{path, ranks, thread_trace};
use crate::Result;
use crate::link::State;
use crate::state::Part;

/// Unexplained time is a finding from this percentage of the path.
const UNKNOWN_PERCENT: i64 = 10;

#[derive(Clone, Default, Serialize)]
pub struct Options {
    /// The words that name the run in the commands that show more.
    pub inputs: Vec<String>,
    pub peaks: GivenPeaks,
}

impl Options {
    pub fn new(paths: &[PathBuf], dispatch: Option<u64>, peaks: GivenPeaks) -> Options {
        let paths = paths.iter().map(|path| path.to_string_lossy().into());
        let dispatch = dispatch.map(|number| ["--dispatch".into(), number.to_string()]);
        Options { inputs: paths.chain(dispatch.into_iter().flatten()).collect(), peaks }
    }
}

pub fn explain_spans(state: &State, options: &Options) -> Result<Explanation> {
    let choose = |parts: &[Part]| Scope::of(state, parts).map(|scope| (scope.window, scope));
    path::study(state, choose, |study, scope| {
        // A command that shows nearly the same without a window is easier to read.
        let commands = Commands::new(&options.inputs, state, scope.window.filter(|_| scope.is_narrowed));
        explain_case(&Case::new(state, study, scope, commands), options.peaks)
    })
}

/// The bound that `explain` gives, with its share, and none of the findings.
pub fn bound_of(state: &State) -> Result<(Bound, f64)> {
    let choose = |parts: &[Part]| Scope::of(state, parts).map(|scope| (scope.window, ()));
    path::study(state, choose, |study, ()| {
        let times = study.path.bounds.times_in(study.window());
        let whole: i64 = times.values().sum();
        let largest =
            times.into_iter().max_by_key(|&(_, time)| time).filter(|_| path::tells_bounds(&study.path));
        Ok(largest.map_or((Bound::Unknown, 1.0), |(bound, time)| (bound, time as f64 / whole.max(1) as f64)))
    })
}

pub fn explain_thread_trace(state: &State, options: &Options) -> Result<Explanation> {
    Ok(waves::explain(&thread_trace::profile(state)?, &Commands::new(&options.inputs, state, None)))
}

fn explain_case(case: &Case, peaks: GivenPeaks) -> Result<Explanation> {
    let path = &case.study.path;
    let window = case.window();
    let has_ranks = case.state.needs_links() && case.length() > 0;
    let ranks = if has_ranks { ranks::by_rank(&case.state.with_window(window))? } else { Default::default() };
    let straggler = ranks.straggler;
    let mut explanation = Explanation {
        unit: case.state.unit(),
        straggler: straggler.map(|straggler| straggler.rank),
        start_ns: window.from,
        end_ns: window.to,
        length_ns: case.length(),
        steps: case.steady.as_ref().map(|steady| steady.summary.clone()),
        next: case.commands.of("summarize", ""),
        notes: path.notes.clone(),
        ..Explanation::default()
    };
    let times = path.bounds.times_in(window);
    let whole: i64 = times.values().sum();
    if !path::tells_bounds(path) || whole == 0 {
        return Ok(Explanation {
            shares: Bound::ALL.iter().map(|&bound| (bound, f64::from(bound == Bound::Unknown))).collect(),
            headline: "The bound is unknown: this input cannot tell it.".into(),
            rows: vec![headline::untold(case, case.state.notes())],
            ..explanation
        });
    }

    let time_of = |bound: Bound| times.get(&bound).copied().unwrap_or(0);
    let bound = path.bounds.largest_in(window);
    let kernels =
        if case.matters(time_of(Bound::Device)) { Kernels::of(case, peaks)? } else { Kernels::default() };
    let communication = if case.matters(time_of(Bound::Communication)) {
        Communication::of(case)
    } else {
        Communication::default()
    };
    let causes = Causes::new(case, straggler.map(|straggler| Excess::of(case, straggler)), &kernels)?;
    let mut rows = findings::findings(case, &causes, &communication);
    let has = |rows: &[Finding], code: &str| rows.iter().any(|row| row.code == code);
    if !has(&rows, "straggler") && !has(&rows, "pipeline-bubbles") {
        rows.extend(imbalance::finding(case, &ranks));
    }
    if bound == Bound::Unknown || time_of(Bound::Unknown) / UNKNOWN_PERCENT > whole / 100 {
        rows.insert(if bound == Bound::Unknown { 0 } else { rows.len() }, headline::unexplained(case));
    }
    if bound == Bound::Device {
        explanation.notes.extend(kernels.notes.iter().cloned());
        explanation.next = case.commands.summarize_by("op");
    }
    // Without a cause on that rank, a rerun may well name another.
    let straggler = explanation.straggler.filter(|_| has(&rows, "straggler"));
    let headline = Headline {
        bound,
        time: time_of(bound),
        unknown: time_of(Bound::Unknown),
        straggler,
        kernels: &kernels,
        communication: &communication,
    };
    Ok(Explanation {
        bound,
        shares: Bound::ALL.iter().map(|&bound| (bound, time_of(bound) as f64 / whole as f64)).collect(),
        headline: headline.sentence(case),
        context: headline::context(case, &times, case.state.notes())
            .into_iter()
            .chain(kernels.caveat(case))
            .collect(),
        rows,
        ..explanation
    })
}
