//! Links between lanes, from a part's edges and from matched collectives.

use super::Reason;
use super::collectives::Member;
use super::graph::{Graph, Link, Meaning, NodeId, WITH_LAST_INPUT};
use super::lanes::{Lanes, NO_LANE, NO_SPAN, SpanNumber};
use super::moments::Activity;
use crate::analysis::events::SpanRef;
use crate::state::{EdgeKind, one_by_one};

/// Stands for a node until the lanes are laid out.
pub type Handle = u32;

/// What it means if a link is the last to arrive.
#[derive(Clone, Copy, Default)]
pub struct Why {
    /// The reason for the time from there on, unless a span is running then.
    pub reason: Reason,
    pub is_inferred: bool,
    pub is_contention: bool,
    /// That time is spent inside the call that the link leaves.
    pub is_within_call: bool,
}

impl Why {
    pub fn new(reason: Reason) -> Why {
        Why { reason, ..Why::default() }
    }

    pub fn inferred(self) -> Why {
        Why { is_inferred: true, ..self }
    }
}

impl Meaning for Why {
    fn is_contention(&self) -> bool {
        self.is_contention
    }
}

pub struct Wiring<'a> {
    pub lanes: &'a Lanes<'a>,
    /// Lane, time and handle.
    points: Vec<(u32, (i64, Handle))>,
    /// Moments that are on no lane: handle, time, activity and owner.
    loose: Vec<(Handle, i64, Activity, SpanNumber)>,
    links: Vec<(Handle, Link<Why>)>,
}

/// The graph, with what was going on up to each of its nodes.
pub struct Wired {
    pub graph: Graph<Why>,
    pub activities: Vec<Activity>,
    pub owners: Vec<SpanNumber>,
    /// Where each lane's nodes start, and where the last lane's end.
    pub lane_starts: Vec<NodeId>,
}

impl<'a> Wiring<'a> {
    pub fn new(lanes: &'a Lanes<'a>) -> Self {
        Wiring { lanes, points: Vec::new(), loose: Vec::new(), links: Vec::new() }
    }

    fn next_handle(&self) -> Handle {
        (self.points.len() + self.loose.len()) as Handle
    }

    /// The moment of a span that is nearest to `time`, if the span is on a lane.
    #[inline]
    pub fn at(&mut self, span: SpanRef, time: i64) -> Option<Handle> {
        let lane = self.lanes.lane(span);
        let (start, end) = self.lanes.times(span);
        let handle = self.next_handle();
        (lane != NO_LANE).then(|| self.points.push((lane, (time.clamp(start, end), handle)))).map(|()| handle)
    }

    pub fn end_of(&mut self, span: SpanRef) -> Option<Handle> {
        self.at(span, i64::MAX)
    }

    /// A moment on no lane, up to which `owner` was held up.
    pub fn moment(&mut self, time: i64, activity: Activity, owner: Option<SpanRef>) -> Handle {
        let handle = self.next_handle();
        self.loose.push((handle, time, activity, owner.map_or(NO_SPAN, |span| self.lanes.number(span))));
        handle
    }

    /// A moment that happens with the last of its inputs.
    pub fn junction(&mut self) -> Handle {
        self.moment(WITH_LAST_INPUT, Activity::Idle, None)
    }

    #[inline]
    pub fn link(&mut self, from: impl Into<Option<Handle>>, to: impl Into<Option<Handle>>, meaning: Why) {
        self.links.extend(from.into().zip(to.into()).map(|(from, to)| (to, Link { from, meaning })));
    }

    pub fn add_edges(&mut self) {
        for (number, part) in one_by_one(self.lanes.parts).enumerate() {
            for edge in part.edges.rows() {
                let [from, to] = [edge.from, edge.to].map(|span| SpanRef::new(number, span as usize));
                let kind = EdgeKind::from_code(edge.kind);
                let (start, end) = self.lanes.times(from);
                let mut leaves = part.run_time(edge.leaves);
                let arrives = part.run_time(edge.arrives);
                let rank_of = |span: u32| part.rank_of(part.tracks.containing(span as usize));
                let mut why = Why { is_inferred: edge.inferred != 0, ..Why::new(Reason::Launch) };
                match kind {
                    EdgeKind::Event | EdgeKind::Sync => why.reason = Reason::Queue,
                    EdgeKind::Handover => why.reason = Reason::Runtime,
                    EdgeKind::Flow if rank_of(edge.from) != rank_of(edge.to) => {
                        why.reason = Reason::Communication
                    }
                    EdgeKind::Flow | EdgeKind::Launch => {}
                }
                // An edge that leaves just as its span starts only names the span, and says nothing of the time.
                if leaves == start && matches!(kind, EdgeKind::Launch | EdgeKind::Flow) {
                    // A call that is still running may be blocked behind earlier work, which is then the real cause.
                    why.is_within_call =
                        end > arrives && part.kind_of(edge.from as usize) == crate::state::Kind::Api;
                    leaves = if why.is_within_call { start } else { end.min(arrives) };
                }
                if self.lanes.lane(to) != NO_LANE {
                    let from = self.at(from, leaves);
                    let to = self.at(to, arrives);
                    self.link(from, to, why);
                }
            }
        }
    }

    /// A collective gets going when its last member arrives. One that had left by then needed at most those before it.
    pub fn add_collective(&mut self, members: &[Member]) {
        let everyone = self.junction();
        let why = Why::new(Reason::Communication).inferred();
        let mut arrivals = Vec::with_capacity(members.len());
        for member in members {
            let time = self.lanes.times(member.joins).0;
            let arrives = self.at(member.joins, time);
            self.link(arrives, everyone, why);
            arrivals.push((time, arrives));
        }
        arrivals.sort_unstable();
        for member in members {
            let (start, end) = self.lanes.times(member.awaits);
            let (time, cause) = match &arrivals[..arrivals.partition_point(|arrival| arrival.0 <= end)] {
                all @ [.., last] if all.len() == members.len() => (last.0, Some(everyone)),
                [.., last] if last.0 > start => *last,
                _ => continue,
            };
            // One nanosecond in, even the last to arrive depends on the others, should a replay make it early.
            let goes_on = self.at(member.awaits, time.max(start + 1));
            self.link(cause, goes_on, why);
        }
    }

    pub fn finish(mut self) -> Wired {
        let mut node_of = vec![0; self.next_handle() as usize];
        let mut moments = self.lanes.lay_out(&std::mem::take(&mut self.points), &mut node_of);
        let starts = (0..).zip(&moments.follows).filter(|(_, follows)| !**follows).map(|(node, _)| node);
        let lane_starts = starts.chain([moments.times.len() as NodeId]).collect();
        for (handle, time, activity, owner) in self.loose {
            node_of[handle as usize] = moments.push(time, false, activity, owner);
        }
        for (to, link) in &mut self.links {
            *to = node_of[*to as usize];
            link.from = node_of[link.from as usize];
        }
        let graph = Graph::new(moments.times, moments.follows, &self.links);
        Wired { graph, activities: moments.activities, owners: moments.owners, lane_starts }
    }
}
