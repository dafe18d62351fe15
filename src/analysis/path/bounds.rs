//! What bounds each stretch of the path.

use rustc_hash::FxHashMap;

use super::graph::{Arrival, Hop};
use super::lanes::LaneId;
use super::moments::Activity;
use super::result::Reason;
use super::walk::{Route, Walker};
use super::wiring::Dependency;
use crate::analysis::bound::{Bound, Bounds};
use crate::analysis::intervals::Union;
use crate::state::{Class, SpanRef, Window, numbered};

impl Walker<'_> {
    pub fn bounds(&self, route: &Route) -> Bounds {
        let window = route.window;
        let input = self.input_by_lane();
        let has_tasks = self.run.outline.has_tasks;
        let mut bounds = Bounds::default();
        bounds.add_earlier(route.last_work, window.to, Bound::Unknown);
        for hop in route.last.into_iter().flat_map(|last| self.run.graph.walk_back(last)) {
            let from = window.clamp(hop.since);
            let to = window.clamp(self.run.graph.times[hop.node]);
            let Some(bound) = self.bound_of(hop, has_tasks) else { continue };
            let lane = self.run.owners[hop.node].get().and_then(|span| self.run.spans.lane[span].get());
            let of_lane = lane
                .filter(|_| matches!(bound, Bound::Host | Bound::Unknown))
                .and_then(|lane| input.get(&lane));
            let reads = of_lane.map_or(0, |input| input.length_in(Window { from, to }));
            bounds.add_earlier(from + reads, to, bound);
            bounds.add_earlier(from, from + reads, Bound::Input);
            if hop.since <= window.from {
                break;
            }
        }
        bounds.reversed()
    }

    fn bound_of(&self, hop: Hop<Dependency>, has_tasks: bool) -> Option<Bound> {
        let stretch = self.describe(hop);
        let is_untraced_code = self.run.activities[hop.node] == Activity::Idle
            && matches!(hop.arrival, Arrival::Followed)
            && !has_tasks;
        Some(match stretch.reason {
            Reason::Unrecorded => return None,
            Reason::Communication => Bound::Communication,
            Reason::Launch | Reason::Queue | Reason::Runtime if has_tasks => Bound::Runtime,
            Reason::Launch | Reason::Runtime => Bound::Host,
            Reason::Queue => Bound::Device,
            Reason::Unexplained if is_untraced_code => Bound::Host,
            Reason::Unexplained => Bound::Unknown,
            Reason::Work => {
                let (part, span) = self.numbers.span(stretch.span?).in_parts(self.parts);
                match part.meaning_of(span).class {
                    _ if !part.kind_of(span).is_device_work() => Bound::Host,
                    Class::Compute => Bound::Device,
                    Class::Copy => Bound::Copy,
                    Class::Communication => Bound::Communication,
                }
            }
        })
    }

    /// When each thread was getting data, with all that it called for that.
    fn input_by_lane(&self) -> FxHashMap<LaneId, Union> {
        let mut times = FxHashMap::<LaneId, Vec<(i64, i64)>>::default();
        for (id, part) in numbered(self.parts) {
            for span in part.spans.ids().filter(|&span| part.meaning_of(span).input.is_some()) {
                if let Some(lane) = self.run.spans.lane[self.numbers.number(SpanRef::new(id, span))].get() {
                    times.entry(lane).or_default().push(part.times(span).into());
                }
            }
        }
        times.into_iter().map(|(lane, times)| (lane, times.into_iter().collect())).collect()
    }
}
