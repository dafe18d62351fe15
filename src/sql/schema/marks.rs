//! The tables of tracks, instants and counters, and the columns that every labelled row on a track has.

use super::field::{
    Definition, Details, Field, Hint, Key, args, field, integer, key, optional, rank, real, rows_where, text,
};
use super::view::View;
use crate::state::tables::Group;
use crate::state::{CounterId, LabelId, Maybe, TrackId};

// These take a label.
pub const NAME: Field = field(
    "name",
    "folded, as in the CSV of summarize",
    text!(|view, label: LabelId| view.part.string(view.part.labels.name[label])),
);
pub const DOMAIN: Field = field(
    "domain",
    "the NVTX domain, Legion variant or mapper, or empty",
    text!(|view, label: LabelId| view.part.string(view.part.labels.domain[label])),
);
pub const CATEGORY: Field = field(
    "category",
    "the profiler's own",
    text!(|view, label: LabelId| view.part.string(view.part.labels.category[label])),
);

// These take a track.
pub const RANK: Field = rank!(|view, track: TrackId| view.part.rank_of(track).into());
pub const TRACK: Field = field("track", "its track's name", text!(View::track_name));
pub const TRACK_ID: Field =
    field("track_id", "its track", integer!(|view, track: TrackId| view.id(track))).hint(Hint::Link);

fn group_of_track(view: &View, track: TrackId) -> Group {
    view.part.groups.row(view.part.tracks.group[track])
}

fn group_of_counter(view: &View, counter: CounterId) -> Group {
    view.part.groups.row(view.part.counters.group[counter])
}

pub const TRACKS: Definition = Definition {
    name: "tracks",
    about: "a thread, stream, processor or other row of a timeline",
    usual_rows: 1e2,
    rows: |view| rows_where(view.part.tracks.len(), |_: usize| true),
    fields: TRACK_FIELDS,
};

#[rustfmt::skip]
const TRACK_FIELDS: &[Field] = &[
    field("id", "unique among tracks", integer!(|view, track: TrackId| view.id(track))).hint(Hint::Id),
    field("name", "not always unique, even on one rank", text!(View::track_name)),
    field("kind", "thread, stream, async, overlay, processor, channel, memory or slot",
        text!(|view, track: TrackId| view.part.tracks.kind[track].as_str())),
    RANK,
    field("group_name", "the process, GPU or engine under which it is drawn",
        text!(|view, track: TrackId| view.part.string(group_of_track(view, track).name))),
    field("device", "its GPU's number, or NULL",
        optional!(|view, track: TrackId| group_of_track(view, track).device.get().map(i64::from))),
    field("tid", "the thread's or stream's id, which its tracks share", integer!(|view, track: TrackId| view.part.tracks.id[track])),
    field("pid", "the process's id, or NULL", optional!(|view, track: TrackId| view.part.process_of(track).pid)),
    field("host", "the machine's name, or empty",
        text!(|view, track: TrackId| view.part.process_of(track).host.as_deref().unwrap_or_default())),
    field("nesting", "stack, or concurrent if its spans may overlap freely",
        text!(|view, track: TrackId| view.part.tracks.nesting[track].as_str())),
];

pub const INSTANTS: Definition = Definition {
    name: "instants",
    about: "a mark without duration",
    usual_rows: 1e4,
    rows: |view| {
        let instants = &view.part.instants;
        let labels = &view.part.labels;
        rows_where(instants.len(), |row: usize| !labels.row(instants.label[row]).is_hidden())
    },
    fields: INSTANT_FIELDS,
};

const OF_LABEL: Key = key!(labels, |view, row: usize| view.part.instants.label[row]);
const OF_TRACK: Key = key!(tracks, |view, row: usize| view.part.instants.track[row]);

#[rustfmt::skip]
const INSTANT_FIELDS: &[Field] = &[
    NAME.by(OF_LABEL),
    field("time_ns", "from the run's zero", integer!(|view, row: usize| view.part.run_time(view.part.instants.time[row]))).hint(Hint::Start),
    RANK.by(OF_TRACK),
    TRACK.by(OF_TRACK),
    TRACK_ID.by(OF_TRACK),
    DOMAIN.by(OF_LABEL),
    CATEGORY.by(OF_LABEL),
    field("args", "its details, as a JSON object",
        args!(|view, row: usize| Details { records: [view.part.instants.args[row], Maybe::NONE], span: None })),
];

pub const COUNTERS: Definition = Definition {
    name: "counters",
    about: "a sample of a counter",
    usual_rows: 1e5,
    rows: |view| rows_where(view.part.samples.len(), |_: usize| true),
    fields: COUNTER_FIELDS,
};

const OF_COUNTER: Key = key!(counters, |view, row: usize| view.part.samples.counter[row]);

#[rustfmt::skip]
const COUNTER_FIELDS: &[Field] = &[
    field("name", "the counter's name", text!(|view, counter: CounterId| view.part.string(view.part.counters.name[counter]))).by(OF_COUNTER),
    field("series", "which of its values this is",
        text!(|view, counter: CounterId| view.part.string(view.part.counters.series[counter]))).by(OF_COUNTER),
    field("time_ns", "from the run's zero", integer!(|view, row: usize| view.part.run_time(view.part.samples.time[row]))).hint(Hint::Start),
    field("value", "a level, which holds until the next sample", real!(|view, row: usize| view.part.samples.value[row])),
    field("is_amount", "1 if the value is no level, but the amount of one dispatch or period",
        integer!(|view, counter: CounterId| view.part.counters.is_amount[counter].into())).by(OF_COUNTER),
    rank!(|view, counter: CounterId| view.rank_of_process(group_of_counter(view, counter).process)).by(OF_COUNTER),
    field("group_name", "the process, GPU or engine that it belongs to",
        text!(|view, counter: CounterId| view.part.string(group_of_counter(view, counter).name))).by(OF_COUNTER),
    field("instance", "tells counters of one name apart, or empty",
        text!(|view, counter: CounterId| view.part.string(view.part.counters.id[counter]))).by(OF_COUNTER),
];
