//! Two builds of one kernel. Costs are per wave, and the spread between waves stands in for that between runs.

use rustc_hash::FxHashMap;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::estimate::Moments;
use super::sample::{Kernel, Repeats, Sample, SampleRow, Sampling};
use crate::analysis::Total;
use crate::analysis::path::CriticalPath;
use crate::analysis::rows::{Grouping, Key};
use crate::analysis::thread_trace::{self, line_domain};
use crate::link::State;
use crate::state::thread_trace::{CodeId, CodeRow, InstructionClass, WaveId, WaveTables, without_folders};
use crate::state::{IdVec, Kind, PartId};
use crate::{Error, Result};

/// How the last side's instructions differ from the first's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct CodeChanges {
    pub added: usize,
    pub removed: usize,
    /// The same operation with other operands.
    pub changed: usize,
}

pub fn sample(state: &State, sampling: &Sampling) -> Result<Sample> {
    let mut sample = Sample::of(state);
    measure(state, sampling, &mut sample)?;
    if sampling.has_path {
        let path = thread_trace::critical_paths(state, &Default::default())?;
        let waits = waits_on_path(state, &path)?;
        sample.add_path(path, state);
        for row in &mut sample.rows {
            row.on_path = row.line.and_then(|line| waits.get(&line).copied()).unwrap_or(row.on_path);
        }
    }
    Ok(sample)
}

/// Fills in what a thread trace has in place of spans.
fn measure(state: &State, sampling: &Sampling, sample: &mut Sample) -> Result<()> {
    if sampling.per.is_some()
        || sampling.gpu_grouping.is_some()
        || matches!(sampling.grouping, Grouping::Rank | Grouping::Stack)
    {
        return Err(Error::usage("thread traces are compared per wave, and by instruction, source or kind"));
    }
    let part = state.part(PartId::FIRST)?;
    let pattern = state.selection().pattern.as_ref();
    if sampling.by_source
        && part.thread_trace.code.source.iter().all(|&source| part.string(source).is_empty())
    {
        return Err(Error::usage("this thread trace has no source lines")
            .help("compile the kernel with -g, or compare by instruction"));
    }
    let is_instruction = |row: &CodeRow| row.class != InstructionClass::Label;
    let is_shown = |row: &CodeRow| {
        pattern
            .is_none_or(|pattern| [row.text, row.source].iter().any(|&id| pattern.is_match(part.string(id))))
    };
    let mut numbers = FxHashMap::default();
    let rows = &mut sample.rows;
    let row_of = |code: CodeRow| {
        let (name, domain, line) = match sampling.grouping {
            _ if !is_instruction(&code) || !is_shown(&code) => return None,
            // Builds lie in different folders.
            _ if sampling.by_source => (without_folders(part.string(code.source)), String::new(), None),
            Grouping::Kind => (code.class.as_str().into(), String::new(), None),
            _ => (part.string(code.text).into(), line_domain(code.line), Some(code.line)),
        };
        let number = *numbers
            .entry(Key { name, domain, kind: Some(Kind::Wave), stack: None })
            .or_insert_with_key(|key| {
                rows.push(SampleRow { key: key.clone(), line, ..SampleRow::default() });
                rows.len() - 1
            });
        let row = &mut rows[number];
        row.count = row.count.saturating_add(code.hits);
        row.exclusive += Total::from(code.latency);
        row.inclusive = row.exclusive;
        Some(number)
    };
    let row_of: IdVec<CodeId, Option<usize>> = part.thread_trace.code.rows().map(row_of).collect();
    let (spreads, whole) = spread_between_waves(&part.thread_trace, &row_of, rows.len());
    for (row, spread) in rows.iter_mut().zip(spreads) {
        row.noise = spread.noise();
    }

    let waves = part.thread_trace.waves.len() as u64;
    let latency = part.thread_trace.code.latency.iter().map(|&cycles| Total::from(cycles)).sum();
    let listing = part
        .thread_trace
        .code
        .rows()
        .filter(is_instruction)
        .map(|row| (row.line, part.string(row.text).into()))
        .collect();
    sample.duration = part.last_end().unwrap_or(0).into();
    sample.extent = latency;
    sample.exclusive = latency;
    let name = part.header.thread_trace.as_ref().map(|facts| facts.kernel.clone()).unwrap_or_default();
    sample.divisors = [waves.max(1), 1];
    sample.kernel = Some(Kernel { name, is_unrelated: false, waves, latency, noise: whole.noise(), listing });
    Ok(())
}

/// By line, the time of each wait in the wave that `path` follows. The path books a stall on the access, but latency
/// books it on the wait, and a row's two numbers have to agree.
fn waits_on_path(state: &State, path: &CriticalPath) -> Result<FxHashMap<u64, i64>> {
    let part = state.part(PartId::FIRST)?;
    let WaveTables { waves, code, .. } = &part.thread_trace;
    let mut times = FxHashMap::default();
    let ends_path = |&wave: &WaveId| !waves.is_missing[wave] && part.run_time(waves.end[wave]) == path.end_ns;
    let distance = |&wave: &WaveId| part.run_time(waves.start[wave]).abs_diff(path.start_ns);
    if let Some(wave) = waves.ids().filter(ends_path).min_by_key(distance) {
        part.thread_trace.for_each_instruction(wave, |execution| {
            if code.class[execution.code] == InstructionClass::Wait {
                *times.entry(code.line[execution.code]).or_default() += i64::from(execution.duration);
            }
        });
    }
    Ok(times)
}

/// Of each row's latency in a wave, and of all.
fn spread_between_waves(
    trace: &WaveTables,
    row_of: &IdVec<CodeId, Option<usize>>,
    row_count: usize,
) -> (Vec<Moments>, Moments) {
    let mut spreads = vec![Moments::default(); row_count];
    let mut whole = Moments::default();
    for wave in trace.waves.ids().filter(|&wave| !trace.waves.is_missing[wave]) {
        let mut latencies = vec![0u64; row_count];
        let mut total = 0;
        trace.for_each_instruction(wave, |execution| {
            total += u64::from(execution.duration);
            if let Some(row) = row_of[execution.code] {
                latencies[row] += u64::from(execution.duration);
            }
        });
        for (spread, latency) in spreads.iter_mut().zip(latencies) {
            spread.add(latency as f64);
        }
        whole.add(total as f64);
    }
    (spreads, whole)
}

/// Gives the instructions of every run the keys of their counterparts in the first, and drops those that ran in none.
/// Registers and addresses shift between builds, so it goes by the longest common sequence of operations.
pub fn align(sides: &mut [Repeats]) -> Option<CodeChanges> {
    let Kernel { name, listing: reference, .. } = sides[0].samples[0].kernel.clone()?;
    let mut changes = None;
    fn operations(listing: &[(u64, String)]) -> Vec<&str> {
        listing.iter().map(|(_, text)| text.split_whitespace().next().unwrap_or_default()).collect()
    }
    for sample in sides.iter_mut().flat_map(|side| &mut side.samples) {
        let kernel = sample.kernel.as_mut()?;
        let own = &kernel.listing;
        let steps = capture_diff_slices(Algorithm::Myers, &operations(&reference), &operations(own));
        let pairs = steps
            .iter()
            .filter(|step| step.tag() == DiffTag::Equal)
            .flat_map(|step| step.old_range().zip(step.new_range()));
        let counterparts: FxHashMap<u64, &(u64, String)> = pairs
            .map(|(old, new)| {
                let (line, _) = own[new];
                (line, &reference[old])
            })
            .collect();
        let changed = own
            .iter()
            .filter(|(line, text)| counterparts.get(line).is_some_and(|(_, old_text)| old_text != text))
            .count();
        kernel.is_unrelated = kernel.name != name && 4 * counterparts.len() < own.len() + reference.len();
        changes = Some(CodeChanges {
            added: own.len() - counterparts.len(),
            removed: reference.len() - counterparts.len(),
            changed,
        });
        for row in &mut sample.rows {
            match row.line.map(|line| counterparts.get(&line)) {
                Some(Some((line, text))) => {
                    (row.key.name, row.key.domain) = (text.clone(), line_domain(*line))
                }
                Some(None) => row.key.domain.insert_str(0, "new "),
                None => {}
            }
        }
    }
    let rows = sides.iter().flat_map(|side| &side.samples).flat_map(|sample| &sample.rows);
    let executed: rustc_hash::FxHashSet<Key> =
        rows.filter(|row| row.count > 0).map(|row| row.key.clone()).collect();
    for sample in sides.iter_mut().flat_map(|side| &mut side.samples) {
        sample.rows.retain(|row| executed.contains(&row.key));
    }
    changes
}
