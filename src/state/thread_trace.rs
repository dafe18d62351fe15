//! The tables that an instruction-level trace of one GPU kernel adds. Times are shader cycles.

use serde::{Deserialize, Serialize};

use super::column::cells;
use super::columnar::{coded_enum, table, table_set};
use super::ids::{ArgsId, IdRange, IdVec, StringId, ids};
use super::maybe::{Maybe, Nullable};
use super::select::Window;

ids! {
    /// A row of the kernel's listing.
    CodeId,
    WaveId,
    /// One execution of an instruction.
    InstructionId,
    StateRunId,
}

cells!("<u4": CodeId, InstructionId, StateRunId);

/// Format 1 stores these as they are, with the largest number for none.
impl Nullable for CodeId {
    type Stored = u32;
    const NONE: u32 = u32::MAX;

    #[inline(always)]
    fn store(self) -> u32 {
        self.0
    }

    #[inline(always)]
    fn restore(stored: u32) -> Self {
        CodeId(stored)
    }
}

table_set! {
    WaveTables {
        code: Code,
        stall_reasons: StallReasons,
        waves: Waves,
        instructions: Instructions,
        states: States,
        awaits: Awaits,
        source_files: SourceFiles,
    }
}

/// What is known of the traced kernel as a whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ThreadTrace {
    pub kernel: String,
    /// Waves that started on any compute unit of the traced engines, and how many units those are.
    pub launches: u64,
    pub compute_units: u64,
    /// Cycles in a second, if the trace tells.
    pub hertz: Option<u64>,
    /// Each engine's times count from its own first event.
    pub has_separate_clocks: bool,
    /// The listing has samples of the program counter, and there are no waves.
    pub is_sampled: bool,
}

/// The name of each engine's counter of resident waves.
pub const OCCUPANCY: &str = "occupancy";

coded_enum! {
    InstructionClass {
        #[default]
        Other = "other",
        /// The name of the function that follows.
        Label = "label",
        Vector = "vector",
        Matrix = "matrix",
        Scalar = "scalar",
        VectorMemory = "vector-memory",
        ScalarMemory = "scalar-memory",
        SharedMemory = "shared-memory",
        Branch = "branch",
        Wait = "wait",
        Barrier = "barrier",
    }
}

coded_enum! {
    WaveState {
        #[default]
        Empty = "empty",
        Idle = "idle",
        Exec = "exec",
        Wait = "wait",
        Stall = "stall",
    }
}

table! {
    /// The kernel's listing, with totals over all waves. Latency includes stall, but not idle.
    Code[CodeId] of CodeRow {
        /// The producer's number for the row, which is no source line.
        line: u64,
        text: StringId,
        /// `path:line`.
        source: StringId,
        class: InstructionClass,
        code_object: u64,
        address: u64,
        hits: u64,
        latency: u64,
        stall: u64,
        idle: u64,
        issued_samples: u64,
        stalled_samples: u64,
    }
}

table! {
    /// Why sampled instructions had stalled.
    StallReasons[usize] of StallReason {
        code: CodeId,
        reason: StringId,
        samples: u64,
    }
}

table! {
    /// Each owns one run of the instructions and of the states. It is a span too.
    Waves[WaveId] of Wave {
        start: i64,
        end: i64,
        engine: u32,
        /// The compute unit.
        unit: Maybe<u32>,
        simd: u32,
        slot: u32,
        /// Its instructions and states are lost.
        is_missing: bool,
        instructions_end: InstructionId,
        states_end: StateRunId,
    }
}

table! {
    /// Every execution of an instruction, by wave and time.
    Instructions[InstructionId] of Instruction {
        /// The first attempt to issue it.
        time: i64,
        stall: u32,
        /// With the stall.
        duration: u32,
        /// None for one that the decoder could not place.
        code: Maybe<CodeId>,
    }
}

table! {
    /// What a wave did, back to back from its start.
    States[StateRunId] of StateRun {
        state: WaveState,
        cycles: u32,
    }
}

table! {
    /// The memory accesses that each executed wait retired, ordered by wait.
    Awaits[usize] of Await {
        wait: InstructionId,
        access: InstructionId,
        /// How many accesses were outstanding on the counters that the wait names.
        in_flight: u32,
    }
}

table! {
    /// The copies of source files that the trace carried.
    SourceFiles[usize] of SourceFile {
        path: StringId,
        /// An args record that is one JSON string.
        text: Maybe<ArgsId>,
    }
}

/// A row's source with only the file's name and line of each frame.
pub fn without_folders(source: &str) -> String {
    source
        .split(" -> ")
        .map(|frame| frame.rsplit('/').next().unwrap_or(frame))
        .collect::<Vec<_>>()
        .join(" -> ")
}

/// What the group of an engine's tracks and counters is called.
pub fn engine_name(engine: u32) -> String {
    format!("SE {engine}")
}

impl Waves {
    pub fn instructions(&self, wave: WaveId) -> IdRange<InstructionId> {
        IdRange::run_of(&self.instructions_end, wave.index())
    }

    pub fn containing(&self, instruction: InstructionId) -> WaveId {
        WaveId::new(self.instructions_end.partition_point(|&end| end <= instruction))
    }

    pub fn states(&self, wave: WaveId) -> IdRange<StateRunId> {
        IdRange::run_of(&self.states_end, wave.index())
    }
}

impl Wave {
    /// Its place within its engine.
    pub fn place(self) -> String {
        let unit = self.unit.get().map_or(String::new(), |unit| format!("CU {unit} "));
        format!("{unit}SIMD {} slot {}", self.simd, self.slot)
    }
}

/// An execution of an instruction that has a place in the listing.
#[derive(Clone, Copy)]
pub struct Execution {
    pub id: InstructionId,
    pub code: CodeId,
    pub stall: u32,
    pub duration: u32,
    /// The cycles before it in which its wave did nothing.
    pub idle: u64,
}

impl WaveTables {
    #[inline]
    pub fn for_each_instruction(&self, wave: WaveId, mut visit: impl FnMut(Execution)) {
        let all = &self.instructions;
        let rows = self.waves.instructions(wave);
        let mut busy_until = self.waves.start[wave];
        let times =
            all.time[rows.clone()].iter().zip(&all.stall[rows.clone()]).zip(&all.duration[rows.clone()]);
        for (index, (((&time, &stall), &duration), code)) in times.zip(&all.code[rows.clone()]).enumerate() {
            if let Some(code) = code.get() {
                let idle = (time - busy_until).max(0) as u64;
                visit(Execution { id: rows.start + index, code, stall, duration, idle });
            }
            busy_until = busy_until.max(time + i64::from(duration));
        }
    }

    /// Visits a wave's states, each with its start and end.
    pub fn for_each_state(&self, wave: WaveId, mut visit: impl FnMut(WaveState, i64, i64)) {
        let rows = self.waves.states(wave);
        let mut now = self.waves.start[wave];
        for (&state, &cycles) in self.states.state[rows.clone()].iter().zip(&self.states.cycles[rows]) {
            let end = now.saturating_add(cycles.into());
            visit(state, now, end);
            now = end;
        }
    }

    /// Whether a row of the listing belongs to the window that the waves are cut to. Without waves nothing tells.
    pub fn is_in_window(&self, code: CodeId) -> bool {
        self.code.hits[code] > 0 || self.code.class[code] == InstructionClass::Label || self.waves.is_empty()
    }

    /// Works out the listing's totals from the instructions.
    pub fn recount_code(&mut self) {
        #[derive(Clone, Default)]
        struct Totals {
            hits: u64,
            latency: u64,
            stall: u64,
            idle: u64,
        }
        let mut totals = IdVec::filled(Totals::default(), self.code.len());
        for wave in self.waves.ids() {
            self.for_each_instruction(wave, |execution| {
                let totals = &mut totals[execution.code];
                totals.hits += 1;
                totals.latency += u64::from(execution.duration);
                totals.stall += u64::from(execution.stall);
                totals.idle = totals.idle.saturating_add(execution.idle);
            });
        }
        self.code.hits = totals.iter().map(|totals| totals.hits).collect();
        self.code.latency = totals.iter().map(|totals| totals.latency).collect();
        self.code.stall = totals.iter().map(|totals| totals.stall).collect();
        self.code.idle = totals.iter().map(|totals| totals.idle).collect();
    }

    /// Keeps the instructions that begin in the window, and cuts waves and states to it.
    pub(super) fn clip(&mut self, window: Window) {
        // Without waves, the listing's totals are all that there is.
        if self.waves.is_empty() {
            return;
        }
        let mut waves = Vec::new();
        let mut kept = IdVec::<InstructionId, InstructionId>::default();
        let mut states = IdVec::default();
        for (id, wave) in self.waves.with_ids().filter(|(_, wave)| window.touches(wave.start, wave.end)) {
            let is_inside =
                |&row: &InstructionId| (window.from..window.to).contains(&self.instructions.time[row]);
            kept.extend(self.waves.instructions(id).filter(is_inside));
            self.for_each_state(id, |state, start, end| {
                let cycles = (window.clamp(end) - window.clamp(start)) as u32;
                if cycles > 0 {
                    states.push(StateRun { state, cycles });
                }
            });
            waves.push(Wave {
                start: window.clamp(wave.start),
                end: window.clamp(wave.end),
                instructions_end: kept.next_id(),
                states_end: states.next_id(),
                ..wave
            });
        }
        let new_id = |old: InstructionId| kept.binary_search(&old).ok().map(InstructionId::new);
        let renumber =
            |old: Await| Some(Await { wait: new_id(old.wait)?, access: new_id(old.access)?, ..old });
        self.awaits = Awaits::from_rows(&Vec::from_iter(self.awaits.rows().filter_map(renumber)));
        self.waves = Waves::from_rows(&waves);
        self.instructions = self.instructions.gather(&kept);
        self.states = States::from_rows(&states);
        self.recount_code();
    }
}
