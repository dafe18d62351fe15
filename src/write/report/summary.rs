use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::{devices, lists};
use crate::analysis::Total;
use crate::analysis::rows::Grouping;
use crate::analysis::stack::{Digest, Stack};
use crate::analysis::summary::{Row, Summary};
use crate::meaning::title;
use crate::state::notes::LOST_RECORDS;
use crate::state::{Kind, Note, Severity};
use crate::units::{Unit, bytes, count, counted, percent};
use crate::write::print::{Block, Cell, Grid, Heading, Report, Tone, bar, left_out};

/// What people came for is first, and what mostly waits is last.
pub const KIND_ORDER: [Kind; Kind::ALL.len()] = {
    use Kind::*;
    [
        Kernel, Graph, Task, Copy, Wave, Range, Op, Mpi, Api, Partition, Mapper, Runtime, Meta, Instance, Os,
        Overlay,
    ]
};

pub struct SummaryReport<'a> {
    pub summary: Summary,
    pub grouping: Grouping,
    pub notes: &'a [Note],
}

impl Report for SummaryReport<'_> {
    type Row = Row;

    fn document(&self) -> impl Serialize {
        &self.summary
    }

    fn rows(&self) -> &[Row] {
        &self.summary.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.summary.rows.truncate(rows);
    }

    fn model_row(&self) -> Row {
        let is_tree = self.grouping == Grouping::Stack;
        Row {
            stack: is_tree.then(|| Stack::new(None, "")),
            depth: is_tree.then_some(0),
            subtree_ns: is_tree.then_some(0),
            subtree_idle_ns: is_tree.then_some(0),
            ..Row::default()
        }
    }

    fn unit(&self) -> Unit {
        self.summary.unit
    }

    fn default_blocks(&self) -> Vec<Block> {
        let kinds =
            self.rows().iter().fold(0u64, |seen, row| seen | 1 << row.kind as u8).count_ones() as usize;
        match self.grouping {
            Grouping::Name => self.page(usize::MAX, (30 / kinds.max(1)).max(8)),
            _ => self.blocks(40),
        }
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        self.page(top, top)
    }
}

impl SummaryReport<'_> {
    fn page(&self, top: usize, top_of_kind: usize) -> Vec<Block> {
        const SECTION_ROWS: usize = 8;
        let summary = &self.summary;
        let mut blocks = self.head();
        match self.grouping {
            _ if summary.rows.is_empty() => {
                blocks.push(Block::Line("No ranges or other spans to summarize.".into()))
            }
            Grouping::Stack => blocks
                .extend([Block::Grid(self.tree(top))].into_iter().chain(left_out(summary.rows.len(), top))),
            Grouping::Name => blocks.extend(
                devices::blocks(&summary.devices, &summary.streams, SECTION_ROWS)
                    .into_iter()
                    .chain(self.by_kind(top, top_of_kind)),
            ),
            _ => {
                let total = summary
                    .rows
                    .iter()
                    .filter(|row| row.kind != Kind::Instance)
                    .map(|row| row.exclusive_ns)
                    .sum();
                blocks.push(Block::Grid(self.grid(self.leading(top), total)));
                blocks.extend(left_out(summary.rows.len(), top));
            }
        }
        if self.grouping == Grouping::Name {
            blocks.extend(lists::step_blocks(summary, SECTION_ROWS + 4));
            blocks.extend(lists::counter_blocks(summary, SECTION_ROWS));
        }
        blocks
    }

    fn head(&self) -> Vec<Block> {
        let summary = &self.summary;
        // A capture may begin long after the program did.
        let is_late = summary.start_ns > summary.duration_ns / 100;
        let start =
            if is_late { format!(" from {}", summary.unit.time(summary.start_ns)) } else { String::new() };
        let mut facts = vec![
            format!("Duration {}{start}", summary.unit.time(summary.duration_ns - summary.start_ns)),
            counted(summary.process_count, "process"),
        ];
        let mut models: Vec<&str> =
            summary.devices.iter().map(|device| &*device.model).filter(|model| !model.is_empty()).collect();
        models.sort_unstable();
        models.dedup();
        let models = if models.is_empty() { String::new() } else { format!(" ({})", models.join(", ")) };
        facts.extend(
            (!summary.devices.is_empty()).then(|| counted(summary.devices.len() as u64, "GPU") + &models),
        );
        facts.push(counted(summary.rows.iter().map(|row| row.count).sum(), "span"));

        let mut repairs = BTreeMap::<&str, u64>::new();
        for note in self.notes.iter().filter(|note| {
            note.severity == Severity::Damage && note.code != LOST_RECORDS.code
                || ["unclosed-span", "unmatched-end"].contains(&&*note.code)
        }) {
            *repairs.entry(&note.code).or_default() += note.count;
        }
        let repairs: Vec<String> =
            repairs.into_iter().map(|(code, times)| format!("{code} ({})", count(times))).collect();
        let repairs = (!repairs.is_empty()).then(|| format!("Repaired: {}", repairs.join(", ")));
        let lost = (summary.devices.iter().any(|device| device.busy_share.is_none() && device.window_ns > 0))
            .then(|| "Records of device work are lost, so its totals are too small.".into());
        [facts.join(", ")].into_iter().chain(repairs).chain(lost).map(Block::Line).collect()
    }

    /// The largest rows. A task runtime's own work follows the program's, and the life of an instance is no time spent.
    fn leading(&self, top: usize) -> impl Iterator<Item = &Row> {
        let tier = |row: &Row| match row.kind {
            _ if row.is_waiting => 3,
            Kind::Instance => 2,
            Kind::Mapper | Kind::Runtime | Kind::Meta if self.grouping == Grouping::Name => 1,
            _ => 0,
        };
        (0..4).flat_map(move |wanted| self.rows().iter().filter(move |row| tier(row) == wanted)).take(top)
    }

    fn by_kind(&self, top: usize, top_of_kind: usize) -> Vec<Block> {
        let rows = self.rows();
        let mut blocks = Vec::new();
        let mut shown_count = 0;
        // Waiting is one section, whatever its kinds.
        let section_of = |row: &Row| Some(row.kind).filter(|_| !row.is_waiting);
        let mut sections = BTreeMap::<Option<Kind>, Vec<&Row>>::new();
        for row in self.leading(top) {
            sections.entry(section_of(row)).or_default().push(row);
        }
        for section in KIND_ORDER.map(Some).into_iter().chain([None]) {
            let Some(mut shown) = sections.remove(&section) else { continue };
            shown.truncate(top_of_kind);
            let all = || rows.iter().filter(|row| section_of(row) == section);
            let total = all().map(|row| row.exclusive_ns).sum();
            let names = counted(all().count() as u64, "name");
            let heading = section.map_or("waiting", Kind::as_str);
            shown_count += shown.len();
            blocks.push(Block::Title(match section {
                Some(Kind::Instance) => {
                    format!("{heading}: the lifetimes of {names}; --by memory has the peaks")
                }
                _ => format!("{heading}: {} in {names}", self.unit().time(total)),
            }));
            blocks.push(Block::Grid(self.grid(shown.into_iter(), total)));
        }
        blocks.into_iter().chain(left_out(rows.len(), shown_count)).collect()
    }

    /// Blank where there is none of it, so that a column without any is not drawn.
    fn gpu_cells(&self, row: &Row) -> [Cell; 2] {
        [row.gpu_ns, row.gpu_projected_ns]
            .map(|time| if time == 0 { Cell::default() } else { self.unit().time(time).into() })
    }

    fn grid<'r>(&self, rows: impl Iterator<Item = &'r Row>, total: Total) -> Grid {
        let headings = vec![
            Heading::number("Exclusive"),
            Heading::number("Share").optional(1),
            Heading::text("").optional(4),
            Heading::number("Inclusive"),
            Heading::number("Count"),
            Heading::number("Median").optional(3),
            Heading::number("P95").optional(5),
            Heading::number("Max").optional(7),
            Heading::number("Bytes").optional(2),
            Heading::number("GPU").optional(2),
            Heading::number("Projected").optional(6),
            Heading::text("Name"),
        ];
        let time = |time: Total| Cell::from(self.unit().time(time));
        let cells = |row: &Row| {
            let mut cells = match row.kind {
                // The life of a piece of memory is no time that anything spent.
                Kind::Instance => vec![Cell::default(); 3],
                _ => vec![
                    time(row.exclusive_ns),
                    percent(row.exclusive_ns, total).into(),
                    bar(row.exclusive_ns as f64 / total as f64),
                ],
            };
            cells.extend([time(row.inclusive_ns), count(row.count).into()]);
            cells.extend([row.median_ns, row.p95_ns, row.max_ns].map(|value| time(value.into())));
            cells.push(if row.bytes == 0 {
                Cell::default()
            } else {
                bytes(row.bytes.try_into().unwrap_or(u64::MAX)).into()
            });
            cells.extend(self.gpu_cells(row));
            cells.push(title(&row.name, &row.domain, Some(row.kind)).into());
            cells
        };
        Grid { headings, rows: rows.map(cells).collect() }
    }

    /// The `top` rows with the most time in and below them, which include their callers.
    fn tree(&self, top: usize) -> Grid {
        let rows = self.rows();
        let unit = self.unit();
        let mut shown: Vec<usize> = (0..rows.len()).collect();
        shown.sort_by_key(|&row| Reverse(rows[row].weight_in_tree()));
        shown.truncate(top);
        shown.sort_unstable();
        let largest = shown.iter().filter_map(|&row| rows[row].subtree_ns).max().unwrap_or(0);
        let mut open: Vec<Digest> = Vec::new();
        let cells = |&row: &usize| {
            let row = &rows[row];
            let split = row
                .stack
                .as_ref()
                .map(|stack| stack.split_at_caller(&row.name, |caller| open.contains(&caller)));
            let (caller, hidden) = split.unwrap_or_default();
            while open.pop_if(|&mut other| Some(other) != caller).is_some() {}
            // Callers that are hidden by a selection are named in front.
            let hidden = String::from_iter(hidden.iter().flat_map(|&name| [name, ";"]));
            let name = format!(
                "{}{hidden}{}",
                "│ ".repeat(open.len()),
                title(&row.name, &row.domain, Some(row.kind))
            );
            open.extend(row.stack.as_ref().map(Stack::digest));
            let [gpu, _] = self.gpu_cells(row);
            let weight = bar(row.subtree_ns.unwrap_or(0) as f64 / largest as f64);
            let kind = Cell::toned(row.kind.as_str(), Tone::Faint);
            vec![
                unit.time(row.inclusive_ns).into(),
                weight,
                unit.time(row.exclusive_ns).into(),
                count(row.count).into(),
                gpu,
                kind,
                name.into(),
            ]
        };
        let headings = vec![
            Heading::number("Inclusive"),
            Heading::text("").optional(3),
            Heading::number("Exclusive"),
            Heading::number("Count"),
            Heading::number("GPU").optional(1),
            Heading::text("Kind").optional(2),
            Heading::text("Call tree"),
        ];
        Grid { headings, rows: shown.iter().map(cells).collect() }
    }
}
