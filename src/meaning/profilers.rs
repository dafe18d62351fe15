//! How each profiler is made to record what a run lacks.

use crate::state::Header;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Profiler {
    PyTorch,
    Nsight,
    Rocprof,
    Xla,
    Other,
}

#[derive(Clone, Copy)]
pub enum Missing {
    /// The calls that launch device work.
    Calls,
    /// Which stream or event a call waited for.
    Synchronisation,
    /// Some of the device work, whose records were dropped.
    LostWork,
    /// What a device did before the capture, or for other processes.
    OtherWork,
    /// What a thread waited for.
    Wakers,
    /// The peers and communicators of messages.
    Peers,
    /// The shapes and types of operators' inputs.
    Shapes,
    /// Where in the user's source things happen.
    Sources,
    Memory,
}

impl Profiler {
    pub fn of(header: &Header) -> Profiler {
        match header.format.as_str() {
            format if format.contains("PyTorch") => Profiler::PyTorch,
            format if format.contains("Nsight") => Profiler::Nsight,
            format if format.starts_with("rocp") => Profiler::Rocprof,
            format if format.starts_with("XPlane") => Profiler::Xla,
            _ => Profiler::Other,
        }
    }

    /// What to do about it, as the end of a sentence. `None` if this profiler is not known to have a way.
    fn advice(self, missing: Missing) -> Option<&'static str> {
        Some(match (missing, self) {
            (Missing::Calls, Profiler::PyTorch) => {
                "record with both ProfilerActivity.CPU and .CUDA in PyTorch"
            }
            (Missing::Calls, Profiler::Nsight) => "record with `nsys profile -t cuda`",
            (Missing::Calls, Profiler::Rocprof) => "record with `rocprofv3 --hip-trace --kernel-trace`",
            (Missing::Calls, Profiler::Xla) => "record with a host_tracer_level of 2 or more",
            (Missing::Calls, _) => "record the calls of the host too",
            (Missing::Synchronisation, Profiler::PyTorch) => {
                "on CUDA, PyTorch records them with _ExperimentalConfig(enable_cuda_sync_events=True), as \
                 `spanwise record --with torch` does"
            }
            (Missing::Synchronisation, Profiler::Nsight) => "nsys records them with --cuda-event-trace=true",
            (Missing::LostWork, Profiler::PyTorch) => {
                "record fewer steps with PyTorch's schedule() or `spanwise record --steps`, or raise \
                 ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB in the file that KINETO_CONFIG names"
            }
            (Missing::LostWork, Profiler::Nsight) => {
                "let the program synchronise and exit normally under nsys, or set --cuda-flush-interval"
            }
            (Missing::LostWork, Profiler::Rocprof) => {
                "record with `rocprofv3 --kernel-trace` and no kernel filter, and let the program exit normally"
            }
            (Missing::LostWork, _) => "record a shorter stretch, and let the program exit normally",
            (Missing::OtherWork, Profiler::PyTorch) => {
                "call torch.cuda.synchronize() before the profiler starts, on a GPU that nothing else uses"
            }
            (Missing::OtherWork, Profiler::Nsight) => {
                "synchronise before the capture starts, and run everything that uses the GPU under nsys"
            }
            (Missing::OtherWork, Profiler::Rocprof) => {
                "record with `rocprofv3 --kernel-trace --memory-copy-trace`, on a GPU that nothing else uses"
            }
            (Missing::Wakers, Profiler::PyTorch) => {
                "PyTorch records other threads only with with_stack=True, and never other processes"
            }
            (Missing::Wakers, Profiler::Nsight) => {
                "give each thread NVTX ranges, and record with `nsys profile -t nvtx,osrt --osrt-threshold=0`"
            }
            (Missing::Peers, Profiler::PyTorch) => {
                "PyTorch records the peers with record_shapes=True, as `spanwise record --with torch` does"
            }
            (Missing::Peers, Profiler::Nsight) => {
                "record every rank with `nsys profile -t mpi,nvtx`, and export with --include-blobs=true"
            }
            (Missing::Shapes, Profiler::PyTorch) => {
                "PyTorch records them with record_shapes=True, as `spanwise record --with torch` does"
            }
            (Missing::Shapes, Profiler::Nsight) => {
                "emit_nvtx(record_shapes=True) gives the shapes, and PyTorch's own profiler the types too"
            }
            (Missing::Sources, Profiler::PyTorch) => {
                "PyTorch records frames with with_stack=True, or `spanwise record --profile stacks`"
            }
            (Missing::Sources, Profiler::Nsight) => "nsys takes samples with --sample=process-tree",
            (Missing::Memory, Profiler::PyTorch) => {
                "PyTorch records them with profile_memory=True, or `spanwise record --profile memory`"
            }
            (Missing::Memory, Profiler::Nsight) => "nsys records them with --cuda-memory-usage=true",
            (Missing::Memory, Profiler::Rocprof) => "record with `rocprofv3 --memory-allocation-trace`",
            _ => return None,
        })
    }

    /// How a finding on the wait for a loader that runs ahead begins, and its advice.
    pub fn words_for_slow_loader(self) -> (&'static str, &'static str) {
        match self {
            Profiler::Xla => (
                "Waiting for the input pipeline takes",
                "Give its slowest stage more num_parallel_calls, cache its results, or make each sample cheaper.",
            ),
            _ => (
                "Waiting for the data loader's workers takes",
                "Use more workers, keep them alive between epochs, or make each sample cheaper. They are not in the trace.",
            ),
        }
    }

    pub fn advise(self, fact: &str, missing: Missing) -> String {
        self.advice(missing).map_or_else(|| fact.into(), |advice| format!("{fact}; {advice}"))
    }
}
