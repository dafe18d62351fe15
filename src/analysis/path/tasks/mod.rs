//! Links from a task-based runtime's tables: creators, events, waits, logged dependencies, and shared processors.

mod events;
mod launches;
mod spy;
mod waits;

use self::events::Triggers;
use super::result::Reason;
use super::wiring::{Dependency, Wiring};
use crate::link::tasks::{EventGraph, Handover, handovers};
use crate::state::{Part, numbered};
use crate::thresholds::{LARGEST_DRIFT, LONGEST_WAKE_NS};

/// What can be worked out before there are lanes.
pub struct Tasks {
    events: EventGraph,
    handovers: Vec<Handover>,
}

impl Tasks {
    pub fn of(parts: &[Part]) -> Tasks {
        let (events, handovers) = rayon::join(
            || EventGraph::of(parts),
            || numbered(parts).flat_map(|(id, part)| handovers(id, part)).collect(),
        );
        Tasks { events, handovers }
    }

    pub fn add_to(self, wiring: &mut Wiring, trusts_spy_links: bool) {
        let parts = wiring.lanes.parts;
        // No offset takes out the drift between two nodes' clocks.
        let last_end = parts.iter().filter_map(Part::last_end).max().unwrap_or(0);
        wiring.allow_skew(LONGEST_WAKE_NS.saturating_add((last_end as f64 * LARGEST_DRIFT) as i64));
        for Handover { from, stops, to, starts } in self.handovers {
            let frees = wiring.at(from, stops);
            let takes = wiring.at(to, starts);
            wiring.link(frees, takes, Dependency::new(Reason::Queue));
        }
        let triggers = Triggers::add_to(wiring, &self.events);
        let has_spy_links = trusts_spy_links && parts.iter().any(|part| !part.tasking.spy_links.is_empty());
        let ready_tasks = launches::add_launches(wiring, &triggers, has_spy_links);
        waits::add_waits(wiring, &triggers);
        if has_spy_links {
            spy::add_spy_links(wiring, &self.events, &ready_tasks);
        }
    }
}
