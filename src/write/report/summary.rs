use serde::Serialize;

use super::title;
use crate::analysis::summary::{Row, Summary};
use crate::units::{count, counted, duration, percent};
use crate::write::table::{Block, Cell, Grid, Heading, Report, Tone, left_out};

impl Report for Summary {
    type Row = Row;

    fn document(&self) -> impl Serialize {
        self
    }

    fn rows(&self) -> &[Row] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> Row {
        Row::default()
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        if self.rows.is_empty() {
            return vec![Block::Line("No ranges or other spans to summarize.".into())];
        }
        let spans = counted(self.rows.iter().map(|row| row.count).sum(), "span");
        let head = format!(
            "{spans} with {}, ending at {}",
            counted(self.rows.len() as u64, "name"),
            duration(self.duration_ns)
        );
        let all_exclusive = self.rows.iter().map(|row| row.exclusive_ns).sum();
        let headings = vec![
            Heading::number("Exclusive"),
            Heading::number("Share").optional(1),
            Heading::number("Inclusive"),
            Heading::number("Count"),
            Heading::number("Min").optional(5),
            Heading::number("Median").optional(3),
            Heading::number("Max").optional(4),
            Heading::text("Kind").optional(2),
            Heading::text("Name"),
        ];
        let cells = |row: &Row| {
            vec![
                duration(row.exclusive_ns).into(),
                percent(row.exclusive_ns, all_exclusive).into(),
                duration(row.inclusive_ns).into(),
                count(row.count).into(),
                duration(row.min_ns).into(),
                duration(row.median_ns).into(),
                duration(row.max_ns).into(),
                Cell::toned(row.kind.as_str(), Tone::Faint),
                title(&row.name, &row.domain, row.kind).into(),
            ]
        };
        let grid = Grid { headings, rows: self.rows.iter().take(top).map(cells).collect() };
        [Block::Line(head), Block::Grid(grid)].into_iter().chain(left_out(self.rows.len(), top)).collect()
    }
}
