//! What all spans of a published run share: ids, the wall clock and a root.

use xxhash_rust::xxh3::Xxh3;

use super::schema::{SPAN_KIND_INTERNAL, Span};
use super::{Options, TraceParent};
use crate::link::State;
use crate::state::SpanRef;
use crate::write::NO_NAME;
use crate::write::timeline::Scene;
use crate::{Error, Result};

pub struct Trace {
    pub id: u128,
    /// With the root, if there is one.
    pub span_count: u64,
    /// The span that stands for the run, unless a caller's does.
    pub root: Option<Span>,
    root_id: u64,
    /// Spans have the ids after this one, scrambled.
    seed: u64,
    /// Unix nanoseconds at the timeline's zero.
    wall: i64,
}

impl Trace {
    /// The ids depend on what is published and nothing else, so that a second time gives the same.
    pub fn of(state: &State, scene: &Scene, options: &Options) -> Result<Trace> {
        let wall = options.start_time.map(|time| time.unix_ns).or(state.wall_origin()).ok_or_else(|| {
            Error::usage("this run has no wall clock, and receivers need one")
                .help("say when it began, as in --start-time 2025-03-01T12:00:00Z or --start-time now")
        })?;
        let wall = wall.saturating_sub(scene.shift);
        if wall < 0 {
            return Err(Error::usage("this run would begin before 1970").help("give a later --start-time"));
        }
        let mut hash = Xxh3::new();
        let mut span_count = 0;
        let mut extent = [i64::MAX, i64::MIN];
        let caller = options.traceparent.unwrap_or(TraceParent { trace: 0, span: 0 });
        hash.update(
            &[&wall.to_le_bytes()[..], &caller.trace.to_le_bytes(), &caller.span.to_le_bytes()].concat(),
        );
        for part in scene.parts() {
            let (_, part) = part?;
            let spans = &part.spans;
            let labels = &part.labels;
            hash.update(&part.offset.to_le_bytes());
            hash.update(&serde_json::to_vec(&part.header.processes).map_err(Error::new)?);
            let names = [part.text.bytes.bytes(), labels.name.bytes(), labels.visibility.bytes()];
            let columns =
                [spans.start.bytes(), spans.end.bytes(), spans.label.bytes(), part.tracks.spans_end.bytes()];
            for bytes in names.into_iter().chain(columns) {
                hash.update(bytes);
            }
            for span in spans.ids().filter(|&span| part.is_shown(span)) {
                let [start, end] = part.times(span);
                span_count += 1;
                extent = [extent[0].min(start), extent[1].max(end)];
            }
        }
        if wall.checked_add(extent[1].max(0)).is_none() {
            return Err(
                Error::usage("this run would end after the year 2262").help("give an earlier --start-time")
            );
        }
        let id = hash.digest128().max(1);
        let seed = hash.digest();
        let mut trace = Trace { id, span_count, root: None, root_id: scrambled(seed), seed, wall };
        if let Some(caller) = options.traceparent {
            trace.id = caller.trace;
            trace.root_id = caller.span;
        } else if span_count > 0 {
            let span_id = trace.span_id(None);
            trace.root = Some(Span { span_id, ..trace.span(&state.title(), extent) });
            trace.span_count += 1;
        }
        Ok(trace)
    }

    /// `None` stands for the root.
    pub fn span_id(&self, span: Option<SpanRef>) -> Vec<u8> {
        let number =
            |span: SpanRef| (u64::from(span.part.number()) << 32 | u64::from(span.span.number())) + 1;
        span.map_or(self.root_id, |span| scrambled(self.seed.wrapping_add(number(span)))).to_be_bytes().into()
    }

    pub fn unix_time(&self, time: i64) -> u64 {
        self.wall.saturating_add(time).max(0) as u64
    }

    /// One that still needs its ids.
    pub fn span(&self, name: &str, [start, end]: [i64; 2]) -> Span {
        Span {
            trace_id: self.id.to_be_bytes().into(),
            name: if name.is_empty() { NO_NAME } else { name }.into(),
            kind: SPAN_KIND_INTERNAL,
            start_time_unix_nano: self.unix_time(start),
            end_time_unix_nano: self.unix_time(end),
            ..Span::default()
        }
    }
}

/// An odd factor keeps different numbers different.
fn scrambled(number: u64) -> u64 {
    number.wrapping_mul(0x9e37_79b9_7f4a_7c15).max(1)
}
