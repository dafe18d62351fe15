//! The clocks that hold for the whole file, and the snapshots that relate them.

use std::collections::BTreeMap;

use crate::read::protobuf::Field;

const WALL: u32 = 1;
pub const MONOTONIC: u32 = 3;
const SINCE_BOOT: u32 = 6;

/// These ids mean something within one sequence only.
pub fn is_scoped(id: u32) -> bool {
    (64..128).contains(&id)
}

#[derive(Clone, Copy)]
pub struct Reading {
    pub id: u32,
    pub nanoseconds: i64,
    pub unit: i64,
    pub is_incremental: bool,
}

impl Reading {
    fn of(clock: Field) -> Reading {
        let mut reading = Reading { id: 0, nanoseconds: 0, unit: 1, is_incremental: false };
        for field in clock.fields() {
            match field.number {
                1 => reading.id = field.value as u32,
                2 => reading.nanoseconds = field.value as i64,
                3 => reading.is_incremental = field.value != 0,
                4 => reading.unit = (field.value as i64).max(1),
                _ => {}
            }
        }
        Reading { nanoseconds: reading.nanoseconds.saturating_mul(reading.unit), ..reading }
    }
}

#[derive(Default)]
pub struct Clocks {
    /// The trace's own, if a snapshot names it.
    primary: Option<u32>,
    /// Those that list more than one such clock.
    snapshots: Vec<Vec<Reading>>,
    units: BTreeMap<u32, i64>,
}

/// Readings of one clock in order, each with what is added from there on to get the trace's.
pub struct Conversion(Vec<(i64, i64)>);

impl Conversion {
    pub fn apply(&self, time: i64) -> i64 {
        let latest = self.0.partition_point(|&(reading, _)| reading <= time).saturating_sub(1);
        time.saturating_add(self.0[latest].1)
    }
}

impl Clocks {
    pub fn primary(&self) -> u32 {
        self.primary.unwrap_or(SINCE_BOOT)
    }

    pub fn unit_of(&self, id: u32) -> i64 {
        self.units.get(&id).copied().unwrap_or(1)
    }

    /// Returns all its readings, those of a sequence's clocks too.
    pub fn add_snapshot(&mut self, snapshot: Field) -> Vec<Reading> {
        /// A system has half a dozen.
        const MOST_CLOCKS: usize = 128;
        let readings = Vec::from_iter(snapshot.fields().numbered(1).take(MOST_CLOCKS).map(Reading::of));
        self.primary = self.primary.or(snapshot.fields().numbered(2).next().map(|field| field.value as u32));
        let global = Vec::from_iter(readings.iter().copied().filter(|reading| !is_scoped(reading.id)));
        self.units.extend(global.iter().filter(|clock| clock.unit > 1).map(|clock| (clock.id, clock.unit)));
        self.snapshots.extend((global.len() > 1).then_some(global));
        readings
    }

    /// `None` if no snapshot has both.
    pub fn conversion(&self, from: u32, to: u32) -> Option<Conversion> {
        let step = |snapshot: &Vec<Reading>| {
            let reading =
                |id| snapshot.iter().find(|reading| reading.id == id).map(|reading| reading.nanoseconds);
            Some((reading(from)?, reading(to)?.saturating_sub(reading(from)?)))
        };
        let mut steps = Vec::from_iter(self.snapshots.iter().filter_map(step));
        steps.sort_by_key(|&(reading, _)| reading);
        (!steps.is_empty()).then_some(Conversion(steps))
    }

    /// The Unix time of the trace's zero, by the snapshot that holds at `time`.
    pub fn wall_at(&self, time: i64) -> Option<i64> {
        match self.primary() {
            WALL => Some(0),
            primary => Some(self.conversion(primary, WALL)?.apply(time).saturating_sub(time)),
        }
    }
}
