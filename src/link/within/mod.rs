//! Who waited for whom within one part, worked out from its correlations and from what its calls are for. It serves
//! every format that records CUDA or HIP calls or PyTorch's threads.

mod events;
mod launches;
mod queues;
mod streams;
mod threads;

use super::REVISION;
use crate::meaning::{self, Vocabulary};
use crate::state::tables::{Edge, Edges};
use crate::state::{EdgeKind, Part, SpanId};

/// Replaces the edges that an earlier revision of linking made, if the part has the facts for that.
pub fn link_within(part: &mut Part) {
    if part.header.linked_by.is_none_or(|revision| revision >= REVISION) {
        return;
    }
    let names = part.labels.name.clone();
    meaning::assign(part, &names, &Vocabulary::default());
    let (mut edges, records) = launches::follow_correlations(part);
    edges.extend(part.edges.rows().filter(|edge| !edge.is_linked));
    let (of_streams, of_threads) =
        rayon::join(|| streams::edges(part, &edges, &records), || threads::edges(part));
    edges.extend(of_streams);
    edges.extend(of_threads);
    part.edges = Edges::from_rows(&edges);
    part.header.linked_by = Some(REVISION);
}

/// A time in a span.
#[derive(Clone, Copy)]
struct Moment {
    span: SpanId,
    time: i64,
}

impl Moment {
    fn start_of(span: SpanId, part: &Part) -> Moment {
        Moment { span, time: part.spans.start[span] }
    }

    fn end_of(span: SpanId, part: &Part) -> Moment {
        Moment { span, time: part.spans.end[span] }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Evidence {
    Recorded,
    Inferred,
}

fn edge(kind: EdgeKind, from: Moment, to: Moment, evidence: Evidence) -> Edge {
    Edge {
        from: from.span,
        to: to.span,
        leaves: from.time,
        arrives: to.time,
        kind,
        inferred: evidence == Evidence::Inferred,
        is_linked: true,
        ..Edge::default()
    }
}
