//! Turns what a [`Builder`] collected into a [`Part`]: sorts, renumbers, nests and binds edges.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::builder::{Anchor, Builder, NewEdge, NewSpan, Resource};
use super::column::{Cell, Column};
use super::endpoints::{Correlations, Endpoints, EventWaits, Facts};
use super::ids::{GroupId, Id, IdRange, IdVec, ProcessId, SpanId, TrackId};
use super::kinds::{Flags, Nesting};
use super::nest;
use super::notes::NoteKind;
use super::part::Part;
use super::tables::{Counters, Edge, Edges, Groups, Instants, Labels, Samples, Spans, Tracks, Waits};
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

/// The ids that things have in the part, by those that they had in the builder.
type NewIds<I> = IdVec<I, I>;

impl Builder {
    pub fn finish(mut self) -> Result<Part> {
        if self.spans.len() >= u32::MAX as usize {
            return Err(Error::new("more than 4 billion spans in one file"));
        }
        self.sort_processes();
        let (group_order, group_of) = sorted_by(self.groups.ids(), |group: GroupId| {
            (self.groups[group].row.process, self.groups[group].order)
        });
        let (track_order, track_of) = sorted_by(self.tracks.ids(), |track: TrackId| {
            let track = &self.tracks[track];
            (group_of[track.group], track.order, track.id)
        });
        let (mut spans, span_of, spans_end) = sort_spans(std::mem::take(&mut self.spans), &track_of);
        let tracks = self.tracks_table(&track_order, &track_of, &group_of, spans_end);

        spans.end_args = scatter(self.end_args.iter().copied(), &span_of);
        spans.bytes = scatter(self.bytes.iter().copied(), &span_of);
        spans.parent_distance = explicit_parents(&self.parents, &span_of, &tracks);
        let (correlations, tasking) =
            (std::mem::take(&mut self.correlations), std::mem::take(&mut self.tasking));
        let other_tables = || {
            let mut facts = Facts {
                correlations: Correlations::from_rows(&correlations),
                event_waits: EventWaits::from_rows(&self.event_waits),
                endpoints: Endpoints::from_rows(&self.endpoints),
            };
            drop(correlations);
            facts.renumber(|span| Some(span_of[span]));
            (facts, tasking.finish(&span_of))
        };
        let ((), (facts, tasking)) = rayon::join(|| nest::nest(&tracks, &mut spans), other_tables);
        let overlapping = spans.flags.iter().filter(|flags| flags.has(Flags::OVERLAPPING)).count();
        self.notes.add_many(&OVERLAP, overlapping as u64, String::new);

        let edges = self.bind_edges(&Binder {
            tracks: &tracks,
            spans: &spans,
            track_of: &track_of,
            span_of: &span_of,
        });

        for wait in &mut self.waits {
            wait.span = span_of[wait.span];
            let span_end = spans.end[wait.span];
            wait.start = wait.start.clamp(spans.start[wait.span], span_end);
            wait.end = wait.end.clamp(wait.start, span_end);
            wait.ready = wait.ready.clamp(wait.start, wait.end);
        }
        self.waits.par_sort_by_key(|wait| (wait.span, wait.start));
        for instant in &mut self.instants {
            instant.track = track_of[instant.track];
        }
        self.instants.par_sort_by_key(|instant| (instant.track, instant.time));
        for counter in self.counters.iter_mut() {
            counter.group = group_of[counter.group];
        }
        self.samples.par_sort_by_key(|sample| (sample.counter, sample.time));

        for name in self.strings.containing(char::REPLACEMENT_CHARACTER) {
            self.notes.add(&NOT_UTF8, || format!("`{name:.60}`"));
        }
        let groups: Vec<_> = group_order.iter().map(|&group| self.groups[group].row).collect();
        let (strings, text) = self.strings.finish();
        let (arg_blocks, arg_data) = self.args.finish();
        self.header.notes = self.notes.into_vec();
        self.header.has_endpoints = true;
        let mut part = Part {
            header: self.header,
            strings,
            text,
            groups: Groups::from_rows(&groups),
            tracks,
            labels: Labels::from_rows(&self.labels),
            spans,
            waits: Waits::from_rows(&self.waits),
            edges,
            instants: Instants::from_rows(&self.instants),
            counters: Counters::from_rows(&self.counters),
            samples: Samples::from_rows(&self.samples),
            arg_blocks,
            arg_data,
            facts,
            tasking,
            ..Part::default()
        };
        describe_in_header(&mut part);
        Ok(part)
    }

    /// Ranks that were not recorded follow this order.
    fn sort_processes(&mut self) {
        let processes = &self.header.processes;
        let key = |process: ProcessId| (processes[process].rank, processes[process].pid.unwrap_or(i64::MAX));
        let (order, process_of) = sorted_by(processes.ids(), key);
        self.header.processes = order.iter().map(|&process| processes[process].clone()).collect();
        for group in self.groups.iter_mut() {
            group.row.process = process_of[group.row.process];
        }
    }

    fn tracks_table(
        &self,
        order: &[TrackId],
        track_of: &NewIds<TrackId>,
        group_of: &NewIds<GroupId>,
        spans_end: Vec<SpanId>,
    ) -> Tracks {
        fn resource<T: Cell>(
            builder: &Builder,
            track_of: &NewIds<TrackId>,
            field: fn(&Resource) -> T,
        ) -> Column<TrackId, T> {
            scatter(builder.resources.iter().map(|(track, resource)| (*track, field(resource))), track_of)
        }
        let tracks = || order.iter().map(|&track| &self.tracks[track]);
        Tracks {
            group: tracks().map(|track| group_of[track.group]).collect(),
            name: tracks().map(|track| track.name).collect(),
            role: tracks().map(|track| track.role).collect(),
            id: tracks().map(|track| track.id).collect(),
            kind: tracks().map(|track| track.kind).collect(),
            nesting: tracks().map(|track| track.nesting).collect(),
            class: resource(self, track_of, |resource| resource.class),
            capacity: resource(self, track_of, |resource| resource.capacity),
            peer: resource(self, track_of, |resource| resource.peer),
            home: resource(self, track_of, |resource| resource.home),
            peer_home: resource(self, track_of, |resource| resource.peer_home),
            traffic: resource(self, track_of, |resource| resource.traffic),
            spans_end: spans_end.into(),
        }
    }

    fn bind_edges(&mut self, binder: &Binder) -> Edges {
        let bind = |&NewEdge { kind, from, to, label, args, is_inferred }: &NewEdge| {
            let (from, leaves) = binder.bind(from)?;
            let (to, arrives) = binder.bind(to)?;
            Some(Edge {
                from,
                to,
                leaves,
                arrives,
                kind,
                label,
                args,
                inferred: is_inferred,
                is_linked: false,
            })
        };
        let drawn = std::mem::take(&mut self.edges);
        let bound: Vec<Edge> = drawn.par_iter().filter_map(bind).collect();
        self.notes.add_many(&UNBOUND_FLOW, (drawn.len() - bound.len()) as u64, String::new);
        Edges::from_rows(&bound)
    }
}

/// Linking places parts by their headers alone.
fn describe_in_header(part: &mut Part) {
    part.update_extent();
    part.header.has_device_members = part.facts.endpoints.device.iter().any(|device| device.is_some());
    let mut reaches_out = IdVec::<ProcessId, bool>::zeroed(part.header.processes.len());
    for group in part.groups.rows().filter(|group| group.device.is_some()) {
        reaches_out[group.process] = true;
    }
    for &span in part.facts.endpoints.span.iter() {
        reaches_out[part.process_id(part.tracks.containing(span))] = true;
    }
    for (process, reaches_out) in part.header.processes.iter_mut().zip(reaches_out) {
        process.keeps_to_itself = !reaches_out;
    }
}

/// Sorts ids stably. Returns the order, and each one's position in it.
fn sorted_by<I: Id, K: Ord>(ids: IdRange<I>, key: impl Fn(I) -> K) -> (Vec<I>, NewIds<I>) {
    let mut order: Vec<I> = ids.collect();
    order.sort_by_key(|&id| key(id));
    let positions = invert(&order);
    (order, positions)
}

fn invert<I: Id>(order: &[I]) -> NewIds<I> {
    let mut positions = IdVec::filled(I::at(0), order.len());
    for (position, &id) in order.iter().enumerate() {
        positions[id] = I::at(position);
    }
    positions
}

/// Returns the spans in track order, their new ids, and where those of each track end.
fn sort_spans(
    new: IdVec<SpanId, NewSpan>,
    track_of: &NewIds<TrackId>,
) -> (Spans, NewIds<SpanId>, Vec<SpanId>) {
    let mut next_row = IdVec::<TrackId, usize>::zeroed(track_of.len());
    for span in &new {
        next_row[track_of[span.track]] += 1;
    }
    let mut start = 0;
    for count in next_row.iter_mut() {
        start += std::mem::replace(count, start);
    }
    let mut order = bytemuck::zeroed_vec(new.len());
    for (id, span) in new.with_ids() {
        let row = &mut next_row[track_of[span.track]];
        order[*row] = id;
        *row += 1;
    }
    sort_tracks(&mut order, &next_row, 0, &new);

    let span_of = invert(&order);
    drop(order);
    let spans_end = next_row.into_iter().map(SpanId::new).collect();
    (into_columns(new.into_vec(), &span_of), span_of, spans_end)
}

/// Rows are given back as the columns fill, so that a large file never needs room for both.
fn into_columns(mut new: Vec<NewSpan>, span_of: &[SpanId]) -> Spans {
    const ROWS_AT_ONCE: usize = 1 << 20;
    let count = new.len();
    let mut start = IdVec::zeroed(count);
    let mut end = IdVec::zeroed(count);
    let mut label = IdVec::zeroed(count);
    let mut args = IdVec::zeroed(count);
    let mut flags = IdVec::zeroed(count);
    while !new.is_empty() {
        let first = new.len().saturating_sub(ROWS_AT_ONCE);
        let placed = || new[first..].iter().zip(&span_of[first..]);
        rayon::join(
            || {
                for (span, &row) in placed() {
                    start[row] = span.start;
                    label[row] = span.label;
                }
            },
            || {
                for (span, &row) in placed() {
                    end[row] = span.end;
                    args[row] = span.args;
                    flags[row] = span.flags;
                }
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
fn sort_tracks(order: &mut [SpanId], spans_end: &[usize], first_row: usize, new: &IdVec<SpanId, NewSpan>) {
    const WORTH_A_TASK: usize = 1 << 14;
    if spans_end.len() > 1 && order.len() > WORTH_A_TASK {
        let (left_ends, right_ends) = spans_end.split_at(spans_end.len() / 2);
        let middle = left_ends[left_ends.len() - 1];
        let (left, right) = order.split_at_mut(middle - first_row);
        rayon::join(
            || sort_tracks(left, left_ends, first_row, new),
            || sort_tracks(right, right_ends, middle, new),
        );
        return;
    }
    let mut start = 0;
    for end in spans_end.iter().map(|&end| end - first_row) {
        sort_nearly_sorted(&mut order[start..end], |id| (new[id].start, Reverse(new[id].end)));
        start = end;
    }
}

/// A stable sort. Producers write spans as they start or as they end, so most are within a few places
/// of their own, which insertion handles in linear time. Other orders exhaust its budget and fall back.
fn sort_nearly_sorted<K: Ord>(items: &mut [SpanId], key: impl Fn(SpanId) -> K + Sync) {
    const MOVES_PER_ITEM: usize = 8;
    let mut moves = 0;
    for next in 1..items.len() {
        let item = items[next];
        let item_key = key(item);
        let mut at = next;
        while at > 0 && key(items[at - 1]) > item_key {
            items[at] = items[at - 1];
            at -= 1;
        }
        items[at] = item;
        moves += next - at;
        if moves > MOVES_PER_ITEM * (next + 64) {
            // This sort merges the long runs that are in order already, as those of each kind of record are.
            return items.sort_by_key(|&item| key(item));
        }
    }
}

/// A column from the few rows that have a value.
fn scatter<I: Id, T: Cell>(values: impl Iterator<Item = (I, T)>, new_ids: &NewIds<I>) -> Column<I, T> {
    let mut values = values.peekable();
    if values.peek().is_none() {
        return Column::zeros(new_ids.len());
    }
    let mut cells = IdVec::zeroed(new_ids.len());
    for (id, value) in values {
        cells[new_ids[id]] = value;
    }
    cells.into()
}

/// A parent must come first on the same track; one that does not cannot contain its child.
fn explicit_parents(
    pairs: &[(SpanId, SpanId)],
    span_of: &NewIds<SpanId>,
    tracks: &Tracks,
) -> Column<SpanId, u32> {
    let distances = pairs.iter().filter_map(|&(child, parent)| {
        let row = span_of[child];
        let earlier = IdRange::new(tracks.spans(tracks.containing(row)).start, row);
        earlier.contains(span_of[parent]).then(|| (child, (row - span_of[parent]) as u32))
    });
    scatter(distances, span_of)
}

struct Binder<'a> {
    tracks: &'a Tracks,
    spans: &'a Spans,
    track_of: &'a NewIds<TrackId>,
    span_of: &'a NewIds<SpanId>,
}

impl Binder<'_> {
    /// The span and the time that an anchor stands for.
    fn bind(&self, anchor: Anchor) -> Option<(SpanId, i64)> {
        let starting = |span: SpanId| (span, self.spans.start[span]);
        Some(match anchor {
            Anchor::StartOf(span) => starting(self.span_of[span]),
            Anchor::At(span, time) => (self.span_of[span], time),
            Anchor::Enclosing(track, time) => (self.enclosing(self.track_of[track], time)?, time),
            Anchor::Next(track, time) => {
                starting(self.spans.starting_from(self.tracks.spans(self.track_of[track]), time).next()?)
            }
        })
    }

    fn enclosing(&self, track: TrackId, time: i64) -> Option<SpanId> {
        /// Concurrent tracks have no chain of parents to follow, so a few earlier spans are tried.
        const LOOK_BACK: usize = 64;
        let started = self.spans.started_by(self.tracks.spans(track), time);
        let encloses = |&span: &SpanId| self.spans.end[span] >= time;
        match self.tracks.nesting[track] {
            Nesting::Stack => self.spans.lineage(started.last()?).find(encloses),
            Nesting::Concurrent => started.rev().take(LOOK_BACK).find(encloses),
        }
    }
}
