//! A task-based runtime's event graph, joined across parts, and what each event really came down to.

use super::paged::PagedMap;
use crate::state::ids::ids;
use crate::state::maybe::nullable_ids;
use crate::state::tasking::{EventKind, Launch};
use crate::state::{EventKey, Grouped, IdRange, IdVec, Maybe, Part, SpanId, SpanRef, numbered};

ids! {
    EventId,
    DefinitionId,
}
nullable_ids!(EventId, DefinitionId);

/// A span that has a key.
#[derive(Clone, Copy)]
struct Owner {
    span: SpanRef,
    /// The span of the same part whose end triggers the event. It differs for a GPU task's kernel.
    last: SpanId,
    /// Its row in `launches`.
    launch: u32,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub kind: EventKind,
    /// The key of the span that made it.
    pub actor: Maybe<EventKey>,
    /// In run time.
    pub made: i64,
}

/// Where following the inputs that triggered last ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cause {
    /// The span that ended then, or that triggered the event while it ran.
    pub span: Option<SpanRef>,
    pub time: i64,
    /// The operation of that span.
    pub operation: Maybe<u64>,
}

pub struct EventGraph {
    ids: PagedMap<EventId>,
    /// Of the first events. Those that are no span's end are numbered after them.
    owners: IdVec<EventId, Owner>,
    /// A record that defines an event wins over a span's end.
    defined_by: IdVec<EventId, Maybe<DefinitionId>>,
    definitions: IdVec<DefinitionId, Definition>,
    inputs: Grouped<EventId, EventId>,
}

impl EventGraph {
    pub fn of(parts: &[Part]) -> EventGraph {
        let mut ids = PagedMap::default();
        let owners = owners(parts, &mut ids);
        let mut defined_by = IdVec::<EventId, Maybe<DefinitionId>>::zeroed(owners.len());
        let mut definitions = IdVec::<DefinitionId, Definition>::default();
        let mut inputs = Vec::new();
        for part in parts {
            for event in part.tasking.events.rows() {
                let mut id_of = |key: EventKey| ids.get_or_insert_with(key.0, || defined_by.add(Maybe::NONE));
                let Some(id) = event.key.get().map(&mut id_of) else { continue };
                if let Some(input) = event.input.get() {
                    inputs.push((id, id_of(input)));
                }
                // Another node may log it too, with the time that its actor saw.
                let actor = event
                    .actor
                    .get()
                    .filter(|_| parts.len() > 1)
                    .and_then(|actor| owners.get(ids.get(actor.0)?));
                let made = actor.map_or(part, |actor| &parts[actor.span.part]).run_time(event.time);
                let new = Definition { kind: event.kind, actor: event.actor, made };
                match defined_by[id].get().map(|known| &mut definitions[known]) {
                    None => defined_by[id] = definitions.add(new).into(),
                    // An event may be logged twice, and a barrier once for each arrival.
                    Some(known) if new.kind == EventKind::Barrier && new.made > known.made => *known = new,
                    Some(known) if new.kind != EventKind::Barrier && new.made < known.made => *known = new,
                    Some(_) => {}
                }
            }
        }
        EventGraph { ids, owners, inputs: Grouped::new(defined_by.len(), &inputs), defined_by, definitions }
    }

    pub fn ids(&self) -> IdRange<EventId> {
        self.defined_by.ids()
    }

    pub fn definition(&self, event: EventId) -> Option<Definition> {
        Some(self.definitions[self.defined_by[event].get()?])
    }

    /// The span whose end triggers an event.
    pub fn finisher(&self, event: EventId) -> Option<SpanRef> {
        self.owners.get(event).map(|owner| SpanRef { span: owner.last, ..owner.span })
    }

    fn operation(&self, event: EventId, parts: &[Part]) -> Option<u64> {
        let owner = self.owners.get(event)?;
        parts[owner.span.part].tasking.launches.row(owner.launch as usize).known_operation()
    }

    #[inline]
    pub fn id(&self, key: Maybe<EventKey>) -> Option<EventId> {
        self.ids.get(key.get()?.0)
    }

    pub fn inputs(&self, event: EventId) -> &[EventId] {
        &self.inputs[event]
    }

    /// The span that has a key.
    #[inline]
    pub fn owner(&self, key: Maybe<EventKey>) -> Option<SpanRef> {
        Some(self.owners.get(self.id(key)?)?.span)
    }

    /// Each event's cause; `None` for one that the logs mention but do not define.
    fn causes(&self, parts: &[Part]) -> Causes {
        let mut causes = IdVec::filled(None, self.ids().len());
        let mut is_seen = IdVec::zeroed(self.ids().len());
        let mut path = Vec::new();
        for first in self.ids() {
            if !std::mem::replace(&mut is_seen[first], true) {
                path.push((first, self.inputs(first).iter()));
            }
            // Depth first, without recursion. An input that closes a cycle counts as unknown.
            while let Some((event, inputs)) = path.last_mut() {
                match inputs.next() {
                    Some(&input) => {
                        if !std::mem::replace(&mut is_seen[input], true) {
                            path.push((input, self.inputs(input).iter()));
                        }
                    }
                    None => {
                        causes[*event] = self.cause_from_inputs(*event, &causes, parts);
                        path.pop();
                    }
                }
            }
        }
        causes
    }

    fn cause_from_inputs(&self, event: EventId, causes: &Causes, parts: &[Part]) -> Option<Cause> {
        let Some(definition) = self.definition(event) else {
            let last = self.finisher(event)?;
            let [_, time] = parts[last.part].times(last.span);
            return Some(Cause { span: Some(last), time, operation: self.operation(event, parts).into() });
        };
        let inputs = self.inputs(event).iter().filter_map(|&input| causes[input]);
        let deciding = match definition.kind {
            EventKind::Any => inputs.min_by_key(|cause| cause.time),
            _ => inputs.max_by_key(|cause| cause.time),
        };
        let own = || {
            let actor = self.id(definition.actor).filter(|_| definition.kind != EventKind::External);
            Cause {
                span: actor.and_then(|_| self.owner(definition.actor)),
                time: definition.made,
                operation: actor.and_then(|actor| self.operation(actor, parts)).into(),
            }
        };
        Some(deciding.filter(|input| input.time > definition.made).unwrap_or_else(own))
    }
}

/// Gives the first ids to the keys of spans.
fn owners(parts: &[Part], ids: &mut PagedMap<EventId>) -> IdVec<EventId, Owner> {
    let mut owners = IdVec::<EventId, Owner>::default();
    for (part_id, part) in numbered(parts) {
        let launches = &part.tasking.launches;
        for (launch, (key, &span)) in (0..).zip(launches.key.iter().zip(launches.span.iter())) {
            let Some(key) = key.get() else { continue };
            let new = Owner { span: SpanRef::new(part_id, span), last: span, launch };
            let id = ids.get_or_insert_with(key.0, || owners.add(new));
            let owner = &mut owners[id];
            if owner.span.part == part_id
                && owner.last != span
                && part.spans.end[span] > part.spans.end[owner.last]
            {
                owner.last = span;
            }
        }
    }
    owners
}

type Causes = IdVec<EventId, Option<Cause>>;

/// Why spans became ready when they did.
pub struct Dependencies {
    graph: EventGraph,
    causes: Causes,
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

    pub fn cause_of(&self, event: Maybe<EventKey>) -> Option<Cause> {
        self.causes[self.graph.id(event)?]
    }

    pub fn span_of(&self, key: Maybe<EventKey>) -> Option<SpanRef> {
        self.graph.owner(key)
    }

    pub fn creator(&self, launch: &Launch) -> Option<SpanRef> {
        self.graph.owner(launch.creator)
    }
}
