//! The small vocabularies of the model.

use std::ops::BitOr;

use super::column::cells;
use super::columnar::coded_enum;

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
        /// A rank waited for a message, or for its receiver.
        Message = "message",
        /// A rank waited for another to join a collective.
        Collective = "collective",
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

coded_enum! {
    /// What a selection decided about a label.
    Visibility {
        #[default]
        Usual = "usual",
        /// Still takes time from its parents, but gets no row.
        Hidden = "hidden",
        /// Gets a row although it is an overlay.
        Chosen = "chosen",
    }
}

coded_enum! {
    /// What a channel carries.
    Traffic {
        /// The track is no channel.
        #[default]
        None = "none",
        Copy = "copy",
        Fill = "fill",
        Gather = "gather",
        Scatter = "scatter",
        Partition = "partition",
    }
}

/// What is odd about a span. The bit 4 is not free, because the first release set it.
#[derive(Clone, Copy, Debug, Default, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Flags(u8);

cells!("|u1": Flags);

impl Flags {
    pub const NONE: Flags = Flags(0);
    /// The end was not recorded; the span lasts to the end of the recording.
    pub const UNCLOSED: Flags = Flags(1);
    /// The span starts inside another on a stack track, and outlives it.
    pub const OVERLAPPING: Flags = Flags(2);
    /// The span was ended by another thread than the one whose track it is on.
    pub const ENDED_ELSEWHERE: Flags = Flags(8);
    /// The run was cut to a window, whose critical path ended in this span.
    pub const ENDS_PATH: Flags = Flags(16);

    #[inline]
    pub fn has(self, flag: Flags) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn set(&mut self, flag: Flags, is_on: bool) {
        self.0 = if is_on { self.0 | flag.0 } else { self.0 & !flag.0 };
    }
}

impl BitOr for Flags {
    type Output = Flags;

    fn bitor(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }
}
