//! Which kernels are communication.

use super::titles::function_of;
use crate::state::Pattern;

/// How the functions of NCCL and its ports begin.
const PREFIXES: [&str; 3] = ["nccl", "rccl", "msccl"];

/// Libraries whose kernels move data between ranks: DeepEP under both its names, NVSHMEM and its port, Perplexity's
/// kernels and PyTorch's symmetric memory.
const LIBRARIES: [&str; 7] =
    ["deep_ep::", "dpsk::ep::", "nvshmem", "rocshmem", "pplx::", "mscclpp", "symmetric_memory::"];

/// What those have that only computes.
const LOCAL_WORK: [&str; 2] = ["get_dispatch_layout", "memset"];

/// Words by which vLLM, SGLang, TensorRT-LLM, FlashInfer, AITER and PyTorch name collectives of their own.
const COLLECTIVES: [&str; 10] = [
    "cross_device_reduce",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
    "reducescatter",
    "reduce_scatter",
    "alltoall",
    "all_to_all",
    "barrier_on_stream",
];

/// `None` for a kernel that is no communication. Otherwise, the pattern that it has if its name tells of none.
pub fn pattern_if_unnamed(name: &str) -> Option<Pattern> {
    let function = function_of(name);
    let lower = function.to_ascii_lowercase();
    // `small_reduce` is no all-reduce, but `oneShotAllReduce` is.
    let starts_word = |at: usize| {
        let before = function[..at].chars().next_back();
        function.as_bytes()[at].is_ascii_uppercase() || !before.is_some_and(|letter| letter.is_alphabetic())
    };
    let has_word = |word: &&str| lower.match_indices(word).any(|(at, _)| starts_word(at));
    if LOCAL_WORK.iter().any(has_word) || lower.starts_with("triton_") {
        // Inductor names a kernel after every operator that it stands next to.
        None
    } else if COLLECTIVES.iter().any(has_word) {
        Some(Pattern::Meeting)
    } else if PREFIXES.iter().any(|prefix| lower.starts_with(prefix)) || LIBRARIES.iter().any(has_word) {
        Some(Pattern::Loose)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_function_s_own_name_makes_a_kernel_communication() {
        for name in [
            "ncclDevKernel_Generic(ncclDevKernelArgsStorage<4096ul>)",
            "void sglang::cross_device_reduce_2stage<__half, 8>(sglang::RankData*)",
            "_ZN4vllm26cross_device_reduce_1stageI6__halfLi2EEEvPNS_8RankDataE",
            "void tensorrt_llm::kernels::oneShotAllReduceKernel<half, 2>(int)",
            "void (anonymous namespace)::two_shot_all_reduce_kernel<float, 16>(float*)",
            "void deep_ep::internode_ll::combine<7168>(void*)",
            "nvshmemi_signal_op_kernel",
        ] {
            assert!(pattern_if_unnamed(name).is_some(), "{name}");
        }
        for name in [
            "void at::native::reduce_kernel<512, 1>(int)",
            "void flash::softmax<flash::Allreduce<4>>(int)",
            "void small_reduce(float*)",
            "void deep_ep::layout::get_dispatch_layout<256>(long const*)",
            "triton_poi_fused_all_reduce_mul_3",
        ] {
            assert!(pattern_if_unnamed(name).is_none(), "{name}");
        }
    }
}
