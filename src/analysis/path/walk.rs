//! Chooses where the path begins and ends, and says what each stretch of it was.

use rustc_hash::FxHashMap;

use super::collectives::is_collective;
use super::graph::{Arrival, NodeId};
use super::lanes::{Lanes, NO_SPAN, SpanNumber, Standing};
use super::moments::Activity;
use super::replay::{Factors, SCENARIOS, finish_times};
use super::wiring::{Why, Wired};
use super::{Reason, Row, Step};
use crate::analysis::Total;
use crate::state::{Kind, TrackKind, Window, flag, one_by_one};

/// A stream that has work queued starts it sooner than this, so a longer gap has a cause that is not known.
const LONGEST_STREAM_GAP_NS: i64 = 200_000;

/// A blocking call with nothing to wait for returns sooner than this.
const LONGEST_RETURN_NS: i64 = 1_000_000;

/// News of an event travels through a runtime, or to another thread, sooner than this.
const LONGEST_NEWS_NS: i64 = 10_000_000;

pub struct Walker<'a> {
    lanes: &'a Lanes<'a>,
    wired: Wired,
    /// One for each reason, and then one for each name.
    names: Vec<Row>,
    /// By span: its position in `names`, and the reason that its own time has.
    spans: Vec<(u32, Reason)>,
}

pub struct Route {
    pub window: Window,
    /// When the path's last work ended; the window's end, unless nothing ran then.
    pub last_work: i64,
    last: Option<NodeId>,
    /// Everything that must be over for the window to be.
    ends: Vec<NodeId>,
}

impl<'a> Walker<'a> {
    pub fn new(lanes: &'a Lanes<'a>, wired: Wired, more_collectives: &[String]) -> Self {
        let gap = |reason: &Reason| Row { name: format!("({reason})"), kind: "none", ..Row::default() };
        let mut names: Vec<Row> = Reason::ALL.iter().map(gap).collect();
        let mut spans = Vec::with_capacity(lanes.standings.len());
        let mut positions = FxHashMap::default();
        for part in one_by_one(lanes.parts) {
            let describe = |label: crate::state::part::Label| {
                let name = part.string(label.name);
                let domain = part.string(label.domain);
                let kind = Kind::from_code(label.kind);
                let position = *positions.entry((name, domain, kind)).or_insert_with(|| {
                    names.push(Row {
                        name: name.into(),
                        domain: domain.into(),
                        kind: kind.as_str(),
                        is_hidden: label.is_hidden(),
                        ..Row::default()
                    });
                    names.len() as u32 - 1
                });
                match kind {
                    Kind::Overlay => (Reason::Unexplained as u32, Reason::Unexplained),
                    Kind::Meta | Kind::Mapper | Kind::Runtime => (position, Reason::Runtime),
                    _ if kind == Kind::Mpi
                        || name.starts_with("MPI_")
                        || is_collective(part, label, more_collectives) =>
                    {
                        (position, Reason::Communication)
                    }
                    _ => (position, Reason::Work),
                }
            };
            let labels: Vec<(u32, Reason)> = part.labels.rows().map(describe).collect();
            for (index, track) in part.tracks.rows().enumerate() {
                let is_between_nodes = track.kind == TrackKind::Channel as u8
                    && track.peer_home != 0
                    && track.peer_home != track.home;
                let described =
                    part.spans.label[part.tracks.spans(index)].iter().map(|&label| labels[label as usize]);
                spans.extend(described.map(|(name, reason)| {
                    (name, if is_between_nodes { Reason::Communication } else { reason })
                }));
            }
        }
        Walker { lanes, wired, names, spans }
    }

    /// The rows, with each name's total time in the window.
    pub fn names(&self, window: Window) -> Vec<Row> {
        let mut names = self.names.clone();
        let times = one_by_one(self.lanes.parts).flat_map(|part| {
            let clipped = move |time: &i64| window.clamp(part.run_time(*time));
            part.spans
                .start
                .iter()
                .zip(part.spans.end.iter())
                .map(move |(start, end)| clipped(end) - clipped(start))
        });
        for (&(name, _), time) in
            self.spans.iter().zip(times).filter(|((name, _), _)| *name as usize >= Reason::ALL.len())
        {
            *names[name as usize].total_ns.get_or_insert(0) += Total::from(time);
        }
        names
    }

    fn standing(&self, node: NodeId) -> Standing {
        match self.wired.activities[node as usize] {
            Activity::Running => self.lanes.standings[self.wired.owners[node as usize] as usize],
            _ => Standing::None,
        }
    }

    pub fn route(&self, selected: Option<Window>) -> Route {
        let graph = &self.wired.graph;
        let lane_starts = &self.wired.lane_starts;
        let time_of = |node: NodeId| graph.times[node as usize];
        let on_lanes = 0..lane_starts[lane_starts.len() - 1];
        let best = on_lanes
            .clone()
            .map(|node| self.standing(node))
            .min()
            .unwrap_or(Standing::None)
            .min(Standing::Incidental);
        let is_work = |&node: &NodeId| self.standing(node) == best;
        // The last work on each lane that began before `limit`.
        let lane_ends = |limit: i64| -> Vec<NodeId> {
            lane_starts
                .windows(2)
                .filter_map(|lane| {
                    (lane[0]..lane[1]).rev().filter(is_work).find(|&node| time_of(node - 1) < limit)
                })
                .collect()
        };
        let all_ends = lane_ends(i64::MAX);
        let first_work = on_lanes.filter(is_work).map(|node| time_of(node - 1)).min();
        // Of those that end together, the one that started last is the least likely to have been waiting.
        let latest = |ends: &[NodeId], limit: i64| {
            ends.iter().copied().max_by_key(|&node| (time_of(node).min(limit), time_of(node - 1)))
        };
        let run_end = latest(&all_ends, i64::MAX);

        let selected = selected.unwrap_or(Window { from: i64::MIN, to: i64::MAX });
        let to = run_end.map_or(0, time_of).min(selected.to).max(selected.from);
        let window = Window {
            from: if selected.from == i64::MIN { first_work.unwrap_or(to).min(to) } else { selected.from },
            to,
        };
        if run_end.is_none_or(|end| time_of(end) <= to) {
            return Route { window, last_work: to, last: run_end, ends: all_ends };
        }
        // Several things may be running when a window ends. The one that the whole run was waiting for is taken.
        let crossing = run_end.and_then(|end| graph.walk_back(end).find(|step| step.2 < to));
        let crossing = crossing
            .filter(|&(node, arrival, from)| self.describe(node, arrival, from).1 != Reason::Unexplained);
        let mut ends = lane_ends(to);
        let last = crossing.map(|step| step.0).or_else(|| latest(&ends, to));
        ends.retain(|&end| time_of(end) < to);
        ends.extend(last);
        Route { window, last_work: window.clamp(last.map_or(i64::MIN, time_of)), last, ends }
    }

    /// The name, the reason and the span of the stretch that led to a node from the time `from`.
    #[inline]
    fn describe(&self, node: NodeId, arrival: Arrival<Why>, from: i64) -> (u32, Reason, SpanNumber) {
        let activity = self.wired.activities[node as usize];
        let owner = self.wired.owners[node as usize];
        let own_time = |span: SpanNumber| (self.spans[span as usize].0, self.spans[span as usize].1, span);
        let length = self.wired.graph.times[node as usize].saturating_sub(from);
        let blocks = |span: SpanNumber| {
            let (part, row) = self.lanes.span(span).in_parts(self.lanes.parts);
            part.spans.flags[row] & flag::BLOCKS != 0
        };
        let reason = match (activity, arrival) {
            (Activity::Running, _) if length > LONGEST_RETURN_NS && blocks(owner) => Reason::Unexplained,
            (Activity::Running, _) => return own_time(owner),
            (_, Arrival::Linked(link))
                if link.meaning.is_within_call && self.standing(link.from + 1) != Standing::None =>
            {
                let (name, _, call) = own_time(self.wired.owners[link.from as usize + 1]);
                return (name, Reason::Launch, call);
            }
            (_, Arrival::Linked(link))
                if link.meaning.reason == Reason::Runtime && length > LONGEST_NEWS_NS =>
            {
                Reason::Unexplained
            }
            (_, Arrival::Linked(link)) => link.meaning.reason,
            (Activity::Queued, Arrival::Followed) => Reason::Queue,
            (Activity::BetweenWork, Arrival::Followed) if length <= LONGEST_STREAM_GAP_NS => Reason::Queue,
            _ => Reason::Unexplained,
        };
        (reason as u32, reason, owner)
    }

    pub fn steps(&self, route: &Route) -> Vec<Step> {
        let graph = &self.wired.graph;
        let window = route.window;
        let reason = Reason::Unexplained;
        let idle_end = Step {
            start_ns: route.last_work,
            end_ns: window.to,
            name: reason as u32,
            reason,
            span: None,
            is_inferred: false,
        };
        let mut steps: Vec<Step> = Vec::from_iter((route.last_work < window.to).then_some(idle_end));
        for (node, arrival, from) in route.last.into_iter().flat_map(|last| graph.walk_back(last)) {
            let start_ns = window.clamp(from);
            let end_ns = window.clamp(graph.times[node as usize]);
            let (name, reason, span) = self.describe(node, arrival, from);
            let span = (span != NO_SPAN).then(|| self.lanes.span(span));
            match steps.last_mut() {
                _ if start_ns == end_ns => {}
                Some(next) if (next.name, next.reason, next.span) == (name, reason, span) => {
                    next.start_ns = start_ns
                }
                _ => steps.push(Step { start_ns, end_ns, name, reason, span, is_inferred: false }),
            }
            if let (Some(step), Arrival::Linked(link)) = (steps.last_mut(), arrival) {
                step.is_inferred |= link.meaning.is_inferred;
            }
            if from <= window.from {
                break;
            }
        }
        steps.reverse();
        steps
    }

    /// The length of the route in each scenario. `factors_of` is asked about each name.
    pub fn replay(&self, route: &Route, factors_of: impl Fn(usize) -> [f64; SCENARIOS]) -> [i64; SCENARIOS] {
        let graph = &self.wired.graph;
        let mut least = [1f64; SCENARIOS];
        let of_name = |name| {
            let factors = factors_of(name);
            least = std::array::from_fn(|scenario| least[scenario].min(factors[scenario]));
            Factors::new(factors).map(Box::new)
        };
        let by_name: Vec<Option<Box<Factors>>> = (0..self.names.len()).map(of_name).collect();
        // A wait whose cause is not known would otherwise pin its work to the measured time, and cap every gain.
        let for_loose_waits = Factors::new(least);
        let mut is_on_path = vec![false; graph.times.len()];
        route
            .last
            .into_iter()
            .flat_map(|last| graph.walk_back(last))
            .for_each(|step| is_on_path[step.0 as usize] = true);
        let finish = finish_times(graph, route.window, &route.ends, |node, arrival, from| {
            let (name, reason, _) = self.describe(node, arrival, from);
            // Between two spans of a thread, untraced code may have run.
            let is_wait = || match arrival {
                Arrival::Followed => self.wired.activities[node as usize] == Activity::Blocked,
                Arrival::Unknown | Arrival::Linked(_) => true,
            };
            let is_loose = reason == Reason::Unexplained && !is_on_path[node as usize] && is_wait();
            if is_loose { for_loose_waits.as_ref() } else { by_name[name as usize].as_deref() }
        });
        finish.map(|time| {
            time.saturating_add(route.window.to - route.last_work).saturating_sub(route.window.from)
        })
    }
}
