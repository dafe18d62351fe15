//! What rocprofv3, rocprofiler-systems and Omnitrace write. No field says that a slice is a kernel, so it goes by category.

use super::trace::{Detail, Site, Trace};
use crate::json::Fields;
use crate::read::rocm::copying_agent;
use crate::state::Kind;

/// Omnitrace has it for kernels and copies alike.
const DEVICE_WORK: &str = "device_hip";

pub fn kind_of(category: &str, is_copy: bool) -> Option<Kind> {
    Some(match category.strip_prefix("rocm_").unwrap_or(category) {
        "kernel_dispatch" => Kind::Kernel,
        "memory_copy" => Kind::Copy,
        DEVICE_WORK | "device_hsa" if is_copy => Kind::Copy,
        DEVICE_WORK | "device_hsa" => Kind::Kernel,
        "hip_api" | "hsa_api" | "rccl_api" | "rocdecode_api" | "rocjpeg_api" => Kind::Api,
        "hip" | "hsa" | "rccl" if category.starts_with("rocm_") => Kind::Api,
        "marker_api" | "roctx" => Kind::Range,
        // Stacks that were sampled, and drawn as slices beside those of the same thread.
        "timer_sampling" | "overflow_sampling" => Kind::Overlay,
        _ => return None,
    })
}

/// Whether it is the category of the calls that HIP makes to do its own.
pub fn is_inner_call(category: &str) -> bool {
    matches!(category, "hsa_api" | "rocm_hsa_api" | "rocm_hsa")
}

/// Omnitrace numbers GPUs. The other two number agents, of which the first are CPUs.
pub fn device_title(category: &str, number: u32) -> String {
    if category == DEVICE_WORK { format!("GPU {number}") } else { format!("Agent {number}") }
}

/// Adds what the args of device work, or of a call that copies, say of its agent and its size.
#[inline]
pub fn note_details(site: &mut Site, args: &[u8], trace: &mut Trace) {
    let name = trace.texts.get(site.name);
    let kind = kind_of(trace.texts.get(site.category), false);
    if !kind.is_some_and(|kind| kind.is_device_work() || kind == Kind::Api && name.contains("Memcpy")) {
        return;
    }
    let args = Fields::of(args);
    let number = |key| args.number(key).or_else(|| args.text(key).rsplit(' ').next()?.parse().ok());
    let copying =
        number("src_agent").zip(number("dst_agent")).map(|(from, to)| copying_agent(name, from, to));
    let agent = copying.or_else(|| ["agent", "node_id", "device"].into_iter().find_map(number));
    let bytes = number("copy_bytes").or(number("sizeBytes"));
    site.is_copy = args.text("op") == "COPY";
    trace.details.extend(agent.and_then(|agent| agent.try_into().ok()).map(Detail::Agent));
    trace.details.extend(bytes.and_then(|bytes| bytes.try_into().ok()).map(Detail::Bytes));
}

/// The first number in brackets in the name of a track, for work whose args do not tell its agent.
pub fn agent_in(track_name: &str) -> Option<u32> {
    track_name.split_once('[')?.1.split_once(']')?.0.parse().ok()
}

/// rocprofv3 gives all threads but the first a plain track, with a name such as `THREAD 1 (11801)`.
pub fn tid_in(track_name: &str) -> Option<i64> {
    track_name.strip_prefix("THREAD ")?.strip_suffix(')')?.split_once(" (")?.1.parse().ok()
}
