//! A task is ready once its creator has launched it and the event that it awaits has triggered.

use std::cell::LazyCell;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::events::Triggers;
use super::spy::ReadyTask;
use crate::analysis::path::moments::Activity;
use crate::analysis::path::result::Reason;
use crate::analysis::path::wiring::{Dependency, Wiring};
use crate::state::{EventKey, Kind, Maybe, Part, SpanRef, numbered};
use crate::thresholds::LONGEST_TASK_LAUNCH_NS;

/// Who asked for something, and when.
#[derive(Clone, Copy)]
struct Request {
    creator: Maybe<EventKey>,
    time: i64,
}

/// Returns the tasks by their operations, if `lists_tasks`.
pub fn add_launches(
    wiring: &mut Wiring,
    triggers: &Triggers,
    lists_tasks: bool,
) -> FxHashMap<u64, ReadyTask> {
    let lanes = wiring.lanes;
    let parts = lanes.parts;
    let events = triggers.events;
    let mut tasks = FxHashMap::default();
    let allocations = LazyCell::new(|| allocations(parts));
    for (part_id, part) in numbered(parts) {
        let launches = &part.tasking.launches;
        // Looked up apart from the branching below, their cache misses overlap.
        let keys = launches.awaited.par_iter().zip(&*launches.creator);
        let causes: Vec<_> =
            keys.map(|(&awaited, &creator)| (triggers.moment(awaited), events.owner(creator))).collect();
        for (launch, (awaited, creator)) in launches.rows().zip(causes) {
            let span = SpanRef::new(part_id, launch.span);
            if lanes.lane(span).is_none() {
                continue;
            }
            let [start, _] = lanes.times(span);
            let starts = wiring.at(span, start);
            wiring.leave_open(starts);
            if launch.creator.is_none() && launch.awaited.is_none() && part.run_time(launch.ready) >= start {
                continue;
            }
            let ready_time = part.run_time(launch.ready).min(start);
            let is_launched_elsewhere = creator.is_none() && triggers.absent.own(launch.creator);
            let activity = if is_launched_elsewhere { Activity::AwaitingRank } else { Activity::Pending };
            let ready = wiring.moment(ready_time, activity, Some(span));
            wiring.link(ready, starts, Dependency::new(Reason::Queue));
            let delivery = triggers.delivery(launch.awaited);
            wiring.link(awaited, ready, delivery);

            let (creator, created) = match creator {
                // An instance does nothing itself, so what it seems to launch goes back to its own creator.
                Some(instance) if lanes.lane(instance).is_none() => match allocations.get(&launch.creator) {
                    Some(request) => (events.owner(request.creator), request.time),
                    None => (None, ready_time),
                },
                // A message was made by its sender's clock.
                Some(sender) if sender.part != part_id => {
                    (creator, parts[sender.part].run_time(launch.created))
                }
                _ => (creator, part.run_time(launch.created).min(ready_time)),
            };
            match creator.filter(|&creator| creator != span) {
                Some(creator) => {
                    let dependency = match ready_time.saturating_sub(created) {
                        _ if creator.part != part_id => Dependency::new(Reason::Communication).certain(),
                        ..=LONGEST_TASK_LAUNCH_NS => Dependency::new(Reason::Launch),
                        _ if delivery.is_open => delivery,
                        _ => Dependency::new(Reason::Unexplained),
                    };
                    let launches = wiring.at(creator, created);
                    wiring.link(launches, ready, dependency);
                }
                None if is_launched_elsewhere => {
                    let sent = wiring.loose_end(created, Activity::AwaitingRank, Some(span));
                    wiring.link(sent, ready, Dependency::new(Reason::Communication));
                }
                None => wiring.leave_open(ready),
            }
            if lists_tasks && part.kind_of(launch.span) == Kind::Task {
                tasks.insert(launch.operation, ReadyTask { span, ready });
            }
        }
    }
    tasks
}

/// By an instance's key.
fn allocations(parts: &[Part]) -> FxHashMap<Maybe<EventKey>, Request> {
    let of_parts = parts.iter().flat_map(|part| {
        let instances =
            part.tasking.launches.rows().filter(|launch| part.kind_of(launch.span) == Kind::Instance);
        instances.map(|launch| {
            (launch.key, Request { creator: launch.creator, time: part.run_time(launch.created) })
        })
    });
    of_parts.collect()
}
