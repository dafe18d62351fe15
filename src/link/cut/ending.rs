//! What a cut keeps of the time after its window: where the critical path ends.

use crate::state::{Flags, Part, SavedWindow, SpanId, StoredSpan};

#[derive(Clone)]
pub struct Ending {
    /// In run time.
    pub window: SavedWindow,
    pub span: Option<StoredSpan>,
}

impl Ending {
    pub fn record_in(&self, part: &mut Part) {
        part.header.saved_window = Some(self.window.moved(part.offset.saturating_neg()));
        let marked = |span: SpanId| {
            let mut flags = part.spans.flags[span];
            flags.set(Flags::ENDS_PATH, self.span == Some(part.stored(span)));
            flags
        };
        part.spans.flags = part.spans.ids().map(marked).collect();
    }
}
