//! What the order of executed instructions shows: loops, and what each wait waited on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::state::Part;
use crate::state::waves::{InstructionClass, UNPLACED};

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
    let code = &part.code;
    let classes = &*part.code.class;
    // By first row: the last row, and how often a branch went back.
    let mut found: BTreeMap<usize, (usize, u64)> = BTreeMap::new();
    let mut last_seen_in = vec![usize::MAX; code.len()];
    let mut hits = vec![0u64; code.len()];
    for wave in 0..part.waves.len() {
        let mut before = 0;
        for row in part.instructions.code[part.waves.instructions(wave)]
            .iter()
            .filter(|&&row| row != UNPLACED)
            .map(|&row| row as usize)
        {
            // A compiler also jumps backwards to code that has not run yet, which makes no loop.
            if row <= before && last_seen_in[row] == wave && classes[before] == InstructionClass::Branch as u8
            {
                let (last, repeats) = found.entry(row).or_default();
                *last = before.max(*last);
                *repeats = *repeats + 1;
            }
            before = row;
            last_seen_in[row] = wave;
            hits[row] = hits[row] + 1;
        }
    }
    let describe = |(first, (last, repeats)): (usize, (usize, u64))| Loop {
        first_line: code.line[first],
        last_line: code.line[last],
        entries: hits[first] - repeats,
        iterations: hits[first],
        latency_cycles: code.latency[first..=last].iter().fold(0, |sum, &cycles| cycles.saturating_add(sum)),
    };
    found.into_iter().map(describe).collect()
}

pub fn waits(part: &Part) -> Vec<Wait> {
    #[derive(Default)]
    struct Tally {
        executions: u64,
        in_flight: u64,
        most_in_flight: u32,
        accesses: FxHashMap<u32, u64>,
    }
    let executed = &*part.instructions.code;
    let code = &part.code;
    let mut tallies = FxHashMap::<u32, Tally>::default();
    let mut last_wait = None;
    for retired in part
        .awaits
        .rows()
        .filter(|retired| executed[retired.wait as usize].max(executed[retired.access as usize]) != UNPLACED)
    {
        let tally = tallies.entry(executed[retired.wait as usize]).or_default();
        *tally.accesses.entry(executed[retired.access as usize]).or_default() += 1;
        if last_wait.replace(retired.wait) != Some(retired.wait) {
            tally.executions = tally.executions + 1;
            tally.in_flight = tally.in_flight + u64::from(retired.in_flight);
            tally.most_in_flight = tally.most_in_flight.max(retired.in_flight);
        }
    }
    let describe = |(row, tally): (u32, Tally)| {
        let access = |(row, count): (u32, u64)| Access {
            line: code.line[row as usize],
            instruction: part.string(code.text[row as usize]).into(),
            count,
        };
        let row = code.row(row as usize);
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
