//! Moves the clocks of a part's processes or tracks.

use super::column::Column;
use super::ids::{Id, IdVec, ProcessId, SpanId, TrackId};
use super::part::Part;
use super::tables::TIME_LIMIT;

/// Only a file that was joined from several has processes on different clocks, and only its times have to be rewritten.
pub fn shift(part: &mut Part, shift_of_rank: impl Fn(u32) -> i64) {
    let shifts: IdVec<ProcessId, i64> =
        part.header.processes.iter().map(|process| process.rank.map_or(0, &shift_of_rank)).collect();
    let common = shifts.first().copied().unwrap_or(0);
    part.offset = part.offset.saturating_add(common);
    if shifts.iter().all(|&shift| shift == common) {
        return;
    }
    let old = part.clone();
    let of_process = |process: ProcessId| shifts[process].saturating_sub(common);
    move_spans(part, |track, _| of_process(old.process_id(track)));
    move_times(&mut part.samples.time, |sample, _| {
        of_process(old.groups.process[old.counters.group[old.samples.counter[sample]]])
    });
}

/// Corrects the clock of some tracks against that of the others. `shift_of` is told the time, and must keep times in order.
pub fn shift_tracks(part: &mut Part, shift_of: impl Fn(TrackId, i64) -> i64) {
    move_spans(part, shift_of);
    part.update_extent();
}

fn move_spans(part: &mut Part, of_track: impl Fn(TrackId, i64) -> i64) {
    let old = part.clone();
    let of_span = |span: SpanId, time| of_track(old.tracks.containing(span), time);
    move_times(&mut part.spans.start, of_span);
    move_times(&mut part.spans.end, of_span);
    for times in [&mut part.waits.start, &mut part.waits.ready, &mut part.waits.end] {
        move_times(times, |wait, time| of_span(old.waits.span[wait], time));
    }
    move_times(&mut part.edges.leaves, |edge, time| of_span(old.edges.from[edge], time));
    move_times(&mut part.edges.arrives, |edge, time| of_span(old.edges.to[edge], time));
    move_times(&mut part.instants.time, |instant, time| of_track(old.instants.track[instant], time));
}

fn move_times<I: Id>(times: &mut Column<I, i64>, shift_of: impl Fn(I, i64) -> i64) {
    let moved = |(row, &time): (usize, &i64)| {
        time.saturating_add(shift_of(I::at(row), time)).clamp(1 - TIME_LIMIT, TIME_LIMIT - 1)
    };
    *times = times.iter().enumerate().map(moved).collect();
}
