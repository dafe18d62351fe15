//! A part: everything that one parse unit recorded, with its own clock, strings and indices.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::args::ArgBlocks;
use super::strings::{Blob, StringId, Strings, range_of};
use super::table::{ColumnSink, ColumnSource, table};
use super::tasking::{
    Events, IndexLaunches, Launches, Messages, Operations, Slices, SpyLinks, Transfers, Uses,
};
use super::waves::{Awaits, Code, Instructions, SourceFiles, StallReasons, States, ThreadTrace, Waves};
use super::{Kind, Nesting, Note, TrackKind};
use crate::Result;
use crate::units::Unit;

/// Readers refuse times at or past this (the year 2116 as Unix time), so differences never overflow.
pub const TIME_LIMIT: i64 = 1 << 62;

/// What is known of a part without loading its tables.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// The input's file name, without its folder.
    pub source: String,
    /// The format or producer, for display only.
    pub format: String,
    pub unit: Unit,
    pub clock: Clock,
    pub processes: Vec<Process>,
    /// Model names of the GPUs that did work, by device number.
    pub devices: Vec<(u32, String)>,
    /// How many ranks the run had, if the file says.
    pub rank_count: Option<u32>,
    /// The version of the format, if it has one.
    pub version: Option<u32>,
    /// Names that this part knows, each after the placeholder that other parts may use for it.
    pub known_names: Vec<(String, String)>,
    /// The args record that holds the part's `Catalog`, if it has one.
    pub catalog: u32,
    pub has_messages: bool,
    pub thread_trace: Option<ThreadTrace>,
    /// How many records of each kind the file has, for formats that are made of such.
    pub record_counts: BTreeMap<String, u64>,
    pub notes: Vec<Note>,
}

/// How a part's own times relate to those of other parts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The local time at which the recording began.
    pub zero: i64,
    /// Unix nanoseconds at local time 0, if known.
    pub wall: Option<i64>,
    /// The producer has aligned its processes already, so the wall clock must not shift them.
    pub aligned: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub name: String,
    pub pid: Option<i64>,
    pub host: Option<String>,
    /// The recorded rank. Linking numbers the processes that have none.
    pub rank: Option<u32>,
    /// Linking gave the rank.
    #[serde(skip)]
    pub is_numbered: bool,
}

table! {
    /// Tracks that are shown together: a process's threads, or one GPU's streams.
    Groups of Group {
        process: u32,
        name: StringId,
        /// The GPU's number plus one; 0 for the host.
        device: u32,
    }
}

table! {
    /// Ordered by group. Each owns one run of the span table.
    Tracks of Track {
        group: u32,
        /// Empty if the producer gave none.
        name: StringId,
        /// Tells the tracks of one thread or stream apart, such as `CUDA API`.
        role: StringId,
        /// The thread or stream id, shared by its tracks.
        id: i64,
        kind: u8,
        nesting: u8,
        /// The sort of resource, such as `CPU` or `System Memory`, over which utilization is pooled. Tracks that
        /// have one are the same resource wherever their names are equal, in any part.
        class: StringId,
        /// A memory's bytes.
        capacity: u64,
        /// A channel's source; `id` is its destination.
        peer: i64,
        /// The ranks that `id` and `peer` belong to, plus one; 0 for the track's own.
        home: u32,
        peer_home: u32,
        /// One past the track's last span.
        spans_end: u32,
    }
}

table! {
    /// What spans and instants are called. Sharing these keeps the span table narrow.
    Labels of Label {
        name: StringId,
        raw_name: StringId,
        domain: StringId,
        category: StringId,
        kind: u8,
        /// What a selection decided: 0 nothing, or `HIDDEN` or `CHOSEN`.
        visibility: u8,
    }
}

table! {
    /// Ordered by track, then start, then longest first, so a parent precedes its children.
    Spans of Span {
        start: i64,
        end: i64,
        label: u32,
        /// How many rows earlier the parent is; 0 for none.
        parent_distance: u32,
        /// Spans that share a track and a lane nest properly.
        lane: u32,
        flags: u8,
        args: u32,
        /// Args that arrived with the end, and override the others.
        end_args: u32,
        /// The size of a copy or allocation.
        bytes: u64,
    }
}

table! {
    /// Times at which a span was not running, ordered by span and start.
    Waits of Wait {
        span: u32,
        start: i64,
        /// When it could have resumed.
        ready: i64,
        end: i64,
        /// The event that it waited for; 0 if unknown.
        event: u64,
    }
}

table! {
    /// Dependencies between the spans of a part.
    Edges of Edge {
        from: u32,
        to: u32,
        /// The time in `from` that had to be reached.
        leaves: i64,
        /// The time in `to` that was held up.
        arrives: i64,
        kind: u8,
        /// Worked out from timing rather than recorded.
        inferred: u8,
        /// For a flow that the producer named: its label plus one, and its args.
        label: u32,
        args: u32,
    }
}

table! {
    /// Ordered by track and time.
    Instants of Instant {
        time: i64,
        track: u32,
        label: u32,
        args: u32,
        scope: u8,
    }
}

table! {
    /// One series of samples each.
    Counters of Counter {
        group: u32,
        name: StringId,
        /// Tells counters of one name apart.
        id: StringId,
        series: StringId,
        /// Each value is the amount of one dispatch or period, and no level that holds until the next.
        is_amount: u8,
    }
}

table! {
    /// Ordered by counter and time. A value holds until the next.
    Samples of Sample {
        counter: u32,
        time: i64,
        value: f64,
    }
}

macro_rules! part {
    ($($name:ident: $table:ty,)+) => {
        /// Cloning a part shares its columns.
        #[derive(Clone, Default)]
        pub struct Part {
            pub header: Header,
            /// Add this to a local time to get the run's time.
            pub offset: i64,
            pub(crate) backing: Option<std::sync::Arc<dyn super::Backing>>,
            $(pub $name: $table,)+
        }

        impl Part {
            pub(crate) fn save(self, sink: &mut impl ColumnSink) -> Result<()> {
                $(self.$name.save(stringify!($name), sink)?;)+
                Ok(())
            }

            pub(crate) fn load(header: Header, source: &impl ColumnSource) -> Result<Part> {
                let part = Part { header, offset: 0, backing: None, $($name: <$table>::load(stringify!($name), source)?,)+ };
                super::validate::check(&part)?;
                Ok(part)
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
    launches: Launches,
    events: Events,
    operations: Operations,
    index_launches: IndexLaunches,
    slices: Slices,
    uses: Uses,
    transfers: Transfers,
    messages: Messages,
    spy_links: SpyLinks,
    code: Code,
    stall_reasons: StallReasons,
    waves: Waves,
    instructions: Instructions,
    states: States,
    awaits: Awaits,
    source_files: SourceFiles,
    arg_blocks: ArgBlocks,
    arg_data: Blob,
}

impl Part {
    pub fn string(&self, id: StringId) -> &str {
        std::str::from_utf8(&self.text.bytes[range_of(&self.strings.end, id)]).unwrap_or_default()
    }

    pub fn run_time(&self, local: i64) -> i64 {
        local.saturating_add(self.offset)
    }

    pub fn local_time(&self, run_time: i64) -> i64 {
        run_time.saturating_sub(self.offset)
    }

    pub fn kind_of(&self, span: usize) -> Kind {
        Kind::from_code(self.labels.kind[self.spans.label[span] as usize])
    }

    pub fn name_of(&self, span: usize) -> &str {
        self.string(self.labels.name[self.spans.label[span] as usize])
    }

    pub fn process_of(&self, track: usize) -> &Process {
        &self.header.processes[self.groups.process[self.tracks.group[track] as usize] as usize]
    }

    pub fn rank_of(&self, track: usize) -> u32 {
        self.process_of(track).rank.unwrap_or_default()
    }

    pub fn track_kind(&self, track: usize) -> TrackKind {
        TrackKind::from_code(self.tracks.kind[track])
    }

    /// What the tracks of one thread have in common.
    pub fn thread_of(&self, track: usize) -> (u32, i64) {
        (self.tracks.group[track], self.tracks.id[track])
    }

    /// The track's name for people, such as `thread 12 CUDA API`.
    pub fn track_name(&self, track: usize) -> String {
        let track = self.tracks.row(track);
        let mut name = match (self.string(track.name), TrackKind::from_code(track.kind)) {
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

    /// The latest end of a span, or without spans the latest mark or sample, in run time.
    pub fn last_end(&self) -> Option<i64> {
        let marks = || self.instants.time.iter().chain(self.samples.time.iter()).max();
        self.spans.end.iter().max().or_else(marks).map(|&end| self.run_time(end))
    }

    /// The earliest time of anything in the part, in run time.
    pub fn first_start(&self) -> Option<i64> {
        let starts =
            (0..self.tracks.len()).filter_map(|track| self.spans.start[self.tracks.spans(track)].first());
        let first = starts.chain(self.instants.time.iter()).chain(self.samples.time.iter()).min();
        first.map(|&start| self.run_time(start))
    }
}

impl Label {
    /// Still takes time from its parents, but gets no row.
    pub const HIDDEN: u8 = 1;
    /// Gets a row although it is an overlay.
    pub const CHOSEN: u8 = 2;

    pub fn is_hidden(self) -> bool {
        self.visibility == Self::HIDDEN
    }

    pub fn has_row(self) -> bool {
        !self.is_hidden() && (self.kind != Kind::Overlay as u8 || self.visibility == Self::CHOSEN)
    }
}

impl Tracks {
    pub fn spans(&self, track: usize) -> Range<usize> {
        let start = if track == 0 { 0 } else { self.spans_end[track - 1] };
        start as usize..self.spans_end[track] as usize
    }

    pub fn containing(&self, span: usize) -> usize {
        self.spans_end.partition_point(|&end| end as usize <= span)
    }

    pub fn nesting_of(&self, track: usize) -> Nesting {
        Nesting::from_code(self.nesting[track])
    }
}

impl Spans {
    #[inline]
    pub fn parent(&self, span: usize) -> Option<usize> {
        Some(self.parent_distance[span] as usize)
            .filter(|&distance| distance > 0)
            .map(|distance| span - distance)
    }

    /// A span, its parent, and so on.
    #[inline]
    pub fn lineage(&self, span: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(span), |&span| self.parent(span))
    }

    #[inline]
    pub fn duration(&self, span: usize) -> i64 {
        self.end[span] - self.start[span]
    }
}

impl Waits {
    /// The rows that belong to any of `spans`.
    pub fn within(&self, spans: Range<usize>) -> Range<usize> {
        let first_of = |span: usize| self.span.partition_point(|&owner| (owner as usize) < span);
        first_of(spans.start)..first_of(spans.end)
    }
}
