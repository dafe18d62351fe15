//! Adds the spans of things that were launched. Until the log has ended, they have provisional labels and tracks.

use super::names::{Names, Subject};
use super::record::Fields;
use super::tracks::{Place, Places};
use crate::state::builder::{Builder, NewSpan};
use crate::state::notes::NoteKind;
use crate::state::tasking::Launch;
use crate::state::{EventKey, SpanId, TIME_LIMIT};

const BAD_TIMES: NoteKind = NoteKind::damage("broken-event", "records with impossible times were skipped");

/// The fields that everything which is launched has, as the log has them: 0 stands for no event.
#[derive(Clone, Copy)]
pub struct Entry {
    pub operation: u64,
    pub creator: u64,
    pub awaited: u64,
    pub key: u64,
    /// Created, ready, started and stopped.
    pub times: [u64; 4],
}

impl Entry {
    #[inline(always)]
    pub fn of(fields: &Fields) -> Entry {
        let [operation, creator, awaited, key, times @ ..] = fields.first::<8>();
        Entry { operation, creator, awaited, key, times }
    }
}

#[derive(Default)]
pub struct Entries {
    pub names: Names,
    pub places: Places,
}

impl Entries {
    /// `None` if the times are impossible.
    #[inline(always)]
    pub fn new_span(
        &mut self,
        [start, stop]: [u64; 2],
        subject: Subject,
        place: Place,
        builder: &mut Builder,
    ) -> Option<NewSpan> {
        if start > stop || stop >= TIME_LIMIT as u64 {
            builder.notes.add(&BAD_TIMES, || format!("from {start} to {stop} ns"));
            return None;
        }
        let label = self.names.subjects.number(subject);
        let track = self.places.places.number(place);
        Some(NewSpan { start: start as i64, end: stop as i64, track, label, ..NewSpan::default() })
    }

    #[inline(always)]
    pub fn add(
        &mut self,
        entry: Entry,
        subject: Subject,
        place: Place,
        builder: &mut Builder,
    ) -> Option<SpanId> {
        let [created, ready, start, stop] = entry.times;
        let span = self.new_span([start, stop], subject, place, builder)?;
        let span = builder.span(span);
        builder.tasking.launches.push(Launch {
            span,
            operation: entry.operation,
            key: EventKey::of(entry.key),
            creator: EventKey::of(entry.creator),
            awaited: EventKey::of(entry.awaited),
            created: created.min(stop) as i64,
            ready: ready.min(stop) as i64,
        });
        Some(span)
    }
}
