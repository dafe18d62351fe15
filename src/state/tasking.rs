//! The tables that a task-based runtime such as Legion adds. They refer to events, operations and instances
//! by the runtime's own ids, which hold across parts. An id of 0 means none.

use super::Part;
use super::strings::StringId;
use super::table::{Writer, coded_enum, table};

table! {
    /// How spans came to run.
    Launches of Launch {
        span: u32,
        /// The operation that the span is, or works for.
        operation: u64,
        /// The event that its end triggers, by which others refer to it.
        key: u64,
        /// The key of what launched it.
        creator: u64,
        /// The event that it waited for before it was ready.
        awaited: u64,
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
    Events of Event {
        key: u64,
        /// The key of the span that made the event, and when it did.
        actor: u64,
        time: i64,
        input: u64,
        kind: u8,
    }
}

/// In `Operations::parent`, where 0 can be a real id.
pub const NO_PARENT: u64 = u64::MAX;

table! {
    Operations of Operation {
        id: u64,
        parent: u64,
        kind: StringId,
        /// The place in the user's source that asked for it.
        provenance: StringId,
    }
}

table! {
    /// Operations that launch a task at many points, and the slices of those.
    IndexLaunches of IndexLaunch {
        operation: u64,
        task: StringId,
    }
}

table! {
    /// An index launch owns its slices, and a slice its points.
    Slices of Slice {
        operation: u64,
        owner: u64,
    }
}

table! {
    Uses of Use {
        operation: u64,
        instance: u64,
    }
}

table! {
    /// The fields that each copy or fill moved. A row that lacks one instance gives a gather's or scatter's indices.
    Transfers of Transfer {
        span: u32,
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
    Messages of Message {
        /// Its rank plus one; 0 if unknown.
        sender: u32,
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
    SpyLinks of SpyLink {
        from: u64,
        to: u64,
        kind: u8,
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
    /// A part with these tables only. `row_of` gives each span's row.
    pub(super) fn finish(mut self, row_of: &[u32]) -> Part {
        self.launches
            .span
            .iter_mut()
            .chain(&mut self.transfers.span)
            .for_each(|span| *span = row_of[*span as usize]);
        Part {
            launches: self.launches.finish(),
            events: self.events.finish(),
            operations: self.operations.finish(),
            index_launches: self.index_launches.finish(),
            slices: self.slices.finish(),
            uses: self.uses.finish(),
            transfers: self.transfers.finish(),
            messages: self.messages.finish(),
            spy_links: self.spy_links.finish(),
            ..Part::default()
        }
    }
}

impl Part {
    /// For each span, its row in `launches`.
    pub fn launch_rows(&self) -> Vec<Option<u32>> {
        let mut rows = vec![None; self.spans.len()];
        for (row, &span) in (0..).zip(self.launches.span.iter()) {
            rows[span as usize] = Some(row);
        }
        rows
    }
}
