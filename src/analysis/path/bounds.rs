//! What bounds each stretch of the path.

use rustc_hash::FxHashMap;

use super::graph::{Arrival, Hop};
use super::lanes::LaneId;
use super::moments::Activity;
use super::result::Reason;
use super::walk::{Route, Stretch, Walker};
use super::wiring::Dependency;
use crate::analysis::bound::{Bound, Bounds};
use crate::analysis::intervals::Union;
use crate::state::{Class, SpanRef, Window, numbered};

/// When each thread was getting data, with all that it called for that.
pub struct Inputs(FxHashMap<LaneId, Union>);

impl Walker<'_> {
    pub fn bounds(&self, route: &Route) -> Bounds {
        let window = route.window;
        let inputs = self.inputs();
        let mut bounds = Bounds::default();
        bounds.add_earlier(route.last_work, window.to, self.bound_of_gap(route.last_gap));
        for hop in route.last.into_iter().flat_map(|last| self.run.graph.walk_back(last)) {
            let from = window.clamp(hop.since);
            let to = window.clamp(self.run.graph.times[hop.node]);
            let Some(bound) = self.bound_of(hop, self.describe(hop)) else { continue };
            let reads = self.time_in_input(&inputs, hop, bound, Window { from, to });
            bounds.add_earlier(from + reads, to, bound);
            bounds.add_earlier(from, from + reads, Bound::Input);
            if hop.since <= window.from {
                break;
            }
        }
        bounds.reversed()
    }

    /// As much of a hop's `time` as its thread was getting data.
    #[inline]
    pub fn time_in_input(&self, inputs: &Inputs, hop: Hop<Dependency>, bound: Bound, time: Window) -> i64 {
        if inputs.0.is_empty() || !matches!(bound, Bound::Host | Bound::Unknown) {
            return 0;
        }
        let lane = self.run.owners[hop.node].get().and_then(|span| self.run.spans.lane[span].get());
        lane.and_then(|lane| inputs.0.get(&lane)).map_or(0, |input| input.length_in(time))
    }

    #[inline]
    pub fn bound_of(&self, hop: Hop<Dependency>, stretch: Stretch) -> Option<Bound> {
        let has_tasks = self.run.outline.has_tasks;
        let is_untraced_code = self.run.activities[hop.node] == Activity::Idle
            && matches!(hop.arrival, Arrival::Followed)
            && !has_tasks;
        Some(match stretch.reason {
            Reason::Unrecorded => return None,
            Reason::Unexplained if is_untraced_code => Bound::Host,
            Reason::Work => {
                let (part, span) = self.numbers.span(stretch.span?).in_parts(self.parts);
                match part.meaning_of(span).class {
                    _ if !part.kind_of(span).is_device_work() => Bound::Host,
                    Class::Compute => Bound::Device,
                    Class::Copy => Bound::Copy,
                    Class::Communication => Bound::Communication,
                }
            }
            reason => self.bound_of_gap(reason),
        })
    }

    #[inline]
    fn bound_of_gap(&self, reason: Reason) -> Bound {
        match reason {
            Reason::Communication => Bound::Communication,
            Reason::Launch | Reason::Queue | Reason::Runtime if self.run.outline.has_tasks => Bound::Runtime,
            Reason::Launch | Reason::Runtime => Bound::Host,
            Reason::Queue => Bound::Device,
            Reason::Work | Reason::Unexplained | Reason::Unrecorded => Bound::Unknown,
        }
    }

    pub fn inputs(&self) -> Inputs {
        let mut times = FxHashMap::<LaneId, Vec<(i64, i64)>>::default();
        for (id, part) in
            numbered(self.parts).filter(|(_, part)| part.meanings.iter().any(|it| it.input.is_some()))
        {
            for span in part.spans.ids().filter(|&span| part.meaning_of(span).input.is_some()) {
                if let Some(lane) = self.run.spans.lane[self.numbers.number(SpanRef::new(id, span))].get() {
                    times.entry(lane).or_default().push(part.times(span).into());
                }
            }
        }
        Inputs(times.into_iter().map(|(lane, times)| (lane, times.into_iter().collect())).collect())
    }
}
