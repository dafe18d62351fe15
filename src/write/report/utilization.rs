use serde::Serialize;

use super::table::optional;
use crate::analysis::utilization::{Row, Utilization};
use crate::units::{Unit, bytes, count};
use crate::write::print::{Block, Grid, Heading, Report, bar, left_out};

impl Report for Utilization {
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

    fn unit(&self) -> Unit {
        self.unit
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        if self.rows.is_empty() {
            return vec![Block::Line("No tracks with anything on them.".into())];
        }
        let has_several_ranks = self.rows.iter().any(|row| row.rank != self.rows[0].rank);
        let grid = |title: &str, rows: &mut dyn Iterator<Item = &Row>| {
            let headings = vec![
                Heading::number("Rank"),
                Heading::number("Use"),
                Heading::text("").optional(3),
                Heading::number("Busy"),
                Heading::number("Waiting").optional(1),
                Heading::number("Spans").optional(2),
                Heading::number("Peak").optional(1),
                Heading::text(title),
            ];
            let cells = |row: &Row| {
                let rank = row.rank.map_or("all".into(), |rank| rank.to_string());
                let name = if row.tracks > 1 {
                    format!("{} ({})", row.name, count(row.tracks))
                } else {
                    row.name.clone()
                };
                vec![
                    if has_several_ranks { rank } else { String::new() }.into(),
                    format!("{:.1}%", 100.0 * row.utilization).into(),
                    bar(row.utilization),
                    self.unit.time(row.busy_ns).into(),
                    optional((row.waiting_ns > 0).then(|| self.unit.time(row.waiting_ns))),
                    count(row.count).into(),
                    row.peak_bytes.map(|peak| bytes(peak as u64)).unwrap_or_default().into(),
                    name.into(),
                ]
            };
            Block::Grid(Grid { headings, rows: rows.take(top).map(cells).collect() })
        };
        let groups: Vec<&Row> =
            self.groups.iter().filter(|group| group.rank.is_none() || has_several_ranks).collect();
        let head = Block::Line(format!(
            "Utilization over {}. For a memory it is the mean share of its capacity.",
            self.unit.time(self.window_ns)
        ));
        let mut blocks = vec![head, grid("Class", &mut groups.iter().copied())];
        blocks.extend(left_out(groups.len(), top));
        blocks.push(grid("Track", &mut self.rows.iter()));
        blocks.extend(left_out(self.rows.len(), top));
        blocks
    }
}
