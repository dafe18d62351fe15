//! `code.json`: the listing.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::awaits::Effect;
use super::{Origin, items};
use crate::state::IdVec;
use crate::state::builder::Builder;
use crate::state::thread_trace::{Code, CodeId, CodeRow, InstructionClass, StallReason, StallReasons};
use crate::{Error, Result};

const STALL_REASONS: [&str; 10] = [
    "none",
    "instruction fetch",
    "ALU dependency",
    "waitcnt",
    "internal",
    "barrier",
    "arbiter loss",
    "pipe stall",
    "other wait",
    "sleeping",
];

pub struct Listing {
    pub code: Code,
    pub stall_reasons: StallReasons,
    /// By row.
    pub effects: IdVec<CodeId, Effect>,
    /// By the number that wave files use.
    pub rows: FxHashMap<i64, CodeId>,
    /// The first function that ran.
    pub kernel: Option<String>,
}

pub fn read(document: &Value, origin: Origin, builder: &mut Builder) -> Result<Listing> {
    let mut code = Vec::new();
    let mut reasons = Vec::new();
    let mut effects = IdVec::default();
    let mut rows = FxHashMap::default();
    let mut function = None;
    let mut kernel = None;
    for (position, cells) in items(&document["code"]).iter().enumerate() {
        let id = CodeId::new(position);
        let number = |column: usize| cells[column].as_u64().unwrap_or(0);
        let text = cells[0]
            .as_str()
            .ok_or_else(|| Error::new(format!("row {position} of its code.json has no instruction")))?;
        let source = cells[3].as_str().unwrap_or_default();
        let class = class_of(text);
        let mut row = CodeRow { text: builder.strings.intern(text), class, ..CodeRow::default() };
        if origin.is_rocprofv2 {
            row.line = position as u64;
            row.hits = number(6);
            row.latency = number(7);
        } else {
            [row.line, row.code_object, row.address, row.hits, row.latency] = [2, 4, 5, 6, 7].map(number);
            [row.stall, row.idle, row.issued_samples, row.stalled_samples] = [8, 9, 10, 11].map(number);
        }
        if class == InstructionClass::Label {
            // A label has its demangled name where others have their source.
            function = Some(if source.is_empty() { text.trim_start_matches([';', ' ']) } else { source });
        } else {
            row.source = builder.strings.intern(source);
            rows.insert(row.line as i64, id);
            kernel = kernel
                .or(function.filter(|_| row.hits > 0 || row.issued_samples > 0 || row.stalled_samples > 0));
        }
        for (index, samples) in items(&cells[12]).iter().enumerate() {
            let name = STALL_REASONS.get(index).unwrap_or(&"unknown");
            let samples = samples.as_u64().unwrap_or(0);
            if samples > 0 {
                reasons.push(StallReason { code: id, reason: builder.strings.intern(name), samples });
            }
        }
        effects.push(Effect::of(text, origin.generation));
        code.push(row);
    }
    let kernel = kernel.or(function).map(String::from);
    Ok(Listing {
        code: Code::from_rows(&code),
        stall_reasons: StallReasons::from_rows(&reasons),
        effects,
        rows,
        kernel,
    })
}

/// By mnemonic: the recorded types do not tell matrix instructions, waits and barriers from others.
fn class_of(text: &str) -> InstructionClass {
    use InstructionClass::*;
    const PREFIXES: [(InstructionClass, &[&str]); 11] = [
        (Label, &[";"]),
        (Matrix, &["v_mfma", "v_smfma", "v_wmma", "v_swmma"]),
        (Vector, &["v_"]),
        (VectorMemory, &["global_", "buffer_", "tbuffer_", "flat_", "scratch_", "image_"]),
        (SharedMemory, &["ds_", "lds_"]),
        (
            ScalarMemory,
            &["s_load", "s_store", "s_buffer_", "s_atomic", "s_scratch_", "s_dcache", "s_prefetch"],
        ),
        (
            Other,
            &[
                "s_wait_alu",
                "s_waitcnt_depctr",
                "s_nop",
                "s_endpgm",
                "s_sendmsg",
                "s_setprio",
                "s_sleep",
                "s_clause",
                "s_delay_alu",
                "s_code_end",
            ],
        ),
        (Wait, &["s_wait"]),
        (Barrier, &["s_barrier"]),
        (Branch, &["s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_call"]),
        (Scalar, &["s_"]),
    ];
    let text = text.trim_start();
    PREFIXES
        .iter()
        .find(|(_, prefixes)| prefixes.iter().any(|prefix| text.starts_with(prefix)))
        .map_or(Other, |&(class, _)| class)
}
