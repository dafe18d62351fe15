//! What a profiler recorded about the ends of dependencies. These are facts, from which `link` makes edges.

use super::columnar::{table, table_set};
use super::ids::{SpanId, StringId};

table! {
    /// The id that a host call shares with the device work that it caused, and with the record of its wait.
    Correlations[usize] of Correlation {
        span: SpanId,
        id: i64,
    }
}

table! {
    /// The event that a record of synchronisation is about.
    EventWaits[usize] of EventWait {
        /// The record: an overlay, on a track with the id of the stream that waits.
        span: SpanId,
        /// The stream that the event was recorded on, and the correlation of the call that did so.
        stream: i64,
        recorded_by: i64,
    }
}

table! {
    /// One rank's side of a collective.
    Endpoints[usize] of Endpoint {
        span: SpanId,
        /// Is the same on all members of one group of ranks; empty if the profiler does not say.
        communicator: StringId,
    }
}

table_set! {
    Facts {
        correlations: Correlations,
        event_waits: EventWaits,
        endpoints: Endpoints,
    }
}

impl Facts {
    /// Gives each span its new id, and drops the rows of those that have none.
    pub(super) fn renumber(&mut self, new_id: impl Fn(SpanId) -> Option<SpanId>) {
        macro_rules! renumber {
            ($($table:ident),+) => {$(
                if self.$table.span.iter().any(|&span| new_id(span).is_none()) {
                    let kept = self.$table.ids().filter(|&row| new_id(self.$table.span[row]).is_some());
                    self.$table = self.$table.gather(&Vec::from_iter(kept));
                }
                self.$table.span = self.$table.span.iter().filter_map(|&span| new_id(span)).collect();
            )+};
        }
        renumber!(correlations, event_waits, endpoints);
    }
}
