//! Works out parents and lanes for spans that are in track order.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::column::Column;
use super::kinds::{Flags, Nesting};
use super::tables::{Spans, Tracks};

/// Fills `parent_distance` on stack tracks, and `lane` everywhere. Parents on concurrent tracks are
/// explicit, and are kept.
pub fn nest(tracks: &Tracks, spans: &mut Spans) {
    let mut parents = spans.parent_distance.to_vec();
    let mut lanes = Vec::new();
    let mut overlapping = Vec::new();
    let mut stack = Vec::new();
    let mut packer = LanePacker::default();
    let mut has_lanes = false;
    for track in tracks.ids() {
        let range = tracks.spans(track);
        let starts = &spans.start[range.clone()];
        let ends = &spans.end[range.clone()];
        let parents = &mut parents[range.positions()];
        let nesting = tracks.nesting[track];
        let known = overlapping.len();
        if nesting == Nesting::Stack {
            find_parents(starts, ends, parents, &mut stack, |span| overlapping.push(range.start + span));
        }
        if nesting == Nesting::Concurrent || overlapping.len() > known {
            lanes.resize(spans.len(), 0);
            has_lanes |= packer.assign(starts, ends, parents, &mut lanes[range.positions()], nesting);
        }
    }
    spans.parent_distance = parents.into();
    spans.lane = if has_lanes { lanes.into() } else { Column::zeros(spans.len()) };
    if !overlapping.is_empty() {
        let mut flags = spans.flags.to_vec();
        for span in overlapping {
            flags[span.index()].set(Flags::OVERLAPPING, true);
        }
        spans.flags = flags.into();
    }
}

/// A span's parent is the latest to start of those that contain it. One that starts where another
/// ends is its sibling.
fn find_parents(
    starts: &[i64],
    ends: &[i64],
    parents: &mut [u32],
    open: &mut Vec<(usize, i64)>,
    mut overlaps: impl FnMut(usize),
) {
    open.clear();
    for (span, (&start, &end)) in starts.iter().zip(ends).enumerate() {
        let mut pokes_out = false;
        while let Some(&(_, open_end)) =
            open.last().filter(|&&(_, open_end)| open_end < end || open_end <= start)
        {
            pokes_out |= open_end > start;
            open.pop();
        }
        if pokes_out {
            overlaps(span);
        }
        parents[span] = open.last().map_or(0, |&(parent, _)| (span - parent) as u32);
        open.push((span, end));
    }
}

/// Puts each span under its parent if it fits there, and otherwise on the lowest free lane.
#[derive(Default)]
struct LanePacker {
    /// The open spans of each lane, outermost first.
    open: Vec<Vec<usize>>,
    busy_until: BinaryHeap<Reverse<(i64, u32)>>,
    free: BinaryHeap<Reverse<u32>>,
}

impl LanePacker {
    /// Returns whether more than one lane was needed.
    fn assign(
        &mut self,
        starts: &[i64],
        ends: &[i64],
        parents: &[u32],
        lanes: &mut [u32],
        nesting: Nesting,
    ) -> bool {
        self.busy_until.clear();
        self.free.clear();
        let mut lane_count = 0;
        for (span, (&start, &end)) in starts.iter().zip(ends).enumerate() {
            if parents[span] > 0 {
                let parent = span - parents[span] as usize;
                let open = &mut self.open[lanes[parent] as usize];
                while open.pop_if(|&mut top| ends[top] <= start).is_some() {}
                let may_nest = |top| top == parent || nesting == Nesting::Stack;
                if open.last().is_some_and(|&top| ends[top] >= end && may_nest(top)) {
                    open.push(span);
                    lanes[span] = lanes[parent];
                    continue;
                }
            }
            while let Some(&Reverse((_, lane))) =
                self.busy_until.peek().filter(|Reverse((until, _))| *until <= start)
            {
                self.busy_until.pop();
                self.free.push(Reverse(lane));
            }
            let lane = self.free.pop().map_or(lane_count, |Reverse(lane)| lane);
            lane_count = lane_count.max(lane + 1);
            if self.open.len() <= lane as usize {
                self.open.push(Vec::new());
            }
            self.open[lane as usize].clear();
            self.open[lane as usize].push(span);
            self.busy_until.push(Reverse((end, lane)));
            lanes[span] = lane;
        }
        lane_count > 1
    }
}
