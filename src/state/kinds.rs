//! The small vocabularies of the model.

use super::table::coded_enum;

coded_enum! {
    /// What a span is, whichever profiler recorded it.
    Kind {
        /// A framework operator or any plain slice.
        #[default]
        Op = "op",
        /// A range that the user named.
        Range = "range",
        Api = "api",
        Os = "os",
        Mpi = "mpi",
        Kernel = "kernel",
        Graph = "graph",
        Copy = "copy",
        Task = "task",
        Meta = "meta",
        Mapper = "mapper",
        Runtime = "runtime",
        Partition = "partition",
        Instance = "instance",
        Wave = "wave",
        /// Not work: drawn and exported, but left out of answers unless asked for.
        Overlay = "overlay",
    }
}

impl Kind {
    /// Whether such spans mostly wait or merely exist, so that their length says little.
    pub fn is_passive(self) -> bool {
        matches!(self, Kind::Os | Kind::Instance)
    }

    pub fn is_device_work(self) -> bool {
        matches!(self, Kind::Kernel | Kind::Graph | Kind::Copy)
    }
}

coded_enum! {
    /// What a track stands for.
    TrackKind {
        #[default]
        Thread = "thread",
        Stream = "stream",
        /// Operations that belong to no one thread.
        Async = "async",
        /// Holds overlays, which keeps them out of the nesting of real work.
        Overlay = "overlay",
        Processor = "processor",
        Channel = "channel",
        Memory = "memory",
        /// Holds one wave at a time.
        Slot = "slot",
    }
}

coded_enum! {
    /// How the spans of a track relate, which decides what exclusive time means there.
    Nesting {
        /// Each instant belongs to the open span that started last.
        #[default]
        Stack = "stack",
        /// Spans are independent, but for explicit parents.
        Concurrent = "concurrent",
    }
}

coded_enum! {
    /// Why one span depends on another.
    EdgeKind {
        /// A flow that the producer drew.
        #[default]
        Flow = "flow",
        /// A host call started device work.
        Launch = "launch",
        /// A host call returned only once device work had finished.
        Sync = "sync",
        /// Work could start only once other work had finished.
        Event = "event",
        /// One thread passed control to another.
        Handover = "handover",
    }
}

coded_enum! {
    /// How far an instant applies.
    Scope {
        #[default]
        Thread = "t",
        Process = "p",
        Global = "g",
    }
}

/// Bits of a span's `flags`.
pub mod flag {
    /// The end was not recorded; the span lasts to the end of the recording.
    pub const UNCLOSED: u8 = 1;
    /// The span starts inside another on a stack track, and outlives it.
    pub const OVERLAPPING: u8 = 2;
    /// The span is a call that does nothing but wait for other work.
    pub const BLOCKS: u8 = 4;
    /// The span was ended by another thread than the one whose track it is on.
    pub const ENDED_ELSEWHERE: u8 = 8;
}
