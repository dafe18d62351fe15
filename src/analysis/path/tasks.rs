//! Links from a task-based runtime's tables: creators, events, waits, Spy logs, and shared processors.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Reason;
use super::graph::WITH_FIRST_INPUT;
use super::lanes::NO_LANE;
use super::moments::Activity;
use super::wiring::{Handle, Why, Wiring};
use crate::analysis::events::{Definition, EventGraph, EventId, SpanRef};
use crate::analysis::pieces::{Phase, Pieces};
use crate::state::tasking::{EventKind, SpyLinkKind};
use crate::state::{Kind, Part, TrackKind};

/// A launch with nothing to wait for is ready sooner than this, so a longer delay has a cause that is not known.
const LONGEST_LAUNCH_NS: i64 = 1_000_000;

/// How many creators back a cause is looked for.
const LONGEST_DETOUR: usize = 64;

/// What can be worked out before there are lanes.
pub struct Tasks {
    events: EventGraph,
    /// A task that gave up its processor, one that then got it, and the times of both.
    handovers: Vec<[(SpanRef, i64); 2]>,
}

impl Tasks {
    pub fn of(parts: &[Part]) -> Tasks {
        let (events, handovers) = rayon::join(
            || EventGraph::of(parts),
            || parts.iter().enumerate().flat_map(|(number, part)| handovers(number, part)).collect(),
        );
        Tasks { events, handovers }
    }

    pub fn add_to(self, wiring: &mut Wiring) {
        for handover in self.handovers {
            let [frees, starts] = handover.map(|(span, time)| wiring.at(span, time));
            wiring.link(frees, starts, Why { is_contention: true, ..Why::new(Reason::Queue) });
        }
        add_dependencies(wiring, self.events);
    }
}

fn add_dependencies(wiring: &mut Wiring, events: EventGraph) {
    let parts = wiring.lanes.parts;
    let triggers = add_events(wiring, &events);
    let trigger_of = |key: u64| triggers[events.id(key)? as usize];
    let mut spy_tasks = FxHashMap::default();
    let has_spy_links = parts.iter().any(|part| !part.spy_links.is_empty());
    let allocations = std::cell::LazyCell::new(|| allocations(parts));
    let creators = std::cell::LazyCell::new(|| creators(parts));
    for (number, part) in parts.iter().enumerate() {
        // Looked up apart from the branching below, their cache misses overlap.
        let keys = part.launches.awaited.par_iter().zip(&*part.launches.creator);
        let causes: Vec<_> =
            keys.map(|(&awaited, &creator)| (trigger_of(awaited), events.owner(creator))).collect();
        for (launch, (awaited, creator)) in part.launches.rows().zip(causes).filter(|(launch, _)| {
            launch.creator != 0
                || launch.awaited != 0
                || launch.ready < part.spans.start[launch.span as usize]
        }) {
            let span = SpanRef::new(number, launch.span as usize);
            if wiring.lanes.lane(span) == NO_LANE {
                continue;
            }
            let start = wiring.lanes.times(span).0;
            let ready_time = part.run_time(launch.ready).min(start);
            let ready = wiring.moment(ready_time, Activity::Pending, Some(span));
            let starts = wiring.at(span, start);
            wiring.link(ready, starts, Why::new(Reason::Queue));
            wiring.link(awaited, ready, Why::new(Reason::Runtime));
            let creator = match creator {
                // An instance does nothing itself, so what it seems to launch goes back to its own creator.
                Some(instance) if wiring.lanes.lane(instance) == NO_LANE => {
                    allocations.get(&launch.creator).and_then(|&(key, time)| Some((events.owner(key)?, time)))
                }
                creator => creator.map(|creator| (creator, part.run_time(launch.created))),
            };
            if let Some((creator, created)) = creator.filter(|creator| creator.0 != span) {
                let reason = match ready_time.saturating_sub(created) {
                    _ if creator.part != span.part => Reason::Communication,
                    ..=LONGEST_LAUNCH_NS => Reason::Launch,
                    _ => Reason::Unexplained,
                };
                // Clocks drift, so another node's task may seem to begin after its message arrived.
                let is_late = |creator: SpanRef| wiring.lanes.times(creator).0 > ready_time;
                let cause = match creator.part != span.part && is_late(creator) {
                    true => std::iter::successors(Some(creator), |task| events.owner(*creators.get(task)?))
                        .take(LONGEST_DETOUR)
                        .find(|&task| !is_late(task)),
                    false => Some(creator),
                };
                let launches = cause.and_then(|cause| wiring.at(cause, created.min(ready_time)));
                wiring.link(launches, ready, Why { is_inferred: cause != Some(creator), ..Why::new(reason) });
            }
            if has_spy_links && part.kind_of(launch.span as usize) == Kind::Task {
                spy_tasks.insert(launch.operation, (span, ready));
            }
        }
    }
    add_waits(wiring, trigger_of);
    add_spy_links(wiring, &events, &spy_tasks);
}

/// The key of each span's creator.
fn creators(parts: &[Part]) -> FxHashMap<SpanRef, u64> {
    let of_parts = parts.iter().enumerate().flat_map(|(number, part)| {
        part.launches.rows().map(move |launch| (SpanRef::new(number, launch.span as usize), launch.creator))
    });
    of_parts.collect()
}

/// By an instance's key: its creator's, and when it was asked for.
fn allocations(parts: &[Part]) -> FxHashMap<u64, (u64, i64)> {
    let of_parts = parts.iter().flat_map(|part| {
        let instances =
            part.launches.rows().filter(|launch| part.kind_of(launch.span as usize) == Kind::Instance);
        instances.map(|launch| (launch.key, (launch.creator, part.run_time(launch.created))))
    });
    of_parts.collect()
}

/// Returns the moment at which each event triggers, for those that are defined.
fn add_events(wiring: &mut Wiring, events: &EventGraph) -> Vec<Option<Handle>> {
    let ids = 0..events.event_count() as EventId;
    let why = Why::new(Reason::Runtime);
    let trigger = |id| {
        if events.definition(id).is_some() {
            Some(wiring.junction())
        } else {
            wiring.end_of(events.finisher(id)?)
        }
    };
    let triggers: Vec<Option<Handle>> = ids.clone().map(trigger).collect();
    let actor =
        |id| events.owner(events.definition(id).filter(|found| found.kind != EventKind::External)?.actor);
    let actors: Vec<Option<SpanRef>> = ids.clone().into_par_iter().map(actor).collect();
    for (id, actor) in ids.zip(actors) {
        let (Some(Definition { kind, made, .. }), trigger) = (events.definition(id), triggers[id as usize])
        else {
            continue;
        };
        let makes = actor.and_then(|actor| wiring.at(actor, made));
        let makes = makes.unwrap_or_else(|| wiring.moment(made, Activity::Idle, None));
        wiring.link(makes, trigger, why);
        let mut gathers = trigger;
        if kind == EventKind::Any {
            gathers = Some(wiring.moment(WITH_FIRST_INPUT, Activity::Idle, None));
            wiring.link(gathers, trigger, why);
        }
        events.inputs(id).iter().for_each(|&input| wiring.link(triggers[input as usize], gathers, why));
    }
    triggers
}

/// A task's wait for an unknown event is put down to the task that ended last meanwhile.
fn add_waits(wiring: &mut Wiring, trigger_of: impl Fn(u64) -> Option<Handle>) {
    let lanes = wiring.lanes;
    let parts = wiring.lanes.parts;
    let task_ends = std::cell::LazyCell::new(|| {
        let spans = parts.iter().enumerate().flat_map(|(number, part)| {
            (0..part.spans.len())
                .filter(|&span| part.kind_of(span) == Kind::Task)
                .map(move |span| SpanRef::new(number, span))
        });
        let mut ends: Vec<(i64, SpanRef)> = spans.map(|span| (lanes.times(span).1, span)).collect();
        ends.sort_unstable();
        ends
    });
    for (number, part) in parts.iter().enumerate() {
        for wait in part.waits.rows() {
            let start = part.run_time(wait.start);
            let ready = part.run_time(wait.ready);
            let wakes = wiring.at(SpanRef::new(number, wait.span as usize), ready);
            let is_in_task = || {
                part.spans
                    .lineage(wait.span as usize)
                    .last()
                    .is_some_and(|root| part.kind_of(root) == Kind::Task)
            };
            if let Some(trigger) = trigger_of(wait.event) {
                wiring.link(trigger, wakes, Why::new(Reason::Runtime));
            } else if is_in_task()
                && let Some(&(_, task)) = task_ends[..task_ends.partition_point(|end| end.0 <= ready)]
                    .last()
                    .filter(|end| end.0 > start)
            {
                let ends = wiring.end_of(task);
                wiring.link(ends, wakes, Why::new(Reason::Unexplained).inferred());
            }
        }
    }
}

/// A task that was ready while another ran on its processor could start only when that one paused or ended.
fn handovers(number: usize, part: &Part) -> Vec<[(SpanRef, i64); 2]> {
    let pieces = Pieces::of(part);
    let mut ready_times = vec![i64::MAX; part.spans.len()];
    let mut found = Vec::new();
    part.launches.rows().for_each(|launch| ready_times[launch.span as usize] = launch.ready);
    for track in (0..part.tracks.len()).filter(|&track| part.tracks.kind[track] == TrackKind::Processor as u8)
    {
        let tasks = || part.tracks.spans(track).filter(|&span| part.kind_of(span) == Kind::Task);
        let mut stops = Vec::new();
        tasks().for_each(|task| {
            pieces.for_each(task, |phase, _, end| {
                stops.extend((phase == Phase::Running).then_some((end, task)))
            })
        });
        stops.sort();
        for task in tasks() {
            let start = part.spans.start[task];
            let earlier = stops[..stops.partition_point(|stop| stop.0 <= start)].last();
            if let Some(&(stop, other)) = earlier.filter(|stop| stop.0 > ready_times[task] && stop.1 != task)
            {
                found.push(
                    [(other, stop), (task, start)]
                        .map(|(span, time)| (SpanRef::new(number, span), part.run_time(time))),
                );
            }
        }
    }
    found
}

/// `tasks` has each task and the moment that it became ready, by operation.
fn add_spy_links(wiring: &mut Wiring, events: &EventGraph, tasks: &FxHashMap<u64, (SpanRef, Handle)>) {
    let parts = wiring.lanes.parts;
    let why = Why::new(Reason::Runtime);
    let mut junctions = FxHashMap::default();
    let mut event = |wiring: &mut Wiring, key: u64| {
        *junctions.entry(key).or_insert_with(|| {
            // A copy's finish event has the same id in both logs.
            let junction = wiring.junction();
            let ends = events.owner(key).and_then(|span| wiring.end_of(span));
            wiring.link(ends, junction, why);
            junction
        })
    };
    for link in parts.iter().flat_map(|part| part.spy_links.rows()) {
        let (from, to) = match SpyLinkKind::from_code(link.kind) {
            SpyLinkKind::EventToEvent => (Some(event(wiring, link.from)), Some(event(wiring, link.to))),
            SpyLinkKind::EventToOperation => {
                (Some(event(wiring, link.from)), tasks.get(&link.to).map(|task| task.1))
            }
            SpyLinkKind::OperationToEvent => {
                (tasks.get(&link.from).and_then(|task| wiring.end_of(task.0)), Some(event(wiring, link.to)))
            }
            SpyLinkKind::ParentToChild => continue,
        };
        wiring.link(from, to, why);
    }
}
