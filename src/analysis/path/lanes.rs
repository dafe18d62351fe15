//! Lanes: sequences of moments in which one thing happens after another. A thread is a lane, and so is a stream,
//! and so is each task with its calls. The time between two moments belongs to the innermost span.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::graph::NodeId;
use crate::analysis::events::SpanRef;
use crate::analysis::{group_range, grouped};
use crate::state::{Kind, Nesting, Part, TrackKind, flag};

pub const NO_LANE: u32 = u32::MAX;

/// Numbers the spans of all parts in one sequence.
pub type SpanNumber = u32;
pub const NO_SPAN: SpanNumber = u32::MAX;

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

/// Which spans may begin and end a path. The first of these that a run has is used.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Standing {
    Work,
    /// The runtime, background threads, asynchronous ranges, and spans that never ended.
    Incidental,
    None,
}

pub struct Lanes<'a> {
    pub parts: &'a [Part],
    first_numbers: Vec<SpanNumber>,
    /// By span.
    lane_of: Vec<u32>,
    pub standings: Vec<Standing>,
    /// By lane.
    is_stream: Vec<bool>,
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

impl<'a> Lanes<'a> {
    pub fn of(parts: &'a [Part]) -> Self {
        let mut lanes = Lanes {
            parts,
            first_numbers: Vec::new(),
            lane_of: Vec::new(),
            standings: Vec::new(),
            is_stream: Vec::new(),
        };
        for part in parts {
            lanes.first_numbers.push(lanes.lane_of.len() as SpanNumber);
            lanes.add(part);
        }
        lanes
    }

    fn add(&mut self, part: &Part) {
        let first = self.lane_of.len();
        let kinds: Vec<Kind> = part.labels.kind.iter().map(|&kind| Kind::from_code(kind)).collect();
        let (mut threads, foreground) = (FxHashMap::default(), foreground_threads(part, &kinds));
        for (index, track) in part.tracks.rows().enumerate() {
            let (track_kind, rows) = (TrackKind::from_code(track.kind), part.tracks.spans(index));
            let is_stream = track_kind == TrackKind::Stream;
            let mut new_lane = || {
                self.is_stream.push(is_stream);
                self.is_stream.len() as u32 - 1
            };
            let shared_lane = match part.tracks.nesting_of(index) {
                _ if is_stream => Some(new_lane()),
                Nesting::Stack => Some(*threads.entry((track.group, track.id)).or_insert_with(&mut new_lane)),
                Nesting::Concurrent => None,
            };
            let is_incidental = match track_kind {
                TrackKind::Thread => shared_lane.is_none() || !foreground.contains(&(track.group, track.id)),
                other => other == TrackKind::Async,
            };
            for span in rows {
                let kind = kinds[part.spans.label[span] as usize];
                // A thread outside the runtime does no work, but it launches some.
                let is_outsider = kind == Kind::Overlay && track_kind == TrackKind::Processor;
                let standing = match kind {
                    Kind::Os | Kind::Overlay | Kind::Instance => Standing::None,
                    Kind::Meta | Kind::Mapper | Kind::Runtime => Standing::Incidental,
                    _ if is_incidental || part.spans.flags[span] & flag::UNCLOSED != 0 => {
                        Standing::Incidental
                    }
                    _ => Standing::Work,
                };
                let lane = match shared_lane.or_else(|| Some(self.lane_of[first + part.spans.parent(span)?]))
                {
                    _ if standing == Standing::None && !is_outsider => NO_LANE,
                    Some(lane) => lane,
                    None => new_lane(),
                };
                self.lane_of.push(lane);
                self.standings.push(standing);
            }
        }
    }

    pub fn number(&self, span: SpanRef) -> SpanNumber {
        self.first_numbers[span.part as usize] + span.span
    }

    pub fn span(&self, number: SpanNumber) -> SpanRef {
        let part = self.first_numbers.partition_point(|&first| first <= number) - 1;
        SpanRef { part: part as u32, span: number - self.first_numbers[part] }
    }

    pub fn lane(&self, span: SpanRef) -> u32 {
        self.lane_of[self.number(span) as usize]
    }

    /// A span's start and end in run time.
    #[inline]
    pub fn times(&self, span: SpanRef) -> (i64, i64) {
        let (part, row) = span.in_parts(self.parts);
        (part.run_time(part.spans.start[row]), part.run_time(part.spans.end[row]))
    }

    /// Makes a moment wherever a span starts, ends or waits, and at each of the `points`, which are lanes and
    /// times with a number. `place` is told the node of each.
    pub fn lay_out(&self, points: &[(u32, (i64, u32))], mut place: impl FnMut(u32, NodeId)) -> Moments {
        let placed = (0..)
            .zip(&self.lane_of)
            .filter(|(_, lane)| **lane != NO_LANE)
            .map(|(number, &lane)| (lane, number));
        let ((members, members_end), (mut points, points_end)) = rayon::join(
            || grouped(self.is_stream.len(), &placed.collect::<Vec<_>>()),
            || grouped(self.is_stream.len(), points),
        );
        let (mut moments, mut intervals, mut open) = (Moments::default(), Vec::new(), Vec::<Interval>::new());
        for (lane, &is_stream) in self.is_stream.iter().enumerate() {
            self.collect_intervals(&members[group_range(&members_end, lane)], &mut intervals);
            let points = &mut points[group_range(&points_end, lane)];
            points.sort_unstable();
            let (mut points, mut upcoming, mut follows) =
                (points.iter().peekable(), intervals.iter().peekable(), false);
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
                while let Some(point) = points.next_if(|point| point.0 == now) {
                    place(point.1, node);
                }
                open.extend(std::iter::from_fn(|| upcoming.next_if(|next| next.start == now)));
                while open.pop_if(|top| top.end <= now).is_some() {}
            }
        }
        moments
    }

    /// A lane's spans, and the two phases of their waits, outermost first.
    fn collect_intervals(&self, members: &[SpanNumber], intervals: &mut Vec<Interval>) {
        intervals.clear();
        let Some(&first) = members.first() else { return };
        let first_span = self.span(first);
        let part = &self.parts[first_span.part as usize];
        for &span in members {
            let row = (first_span.span + span - first) as usize;
            let (start, end) = (part.run_time(part.spans.start[row]), part.run_time(part.spans.end[row]));
            intervals.push(Interval { start, end, span, activity: Activity::Running });
            for wait in part.waits.within(row..row + 1).map(|wait| part.waits.row(wait)) {
                let [start, ready, end] = [wait.start, wait.ready, wait.end].map(|time| part.run_time(time));
                intervals.push(Interval { start, end: ready, span, activity: Activity::Blocked });
                intervals.push(Interval { start: ready, end, span, activity: Activity::Queued });
            }
        }
        intervals.sort_by_key(|interval| (interval.start, Reverse(interval.end)));
    }
}

#[derive(Clone, Copy)]
struct Interval {
    start: i64,
    end: i64,
    span: SpanNumber,
    activity: Activity,
}

/// The threads, by group and id, that do more than make calls which affect nothing, as polling does.
fn foreground_threads(part: &Part, kinds: &[Kind]) -> rustc_hash::FxHashSet<(u32, i64)> {
    let mut is_foreground: Vec<bool> = (0..part.tracks.len())
        .map(|track| {
            part.spans.label[part.tracks.spans(track)]
                .iter()
                .any(|&label| !matches!(kinds[label as usize], Kind::Api | Kind::Os | Kind::Overlay))
        })
        .collect();
    for edge in part.edges.rows().filter(|edge| part.kind_of(edge.to as usize) != Kind::Overlay) {
        [edge.from, edge.to]
            .into_iter()
            .for_each(|span| is_foreground[part.tracks.containing(span as usize)] = true);
    }
    part.tracks
        .rows()
        .zip(is_foreground)
        .filter(|track| track.1)
        .map(|(track, _)| (track.group, track.id))
        .collect()
}
