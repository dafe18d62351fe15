//! GPU time by operator and by class.

use super::table::{TableReport, optional};
use crate::analysis::operators::{Basis, ClassTime, Limit, Operator, Operators};
use crate::meaning::title;
use crate::state::Kind;
use crate::units::{count, counted, metric, percent};
use crate::write::print::{Cell, Grid, Heading, Tone, bar};

const IF_EMPTY: &str = "No work on a GPU was recorded.";

fn work(is_on_host: bool) -> &'static str {
    if is_on_host { "compiled operations on the CPU" } else { "GPU work" }
}

pub fn by_operator(Operators { unit, gpu_ns, rows, is_on_host, .. }: Operators) -> TableReport<Operator> {
    let mut head = vec![format!(
        "{} of {} in {}",
        unit.time(gpu_ns),
        work(is_on_host),
        counted(rows.len() as u64, "row")
    )];
    if rows.iter().any(|row| row.peak_share.is_some()) {
        head.push(
            "Of peak is the share of the roofline: of the peak arithmetic (c), or of the bandwidth (m)."
                .into(),
        );
    }
    let draw: fn(&_, _) -> _ = match is_on_host {
        true => |report, top| operator_grid(report, top, "Time"),
        false => |report, top| operator_grid(report, top, "GPU"),
    };
    TableReport { unit, rows, gpu_ns: Some(gpu_ns), is_on_host, head, if_empty: IF_EMPTY, draw }
}

fn operator_grid(report: &TableReport<Operator>, top: usize, time_heading: &'static str) -> Grid {
    let whole = report.gpu_ns.unwrap_or(0);
    let headings = [
        Heading::number(time_heading),
        Heading::number("Share").optional(1),
        Heading::number("Count"),
        Heading::number("FLOP/s").optional(2),
        Heading::number("Bytes/s").optional(3),
        Heading::number("Of peak"),
        Heading::text("Class").optional(4),
        Heading::text("Grid").optional(3),
        Heading::number("Registers").optional(5),
        Heading::text("Counters").optional(2),
        Heading::text("Name"),
    ];
    report.grid(top, headings, |row| {
        let limit = if row.limit == Some(Limit::Compute) { "c" } else { "m" };
        let sizes = |sizes: &Vec<u64>| Vec::from_iter(sizes.iter().map(u64::to_string)).join("x");
        let counters = row.counters.iter().flatten().map(|(name, &sum)| format!("{name} {}", metric(sum)));
        let name = title(&row.name, &row.domain, (row.basis == Basis::Range).then_some(Kind::Range));
        [
            report.unit.time(row.gpu_ns).into(),
            percent(row.gpu_ns, whole).into(),
            count(row.count).into(),
            optional(row.flops_per_second.map(|rate| metric(rate as f64))),
            optional(row.bytes_per_second.map(|rate| metric(rate as f64))),
            optional(row.peak_share.map(|share| format!("{:.0}% {limit}", 100.0 * share))),
            Cell::toned(row.class.as_str(), Tone::Faint),
            optional(row.grid.as_ref().map(sizes)),
            optional(row.registers.map(count)),
            Vec::from_iter(counters).join(", ").into(),
            format!("{name} {}", row.shapes_text()).trim_end().into(),
        ]
    })
}

pub fn by_class(Operators { unit, gpu_ns, classes, is_on_host, .. }: Operators) -> TableReport<ClassTime> {
    let head = vec![format!("{} of {}", unit.time(gpu_ns), work(is_on_host))];
    let draw: fn(&_, _) -> _ = match is_on_host {
        true => |report, top| class_grid(report, top, "Time"),
        false => |report, top| class_grid(report, top, "GPU"),
    };
    TableReport { unit, rows: classes, gpu_ns: Some(gpu_ns), is_on_host, head, if_empty: IF_EMPTY, draw }
}

fn class_grid(report: &TableReport<ClassTime>, top: usize, time_heading: &'static str) -> Grid {
    let headings = [
        Heading::number(time_heading),
        Heading::number("Share"),
        Heading::text("").optional(3),
        Heading::number("Kernels"),
        Heading::number("FLOP/s").optional(2),
        Heading::text("Class"),
        Heading::text("Led by"),
    ];
    report.grid(top, headings, |row| {
        let rate =
            row.flops.filter(|_| row.gpu_ns > 0).map(|flops| metric(1e9 * flops as f64 / row.gpu_ns as f64));
        [
            report.unit.time(row.gpu_ns).into(),
            format!("{:.1}%", 100.0 * row.share).into(),
            bar(row.share),
            count(row.count).into(),
            optional(rate),
            row.class.as_str().into(),
            Vec::from_iter(row.operators.iter().map(|name| title(name, "", None))).join(", ").into(),
        ]
    })
}
