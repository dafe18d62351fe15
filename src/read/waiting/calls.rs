//! What a CUDA or HIP call waits for, by its name.

use super::by_label;
use crate::state::{Kind, Part};

#[derive(Clone, Copy, PartialEq)]
pub enum Meaning {
    AwaitsDevice,
    /// Waits for the device only sometimes.
    Frees,
    AwaitsStream,
    AwaitsEvent,
    StreamAwaitsEvent,
    Polls,
    Copies {
        is_async: bool,
    },
    Other,
}

pub fn meaning(name: &str, kind: Kind) -> Meaning {
    let name = ["cuda", "hip", "cu"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .filter(|_| kind == Kind::Api);
    match name.and_then(|name| name.split('_').next()).unwrap_or_default() {
        "DeviceSynchronize" | "CtxSynchronize" | "ThreadSynchronize" => Meaning::AwaitsDevice,
        "Free" | "MemFree" | "FreeHost" | "HostFree" => Meaning::Frees,
        "StreamSynchronize" => Meaning::AwaitsStream,
        "EventSynchronize" => Meaning::AwaitsEvent,
        "StreamWaitEvent" => Meaning::StreamAwaitsEvent,
        "StreamQuery" | "EventQuery" => Meaning::Polls,
        call if call.starts_with("Memcpy") => Meaning::Copies { is_async: call.ends_with("Async") },
        _ => Meaning::Other,
    }
}

/// For each label, whether such a call does nothing but wait.
pub fn blocking_labels(part: &Part) -> Vec<bool> {
    by_label(part, |name, kind| {
        matches!(meaning(name, kind), Meaning::AwaitsDevice | Meaning::AwaitsStream | Meaning::AwaitsEvent)
    })
}
