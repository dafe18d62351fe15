//! The rows that spans count for.

use rustc_hash::FxHashMap;

use super::result::{NameId, Reason, Row};
use crate::analysis::Total;
use crate::meaning::xla;
use crate::state::tables::Label;
use crate::state::{
    IdRange, IdVec, LabelId, Part, PartId, Role, SpanId, TrackId, Window, numbered, one_by_one,
};

pub struct Names {
    pub rows: IdVec<NameId, Row>,
    pub of_label: IdVec<PartId, IdVec<LabelId, NameId>>,
}

impl Names {
    pub fn of(parts: &[Part]) -> Names {
        let gap = |reason: &Reason| Row { name: format!("({reason})"), ..Row::default() };
        let mut rows: IdVec<NameId, Row> = Reason::ALL.iter().map(gap).collect();
        let mut known = FxHashMap::default();
        let mut of_label = IdVec::default();
        for part in one_by_one(parts) {
            let name_of = |label: Label| {
                let [name, domain] = [label.name, label.domain].map(|id| part.string(id));
                // What makes an operation faster makes its tasks faster too.
                let name = xla::without_task(name);
                *known.entry((name, domain, label.kind)).or_insert_with(|| {
                    rows.add(Row {
                        name: name.into(),
                        domain: domain.into(),
                        kind: Some(label.kind),
                        is_hidden: label.is_hidden(),
                        ..Row::default()
                    })
                })
            };
            of_label.push(part.labels.rows().map(name_of).collect());
        }
        Names { rows, of_label }
    }

    /// The time of each name's spans in a window. Overlays have none.
    pub fn totals(&self, parts: &[Part], window: Window) -> IdVec<NameId, Total> {
        let mut totals = IdVec::zeroed(self.rows.len());
        for (id, part) in numbered(parts) {
            for span in part.tracks.ids().flat_map(|track| reaching_into(part, track, window)) {
                if part.role_of(span) != Role::Overlay {
                    let [start, end] = part.times(span).map(|time| window.clamp(time));
                    totals[self.of_label[id][part.spans.label[span]]] += Total::from(end - start);
                }
            }
        }
        totals
    }
}

/// At least those of a track's spans that have time in a window.
fn reaching_into(part: &Part, track: TrackId, window: Window) -> impl Iterator<Item = SpanId> {
    let spans = &part.spans;
    let [from, to] = [window.from, window.to].map(|time| part.local_time(time));
    let started = spans.started_by(part.tracks.spans(track), to);
    let inside = spans.starting_from(started.clone(), from);
    let earlier = IdRange::new(started.start, inside.start);
    let open = earlier.clone().zip(&spans.end[earlier]).filter(move |&(_, &end)| end > from);
    open.map(|(span, _)| span).chain(inside)
}
