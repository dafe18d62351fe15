//! A decoded thread trace, or the samples that rocprofv3 writes in the same layout: a folder with `filenames.json`.

mod awaits;
mod code;
mod engines;
mod finding;
mod sources;
mod wave;

use std::path::Path;

pub use finding::check_run;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use self::engines::Engines;
use self::finding::{LISTING, MANIFEST};
use self::wave::Recording;
use crate::read::format::Folders;
use crate::read::labels::Labelling;
use crate::read::{Folder, Format};
use crate::state::builder::{Builder, NewSpan, NewTrack};
use crate::state::column::{Cell, Column};
use crate::state::ids::Id;
use crate::state::notes::NoteKind;
use crate::state::thread_trace::{
    Awaits, InstructionId, Instructions, StateRunId, States, ThreadTrace, Wave, WaveTables, Waves,
};
use crate::state::{Kind, Nesting, Part, Process, TIME_LIMIT, TrackKind};
use crate::units::Unit;
use crate::{Error, Result};

pub const FORMAT: Format = Format {
    refusal: finding::refusal,
    folders: Some(Folders {
        recognises: finding::is_thread_trace,
        is_sign: finding::is_sign,
        resolve: finding::resolve,
        choose: finding::choose,
        read,
    }),
    // No single file is one.
    ..Format::new("folders of ROCm thread traces", |_| false, |_, _| Ok(()))
};

const MISSING_WAVE: NoteKind = NoteKind::damage(
    "missing-wave",
    "wave files are missing or unreadable; totals by instruction are the listing's own, and all else lacks those waves",
);
const NO_WAVES: NoteKind = NoteKind::notice(
    "no-waves",
    "no wave ran on the traced compute unit; launch more workgroups, or choose another with --att-target-cu",
);
const UNPLACED_INSTRUCTION: NoteKind = NoteKind::notice(
    "unplaced-instruction",
    "instructions that the decoder could not place in the listing are in no total",
);

/// Which writer made the folder, and for which hardware.
#[derive(Clone, Copy)]
struct Origin {
    is_rocprofv2: bool,
    /// The major number of the architecture: 9 for gfx942.
    generation: u64,
}

/// The members of an object whose keys are numbers, in their order. Any empty object may be null.
fn numbered(object: &Value) -> Vec<(u32, &Value)> {
    let members =
        object.as_object().into_iter().flatten().filter_map(|(key, value)| Some((key.parse().ok()?, value)));
    let mut members: Vec<_> = members.collect();
    members.sort_by_key(|&(number, _)| number);
    members
}

fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], Vec::as_slice)
}

fn time(number: &Value) -> Option<i64> {
    // Shifts between engines are added to it later.
    number.as_i64().filter(|time| time.unsigned_abs() < TIME_LIMIT as u64 / 8)
}

fn read(files: &Folder, mut builder: Builder) -> Result<Part> {
    let manifest = files.required_json(MANIFEST)?;
    if manifest.get("wave_filenames").is_none() {
        return Err(Error::unrecognised(format!("its {MANIFEST} is not that of a thread trace")));
    }
    let generation = manifest["gfxip"].as_u64().unwrap_or(if manifest["gfxv"] == "navi" { 10 } else { 9 });
    let origin = Origin {
        is_rocprofv2: manifest.get("version").is_none() && manifest.get("gfxip").is_none(),
        generation,
    };
    let listing = code::read(&files.required_json(LISTING)?, origin, &mut builder)?;
    let listed = listed_waves(&manifest, &mut builder);
    let recordings: Vec<Option<Recording>> = listed
        .par_iter()
        .map_init(Vec::new, |buffer, (_, name)| wave::read(files.named(name, buffer)?, &listing, origin))
        .collect();
    let mut waves = Vec::new();
    for ((wave, name), recording) in listed.into_iter().zip(&recordings) {
        builder.notes.add_many(&MISSING_WAVE, recording.is_none().into(), || name.into());
        waves.push(recording.as_ref().map_or(Wave { is_missing: true, ..wave }, |read| Wave {
            start: read.start,
            end: read.end,
            unit: read.unit,
            ..wave
        }));
    }

    builder.process(Process::default());
    let is_sampled = manifest["pc_sampling"] == true && waves.is_empty();
    let mut facts = ThreadTrace { is_sampled, ..ThreadTrace::default() };
    let engines = Engines::read(files, &manifest, origin, &waves, &mut facts, &mut builder);
    facts.kernel = listing.kernel.clone().or(engines.kernel.clone()).unwrap_or_else(|| "kernel".into());
    let shifts: Vec<i64> = waves.iter().map(|wave| engines.shift(wave.engine)).collect();
    for (wave, shift) in waves.iter_mut().zip(&shifts) {
        wave.start += shift;
        wave.end += shift;
    }
    add_spans(&waves, &facts.kernel, &engines, &mut builder);
    let source_files = sources::read(files, &mut builder);

    let recordings: Vec<Recording> = recordings.into_iter().map(Option::unwrap_or_default).collect();
    let (instructions, states, awaits) = join(&recordings, &shifts, &mut waves)?;
    let unplaced = instructions.code.iter().filter(|code| code.is_none()).count();
    builder.notes.add_many(&UNPLACED_INSTRUCTION, unplaced as u64, String::new);
    builder.notes.add_many(&NO_WAVES, (waves.is_empty() && !is_sampled).into(), String::new);
    let writer = if origin.is_rocprofv2 { "rocprofv2" } else { "rocprofv3" };
    builder.header.format =
        format!("{writer} {}, gfx{generation}", if is_sampled { "PC sampling" } else { "thread trace" });
    builder.header.unit = Unit::Cycles;
    builder.header.thread_trace = Some(facts);

    let mut thread_trace = WaveTables {
        code: listing.code,
        stall_reasons: listing.stall_reasons,
        waves: Waves::from_rows(&waves),
        instructions,
        states,
        awaits,
        source_files,
    };
    if !waves.is_empty() && waves.iter().all(|wave| !wave.is_missing) {
        thread_trace.recount_code();
    }
    Ok(Part { thread_trace, ..builder.finish()? })
}

/// Each wave with the name of its file.
fn listed_waves<'a>(manifest: &'a Value, builder: &mut Builder) -> Vec<(Wave, &'a str)> {
    let mut waves = Vec::new();
    let mut names = FxHashSet::default();
    for (engine, simds) in numbered(&manifest["wave_filenames"]) {
        for (simd, slots) in numbered(simds) {
            for (slot, entry) in numbered(slots).into_iter().flat_map(|(slot, entries)| {
                numbered(entries).into_iter().map(move |(_, entry)| (slot, entry))
            }) {
                let start = time(&entry[1]).unwrap_or(0);
                // One file that stood for many waves would take memory out of all proportion.
                match entry[0]
                    .as_str()
                    .or(entry.as_str())
                    .filter(|&name| names.insert(Path::new(name).file_name()))
                {
                    Some(name) => waves.push((
                        Wave {
                            start,
                            end: time(&entry[2]).unwrap_or(0).max(start),
                            engine,
                            simd,
                            slot,
                            ..Wave::default()
                        },
                        name,
                    )),
                    None => builder
                        .notes
                        .add(&MISSING_WAVE, || format!("engine {engine}, SIMD {simd}, slot {slot}")),
                }
            }
        }
    }
    waves
}

fn add_spans(waves: &[Wave], kernel: &str, engines: &Engines, builder: &mut Builder) {
    let label = builder.label(kernel, "", Kind::Wave, "wave");
    let mut tracks = FxHashMap::default();
    for wave in waves {
        let id = tracks.len() as i64;
        let track = *tracks.entry((wave.engine, wave.unit, wave.simd, wave.slot)).or_insert_with(|| {
            let group = engines.group(wave.engine);
            let name = builder.strings.intern(&wave.place());
            builder.track(NewTrack {
                group,
                name,
                id,
                kind: TrackKind::Slot,
                nesting: Nesting::Concurrent,
                ..NewTrack::default()
            })
        });
        builder.span(NewSpan { start: wave.start, end: wave.end, track, label, ..NewSpan::default() });
    }
}

/// Puts the waves' tables one after another, and tells each wave where its rows end.
fn join(
    recordings: &[Recording],
    shifts: &[i64],
    waves: &mut [Wave],
) -> Result<(Instructions, States, Awaits)> {
    fn column<I: Id, T: Cell>(recordings: &[Recording], of: fn(&Recording) -> &[T]) -> Column<I, T> {
        recordings.iter().map(of).collect::<Vec<_>>().concat().into()
    }
    let mut instruction_count = 0;
    let mut state_count = 0;
    let mut awaits = crate::state::columnar::Writer::<Awaits>::default();
    for (wave, recording) in waves.iter_mut().zip(recordings) {
        awaits.wait.extend(recording.awaits.wait.iter().map(|&row| row + instruction_count));
        awaits.access.extend(recording.awaits.access.iter().map(|&row| row + instruction_count));
        awaits.in_flight.extend(&recording.awaits.in_flight);
        instruction_count += recording.instructions.time.len();
        state_count += recording.states.state.len();
        if instruction_count.max(state_count) >= u32::MAX as usize {
            return Err(Error::new("more than 4 billion instructions in one trace"));
        }
        wave.instructions_end = InstructionId::new(instruction_count);
        wave.states_end = StateRunId::new(state_count);
    }
    let mut instructions = Instructions::default();
    let mut states = States::default();
    rayon::scope(|scope| {
        scope.spawn(|_| {
            let mut times = Vec::with_capacity(instruction_count);
            for (wave, shift) in recordings.iter().zip(shifts) {
                times.extend(wave.instructions.time.iter().map(|time| time + shift));
            }
            instructions.time = times.into();
        });
        scope.spawn(|_| instructions.stall = column(recordings, |wave| &wave.instructions.stall));
        scope.spawn(|_| instructions.duration = column(recordings, |wave| &wave.instructions.duration));
        scope.spawn(|_| instructions.code = column(recordings, |wave| &wave.instructions.code));
        scope.spawn(|_| {
            states = States {
                state: column(recordings, |wave| &wave.states.state),
                cycles: column(recordings, |wave| &wave.states.cycles),
            }
        });
    });
    Ok((instructions, states, awaits.finish()))
}
