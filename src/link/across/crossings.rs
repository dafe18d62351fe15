//! The links between ranks as edges, for the tables, the exports and the viewer.

use rustc_hash::FxHashMap;

use super::party::Need;
use crate::Result;
use crate::link::State;
use crate::state::{EdgeKind, Locator, PartId, SpanRef, StoredSpan};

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

fn ends_of(Need { cause, waiter, .. }: &Need) -> [(StoredSpan, i64); 2] {
    [(cause.span, cause.time), (waiter.completes(), cause.time.max(waiter.waits_from))]
}

/// Those whose two spans the selection shows. It loads one part at a time.
pub fn crossings(state: &State) -> Result<Vec<Crossing>> {
    // A snapshot of the first release keeps just the edges that it was saved with.
    let is_saved_without = state.headers().any(|header| !header.has_endpoints);
    let needs = if is_saved_without { Vec::new() } else { Vec::from_iter(state.links().all_needs()) };
    if needs.is_empty() {
        return Ok(Vec::new());
    }
    let mut by_part = FxHashMap::<PartId, Vec<(usize, usize)>>::default();
    for (index, need) in needs.iter().enumerate() {
        for (side, (span, _)) in ends_of(need).into_iter().enumerate() {
            by_part.entry(span.part).or_default().push((index, side));
        }
    }
    let mut placed = vec![[None; 2]; needs.len()];
    for id in state.part_ids() {
        let part = state.part(id)?;
        let mut locator = Locator::default();
        locator.add(id, &part);
        for &(index, side) in by_part.get(&part.stored_as).into_iter().flatten() {
            let (stored, time) = ends_of(&needs[index])[side];
            placed[index][side] =
                locator.find(stored).filter(|found| part.is_shown(found.span)).map(|span| {
                    let span_times = part.times(span.span);
                    CrossingEnd { span, time: time.clamp(span_times[0], span_times[1]), span_times }
                });
        }
    }
    let crossing = |(need, [from, to]): (Need, [Option<CrossingEnd>; 2])| {
        Some(Crossing { from: from?, to: to?, kind: need.kind, is_inferred: need.is_inferred })
    };
    Ok(needs.into_iter().zip(placed).filter_map(crossing).collect())
}
