//! The calls of CUDA, HIP, HSA, MTIA, and Intel's Unified Runtime and Level Zero.

use crate::state::{Awaited, Kind, Launched, Role};

/// What a stream shows while it waits for a function on the host.
pub const HOST_FUNCTION: &str = "[CUDA host function]";

/// MTIA has one category for all that its device does.
pub fn is_transfer(name: &str, category: &str) -> bool {
    category == "mtia_ccp_events" && name == "dma_request"
}

pub fn role_of(name: &str, kind: Kind, category: &str) -> Option<Role> {
    if kind != Kind::Api {
        let stands_still = name == HOST_FUNCTION || category == "mtia_ccp_events" && name == "event_wait";
        return stands_still.then_some(Role::Standstill);
    }
    if name.contains("Launch") {
        return Some(Role::Launch(launched_by(name)));
    }
    match name {
        "synchronizeStream"
        | "urQueueFinish"
        | "zeCommandQueueSynchronize"
        | "zeCommandListHostSynchronize" => {
            return Some(Role::Blocking(Awaited::Stream));
        }
        "synchronizeEvent"
        | "urEventWait"
        | "zeEventHostSynchronize"
        | "zeFenceHostSynchronize"
        | "hsa_signal_wait_scacquire"
        | "hsa_signal_wait_relaxed"
        | "hsa_signal_wait_acquire" => {
            return Some(Role::Blocking(Awaited::Event));
        }
        _ => {}
    }
    let call = ["cuda", "hip", "cu"].iter().find_map(|prefix| name.strip_prefix(prefix))?;
    // A suffix such as `_v2` or `_ptsz` does not change what a call does.
    Some(match call.split('_').next()? {
        "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" => Role::Blocking(Awaited::Device),
        "StreamSynchronize" => Role::Blocking(Awaited::Stream),
        "EventSynchronize" => Role::Blocking(Awaited::Event),
        "Free"
        | "MemFree"
        | "FreeHost"
        | "HostFree"
        | "MemFreeHost"
        | "FreeArray"
        | "ArrayDestroy"
        | "FreeMipmappedArray"
        | "MipmappedArrayDestroy"
        | "HostUnregister"
        | "MemHostUnregister"
        | "IpcCloseMemHandle"
        | "ModuleUnload"
        | "DeviceReset"
        | "CtxDestroy" => Role::Free,
        "StreamBeginCapture" | "StreamBeginCaptureToGraph" => Role::GraphCapture { begins: true },
        "StreamEndCapture" => Role::GraphCapture { begins: false },
        "StreamWaitEvent" => Role::StreamWait,
        "StreamQuery" | "EventQuery" => Role::Poll,
        call if call.starts_with("Memcpy") => Role::CopyCall { is_async: call.ends_with("Async") },
        _ => return None,
    })
}

fn launched_by(call: &str) -> Launched {
    let bare = call.split('_').next().unwrap_or(call);
    let ends =
        ["LaunchKernel", "LaunchKernelEx", "LaunchKernelExC", "LaunchCooperativeKernel", "KernelLaunch"];
    if bare.ends_with("GraphLaunch") {
        Launched::Graph
    } else if ends.iter().any(|end| bare.ends_with(end)) {
        Launched::Kernel
    } else {
        Launched::Other
    }
}
