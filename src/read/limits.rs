//! Limits that no real profile comes near, so that a small file cannot take all memory or time.
//! `docs/limits.md` states them.

use std::fmt::Display;

use crate::{Error, units};

/// Of one line of a log, row of a table or binary record.
pub const RECORD_BYTES: usize = 16 << 20;

/// Of one event or top-level value of a Chrome trace.
pub const JSON_VALUE_BYTES: usize = 250 << 20;

/// Of one packet of a Perfetto trace. It is Perfetto's own limit.
pub const PACKET_BYTES: usize = 256 << 20;

/// Of one plane of an XPlane file. It is protobuf's own limit.
pub const PLANE_BYTES: usize = 2 << 30;

/// Of debug annotations within each other, and of compressed packets.
pub const ANNOTATION_LEVELS: usize = 100;
pub const COMPRESSION_LEVELS: usize = 2;

/// Anything may unpack to this much...
const FREE_BYTES: u64 = 64 << 20;
/// ...and beyond that to this many times its size. Only a run of one byte gets further in gzip.
const MOST_EXPANSION: u64 = 1000;

pub fn most_unpacked(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(MOST_EXPANSION).max(FREE_BYTES)
}

pub fn expands_too_much() -> Error {
    Error::new(format!(
        "it unpacks to more than {} times its size, which is the limit",
        units::count(MOST_EXPANSION)
    ))
    .help("if it really is a profile, unpack it first")
}

pub fn too_long(what: impl Display, limit: usize) -> Error {
    Error::new(format!("{what} is longer than {}, which is the limit", units::bytes(limit as u64)))
        .help("the file is probably damaged there; cut it off before that place, or record it again")
}

pub fn too_deep(what: impl Display, limit: usize) -> Error {
    Error::new(format!("{what} are nested more than {limit} levels deep, which is the limit"))
        .help("the file is probably damaged; record it again")
}

/// Where events refer to long texts again and again.
pub fn args_expand_too_much() -> Error {
    Error::new(format!(
        "its args would take more than {} times the size of their events, which is the limit",
        units::count(MOST_EXPANSION)
    ))
    .help("the file is probably damaged; record it again")
}
