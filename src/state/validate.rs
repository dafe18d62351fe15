//! Checks what analyses rely on, so that a snapshot written by anything else cannot make them panic.

use super::strings::range_of;
use super::{EdgeKind, Kind, Nesting, Part, Scope, TIME_LIMIT, TrackKind};
use crate::{Error, Result};

pub fn check(part: &Part) -> Result<()> {
    let Part { groups, tracks, labels, spans, waits, edges, instants, counters, samples, .. } = part;
    let strings = part.strings.len();
    let tables: [(&str, &dyn Fn() -> bool); 12] = [
        ("strings", &|| strings > 0 && divides(&part.strings.end, part.text.len()) && text_is_utf8(part)),
        ("groups", &|| below(&groups.process, part.header.processes.len()) && below(&groups.name, strings)),
        ("tracks", &|| {
            below(&tracks.group, groups.len())
                && [&tracks.name, &tracks.role, &tracks.class].iter().all(|ids| below(ids, strings))
                && below(&tracks.kind, TrackKind::ALL.len())
                && below(&tracks.nesting, Nesting::ALL.len())
                && divides(&tracks.spans_end, spans.len())
        }),
        ("labels", &|| {
            [&labels.name, &labels.raw_name, &labels.domain, &labels.category]
                .iter()
                .all(|ids| below(ids, strings))
                && below(&labels.kind, Kind::ALL.len())
        }),
        ("spans", &|| below(&spans.label, labels.len()) && spans_are_ordered(part)),
        ("waits", &|| {
            below(&waits.span, spans.len())
                && waits.span.is_sorted()
                && waits.rows().all(|wait| {
                    let span = wait.span as usize;
                    [spans.start[span], wait.start, wait.ready, wait.end, spans.end[span]].is_sorted()
                })
        }),
        ("edges", &|| {
            [&edges.from, &edges.to].iter().all(|ids| below(ids, spans.len()))
                && [&edges.leaves, &edges.arrives].iter().all(|times| in_range(times))
                && below(&edges.label, labels.len() + 1)
                && below(&edges.kind, EdgeKind::ALL.len())
        }),
        ("instants", &|| {
            below(&instants.track, tracks.len())
                && below(&instants.label, labels.len())
                && below(&instants.scope, Scope::ALL.len())
                && in_range(&instants.time)
        }),
        ("counters", &|| {
            below(&counters.group, groups.len())
                && [&counters.name, &counters.id, &counters.series].iter().all(|ids| below(ids, strings))
                && below(&samples.counter, counters.len())
                && in_range(&samples.time)
        }),
        ("tasking tables", &|| {
            let Part { launches, events, operations, index_launches, transfers, messages, .. } = part;
            [&launches.span, &transfers.span].iter().all(|ids| below(ids, spans.len()))
                && [&operations.kind, &operations.provenance, &index_launches.task]
                    .iter()
                    .all(|ids| below(ids, strings))
                && [&launches.created, &launches.ready, &events.time, &messages.sent, &messages.received]
                    .iter()
                    .all(|times| in_range(times))
        }),
        ("wave tables", &|| {
            let Part { code, stall_reasons, waves, instructions, states, awaits, source_files, .. } = part;
            [&code.text, &code.source, &stall_reasons.reason, &source_files.path]
                .iter()
                .all(|ids| below(ids, strings))
                && below(&stall_reasons.code, code.len())
                && divides(&waves.instructions_end, instructions.len())
                && divides(&waves.states_end, states.len())
                && [&waves.start, &waves.end, &instructions.time].iter().all(|times| in_range(times))
                && waves.rows().all(|wave| wave.start <= wave.end)
                && instructions.code.iter().map(|code| code.wrapping_add(1)).max().unwrap_or(0) as usize
                    <= code.len()
                && [&awaits.wait, &awaits.access].iter().all(|ids| below(ids, instructions.len()))
        }),
        ("args", &|| divides(&part.arg_blocks.end, part.arg_data.len()) && part.arg_blocks.last.is_sorted()),
    ];
    match tables.iter().find(|(_, is_sound)| !is_sound()) {
        Some((table, _)) => Err(Error::new(format!("the snapshot's {table} are inconsistent"))),
        None => Ok(()),
    }
}

fn below<T: Copy + Ord + Into<u64>>(ids: &[T], limit: usize) -> bool {
    ids.iter().copied().max().is_none_or(|largest| largest.into() < limit as u64)
}

/// Whether `ends` cuts `total` items into consecutive runs.
fn divides<T: Copy + Ord + Into<u64>>(ends: &[T], total: usize) -> bool {
    ends.is_sorted() && ends.last().map_or(0, |&end| end.into()) == total as u64
}

fn in_range(times: &[i64]) -> bool {
    times.iter().fold(true, |all, time| all & (time.unsigned_abs() < TIME_LIMIT as u64))
}

fn text_is_utf8(part: &Part) -> bool {
    let Ok(text) = std::str::from_utf8(&part.text.bytes) else { return false };
    (0..part.strings.len() as u32).all(|id| text.is_char_boundary(range_of(&part.strings.end, id).end))
}

fn spans_are_ordered(part: &Part) -> bool {
    let spans = &part.spans;
    (0..part.tracks.len()).map(|track| part.tracks.spans(track)).all(|range| {
        let starts = &spans.start[range.clone()];
        let ends = &spans.end[range.clone()];
        let rows = starts.iter().zip(ends).zip(&spans.parent_distance[range.clone()]).zip(&spans.lane[range]);
        let mut earliest = -TIME_LIMIT + 1;
        rows.enumerate().fold(true, |sound, (index, (((&start, &end), &distance), &lane))| {
            let in_order =
                (std::mem::replace(&mut earliest, start) <= start) & (start <= end) & (end < TIME_LIMIT);
            sound & in_order & (distance as usize <= index) & (lane as usize <= index)
        })
    })
}
