//! Where the path of a window ends. What follows the window decides that, so a file that holds only the window records it.

use super::walk::Walker;
use crate::link::Ending;
use crate::state::{SavedWindow, Window};

impl Walker<'_> {
    pub fn ending(&mut self, selected: Window) -> Ending {
        let route = self.route(Some(selected));
        let Window { from, to } = route.window;
        let mut gap = (route.last_work < to).then_some(route.last_gap);
        let mut last_work = from;
        let mut span = None;
        for hop in route.last.into_iter().flat_map(|last| self.run.graph.walk_back(last)) {
            let [start, end] =
                [hop.since, self.run.graph.times[hop.node]].map(|time| route.window.clamp(time));
            let stretch = self.describe(hop);
            if start < end && !stretch.is_gap {
                (last_work, span) = (end, stretch.span);
                break;
            } else if start < end {
                gap.get_or_insert(stretch.reason);
            }
            if hop.since <= from {
                break;
            }
        }
        let stored = |number| {
            let (part, span) = self.numbers.span(number).in_parts(self.parts);
            part.stored(span)
        };
        let last_gap = gap.unwrap_or_default().as_str().into();
        Ending { window: SavedWindow { from, to, last_work, last_gap }, span: span.map(stored) }
    }
}
