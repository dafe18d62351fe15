//! Where threads wait, wake each other and read: the calls of the system, of Python's library and of frameworks.

use super::python::Frame;
use super::tensorflow;
use crate::state::{Input, Kind, Signal, Until};

pub fn idle_until(name: &str, kind: Kind, category: &str, frame: Option<&Frame>) -> Option<Until> {
    if matches!(category, "openmp_barrier" | "openmp_mutex" | tensorflow::EXECUTOR_WAIT) {
        return Some(Until::Woken);
    }
    if let Some(until) = super::xla::idle_until(name, category) {
        return Some(until);
    }
    if let Some(frame) = frame {
        return python_wait(frame);
    }
    match name {
        "MXNDArrayWaitAll" | "MXNDArrayWaitToRead" | "MXNDArrayWaitToWrite" => Some(Until::WorkersDone),
        // Ray's.
        "worker_idle" => Some(Until::Woken),
        _ if matches!(kind, Kind::Os | Kind::Op | Kind::Api) => system_wait(name, kind),
        _ => None,
    }
}

fn system_wait(name: &str, kind: Kind) -> Option<Until> {
    Some(match name {
        "nanosleep" | "clock_nanosleep" | "usleep" => Until::Time,
        "pthread_join" | "pthread_timedjoin_np" | "pthread_clockjoin_np" | "thrd_join" => Until::Joined,
        "waitpid" | "waitid" | "wait3" | "wait4" => Until::Answered,
        "futex"
        | "futex_waitv"
        | "sem_wait"
        | "sem_timedwait"
        | "sem_clockwait"
        | "semop"
        | "semtimedop"
        | "pthread_cond_wait"
        | "pthread_cond_timedwait"
        | "pthread_cond_clockwait"
        | "pthread_barrier_wait"
        | "pthread_mutex_lock"
        | "pthread_mutex_timedlock"
        | "pthread_spin_lock"
        | "pthread_rwlock_rdlock"
        | "pthread_rwlock_wrlock"
        | "pthread_rwlock_timedrdlock"
        | "pthread_rwlock_timedwrlock"
        | "epoll_wait"
        | "epoll_pwait"
        | "ppoll"
        | "pselect"
        | "sigwait"
        | "sigwaitinfo"
        | "sigtimedwait"
        | "sigsuspend"
        | "msgrcv"
        | "mq_receive"
        | "mq_timedreceive"
        | "hsa_amd_signal_wait_any" => Until::Woken,
        // A program may give these words to anything.
        _ if kind != Kind::Os => return None,
        "sleep" | "Sleep" | "SleepEx" => Until::Time,
        "poll"
        | "select"
        | "wait"
        | "pause"
        | "accept"
        | "accept4"
        | "recv"
        | "recvfrom"
        | "recvmsg"
        | "flock"
        | "WaitForSingleObject"
        | "WaitForSingleObjectEx"
        | "WaitForMultipleObjects"
        | "WaitForMultipleObjectsEx" => Until::Woken,
        _ => return None,
    })
}

/// A call that began before the recording has no span, so the frames that make such calls are listed too.
fn python_wait(frame: &Frame) -> Option<Until> {
    Some(match (frame.home, frame.function) {
        ("" | "time", "sleep") => Until::Time,
        ("threading.py" | "_thread._ThreadHandle", "join" | "_wait_for_tstate_lock") => Until::Joined,
        ("subprocess.py", "wait" | "_wait" | "_try_wait" | "communicate" | "_communicate")
        | ("posix" | "", "waitpid")
        => Until::Answered,
        ("threading.py", "wait" | "wait_for" | "acquire")
        | ("_thread.lock" | "_thread.RLock" | "_multiprocessing.SemLock", "acquire" | "__enter__")
        | ("queue.py" | "_queue.SimpleQueue", "get" | "join")
        // A worker of `concurrent.futures`.
        | ("thread.py", "_worker")
        | ("selectors.py" | "select" | "", "select")
        | ("select.poll" | "select.epoll" | "poll.py" | "popen_fork.py", "poll")
        | ("connection.py", "wait" | "_recv")
        | ("socket.py", "accept")
        | ("socket" | "_socket.socket", "_accept" | "recv" | "recv_into" | "recvmsg") => Until::Woken,
        _ => return None,
    })
}

pub fn signal(name: &str, category: &str, frame: Option<&Frame>) -> Option<Signal> {
    match frame.map_or(("", name), |frame| (frame.home, frame.function)) {
        _ if category == "openmp_parallel" => Some(Signal::Starts),
        // The last to arrive lets the others go.
        _ if category == "openmp_barrier" => Some(Signal::Wakes),
        ("" | "_thread", "pthread_create" | "start_new_thread" | "start_joinable_thread") => {
            Some(Signal::Starts)
        }
        (
            "",
            "pthread_barrier_wait"
            | "pthread_cond_signal"
            | "pthread_cond_broadcast"
            | "pthread_mutex_unlock"
            | "sem_post",
        )
        | ("threading.py", "notify" | "notify_all")
        | ("_queue.SimpleQueue", "put") => Some(Signal::Wakes),
        _ => None,
    }
}

/// Frames of `concurrent.futures` and `multiprocessing` whose waits are for the result of a request. Other packages have
/// files of these names too, so the frames themselves are no waits.
pub fn awaits_result(frame: Option<&Frame>) -> bool {
    frame.is_some_and(|frame| {
        matches!(
            (frame.home, frame.function),
            ("_base.py", "result" | "wait" | "as_completed") | ("pool.py", "get" | "wait")
        )
    })
}

pub fn may_read_pipe(name: &str) -> bool {
    matches!(name, "read" | "readv")
}

pub fn is_thread_root(frame: Option<&Frame>) -> bool {
    frame.is_some_and(|frame| frame.home == "threading.py" && frame.function.starts_with("_bootstrap"))
}

pub fn input(name: &str, kind: Kind, frame: Option<&Frame>) -> Option<Input> {
    if let Some(loader) = name.strip_prefix("enumerate(DataLoader)#") {
        return Some(if loader.contains("MultiProcess") { Input::FromWorkers } else { Input::Own });
    }
    let reads = match frame {
        Some(Frame { home: "dataloader.py", function: "__next__" }) => true,
        Some(Frame { home, function }) => {
            ["Buffered", "FileIO", "TextIOWrapper"]
                .iter()
                .any(|file| home.strip_prefix("_io.").is_some_and(|class| class.starts_with(file)))
                && function.starts_with("read")
        }
        None if kind == Kind::Os => {
            matches!(name.trim_end_matches("64"), "read" | "pread" | "readv" | "preadv" | "fread" | "fgets")
        }
        // Paddle's loader.
        None if name == "Dataloader" => true,
        None => return tensorflow::input(name),
    };
    reads.then_some(Input::Own)
}
