//! Descriptions of data and memories, from which instances and channels get their labels.
//!
//! One node may describe what another uses, so labels are composed only when all parts are at hand.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::state::args::Args;
use crate::state::part::Part;
use crate::{Error, Result};

/// Every map is by the runtime's id.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Catalog {
    pub memories: BTreeMap<u64, Memory>,
    pub instances: BTreeMap<u64, Instance>,
    pub spaces: BTreeMap<u64, IndexSpace>,
    /// The index space that each partition divides.
    pub partitions: BTreeMap<u64, u64>,
    pub field_spaces: BTreeMap<u64, FieldSpace>,
    /// Region names by tree.
    pub trees: BTreeMap<u64, String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// Such as `System` or `Framebuffer`.
    pub kind: String,
    pub capacity: u64,
    /// The highest bandwidth to any processor, and that processor.
    pub nearest: Option<(u64, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Instance {
    /// The id that the runtime prints, which it reuses.
    pub address: u64,
    pub tree: Option<u64>,
    /// Index spaces, each with its field space.
    pub regions: Vec<(u64, u64)>,
    /// Field space, field, and alignment if it was constrained.
    pub fields: Vec<(u64, u64, Option<u64>)>,
    /// The dimension at each position of the layout: 0 to 8 are X and onwards, and 9 is the fields.
    pub dimensions: BTreeMap<u64, u64>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct IndexSpace {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<Bounds>,
    /// For a sparse space: the points that it has, and those in its bounding box.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sparse: Option<(u64, u64)>,
}

#[derive(Serialize, Deserialize)]
pub enum Bounds {
    Empty,
    Point(Vec<i64>),
    /// Lowest and highest in each dimension.
    Rectangle(Vec<(i64, i64)>),
}

#[derive(Default, Serialize, Deserialize)]
pub struct FieldSpace {
    pub name: Option<String>,
    pub fields: BTreeMap<u64, String>,
}

impl Catalog {
    pub fn of(parts: &[Part]) -> Result<Catalog> {
        let mut all = Catalog::default();
        for part in parts.iter().filter(|part| part.header.catalog.is_some()) {
            let args = Args::fetch(part, [part.header.catalog])?;
            let catalog = serde_json::from_slice(args.record(part.header.catalog));
            all.absorb(
                catalog.map_err(|error| Error::new(format!("the snapshot's catalog is damaged: {error}")))?,
            );
        }
        Ok(all)
    }

    fn absorb(&mut self, other: Catalog) {
        for (id, memory) in other.memories {
            let known = self.memories.entry(id).or_default();
            let nearest = known.nearest.or(memory.nearest);
            if known.kind.is_empty() {
                *known = memory;
            }
            known.nearest = nearest;
        }
        for (id, space) in other.spaces {
            let known = self.spaces.entry(id).or_default();
            known.name = known.name.take().or(space.name);
            known.bounds = known.bounds.take().or(space.bounds);
            known.partition = known.partition.or(space.partition);
            known.sparse = known.sparse.or(space.sparse);
        }
        for (id, space) in other.field_spaces {
            let known = self.field_spaces.entry(id).or_default();
            known.name = known.name.take().or(space.name);
            known.fields.extend(space.fields);
        }
        self.instances.extend(other.instances);
        self.partitions.extend(other.partitions);
        self.trees.extend(other.trees);
    }

    pub fn memory_kind(&self, memory: u64) -> &str {
        self.memories
            .get(&memory)
            .map(|memory| memory.kind.as_str())
            .filter(|kind| !kind.is_empty())
            .unwrap_or("Unknown")
    }

    pub fn memory_title(&self, memory: u64) -> String {
        format!("{} Memory {memory:#x}", self.memory_kind(memory))
    }

    pub fn field_name(&self, field_space: u64, field: u64) -> Option<&str> {
        self.field_spaces.get(&field_space)?.fields.get(&field).map(String::as_str)
    }

    /// Such as `region_a [x, y]`. It has no ids of the run's own making, so that runs can be compared.
    pub fn instance_name(&self, instance: &Instance) -> String {
        let field_space = || self.field_spaces.get(&instance.regions.first()?.1)?.name.as_ref();
        let region = instance.tree.and_then(|tree| self.trees.get(&tree)).or_else(field_space);
        let field = |&(space, field, _): &(u64, u64, _)| {
            self.field_name(space, field).map_or_else(|| format!("fid:{field}"), String::from)
        };
        let fields: Vec<String> = instance.fields.iter().map(field).collect();
        let region = region.map_or("Instance", String::as_str);
        if fields.is_empty() { region.into() } else { format!("{region} [{}]", fields.join(", ")) }
    }

    /// With its address and the spaces that it covers.
    pub fn instance_label(&self, key: u64) -> Option<String> {
        let instance = self.instances.get(&key)?;
        let spaces = instance.regions.iter().map(|&(space, _)| format!(" over {}", self.space_label(space)));
        Some(format!(
            "{:#x}: {}{}",
            instance.address,
            self.instance_name(instance),
            spaces.collect::<String>()
        ))
    }

    /// The space that a subspace was cut from, or else the space itself.
    pub fn whole_space(&self, id: u64) -> u64 {
        let partition = self.spaces.get(&id).and_then(|space| space.partition);
        partition.and_then(|partition| self.partitions.get(&partition)).copied().unwrap_or(id)
    }

    /// Such as `cells[0:255]`. A nameless subspace goes by the space that it was cut from.
    pub fn space_label(&self, id: u64) -> String {
        let Some(space) = self.spaces.get(&id) else { return format!("ispace:{id}") };
        let whole = self.whole_space(id);
        let name = space.name.as_ref().or_else(|| self.spaces.get(&whole)?.name.as_ref());
        let extent = match (&space.bounds, space.sparse) {
            (Some(Bounds::Empty), _) => return "empty index space".into(),
            (_, Some((points, of))) => format!("[sparse:({points} of {of} points)]"),
            (Some(Bounds::Point(point)), _) => point.iter().map(|at| format!("[{at}]")).collect(),
            (Some(Bounds::Rectangle(sides)), _) => {
                sides.iter().map(|(low, high)| format!("[{low}:{high}]")).collect()
            }
            (None, _) => String::new(),
        };
        name.map_or_else(|| format!("ispace:{whole}"), String::clone) + &extent
    }
}
