//! Hand-offs between threads, and the tasks in which a pool's threads work for an operation.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::functions::Functions;
use super::purpose::{Purpose, Spot};
use super::stats::{Context, POOL, PROGRAM_RUN, Particulars};
use crate::meaning::xla;
use crate::state::builder::{Anchor, Builder, NewEdge, NewSpan};
use crate::state::{EdgeKind, Kind, LabelId, SpanId, TrackId};
use crate::thresholds::THREAD_WAKE_NS;

#[derive(Default)]
pub struct Handoffs {
    producers: Vec<(Context, Spot)>,
    consumers: Vec<(Context, Spot)>,
    completions: Vec<(Context, SpanId)>,
    operations: Vec<SpanId>,
    /// Each with its thread.
    operation_ends: Vec<(TrackId, SpanId)>,
    task_ends: Vec<(TrackId, i64)>,
    functions: Functions,
}

impl Handoffs {
    pub fn note(&mut self, spot: Spot, purpose: Purpose, particulars: &Particulars) {
        match purpose {
            Purpose::OperationEnd => {
                return self.operation_ends.extend(spot.span.map(|span| (spot.track, span)));
            }
            Purpose::Completion => {
                return self.completions.extend(particulars.consumes.zip(spot.span));
            }
            Purpose::HostOperation => return self.operations.extend(spot.span),
            Purpose::TaskEnd => self.task_ends.push((spot.track, spot.time)),
            _ => self.functions.note(spot, purpose, particulars),
        }
        self.producers.extend(particulars.produces.map(|context| (context, spot)));
        self.consumers.extend(particulars.consumes.map(|context| (context, spot)));
    }

    pub fn add_tasks_and_edges(mut self, builder: &mut Builder) {
        self.producers.sort_by_key(|&(context, spot)| (context, spot.time));
        self.consumers.sort_by_key(|&(_, spot)| spot.time);
        self.task_ends.sort_unstable();
        self.link_transfers(builder);
        std::mem::take(&mut self.functions).add_edges(|run, time| self.producer_of(run, time), builder);
        let mut pool = Pool::new(&self, builder);
        for &(context, consumer) in &self.consumers {
            let Some(producer) = self.producer_of(context, consumer.time) else { continue };
            let span = match context.kind {
                POOL => pool.add_task(producer, consumer, self.end_of_task(consumer), builder),
                _ => consumer.span,
            };
            if producer.track == consumer.track {
                continue;
            }
            let from = producer.span.map_or_else(|| pool.anchor_of(producer), Anchor::StartOf);
            let to = match span {
                Some(span) => Anchor::StartOf(span),
                None if pool.has_span_within(consumer, self.end_of_task(consumer)) => {
                    Anchor::Next(consumer.track, consumer.time)
                }
                None => continue,
            };
            builder.edges.push(NewEdge::new(EdgeKind::Flow, from, to));
        }
    }

    /// Some ids are used again, so it is the last that came before.
    fn producer_of(&self, context: Context, time: i64) -> Option<Spot> {
        let earlier = self.producers.partition_point(|&(own, spot)| (own, spot.time) <= (context, time));
        self.producers[..earlier].last().filter(|&&(own, _)| own == context).map(|&(_, spot)| spot)
    }

    /// The time from a transfer's call to its completion is the device's. A program's run has its operations to go by.
    fn link_transfers(&self, builder: &mut Builder) {
        for &(context, completion) in
            self.completions.iter().filter(|(context, _)| context.kind != PROGRAM_RUN)
        {
            let done = builder.spans[completion].start;
            if let Some(call) = self.producer_of(context, done).and_then(|producer| producer.span) {
                let from = Anchor::At(call, builder.spans[call].end.min(done));
                builder.edges.push(NewEdge::new(EdgeKind::Event, from, Anchor::StartOf(completion)));
            }
        }
    }

    fn end_of_task(&self, start: Spot) -> Option<i64> {
        let next = self.task_ends.partition_point(|&end| end < (start.track, start.time));
        self.task_ends.get(next).filter(|&&(track, _)| track == start.track).map(|&(_, time)| time)
    }
}

/// On a CPU, an operation hands most of its arithmetic to a pool, and may return before that is done. The tasks have
/// only an instant at each end, so they are given spans that are named after the operation.
struct Pool {
    /// By track and start: operations and their tasks, each with its end and the label of its operation.
    working: BTreeMap<(TrackId, i64), (i64, LabelId)>,
    /// Each by track, in order.
    operation_ends: Vec<(TrackId, i64)>,
    span_starts: Vec<(TrackId, i64)>,
    /// Each with the span that has ended last among those that started by then, and that end.
    last_ends: Vec<(SpanId, i64)>,
    task_labels: FxHashMap<LabelId, LabelId>,
}

impl Pool {
    fn new(handoffs: &Handoffs, builder: &Builder) -> Pool {
        let spans = &builder.spans;
        let operations = handoffs.operations.iter().map(|&span| spans[span]);
        let working = operations.map(|span| ((span.track, span.start), (span.end, span.label))).collect();
        let mut operation_ends =
            Vec::from_iter(handoffs.operation_ends.iter().map(|&(track, span)| (track, spans[span].end)));
        operation_ends.sort_unstable();
        let mut in_order = Vec::new();
        if !handoffs.task_ends.is_empty() {
            in_order.extend(spans.ids());
            in_order.sort_by_key(|&span| (spans[span].track, spans[span].start));
        }
        let span_starts = in_order.iter().map(|&span| (spans[span].track, spans[span].start)).collect();
        let mut last_ends = Vec::<(SpanId, i64)>::new();
        for span in in_order {
            let outer = last_ends
                .last()
                .filter(|&&(last, end)| spans[last].track == spans[span].track && end > spans[span].end);
            last_ends.push(outer.copied().unwrap_or((span, spans[span].end)));
        }
        Pool { working, operation_ends, span_starts, last_ends, task_labels: FxHashMap::default() }
    }

    /// A thread that has ended one program hands the next to the pool, when it is in no span any more.
    fn anchor_of(&self, asked: Spot) -> Anchor {
        let started = self.span_starts.partition_point(|&span| span <= (asked.track, asked.time));
        let last = started.checked_sub(1).filter(|&last| self.span_starts[last].0 == asked.track);
        match last.map(|last| self.last_ends[last]) {
            Some((span, end))
                if (1..=THREAD_WAKE_NS).contains(&(asked.time - end))
                    && self.operation_at(asked).is_none() =>
            {
                Anchor::At(span, end)
            }
            _ => Anchor::Enclosing(asked.track, asked.time),
        }
    }

    /// A task has no `end` if the recording stopped first.
    fn has_span_within(&self, start: Spot, end: Option<i64>) -> bool {
        let next = self.span_starts.partition_point(|&span| span < (start.track, start.time));
        let end = end.unwrap_or(start.time.saturating_add(THREAD_WAKE_NS));
        self.span_starts.get(next).is_some_and(|&span| span <= (start.track, end))
    }

    fn operation_at(&self, Spot { track, time, .. }: Spot) -> Option<LabelId> {
        /// A task may have run some operations of its own before it asks for another task.
        const LOOK_BACK: usize = 64;
        let mut started = self.working.range((track, i64::MIN)..=(track, time)).rev().take(LOOK_BACK);
        started.find(|(_, (end, _))| *end >= time).map(|(_, &(_, operation))| operation)
    }

    fn add_task(
        &mut self,
        asked: Spot,
        start: Spot,
        end: Option<i64>,
        builder: &mut Builder,
    ) -> Option<SpanId> {
        let (operation, mut end) = self.operation_at(asked).zip(end)?;
        // A thread that ends the last operation wakes the program, and may not get to note its own end for long.
        let ended = self.operation_ends.partition_point(|&mark| mark <= (start.track, end));
        if let Some(&last @ (_, time)) = self.operation_ends[..ended].last()
            && last > (start.track, start.time)
            && !self.has_span_within(Spot { time, ..start }, Some(end))
        {
            let open = self.working.range((start.track, start.time)..=last).map(|(_, &(end, _))| end);
            end = open.fold(time, i64::max).min(end);
        }
        let label = *self.task_labels.entry(operation).or_insert_with(|| {
            let name = xla::task_name(builder.label_name(operation));
            builder.label_named(&name, &name, "", Kind::Op, xla::POOL_TASK)
        });
        self.working.entry((start.track, start.time)).or_insert((end, operation));
        Some(builder.span(NewSpan {
            start: start.time,
            end,
            track: start.track,
            label,
            ..NewSpan::default()
        }))
    }
}
