//! The names of MPI, gloo, NCCL and their kin.

use super::MEETING;
use crate::state::{Kind, Pattern, Role};

/// How the names of MPI's collectives begin, in lower case.
const MPI_COLLECTIVES: [&str; 8] =
    ["barrier", "all", "bcast", "reduce", "gather", "scatter", "scan", "finalize"];

const KERNEL_LIBRARIES: [&str; 3] = ["nccl", "rccl", "msccl"];

pub fn role_of(name: &str, kind: Kind) -> Option<Role> {
    let collective = || Role::Collective { pattern: pattern_of(name), is_async: false };
    match kind {
        Kind::Kernel => {
            let function = name.trim_start_matches("void ");
            KERNEL_LIBRARIES.iter().any(|library| function.starts_with(library)).then(collective)
        }
        _ if let Some(call) = name.strip_prefix("MPI_") => Some(mpi_role(call)),
        Kind::Mpi => Some(Role::Communication),
        _ if name.eq_ignore_ascii_case("barrier") => Some(MEETING),
        Kind::Range | Kind::Op => {
            let call = name.strip_prefix("gloo:")?;
            (!call.starts_with("send") && !call.starts_with("recv")).then(collective)
        }
        _ => None,
    }
}

fn mpi_role(call: &str) -> Role {
    let call = call.to_ascii_lowercase();
    let is_collective = |call: &str| {
        MPI_COLLECTIVES.iter().any(|start| call.starts_with(start)) && !call.starts_with("alloc")
    };
    match call.strip_prefix('i') {
        Some(blocking) if is_collective(blocking) => {
            Role::Collective { pattern: pattern_of(blocking), is_async: true }
        }
        _ if is_collective(&call) => Role::Collective { pattern: pattern_of(&call), is_async: false },
        _ if call.starts_with("wait") => Role::RequestWait,
        _ => Role::Communication,
    }
}

pub fn pattern_of(name: &str) -> Pattern {
    let name = name.split('(').next().unwrap_or(name).to_ascii_lowercase().replace('_', "");
    let has_any = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let has_root = has_any(&["cast", "reduce", "gather", "scatter", "scan"])
        && !has_any(&["allreduce", "allgather", "reducescatter"]);
    if has_root { Pattern::Rooted } else { Pattern::Meeting }
}

pub fn runs_on_worker(name: &str, kind: Kind) -> bool {
    matches!(kind, Kind::Op | Kind::Range) && name.starts_with("gloo:")
}
