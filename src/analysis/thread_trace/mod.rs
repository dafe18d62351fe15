//! Where the cycles of one kernel went, from an instruction-level trace.

mod drawing;
mod flow;
mod path;

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use drawing::{NO_CLOCK_RATE, drawn, line_domain, nanos_per_cycle};
pub use flow::{Loop, Wait};
pub use path::critical_paths;
use serde::{Deserialize, Serialize};

use super::counters;
use crate::link::State;
use crate::state::args::Args;
use crate::state::thread_trace::{CodeRow, InstructionClass, OCCUPANCY, ThreadTrace, WaveId, WaveState};
use crate::state::{IdVec, Part, PartId};
use crate::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
pub struct Profile {
    pub overview: Overview,
    /// Hottest first. The whole listing is there, with its labels and what never ran.
    pub instructions: Vec<Instruction>,
    pub sources: Vec<Source>,
    pub waves: Vec<Wave>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Overview {
    pub duration_cycles: i64,
    #[serde(flatten)]
    pub trace: ThreadTrace,
    /// How many were traced.
    pub waves: u64,
    pub totals: Cost,
    pub classes: BTreeMap<InstructionClass, Cost>,
    /// Added up over the waves. They are not the costs regrouped.
    pub state_cycles: BTreeMap<WaveState, u64>,
    pub occupancy: Vec<Occupancy>,
    /// The sum of each performance counter.
    pub performance_counters: BTreeMap<String, f64>,
    pub stall_reasons: BTreeMap<String, u64>,
    pub loops: Vec<Loop>,
    /// Longest stall first.
    pub waits: Vec<Wait>,
}

/// Latency is issue and stall together. Idle is the time before an instruction in which its wave did nothing.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Cost {
    pub hits: u64,
    pub latency_cycles: u64,
    pub issue_cycles: u64,
    pub stall_cycles: u64,
    pub idle_cycles: u64,
    pub issued_samples: u64,
    pub stalled_samples: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Instruction {
    pub line: u64,
    pub instruction: String,
    pub source: String,
    #[serde(flatten)]
    pub cost: Cost,
    pub class: InstructionClass,
    pub code_object: u64,
    pub address: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    pub source: String,
    /// The line itself, if the trace has a copy of its file.
    pub text: String,
    pub instructions: u64,
    #[serde(flatten)]
    pub cost: Cost,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wave {
    pub engine: u32,
    pub cu: Option<u32>,
    pub simd: u32,
    pub slot: u32,
    pub start_cycles: i64,
    pub duration_cycles: i64,
    pub is_missing: bool,
    pub hits: u64,
    pub latency_cycles: u64,
    pub stall_cycles: u64,
    pub idle_cycles: u64,
    pub hits_by_class: BTreeMap<InstructionClass, u64>,
    pub state_cycles: BTreeMap<WaveState, u64>,
    pub stall_cycles_by_class: BTreeMap<InstructionClass, u64>,
}

/// Resident waves on all compute units of one engine, from its first wave to its last.
#[derive(Serialize, Deserialize)]
pub struct Occupancy {
    pub engine: String,
    pub mean_waves: f64,
    pub peak_waves: u64,
}

impl Cost {
    fn of(row: CodeRow) -> Cost {
        Cost {
            hits: row.hits,
            latency_cycles: row.latency,
            issue_cycles: row.latency.saturating_sub(row.stall),
            stall_cycles: row.stall,
            idle_cycles: row.idle,
            issued_samples: row.issued_samples,
            stalled_samples: row.stalled_samples,
        }
    }

    fn add(&mut self, mut other: Cost) {
        fn numbers(cost: &mut Cost) -> [&mut u64; 7] {
            let Cost {
                hits,
                latency_cycles,
                issue_cycles,
                stall_cycles,
                idle_cycles,
                issued_samples,
                stalled_samples,
            } = cost;
            [hits, latency_cycles, issue_cycles, stall_cycles, idle_cycles, issued_samples, stalled_samples]
        }
        for (sum, more) in numbers(self).into_iter().zip(numbers(&mut other)) {
            *sum = sum.saturating_add(*more);
        }
    }

    /// Cycles or samples, whichever the trace has.
    pub fn heat(self) -> u64 {
        self.latency_cycles.saturating_add(self.issued_samples).saturating_add(self.stalled_samples)
    }
}

impl Wave {
    /// With every class and state.
    pub fn zero() -> Wave {
        let classes = InstructionClass::ALL.iter().filter(|&&class| class != InstructionClass::Label);
        let hits_by_class: BTreeMap<_, _> = classes.map(|&class| (class, 0)).collect();
        let state_cycles = WaveState::ALL.iter().map(|&state| (state, 0)).collect();
        Wave { stall_cycles_by_class: hits_by_class.clone(), hits_by_class, state_cycles, ..Wave::default() }
    }
}

pub fn no_instructions() -> Error {
    Error::usage("this run is no thread trace, so it has no instructions or waves")
}

/// The only part of a thread trace.
fn traced_part(state: &State) -> Result<(Part, ThreadTrace)> {
    let facts = state.headers().next().and_then(|header| header.thread_trace.clone());
    let facts = facts.ok_or_else(no_instructions)?;
    Ok((state.part(PartId::FIRST)?, facts))
}

pub fn profile(state: &State) -> Result<Profile> {
    let (part, trace) = traced_part(state)?;
    let (waves, (loops, waits)) = rayon::join(|| waves(&part), || (flow::loops(&part), flow::waits(&part)));
    let duration_cycles = part.last_end().unwrap_or(0);
    let mut overview =
        Overview { duration_cycles, trace, waves: waves.len() as u64, loops, waits, ..Overview::default() };
    let describe = |row: CodeRow| Instruction {
        line: row.line,
        instruction: part.string(row.text).into(),
        source: part.string(row.source).into(),
        cost: Cost::of(row),
        class: row.class,
        code_object: row.code_object,
        address: row.address,
    };
    let tables = &part.thread_trace;
    let listed = tables.code.ids().filter(|&code| state.window().is_none() || tables.is_in_window(code));
    let mut instructions: Vec<Instruction> = listed.map(|code| describe(tables.code.row(code))).collect();
    for row in instructions.iter().filter(|row| row.cost.hits > 0 || row.cost.heat() > 0) {
        overview.totals.add(row.cost);
        overview.classes.entry(row.class).or_default().add(row.cost);
    }
    for (&state, &cycles) in waves.iter().flat_map(|wave| &wave.state_cycles) {
        *overview.state_cycles.entry(state).or_default() += cycles;
    }
    for reason in part.thread_trace.stall_reasons.rows() {
        let samples = overview.stall_reasons.entry(part.string(reason.reason).into()).or_default();
        *samples = samples.saturating_add(reason.samples);
    }
    add_counters(&part, &mut overview);
    let pattern = state.selection().pattern.as_ref();
    instructions.retain(|row| {
        pattern.is_none_or(|pattern| pattern.is_match(&row.instruction) || pattern.is_match(&row.source))
    });
    instructions.sort_by_key(|row| (Reverse(row.cost.heat()), row.line));
    Ok(Profile { overview, sources: sources(&part, &instructions)?, instructions, waves })
}

fn add_counters(part: &Part, overview: &mut Overview) {
    let resident = counters::of_part(part).filter(|counter| counter.name == OCCUPANCY);
    overview.occupancy = resident
        .map(|counter| Occupancy {
            engine: counter.group,
            mean_waves: counter.mean,
            peak_waves: counter.peak as u64,
        })
        .collect();
    let mut sums = IdVec::filled(0.0, part.counters.len());
    for sample in part.samples.rows() {
        sums[sample.counter] += sample.value;
    }
    for (name, sum) in part
        .counters
        .name
        .iter()
        .map(|&name| part.string(name))
        .zip(sums)
        .filter(|&(name, _)| name != OCCUPANCY)
    {
        *overview.performance_counters.entry(name.into()).or_default() += sum;
    }
}

fn waves(part: &Part) -> Vec<Wave> {
    let describe = |(number, wave): (WaveId, crate::state::thread_trace::Wave)| {
        let mut hits = [0; 256];
        let mut stalls = [0; 256];
        let mut states = [0; WaveState::ALL.len()];
        let mut row = Wave::zero();
        let classes = &part.thread_trace.code.class;
        part.thread_trace.for_each_instruction(number, |instruction| {
            hits[classes[instruction.code] as usize] += 1;
            stalls[classes[instruction.code] as usize] += u64::from(instruction.stall);
            row.latency_cycles += u64::from(instruction.duration);
            row.stall_cycles += u64::from(instruction.stall);
            row.idle_cycles = row.idle_cycles.saturating_add(instruction.idle);
        });
        part.thread_trace
            .for_each_state(number, |state, start, end| states[state as usize] += (end - start) as u64);
        for (&class, count) in &mut row.hits_by_class {
            *count = hits[class as usize];
        }
        for (&class, cycles) in &mut row.stall_cycles_by_class {
            *cycles = stalls[class as usize];
        }
        for (&state, cycles) in &mut row.state_cycles {
            *cycles = states[state as usize];
        }
        Wave {
            engine: wave.engine,
            cu: wave.unit.get(),
            simd: wave.simd,
            slot: wave.slot,
            start_cycles: part.run_time(wave.start),
            duration_cycles: wave.end - wave.start,
            is_missing: wave.is_missing,
            hits: hits.iter().sum(),
            ..row
        }
    };
    part.thread_trace.waves.with_ids().map(describe).collect()
}

/// The trace's own copies of source files, by their original paths.
pub(crate) fn source_copies(part: &Part) -> Result<BTreeMap<&str, String>> {
    let records = Args::fetch(part, part.thread_trace.source_files.text.iter().copied())?;
    let copy = |file: crate::state::thread_trace::SourceFile| {
        Some((part.string(file.path), serde_json::from_slice(records.record(file.text)).ok()?))
    };
    Ok(part.thread_trace.source_files.rows().filter_map(copy).collect())
}

fn sources(part: &Part, instructions: &[Instruction]) -> Result<Vec<Source>> {
    let copies = source_copies(part)?;
    let text_of = |source: &str| {
        // Of the frames of inlined code, the first is shown.
        let (path, line) = source.split(" -> ").next()?.rsplit_once(':')?;
        Some(copies.get(path)?.lines().nth(line.parse::<usize>().ok()?.checked_sub(1)?)?.trim().to_owned())
    };
    let mut sources: BTreeMap<&str, Source> = BTreeMap::new();
    for row in instructions.iter().filter(|row| row.class != InstructionClass::Label) {
        let new = || Source {
            source: row.source.clone(),
            text: text_of(&row.source).unwrap_or_default(),
            ..Source::default()
        };
        let source = sources.entry(&row.source).or_insert_with(new);
        source.instructions += 1;
        source.cost.add(row.cost);
    }
    let mut sources: Vec<Source> = sources.into_values().collect();
    sources.sort_by_key(|source| Reverse(source.cost.heat()));
    Ok(sources)
}
