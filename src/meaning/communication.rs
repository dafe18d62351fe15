//! The names of MPI, gloo, NCCL and their kin.

use super::kernels;
use crate::state::{Completion, Delivery, Kind, Pattern, Role};

/// By a word in an operation's name. The first that is found decides.
const PATTERNS: [(&str, Pattern); 16] = [
    ("neighbor", Pattern::Loose),
    ("alltoallv", Pattern::Loose),
    ("alltoallw", Pattern::Loose),
    ("sendrecv", Pattern::Transfers),
    ("scan", Pattern::Loose),
    ("finalize", Pattern::Loose),
    ("barrier", Pattern::Meeting),
    ("allreduce", Pattern::Meeting),
    ("allgather", Pattern::Meeting),
    ("alltoall", Pattern::Meeting),
    ("reducescatter", Pattern::Meeting),
    ("devicereduce", Pattern::Meeting),
    ("cast", Pattern::FromRoot),
    ("scatter", Pattern::FromRoot),
    ("reduce", Pattern::ToRoot),
    ("gather", Pattern::ToRoot),
];

/// How the names of MPI's other collective calls begin. No profiler records their communicators.
const UNGROUPED_COLLECTIVES: [&str; 12] = [
    "win_fence",
    "win_create",
    "win_allocate",
    "win_free",
    "comm_split",
    "comm_dup",
    "comm_create",
    "cart_create",
    "file_open",
    "file_close",
    "file_read_at_all",
    "file_write_at_all",
];

pub fn role_of(name: &str, kind: Kind) -> Option<Role> {
    let collective = |otherwise| {
        Role::Collective(pattern_of(&operation_of(name)).unwrap_or(otherwise), Completion::WithCall)
    };
    match kind {
        Kind::Kernel => kernels::pattern_if_unnamed(name).map(collective),
        _ if let Some(call) = name.strip_prefix("MPI_") => Some(mpi_role(call)),
        Kind::Mpi => Some(Role::Communication),
        _ if name.eq_ignore_ascii_case("barrier") => Some(collective(Pattern::Meeting)),
        Kind::Range | Kind::Op => Some(match name.strip_prefix("gloo:")? {
            "send" => Role::Send(Delivery::Synchronous, Completion::WithOpenSpan),
            "recv" | "recvAnySource" => Role::Receive(Completion::WithOpenSpan),
            _ => collective(Pattern::Loose),
        }),
        _ => None,
    }
}

fn mpi_role(call: &str) -> Role {
    let call = call.to_ascii_lowercase();
    // The forms for large counts do the same.
    let call = call.strip_suffix("_c").unwrap_or(&call);
    let (operation, completion) = match (call.strip_suffix("_init"), call.strip_prefix('i')) {
        (Some(operation), _) => (operation, Completion::Persistent),
        (None, Some(operation)) => (operation, Completion::Later),
        (None, None) => (call, Completion::WithCall),
    };
    match operation {
        "send" | "rsend" => Role::Send(Delivery::BufferedIfSmall, completion),
        "ssend" => Role::Send(Delivery::Synchronous, completion),
        "bsend" => Role::Send(Delivery::Buffered, completion),
        "recv" | "mrecv" => Role::Receive(completion),
        "sendrecv" | "sendrecv_replace" => Role::Exchange,
        "wait" | "waitall" | "waitany" | "waitsome" => Role::RequestWait,
        "test" | "testall" | "testany" | "testsome" => Role::RequestTest,
        "reduce_local" | "finalized" => Role::Communication,
        "file_read_all" | "file_write_all" => Role::Collective(Pattern::Loose, completion),
        _ if UNGROUPED_COLLECTIVES.iter().any(|start| call.starts_with(start)) => {
            Role::Collective(Pattern::Loose, completion)
        }
        _ if matches!(call, "init" | "init_thread") => Role::Startup,
        _ => pattern_of(&operation_of(operation))
            .map_or(Role::Communication, |pattern| Role::Collective(pattern, completion)),
    }
}

/// A name without its namespaces and parameters, in lower case and without underscores.
pub fn operation_of(name: &str) -> String {
    let function = super::titles::function_of(name);
    function.rsplit(':').next().unwrap_or_default().to_ascii_lowercase().replace('_', "")
}

pub fn pattern_of(operation: &str) -> Option<Pattern> {
    PATTERNS.iter().find(|(word, _)| operation.contains(word)).map(|&(_, pattern)| pattern)
}

/// How much a collective moves, by the conventions of NCCL's own tests.
pub struct Volume {
    /// The whole array.
    pub bytes: Option<u64>,
    /// What each rank's link carries at best, as a multiple of that.
    pub bus_factor: Option<f64>,
}

impl Volume {
    /// `recorded` is the largest size that any member gave, and `member_count` is never zero.
    pub fn of(name: &str, recorded: u64, member_count: Option<u64>) -> Volume {
        let operation = operation_of(name);
        let has = |word: &str| operation.contains(word);
        let others_share = member_count.map(|count| (count - 1) as f64 / count as f64);
        // For MPI, Nsight Systems records what a rank sends to all members together.
        let bytes = match name.starts_with("MPI_") {
            true if has("allreduce") || has("cast") => member_count.map(|count| recorded / count),
            false if has("allgather") => member_count.map(|count| recorded.saturating_mul(count)),
            _ => Some(recorded),
        };
        let bus_factor = if has("allreduce") || has("devicereduce") {
            others_share.map(|share| 2.0 * share)
        } else if has("allgather") || has("reducescatter") || has("alltoall") {
            others_share
        } else {
            ["cast", "reduce", "send", "recv"].into_iter().any(has).then_some(1.0)
        };
        Volume { bytes: bytes.filter(|&bytes| bytes > 0), bus_factor }
    }
}

/// Ranks wait for each other as they shut down, but that is no collective of the program's.
pub fn is_shutdown(name: &str) -> bool {
    name == "MPI_Finalize"
}

pub fn runs_on_worker(name: &str, kind: Kind) -> bool {
    name.starts_with("gloo:") && kind != Kind::Overlay && role_of(name, kind).is_some_and(Role::is_collective)
}

pub fn requests_collective(name: &str, kind: Kind) -> bool {
    kind == Kind::Op && name.starts_with("c10d::") && pattern_of(&operation_of(name)).is_some()
}
