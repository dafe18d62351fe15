//! XLA's operations, and the spans of JAX's runtime around them.

use super::classes::{WorkClass, class_of};
use super::communication::{operation_of, pattern_of};
use super::operators::{Cost, Precision};
use crate::json::Fields;
use crate::state::{Completion, Kind, Launched, Pattern, Role, Until};

/// The categories that the reader gives.
pub const STEP: &str = "step";
pub const LAUNCH: &str = "xla_launch";
pub const POOL_TASK: &str = "xla_pool_task";
pub const PROFILING: &str = "xla_profiler";
const OPERATION: &str = "hlo";

/// That of an operation. `sort` is its opcode or a TPU's word for it, and may be empty.
pub fn category(sort: &str) -> String {
    if sort.is_empty() { OPERATION.into() } else { format!("{OPERATION} {sort}") }
}

fn sort_of(category: &str) -> Option<&str> {
    category
        .strip_prefix(OPERATION)
        .filter(|rest| rest.is_empty() || rest.starts_with(' '))
        .map(str::trim_start)
}

/// A TPU does products of matrices as convolutions, and only the path of their source tells them apart.
pub fn category_on_tpu(sort: &str, source_path: &str) -> String {
    let is_product = ["dot_general", "MatMul", "Einsum"].iter().any(|word| source_path.contains(word));
    category(&if is_product { sort.replace("convolution", "dot") } else { sort.into() })
}

pub fn kind_on_tpu(category: &str) -> Kind {
    match sort_of(category).unwrap_or_default() {
        // They cover the operations of their bodies.
        "while" | "conditional" | "call" => Kind::Overlay,
        "copy-start" | "copy-done" | "infeed" | "outfeed" => Kind::Copy,
        sort if sort.starts_with("host ") => Kind::Copy,
        _ => Kind::Kernel,
    }
}

/// Whether it is the work of a compiled program.
pub fn is_compiled(category: &str) -> bool {
    category == POOL_TASK || sort_of(category).is_some()
}

const TASK_SUFFIX: &str = " (pool task)";

/// What the tasks are called in which a thread pool works for an operation.
pub fn task_name(operation: &str) -> String {
    format!("{operation}{TASK_SUFFIX}")
}

/// The operation that such a task is for. Any other name stays.
pub fn without_task(name: &str) -> &str {
    name.strip_suffix(TASK_SUFFIX).unwrap_or(name)
}

/// Whether an operation only sets a transfer going, or waits for its end.
pub fn is_half_of_transfer(category: &str) -> bool {
    sort_of(category).is_some_and(|sort| sort.ends_with("-start") || sort.ends_with("-done"))
}

pub fn role_of_operation(category: &str) -> Option<Role> {
    let sort = sort_of(category)?;
    let starts = ["all-", "ragged-all-", "reduce-scatter", "collective-"];
    if !starts.iter().any(|start| sort.starts_with(start)) {
        return None;
    }
    // A half waits for the others only as long as they take, and a permutation only for its neighbours.
    let pattern =
        pattern_of(&operation_of(&sort.replace(['-', ' '], ""))).filter(|&it| it == Pattern::Meeting);
    let pattern = pattern.filter(|_| !is_half_of_transfer(category)).unwrap_or(Pattern::Loose);
    Some(if sort.ends_with("-start") {
        Role::Communication
    } else {
        Role::Collective(pattern, Completion::WithCall)
    })
}

/// What no other table knows.
pub fn role_of(name: &str, kind: Kind, category: &str) -> Option<Role> {
    match kind {
        Kind::Api if category == LAUNCH && !name.starts_with("cu") && !name.starts_with("hip") => {
            Some(Role::Launch(Launched::Other))
        }
        Kind::Op if is_completion(name) => Some(Role::Runtime),
        _ => None,
    }
}

pub fn is_completion(name: &str) -> bool {
    name == "CompleteCallbacks" || name.starts_with("tpu::") && name.ends_with("=>Done")
}

pub fn idle_until(name: &str, category: &str) -> Option<Until> {
    Some(match name {
        _ if category == PROFILING => Until::Time,
        "Acquire semaphore" | "ComputeSemaphoreAcquire" | "BlockUntilReady" => Until::DeviceDone,
        "Wait for LaunchOnDevice completion"
        | "Wait for rendezvous callback"
        | "Wait for donation holds"
        | "Wait for usage holds"
        | "SlinkyThreadPool::Await"
        | "ThunkExecutor::Execute (wait for completion)" => Until::Woken,
        _ if name.starts_with("Wait: pending_threads") => Until::Woken,
        _ if name.starts_with('$') && name.ends_with("block_until_ready") => Until::DeviceDone,
        _ => return None,
    })
}

/// Whether a call starts a program and may return before that is done, with nothing to record a later wait for it.
pub fn dispatches(name: &str) -> bool {
    name.starts_with("PjitFunction(")
        || matches!(name, "ExecuteReplicated.__call__" | "CpuExecutable::ExecuteAsyncOnStream")
}

/// Whether a span traces, lowers or compiles a program, with all that it calls.
pub fn compiles(name: &str) -> bool {
    let function =
        name.strip_prefix('$').and_then(|frame| frame.split_once(' ')).map_or(name, |(_, function)| function);
    let stages = [
        "backend_compile",
        "backend_compile_and_load",
        "lower_sharding_computation",
        "trace_to_jaxpr_dynamic",
    ];
    // The compiler has threads of its own.
    let of_compiler =
        ["Client::Compile", "Compiler::Compile", "Compiler::RunBackend", "Compiler::RunHloPasses"];
    stages.contains(&function) || of_compiler.iter().any(|end| name.ends_with(end))
}

pub fn starts_or_stops_profiler(name: &str) -> bool {
    name.starts_with("$profiler.py:") && (name.ends_with(" start_trace") || name.ends_with(" stop_trace"))
}

/// `None` if neither its sort nor its name tells.
pub fn class_of_operation(name: &str, category: &str) -> Option<WorkClass> {
    let stem = name.split('.').next().unwrap_or(name);
    Some(match sort_of(category).filter(|sort| !["", "fusion"].contains(sort)).unwrap_or(stem) {
        "dot" | "dot fusion" => WorkClass::Gemm,
        "convolution" | "convolution fusion" => WorkClass::Convolution,
        "input fusion" | "reduce" | "reduce-window" => WorkClass::Reduction,
        "loop fusion" | "broadcast" | "non-fusion elementwise" | "data formatting" => WorkClass::Elementwise,
        // A fusion is named after what is in it, such as `multiply_reduce_fusion`.
        _ => return class_of(name).or(stem.starts_with("loop_").then_some(WorkClass::Elementwise)),
    })
}

/// As the compiler counted it.
pub fn cost_in(args: &[u8]) -> Cost {
    let args = Fields::of(args);
    let amount = |key| args.number(key).filter(|&amount| amount >= 0).map(|amount| amount as f64);
    let flops = amount("flops");
    Cost { flops, bytes: amount("bytes_accessed"), precision: flops.map(|_| Precision::Other) }
}
