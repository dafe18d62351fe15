//! Producers that tell what a slice is by the names of its pid and tid, and not by its category: XLA, TensorFlow and
//! Ascend. They draw a device's work several times over, of which only one line may count.

use rustc_hash::FxHashSet;

use super::batch::ThreadId;
use super::collect::Trace;
use super::metadata::Descriptions;
use crate::state::IdVec;

pub const ASCEND_DEVICE: &str = "Ascend Hardware";

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Line {
    #[default]
    AsItsCategorySays,
    DeviceWork,
    Restatement,
    /// Calls to a device, which XLA tells from other host work only by their correlation ids.
    Calls,
}

/// A line, and the number of the device that its pid is named after.
#[derive(Clone, Copy, Default)]
pub struct NamedLine {
    pub line: Line,
    pub device: Option<u32>,
}

/// What follows the device's type in a name such as `/device:GPU:0/stream:12 Compute`.
pub fn after_device_type(process_name: &str) -> Option<&str> {
    let (_, rest) = process_name.split_once("/device:GPU:").or(process_name.split_once("/device:TPU:"))?;
    Some(rest)
}

pub fn named_lines(trace: &Trace, descriptions: &Descriptions) -> IdVec<ThreadId, NamedLine> {
    let process_name = |thread| &*descriptions.pid(trace.pid_of(thread)).name;
    let names: FxHashSet<&str> = trace.threads.items.ids().map(process_name).collect();
    let has_single_streams =
        names.iter().any(|name| name.contains("/stream:") && !name.contains("/stream:all"));
    let is_ascend = names.contains(ASCEND_DEVICE);
    let line_of = |thread| match process_name(thread) {
        ASCEND_DEVICE => NamedLine { line: Line::DeviceWork, device: Some(0) },
        "Overlap Analysis" | "HCCL" | "Communication" if is_ascend => {
            NamedLine { line: Line::Restatement, device: Some(0) }
        }
        name => xla_line(name, &descriptions.threads[thread].name, has_single_streams).unwrap_or_default(),
    };
    trace.threads.items.ids().map(line_of).collect()
}

fn xla_line(process_name: &str, thread_name: &str, has_single_streams: bool) -> Option<NamedLine> {
    let rest = after_device_type(process_name)?;
    let (number, detail) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let is_work = match detail {
        _ if detail.starts_with("/stream:all") => !has_single_streams,
        _ if detail.starts_with("/stream:") => true,
        _ if detail.starts_with("/memcpy") => false,
        // There TensorFlow 1 has the host's part in the device's operations, and the tensors that they leave.
        " Compute" | " Tensors" => return None,
        _ if process_name.contains("/device:TPU:") => thread_name == "XLA Ops",
        _ => thread_name.starts_with("Stream #"),
    };
    Some(NamedLine {
        line: if is_work { Line::DeviceWork } else { Line::Restatement },
        device: number.parse().ok(),
    })
}
