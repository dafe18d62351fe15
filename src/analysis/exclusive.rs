//! Exclusive time: how much of a span's duration is its own.

use crate::state::{Nesting, Part, TrackId};

/// Keeps its buffers from one track to the next.
#[derive(Default)]
pub struct ExclusiveTime {
    open: Vec<(usize, i64)>,
    covered_until: Vec<i64>,
    own: Vec<i64>,
}

impl ExclusiveTime {
    /// The exclusive time of each span of a track, in order.
    pub fn of_track(&mut self, part: &Part, track: TrackId) -> &[i64] {
        let range = part.tracks.spans(track);
        let starts = &part.spans.start[range.clone()];
        let ends = &part.spans.end[range.clone()];
        self.own.clear();
        match part.tracks.nesting[track] {
            Nesting::Stack => self.sweep(starts, ends),
            Nesting::Concurrent => {
                self.subtract_children(starts, ends, &part.spans.parent_distance[range.clone()])
            }
        }
        if !part.waits.is_empty() {
            for wait in part.waits.within(range.clone()) {
                let own = &mut self.own[wait.span - range.start];
                *own = (*own - (wait.end - wait.start)).max(0);
            }
        }
        &self.own
    }

    /// Gives each instant to the open span that started last.
    fn sweep(&mut self, starts: &[i64], ends: &[i64]) {
        self.own.resize(starts.len(), 0);
        let mut now = i64::MIN;
        for span in 0..=starts.len() {
            let next_start = starts.get(span).copied().unwrap_or(i64::MAX);
            while let Some(&(latest, end)) = self.open.last() {
                let until = end.min(next_start).max(now);
                self.own[latest] += until - now;
                now = until;
                if end > next_start {
                    break;
                }
                self.open.pop();
            }
            now = next_start;
            if let Some(&end) = ends.get(span) {
                self.open.push((span, end));
            }
        }
    }

    /// Children that overlap each other, or outlive their parent, take each instant of it only once.
    fn subtract_children(&mut self, starts: &[i64], ends: &[i64], parent_distances: &[u32]) {
        self.own.extend(starts.iter().zip(ends).map(|(start, end)| end - start));
        self.covered_until.clear();
        self.covered_until.extend_from_slice(starts);
        for (child, &distance) in parent_distances.iter().enumerate().filter(|(_, distance)| **distance > 0) {
            let parent = child - distance as usize;
            let from = starts[child].max(self.covered_until[parent]);
            let to = ends[child].min(ends[parent]);
            if to > from {
                self.own[parent] -= to - from;
                self.covered_until[parent] = to;
            }
        }
    }
}
