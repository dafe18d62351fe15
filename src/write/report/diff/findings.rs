//! What a comparison says besides its table.

use super::{DiffReport, calls, is_too_small, key_title, row_title};
use crate::analysis::Total;
use crate::analysis::diff::{CodeChanges, GpuGrouping, Judgement, Launcher, Row, Status, Times, Verdict};
use crate::analysis::path::Reason;
use crate::meaning::title;
use crate::units::{counted, signed_percent};
use crate::write::print::{Block, Cell, Grid, Heading};

pub fn verdict(report: &DiffReport) -> Vec<Block> {
    let diff = &report.diff;
    let base = &diff.runs[0];
    let head = &diff.runs[diff.runs.len() - 1];
    let mut lines =
        Vec::from_iter(report.sampling.per.as_ref().map(|per| format!("Times and counts are per {per}.")));
    if diff.runs.len() == 1 {
        return lines.into_iter().map(Block::Line).collect();
    }
    let tally = [Verdict::Slower, Verdict::Faster, Verdict::Inconclusive].into_iter().filter_map(|verdict| {
        let count = deciding(report).filter(|(_, judgement)| judgement.verdict == verdict).count();
        (count > 0).then(|| format!("{} {}", counted(count as u64, "row"), verdict.as_str()))
    });
    let tally: Vec<String> = tally
        .chain([format!(
            "{} {}",
            if report.is_of_kernels() { "latency per wave" } else { "duration" },
            diff.duration.verdict.as_str()
        )])
        .collect();
    let heading = format!(
        "Verdict: {} ({})",
        diff.verdict.as_str(),
        diff.reason.clone().unwrap_or_else(|| tally.join(", "))
    );
    if let Some((before, after)) = base.kernel.as_deref().zip(head.kernel.as_deref()) {
        let [first, last] = [before, after].map(|name| title(name, "", None));
        lines.push(if before == after {
            format!("Kernel: {first}")
        } else {
            format!("Kernels: {first} → {last}")
        });
    }
    lines.extend(diff.code_changes.map(|changes| match changes {
        CodeChanges { added: 0, removed: 0, changed: 0 } => "No code change. Numbers are per wave.".into(),
        CodeChanges { added, removed, changed } => format!("Instructions: {added} added, {removed} removed, {changed} with other operands. Numbers are per wave."),
    }));
    if report.has_verdicts() {
        lines.push(if diff.is_from_single_runs && report.is_of_kernels() {
            "It rests on single runs and the spread between their waves.".into()
        } else if diff.is_from_single_runs {
            "It rests on single runs, so it is cautious; repeats with --base and --head tell more.".into()
        } else {
            format!(
                "Means of {} against {}{}, with 95% intervals corrected for the number of rows.",
                counted(base.run_count as u64, "run"),
                head.run_count,
                if diff.is_paired { ", taken in turns" } else { "" }
            )
        });
        lines.extend(footing(report));
        lines.extend(minor_rows(report));
        lines.extend(diff.gate.fail_above.map(|share| gate(report, share)));
    }
    [Block::Title(heading)].into_iter().chain(lines.into_iter().map(Block::Line)).collect()
}

/// The title and the judgement of each thing that decides, beside the duration. A launcher stands for its rows.
pub fn deciding<'a>(report: &DiffReport<'a>) -> impl Iterator<Item = (Decider<'a>, Judgement)> {
    let launchers = report.diff.launchers.iter().filter(|launcher| launcher.is_major);
    let rows = report.diff.rows.iter().filter(|row| row.is_major && row.launcher.is_none());
    rows.map(|row| (Decider::Row(row), row.judgement))
        .chain(launchers.map(|launcher| (Decider::Launcher(launcher), launcher.judgement)))
}

#[derive(Clone, Copy)]
pub enum Decider<'a> {
    Row(&'a Row),
    Launcher(&'a Launcher),
}

impl Decider<'_> {
    pub fn title(self) -> String {
        match self {
            Decider::Row(row) => row_title(row),
            Decider::Launcher(launcher) if launcher.name == Launcher::ELSEWHERE => {
                "the GPU work that came or went".into()
            }
            Decider::Launcher(launcher) => format!("the GPU work of {}", title(&launcher.name, "", None)),
        }
    }

    pub fn delta(self) -> Total {
        match self {
            Decider::Row(row) => row.judged_delta(),
            Decider::Launcher(launcher) => launcher.after_ns - launcher.before_ns,
        }
    }
}

/// Notes go to standard error, so what changes the meaning of a verdict is said here too.
fn footing(report: &DiffReport) -> Vec<String> {
    let diff = report.diff;
    let steps = diff.judged_steps.map(|count| {
        format!("The runs have different numbers of steps, so each is judged as if it had {count}, as in the column Judged.")
    });
    let shift = match (diff.common_shift.map(signed_percent), diff.is_normalized) {
        (Some(shift), true) => Some(format!(
            "The rows move together by {shift}, and are judged against that, as in the column Judged."
        )),
        (None, true) => {
            Some("Each run's rows are judged against its median row, as in the column Judged.".into())
        }
        (Some(shift), false) => Some(format!(
            "The rows move together by {shift}. If that is the machine's doing, use --normalize."
        )),
        (None, false) => None,
    };
    let titles = |test: fn(&&Row) -> bool| {
        let titles = diff.rows.iter().filter(test).take(3).map(|row| key_title(&row.key, true));
        Some(Vec::from_iter(titles).join(", ")).filter(|titles| !titles.is_empty())
    };
    let replacements = titles(|row| row.is_replacement && row.delta_exclusive_ns > 0)
        .map(|titles| format!("Not counted, since at least as much other work went: {titles}."));
    let uneven = titles(|row| row.is_uneven).map(|titles| {
        format!("Judged on the rank that has most of it, which the others wait for: {titles}.")
    });
    let ranks = [&diff.runs[0], &diff.runs[diff.runs.len() - 1]].map(|side| side.rank_count);
    let ranks = (ranks[0] != ranks[1] && report.sampling.per.is_none() && !report.is_of_kernels())
        .then(|| format!("The runs have {} and {} ranks, and rows are sums over those.", ranks[0], ranks[1]));
    [steps, ranks, shift, replacements, uneven].into_iter().flatten().collect()
}

/// On the table of the first `top` rows.
pub fn asides(report: &DiffReport, top: usize) -> Vec<Block> {
    const MOST_NAMED: usize = 3;
    let (shown, hidden) = report.diff.rows.split_at(top.min(report.diff.rows.len()));
    let small = shown
        .iter()
        .any(is_too_small)
        .then(|| "A change that is \"too small\" has too little of the run's time to matter.".to_owned());
    let is_by_module = report.sampling.gpu_grouping == Some(GpuGrouping::Module);
    let layers = (is_by_module && small.is_some())
        .then(|| r"To add up modules that differ only in their number, use --rename '_\d+$='.".to_owned());
    let least = shown.iter().map(|row| row.delta_exclusive_ns.abs()).max().unwrap_or(0) / 10;
    let waits =
        hidden.iter().filter(|row| row.is_waiting && row.delta_exclusive_ns.abs() > least).take(MOST_NAMED);
    let waits = Vec::from_iter(waits.map(|row| {
        format!("{} {}", key_title(&row.key, true), report.diff.unit.change(row.delta_exclusive_ns))
    }));
    let waits = (!waits.is_empty()).then(|| format!("Waiting, which decides nothing: {}.", waits.join(", ")));
    small.into_iter().chain(layers).chain(waits).filter(|_| report.has_verdicts()).map(Block::Line).collect()
}

/// The verdict leaves these out, which a reader must not take for their absence.
fn minor_rows(report: &DiffReport) -> Option<String> {
    let is_left_out = |row: &&Row| {
        row.judgement.verdict == Verdict::Slower
            && !row.is_major
            && row.can_be_major()
            && row.launcher.is_none()
            && !row.is_replacement
            && row.status != Status::Removed
    };
    let count = report.diff.rows.iter().filter(is_left_out).count() as u64;
    let least = percentage(report.diff.gate.min_share);
    (count > 0)
        .then(|| format!("Not counted: {} below the --min-share of {least}%.", counted(count, "slower row")))
}

fn percentage(share: f64) -> f64 {
    (share * 1e8).round() / 1e6
}

fn gate(report: &DiffReport, share: f64) -> String {
    const MOST_NAMED: usize = 5;
    let rows =
        deciding(report).filter(|(_, judgement)| judgement.fails_gate).map(|(decider, _)| decider.title());
    let mut failed: Vec<String> = report
        .diff
        .duration
        .fails_gate
        .then(|| if report.is_of_kernels() { "the latency per wave" } else { "the duration" }.into())
        .into_iter()
        .chain(rows)
        .collect();
    if failed.len() > MOST_NAMED {
        let more = failed.split_off(MOST_NAMED).len();
        failed.push(format!("and {more} more"));
    }
    let limit = percentage(share);
    if failed.is_empty() && report.diff.verdict == Verdict::Inconclusive {
        format!("The gate of {limit}% could not decide, which fails only with --fail-inconclusive.")
    } else if failed.is_empty() {
        format!("The gate of {limit}% passed.")
    } else {
        format!("The gate of {limit}% failed: {}.", failed.join(", "))
    }
}

/// For the first rows that were called, or else the first that changed: more calls, or slower calls?
pub fn causes(report: &DiffReport, shown: &[Row]) -> Vec<Block> {
    const MOST_ROWS: usize = 6;
    let is_called = |row: &Row| row.judgement.verdict.is_called();
    let changed = || {
        shown
            .iter()
            .filter(|row| row.status == Status::Both && row.delta_exclusive_ns != 0 && !row.is_waiting)
    };
    let has_called = changed().any(is_called);
    let cells = |row: &Row| {
        let ends = [row.runs[0], row.runs[row.runs.len() - 1]];
        let each =
            |times: Times| report.diff.unit.time((times.exclusive_ns as f64 / times.count).round() as Total);
        vec![
            report.toned_change(row.delta_from_count_ns),
            if report.hide_counts { Cell::default() } else { ends.map(calls).join(" → ").into() },
            report.toned_change(row.delta_from_speed_ns),
            ends.map(|times| each(times.unwrap_or_default())).join(" → ").into(),
            row_title(row).into(),
        ]
    };
    let rows: Vec<_> =
        changed().filter(|row| is_called(row) || !has_called).take(MOST_ROWS).map(cells).collect();
    if rows.is_empty() || report.is_of_kernels() {
        return Vec::new();
    }
    let headings = vec![
        Heading::number("From count"),
        Heading::number("Count").optional(1),
        Heading::number("From speed"),
        Heading::number("Each call").optional(2),
        Heading::text("Name"),
    ];
    vec![Block::Title("More calls, or slower calls".into()), Block::Grid(Grid { headings, rows })]
}

pub fn paths(report: &DiffReport) -> Vec<Block> {
    let runs = &report.diff.runs;
    let unit = report.diff.unit;
    let (Some(base), Some(head)) = (&runs[0].path, &runs[runs.len() - 1].path) else { return Vec::new() };
    let by_reason = Reason::recorded().map(|reason| (reason.as_str(), base[&reason], head[&reason]));
    let lines = [("whole path", base.values().sum(), head.values().sum())].into_iter().chain(by_reason);
    let cells = |(name, before, after): (&str, Total, Total)| {
        vec![
            report.toned_change(after - before),
            unit.time(before).into(),
            unit.time(after).into(),
            name.into(),
        ]
    };
    let headings = ["Change", "Before", "After"]
        .map(Heading::number)
        .into_iter()
        .chain([Heading::text("Reason")])
        .collect();
    let grid = Grid {
        headings,
        rows: lines.filter(|&(_, before, after)| before != 0 || after != 0).map(cells).collect(),
    };
    vec![Block::Title("Critical path".into()), Block::Grid(grid)]
}

pub fn renames(report: &DiffReport) -> Vec<Block> {
    const MOST_ROWS: usize = 5;
    let pairs = report
        .diff
        .renames
        .iter()
        .filter(|rename| {
            report.diff.rows.iter().any(|row| row.renamed.is_some() && row.key.name == rename.to)
        })
        .take(MOST_ROWS)
        .map(|rename| [&rename.from, &rename.to].map(|name| title(name, "", None)));
    let mut blocks: Vec<Block> = pairs.map(|pair| Block::Line(pair.join(" → "))).collect();
    if !blocks.is_empty() {
        blocks.insert(
            0,
            Block::Title("Likely renames, each shown as one change; --rename would merge them".into()),
        );
    }
    blocks
}
