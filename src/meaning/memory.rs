//! How profilers record the use of memory.

use crate::Result;
use crate::json::Fields;
use crate::state::Part;
use crate::state::args::Args;
use crate::state::tables::Instant;

/// What readers call the counters that they make of allocations.
pub const ALLOCATED: &str = "allocated bytes";
pub const RESERVED: &str = "reserved bytes";

/// The name of the instants in which PyTorch records each allocation and release.
const MEMORY_EVENT: &str = "[memory]";
/// Those of XLA and TensorFlow.
const ALLOCATION: &str = "MemoryAllocation";
const RELEASE: &str = "MemoryDeallocation";

pub struct MemoryEvent {
    /// Such as `GPU 0`.
    pub memory: String,
    pub address: i64,
    /// Negative for a release, or zero if only its address is known.
    pub bytes: i64,
    /// The allocator's totals after it, which count what was allocated before the recording.
    pub allocated: Option<i64>,
    pub reserved: Option<i64>,
}

impl MemoryEvent {
    /// Visits those of a part in order of time.
    pub fn for_each(part: &Part, mut visit: impl FnMut(Instant, MemoryEvent)) -> Result<()> {
        /// The args of so many are in memory at a time.
        const AT_ONCE: usize = 1 << 16;
        let name_of = |instant: &Instant| part.string(part.labels.raw_name[instant.label]);
        let is_one = |instant: &Instant| matches!(name_of(instant), MEMORY_EVENT | ALLOCATION | RELEASE);
        let mut instants = Vec::from_iter(part.instants.rows().filter(is_one));
        instants.sort_by_key(|instant| instant.time);
        for instants in instants.chunks(AT_ONCE) {
            let args = Args::fetch(part, instants.iter().map(|instant| instant.args))?;
            for &instant in instants {
                let args = Fields::of(args.record(instant.args));
                let event = match name_of(&instant) {
                    MEMORY_EVENT => MemoryEvent::of_pytorch(&args),
                    name => MemoryEvent::of_xla(&args, name == RELEASE),
                };
                if let Some(event) = event {
                    visit(instant, event);
                }
            }
        }
        Ok(())
    }

    fn of_xla(args: &Fields, is_release: bool) -> Option<MemoryEvent> {
        // A TPU's releases give only the address.
        let bytes = args.number("allocation_bytes").or(is_release.then_some(0))?;
        Some(MemoryEvent {
            memory: xla_memory(&args.text("allocator_name"), args.number("index_on_host")),
            address: args.number("addr").unwrap_or(0),
            bytes: if is_release { bytes.saturating_neg() } else { bytes },
            allocated: args.number("bytes_allocated"),
            reserved: None,
        })
    }

    fn of_pytorch(args: &Fields) -> Option<MemoryEvent> {
        let memory = match (args.number("Device Type")?, args.number("Device Id")) {
            (0, _) => "CPU".into(),
            (_, device) => format!("GPU {}", device?),
        };
        Some(MemoryEvent {
            memory,
            address: args.number("Addr").unwrap_or(0),
            bytes: args.number("Bytes")?,
            allocated: args.number("Total Allocated").filter(|&bytes| bytes >= 0),
            // The allocator of the host reserves nothing, and says zero.
            reserved: args.number("Total Reserved").filter(|&bytes| bytes > 0),
        })
    }
}

/// The allocators of TPUs have numbers in place of names.
pub fn xla_memory(allocator: &str, index: Option<i64>) -> String {
    match (allocator, index) {
        ("", Some(index)) => format!("TPU {index}"),
        _ => allocator.into(),
    }
}

/// The memory whose bytes in use a counter gives, if it is such a counter.
pub fn memory_of_counter<'a>(name: &'a str, id: &'a str) -> Option<&'a str> {
    match name {
        ALLOCATED => Some(id),
        // Score-P's.
        "HIP Memory" => Some(name),
        // MXNet's, and rocprofv3's in Perfetto's format.
        _ => name.strip_prefix("Memory: ").or(name.strip_prefix("ALLOCATE BYTES on ")),
    }
}
