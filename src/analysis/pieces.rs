//! Spans on a processor, cut wherever they stop running, and stacked into levels as legion_prof draws them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{group_range, grouped};
use crate::state::{Part, TrackKind};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Running,
    /// Blocked on an event, or inside a call.
    Waiting,
    /// Able to run, but not running yet.
    Ready,
}

impl Phase {
    pub fn suffix(self) -> &'static str {
        match self {
            Phase::Running => "",
            Phase::Waiting => " (waiting)",
            Phase::Ready => " (ready)",
        }
    }
}

pub struct Pieces<'a> {
    part: &'a Part,
    /// The start, ready time and end of each wait and call, by span and in time order.
    pauses: Vec<[i64; 3]>,
    pauses_end: Vec<u32>,
}

impl<'a> Pieces<'a> {
    pub fn of(part: &'a Part) -> Self {
        let spans = &part.spans;
        let mut pauses = Vec::new();
        for track in
            (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Processor as u8)
        {
            let call = |span| {
                Some((spans.parent(span)? as u32, [spans.start[span], spans.end[span], spans.end[span]]))
            };
            pauses.extend(part.tracks.spans(track).filter_map(call));
        }
        pauses.extend(part.waits.rows().map(|wait| (wait.span, [wait.start, wait.ready, wait.end])));
        let (mut pauses, pauses_end) = grouped(if pauses.is_empty() { 0 } else { spans.len() }, &pauses);
        for waits in part.waits.span.chunk_by(|a, b| a == b) {
            pauses[group_range(&pauses_end, waits[0] as usize)].sort_by_key(|pause| pause[0]);
        }
        Pieces { part, pauses, pauses_end }
    }

    pub fn is_cut(&self, span: usize) -> bool {
        !self.pauses.is_empty() && !group_range(&self.pauses_end, span).is_empty()
    }

    /// A span's pieces in order, in the part's own time. Those of no length are kept, but for a last one.
    #[inline]
    pub fn for_each(&self, span: usize, mut visit: impl FnMut(Phase, i64, i64)) {
        let mut now = self.part.spans.start[span];
        let end = self.part.spans.end[span];
        if !self.is_cut(span) {
            return visit(Phase::Running, now, end);
        }
        for pause in &self.pauses[group_range(&self.pauses_end, span)] {
            let [stops, is_ready, resumes] = pause.map(|time| time.clamp(now, end));
            visit(Phase::Running, now, stops);
            visit(Phase::Waiting, stops, is_ready);
            visit(Phase::Ready, is_ready, resumes);
            now = resumes;
        }
        if now < end {
            visit(Phase::Running, now, end);
        }
    }
}

/// Gives each interval, in order of start, the lowest free level. One that starts just as another ends does
/// not get its level. Also returns how many levels there are.
pub fn stack_into_levels(intervals: impl Iterator<Item = (i64, i64)>) -> (Vec<u32>, u32) {
    let mut busy = BinaryHeap::new();
    let mut free = BinaryHeap::new();
    let mut count = 0;
    let levels = intervals.map(|(start, end)| {
        while let Some(&(_, level)) = busy.peek().filter(|&&(Reverse(until), _)| until < start) {
            busy.pop();
            free.push(Reverse(level));
        }
        let level = free.pop().map_or(count, |Reverse(level)| level);
        count = count.max(level + 1);
        busy.push((Reverse(end), level));
        level
    });
    (levels.collect(), count)
}
