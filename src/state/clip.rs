//! Cuts a part down to a window and a set of ranks, leaving it as if only that had been recorded.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::column::{Cell, Column};
use super::endpoints::{Correlations, EventWaits};
use super::ids::{CounterId, GroupId, Id, IdVec, LabelId, ProcessId, SpanId, TrackId};
use super::kinds::Kind;
use super::maybe::Maybe;
use super::nest;
use super::part::Part;
use super::select::{Selection, Window};
use super::tables::{Edge, Edges, Instants, Label, Labels, Sample, Samples, Spans, Wait, Waits};

/// By a span's old id: its new one, if it is kept.
type NewIds = IdVec<SpanId, Maybe<SpanId>>;

/// What becomes of the spans and instants whose labels are hidden.
#[derive(Clone, Copy, PartialEq)]
pub enum Hidden {
    /// They still take time from their parents.
    Stay,
    Go,
}

/// With `launched`, devices keep just those spans, and keep them whole.
pub fn clip(
    part: &mut Part,
    window: Option<Window>,
    launched: Option<&IdVec<SpanId, bool>>,
    selection: &Selection,
    hidden: Hidden,
) {
    let drops_hidden = hidden == Hidden::Go && part.labels.rows().any(Label::is_hidden);
    let processes = part.header.processes.iter();
    let keeps_process: IdVec<ProcessId, bool> =
        processes.map(|process| selection.has_rank(process.rank)).collect();
    if window.is_none() && selection.shortest_call == 0 && !drops_hidden && !keeps_process.contains(&false) {
        return;
    }
    let is_windowed = window.is_some();
    let window = window.map_or(Window::ALL, |window| Window {
        from: part.local_time(window.from),
        to: part.local_time(window.to),
    });
    let keeps_group = part.groups.process.iter().map(|&process| keeps_process[process]).collect();
    let unclipped = part.spans.clone();
    let cut = Cut { window, launched, drops_hidden };
    let new_ids = clip_spans(part, cut, &keeps_group, selection.shortest_call);
    clip_dependencies(part, cut, &unclipped, &new_ids);
    clip_marks(part, cut, &keeps_group);
    part.tasking.renumber(|span| new_ids[span].get());
    if is_windowed {
        part.thread_trace.clip(window);
    }
    drop_members(part, &keeps_process, is_windowed || drops_hidden);
}

#[derive(Clone, Copy)]
struct Cut<'a> {
    window: Window,
    launched: Option<&'a IdVec<SpanId, bool>>,
    drops_hidden: bool,
}

impl Cut<'_> {
    #[inline]
    fn drops(self, label: LabelId, labels: &Labels) -> bool {
        self.drops_hidden && labels.row(label).is_hidden()
    }

    #[inline]
    fn window_of(self, span: SpanId) -> Window {
        if self.launched.is_some_and(|launched| launched[span]) { Window::ALL } else { self.window }
    }
}

fn clip_spans(part: &mut Part, cut: Cut, keeps_group: &IdVec<GroupId, bool>, shortest_call: i64) -> NewIds {
    let old = &part.spans;
    let is_short_call = |span| {
        old.duration(span) < shortest_call && matches!(part.kind_of(span), Kind::Mapper | Kind::Runtime)
    };
    let mut kept = IdVec::<SpanId, SpanId>::default();
    let mut spans_end = Vec::new();
    let mut removed_spans = 0;
    for track in part.tracks.ids() {
        if keeps_group[part.tracks.group[track]] {
            let first = kept.len();
            let is_device = part.groups.device[part.tracks.group[track]].is_some();
            let inside = part.tracks.spans(track).filter(|&span| match cut.launched {
                Some(launched) if is_device || part.kind_of(span).is_device_work() => launched[span],
                _ => cut.window.touches(old.start[span], old.end[span]),
            });
            kept.extend(inside.filter(|&span| !is_short_call(span)).filter(|&span| {
                let is_dropped = cut.drops(old.label[span], &part.labels);
                removed_spans += u64::from(is_dropped && part.kind_of(span) != Kind::Overlay);
                !is_dropped
            }));
            // Spans that now start together must come longest first.
            let own = &mut kept.as_mut_slice()[first..];
            let early = own.partition_point(|&span| old.start[span] <= cut.window_of(span).from);
            own[..early].sort_by_key(|&span| Reverse(cut.window.clamp(old.end[span])));
        }
        spans_end.push(kept.next_id());
    }
    let mut new_ids = NewIds::zeroed(old.len());
    for (new, &span) in kept.with_ids() {
        new_ids[span] = new.into();
    }
    let mut spans = old.gather(&kept);
    spans.start = kept.iter().map(|&span| cut.window_of(span).clamp(old.start[span])).collect();
    spans.end = kept.iter().map(|&span| cut.window_of(span).clamp(old.end[span])).collect();
    let distance = |new: SpanId, span: SpanId| {
        new.number().checked_sub(heir(old, &new_ids, old.parent(span)?)?.number())
    };
    spans.parent_distance = kept.with_ids().map(|(new, &span)| distance(new, span).unwrap_or(0)).collect();
    part.tracks.spans_end = spans_end.into();
    nest::nest(&part.tracks, &mut spans);
    part.spans = spans;
    part.header.removed_spans += removed_spans;
    part.stored_spans = Some(kept.into());
    new_ids
}

/// The new id of a span, or if it was dropped, of its nearest ancestor that was not.
fn heir(old: &Spans, new_ids: &NewIds, span: SpanId) -> Option<SpanId> {
    old.lineage(span).find_map(|span| new_ids[span].get())
}

fn clip_dependencies(part: &mut Part, cut: Cut, old: &Spans, new_ids: &NewIds) {
    let clip_wait = |wait: Wait| {
        let span = heir(old, new_ids, wait.span).filter(|_| cut.window.touches(wait.start, wait.end))?;
        let within_span = |time: i64| time.clamp(part.spans.start[span], part.spans.end[span]);
        let [start, ready, end] = [wait.start, wait.ready, wait.end].map(within_span);
        Some(Wait { span, start, ready, end, ..wait })
    };
    let of_shown = part.waits.rows().filter(|wait| !cut.drops(old.label[wait.span], &part.labels));
    let mut waits: Vec<Wait> = of_shown.filter_map(clip_wait).collect();
    waits.sort_by_key(|wait| (wait.span, wait.start));
    part.waits = Waits::from_rows(&waits);

    let clip_edge = |mut edge: Edge| {
        if edge.label.get().is_some_and(|label| cut.drops(label, &part.labels)) {
            (edge.label, edge.args) = (Maybe::NONE, Maybe::NONE);
        }
        Some(Edge {
            from: new_ids[edge.from].get()?,
            to: new_ids[edge.to].get()?,
            leaves: cut.window_of(edge.from).clamp(edge.leaves),
            arrives: cut.window_of(edge.to).clamp(edge.arrives),
            ..edge
        })
    };
    part.edges = Edges::from_rows(&part.edges.rows().filter_map(clip_edge).collect::<Vec<_>>());

    // They have made their edges, and a piece of a run is never linked again.
    part.facts.correlations = Correlations::default();
    part.facts.event_waits = EventWaits::default();
    part.facts.renumber(|span| new_ids[span].get());
}

fn clip_marks(part: &mut Part, cut: Cut, keeps_group: &IdVec<GroupId, bool>) {
    let window = cut.window;
    let instants = part.instants.rows().filter(|instant| {
        keeps_group[part.tracks.group[instant.track]]
            && window.touches(instant.time, instant.time)
            && !cut.drops(instant.label, &part.labels)
    });
    part.instants = Instants::from_rows(&instants.collect::<Vec<_>>());

    // A counter whose last sample lies before the window is as far outside it as a span that has ended.
    let mut goes_on = IdVec::<CounterId, bool>::zeroed(part.counters.len());
    for (&counter, &time) in part.samples.counter.iter().zip(part.samples.time.iter()) {
        goes_on[counter] |= time >= window.from;
    }
    let mut samples: Vec<Sample> = Vec::new();
    for sample in part.samples.rows().filter(|sample| goes_on[sample.counter]) {
        if keeps_group[part.counters.group[sample.counter]] && sample.time < window.to {
            // The last level before the window still holds at its start. An amount does not.
            if part.counters.is_amount[sample.counter] {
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

/// Removes the deselected processes, whose groups, tracks and counters are empty by now. With `drops_empty`, the empty ones
/// of the others go too, but for a task runtime's resources, whose idleness counts.
fn drop_members(part: &mut Part, keeps_process: &IdVec<ProcessId, bool>, drops_empty: bool) {
    let is_selected = |group: GroupId| keeps_process[part.groups.process[group]];
    let marked =
        FxHashSet::<TrackId>::from_iter(part.instants.track.chunk_by(|a, b| a == b).map(|run| run[0]));
    let sampled =
        FxHashSet::<CounterId>::from_iter(part.samples.counter.chunk_by(|a, b| a == b).map(|run| run[0]));
    let tracks = Vec::from_iter(part.tracks.ids().filter(|&track| {
        let is_used =
            !part.tracks.spans(track).is_empty() || marked.contains(&track) || part.tracks.is_resource(track);
        is_selected(part.tracks.group[track]) && (is_used || !drops_empty)
    }));
    let counters = Vec::from_iter(
        part.counters
            .ids()
            .filter(|id| is_selected(part.counters.group[*id]) && (sampled.contains(id) || !drops_empty)),
    );
    let of_tracks = tracks.iter().map(|&track| part.tracks.group[track]);
    let used = FxHashSet::from_iter(of_tracks.chain(counters.iter().map(|&id| part.counters.group[id])));
    let groups = Vec::from_iter(
        part.groups.ids().filter(|group| is_selected(*group) && (used.contains(group) || !drops_empty)),
    );
    let processes = Vec::from_iter(keeps_process.ids().filter(|&process| keeps_process[process]));

    // A process that has nothing left is still a rank of the run, but no more than that.
    let active = FxHashSet::from_iter(groups.iter().map(|&group| part.groups.process[group]));
    for &process in processes.iter().filter(|process| drops_empty && !active.contains(process)) {
        part.header.processes[process].name.clear();
    }
    part.header.processes = processes.iter().map(|&process| part.header.processes[process].clone()).collect();
    part.groups = part.groups.gather(&groups);
    part.tracks = part.tracks.gather(&tracks);
    part.counters = part.counters.gather(&counters);
    renumber(&mut part.groups.process, &processes);
    renumber(&mut part.tracks.group, &groups);
    renumber(&mut part.counters.group, &groups);
    renumber(&mut part.instants.track, &tracks);
    renumber(&mut part.samples.counter, &counters);
}

/// Replaces each id by its position among those that are `kept`.
fn renumber<Row: Id, I: Id + Cell>(column: &mut Column<Row, I>, kept: &[I]) {
    *column = column.map(|id| I::at(kept.partition_point(|&other| other < id)));
}
