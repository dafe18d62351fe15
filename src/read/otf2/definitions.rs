//! The global definitions. Ids are sparse and come in any order, so nothing is resolved until all are read.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;

use rustc_hash::FxHashMap;

use super::records::{self, Contents, Cursor, Ending, UNDEFINED};
use crate::state::TIME_LIMIT;
use crate::{Error, Result};

pub const MPI: u8 = 4;

#[derive(Clone, Copy, Default)]
pub struct Clock {
    ticks_per_second: i64,
    first_tick: i64,
    /// Unix nanoseconds at that tick.
    pub wall: Option<i64>,
}

impl Clock {
    /// Rounded down. `None` if no time can be so far from the first tick.
    #[inline]
    pub fn nanoseconds(self, ticks: i64) -> Option<i64> {
        const BILLION: i64 = 1_000_000_000;
        let ticks = ticks.wrapping_sub(self.first_tick);
        let time = match ticks.checked_mul(BILLION) {
            _ if self.ticks_per_second == BILLION => ticks,
            Some(product) => product.div_euclid(self.ticks_per_second),
            None => (i128::from(ticks) * i128::from(BILLION))
                .div_euclid(self.ticks_per_second.into())
                .try_into()
                .ok()?,
        };
        (-TIME_LIMIT / 2..TIME_LIMIT / 2).contains(&time).then_some(time)
    }
}

pub struct Node {
    pub name: u32,
    pub class: u32,
    pub parent: u32,
}

pub struct LocationGroup {
    pub name: u32,
    pub is_accelerator: bool,
    pub node: u32,
    pub creator: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sort {
    Thread,
    Stream,
    Metrics,
}

pub struct Location {
    pub name: u32,
    pub sort: Sort,
    pub event_count: u64,
    pub group: u32,
}

#[derive(Clone, Copy)]
pub struct Region {
    pub name: u32,
    pub file: u32,
    pub line: u32,
    pub role: u8,
    pub paradigm: u8,
}

#[derive(Default)]
pub struct Group {
    /// Ranks of the world.
    pub members: Vec<u64>,
    /// It has just the rank that uses it.
    pub is_self: bool,
    /// Events name its members by their ranks in the world, and not by their places.
    pub has_world_ranks: bool,
}

pub struct Communicator {
    pub name: u32,
    /// An inter-communicator has two.
    pub groups: [u32; 2],
}

pub struct Metric {
    pub name: u32,
    /// What its values are multiplied by.
    pub scale: f64,
}

#[derive(Default)]
pub struct Definitions {
    pub clock: Clock,
    pub is_whole: bool,
    strings: FxHashMap<u32, String>,
    /// These two have the string of each one's name.
    pub attributes: FxHashMap<u32, u32>,
    pub parameters: FxHashMap<u32, u32>,
    pub nodes: FxHashMap<u32, Node>,
    pub location_groups: BTreeMap<u32, LocationGroup>,
    pub locations: BTreeMap<u64, Location>,
    pub regions: FxHashMap<u32, Region>,
    /// One location for each rank of the world, in order.
    pub world: Vec<u64>,
    pub groups: FxHashMap<u32, Group>,
    pub communicators: FxHashMap<u32, Communicator>,
    pub metrics: FxHashMap<u32, Metric>,
    pub metric_classes: FxHashMap<u32, Vec<u32>>,
    /// Each one's class.
    pub metric_instances: FxHashMap<u32, u32>,
    /// Each one's region and parent.
    pub calling_contexts: FxHashMap<u32, (u32, u32)>,
}

impl Definitions {
    pub fn read(file: &mut impl Read, chunk_bytes: usize) -> Result<Definitions> {
        let mut all = Definitions::default();
        let ending =
            records::for_each(file, chunk_bytes, Contents::Definitions, |id, body| all.add(id, body))?;
        all.is_whole = ending == Ending::Whole;
        let lacks = |what: &str| {
            Error::new(format!("its definitions are cut short or damaged: they have no {what}"))
                .help("copy them again")
        };
        match (all.clock.ticks_per_second, all.locations.len()) {
            (..=0, _) => Err(lacks("clock")),
            (_, 0) => Err(lacks("location")),
            _ => Ok(all),
        }
    }

    /// Empty if it is not defined.
    pub fn text(&self, string: u32) -> &str {
        self.strings.get(&string).map_or("", String::as_str)
    }

    /// The name of a thing, or else its sort and its id.
    pub fn name_or(&self, string: Option<u32>, sort: &str, id: u32) -> Cow<'_, str> {
        match string.map_or("", |string| self.text(string)) {
            "" => format!("({sort} {id})").into(),
            name => name.into(),
        }
    }

    fn add(&mut self, record: u8, mut body: Cursor) {
        match record {
            5 => {
                let [ticks_per_second, first_tick, _, wall] = [(); 4].map(|()| body.number() as i64);
                self.clock = Clock { ticks_per_second, first_tick, wall: (wall > 0).then_some(wall) };
            }
            14 => {
                let (id, name, sort) = (body.number(), body.small(), body.byte());
                let sort = match sort {
                    2 => Sort::Stream,
                    3 => Sort::Metrics,
                    _ => Sort::Thread,
                };
                self.locations
                    .insert(id, Location { name, sort, event_count: body.number(), group: body.small() });
            }
            _ => self.add_with_id(record, body.small(), body),
        }
    }

    fn add_with_id(&mut self, record: u8, id: u32, mut body: Cursor) {
        match record {
            10 => _ = self.strings.insert(id, body.text().into()),
            11 => _ = self.attributes.insert(id, body.small()),
            23 => _ = self.parameters.insert(id, body.small()),
            12 => {
                _ = self
                    .nodes
                    .insert(id, Node { name: body.small(), class: body.small(), parent: body.small() })
            }
            13 => {
                let (name, sort, node) = (body.small(), body.byte(), body.small());
                let creator = if body.is_done() { UNDEFINED } else { body.small() };
                self.location_groups
                    .insert(id, LocationGroup { name, is_accelerator: sort == 2, node, creator });
            }
            15 => {
                let (name, _description, _obsolete) = (body.small(), body.small(), body.byte());
                let (file, line, _last_line, _mangled) =
                    (body.small(), body.small(), body.small(), body.small());
                self.regions
                    .insert(id, Region { name, file, line, role: body.byte(), paradigm: body.byte() });
            }
            18 => self.add_group(id, body),
            19 => {
                let (name, _description) = (body.small(), body.small());
                let [_kind, _mode, _value_type, base] = [(); 4].map(|()| body.byte());
                let exponent = (body.number() as i64).clamp(-99, 99) as i32;
                self.metrics.insert(
                    id,
                    Metric { name, scale: f64::powi(if base == 0 { 2.0 } else { 10.0 }, exponent) },
                );
            }
            20 => _ = self.metric_classes.insert(id, (0..body.byte()).map(|_| body.small()).collect()),
            21 => _ = self.metric_instances.insert(id, body.small()),
            22 => {
                _ = self
                    .communicators
                    .insert(id, Communicator { name: body.small(), groups: [body.small(); 2] })
            }
            43 => {
                self.communicators
                    .insert(id, Communicator { name: body.small(), groups: [body.small(), body.small()] });
            }
            34 => {
                let (region, _place, parent) = (body.small(), body.small(), body.small());
                self.calling_contexts.insert(id, (region, parent));
            }
            _ => {}
        }
    }

    /// EZTrace gives one id to groups of two sorts.
    fn add_group(&mut self, id: u32, mut body: Cursor) {
        const LOCATIONS: u8 = 4;
        const RANKS: u8 = 5;
        const SELF: u8 = 6;
        let (_name, _obsolete, count) = (body.small(), body.byte(), body.small());
        let members = body.numbers(count.into());
        match (body.byte(), body.byte(), body.small()) {
            (LOCATIONS, MPI, _) => self.world = members,
            (sort @ (RANKS | SELF), MPI, flags) => {
                self.groups
                    .insert(id, Group { members, is_self: sort == SELF, has_world_ranks: flags & 1 != 0 });
            }
            _ => {}
        }
    }
}
