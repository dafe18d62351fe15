//! Turns what a [`Builder`] collected into a [`Part`]: sorts, renumbers, nests and binds edges.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::builder::{Anchor, Builder, NewEdge, NewSpan, Resource, SpanId};
use super::column::{Cell, Column};
use super::notes::NoteKind;
use super::part::{Counters, Edge, Edges, Groups, Instants, Labels, Samples, Spans, Tracks, Waits};
use super::{Nesting, Part, flag, nest};
use crate::{Error, Result};

const OVERLAP: NoteKind = NoteKind::detail(
    "overlapping-span",
    "spans overlap partly on one thread; each instant counts for the one that started last",
);
const UNBOUND_FLOW: NoteKind =
    NoteKind::detail("unbound-flow", "flows with an end outside any span were left out");

const NOT_UTF8: NoteKind = NoteKind::notice(
    "not-utf8",
    "names are not valid UTF-8, so they have \u{fffd} for what could not be read; save the file as UTF-8",
);

impl Builder {
    /// Also returns the row of each span.
    pub fn finish(mut self) -> Result<(Part, Vec<u32>)> {
        if self.spans.len() >= SpanId::MAX as usize {
            return Err(Error::new("more than 4 billion spans in one file"));
        }
        self.sort_processes();
        let (group_order, group_of) = sorted_by(self.groups.len(), |group| {
            let (group, order) = self.groups[group];
            (group.process, order)
        });
        let (track_order, track_of) = sorted_by(self.tracks.len(), |track| {
            let track = &self.tracks[track];
            (group_of[track.group as usize], track.order, track.id)
        });
        let (mut spans, span_of, spans_end) = sort_spans(std::mem::take(&mut self.spans), &track_of);
        let track = |&track: &u32| &self.tracks[track as usize];
        fn resource<T: Cell>(builder: &Builder, track_of: &[u32], field: fn(&Resource) -> T) -> Column<T> {
            scatter(
                &builder
                    .resources
                    .iter()
                    .map(|(track, resource)| (*track, field(resource)))
                    .collect::<Vec<_>>(),
                track_of,
            )
        }
        let tracks = Tracks {
            class: resource(&self, &track_of, |resource| resource.class),
            capacity: resource(&self, &track_of, |resource| resource.capacity),
            peer: resource(&self, &track_of, |resource| resource.peer),
            home: resource(&self, &track_of, |resource| resource.home),
            peer_home: resource(&self, &track_of, |resource| resource.peer_home),
            group: track_order.iter().map(track).map(|track| group_of[track.group as usize]).collect(),
            name: track_order.iter().map(track).map(|track| track.name).collect(),
            role: track_order.iter().map(track).map(|track| track.role).collect(),
            id: track_order.iter().map(track).map(|track| track.id).collect(),
            kind: track_order.iter().map(track).map(|track| track.kind as u8).collect(),
            nesting: track_order.iter().map(track).map(|track| track.nesting as u8).collect(),
            spans_end: spans_end.into(),
        };

        spans.end_args = scatter(&self.end_args, &span_of);
        spans.bytes = scatter(&self.bytes, &span_of);
        spans.parent_distance = explicit_parents(&self.parents, &span_of, &tracks);
        nest::nest(&tracks, &mut spans);
        let overlapping = spans.flags.iter().filter(|&&flags| flags & flag::OVERLAPPING != 0).count();
        self.notes.add_many(&OVERLAP, overlapping as u64, String::new);

        let binder = Binder { tracks: &tracks, spans: &spans, track_of: &track_of, span_of: &span_of };
        let edges: Vec<Edge> = self
            .edges
            .par_iter()
            .filter_map(|&NewEdge { kind, from, to, label, args, is_inferred }| {
                let (from, leaves) = binder.bind(from)?;
                let (to, arrives) = binder.bind(to)?;
                Some(Edge {
                    from,
                    to,
                    leaves,
                    arrives,
                    kind: kind as u8,
                    label: label.map_or(0, |label| label + 1),
                    args,
                    inferred: is_inferred.into(),
                })
            })
            .collect();
        self.notes.add_many(&UNBOUND_FLOW, (self.edges.len() - edges.len()) as u64, String::new);
        self.edges = Vec::new();

        for wait in &mut self.waits {
            wait.span = span_of[wait.span as usize];
            let span_end = spans.end[wait.span as usize];
            wait.start = wait.start.clamp(spans.start[wait.span as usize], span_end);
            wait.end = wait.end.clamp(wait.start, span_end);
            wait.ready = wait.ready.clamp(wait.start, wait.end);
        }
        self.waits.par_sort_by_key(|wait| (wait.span, wait.start));
        self.instants.iter_mut().for_each(|instant| instant.track = track_of[instant.track as usize]);
        self.instants.par_sort_by_key(|instant| (instant.track, instant.time));
        self.counters.iter_mut().for_each(|counter| counter.group = group_of[counter.group as usize]);
        self.samples.par_sort_by_key(|sample| (sample.counter, sample.time));

        let groups: Vec<_> = group_order.iter().map(|&group| self.groups[group as usize].0).collect();
        for name in self.strings.containing(char::REPLACEMENT_CHARACTER) {
            self.notes.add(&NOT_UTF8, || format!("`{name:.60}`"));
        }
        let (strings, text) = self.strings.finish();
        let (arg_blocks, arg_data) = self.args.finish();
        self.header.notes = self.notes.into_vec();
        let part = Part {
            header: self.header,
            strings,
            text,
            groups: Groups::from_rows(&groups),
            tracks,
            labels: Labels::from_rows(&self.labels),
            spans,
            waits: Waits::from_rows(&self.waits),
            edges: Edges::from_rows(&edges),
            instants: Instants::from_rows(&self.instants),
            counters: Counters::from_rows(&self.counters),
            samples: Samples::from_rows(&self.samples),
            arg_blocks,
            arg_data,
            ..self.tasking.finish(&span_of)
        };
        Ok((part, span_of))
    }

    /// Ranks that were not recorded follow this order.
    fn sort_processes(&mut self) {
        let processes = &self.header.processes;
        let key = |process: usize| (processes[process].rank, processes[process].pid.unwrap_or(i64::MAX));
        let (order, position_of) = sorted_by(processes.len(), key);
        self.header.processes = order.iter().map(|&process| processes[process as usize].clone()).collect();
        self.groups.iter_mut().for_each(|(group, _)| group.process = position_of[group.process as usize]);
    }
}

/// Sorts `0..len` stably. Returns the order, and each item's position in it.
fn sorted_by<K: Ord>(len: usize, key: impl Fn(usize) -> K) -> (Vec<u32>, Vec<u32>) {
    let mut order: Vec<u32> = (0..len as u32).collect();
    order.sort_by_key(|&item| key(item as usize));
    let positions = invert(&order);
    (order, positions)
}

fn invert(order: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; order.len()];
    for (position, &item) in order.iter().enumerate() {
        positions[item as usize] = position as u32;
    }
    positions
}

/// Returns the spans in track order, each new span's row, and where each track's rows end.
fn sort_spans(new: Vec<NewSpan>, track_of: &[u32]) -> (Spans, Vec<u32>, Vec<u32>) {
    let mut next_row = vec![0u32; track_of.len()];
    for span in &new {
        next_row[track_of[span.track as usize] as usize] += 1;
    }
    next_row.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut order = vec![0u32; new.len()];
    for (id, span) in new.iter().enumerate() {
        let row = &mut next_row[track_of[span.track as usize] as usize];
        order[*row as usize] = id as u32;
        *row += 1;
    }
    let spans_end = next_row;
    sort_tracks(&mut order, &spans_end, 0, &new);

    let span_of = invert(&order);
    drop(order);
    (into_columns(new, &span_of), span_of, spans_end)
}

/// Rows are given back as the columns fill, so that a large file never needs room for both.
fn into_columns(mut new: Vec<NewSpan>, span_of: &[u32]) -> Spans {
    const ROWS_AT_ONCE: usize = 1 << 20;
    let count = new.len();
    let mut start = vec![0; count];
    let mut end = vec![0; count];
    let mut label = vec![0; count];
    let mut args = vec![0; count];
    let mut flags = vec![0; count];
    while !new.is_empty() {
        let first = new.len().saturating_sub(ROWS_AT_ONCE);
        let placed = || new[first..].iter().zip(span_of[first..].iter().map(|&row| row as usize));
        rayon::join(
            || placed().for_each(|(span, row)| (start[row], label[row]) = (span.start, span.label)),
            || {
                placed().for_each(|(span, row)| {
                    (end[row], args[row], flags[row]) = (span.end, span.args, span.flags)
                })
            },
        );
        new.truncate(first);
        new.shrink_to_fit();
    }
    Spans {
        start: start.into(),
        end: end.into(),
        label: label.into(),
        args: args.into(),
        flags: flags.into(),
        ..Spans::zeros(count)
    }
}

/// Sorts each track's run of `order`, which begins at row `first_row`.
fn sort_tracks(order: &mut [u32], spans_end: &[u32], first_row: u32, new: &[NewSpan]) {
    const WORTH_A_TASK: usize = 1 << 14;
    if spans_end.len() > 1 && order.len() > WORTH_A_TASK {
        let (left_ends, right_ends) = spans_end.split_at(spans_end.len() / 2);
        let middle = left_ends[left_ends.len() - 1];
        let (left, right) = order.split_at_mut((middle - first_row) as usize);
        rayon::join(
            || sort_tracks(left, left_ends, first_row, new),
            || sort_tracks(right, right_ends, middle, new),
        );
        return;
    }
    let mut start = 0;
    for end in spans_end.iter().map(|&end| (end - first_row) as usize) {
        sort_nearly_sorted(&mut order[start..end], |id| {
            (new[id as usize].start, Reverse(new[id as usize].end))
        });
        start = end;
    }
}

/// A stable sort. Producers write spans as they start or as they end, so most are within a few places
/// of their own, which insertion handles in linear time. Other orders exhaust its budget and fall back.
fn sort_nearly_sorted<K: Ord>(items: &mut [u32], key: impl Fn(u32) -> K + Sync) {
    const MOVES_PER_ITEM: usize = 8;
    let mut moves = 0;
    for next in 1..items.len() {
        let item = items[next];
        let mut at = next;
        let item_key = key(item);
        while at > 0 && key(items[at - 1]) > item_key {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
        moves += next - at;
        if moves > MOVES_PER_ITEM * (next + 64) {
            return items.par_sort_by_key(|&item| key(item));
        }
    }
}

/// A column from the few rows that have a value.
fn scatter<T: Cell>(values: &[(SpanId, T)], span_of: &[u32]) -> Column<T> {
    if values.is_empty() {
        return Column::zeros(span_of.len());
    }
    let mut cells = bytemuck::zeroed_vec(span_of.len());
    for &(span, value) in values {
        cells[span_of[span as usize] as usize] = value;
    }
    cells.into()
}

/// A parent must come first on the same track; one that does not cannot contain its child.
fn explicit_parents(pairs: &[(SpanId, SpanId)], span_of: &[u32], tracks: &Tracks) -> Column<u32> {
    let distances = pairs.iter().filter_map(|&(child, parent)| {
        let row = span_of[child as usize];
        let parent_row = span_of[parent as usize];
        let same_track = tracks.spans(tracks.containing(row as usize)).contains(&(parent_row as usize));
        (same_track && parent_row < row).then(|| (child, row - parent_row))
    });
    scatter(&distances.collect::<Vec<_>>(), span_of)
}

struct Binder<'a> {
    tracks: &'a Tracks,
    spans: &'a Spans,
    track_of: &'a [u32],
    span_of: &'a [u32],
}

impl Binder<'_> {
    /// The row and the time that an anchor stands for.
    fn bind(&self, anchor: Anchor) -> Option<(u32, i64)> {
        let spans = self.spans;
        let row_of = |span: SpanId| self.span_of[span as usize] as usize;
        let (row, time) = match anchor {
            Anchor::StartOf(span) => (row_of(span), spans.start[row_of(span)]),
            Anchor::At(span, time) => (row_of(span), time),
            Anchor::Enclosing(track, time) => {
                (self.enclosing(self.track_of[track as usize] as usize, time)?, time)
            }
            Anchor::Next(track, time) => {
                let range = self.tracks.spans(self.track_of[track as usize] as usize);
                let row = range.start + spans.start[range.clone()].partition_point(|&start| start < time);
                (row, *spans.start[..range.end].get(row)?)
            }
        };
        Some((row as u32, time))
    }

    fn enclosing(&self, track: usize, time: i64) -> Option<usize> {
        /// Concurrent tracks have no chain of parents to follow, so a few earlier spans are tried.
        const LOOK_BACK: usize = 64;
        let spans = self.spans;
        let range = self.tracks.spans(track);
        let started = range.start..range.start + spans.start[range].partition_point(|&start| start <= time);
        let encloses = |&span: &usize| spans.end[span] >= time;
        match self.tracks.nesting_of(track) {
            Nesting::Stack => spans.lineage(started.last()?).find(encloses),
            Nesting::Concurrent => started.rev().take(LOOK_BACK).find(encloses),
        }
    }
}
