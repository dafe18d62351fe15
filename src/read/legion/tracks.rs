//! Processors, channels and memories. Spans first get a number for their `Place`.

use std::collections::BTreeMap;

use super::names::Numbered;
use super::node_of;
use crate::state::builder::{Builder, NewTrack, Resource};
use crate::state::tasking::catalog::Catalog;
use crate::state::{Nesting, ProcessId, StringId, TrackId, TrackKind, Traffic};

const PROCESSOR_KINDS: [&str; 9] =
    ["External", "GPU", "CPU", "Utility", "IO", "ProcGroup", "ProcSet", "OpenMP", "Python"];
const GPU: u64 = 1;

pub const MEMORY_KINDS: [&str; 15] = [
    "NoMemKind",
    "Global",
    "System",
    "Registered",
    "Socket",
    "Zero-Copy",
    "Framebuffer",
    "Disk",
    "HDF5",
    "File",
    "L3Cache",
    "L2Cache",
    "L1Cache",
    "GPUManaged",
    "GPUDynamic",
];

/// Channels and memories are shown in the order of the variants.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    /// Where a GPU's kernels run; its tasks' host sides run on the processor of the same id.
    Device(u64),
    Processor(u64),
    Copy {
        source: u64,
        target: u64,
    },
    Fill(u64),
    Gather(u64),
    Scatter(u64),
    Partition,
    /// For a copy or fill whose memories were not recorded.
    Unplaced,
    Memory(u64),
}

impl Place {
    fn traffic(self) -> Traffic {
        match self {
            Place::Copy { .. } | Place::Unplaced => Traffic::Copy,
            Place::Fill(_) => Traffic::Fill,
            Place::Gather(_) => Traffic::Gather,
            Place::Scatter(_) => Traffic::Scatter,
            Place::Partition => Traffic::Partition,
            Place::Device(_) | Place::Processor(_) | Place::Memory(_) => Traffic::None,
        }
    }
}

/// In the snapshots of the first release, only a channel's name tells what it carries.
pub fn traffic_of_channel(name: &str) -> Traffic {
    match name.split(' ').next() {
        Some("Fill") => Traffic::Fill,
        Some("Gather") => Traffic::Gather,
        Some("Scatter") => Traffic::Scatter,
        Some("Dependent") => Traffic::Partition,
        _ => Traffic::Copy,
    }
}

#[derive(Default)]
pub struct Places {
    pub places: Numbered<Place, TrackId>,
    pub processor_kinds: BTreeMap<u64, u64>,
}

impl Places {
    /// Makes a track for each place, with the number that the place had.
    pub fn resolve(mut self, node: u32, catalog: &Catalog, builder: &mut Builder) {
        // Idle processors count in utilization. Those of other nodes are in their own files.
        for (&id, &kind) in self.processor_kinds.iter().filter(|(id, _)| node_of(**id) == node) {
            self.places.number(Place::Processor(id));
            if kind == GPU {
                self.places.number(Place::Device(id));
            }
        }
        let mut sorted = self.places.keys.to_vec();
        sorted.sort();
        let mut groups = BTreeMap::new();
        for &place in &self.places.keys {
            let (name, class, kind, id, peer) = self.describe(place, node, catalog);
            let gpu = self
                .processor_kinds
                .keys()
                .filter(|&&other| node_of(other) == node && self.is_gpu(other))
                .position(|&other| other == id);
            let (group_order, title, device) = match (place, gpu) {
                (Place::Device(_), Some(gpu)) => (1 + gpu as i64, format!("GPU {gpu}"), Some(gpu as u32)),
                (Place::Device(_) | Place::Processor(_), _) => (0, "processors".into(), None),
                (Place::Memory(_), _) => (i64::MAX, "memories".into(), None),
                _ => (i64::MAX - 1, "channels".into(), None),
            };
            let group = *groups
                .entry(group_order)
                .or_insert_with(|| builder.group(ProcessId::FIRST, &title, device, group_order));
            let order = if kind == TrackKind::Processor {
                0
            } else {
                sorted.partition_point(|&other| other < place) as i64
            };
            let [name, class] = [name, class].map(|text| builder.strings.intern(&text));
            let track = builder.track(NewTrack {
                group,
                name,
                role: StringId::EMPTY,
                id: id as i64,
                kind,
                nesting: Nesting::Concurrent,
                order,
            });
            let capacity = catalog
                .memories
                .get(&id)
                .filter(|_| kind == TrackKind::Memory)
                .map_or(0, |memory| memory.capacity);
            let [home, peer_home] = [id, peer].map(|id| (id != 0).then(|| node_of(id)).into());
            builder.resources.push((
                track,
                Resource { class, capacity, peer: peer as i64, home, peer_home, traffic: place.traffic() },
            ));
        }
    }

    pub fn is_gpu(&self, processor: u64) -> bool {
        self.processor_kinds.get(&processor) == Some(&GPU)
    }

    /// The name, class, kind, id and peer of a place's track. The names are those that legion_prof uses.
    fn describe(&self, place: Place, node: u32, catalog: &Catalog) -> (String, String, TrackKind, u64, u64) {
        let memory = |id| catalog.memory_title(id);
        let channel = |name: String, id, peer| (name, "Channel".to_owned(), TrackKind::Channel, id, peer);
        let processor = |class: &str, id: u64| {
            (format!("{class} Processor {id:#x}"), class.to_owned(), TrackKind::Processor, id, 0)
        };
        match place {
            Place::Device(id) if self.is_gpu(id) => processor("GPU Device", id),
            Place::Device(id) => processor("Device", id),
            Place::Processor(id) if self.is_gpu(id) => processor("GPU Host", id),
            Place::Processor(id) => {
                let kind = self.processor_kinds.get(&id).and_then(|&kind| PROCESSOR_KINDS.get(kind as usize));
                processor(kind.unwrap_or(&"Unknown"), id)
            }
            Place::Copy { source, target } => {
                channel(format!("{} to {} Channel", memory(source), memory(target)), target, source)
            }
            Place::Fill(id) => channel(format!("Fill {} Channel", memory(id)), id, 0),
            Place::Gather(id) => channel(format!("Gather {} Channel", memory(id)), id, 0),
            Place::Scatter(id) => channel(format!("Scatter {} Channel", memory(id)), id, 0),
            Place::Partition => channel(format!("Dependent Partition {node}"), 0, 0),
            Place::Unplaced => (format!("Unknown Channel {node}"), String::new(), TrackKind::Channel, 0, 0),
            Place::Memory(id) => {
                (memory(id), format!("{} Memory", catalog.memory_kind(id)), TrackKind::Memory, id, 0)
            }
        }
    }
}
