//! A task-based runtime's event graph, joined across parts, and what each event really came down to.

use rustc_hash::FxHashMap;

use crate::state::Part;
use crate::state::tasking::{EventKind, Launch};

/// A span in a list of parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanRef {
    pub part: u32,
    pub span: u32,
}

impl SpanRef {
    pub fn new(part: usize, span: usize) -> SpanRef {
        SpanRef { part: part as u32, span: span as u32 }
    }

    pub fn in_parts(self, parts: &[Part]) -> (&Part, usize) {
        (&parts[self.part as usize], self.span as usize)
    }
}

pub type EventId = u32;

#[derive(Clone, Copy)]
pub struct EventNode {
    /// The span that has this key, and the one whose end triggers it. They differ for a GPU task's kernel.
    pub owner: Option<(SpanRef, SpanRef)>,
    /// For an event that a record defines, which wins over a span's end.
    pub definition: Option<Definition>,
    /// That of the owner.
    operation: u64,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub kind: EventKind,
    /// The key of the span that made it.
    pub actor: u64,
    /// In run time.
    pub made: i64,
}

/// Where following the inputs that triggered last ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cause {
    /// The span that ended then, or that triggered the event while it ran.
    pub span: Option<SpanRef>,
    pub time: i64,
    /// The operation of that span, or 0.
    pub operation: u64,
}

pub struct EventGraph {
    ids: FxHashMap<u64, EventId>,
    pub nodes: Vec<EventNode>,
    /// The inputs of all events, and where those of each end.
    inputs: Vec<EventId>,
    inputs_end: Vec<u32>,
}

impl EventGraph {
    pub fn of(parts: &[Part]) -> EventGraph {
        let capacity = parts.iter().map(|part| part.launches.len() + part.events.len()).sum();
        let (mut ids, mut nodes) =
            (FxHashMap::with_capacity_and_hasher(capacity, Default::default()), Vec::new());
        let mut node = |nodes: &mut Vec<EventNode>, key: u64| {
            *ids.entry(key).or_insert_with(|| {
                nodes.push(EventNode { owner: None, definition: None, operation: 0 });
                nodes.len() as EventId - 1
            })
        };
        let mut pairs = Vec::new();
        for (number, part) in parts.iter().enumerate() {
            for Launch { key, span, operation, .. } in part.launches.rows().filter(|launch| launch.key != 0) {
                let (id, this) = (node(&mut nodes, key), SpanRef::new(number, span as usize));
                nodes[id as usize].operation = operation;
                let (_, last) = nodes[id as usize].owner.get_or_insert((this, this));
                if last.part == this.part
                    && part.spans.end[span as usize] > part.spans.end[last.span as usize]
                {
                    *last = this;
                }
            }
            for event in part.events.rows() {
                let (id, kind) = (node(&mut nodes, event.key), EventKind::from_code(event.kind));
                let new = Definition { kind, actor: event.actor, made: part.run_time(event.time) };
                let known = nodes[id as usize].definition.get_or_insert(new);
                // An event may be logged twice, and a barrier once for each arrival.
                if if kind == EventKind::Barrier { new.made > known.made } else { new.made < known.made } {
                    *known = new;
                }
                if event.input != 0 {
                    pairs.push((id, node(&mut nodes, event.input)));
                }
            }
        }
        let (inputs, inputs_end) = super::grouped(nodes.len(), &pairs);
        EventGraph { ids, nodes, inputs, inputs_end }
    }

    pub fn id(&self, key: u64) -> Option<EventId> {
        self.ids.get(&key).copied()
    }

    pub fn inputs(&self, event: EventId) -> &[EventId] {
        &self.inputs[super::group_range(&self.inputs_end, event as usize)]
    }

    /// The span that has a key.
    pub fn owner(&self, key: u64) -> Option<SpanRef> {
        Some(self.nodes[self.id(key)? as usize].owner?.0)
    }

    /// Each event's cause; `None` for one that the logs mention but do not define.
    pub fn causes(&self, parts: &[Part]) -> Vec<Option<Cause>> {
        let (mut causes, mut is_seen, mut path) =
            (vec![None; self.nodes.len()], vec![false; self.nodes.len()], Vec::new());
        for first in 0..self.nodes.len() {
            if !std::mem::replace(&mut is_seen[first], true) {
                path.push((first as EventId, 0));
            }
            // Depth first, without recursion. An input that closes a cycle counts as unknown.
            while let Some((event, next)) = path.last_mut() {
                match self.inputs(*event).get(*next) {
                    Some(&input) => {
                        *next += 1;
                        if !std::mem::replace(&mut is_seen[input as usize], true) {
                            path.push((input, 0));
                        }
                    }
                    None => {
                        causes[*event as usize] = self.cause_from_inputs(*event, &causes, parts);
                        path.pop();
                    }
                }
            }
        }
        causes
    }

    fn cause_from_inputs(&self, event: EventId, causes: &[Option<Cause>], parts: &[Part]) -> Option<Cause> {
        let node = self.nodes[event as usize];
        let Some(definition) = node.definition else {
            let (_, last) = node.owner?;
            let (part, span) = last.in_parts(parts);
            return Some(Cause {
                span: Some(last),
                time: part.run_time(part.spans.end[span]),
                operation: node.operation,
            });
        };
        let inputs = self.inputs(event).iter().filter_map(|&input| causes[input as usize]);
        let deciding = match definition.kind {
            EventKind::Any => inputs.min_by_key(|cause| cause.time),
            _ => inputs.max_by_key(|cause| cause.time),
        };
        let own = || {
            let actor = self
                .id(definition.actor)
                .filter(|_| definition.kind != EventKind::External)
                .map(|id| self.nodes[id as usize]);
            Cause {
                span: actor.and_then(|actor| Some(actor.owner?.0)),
                time: definition.made,
                operation: actor.map_or(0, |actor| actor.operation),
            }
        };
        Some(deciding.filter(|input| input.time > definition.made).unwrap_or_else(own))
    }
}

/// Why spans became ready when they did.
pub struct Dependencies {
    graph: EventGraph,
    causes: Vec<Option<Cause>>,
}

impl Dependencies {
    pub fn of(parts: &[Part]) -> Dependencies {
        let graph = EventGraph::of(parts);
        Dependencies { causes: graph.causes(parts), graph }
    }

    /// What the event that a launch waited for came down to.
    pub fn awaited(&self, launch: &Launch) -> Option<Cause> {
        self.causes[self.graph.id(launch.awaited)? as usize]
    }

    pub fn creator(&self, launch: &Launch) -> Option<SpanRef> {
        self.graph.owner(launch.creator)
    }
}
