//! What the order of executed instructions shows: loops, and what each wait waited on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::state::thread_trace::{CodeId, InstructionClass};
use crate::state::{IdRange, IdVec, Part};

/// From the target of backward branches to the last of them. Numbers are over all waves.
#[derive(Serialize, Deserialize)]
pub struct Loop {
    pub first_line: u64,
    pub last_line: u64,
    pub entries: u64,
    pub iterations: u64,
    pub latency_cycles: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Wait {
    pub line: u64,
    pub instruction: String,
    pub hits: u64,
    pub stall_cycles: u64,
    /// The accesses that were outstanding, over the executions that retired any.
    pub mean_in_flight: f64,
    pub most_in_flight: u32,
    pub accesses: Vec<Access>,
}

#[derive(Serialize, Deserialize)]
pub struct Access {
    pub line: u64,
    pub instruction: String,
    /// How often this wait retired it.
    pub count: u64,
}

pub fn loops(part: &Part) -> Vec<Loop> {
    let code = &part.thread_trace.code;
    let classes = &code.class;
    // By first row: the last row, and how often a branch went back.
    let mut found: BTreeMap<CodeId, (CodeId, u64)> = BTreeMap::new();
    let mut last_seen_in = IdVec::filled(None, code.len());
    let mut hits = IdVec::filled(0u64, code.len());
    for wave in part.thread_trace.waves.ids() {
        let mut before = CodeId::FIRST;
        for row in part.thread_trace.instructions.code[part.thread_trace.waves.instructions(wave)]
            .iter()
            .filter_map(|row| row.get())
        {
            // A compiler also jumps backwards to code that has not run yet, which makes no loop.
            if row <= before && last_seen_in[row] == Some(wave) && classes[before] == InstructionClass::Branch
            {
                let (last, repeats) = found.entry(row).or_default();
                *last = before.max(*last);
                *repeats += 1;
            }
            before = row;
            last_seen_in[row] = Some(wave);
            hits[row] += 1;
        }
    }
    let describe = |(first, (last, repeats)): (CodeId, (CodeId, u64))| Loop {
        first_line: code.line[first],
        last_line: code.line[last],
        entries: hits[first] - repeats,
        iterations: hits[first],
        latency_cycles: code.latency[IdRange::new(first, last + 1)]
            .iter()
            .fold(0, |sum, &cycles| cycles.saturating_add(sum)),
    };
    found.into_iter().map(describe).collect()
}

pub fn waits(part: &Part) -> Vec<Wait> {
    #[derive(Default)]
    struct Tally {
        executions: u64,
        in_flight: u64,
        most_in_flight: u32,
        accesses: FxHashMap<CodeId, u64>,
    }
    let executed = &part.thread_trace.instructions.code;
    let code = &part.thread_trace.code;
    let mut tallies = FxHashMap::<CodeId, Tally>::default();
    let mut last_wait = None;
    for retired in part.thread_trace.awaits.rows() {
        let Some((wait, access)) = executed[retired.wait].get().zip(executed[retired.access].get()) else {
            continue;
        };
        let tally = tallies.entry(wait).or_default();
        *tally.accesses.entry(access).or_default() += 1;
        if last_wait.replace(retired.wait) != Some(retired.wait) {
            tally.executions += 1;
            tally.in_flight += u64::from(retired.in_flight);
            tally.most_in_flight = tally.most_in_flight.max(retired.in_flight);
        }
    }
    let describe = |(row, tally): (CodeId, Tally)| {
        let access = |(row, count): (CodeId, u64)| Access {
            line: code.line[row],
            instruction: part.string(code.text[row]).into(),
            count,
        };
        let row = code.row(row);
        let mut accesses = tally.accesses.into_iter().map(access).collect::<Vec<_>>();
        accesses.sort_by_key(|access| access.line);
        Wait {
            line: row.line,
            instruction: part.string(row.text).into(),
            hits: row.hits,
            stall_cycles: row.stall,
            mean_in_flight: tally.in_flight as f64 / tally.executions as f64,
            most_in_flight: tally.most_in_flight,
            accesses,
        }
    };
    let mut waits: Vec<Wait> = tallies.into_iter().map(describe).collect();
    waits.sort_by_key(|wait| (Reverse(wait.stall_cycles), wait.line));
    waits
}
