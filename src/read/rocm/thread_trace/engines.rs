//! What is recorded for each shader engine: its clock, its occupancy and its performance counters.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Origin, items, numbered, time};
use crate::read::folder::Folder;
use crate::state::builder::Builder;
use crate::state::notes::NoteKind;
use crate::state::tables::{Counter, Sample};
use crate::state::thread_trace::{OCCUPANCY, ThreadTrace, Wave, engine_name};
use crate::state::{GroupId, ProcessId};

const SEPARATE_CLOCKS: NoteKind = NoteKind::notice(
    "separate-clocks",
    "without realtime.json the clocks of the shader engines cannot be aligned, so each counts from its own first event",
);

const NO_OCCUPANCY: NoteKind = NoteKind::notice(
    "no-occupancy",
    "occupancy.json is missing or empty, so occupancy and the number of launched waves are unknown",
);

/// Waves that started or, if negative, ended.
struct Change {
    time: i64,
    unit: u64,
    waves: i64,
}

struct Engine {
    group: GroupId,
    /// What to add to its times.
    shift: i64,
}

pub struct Engines {
    known: BTreeMap<u32, Engine>,
    /// The name of the last kernel to start a wave, if it has one.
    pub kernel: Option<String>,
}

impl Engines {
    pub fn read(
        files: &Folder,
        manifest: &Value,
        origin: Origin,
        waves: &[Wave],
        facts: &mut ThreadTrace,
        builder: &mut Builder,
    ) -> Engines {
        // rocprofv2 has taken this off everything but the times of waves.
        let base = time(&manifest["global_begin_time"]).filter(|_| origin.is_rocprofv2).unwrap_or(0);
        let occupancy = files.json("occupancy.json", &mut builder.notes);
        let is_late_rocprofv2 = occupancy.get("dispatches").is_some();
        let changes: BTreeMap<u32, Vec<Change>> = numbered(&occupancy)
            .into_iter()
            .map(|(engine, rows)| (engine, changes(items(rows), is_late_rocprofv2, base)))
            .collect();
        let lacks_occupancy = !waves.is_empty() && changes.values().all(Vec::is_empty);
        builder.notes.add_many(&NO_OCCUPANCY, lacks_occupancy.into(), String::new);
        let mut firsts: BTreeMap<u32, i64> = BTreeMap::new();
        let starts = changes.iter().filter_map(|(&engine, changes)| Some((engine, changes.first()?.time)));
        for (engine, time) in starts.chain(waves.iter().map(|wave| (wave.engine, wave.start))) {
            firsts.entry(engine).and_modify(|first| *first = time.min(*first)).or_insert(time);
        }
        let shifts = shifts(&files.json("realtime.json", &mut builder.notes), &firsts, facts);
        builder.notes.add_many(&SEPARATE_CLOCKS, facts.has_separate_clocks.into(), String::new);

        let mut known = BTreeMap::new();
        for (engine, shift) in shifts {
            let group = builder.group(ProcessId::FIRST, &engine_name(engine), None, engine.into());
            let changes = changes.get(&engine).map_or(&[][..], Vec::as_slice);
            facts.launches += changes.iter().map(|change| change.waves.max(0) as u64).sum::<u64>();
            facts.compute_units +=
                changes.iter().map(|change| change.unit).collect::<BTreeSet<_>>().len() as u64;
            let resident = changes.iter().scan(0, |resident, change| {
                *resident = (*resident + change.waves).max(0);
                Some((change.time + shift, *resident as f64))
            });
            add_counter(group, [OCCUPANCY, "waves"], resident.collect(), builder);
            let rows = files.json(&format!("se{engine}_perfcounter.json"), &mut builder.notes);
            add_performance_counters(
                items(&rows["data"]),
                items(&manifest["counter_names"]),
                group,
                base + shift,
                builder,
            );
            known.insert(engine, Engine { group, shift });
        }
        let last = numbered(&occupancy).into_iter().find_map(|(_, rows)| items(rows).last()?[5].as_u64());
        let kernel = last.and_then(|kernel| occupancy["dispatches"][kernel.to_string()].as_str());
        Engines { known, kernel: kernel.filter(|name| !name.contains(" / 0x")).map(String::from) }
    }

    pub fn group(&self, engine: u32) -> GroupId {
        self.known[&engine].group
    }

    pub fn shift(&self, engine: u32) -> i64 {
        self.known[&engine].shift
    }
}

/// In time order. rocprofv2 packs each into one number, in two ways.
fn changes(rows: &[Value], is_late_rocprofv2: bool, base: i64) -> Vec<Change> {
    let mut counts = [0; 256];
    let change = |row: &Value| match row.as_u64() {
        None => Some(Change {
            time: time(&row[0])?,
            unit: row[1].as_u64()?,
            waves: if row[4] == 1 { 1 } else { -1 },
        }),
        Some(bits) if is_late_rocprofv2 => Some(Change {
            time: base + (bits >> 23 << 3) as i64,
            unit: 0,
            waves: if bits >> 18 & 1 == 1 { 1 } else { -1 },
        }),
        Some(bits) => {
            let unit = bits & 0xff;
            let count = (bits >> 8 & 0xff) as i64;
            Some(Change {
                time: base + (bits >> 16) as i64,
                unit,
                waves: count - std::mem::replace(&mut counts[unit as usize], count),
            })
        }
    };
    let mut changes: Vec<Change> = rows.iter().filter_map(change).collect();
    changes.sort_by_key(|change| change.time);
    changes
}

/// What moves each engine's times to the run's, given the `firsts` of them. Engines agree at equal real-time ticks.
fn shifts(realtime: &Value, firsts: &BTreeMap<u32, i64>, facts: &mut ThreadTrace) -> BTreeMap<u32, i64> {
    let readings = |engine: &u32| {
        let reading = |row: &Value| Some((time(&row[0])?, time(&row[1])?));
        let rows = items(&realtime[format!("SE{engine}")]);
        reading(rows.first()?).zip(reading(rows.last()?))
    };
    let rate = |((cycle, tick), (last_cycle, last_tick))| {
        (last_tick > tick && last_cycle > cycle)
            .then(|| (last_cycle - cycle) as f64 / (last_tick - tick) as f64)
    };
    let cycles_per_tick: Option<f64> = firsts.keys().find_map(|engine| rate(readings(engine)?));
    let ticks_per_second = realtime["metadata"]["frequency"].as_f64();
    facts.hertz = cycles_per_tick
        .zip(ticks_per_second)
        .map(|(cycles, ticks)| (cycles * ticks).round() as u64)
        .filter(|&hertz| hertz > 0);

    let reference = firsts.keys().find_map(readings).map(|((_, tick), _)| tick);
    let aligned = |engine: &u32| {
        let ((cycle, tick), _) = readings(engine)?;
        let elapsed = if tick == reference? { 0.0 } else { (tick - reference?) as f64 * cycles_per_tick? };
        Some((*engine, time(&(elapsed.round() as i64).into())? - cycle))
    };
    let Some(shifts) = firsts.keys().map(aligned).collect::<Option<BTreeMap<u32, i64>>>() else {
        facts.has_separate_clocks = firsts.len() > 1;
        return firsts.iter().map(|(&engine, first)| (engine, -first)).collect();
    };
    let zero = shifts.iter().map(|(engine, shift)| firsts[engine] + shift).min().unwrap_or(0);
    shifts.into_iter().map(|(engine, shift)| (engine, shift - zero)).collect()
}

/// Each row has four amounts of one compute unit for one period. The units are added up.
fn add_performance_counters(
    rows: &[Value],
    names: &[Value],
    group: GroupId,
    shift: i64,
    builder: &mut Builder,
) {
    let mut series: BTreeMap<usize, BTreeMap<i64, f64>> = BTreeMap::new();
    for (row, time) in rows.iter().filter_map(|row| Some((row, time(&row[0])?))) {
        let first = 4 * row[6].as_u64().unwrap_or(0).min(255) as usize;
        for position in (0..4).filter(|position| names.is_empty() || first + position < names.len()) {
            *series.entry(first + position).or_default().entry(time + shift).or_default() +=
                row[1 + position].as_f64().unwrap_or(0.0);
        }
    }
    for (number, samples) in series {
        let name = names
            .get(number)
            .and_then(Value::as_str)
            .map_or_else(|| format!("counter {number}"), String::from);
        add_counter(group, [&name, "amount"], samples, builder);
    }
}

fn add_counter(group: GroupId, names: [&str; 2], samples: BTreeMap<i64, f64>, builder: &mut Builder) {
    let is_amount = names[0] != OCCUPANCY;
    let [name, series] = names.map(|name| builder.strings.intern(name));
    let counter = builder.counter(Counter { group, name, series, is_amount, ..Counter::default() });
    builder.samples.extend(samples.into_iter().map(|(time, value)| Sample { counter, time, value }));
}
