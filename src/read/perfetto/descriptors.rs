//! What the file says of its tracks, threads and processes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::read::protobuf::Field;

#[derive(Clone, Default)]
pub struct Descriptor {
    pub name: String,
    pub parent: Option<u64>,
    pub pid: Option<i64>,
    pub tid: Option<i64>,
    pub counter: Option<Counter>,
    /// What our own export recorded, as JSON.
    pub origin: Vec<u8>,
    pub is_derived: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Counter {
    pub multiplier: Option<i64>,
    pub is_incremental: bool,
}

#[derive(Default)]
pub struct Descriptors {
    pub tracks: FxHashMap<u64, Descriptor>,
    /// Their uuids, as they first came.
    pub order: Vec<u64>,
    pub process_names: BTreeMap<i64, String>,
    pub thread_names: FxHashMap<(i64, i64), String>,
}

impl Descriptors {
    /// A later one for the same track may leave out what an earlier one said.
    pub fn add_track(&mut self, message: Field) -> &mut Descriptor {
        let uuid = message.fields().numbered(1).next().map_or(0, |field| field.value);
        let mut own = self.tracks.remove(&uuid).unwrap_or_else(|| {
            self.order.push(uuid);
            Descriptor::default()
        });
        for field in message.fields() {
            match field.number {
                2 | 10 | 13 if !field.bytes.is_empty() => own.name = field.text().into(),
                3 => own.pid = Some(self.add_process(field)),
                4 => (own.pid, own.tid) = Some(self.add_thread(field)).unzip(),
                5 => own.parent = Some(field.value),
                8 => describe_counter(field, &mut own),
                _ => {}
            }
        }
        self.tracks.entry(uuid).or_insert(own)
    }

    /// Returns its pid.
    pub fn add_process(&mut self, message: Field) -> i64 {
        let member = |number| message.fields().numbered(number).next();
        let pid = member(1).map_or(0, |field| field.value as i64);
        if let Some(name) = member(6).or(member(2)).filter(|name| !name.bytes.is_empty()) {
            self.process_names.insert(pid, name.text().into());
        }
        pid
    }

    /// Returns its pid and its tid.
    pub fn add_thread(&mut self, message: Field) -> (i64, i64) {
        let member = |number| message.fields().numbered(number).next();
        let ids = [1, 2].map(|number| member(number).map_or(0, |field| field.value as i64)).into();
        if let Some(name) = member(5).filter(|name| !name.bytes.is_empty()) {
            self.thread_names.insert(ids, name.text().into());
        }
        ids
    }

    /// A track's descriptor, its parent's, and so on. Parents may lead in a circle.
    pub fn lineage(&self, uuid: u64) -> impl Iterator<Item = &Descriptor> {
        const MOST_LEVELS: usize = 64;
        std::iter::successors(self.tracks.get(&uuid), |own| self.tracks.get(&own.parent?)).take(MOST_LEVELS)
    }
}

fn describe_counter(message: Field, own: &mut Descriptor) {
    let counter = own.counter.get_or_insert_default();
    for field in message.fields() {
        match (field.number, field.value) {
            (1, 1) if own.name.is_empty() => own.name = "thread_time".into(),
            (1, 2) if own.name.is_empty() => own.name = "thread_instruction_count".into(),
            (4, multiplier) => counter.multiplier = Some(multiplier as i64).filter(|&it| it != 0),
            (5, is_incremental) => counter.is_incremental = is_incremental != 0,
            _ => {}
        }
    }
}
