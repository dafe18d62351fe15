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

/// So many changes can be tried at once.
pub const MOST_CHANGES: usize = SCENARIOS;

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
    /// Below [`MOST_CHANGES`].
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

    /// How much shorter the path's window would be after each change. `scaling_of` is asked about every piece, on the path
    /// or not. `freeing` names the change after which a span would no longer wait for anything but its own thread.
    pub fn gains(
        &self,
        scaling_of: impl Fn(&Piece) -> Option<Scaling> + Sync,
        freeing: impl Fn(SpanRef) -> Option<usize> + Sync,
    ) -> [Gain; MOST_CHANGES] {
        const PERCENTS: usize = 100;
        let walker = &self.walker;
        let run = &walker.run;
        // Only the scalings that occur may tell how far waits of unknown cause could shrink.
        let mut occurs = vec![false; MOST_CHANGES * PERCENTS + 1];
        let key_of = |piece: Option<Piece>| match piece.as_ref().and_then(&scaling_of) {
            Some(Scaling { change, percent }) if usize::from(percent) < PERCENTS => {
                NameId::new(1 + change * PERCENTS + usize::from(percent))
            }
            _ => NameId::FIRST,
        };
        let mut has_doubts = !run.outline.paced.is_empty();
        for piece in self.pieces() {
            occurs[key_of(Some(piece)).index()] = true;
            has_doubts |= matches!(piece.reason, Reason::Unexplained | Reason::Communication);
        }
        let factors_of = |key: NameId| {
            let mut factors = [1.0; SCENARIOS];
            if let Some(position) = key.index().checked_sub(1) {
                factors[position / PERCENTS] = (position % PERCENTS) as f64 / PERCENTS as f64;
            }
            factors
        };
        let freed_in = |node: NodeId| {
            let is_waiting = !matches!(run.activities[node], Activity::Idle | Activity::BetweenWork);
            let owner = run.owners[node].get().filter(|_| is_waiting);
            owner.and_then(|span| freeing(walker.numbers.span(span))).map_or(0, |change| 1 << change)
        };
        // A host that no longer waits for its device would otherwise seem to end the window alone.
        let ends = [&self.route.ends[..], &walker.finished_on_devices(self.window().to)].concat();
        let schedule = Schedule::of(&run.graph, self.window(), &ends);
        let replay = |doubts: Doubts| {
            let keys = IdRange::below(occurs.len());
            let is_used = |key: NameId| occurs[key.index()];
            let changes =
                Changes::new(walker, &self.is_on_path, doubts, keys.clone().map(factors_of), is_used)
                    .with_open(keys.map(|key| (key, factors_of(key))));
            let replay = Replay { route: &self.route, schedule: schedule.clone() };
            let lengths =
                walker.replay(replay, &changes, |hop, stretch| key_of(self.piece(hop, stretch)), freed_in);
            lengths.map(|length| (self.window().length() - length).max(0))
        };
        let likely = replay(Doubts { elastic: 0, pinned: 0 });
        let [elastic, pinned] = match has_doubts {
            true => {
                [Doubts { elastic: u16::MAX, pinned: 0 }, Doubts { elastic: 0, pinned: u16::MAX }].map(replay)
            }
            false => [likely; 2],
        };
        std::array::from_fn(|change| {
            let [likely, elastic, pinned] = [likely, elastic, pinned].map(|gains| gains[change]);
            Gain { likely, low: likely.min(elastic).min(pinned), high: likely.max(elastic).max(pinned) }
        })
    }
}
