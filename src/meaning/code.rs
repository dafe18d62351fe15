//! What a span says of the program's own code: its modules, its lines, and its operators.

use super::operators::without_sizes;
use super::python::Frame;
use super::titles::function_of;
use crate::state::Kind;

/// Packages that a user calls but does not change. PyTorch cuts the folders of `sys.path` off, so only names tell.
#[rustfmt::skip]
const LIBRARIES: [&str; 66] = [
    "torch", "functorch", "triton", "numpy", "scipy", "pandas", "PIL", "tqdm", "sympy", "einops", "nvtx", "viztracer",
    "typing_extensions", "abc", "asyncio", "bisect", "cProfile", "codecs", "collections", "concurrent", "contextlib",
    "copy", "copyreg", "ctypes", "dataclasses", "encodings", "enum", "fnmatch", "functools", "genericpath", "glob",
    "gzip", "hashlib", "hmac", "importlib", "inspect", "json", "linecache", "logging", "multiprocessing", "os", "pathlib",
    "pickle", "posixpath", "queue", "random", "re", "runpy", "selectors", "shutil", "signal", "socket", "subprocess",
    "tarfile", "tempfile", "threading", "tokenize", "traceback", "typing", "uuid", "warnings", "weakref", "zipfile",
    "_collections_abc", "_weakrefset", "_py_warnings",
];

/// The category of the instants that are samples of a thread's stack.
pub const SAMPLE: &str = "sample";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code<'a> {
    /// A call of an `nn.Module`.
    Module(&'a str),
    /// A function of the user's, with its file and line.
    Own {
        path: &'a str,
        line: &'a str,
    },
    /// A frame of a library, or of a built-in function.
    Library,
    /// A framework's operator, by its bare name.
    Operator(&'a str),
    /// A range that the user named.
    Range,
    Other,
}

impl<'a> Code<'a> {
    pub fn of(name: &'a str, kind: Kind, category: &str) -> Code<'a> {
        match kind {
            Kind::Op if let Some(module) = name.strip_prefix("nn.Module: ") => Code::Module(module),
            Kind::Op if let Some((path, line)) = Frame::place_of(name) => {
                match is_library(path) || name.starts_with('$') && is_of_jax(path) {
                    true => Code::Library,
                    false => Code::Own { path, line },
                }
            }
            Kind::Op if name.starts_with('$') => Code::Library,
            Kind::Op if ["python_function", "fee", "FEE", super::xla::PROFILING].contains(&category) => {
                Code::Library
            }
            // Functions that a compiler instrumented, and calls to threading libraries.
            Kind::Op if ["function", "host", "pthread", "openmp", "openmp_parallel"].contains(&category) => {
                Code::Other
            }
            Kind::Op => Code::Operator(name),
            // Under Nsight Systems, PyTorch's operators are ranges.
            Kind::Range if name.starts_with("aten::") => Code::Operator(without_sizes(name)),
            Kind::Range => Code::Range,
            _ => Code::Other,
        }
    }
}

/// Whether a trace's frames come from PyTorch's own tracer, which makes every Python call slower.
pub fn slows_the_host(category: &str) -> bool {
    category == "python_function"
}

/// The frames of a Realm backtrace, innermost first. Those that have a symbol go by its function alone.
pub fn frames_of(backtrace: &str) -> impl Iterator<Item = String> {
    let frames =
        backtrace.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("stack trace"));
    frames.map(|frame| {
        let symbol = frame.split_once('(').map_or(String::new(), |(_, symbol)| function_of(symbol));
        if symbol.is_empty() || symbol.starts_with(['+', '[', ')']) { frame.into() } else { symbol }
    })
}

pub(super) fn is_library(path: &str) -> bool {
    let installed = path.rsplit_once("-packages").and_then(|(_, rest)| rest.get(1..));
    let is_standard = installed.is_none() && (path.contains("lib/python3") || path.contains("\\Lib\\"));
    let package = installed.unwrap_or(path).split(['/', '\\', '.']).next().unwrap_or_default();
    let is_generated = path.starts_with('<') || path.contains("torchinductor_");
    is_standard || is_generated || LIBRARIES.contains(&package)
}

/// XLA's tracer keeps only the name of a file, so a user's file of one of these names counts too.
fn is_of_jax(file: &str) -> bool {
    #[rustfmt::skip]
    const FILES: [&str; 44] = [
        "__init__", "ad", "ad_util", "api", "api_util", "array", "array_constructors", "array_methods", "batching", "cache_key",
        "callback", "compilation_cache", "compiler", "config", "core", "custom_derivatives", "dispatch", "dtypes", "effects",
        "fromnumeric", "interpreters", "lax", "lax_numpy", "linear_util", "mesh", "mlir", "monitoring", "named_sharding", "numeric",
        "partial_eval", "pjit", "prng", "profiler", "pxla", "sharding", "sharding_impls", "source_info_util", "stages",
        "traceback_util", "tree_util", "util", "xla", "xla_bridge", "xla_client",
    ];
    FILES.contains(&file.trim_end_matches(".py"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_user_s_frames_have_a_line() {
        let code = |name| Code::of(name, Kind::Op, "python_function");
        assert_eq!(code("model/net.py(12): forward"), Code::Own { path: "model/net.py", line: "12" });
        assert_eq!(
            code("main (/home/a/torch/run.py:3)"),
            Code::Own { path: "/home/a/torch/run.py", line: "3" }
        );
        assert_eq!(code("$train.py:35 step"), Code::Own { path: "train.py", line: "35" });
        for name in [
            "$pjit.py:250 cache_miss",
            "$time sleep",
            "torch/nn/functional.py(2437): embedding",
            "threading.py(359): wait",
            "<frozen os>(709): __getitem__",
            "<built-in function sleep>",
            "wait (/usr/lib/python3.12/selectors.py:415)",
            "/opt/env/lib/python3.12/site-packages/numpy/core/numeric.py(1): ones",
        ] {
            assert_eq!(code(name), Code::Library, "{name}");
        }
    }
}
