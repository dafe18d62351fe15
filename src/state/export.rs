//! What an exported trace records beside its events, so that reading it back restores the model.
//! In JSON each is the value of a key called `spanwise`. In protobuf they are in the fields of [`extension`].

use serde::{Deserialize, Serialize};

use super::endpoints::{Action, Endpoint};
use super::header::{Clock, Process, SavedWindow, StatedPeaks};
use super::ids::SpanId;
use super::kinds::{Kind, Nesting, TrackKind, Traffic};
use super::notes::Note;
use super::part::Part;
use super::strings::Interner;
use crate::units::Unit;

/// At the top level.
#[derive(Serialize, Deserialize)]
pub struct RunOrigin {
    pub clock: Clock,
    #[serde(default)]
    pub unit: Unit,
    pub devices: Vec<(u32, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job_size: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub peaks: Option<StatedPeaks>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<SavedWindow>,
    #[serde(default, skip_serializing_if = "Lacks::is_nothing")]
    pub lacks: Lacks,
}

/// What keeps conclusions from being drawn, or should make a reader wary of them. See [`Header`](super::Header).
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lacks {
    pub lost_share: f64,
    pub has_broken_clock: bool,
    pub removed_spans: u64,
    pub is_piece: bool,
    pub is_window: bool,
    /// Those of reading the input.
    pub notes: Vec<Note>,
}

impl Lacks {
    fn is_nothing(&self) -> bool {
        *self == Lacks::default()
    }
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

/// Fields of our own in Perfetto's packets. Other readers skip them.
pub mod extension {
    /// JSON: the origin of the run, or of the track or slice that the packet begins.
    pub const ORIGIN: u32 = 9001;
    /// The track or slice is only drawn, and is no part of the run.
    pub const DERIVED: u32 = 9002;
    /// One end of an edge at this slice, with the fields below.
    pub const EDGE_END: u32 = 9003;
    pub const BYTES: u32 = 9004;
    /// The track that an instant belongs to, if it is shown on its process or on the whole trace.
    pub const HOME: u32 = 9005;

    pub const EDGE_ID: u32 = 1;
    pub const ARRIVES: u32 = 2;
    /// From the slice's start.
    pub const OFFSET: u32 = 3;
    pub const KIND: u32 = 4;
    pub const IS_INFERRED: u32 = 5;
}

/// With a counter's descriptor in protobuf.
#[derive(Serialize, Deserialize)]
pub struct CounterOrigin {
    pub name: String,
    pub id: String,
    pub series: String,
    pub is_amount: bool,
}

/// With a slice's begin in protobuf, if it has any of these. JSON has a key of the event for each.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SliceOrigin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub whole: Option<WholeSpan>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub endpoints: Vec<EndpointOrigin>,
    /// Its own number if it is an explicit parent, and that of its explicit parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent: Option<u64>,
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
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub operator: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub program: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unclosed: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended_elsewhere: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ends_path: bool,
}

/// An [`Endpoint`] with its texts spelt out. A slice lists its own under the key `spanwise_endpoints`.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EndpointOrigin {
    pub action: Action,
    pub communicator: String,
    pub member_count: u32,
    pub operation: String,
    pub peer_place: Option<u32>,
    pub peer_rank: Option<u32>,
    pub tag: Option<u64>,
    pub request: Option<u64>,
    pub sequence: Option<u64>,
    pub bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<u32>,
}

impl EndpointOrigin {
    pub fn of(endpoint: Endpoint, part: &Part) -> EndpointOrigin {
        EndpointOrigin {
            action: endpoint.action,
            communicator: part.string(endpoint.communicator).into(),
            member_count: endpoint.member_count,
            operation: part.string(endpoint.operation).into(),
            peer_place: endpoint.peer_place.get(),
            peer_rank: endpoint.peer_rank.get(),
            tag: endpoint.tag.get(),
            request: endpoint.request.get(),
            sequence: endpoint.sequence.get(),
            bytes: endpoint.bytes,
            device: endpoint.device.get(),
        }
    }

    pub fn endpoint(&self, span: SpanId, strings: &mut Interner) -> Endpoint {
        Endpoint {
            span,
            action: self.action,
            communicator: strings.intern(&self.communicator),
            member_count: self.member_count,
            operation: strings.intern(&self.operation),
            peer_place: self.peer_place.into(),
            peer_rank: self.peer_rank.into(),
            tag: self.tag.into(),
            request: self.request.into(),
            sequence: self.sequence.into(),
            bytes: self.bytes,
            device: self.device.into(),
        }
    }
}
