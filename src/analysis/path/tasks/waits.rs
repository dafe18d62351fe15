//! A task that waits goes on once its event has triggered.

use std::cell::LazyCell;

use super::events::Triggers;
use crate::analysis::path::lanes::Lanes;
use crate::analysis::path::moments::Activity;
use crate::analysis::path::result::Reason;
use crate::analysis::path::wiring::{Dependency, Wiring};
use crate::state::tasking::EventKind;
use crate::state::{Kind, SpanRef, numbered};

pub fn add_waits(wiring: &mut Wiring, triggers: &Triggers) {
    let lanes = wiring.lanes;
    let task_ends = LazyCell::new(|| task_ends(lanes));
    let has_several_nodes = lanes.parts.iter().any(|part| part.header.rank_count > Some(1));
    for (part_id, part) in numbered(lanes.parts) {
        for wait in part.waits.rows() {
            let span = SpanRef::new(part_id, wait.span);
            let start = part.run_time(wait.start);
            let ready = part.run_time(wait.ready);
            let wakes = wiring.at(span, ready);
            let trigger = triggers.moment(wait.event);
            let delivery = triggers.delivery(wait.event);
            // A barrier's last arrival travels to its owner and on to all nodes, so it may precede the wait that it ends.
            let is_barrier_under_way = || {
                let definition = triggers.events.id(wait.event).and_then(|id| triggers.events.definition(id));
                definition.is_some_and(|barrier| {
                    barrier.kind == EventKind::Barrier && start.saturating_sub(barrier.made) < ready - start
                })
            };
            let is_in_task =
                || part.spans.lineage(wait.span).last().is_some_and(|root| part.kind_of(root) == Kind::Task);
            if delivery.is_open {
                let delivered = wiring.moment(ready, Activity::AwaitingRank, Some(span));
                let blocks = wiring.at(span, start);
                wiring.link(blocks, delivered, delivery);
                wiring.link(trigger, delivered, delivery);
                wiring.link(delivered, wakes, delivery);
            } else if has_several_nodes && is_barrier_under_way() {
                let delivered = wiring.moment(ready, Activity::Idle, Some(span));
                wiring.link(trigger, delivered, Dependency::new(Reason::Communication).certain());
                wiring.link(delivered, wakes, delivery);
            } else if trigger.is_some() {
                wiring.link(trigger, wakes, delivery);
            } else if is_in_task()
                && let Some(&(end, task)) =
                    task_ends[..task_ends.partition_point(|&(end, _)| end <= ready)].last()
                && end > start
            {
                // The event is unknown, so the wait is put down to the task that ended last meanwhile.
                let ends = wiring.end_of(task);
                wiring.link(ends, wakes, Dependency::new(Reason::Unexplained).inferred());
            }
        }
    }
}

fn task_ends(lanes: &Lanes) -> Vec<(i64, SpanRef)> {
    let tasks = numbered(lanes.parts).flat_map(|(id, part)| {
        part.spans
            .ids()
            .filter(|&span| part.kind_of(span) == Kind::Task)
            .map(move |span| SpanRef::new(id, span))
    });
    let mut ends = Vec::from_iter(tasks.map(|task| (lanes.times(task)[1], task)));
    ends.sort_unstable();
    ends
}
