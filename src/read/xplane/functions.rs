//! TensorFlow's functions. A call that hands one to the executor's threads waits, and goes on when all their tasks for it are done.

use rustc_hash::{FxHashMap, FxHashSet};

use super::purpose::{Purpose, Spot};
use super::stats::{Context, Particulars};
use crate::meaning::tensorflow::EXECUTOR_WAIT;
use crate::read::labels::Labelling;
use crate::state::builder::{Anchor, Builder, NewEdge};
use crate::state::{EdgeKind, Kind, SpanId, TrackId};

#[derive(Default)]
pub struct Functions {
    /// Each with its thread and its start.
    calls: Vec<(TrackId, i64, SpanId)>,
    /// The executor's tasks and the ends of its runs, each with its start. An end has `true`.
    stages: Vec<(i64, bool, Context, SpanId)>,
    input_calls: Vec<(TrackId, i64, SpanId)>,
    async_ends: Vec<(Context, Spot)>,
}

impl Functions {
    pub fn note(&mut self, spot: Spot, purpose: Purpose, particulars: &Particulars) {
        let Some(span) = spot.span else { return };
        match (purpose, particulars.consumes) {
            (Purpose::FunctionCall, _) => self.calls.push((spot.track, spot.time, span)),
            (Purpose::FunctionTask, Some(run)) => self.stages.push((spot.time, false, run, span)),
            (Purpose::FunctionEnd, Some(run)) => self.stages.push((spot.time, true, run, span)),
            (Purpose::InputCall, _) => self.input_calls.push((spot.track, spot.time, span)),
            (Purpose::AsyncEnd, Some(operation)) => self.async_ends.push((operation, spot)),
            _ => {}
        }
    }

    /// `start_of` finds where the run that goes on at some time was asked for.
    pub fn add_edges(mut self, start_of: impl Fn(Context, i64) -> Option<Spot>, builder: &mut Builder) {
        self.link_input_calls(&start_of, builder);
        self.calls.sort_unstable();
        self.stages.sort_unstable();
        // Ids are used again, so an end takes the tasks since the last end.
        let mut tasks = FxHashMap::<Context, Vec<SpanId>>::default();
        let mut waits = FxHashSet::default();
        for &(time, is_end, run, span) in &self.stages {
            let thread = builder.spans[span].track;
            let start = start_of(run, time).filter(|start| start.track != thread);
            let call = start.and_then(|start| self.call_around(start, time, builder));
            // A task alone shows the wait, since the recording may stop before the last run's end is noted.
            if let Some(call) = call.filter(|&call| waits.insert(call)) {
                let name = builder.name_of(call).to_owned();
                builder.spans[call].label = builder.label(&name, "", Kind::Op, EXECUTOR_WAIT);
            }
            if !is_end {
                tasks.entry(run).or_default().push(span);
                continue;
            }
            for task in tasks.remove(&run).unwrap_or_default() {
                if builder.spans[task].track != thread {
                    // The task that asks for the end may itself be closed only later.
                    let from = Anchor::At(task, builder.spans[task].end.min(time));
                    builder.edges.push(NewEdge::new(EdgeKind::Flow, from, Anchor::StartOf(span)));
                }
            }
            if let Some(call) = call {
                let to = Anchor::At(call, builder.spans[call].end);
                builder.edges.push(NewEdge::new(EdgeKind::Handover, Anchor::StartOf(span), to));
            }
        }
    }

    /// A function takes its input on a thread of its own, where only the operation's end says who asked.
    fn link_input_calls(&mut self, start_of: impl Fn(Context, i64) -> Option<Spot>, builder: &mut Builder) {
        self.input_calls.sort_unstable();
        for &(operation, end) in &self.async_ends {
            let Some(Spot { time: asked, span: Some(asker), .. }) = start_of(operation, end.time) else {
                continue;
            };
            let begun =
                self.input_calls.partition_point(|&(track, time, _)| (track, time) <= (end.track, end.time));
            if let Some(&(track, time, call)) = self.input_calls[..begun].last()
                && track == end.track
                && time >= asked
            {
                builder.edges.push(NewEdge::new(
                    EdgeKind::Flow,
                    Anchor::StartOf(asker),
                    Anchor::StartOf(call),
                ));
            }
        }
    }

    /// The innermost call in which a run began, and that was still open at `time`.
    fn call_around(&self, start: Spot, time: i64, builder: &Builder) -> Option<SpanId> {
        /// A call may have run some functions of its own before this one.
        const LOOK_BACK: usize = 16;
        let begun =
            self.calls.partition_point(|&(track, begins, _)| (track, begins) <= (start.track, start.time));
        let of_thread = self.calls[..begun].iter().rev().take(LOOK_BACK).filter(|call| call.0 == start.track);
        of_thread.map(|&(.., call)| call).find(|&call| builder.spans[call].end >= time)
    }
}
