//! The spans and instants of the timeline. In a coarse tile, short ones are merged with their neighbours, and never dropped.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::arrangement::{Arrangement, Name, PartArrangement};
use super::encoder::Encoder;
use super::tree::{self, Bounds, Items, LEAF_SIZE, Node};
use crate::analysis::exclusive::ExclusiveTime;
use crate::analysis::idle::idle_in_ranges;
use crate::state::{IdVec, LabelId, Part, SpanId, one_by_one};
use crate::viewer::files::Packer;

const MOST_ITEMS: usize = 20_000;

#[derive(Clone, Copy)]
enum Sort {
    Span,
    Merged,
    /// These two belong to the span before them.
    Waiting,
    Ready,
}

/// Returns a tree for each part's spans, and then one for each part's instants.
pub fn pack(parts: &[Part], arrangement: &Arrangement, packer: &Packer) -> Vec<Node> {
    let mut index = Index { out: Encoder::default(), counts: vec![0; arrangement.names.len()] };
    let mut nodes = Vec::new();
    let names = &arrangement.names;
    let with_arrangements = || one_by_one(parts).zip(&arrangement.parts);
    for (part, own) in with_arrangements().filter(|(part, _)| !part.spans.is_empty()) {
        part.spans.label.chunks(LEAF_SIZE).for_each(|labels| index.add_leaf(labels, own));
        let spans = Tiles { drawn: Spans::of(part, own), names };
        nodes.push(tree::build(&spans, 0..part.spans.len(), own.first_span as usize, "spans", packer));
    }
    for (part, own) in with_arrangements().filter(|(part, _)| !part.instants.is_empty()) {
        part.instants.label.chunks(LEAF_SIZE).for_each(|labels| index.add_leaf(labels, own));
        let instants = Tiles { drawn: Instants { part, own }, names };
        nodes.push(tree::build(
            &instants,
            0..part.instants.len(),
            own.first_instant as usize,
            "spans",
            packer,
        ));
    }
    packer.add("index", &index.out.0);
    nodes
}

/// For each leaf, the names in it and how often, so that a search loads only leaves with a match.
struct Index {
    out: Encoder,
    /// By name. All are zero between two leaves.
    counts: Vec<u32>,
}

impl Index {
    fn add_leaf(&mut self, labels: &[LabelId], own: &PartArrangement) {
        let mut seen = BTreeSet::new();
        for name in labels.iter().map(|&label| own.names[label]) {
            self.counts[name as usize] += 1;
            if self.counts[name as usize] == 1 {
                seen.insert(name);
            }
        }
        self.out.unsigned(seen.len() as u64);
        for name in seen {
            self.out.unsigned(name).unsigned(std::mem::take(&mut self.counts[name as usize]));
        }
    }
}

/// Where an item is drawn, and as what.
#[derive(Clone, Copy)]
struct Place {
    name: u32,
    row: u32,
    start: i64,
    end: i64,
}

trait Drawn: Sync {
    fn place(&self, item: usize) -> Place;

    fn add_exactly(&self, item: usize, grain: i64, tile: &mut Tile);
}

struct Tiles<'a, T> {
    drawn: T,
    names: &'a [Name],
}

struct Spans<'a> {
    part: &'a Part,
    own: &'a PartArrangement,
    exclusive: IdVec<SpanId, i64>,
    idle: FxHashMap<SpanId, i64>,
}

struct Instants<'a> {
    part: &'a Part,
    own: &'a PartArrangement,
}

/// Short spans that follow each other in one row.
#[derive(Clone, Copy)]
struct Merger {
    start: i64,
    end: i64,
    count: u32,
    longest: Longest,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Longest {
    length: i64,
    name: u32,
}

#[derive(Default)]
struct Tile {
    out: Encoder,
    count: usize,
    last_row: i64,
    last_start: i64,
    last_span: i64,
}

impl Tile {
    #[inline]
    fn item(&mut self, sort: Sort, name: u32, row: u32, start: i64, end: i64) -> &mut Encoder {
        self.count += 1;
        let out = self.out.unsigned(u64::from(name) << 2 | sort as u64).delta(row, &mut self.last_row);
        out.delta(start, &mut self.last_start).unsigned(end.abs_diff(start))
    }

    fn merger(&mut self, row: u32, merger: Option<Merger>) {
        if let Some(merger) = merger {
            self.item(Sort::Merged, merger.longest.name, row, merger.start, merger.end)
                .unsigned(merger.count);
        }
    }
}

impl<'a> Spans<'a> {
    fn of(part: &'a Part, own: &'a PartArrangement) -> Self {
        let mut times = Vec::with_capacity(part.spans.len());
        let mut exclusive = ExclusiveTime::default();
        for track in part.tracks.ids() {
            times.extend_from_slice(exclusive.of_track(part, track));
        }
        Spans { part, own, exclusive: times.into(), idle: idle_in_ranges(part) }
    }
}

impl Drawn for Spans<'_> {
    #[inline]
    fn place(&self, item: usize) -> Place {
        let span = SpanId::new(item);
        let [start, end] = self.part.times(span);
        Place { name: self.own.names[self.part.spans.label[span]], row: self.own.rows[span], start, end }
    }

    /// After its number come its parent, the time that is not its own, and the idle part of its own. The last two
    /// are left out if they are zero.
    fn add_exactly(&self, item: usize, grain: i64, tile: &mut Tile) {
        let (part, span) = (self.part, SpanId::new(item));
        let Place { name, row, start, end } = self.place(item);
        let others = (end - start).abs_diff(self.exclusive[span]);
        let idle = self.idle.get(&span).map_or(0, |&idle| idle.min(self.exclusive[span]).max(0) as u64);
        tile.item(Sort::Span, name, row, start, end);
        tile.out.delta(self.own.first_span + span.number(), &mut tile.last_span).unsigned(
            u64::from(part.spans.parent_distance[span]) << 2
                | u64::from(idle > 0) << 1
                | u64::from(others > 0),
        );
        for time in [others, idle].into_iter().filter(|&time| time > 0) {
            tile.out.unsigned(time);
        }
        for wait in part.waits.of(span) {
            for (sort, start, end) in
                [(Sort::Waiting, wait.start, wait.ready), (Sort::Ready, wait.ready, wait.end)]
            {
                if end - start >= grain.max(1) {
                    tile.item(sort, name, row, part.run_time(start), part.run_time(end));
                }
            }
        }
    }
}

impl Drawn for Instants<'_> {
    fn place(&self, item: usize) -> Place {
        let instant = self.part.instants.row(item);
        let time = self.part.run_time(instant.time);
        let row = self.own.rows_of_instants[&instant.track];
        Place { name: self.own.names[instant.label], row, start: time, end: time }
    }

    fn add_exactly(&self, item: usize, _: i64, tile: &mut Tile) {
        let Place { name, row, start, end } = self.place(item);
        tile.item(Sort::Span, name, row, start, end);
        tile.out.delta(self.own.first_instant + item as u32, &mut tile.last_span).unsigned(0u8);
    }
}

impl<T: Drawn> Items for Tiles<'_, T> {
    #[inline]
    fn bounds(&self, item: usize) -> Bounds {
        let Place { row, start, end, .. } = self.drawn.place(item);
        Bounds { start, last_start: start, end, first_row: row, last_row: row }
    }

    fn encode(&self, items: Range<usize>, grain: i64) -> Option<Vec<u8>> {
        let mut tile = Tile::default();
        if grain == 0 {
            items.for_each(|item| self.drawn.add_exactly(item, grain, &mut tile));
            return Some(tile.out.0);
        }
        let first_row = items.clone().map(|item| self.drawn.place(item).row).min()?;
        let mut mergers = Vec::<Option<Merger>>::new();
        for item in items {
            let Place { name, row, start, end } = self.drawn.place(item);
            if tile.count > MOST_ITEMS {
                return None;
            }
            mergers.resize(mergers.len().max((row - first_row) as usize + 1), None);
            let longest = Longest { length: end - start, name };
            match &mut mergers[(row - first_row) as usize] {
                _ if self.names[name as usize].is_hidden => {}
                _ if end - start >= 2 * grain => self.drawn.add_exactly(item, grain, &mut tile),
                Some(open)
                    if start - open.start < grain
                        || (start - open.end < grain && open.longest.name == name) =>
                {
                    *open = Merger {
                        end: end.max(open.end),
                        count: open.count + 1,
                        longest: open.longest.max(longest),
                        ..*open
                    };
                }
                open => tile.merger(row, open.replace(Merger { start, end, count: 1, longest })),
            }
        }
        for (row, merger) in (first_row..).zip(mergers) {
            tile.merger(row, merger);
        }
        (tile.count <= MOST_ITEMS).then_some(tile.out.0)
    }
}
