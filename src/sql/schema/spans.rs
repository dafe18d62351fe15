//! The tables of spans, and of what ties them together.

use super::field::{
    Definition, Details, Field, Hint, Key, amount, args, field, integer, key, optional, rank, rows_where,
    text,
};
use super::joined::{JoinedEdge, id_of};
use super::marks::{CATEGORY, DOMAIN, NAME, RANK, TRACK, TRACK_ID};
use super::view::View;
use crate::Result;
use crate::state::tables::Label;
use crate::state::{Flags, IdVec, Kind, LabelId, Maybe, SpanId, SpanRef};

const OF_LABEL: Key = key!(labels, |view, span: SpanId| view.part.spans.label[span]);
const OF_TRACK: Key = key!(tracks, |view, span| view.part.tracks.containing(span));

fn spans_where(view: &View, is_shown: fn(Label) -> bool) -> Result<Vec<u32>> {
    let shown: IdVec<LabelId, bool> = view.part.labels.rows().map(is_shown).collect();
    let labels = &view.part.spans.label;
    rows_where(labels.len(), |span: SpanId| shown[labels[span]])
}

fn has_flag(view: &View, span: SpanId, flag: Flags) -> i64 {
    view.part.spans.flags[span].has(flag).into()
}

#[rustfmt::skip]
const SPAN_FIELDS: &[Field] = &[
    field("id", "unique among spans and overlays", integer!(|view, span: SpanId| view.id(span))).hint(Hint::Id),
    NAME.by(OF_LABEL),
    field("kind", "what it is, such as op, range or kernel",
        text!(|view, label: LabelId| view.part.labels.kind[label].as_str())).by(OF_LABEL),
    field("start_ns", "from the run's zero",
        integer!(|view, span: SpanId| view.part.run_time(view.part.spans.start[span]))).hint(Hint::Start),
    field("end_ns", "from the run's zero",
        integer!(|view, span: SpanId| view.part.run_time(view.part.spans.end[span]))).hint(Hint::End),
    field("duration_ns", "its sum is inclusive time", integer!(|view, span: SpanId| view.part.spans.duration(span))),
    field("exclusive_ns", "without its children and waits", integer!(View::exclusive)),
    RANK.by(OF_TRACK),
    TRACK.by(OF_TRACK),
    TRACK_ID.by(OF_TRACK),
    field("parent_id", "the span around it on its track, or NULL",
        optional!(|view, span: SpanId| Some(view.id(view.part.spans.parent(span)?)))).hint(Hint::Link),
    field("depth", "how many ancestors it has", integer!(|view, span: SpanId| view.depth(span).into())),
    DOMAIN.by(OF_LABEL),
    CATEGORY.by(OF_LABEL),
    field("raw_name", "the name as recorded",
        text!(|view, label: LabelId| view.part.string(view.part.labels.raw_name[label]))).by(OF_LABEL),
    field("bytes", "the size of a copy or an instance, or 0", integer!(|view, span: SpanId| amount(view.part.spans.bytes[span]))),
    field("is_unclosed", "1 if its end was not recorded", integer!(|view, span: SpanId| has_flag(view, span, Flags::UNCLOSED))),
    field("is_overlapping", "1 if it outlives a span that it starts in",
        integer!(|view, span: SpanId| has_flag(view, span, Flags::OVERLAPPING))),
    field("args", "its details, as a JSON object", args!(|view, span: SpanId| {
        Details { records: view.part.spans.records(span), span: Some(span) }
    })),
];

pub const SPANS: Definition = Definition {
    name: "spans",
    about: "a span that summarize counts",
    usual_rows: 1e6,
    rows: |view| spans_where(view, Label::has_row),
    fields: SPAN_FIELDS,
};

pub const OVERLAYS: Definition = Definition {
    name: "overlays",
    about: "a span that is no work, and that summarize leaves out",
    usual_rows: 1e4,
    rows: |view| spans_where(view, |label| label.kind == Kind::Overlay && !label.is_hidden()),
    fields: SPAN_FIELDS,
};

pub const EDGES: Definition = Definition {
    name: "edges",
    about: "a dependency between two spans; between ranks, its kind may also be message or collective",
    usual_rows: 1e5,
    rows: |view| {
        view.join_edges()?;
        let part = &view.part;
        let own = &part.edges;
        let joined: usize = view.joined_edges().iter().map(|edges| edges.len()).sum();
        rows_where(own.len() + joined, |row: usize| {
            row >= own.len() || (part.is_shown(own.from[row]) && part.is_shown(own.to[row]))
        })
    },
    fields: EDGE_FIELDS,
};

#[rustfmt::skip]
const EDGE_FIELDS: &[Field] = &[
    field("from_id", "the span that came first, perhaps on another rank", integer!(|view, row| {
        let JoinedEdge { from_part, edge } = view.edge(row);
        id_of(from_part, edge.from.index())
    })).hint(Hint::Reference),
    field("to_id", "the span that depended on it",
        integer!(|view, row| view.id(view.edge(row).edge.to))).hint(Hint::Link),
    field("kind", "launch, sync, event, handover or flow",
        text!(|view, row| view.edge(row).edge.kind.as_str())),
    field("name", "a flow's name, or empty", text!(|view, row| {
        let label = view.edge(row).edge.label.get();
        label.map_or("", |label| view.part.string(view.part.labels.name[label]))
    })),
    field("from_ns", "the time that the first had to reach", integer!(|view, row| view.edge(row).edge.leaves)),
    field("to_ns", "the time at which the second could go on", integer!(|view, row| view.edge(row).edge.arrives)),
    field("is_inferred", "1 if worked out from timing, not recorded", integer!(|view, row| view.edge(row).edge.inferred.into())),
    rank!(|view, row| view.part.rank_of_span(view.edge(row).edge.to).into()),
    field("args", "a flow's details, as a JSON object",
        args!(|view, row| Details { records: [view.edge(row).edge.args, Maybe::NONE], span: None })),
];

pub const WAITS: Definition = Definition {
    name: "waits",
    about: "a stretch in which a span was blocked",
    usual_rows: 1e5,
    rows: |view| {
        view.join_tasks()?;
        rows_where(view.part.waits.len(), |wait: usize| view.part.is_shown(view.part.waits.span[wait]))
    },
    fields: WAIT_FIELDS,
};

#[rustfmt::skip]
const WAIT_FIELDS: &[Field] = &[
    field("span_id", "the span that waited", integer!(|view, wait: usize| view.id(view.part.waits.span[wait]))).hint(Hint::Link),
    Field { about: "that span's name", ..NAME }
        .by(key!(labels, |view, wait: usize| view.part.spans.label[view.part.waits.span[wait]])),
    field("start_ns", "when it blocked", integer!(|view, wait: usize| view.part.run_time(view.part.waits.start[wait]))).hint(Hint::Start),
    field("ready_ns", "when it could have resumed", integer!(|view, wait: usize| view.part.run_time(view.part.waits.ready[wait]))),
    field("end_ns", "when it did", integer!(|view, wait: usize| view.part.run_time(view.part.waits.end[wait]))).hint(Hint::End),
    field("duration_ns", "from start to end", integer!(|view, wait: usize| view.part.waits.end[wait] - view.part.waits.start[wait])),
    field("awaited_id", "the span that it waited for, or NULL",
        optional!(|view, wait: usize| view.tasks()?.awaited.get(wait)?.map(|awaited: SpanRef| id_of(awaited.part, awaited.span.index())))).hint(Hint::Reference),
    rank!(|view, wait: usize| view.part.rank_of_span(view.part.waits.span[wait]).into()),
    field("backtrace", "the stack of the code that waited, if it is recorded", text!(|view, wait: usize| view.part.string(view.part.waits.backtrace[wait]))),
];
