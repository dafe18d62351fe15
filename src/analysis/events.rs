//! A task-based runtime's event graph, joined across parts, and what each event really came down to.

use super::paged::PagedMap;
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

/// A span that has a key.
#[derive(Clone, Copy)]
struct Owner {
    span: SpanRef,
    /// The span of the same part whose end triggers the event. It differs for a GPU task's kernel.
    last: u32,
    /// Its row in `launches`.
    launch: u32,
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
    ids: PagedMap,
    /// Of the first events. Those that are no span's end are numbered after them.
    owners: Vec<Owner>,
    /// By event: its position in `definitions` plus one, if a record defines it. That wins over a span's end.
    defined_at: Vec<u32>,
    definitions: Vec<Definition>,
    /// The inputs of all events, and where those of each end.
    inputs: Vec<EventId>,
    inputs_end: Vec<u32>,
}

impl EventGraph {
    pub fn of(parts: &[Part]) -> EventGraph {
        let mut ids = PagedMap::default();
        let mut owners = Vec::<Owner>::new();
        for (number, part) in parts.iter().enumerate() {
            let keys = (0..).zip(part.launches.key.iter().zip(part.launches.span.iter()));
            for (launch, (&key, &span)) in keys.filter(|(_, (key, _))| **key != 0) {
                let id = ids.get_or_insert_with(key, || owners.len() as EventId);
                match owners.get_mut(id as usize) {
                    None => {
                        owners.push(Owner { span: SpanRef::new(number, span as usize), last: span, launch })
                    }
                    Some(owner) if owner.span.part as usize != number => {}
                    Some(owner) if part.spans.end[span as usize] > part.spans.end[owner.last as usize] => {
                        owner.last = span
                    }
                    Some(_) => {}
                }
            }
        }
        let mut defined_at = vec![0u32; owners.len()];
        let mut definitions = Vec::<Definition>::new();
        let mut pairs = Vec::new();
        for part in parts {
            for event in part.events.rows() {
                let mut id_of = |key: u64| {
                    ids.get_or_insert_with(key, || {
                        defined_at.push(0);
                        defined_at.len() as EventId - 1
                    })
                };
                let id = id_of(event.key);
                let kind = EventKind::from_code(event.kind);
                pairs.extend((event.input != 0).then(|| (id, id_of(event.input))));
                let new = Definition { kind, actor: event.actor, made: part.run_time(event.time) };
                match defined_at[id as usize].checked_sub(1).map(|at| &mut definitions[at as usize]) {
                    None => {
                        definitions.push(new);
                        defined_at[id as usize] = definitions.len() as u32;
                    }
                    // An event may be logged twice, and a barrier once for each arrival.
                    Some(known) if kind == EventKind::Barrier && new.made > known.made => *known = new,
                    Some(known) if kind != EventKind::Barrier && new.made < known.made => *known = new,
                    Some(_) => {}
                }
            }
        }
        let (inputs, inputs_end) = super::grouped(defined_at.len(), &pairs);
        EventGraph { ids, owners, defined_at, definitions, inputs, inputs_end }
    }

    pub fn event_count(&self) -> usize {
        self.defined_at.len()
    }

    pub fn definition(&self, event: EventId) -> Option<Definition> {
        Some(self.definitions[self.defined_at[event as usize].checked_sub(1)? as usize])
    }

    /// The span whose end triggers an event.
    pub fn finisher(&self, event: EventId) -> Option<SpanRef> {
        self.owners.get(event as usize).map(|owner| SpanRef { span: owner.last, ..owner.span })
    }

    fn operation(&self, event: EventId, parts: &[Part]) -> u64 {
        let owner = self.owners.get(event as usize);
        owner.map_or(0, |owner| parts[owner.span.part as usize].launches.operation[owner.launch as usize])
    }

    pub fn id(&self, key: u64) -> Option<EventId> {
        self.ids.get(key)
    }

    pub fn inputs(&self, event: EventId) -> &[EventId] {
        &self.inputs[super::group_range(&self.inputs_end, event as usize)]
    }

    /// The span that has a key.
    pub fn owner(&self, key: u64) -> Option<SpanRef> {
        Some(self.owners.get(self.id(key)? as usize)?.span)
    }

    /// Each event's cause; `None` for one that the logs mention but do not define.
    pub fn causes(&self, parts: &[Part]) -> Vec<Option<Cause>> {
        let mut causes = vec![None; self.event_count()];
        let mut is_seen = vec![false; self.event_count()];
        let mut path = Vec::new();
        for first in 0..self.event_count() {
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
        let Some(definition) = self.definition(event) else {
            let last = self.finisher(event)?;
            let (part, span) = last.in_parts(parts);
            return Some(Cause {
                span: Some(last),
                time: part.run_time(part.spans.end[span]),
                operation: self.operation(event, parts),
            });
        };
        let inputs = self.inputs(event).iter().filter_map(|&input| causes[input as usize]);
        let deciding = match definition.kind {
            EventKind::Any => inputs.min_by_key(|cause| cause.time),
            _ => inputs.max_by_key(|cause| cause.time),
        };
        let own = || {
            let actor = self.id(definition.actor).filter(|_| definition.kind != EventKind::External);
            Cause {
                span: actor.and_then(|_| self.owner(definition.actor)),
                time: definition.made,
                operation: actor.map_or(0, |actor| self.operation(actor, parts)),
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
        self.cause_of(launch.awaited)
    }

    pub fn cause_of(&self, event: u64) -> Option<Cause> {
        self.causes[self.graph.id(event)? as usize]
    }

    pub fn span_of(&self, key: u64) -> Option<SpanRef> {
        self.graph.owner(key)
    }

    pub fn creator(&self, launch: &Launch) -> Option<SpanRef> {
        self.graph.owner(launch.creator)
    }
}
