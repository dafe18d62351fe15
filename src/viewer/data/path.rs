//! The critical path: its totals for the overview, and its steps for the timeline.

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::arrangement::Arrangement;
use super::encoder::Encoder;
use crate::Result;
use crate::analysis::path::{CriticalPath, PathTrackId, Reason, Row, Step};
use crate::state::{Locator, Nesting, Part, PartId, SpanId, SpanRef, TrackId};
use crate::viewer::files::Packer;

const MOST_ROWS: usize = 12;

/// The rows are apart because their totals may be too large for a `Value`.
#[derive(Serialize)]
struct Overview<'a> {
    rows: &'a [Row],
    #[serde(flatten)]
    rest: Value,
}

pub fn pack(path: &CriticalPath, parts: &[Part], arrangement: &Arrangement, packer: &Packer) -> Result<()> {
    let rest = json!({
        "start": path.start_ns,
        "end": path.end_ns,
        "recorded": path.recorded_ns(),
        "subject": path.subject,
        "reasons": Reason::ALL.iter().map(|reason| (reason, path.reasons.get(reason).unwrap_or(&0))).collect::<Vec<_>>(),
        "names": path.names.iter().map(|row| &row.name).collect::<Vec<_>>(),
        "notes": path.notes,
    });
    packer.add_json("path", &Overview { rows: &path.rows[..path.rows.len().min(MOST_ROWS)], rest })?;

    // Each step is its length, name and reason, and if it has a span: that and its row.
    let mut out = Encoder::default();
    let mut finder = Finder { path, parts, locator: Locator::of(parts), tracks: FxHashMap::default() };
    let mut last_span = 0;
    for step in &path.steps {
        let span = finder.find(step);
        out.unsigned(step.end_ns.abs_diff(step.start_ns)).unsigned(step.name().number());
        out.unsigned(
            (step.reason as u8) << 3
                | u8::from(step.is_gap) << 2
                | u8::from(step.is_inferred) << 1
                | u8::from(span.is_some()),
        );
        if let Some(span) = span {
            out.delta(arrangement.number(span), &mut last_span)
                .unsigned(arrangement.parts[span.part].rows[span.span]);
        }
    }
    packer.add("steps", &out.0);
    Ok(())
}

/// Finds the path's spans among those that are drawn, which may be cut to a window or hold more waves.
struct Finder<'a> {
    path: &'a CriticalPath,
    parts: &'a [Part],
    locator: Locator,
    tracks: FxHashMap<PathTrackId, Option<TrackId>>,
}

impl Finder<'_> {
    fn find(&mut self, step: &Step) -> Option<SpanRef> {
        match self.path.span_of(step) {
            Some(stored) => self.locator.find(stored),
            None => self.find_by_time(step).map(|span| SpanRef::new(PartId::FIRST, span)),
        }
    }

    /// For a span that was drawn for the path, and again for the timeline.
    fn find_by_time(&mut self, step: &Step) -> Option<SpanId> {
        let part = self.parts.first()?;
        let wanted = &self.path.tracks[step.track.get()?];
        let is_wanted = |&track: &TrackId| {
            part.string(part.groups.name[part.tracks.group[track]]) == wanted.group
                && part.track_name(track) == wanted.name
        };
        let track =
            (*self.tracks.entry(step.track.get()?).or_insert_with(|| part.tracks.ids().find(is_wanted)))?;
        let time = part.local_time(if step.is_gap { step.end_ns } else { step.start_ns });
        let started = part.spans.started_by(part.tracks.spans(track), time);
        let is_it = |&span: &SpanId| {
            part.spans.end[span] >= time && part.name_of(span) == self.path.names[step.span_name].name
        };
        if part.tracks.nesting[track] == Nesting::Concurrent {
            return started.rev().find(is_it);
        }
        // The path has another name for the wave itself.
        let latest = started.last()?;
        part.spans.lineage(latest).find(is_it).or_else(|| part.spans.lineage(latest).last())
    }
}
