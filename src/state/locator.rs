//! Finds spans of the whole run among the parts that a selection has left.

use rustc_hash::FxHashMap;

use super::ids::{IdVec, PartId, SpanId};
use super::maybe::Maybe;
use super::part::{Part, SpanRef, StoredSpan, numbered};

#[derive(Default)]
pub struct Locator(FxHashMap<PartId, Selected>);

struct Selected {
    part: PartId,
    /// By stored id. `None` if all spans are there.
    spans: Option<IdVec<SpanId, Maybe<SpanId>>>,
}

impl Locator {
    pub fn of(parts: &[Part]) -> Locator {
        let mut locator = Locator::default();
        for (id, part) in numbered(parts) {
            locator.add(id, part);
        }
        locator
    }

    pub fn add(&mut self, id: PartId, part: &Part) {
        let spans = part.stored_spans.as_ref().map(|stored| {
            let mut spans = IdVec::zeroed(stored.iter().max().map_or(0, |last| last.index() + 1));
            for span in part.spans.ids() {
                spans[stored[span]] = span.into();
            }
            spans
        });
        self.0.insert(part.stored_as, Selected { part: id, spans });
    }

    #[inline]
    pub fn find(&self, stored: StoredSpan) -> Option<SpanRef> {
        let selected = self.0.get(&stored.part)?;
        let span = match &selected.spans {
            Some(spans) => spans.get(stored.span)?.get()?,
            None => stored.span,
        };
        Some(SpanRef::new(selected.part, span))
    }
}
