//! What a region is, by its paradigm, its role and its name, and by where it runs.

use super::definitions::{MPI, Region, Sort};
use crate::state::Kind;

const USER: u8 = 1;
const COMPILER: u8 = 2;
const OPENMP: u8 = 3;
const CUDA: u8 = 5;
const PROFILER: u8 = 6;
const PTHREADS: u8 = 7;
const OPENCL: u8 = 19;
const HIP: u8 = 23;

const PARALLEL: u8 = 5;
const BARRIER: u8 = 15;
const IMPLICIT_BARRIER: u8 = 16;
const DATA_TRANSFER: u8 = 30;

/// With its category.
pub fn kind_of(name: &str, region: Option<&Region>, place: Sort) -> (Kind, &'static str) {
    let (paradigm, role) = region.map_or((0, 0), |region| (region.paradigm, region.role));
    let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
    let is_call =
        |prefix: &str| name.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
    match (paradigm, role) {
        // Score-P can fill the gaps of a stream with these.
        _ if place == Sort::Stream && name.ends_with(" IDLE") => (Kind::Overlay, "idle"),
        _ if place == Sort::Stream && (role == DATA_TRANSFER || starts(&["MEMORY_COPY", "Memcpy"])) => {
            (Kind::Copy, "copy")
        }
        _ if place == Sort::Stream => (Kind::Kernel, "kernel"),
        // EZTrace calls all its regions the user's.
        _ if paradigm == MPI || starts(&["MPI_"]) => (Kind::Mpi, "mpi"),
        _ if starts(&["mpi_"]) && name.ends_with('_') => (Kind::Mpi, "mpi"),
        (CUDA | HIP | OPENCL, _) => (Kind::Api, "gpu_api"),
        (0 | USER, _) if is_call("hip") || is_call("cuda") || starts(&["hsa_"]) => (Kind::Api, "gpu_api"),
        (OPENMP, BARRIER | IMPLICIT_BARRIER) => (Kind::Op, "openmp_barrier"),
        (OPENMP, PARALLEL) => (Kind::Op, "openmp_parallel"),
        (OPENMP, _) => (Kind::Op, "openmp"),
        (USER, _) if starts(&["pthread_", "sem_"]) => (Kind::Op, "pthread"),
        (USER, _) => (Kind::Range, "user"),
        (COMPILER, _) => (Kind::Op, "function"),
        (PTHREADS, _) => (Kind::Op, "pthread"),
        (PROFILER, _) => (Kind::Op, "measurement"),
        _ => (Kind::Op, ""),
    }
}

/// EZTrace names the calls of a Fortran program by their symbols, such as `mpi_allreduce_`.
pub fn mpi_name(name: &str) -> Option<String> {
    let mut letters = name.strip_prefix("mpi_")?.strip_suffix('_')?.chars();
    Some(format!("MPI_{}{}", letters.next()?.to_ascii_uppercase(), letters.as_str()))
}
