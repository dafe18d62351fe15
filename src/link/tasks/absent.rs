//! The events that depend on nodes whose logs are not selected, or not there.

use std::collections::BTreeSet;

use super::events::{EventGraph, EventId};
use crate::meaning::{home_of_event, is_barrier};
use crate::state::{EventKey, Grouped, IdVec, Maybe, Part};

#[derive(Default)]
pub struct AbsentRanks {
    /// `None` if all ranks are there.
    present: Option<BTreeSet<u32>>,
    is_held_up: IdVec<EventId, bool>,
}

impl AbsentRanks {
    pub fn of(parts: &[Part], events: &EventGraph) -> AbsentRanks {
        let headers = || parts.iter().map(|part| &part.header);
        let present = BTreeSet::from_iter(
            headers().flat_map(|header| &header.processes).filter_map(|process| process.rank),
        );
        if headers().all(|header| header.rank_count.unwrap_or(0) as usize <= present.len()) {
            return AbsentRanks::default();
        }
        let mut absent =
            AbsentRanks { present: Some(present), is_held_up: IdVec::zeroed(events.ids().len()) };
        let rows = parts.iter().flat_map(|part| part.tasking.events.rows());
        let keys = rows.flat_map(|event| [event.key, event.input]);
        let mut pending = Vec::from_iter(
            keys.filter(|&key| absent.may_trigger(key, events)).filter_map(|key| events.id(key)),
        );
        let uses = events.ids().flat_map(|id| events.inputs(id).iter().map(move |&input| (input, id)));
        let outputs = Grouped::new(events.ids().len(), &Vec::from_iter(uses));
        while let Some(event) = pending.pop() {
            if !std::mem::replace(&mut absent.is_held_up[event], true) {
                pending.extend(&outputs[event]);
            }
        }
        absent
    }

    /// Whether an event, or the span that it is the end of, is one of theirs.
    #[inline]
    pub fn own(&self, key: Maybe<EventKey>) -> bool {
        self.present
            .as_ref()
            .zip(key.get())
            .is_some_and(|(present, key)| !present.contains(&home_of_event(key)))
    }

    /// Any node may arrive at a barrier.
    fn may_trigger(&self, key: Maybe<EventKey>, events: &EventGraph) -> bool {
        let definition = events.id(key).and_then(|id| events.definition(id));
        key.get().is_some_and(is_barrier) || self.own(definition.map_or(key, |definition| definition.actor))
    }

    /// Whether they trigger an event, or any that it follows from.
    #[inline]
    pub fn may_hold_up(&self, key: Maybe<EventKey>, events: &EventGraph) -> bool {
        self.present.is_some()
            && events.id(key).map_or_else(|| self.may_trigger(key, events), |id| self.is_held_up[id])
    }
}
