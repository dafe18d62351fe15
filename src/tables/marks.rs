//! The tables of tracks, instants and counters, and the columns that every labelled row on a track has.

use super::field::Get::{Args, Integer, Optional, Real, Text};
use super::field::{Key, field, rank, rows_where};
use super::{Definition, Details, Field, Role, View};
use crate::state::args::NO_ARGS;
use crate::state::part::{Group, Label};

// These take a label.
pub const NAME: Field = field(
    "name",
    "folded, as in the CSV of summarize",
    Text(|view, label| view.part.string(view.part.labels.name[label])),
);
pub const DOMAIN: Field = field(
    "domain",
    "the NVTX domain, Legion variant or mapper, or empty",
    Text(|view, label| view.part.string(view.part.labels.domain[label])),
);
pub const CATEGORY: Field = field(
    "category",
    "the profiler's own",
    Text(|view, label| view.part.string(view.part.labels.category[label])),
);

// These take a track.
pub const RANK: Field = rank(|view, track| view.part.rank_of(track).into());
pub const TRACK: Field = field("track", "its track's name", Text(View::track_name));
pub const TRACK_ID: Field = field("track_id", "its track", Integer(View::id)).role(Role::Link);

fn group_of_track(view: &View, track: usize) -> Group {
    view.part.groups.row(view.part.tracks.group[track] as usize)
}

fn group_of_counter(view: &View, counter: usize) -> Group {
    view.part.groups.row(view.part.counters.group[counter] as usize)
}

pub const TRACKS: Definition = Definition {
    name: "tracks",
    about: "a thread, stream, processor or other row of a timeline",
    usual_rows: 1e2,
    rows: |view| rows_where(view.part.tracks.len(), |_| true),
    fields: TRACK_FIELDS,
};

#[rustfmt::skip]
const TRACK_FIELDS: &[Field] = &[
    field("id", "unique among tracks", Integer(View::id)).role(Role::Id),
    field("name", "not always unique, even on one rank", Text(View::track_name)),
    field("kind", "thread, stream, async, overlay, processor, channel, memory or slot",
        Text(|view, track| view.part.track_kind(track).as_str())),
    RANK,
    field("group_name", "the process, GPU or engine under which it is drawn",
        Text(|view, track| view.part.string(group_of_track(view, track).name))),
    field("device", "its GPU's number, or NULL",
        Optional(|view, track| group_of_track(view, track).device.checked_sub(1).map(i64::from))),
    field("tid", "the thread's or stream's id, which its tracks share", Integer(|view, track| view.part.tracks.id[track])),
    field("pid", "the process's id, or NULL", Optional(|view, track| view.part.process_of(track).pid)),
    field("host", "the machine's name, or empty",
        Text(|view, track| view.part.process_of(track).host.as_deref().unwrap_or_default())),
    field("nesting", "stack, or concurrent if its spans may overlap freely",
        Text(|view, track| view.part.tracks.nesting_of(track).as_str())),
];

pub const INSTANTS: Definition = Definition {
    name: "instants",
    about: "a mark without duration",
    usual_rows: 1e4,
    rows: |view| {
        let instants = &view.part.instants;
        let labels = &view.part.labels;
        rows_where(instants.len(), |row| labels.visibility[instants.label[row] as usize] != Label::HIDDEN)
    },
    fields: INSTANT_FIELDS,
};

const OF_LABEL: Key =
    Key { count: |view| view.part.labels.len(), of_row: |view, row| view.part.instants.label[row] as usize };
const OF_TRACK: Key =
    Key { count: |view| view.part.tracks.len(), of_row: |view, row| view.part.instants.track[row] as usize };

#[rustfmt::skip]
const INSTANT_FIELDS: &[Field] = &[
    NAME.by(OF_LABEL),
    field("time_ns", "from the run's zero", Integer(|view, row| view.part.run_time(view.part.instants.time[row]))).role(Role::Start),
    RANK.by(OF_TRACK),
    TRACK.by(OF_TRACK),
    TRACK_ID.by(OF_TRACK),
    DOMAIN.by(OF_LABEL),
    CATEGORY.by(OF_LABEL),
    field("args", "its details, as a JSON object",
        Args(|view, row| Details { records: [view.part.instants.args[row], NO_ARGS], span: None })),
];

pub const COUNTERS: Definition = Definition {
    name: "counters",
    about: "a sample of a counter",
    usual_rows: 1e5,
    rows: |view| rows_where(view.part.samples.len(), |_| true),
    fields: COUNTER_FIELDS,
};

const OF_COUNTER: Key = Key {
    count: |view| view.part.counters.len(),
    of_row: |view, row| view.part.samples.counter[row] as usize,
};

#[rustfmt::skip]
const COUNTER_FIELDS: &[Field] = &[
    field("name", "the counter's name", Text(|view, counter| view.part.string(view.part.counters.name[counter]))).by(OF_COUNTER),
    field("series", "which of its values this is",
        Text(|view, counter| view.part.string(view.part.counters.series[counter]))).by(OF_COUNTER),
    field("time_ns", "from the run's zero", Integer(|view, row| view.part.run_time(view.part.samples.time[row]))).role(Role::Start),
    field("value", "a level, which holds until the next sample", Real(|view, row| view.part.samples.value[row])),
    field("is_amount", "1 if the value is no level, but the amount of one dispatch or period",
        Integer(|view, counter| view.part.counters.is_amount[counter].into())).by(OF_COUNTER),
    rank(|view, counter| view.rank_of_process(group_of_counter(view, counter).process)).by(OF_COUNTER),
    field("group_name", "the process, GPU or engine that it belongs to",
        Text(|view, counter| view.part.string(group_of_counter(view, counter).name))).by(OF_COUNTER),
    field("instance", "tells counters of one name apart, or empty",
        Text(|view, counter| view.part.string(view.part.counters.id[counter]))).by(OF_COUNTER),
];
