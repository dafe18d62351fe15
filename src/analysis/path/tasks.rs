//! Links from a task-based runtime's tables: creators, events, waits, logged dependencies, and shared processors.

use std::cell::LazyCell;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::graph::WITH_FIRST_INPUT;
use super::moments::{Activity, Handle};
use super::result::Reason;
use super::wiring::{Dependency, Wiring};
use crate::analysis::pieces::{Phase, Pieces};
use crate::link::tasks::{Definition, EventGraph, EventId};
use crate::state::tasking::{EventKind, SpyLinkKind};
use crate::state::{EventKey, IdVec, Kind, Maybe, Part, PartId, SpanId, SpanRef, TrackKind, numbered};
use crate::thresholds::LONGEST_TASK_LAUNCH_NS;

/// How many creators back a cause is looked for. It only bounds the work on a damaged log.
const LONGEST_DETOUR: usize = 64;

/// What can be worked out before there are lanes.
pub struct Tasks {
    events: EventGraph,
    handovers: Vec<Handover>,
}

/// A task gave up its processor, and another then got it. Times are in run time.
struct Handover {
    from: SpanRef,
    stops: i64,
    to: SpanRef,
    starts: i64,
}

/// Who asked for something, and when.
#[derive(Clone, Copy)]
struct Request {
    creator: Maybe<EventKey>,
    time: i64,
}

/// A task, and the moment at which it became ready.
struct ReadyTask {
    span: SpanRef,
    ready: Handle,
}

impl Tasks {
    pub fn of(parts: &[Part]) -> Tasks {
        let (events, handovers) = rayon::join(
            || EventGraph::of(parts),
            || numbered(parts).flat_map(|(id, part)| handovers(id, part)).collect(),
        );
        Tasks { events, handovers }
    }

    pub fn add_to(self, wiring: &mut Wiring) {
        for Handover { from, stops, to, starts } in self.handovers {
            let frees = wiring.at(from, stops);
            let takes = wiring.at(to, starts);
            wiring.link(frees, takes, Dependency { is_contention: true, ..Dependency::new(Reason::Queue) });
        }
        add_dependencies(wiring, self.events);
    }
}

fn add_dependencies(wiring: &mut Wiring, events: EventGraph) {
    let lanes = wiring.lanes;
    let parts = lanes.parts;
    let triggers = add_events(wiring, &events);
    let trigger_of = |key| triggers[events.id(key)?];
    let mut tasks_by_operation = FxHashMap::default();
    let has_spy_links = parts.iter().any(|part| !part.tasking.spy_links.is_empty());
    let allocations = LazyCell::new(|| allocations(parts));
    let creators = LazyCell::new(|| creators(parts));
    for (part_id, part) in numbered(parts) {
        let launches = &part.tasking.launches;
        // Looked up apart from the branching below, their cache misses overlap.
        let keys = launches.awaited.par_iter().zip(&*launches.creator);
        let causes: Vec<_> =
            keys.map(|(&awaited, &creator)| (trigger_of(awaited), events.owner(creator))).collect();
        for (launch, (awaited, creator)) in launches.rows().zip(causes) {
            let span = SpanRef::new(part_id, launch.span);
            let has_history = launch.creator.is_some()
                || launch.awaited.is_some()
                || launch.ready < part.spans.start[launch.span];
            if !has_history || lanes.lane(span).is_none() {
                continue;
            }
            let [start, _] = lanes.times(span);
            let ready_time = part.run_time(launch.ready).min(start);
            let ready = wiring.moment(ready_time, Activity::Pending, Some(span));
            let starts = wiring.at(span, start);
            wiring.link(ready, starts, Dependency::new(Reason::Queue));
            wiring.link(awaited, ready, Dependency::new(Reason::Runtime));
            let (creator, created) = match creator {
                // An instance does nothing itself, so what it seems to launch goes back to its own creator.
                Some(instance) if lanes.lane(instance).is_none() => match allocations.get(&launch.creator) {
                    Some(request) => (events.owner(request.creator), request.time),
                    None => (None, ready_time),
                },
                creator => (creator, part.run_time(launch.created)),
            };
            if let Some(creator) = creator.filter(|&creator| creator != span) {
                let reason = match ready_time.saturating_sub(created) {
                    _ if creator.part != span.part => Reason::Communication,
                    ..=LONGEST_TASK_LAUNCH_NS => Reason::Launch,
                    _ => Reason::Unexplained,
                };
                // Clocks drift, so another node's task may seem to begin after its message arrived.
                let is_late = |creator: SpanRef| lanes.times(creator)[0] > ready_time;
                let cause = if creator.part != span.part && is_late(creator) {
                    let lineage =
                        std::iter::successors(Some(creator), |task| events.owner(*creators.get(task)?));
                    lineage.take(LONGEST_DETOUR).find(|&task| !is_late(task))
                } else {
                    Some(creator)
                };
                let launches = cause.and_then(|cause| wiring.at(cause, created.min(ready_time)));
                let is_inferred = cause != Some(creator);
                wiring.link(launches, ready, Dependency { is_inferred, ..Dependency::new(reason) });
            }
            if has_spy_links && part.kind_of(launch.span) == Kind::Task {
                tasks_by_operation.insert(launch.operation, ReadyTask { span, ready });
            }
        }
    }
    add_waits(wiring, trigger_of);
    add_spy_links(wiring, &events, &tasks_by_operation);
}

/// The key of each span's creator.
fn creators(parts: &[Part]) -> FxHashMap<SpanRef, Maybe<EventKey>> {
    let of_parts = numbered(parts).flat_map(|(id, part)| {
        part.tasking.launches.rows().map(move |launch| (SpanRef::new(id, launch.span), launch.creator))
    });
    of_parts.collect()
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

/// Returns the moment at which each event triggers, for those that are defined.
fn add_events(wiring: &mut Wiring, events: &EventGraph) -> IdVec<EventId, Option<Handle>> {
    let dependency = Dependency::new(Reason::Runtime);
    let trigger = |id| match events.definition(id) {
        Some(_) => Some(wiring.junction()),
        None => wiring.end_of(events.finisher(id)?),
    };
    let triggers: IdVec<EventId, Option<Handle>> = events.ids().map(trigger).collect();
    let actor =
        |id| events.owner(events.definition(id).filter(|found| found.kind != EventKind::External)?.actor);
    let actors: Vec<Option<SpanRef>> =
        events.ids().positions().into_par_iter().map(EventId::new).map(actor).collect();
    for (id, actor) in events.ids().zip(actors) {
        let Some(Definition { kind, made, .. }) = events.definition(id) else { continue };
        let trigger = triggers[id];
        let makes = actor.and_then(|actor| wiring.at(actor, made));
        let makes = makes.unwrap_or_else(|| wiring.moment(made, Activity::Idle, None));
        wiring.link(makes, trigger, dependency);
        let mut gathers = trigger;
        if kind == EventKind::Any {
            gathers = Some(wiring.moment(WITH_FIRST_INPUT, Activity::Idle, None));
            wiring.link(gathers, trigger, dependency);
        }
        for &input in events.inputs(id) {
            wiring.link(triggers[input], gathers, dependency);
        }
    }
    triggers
}

/// A task's wait for an unknown event is put down to the task that ended last meanwhile.
fn add_waits(wiring: &mut Wiring, trigger_of: impl Fn(Maybe<EventKey>) -> Option<Handle>) {
    let lanes = wiring.lanes;
    let task_ends = LazyCell::new(|| {
        let tasks = numbered(lanes.parts).flat_map(|(id, part)| {
            part.spans
                .ids()
                .filter(|&span| part.kind_of(span) == Kind::Task)
                .map(move |span| SpanRef::new(id, span))
        });
        let mut ends: Vec<(i64, SpanRef)> = tasks.map(|task| (lanes.times(task)[1], task)).collect();
        ends.sort_unstable();
        ends
    });
    for (part_id, part) in numbered(lanes.parts) {
        for wait in part.waits.rows() {
            let start = part.run_time(wait.start);
            let ready = part.run_time(wait.ready);
            let wakes = wiring.at(SpanRef::new(part_id, wait.span), ready);
            let is_in_task =
                || part.spans.lineage(wait.span).last().is_some_and(|root| part.kind_of(root) == Kind::Task);
            if let Some(trigger) = trigger_of(wait.event) {
                wiring.link(trigger, wakes, Dependency::new(Reason::Runtime));
            } else if is_in_task()
                && let Some(&(end, task)) =
                    task_ends[..task_ends.partition_point(|&(end, _)| end <= ready)].last()
                && end > start
            {
                let ends = wiring.end_of(task);
                wiring.link(ends, wakes, Dependency::new(Reason::Unexplained).inferred());
            }
        }
    }
}

/// A task that was ready while another ran on its processor could start only when that one paused or ended.
fn handovers(part_id: PartId, part: &Part) -> Vec<Handover> {
    let pieces = Pieces::of(part);
    let mut ready_times = IdVec::<SpanId, i64>::filled(i64::MAX, part.spans.len());
    for launch in part.tasking.launches.rows() {
        ready_times[launch.span] = launch.ready;
    }
    let mut found = Vec::new();
    for track in part.tracks.of_kind(TrackKind::Processor) {
        let tasks = || part.tracks.spans(track).filter(|&span| part.kind_of(span) == Kind::Task);
        let mut stops = Vec::new();
        for task in tasks() {
            pieces.for_each(task, |phase, _, end| {
                if phase == Phase::Running {
                    stops.push((end, task));
                }
            });
        }
        stops.sort();
        for task in tasks() {
            let start = part.spans.start[task];
            if let Some(&(stop, other)) = stops[..stops.partition_point(|&(stop, _)| stop <= start)].last()
                && stop > ready_times[task]
                && other != task
            {
                found.push(Handover {
                    from: SpanRef::new(part_id, other),
                    stops: part.run_time(stop),
                    to: SpanRef::new(part_id, task),
                    starts: part.run_time(start),
                });
            }
        }
    }
    found
}

/// `tasks` are by operation.
fn add_spy_links(wiring: &mut Wiring, events: &EventGraph, tasks: &FxHashMap<u64, ReadyTask>) {
    let dependency = Dependency::new(Reason::Runtime);
    let mut junctions = FxHashMap::default();
    let mut event = |wiring: &mut Wiring, key: u64| {
        *junctions.entry(key).or_insert_with(|| {
            // A copy's finish event has the same id in both logs.
            let junction = wiring.junction();
            let ends = events.owner(EventKey::of(key)).and_then(|span| wiring.end_of(span));
            wiring.link(ends, junction, dependency);
            junction
        })
    };
    for link in wiring.lanes.parts.iter().flat_map(|part| part.tasking.spy_links.rows()) {
        let (from, to) = match link.kind {
            SpyLinkKind::EventToEvent => (Some(event(wiring, link.from)), Some(event(wiring, link.to))),
            SpyLinkKind::EventToOperation => {
                (Some(event(wiring, link.from)), tasks.get(&link.to).map(|task| task.ready))
            }
            SpyLinkKind::OperationToEvent => (
                tasks.get(&link.from).and_then(|task| wiring.end_of(task.span)),
                Some(event(wiring, link.to)),
            ),
            SpyLinkKind::ParentToChild => continue,
        };
        wiring.link(from, to, dependency);
    }
}
