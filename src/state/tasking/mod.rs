//! The tables that a task-based runtime such as Legion adds. They refer to events, operations and instances
//! by the runtime's own ids, which hold across parts.

pub mod catalog;

use super::columnar::{Writer, coded_enum, table, table_set};
use super::ids::{IdVec, SpanId, StringId};
use super::maybe::Maybe;
use super::tables::EventKey;

table_set! {
    TaskTables {
        launches: Launches,
        events: Events,
        operations: Operations,
        index_launches: IndexLaunches,
        slices: Slices,
        uses: Uses,
        transfers: Transfers,
        messages: Messages,
        spy_links: SpyLinks,
    }
}

table! {
    /// How spans came to run.
    Launches[usize] of Launch {
        span: SpanId,
        /// The operation that the span is, or works for. See [`Launch::known_operation`].
        operation: u64,
        /// The event that its end triggers, by which others refer to it.
        key: Maybe<EventKey>,
        /// The key of what launched it.
        creator: Maybe<EventKey>,
        /// The event that it waited for before it was ready.
        awaited: Maybe<EventKey>,
        created: i64,
        ready: i64,
    }
}

coded_enum! {
    /// How an event follows from its inputs.
    EventKind {
        /// Triggers when all inputs have, and not before it was made.
        #[default]
        All = "all",
        /// Triggers with the first input.
        Any = "any",
        /// Like `All`, but made only by its last arrival.
        Barrier = "barrier",
        /// Triggered from outside the runtime, at the row's time.
        External = "external",
    }
}

table! {
    /// Events that are not the end of a span, with a row for each input.
    Events[usize] of Event {
        key: Maybe<EventKey>,
        /// The key of the span that made the event, and when it did.
        actor: Maybe<EventKey>,
        time: i64,
        input: Maybe<EventKey>,
        kind: EventKind,
    }
}

impl Launch {
    /// The runtime writes 0 for work that is no operation's.
    pub fn known_operation(&self) -> Option<u64> {
        Some(self.operation).filter(|&operation| operation != 0)
    }
}

table! {
    Operations[usize] of Operation {
        id: u64,
        parent: Maybe<u64>,
        kind: StringId,
        /// The place in the user's source that asked for it.
        provenance: StringId,
    }
}

table! {
    /// Operations that launch a task at many points, and the slices of those.
    IndexLaunches[usize] of IndexLaunch {
        operation: u64,
        task: StringId,
    }
}

table! {
    /// An index launch owns its slices, and a slice its points.
    Slices[usize] of Slice {
        operation: u64,
        owner: u64,
    }
}

table! {
    Uses[usize] of Use {
        operation: u64,
        instance: u64,
    }
}

table! {
    /// The fields that each copy or fill moved. A row that lacks one instance gives a gather's or scatter's indices.
    Transfers[usize] of Transfer {
        span: SpanId,
        source: u64,
        target: u64,
        source_field: u32,
        target_field: u32,
        hops: u32,
        /// Of the whole copy. If that was split over channels, only the first span's `bytes` has it.
        bytes: u64,
    }
}

table! {
    /// Messages that this part received. `sent` is on the sender's clock.
    Messages[usize] of Message {
        /// Its rank.
        sender: Maybe<u32>,
        sent: i64,
        received: i64,
    }
}

coded_enum! {
    SpyLinkKind {
        #[default]
        EventToEvent = "event-event",
        /// The operation starts after the event.
        EventToOperation = "event-operation",
        OperationToEvent = "operation-event",
        ParentToChild = "parent-child",
    }
}

table! {
    /// Dependencies from a Legion Spy log, which has no times.
    SpyLinks[usize] of SpyLink {
        from: u64,
        to: u64,
        kind: SpyLinkKind,
    }
}

#[derive(Default)]
pub struct TaskingWriter {
    pub launches: Writer<Launches>,
    pub events: Writer<Events>,
    pub operations: Writer<Operations>,
    pub index_launches: Writer<IndexLaunches>,
    pub slices: Writer<Slices>,
    pub uses: Writer<Uses>,
    pub transfers: Writer<Transfers>,
    pub messages: Writer<Messages>,
    pub spy_links: Writer<SpyLinks>,
}

impl TaskingWriter {
    pub(super) fn finish(mut self, new_ids: &IdVec<SpanId, SpanId>) -> TaskTables {
        for span in self.launches.span.iter_mut().chain(&mut self.transfers.span) {
            *span = new_ids[*span];
        }
        TaskTables {
            launches: self.launches.finish(),
            events: self.events.finish(),
            operations: self.operations.finish(),
            index_launches: self.index_launches.finish(),
            slices: self.slices.finish(),
            uses: self.uses.finish(),
            transfers: self.transfers.finish(),
            messages: self.messages.finish(),
            spy_links: self.spy_links.finish(),
        }
    }
}

impl TaskTables {
    /// Whether its spans are tasks, whose stories may go on in other parts.
    pub fn has_tasks(&self) -> bool {
        !self.launches.is_empty()
    }

    /// Gives each span its new id, and drops the rows of those that have none.
    pub(super) fn renumber(&mut self, new_id: impl Fn(SpanId) -> Option<SpanId>) {
        let kept =
            |spans: &[SpanId]| Vec::from_iter((0..spans.len()).filter(|&row| new_id(spans[row]).is_some()));
        self.launches = self.launches.gather(&kept(&self.launches.span));
        self.transfers = self.transfers.gather(&kept(&self.transfers.span));
        for spans in [&mut self.launches.span, &mut self.transfers.span] {
            *spans = spans.iter().filter_map(|&span| new_id(span)).collect();
        }
    }
}

/// Finds the launch of a span.
pub struct LaunchIndex(IdVec<SpanId, Maybe<u32>>);

impl LaunchIndex {
    pub fn of(tasking: &TaskTables) -> LaunchIndex {
        let spans = &tasking.launches.span;
        let mut rows = IdVec::zeroed(spans.iter().max().map_or(0, |last| last.index() + 1));
        for (row, &span) in (0u32..).zip(spans.iter()) {
            rows[span] = row.into();
        }
        LaunchIndex(rows)
    }

    /// Its row in `launches`.
    #[inline]
    pub fn row(&self, span: SpanId) -> Option<usize> {
        Some(self.0.get(span)?.get()? as usize)
    }
}
