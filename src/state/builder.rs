//! The one builder that every reader fills. It takes things in any order and produces a [`Part`].

use super::args::{ArgsId, ArgsWriter};
use super::numbering::Numbering;
use super::part::{Counter, Group, Instant, Label, Sample, Wait};
use super::strings::{EMPTY, Interner, StringId};
use super::tasking::TaskingWriter;
use super::{EdgeKind, Header, Kind, Nesting, Notes, Process, TrackKind, names};

/// These number things in the order they were added. [`Builder::finish`] renumbers them.
pub type SpanId = u32;
pub type TrackId = u32;
pub type GroupId = u32;
pub type LabelId = u32;

/// A span before sorting. Spans of equal times nest in the order they were added.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewSpan {
    pub start: i64,
    pub end: i64,
    pub track: TrackId,
    pub label: LabelId,
    pub args: ArgsId,
    pub flags: u8,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NewTrack {
    pub group: GroupId,
    pub name: StringId,
    pub role: StringId,
    pub id: i64,
    pub kind: TrackKind,
    pub nesting: Nesting,
    /// Tracks of a group are shown by this, then by id.
    pub order: i64,
}

/// What a track that is a processor, channel or memory has besides. See [`Tracks`](super::Tracks).
#[derive(Clone, Copy, Debug, Default)]
pub struct Resource {
    pub class: StringId,
    pub capacity: u64,
    pub peer: i64,
    pub home: u32,
    pub peer_home: u32,
}

/// One end of an edge.
#[derive(Clone, Copy, Debug)]
pub enum Anchor {
    StartOf(SpanId),
    At(SpanId, i64),
    /// The innermost span that encloses a time on a track.
    Enclosing(TrackId, i64),
    /// The first span that starts on a track at or after a time.
    Next(TrackId, i64),
}

#[derive(Clone, Copy, Debug)]
pub struct NewEdge {
    pub kind: EdgeKind,
    pub from: Anchor,
    pub to: Anchor,
    pub label: Option<LabelId>,
    pub args: ArgsId,
    pub is_inferred: bool,
}

impl NewEdge {
    pub fn new(kind: EdgeKind, from: Anchor, to: Anchor) -> NewEdge {
        NewEdge { kind, from, to, label: None, args: super::args::NO_ARGS, is_inferred: false }
    }
}

/// What a profiler recorded of a call that waits, or that makes a stream wait.
#[derive(Clone, Copy, Debug)]
pub struct SyncRecord {
    pub call: SpanId,
    /// The record as it is drawn, on a track with the id of the stream that it is about.
    pub overlay: SpanId,
    /// For an event: the stream that it was recorded on, and the call that did so.
    pub event_stream: Option<i64>,
    pub event_call: Option<SpanId>,
}

#[derive(Default)]
pub struct Builder {
    pub header: Header,
    pub notes: Notes,
    pub strings: Interner,
    pub args: ArgsWriter,
    pub spans: Vec<NewSpan>,
    pub instants: Vec<Instant>,
    pub samples: Vec<Sample>,
    pub waits: Vec<Wait>,
    pub edges: Vec<NewEdge>,
    /// Child and parent, on concurrent tracks.
    pub parents: Vec<(SpanId, SpanId)>,
    pub end_args: Vec<(SpanId, ArgsId)>,
    pub bytes: Vec<(SpanId, u64)>,
    pub resources: Vec<(TrackId, Resource)>,
    pub tasking: TaskingWriter,
    /// Set by a reader whose calls and threads have meanings from which more edges follow.
    pub sync_records: Option<Vec<SyncRecord>>,
    pub(super) groups: Vec<(Group, i64)>,
    pub(super) tracks: Vec<NewTrack>,
    pub(super) counters: Vec<Counter>,
    pub(super) labels: Vec<Label>,
    label_ids: Numbering,
}

impl Builder {
    pub fn process(&mut self, process: Process) -> u32 {
        self.header.processes.push(process);
        self.header.processes.len() as u32 - 1
    }

    /// Groups of a process are shown by `order`.
    pub fn group(&mut self, process: u32, name: &str, device: Option<u32>, order: i64) -> GroupId {
        self.groups.push(Default::default());
        let group = self.groups.len() as GroupId - 1;
        self.describe_group(group, process, name, device, order);
        group
    }

    pub fn describe_group(
        &mut self,
        group: GroupId,
        process: u32,
        name: &str,
        device: Option<u32>,
        order: i64,
    ) {
        let device = device.map_or(0, |number| number.saturating_add(1));
        self.groups[group as usize] = (Group { process, name: self.strings.intern(name), device }, order);
    }

    /// Records a GPU's model, if a group uses that GPU.
    pub fn name_device(&mut self, device: u32, model: &str) {
        if self.groups.iter().any(|(group, _)| group.device.checked_sub(1) == Some(device)) {
            self.header.devices.push((device, model.into()));
        }
    }

    pub fn group_of(&self, track: TrackId) -> GroupId {
        self.tracks[track as usize].group
    }

    pub fn track(&mut self, track: NewTrack) -> TrackId {
        self.tracks.push(track);
        self.tracks.len() as TrackId - 1
    }

    pub fn track_mut(&mut self, track: TrackId) -> &mut NewTrack {
        &mut self.tracks[track as usize]
    }

    pub fn counter(&mut self, counter: Counter) -> u32 {
        self.counters.push(counter);
        self.counters.len() as u32 - 1
    }

    /// A label whose name is `raw_name` folded by the common rules.
    pub fn label(&mut self, raw_name: &str, domain: &str, kind: Kind, category: &str) -> LabelId {
        self.label_named(&names::fold(raw_name, kind), raw_name, domain, kind, category)
    }

    /// A label for a producer with its own idea of the folded name.
    pub fn label_named(
        &mut self,
        name: &str,
        raw_name: &str,
        domain: &str,
        kind: Kind,
        category: &str,
    ) -> LabelId {
        let mut intern = |text: &str| if text.is_empty() { EMPTY } else { self.strings.intern(text) };
        let is_folded = name != raw_name;
        let name = intern(name);
        let raw_name = if is_folded { intern(raw_name) } else { name };
        let domain = intern(domain);
        let category = intern(category);
        let label = Label { name, raw_name, domain, category, kind: kind as u8, visibility: 0 };
        let id = self
            .label_ids
            .number((raw_name, domain, category, kind), self.labels.len(), |id| self.labels[id] == label);
        self.labels.extend((id as usize == self.labels.len()).then_some(label));
        id
    }

    pub fn label_kind(&self, label: LabelId) -> Kind {
        Kind::from_code(self.labels[label as usize].kind)
    }

    pub fn label_name(&self, label: LabelId) -> &str {
        self.strings.get(self.labels[label as usize].name)
    }

    #[inline]
    pub fn span(&mut self, span: NewSpan) -> SpanId {
        self.spans.push(span);
        self.spans.len() as SpanId - 1
    }
}
