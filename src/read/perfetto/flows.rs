//! Makes edges of the slices that share a flow's id, and launches of those that lead to a GPU.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::trace::FlowRole;
use crate::state::builder::{Anchor, Builder, NewEdge};
use crate::state::endpoints::Correlation;
use crate::state::{EdgeKind, Kind, SpanId};

#[derive(Clone, Copy)]
pub struct FlowEnd {
    pub id: u64,
    pub time: i64,
    /// In the file, which decides between equal times.
    pub position: u32,
    pub role: FlowRole,
    pub anchor: Anchor,
    /// The call to a GPU that the program made, if the slice is that or lies within it.
    pub call: Option<SpanId>,
}

/// `asked_bytes` are the sizes that calls gave, for copies that have none.
pub fn link(mut ends: Vec<FlowEnd>, asked_bytes: &FxHashMap<SpanId, u64>, builder: &mut Builder) {
    ends.par_sort_by_key(|end| (end.id, end.time, end.position));
    let sized = FxHashSet::from_iter(builder.bytes.iter().map(|&(span, _)| span));
    for chain in ends.chunk_by(|a, b| a.id == b.id).filter(|chain| chain.len() > 1) {
        let work_of = |end: &FlowEnd| match end.anchor {
            Anchor::At(span, _) if builder.kind_of(span).is_device_work() => Some(span),
            _ => None,
        };
        let work = Vec::from_iter(chain.iter().filter_map(work_of));
        let call = chain.iter().find_map(|end| end.call).filter(|_| !work.is_empty());
        match (chain.iter().find(|end| end.role == FlowRole::Leaves), call) {
            (Some(from), _) => restore_edge(from, chain, builder),
            (None, Some(call)) => {
                let id = chain[0].id as i64;
                builder.correlations.extend([call].iter().chain(&work).map(|&span| Correlation { span, id }));
                if let ([copy], Some(&bytes)) = (&work[..], asked_bytes.get(&call))
                    && builder.kind_of(*copy) == Kind::Copy
                    && !sized.contains(copy)
                {
                    builder.bytes.push((*copy, bytes));
                }
            }
            (None, None) => link_in_order(chain, builder),
        }
    }
}

fn restore_edge(from: &FlowEnd, chain: &[FlowEnd], builder: &mut Builder) {
    for to in chain {
        if let FlowRole::Arrives { kind, is_inferred } = to.role {
            builder.edges.push(NewEdge { is_inferred, ..NewEdge::new(kind, from.anchor, to.anchor) });
        }
    }
}

fn link_in_order(chain: &[FlowEnd], builder: &mut Builder) {
    let mut holder = None;
    for end in chain {
        if let Some(from) = holder.filter(|_| end.role != FlowRole::Starts) {
            builder.edges.push(NewEdge::new(EdgeKind::Flow, from, end.anchor));
        }
        holder = (end.role != FlowRole::Ends).then_some(end.anchor);
    }
}
