//! Pairs the begins and ends of each lane, in order of time. An end closes the innermost open begin, whatever its name.

use rustc_hash::FxHashMap;

use super::flows::FlowEnd;
use super::placement::{Placer, Placing};
use super::trace::{Detail, LaneId, Mark, Phase, Trace};
use crate::read::restore;
use crate::state::builder::{Anchor, Builder, NewSpan};
use crate::state::export::SliceOrigin;
use crate::state::notes::{UNCLOSED, UNMATCHED_END};
use crate::state::tables::Instant;
use crate::state::{Flags, IdVec, Kind, Nesting, SpanId, TIME_LIMIT};

#[derive(Default)]
pub struct Found {
    pub flow_ends: Vec<FlowEnd>,
    /// There are calls to a GPU or work on one.
    pub is_of_gpu: bool,
    /// The sizes that calls gave for their copies.
    pub asked_bytes: FxHashMap<SpanId, u64>,
}

#[derive(Clone, Copy)]
struct Open {
    /// `None` for a slice that is only drawn.
    span: Option<SpanId>,
    /// Its own end mark is only that of its first piece.
    has_end: bool,
    /// The call that the program made, if this is it or lies within it.
    call: Option<SpanId>,
}

struct Pairer<'a, 'b> {
    trace: &'a Trace,
    placer: &'b mut Placer<'a>,
    builder: &'b mut Builder,
    open: Vec<Open>,
    found: Found,
    /// The spans that our own export gave numbers, and the children that name those.
    numbered: FxHashMap<u64, SpanId>,
    children: Vec<(SpanId, u64)>,
}

pub fn pair<'a>(
    trace: &'a Trace,
    marks: IdVec<LaneId, Vec<Mark>>,
    placer: &mut Placer<'a>,
    builder: &mut Builder,
) -> Found {
    let (open, found, numbered, children) = Default::default();
    let mut pairer = Pairer { trace, placer, builder, open, found, numbered, children };
    for (lane, marks) in trace.lanes.ids().zip(marks) {
        if !pairer.placer.descriptor(lane).is_some_and(|descriptor| descriptor.is_derived) {
            marks.into_iter().for_each(|mark| pairer.add(lane, mark));
            pairer.close_the_rest();
        }
    }
    let Pairer { found, numbered, children, .. } = pairer;
    builder
        .parents
        .extend(children.into_iter().filter_map(|(child, parent)| Some((child, *numbered.get(&parent)?))));
    found
}

impl Pairer<'_, '_> {
    #[inline]
    fn add(&mut self, lane: LaneId, mark: Mark) {
        let phase = self.trace.sites[mark.site].phase;
        match phase {
            Phase::Begin => {
                let open = self.begin(lane, mark);
                self.open.push(open);
            }
            Phase::Whole => _ = self.begin(lane, mark),
            Phase::End => self.end(mark),
            Phase::Instant => {
                let placing = self.placer.placing(mark.site, self.builder);
                let track = self.placer.track(lane, Some(placing), None, self.builder);
                let scope = match self.trace.details_of(mark).last() {
                    Some(&Detail::Scope(scope)) => scope,
                    _ => self.placer.scope(lane),
                };
                self.builder.instants.push(Instant {
                    time: mark.time,
                    track,
                    label: placing.label,
                    args: self.trace.args_of(mark),
                    scope,
                });
                self.add_flow_ends(mark, None, |time| Anchor::Enclosing(track, time));
            }
            Phase::Flow | Phase::FlowToNext => {
                let track = self.placer.track(lane, None, None, self.builder);
                let anchor = if phase == Phase::Flow { Anchor::Enclosing } else { Anchor::Next };
                self.add_flow_ends(mark, None, |time| anchor(track, time));
            }
        }
    }

    #[inline(always)]
    fn begin(&mut self, lane: LaneId, mark: Mark) -> Open {
        let mut agent = None;
        for detail in self.trace.details_of(mark) {
            match *detail {
                Detail::Derived => return Open { span: None, has_end: true, call: None },
                Detail::Agent(number) => agent = Some(number),
                _ => {}
            }
        }
        let placing @ Placing { label, kind, flags, .. } = self.placer.placing(mark.site, self.builder);
        let track = self.placer.track(lane, Some(placing), agent, self.builder);
        let span = self.builder.span(NewSpan {
            start: mark.time,
            end: mark.time,
            track,
            label,
            args: self.trace.args_of(mark),
            flags,
        });
        self.found.is_of_gpu |= kind == Kind::Api || kind.is_device_work();

        let outer = self.open.last().copied();
        if let Some(parent) = outer.and_then(|outer| outer.span)
            && self.builder.track_mut(track).nesting == Nesting::Concurrent
            && self.trace.origin.is_none()
            && !kind.is_device_work()
        {
            self.builder.parents.push((span, parent));
        }
        let outer_call = outer.and_then(|outer| outer.call).filter(|_| placing.is_inner_call);
        let mut open = Open {
            span: Some(span),
            has_end: false,
            call: outer_call.or((kind == Kind::Api).then_some(span)),
        };
        for detail in self.trace.details_of(mark) {
            match detail {
                Detail::Duration(duration) => {
                    self.builder.spans[span].end = mark.time.saturating_add(*duration).min(TIME_LIMIT - 1)
                }
                Detail::Bytes(bytes) if kind == Kind::Api => _ = self.found.asked_bytes.insert(span, *bytes),
                Detail::Bytes(bytes) => self.builder.bytes.push((span, *bytes)),
                Detail::Origin(origin) => open.has_end = self.restore(span, origin),
                _ => {}
            }
        }
        self.add_flow_ends(mark, open.call, |time| Anchor::At(span, time));
        open
    }

    /// Returns whether it gave the span its end.
    fn restore(&mut self, span: SpanId, origin: &SliceOrigin) -> bool {
        let builder = &mut *self.builder;
        builder.endpoints.extend(origin.endpoints.iter().map(|own| own.endpoint(span, &mut builder.strings)));
        self.numbered.extend(origin.number.map(|number| (number, span)));
        self.children.extend(origin.parent.map(|parent| (span, parent)));
        let Some(whole) = &origin.whole else { return false };
        builder.spans[span].end = restore::whole(whole, span, builder.spans[span].start, &mut builder.waits);
        true
    }

    #[inline]
    fn end(&mut self, mark: Mark) {
        let Some(open) = self.open.pop() else { return self.builder.notes.add(&UNMATCHED_END, String::new) };
        let Some(span) = open.span else { return };
        if !open.has_end {
            self.builder.spans[span].end = mark.time;
        }
        if self.trace.args_of(mark).is_some() {
            self.builder.end_args.push((span, self.trace.args_of(mark)));
        }
        self.add_flow_ends(mark, open.call, |time| Anchor::At(span, time));
    }

    fn close_the_rest(&mut self) {
        let last_time = self.trace.extent.map_or(0, |[_, last]| last);
        for span in self.open.drain(..).filter(|open| !open.has_end).filter_map(|open| open.span) {
            self.builder.spans[span].end = last_time;
            self.builder.spans[span].flags.set(Flags::UNCLOSED, true);
            let name = format!("`{:.60}`", self.builder.name_of(span));
            self.builder.notes.add(&UNCLOSED, || name);
        }
    }

    #[inline]
    fn add_flow_ends(&mut self, mark: Mark, call: Option<SpanId>, anchor: impl Fn(i64) -> Anchor) {
        for detail in self.trace.details_of(mark) {
            if let Detail::Flow { id, role, offset } = *detail {
                let time = mark.time.saturating_add(offset.max(0)).min(TIME_LIMIT - 1);
                let position = mark.extra.get().unwrap_or(0);
                self.found.flow_ends.push(FlowEnd { id, time, position, role, anchor: anchor(time), call });
            }
        }
    }
}
