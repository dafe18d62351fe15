//! Checks what analyses rely on, so that a snapshot written by anything else cannot make them panic.

use rayon::prelude::*;

use super::ids::{Id, TrackId};
use super::maybe::{Maybe, Nullable};
use super::part::Part;
use super::tables::TIME_LIMIT;
use crate::{Error, Result};

type Check = fn(&Part) -> bool;

/// Each may rely on those before it.
const CHECKS: [(&str, Check); 13] = [
    ("strings", strings),
    ("groups", groups),
    ("tracks", tracks),
    ("labels", labels),
    ("spans", spans),
    ("waits", waits),
    ("edges", edges),
    ("endpoints", facts),
    ("instants", instants),
    ("counters", counters),
    ("tasking tables", tasking),
    ("wave tables", thread_trace),
    ("args", args),
];

pub fn check(part: &Part) -> Result<()> {
    match CHECKS.iter().find(|(_, is_sound)| !is_sound(part)) {
        Some((tables, _)) => Err(Error::new(format!("the snapshot's {tables} are inconsistent"))),
        None => Ok(()),
    }
}

fn strings(part: &Part) -> bool {
    let ends = &part.strings.end;
    let Ok(text) = std::str::from_utf8(&part.text.bytes) else { return false };
    !ends.is_empty()
        && cuts_bytes(ends, text.len())
        && ends.iter().all(|&end| text.is_char_boundary(end as usize))
}

fn groups(Part { groups, header, strings, .. }: &Part) -> bool {
    below(&groups.process, header.processes.len()) && below(&groups.name, strings.len())
}

fn tracks(Part { tracks, groups, strings, spans, .. }: &Part) -> bool {
    below(&tracks.group, groups.len())
        && [&tracks.name, &tracks.role, &tracks.class].iter().all(|ids| below(ids, strings.len()))
        && cuts(&tracks.spans_end, spans.len())
}

fn labels(Part { labels, strings, .. }: &Part) -> bool {
    [&labels.name, &labels.raw_name, &labels.domain, &labels.category, &labels.operator, &labels.program]
        .iter()
        .all(|ids| below(ids, strings.len()))
}

fn spans(Part { spans, tracks, labels, .. }: &Part) -> bool {
    let is_ordered = |track| {
        let range = tracks.spans(track);
        let times = spans.start[range.clone()].iter().zip(&spans.end[range.clone()]);
        let nesting = spans.parent_distance[range.clone()].iter().zip(&spans.lane[range]);
        let mut earliest = -TIME_LIMIT + 1;
        let mut is_sound = true;
        // There are no branches, because this runs over every span of every part that is loaded.
        for (index, ((&start, &end), (&distance, &lane))) in times.zip(nesting).enumerate() {
            is_sound &= (earliest <= start) & (start <= end) & (end < TIME_LIMIT);
            is_sound &= (distance as usize <= index) & (lane as usize <= index);
            earliest = start;
        }
        is_sound
    };
    let are_ordered = || tracks.ids().positions().into_par_iter().map(TrackId::new).all(is_ordered);
    rayon::join(are_ordered, || below(&spans.label, labels.len())) == (true, true)
}

fn waits(Part { waits, spans, strings, .. }: &Part) -> bool {
    below(&waits.span, spans.len())
        && below(&waits.backtrace, strings.len())
        && waits.span.is_sorted()
        && waits.rows().all(|wait| {
            [spans.start[wait.span], wait.start, wait.ready, wait.end, spans.end[wait.span]].is_sorted()
        })
}

fn edges(Part { edges, spans, labels, .. }: &Part) -> bool {
    [&edges.from, &edges.to].iter().all(|ids| below(ids, spans.len()))
        && [&edges.leaves, &edges.arrives].iter().all(|times| in_range(times))
        && below_or_none(&edges.label, labels.len())
}

fn facts(Part { facts, spans, strings, .. }: &Part) -> bool {
    [&facts.correlations.span, &facts.event_waits.span, &facts.endpoints.span]
        .iter()
        .all(|ids| below(ids, spans.len()))
        && [&facts.endpoints.communicator, &facts.endpoints.operation]
            .iter()
            .all(|ids| below(ids, strings.len()))
}

fn instants(Part { instants, tracks, labels, .. }: &Part) -> bool {
    below(&instants.track, tracks.len()) && below(&instants.label, labels.len()) && in_range(&instants.time)
}

fn counters(Part { counters, samples, groups, strings, .. }: &Part) -> bool {
    below(&counters.group, groups.len())
        && [&counters.name, &counters.id, &counters.series].iter().all(|ids| below(ids, strings.len()))
        && below(&samples.counter, counters.len())
        && in_range(&samples.time)
}

fn tasking(Part { tasking, spans, strings, .. }: &Part) -> bool {
    let texts = [&tasking.operations.kind, &tasking.operations.provenance, &tasking.index_launches.task];
    let times = [
        &tasking.launches.created,
        &tasking.launches.ready,
        &tasking.events.time,
        &tasking.messages.sent,
        &tasking.messages.received,
    ];
    [&tasking.launches.span, &tasking.transfers.span].iter().all(|ids| below(ids, spans.len()))
        && texts.iter().all(|ids| below(ids, strings.len()))
        && times.iter().all(|times| in_range(times))
}

fn thread_trace(Part { thread_trace: trace, strings, .. }: &Part) -> bool {
    let texts: [&[_]; 4] =
        [&trace.code.text, &trace.code.source, &trace.stall_reasons.reason, &trace.source_files.path];
    let times: [&[_]; 3] = [&trace.waves.start, &trace.waves.end, &trace.instructions.time];
    texts.iter().all(|ids| below(ids, strings.len()))
        && times.iter().all(|times| in_range(times))
        && below(&trace.stall_reasons.code, trace.code.len())
        && below_or_none(&trace.instructions.code, trace.code.len())
        && cuts(&trace.waves.instructions_end, trace.instructions.len())
        && cuts(&trace.waves.states_end, trace.states.len())
        && trace.waves.rows().all(|wave| wave.start <= wave.end)
        && [&trace.awaits.wait, &trace.awaits.access].iter().all(|ids| below(ids, trace.instructions.len()))
}

fn args(part: &Part) -> bool {
    cuts_bytes(&part.arg_blocks.end, part.arg_data.len()) && part.arg_blocks.last.is_sorted()
}

fn below<I: Id>(ids: &[I], count: usize) -> bool {
    ids.iter().copied().max().is_none_or(|largest| largest.position() < count)
}

fn below_or_none<I: Id + Nullable>(ids: &[Maybe<I>], count: usize) -> bool {
    ids.iter().fold(true, |all, id| all & id.get().is_none_or(|id| id.position() < count))
}

/// Whether `ends` cuts `total` rows into consecutive runs.
fn cuts<I: Id>(ends: &[I], total: usize) -> bool {
    ends.is_sorted() && ends.last().map_or(0, |end| end.position()) == total
}

fn cuts_bytes(ends: &[u64], total: usize) -> bool {
    ends.is_sorted() && ends.last().copied().unwrap_or(0) == total as u64
}

fn in_range(times: &[i64]) -> bool {
    times.iter().fold(true, |all, time| all & (time.unsigned_abs() < TIME_LIMIT as u64))
}
