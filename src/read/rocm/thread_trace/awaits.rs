//! Which memory accesses each executed wait retired. Wave files list them without times, so the hardware's counters
//! are replayed instead.

use std::collections::VecDeque;

use crate::state::columnar::Writer;
use crate::state::thread_trace::{Await, Awaits, CodeId, InstructionId};
use crate::state::{IdRange, IdVec, Maybe};

/// The counters. Later generations split the first two.
const SHARED: usize = 0;
const LOAD: usize = 1;
const STORE: usize = 2;
const SCALAR: usize = 3;
const SAMPLE: usize = 4;
const BVH: usize = 5;
const COUNTERS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    None,
    Access {
        counter: usize,
        is_ordered: bool,
    },
    /// It may go to either memory, so it counts for both and spoils their order.
    Flat,
    /// For each counter, how many accesses may remain.
    Wait([Option<u8>; COUNTERS]),
}

impl Effect {
    pub fn of(text: &str, generation: u64) -> Effect {
        let (mnemonic, operands) = text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| mnemonic.starts_with(prefix));
        let scalar = if generation >= 12 { SCALAR } else { SHARED };
        let ordered = |counter| Effect::Access { counter, is_ordered: true };
        let returns = operands.contains("glc") || operands.contains("RETURN");
        let is_store = mnemonic.contains("_store") || (mnemonic.contains("_atomic") && !returns);
        match mnemonic {
            _ if starts(&["s_wait"]) => Effect::wait(mnemonic, operands),
            _ if starts(&["ds_"]) => ordered(SHARED),
            _ if starts(&["s_sendmsg"]) => ordered(scalar),
            _ if starts(&["s_load", "s_store", "s_buffer_load", "s_buffer_store"]) => {
                Effect::Access { counter: scalar, is_ordered: false }
            }
            _ if starts(&["flat_"]) => Effect::Flat,
            _ if generation >= 12 && starts(&["image_sample", "image_gather"]) => ordered(SAMPLE),
            _ if generation >= 12 && starts(&["image_bvh"]) => ordered(BVH),
            _ if starts(&["global_", "buffer_", "tbuffer_", "scratch_", "image_"]) => {
                ordered(if generation >= 10 && is_store { STORE } else { LOAD })
            }
            _ => Effect::None,
        }
    }

    fn wait(mnemonic: &str, operands: &str) -> Effect {
        let number = |text: &str| {
            text.strip_prefix("0x").map_or(text.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
        };
        let mut limits = [None; COUNTERS];
        let mut limit = |name: &str, count: Option<u32>| {
            let counters = [
                ("lgkmcnt", SHARED),
                ("dscnt", SHARED),
                ("vmcnt", LOAD),
                ("loadcnt", LOAD),
                ("vscnt", STORE),
                ("storecnt", STORE),
                ("kmcnt", SCALAR),
                ("samplecnt", SAMPLE),
                ("bvhcnt", BVH),
            ];
            if let Some(&(_, counter)) = counters.iter().find(|(known, _)| *known == name) {
                limits[counter] = count.map(|count| count as u8);
            }
        };
        let operand = operands.split([',', ' ']).rfind(|word| !word.is_empty()).and_then(number);
        match mnemonic.split('_').skip(2).collect::<Vec<_>>()[..] {
            ["idle"] => return Effect::Wait([Some(0); COUNTERS]),
            [] if operand == Some(0) => {
                limit("lgkmcnt", operand);
                limit("vmcnt", operand);
            }
            [] => {
                for (name, count) in
                    operands.split([' ', ')', '&', ',']).filter_map(|term| term.split_once('('))
                {
                    limit(name, number(count));
                }
            }
            [name] => limit(name, operand),
            [high, low] => {
                limit(high, operand.map(|both| both >> 8 & 0x3f));
                limit(low, operand.map(|both| both & 0x3f));
            }
            _ => {}
        }
        Effect::Wait(limits)
    }
}

/// `executed` are rows of the listing, in order. The result counts from the wave's first instruction.
pub fn replay(executed: &[Maybe<CodeId>], effects: &IdVec<CodeId, Effect>) -> Writer<Awaits> {
    let mut queues: [VecDeque<InstructionId>; COUNTERS] = Default::default();
    let mut is_unordered = [false; COUNTERS];
    let mut flat = Vec::new();
    let mut awaits = Writer::<Awaits>::default();
    for (position, code) in IdRange::below(executed.len()).zip(executed) {
        match code.get().map_or(&Effect::None, |code| &effects[code]) {
            Effect::None => {}
            &Effect::Access { counter, is_ordered } => {
                queues[counter].push_back(position);
                is_unordered[counter] |= !is_ordered;
            }
            Effect::Flat => {
                flat.push(position);
                is_unordered[SHARED] = true;
                is_unordered[LOAD] = true;
            }
            Effect::Wait(limits) => {
                let named =
                    || (0..COUNTERS).filter_map(|counter| Some((counter, usize::from(limits[counter]?))));
                let in_flight =
                    (named().map(|(counter, _)| queues[counter].len()).sum::<usize>() + flat.len()) as u32;
                for (counter, limit) in named() {
                    // While accesses may finish in any order, only a wait for all of them says which have.
                    is_unordered[counter] &= limit > 0;
                    if !is_unordered[counter] {
                        let flat_count = if counter <= LOAD { flat.len() } else { 0 };
                        let count = queues[counter].len().saturating_sub(limit);
                        let retired = flat.drain(..flat_count).chain(queues[counter].drain(..count));
                        for access in retired {
                            awaits.push(Await { wait: position, access, in_flight });
                        }
                    }
                }
            }
        }
    }
    awaits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retired(generation: u64, program: &[&str]) -> Vec<(u32, u32)> {
        let effects: IdVec<CodeId, Effect> =
            program.iter().map(|text| Effect::of(text, generation)).collect();
        let awaits = replay(&Vec::from_iter(effects.ids().map(Maybe::from)), &effects);
        awaits
            .wait
            .into_iter()
            .zip(awaits.access)
            .map(|(wait, access)| (wait.number(), access.number()))
            .collect()
    }

    #[test]
    fn scalar_loads_retire_only_all_together() {
        let program = [
            "ds_read_b32 v0, v1",
            "s_load_dword s0",
            "s_waitcnt lgkmcnt(1)",
            "s_waitcnt vmcnt(0) lgkmcnt(0)",
        ];
        assert_eq!(retired(9, &program), [(3, 0), (3, 1)]);
    }

    #[test]
    fn later_generations_count_stores_apart() {
        let program =
            ["global_store_b32 v0", "global_load_b32 v1", "s_waitcnt vmcnt(0)", "s_waitcnt_vscnt null, 0x0"];
        assert_eq!(
            (retired(9, &program), retired(11, &program)),
            (vec![(2, 0), (2, 1)], vec![(2, 1), (3, 0)])
        );
        let program = [
            "global_load_b32",
            "global_load_b32",
            "ds_load_b32",
            "s_wait_alu 0x0",
            "s_wait_loadcnt_dscnt 0x100",
        ];
        assert_eq!(retired(12, &program), [(4, 2), (4, 0)]);
    }
}
