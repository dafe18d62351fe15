//! A moment for each event, after those of its inputs and of the span that made it.

use rayon::prelude::*;

use crate::analysis::path::graph::WITH_FIRST_INPUT;
use crate::analysis::path::moments::{Activity, Handle};
use crate::analysis::path::result::Reason;
use crate::analysis::path::wiring::{Dependency, Wiring};
use crate::link::tasks::{AbsentRanks, Definition, EventGraph, EventId};
use crate::state::tasking::EventKind;
use crate::state::{EventKey, IdVec, Maybe, SpanRef};

pub struct Triggers<'a> {
    pub events: &'a EventGraph,
    pub absent: AbsentRanks,
    /// For the events that are defined.
    moments: IdVec<EventId, Option<Handle>>,
}

impl<'a> Triggers<'a> {
    pub fn add_to(wiring: &mut Wiring, events: &'a EventGraph) -> Triggers<'a> {
        let absent = AbsentRanks::of(wiring.lanes.parts, events);
        let dependency = Dependency::new(Reason::Runtime);
        let trigger = |id| match events.definition(id) {
            Some(_) => Some(wiring.junction()),
            None => wiring.end_of(events.finisher(id)?),
        };
        let moments: IdVec<EventId, Option<Handle>> = events.ids().map(trigger).collect();
        let actor =
            |id| events.owner(events.definition(id).filter(|found| found.kind != EventKind::External)?.actor);
        let actors: Vec<Option<SpanRef>> =
            events.ids().positions().into_par_iter().map(EventId::new).map(actor).collect();
        for (id, span) in events.ids().zip(actors) {
            let Some(Definition { kind, made, actor }) = events.definition(id) else { continue };
            let trigger = moments[id];
            let makes = span.and_then(|span| wiring.at(span, made)).unwrap_or_else(|| {
                let activity = if absent.own(actor) { Activity::AwaitingRank } else { Activity::Idle };
                wiring.loose_end(made, activity, None)
            });
            wiring.link(makes, trigger, dependency);
            let mut gathers = trigger;
            if kind == EventKind::Any {
                gathers = Some(wiring.moment(WITH_FIRST_INPUT, Activity::Idle, None));
                wiring.link(gathers, trigger, dependency);
            }
            for &input in events.inputs(id) {
                wiring.link(moments[input], gathers, dependency);
            }
        }
        Triggers { events, absent, moments }
    }

    #[inline]
    pub fn moment(&self, key: Maybe<EventKey>) -> Option<Handle> {
        self.moments[self.events.id(key)?]
    }

    /// What the time is from the known causes of an event until something that awaits it goes on.
    #[inline]
    pub fn delivery(&self, key: Maybe<EventKey>) -> Dependency {
        let is_open = self.absent.may_hold_up(key, self.events);
        let reason = if is_open { Reason::Communication } else { Reason::Runtime };
        Dependency { is_open, ..Dependency::new(reason).certain() }
    }
}
