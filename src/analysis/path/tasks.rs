//! Links from a task-based runtime's tables: creators, events, waits, Spy logs, and shared processors.

use rustc_hash::FxHashMap;

use super::Reason;
use super::graph::WITH_FIRST_INPUT;
use super::lanes::{Activity, NO_LANE};
use super::wiring::{Handle, Why, Wiring};
use crate::analysis::events::{EventGraph, SpanRef};
use crate::analysis::pieces::{Phase, Pieces};
use crate::state::tasking::{EventKind, SpyLinkKind};
use crate::state::{Kind, Part, TrackKind};

/// A launch with nothing to wait for is ready sooner than this, so a longer delay has a cause that is not known.
const LONGEST_LAUNCH_NS: i64 = 1_000_000;

pub fn add(wiring: &mut Wiring) {
    let parts = wiring.lanes.parts;
    let events = EventGraph::of(parts);
    let triggers = add_events(wiring, &events);
    let trigger_of = |key: u64| triggers[events.id(key)? as usize];
    let mut spy_tasks = FxHashMap::default();
    let has_spy_links = parts.iter().any(|part| !part.spy_links.is_empty());
    let allocations = std::cell::LazyCell::new(|| allocations(parts));
    for (number, part) in parts.iter().enumerate() {
        let mut ready_times = vec![i64::MAX; part.spans.len()];
        for launch in part.launches.rows().filter(|launch| {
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
            let (ready, starts) =
                (wiring.moment(ready_time, Activity::Pending, Some(span)), wiring.at(span, start));
            wiring.link(ready, starts, Why::new(Reason::Queue));
            wiring.link(trigger_of(launch.awaited), ready, Why::new(Reason::Runtime));
            let creator = match events.owner(launch.creator) {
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
                let launches = wiring.at(creator, created.min(ready_time));
                wiring.link(launches, ready, Why::new(reason));
            }
            if part.kind_of(launch.span as usize) == Kind::Task {
                ready_times[launch.span as usize] = launch.ready;
                spy_tasks.extend(has_spy_links.then_some((launch.operation, (span, ready))));
            }
        }
        add_contention(wiring, number, part, &ready_times);
    }
    add_waits(wiring, trigger_of);
    add_spy_links(wiring, &events, &spy_tasks);
}

/// By an instance's key: its creator's, and when it was asked for.
fn allocations(parts: &[Part]) -> FxHashMap<u64, (u64, i64)> {
    let of_parts = parts.iter().flat_map(|part| {
        let instances = part.launches.rows().filter(|launch| part.kind_of(launch.span as usize) == Kind::Instance);
        instances.map(|launch| (launch.key, (launch.creator, part.run_time(launch.created))))
    });
    of_parts.collect()
}

/// Returns the moment at which each event triggers, for those that are defined.
fn add_events(wiring: &mut Wiring, events: &EventGraph) -> Vec<Option<Handle>> {
    let trigger = |node: &crate::analysis::events::EventNode| match node.definition {
        Some(_) => Some(wiring.junction()),
        None => wiring.end_of(node.owner?.1),
    };
    let triggers: Vec<Option<Handle>> = events.nodes.iter().map(trigger).collect();
    for (id, node) in (0..).zip(&events.nodes) {
        let (Some(definition), trigger) = (node.definition, triggers[id as usize]) else { continue };
        let actor = events.owner(definition.actor).filter(|_| definition.kind != EventKind::External);
        let made = actor.and_then(|actor| wiring.at(actor, definition.made));
        let made = made.unwrap_or_else(|| wiring.moment(definition.made, Activity::Idle, None));
        wiring.link(made, trigger, Why::new(Reason::Runtime));
        let mut gathers = trigger;
        if definition.kind == EventKind::Any {
            gathers = Some(wiring.moment(WITH_FIRST_INPUT, Activity::Idle, None));
            wiring.link(gathers, trigger, Why::new(Reason::Runtime));
        }
        for &input in events.inputs(id) {
            wiring.link(triggers[input as usize], gathers, Why::new(Reason::Runtime));
        }
    }
    triggers
}

/// A task's wait for an unknown event is put down to the task that ended last meanwhile.
fn add_waits(wiring: &mut Wiring, trigger_of: impl Fn(u64) -> Option<Handle>) {
    let (lanes, parts) = (wiring.lanes, wiring.lanes.parts);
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
            let (start, ready) = (part.run_time(wait.start), part.run_time(wait.ready));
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
fn add_contention(wiring: &mut Wiring, number: usize, part: &Part, ready_times: &[i64]) {
    let pieces = Pieces::of(part);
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
                let [frees, starts] = [(other, stop), (task, start)]
                    .map(|(span, time)| wiring.at(SpanRef::new(number, span), part.run_time(time)));
                wiring.link(frees, starts, Why { is_contention: true, ..Why::new(Reason::Queue) });
            }
        }
    }
}

/// `tasks` has each task and the moment that it became ready, by operation.
fn add_spy_links(wiring: &mut Wiring, events: &EventGraph, tasks: &FxHashMap<u64, (SpanRef, Handle)>) {
    let (parts, why) = (wiring.lanes.parts, Why::new(Reason::Runtime));
    let mut junctions = FxHashMap::default();
    let mut event = |wiring: &mut Wiring, key: u64| {
        *junctions.entry(key).or_insert_with(|| {
            // A copy's finish event has the same id in both logs.
            let (junction, ends) =
                (wiring.junction(), events.owner(key).and_then(|span| wiring.end_of(span)));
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
