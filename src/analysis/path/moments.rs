//! Cuts one lane after another into moments.

use super::graph::NodeId;
use crate::state::column::cells;
use crate::state::columnar::coded_enum;
use crate::state::ids::ids;
use crate::state::maybe::nullable_ids;
use crate::state::{IdVec, Maybe, Part, PartId, SpanId, SpanRef};

ids! {
    /// Numbers the spans of all parts in one sequence.
    SpanNumber,
    /// Stands for a node until the lanes are cut.
    Handle,
}
nullable_ids!(SpanNumber);
cells!("<u4": SpanNumber);

/// Gives spans their numbers.
#[derive(Clone)]
pub struct SpanNumbers {
    firsts: IdVec<PartId, SpanNumber>,
}

impl SpanNumbers {
    pub fn of(parts: &[Part]) -> SpanNumbers {
        let mut next = SpanNumber::FIRST;
        let first_of = |part: &Part| {
            let first = next;
            next = first + part.spans.len();
            first
        };
        SpanNumbers { firsts: parts.iter().map(first_of).collect() }
    }

    #[inline]
    pub fn number(&self, span: SpanRef) -> SpanNumber {
        self.firsts[span.part] + span.span.index()
    }

    #[inline]
    pub fn span(&self, number: SpanNumber) -> SpanRef {
        let part = PartId::new(self.firsts.partition_point(|&first| first <= number) - 1);
        SpanRef::new(part, SpanId::new(number - self.firsts[part]))
    }
}

coded_enum! {
    /// What a lane was doing up to a moment.
    Activity {
        /// No span was open, or the moment is on no lane.
        #[default]
        Idle = "idle",
        /// A stream, between two pieces of work.
        BetweenWork = "between-work",
        Running = "running",
        Blocked = "blocked",
        /// A thread stands still until something lets it go on.
        Stalled = "stalled",
        /// The same, for something outside the trace that the owner's name tells of.
        AwaitingOutside = "awaiting-outside",
        /// The owner reads, perhaps from a pipe.
        Reading = "reading",
        /// Ready to run.
        Queued = "queued",
        /// Launched, but not ready yet.
        Pending = "pending",
        /// Held up by a rank that is not in the graph.
        AwaitingRank = "awaiting-rank",
        /// No file covers the time.
        Unrecorded = "unrecorded",
    }
}

/// The moments of all lanes, lane by lane.
#[derive(Default)]
pub struct Moments {
    pub times: IdVec<NodeId, i64>,
    pub follows: IdVec<NodeId, bool>,
    pub activities: IdVec<NodeId, Activity>,
    /// The span that ran up to the moment, or that was held up.
    pub owners: IdVec<NodeId, Maybe<SpanNumber>>,
}

impl Moments {
    #[inline]
    pub fn push(&mut self, time: i64, follows: bool, activity: Activity, owner: Maybe<SpanNumber>) -> NodeId {
        self.follows.push(follows);
        self.activities.push(activity);
        self.owners.push(owner);
        self.times.add(time)
    }
}

#[derive(Clone, Copy)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
    pub span: SpanNumber,
    pub activity: Activity,
}

/// A time on a lane at which a link leaves or arrives.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub time: i64,
    /// It is the start of a span, and so comes after whatever ends at that time.
    pub is_start: bool,
    pub handle: Handle,
}

#[derive(Default)]
pub struct LaneCutter {
    pub moments: Moments,
    /// Of each point so far.
    pub nodes: Vec<NodeId>,
    /// Those of the lane at hand, outermost first.
    pub intervals: Vec<Interval>,
    open: Vec<Interval>,
}

impl LaneCutter {
    /// Sorts `points`, and makes a moment for each of their times and wherever an interval starts or ends.
    pub fn add_lane(&mut self, is_stream: bool, points: &mut [Point]) {
        let LaneCutter { moments, nodes, intervals, open } = self;
        points.sort_unstable();
        let mut points = points.iter().peekable();
        let mut upcoming = intervals.iter().peekable();
        let mut follows = false;
        loop {
            let next_times = [
                points.peek().map(|point| point.time),
                upcoming.peek().map(|next| next.start),
                open.last().map(|top| top.end),
            ];
            let Some(now) = next_times.into_iter().flatten().min() else { break };
            let node = match (open.last(), upcoming.peek()) {
                (Some(innermost), _) => moments.push(now, follows, innermost.activity, innermost.span.into()),
                (None, next) => {
                    let activity = if is_stream { Activity::BetweenWork } else { Activity::Idle };
                    moments.push(now, follows, activity, next.map(|next| next.span).into())
                }
            };
            follows = true;
            // A cause of the next span must not pass for a cause of the one that ends here: they get a moment each.
            let ends_here = open.last().is_some_and(|top| top.end == now);
            while points.next_if(|point| point.time == now && !(ends_here && point.is_start)).is_some() {
                nodes.push(node);
            }
            if points.peek().is_none_or(|point| point.time > now) {
                open.extend(std::iter::from_fn(|| upcoming.next_if(|next| next.start == now)));
            }
            while open.pop_if(|top| top.end <= now).is_some() {}
        }
    }

    pub fn append(&mut self, later: LaneCutter) {
        let earlier = self.moments.times.len();
        self.nodes.extend(later.nodes.iter().map(|&node| node + earlier));
        self.moments.times.extend(later.moments.times.into_vec());
        self.moments.follows.extend(later.moments.follows.into_vec());
        self.moments.activities.extend(later.moments.activities.into_vec());
        self.moments.owners.extend(later.moments.owners.into_vec());
    }
}
