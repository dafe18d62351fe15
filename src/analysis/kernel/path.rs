//! The critical path of a kernel: its last wave, drawn as spans and handed to the common engine.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::drawing::Drawing;
use super::traced_part;
use crate::Result;
use crate::analysis::path::{self, CriticalPath, Options};
use crate::state::waves::InstructionClass;
use crate::state::{Kind, State};

/// What the time between a wave's instructions is called.
const IDLE: &str = "(idle)";

/// Engines whose clocks cannot be aligned each have a path. The longest is returned, and holds the others.
pub fn critical_paths(state: &State, options: &Options) -> Result<CriticalPath> {
    let (part, facts) = traced_part(state)?;
    let mut last_waves: BTreeMap<Option<u32>, usize> = BTreeMap::new();
    for (number, wave) in part.waves.rows().enumerate().filter(|(_, wave)| wave.is_missing == 0) {
        let last = last_waves.entry(facts.has_separate_clocks.then_some(wave.engine)).or_insert(number);
        *last = if wave.end > part.waves.end[*last] { number } else { *last };
    }
    let barriers: Vec<&str> = part
        .code
        .rows()
        .filter(|row| row.class == InstructionClass::Barrier as u8)
        .map(|row| part.string(row.text))
        .collect();
    let path_of = |wave: Option<usize>| {
        let mut drawing = Drawing::new(&part, None);
        // A what-if may name an instruction that only other waves ran.
        for &text in part.code.text.iter() {
            drawing.builder.label(part.string(text), "", Kind::Op, "");
        }
        wave.inspect(|&wave| drawing.add_wave(wave, IDLE));
        let options = Options {
            collectives: barriers.iter().map(|&name| name.into()).collect(),
            what_ifs: options.what_ifs.clone(),
            ..*options
        };
        let mut path = path::of_spans(&drawing.finish()?.select(&state.selection().of_names())?, &options)?;
        path.notes.clear();
        path.subject = wave.map(|wave| {
            format!("the last wave of SE {}, on {}", part.waves.engine[wave], part.waves.row(wave).place())
        });
        Ok(path)
    };
    let mut paths = last_waves.into_values().map(|wave| path_of(Some(wave))).collect::<Result<Vec<_>>>()?;
    paths.sort_by_key(|path| Reverse(path.end_ns - path.start_ns));
    let mut paths = paths.into_iter();
    let longest = paths.next().map_or_else(|| path_of(None), Ok)?;
    Ok(CriticalPath { others: paths.collect(), ..longest })
}
