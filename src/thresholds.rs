//! The times at which inference takes one explanation for another. None comes from a vendor. Each is a judgement, set
//! well above the delay that its comment names and well below a wait that would matter to a user.

/// How far a device's timestamps may be off the host's. CUPTI converts them with a slope that it fits now and then.
pub const DEVICE_CLOCK_ERROR_NS: i64 = 10_000;

/// From the return of a launch to the start of its work on an idle stream, which is usually 5 to 10 us.
pub const LAUNCH_LATENCY_NS: i64 = 30_000;

/// From the end of work until a stream or thread that waited for it goes on, which is usually some microseconds.
pub const STREAM_WAKE_NS: i64 = 100_000;

/// An asynchronous copy call that takes longer has blocked. Queueing a copy takes about as long as a launch.
pub const BLOCKED_COPY_NS: i64 = 100_000;

/// A launch that takes longer has blocked, if at least `LONG_QUEUE` pieces of work are ahead of it. A launch takes a few
/// microseconds, and drivers hold several hundred.
pub const BLOCKED_LAUNCH_NS: i64 = 30_000;
pub const LONG_QUEUE: usize = 128;

/// From waking a thread until it runs, on a machine whose cores are not all busy.
pub const THREAD_WAKE_NS: i64 = 1_000_000;

/// A longer gap between two pieces of work that were both launched has a cause. Kernels follow each other within a few
/// microseconds.
pub const LONGEST_STREAM_GAP_NS: i64 = 200_000;

/// A blocking call that goes on for longer after its cause is waiting for something else.
pub const LONGEST_RETURN_NS: i64 = 1_000_000;

/// A task runtime passes an event on within this time, even to another node. It is a few of the scheduler's time slices.
pub const LONGEST_EVENT_DELIVERY_NS: i64 = 10_000_000;

/// A task that becomes ready later than this after it was made has waited for something.
pub const LONGEST_TASK_LAUNCH_NS: i64 = 1_000_000;

/// An effect may seem to come this long before its cause although two ranks are on one clock: either may be a device's
/// timestamp, and old traces round to microseconds.
pub const CLOCK_TOLERANCE_NS: i64 = DEVICE_CLOCK_ERROR_NS;

/// Meetings alone never give a smaller offset. Ranks on one clock can leave them tens of microseconds apart, every time.
pub const SMALLEST_AGREED_OFFSET_NS: u64 = 100_000;

/// Two clocks run apart by at most this share of the time. Quartz oscillators are specified to 50 parts in a million.
pub const LARGEST_DRIFT: f64 = 1e-4;

/// From sending a small message until a rank that polls for it goes on.
pub const LONGEST_WAKE_NS: i64 = 1_000_000;

/// A shorter stay in a call to a communication library is no sign of waiting. A call that waits for nothing takes from 1 to
/// 50 us under a profiler.
pub const SHORTEST_WAIT_NS: i64 = 100_000;

/// How far apart the members of one collective end: kernels within microseconds, and threads within a time slice.
pub const DEVICE_END_SPREAD_NS: i64 = 100_000;
pub const HOST_END_SPREAD_NS: i64 = 5_000_000;

/// A larger message is taken to wait for its receive, unless the run shows otherwise. It is Open MPI's eager limit over
/// TCP; over shared memory the limit is 4 KiB.
pub const LARGEST_BUFFERED_BYTES: u64 = 64 << 10;

/// From a signal until the thread that it wakes goes on, which may first need Python's lock. That changes hands every 5 ms.
pub const LONGEST_SIGNAL_NS: i64 = 10_000_000;

/// Device work that starts later than this after all that it is known to depend on was held up by something else. Even
/// a graph starts within some hundred microseconds.
pub const LONGEST_START_NS: i64 = 1_000_000;

/// A call to a loader has not waited if it takes less than the first, and has if it takes more than the second. Taking over a
/// batch that is ready takes up to a few milliseconds.
pub const READY_BATCH_NS: i64 = 1_000_000;
pub const SURE_BATCH_WAIT_NS: i64 = 5_000_000;

/// With a larger share of its device work lost, a recording supports no conclusion about its devices.
pub const MOST_LOST_SHARE: f64 = 0.01;
