//! Which kernels did a piece of work before, and which do it now.

use super::{DiffReport, interval_text, row_title, verdict_cell};
use crate::analysis::diff::{Kernels, Launcher, Row};
use crate::meaning::title;
use crate::state::Kind;
use crate::units::signed_percent;
use crate::write::print::{Block, Grid, Heading};

const MOST_ROWS: usize = 5;

/// The longest, and how many more there are.
fn listed(names: &[String]) -> String {
    match names {
        [] => "nothing".into(),
        [only] => title(only, "", Some(Kind::Kernel)),
        [first, rest @ ..] => format!("{} and {} more", title(first, "", Some(Kind::Kernel)), rest.len()),
    }
}

/// For the first rows of GPU time whose kernels are not the same.
pub fn before_and_after(report: &DiffReport, shown: &[Row]) -> Vec<Block> {
    let lines = |row: &Row| {
        let Kernels { kernels_before: before, kernels_after: after } = row.kernels.as_deref()?;
        (row.has_other_kernels() && !report.is_of_host_operations()).then(|| {
            [
                Block::Line(row_title(row)),
                Block::Indented(format!("before: {}", listed(before))),
                Block::Indented(format!("after: {}", listed(after))),
            ]
        })
    };
    let mut blocks = Vec::from_iter(shown.iter().filter_map(lines).take(MOST_ROWS).flatten());
    if !blocks.is_empty() && report.diff.runs.len() > 1 {
        blocks.insert(0, Block::Title("Kernels before and after".into()));
    }
    blocks
}

pub fn launchers(report: &DiffReport) -> Vec<Block> {
    let unit = report.diff.unit;
    let cells = |launcher: &Launcher| {
        vec![
            verdict_cell(launcher.judgement.verdict),
            report.toned_change(launcher.after_ns - launcher.before_ns),
            launcher.judgement.change.map(signed_percent).unwrap_or_default().into(),
            interval_text(launcher.judgement.interval).into(),
            unit.time(launcher.before_ns).into(),
            unit.time(launcher.after_ns).into(),
            format!(
                "{}: {} → {}",
                title(&launcher.name, "", None),
                listed(&launcher.names_before),
                listed(&launcher.names_after)
            )
            .into(),
        ]
    };
    let major = report.diff.launchers.iter().filter(|launcher| launcher.is_major || launcher.is_replacement);
    let rows = Vec::from_iter(major.take(MOST_ROWS).map(cells));
    if rows.is_empty() {
        return Vec::new();
    }
    let headings = vec![
        Heading::text("Verdict"),
        Heading::number("Change"),
        Heading::number("%").optional(2),
        Heading::number("Interval").optional(1),
        Heading::number("Before").optional(3),
        Heading::number("After").optional(3),
        Heading::text("Name"),
    ];
    vec![
        Block::Title("GPU work that replaced other work, judged net".into()),
        Block::Grid(Grid { headings, rows }),
    ]
}
