//! Chooses where the path begins and ends, and says what each stretch of it was.

use rustc_hash::FxHashMap;

use super::graph::{Arrival, Hop, NodeId};
use super::lanes::{Lanes, MayEndPath};
use super::moments::{Activity, SpanNumber};
use super::result::{NameId, PathTrack, PathTrackId, Reason, Row, Step};
use super::wiring::{Dependency, Evidence, RunGraph};
use crate::analysis::Total;
use crate::state::tables::Label;
use crate::state::{IdRange, IdVec, LabelId, Maybe, Meaning, Role, SpanRef, TrackKind, Window, one_by_one};
use crate::thresholds::{
    LAUNCH_LATENCY_NS, LONGEST_EVENT_DELIVERY_NS, LONGEST_RETURN_NS, LONGEST_START_NS, LONGEST_STREAM_GAP_NS,
    STREAM_WAKE_NS,
};

pub struct Walker<'a> {
    pub(super) lanes: &'a Lanes<'a>,
    /// Work that starts later than this after its causes was held up by something unknown.
    longest_start: i64,
    pub(super) run: RunGraph,
    pub(super) names: IdVec<NameId, Row>,
    pub(super) spans: IdVec<SpanNumber, OwnTime>,
}

/// What a span's own time counts as.
#[derive(Clone, Copy)]
pub struct OwnTime {
    pub name: NameId,
    /// `Unexplained` for a span that is no work.
    reason: Reason,
    /// It may have waited for something that is not in the graph.
    pub is_open_end: bool,
}

/// What a hop was.
#[derive(Clone, Copy, PartialEq)]
pub struct Stretch {
    pub reason: Reason,
    pub is_gap: bool,
    /// The span that ran, or else the one that was held up.
    pub span: Option<SpanNumber>,
}

pub struct Route {
    pub window: Window,
    /// When the path's last work ended; the window's end, unless nothing ran then.
    pub last_work: i64,
    pub last: Option<NodeId>,
    /// Everything that must be over for the window to be.
    pub ends: Vec<NodeId>,
}

pub struct Walked {
    pub steps: Vec<Step>,
    /// Those that the steps refer to.
    pub tracks: IdVec<PathTrackId, PathTrack>,
    pub is_on_path: IdVec<NodeId, bool>,
    pub unknown: Unknown,
}

/// Unexplained time on the path, by where it is.
#[derive(Clone, Copy, Default)]
pub struct Unknown {
    /// A stream stood still although its work was launched, or a call waited for a device that had no work.
    pub on_device_ns: i64,
    /// A thread waited, and no other woke it.
    pub in_stalls_ns: i64,
}

impl<'a> Walker<'a> {
    pub fn new(lanes: &'a Lanes<'a>, run: RunGraph, open_ends: &[SpanRef]) -> Self {
        let gap = |reason: &Reason| Row { name: format!("({reason})"), ..Row::default() };
        let mut names: IdVec<NameId, Row> = Reason::ALL.iter().map(gap).collect();
        let mut spans = Vec::with_capacity(lanes.may_end_path.len());
        let mut known = FxHashMap::default();
        for part in one_by_one(lanes.parts) {
            let describe = |(label, meaning): (Label, &Meaning)| {
                let [name, domain] = [label.name, label.domain].map(|id| part.string(id));
                let name = *known.entry((name, domain, label.kind)).or_insert_with(|| {
                    names.add(Row {
                        name: name.into(),
                        domain: domain.into(),
                        kind: Some(label.kind),
                        is_hidden: label.is_hidden(),
                        ..Row::default()
                    })
                });
                let reason = match meaning.role {
                    Role::Overlay => Reason::Unexplained,
                    Role::Runtime => Reason::Runtime,
                    role if role.is_communication() => Reason::Communication,
                    _ => Reason::Work,
                };
                OwnTime { name, reason, is_open_end: false }
            };
            let labels: IdVec<LabelId, OwnTime> =
                part.labels.rows().zip(&*part.meanings).map(describe).collect();
            for (id, track) in part.tracks.with_ids() {
                let own_times = part.spans.label[part.tracks.spans(id)].iter().map(|&label| labels[label]);
                if track.kind == TrackKind::Channel
                    && track.peer_home.is_some()
                    && track.peer_home != track.home
                {
                    spans.extend(own_times.map(|own| OwnTime { reason: Reason::Communication, ..own }));
                } else {
                    spans.extend(own_times);
                }
            }
        }
        let mut spans = IdVec::<SpanNumber, OwnTime>::from(spans);
        for &span in open_ends {
            spans[lanes.number(span)].is_open_end = true;
        }
        // Where records are lost, any gap may hide work.
        let is_lossy = lanes.parts.iter().any(|part| part.header.lacks_device_work());
        let longest_start = if is_lossy { LAUNCH_LATENCY_NS } else { LONGEST_START_NS };
        Walker { lanes, longest_start, run, names, spans }
    }

    /// The rows, with each name's total time in the window.
    pub fn names(&self, window: Window) -> IdVec<NameId, Row> {
        let mut names = self.names.clone();
        let times = one_by_one(self.lanes.parts).flat_map(|part| {
            let clipped = move |time: &i64| window.clamp(part.run_time(*time));
            part.spans
                .start
                .iter()
                .zip(part.spans.end.iter())
                .map(move |(start, end)| clipped(end) - clipped(start))
        });
        for (own, time) in self.spans.iter().zip(times).filter(|(own, _)| own.reason != Reason::Unexplained) {
            *names[own.name].total_ns.get_or_insert(0) += Total::from(time);
        }
        names
    }

    /// The span that ran up to a node.
    #[inline]
    pub fn running(&self, node: NodeId) -> Option<SpanNumber> {
        self.run.owners[node].get().filter(|_| self.run.activities[node] == Activity::Running)
    }

    fn may_end_path(&self, node: NodeId) -> MayEndPath {
        let is_busy = matches!(
            self.run.activities[node],
            Activity::Running | Activity::AwaitingOutside | Activity::Reading
        );
        self.run.owners[node]
            .get()
            .filter(|_| is_busy)
            .map_or(MayEndPath::Never, |span| self.lanes.may_end_path[span])
    }

    /// With `mends_breaks`, it goes on where a chain of tasks breaks off.
    pub fn route(&mut self, selected: Option<Window>, mends_breaks: bool) -> Route {
        let mut route = self.route_as_it_is(selected);
        if mends_breaks {
            // Where a window's path ends depends on the path of the whole run.
            if selected.is_some()
                && let Some(run_end) = self.route_as_it_is(None).last
            {
                self.mend(run_end);
                route = self.route_as_it_is(selected);
            }
            if let Some(last) = route.last {
                self.mend(last);
            }
        }
        route
    }

    /// A rank waits for another only while it has nothing of its own to do.
    fn mend(&mut self, end: NodeId) {
        let RunGraph { graph, activities, .. } = &mut self.run;
        let is_own_work = |breaks: NodeId, other: NodeId| {
            activities[breaks] == Activity::AwaitingRank && activities[other] == Activity::Running
        };
        graph.mend(end, Dependency::new(Reason::Unexplained).inferred(), is_own_work);
    }

    fn route_as_it_is(&self, selected: Option<Window>) -> Route {
        let RunGraph { graph, lane_starts, .. } = &self.run;
        let time_of = |node: NodeId| graph.times[node];
        let on_lanes = IdRange::new(NodeId::FIRST, lane_starts[lane_starts.len() - 1]);
        let best =
            on_lanes.clone().map(|node| self.may_end_path(node)).fold(MayEndPath::IfNothingElse, Ord::min);
        let is_work = |&node: &NodeId| self.may_end_path(node) == best;
        // The last work on each lane that began before `limit`.
        let lane_ends = |limit: i64| -> Vec<NodeId> {
            let lanes = lane_starts.windows(2).map(|lane| IdRange::new(lane[0], lane[1]));
            lanes
                .filter_map(|lane| lane.rev().filter(is_work).find(|&node| time_of(node - 1) < limit))
                .collect()
        };
        let all_ends = lane_ends(i64::MAX);
        let first_work = on_lanes.filter(is_work).map(|node| time_of(node - 1)).min();
        // Of those that end together, the one that started last is the least likely to have been waiting.
        let latest = |ends: &[NodeId], limit: i64| {
            ends.iter().copied().max_by_key(|&node| (time_of(node).min(limit), time_of(node - 1)))
        };
        let run_end = latest(&all_ends, i64::MAX);

        let selected = selected.unwrap_or(Window::ALL);
        let to = run_end.map_or(0, time_of).min(selected.to).max(selected.from);
        let from =
            if selected.from == Window::ALL.from { first_work.unwrap_or(to).min(to) } else { selected.from };
        let window = Window { from, to };
        if run_end.is_none_or(|end| time_of(end) <= to) {
            return Route { window, last_work: to, last: run_end, ends: all_ends };
        }
        // Several things may be running when a window ends. The one that the whole run was waiting for is taken.
        let crossing = run_end.and_then(|end| graph.walk_back(end).find(|hop| hop.since < to));
        let crossing = crossing.filter(|&hop| self.describe(hop).reason != Reason::Unexplained);
        let mut ends = lane_ends(to);
        let last = crossing.map(|hop| hop.node).or_else(|| latest(&ends, to));
        ends.retain(|&end| time_of(end) < to);
        ends.extend(last);
        Route { window, last_work: window.clamp(last.map_or(i64::MIN, time_of)), last, ends }
    }

    #[inline]
    pub fn describe(&self, Hop { node, arrival, since }: Hop<Dependency>) -> Stretch {
        let length = self.run.graph.times[node].saturating_sub(since);
        let gap = |reason| Stretch { reason, is_gap: true, span: self.run.owners[node].get() };
        if let Some(span) = self.running(node) {
            let reason = self.spans[span].reason;
            // Once its cause is over, a call has to return. Without a cause, it has nothing to do.
            let is_too_long = || {
                let is_linked = |arrival| matches!(arrival, Arrival::Linked { .. });
                let has_cause = is_linked(arrival) || is_linked(self.run.graph.arrival(node - 1));
                length > LONGEST_RETURN_NS || !has_cause
            };
            if reason == Reason::Unexplained
                || length > STREAM_WAKE_NS && self.only_waits(span) && is_too_long()
            {
                return gap(Reason::Unexplained);
            }
            return Stretch { reason, is_gap: false, span: Some(span) };
        }
        match (self.run.activities[node], arrival) {
            (Activity::Unrecorded, _) => gap(Reason::Unrecorded),
            (Activity::AwaitingRank, _) => gap(Reason::Communication),
            (Activity::Reading, _) => {
                Stretch { reason: Reason::Work, is_gap: false, span: self.run.owners[node].get() }
            }
            (Activity::AwaitingOutside, _) => {
                let span = self.run.owners[node].get();
                let is_loader = span.is_some_and(|span| self.meaning_of(span).input.is_some());
                Stretch {
                    reason: if is_loader { Reason::Work } else { Reason::Unexplained },
                    is_gap: false,
                    span,
                }
            }
            (_, Arrival::Linked { from, label }) => match label.reason {
                _ if label.is_prompt && length > self.longest_start && !self.is_slow_launch(from, label) => {
                    gap(Reason::Unexplained)
                }
                _ if label.is_within_call && self.may_end_path(from + 1) != MayEndPath::Never => {
                    Stretch { reason: Reason::Launch, is_gap: false, span: self.running(from + 1) }
                }
                Reason::Runtime if length > LONGEST_EVENT_DELIVERY_NS => gap(Reason::Unexplained),
                reason => gap(reason),
            },
            (Activity::Queued, Arrival::Followed) => gap(Reason::Queue),
            (Activity::BetweenWork, Arrival::Followed)
                if length <= LONGEST_STREAM_GAP_NS.min(self.longest_start) =>
            {
                gap(Reason::Queue)
            }
            _ => gap(Reason::Unexplained),
        }
    }

    /// A launch may take long of itself, to load its kernel. A copy call that does is blocked.
    fn is_slow_launch(&self, leaves: NodeId, link: Dependency) -> bool {
        let launches = |call| matches!(self.meaning_of(call).role, Role::Launch(_));
        link.is_within_call && self.running(leaves + 1).is_some_and(launches)
    }

    pub fn meaning_of(&self, span: SpanNumber) -> Meaning {
        let (part, span) = self.lanes.span(span).in_parts(self.lanes.parts);
        part.meaning_of(span)
    }

    pub fn only_waits(&self, span: SpanNumber) -> bool {
        matches!(self.meaning_of(span).role, Role::Blocking(_) | Role::Standstill)
    }

    fn count_unknown(&self, hop: Hop<Dependency>, length: i64, unknown: &mut Unknown) {
        match self.run.activities[hop.node] {
            Activity::Stalled | Activity::AwaitingOutside => unknown.in_stalls_ns += length,
            Activity::BetweenWork if hop.since > i64::MIN => unknown.on_device_ns += length,
            _ if self.running(hop.node).is_some_and(|span| self.only_waits(span)) => {
                unknown.on_device_ns += length
            }
            _ => {}
        }
    }

    /// The row that a stretch counts for.
    #[inline]
    pub fn name_of(&self, stretch: Stretch) -> NameId {
        stretch.span.filter(|_| !stretch.is_gap).map_or(stretch.reason.into(), |span| self.spans[span].name)
    }

    pub fn walk(&self, route: &Route) -> Walked {
        let window = route.window;
        let mut tracks = IdVec::default();
        let mut known_tracks = FxHashMap::default();
        let mut new_step = |stretch: Stretch, start_ns, end_ns| {
            let mut step = Step {
                start_ns,
                end_ns,
                reason: stretch.reason,
                is_gap: stretch.is_gap,
                is_inferred: false,
                track: Maybe::NONE,
                span_name: stretch.reason.into(),
                stored_id: Default::default(),
            };
            if let Some(number) = stretch.span {
                let (part, span) = self.lanes.span(number).in_parts(self.lanes.parts);
                let track = part.tracks.containing(span);
                let id = *known_tracks.entry((part.stored_as, track)).or_insert_with(|| {
                    tracks.add(PathTrack {
                        part: Some(part.stored_as),
                        rank: part.rank_of(track),
                        group: part.string(part.groups.name[part.tracks.group[track]]).into(),
                        name: part.track_name(track),
                    })
                });
                step.track = Maybe::<PathTrackId>::from(id);
                step.span_name = self.spans[number].name;
                step.stored_id = part.stored(span).span;
            }
            step
        };
        let mut steps = Vec::new();
        let mut later = None;
        let mut unknown = Unknown::default();
        if route.last_work < window.to {
            let idle = Stretch { reason: Reason::Unexplained, is_gap: true, span: None };
            steps.push(new_step(*later.insert(idle), route.last_work, window.to));
        }
        let mut is_on_path = IdVec::<NodeId, bool>::zeroed(self.run.graph.times.len());
        for hop in route.last.into_iter().flat_map(|last| self.run.graph.walk_back(last)) {
            is_on_path[hop.node] = true;
            let start_ns = window.clamp(hop.since);
            let end_ns = window.clamp(self.run.graph.times[hop.node]);
            let stretch = self.describe(hop);
            if stretch.reason == Reason::Unexplained {
                self.count_unknown(hop, end_ns - start_ns, &mut unknown);
            }
            match steps.last_mut() {
                _ if start_ns == end_ns => {}
                Some(next) if later == Some(stretch) => next.start_ns = start_ns,
                _ => steps.push(new_step(*later.insert(stretch), start_ns, end_ns)),
            }
            if let (Some(step), Arrival::Linked { label, .. }) = (steps.last_mut(), hop.arrival) {
                step.is_inferred |= label.evidence == Evidence::Inferred;
            }
            if hop.since <= window.from {
                break;
            }
        }
        steps.reverse();
        Walked { steps, tracks, is_on_path, unknown }
    }
}
