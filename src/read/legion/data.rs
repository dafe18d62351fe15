//! Data and its movement: regions, instances in memories, and copies and fills on their channels.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::entries::{Entries, Entry};
use super::names::Subject;
use super::record::{Fields, Record};
use super::tracks::{MEMORY_KINDS, Place};
use crate::state::Kind;
use crate::state::builder::Builder;
use crate::state::tasking::catalog::{Bounds, Catalog};
use crate::state::tasking::{Transfer, Use};

#[derive(Default)]
pub struct Data {
    pub catalog: Catalog,
    movements: Vec<Movement>,
    /// By the key of their copy or fill.
    requests: FxHashMap<u64, Vec<Request>>,
    lifetimes: BTreeMap<u64, Lifetime>,
    last_use: Use,
}

struct Movement {
    entry: Entry,
    is_fill: bool,
    bytes: u64,
    /// Logs of 2022 give the memories here, and later ones in the requests.
    source: u64,
    target: u64,
}

/// One field of a copy or fill.
#[derive(Clone, Copy)]
struct Request {
    source: u64,
    target: u64,
    is_indirect: bool,
    transfer: Transfer,
}

#[derive(Default)]
struct Lifetime {
    entry: Option<Entry>,
    memory: u64,
    bytes: u64,
}

impl Data {
    /// Notes what a record says of regions and memories.
    pub fn describe(&mut self, record: Record, fields: &Fields) {
        let catalog = &mut self.catalog;
        let [id, second, third, fourth] = fields.first();
        match record {
            Record::MemDesc => {
                let memory = catalog.memories.entry(id).or_default();
                memory.kind = MEMORY_KINDS.get(second as usize).unwrap_or(&"Unknown").to_string();
                memory.capacity = third;
            }
            Record::ProcMDesc => {
                let nearest = &mut catalog.memories.entry(second).or_default().nearest;
                *nearest = nearest.filter(|&(bandwidth, _)| bandwidth >= third).or(Some((third, id)));
            }
            Record::IndexPartitionDesc => drop(catalog.partitions.insert(id, second)),
            Record::FieldDesc => drop(
                catalog.field_spaces.entry(id).or_default().fields.entry(second).or_insert(fields.name()),
            ),
            Record::FieldSpaceDesc => catalog.field_spaces.entry(id).or_default().name = Some(fields.name()),
            Record::LogicalRegionDesc => drop(catalog.trees.entry(id).or_insert(fields.name())),
            _ => {
                let space = catalog.spaces.entry(id).or_default();
                let coordinates = &fields.coordinates;
                let (lows, highs) = coordinates.split_at(coordinates.len() / 2);
                match record {
                    Record::IndexSpaceDesc => space.name = Some(fields.name()),
                    Record::IndexSubSpaceDesc => space.partition = Some(second),
                    Record::IndexSpaceSizeDesc => space.sparse = (fourth != 0).then_some((third, second)),
                    Record::IndexSpaceEmptyDesc => space.bounds = Some(Bounds::Empty),
                    // A sparse space lists all its pieces, and is labelled by its size instead.
                    _ if space.bounds.is_some() => {}
                    Record::IndexSpacePointDesc => {
                        space.bounds =
                            Some(Bounds::Point(coordinates.iter().copied().take(second as usize).collect()))
                    }
                    _ => {
                        space.bounds = Some(Bounds::Rectangle(
                            lows.iter().copied().zip(highs.iter().copied()).take(second as usize).collect(),
                        ))
                    }
                }
            }
        }
    }

    pub fn describe_instance(&mut self, record: Record, fields: &Fields) {
        let [key, operation, address, first, second, third, fourth, destroy, creator] = fields.first();
        // Logs of 2022 have no unique ids.
        let key = if key == 0 { xxh3_64(bytemuck::bytes_of(&[operation, address])) } else { key };
        let instance = self.catalog.instances.entry(key).or_default();
        match record {
            Record::PhysicalInstRegionDesc => {
                instance.regions.push((first, second));
                instance.tree = Some(third);
            }
            Record::PhysicalInstLayoutDesc => {
                instance.fields.push((first, second, (third != 0).then_some(fourth)))
            }
            Record::PhysicalInstDimOrderDesc => drop(instance.dimensions.insert(first, second)),
            _ => {
                instance.address = address;
                let lifetime = self.lifetimes.entry(key).or_default();
                if first != 0 {
                    lifetime.memory = first;
                    lifetime.bytes = second;
                }
                if record == Record::InstTimelineInfo {
                    let created = third;
                    let ready = fourth.max(third);
                    lifetime.entry = Some(Entry {
                        operation,
                        creator,
                        awaited: 0,
                        key,
                        times: [created, ready, ready, destroy],
                    });
                }
            }
        }
    }

    /// The use, unless it repeats the last: there is a record for every field.
    pub fn new_use(&mut self, fields: &Fields) -> Option<Use> {
        let [instance, operation] = fields.first();
        let this = Use { operation, instance };
        (std::mem::replace(&mut self.last_use, this) != this).then_some(this)
    }

    pub fn add_movement(&mut self, is_fill: bool, fields: &Fields) {
        let [.., bytes, source, target] = fields.first::<11>();
        self.movements.push(Movement { entry: Entry::of(fields), is_fill, bytes, source, target });
    }

    pub fn add_request(&mut self, fields: &Fields) {
        let [key, source_memory, target_memory, source, target, source_field, target_field, hops, indirect] =
            fields.first();
        let [source_field, target_field, hops] =
            [source_field, target_field, hops].map(|number| number as u32);
        let transfer = Transfer { source, target, source_field, target_field, hops, ..Transfer::default() };
        let request =
            Request { source: source_memory, target: target_memory, is_indirect: indirect != 0, transfer };
        self.requests.entry(key).or_default().push(request);
    }

    /// Adds the spans of instances, copies and fills.
    pub fn place(&mut self, entries: &mut Entries, builder: &mut Builder) {
        for (key, Lifetime { entry, memory, bytes }) in std::mem::take(&mut self.lifetimes) {
            let Some(entry) = entry.filter(|_| memory != 0) else { continue };
            let name = self.catalog.instance_name(&self.catalog.instances[&key]);
            let label = builder.label_named(&name, &name, "", Kind::Instance, "instance");
            let span = entries.add(entry, Subject::Labelled(label), Place::Memory(memory), builder);
            if let Some(span) = span {
                builder.bytes.push((span, bytes));
            }
        }
        let mut labels = FxHashMap::default();
        for movement in &self.movements {
            let requests = self.requests.get(&movement.entry.key).map_or(&[][..], Vec::as_slice);
            for (piece, (name, place, requests)) in movement.pieces(requests).into_iter().enumerate() {
                let category = if movement.is_fill { "fill" } else { "copy" };
                let label = *labels
                    .entry(name)
                    .or_insert_with(|| builder.label_named(name, name, "", Kind::Copy, category));
                let Some(span) = entries.add(movement.entry, Subject::Labelled(label), place, builder) else {
                    break;
                };
                if piece == 0 {
                    builder.bytes.push((span, movement.bytes));
                }
                for request in requests {
                    builder.tasking.transfers.push(Transfer {
                        span,
                        bytes: movement.bytes,
                        ..request.transfer
                    });
                }
            }
        }
    }
}

impl Movement {
    /// One span for each channel that the movement used: its name, its channel and its requests.
    fn pieces(&self, requests: &[Request]) -> Vec<(&'static str, Place, Vec<Request>)> {
        if self.is_fill {
            let target = requests.first().map_or(self.target, |request| request.target);
            return vec![(
                "Fill",
                if target == 0 { Place::Unplaced } else { Place::Fill(target) },
                requests.into(),
            )];
        }
        let mut pieces = Vec::new();
        // A row of indices opens a gather or a scatter, and the rows after it belong to that.
        for group in requests.chunk_by(|_, next| !next.is_indirect).filter(|_| self.target == 0) {
            let (indices, fields) = group.split_at(group[0].is_indirect.into());
            for run in fields.chunk_by(|a, b| (a.source, a.target) == (b.source, b.target)) {
                let Request { source, target, .. } = run[0];
                let (name, place) =
                    match indices.first().map(|indices| (indices.source != 0, indices.target != 0)) {
                        Some((true, false)) => ("Gather", Place::Gather(target)),
                        Some((false, true)) => ("Scatter", Place::Scatter(source)),
                        Some((true, true)) => ("GatherScatter", Place::Copy { source, target }),
                        _ => ("Copy", Place::Copy { source, target }),
                    };
                pieces.push((name, place, [indices, run].concat()));
            }
        }
        if pieces.is_empty() {
            let source = self.source;
            let target = self.target;
            pieces.push((
                "Copy",
                if target == 0 { Place::Unplaced } else { Place::Copy { source, target } },
                Vec::new(),
            ));
        }
        pieces
    }
}
