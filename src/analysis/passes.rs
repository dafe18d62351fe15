//! The backward passes that a thread runs for another, which waits meanwhile.

use rustc_hash::FxHashMap;

use crate::state::{EdgeKind, Part, SpanId, ThreadKey};

#[derive(Clone, Copy)]
pub struct Pass {
    pub caller: ThreadKey,
    pub from: i64,
    pub to: i64,
}

/// By the thread that runs them, in order of time.
pub struct Passes(FxHashMap<ThreadKey, Vec<Pass>>);

impl Passes {
    /// A pass lasts from the first span that a hand-over reaches to the hand-over that leads back.
    pub fn of(part: &Part) -> Passes {
        let mut passes = FxHashMap::<ThreadKey, Vec<Pass>>::default();
        if !part.edges.kind.contains(&EdgeKind::Handover) {
            return Passes(passes);
        }
        let thread_of = |span: SpanId| part.thread_of(part.tracks.containing(span));
        let is_backward = |span: SpanId| {
            part.tracks
                .spans(part.tracks.containing(span))
                .next()
                .is_some_and(|first| part.meaning_of(first).is_backward)
                || part.meaning_of(span).is_backward
        };
        let is_between_work =
            |from: SpanId, to: SpanId| !part.role_of(to).is_idle() && !part.role_of(from).is_communication();
        let handovers = part
            .edges
            .rows()
            .filter(|edge| edge.kind == EdgeKind::Handover && is_between_work(edge.from, edge.to));
        let mut handovers = Vec::from_iter(handovers);
        handovers.sort_by_key(|edge| edge.arrives);
        for edge in handovers {
            let [giver, taker] = [edge.from, edge.to].map(thread_of);
            let open = passes
                .get_mut(&giver)
                .and_then(|own| own.last_mut())
                .filter(|pass| pass.caller == taker && pass.to == OPEN);
            if let Some(pass) = open {
                pass.to = edge.leaves;
            } else if is_backward(edge.to) && !is_backward(edge.from) {
                passes.entry(taker).or_default().push(Pass { caller: giver, from: edge.arrives, to: OPEN });
            }
        }
        Passes(passes)
    }

    pub fn all(&self) -> impl Iterator<Item = Pass> {
        self.0.values().flatten().copied().filter(|pass| pass.to != OPEN)
    }

    pub fn around(&self, thread: ThreadKey, time: i64) -> Option<Pass> {
        let own = self.0.get(&thread)?;
        own[..own.partition_point(|pass| pass.from <= time)].last().copied().filter(|pass| time <= pass.to)
    }
}

/// The end of a pass until it is known. No time lies in such a pass.
const OPEN: i64 = i64::MIN;
