//! The tables of spans, and of what ties them together.

use super::field::Get::{Args, Integer, Optional, Text};
use super::field::{Key, amount, field, rank, rows_where};
use super::marks::{CATEGORY, DOMAIN, NAME, RANK, TRACK, TRACK_ID};
use super::{Definition, Details, Field, Role, View, id_of};
use crate::Result;
use crate::state::args::NO_ARGS;
use crate::state::part::{Edge, Label};
use crate::state::{EdgeKind, Kind, Part, flag};

const OF_LABEL: Key =
    Key { count: |view| view.part.labels.len(), of_row: |view, span| view.part.spans.label[span] as usize };
const OF_TRACK: Key =
    Key { count: |view| view.part.tracks.len(), of_row: |view, span| view.part.tracks.containing(span) };

/// Whether a span is in `spans` or in `overlays`.
pub fn is_visible(part: &Part, span: u32) -> bool {
    part.labels.visibility[part.spans.label[span as usize] as usize] != Label::HIDDEN
}

fn spans_where(view: &View, is_shown: fn(Label) -> bool) -> Result<Vec<u32>> {
    let (shown, labels): (Vec<bool>, &[u32]) =
        (view.part.labels.rows().map(is_shown).collect(), &view.part.spans.label);
    rows_where(labels.len(), |span| shown[labels[span] as usize])
}

fn has_flag(view: &View, span: usize, flag: u8) -> i64 {
    (view.part.spans.flags[span] & flag != 0).into()
}

#[rustfmt::skip]
const SPAN_FIELDS: &[Field] = &[
    field("id", "unique among spans and overlays", Integer(View::id)).role(Role::Id),
    NAME.by(OF_LABEL),
    field("kind", "what it is, such as op, range or kernel",
        Text(|view, label| Kind::from_code(view.part.labels.kind[label]).as_str())).by(OF_LABEL),
    field("start_ns", "from the run's zero",
        Integer(|view, span| view.part.run_time(view.part.spans.start[span]))).role(Role::Start),
    field("end_ns", "from the run's zero",
        Integer(|view, span| view.part.run_time(view.part.spans.end[span]))).role(Role::End),
    field("duration_ns", "its sum is inclusive time", Integer(|view, span| view.part.spans.duration(span))),
    field("exclusive_ns", "without its children and waits", Integer(View::exclusive)),
    RANK.by(OF_TRACK),
    TRACK.by(OF_TRACK),
    TRACK_ID.by(OF_TRACK),
    field("parent_id", "the span around it on its track, or NULL",
        Optional(|view, span| Some(view.id(view.part.spans.parent(span)?)))).role(Role::Link),
    field("depth", "how many ancestors it has", Integer(|view, span| view.depth(span).into())),
    DOMAIN.by(OF_LABEL),
    CATEGORY.by(OF_LABEL),
    field("raw_name", "the name as recorded",
        Text(|view, label| view.part.string(view.part.labels.raw_name[label]))).by(OF_LABEL),
    field("bytes", "the size of a copy or an instance, or 0", Integer(|view, span| amount(view.part.spans.bytes[span]))),
    field("is_unclosed", "1 if its end was not recorded", Integer(|view, span| has_flag(view, span, flag::UNCLOSED))),
    field("is_overlapping", "1 if it outlives a span that it starts in",
        Integer(|view, span| has_flag(view, span, flag::OVERLAPPING))),
    field("args", "its details, as a JSON object", Args(|view, span| {
        Details { records: [view.part.spans.args[span], view.part.spans.end_args[span]], span: Some(span) }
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
    rows: |view| spans_where(view, |label| label.kind == Kind::Overlay as u8 && !label.is_hidden()),
    fields: SPAN_FIELDS,
};

/// An edge and the part that it comes from. The part's own are numbered first.
fn edge(view: &View, row: usize) -> (usize, Edge) {
    match row.checked_sub(view.part.edges.len()) {
        None => (view.number, view.part.edges.row(row)),
        Some(joined) => view.tasks().edges[joined],
    }
}

pub const EDGES: Definition = Definition {
    name: "edges",
    about: "a dependency between two spans",
    usual_rows: 1e5,
    rows: |view| {
        view.join_tasks()?;
        let part = &view.part;
        let own = &view.part.edges;
        rows_where(own.len() + view.tasks().edges.len(), |row| {
            row >= own.len() || (is_visible(part, own.from[row]) && is_visible(part, own.to[row]))
        })
    },
    fields: EDGE_FIELDS,
};

#[rustfmt::skip]
const EDGE_FIELDS: &[Field] = &[
    field("from_id", "the span that came first, perhaps on another rank", Integer(|view, row| {
        let (part, edge) = edge(view, row);
        id_of(part, edge.from as usize)
    })).role(Role::Reference),
    field("to_id", "the span that depended on it",
        Integer(|view, row| view.id(edge(view, row).1.to as usize))).role(Role::Link),
    field("kind", "launch, sync, event, handover or flow",
        Text(|view, row| EdgeKind::from_code(edge(view, row).1.kind).as_str())),
    field("name", "a flow's name, or empty", Text(|view, row| {
        let label = edge(view, row).1.label.checked_sub(1);
        label.map_or("", |label| view.part.string(view.part.labels.name[label as usize]))
    })),
    field("from_ns", "the time that the first had to reach", Integer(|view, row| view.part.run_time(edge(view, row).1.leaves))),
    field("to_ns", "the time at which the second could go on", Integer(|view, row| view.part.run_time(edge(view, row).1.arrives))),
    field("is_inferred", "1 if worked out from timing, not recorded", Integer(|view, row| edge(view, row).1.inferred.into())),
    rank(|view, row| view.rank_of_span(edge(view, row).1.to)),
    field("args", "a flow's details, as a JSON object",
        Args(|view, row| Details { records: [edge(view, row).1.args, NO_ARGS], span: None })),
];

pub const WAITS: Definition = Definition {
    name: "waits",
    about: "a stretch in which a span was blocked",
    usual_rows: 1e5,
    rows: |view| {
        view.join_tasks()?;
        rows_where(view.part.waits.len(), |wait| is_visible(&view.part, view.part.waits.span[wait]))
    },
    fields: WAIT_FIELDS,
};

#[rustfmt::skip]
const WAIT_FIELDS: &[Field] = &[
    field("span_id", "the span that waited", Integer(|view, wait| view.id(view.part.waits.span[wait] as usize))).role(Role::Link),
    Field { about: "that span's name", ..NAME }
        .by(Key { of_row: |view, wait| view.part.spans.label[view.part.waits.span[wait] as usize] as usize, ..OF_LABEL }),
    field("start_ns", "when it blocked", Integer(|view, wait| view.part.run_time(view.part.waits.start[wait]))).role(Role::Start),
    field("ready_ns", "when it could have resumed", Integer(|view, wait| view.part.run_time(view.part.waits.ready[wait]))),
    field("end_ns", "when it did", Integer(|view, wait| view.part.run_time(view.part.waits.end[wait]))).role(Role::End),
    field("duration_ns", "from start to end", Integer(|view, wait| view.part.waits.end[wait] - view.part.waits.start[wait])),
    field("awaited_id", "the span that it waited for, or NULL",
        Optional(|view, wait| *view.tasks().awaited.get(wait)?)).role(Role::Reference),
    rank(|view, wait| view.rank_of_span(view.part.waits.span[wait])),
];
