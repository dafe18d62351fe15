//! The references of a task runtime, followed across parts. They go by the runtime's own ids, so nothing is inferred.

mod events;
mod operations;
mod paged;

pub use events::{Definition, Dependencies, EventGraph, EventId};
pub use operations::OperationTree;
