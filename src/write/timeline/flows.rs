//! The arrows between spans.

use super::Tasking;
use crate::link::Crossing;
use crate::state::{EdgeKind, IdVec, Part, PartId, SpanId, SpanRef};

/// An arrow between two spans that are shown. Each time is in run time, and inside its span.
#[derive(Clone, Copy)]
pub struct Flow {
    pub from: SpanRef,
    pub leaves: i64,
    pub to: SpanRef,
    pub arrives: i64,
    pub kind: EdgeKind,
    pub is_inferred: bool,
}

/// When an edge truly leaves and arrives, which may be at the very end of a span, where no arrow can be drawn.
pub fn exact_times(part: &Part, row: usize) -> [i64; 2] {
    let edge = part.edges.row(row);
    [(edge.from, edge.leaves), (edge.to, edge.arrives)]
        .map(|(span, time)| part.run_time(time.clamp(part.spans.start[span], part.spans.end[span])))
}

impl Flow {
    /// `None` if either end is hidden.
    pub(super) fn fitted(self, from_part: &Part, to_part: &Part) -> Option<Flow> {
        let is_shown = from_part.is_shown(self.from.span) && to_part.is_shown(self.to.span);
        is_shown.then(|| self.inside(from_part.times(self.from.span), to_part.times(self.to.span)))
    }

    fn inside(self, from_times: [i64; 2], to_times: [i64; 2]) -> Flow {
        // A flow binds to the slice that is open at its time, which a slice is not at its very end.
        let clamp = |time: i64, [start, end]: [i64; 2]| time.min(end.saturating_sub(1)).max(start);
        // Perfetto takes the ends in time order.
        let leaves = clamp(self.leaves.min(clamp(self.arrives, to_times)), from_times);
        Flow { leaves, arrives: clamp(self.arrives.max(leaves), to_times), ..self }
    }

    pub fn of_edge(part: &Part, id: PartId, row: usize) -> Option<Flow> {
        let edge = part.edges.row(row);
        let flow = Flow {
            from: SpanRef::new(id, edge.from),
            leaves: part.run_time(edge.leaves),
            to: SpanRef::new(id, edge.to),
            arrives: part.run_time(edge.arrives),
            kind: edge.kind,
            is_inferred: edge.inferred,
        };
        flow.fitted(part, part)
    }

    /// `shift` is added to its times.
    fn of_crossing(Crossing { from, to, kind, is_inferred }: Crossing, shift: i64) -> Flow {
        let shifted = |time: i64| time.saturating_add(shift);
        let leaves = shifted(from.time);
        let arrives = shifted(to.time);
        Flow { from: from.span, leaves, to: to.span, arrives, kind, is_inferred }
            .inside(from.span_times.map(shifted), to.span_times.map(shifted))
    }
}

/// A span at one end of a flow, and that flow's position in a list.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attachment {
    pub span: SpanId,
    pub flow: u32,
}

/// The flows that are in no part's edges, since they may join two parts: those of tasks, and those between ranks.
pub struct JoiningFlows {
    pub flows: Vec<Flow>,
    pub attachments: IdVec<PartId, Vec<Attachment>>,
}

impl JoiningFlows {
    pub(super) fn new(tasking: &Tasking, crossings: Vec<Crossing>, shift: i64, part_count: usize) -> Self {
        let mut flows = tasking.flows();
        flows.extend(crossings.into_iter().map(|crossing| Flow::of_crossing(crossing, shift)));
        let mut attachments = IdVec::filled(Vec::new(), part_count);
        for (position, flow) in (0..).zip(&flows) {
            for end in [flow.from, flow.to] {
                attachments[end.part].push(Attachment { span: end.span, flow: position });
            }
        }
        JoiningFlows { flows, attachments }
    }
}

/// A part's flows by span, for formats in which spans carry them.
pub struct Flows<'a> {
    part: &'a Part,
    id: PartId,
    joining: &'a [Flow],
    /// Flows count through `joining`, and on through the part's edges.
    attachments: Vec<Attachment>,
}

impl<'a> Flows<'a> {
    pub fn of(part: &'a Part, id: PartId, joining: &'a JoiningFlows) -> Self {
        let mut attachments = joining.attachments[id].clone();
        for spans in [&part.edges.from, &part.edges.to] {
            let positions = joining.flows.len() as u32..;
            attachments.extend(spans.iter().zip(positions).map(|(&span, flow)| Attachment { span, flow }));
        }
        attachments.sort_unstable();
        attachments.dedup();
        Flows { part, id, joining: &joining.flows, attachments }
    }

    /// When the flow of this id truly leaves and arrives, if it is one of the part's own edges.
    pub fn exact_times(&self, id: u64, first_edge: u64) -> Option<[i64; 2]> {
        Some(exact_times(self.part, id.checked_sub(first_edge)? as usize))
    }

    /// The flows that leave or reach a span, each with its id. The part's edges have theirs from `first_edge` on.
    pub fn at(&self, span: SpanId, first_edge: u64) -> impl Iterator<Item = (u64, Flow)> {
        let first = self.attachments.partition_point(|attachment| attachment.span < span);
        let own = self.attachments[first..].iter().take_while(move |attachment| attachment.span == span);
        own.map(|attachment| attachment.flow as usize).filter_map(move |position| {
            match position.checked_sub(self.joining.len()) {
                Some(row) => Some((first_edge + row as u64, Flow::of_edge(self.part, self.id, row)?)),
                None => Some((position as u64 + 1, self.joining[position])),
            }
        })
    }
}
