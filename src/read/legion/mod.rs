//! Legion Prof logs of every version, binary or text, and Legion Spy logs. Each node's file is read alone.
//!
//! `binary` and `text` turn bytes into the `record`s that we use. `log` collects those, and once the file
//! has ended `names`, `tracks`, `data` and `calls` make sense of them, since records come in no useful order.

mod backtraces;
mod binary;
mod calls;
mod data;
mod entries;
mod log;
mod names;
mod preamble;
mod record;
mod spy;
mod text;
mod tracks;

pub use tracks::traffic_of_channel;

use super::Format;

pub const BINARY: Format = Format::new(
    "Legion Prof log",
    |head| head.starts_with(preamble::SIGNATURE),
    |inputs, builder| binary::read(&mut inputs[0], builder),
);

pub const TEXT: Format =
    Format::new("Legion text log", text::recognises, |inputs, builder| text::read(&mut inputs[0], builder));

/// The node that a processor or memory belongs to.
fn node_of(id: u64) -> u32 {
    u32::from((id >> 40) as u16)
}
