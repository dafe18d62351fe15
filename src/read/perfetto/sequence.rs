//! The state of one writer, which its packets build on: interned texts, defaults, and clocks of its own.

use rustc_hash::FxHashMap;

use super::clocks::{Clocks, Reading, is_scoped};
use crate::json;
use crate::read::protobuf::{Field, Fields};
use crate::state::StringId;
use crate::state::strings::Interner;

/// A time on one of the file's clocks.
#[derive(Clone, Copy)]
pub struct Stamp {
    /// `None` for the trace's own.
    pub clock: Option<u32>,
    pub nanoseconds: i64,
}

#[derive(Clone, Copy)]
struct ScopedClock {
    /// For an incremental one, it moves with each packet.
    reading: Reading,
    /// The clock that was read beside it, and what is added to get that.
    base: Option<u32>,
    offset: i64,
}

#[derive(Default)]
pub struct Defaults {
    pub clock: Option<u32>,
    pub track: Option<u64>,
    /// The tracks of the whole and of the real values that ride on events.
    pub extra_tracks: [Vec<u64>; 2],
}

/// The oldest style has no tracks. A sequence is one thread, and its events count microseconds from the one before.
#[derive(Clone, Copy)]
pub struct OldThread {
    pub pid: i64,
    pub tid: i64,
    pub microseconds: i64,
}

#[derive(Default)]
pub struct Sequence {
    /// Its state is whole: it has been cleared, and no packet was lost since.
    pub is_valid: bool,
    pub has_packets: bool,
    /// Differs from that of any other sequence, and changes whenever the state is cleared.
    pub generation: u32,
    pub names: FxHashMap<u64, StringId>,
    pub categories: FxHashMap<u64, StringId>,
    /// These two are JSON strings.
    pub annotation_names: FxHashMap<u64, Vec<u8>>,
    pub annotation_texts: FxHashMap<u64, Vec<u8>>,
    pub defaults: Defaults,
    pub old_thread: Option<OldThread>,
    clocks: Vec<ScopedClock>,
}

impl Sequence {
    pub fn clear(&mut self, generation: u32) {
        let (clocks, old_thread) = (std::mem::take(&mut self.clocks), self.old_thread);
        *self = Sequence {
            is_valid: true,
            has_packets: true,
            generation,
            clocks,
            old_thread,
            ..Sequence::default()
        };
    }

    pub fn set_defaults(&mut self, defaults: Fields) {
        let own = &mut self.defaults;
        *own = Defaults::default();
        own.clock = defaults.clone().numbered(58).next().map(|field| field.value as u32);
        for field in defaults.numbered(11).flat_map(Field::fields) {
            match field.number {
                11 => own.track = Some(field.value),
                31 => field.for_each_varint(|uuid| own.extra_tracks[0].push(uuid)),
                45 => field.for_each_varint(|uuid| own.extra_tracks[1].push(uuid)),
                _ => {}
            }
        }
    }

    pub fn intern(&mut self, data: Fields, texts: &mut Interner) {
        for table in data {
            let iid = table.fields().numbered(1).next().map_or(0, |field| field.value);
            let Some(text) = table.fields().numbered(2).next().map(Field::text) else { continue };
            let quoted = || {
                let mut quoted = Vec::new();
                json::write_string(&text, &mut quoted);
                quoted
            };
            match table.number {
                1 => _ = self.categories.insert(iid, texts.intern(&text)),
                2 => _ = self.names.insert(iid, texts.intern(&text)),
                3 => _ = self.annotation_names.insert(iid, quoted()),
                29 => _ = self.annotation_texts.insert(iid, quoted()),
                _ => {}
            }
        }
    }

    pub fn set_clocks(&mut self, readings: &[Reading], primary: u32) {
        let global = || readings.iter().filter(|reading| !is_scoped(reading.id));
        let base = global().find(|reading| reading.id == primary).or(global().next());
        for &reading in readings.iter().filter(|reading| is_scoped(reading.id)) {
            let offset = base.map_or(0, |base| base.nanoseconds.saturating_sub(reading.nanoseconds));
            self.clocks.retain(|known| known.reading.id != reading.id);
            self.clocks.push(ScopedClock { reading, base: base.map(|base| base.id), offset });
        }
    }

    /// `None` if its clock was never declared. It must be called for every packet that has a timestamp.
    #[inline]
    pub fn stamp(&mut self, timestamp: u64, own_clock: Option<u32>, clocks: &Clocks) -> Option<Stamp> {
        let timestamp = timestamp as i64;
        let clock = own_clock.or(self.defaults.clock).filter(|&id| id != 0);
        let Some(id) = clock.filter(|&id| is_scoped(id)) else {
            let unit = clocks.unit_of(clock.unwrap_or(clocks.primary()));
            return Some(Stamp { clock, nanoseconds: timestamp.saturating_mul(unit) });
        };
        let ScopedClock { reading, base, offset } =
            self.clocks.iter_mut().find(|known| known.reading.id == id)?;
        let mut nanoseconds = timestamp.saturating_mul(reading.unit);
        if reading.is_incremental {
            nanoseconds = nanoseconds.saturating_add(reading.nanoseconds);
            reading.nanoseconds = nanoseconds;
        }
        Some(Stamp { clock: *base, nanoseconds: nanoseconds.saturating_add(*offset) })
    }
}
