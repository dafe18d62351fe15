//! The tables that only a thread trace fills.

use super::field::Get::{Integer, Optional, Text};
use super::field::{Key, amount, field, rank, rows_where};
use super::{Definition, Field, Role, View};
use crate::state::waves::InstructionClass;

// These take a row of the listing.
const LINE: Field = field(
    "line",
    "its number in the kernel's listing",
    Integer(|view, code| amount(view.part.code.line[code])),
);
const INSTRUCTION: Field =
    field("instruction", "its assembly", Text(|view, code| view.part.string(view.part.code.text[code])));
const SOURCE: Field = field(
    "source",
    "the source file and line, or empty",
    Text(|view, code| view.part.string(view.part.code.source[code])),
);
const CLASS: Field = field(
    "class",
    "such as vector, matrix, vector-memory or wait",
    Text(|view, code| InstructionClass::from_code(view.part.code.class[code]).as_str()),
);

/// A thread trace has one process.
const RANK: Field = rank(|view, _| view.rank_of_process(0));

/// `--match` picks instructions as it does in a summary.
fn is_matched(view: &View, code: usize) -> bool {
    let texts = [view.part.code.text[code], view.part.code.source[code]];
    let pattern = view.source.state.selection().pattern.as_ref();
    pattern.is_none_or(|pattern| texts.iter().any(|&text| pattern.is_match(view.part.string(text))))
}

pub const INSTRUCTIONS: Definition = Definition {
    name: "instructions",
    about: "an execution of an instruction by a traced wave",
    usual_rows: 1e6,
    rows: |view| {
        let matched: Vec<bool> = (0..view.part.code.len()).map(|code| is_matched(view, code)).collect();
        let codes = &view.part.instructions.code;
        // One that the decoder could not place has no row in the listing.
        rows_where(codes.len(), |row| matched.get(codes[row] as usize) == Some(&true))
    },
    fields: INSTRUCTION_FIELDS,
};

const OF_CODE: Key =
    Key { count: |view| view.part.code.len(), of_row: |view, row| view.part.instructions.code[row] as usize };
const OF_WAVE: Key = Key {
    count: |view| view.part.waves.len(),
    of_row: |view, row| view.part.waves.instructions_end.partition_point(|&end| end as usize <= row),
};

#[rustfmt::skip]
const INSTRUCTION_FIELDS: &[Field] = &[
    field("wave_id", "the wave that executed it", Integer(View::id)).role(Role::Link).by(OF_WAVE),
    LINE.by(OF_CODE),
    INSTRUCTION.by(OF_CODE),
    field("start_cycles", "the first attempt to issue it",
        Integer(|view, row| view.part.run_time(view.part.instructions.time[row]))).role(Role::Start),
    field("latency_cycles", "issue and stall together", Integer(|view, row| view.part.instructions.duration[row].into())),
    field("stall_cycles", "while it could not issue", Integer(|view, row| view.part.instructions.stall[row].into())),
    field("idle_cycles", "before it, while the wave did nothing", Integer(|view, row| amount(view.idle_before(row)))),
    CLASS.by(OF_CODE),
    SOURCE.by(OF_CODE),
    RANK,
];

pub const CODE: Definition = Definition {
    name: "code",
    about: "a line of a traced kernel's listing, as in summarize --by instruction",
    usual_rows: 1e3,
    rows: |view| rows_where(view.part.code.len(), |code| is_matched(view, code)),
    fields: CODE_FIELDS,
};

#[rustfmt::skip]
const CODE_FIELDS: &[Field] = &[
    LINE,
    INSTRUCTION,
    field("hits", "how often it was executed", Integer(|view, code| amount(view.part.code.hits[code]))),
    field("latency_cycles", "summed over its executions", Integer(|view, code| amount(view.part.code.latency[code]))),
    field("stall_cycles", "summed over its executions", Integer(|view, code| amount(view.part.code.stall[code]))),
    field("idle_cycles", "summed over its executions", Integer(|view, code| amount(view.part.code.idle[code]))),
    field("issued_samples", "PC samples that found it issuing", Integer(|view, code| amount(view.part.code.issued_samples[code]))),
    field("stalled_samples", "PC samples that found it stalled", Integer(|view, code| amount(view.part.code.stalled_samples[code]))),
    CLASS,
    SOURCE,
    RANK,
];

pub const WAVES: Definition = Definition {
    name: "waves",
    about: "a traced wave",
    usual_rows: 1e2,
    rows: |view| rows_where(view.part.waves.len(), |_| true),
    fields: WAVE_FIELDS,
};

#[rustfmt::skip]
const WAVE_FIELDS: &[Field] = &[
    field("id", "unique among waves", Integer(View::id)).role(Role::Id),
    field("engine", "its shader engine", Integer(|view, wave| view.part.waves.engine[wave].into())),
    field("cu", "its compute unit, or NULL", Optional(|view, wave| view.part.waves.unit[wave].checked_sub(1).map(i64::from))),
    field("simd", "its SIMD", Integer(|view, wave| view.part.waves.simd[wave].into())),
    field("slot", "its wave slot", Integer(|view, wave| view.part.waves.slot[wave].into())),
    field("start_cycles", "from the run's zero", Integer(|view, wave| view.part.run_time(view.part.waves.start[wave]))).role(Role::Start),
    field("end_cycles", "from the run's zero", Integer(|view, wave| view.part.run_time(view.part.waves.end[wave]))).role(Role::End),
    field("is_missing", "1 if the trace lacks its instructions", Integer(|view, wave| view.part.waves.is_missing[wave].into())),
    RANK,
];
