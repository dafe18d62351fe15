//! What a label is for. `meaning` looks that up from names when a part is loaded, so no snapshot holds it.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Work,
    /// The profiler's own mark of a step, which only surrounds work.
    Step,
    /// A task runtime's own work.
    Runtime,
    /// A thread is asleep, or in a call to the system.
    Idle,
    /// The life of a piece of memory.
    Lifetime,
    /// Restates what other spans say.
    Overlay,

    /// A call that gives a device work.
    Launch { is_graph: bool },
    /// A call that copies from or to a device.
    CopyCall { is_async: bool },
    /// A call that does nothing but wait for a device.
    Blocking(Awaited),
    /// A call that asks whether a device is done.
    Poll,
    /// A call that frees memory, and waits for the device only sometimes.
    Free,
    /// A call that makes a stream wait for an event.
    StreamWait,

    /// Its time includes waiting for other ranks.
    Collective {
        pattern: Pattern,
        /// It returns at once, and a later call waits for it.
        is_async: bool,
    },
    /// A call that waits for asynchronous sends, receives and collectives.
    RequestWait,
    /// Anything else that a communication library does.
    Communication,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    Device,
    Stream,
    Event,
}

/// Who waits for whom in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    /// No member can leave before all have arrived.
    Meeting,
    /// Data goes from or to one member, so some may leave early.
    Rooted,
}

/// What device work does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Class {
    #[default]
    Compute,
    Communication,
    Copy,
}

/// How surely a name stands for a step, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepSign {
    Epoch,
    Iteration,
    /// The profiler or the user says so.
    Certain,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Meaning {
    pub role: Role,
    pub class: Class,
    pub step: Option<StepSign>,
    /// A framework's operator, in which a thread computes rather than waits.
    pub computes: bool,
    /// Part of a backward pass, which may have a thread of its own.
    pub is_backward: bool,
    /// Communication that a thread may hand to a worker thread.
    pub runs_on_worker: bool,
    /// The runtime's answer to the profiler's own request.
    pub is_profiling: bool,
}

impl Role {
    pub fn is_collective(self) -> bool {
        matches!(self, Role::Collective { .. })
    }

    pub fn is_communication(self) -> bool {
        matches!(self, Role::Collective { .. } | Role::RequestWait | Role::Communication)
    }
}
