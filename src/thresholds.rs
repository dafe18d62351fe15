//! The times at which inference takes one explanation for another.

pub const DEVICE_CLOCK_ERROR_NS: i64 = 5_000;
pub const LAUNCH_LATENCY_NS: i64 = 30_000;
pub const STREAM_WAKE_NS: i64 = 100_000;
pub const BLOCKED_COPY_NS: i64 = 100_000;
pub const BLOCKED_LAUNCH_NS: i64 = 30_000;
pub const LONG_QUEUE: usize = 128;
pub const THREAD_WAKE_NS: i64 = 1_000_000;
pub const LONGEST_STREAM_GAP_NS: i64 = 200_000;
pub const LONGEST_RETURN_NS: i64 = 1_000_000;
pub const LONGEST_EVENT_DELIVERY_NS: i64 = 10_000_000;
pub const LONGEST_TASK_LAUNCH_NS: i64 = 1_000_000;
