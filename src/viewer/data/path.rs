//! The critical path: its totals for the overview, and its steps for the timeline.

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::encoder::Encoder;
use super::layout::Layout;
use crate::Result;
use crate::analysis::events::SpanRef;
use crate::analysis::path::{CriticalPath, Reason, Row};
use crate::state::Part;
use crate::viewer::files::Packer;

const MOST_ROWS: usize = 12;

/// The rows are apart because their totals may be too large for a `Value`.
#[derive(Serialize)]
struct Overview<'a> {
    rows: &'a [Row],
    #[serde(flatten)]
    rest: Value,
}

pub fn pack(path: &CriticalPath, parts: &[Part], layout: &Layout, packer: &Packer) -> Result<()> {
    let rest = json!({
        "start": path.start_ns,
        "end": path.end_ns,
        "subject": path.subject,
        "reasons": Reason::ALL.iter().map(|reason| (reason, path.reasons[reason])).collect::<Vec<_>>(),
        "names": path.names.iter().map(|row| &row.name).collect::<Vec<_>>(),
        "notes": path.notes,
    });
    packer.add_json("path", &Overview { rows: &path.rows[..path.rows.len().min(MOST_ROWS)], rest })?;

    // Each step is its length, name and reason, and if it has a span: that, its row, and the shift of its clock.
    let mut out = Encoder::default();
    let mut finder = Finder { path, parts, tracks: FxHashMap::default() };
    let mut last_span = 0;
    for step in &path.steps {
        let span = step.span.and_then(|span| finder.find(span));
        out.unsigned(step.end_ns.abs_diff(step.start_ns)).unsigned(step.name);
        out.unsigned(
            (step.reason as u8) << 3
                | u8::from(step.is_gap()) << 2
                | u8::from(step.is_inferred) << 1
                | u8::from(span.is_some()),
        );
        if let Some(span) = span {
            let number = span.part as usize;
            let row = span.span as usize;
            out.delta(layout.number(span), &mut last_span).unsigned(layout.parts[number].rows[row]);
            out.signed(parts[number].offset.saturating_sub(path.parts[number].offset));
        }
    }
    packer.add("steps", &out.0);
    Ok(())
}

/// Finds the path's spans among those that are drawn, which may be cut to a window or hold more waves.
struct Finder<'a> {
    path: &'a CriticalPath,
    parts: &'a [Part],
    tracks: FxHashMap<(u32, usize), Option<usize>>,
}

impl Finder<'_> {
    fn find(&mut self, span: SpanRef) -> Option<SpanRef> {
        let (own, row) = span.in_parts(&self.path.parts);
        let drawn = self.parts.get(span.part as usize)?;
        let is_same_layout = own.tracks.len() == drawn.tracks.len();
        if is_same_layout && own.spans.len() == drawn.spans.len() {
            return Some(span);
        }
        let place = |part: &Part, track: usize| {
            (
                part.string(part.groups.name[part.tracks.group[track] as usize]).to_owned(),
                part.track_name(track),
            )
        };
        let track = own.tracks.containing(row);
        let same = || (0..drawn.tracks.len()).find(|&other| place(drawn, other) == place(own, track));
        let rows = drawn.tracks.spans(if is_same_layout {
            track
        } else {
            (*self.tracks.entry((span.part, track)).or_insert_with(same))?
        });
        let first = rows.start
            + drawn.spans.start[rows.clone()].partition_point(|&start| start < own.spans.start[row]);
        let mut together =
            (first..rows.end).take_while(|&other| drawn.spans.start[other] == drawn.spans.start[first]);
        let is_it = |&other: &usize| {
            drawn.kind_of(other) == own.kind_of(row)
                && drawn.spans.start[other] <= own.spans.end[row]
                && (drawn.name_of(other) == own.name_of(row) || !is_same_layout)
        };
        together.find(is_it).map(|row| SpanRef::new(span.part as usize, row))
    }
}
