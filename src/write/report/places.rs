//! Time by module and by source.

use std::cmp::Reverse;

use super::table::{TableReport, optional};
use crate::analysis::places::modules::{Module, Modules};
use crate::analysis::places::sources::{Source, Sources};
use crate::meaning::title;
use crate::units::{count, percent};
use crate::write::print::{Cell, Grid, Heading};

/// `is_tree` says that each row still comes just before those inside it.
pub fn by_module(Modules { unit, gpu_ns, rows }: Modules, is_tree: bool) -> TableReport<Module> {
    TableReport {
        unit,
        is_on_host: false,
        rows,
        gpu_ns: Some(gpu_ns),
        head: Vec::new(),
        if_empty: "No modules or ranges were recorded; PyTorch records its modules with with_stack=True.",
        draw: if is_tree { module_tree } else { module_list },
    }
}

/// The `top` largest rows, which include those around them.
fn module_tree(report: &TableReport<Module>, top: usize) -> Grid {
    let rows = &report.rows;
    let mut shown = Vec::from_iter(0..rows.len());
    shown.sort_by_key(|&row| (Reverse((rows[row].gpu_ns, rows[row].inclusive_ns)), rows[row].depth));
    shown.truncate(top);
    shown.sort_unstable();
    let indented = |row: &Module| "│ ".repeat(row.depth as usize) + &row.module;
    module_grid(report, shown.into_iter().map(|row| &rows[row]), indented)
}

fn module_list(report: &TableReport<Module>, top: usize) -> Grid {
    module_grid(report, report.rows.iter().take(top), |row| row.name.clone())
}

fn module_grid<'a>(
    report: &TableReport<Module>,
    rows: impl Iterator<Item = &'a Module>,
    name_of: impl Fn(&Module) -> String,
) -> Grid {
    let headings = vec![
        Heading::number("GPU"),
        Heading::number("Share").optional(1),
        Heading::number("Own GPU").optional(3),
        Heading::number("Backward").optional(2),
        Heading::number("Host"),
        Heading::number("Own host").optional(4),
        Heading::number("Count"),
        Heading::text("Module"),
    ];
    let cells = |row: &Module| {
        vec![
            report.time(row.gpu_ns),
            percent(row.gpu_ns, report.gpu_ns.unwrap_or(0)).into(),
            report.time(row.gpu_exclusive_ns),
            report.time(row.gpu_backward_ns),
            report.time(row.inclusive_ns),
            report.time(row.exclusive_ns),
            number(row.count),
            name_of(row).into(),
        ]
    };
    Grid { headings, rows: rows.map(cells).collect() }
}

fn number(value: u64) -> Cell {
    optional((value > 0).then(|| count(value)))
}

pub fn by_source(Sources { unit, rows, .. }: Sources) -> TableReport<Source> {
    let gpu_ns = Some(rows.iter().map(|row| row.gpu_ns).sum());
    TableReport {
        unit,
        is_on_host: false,
        rows,
        gpu_ns,
        head: Vec::new(),
        if_empty: "Nothing was recorded.",
        draw: source_grid,
    }
}

fn source_grid(report: &TableReport<Source>, top: usize) -> Grid {
    let whole = report.rows.iter().map(|row| row.exclusive_ns).sum();
    let headings = [
        Heading::number("Host"),
        Heading::number("Share").optional(1),
        Heading::number("Waiting").optional(2),
        Heading::number("GPU"),
        Heading::number("Count").optional(3),
        Heading::number("Samples"),
        Heading::path("Source"),
    ];
    report.grid(top, headings, |row| {
        [
            report.time(row.exclusive_ns),
            optional((row.exclusive_ns > 0).then(|| percent(row.exclusive_ns, whole))),
            report.time(row.waiting_ns),
            report.time(row.gpu_ns),
            number(row.count),
            number(row.samples),
            title(&row.name, "", None).into(),
        ]
    })
}
