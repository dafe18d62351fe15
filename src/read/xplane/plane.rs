//! A plane's tables of names, and its lines in stretches that can be decoded by themselves.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::lines::{Site, Use};
use super::stats::{Facts, StatNames};
use crate::read::protobuf::{Field, Fields};

const NAME: u32 = 2;
const LINES: u32 = 3;
const EVENT_METADATA: u32 = 4;
const STAT_METADATA: u32 = 5;
const STATS: u32 = 6;

pub const EVENTS: u32 = 4;
const SHARED_STATS: u32 = 5;

/// It depends on the bytes alone, so a snapshot is the same at any number of threads.
const STRETCH_BYTES: usize = 128 << 10;

pub struct Plane<'a> {
    pub name: Cow<'a, str>,
    pub site: Site,
    pub lines: Vec<Line<'a>>,
    pub metadata: FxHashMap<u64, Metadata<'a>>,
    pub stat_names: StatNames<'a>,
    pub stats: Vec<&'a [u8]>,
    /// Some of it is no protobuf, and was skipped.
    pub is_broken: bool,
}

#[derive(Default)]
pub struct Line<'a> {
    pub id: i64,
    pub name: Cow<'a, str>,
    pub timestamp_ns: i64,
    /// Runs of its fields, most of which are events.
    pub stretches: Vec<&'a [u8]>,
}

/// What the events of one name share.
#[derive(Default)]
pub struct Metadata<'a> {
    pub name: Cow<'a, str>,
    pub display_name: Cow<'a, str>,
    pub stats: Vec<&'a [u8]>,
    /// What those stats say, if anything.
    pub facts: Option<Box<Facts<'a>>>,
}

impl<'a> Plane<'a> {
    pub fn skim(bytes: &'a [u8], is_cut: bool) -> Plane<'a> {
        let (name, lines, metadata, stat_names, stats) = Default::default();
        let mut plane =
            Plane { name, site: Site::Host, lines, metadata, stat_names, stats, is_broken: false };
        let mut fields = Fields::of(bytes);
        for field in fields.by_ref() {
            match field.number {
                NAME => plane.name = field.text(),
                LINES => plane.is_broken |= !plane.add_line(field.bytes),
                EVENT_METADATA => {
                    let (key, entry) = map_entry(field);
                    plane.metadata.insert(key, Metadata::of(entry));
                }
                STAT_METADATA => {
                    let (key, entry) = map_entry(field);
                    plane.stat_names.add(key, entry.numbered(NAME).next().map_or(&[], |name| name.bytes));
                }
                STATS => plane.stats.push(field.bytes),
                _ => {}
            }
        }
        match fields.cut_field() {
            Some(line) if is_cut && line.number == LINES => _ = plane.add_line(line.bytes),
            _ => plane.is_broken |= !is_cut && !fields.is_done(),
        }
        plane.site = Site::of(&plane.name);
        for metadata in plane.metadata.values_mut().filter(|metadata| !metadata.stats.is_empty()) {
            let facts = metadata.facts.insert(Box::default());
            metadata.stats.iter().for_each(|stat| facts.note(plane.stat_names.decode(stat)));
        }
        plane
    }

    /// Returns whether all of it could be read.
    fn add_line(&mut self, bytes: &'a [u8]) -> bool {
        let mut line = Line::default();
        let mut fields = Fields::of(bytes);
        let mut stretch = bytes;
        while let Some(field) = fields.next() {
            match field.number {
                1 => line.id = field.value as i64,
                NAME => line.name = field.text(),
                3 => line.timestamp_ns = field.value as i64,
                11 if line.name.is_empty() => line.name = field.text(),
                _ => {}
            }
            if stretch.len() - fields.rest.len() >= STRETCH_BYTES {
                line.stretches.push(&stretch[..stretch.len() - fields.rest.len()]);
                stretch = fields.rest;
            }
        }
        line.stretches.push(stretch);
        self.lines.push(line);
        fields.is_done()
    }

    pub fn use_of(&self, line: &Line) -> Use {
        Use::of(&self.site, &line.name)
    }
}

fn map_entry(entry: Field) -> (u64, Fields) {
    let member = |number| entry.fields().numbered(number).next();
    (member(1).map_or(0, |key| key.value), member(2).map_or(Fields::of(&[]), Field::fields))
}

impl<'a> Metadata<'a> {
    fn of(fields: Fields<'a>) -> Self {
        let mut metadata = Metadata::default();
        for field in fields {
            match field.number {
                NAME => metadata.name = field.text(),
                4 => metadata.display_name = field.text(),
                SHARED_STATS => metadata.stats.push(field.bytes),
                _ => {}
            }
        }
        metadata
    }
}
