//! The critical path of a kernel: its last wave, drawn as spans and handed to the common engine.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::drawing::Drawing;
use super::traced_part;
use crate::Result;
use crate::analysis::path::{self, CriticalPath, Options};
use crate::link::State;
use crate::meaning::Vocabulary;
use crate::state::Kind;
use crate::state::thread_trace::{InstructionClass, WaveId};

/// What the time between a wave's instructions is called.
const IDLE: &str = "(idle)";

/// Engines whose clocks cannot be aligned each have a path. The longest is returned, and holds the others.
pub fn critical_paths(state: &State, options: &Options) -> Result<CriticalPath> {
    let (part, facts) = traced_part(state)?;
    let mut last_waves: BTreeMap<Option<u32>, WaveId> = BTreeMap::new();
    for (number, wave) in part.thread_trace.waves.with_ids().filter(|(_, wave)| !wave.is_missing) {
        let last = last_waves.entry(facts.has_separate_clocks.then_some(wave.engine)).or_insert(number);
        *last = if wave.end > part.thread_trace.waves.end[*last] { number } else { *last };
    }
    let barriers: Vec<String> = part
        .thread_trace
        .code
        .rows()
        .filter(|row| row.class == InstructionClass::Barrier)
        .map(|row| part.string(row.text).into())
        .collect();
    let path_of = |wave: Option<WaveId>| {
        let mut drawing = Drawing::new(&part, None);
        // A what-if may name an instruction that only other waves ran.
        for &text in part.thread_trace.code.text.iter() {
            drawing.named(part.string(text), "", Kind::Op, "");
        }
        if let Some(wave) = wave {
            drawing.add_wave(wave, IDLE);
        }
        // Waves meet at barriers as ranks do in collectives.
        let vocabulary = Vocabulary { collectives: barriers.clone(), ..Vocabulary::default() };
        let drawn = drawing.finish()?.with_vocabulary(&vocabulary).select(&state.selection().of_names())?;
        let mut path = path::critical_path(&drawn, options)?;
        path.notes.clear();
        for track in path.tracks.iter_mut() {
            track.part = None;
        }
        path.subject = wave.map(|wave| {
            format!(
                "the last wave of SE {}, on {}",
                part.thread_trace.waves.engine[wave],
                part.thread_trace.waves.row(wave).place()
            )
        });
        Ok(path)
    };
    let mut paths = last_waves.into_values().map(|wave| path_of(Some(wave))).collect::<Result<Vec<_>>>()?;
    paths.sort_by_key(|path| Reverse(path.end_ns - path.start_ns));
    let mut paths = paths.into_iter();
    let longest = paths.next().map_or_else(|| path_of(None), Ok)?;
    Ok(CriticalPath { others: paths.collect(), ..longest })
}
