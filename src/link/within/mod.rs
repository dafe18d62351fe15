//! Who waited for whom within one part, worked out from its correlations and from what its calls are for. Records that
//! contradict those are repaired first, by `damage` and `skew`.

mod damage;
mod dispatch;
mod drift;
mod events;
mod launches;
mod neighbours;
mod queues;
mod skew;
mod sleepers;

mod stalls;
mod streams;
mod threads;
mod wakers;

pub use dispatch::silent_waits;
pub use sleepers::sleepers;
pub use stalls::{Stall, Threads, may_stall};
pub use threads::waits_for_workers;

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
    let mut edges = link_calls(part);
    edges.extend(wakers::edges(part, &edges));
    part.edges = Edges::from_rows(&edges);
    part.header.linked_by = Some(REVISION);
}

/// A plain trace, and what the first release saved, keep just the edges that they have. But a path needs to know who woke
/// a thread, and that follows from the spans alone.
pub fn add_missing_wakers(part: &mut Part) {
    if part.header.linked_by.is_none() && may_stall(part) {
        let mut edges = Vec::from_iter(part.edges.rows());
        edges.extend(wakers::edges(part, &edges));
        part.edges = Edges::from_rows(&edges);
    }
}

fn link_calls(part: &mut Part) -> Vec<Edge> {
    let (mut edges, records) = launches::follow_correlations(part);
    let unlinked = damage::unlink_surplus_kernels(part, &mut edges);
    damage::cut_overlong_kernels(part);
    if skew::align_devices(part, &edges) {
        for launch in &mut edges {
            launch.arrives = part.spans.start[launch.to];
        }
    }
    edges.extend(part.edges.rows().filter(|edge| !edge.is_linked));
    // Counting changes only the header.
    let shared = part.clone();
    let count_and_link_threads = || {
        damage::count_lost_work(part, &edges, unlinked);
        threads::edges(part)
    };
    let of_devices =
        || rayon::join(|| streams::edges(&shared, &edges, &records), || dispatch::edges(&shared));
    let ((of_streams, of_programs), of_threads) = rayon::join(of_devices, count_and_link_threads);
    edges.extend(of_streams);
    edges.extend(of_threads);
    edges.extend(of_programs);
    edges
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
