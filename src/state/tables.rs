//! The tables that every format fills.

use super::columnar::table;
use super::ids::{ArgsId, CounterId, GroupId, IdRange, LabelId, ProcessId, SpanId, StringId, TrackId};
use super::kinds::{EdgeKind, Flags, Kind, Nesting, Scope, TrackKind, Traffic, Visibility};
use super::maybe::Maybe;

/// Readers refuse times at or past this (the year 2116 as Unix time), so differences never overflow.
pub const TIME_LIMIT: i64 = 1 << 62;

table! {
    /// Tracks that are shown together: a process's threads, or one GPU's streams.
    Groups[GroupId] of Group {
        process: ProcessId,
        name: StringId,
        /// The GPU's number; none for the host.
        device: Maybe<u32>,
    }
}

table! {
    /// Ordered by group. Each owns one run of the span table.
    Tracks[TrackId] of Track {
        group: GroupId,
        /// Empty if the producer gave none.
        name: StringId,
        /// Tells the tracks of one thread or stream apart, such as `CUDA API`.
        role: StringId,
        /// The thread or stream id, shared by its tracks.
        id: i64,
        kind: TrackKind,
        nesting: Nesting,
        /// The sort of resource, such as `CPU` or `System Memory`, over which utilization is pooled. Tracks that
        /// have one are the same resource wherever their names are equal, in any part.
        class: StringId,
        /// A memory's bytes.
        capacity: u64,
        /// A channel's source; `id` is its destination.
        peer: i64,
        /// The ranks that `id` and `peer` belong to; none for the track's own.
        home: Maybe<u32>,
        peer_home: Maybe<u32>,
        traffic: Traffic,
        /// One past the track's last span.
        spans_end: SpanId,
    }
}

table! {
    /// What spans and instants are called. Sharing these keeps the span table narrow.
    Labels[LabelId] of Label {
        name: StringId,
        raw_name: StringId,
        domain: StringId,
        category: StringId,
        kind: Kind,
        visibility: Visibility,
        /// For work that a compiler made: the operation that it carries out, and the program that has that.
        operator: StringId,
        program: StringId,
    }
}

table! {
    /// Ordered by track, then start, then longest first, so a parent precedes its children.
    Spans[SpanId] of Span {
        start: i64,
        end: i64,
        label: LabelId,
        /// How many rows earlier the parent is. A span without one has the distance to itself.
        parent_distance: u32,
        /// Spans that share a track and a lane nest properly.
        lane: u32,
        flags: Flags,
        args: Maybe<ArgsId>,
        /// Args that arrived with the end, and override the others.
        end_args: Maybe<ArgsId>,
        /// The size of a copy or allocation.
        bytes: u64,
    }
}

table! {
    /// Times at which a span was not running, ordered by span and start.
    Waits[usize] of Wait {
        span: SpanId,
        start: i64,
        /// When it could have resumed.
        ready: i64,
        end: i64,
        /// The event that it waited for.
        event: Maybe<EventKey>,
        /// The stack of the code that waited, as the runtime printed it.
        backtrace: StringId,
    }
}

table! {
    /// Dependencies between the spans of a part.
    Edges[usize] of Edge {
        from: SpanId,
        to: SpanId,
        /// The time in `from` that had to be reached.
        leaves: i64,
        /// The time in `to` that was held up.
        arrives: i64,
        kind: EdgeKind,
        /// Worked out from timing rather than recorded.
        inferred: bool,
        /// Linking made it from the part's other tables, and a later revision of linking may replace it.
        is_linked: bool,
        /// For a flow that the producer named.
        label: Maybe<LabelId>,
        args: Maybe<ArgsId>,
    }
}

table! {
    /// Ordered by track and time.
    Instants[usize] of Instant {
        time: i64,
        track: TrackId,
        label: LabelId,
        args: Maybe<ArgsId>,
        scope: Scope,
    }
}

table! {
    /// One series of samples each.
    Counters[CounterId] of Counter {
        group: GroupId,
        name: StringId,
        /// Tells counters of one name apart.
        id: StringId,
        series: StringId,
        /// Each value is the amount of one dispatch or period, and no level that holds until the next.
        is_amount: bool,
    }
}

table! {
    /// Ordered by counter and time. A value holds until the next.
    Samples[usize] of Sample {
        counter: CounterId,
        time: i64,
        value: f64,
    }
}

table! {
    /// One zstd frame each, holding records that are prefixed by a 32-bit length.
    ArgBlocks[usize] of ArgBlock {
        /// Where the frame ends in the part's `arg_data`.
        end: u64,
        /// One past its last record.
        last: ArgsId,
    }
}

/// A runtime's own id of an event, which holds across parts. Spans and instances go by the event of their end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventKey(pub u64);

impl super::maybe::Nullable for EventKey {
    type Stored = u64;
    const NONE: u64 = 0;

    #[inline(always)]
    fn store(self) -> u64 {
        self.0
    }

    #[inline(always)]
    fn restore(stored: u64) -> Self {
        EventKey(stored)
    }
}

impl EventKey {
    /// A runtime writes 0 where there is no event.
    #[inline(always)]
    pub fn of(recorded: u64) -> Maybe<EventKey> {
        EventKey(recorded).into()
    }
}

impl Label {
    pub fn is_hidden(self) -> bool {
        self.visibility == Visibility::Hidden
    }

    pub fn has_row(self) -> bool {
        !self.is_hidden() && (self.kind != Kind::Overlay || self.visibility == Visibility::Chosen)
    }
}

impl Tracks {
    #[inline]
    pub fn spans(&self, track: TrackId) -> IdRange<SpanId> {
        IdRange::run_of(&self.spans_end, track.index())
    }

    #[inline]
    pub fn containing(&self, span: SpanId) -> TrackId {
        TrackId::new(self.spans_end.partition_point(|&end| end <= span))
    }

    pub fn of_kind(&self, kind: TrackKind) -> impl Iterator<Item = TrackId> {
        self.ids().filter(move |&track| self.kind[track] == kind)
    }

    /// Whether a track is a processor, channel or memory whose use is pooled with that of its class.
    pub fn is_resource(&self, track: TrackId) -> bool {
        self.class[track] != StringId::EMPTY
    }
}

impl Spans {
    #[inline]
    pub fn parent(&self, span: SpanId) -> Option<SpanId> {
        match self.parent_distance[span] {
            0 => None,
            distance => Some(span - distance as usize),
        }
    }

    /// A span, its parent, and so on.
    #[inline]
    pub fn lineage(&self, span: SpanId) -> impl Iterator<Item = SpanId> {
        std::iter::successors(Some(span), |&span| self.parent(span))
    }

    #[inline]
    pub fn duration(&self, span: SpanId) -> i64 {
        self.end[span] - self.start[span]
    }

    /// The spans of one track that had started at `time`, that instant included.
    #[inline]
    pub fn started_by(&self, track: IdRange<SpanId>, time: i64) -> IdRange<SpanId> {
        let count = self.start[track.clone()].partition_point(|&start| start <= time);
        IdRange::new(track.start, track.start + count)
    }

    /// The spans of one track that start at `time` or later.
    #[inline]
    pub fn starting_from(&self, track: IdRange<SpanId>, time: i64) -> IdRange<SpanId> {
        let earlier = self.start[track.clone()].partition_point(|&start| start < time);
        IdRange::new(track.start + earlier, track.end)
    }

    /// A span's records of args, of which the second overrides the first.
    #[inline]
    pub fn records(&self, span: SpanId) -> [Maybe<ArgsId>; 2] {
        [self.args[span], self.end_args[span]]
    }
}

impl Waits {
    /// The waits of any of `spans`.
    #[inline]
    pub fn within(&self, spans: IdRange<SpanId>) -> impl Iterator<Item = Wait> {
        let first_of = |span: SpanId| self.span.partition_point(|&owner| owner < span);
        (first_of(spans.start)..first_of(spans.end)).map(|wait| self.row(wait))
    }

    #[inline]
    pub fn of(&self, span: SpanId) -> impl Iterator<Item = Wait> {
        self.within(IdRange::only(span))
    }
}
