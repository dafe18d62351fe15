use serde::Serialize;

use super::title;
use crate::analysis::Total;
use crate::analysis::diff::{Diff, Row, Status, Times};
use crate::units::{change, count, duration, percent};
use crate::write::table::{Block, Cell, Grid, Heading, Report, Tone, left_out};

pub struct DiffReport {
    pub diff: Diff,
    /// Show the times of later runs as differences from the first.
    pub relative: bool,
    pub hide_counts: bool,
}

impl Report for DiffReport {
    type Row = Row;

    fn document(&self) -> impl Serialize {
        &self.diff
    }

    fn rows(&self) -> &[Row] {
        &self.diff.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.diff.rows.truncate(rows);
    }

    fn model_row(&self) -> Row {
        Row { runs: vec![Some(Times::default()); self.diff.runs.len()], ..Row::default() }
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let rows = &self.diff.rows;
        if rows.is_empty() {
            return vec![self.legend(), Block::Line("No ranges or other spans to compare.".into())];
        }
        let grid = Grid {
            headings: self.headings(),
            rows: rows.iter().take(top).map(|row| self.cells(row)).collect(),
        };
        [self.legend(), Block::Grid(grid)].into_iter().chain(left_out(rows.len(), top)).collect()
    }
}

/// Runs are called A, B and so on.
fn letter(side: usize) -> String {
    ('A'..='Z').nth(side).map_or_else(|| format!("#{}", side + 1), String::from)
}

fn toned_change(nanos: Total) -> Cell {
    Cell::toned(change(nanos), [Tone::Better, Tone::Plain, Tone::Worse][(nanos.signum() + 1) as usize])
}

fn relative_change(delta: Total, base: Total) -> String {
    format!("{}{}", if delta > 0 && base != 0 { "+" } else { "" }, percent(delta, base))
}

impl DiffReport {
    fn legend(&self) -> Block {
        let base = self.diff.runs.first().map_or(0, |run| run.duration_ns);
        let rows = self.diff.runs.iter().enumerate().map(|(side, run)| {
            let change =
                if side == 0 { String::new() } else { relative_change(run.duration_ns - base, base) };
            vec![
                letter(side).into(),
                duration(run.duration_ns).into(),
                change.into(),
                run.name.as_str().into(),
            ]
        });
        let headings = vec![
            Heading::text("Run"),
            Heading::number("Duration"),
            Heading::number("Change"),
            Heading::text("Input"),
        ];
        Block::Grid(Grid { headings, rows: rows.collect() })
    }

    fn headings(&self) -> Vec<Heading> {
        let mut headings = vec![Heading::number("Excl change"), Heading::number("%").optional(4)];
        for letter in (0..self.diff.runs.len()).map(letter) {
            headings.push(Heading::number(format!("{letter} count")).optional(2));
            headings.push(Heading::number(format!("{letter} incl")).optional(1));
            headings.push(Heading::number(format!("{letter} excl")));
        }
        headings.extend([Heading::text("Kind").optional(3), Heading::text("Name")]);
        headings
    }

    fn cells(&self, row: &Row) -> Vec<Cell> {
        let base = row.runs[0].unwrap_or_default();
        let mut cells = match row.status {
            _ if row.runs.len() == 1 => vec![Cell::default(); 2],
            Status::Both => vec![
                toned_change(row.delta_exclusive_ns),
                relative_change(row.delta_exclusive_ns, base.exclusive_ns).into(),
            ],
            _ => vec![toned_change(row.delta_exclusive_ns), Cell::default()],
        };
        for (side, times) in row.runs.iter().enumerate() {
            let absent = || Cell::toned("-", Tone::Faint);
            let time = |of: fn(Times) -> Total| match times {
                _ if self.relative && side > 0 && (times.is_some() || row.runs[0].is_some()) => {
                    toned_change(times.map_or(0, of) - of(base))
                }
                Some(times) => duration(of(*times)).into(),
                None => absent(),
            };
            let calls = if self.hide_counts {
                Cell::default()
            } else {
                times.map_or_else(absent, |times| count(times.count).into())
            };
            cells.extend([calls, time(|times| times.inclusive_ns), time(|times| times.exclusive_ns)]);
        }
        // The mark comes first, where shortening cannot remove it.
        let mark = match row.status {
            Status::Both => "",
            Status::Added => "(added) ",
            Status::Removed => "(removed) ",
        };
        cells.extend([
            Cell::toned(row.key.kind.as_str(), Tone::Faint),
            format!("{mark}{}", title(&row.key.name, &row.key.domain, row.key.kind)).into(),
        ]);
        cells
    }
}
