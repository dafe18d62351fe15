//! Says how each delay of the graph changes in each scenario.

use rustc_hash::FxHashMap;

use super::graph::{Arrival, Hop, NodeId};
use super::moments::Activity;
use super::replay::{Change, Factors, Pace, SCENARIOS, Schedule, finish_times};
use super::result::{NameId, Reason};
use super::walk::{Route, Stretch, Walker};
use super::wiring::Dependency;
use crate::state::{IdVec, Input};

/// The scenario that the user asked for. Those before it each make one name free, for its gain.
pub const ASKED: usize = SCENARIOS - 3;
/// The same, but waits of unknown cause shrink or grow as far as they could.
pub const ELASTIC: usize = SCENARIOS - 2;
/// The same, but such waits end no sooner than they did.
pub const PINNED: usize = SCENARIOS - 1;

/// A bit for each scenario in which waits of unknown cause behave as in [`ELASTIC`], or as in [`PINNED`].
#[derive(Clone, Copy)]
pub struct Doubts {
    pub elastic: u16,
    pub pinned: u16,
}

pub struct Replay<'a> {
    pub route: &'a Route,
    pub schedule: Schedule,
}

impl Walker<'_> {
    /// The length of the route in each scenario. `key_of` says which of the changes' factors a hop has, and `freed_in` in
    /// which scenarios a node waits only for its own lane.
    pub fn replay(
        &self,
        Replay { route, schedule }: Replay,
        changes: &Changes,
        key_of: impl Fn(Hop<Dependency>, Stretch) -> NameId + Sync,
        freed_in: impl Fn(NodeId) -> u16 + Sync,
    ) -> [i64; SCENARIOS] {
        let change_of = |hop| {
            let stretch = self.describe(hop);
            changes.of(hop, stretch, key_of(hop, stretch))
        };
        let finish = finish_times(&self.run.graph, schedule, change_of, freed_in);
        finish.map(|time| {
            time.saturating_add(route.window.to - route.last_work).saturating_sub(route.window.from)
        })
    }
}

pub struct Changes<'a> {
    walker: &'a Walker<'a>,
    is_on_path: &'a IdVec<NodeId, bool>,
    doubts: Doubts,
    by_name: IdVec<NameId, Option<Box<Factors>>>,
    /// What a wait of unknown cause is multiplied by where it is elastic.
    elastic: [f64; SCENARIOS],
    /// For such a wait that goes by a name.
    open_by_name: FxHashMap<NameId, Option<Factors>>,
    /// Off the path, such a wait would otherwise pin its work to the measured time, and cap every gain.
    for_loose_waits: Option<Factors>,
}

impl<'a> Changes<'a> {
    /// `factors` are by name, or by any other key. Only those that are `used` say how far unknown waits may change.
    pub fn new(
        walker: &'a Walker<'a>,
        is_on_path: &'a IdVec<NodeId, bool>,
        doubts: Doubts,
        factors: impl Iterator<Item = [f64; SCENARIOS]>,
        is_used: impl Fn(NameId) -> bool,
    ) -> Self {
        let mut least = [1f64; SCENARIOS];
        let mut most = [1f64; SCENARIOS];
        let mut by_name = IdVec::default();
        for factors in factors {
            if is_used(by_name.add(Factors::new(factors).map(Box::new))) {
                least = std::array::from_fn(|scenario| least[scenario].min(factors[scenario]));
                most = std::array::from_fn(|scenario| most[scenario].max(factors[scenario]));
            }
        }
        // What is waited for may change as anything that was asked about does, and a wait can shrink faster than its cause.
        let elastic =
            std::array::from_fn(|scenario| if least[scenario] < 1.0 { 0.0 } else { most[scenario] });
        let open_by_name = FxHashMap::default();
        let changes =
            Changes { walker, is_on_path, doubts, by_name, elastic, open_by_name, for_loose_waits: None };
        Changes { for_loose_waits: changes.for_unknown(least), ..changes }
    }

    /// With the factors of the names that waits of unknown cause go by.
    pub fn with_open(self, names: impl Iterator<Item = (NameId, [f64; SCENARIOS])>) -> Self {
        let open_by_name = names.map(|(name, factors)| (name, self.for_unknown(factors))).collect();
        Changes { open_by_name, ..self }
    }

    fn for_unknown(&self, factors: [f64; SCENARIOS]) -> Option<Factors> {
        let is_elastic = |scenario: usize| self.doubts.elastic & 1 << scenario != 0;
        Factors::new(std::array::from_fn(|scenario| {
            if is_elastic(scenario) { self.elastic[scenario] } else { factors[scenario] }
        }))
    }

    #[inline]
    fn of(&self, hop: Hop<Dependency>, stretch: Stretch, name: NameId) -> Change<'_> {
        let walker = self.walker;
        let activity = walker.run.activities[hop.node];
        let pace = stretch.span.and_then(|span| {
            let first = *walker.run.outline.paced.get(&span)?;
            Some(Pace { series: first.number(), is_first: first == span })
        });
        let is_linked = matches!(hop.arrival, Arrival::Linked { .. });
        if matches!(activity, Activity::Stalled | Activity::AwaitingOutside | Activity::Reading) && !is_linked
        {
            return self.of_stall(hop, stretch, name, pace);
        }
        // Between two spans of a thread, untraced code may have run.
        let is_wait = !matches!(hop.arrival, Arrival::Followed) || activity == Activity::Blocked;
        let awaits_rank = activity == Activity::AwaitingRank;
        let is_unexplained_wait = awaits_rank || stretch.reason == Reason::Unexplained && is_wait;
        let is_open = match stretch.span {
            _ if is_unexplained_wait => true,
            _ if stretch.reason == Reason::Unexplained => {
                walker.running(hop.node).is_some_and(|span| walker.only_waits(span))
            }
            _ if stretch.is_gap => matches!(hop.arrival, Arrival::Linked { label, .. } if label.is_open),
            span => span.is_some_and(|span| walker.run.spans.is_open_end[span]),
        };
        match is_open {
            true if is_unexplained_wait && !self.is_on_path[hop.node] => self.loose(),
            true => Change { factors: self.open(name), pinned_in: self.doubts.pinned, pace: None },
            false => Change { factors: self.by_name[name].as_deref(), pinned_in: 0, pace },
        }
    }

    /// A wait for something outside the trace. That of a loader is known to be for a producer.
    fn of_stall(
        &self,
        hop: Hop<Dependency>,
        stretch: Stretch,
        name: NameId,
        pace: Option<Pace>,
    ) -> Change<'_> {
        let own = self.by_name[name].as_deref();
        // A change to the name itself is one to what is waited for.
        let unchanged = !own.map_or(0, Factors::changing);
        let is_loader =
            stretch.span.is_some_and(|span| self.walker.meaning_of(span).input == Some(Input::FromWorkers));
        if stretch.reason != Reason::Work && !self.is_on_path[hop.node] {
            return self.loose();
        }
        let pinned_in = match pace {
            Some(Pace { is_first: true, .. }) => 0,
            Some(_) if is_loader => unchanged,
            Some(_) => unchanged & !self.doubts.elastic,
            None if stretch.span.is_some_and(|span| self.walker.run.outline.unhurried.contains(&span)) => 0,
            None => unchanged & self.doubts.pinned,
        };
        // What is work either keeps its length or its end, and has no way to shrink.
        Change {
            factors: if stretch.reason == Reason::Work { own } else { self.open(name) },
            pinned_in,
            pace,
        }
    }

    fn open(&self, name: NameId) -> Option<&Factors> {
        self.open_by_name.get(&name)?.as_ref()
    }

    fn loose(&self) -> Change<'_> {
        Change { factors: self.for_loose_waits.as_ref(), pinned_in: self.doubts.pinned, pace: None }
    }
}
