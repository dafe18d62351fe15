//! The graph of a whole run, with all that a walk needs to know of it. Building it takes most of a path's time, so it is
//! kept in the cache as columns, and the path of a window touches only its own stretch of each.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::gaps::Facts;
use super::graph::{Graph, NodeId};
use super::lanes::{LaneId, Lanes, MayEndPath};
use super::moments::{Activity, SpanNumber, SpanNumbers};
use super::names::Names;
use super::result::{NameId, Reason};
use super::wiring::{Dependency, RunGraph, Wiring};
use super::{ranks, tasks};
use crate::link::{Links, State, add_missing_wakers};
use crate::state::column::Column;
use crate::state::columnar::{ColumnSink, ColumnSource, Saved, table};
use crate::state::{
    Flags, IdRange, IdVec, Locator, Maybe, Meaning, Part, Role, SpanRef, TrackKind, numbered, saved_window,
};
use crate::{Error, Result};

/// So many hops lie between two waypoints.
const WAYPOINT_HOPS: usize = 4096;

table! {
    /// What the own time of each span counts as.
    OwnTimes[SpanNumber] of OwnTime {
        name: NameId,
        /// `Unexplained` for a span that is no work.
        reason: Reason,
        /// It may have waited for something that is not in the graph.
        is_open_end: bool,
        may_end_path: MayEndPath,
        lane: Maybe<LaneId>,
    }
}

table! {
    /// The first and the last node of each lane that may end a path.
    WorkingLanes[usize] of WorkingLane {
        first: NodeId,
        last: NodeId,
    }
}

/// Cloning it shares its columns.
#[derive(Clone)]
pub struct Network {
    pub graph: Graph<Dependency>,
    /// What was going on up to each node.
    pub activities: Column<NodeId, Activity>,
    pub owners: Column<NodeId, Maybe<SpanNumber>>,
    pub spans: OwnTimes,
    pub working_lanes: WorkingLanes,
    /// Nodes of the whole run's path, from its end back, so that a search along it need not start there. They are
    /// found as it is saved.
    pub waypoints: Column<usize, NodeId>,
    pub outline: Arc<Outline>,
}

/// What is known beside the columns.
#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    /// The sort of work that begins and ends a path here.
    pub ending: MayEndPath,
    pub first_work: Option<i64>,
    pub run_end: Option<NodeId>,
    /// In a run that was cut to a window: when that ended, and what the time was between `run_end` and then.
    pub saved_end: Option<(i64, Reason)>,
    pub has_tasks: bool,
    /// As [`Lanes`] has them.
    pub paced: FxHashMap<SpanNumber, SpanNumber>,
    pub unhurried: FxHashSet<SpanNumber>,
    /// The names that have a span which is work, and those that waits of unknown cause go by.
    pub working_names: Vec<NameId>,
    pub open_names: FxHashSet<NameId>,
    pub facts: Facts,
}

impl Network {
    /// `parts` are those of `state`, over all of its time.
    pub fn build(state: &State, parts: &[Part], names: &Names) -> Result<Network> {
        let mut parts = parts.to_vec();
        parts.iter_mut().for_each(add_missing_wakers);
        let has_tasks = parts.iter().any(|part| part.tasking.has_tasks());
        // A lone process has no links, but it has calls that would have had them.
        let links_alone =
            || (!state.needs_links()).then(|| Links::of(parts.iter().cloned().map(Ok))).transpose();
        let (tasks, (lanes, alone)) = rayon::join(
            || has_tasks.then(|| tasks::Tasks::of(&parts)),
            || rayon::join(|| Lanes::of(&parts), links_alone),
        );
        let alone = alone?;
        let links = alone.as_ref().unwrap_or(state.links());

        let mut wiring = Wiring::new(&lanes);
        wiring.add_edges();
        if let Some(tasks) = tasks {
            tasks.add_to(&mut wiring, !links.has_foreign_log);
        }
        let joined = ranks::add_links(&mut wiring, links, &Locator::of(&parts));
        ranks::bridge(&mut wiring, &state.unrecorded());
        let describe = || {
            let facts = Facts::of(
                &parts,
                links,
                &joined,
                lanes.working_thread_count > 1,
                state.selection().ranks.is_some(),
            );
            (Counting::of(&lanes, names, &joined.open_ends), facts)
        };
        let (RunGraph { graph, activities, owners, lane_starts }, (counting, facts)) =
            rayon::join(|| wiring.finish(), describe);

        let Lanes { lane_of, may_end_path, paced, unhurried, .. } = lanes;
        let Counting { spans, working_names, open_names } = counting;
        let mut network = Network {
            graph,
            activities: activities.into(),
            owners: owners.into(),
            spans: OwnTimes { may_end_path: may_end_path.into(), lane: lane_of.into(), ..spans },
            working_lanes: WorkingLanes::default(),
            waypoints: Column::default(),
            outline: Arc::default(),
        };
        let mut outline =
            Outline { has_tasks, paced, unhurried, working_names, open_names, facts, ..Outline::default() };
        network.find_ends(&lane_starts, &mut outline);
        if let Some(saved) = saved_window(&parts) {
            let end = network.marked_end(&parts, saved.last_work);
            let last_gap = end.and(Reason::from_name(&saved.last_gap)).unwrap_or_default();
            outline.first_work = Some(saved.from);
            outline.run_end = end.or(outline.run_end);
            outline.saved_end = Some((saved.to, last_gap));
        }
        if let Some(end) = outline.run_end.filter(|_| has_tasks) {
            network.mend(end);
        }
        Ok(Network { outline: Arc::new(outline), ..network })
    }

    /// `lane_starts` are where each lane's nodes start, and where the last lane's end.
    fn find_ends(&mut self, lane_starts: &[NodeId], outline: &mut Outline) {
        let mut on_lanes = IdRange::new(NodeId::FIRST, lane_starts[lane_starts.len() - 1]);
        if !on_lanes.any(|node| self.may_end_path(node) == MayEndPath::Yes) {
            outline.ending = MayEndPath::IfNothingElse;
        }
        let working = |lane: &[NodeId]| {
            let mut work =
                IdRange::new(lane[0], lane[1]).filter(|&node| self.may_end_path(node) == outline.ending);
            let first = work.next()?;
            Some(WorkingLane { first, last: work.next_back().unwrap_or(first) })
        };
        self.working_lanes =
            WorkingLanes::from_rows(&Vec::from_iter(lane_starts.windows(2).filter_map(working)));
        outline.first_work = self.working_lanes.first.iter().map(|&node| self.graph.times[node - 1]).min();
        outline.run_end = self.latest(&self.working_lanes.last, i64::MAX);
    }

    /// In a run that was cut to a window: the moment nearest to `time` in the span that the window's path ended in.
    fn marked_end(&self, parts: &[Part], time: i64) -> Option<NodeId> {
        let marked = |(id, part): (_, &Part)| {
            let span = part.spans.ids().find(|&span| part.spans.flags[span].has(Flags::ENDS_PATH))?;
            Some(SpanRef::new(id, span))
        };
        let span = SpanNumbers::of(parts).number(numbered(parts).find_map(marked)?);
        let times = &self.graph.times;
        let is_its_own = |&node: &NodeId| {
            self.owners[node].get() == Some(span)
                && self.graph.follows(node)
                && self.activities[node] != Activity::Idle
        };
        IdRange::below(times.len())
            .filter(is_its_own)
            .min_by_key(|&node| (times[node].abs_diff(time), Reverse(node)))
    }

    /// Of those that end together, the one that started last is the least likely to have been waiting.
    pub fn latest(&self, ends: &[NodeId], limit: i64) -> Option<NodeId> {
        let times = &self.graph.times;
        ends.iter().copied().max_by_key(|&node| (times[node].min(limit), times[node - 1]))
    }

    #[inline]
    pub fn may_end_path(&self, node: NodeId) -> MayEndPath {
        let is_busy = matches!(
            self.activities[node],
            Activity::Running | Activity::AwaitingOutside | Activity::Reading
        );
        self.owners[node]
            .get()
            .filter(|_| is_busy)
            .map_or(MayEndPath::Never, |span| self.spans.may_end_path[span])
    }

    /// Leads the path back from `end` on where a chain of tasks breaks off.
    pub fn mend(&mut self, end: NodeId) {
        let Network { graph, activities, .. } = self;
        // A rank waits for another only while it has nothing of its own to do.
        let is_own_work = |breaks: NodeId, other: NodeId| {
            activities[breaks] == Activity::AwaitingRank && activities[other] == Activity::Running
        };
        graph.mend(end, Dependency::new(Reason::Unexplained).inferred(), is_own_work);
    }

    pub fn load(source: &impl ColumnSource) -> Result<Network> {
        let outline: Column<usize, u8> = source.get("outline", "json")?;
        Ok(Network {
            graph: Graph::load(source)?,
            activities: source.get("nodes", "activity")?,
            owners: source.get("nodes", "owner")?,
            spans: OwnTimes::load("spans", source)?,
            working_lanes: WorkingLanes::load("working_lanes", source)?,
            waypoints: source.get("waypoints", "node")?,
            outline: serde_json::from_slice(&outline).map_err(Error::new)?,
        })
    }
}

impl Saved for Network {
    fn save(self, sink: &mut impl ColumnSink) -> Result<()> {
        let outline = serde_json::to_vec(&self.outline).map_err(Error::new)?;
        sink.put::<usize, u8>("outline", "json", outline.into())?;
        let path = self.outline.run_end.into_iter().flat_map(|end| self.graph.walk_back(end));
        sink.put::<usize, _>("waypoints", "node", path.step_by(WAYPOINT_HOPS).map(|hop| hop.node).collect())?;
        self.graph.save(sink)?;
        sink.put("nodes", "activity", self.activities)?;
        sink.put("nodes", "owner", self.owners)?;
        self.spans.save("spans", sink)?;
        self.working_lanes.save("working_lanes", sink)
    }
}

/// What spans count for.
struct Counting {
    /// Without the columns that the lanes have.
    spans: OwnTimes,
    working_names: Vec<NameId>,
    open_names: FxHashSet<NameId>,
}

impl Counting {
    fn of(lanes: &Lanes, names: &Names, open_ends: &[SpanRef]) -> Counting {
        let count = lanes.lane_of.len();
        let mut name = Vec::with_capacity(count);
        let mut reason = Vec::with_capacity(count);
        for (id, part) in numbered(lanes.parts) {
            let reasons: IdVec<_, Reason> = part.meanings.iter().map(reason_of).collect();
            name.extend(part.spans.label.iter().map(|&label| names.of_label[id][label]));
            for (id, track) in part.tracks.with_ids() {
                let is_between_ranks = track.kind == TrackKind::Channel
                    && track.peer_home.is_some()
                    && track.peer_home != track.home;
                let labels = part.spans.label[part.tracks.spans(id)].iter();
                reason.extend(
                    labels
                        .map(|&label| if is_between_ranks { Reason::Communication } else { reasons[label] }),
                );
            }
        }
        let mut is_working = IdVec::<NameId, bool>::zeroed(names.rows.len());
        for (&name, &reason) in name.iter().zip(&reason) {
            is_working[name] |= reason != Reason::Unexplained;
        }
        let mut spans = OwnTimes { name: name.into(), reason: reason.into(), ..OwnTimes::zeros(count) };
        let open_ends = || open_ends.iter().map(|&span| lanes.number(span));
        for span in open_ends() {
            spans.is_open_end.to_mut()[span.index()] = true;
        }
        Counting {
            working_names: is_working.ids().filter(|&name| is_working[name]).collect(),
            open_names: open_ends().chain(lanes.pause_owners()).map(|span| spans.name[span]).collect(),
            spans,
        }
    }
}

fn reason_of(meaning: &Meaning) -> Reason {
    match meaning.role {
        Role::Overlay => Reason::Unexplained,
        Role::Runtime => Reason::Runtime,
        role if role.is_communication() => Reason::Communication,
        _ => Reason::Work,
    }
}
