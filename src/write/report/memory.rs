use super::table::{TableReport, optional};
use crate::analysis::memory::{Memories, Memory};
use crate::meaning::title;
use crate::units::{Unit, bytes};
use crate::write::print::{Cell, Grid, Heading, Tone};

const MOST_HOLDERS: usize = 5;

pub fn report(Memories { rows, .. }: Memories) -> TableReport<Memory> {
    let head = vec!["Below each memory are the largest holders at its peak.".into()];
    TableReport {
        unit: Unit::Nanoseconds,
        is_on_host: false,
        rows,
        gpu_ns: None,
        head,
        if_empty: "No use of memory was recorded.",
        draw: grid,
    }
}

fn grid(report: &TableReport<Memory>, top: usize) -> Grid {
    let has_ranks = report.rows.iter().any(|row| row.rank != report.rows[0].rank);
    let size = |amount: i64| bytes(amount.max(0) as u64);
    let mut rows = Vec::new();
    for memory in report.rows.iter().take(top) {
        rows.push(vec![
            optional(has_ranks.then(|| memory.rank.to_string())),
            size(memory.peak_bytes).into(),
            report.unit.time(memory.peak_at_ns).into(),
            optional(memory.reserved_bytes.map(size)),
            optional(memory.capacity_bytes.map(bytes)),
            memory.name.as_str().into(),
        ]);
        for holder in memory.holders.iter().take(MOST_HOLDERS) {
            let mut cells = vec![Cell::default(); 6];
            cells[1] = Cell::toned(size(holder.bytes), Tone::Faint);
            cells[5] = format!("│ {}", title(&holder.name, "", None)).into();
            rows.push(cells);
        }
    }
    let numbers = ["Rank", "Peak", "At", "Reserved", "Capacity"].map(Heading::number);
    Grid { headings: numbers.into_iter().chain([Heading::text("Memory")]).collect(), rows }
}
