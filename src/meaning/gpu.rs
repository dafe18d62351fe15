//! The calls of CUDA, HIP, and Intel's Unified Runtime and Level Zero.

use crate::state::{Awaited, Kind, Role};

/// MTIA has one category for all that its device does.
pub fn is_transfer(name: &str, category: &str) -> bool {
    category == "mtia_ccp_events" && name == "dma_request"
}

pub fn role_of(name: &str, kind: Kind) -> Option<Role> {
    if kind != Kind::Api {
        return None;
    }
    if name.contains("Launch") {
        return Some(Role::Launch { is_graph: name.contains("GraphLaunch") });
    }
    match name {
        "urQueueFinish" | "zeCommandQueueSynchronize" | "zeCommandListHostSynchronize" => {
            return Some(Role::Blocking(Awaited::Stream));
        }
        "urEventWait" | "zeEventHostSynchronize" | "zeFenceHostSynchronize" => {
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
        "Free" | "MemFree" | "FreeHost" | "HostFree" => Role::Free,
        "StreamWaitEvent" => Role::StreamWait,
        "StreamQuery" | "EventQuery" => Role::Poll,
        call if call.starts_with("Memcpy") => Role::CopyCall { is_async: call.ends_with("Async") },
        _ => return None,
    })
}
