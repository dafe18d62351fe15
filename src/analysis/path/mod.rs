//! The critical path: what a run was waiting for, from its last work back to its first.
//!
//! `lanes` cuts threads, streams and tasks into moments. `wiring`, `tasks` and `collectives` link them, on
//! clocks that `clocks` has aligned. `graph` walks back through the last arrivals, and `replay` runs what-ifs.

mod clocks;
mod collectives;
mod gaps;
mod graph;
mod lanes;
mod moments;
mod replay;
mod tasks;
mod walk;
mod wiring;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::str::FromStr;

pub use clocks::ClockOffset;
pub use gaps::is_blind;
use replay::SCENARIOS;
use serde::Serialize;

use super::Total;
use super::events::SpanRef;
use crate::state::table::coded_enum;
use crate::state::{Note, Part, State, one_by_one};
use crate::units::Unit;
use crate::{Error, Result};

coded_enum! {
    /// Why a stretch of the path took time.
    Reason {
        Work = "work",
        /// From asking for work until it could begin.
        Launch = "launch",
        /// Ready, and waiting for a processor or stream.
        Queue = "queue",
        Communication = "communication",
        /// The runtime's own work, and the time that news takes to travel in it.
        Runtime = "runtime",
        #[default]
        Unexplained = "unexplained",
    }
}

#[derive(Default)]
pub struct Options {
    /// More names at which ranks meet.
    pub collectives: Vec<String>,
    pub what_ifs: Vec<WhatIf>,
    /// Whether the gain is worked out for the top rows, which takes a replay.
    pub has_gains: bool,
}

/// `NAME=FACTOR`.
#[derive(Clone, Debug, Serialize)]
pub struct WhatIf {
    pub name: String,
    pub factor: f64,
}

impl WhatIf {
    /// A name may be given with its domain, as tables print it.
    fn means(&self, name: &str, domain: &str) -> bool {
        let before = || self.name.strip_prefix(domain)?.strip_prefix(':');
        let after = || self.name.strip_suffix(']')?.strip_suffix(domain)?.strip_suffix(" [");
        self.name == name || !domain.is_empty() && [before(), after()].contains(&Some(name))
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

pub struct CriticalPath {
    pub unit: Unit,
    pub start_ns: i64,
    pub end_ns: i64,
    /// The length under `what_ifs`, if there are any.
    pub predicted_ns: Option<i64>,
    pub what_ifs: Vec<WhatIf>,
    pub clock_offsets: Vec<ClockOffset>,
    pub reasons: BTreeMap<Reason, i64>,
    /// Longest first. Hidden names are left out.
    pub rows: Vec<Row>,
    pub steps: Vec<Step>,
    pub notes: Vec<Note>,
    /// What it is the path of, if not of the whole run.
    pub subject: Option<String>,
    /// The paths of what ran on clocks of its own.
    pub others: Vec<CriticalPath>,
    /// What steps refer to.
    pub names: Vec<Row>,
    pub parts: Vec<Part>,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Row {
    /// Time in which no span ran goes by its reason, as in `(queue)`, and has the kind `none`.
    pub name: String,
    pub domain: String,
    pub kind: &'static str,
    pub on_path_ns: i64,
    /// The inclusive time of all spans of the name in the window.
    pub total_ns: Option<Total>,
    /// How much shorter the run would be if the name took no time.
    pub gain_ns: Option<i64>,
    #[serde(skip)]
    is_hidden: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub start_ns: i64,
    pub end_ns: i64,
    /// Its position in `names`.
    pub name: u32,
    pub reason: Reason,
    /// The span that ran, or else the one that was held up.
    pub span: Option<SpanRef>,
    /// The path reached it over a dependency that was not recorded.
    pub is_inferred: bool,
}

impl Step {
    pub fn is_gap(&self) -> bool {
        (self.name as usize) < Reason::ALL.len()
    }
}

pub fn critical_path(state: &State, options: &Options) -> Result<CriticalPath> {
    if state.is_thread_trace() {
        super::kernel::critical_paths(state, options)
    } else {
        of_spans(state, options)
    }
}

pub(super) fn of_spans(state: &State, options: &Options) -> Result<CriticalPath> {
    // Dependencies reach outside a window, so the graph is of the whole run and only the walk is windowed.
    let mut parts = state.without_window().all_parts()?;
    let has_label = |test: &dyn Fn(&str, &str) -> bool| {
        one_by_one(&parts).any(|part| {
            part.labels.rows().any(|label| test(part.string(label.name), part.string(label.domain)))
        })
    };
    if let Some(asked) =
        options.what_ifs.iter().find(|asked| !has_label(&|name, domain| asked.means(name, domain)))
    {
        return Err(Error::no_such_span("--what-if", &asked.name));
    }
    if let Some(asked) = options.collectives.iter().find(|&asked| !has_label(&|name, _| asked == name)) {
        return Err(Error::no_such_span("--collective", asked));
    }
    let has_several_ranks = parts.iter().map(|part| part.header.processes.len()).sum::<usize>() > 1;
    let collectives =
        if has_several_ranks { collectives::matched(&parts, &options.collectives)? } else { Vec::new() };
    let offsets: Vec<i64> = parts.iter().map(|part| part.offset).collect();
    let clock_offsets = clocks::align(&mut parts, &collectives);
    let selected = match state.window() {
        Some(window) if !clock_offsets.is_empty() => Some(clocks::moved_window(window, &parts, &offsets)),
        window => window,
    };

    let has_tasks = parts.iter().any(|part| !part.launches.is_empty());
    let (tasks, lanes) =
        rayon::join(|| has_tasks.then(|| tasks::Tasks::of(&parts)), || lanes::Lanes::of(&parts));
    let mut wiring = wiring::Wiring::new(&lanes);
    wiring.add_edges();
    tasks.into_iter().for_each(|tasks| tasks.add_to(&mut wiring));
    collectives.iter().for_each(|collective| wiring.add_collective(&collective.members));
    let walker = walk::Walker::new(&lanes, wiring.finish(), &options.collectives);
    let route = walker.route(selected);
    let window = route.window;
    let (steps, mut names) = rayon::join(|| walker.steps(&route), || walker.names(route.window));

    let mut reasons: BTreeMap<Reason, i64> = Reason::ALL.iter().map(|&reason| (reason, 0)).collect();
    for step in &steps {
        names[step.name as usize].on_path_ns += step.end_ns - step.start_ns;
        *reasons.entry(step.reason).or_default() += step.end_ns - step.start_ns;
    }
    let mut order: Vec<usize> =
        (0..names.len()).filter(|&name| names[name].on_path_ns > 0 && !names[name].is_hidden).collect();
    order.sort_by_key(|&name| (Reverse(names[name].on_path_ns), &names[name].name));

    let mut predicted_ns = None;
    if options.has_gains || !options.what_ifs.is_empty() {
        // The last scenario is the one that was asked for. In each of the others, one of the top names is free.
        let real_names = order.iter().copied().filter(|&name| options.has_gains && name >= Reason::ALL.len());
        let top: Vec<usize> = real_names.take(SCENARIOS - 1).collect();
        let lengths = walker.replay(&route, |name| {
            let asked =
                options.what_ifs.iter().filter(|asked| asked.means(&names[name].name, &names[name].domain));
            let mut factors = std::array::from_fn(|scenario| f64::from(top.get(scenario) != Some(&name)));
            factors[SCENARIOS - 1] = asked.map(|asked| asked.factor).product();
            factors
        });
        predicted_ns = (!options.what_ifs.is_empty()).then_some(lengths[SCENARIOS - 1]);
        for (name, length) in top.into_iter().zip(lengths) {
            names[name].gain_ns = Some(window.to - window.from - length);
        }
    }
    let rows = order.into_iter().map(|name| names[name].clone()).collect();
    let found = gaps::Found {
        parts: &parts,
        collectives: &collectives,
        clock_offsets: &clock_offsets,
        steps: &steps,
    };
    let notes = gaps::notes(found, options);
    let what_ifs = options.what_ifs.clone();
    Ok(CriticalPath {
        unit: state.unit(),
        start_ns: window.from,
        end_ns: window.to,
        predicted_ns,
        what_ifs,
        clock_offsets,
        reasons,
        rows,
        steps,
        notes,
        subject: None,
        others: Vec::new(),
        names,
        parts,
    })
}

impl CriticalPath {
    /// Multiplies the times of the steps, for drawing them in another unit.
    pub fn scale_steps(&mut self, factor: f64) {
        for time in self.steps.iter_mut().flat_map(|step| [&mut step.start_ns, &mut step.end_ns]) {
            *time = (*time as f64 * factor).round() as i64;
        }
        self.others.iter_mut().for_each(|other| other.scale_steps(factor));
    }

    /// The spans that ran on the path, as rows of `parts`, which may be cut to the window.
    pub fn in_parts(&self, parts: &[Part]) -> Vec<SpanRef> {
        let find = |span: SpanRef| {
            let (whole, row) = span.in_parts(&self.parts);
            let part = &parts[span.part as usize];
            let rows = part.tracks.spans(whole.tracks.containing(row));
            let start = whole.spans.start[row];
            let first = rows.start + part.spans.start[rows.clone()].partition_point(|&other| other < start);
            let mut alike =
                (first..rows.end).take_while(|&other| part.spans.start[other] == part.spans.start[first]);
            alike
                .find(|&other| part.spans.label[other] == whole.spans.label[row])
                .map(|row| SpanRef::new(span.part as usize, row))
        };
        self.steps.iter().filter(|step| !step.is_gap()).filter_map(|step| find(step.span?)).collect()
    }
}
