//! Steps, counters and GPUs: sections of a summary, and each a table of its own when asked for.

use std::cmp::Reverse;

use serde::Serialize;

use super::table::optional;
use crate::analysis::bound::Bound;
use crate::analysis::counters::Counter;
use crate::analysis::devices::Device;
use crate::analysis::steps::serving::{Batch, batches};
use crate::analysis::steps::{Step, Steps};
use crate::analysis::summary::Summary;
use crate::units::{Unit, count, counted, percent, signed_percent};
use crate::write::print::{Block, Cell, Grid, Heading, Report, Tone, bar, left_out};

pub struct ListReport<T> {
    summary: Summary,
    rows: Vec<T>,
    batches: Vec<Batch>,
    /// A row that has every column.
    model: fn() -> T,
    draw: fn(&Summary, usize) -> Vec<Block>,
    if_empty: &'static str,
}

impl ListReport<Step> {
    pub fn of_steps(summary: Summary) -> Self {
        let rows = Vec::from_iter(summary.steps.iter().flat_map(|steps| steps.rows.clone()));
        ListReport {
            batches: batches(&rows),
            summary,
            rows,
            model: || Step { bound: Some(Bound::Unknown), ..Step::default() },
            draw: |summary, top| {
                batch_blocks(summary, top).into_iter().chain(step_blocks(summary, top)).collect()
            },
            if_empty: "No span looks like a step; name one with --step.",
        }
    }
}

impl ListReport<Counter> {
    pub fn of_counters(summary: Summary) -> Self {
        ListReport {
            rows: summary.counters.clone(),
            batches: Vec::new(),
            summary,
            model: Counter::default,
            draw: counter_blocks,
            if_empty: "No counters were recorded.",
        }
    }
}

impl ListReport<Device> {
    pub fn of_devices(summary: Summary) -> Self {
        let draw = |summary: &Summary, top| super::devices::blocks(&summary.devices, &summary.streams, top);
        ListReport {
            rows: summary.devices.clone(),
            batches: Vec::new(),
            summary,
            model: Device::default,
            draw,
            if_empty: "No work on a GPU was recorded.",
        }
    }
}

impl<T: Serialize + Default> Report for ListReport<T> {
    type Row = T;

    fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a, T> {
            duration_ns: i64,
            /// For the steps of a server.
            #[serde(skip_serializing_if = "<[_]>::is_empty")]
            groups: &'a [Batch],
            rows: &'a [T],
        }
        Document { duration_ns: self.summary.duration_ns, groups: &self.batches, rows: &self.rows }
    }

    fn rows(&self) -> &[T] {
        &self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows.truncate(rows);
    }

    fn model_row(&self) -> T {
        (self.model)()
    }

    fn unit(&self) -> Unit {
        self.summary.unit
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        if self.rows.is_empty() {
            vec![Block::Line(self.if_empty.into())]
        } else {
            (self.draw)(&self.summary, top)
        }
    }
}

/// A server's steps by phase and batch size. Of more than `top` such groups, those with most steps are shown.
fn batch_blocks(summary: &Summary, top: usize) -> Vec<Block> {
    let mut groups = summary.steps.as_ref().map_or(Vec::new(), |steps| batches(&steps.rows));
    let more = left_out(groups.len(), top);
    if groups.is_empty() {
        return Vec::new();
    }
    groups.sort_by_key(|group| Reverse(group.count));
    groups.truncate(top);
    groups.sort_by_key(|group| (group.phase, group.batch_size));
    let unit = summary.unit;
    let cells = |group: &Batch| {
        vec![
            format!("{:?}", group.phase).to_lowercase().into(),
            optional(group.batch_size.map(count)),
            count(group.count).into(),
            unit.time(group.median_ns).into(),
            unit.time(group.p90_ns).into(),
            unit.time(group.p99_ns).into(),
            optional(group.tokens_per_second.map(|rate| count(rate.round() as u64))),
            optional(group.gpu_busy_share.map(|share| format!("{:.1}%", 100.0 * share))),
            optional(group.mean_host_gap_ns.map(|time| unit.time(time))),
            count(group.replayed_count).into(),
        ]
    };
    let numbers =
        ["Batch", "Steps", "Median", "P90", "P99", "Tokens/s", "GPU busy", "Host gap", "With graphs"];
    let headings = [Heading::text("Phase")].into_iter().chain(numbers.map(Heading::number)).collect();
    let grid = Grid { headings, rows: groups.iter().map(cells).collect() };
    [Block::Title("By phase and batch size".into()), Block::Grid(grid)].into_iter().chain(more).collect()
}

/// All steps if there are at most `top`; otherwise the furthest outliers.
pub fn step_blocks(summary: &Summary, top: usize) -> Vec<Block> {
    let Some(mut steps) = summary.steps.clone() else { return Vec::new() };
    steps.shorten(top);
    let Steps { name, median_period_ns, .. } = &steps;
    let unit = summary.unit;
    let total = counted(steps.count, "step");
    let outliers = counted(steps.outlier_count, "outlier");
    let gpu =
        steps.gpu_busy_share.map_or(String::new(), |share| format!(", GPU busy for {:.1}%", 100.0 * share));
    let mut blocks = vec![Block::Title(format!(
        "{total} of {name}: median {}, {outliers}{gpu}",
        unit.time(*median_period_ns)
    ))];
    let longest = steps.rows.iter().map(|step| step.period_ns).fold(1, i64::max);
    let spans_differ =
        steps.rows.iter().any(|step| (step.period_ns - step.duration_ns).abs() > step.period_ns / 100);
    let cells = |step: &Step| {
        let usual = step.usual_period_ns;
        let change = (usual > 0).then(|| signed_percent(step.period_ns as f64 / usual as f64 - 1.0));
        vec![
            optional((summary.process_count > 1).then(|| step.rank.to_string())),
            step.index.to_string().into(),
            unit.time(step.start_ns).into(),
            optional(spans_differ.then(|| unit.time(step.duration_ns))),
            unit.time(step.period_ns).into(),
            optional(change),
            bar(step.period_ns as f64 / longest as f64),
            optional(step.gpu_busy_ns.map(|busy| percent(busy.into(), step.period_ns.into()))),
            optional(step.exposed_communication_ns.filter(|&time| time > 0).map(|time| unit.time(time))),
            optional(step.batch_size.map(count)),
            optional(step.tokens.map(count)),
            optional(step.phase.map(|phase| format!("{phase:?}").to_lowercase())),
            optional(step.bound.map(|bound| format!("{bound:?}").to_lowercase())),
            Cell::toned(if step.is_outlier { "outlier" } else { "" }, Tone::Worse),
        ]
    };
    let headings = vec![
        Heading::number("Rank"),
        Heading::number("Step"),
        Heading::number("Start").optional(3),
        Heading::number("Span").optional(2),
        Heading::number("Period"),
        Heading::number("From median"),
        Heading::text("").optional(5),
        Heading::number("GPU busy"),
        Heading::number("Exposed comm").optional(1),
        Heading::number("Batch").optional(4),
        Heading::number("Tokens").optional(4),
        Heading::text("Phase"),
        Heading::text("Bound"),
        Heading::text(""),
    ];
    blocks.extend(
        (!steps.rows.is_empty())
            .then(|| Block::Grid(Grid { headings, rows: steps.rows.iter().map(cells).collect() })),
    );
    if (steps.rows.len() as u64) < steps.count {
        blocks.push(Block::Line("--by step --top all lists every step.".into()));
    }
    blocks
}

pub fn counter_blocks(summary: &Summary, top: usize) -> Vec<Block> {
    if summary.counters.is_empty() {
        return Vec::new();
    }
    let number = |value: f64| match value.abs() {
        size if size >= 1e15 || (size < 0.001 && size > 0.0) => format!("{value:.3e}"),
        size if size >= 1000.0 || value.fract() == 0.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, count(size.round() as u64))
        }
        _ => format!("{value:.3}"),
    };
    let cells = |counter: &Counter| {
        let series = if counter.series == counter.name { "" } else { &counter.series };
        let words: Vec<&str> =
            [&counter.name, &counter.id, series].into_iter().filter(|word| !word.is_empty()).collect();
        vec![
            if summary.process_count > 1 { counter.rank.to_string() } else { String::new() }.into(),
            number(counter.min).into(),
            number(counter.mean).into(),
            number(counter.peak).into(),
            count(counter.count).into(),
            words.join(" ").into(),
        ]
    };
    let numbers = ["Rank", "Min", "Mean", "Peak"].map(Heading::number);
    let headings = numbers
        .into_iter()
        .chain([Heading::number("Samples").optional(1), Heading::text("Counter")])
        .collect();
    let grid = Grid { headings, rows: summary.counters.iter().take(top).map(cells).collect() };
    let more = left_out(summary.counters.len(), top)
        .map(|_| Block::Line(format!("--by counter --top all lists all {}.", summary.counters.len())));
    [Block::Title("Counters".into()), Block::Grid(grid)].into_iter().chain(more).collect()
}
