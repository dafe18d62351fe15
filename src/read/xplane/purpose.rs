//! What an event is to the steps that follow the reading.

use crate::state::{SpanId, TrackId};

/// A span, or an instant.
#[derive(Clone, Copy)]
pub struct Spot {
    /// That of its thread.
    pub track: TrackId,
    pub time: i64,
    pub span: Option<SpanId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Plain,
    /// An operation of a compiled program, on a thread.
    HostOperation,
    /// The mark that such an operation is done, which may come long after its own span.
    OperationEnd,
    /// Where the devices of a CPU meet, inside a collective.
    Rendezvous,
    /// The mark that a task of a thread pool is done.
    TaskEnd,
    /// The runtime learns that a device is done.
    Completion,
    /// A call that runs one of TensorFlow's functions, the executor's work on that, and its end.
    FunctionCall,
    FunctionTask,
    FunctionEnd,
    /// A call for the next batch, and the end of an operation that ran on a thread of its own, as that call may.
    InputCall,
    AsyncEnd,
    /// Device work that is a collective.
    Collective(Members),
}

/// Which devices a collective is among.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Members {
    Unknown,
    /// With their number, or 0 if that is not told.
    All(u32),
    /// One of several groups of this size. Their ids are the program's own, and nothing says which device has which.
    OneGroup(u32),
}
