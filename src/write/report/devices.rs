//! The sections of a summary that are about GPUs.

use crate::analysis::devices::{Device, Idle, Stream};
use crate::units::{bytes, counted, duration, percent};
use crate::write::print::{Block, Cell, Grid, Heading, Tone};

/// Blank where there is none of it, so that a column without any is not drawn.
fn time(nanos: i64) -> Cell {
    if nanos == 0 { Cell::default() } else { duration(nanos).into() }
}

fn rank(rank: u32, devices: &[Device]) -> Cell {
    if devices.iter().all(|device| device.rank == rank) { Cell::default() } else { rank.to_string().into() }
}

/// The first `top` GPUs. The idle time of their busiest streams follows each one's own.
pub fn blocks(devices: &[Device], streams: &[Stream], top: usize) -> Vec<Block> {
    const MOST_STREAMS: usize = 3;
    if devices.is_empty() {
        return Vec::new();
    }
    let shown = &devices[..top.min(devices.len())];
    let mut idle_rows = Vec::new();
    for device in shown {
        idle_rows.push(idle_cells(
            rank(device.rank, devices),
            device.idle_ns,
            device.idle,
            device.name.as_str().into(),
        ));
        let mut own: Vec<&Stream> = streams
            .iter()
            .filter(|stream| (stream.rank, &stream.device) == (device.rank, &device.name))
            .collect();
        own.sort_by_key(|stream| -stream.busy_ns);
        for stream in
            own.iter().take(if own.len() > 1 { MOST_STREAMS } else { 0 }).filter(|stream| stream.idle_ns > 0)
        {
            idle_rows.push(idle_cells(
                Cell::default(),
                stream.idle_ns,
                stream.idle,
                Cell::toned(format!("  {}", stream.name), Tone::Faint),
            ));
        }
    }
    let numbers = ["Rank", "Idle", "Host late", "Other stream", "Other"].map(Heading::number);
    let idle =
        Grid { headings: numbers.into_iter().chain([Heading::text("Where")]).collect(), rows: idle_rows };
    let mut blocks = vec![Block::Title("GPU time".into()), Block::Grid(use_grid(shown, devices))];
    blocks
        .extend([Block::Title("GPU idle time, by cause, from first work to last".into()), Block::Grid(idle)]);
    if shown.len() < devices.len() {
        blocks.push(Block::Line(format!(
            "{} not shown; --by device --top all shows all.",
            counted((devices.len() - shown.len()) as u64, "more GPU")
        )));
    }
    blocks
}

fn use_grid(shown: &[Device], devices: &[Device]) -> Grid {
    let headings = vec![
        Heading::number("Rank"),
        Heading::number("Busy"),
        Heading::number("Of").optional(1),
        Heading::number("Use"),
        Heading::number("Compute"),
        Heading::number("Comm"),
        Heading::number("Comm hidden"),
        Heading::number("Copies").optional(1),
        Heading::number("Copied").optional(3),
        Heading::number("Bandwidth").optional(2),
        Heading::text("GPU"),
    ];
    let cells = |device: &Device| {
        let copied = Some(device.copy_bytes)
            .filter(|&size| size > 0)
            .map(|size| bytes(size.try_into().unwrap_or(u64::MAX)));
        vec![
            rank(device.rank, devices),
            duration(device.busy_ns).into(),
            duration(device.window_ns).into(),
            device
                .busy_share
                .map_or("unknown".into(), |_| percent(device.busy_ns.into(), device.window_ns.into()))
                .into(),
            time(device.compute_ns),
            time(device.communication_ns),
            device.overlap.map(|share| format!("{:.2}%", 100.0 * share)).unwrap_or_default().into(),
            time(device.copy_ns),
            copied.unwrap_or_default().into(),
            device.copy_bytes_per_second.map(|rate| bytes(rate) + "/s").unwrap_or_default().into(),
            device.name.as_str().into(),
        ]
    };
    Grid { headings, rows: shown.iter().map(cells).collect() }
}

fn idle_cells(rank: Cell, total: i64, idle: Idle, place: Cell) -> Vec<Cell> {
    vec![
        rank,
        duration(total).into(),
        time(idle.host_late_ns),
        time(idle.other_stream_ns),
        time(idle.other_ns),
        place,
    ]
}
