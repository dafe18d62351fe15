//! What a label is for. `meaning` looks that up from names when a part is loaded, so no snapshot holds it.

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Work,
    /// The profiler's own mark of a step, which only surrounds work.
    Step,
    /// A task runtime's own work.
    Runtime,
    /// A call to the system or into a framework that does something, and counts for the span around it.
    System,
    /// The same, but on a pipe it waits as well, and nothing tells a pipe from a file.
    Read,
    /// A thread does nothing in it, but for what it calls.
    Idle(Until),
    /// The life of a piece of memory.
    Lifetime,
    /// Restates what other spans say.
    Overlay,

    /// A call that gives a device work.
    Launch(Launched),
    /// From the call that begins it to the one that ends it, launches only add to a graph.
    GraphCapture {
        begins: bool,
    },
    /// A stream stands still, for a function on the host or for another stream.
    Standstill,
    /// A call that copies from or to a device.
    CopyCall {
        is_async: bool,
    },
    /// A call that does nothing but wait for a device.
    Blocking(Awaited),
    /// A call that asks whether a device is done.
    Poll,
    /// A call that frees memory, and waits for the device only sometimes.
    Free,
    /// A call that makes a stream wait for an event.
    StreamWait,

    /// Its time includes waiting for other ranks.
    Collective(Pattern, Completion),
    Send(Delivery, Completion),
    Receive(Completion),
    /// A call that sends one message and receives another.
    Exchange,
    /// A call that waits for asynchronous sends, receives and collectives.
    RequestWait,
    /// A call that asks whether those are done. Profilers record it only when they are.
    RequestTest,
    /// Starts a communication library, so nothing was sent or received before it.
    Startup,
    /// Anything else that a communication library does.
    Communication,
}

/// What ends a thread's idleness.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Until {
    /// It chose how long to sleep.
    Time,
    /// Another thread or process lets it go on.
    Woken,
    /// The same, with the result of what it asked for.
    Answered,
    /// Another thread ends.
    Joined,
    /// A framework's worker threads have done what it gave them.
    WorkersDone,
    /// A device has done a compiled program.
    DeviceDone,
}

/// What a thread does to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    Wakes,
    /// Makes a thread, or wakes one of a pool.
    Starts,
}

/// How a thread gets data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Input {
    /// It reads or prepares the data itself.
    Own,
    /// It takes what worker processes have prepared, which run ahead and are not in the trace.
    FromWorkers,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launched {
    /// Exactly one.
    Kernel,
    Graph,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Awaited {
    Device,
    Stream,
    Event,
}

/// Who waits for whom in a collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// No member can leave before all have arrived.
    Meeting,
    /// The others wait for the root.
    FromRoot,
    /// Only the root waits.
    ToRoot,
    /// Sends and receives whose peers are not recorded. Each involves only a few ranks, and not the same ones every time.
    Transfers,
    /// Its name does not tell who has to wait for whom.
    Loose,
}

/// When an operation is over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Completion {
    WithCall,
    /// The span stays open until the thread waits for it, and covers what the thread does meanwhile.
    WithOpenSpan,
    /// The call returns at once, and a later one waits.
    Later,
    /// The call only prepares it, for later ones to start any number of times.
    Persistent,
}

/// Whether a send has to wait until its receive is posted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delivery {
    Buffered,
    BufferedIfSmall,
    Synchronous,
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
    /// An inference server says so, and what the step did.
    Serving,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Meaning {
    pub role: Role,
    pub class: Class,
    pub step: Option<StepSign>,
    /// A framework's operator, in which a thread computes rather than waits.
    pub computes: bool,
    /// The work of a compiled program, on a device or on the host's threads.
    pub is_compiled: bool,
    /// It starts such a program, and nothing records when its thread later waits for that.
    pub dispatches: bool,
    /// It makes such a program.
    pub compiles: bool,
    pub input: Option<Input>,
    pub signal: Option<Signal>,
    /// The waits that it calls are for the result of a request.
    pub awaits_result: bool,
    /// The outermost frame of a thread that is not the main one.
    pub is_thread_root: bool,
    /// Part of a backward pass, which may have a thread of its own.
    pub is_backward: bool,
    /// Communication that a thread may hand to a worker thread.
    pub runs_on_worker: bool,
    /// An operator that asks for a collective, and may wait for it without a span to say so.
    pub requests_collective: bool,
    /// It is done for the profiler, such as a runtime's answer to its request.
    pub is_profiling: bool,
}

impl Role {
    pub fn is_idle(self) -> bool {
        matches!(self, Role::Idle(_))
    }

    /// Whether another thread may be what lets it end.
    pub fn may_be_woken(self) -> bool {
        matches!(self, Role::Idle(_) | Role::Read)
    }

    /// Short waits, sleeps and calls to the system are part of what the span around them does.
    pub fn counts_for_caller(self) -> bool {
        matches!(self, Role::Idle(_) | Role::System | Role::Read)
    }

    /// Whether its time is that of something else in its process, or of nothing at all.
    pub fn is_waiting(self) -> bool {
        matches!(self, Role::Idle(_) | Role::Blocking(_) | Role::Standstill)
    }

    pub fn is_collective(self) -> bool {
        matches!(self, Role::Collective(..))
    }

    /// Whether its time may be that of another rank.
    pub fn may_wait_for_ranks(self) -> bool {
        matches!(
            self,
            Role::Collective(..) | Role::Send(..) | Role::Receive(_) | Role::Exchange | Role::RequestWait
        )
    }

    pub fn is_communication(self) -> bool {
        self.may_wait_for_ranks() || matches!(self, Role::RequestTest | Role::Startup | Role::Communication)
    }
}
