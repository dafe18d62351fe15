//! Chooses where the path begins and ends, and says what each stretch of it was.

use super::graph::{Arrival, Hop, NodeId};
use super::lanes::MayEndPath;
use super::moments::{Activity, SpanNumber, SpanNumbers};
use super::network::Network;
use super::result::{NameId, Reason};
use super::wiring::Dependency;
use crate::state::{IdRange, Meaning, Part, Role, SpanRef, Window};
use crate::thresholds::{
    LAUNCH_LATENCY_NS, LONGEST_EVENT_DELIVERY_NS, LONGEST_RETURN_NS, LONGEST_START_NS, LONGEST_STREAM_GAP_NS,
    STREAM_WAKE_NS,
};

pub struct Walker<'a> {
    pub(super) parts: &'a [Part],
    pub(super) numbers: SpanNumbers,
    pub(super) run: Network,
    /// Work that starts later than this after its causes was held up by something unknown.
    longest_start: i64,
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
    /// What the time after that was.
    pub last_gap: Reason,
    pub last: Option<NodeId>,
    /// Everything that must be over for the window to be.
    pub ends: Vec<NodeId>,
}

impl<'a> Walker<'a> {
    pub fn new(parts: &'a [Part], run: Network) -> Self {
        // Where records are lost, any gap may hide work.
        let is_lossy = parts.iter().any(|part| part.header.lacks_device_work());
        let longest_start = if is_lossy { LAUNCH_LATENCY_NS } else { LONGEST_START_NS };
        Walker { parts, numbers: SpanNumbers::of(parts), run, longest_start }
    }

    /// The span that ran up to a node.
    #[inline]
    pub fn running(&self, node: NodeId) -> Option<SpanNumber> {
        self.run.owners[node].get().filter(|_| self.run.activities[node] == Activity::Running)
    }

    pub fn route(&mut self, selected: Option<Window>) -> Route {
        let Network { graph, outline, working_lanes, .. } = &self.run;
        let selected = selected.unwrap_or(Window::ALL);
        let run_end = outline.run_end.map_or(0, |end| graph.times[end]);
        let (end, last_gap) = outline.saved_end.unwrap_or((run_end, Reason::Unexplained));
        let to = end.min(selected.to).max(selected.from);
        let from = if selected.from == Window::ALL.from {
            outline.first_work.unwrap_or(to).min(to)
        } else {
            selected.from
        };
        let window = Window { from, to };
        if outline.run_end.is_none_or(|end| graph.times[end] <= to) {
            let mut ends = working_lanes.last.to_vec();
            if outline.saved_end.is_some() {
                // The others were cut off, and would have gone on.
                ends.retain(|&end| graph.times[end] < to);
                ends.extend(outline.run_end);
            }
            let last_work = if outline.saved_end.is_some() { window.clamp(run_end) } else { to };
            return Route { window, last_work, last_gap, last: outline.run_end, ends };
        }

        // Several things may be running when a window ends. The one that the whole run was waiting for is taken.
        let crossing = self.crossing(to).filter(|&hop| self.describe(hop).reason != Reason::Unexplained);
        let mut ends = self.lane_ends(to);
        let last = crossing.map(|hop| hop.node).or_else(|| self.run.latest(&ends, to));
        ends.retain(|&end| graph.times[end] < to);
        ends.extend(last);
        let last_work = window.clamp(last.map_or(i64::MIN, |last| graph.times[last]));
        if let Some(last) = last.filter(|_| outline.has_tasks && crossing.is_none()) {
            self.run.mend(last);
        }
        Route { window, last_work, last_gap: Reason::Unexplained, last, ends }
    }

    /// The route that ends with a span, or with the `selected` window if that ends first.
    pub fn route_to(&mut self, span: SpanRef, selected: Option<Window>) -> Route {
        let run = &self.run;
        let selected = selected.unwrap_or(Window::ALL);
        let [start, end] = self.parts[span.part].times(span.span);
        let to = selected.clamp(end);
        let first = run.outline.first_work.unwrap_or(start).min(start);
        let from = if selected.from == Window::ALL.from { first.min(to) } else { selected.from };
        let lane = run.spans.lane[self.numbers.number(span)];
        let is_its_end = |&node: &NodeId| {
            run.graph.times[node] == end
                && run.graph.follows(node)
                && run.owners[node].get().is_some_and(|owner| lane.is_some() && run.spans.lane[owner] == lane)
        };
        // Its end may be no moment of its own, as that of an overlay is not.
        let Some(last) = IdRange::below(run.graph.times.len()).find(is_its_end) else {
            return self.route(Some(Window { to, ..selected }));
        };
        if run.outline.has_tasks {
            self.run.mend(last);
        }
        Route {
            window: Window { from, to },
            last_work: to,
            last_gap: Reason::Unexplained,
            last: Some(last),
            ends: vec![last],
        }
    }

    /// The hop of the whole run's path that leads up to a time.
    fn crossing(&self, time: i64) -> Option<Hop<Dependency>> {
        let Network { graph, waypoints, outline, .. } = &self.run;
        let later = &waypoints[0..waypoints.partition_point(|&node| graph.times[node] >= time)];
        graph.walk_back(later.last().copied().or(outline.run_end)?).find(|hop| hop.since < time)
    }

    /// The last work of each stream that was over at `limit`.
    pub fn finished_on_devices(&self, limit: i64) -> Vec<NodeId> {
        let run = &self.run;
        let is_on_device = |node: NodeId| {
            let span = self.running(node).map(|span| self.numbers.span(span).in_parts(self.parts));
            span.is_some_and(|(part, span)| part.kind_of(span).is_device_work())
        };
        let streams = run.working_lanes.rows().filter(|lane| is_on_device(lane.first));
        let lasts = streams.filter_map(|lane| {
            let over = IdRange::new(lane.first, lane.last + 1).prefix(|node| run.graph.times[node] <= limit);
            over.rev().find(|&node| is_on_device(node))
        });
        lasts.collect()
    }

    /// The last work on each lane that began before `limit`.
    fn lane_ends(&self, limit: i64) -> Vec<NodeId> {
        let run = &self.run;
        let ends = run.working_lanes.rows().filter_map(|lane| {
            let begun =
                IdRange::new(lane.first, lane.last + 1).prefix(|node| run.graph.times[node - 1] < limit);
            begun.rev().find(|&node| run.may_end_path(node) == run.outline.ending)
        });
        ends.collect()
    }

    #[inline]
    pub fn describe(&self, Hop { node, arrival, since }: Hop<Dependency>) -> Stretch {
        let length = self.run.graph.times[node].saturating_sub(since);
        let gap = |reason| Stretch { reason, is_gap: true, span: self.run.owners[node].get() };
        if let Some(span) = self.running(node) {
            let reason = self.run.spans.reason[span];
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
                _ if label.is_within_call && self.run.may_end_path(from + 1) != MayEndPath::Never => {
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
        let (part, span) = self.numbers.span(span).in_parts(self.parts);
        part.meaning_of(span)
    }

    pub fn only_waits(&self, span: SpanNumber) -> bool {
        matches!(self.meaning_of(span).role, Role::Blocking(_) | Role::Standstill)
    }

    /// The row that a stretch counts for.
    #[inline]
    pub fn name_of(&self, stretch: Stretch) -> NameId {
        stretch
            .span
            .filter(|_| !stretch.is_gap)
            .map_or(stretch.reason.into(), |span| self.run.spans.name[span])
    }
}
