//! A part: what one input recorded, or one block of a large input, with its own clock, strings and ids.

use std::ops::Index;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::column::Column;
use super::columnar::{ColumnSink, ColumnSource, Saved};
use super::endpoints::Facts;
use super::header::{Header, Process, SavedWindow};
use super::ids::{GroupId, IdRange, IdVec, LabelId, PartId, ProcessId, SpanId, StringId, TrackId};
use super::kinds::{EdgeKind, Kind, TrackKind, Visibility};
use super::maybe::Maybe;
use super::roles::{Meaning, Role};
use super::select::Window;
use super::strings::{Blob, Strings, range_of};
use super::tables::{
    ArgBlocks, Counters, Edges, Groups, Instants, Label, Labels, Samples, Spans, Tracks, Waits,
};
use super::tasking::TaskTables;
use super::thread_trace::WaveTables;
use crate::Result;

macro_rules! part {
    ($($name:ident: $table:ty,)+) => {
        /// Cloning a part shares its columns.
        #[derive(Clone, Default)]
        pub struct Part {
            pub header: Header,
            $(pub $name: $table,)+
            pub facts: Facts,
            /// The extensions, which are empty unless the producer has such things.
            pub tasking: TaskTables,
            pub thread_trace: WaveTables,

            /// Add this to a local time to get the run's time.
            pub offset: i64,
            pub meanings: Arc<IdVec<LabelId, Meaning>>,
            /// Its position in the whole run, whichever ranks are selected.
            pub stored_as: PartId,
            /// If a selection has dropped spans: the id that each of the others is stored under.
            pub stored_spans: Option<Column<SpanId, SpanId>>,
            /// Its args are read through this, so that only a command which reads them pays for it.
            pub args_filter: Option<Arc<dyn ArgsFilter>>,
            pub backing: Option<Arc<dyn Backing>>,
        }

        impl Saved for Part {
            fn save(self, sink: &mut impl ColumnSink) -> Result<()> {
                $(self.$name.save(stringify!($name), sink)?;)+
                self.facts.save(sink)?;
                self.tasking.save(sink)?;
                self.thread_trace.save(sink)?;
                if let Some(backing) = self.backing {
                    backing.release();
                }
                Ok(())
            }

        }

        impl Part {
            /// Nothing but its codes is checked yet.
            pub fn load(header: Header, source: &impl ColumnSource) -> Result<Part> {
                Ok(Part {
                    header,
                    $($name: <$table>::load(stringify!($name), source)?,)+
                    facts: Facts::load(source)?,
                    tasking: TaskTables::load(source)?,
                    thread_trace: WaveTables::load(source)?,
                    ..Part::default()
                })
            }
        }
    };
}

part! {
    strings: Strings,
    text: Blob,
    groups: Groups,
    tracks: Tracks,
    labels: Labels,
    spans: Spans,
    waits: Waits,
    edges: Edges,
    instants: Instants,
    counters: Counters,
    samples: Samples,
    arg_blocks: ArgBlocks,
    arg_data: Blob,
}

/// The file that a part's columns are views of.
pub trait Backing: Send + Sync {
    /// Gives back the memory that reading them took. They stay readable.
    fn release(&self);
}

/// Rewrites the records of args as they are read.
pub trait ArgsFilter: Send + Sync {
    /// Appends what is left of a record.
    fn copy(&self, record: &[u8], out: &mut Vec<u8>);
}

/// What the tracks of one thread have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadKey {
    pub group: GroupId,
    pub id: i64,
}

impl Part {
    pub fn string(&self, id: StringId) -> &str {
        std::str::from_utf8(&self.text.bytes[range_of(&self.strings.end, id.index())]).unwrap_or_default()
    }

    #[inline]
    pub fn run_time(&self, local: i64) -> i64 {
        local.saturating_add(self.offset)
    }

    pub fn local_time(&self, run_time: i64) -> i64 {
        run_time.saturating_sub(self.offset)
    }

    /// A span's start and end in run time.
    #[inline]
    pub fn times(&self, span: SpanId) -> [i64; 2] {
        [self.run_time(self.spans.start[span]), self.run_time(self.spans.end[span])]
    }

    #[inline]
    pub fn label_of(&self, span: SpanId) -> Label {
        self.labels.row(self.spans.label[span])
    }

    #[inline]
    pub fn kind_of(&self, span: SpanId) -> Kind {
        self.labels.kind[self.spans.label[span]]
    }

    pub fn name_of(&self, span: SpanId) -> &str {
        self.string(self.labels.name[self.spans.label[span]])
    }

    #[inline]
    pub fn meaning_of(&self, span: SpanId) -> Meaning {
        self.meanings[self.spans.label[span]]
    }

    #[inline]
    pub fn role_of(&self, span: SpanId) -> Role {
        self.meaning_of(span).role
    }

    /// Whether any label has such a role.
    pub fn has_role(&self, test: impl Fn(Role) -> bool) -> bool {
        self.meanings.iter().any(|meaning| test(meaning.role))
    }

    /// Whether the selection leaves a span in outputs.
    #[inline]
    pub fn is_shown(&self, span: SpanId) -> bool {
        self.labels.visibility[self.spans.label[span]] != Visibility::Hidden
    }

    /// Overlays only restate other spans, so no conclusion rests on them.
    pub fn hidden_work_count(&self) -> u64 {
        let is_hidden_work: IdVec<LabelId, bool> =
            self.labels.rows().map(|label| label.is_hidden() && label.kind != Kind::Overlay).collect();
        self.spans.label.iter().filter(|&&label| is_hidden_work[label]).count() as u64
    }

    pub fn process_id(&self, track: TrackId) -> ProcessId {
        self.groups.process[self.tracks.group[track]]
    }

    pub fn process_of(&self, track: TrackId) -> &Process {
        &self.header.processes[self.process_id(track)]
    }

    pub fn rank_of(&self, track: TrackId) -> u32 {
        self.rank_of_group(self.tracks.group[track])
    }

    pub fn rank_of_group(&self, group: GroupId) -> u32 {
        self.header.processes[self.groups.process[group]].rank.unwrap_or_default()
    }

    pub fn rank_of_span(&self, span: SpanId) -> u32 {
        self.rank_of(self.tracks.containing(span))
    }

    pub fn thread_of(&self, track: TrackId) -> ThreadKey {
        ThreadKey { group: self.tracks.group[track], id: self.tracks.id[track] }
    }

    pub fn is_main(&self, thread: ThreadKey) -> bool {
        self.header.processes[self.groups.process[thread.group]].pid == Some(thread.id)
    }

    /// The track's name for people, such as `thread 12 CUDA API`.
    pub fn track_name(&self, track: TrackId) -> String {
        let track = self.tracks.row(track);
        let mut name = match (self.string(track.name), track.kind) {
            ("", TrackKind::Stream) => format!("stream {}", track.id),
            ("", TrackKind::Thread) => format!("thread {}", track.id),
            (name, _) => name.to_owned(),
        };
        let role = self.string(track.role);
        if !name.is_empty() && !role.is_empty() {
            name.push(' ');
        }
        name + role
    }

    /// From the first start of some spans to their last end, in run time.
    pub fn extent_of(&self, spans: impl Iterator<Item = SpanId>) -> Option<Window> {
        spans.map(|span| self.times(span)).map(|[from, to]| Window { from, to }).reduce(Window::joined)
    }

    /// What is left of a span on a stack track between those that it calls.
    pub fn own_stretches(&self, span: SpanId) -> Vec<(i64, i64)> {
        let spans = &self.spans;
        let mut later = IdRange::new(span + 1, self.tracks.spans(self.tracks.containing(span)).end);
        let mut stretches = Vec::new();
        let mut from = spans.start[span];
        while let Some(callee) = later.next().filter(|&callee| spans.start[callee] < spans.end[span]) {
            stretches.push((from, spans.start[callee]));
            from = spans.end[callee];
            later = spans.starting_from(later, from);
        }
        stretches.push((from, spans.end[span]));
        stretches.retain(|(from, to)| from < to);
        stretches
    }

    /// Each call with a piece of device work that it launched.
    pub fn launched_work(&self) -> impl Iterator<Item = (SpanId, SpanId)> {
        let edges = self.edges.kind.iter().zip(self.edges.from.iter().zip(self.edges.to.iter()));
        let launches =
            edges.filter(|&(&kind, _)| kind == EdgeKind::Launch).map(|(_, (&from, &to))| (from, to));
        launches.filter(|&(_, work)| self.kind_of(work).is_device_work())
    }

    /// By piece of device work: the call that launched it.
    pub fn launchers(&self) -> IdVec<SpanId, Maybe<SpanId>> {
        let mut launchers = IdVec::zeroed(self.spans.len());
        for (call, work) in self.launched_work() {
            launchers[work] = call.into();
        }
        launchers
    }

    /// The latest end of a span, or without spans the latest mark or sample, in run time.
    pub fn last_end(&self) -> Option<i64> {
        let marks = || self.instants.time.iter().chain(self.samples.time.iter()).max();
        self.spans.end.iter().max().or_else(marks).map(|&end| self.run_time(end))
    }

    /// Where the run starts for this part, in run time.
    pub fn start_of_work(&self) -> Option<i64> {
        let is_work = |&span: &SpanId| !matches!(self.kind_of(span), Kind::Overlay | Kind::Instance);
        let firsts = self.tracks.ids().filter_map(|track| self.tracks.spans(track).find(is_work));
        firsts.map(|span| self.run_time(self.spans.start[span])).min()
    }

    /// Where the run ends for this part. Overlays, such as a profiler's flush at exit, are no part of that, unless they
    /// are on one of a task runtime's processors.
    pub fn end_of_work(&self) -> Option<i64> {
        let ends = self.tracks.ids().flat_map(|track| {
            let is_processor = self.tracks.kind[track] == TrackKind::Processor;
            self.tracks.spans(track).filter(move |&span| is_processor || self.kind_of(span) != Kind::Overlay)
        });
        ends.map(|span| self.spans.end[span]).max().map(|end| self.run_time(end)).or_else(|| self.last_end())
    }

    /// Call it when times have changed. A recording that began with its first span still does.
    pub fn update_extent(&mut self) {
        let extent = self.first_start().zip(self.last_end());
        let extent = extent.map(|(first, last)| [first, last].map(|time| self.local_time(time)));
        if let (Some([old_first, _]), Some([first, _])) = (self.header.extent, extent)
            && self.header.clock.zero == old_first
        {
            self.header.clock.zero = first;
        }
        self.header.extent = extent;
    }

    /// The earliest time of anything in the part, in run time.
    pub fn first_start(&self) -> Option<i64> {
        let starts = self.tracks.ids().filter_map(|track| self.spans.start[self.tracks.spans(track)].first());
        let first = starts.chain(self.instants.time.iter()).chain(self.samples.time.iter()).min();
        first.map(|&start| self.run_time(start))
    }

    /// How a span is known whatever is selected.
    #[inline]
    pub fn stored(&self, span: SpanId) -> StoredSpan {
        StoredSpan {
            part: self.stored_as,
            span: self.stored_spans.as_ref().map_or(span, |stored| stored[span]),
        }
    }

    /// Gives back the memory that reading its columns took, if they are mapped.
    pub fn release(&self) {
        if let Some(backing) = &self.backing {
            backing.release();
        }
    }

    /// Says that work on a run of `part_count` parts is done with this one for now.
    pub fn set_aside(&self, part_count: usize) {
        /// Of fewer parts, all stay in memory, which saves their page faults.
        const MANY_PARTS: usize = 8;
        if part_count >= MANY_PARTS {
            self.release();
        }
    }
}

/// In run time, if the parts were all cut to one window before they were saved.
pub fn saved_window(parts: &[Part]) -> Option<SavedWindow> {
    let timed = parts.iter().filter(|part| !part.spans.is_empty());
    SavedWindow::common(timed.map(|part| Some(part.header.saved_window.as_ref()?.moved(part.offset))))
}

/// Goes through parts, and sets each aside when the next is asked for.
pub fn one_by_one(parts: &[Part]) -> impl Iterator<Item = &Part> {
    (0..=parts.len()).filter_map(move |index| {
        if let Some(previous) = parts[..index].last() {
            previous.set_aside(parts.len());
        }
        parts.get(index)
    })
}

/// The same, with their ids.
pub fn numbered(parts: &[Part]) -> impl Iterator<Item = (PartId, &Part)> {
    one_by_one(parts).zip(IdRange::below(parts.len())).map(|(part, id)| (id, part))
}

impl Index<PartId> for [Part] {
    type Output = Part;

    #[inline]
    fn index(&self, id: PartId) -> &Part {
        &self[id.index()]
    }
}

/// A span among the parts at hand, as they are selected.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpanRef {
    pub part: PartId,
    pub span: SpanId,
}

impl SpanRef {
    #[inline]
    pub fn new(part: PartId, span: SpanId) -> SpanRef {
        SpanRef { part, span }
    }

    #[inline]
    pub fn in_parts(self, parts: &[Part]) -> (&Part, SpanId) {
        (&parts[self.part], self.span)
    }
}

/// A span of the whole run. Links and answers hold these, so that they serve any selection and need no parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct StoredSpan {
    pub part: PartId,
    pub span: SpanId,
}
