//! The spans of the timeline. In a coarse tile, short spans are merged with their neighbours, and never dropped.

use std::collections::BTreeSet;
use std::ops::Range;

use super::arrangement::{Arrangement, PartArrangement};
use super::encoder::Encoder;
use super::tree::{self, Bounds, Items, LEAF_SIZE, Node};
use crate::state::{IdRange, Part, SpanId, one_by_one};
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

/// Returns a tree for each part.
pub fn pack(parts: &[Part], arrangement: &Arrangement, packer: &Packer) -> Vec<Node> {
    packer.add("index", &index(parts, arrangement));
    let filled = one_by_one(parts).zip(&arrangement.parts).filter(|(part, _)| !part.spans.is_empty());
    let tree_of = |(part, own): (&Part, &PartArrangement)| {
        tree::build(
            &Spans { part, own, arrangement },
            0..part.spans.len(),
            own.first_span as usize,
            "spans",
            packer,
        )
    };
    filled.map(tree_of).collect()
}

/// For each leaf, the names in it and how often, so that a search loads only leaves with a match.
fn index(parts: &[Part], arrangement: &Arrangement) -> Vec<u8> {
    let mut out = Encoder::default();
    let mut counts = vec![0u32; arrangement.names.len()];
    let mut seen = BTreeSet::new();
    for (part, own) in one_by_one(parts).zip(&arrangement.parts) {
        for labels in part.spans.label.chunks(LEAF_SIZE) {
            for name in labels.iter().map(|&label| own.names[label]) {
                counts[name as usize] += 1;
                if counts[name as usize] == 1 {
                    seen.insert(name);
                }
            }
            out.unsigned(seen.len() as u64);
            for name in std::mem::take(&mut seen) {
                out.unsigned(name).unsigned(std::mem::take(&mut counts[name as usize]));
            }
        }
    }
    out.0
}

struct Spans<'a> {
    part: &'a Part,
    own: &'a PartArrangement,
    arrangement: &'a Arrangement,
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

impl Spans<'_> {
    fn add_exactly(&self, span: SpanId, name: u32, grain: i64, tile: &mut Tile) {
        let part = self.part;
        let Bounds { start, end, first_row: row, .. } = self.bounds(span.index());
        tile.item(Sort::Span, name, row, start, end);
        tile.out
            .delta(self.own.first_span + span.number(), &mut tile.last_span)
            .unsigned(part.spans.parent_distance[span]);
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

impl Items for Spans<'_> {
    #[inline]
    fn bounds(&self, item: usize) -> Bounds {
        let span = SpanId::new(item);
        let start = self.part.run_time(self.part.spans.start[span]);
        let row = self.own.rows[span];
        Bounds {
            start,
            last_start: start,
            end: self.part.run_time(self.part.spans.end[span]),
            first_row: row,
            last_row: row,
        }
    }

    fn encode(&self, spans: Range<usize>, grain: i64) -> Option<Vec<u8>> {
        let spans = IdRange::<SpanId>::of(spans);
        let first_row = self.own.rows[spans.clone()].iter().copied().min()?;
        let mut tile = Tile::default();
        let mut mergers = Vec::<Option<Merger>>::new();
        for span in spans {
            let name = self.own.names[self.part.spans.label[span]];
            let Bounds { start, end, first_row: row, .. } = self.bounds(span.index());
            if grain == 0 {
                self.add_exactly(span, name, grain, &mut tile);
                continue;
            }
            if tile.count > MOST_ITEMS {
                return None;
            }
            mergers.resize(mergers.len().max((row - first_row) as usize + 1), None);
            match &mut mergers[(row - first_row) as usize] {
                _ if self.arrangement.names[name as usize].is_hidden => {}
                _ if end - start >= 2 * grain => self.add_exactly(span, name, grain, &mut tile),
                Some(open)
                    if start - open.start < grain
                        || (start - open.end < grain && open.longest.name == name) =>
                {
                    *open = Merger {
                        end: end.max(open.end),
                        count: open.count + 1,
                        longest: open.longest.max(Longest { length: end - start, name }),
                        ..*open
                    };
                }
                open => tile.merger(
                    row,
                    open.replace(Merger {
                        start,
                        end,
                        count: 1,
                        longest: Longest { length: end - start, name },
                    }),
                ),
            }
        }
        for (row, merger) in (first_row..).zip(mergers) {
            tile.merger(row, merger);
        }
        (grain == 0 || tile.count <= MOST_ITEMS).then_some(tile.out.0)
    }
}
