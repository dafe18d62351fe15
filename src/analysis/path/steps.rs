//! Walks a route back, and joins its hops into steps. Each is handed on as soon as it is whole, so none need be held.

use rustc_hash::FxHashMap;

use super::graph::{Arrival, Hop, NodeId};
use super::moments::Activity;
use super::result::{PathTrack, PathTrackId, Reason, Step, Unknown};
use super::walk::{Route, Stretch, Walker};
use super::wiring::{Dependency, Evidence};
use crate::state::{IdRange, IdVec, Maybe, PartId, SpanId, SpanRef, TrackId, Window};

pub struct Walked {
    /// Those that the steps refer to.
    pub tracks: IdVec<PathTrackId, PathTrack>,
    pub is_on_path: IdVec<NodeId, bool>,
    pub unknown: Unknown,
}

/// The tracks that the path has met.
#[derive(Default)]
struct Tracks {
    met: IdVec<PathTrackId, PathTrack>,
    ids: FxHashMap<(PartId, TrackId), PathTrackId>,
    /// The latest, with its spans. A path stays on one track for long.
    last: Option<(PartId, IdRange<SpanId>, PathTrackId)>,
}

impl Walker<'_> {
    /// `visit` gets the steps from the last to the first, each with the rank of its track.
    pub fn walk(&self, route: &Route, mut visit: impl FnMut(Step, Option<u32>)) -> Walked {
        let window = route.window;
        let mut tracks = Tracks::default();
        let mut hand_on = |done: Option<(Stretch, Step)>, tracks: &Tracks| {
            if let Some((_, step)) = done {
                visit(step, step.track.get().map(|track| tracks.met[track].rank));
            }
        };
        let idle = Stretch { reason: route.last_gap, is_gap: true, span: None };
        let mut open = (route.last_work < window.to)
            .then(|| (idle, self.step(idle, route.last_work, window.to, &mut tracks)));
        let mut unknown = Unknown::default();
        let mut is_on_path = IdVec::<NodeId, bool>::zeroed(self.run.graph.times.len());
        for hop in route.last.into_iter().flat_map(|last| self.run.graph.walk_back(last)) {
            is_on_path[hop.node] = true;
            let start_ns = window.clamp(hop.since);
            let end_ns = window.clamp(self.run.graph.times[hop.node]);
            let stretch = self.within(self.describe(hop), window, end_ns == window.to);
            if stretch.reason == Reason::Unexplained {
                self.count_unknown(hop, end_ns - start_ns, &mut unknown);
            }
            match &mut open {
                _ if start_ns == end_ns => {}
                Some((same, step)) if *same == stretch => step.start_ns = start_ns,
                _ => {
                    let step = self.step(stretch, start_ns, end_ns, &mut tracks);
                    hand_on(open.replace((stretch, step)), &tracks);
                }
            }
            if let (Some((_, step)), Arrival::Linked { label, .. }) = (&mut open, hop.arrival) {
                step.is_inferred |= label.evidence == Evidence::Inferred;
            }
            if hop.since <= window.from {
                break;
            }
        }
        hand_on(open, &tracks);
        Walked { tracks: tracks.met, is_on_path, unknown }
    }

    /// A window may end in a gap before the span that was held up, whose name and track are no part of it.
    #[inline]
    fn within(&self, stretch: Stretch, window: Window, is_cut: bool) -> Stretch {
        let is_later = |number| {
            let (part, span) = self.numbers.span(number).in_parts(self.parts);
            part.times(span)[0] >= window.to
        };
        if is_cut && stretch.is_gap && stretch.span.is_some_and(is_later) {
            Stretch { span: None, ..stretch }
        } else {
            stretch
        }
    }

    #[inline]
    fn step(&self, stretch: Stretch, start_ns: i64, end_ns: i64, tracks: &mut Tracks) -> Step {
        let Stretch { reason, is_gap, span } = stretch;
        let mut step = Step {
            start_ns,
            end_ns,
            reason,
            is_gap,
            is_inferred: false,
            track: Maybe::NONE,
            span_name: reason.into(),
            stored_id: SpanId::FIRST,
        };
        if let Some(number) = span {
            let span = self.numbers.span(number);
            step.track = self.track_of(span, tracks).into();
            step.span_name = self.run.spans.name[number];
            step.stored_id = self.parts[span.part].stored(span.span).span;
        }
        step
    }

    #[inline]
    fn track_of(&self, SpanRef { part: part_id, span }: SpanRef, tracks: &mut Tracks) -> PathTrackId {
        if let Some((last_part, spans, id)) = &tracks.last
            && *last_part == part_id
            && spans.contains(span)
        {
            return *id;
        }
        let part = &self.parts[part_id];
        let track = part.tracks.containing(span);
        let id = *tracks.ids.entry((part_id, track)).or_insert_with(|| {
            tracks.met.add(PathTrack {
                part: Some(part.stored_as),
                rank: part.rank_of(track),
                group: part.string(part.groups.name[part.tracks.group[track]]).into(),
                name: part.track_name(track),
            })
        });
        tracks.last = Some((part_id, part.tracks.spans(track), id));
        id
    }

    fn count_unknown(&self, hop: Hop<Dependency>, length: i64, unknown: &mut Unknown) {
        match self.run.activities[hop.node] {
            Activity::Stalled | Activity::AwaitingOutside => unknown.in_stalls_ns += length,
            Activity::BetweenWork if hop.since > i64::MIN => unknown.on_device_ns += length,
            _ if self.running(hop.node).is_some_and(|span| self.only_waits(span)) => {
                unknown.on_device_ns += length
            }
            _ => {}
        }
    }
}
