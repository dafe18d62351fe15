//! Spans on a processor, cut wherever they stop running, and stacked into levels as legion_prof draws them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::state::{Grouped, Part, SpanId, TrackKind};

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
    /// The waits and calls of each span, in time order.
    pauses: Grouped<SpanId, Pause>,
}

#[derive(Clone, Copy, Default)]
struct Pause {
    start: i64,
    ready: i64,
    end: i64,
}

impl<'a> Pieces<'a> {
    pub fn of(part: &'a Part) -> Self {
        let spans = &part.spans;
        let mut pauses = Vec::new();
        for track in part.tracks.of_kind(TrackKind::Processor) {
            let call = |span| {
                Some((
                    spans.parent(span)?,
                    Pause { start: spans.start[span], ready: spans.end[span], end: spans.end[span] },
                ))
            };
            pauses.extend(part.tracks.spans(track).filter_map(call));
        }
        pauses.extend(
            part.waits
                .rows()
                .map(|wait| (wait.span, Pause { start: wait.start, ready: wait.ready, end: wait.end })),
        );
        let mut pauses = Grouped::new(if pauses.is_empty() { 0 } else { spans.len() }, &pauses);
        for waits in part.waits.span.chunk_by(|a, b| a == b) {
            pauses[waits[0]].sort_by_key(|pause| pause.start);
        }
        Pieces { part, pauses }
    }

    pub fn is_cut(&self, span: SpanId) -> bool {
        !self.pauses.values.is_empty() && !self.pauses[span].is_empty()
    }

    /// A span's pieces in order, in the part's own time. Those of no length are kept, but for a last one.
    #[inline]
    pub fn for_each(&self, span: SpanId, mut visit: impl FnMut(Phase, i64, i64)) {
        let mut now = self.part.spans.start[span];
        let end = self.part.spans.end[span];
        if !self.is_cut(span) {
            return visit(Phase::Running, now, end);
        }
        for pause in &self.pauses[span] {
            let [stops, is_ready, resumes] =
                [pause.start, pause.ready, pause.end].map(|time| time.clamp(now, end));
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

pub struct Levels {
    pub of_interval: Vec<u32>,
    pub count: u32,
}

/// Gives each interval, in order of start, the lowest free level. One that starts just as another ends does
/// not get its level.
pub fn stack_into_levels(intervals: impl Iterator<Item = (i64, i64)>) -> Levels {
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
    Levels { of_interval: levels.collect(), count }
}
