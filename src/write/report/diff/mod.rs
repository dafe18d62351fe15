//! A comparison: the verdict, the runs, the rows, and why the largest changed.

mod findings;
mod headline;
mod kernels;

use serde::Serialize;

use crate::analysis::Total;
use crate::analysis::diff::{
    Adjusted, Diff, GpuGrouping, Interval, Judgement, Row, SAME, Sampling, Side, SortBy, Status, Times,
    Verdict,
};
use crate::analysis::rows::{Grouping, Key};
use crate::analysis::stack::Stack;
use crate::meaning::title;
use crate::ops::DiffRequest;
use crate::state::Kind;
use crate::units::{Unit, count, signed_percent};
use crate::write::print::{Block, Cell, Grid, Heading, Report, Tone, left_out};

#[derive(Clone, Copy)]
pub struct DiffReport<'a> {
    pub diff: &'a Diff,
    /// Those of its rows that are written.
    pub rows: &'a [Row],
    /// Show the times of later runs as differences from the first.
    pub relative: bool,
    pub hide_counts: bool,
    pub sort_by: SortBy,
    pub sampling: &'a Sampling,
}

/// What people are told of a row's change.
#[derive(Default, Serialize)]
pub struct ShownRow {
    mark: &'static str,
    verdict: Cell,
    change: Option<Total>,
    share: Option<f64>,
    judged: Option<f64>,
    interval: Option<Interval>,
}

impl Report for DiffReport<'_> {
    type Row = Row;

    fn document(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            diff: &'a Diff,
            headline: Option<String>,
            rows: &'a [Row],
        }
        Document { diff: self.diff, headline: headline::sentence(self), rows: self.rows }
    }

    fn rows(&self) -> &[Row] {
        self.rows
    }

    fn truncate(&mut self, rows: usize) {
        self.rows = &self.rows[..rows.min(self.rows.len())];
    }

    fn model_row(&self) -> Row {
        let on_path_ns = self.diff.runs[0].path.as_ref().map(|_| 0);
        let line = self.rows().iter().find_map(line_of);
        Row {
            key: Key {
                stack: (self.sampling.grouping == Grouping::Stack).then(|| Stack::new(None, "")),
                ..Key::default()
            },
            runs: vec![Some(Times { on_path_ns, line, ..Times::default() }); self.diff.runs.len()],
            delta_on_path_ns: on_path_ns,
            judgement: Judgement { interval: Some(Interval::default()), ..Judgement::default() },
            adjusted: Some(Box::new(Adjusted { interval: Some(Interval::default()), ..Adjusted::default() })),
            kernels: self.sampling.gpu_grouping.map(|_| Box::default()),
            ..Row::default()
        }
    }

    fn unit(&self) -> Unit {
        self.diff.unit
    }

    fn default_blocks(&self) -> Vec<Block> {
        self.blocks(20)
    }

    fn blocks(&self, top: usize) -> Vec<Block> {
        let rows = &self.diff.rows;
        let mut blocks = self.opening();
        if self.diff.runs.iter().any(|run| run.unit != self.unit()) {
            return blocks;
        }
        if rows.is_empty() {
            let what = if self.is_of_gpu_time() { "GPU work" } else { "ranges or other spans" };
            blocks.push(Block::Line(format!("No {what} to compare.")));
            return blocks;
        }
        let shown = &rows[..top.min(rows.len())];
        blocks.push(Block::Grid(Grid {
            headings: self.headings(),
            rows: shown.iter().map(|row| self.cells(row)).collect(),
        }));
        blocks.extend(left_out(rows.len(), top));
        blocks.extend(self.closing(top));
        blocks
    }
}

/// Runs are called A, B and so on.
fn letter(side: usize) -> String {
    ('A'..='Z').nth(side).map_or_else(|| format!("#{}", side + 1), String::from)
}

fn tone_of(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Slower => Tone::Worse,
        Verdict::Faster => Tone::Better,
        _ => Tone::Faint,
    }
}

fn verdict_cell(verdict: Verdict) -> Cell {
    Cell::toned(verdict.as_str(), tone_of(verdict))
}

fn verdict_of(row: &Row) -> Cell {
    let verdict = row.judgement.verdict;
    let word = if is_too_small(row) { "too small" } else { verdict.as_str() };
    Cell::toned(if row.launcher.is_some() { format!("net {word}") } else { word.into() }, tone_of(verdict))
}

/// Empty if there is none.
pub fn interval_text(interval: Option<Interval>) -> String {
    let bounds = interval.and_then(|interval| interval.low.zip(interval.high));
    bounds
        .map(|(low, high)| format!("{} to {}", signed_percent(low), signed_percent(high)))
        .unwrap_or_default()
}

/// With the figures that its verdict rests on.
fn as_judged(judgement: Judgement, adjusted: Option<&Adjusted>) -> Judgement {
    adjusted.map_or(judgement, |&Adjusted { change, interval, .. }| Judgement {
        change,
        interval,
        ..judgement
    })
}

/// It is `unchanged` only because it has so little of the time.
fn is_too_small(row: &Row) -> bool {
    let judged = as_judged(row.judgement, row.adjusted.as_deref());
    judged.verdict == Verdict::Unchanged
        && judged.change.is_none_or(|change| change.abs() > 2.0 * SAME)
        && row.judged_delta() != 0
}

fn calls(times: Option<Times>) -> String {
    match times.map(|times| times.count) {
        None => "-".into(),
        Some(mean) if mean.fract() == 0.0 || mean >= 1000.0 => count(mean.round() as u64),
        Some(mean) => format!("{mean:.2}"),
    }
}

fn mark_of(row: &Row) -> &'static str {
    match row.status {
        Status::Both if row.is_waiting => "(waiting) ",
        Status::Both => "",
        Status::Added if row.renamed.is_some() => "(new name) ",
        Status::Removed if row.renamed.is_some() => "(old name) ",
        Status::Added => "(added) ",
        Status::Removed => "(removed) ",
    }
}

/// The mark comes first, where shortening cannot remove it. Of a stack, the callers that are nearest come first.
fn row_title(row: &Row) -> String {
    // An instruction's line has a column, where shortening cannot remove it either.
    format!("{}{}", mark_of(row), key_title(&row.key, line_of(row).is_none()))
}

pub fn key_title(key: &Key, has_domain: bool) -> String {
    let Key { name, domain, kind, stack } = key;
    let stack = stack.as_ref().map(Stack::to_string);
    let callers = stack.as_ref().and_then(|stack| stack.strip_suffix(&**name)?.strip_suffix(';'));
    let callers = callers
        .into_iter()
        .flat_map(|callers| callers.rsplit(';'))
        .map(|caller| format!(" ← {}", title(caller, "", None)));
    format!("{}{}", title(name, if has_domain { domain } else { "" }, *kind), callers.collect::<String>())
}

/// On the first side that has the instruction.
fn line_of(row: &Row) -> Option<u64> {
    row.runs.iter().flatten().find_map(|times| times.line)
}

impl<'a> DiffReport<'a> {
    pub fn new(diff: &'a Diff, request: &'a DiffRequest) -> Self {
        let DiffRequest { sampling, options, .. } = request;
        DiffReport {
            diff,
            rows: &diff.rows,
            relative: false,
            hide_counts: false,
            sort_by: options.sort_by,
            sampling,
        }
    }

    /// What comes before the table.
    pub fn opening(&self) -> Vec<Block> {
        let mut blocks = Vec::from_iter(headline::sentence(self).map(Block::Line));
        blocks.extend(findings::verdict(self));
        blocks.push(Block::Grid(self.legend()));
        blocks
    }

    /// What follows a table of the first `top` rows.
    pub fn closing(&self, top: usize) -> Vec<Block> {
        let shown = &self.diff.rows[..top.min(self.diff.rows.len())];
        let mut blocks = findings::asides(self, top);
        blocks.extend(kernels::before_and_after(self, shown));
        blocks.extend(kernels::launchers(self));
        blocks.extend(findings::causes(self, shown));
        blocks.extend(findings::paths(self));
        blocks.extend(findings::renames(self));
        blocks
    }

    pub fn shown(&self, row: &Row) -> ShownRow {
        let mark = mark_of(row);
        // Of a likely rename, the new name carries the net change and the verdict.
        if row.runs.len() == 1 || row.renamed.is_some() && row.status == Status::Removed {
            return ShownRow { mark, ..ShownRow::default() };
        }
        let before = row.runs[0].unwrap_or_default().exclusive_ns;
        let share =
            (row.status == Status::Both && before > 0).then(|| row.delta_exclusive_ns as f64 / before as f64);
        let of_rename = match (row.net_of_rename, row.renamed) {
            (Some(_), _) => row.judgement.change,
            (None, times) => {
                times.filter(|&[old, _]| old > 0).map(|[old, new]| new as f64 / old as f64 - 1.0)
            }
        };
        let share = share.or(of_rename);
        let judged = row.adjusted.as_ref().and_then(|adjusted| adjusted.change);
        let interval = as_judged(row.judgement, row.adjusted.as_deref()).interval;
        ShownRow {
            mark,
            verdict: if self.has_verdicts() { verdict_of(row) } else { Cell::default() },
            change: Some(row.renamed.map_or(row.delta_exclusive_ns, |[old, new]| new - old)),
            share,
            judged,
            interval: interval.filter(|_| share.or(judged).is_some()),
        }
    }

    fn is_of_gpu_time(&self) -> bool {
        self.sampling.gpu_grouping.is_some()
    }

    /// Its rows are the operations of a program that was compiled for the CPU.
    fn is_of_host_operations(&self) -> bool {
        self.is_of_gpu_time() && self.diff.rows.first().is_some_and(|row| row.key.kind == Some(Kind::Op))
    }

    fn has_verdicts(&self) -> bool {
        self.diff.verdict != Verdict::NotComparable
    }

    fn is_of_kernels(&self) -> bool {
        self.diff.code_changes.is_some()
    }

    fn toned_change(&self, time: Total) -> Cell {
        Cell::toned(
            self.unit().change(time),
            [Tone::Better, Tone::Plain, Tone::Worse][(time.signum() + 1) as usize],
        )
    }

    fn legend(&self) -> Grid {
        let time = |run: &Side| run.latency_per_wave_ns.unwrap_or(run.duration_ns);
        let runs = &self.diff.runs;
        let base = time(&self.diff.runs[0]);
        let rows = runs.iter().enumerate().map(|(side, run)| {
            let change = (side > 0 && base > 0 && run.unit == self.unit())
                .then(|| signed_percent(time(run) as f64 / base as f64 - 1.0));
            let judged = Some(as_judged(self.diff.duration, self.diff.adjusted_duration.as_deref()));
            let judged = judged.filter(|_| side + 1 == runs.len() && self.has_verdicts());
            let adjusted =
                judged.and(self.diff.adjusted_duration.as_deref()).and_then(|adjusted| adjusted.change);
            let steps = run.step_count.filter(|_| self.diff.judged_steps.is_some());
            vec![
                letter(side).into(),
                run.waves.map(count).unwrap_or_default().into(),
                steps.map(|steps| count(steps as u64)).unwrap_or_default().into(),
                run.unit.time(time(run)).into(),
                change.unwrap_or_default().into(),
                adjusted.map(signed_percent).unwrap_or_default().into(),
                interval_text(judged.and_then(|judged| judged.interval)).into(),
                judged.map(|judged| verdict_cell(judged.verdict)).unwrap_or_default(),
                run.label.clone().unwrap_or_default().into(),
                run.name.as_str().into(),
            ]
        });
        let headings = vec![
            Heading::text("Run"),
            Heading::number("Waves"),
            Heading::number("Steps"),
            Heading::number(if self.is_of_kernels() { "Latency" } else { "Duration" }),
            Heading::number("Change"),
            Heading::number("Judged"),
            Heading::number("Interval").optional(1),
            Heading::text("Verdict"),
            Heading::text("Label"),
            Heading::path("Input"),
        ];
        Grid { headings, rows: rows.collect() }
    }

    fn headings(&self) -> Vec<Heading> {
        // A verdict rests on its interval, so that outlasts the runs' own times unless those were asked for.
        let is_about_verdicts = self.has_verdicts()
            && self.diff.runs.len() == 2
            && !self.relative
            && self.sort_by == SortBy::Delta;
        let [interval, times] = if is_about_verdicts { [1, 3] } else { [6, 0] };
        let mut headings = vec![
            Heading::text("Verdict"),
            Heading::number(if self.is_of_kernels() || self.is_of_gpu_time() {
                "Change"
            } else {
                "Excl change"
            }),
            Heading::number("%").optional(2),
            Heading::number("Judged"),
            Heading::number("Interval").optional(interval),
            Heading::number("On path"),
        ];
        let [inclusive, exclusive] = if self.sort_by == SortBy::Inclusive { [times, 5] } else { [5, times] };
        let [count, own] = if self.is_of_kernels() {
            ["hits", "latency"]
        } else {
            ["count", if self.is_of_gpu_time() && !self.is_of_host_operations() { "GPU" } else { "excl" }]
        };
        for letter in (0..self.diff.runs.len()).map(letter) {
            headings.push(Heading::number(format!("{letter} {count}")).optional(4));
            headings.push(Heading::number(format!("{letter} incl")).optional(inclusive));
            headings.push(Heading::number(format!("{letter} {own}")).optional(exclusive));
        }
        headings.extend([Heading::text("Kind").optional(7), Heading::number("Line"), Heading::text("Name")]);
        headings
    }

    fn cells(&self, row: &Row) -> Vec<Cell> {
        let base = row.runs[0].unwrap_or_default();
        let mut cells = vec![Cell::default(); 6];
        if let ShownRow { verdict, change: Some(change), share, judged, interval, .. } = self.shown(row) {
            cells = vec![
                verdict,
                self.toned_change(change),
                share.map(signed_percent).unwrap_or_default().into(),
                judged.map(signed_percent).unwrap_or_default().into(),
                interval_text(interval).into(),
                match row.delta_on_path_ns {
                    Some(0) if row.delta_exclusive_ns != 0 => Cell::toned(
                        if self.diff.path_lacks_dependencies { "unknown" } else { "hidden" },
                        Tone::Faint,
                    ),
                    on_path => on_path.map(|time| self.toned_change(time)).unwrap_or_default(),
                },
            ];
        }
        for (side, times) in row.runs.iter().enumerate() {
            let time = |of: fn(Times) -> Total| match times {
                _ if self.relative && side > 0 && (times.is_some() || row.runs[0].is_some()) => {
                    self.toned_change(times.map_or(0, of) - of(base))
                }
                Some(times) => self.unit().time(of(*times)).into(),
                None => Cell::toned("-", Tone::Faint),
            };
            let calls = if self.hide_counts { Cell::default() } else { calls(*times).into() };
            let is_flat = self.sampling.gpu_grouping.is_some_and(|grouping| grouping != GpuGrouping::Module);
            let inclusive = if self.is_of_kernels() || is_flat {
                Cell::default()
            } else {
                time(|times| times.inclusive_ns)
            };
            cells.extend([calls, inclusive, time(|times| times.exclusive_ns)]);
        }
        cells.extend([
            Cell::toned(
                row.key
                    .kind
                    .filter(|_| !self.is_of_kernels() && !self.is_of_gpu_time())
                    .map_or("", Kind::as_str),
                Tone::Faint,
            ),
            line_of(row).map(|line| line.to_string()).unwrap_or_default().into(),
            row_title(row).into(),
        ]);
        cells
    }
}
