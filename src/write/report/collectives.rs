use super::table::{TableReport, optional};
use crate::analysis::collectives::{Collective, Collectives};
use crate::meaning::title;
use crate::units::{Unit, bytes, count, metric};
use crate::write::print::{Grid, Heading};

pub fn report(Collectives { rows, .. }: Collectives) -> TableReport<Collective> {
    let mut head =
        vec!["Times are those of an average member. Waiting lasts until the last member comes.".into()];
    if rows.iter().any(|row| row.wait_ns.is_none()) {
        head.push(
            "Rows with one rank lack their partners, so their bandwidth is lowered by unknown waits.".into(),
        );
    }
    let if_empty =
        "No collectives or messages were recorded; --collective and --communication name your own.";
    TableReport { unit: Unit::Nanoseconds, is_on_host: false, rows, gpu_ns: None, head, if_empty, draw: grid }
}

fn grid(report: &TableReport<Collective>, top: usize) -> Grid {
    let headings = [
        Heading::number("Time"),
        Heading::number("Waiting"),
        Heading::number("Transfer").optional(3),
        Heading::number("Exposed").optional(1),
        Heading::number("Count"),
        Heading::number("Size"),
        Heading::number("Bytes/s").optional(4),
        Heading::number("Bus bytes/s").optional(2),
        Heading::text("Last").optional(1),
        Heading::text("Ranks"),
        Heading::text("Name"),
    ];
    report.grid(top, headings, |row| {
        let time = |time: Option<i64>| optional(time.map(|time| report.unit.time(time)));
        [
            time(Some(row.time_ns)),
            time(row.wait_ns),
            time(row.transfer_ns),
            time(Some(row.exposed_ns)),
            count(row.count).into(),
            optional(row.size_bytes.map(bytes)),
            optional(row.bytes_per_second.map(|rate| metric(rate as f64))),
            optional(row.bus_bytes_per_second.map(|rate| metric(rate as f64))),
            optional(last_text(row)),
            ranks_text(row).into(),
            title(&row.name, "", None).into(),
        ]
    })
}

fn last_text(row: &Collective) -> Option<String> {
    let member = match (row.last_rank?, row.last_device) {
        (device, _) if row.is_among_devices => format!("device {device}"),
        (rank, Some(device)) => format!("{rank}, device {device}"),
        (rank, None) => rank.to_string(),
    };
    Some(format!("{member} ({} x)", count(row.last_count)))
}

/// Such as `0-3,7`, `0 of 8` or `0 > 1`.
fn ranks_text(row: &Collective) -> String {
    const MOST_RUNS: usize = 4;
    if let (true, [sender, receiver]) = (row.is_message, &row.ranks[..]) {
        return format!("{sender} > {receiver}");
    }
    let runs =
        Vec::from_iter(row.ranks.chunk_by(|&a, &b| a.checked_add(1) == Some(b)).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        }));
    let more = if runs.len() > MOST_RUNS { ",…" } else { "" };
    let whole =
        row.group_size.filter(|&size| size > row.ranks.len() as u64).map(|size| format!(" of {size}"));
    if let (true, [device], Some(size @ 2..)) = (row.is_among_devices, &row.ranks[..], row.group_size) {
        return format!("device {device} and {} more", size - 1);
    }
    let noun = if row.is_among_devices { "devices " } else { "" };
    format!("{noun}{}{more}{}", runs[..runs.len().min(MOST_RUNS)].join(","), whole.unwrap_or_default())
}
