//! The spans of TensorFlow's executor and of its input pipeline.

use crate::state::{Input, Role};

/// The executor's work on a part of a function, and its call when all parts are done.
pub const EXECUTOR_TASK: &str = "ExecutorState::Process";
pub const EXECUTOR_DONE: &str = "ExecutorDoneCallback";

/// The end of an operation that the executor left to another thread.
pub const ASYNC_DONE: &str = "ExecutorState::ProcessAsync::Done";

/// The category that the reader gives to a call which waited for the executor's threads.
pub const EXECUTOR_WAIT: &str = "tf_executor_wait";

/// Whether a call runs a function: on its own thread if that is one operation, and otherwise by the executor.
pub fn runs_function(name: &str) -> bool {
    matches!(name, "KernelAndDeviceFunc::Run" | "SessionRun")
}

/// Operations of every sort do their work in these, and only the span around them has the operation's name.
pub fn role_of(name: &str) -> Option<Role> {
    matches!(name, "EagerKernelExecute" | "KernelAndDeviceFunc::Run" | "ParallelFor").then_some(Role::System)
}

pub fn input(name: &str) -> Option<Input> {
    const READING_AHEAD: [&str; 5] =
        ["Prefetch", "ParallelMap", "ParallelInterleave", "ParallelBatch", "MapAndBatch"];
    if matches!(
        name,
        "IteratorGetNext" | "IteratorGetNextOp::DoCompute" | "IteratorGetNextAsOptionalOp::DoCompute"
    ) {
        return Some(Input::Own);
    }
    // A stage's name may list the stages that consume it, and may end in a version.
    let stage = name.strip_prefix("Iterator::")?.rsplit("::").next()?;
    READING_AHEAD.iter().any(|start| stage.starts_with(start)).then_some(Input::FromWorkers)
}

/// Whether a thread of this name only prepares input, which others then take.
pub fn is_input_thread(track_name: &str) -> bool {
    // This one takes it, for a function that asks for its own input.
    track_name.starts_with("tf_data_") && track_name != "tf_data_iterator_get_next"
}
