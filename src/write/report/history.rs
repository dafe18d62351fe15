//! A history: the run's length over all points, and each change with a sparkline.

use serde::Serialize;

use super::diff::{interval_text, key_title};
use crate::analysis::Total;
use crate::analysis::diff::Interval;
use crate::analysis::history::{Change, History, Shape};
use crate::analysis::rows::Key;
use crate::analysis::stack::Stack;
use crate::units::{Unit, counted, signed_percent};
use crate::write::print::{Block, Cell, Grid, Heading, Report, Tone, left_out};

/// More points than this share the bars of a sparkline.
const MOST_BARS: usize = 40;
/// A sparkline's height is at least this share of its lowest value, so that noise looks flat.
const LEAST_HEIGHT: f64 = 0.1;

impl Report for History {
    type Row = Change;

    fn document(&self) -> impl Serialize {
        self
    }

    fn rows(&self) -> &[Change] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> Change {
        let stack = self.rows.iter().any(|row| row.key.stack.is_some()).then(|| Stack::new(None, ""));
        Change {
            key: Key { stack, ..Key::default() },
            interval: Some(Interval::default()),
            ..Change::default()
        }
    }

    fn unit(&self) -> Unit {
        self.unit
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let used = Vec::from_iter(self.points.iter().filter(|point| point.is_used));
        let [first, last] = [used[0], used[used.len() - 1]];
        let [from, to] = [first, last].map(|point| point.label.as_ref().unwrap_or(&point.input));
        let durations =
            Vec::from_iter(self.points.iter().map(|point| point.is_used.then_some(point.duration_ns)));
        let mut blocks = vec![
            Block::Title(headline(self)),
            Block::Line(format!(
                "{} of {}, from {from} to {to}.",
                counted(used.len() as u64, "point"),
                counted(used.iter().map(|point| point.run_count as u64).sum(), "run")
            )),
            Block::Line(format!(
                "Duration: {} {} {}",
                self.unit.time(first.duration_ns),
                sparkline(&durations),
                self.unit.time(last.duration_ns)
            )),
        ];
        let rows = Vec::from_iter(
            self.rows.iter().take(top).chain(&self.duration).map(|change| cells(change, self.unit)),
        );
        let headings = vec![
            Heading::text("Shape"),
            Heading::number("Change"),
            Heading::number("Interval").optional(2),
            Heading::number("A point").optional(3),
            Heading::number("Time").optional(4),
            Heading::number("Index"),
            Heading::path("Since"),
            Heading::text("History").verbatim(),
            Heading::text("Name"),
        ];
        blocks.extend((!rows.is_empty()).then_some(Block::Grid(Grid { headings, rows })));
        blocks.extend(left_out(self.rows.len(), top));
        blocks
    }
}

fn place(change: &Change) -> &str {
    change.label.as_ref().unwrap_or(&change.input)
}

fn headline(history: &History) -> String {
    let Some(largest) = history.rows.first().or(history.duration.first()) else {
        return match history.can_tell {
            true => format!(
                "Neither the duration nor any of {} steps or creeps beyond the noise.",
                counted(history.name_count as u64, "name")
            ),
            false => {
                "There are too few runs to tell a change from noise; give more points, or repeats of each."
                    .into()
            }
        };
    };
    let [name, place] = [key_title(&largest.key, true), place(largest).into()];
    let what = match (largest.shape, largest.change) {
        (_, None) => format!("{name} is new at {place}"),
        (_, Some(-1.0)) => format!("{name} is gone at {place}"),
        (Shape::Step, Some(change)) => format!("{name} steps by {} at {place}", signed_percent(change)),
        (Shape::Creep, Some(change)) => {
            format!("{name} creeps by {} in all, from {place} on", signed_percent(change))
        }
    };
    let sequel = sequel(history, largest).unwrap_or_default();
    let is_last = largest.index + 1 == history.points.len();
    format!(
        "{what}{sequel}.{}",
        if is_last { " That is the last point, so no later one confirms it yet." } else { "" }
    )
}

/// What undoes at least half of a change: another of the same name, or a name that came or went at the same point.
fn sequel(history: &History, change: &Change) -> Option<String> {
    let comes_or_goes = |change: &Change| change.change.is_none_or(|share| share == -1.0);
    let undoing = || {
        let all = history.rows.iter().chain(&history.duration);
        all.filter(|other| other.delta_ns as f64 / change.delta_ns as f64 <= -0.5)
    };
    if let Some(other) = undoing().find(|other| other.key == change.key) {
        let verb = if other.index > change.index { "and goes back" } else { "which undoes a change" };
        return Some(format!(", {verb} at {}", place(other)));
    }
    let other = undoing()
        .find(|other| other.index == change.index && comes_or_goes(other) && comes_or_goes(change))?;
    let state = if other.change.is_none() { "new" } else { "gone" };
    Some(format!(", where {} is {state}", key_title(&other.key, true)))
}

fn cells(change: &Change, unit: Unit) -> Vec<Cell> {
    let tone = if change.delta_ns > 0 { Tone::Worse } else { Tone::Better };
    vec![
        if change.shape == Shape::Step { "step" } else { "creep" }.into(),
        Cell::toned(change.change.map_or("new".into(), signed_percent), tone),
        interval_text(change.interval).into(),
        change.change_per_point.map(signed_percent).unwrap_or_default().into(),
        unit.change(change.delta_ns).into(),
        change.index.to_string().into(),
        place(change).into(),
        sparkline(&change.times_ns).into(),
        key_title(&change.key, true).into(),
    ]
}

fn sparkline(times: &[Option<Total>]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let mean = |times: &[Option<Total>]| {
        let known = Vec::from_iter(times.iter().flatten().map(|&time| time as f64));
        (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
    };
    let means = Vec::from_iter(times.chunks(times.len().div_ceil(MOST_BARS)).map(mean));
    let lowest = means.iter().flatten().copied().fold(f64::INFINITY, f64::min);
    let highest = means.iter().flatten().copied().fold(0.0, f64::max);
    let height = (highest - lowest).max(LEAST_HEIGHT * lowest).max(1.0);
    means
        .iter()
        .map(|mean| mean.map_or('·', |mean| BARS[(7.0 * (mean - lowest) / height).round() as usize]))
        .collect()
}
