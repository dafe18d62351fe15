//! Joins lanes by links, such as a part's edges.

use super::graph::{Graph, Link, LinkLabel, NodeId, WITH_LAST_INPUT};
use super::lanes::{LaneId, Lanes};
use super::moments::{Activity, Handle, Point, SpanNumber};
use super::result::Reason;

use crate::state::{EdgeKind, Grouped, IdVec, Kind, Maybe, SpanRef, numbered};

/// What it means if a link is the last to arrive.
#[derive(Clone, Copy, Default)]
pub struct Dependency {
    /// The reason for the time from there on, unless a span is running then.
    pub reason: Reason,
    pub evidence: Evidence,
    /// That time is spent inside the call that the link leaves.
    pub is_within_call: bool,
    /// It stands for a cause that is not in the graph.
    pub is_open: bool,
    /// It leads to a stream, which follows it at once unless something unknown holds that up.
    pub is_prompt: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Evidence {
    Inferred,
    #[default]
    Recorded,
    /// It holds even if the clocks say that it leads a little back in time.
    Certain,
}

impl Dependency {
    pub fn new(reason: Reason) -> Dependency {
        Dependency { reason, ..Dependency::default() }
    }

    pub fn certain(self) -> Dependency {
        Dependency { evidence: Evidence::Certain, ..self }
    }

    pub fn inferred(self) -> Dependency {
        Dependency { evidence: Evidence::Inferred, ..self }
    }

    pub fn inferred_if(self, is_inferred: bool) -> Dependency {
        if is_inferred { self.inferred() } else { self }
    }
}

impl LinkLabel for Dependency {
    fn is_certain(&self) -> bool {
        self.evidence == Evidence::Certain
    }

    #[inline]
    fn pack(self) -> u32 {
        let Dependency { reason, evidence, is_within_call, is_open, is_prompt } = self;
        reason as u32
            | (evidence as u32) << 3
            | u32::from(is_within_call) << 5
            | u32::from(is_open) << 6
            | u32::from(is_prompt) << 7
    }

    #[inline]
    fn unpack(bits: u32) -> Self {
        let has = |bit: u32| bits >> bit & 1 == 1;
        Dependency {
            reason: Reason::ALL.get(bits as usize & 7).copied().unwrap_or_default(),
            evidence: match bits >> 3 & 3 {
                0 => Evidence::Inferred,
                1 => Evidence::Recorded,
                _ => Evidence::Certain,
            },
            is_within_call: has(5),
            is_open: has(6),
            is_prompt: has(7),
        }
    }
}

/// A moment that is on no lane.
struct Loose {
    handle: Handle,
    time: i64,
    activity: Activity,
    owner: Maybe<SpanNumber>,
}

pub struct Wiring<'a> {
    pub lanes: &'a Lanes<'a>,
    points: Vec<(LaneId, Point)>,
    loose: Vec<Loose>,
    /// Each link with where it leaves and where it leads, and its dependency packed.
    links: Vec<([Handle; 2], u32)>,
    skew: i64,
}

/// The graph, with what was going on up to each of its nodes.
pub struct RunGraph {
    pub graph: Graph<Dependency>,
    pub activities: IdVec<NodeId, Activity>,
    pub owners: IdVec<NodeId, Maybe<SpanNumber>>,
    /// Where each lane's nodes start, and where the last lane's end.
    pub lane_starts: Vec<NodeId>,
}

impl<'a> Wiring<'a> {
    pub fn new(lanes: &'a Lanes<'a>) -> Self {
        Wiring { lanes, points: Vec::new(), loose: Vec::new(), links: Vec::new(), skew: 0 }
    }

    /// How far back in time a certain link may lead.
    pub fn allow_skew(&mut self, skew: i64) {
        self.skew = skew;
    }

    fn next_handle(&self) -> Handle {
        Handle::new(self.points.len() + self.loose.len())
    }

    /// The moment of a span that is nearest to `time`, if the span is on a lane.
    #[inline]
    pub fn at(&mut self, span: SpanRef, time: i64) -> Option<Handle> {
        let [start, end] = self.lanes.times(span);
        let time = time.clamp(start, end);
        self.point(span, time, time == start)
    }

    pub fn on_lane_of(&mut self, span: SpanRef, time: i64) -> Option<Handle> {
        self.point(span, time, false)
    }

    #[inline]
    fn point(&mut self, span: SpanRef, time: i64, is_start: bool) -> Option<Handle> {
        let lane = self.lanes.lane(span)?;
        let handle = self.next_handle();
        self.points.push((lane, Point { time, is_start, handle }));
        Some(handle)
    }

    pub fn end_of(&mut self, span: SpanRef) -> Option<Handle> {
        self.at(span, i64::MAX)
    }

    /// A moment on no lane, up to which `owner` was held up.
    pub fn moment(&mut self, time: i64, activity: Activity, owner: Option<SpanRef>) -> Handle {
        let handle = self.next_handle();
        self.loose.push(Loose {
            handle,
            time,
            activity,
            owner: owner.map(|span| self.lanes.number(span)).into(),
        });
        handle
    }

    /// Such a moment, whose cause is unknown.
    pub fn loose_end(&mut self, time: i64, activity: Activity, owner: Option<SpanRef>) -> Handle {
        let handle = self.moment(time, activity, owner);
        self.leave_open(handle);
        handle
    }

    /// Leaves room for a link that mends a break, as any link does that cannot hold.
    #[inline]
    pub fn leave_open(&mut self, moment: impl Into<Option<Handle>> + Copy) {
        self.link(moment, moment, Dependency::default());
    }

    /// A moment that happens with the last of its inputs.
    pub fn junction(&mut self) -> Handle {
        self.moment(WITH_LAST_INPUT, Activity::Idle, None)
    }

    #[inline]
    pub fn link(
        &mut self,
        from: impl Into<Option<Handle>>,
        to: impl Into<Option<Handle>>,
        dependency: Dependency,
    ) {
        if let (Some(from), Some(to)) = (from.into(), to.into()) {
            self.links.push(([from, to], dependency.pack()));
        }
    }

    pub fn add_edges(&mut self) {
        for (part_id, part) in numbered(self.lanes.parts) {
            for edge in part.edges.rows() {
                let [from, to] = [edge.from, edge.to].map(|span| SpanRef::new(part_id, span));
                let [start, end] = self.lanes.times(from);
                let mut leaves = part.run_time(edge.leaves);
                let arrives = part.run_time(edge.arrives);
                let reason = match edge.kind {
                    EdgeKind::Event | EdgeKind::Sync => Reason::Queue,
                    EdgeKind::Handover => Reason::Runtime,
                    EdgeKind::Message | EdgeKind::Collective => Reason::Communication,
                    EdgeKind::Flow if part.rank_of_span(edge.from) != part.rank_of_span(edge.to) => {
                        Reason::Communication
                    }
                    EdgeKind::Flow | EdgeKind::Launch => Reason::Launch,
                };
                let mut dependency = Dependency::new(reason).inferred_if(edge.inferred);
                // An edge that leaves just as its span starts only names the span, and says nothing of the time.
                if leaves == start && matches!(edge.kind, EdgeKind::Launch | EdgeKind::Flow) {
                    // A call that is still running may be blocked behind earlier work, which is then the real cause.
                    dependency.is_within_call = end > arrives && part.kind_of(edge.from) == Kind::Api;
                    leaves = if dependency.is_within_call { start } else { end.min(arrives) };
                }
                if self.lanes.lane(to).is_none() {
                    continue;
                }
                let number = self.lanes.number(to);
                dependency.is_prompt = self.lanes.is_on_stream(number) && edge.kind != EdgeKind::Flow;
                let from = match edge.kind {
                    // A device's clock may be a little early, but its work still needs what the thread did before.
                    EdgeKind::Launch if arrives < start => self.on_lane_of(from, arrives),
                    _ => self.at(from, leaves),
                };
                let to = match self.lanes.turn_of(number).filter(|&turn| turn > arrives) {
                    None => self.at(to, arrives),
                    // Up to its turn, the time is that of the work ahead of it.
                    Some(turn) if turn < self.lanes.times(to)[1] => self.at(to, turn + 1),
                    Some(_) => None,
                };
                self.link(from, to, dependency);
            }
        }
    }

    pub fn finish(mut self) -> RunGraph {
        let mut node_of = IdVec::zeroed(self.next_handle().index());
        let mut moments = self.lanes.cut(&std::mem::take(&mut self.points), &mut node_of);
        let starts = moments.follows.ids().filter(|&node| !moments.follows[node]);
        let lane_starts = starts.chain([moments.times.next_id()]).collect();
        for Loose { handle, time, activity, owner } in self.loose {
            node_of[handle] = moments.push(time, false, activity, owner);
        }
        let link = |([from, to], label): ([Handle; 2], _)| {
            (node_of[to], Link::new(node_of[from], Dependency::unpack(label)))
        };
        let links = Vec::from_iter(self.links.into_iter().map(link));
        drop(node_of);
        let grouped = Grouped::new(moments.times.len(), &links);
        drop(links);
        let graph = Graph::new(moments.times, moments.follows, grouped, self.skew);
        RunGraph { graph, activities: moments.activities, owners: moments.owners, lane_starts }
    }
}
