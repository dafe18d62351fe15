//! Cuts one lane after another into moments.

use super::graph::NodeId;
use super::lanes::{NO_SPAN, SpanNumber};

/// What a lane was doing up to a moment.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activity {
    /// No span was open, or the moment is on no lane.
    #[default]
    Idle,
    /// A stream, between two pieces of work.
    BetweenWork,
    Running,
    Blocked,
    /// Ready to run.
    Queued,
    /// Launched, but not ready yet.
    Pending,
}

/// The moments of all lanes, lane by lane.
#[derive(Default)]
pub struct Moments {
    pub times: Vec<i64>,
    pub follows: Vec<bool>,
    pub activities: Vec<Activity>,
    /// The span that ran up to the moment, or that was held up.
    pub owners: Vec<SpanNumber>,
}

impl Moments {
    pub fn push(&mut self, time: i64, follows: bool, activity: Activity, owner: SpanNumber) -> NodeId {
        self.times.push(time);
        self.follows.push(follows);
        self.activities.push(activity);
        self.owners.push(owner);
        self.times.len() as NodeId - 1
    }
}

#[derive(Clone, Copy)]
pub struct Interval {
    pub start: i64,
    pub end: i64,
    pub span: SpanNumber,
    pub activity: Activity,
}

#[derive(Default)]
pub struct Layout {
    pub moments: Moments,
    /// Of each point so far.
    pub nodes: Vec<NodeId>,
    /// Those of the lane at hand, outermost first.
    pub intervals: Vec<Interval>,
    open: Vec<Interval>,
}

impl Layout {
    /// Sorts `points`, and makes a moment for each of their times and wherever an interval starts or ends.
    pub fn add_lane(&mut self, is_stream: bool, points: &mut [(i64, u32)]) {
        let Layout { moments, nodes, intervals, open } = self;
        points.sort_unstable();
        let mut points = points.iter().peekable();
        let mut upcoming = intervals.iter().peekable();
        let mut follows = false;
        loop {
            let next_times = [
                points.peek().map(|point| point.0),
                upcoming.peek().map(|next| next.start),
                open.last().map(|top| top.end),
            ];
            let Some(now) = next_times.into_iter().flatten().min() else { break };
            let node = match (open.last(), upcoming.peek()) {
                (Some(innermost), _) => moments.push(now, follows, innermost.activity, innermost.span),
                (None, next) => {
                    let activity = if is_stream { Activity::BetweenWork } else { Activity::Idle };
                    moments.push(now, follows, activity, next.map_or(NO_SPAN, |next| next.span))
                }
            };
            follows = true;
            while points.next_if(|point| point.0 == now).is_some() {
                nodes.push(node);
            }
            open.extend(std::iter::from_fn(|| upcoming.next_if(|next| next.start == now)));
            while open.pop_if(|top| top.end <= now).is_some() {}
        }
    }

    pub fn append(&mut self, later: Layout) {
        let first = self.moments.times.len() as NodeId;
        self.nodes.extend(later.nodes.iter().map(|node| first + node));
        self.moments.times.extend(later.moments.times);
        self.moments.follows.extend(later.moments.follows);
        self.moments.activities.extend(later.moments.activities);
        self.moments.owners.extend(later.moments.owners);
    }
}
