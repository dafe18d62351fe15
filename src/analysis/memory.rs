//! The peak of each memory, and what held it then.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::origins::Origins;
use crate::Result;
use crate::link::{State, Threads};
use crate::meaning::{Code, MemoryEvent, Missing, Profiler, allocates, memory_of_counter};
use crate::state::notes::NoteKind;
use crate::state::{Kind, Note, Part, ProcessId, SpanId, TrackKind, Window};

const NO_MEMORY: NoteKind = NoteKind::notice("no-memory", "the run has no records of memory");

/// Stand for holders that cannot be named.
const EARLIER: &str = "(before the recording)";
const UNKNOWN: &str = "(unknown)";

#[derive(Default, Serialize, Deserialize)]
pub struct Memories {
    /// Largest peak first.
    pub rows: Vec<Memory>,
    pub notes: Vec<Note>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Memory {
    pub rank: u32,
    pub name: String,
    pub peak_bytes: i64,
    /// When it was first reached.
    pub peak_at_ns: i64,
    /// What the allocator had taken from the device then.
    pub reserved_bytes: Option<i64>,
    /// They add up to the peak. Largest first.
    pub holders: Vec<Holder>,
    pub capacity_bytes: Option<u64>,
    /// The cache does not keep it.
    #[serde(skip)]
    pub course: Vec<Level>,
}

/// What is held and reserved from a time on.
#[derive(Clone, Copy)]
pub struct Level {
    pub time: i64,
    pub bytes: i64,
    pub reserved: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub name: String,
    pub bytes: i64,
}

/// An allocation, or with negative bytes a release.
struct Change {
    time: i64,
    bytes: i64,
    /// What a release finds its allocation by: the address, or else the size.
    key: i64,
    /// These two are as the allocator gave them.
    level: Option<i64>,
    reserved: Option<i64>,
    holder: usize,
}

#[derive(Default)]
struct Ledger {
    /// By rank and name.
    memories: BTreeMap<(u32, String), (Vec<Change>, Option<u64>)>,
    holders: Vec<String>,
    numbers: FxHashMap<String, usize>,
}

pub fn by_memory(state: &State) -> Result<Memories> {
    let mut ledger = Ledger::default();
    let unknown = ledger.holder(UNKNOWN);
    // What is held in a window may have been allocated before it.
    for part in state.without_window().parts() {
        let part = part?;
        ledger.add_instances(&part);
        if !ledger.add_events(&part)? {
            ledger.add_counters(&part);
        }
    }
    let window = state.window().unwrap_or(Window::ALL);
    let mut rows = Vec::new();
    for ((rank, name), (mut changes, capacity_bytes)) in ledger.memories {
        changes.sort_by_key(|change| change.time);
        let (first, course) = course(&changes, window);
        let peak =
            course.iter().enumerate().max_by_key(|&(position, level)| (level.bytes, Reverse(position)));
        let Some((position, peak_bytes)) = peak.map(|(position, level)| (first + position, level.bytes))
        else {
            continue;
        };
        let mut held = held_after(&changes[..=position], unknown);
        held.sort_by_key(|&(holder, bytes)| (Reverse(bytes), &ledger.holders[holder]));
        let named =
            held.iter().map(|&(holder, bytes)| Holder { name: ledger.holders[holder].clone(), bytes });
        let mut holders = Vec::from_iter(named);
        let earlier = holders.iter().fold(peak_bytes, |rest, holder| rest.saturating_sub(holder.bytes));
        if earlier > 0 {
            let place = holders.partition_point(|holder| holder.bytes > earlier);
            holders.insert(place, Holder { name: EARLIER.into(), bytes: earlier });
        }
        let Change { time, reserved, .. } = changes[position];
        let peak_at_ns = window.clamp(time);
        rows.push(Memory {
            rank,
            name,
            peak_bytes,
            peak_at_ns,
            reserved_bytes: reserved,
            holders,
            capacity_bytes,
            course,
        });
    }
    rows.sort_by_key(|row| Reverse(row.peak_bytes));
    let profiler = state.headers().next().map_or(Profiler::Other, Profiler::of);
    let lack =
        rows.is_empty().then(|| NO_MEMORY.worded(1, profiler.advise(NO_MEMORY.message, Missing::Memory)));
    Ok(Memories { rows, notes: Vec::from_iter(lack) })
}

/// The levels in a window, and the position of the change that led to the first. That may be the last before the window.
fn course(changes: &[Change], window: Window) -> (usize, Vec<Level>) {
    let first = changes.partition_point(|change| change.time < window.from).saturating_sub(1);
    let levels = changes.iter().take_while(|change| change.time < window.to).scan(0i64, |bytes, change| {
        *bytes = change.level.unwrap_or(bytes.saturating_add(change.bytes));
        Some(Level { time: window.clamp(change.time), bytes: *bytes, reserved: change.reserved })
    });
    (first, levels.skip(first).collect())
}

/// The bytes of each holder. Where a release may be of several holders' allocations, the rest of those are `unknown`.
fn held_after(changes: &[Change], unknown: usize) -> Vec<(usize, i64)> {
    // By key: how many allocations each holder has, and their size.
    let mut live = FxHashMap::<i64, (BTreeMap<usize, i64>, i64)>::default();
    for change in changes {
        if change.bytes > 0 {
            let (counts, bytes) = live.entry(change.key).or_default();
            *counts.entry(change.holder).or_default() += 1;
            *bytes = change.bytes;
        } else if let Some((counts, _)) = live.get_mut(&change.key) {
            let rest = counts.values().sum::<i64>() - 1;
            let holder = counts.keys().next().copied().filter(|_| counts.len() == 1).unwrap_or(unknown);
            *counts = [(holder, rest)].into();
            if rest == 0 {
                live.remove(&change.key);
            }
        }
    }
    let mut held = BTreeMap::<usize, i64>::new();
    for (counts, bytes) in live.into_values() {
        for (holder, count) in counts {
            let sum = held.entry(holder).or_default();
            *sum = sum.saturating_add(bytes.saturating_mul(count));
        }
    }
    held.into_iter().collect()
}

impl Ledger {
    fn holder(&mut self, name: &str) -> usize {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            self.numbers.insert(name.into(), self.holders.len());
            self.holders.push(name.into());
            self.holders.len() - 1
        })
    }

    /// The operator that the program called, or else the innermost span of the user's around `span`.
    fn holder_at(&mut self, origins: &Origins, span: Option<SpanId>) -> usize {
        let is_telling = |&span: &SpanId| !matches!(origins.code(span), Code::Library | Code::Other);
        let named = span.and_then(|span| {
            origins.outermost_operator(span).or_else(|| origins.stack(span).find(is_telling)).or(Some(span))
        });
        self.holder(named.map_or(UNKNOWN, |span| origins.part.name_of(span)))
    }

    /// A task runtime's instances. One node may make an instance in another's memory.
    fn add_instances(&mut self, part: &Part) {
        for track in part.tracks.of_kind(TrackKind::Memory) {
            let rank = part.tracks.home[track].get().unwrap_or(part.rank_of(track));
            let mut changes = Vec::new();
            for span in part.tracks.spans(track).filter(|&span| part.kind_of(span) == Kind::Instance) {
                let holder = self.holder(part.name_of(span));
                let bytes = i64::try_from(part.spans.bytes[span]).unwrap_or(i64::MAX);
                let key = (part.stored_as.index() as i64) << 32 | span.index() as i64;
                let [start, end] = part.times(span);
                let change = |time, bytes| Change { time, bytes, key, level: None, reserved: None, holder };
                changes.extend([change(start, bytes), change(end, -bytes)]);
            }
            let (known, capacity) = self.memories.entry((rank, part.track_name(track))).or_default();
            known.extend(changes);
            *capacity = capacity.or(Some(part.tracks.capacity[track]).filter(|&bytes| bytes > 0));
        }
    }

    /// An allocator's own records. Returns whether there are any.
    fn add_events(&mut self, part: &Part) -> Result<bool> {
        let mut context = None;
        MemoryEvent::for_each(
            part,
            |instant, MemoryEvent { memory, address, bytes, allocated, reserved }| {
                let (origins, threads) =
                    context.get_or_insert_with(|| (Origins::of(part), Threads::of(part)));
                let span = threads.innermost(part.thread_of(instant.track), instant.time, instant.time);
                let holder = self.holder_at(origins, span);
                let time = part.run_time(instant.time);
                // The traces of 2021 have no addresses.
                let key = if address == 0 { bytes.saturating_abs() } else { address };
                let (changes, _) = self.memories.entry((part.rank_of(instant.track), memory)).or_default();
                changes.push(Change { time, bytes, key, level: allocated, reserved, holder });
            },
        )?;
        Ok(context.is_some())
    }

    /// Counters of the bytes in use. They name no thread, so a holder is known only if the threads leave no doubt.
    fn add_counters(&mut self, part: &Part) {
        let mut context = None;
        let mut previous = None;
        for sample in part.samples.rows() {
            let counter = part.counters.row(sample.counter);
            let Some(memory) = memory_of_counter(part.string(counter.name), part.string(counter.id)) else {
                continue;
            };
            let (origins, threads) = context.get_or_insert_with(|| (Origins::of(part), Threads::of(part)));
            let level = sample.value as i64;
            let before =
                previous.replace((sample.counter, level)).filter(|&(same, _)| same == sample.counter);
            let bytes = level.saturating_sub(before.map_or(0, |(_, level)| level));
            let process = part.groups.process[counter.group];
            let span = if bytes > 0 { allocating_span(part, threads, process, sample.time) } else { None };
            let holder = self.holder_at(origins, span);
            let (changes, _) =
                self.memories.entry((part.rank_of_group(counter.group), memory.into())).or_default();
            let time = part.run_time(sample.time);
            let key = bytes.saturating_abs();
            // A sample that changes nothing must not pass for a release.
            if bytes != 0 {
                changes.push(Change { time, bytes, key, level: Some(level), reserved: None, holder });
            }
        }
    }
}

/// The call that allocates at a local time, or else what the only thread at work is in.
fn allocating_span(part: &Part, threads: &Threads, process: ProcessId, time: i64) -> Option<SpanId> {
    let of_process = threads.keys().filter(|thread| part.groups.process[thread.group] == process);
    let open = of_process.filter_map(|thread| threads.innermost(thread, time, time));
    let open = Vec::from_iter(open.filter(|&span| !part.role_of(span).is_idle()));
    let tests: [&dyn Fn(SpanId) -> bool; 3] =
        [&|span| allocates(part.name_of(span)), &|span| part.kind_of(span) == Kind::Op, &|_| true];
    let mut candidates =
        tests.iter().map(|test| Vec::from_iter(open.iter().copied().filter(|&span| test(span))));
    match candidates.find(|spans| !spans.is_empty())?[..] {
        [only] => Some(only),
        _ => None,
    }
}
