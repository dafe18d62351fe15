//! Time by the user's own source: Python functions, the provenance of a task runtime's operations, and CPU samples.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Sides, for_each_part, own_times};
use crate::Result;
use crate::analysis::Total;
use crate::analysis::origins::{Origins, UNLAUNCHED, gpu_work};
use crate::link::State;
use crate::link::tasks::OperationTree;
use crate::meaning::{Code, Missing, Profiler, SAMPLE};
use crate::state::notes::NoteKind;
use crate::state::tasking::LaunchIndex;
use crate::state::{Note, Part, SpanId};
use crate::units::Unit;

const NO_SOURCE: &str = "(no source)";
const NO_SOURCES: NoteKind = NoteKind::notice(
    "no-sources",
    "the run has no Python frames of your own, no provenance and no CPU samples",
);

#[derive(Default, Serialize, Deserialize)]
pub struct Sources {
    pub unit: Unit,
    /// By the time on the host, and then by samples.
    pub rows: Vec<Source>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    /// A file and its line, a provenance, or the function that samples were in.
    pub source: String,
    /// As the profiler has it, with a function's name.
    pub name: String,
    /// Of the function's calls, or of the spans that have the provenance.
    pub count: u64,
    /// What the host did for it: in the function itself, and in the libraries that it called.
    pub exclusive_ns: Total,
    /// The same for time in which it was idle or blocked.
    pub waiting_ns: Total,
    pub gpu_ns: Total,
    pub samples: u64,
}

#[derive(Default)]
struct Table {
    rows: Vec<Source>,
    positions: FxHashMap<String, usize>,
}

pub fn by_source(state: &State) -> Result<Sources> {
    // One node may describe the operation that another runs.
    let has_catalog = state.headers().any(|header| header.catalog.is_some());
    let described = if has_catalog { state.without_window().all_parts()? } else { Vec::new() };
    let operations = OperationTree::of(&described);
    let mut table = Table::default();
    for_each_part(state, |part, sides| table.add(part, sides, &operations, state))?;

    let mut rows = table.rows;
    let mut notes = Vec::new();
    if rows.iter().all(|row| [NO_SOURCE, UNLAUNCHED].contains(&&*row.name)) {
        let profiler = state.headers().next().map_or(Profiler::Other, Profiler::of);
        notes.push(NO_SOURCES.worded(1, profiler.advise(NO_SOURCES.message, Missing::Sources)));
    }
    let pattern = state.selection().pattern.as_ref();
    rows.retain(|row| row.exclusive_ns + row.waiting_ns + row.gpu_ns > 0 || row.count + row.samples > 0);
    rows.retain(|row| pattern.is_none_or(|pattern| pattern.is_match(&row.name)));
    rows.sort_by_cached_key(|row| (Reverse((row.exclusive_ns, row.samples, row.gpu_ns)), row.name.clone()));
    Ok(Sources { unit: state.unit(), rows, notes })
}

impl Table {
    fn row(&mut self, name: &str, source: impl FnOnce() -> String) -> usize {
        self.positions.get(name).copied().unwrap_or_else(|| {
            self.positions.insert(name.into(), self.rows.len());
            self.rows.push(Source { source: source(), name: name.into(), ..Source::default() });
            self.rows.len() - 1
        })
    }

    fn add(&mut self, part: &Part, sides: Sides, operations: &OperationTree, state: &State) {
        let origins = Origins::of(part);
        let launches = LaunchIndex::of(&part.tasking);
        let provenance_of = |span: SpanId| {
            let operation = part.tasking.launches.row(launches.row(span)?).known_operation()?;
            Some(operations.get(operation).provenance).filter(|provenance| !provenance.is_empty())
        };
        let nowhere = self.row(NO_SOURCE, String::new);
        let places = origins.inherit_from_forward(nowhere, |span, above, _| {
            let row = match (origins.code(span), provenance_of(span)) {
                (Code::Own { path, line }, _) => self.row(part.name_of(span), || format!("{path}:{line}")),
                (_, Some(provenance)) => self.row(provenance, || provenance.into()),
                _ => return above,
            };
            self.rows[row].count += u64::from(sides.host && !part.kind_of(span).is_passive());
            row
        });
        if sides.host {
            for (span, &time) in own_times(part, |span| origins.caller(span)).with_ids() {
                let row = &mut self.rows[places[span].0];
                let sum =
                    if part.role_of(span).is_waiting() { &mut row.waiting_ns } else { &mut row.exclusive_ns };
                *sum += Total::from(time);
            }
            for wait in part.waits.rows() {
                self.rows[places[wait.span].0].waiting_ns += Total::from(wait.end - wait.start);
            }
            self.add_samples(part);
        }
        let time_of = state.time_selected(part);
        for work in gpu_work(part).filter(|_| sides.device) {
            let is_unlaunched = places[work].0 == nowhere && origins.caller(work).is_none();
            let row = if is_unlaunched { self.row(UNLAUNCHED, String::new) } else { places[work].0 };
            self.rows[row].gpu_ns += Total::from(time_of(work).unwrap_or(0));
        }
    }

    fn add_samples(&mut self, part: &Part) {
        for label in part.instants.label.iter().map(|&label| part.labels.row(label)) {
            if part.string(label.category) == SAMPLE {
                let function = part.string(label.name);
                let row = self.row(function, || function.into());
                self.rows[row].samples += 1;
            }
        }
    }
}
