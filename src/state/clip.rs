//! Cuts a part down to a window and a set of ranks, leaving it as if only that had been recorded.

use std::cmp::Reverse;

use super::part::{Edge, Edges, Instants, Sample, Samples, Wait, Waits};
use super::{Kind, Part, Selection, Spans, Window, nest};

const DROPPED: u32 = u32::MAX;

pub fn clip(part: &mut Part, window: Option<Window>, selection: &Selection) {
    let ranks = selection.ranks.as_ref();
    let keeps_process: Vec<bool> = part
        .header
        .processes
        .iter()
        .map(|process| ranks.is_none_or(|ranks| ranks.contains(process.rank)))
        .collect();
    if window.is_none() && selection.shortest_call == 0 && keeps_process.iter().all(|&kept| kept) {
        return;
    }
    let is_windowed = window.is_some();
    let window = window.map_or(Window { from: i64::MIN, to: i64::MAX }, |window| Window {
        from: part.local_time(window.from),
        to: part.local_time(window.to),
    });
    let keeps_group: Vec<bool> =
        part.groups.process.iter().map(|&process| keeps_process[process as usize]).collect();
    let unclipped = part.spans.clone();
    let row_of = clip_spans(part, window, &keeps_group, selection.shortest_call);
    clip_dependencies(part, window, &unclipped, &row_of);
    clip_marks(part, window, &keeps_group);
    if is_windowed && !part.waves.is_empty() {
        part.clip_waves(window);
    }
    drop_processes(part, &keeps_process, &keeps_group);
}

/// Returns each old span's new row.
fn clip_spans(part: &mut Part, window: Window, keeps_group: &[bool], shortest_call: i64) -> Vec<u32> {
    let old = &part.spans;
    let is_short_call = |span| {
        old.duration(span) < shortest_call && matches!(part.kind_of(span), Kind::Mapper | Kind::Runtime)
    };
    let mut kept = Vec::new();
    let mut spans_end = Vec::new();
    for track in 0..part.tracks.len() {
        if keeps_group[part.tracks.group[track] as usize] {
            let first = kept.len();
            let inside =
                part.tracks.spans(track).filter(|&span| window.touches(old.start[span], old.end[span]));
            kept.extend(inside.filter(|&span| !is_short_call(span)).map(|span| span as u32));
            // Spans that now start together must come longest first.
            let cut = kept[first..].partition_point(|&span| old.start[span as usize] <= window.from);
            kept[first..first + cut].sort_by_key(|&span| Reverse(window.clamp(old.end[span as usize])));
        }
        spans_end.push(kept.len() as u32);
    }
    let mut row_of = vec![DROPPED; old.len()];
    for (row, &span) in kept.iter().enumerate() {
        row_of[span as usize] = row as u32;
    }
    let mut spans = old.gather(&kept);
    spans.start = spans.start.iter().map(|&start| window.clamp(start)).collect();
    spans.end = spans.end.iter().map(|&end| window.clamp(end)).collect();
    let distance = |(row, &span): (usize, &u32)| {
        (row as u32).checked_sub(heir(old, &row_of, old.parent(span as usize)?)?)
    };
    spans.parent_distance = kept.iter().enumerate().map(|span| distance(span).unwrap_or(0)).collect();
    part.tracks.spans_end = spans_end.into();
    nest::nest(&part.tracks, &mut spans);
    part.spans = spans;
    row_of
}

/// The new row of a span, or if it was dropped, of its nearest ancestor that was not.
fn heir(old: &Spans, row_of: &[u32], span: usize) -> Option<u32> {
    old.lineage(span).map(|span| row_of[span]).find(|&row| row != DROPPED)
}

fn clip_dependencies(part: &mut Part, window: Window, old: &Spans, row_of: &[u32]) {
    let row = |span: u32| Some(row_of[span as usize]).filter(|&row| row != DROPPED);
    let clip_wait = |wait: Wait| {
        let span = heir(old, row_of, wait.span as usize).filter(|_| window.touches(wait.start, wait.end))?;
        let within_span =
            |time: i64| time.clamp(part.spans.start[span as usize], part.spans.end[span as usize]);
        let [start, ready, end] = [wait.start, wait.ready, wait.end].map(within_span);
        Some(Wait { span, start, ready, end, ..wait })
    };
    let mut waits: Vec<Wait> = part.waits.rows().filter_map(clip_wait).collect();
    waits.sort_by_key(|wait| (wait.span, wait.start));
    part.waits = Waits::from_rows(&waits);

    let clip_edge = |edge: Edge| {
        let leaves = window.clamp(edge.leaves);
        let arrives = window.clamp(edge.arrives);
        Some(Edge { from: row(edge.from)?, to: row(edge.to)?, leaves, arrives, ..edge })
    };
    part.edges = Edges::from_rows(&part.edges.rows().filter_map(clip_edge).collect::<Vec<_>>());

    let of_kept =
        |spans: &[u32]| kept_rows(&spans.iter().map(|&span| row(span).is_some()).collect::<Vec<_>>());
    part.launches = part.launches.gather(&of_kept(&part.launches.span));
    part.transfers = part.transfers.gather(&of_kept(&part.transfers.span));
    for spans in [&mut part.launches.span, &mut part.transfers.span] {
        *spans = spans.iter().map(|&span| row_of[span as usize]).collect();
    }
}

fn clip_marks(part: &mut Part, window: Window, keeps_group: &[bool]) {
    let instants = part.instants.rows().filter(|instant| {
        keeps_group[part.tracks.group[instant.track as usize] as usize]
            && window.touches(instant.time, instant.time)
    });
    part.instants = Instants::from_rows(&instants.collect::<Vec<_>>());

    let mut samples: Vec<Sample> = Vec::new();
    for sample in part.samples.rows() {
        if keeps_group[part.counters.group[sample.counter as usize] as usize] && sample.time < window.to {
            // The last level before the window still holds at its start. An amount does not.
            if part.counters.is_amount[sample.counter as usize] != 0 {
                if sample.time < window.from {
                    continue;
                }
            } else if sample.time <= window.from {
                samples.pop_if(|earlier| earlier.counter == sample.counter);
            }
            samples.push(Sample { time: window.clamp(sample.time), ..sample });
        }
    }
    part.samples = Samples::from_rows(&samples);
}

/// Removes the deselected processes, whose groups, tracks and counters are empty by now.
fn drop_processes(part: &mut Part, keeps_process: &[bool], keeps_group: &[bool]) {
    let in_kept_group =
        |groups: &[u32]| groups.iter().map(|&group| keeps_group[group as usize]).collect::<Vec<_>>();
    let keeps_track = in_kept_group(&part.tracks.group);
    let keeps_counter = in_kept_group(&part.counters.group);
    let mut flags = keeps_process.iter();
    part.header.processes.retain(|_| flags.next() == Some(&true));
    part.groups = part.groups.gather(&kept_rows(keeps_group));
    part.tracks = part.tracks.gather(&kept_rows(&keeps_track));
    part.counters = part.counters.gather(&kept_rows(&keeps_counter));
    for (ids, keeps) in [
        (&mut part.groups.process, keeps_process),
        (&mut part.tracks.group, keeps_group),
        (&mut part.counters.group, keeps_group),
        (&mut part.instants.track, &keeps_track),
        (&mut part.samples.counter, &keeps_counter),
    ] {
        let kept = kept_rows(keeps);
        *ids = ids.iter().map(|id| kept.partition_point(|row| row < id) as u32).collect();
    }
}

fn kept_rows(keeps: &[bool]) -> Vec<u32> {
    (0..keeps.len() as u32).filter(|&row| keeps[row as usize]).collect()
}
