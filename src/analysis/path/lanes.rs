//! Lanes: sequences of moments in which one thing happens after another. A thread is a lane, and so is a stream,
//! and so is each task with its calls. The time between two moments belongs to the innermost span.

use std::cmp::Reverse;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::foreground::foreground_threads;
use super::graph::NodeId;
use super::moments::{Activity, Handle, Interval, LaneCutter, Moments, Point, SpanNumber, SpanNumbers};
use super::stalls::Stalls;
use crate::state::column::cells;
use crate::state::columnar::coded_enum;
use crate::state::ids::ids;
use crate::state::maybe::nullable_ids;
use crate::state::{
    Flags, Grouped, IdRange, IdVec, Maybe, Nesting, Part, PartId, Role, SpanRef, TrackId, TrackKind,
    one_by_one,
};

ids! {
    LaneId,
}
nullable_ids!(LaneId);
cells!("<u4": LaneId);

coded_enum! {
    /// Whether a span may begin or end a path. The first of these that a run has is used.
    MayEndPath {
        #[default]
        Yes = "yes",
        /// The runtime, background threads, asynchronous ranges, step annotations, and spans that never ended.
        IfNothingElse = "if-nothing-else",
        Never = "never",
    }
}

pub struct Lanes<'a> {
    pub parts: &'a [Part],
    numbers: SpanNumbers,
    pub lane_of: IdVec<SpanNumber, Maybe<LaneId>>,
    pub may_end_path: IdVec<SpanNumber, MayEndPath>,
    is_stream: IdVec<LaneId, bool>,
    /// The stalls of threads, by lane.
    pauses: Vec<(LaneId, Interval)>,
    /// The spans that wait for a producer with a pace of its own, each with the first of its series.
    pub paced: FxHashMap<SpanNumber, SpanNumber>,
    /// The calls to a loader that keeps up.
    pub unhurried: FxHashSet<SpanNumber>,
    /// The most that any part has, of threads and streams that do more than wait.
    pub working_thread_count: usize,
    /// Work that starts before the work ahead of it has ended, and when it has its stream to itself.
    turns: FxHashMap<SpanNumber, i64>,
}

impl<'a> Lanes<'a> {
    pub fn of(parts: &'a [Part]) -> Self {
        let (lane_of, may_end_path, is_stream) = Default::default();
        let (pauses, paced, unhurried, working_thread_count, turns) = Default::default();
        let mut lanes = Lanes {
            parts,
            numbers: SpanNumbers::of(parts),
            lane_of,
            may_end_path,
            is_stream,
            pauses,
            paced,
            unhurried,
            working_thread_count,
            turns,
        };
        for part in one_by_one(parts) {
            lanes.add(part);
        }
        lanes.pauses.sort_by_key(|&(lane, _)| lane);
        lanes
    }

    fn add(&mut self, part: &Part) {
        let first = self.lane_of.next_id();
        let stalls = Stalls::of(part);
        let foreground = foreground_threads(part, &stalls);
        let mut threads = FxHashMap::default();
        for track in part.tracks.ids() {
            let track_kind = part.tracks.kind[track];
            let is_stream = track_kind == TrackKind::Stream;
            let mut new_lane = || self.is_stream.add(is_stream);
            let shared_lane = match part.tracks.nesting[track] {
                _ if is_stream => Some(new_lane()),
                Nesting::Stack => Some(*threads.entry(part.thread_of(track)).or_insert_with(&mut new_lane)),
                Nesting::Concurrent => None,
            };
            let is_incidental = match track_kind {
                _ if part.process_of(track).is_helper => true,
                TrackKind::Thread => shared_lane.is_none() || !foreground.contains(&part.thread_of(track)),
                other => other == TrackKind::Async,
            };
            for span in part.tracks.spans(track) {
                let role = part.role_of(span);
                // A thread outside the runtime does no work, but it launches some.
                let is_outsider = role == Role::Overlay && track_kind == TrackKind::Processor;
                let may_end_path = match role {
                    Role::Idle(_) | Role::System | Role::Read | Role::Overlay | Role::Lifetime => {
                        MayEndPath::Never
                    }
                    Role::Runtime | Role::Step => MayEndPath::IfNothingElse,
                    _ if is_incidental || part.spans.flags[span].has(Flags::UNCLOSED) => {
                        MayEndPath::IfNothingElse
                    }
                    _ => MayEndPath::Yes,
                };
                let lane = match (shared_lane, part.spans.parent(span)) {
                    // They take no time of their own, but links leave and reach them.
                    (Some(lane), _) if role.counts_for_caller() => lane.into(),
                    _ if may_end_path == MayEndPath::Never && !is_outsider => Maybe::NONE,
                    (Some(lane), _) => lane.into(),
                    (None, Some(parent)) => self.lane_of[first + parent.index()],
                    (None, None) => new_lane().into(),
                };
                self.lane_of.push(lane);
                self.may_end_path.push(may_end_path);
            }
            if is_stream {
                self.add_turns(part, track, first);
            }
        }
        for pause in stalls.pauses {
            let span = first + pause.span.index();
            let [start, end] = [pause.from, pause.to].map(|time| part.run_time(time));
            let interval = Interval { start, end, span, activity: pause.activity };
            self.pauses.extend(self.lane_of[span].get().map(|lane| (lane, interval)));
        }
        self.unhurried.extend(stalls.unhurried.iter().map(|span| first + span.index()));
        for series in stalls.paced_series {
            self.paced.extend(series.iter().map(|span| (first + span.index(), first + series[0].index())));
        }
        self.working_thread_count = self.working_thread_count.max(foreground.len());
    }

    /// A kernel may start early and then block until the one before it is done, as with programmatic dependent launch.
    fn add_turns(&mut self, part: &Part, stream: TrackId, first: SpanNumber) {
        let mut busy_until = i64::MIN;
        for work in part.tracks.spans(stream) {
            let [start, end] = part.times(work);
            if start < busy_until {
                self.turns.insert(first + work.index(), busy_until.min(end));
            }
            busy_until = busy_until.max(end);
        }
    }

    /// When a span began to hold up its lane, if that is later than its start.
    #[inline]
    pub fn turn_of(&self, span: SpanNumber) -> Option<i64> {
        self.turns.get(&span).copied()
    }

    pub fn pause_owners(&self) -> impl Iterator<Item = SpanNumber> {
        self.pauses.iter().map(|(_, pause)| pause.span)
    }

    pub fn is_on_stream(&self, span: SpanNumber) -> bool {
        self.lane_of[span].get().is_some_and(|lane| self.is_stream[lane])
    }

    #[inline]
    pub fn number(&self, span: SpanRef) -> SpanNumber {
        self.numbers.number(span)
    }

    #[inline]
    pub fn lane(&self, span: SpanRef) -> Option<LaneId> {
        self.lane_of[self.number(span)].get()
    }

    /// A span's start and end in run time.
    #[inline]
    pub fn times(&self, span: SpanRef) -> [i64; 2] {
        self.parts[span.part].times(span.span)
    }

    /// Makes a moment wherever a span starts, ends or waits, and at each of the `points`, whose nodes it fills in.
    pub fn cut(&self, points: &[(LaneId, Point)], node_of: &mut IdVec<Handle, NodeId>) -> Moments {
        let lane_count = self.is_stream.len();
        let placed = self.lane_of.with_ids().filter_map(|(span, lane)| Some((lane.get()?, span)));
        let (members, mut points) = rayon::join(
            || Grouped::new(lane_count, &Vec::from_iter(placed)),
            || Grouped::new(lane_count, points),
        );
        let mut all_points = std::mem::take(&mut points.values);

        // Each thread takes lanes with about as many spans.
        let share_count = rayon::current_num_threads();
        let first_lane = |share: usize| members.containing(members.values.len() * share / share_count);
        let mut shares = Vec::new();
        let mut rest = all_points.as_mut_slice();
        for share in 0..share_count {
            let lanes = IdRange::new(first_lane(share), first_lane(share + 1));
            if !lanes.is_empty() {
                let count = points.range(lanes.end - 1).end - points.range(lanes.start).start;
                shares.push((lanes, rest.split_off_mut(..count).unwrap_or_default()));
            }
        }
        let cut_share = |(lanes, mut own_points): (IdRange<LaneId>, &mut [Point])| {
            let mut cutter = LaneCutter::default();
            let mut at_hand = PartId::FIRST;
            for lane in lanes {
                let part = self.collect_intervals(lane, &members[lane], &mut cutter.intervals);
                if let Some(part) = part.filter(|&part| part != at_hand) {
                    self.parts[at_hand].set_aside(self.parts.len());
                    at_hand = part;
                }
                let of_lane = own_points.split_off_mut(..points.range(lane).len()).unwrap_or_default();
                cutter.add_lane(self.is_stream[lane], of_lane);
            }
            cutter
        };
        let mut cutters = shares.into_par_iter().map(cut_share).collect::<Vec<_>>().into_iter();
        let mut all = cutters.next().unwrap_or_default();
        for cutter in cutters {
            all.append(cutter);
        }
        for (point, node) in all_points.iter().zip(all.nodes) {
            node_of[point.handle] = node;
        }
        all.moments
    }

    /// A lane's spans, the two phases of their waits, and its stalls, outermost first. Returns their part.
    fn collect_intervals(
        &self,
        lane: LaneId,
        members: &[SpanNumber],
        intervals: &mut Vec<Interval>,
    ) -> Option<PartId> {
        intervals.clear();
        let first = *members.first()?;
        let first_span = self.numbers.span(first);
        let part = &self.parts[first_span.part];
        for &span in members {
            let row = first_span.span + (span - first);
            if self.may_end_path[span] == MayEndPath::Never && part.role_of(row).counts_for_caller() {
                continue;
            }
            let [start, end] = part.times(row);
            let start = self.turn_of(span).unwrap_or(start);
            intervals.push(Interval { start, end, span, activity: Activity::Running });
            for wait in part.waits.of(row) {
                let [start, ready, end] = [wait.start, wait.ready, wait.end].map(|time| part.run_time(time));
                intervals.push(Interval { start, end: ready, span, activity: Activity::Blocked });
                intervals.push(Interval { start: ready, end, span, activity: Activity::Queued });
            }
        }
        let later = &self.pauses[self.pauses.partition_point(|&(other, _)| other < lane)..];
        intervals.extend(later.iter().take_while(|&&(other, _)| other == lane).map(|&(_, pause)| pause));
        intervals.sort_by_key(|interval| (interval.start, Reverse(interval.end)));
        Some(first_span.part)
    }
}
