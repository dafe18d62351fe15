//! Says how each delay of the graph changes in each scenario.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::{Arrival, NodeId};
use super::moments::Activity;
use super::replay::{Change, Factors, SCENARIOS, Schedule, finish_times};
use super::result::{NameId, Reason};
use super::walk::{Route, Walker};
use crate::state::IdVec;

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
        factors_of: impl Fn(NameId) -> [f64; SCENARIOS],
    ) -> [i64; SCENARIOS] {
        let graph = &self.run.graph;
        let mut least = [1f64; SCENARIOS];
        let mut most = 1f64;
        let of_name = |name| {
            let factors = factors_of(name);
            least = std::array::from_fn(|scenario| least[scenario].min(factors[scenario]));
            most = most.max(factors[ASKED]);
            Factors::new(factors).map(Box::new)
        };
        let by_name: IdVec<NameId, Option<Box<Factors>>> = self.names.ids().map(of_name).collect();
        // What is waited for may change as anything that was asked about does, and a wait can shrink faster than its cause.
        let elastic = if least[ASKED] < 1.0 { 0.0 } else { most };
        let for_unknown = |mut factors: [f64; SCENARIOS]| {
            factors[ELASTIC] = elastic;
            Factors::new(factors)
        };
        // Off the path, such a wait would otherwise pin its work to the measured time, and cap every gain.
        let for_loose_waits = for_unknown(least);
        let open_by_name: FxHashMap<NameId, Option<Factors>> =
            (self.spans.iter().filter(|own| own.is_open_end))
                .map(|own| own.name)
                .chain(self.lanes.pause_owners().map(|span| self.spans[span].name))
                .chain([Reason::Unexplained.into(), Reason::Communication.into()])
                .collect::<FxHashSet<_>>()
                .into_iter()
                .map(|name| (name, for_unknown(factors_of(name))))
                .collect();
        let finish = finish_times(graph, schedule, |hop| {
            let stretch = self.describe(hop);
            let name = self.name_of(stretch);
            let is_stall =
                matches!(self.run.activities[hop.node], Activity::Stalled | Activity::AwaitingOutside);
            if is_stall && matches!(hop.arrival, Arrival::Followed | Arrival::Unknown) {
                let own = by_name[name].as_deref();
                let keeps_end = stretch.span.is_some_and(|span| self.lanes.keeping_their_end.contains(&span));
                // A change to the name itself is one to what is waited for.
                let unchanged = !own.map_or(0, Factors::changing);
                let open = open_by_name.get(&name).and_then(Option::as_ref);
                let pinned = if keeps_end { !(1 << ELASTIC) } else { 1 << PINNED };
                return match stretch.reason {
                    Reason::Work if keeps_end => Change { factors: own, pinned_in: unchanged },
                    Reason::Work => Change { factors: own, pinned_in: unchanged & 1 << PINNED },
                    _ if is_on_path[hop.node] => Change { factors: open, pinned_in: unchanged & pinned },
                    _ => Change { factors: for_loose_waits.as_ref(), pinned_in: 1 << PINNED },
                };
            }
            // Between two spans of a thread, untraced code may have run.
            let is_wait = || match hop.arrival {
                Arrival::Followed => self.run.activities[hop.node] == Activity::Blocked,
                Arrival::Unknown | Arrival::Linked { .. } => true,
            };
            let awaits_rank = self.run.activities[hop.node] == Activity::AwaitingRank;
            let is_unexplained_wait = awaits_rank || stretch.reason == Reason::Unexplained && is_wait();
            let is_open = match stretch.span {
                _ if awaits_rank => true,
                _ if stretch.reason == Reason::Unexplained => {
                    is_unexplained_wait || self.running(hop.node).is_some_and(|span| self.only_waits(span))
                }
                _ if stretch.is_gap => matches!(hop.arrival, Arrival::Linked { label, .. } if label.is_open),
                span => span.is_some_and(|span| self.spans[span].is_open_end),
            };
            match is_open {
                true if is_unexplained_wait && !is_on_path[hop.node] => {
                    Change { factors: for_loose_waits.as_ref(), pinned_in: 1 << PINNED }
                }
                true => Change {
                    factors: open_by_name.get(&name).and_then(Option::as_ref),
                    pinned_in: 1 << PINNED,
                },
                false => Change { factors: by_name[name].as_deref(), pinned_in: 0 },
            }
        });
        finish.map(|time| {
            time.saturating_add(route.window.to - route.last_work).saturating_sub(route.window.from)
        })
    }
}
