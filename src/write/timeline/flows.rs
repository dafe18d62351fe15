//! The arrows between spans.

use super::Tasking;
use crate::analysis::events::SpanRef;
use crate::state::part::Label;
use crate::state::{EdgeKind, Part};

/// An arrow between two spans that are shown. Each time is in run time, and inside its span.
#[derive(Clone, Copy)]
pub struct Flow {
    pub from: SpanRef,
    pub leaves: i64,
    pub to: SpanRef,
    pub arrives: i64,
    pub kind: EdgeKind,
}

impl Flow {
    /// `None` if either end is hidden. `parts` are those of `from` and `to`.
    pub(super) fn fitted(self, parts: [&Part; 2]) -> Option<Flow> {
        let ends = [(parts[0], self.from.span as usize), (parts[1], self.to.span as usize)];
        let [from, to] = ends.map(|(part, span)| {
            let is_shown = part.labels.visibility[part.spans.label[span] as usize] != Label::HIDDEN;
            let [start, end] = [part.spans.start[span], part.spans.end[span]].map(|time| part.run_time(time));
            // A flow binds to the slice that is open at its time, which a slice is not at its very end.
            is_shown.then_some(move |time: i64| time.min(end.saturating_sub(1)).max(start))
        });
        let inside_from = from?;
        let inside_to = to?;
        // Perfetto takes the ends in time order.
        let leaves = inside_from(self.leaves.min(inside_to(self.arrives)));
        Some(Flow { leaves, arrives: inside_to(self.arrives.max(leaves)), ..self })
    }

    /// The flow of an edge of the part that has this `number`.
    pub fn of_edge(part: &Part, number: usize, row: usize) -> Option<Flow> {
        let edge = part.edges.row(row);
        let [from, to] = [edge.from, edge.to].map(|span| SpanRef::new(number, span as usize));
        let [leaves, arrives] = [edge.leaves, edge.arrives].map(|time| part.run_time(time));
        Flow { from, leaves, to, arrives, kind: EdgeKind::from_code(edge.kind) }.fitted([part; 2])
    }
}

/// A part's flows by span, for formats in which spans carry them.
pub struct Flows<'a> {
    part: &'a Part,
    number: usize,
    of_tasks: &'a [Flow],
    /// Each span with a flow that it has. Flows count through `of_tasks`, and on through the part's edges.
    ends: Vec<(u32, u32)>,
}

impl<'a> Flows<'a> {
    pub fn of(part: &'a Part, number: usize, tasking: &'a Tasking) -> Self {
        let mut ends = tasking.flow_ends.get(number).cloned().unwrap_or_default();
        for spans in [&part.edges.from, &part.edges.to] {
            ends.extend(spans.iter().copied().zip(tasking.flows.len() as u32..));
        }
        ends.sort_unstable();
        ends.dedup();
        Flows { part, number, of_tasks: &tasking.flows, ends }
    }

    /// The flows that leave or reach a span, each with its id. The part's edges have theirs from `first_edge` on.
    pub fn at(&self, span: usize, first_edge: u64) -> impl Iterator<Item = (u64, Flow)> {
        let first = self.ends.partition_point(|end| (end.0 as usize) < span);
        let own = self.ends[first..].iter().take_while(move |end| end.0 as usize == span);
        own.filter_map(move |&(_, flow)| match (flow as usize).checked_sub(self.of_tasks.len()) {
            Some(row) => Some((first_edge + row as u64, Flow::of_edge(self.part, self.number, row)?)),
            None => Some((u64::from(flow) + 1, self.of_tasks[flow as usize])),
        })
    }
}
