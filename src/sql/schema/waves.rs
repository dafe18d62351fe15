//! The tables that only a thread trace fills.

use super::field::{
    Definition, Field, Hint, Key, amount, field, integer, key, optional, rank, rows_where, text,
};
use super::view::View;
use crate::state::thread_trace::{CodeId, InstructionId, WaveId};
use crate::state::{IdVec, ProcessId};

// These take a row of the listing.
const LINE: Field = field(
    "line",
    "its number in the kernel's listing",
    integer!(|view, code: CodeId| amount(view.part.thread_trace.code.line[code])),
);
const INSTRUCTION: Field = field(
    "instruction",
    "its assembly",
    text!(|view, code: CodeId| view.part.string(view.part.thread_trace.code.text[code])),
);
const SOURCE: Field = field(
    "source",
    "the source file and line, or empty",
    text!(|view, code: CodeId| view.part.string(view.part.thread_trace.code.source[code])),
);
const CLASS: Field = field(
    "class",
    "such as vector, matrix, vector-memory or wait",
    text!(|view, code: CodeId| view.part.thread_trace.code.class[code].as_str()),
);

/// A thread trace has one process.
const RANK: Field = rank!(|view, _: usize| view.rank_of_process(ProcessId::FIRST));

/// A window and `--match` pick instructions as it does in a summary.
fn is_matched(view: &View, code: CodeId) -> bool {
    let texts = [view.part.thread_trace.code.text[code], view.part.thread_trace.code.source[code]];
    let state = &view.source.state;
    let pattern = state.selection().pattern.as_ref();
    (state.window().is_none() || view.part.thread_trace.is_in_window(code))
        && pattern.is_none_or(|pattern| texts.iter().any(|&text| pattern.is_match(view.part.string(text))))
}

pub const INSTRUCTIONS: Definition = Definition {
    name: "instructions",
    about: "an execution of an instruction by a traced wave",
    usual_rows: 1e6,
    rows: |view| {
        let matched: IdVec<CodeId, bool> =
            view.part.thread_trace.code.ids().map(|code| is_matched(view, code)).collect();
        let codes = &view.part.thread_trace.instructions.code;
        // One that the decoder could not place has no row in the listing.
        rows_where(codes.len(), |row: InstructionId| codes[row].get().is_some_and(|code| matched[code]))
    },
    fields: INSTRUCTION_FIELDS,
};

const OF_CODE: Key =
    key!(thread_trace.code, |view, row: InstructionId| view.part.thread_trace.instructions.code[row]
        .get()
        .unwrap_or_default());
const OF_WAVE: Key = key!(thread_trace.waves, |view, row| view.part.thread_trace.waves.containing(row));

#[rustfmt::skip]
const INSTRUCTION_FIELDS: &[Field] = &[
    field("wave_id", "the wave that executed it", integer!(|view, wave: WaveId| view.id(wave))).hint(Hint::Link).by(OF_WAVE),
    LINE.by(OF_CODE),
    INSTRUCTION.by(OF_CODE),
    field("start_cycles", "the first attempt to issue it",
        integer!(|view, row: InstructionId| view.part.run_time(view.part.thread_trace.instructions.time[row]))).hint(Hint::Start),
    field("latency_cycles", "issue and stall together", integer!(|view, row: InstructionId| view.part.thread_trace.instructions.duration[row].into())),
    field("stall_cycles", "while it could not issue", integer!(|view, row: InstructionId| view.part.thread_trace.instructions.stall[row].into())),
    field("idle_cycles", "before it, while the wave did nothing", integer!(|view, row: InstructionId| amount(view.idle_before(row)))),
    CLASS.by(OF_CODE),
    SOURCE.by(OF_CODE),
    RANK,
];

pub const CODE: Definition = Definition {
    name: "code",
    about: "a line of a traced kernel's listing, as in summarize --by instruction",
    usual_rows: 1e3,
    rows: |view| rows_where(view.part.thread_trace.code.len(), |code| is_matched(view, code)),
    fields: CODE_FIELDS,
};

#[rustfmt::skip]
const CODE_FIELDS: &[Field] = &[
    LINE,
    INSTRUCTION,
    field("hits", "how often it was executed", integer!(|view, code: CodeId| amount(view.part.thread_trace.code.hits[code]))),
    field("latency_cycles", "summed over its executions", integer!(|view, code: CodeId| amount(view.part.thread_trace.code.latency[code]))),
    field("stall_cycles", "summed over its executions", integer!(|view, code: CodeId| amount(view.part.thread_trace.code.stall[code]))),
    field("idle_cycles", "summed over its executions", integer!(|view, code: CodeId| amount(view.part.thread_trace.code.idle[code]))),
    field("issued_samples", "PC samples that found it issuing", integer!(|view, code: CodeId| amount(view.part.thread_trace.code.issued_samples[code]))),
    field("stalled_samples", "PC samples that found it stalled", integer!(|view, code: CodeId| amount(view.part.thread_trace.code.stalled_samples[code]))),
    CLASS,
    SOURCE,
    RANK,
];

pub const WAVES: Definition = Definition {
    name: "waves",
    about: "a traced wave",
    usual_rows: 1e2,
    rows: |view| rows_where(view.part.thread_trace.waves.len(), |_: usize| true),
    fields: WAVE_FIELDS,
};

#[rustfmt::skip]
const WAVE_FIELDS: &[Field] = &[
    field("id", "unique among waves", integer!(|view, wave: WaveId| view.id(wave))).hint(Hint::Id),
    field("engine", "its shader engine", integer!(|view, wave: WaveId| view.part.thread_trace.waves.engine[wave].into())),
    field("cu", "its compute unit, or NULL", optional!(|view, wave: WaveId| view.part.thread_trace.waves.unit[wave].get().map(i64::from))),
    field("simd", "its SIMD", integer!(|view, wave: WaveId| view.part.thread_trace.waves.simd[wave].into())),
    field("slot", "its wave slot", integer!(|view, wave: WaveId| view.part.thread_trace.waves.slot[wave].into())),
    field("start_cycles", "from the run's zero", integer!(|view, wave: WaveId| view.part.run_time(view.part.thread_trace.waves.start[wave]))).hint(Hint::Start),
    field("end_cycles", "from the run's zero", integer!(|view, wave: WaveId| view.part.run_time(view.part.thread_trace.waves.end[wave]))).hint(Hint::End),
    field("is_missing", "1 if the trace lacks its instructions", integer!(|view, wave: WaveId| view.part.thread_trace.waves.is_missing[wave].into())),
    RANK,
];
