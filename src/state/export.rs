//! What an exported trace records beside its events, so that reading it back restores the model.
//! Each is the value of a key called `spanwise`.

use serde::{Deserialize, Serialize};

use super::{Clock, Kind, Nesting, Process, TrackKind};

/// At the top level.
#[derive(Serialize, Deserialize)]
pub struct RunOrigin {
    pub clock: Clock,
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
}

/// In the args of a slice or instant.
#[derive(Serialize, Deserialize)]
pub struct SpanOrigin {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub domain: String,
    /// The folded name, if the slice shows another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unclosed: bool,
}
