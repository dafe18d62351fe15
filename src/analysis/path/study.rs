//! A path that can be asked more than `critical-path` prints: what each piece of it was, and what changing any set of
//! pieces would gain.

use super::bounds::Inputs;
use super::graph::{Hop, NodeId, is_timed};
use super::moments::Activity;
use super::names::Names;
use super::replay::{SCENARIOS, Schedule};
use super::result::{CriticalPath, NameId, Reason};
use super::walk::{Route, Stretch, Walker};
use super::what_if::{Changes, Doubts, Replay};
use super::wiring::Dependency;
use crate::analysis::bound::Bound;
use crate::state::{IdRange, IdVec, Part, SpanRef, Window};

/// A change is replayed as it is likely, and with waits of unknown cause elastic and pinned.
const VARIANTS: usize = 3;
const CHANGES_AT_ONCE: usize = SCENARIOS / VARIANTS;

/// A stretch of a thread, stream or task in which one thing went on.
#[derive(Clone, Copy)]
pub struct Piece {
    pub time: Window,
    pub bound: Bound,
    pub reason: Reason,
    /// The span that ran, or in a gap the one that was held up.
    pub span: Option<SpanRef>,
    pub is_gap: bool,
    /// The row that it counts for.
    pub name: NameId,
}

/// What one change does to a piece.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub change: usize,
    /// How much of its time is left.
    pub percent: u8,
}

/// The three differ if waits have no known cause.
#[derive(Clone, Copy, Default)]
pub struct Gain {
    pub likely: i64,
    pub low: i64,
    pub high: i64,
}

pub struct Study<'a> {
    pub path: CriticalPath,
    walker: Walker<'a>,
    route: Route,
    names: Names,
    inputs: Inputs,
    is_on_path: IdVec<NodeId, bool>,
}

impl<'a> Study<'a> {
    pub(super) fn new(
        walker: Walker<'a>,
        route: Route,
        names: Names,
        path: CriticalPath,
        is_on_path: IdVec<NodeId, bool>,
    ) -> Self {
        Study { inputs: walker.inputs(), path, walker, route, names, is_on_path }
    }

    pub fn parts(&self) -> &'a [Part] {
        self.walker.parts
    }

    pub fn window(&self) -> Window {
        self.route.window
    }

    pub fn name_of(&self, span: SpanRef) -> NameId {
        self.names.of_label[span.part][self.parts()[span.part].spans.label[span.span]]
    }

    /// Those of the path, from the last to the first.
    pub fn pieces(&self) -> impl Iterator<Item = Piece> {
        let graph = &self.walker.run.graph;
        let hops = self.route.last.into_iter().flat_map(|last| graph.walk_back(last));
        let inside = hops.take_while(|hop| graph.times[hop.node] > self.window().from);
        inside.filter_map(|hop| self.piece(hop, self.walker.describe(hop)))
    }

    /// Those of all threads, streams and tasks. Time in which one waited for another is in none.
    pub fn all_pieces(&self) -> impl Iterator<Item = Piece> {
        let graph = &self.walker.run.graph;
        let is_inside =
            |&node: &NodeId| is_timed(graph.times[node]) && graph.times[node] > self.window().from;
        IdRange::below(graph.times.len()).filter(is_inside).filter_map(|node| {
            let hop = graph.walk_back(node).next().filter(|hop| is_timed(hop.since))?;
            self.piece(hop, self.walker.describe(hop))
        })
    }

    #[inline]
    fn piece(&self, hop: Hop<Dependency>, stretch: Stretch) -> Option<Piece> {
        let walker = &self.walker;
        let window = self.window();
        let time =
            Window { from: window.clamp(hop.since), to: window.clamp(walker.run.graph.times[hop.node]) };
        let bound = walker.bound_of(hop, stretch).filter(|_| time.from < time.to)?;
        let is_input = walker.time_in_input(&self.inputs, hop, bound, time) > time.length() / 2;
        Some(Piece {
            time,
            bound: if is_input { Bound::Input } else { bound },
            reason: stretch.reason,
            span: stretch.span.map(|span| walker.numbers.span(span)),
            is_gap: stretch.is_gap,
            name: walker.name_of(stretch),
        })
    }

    /// How much shorter the path's window would be after each change. `changes` has, for each, the percents that it leaves
    /// of the path's pieces. `scaling_of` is asked about every piece, on the path or not. `freeing` names the change after
    /// which a span would no longer wait for anything but its own thread.
    pub fn gains(
        &self,
        changes: &[Vec<u8>],
        scaling_of: impl Fn(&Piece) -> Option<Scaling> + Sync,
        freeing: impl Fn(SpanRef) -> Option<usize> + Sync,
    ) -> Vec<Gain> {
        let batches =
            changes.chunks(CHANGES_AT_ONCE).zip((0..).step_by(CHANGES_AT_ONCE)).flat_map(|(batch, first)| {
                let in_batch = |change: usize| change.checked_sub(first).filter(|&own| own < CHANGES_AT_ONCE);
                self.gains_of_batch(
                    batch,
                    |piece| {
                        let Scaling { change, percent } = scaling_of(piece)?;
                        Some(Scaling { change: in_batch(change)?, percent })
                    },
                    |span| in_batch(freeing(span)?),
                )
            });
        batches.take(changes.len()).collect()
    }

    fn gains_of_batch(
        &self,
        batch: &[Vec<u8>],
        scaling_of: impl Fn(&Piece) -> Option<Scaling> + Sync,
        freeing: impl Fn(SpanRef) -> Option<usize> + Sync,
    ) -> [Gain; CHANGES_AT_ONCE] {
        const PERCENTS: usize = 100;
        let walker = &self.walker;
        let run = &walker.run;
        let scenarios_of = |change: usize| change * VARIANTS..(change + 1) * VARIANTS;
        let key_of = |scaling: Option<Scaling>| match scaling {
            Some(Scaling { change, percent }) if usize::from(percent) < PERCENTS => {
                NameId::new(1 + change * PERCENTS + usize::from(percent))
            }
            _ => NameId::FIRST,
        };
        // Only the scalings that occur may tell how far waits of unknown cause could shrink.
        let mut occurs = vec![false; CHANGES_AT_ONCE * PERCENTS + 1];
        for (change, percents) in batch.iter().enumerate() {
            for &percent in percents {
                occurs[key_of(Some(Scaling { change, percent })).index()] = true;
            }
        }
        let is_on_path = |reason| self.path.reasons.get(reason).is_some_and(|&time| time > 0);
        let has_doubts = !run.outline.paced.is_empty()
            || [Reason::Unexplained, Reason::Communication].iter().any(is_on_path);
        let factors_of = |key: NameId| {
            let mut factors = [1.0; SCENARIOS];
            if let Some(position) = key.index().checked_sub(1) {
                factors[scenarios_of(position / PERCENTS)]
                    .fill((position % PERCENTS) as f64 / PERCENTS as f64);
            }
            factors
        };
        let freed_in = |node: NodeId| {
            let is_waiting = !matches!(run.activities[node], Activity::Idle | Activity::BetweenWork);
            let owner = run.owners[node].get().filter(|_| is_waiting);
            let change = owner.and_then(|span| freeing(walker.numbers.span(span)));
            change.map_or(0, |change| scenarios_of(change).map(|scenario| 1 << scenario).sum())
        };
        let doubted = |variant: usize| -> u16 {
            let bits = (0..CHANGES_AT_ONCE).map(|change| 1 << (change * VARIANTS + variant));
            bits.filter(|_| has_doubts).sum()
        };
        let doubts = Doubts { elastic: doubted(1), pinned: doubted(2) };
        let keys = IdRange::below(occurs.len());
        let is_used = |key: NameId| occurs[key.index()];
        let changes = Changes::new(walker, &self.is_on_path, doubts, keys.clone().map(factors_of), is_used)
            .with_open(keys.map(|key| (key, factors_of(key))));
        // A host that no longer waits for its device would otherwise seem to end the window alone.
        let ends = [&self.route.ends[..], &walker.finished_on_devices(self.window().to)].concat();
        let replay = Replay { route: &self.route, schedule: Schedule::of(&run.graph, self.window(), &ends) };
        let lengths = walker.replay(
            replay,
            &changes,
            |hop, stretch| key_of(self.piece(hop, stretch).as_ref().and_then(&scaling_of)),
            freed_in,
        );
        let gains = lengths.map(|length| (self.window().length() - length).max(0));
        std::array::from_fn(|change| {
            let [likely, elastic, pinned] = [0, 1, 2].map(|variant| gains[change * VARIANTS + variant]);
            Gain { likely, low: likely.min(elastic).min(pinned), high: likely.max(elastic).max(pinned) }
        })
    }
}
