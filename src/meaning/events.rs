//! What the bits of a Legion event's id say.

use crate::state::EventKey;

pub fn is_barrier(key: EventKey) -> bool {
    key.0 >> 60 == 2
}

/// The node that made it.
pub fn home_of_event(key: EventKey) -> u32 {
    let node_bits = if is_barrier(key) { key.0 >> 44 } else { key.0 >> 47 };
    u32::from(node_bits as u16)
}
