//! The tables that an instruction-level trace of one GPU kernel adds. Times are shader cycles.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::strings::StringId;
use super::table::{coded_enum, table};
use super::{Part, Window};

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
    Code of CodeRow {
        /// The producer's number for the row, which is no source line.
        line: u64,
        text: StringId,
        /// `path:line`.
        source: StringId,
        class: u8,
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
    StallReasons of StallReason {
        code: u32,
        reason: StringId,
        samples: u64,
    }
}

table! {
    /// Each owns one run of the instructions and of the states. It is a span too.
    Waves of Wave {
        start: i64,
        end: i64,
        engine: u32,
        /// The compute unit plus one; 0 if unknown.
        unit: u32,
        simd: u32,
        slot: u32,
        /// Its instructions and states are lost.
        is_missing: u8,
        instructions_end: u32,
        states_end: u32,
    }
}

/// In `Instructions::code`, for one that the decoder could not place.
pub const UNPLACED: u32 = u32::MAX;

table! {
    /// Every execution of an instruction, by wave and time.
    Instructions of Instruction {
        /// The first attempt to issue it.
        time: i64,
        stall: u32,
        /// With the stall.
        duration: u32,
        code: u32,
    }
}

table! {
    /// What a wave did, back to back from its start.
    States of StateRun {
        state: u8,
        cycles: u32,
    }
}

table! {
    /// The memory accesses that each executed wait retired, ordered by wait. Both are rows of the instructions.
    Awaits of Await {
        wait: u32,
        access: u32,
        /// How many accesses were outstanding on the counters that the wait names.
        in_flight: u32,
    }
}

table! {
    /// The copies of source files that the trace carried.
    SourceFiles of SourceFile {
        path: StringId,
        /// An args record that is one JSON string.
        text: u32,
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

fn run_of(ends: &[u32], wave: usize) -> Range<usize> {
    wave.checked_sub(1).map_or(0, |before| ends[before] as usize)..ends[wave] as usize
}

impl Waves {
    pub fn instructions(&self, wave: usize) -> Range<usize> {
        run_of(&self.instructions_end, wave)
    }

    pub fn states(&self, wave: usize) -> Range<usize> {
        run_of(&self.states_end, wave)
    }
}

impl Wave {
    /// Its place within its engine.
    pub fn place(self) -> String {
        let unit = self.unit.checked_sub(1).map_or(String::new(), |unit| format!("CU {unit} "));
        format!("{unit}SIMD {} slot {}", self.simd, self.slot)
    }
}

impl Part {
    /// Visits a wave's placed instructions, each with the idle cycles before it.
    #[inline]
    pub fn for_each_instruction(&self, wave: usize, mut visit: impl FnMut(Instruction, u64)) {
        let all = &self.instructions;
        let rows = self.waves.instructions(wave);
        let mut busy_until = self.waves.start[wave];
        let columns = all.time[rows.clone()]
            .iter()
            .zip(&all.stall[rows.clone()])
            .zip(&all.duration[rows.clone()])
            .zip(&all.code[rows]);
        for (((&time, &stall), &duration), &code) in columns {
            if code != UNPLACED {
                visit(Instruction { time, stall, duration, code }, (time - busy_until).max(0) as u64);
            }
            busy_until = busy_until.max(time + i64::from(duration));
        }
    }

    /// Visits a wave's states, each with its start and end.
    pub fn for_each_state(&self, wave: usize, mut visit: impl FnMut(WaveState, i64, i64)) {
        let rows = self.waves.states(wave);
        let mut now = self.waves.start[wave];
        for (&state, &cycles) in self.states.state[rows.clone()].iter().zip(&self.states.cycles[rows]) {
            let end = now.saturating_add(cycles.into());
            visit(WaveState::from_code(state), std::mem::replace(&mut now, end), end);
        }
    }

    /// Works out the listing's totals from the instructions.
    pub(crate) fn recount_code(&mut self) {
        let mut totals = vec![[0u64; 4]; self.code.len()];
        for wave in 0..self.waves.len() {
            self.for_each_instruction(wave, |instruction, idle| {
                let amounts = [1, instruction.duration.into(), instruction.stall.into(), idle];
                totals[instruction.code as usize]
                    .iter_mut()
                    .zip(amounts)
                    .for_each(|(total, amount)| *total = total.saturating_add(amount));
            });
        }
        let code = &mut self.code;
        for (position, column) in
            [&mut code.hits, &mut code.latency, &mut code.stall, &mut code.idle].into_iter().enumerate()
        {
            *column = totals.iter().map(|totals| totals[position]).collect();
        }
    }

    /// Keeps the instructions that begin in the window, and cuts waves and states to it.
    pub(super) fn clip_waves(&mut self, window: Window) {
        let mut waves = Vec::new();
        let mut kept = Vec::new();
        let mut states = Vec::new();
        for (number, wave) in
            self.waves.rows().enumerate().filter(|(_, wave)| window.touches(wave.start, wave.end))
        {
            let inside = self
                .waves
                .instructions(number)
                .filter(|&row| (window.from..window.to).contains(&self.instructions.time[row]));
            kept.extend(inside.map(|row| row as u32));
            self.for_each_state(number, |state, start, end| {
                let cycles = (window.clamp(end) - window.clamp(start)) as u32;
                states.extend((cycles > 0).then_some(StateRun { state: state as u8, cycles }));
            });
            let instructions_end = kept.len() as u32;
            let states_end = states.len() as u32;
            waves.push(Wave {
                start: window.clamp(wave.start),
                end: window.clamp(wave.end),
                instructions_end,
                states_end,
                ..wave
            });
        }
        let row_of = |old: u32| kept.binary_search(&old).ok().map(|row| row as u32);
        let awaits = self
            .awaits
            .rows()
            .filter_map(|old| Some(Await { wait: row_of(old.wait)?, access: row_of(old.access)?, ..old }));
        self.awaits = Awaits::from_rows(&awaits.collect::<Vec<_>>());
        self.waves = Waves::from_rows(&waves);
        self.instructions = self.instructions.gather(&kept);
        self.states = States::from_rows(&states);
        self.recount_code();
    }
}
