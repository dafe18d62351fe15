//! A comparison: the verdict, the runs, the rows, and why the largest changed.

mod findings;

use serde::Serialize;

use crate::analysis::Total;
use crate::analysis::diff::{Diff, Interval, Judgement, Row, Side, SortBy, Status, Times, Verdict};
use crate::analysis::rows::Key;
use crate::analysis::stack::Stack;
use crate::meaning::title;
use crate::state::Kind;
use crate::units::{Unit, count, signed_percent};
use crate::write::print::{Block, Cell, Grid, Heading, Report, Tone, left_out};

pub struct DiffReport {
    pub diff: Diff,
    /// Show the times of later runs as differences from the first.
    pub relative: bool,
    pub hide_counts: bool,
    pub sort_by: SortBy,
    pub has_stacks: bool,
    /// The name by whose count everything was divided.
    pub per: Option<String>,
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
        let on_path_ns = self.diff.runs[0].path.as_ref().map(|_| 0);
        let line = self.rows().iter().find_map(line_of);
        Row {
            key: Key { stack: self.has_stacks.then(|| Stack::new(None, "")), ..Key::default() },
            runs: vec![Some(Times { on_path_ns, line, ..Times::default() }); self.diff.runs.len()],
            delta_on_path_ns: on_path_ns,
            judgement: Judgement { interval: Some(Interval::default()), ..Judgement::default() },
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
        let mut blocks = findings::verdict(self);
        blocks.push(Block::Grid(self.legend()));
        if self.diff.runs.iter().any(|run| run.unit != self.unit()) {
            return blocks;
        }
        if rows.is_empty() {
            blocks.push(Block::Line("No ranges or other spans to compare.".into()));
            return blocks;
        }
        let shown = &rows[..top.min(rows.len())];
        blocks.push(Block::Grid(Grid {
            headings: self.headings(),
            rows: shown.iter().map(|row| self.cells(row)).collect(),
        }));
        blocks.extend(left_out(rows.len(), top));
        blocks.extend(findings::causes(self, shown));
        blocks.extend(findings::paths(self));
        blocks.extend(findings::renames(self));
        blocks
    }
}

/// Runs are called A, B and so on.
fn letter(side: usize) -> String {
    ('A'..='Z').nth(side).map_or_else(|| format!("#{}", side + 1), String::from)
}

pub fn verdict_cell(verdict: Verdict) -> Cell {
    let tone = match verdict {
        Verdict::Slower => Tone::Worse,
        Verdict::Faster => Tone::Better,
        _ => Tone::Faint,
    };
    Cell::toned(verdict.as_str(), tone)
}

/// Empty if there is none.
pub fn interval_text(judgement: Judgement) -> String {
    let bounds = judgement.interval.and_then(|interval| interval.low.zip(interval.high));
    bounds
        .map(|(low, high)| format!("{} to {}", signed_percent(low), signed_percent(high)))
        .unwrap_or_default()
}

fn calls(times: Option<Times>) -> String {
    match times.map(|times| times.count) {
        None => "-".into(),
        Some(mean) if mean.fract() == 0.0 || mean >= 1000.0 => count(mean.round() as u64),
        Some(mean) => format!("{mean:.2}"),
    }
}

/// The mark comes first, where shortening cannot remove it. Of a stack, the callers that are nearest come first.
fn row_title(row: &Row) -> String {
    let mark = match row.status {
        Status::Both => "",
        Status::Added if row.net_of_rename.is_some() => "(new name) ",
        Status::Removed if row.net_of_rename.is_some() => "(old name) ",
        Status::Added => "(added) ",
        Status::Removed => "(removed) ",
    };
    let Key { name, domain, kind, stack } = &row.key;
    let stack = stack.as_ref().map(Stack::to_string);
    let callers = stack.as_ref().and_then(|stack| stack.strip_suffix(&**name)?.strip_suffix(';'));
    let callers = callers
        .into_iter()
        .flat_map(|callers| callers.rsplit(';'))
        .map(|caller| format!(" ← {}", title(caller, "", None)));
    // An instruction's line has a column, where shortening cannot remove it either.
    let domain = if line_of(row).is_some() { "" } else { domain };
    format!("{mark}{}{}", title(name, domain, *kind), callers.collect::<String>())
}

/// On the first side that has the instruction.
fn line_of(row: &Row) -> Option<u64> {
    row.runs.iter().flatten().find_map(|times| times.line)
}

impl DiffReport {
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
            let judged = Some(self.diff.duration).filter(|_| side + 1 == runs.len() && self.has_verdicts());
            vec![
                letter(side).into(),
                run.waves.map(count).unwrap_or_default().into(),
                run.unit.time(time(run)).into(),
                change.unwrap_or_default().into(),
                judged.map(interval_text).unwrap_or_default().into(),
                judged.map(|judged| verdict_cell(judged.verdict)).unwrap_or_default(),
                run.name.as_str().into(),
            ]
        });
        let headings = vec![
            Heading::text("Run"),
            Heading::number("Waves"),
            Heading::number(if self.is_of_kernels() { "Latency" } else { "Duration" }),
            Heading::number("Change"),
            Heading::number("Interval").optional(1),
            Heading::text("Verdict"),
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
            Heading::number(if self.is_of_kernels() { "Change" } else { "Excl change" }),
            Heading::number("%").optional(2),
            Heading::number("Interval").optional(interval),
            Heading::number("On path"),
        ];
        let [inclusive, exclusive] = if self.sort_by == SortBy::Inclusive { [times, 5] } else { [5, times] };
        let [count, own] = if self.is_of_kernels() { ["hits", "latency"] } else { ["count", "excl"] };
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
        let mut cells = vec![Cell::default(); 5];
        // Of a likely rename, the new name carries the net change and the verdict.
        if row.runs.len() > 1 && !(row.net_of_rename.is_some() && row.status == Status::Removed) {
            let share = (row.status == Status::Both && base.exclusive_ns > 0)
                .then(|| row.delta_exclusive_ns as f64 / base.exclusive_ns as f64);
            let share = share.or(row.net_of_rename.and(row.judgement.change));
            cells = vec![
                if self.has_verdicts() { verdict_cell(row.judgement.verdict) } else { Cell::default() },
                self.toned_change(row.net_of_rename.unwrap_or(row.delta_exclusive_ns)),
                share.map(signed_percent).unwrap_or_default().into(),
                share.map(|_| interval_text(row.judgement)).unwrap_or_default().into(),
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
            let inclusive =
                if self.is_of_kernels() { Cell::default() } else { time(|times| times.inclusive_ns) };
            cells.extend([calls, inclusive, time(|times| times.exclusive_ns)]);
        }
        cells.extend([
            Cell::toned(row.key.kind.filter(|_| !self.is_of_kernels()).map_or("", Kind::as_str), Tone::Faint),
            line_of(row).map(|line| line.to_string()).unwrap_or_default().into(),
            row_title(row).into(),
        ]);
        cells
    }
}
