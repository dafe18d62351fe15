//! What a profiler recorded about the ends of dependencies. These are facts, from which `link` makes edges.

use super::columnar::{coded_enum, table, table_set};
use super::ids::{SpanId, StringId};
use super::maybe::Maybe;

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

coded_enum! {
    /// What a call does with an endpoint.
    Action {
        #[default]
        Join = "join",
        Send = "send",
        Receive = "receive",
        /// Sets a persistent request going.
        Start = "start",
        /// Waits for a request, or finds it done.
        Complete = "complete",
        /// A send or receive that has no peer on purpose, as at the edge of a grid.
        Nothing = "nothing",
    }
}

table! {
    /// One rank's side of a message or a collective. A span may have several, in the order of the table. If it does not
    /// communicate itself, it asks a kernel or another span to. What the profiler does not say is empty, none or 0.
    Endpoints[usize] of Endpoint {
        span: SpanId,
        action: Action,
        /// Is the same on all members of one group of ranks.
        communicator: StringId,
        member_count: u32,
        /// Which collective it is, for spans whose names do not tell.
        operation: StringId,
        /// The peer or the root, by its place in the communicator, or by its rank in the run.
        peer_place: Maybe<u32>,
        peer_rank: Maybe<u32>,
        tag: Maybe<u64>,
        /// A handle that holds within the process, and is used again.
        request: Maybe<u64>,
        /// Counts the communicator's collectives.
        sequence: Maybe<u64>,
        bytes: u64,
        /// Where one process drives several members of a collective: the device that this one is.
        device: Maybe<u32>,
    }
}

table_set! {
    Facts {
        correlations: Correlations,
        event_waits: EventWaits,
        endpoints: Endpoints,
    }
}

impl Endpoints {
    /// Ordered by span.
    pub fn sorted(&self) -> Vec<Endpoint> {
        let mut rows = Vec::from_iter(self.rows());
        rows.sort_by_key(|row| row.span);
        rows
    }
}

/// Those of one span, among `sorted` ones.
pub fn endpoints_of(sorted: &[Endpoint], span: SpanId) -> &[Endpoint] {
    let later = &sorted[sorted.partition_point(|row| row.span < span)..];
    &later[..later.iter().take_while(|row| row.span == span).count()]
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
