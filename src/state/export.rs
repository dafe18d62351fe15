//! What an exported trace records beside its events, so that reading it back restores the model.
//! Each is the value of a key called `spanwise`.

use serde::{Deserialize, Serialize};

use super::header::{Clock, Process};
use super::kinds::{Kind, Nesting, TrackKind, Traffic};
use crate::units::Unit;

/// At the top level.
#[derive(Serialize, Deserialize)]
pub struct RunOrigin {
    pub clock: Clock,
    #[serde(default)]
    pub unit: Unit,
    pub devices: Vec<(u32, String)>,
}

/// In the args of `process_name`.
#[derive(Serialize, Deserialize)]
pub struct GroupOrigin {
    /// Shared by the groups of one process.
    pub process_number: u32,
    pub process: Process,
    pub name: String,
    pub device: Option<u32>,
}

/// In the args of `thread_name`.
#[derive(Serialize, Deserialize)]
pub struct TrackOrigin {
    /// Shared by the lanes of one track.
    pub track_number: u32,
    pub name: String,
    pub role: String,
    pub id: i64,
    pub kind: TrackKind,
    pub nesting: Nesting,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<ResourceOrigin>,
}

/// See [`Tracks`](super::tables::Tracks).
#[derive(Serialize, Deserialize)]
pub struct ResourceOrigin {
    pub class: String,
    pub capacity: u64,
    pub peer: i64,
    /// As they are stored: plus one, and 0 for none.
    pub homes: [u32; 2],
    #[serde(default)]
    pub traffic: Traffic,
}

/// Under the key `spanwise_whole`, on the first piece of a span that was cut. Times count from its start.
#[derive(Serialize, Deserialize)]
pub struct WholeSpan {
    pub duration_ns: u64,
    pub waits_ns: Vec<[u64; 3]>,
}

/// In the args of a slice or instant.
#[derive(Serialize, Deserialize)]
pub struct SpanOrigin {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub domain: String,
    /// The folded name and the raw one, if the slice shows another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub raw_name: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unclosed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended_elsewhere: bool,
}
