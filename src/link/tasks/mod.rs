//! The references of a task runtime, followed across parts. They go by the runtime's own ids.

mod absent;
mod events;
mod operations;
mod paged;
mod processors;
mod spy;

pub use absent::AbsentRanks;
pub use events::{Definition, Dependencies, EventGraph, EventId};
pub use operations::OperationTree;
pub use processors::{Handover, handovers};
pub(super) use spy::SpyCheck;
