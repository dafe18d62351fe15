//! Says how each delay of the graph changes in each scenario.

use rustc_hash::FxHashMap;

use super::graph::{Arrival, Hop, NodeId};
use super::moments::Activity;
use super::replay::{Change, Factors, Pace, SCENARIOS, Schedule, finish_times};
use super::result::{NameId, Reason};
use super::walk::{Route, Stretch, Walker};
use super::wiring::Dependency;
use crate::state::{IdRange, IdVec, Input};

/// The scenario that the user asked for. Those before it each make one name free, for its gain.
pub const ASKED: usize = SCENARIOS - 3;
/// The same, but waits of unknown cause shrink or grow as far as they could.
pub const ELASTIC: usize = SCENARIOS - 2;
/// The same, but such waits end no sooner than they did.
pub const PINNED: usize = SCENARIOS - 1;

pub struct Replay<'a> {
    pub route: &'a Route,
    pub schedule: Schedule,
    pub is_on_path: IdVec<NodeId, bool>,
}

impl Walker<'_> {
    /// The length of the route in each scenario. `factors_of` is asked about each name.
    pub fn replay(
        &self,
        Replay { route, schedule, is_on_path }: Replay,
        name_count: usize,
        factors_of: impl Fn(NameId) -> [f64; SCENARIOS],
    ) -> [i64; SCENARIOS] {
        let changes = Changes::new(self, is_on_path, name_count, factors_of);
        let finish = finish_times(&self.run.graph, schedule, |hop| changes.of(hop));
        finish.map(|time| {
            time.saturating_add(route.window.to - route.last_work).saturating_sub(route.window.from)
        })
    }
}

struct Changes<'a> {
    walker: &'a Walker<'a>,
    is_on_path: IdVec<NodeId, bool>,
    by_name: IdVec<NameId, Option<Box<Factors>>>,
    /// For a wait of unknown cause that goes by a name.
    open_by_name: FxHashMap<NameId, Option<Factors>>,
    /// Off the path, such a wait would otherwise pin its work to the measured time, and cap every gain.
    for_loose_waits: Option<Factors>,
}

impl<'a> Changes<'a> {
    fn new(
        walker: &'a Walker<'a>,
        is_on_path: IdVec<NodeId, bool>,
        name_count: usize,
        factors_of: impl Fn(NameId) -> [f64; SCENARIOS],
    ) -> Self {
        let mut least = [1f64; SCENARIOS];
        let mut most = 1f64;
        let of_name = |name| {
            let factors = factors_of(name);
            least = std::array::from_fn(|scenario| least[scenario].min(factors[scenario]));
            most = most.max(factors[ASKED]);
            Factors::new(factors).map(Box::new)
        };
        let by_name = IdRange::below(name_count).map(of_name).collect();
        // What is waited for may change as anything that was asked about does, and a wait can shrink faster than its cause.
        let elastic = if least[ASKED] < 1.0 { 0.0 } else { most };
        let for_unknown = |mut factors: [f64; SCENARIOS]| {
            factors[ELASTIC] = elastic;
            Factors::new(factors)
        };
        let open_names = walker
            .run
            .outline
            .open_names
            .iter()
            .copied()
            .chain([Reason::Unexplained.into(), Reason::Communication.into()]);
        let open_by_name = open_names.map(|name| (name, for_unknown(factors_of(name)))).collect();
        Changes { walker, is_on_path, by_name, open_by_name, for_loose_waits: for_unknown(least) }
    }

    #[inline]
    fn of(&self, hop: Hop<Dependency>) -> Change<'_> {
        let walker = self.walker;
        let stretch = walker.describe(hop);
        let name = walker.name_of(stretch);
        let activity = walker.run.activities[hop.node];
        let pace = stretch.span.and_then(|span| {
            let first = *walker.run.outline.paced.get(&span)?;
            Some(Pace { series: first.number(), is_first: first == span })
        });
        let is_linked = matches!(hop.arrival, Arrival::Linked { .. });
        if matches!(activity, Activity::Stalled | Activity::AwaitingOutside | Activity::Reading) && !is_linked
        {
            return self.of_stall(hop, stretch, pace);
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
            true => Change { factors: self.open(name), pinned_in: 1 << PINNED, pace: None },
            false => Change { factors: self.by_name[name].as_deref(), pinned_in: 0, pace },
        }
    }

    /// A wait for something outside the trace. That of a loader is known to be for a producer.
    fn of_stall(&self, hop: Hop<Dependency>, stretch: Stretch, pace: Option<Pace>) -> Change<'_> {
        let name = self.walker.name_of(stretch);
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
            Some(_) => unchanged & !(1 << ELASTIC),
            None if stretch.span.is_some_and(|span| self.walker.run.outline.unhurried.contains(&span)) => 0,
            None => unchanged & 1 << PINNED,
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
        Change { factors: self.for_loose_waits.as_ref(), pinned_in: 1 << PINNED, pace: None }
    }
}
