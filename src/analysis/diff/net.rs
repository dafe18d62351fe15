//! Device work that stands in for other device work, so that only the sum of it can be judged.

use std::collections::BTreeMap;

use super::estimate::{Measured, Moments, Noise};
use super::footing::{Family, Footed};
use super::result::Row;
use super::sample::SampleRow;
use crate::analysis::Total;

/// Counts that differ by less than this factor are the same.
pub const SAME_COUNT: f64 = 1.1;
/// If this share of a launcher's time has moved, the rest may have taken over some of that work.
const LEAST_MOVED: f64 = 0.1;

/// As much of one row as one launcher launched.
struct Cell<'a> {
    row: usize,
    launcher: &'a str,
    /// These three are by side.
    counts: [f64; 2],
    values: [Vec<f64>; 2],
    noises: [Option<Noise>; 2],
}

impl Cell<'_> {
    fn time(&self, side: usize) -> f64 {
        Moments::of(self.values[side].iter().copied()).mean
    }

    fn delta(&self) -> f64 {
        self.time(1) - self.time(0)
    }

    fn is_launched_more(&self) -> bool {
        self.counts[1] > SAME_COUNT * self.counts[0]
    }

    fn is_launched_less(&self) -> bool {
        self.counts[0] > SAME_COUNT * self.counts[1]
    }

    fn has_moved(&self) -> bool {
        self.is_launched_more() || self.is_launched_less()
    }
}

pub struct Net<'a> {
    /// Empty for all that came and went under other launchers, or under none.
    pub launcher: &'a str,
    cells: Vec<Cell<'a>>,
}

impl Net<'_> {
    pub fn measured(&self, side: usize) -> Measured {
        let runs = 0..self.cells[0].values[side].len();
        let values = runs.map(|run| self.cells.iter().map(|cell| cell.values[side][run]).sum()).collect();
        let terms = Vec::from_iter(self.cells.iter().map(|cell| (cell.time(side), cell.noises[side])));
        Measured { values, within: Noise::of_sum(&terms) }
    }

    /// Each row that has a part in it, with the change of that part. A row may come more than once.
    pub fn deltas(&self) -> impl Iterator<Item = (usize, f64)> {
        self.cells.iter().map(|cell| (cell.row, cell.delta()))
    }

    /// The rows that have time in it on a side, the longest first.
    pub fn rows(&self, side: usize) -> Vec<usize> {
        let mut cells = Vec::from_iter(self.cells.iter().filter(|cell| cell.counts[side] > 0.0));
        cells.sort_by(|a, b| b.time(side).total_cmp(&a.time(side)));
        let mut seen = rustc_hash::FxHashSet::default();
        cells.into_iter().map(|cell| cell.row).filter(|&row| seen.insert(row)).collect()
    }

    /// By run: the time that a row has in it.
    pub fn values_of(&self, row: usize, side: usize) -> impl Iterator<Item = &[f64]> {
        self.cells.iter().filter(move |cell| cell.row == row).map(move |cell| &cell.values[side][..])
    }
}

/// `has_own_launchers` is false if the launchers are only classes, whose steady rows have nothing to do with the others.
pub fn find<'a>(rows: &[Row], sides: [&Footed<'a>; 2], has_own_launchers: bool) -> Vec<Net<'a>> {
    let mut by_launcher = BTreeMap::<&str, Vec<Cell>>::new();
    for (position, row) in rows
        .iter()
        .enumerate()
        .filter(|(_, row)| Family::of(&row.key) == Family::Device && row.can_be_major())
    {
        for cell in cells_of(position, row, sides) {
            by_launcher.entry(cell.launcher).or_default().push(cell);
        }
    }
    let are_swapped =
        |cells: &[Cell]| cells.iter().any(Cell::is_launched_more) && cells.iter().any(Cell::is_launched_less);
    let mut nets = Vec::new();
    let mut loose = Vec::new();
    for (launcher, mut cells) in by_launcher {
        let time_of = |cells: &mut dyn Iterator<Item = &Cell>| {
            cells.map(|cell| cell.time(0).max(cell.time(1))).sum::<f64>()
        };
        let has_moved_much = time_of(&mut cells.iter().filter(|cell| cell.has_moved()))
            >= LEAST_MOVED * time_of(&mut cells.iter());
        let is_on_both_sides =
            !launcher.is_empty() && (0..2).all(|side| cells.iter().any(|cell| cell.counts[side] > 0.0));
        let has_other_kernels = are_swapped(&cells) || cells.iter().any(|cell| cell.counts.contains(&0.0));
        if has_own_launchers && is_on_both_sides && has_other_kernels && has_moved_much {
            nets.push(Net { launcher, cells });
            continue;
        }
        cells.retain(Cell::has_moved);
        if is_on_both_sides && are_swapped(&cells) {
            nets.push(Net { launcher, cells });
        } else {
            loose.extend(cells);
        }
    }
    nets.extend(are_swapped(&loose).then_some(Net { launcher: "", cells: loose }));
    nets
}

fn cells_of<'a>(position: usize, row: &Row, sides: [&Footed<'a>; 2]) -> Vec<Cell<'a>> {
    let of_runs = sides.iter().flat_map(|side| side.runs.rows_of(&row.key)).flatten();
    let mut launchers =
        Vec::from_iter(of_runs.flat_map(|row| &row.details().launched).map(|launched| &*launched.launcher));
    launchers.sort_unstable();
    launchers.dedup();
    let cell = |launcher: &'a str| {
        let own = |row: &SampleRow| -> (u64, Total) {
            let launched = row.details().launched.iter().find(|launched| launched.launcher == launcher);
            launched.map_or((0, 0), |launched| (launched.count, launched.time))
        };
        Cell {
            row: position,
            launcher,
            counts: sides.map(|side| side.count(&row.key, |row| own(row).0)),
            values: sides.map(|side| side.measured_part(&row.key, |row| own(row).1).values),
            noises: sides.map(|side| side.runs.rows_of(&row.key).next().flatten().and_then(|row| row.noise)),
        }
    };
    launchers.into_iter().map(cell).collect()
}
