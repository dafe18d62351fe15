//! Lanes: sequences of moments in which one thing happens after another. A thread is a lane, and so is a stream,
//! and so is each task with its calls. The time between two moments belongs to the innermost span.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::graph::NodeId;
use super::moments::{Activity, Interval, Layout, Moments};
use crate::analysis::events::SpanRef;
use crate::analysis::{group_range, grouped};
use crate::state::{Kind, Nesting, Part, TrackKind, flag, names, one_by_one};

pub const NO_LANE: u32 = u32::MAX;

/// Numbers the spans of all parts in one sequence.
pub type SpanNumber = u32;
pub const NO_SPAN: SpanNumber = u32::MAX;

/// Which spans may begin and end a path. The first of these that a run has is used.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Standing {
    Work,
    /// The runtime, background threads, asynchronous ranges, step annotations, and spans that never ended.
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

impl<'a> Lanes<'a> {
    pub fn of(parts: &'a [Part]) -> Self {
        let mut lanes = Lanes {
            parts,
            first_numbers: Vec::new(),
            lane_of: Vec::new(),
            standings: Vec::new(),
            is_stream: Vec::new(),
        };
        for part in one_by_one(parts) {
            lanes.first_numbers.push(lanes.lane_of.len() as SpanNumber);
            lanes.add(part);
        }
        lanes
    }

    fn add(&mut self, part: &Part) {
        let first = self.lane_of.len();
        let kinds: Vec<Kind> = part.labels.kind.iter().map(|&kind| Kind::from_code(kind)).collect();
        let is_step: Vec<bool> =
            part.labels.name.iter().map(|&name| part.string(name) == names::STEP).collect();
        let mut threads = FxHashMap::default();
        let foreground = foreground_threads(part, &kinds);
        for (index, track) in part.tracks.rows().enumerate() {
            let track_kind = TrackKind::from_code(track.kind);
            let rows = part.tracks.spans(index);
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
                    _ if is_incidental
                        || is_step[part.spans.label[span] as usize]
                        || part.spans.flags[span] & flag::UNCLOSED != 0 =>
                    {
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
    /// times with a number. `node_of` gets the node of each number.
    pub fn lay_out(&self, points: &[(u32, (i64, u32))], node_of: &mut [NodeId]) -> Moments {
        let placed = (0..)
            .zip(&self.lane_of)
            .filter(|(_, lane)| **lane != NO_LANE)
            .map(|(number, &lane)| (lane, number));
        let ((members, members_end), (mut points, points_end)) = rayon::join(
            || grouped(self.is_stream.len(), &placed.collect::<Vec<_>>()),
            || grouped(self.is_stream.len(), points),
        );
        // Each thread takes lanes with about as many spans.
        let share_count = rayon::current_num_threads();
        let mut shares = Vec::new();
        let mut rest = points.as_mut_slice();
        let first_lane = |share: usize| {
            members_end.partition_point(|&end| end as usize <= members.len() * share / share_count)
        };
        for lanes in (0..share_count)
            .map(|share| first_lane(share)..first_lane(share + 1))
            .filter(|lanes| !lanes.is_empty())
        {
            let first = group_range(&points_end, lanes.start).start;
            let own = std::mem::take(&mut rest);
            let (own, later) = own.split_at_mut(points_end[lanes.end - 1] as usize - first);
            rest = later;
            shares.push((lanes, first, own));
        }
        let lay_out_share = |(lanes, first, points): (Range<usize>, usize, &mut [(i64, u32)])| {
            let mut layout = Layout::default();
            let mut at_hand = 0;
            for lane in lanes {
                let part =
                    self.collect_intervals(&members[group_range(&members_end, lane)], &mut layout.intervals);
                if let Some(part) = part.filter(|&part| part != at_hand) {
                    self.parts[std::mem::replace(&mut at_hand, part)].set_aside(self.parts);
                }
                let own = group_range(&points_end, lane);
                layout.add_lane(self.is_stream[lane], &mut points[own.start - first..own.end - first]);
            }
            layout
        };
        let mut layouts = shares.into_par_iter().map(lay_out_share).collect::<Vec<_>>().into_iter();
        let mut all = layouts.next().unwrap_or_default();
        layouts.for_each(|layout| all.append(layout));
        points.iter().zip(all.nodes).for_each(|(point, node)| node_of[point.1 as usize] = node);
        all.moments
    }

    /// A lane's spans, and the two phases of their waits, outermost first. Returns their part.
    fn collect_intervals(&self, members: &[SpanNumber], intervals: &mut Vec<Interval>) -> Option<usize> {
        intervals.clear();
        let first = *members.first()?;
        let first_span = self.span(first);
        let part = &self.parts[first_span.part as usize];
        for &span in members {
            let row = (first_span.span + span - first) as usize;
            let start = part.run_time(part.spans.start[row]);
            let end = part.run_time(part.spans.end[row]);
            intervals.push(Interval { start, end, span, activity: Activity::Running });
            for wait in part.waits.within(row..row + 1).map(|wait| part.waits.row(wait)) {
                let [start, ready, end] = [wait.start, wait.ready, wait.end].map(|time| part.run_time(time));
                intervals.push(Interval { start, end: ready, span, activity: Activity::Blocked });
                intervals.push(Interval { start: ready, end, span, activity: Activity::Queued });
            }
        }
        intervals.sort_by_key(|interval| (interval.start, Reverse(interval.end)));
        Some(first_span.part as usize)
    }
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
