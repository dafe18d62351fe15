//! The one builder that every reader fills. It takes things in any order and produces a [`Part`](super::Part).
//!
//! Its ids count things in the order that they were added, and `finish` numbers them anew.

use super::args::ArgsWriter;
use super::endpoints::{Correlation, Endpoint, EventWait};
use super::header::{Header, Process};
use super::ids::{ArgsId, CounterId, GroupId, IdRange, IdVec, LabelId, ProcessId, SpanId, StringId, TrackId};
use super::kinds::{EdgeKind, Flags, Kind, Nesting, TrackKind, Traffic};
use super::maybe::Maybe;
use super::notes::Notes;
use super::numbering::Numbering;
use super::strings::Interner;
use super::tables::{Counter, Group, Instant, Label, Sample, Wait};
use super::tasking::TaskingWriter;

/// A span before sorting. Spans of equal times nest in the order they were added. A reader that learns of labels
/// and tracks only later has ids of its own for them until then.
#[derive(Clone, Copy, Debug, Default)]
pub struct NewSpan<Label = LabelId, Track = TrackId> {
    pub start: i64,
    pub end: i64,
    pub track: Track,
    pub label: Label,
    pub args: Maybe<ArgsId>,
    pub flags: Flags,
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

#[derive(Clone, Copy, Default)]
pub(super) struct NewGroup {
    pub row: Group,
    /// Groups of a process are shown by this.
    pub order: i64,
}

/// What a track that is a processor, channel or memory has besides. See [`Tracks`](super::tables::Tracks).
#[derive(Clone, Copy, Debug, Default)]
pub struct Resource {
    pub class: StringId,
    pub capacity: u64,
    pub peer: i64,
    pub home: Maybe<u32>,
    pub peer_home: Maybe<u32>,
    pub traffic: Traffic,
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

/// A dependency that the producer itself drew.
#[derive(Clone, Copy, Debug)]
pub struct NewEdge {
    pub kind: EdgeKind,
    pub from: Anchor,
    pub to: Anchor,
    pub label: Maybe<LabelId>,
    pub args: Maybe<ArgsId>,
    pub is_inferred: bool,
}

impl NewEdge {
    pub fn new(kind: EdgeKind, from: Anchor, to: Anchor) -> NewEdge {
        NewEdge { kind, from, to, label: Maybe::NONE, args: Maybe::NONE, is_inferred: false }
    }
}

#[derive(Default)]
pub struct Builder {
    pub header: Header,
    pub notes: Notes,
    pub strings: Interner,
    pub args: ArgsWriter,
    pub spans: IdVec<SpanId, NewSpan>,
    pub instants: Vec<Instant>,
    pub samples: Vec<Sample>,
    pub waits: Vec<Wait>,
    pub edges: Vec<NewEdge>,
    pub correlations: Vec<Correlation>,
    pub event_waits: Vec<EventWait>,
    pub endpoints: Vec<Endpoint>,
    /// Child and parent, on concurrent tracks.
    pub parents: Vec<(SpanId, SpanId)>,
    pub end_args: Vec<(SpanId, Maybe<ArgsId>)>,
    pub bytes: Vec<(SpanId, u64)>,
    pub resources: Vec<(TrackId, Resource)>,
    pub tasking: TaskingWriter,
    pub(super) groups: IdVec<GroupId, NewGroup>,
    pub(super) tracks: IdVec<TrackId, NewTrack>,
    pub(super) counters: IdVec<CounterId, Counter>,
    pub(super) labels: IdVec<LabelId, Label>,
    label_ids: Numbering<LabelId>,
}

impl Builder {
    /// Says that the producer draws no waits of its own, so that linking has to work them out from calls and threads.
    pub fn leave_waits_to_linking(&mut self) {
        self.header.linked_by = Some(0);
    }

    pub fn process(&mut self, process: Process) -> ProcessId {
        self.header.processes.add(process)
    }

    /// Groups of a process are shown by `order`.
    pub fn group(&mut self, process: ProcessId, name: &str, device: Option<u32>, order: i64) -> GroupId {
        let group = self.undescribed_group();
        self.describe_group(group, process, name, device, order);
        group
    }

    /// For a reader that learns only later what a group is.
    pub fn undescribed_group(&mut self) -> GroupId {
        self.groups.add(NewGroup::default())
    }

    pub fn describe_group(
        &mut self,
        group: GroupId,
        process: ProcessId,
        name: &str,
        device: Option<u32>,
        order: i64,
    ) {
        let row = Group { process, name: self.strings.intern(name), device: device.into() };
        self.groups[group] = NewGroup { row, order };
    }

    /// Records a GPU's model, if a group uses that GPU.
    pub fn name_device(&mut self, device: u32, model: &str) {
        if self.groups.iter().any(|group| group.row.device.get() == Some(device)) {
            self.header.devices.push((device, model.into()));
        }
    }

    pub fn group_of(&self, track: TrackId) -> GroupId {
        self.tracks[track].group
    }

    pub fn track(&mut self, track: NewTrack) -> TrackId {
        self.tracks.add(track)
    }

    pub fn track_kind(&self, track: TrackId) -> TrackKind {
        self.tracks[track].kind
    }

    pub fn track_mut(&mut self, track: TrackId) -> &mut NewTrack {
        &mut self.tracks[track]
    }

    pub fn counter(&mut self, counter: Counter) -> CounterId {
        self.counters.add(counter)
    }

    /// `name` is `raw_name` without what differs from call to call.
    pub fn label_named(
        &mut self,
        name: &str,
        raw_name: &str,
        domain: &str,
        kind: Kind,
        category: &str,
    ) -> LabelId {
        let mut intern =
            |text: &str| if text.is_empty() { StringId::EMPTY } else { self.strings.intern(text) };
        let is_folded = name != raw_name;
        let name = intern(name);
        let raw_name = if is_folded { intern(raw_name) } else { name };
        let domain = intern(domain);
        let category = intern(category);
        self.add_label(Label { name, raw_name, domain, category, kind, ..Label::default() })
    }

    /// The same label, for work that carries out an operation of a compiled program.
    pub fn with_operator(&mut self, label: LabelId, operator: &str, program: &str) -> LabelId {
        let [operator, program] = [operator, program].map(|text| self.strings.intern(text));
        self.add_label(Label { operator, program, ..self.labels[label] })
    }

    pub fn with_category(&mut self, label: LabelId, category: &str) -> LabelId {
        let category = self.strings.intern(category);
        self.add_label(Label { category, ..self.labels[label] })
    }

    fn add_label(&mut self, label: Label) -> LabelId {
        let next = self.labels.next_id();
        let key = (label.raw_name, label.domain, label.category, label.kind, label.operator, label.program);
        let id = self.label_ids.number(key, next, |id| self.labels[id] == label);
        if id == next {
            self.labels.push(label);
        }
        id
    }

    pub fn label_ids(&self) -> IdRange<LabelId> {
        self.labels.ids()
    }

    /// Those whose names pass a test.
    pub fn labels_where(&self, test: impl Fn(&str) -> bool) -> Vec<LabelId> {
        self.labels.ids().filter(|&label| test(self.label_name(label))).collect()
    }

    pub fn label_operator(&self, label: LabelId) -> &str {
        self.strings.get(self.labels[label].operator)
    }

    pub fn label_category(&self, label: LabelId) -> &str {
        self.strings.get(self.labels[label].category)
    }

    pub fn label_kind(&self, label: LabelId) -> Kind {
        self.labels[label].kind
    }

    pub fn label_name(&self, label: LabelId) -> &str {
        self.strings.get(self.labels[label].name)
    }

    pub fn kind_of(&self, span: SpanId) -> Kind {
        self.label_kind(self.spans[span].label)
    }

    pub fn name_of(&self, span: SpanId) -> &str {
        self.label_name(self.spans[span].label)
    }

    #[inline]
    pub fn span(&mut self, span: NewSpan) -> SpanId {
        self.spans.add(span)
    }
}
