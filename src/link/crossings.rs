//! The links between ranks as edges, for the tables, the exports and the viewer.

use super::party::Party;
use super::run::State;
use crate::Result;
use crate::state::{EdgeKind, IdVec, Locator, PartId, SpanRef, StoredSpan};

/// An edge from one rank to another.
#[derive(Clone, Copy)]
pub struct Crossing {
    pub from: CrossingEnd,
    pub to: CrossingEnd,
    pub kind: EdgeKind,
    pub is_inferred: bool,
}

#[derive(Clone, Copy, Default)]
pub struct CrossingEnd {
    pub span: SpanRef,
    /// When the edge leaves or arrives, and the span's own start and end. All are in run time.
    pub time: i64,
    pub span_times: [i64; 2],
}

/// A crossing whose spans have not been looked for yet.
struct Unplaced {
    ends: [(StoredSpan, i64); 2],
    kind: EdgeKind,
    is_inferred: bool,
}

impl Unplaced {
    fn new(cause: &Party, waiter: &Party, kind: EdgeKind, is_inferred: bool) -> Unplaced {
        let goes_on = cause.posted.max(waiter.waits_from);
        Unplaced { ends: [(cause.posts(), cause.posted), (waiter.completes(), goes_on)], kind, is_inferred }
    }
}

/// Those whose two spans the selection shows. It loads one part at a time.
pub fn crossings(state: &State) -> Result<Vec<Crossing>> {
    let mut unplaced = Vec::new();
    // A snapshot of the first release keeps just the edges that it was saved with.
    if state.headers().all(|header| header.has_endpoints) {
        for collective in &state.links().collectives {
            let waits = collective.waits();
            unplaced.extend(
                waits.map(|[cause, waiter]| Unplaced::new(cause, waiter, EdgeKind::Collective, true)),
            );
        }
    }
    if unplaced.is_empty() {
        return Ok(Vec::new());
    }
    let mut by_part = IdVec::<PartId, Vec<(usize, usize)>>::filled(Vec::new(), state.links().shifts.len());
    for (index, edge) in unplaced.iter().enumerate() {
        for (side, (span, _)) in edge.ends.iter().enumerate() {
            by_part[span.part].push((index, side));
        }
    }
    let mut placed = vec![[None; 2]; unplaced.len()];
    for id in state.part_ids() {
        let part = state.part(id)?;
        let mut locator = Locator::default();
        locator.add(id, &part);
        for &(index, side) in &by_part[part.stored_as] {
            let (stored, time) = unplaced[index].ends[side];
            placed[index][side] =
                locator.find(stored).filter(|found| part.is_shown(found.span)).map(|span| {
                    let span_times = part.times(span.span);
                    CrossingEnd { span, time: time.clamp(span_times[0], span_times[1]), span_times }
                });
        }
    }
    let crossing = |(edge, [from, to]): (Unplaced, [Option<CrossingEnd>; 2])| {
        Some(Crossing { from: from?, to: to?, kind: edge.kind, is_inferred: edge.is_inferred })
    };
    Ok(unplaced.into_iter().zip(placed).filter_map(crossing).collect())
}
