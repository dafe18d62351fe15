//! Gives each span and each instant a number, a name and a row of the timeline. Instants come after all spans in both.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::meaning::title;
use crate::state::tables::Label;
use crate::state::{
    IdVec, Kind, LabelId, Locator, Meaning, Nesting, Part, PartId, SpanId, SpanRef, StoredSpan, TrackId,
    numbered, one_by_one,
};

/// Spans that lie deeper share a track's last row.
const MOST_ROWS: usize = 48;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Name {
    name: String,
    domain: String,
    kind: Kind,
    /// As people are shown it, if that is not the name.
    #[serde(skip_serializing_if = "Option::is_none")]
    title: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_hidden: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_waiting: bool,
}

#[derive(Serialize)]
pub struct Group {
    name: String,
    rank: u32,
    tracks: Vec<Track>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Track {
    name: String,
    first_row: u32,
    row_count: u32,
    is_stack: bool,
    /// Its one row has the instants of the track before it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_of_instants: bool,
    #[serde(skip)]
    id: TrackId,
}

#[derive(Default)]
pub struct Arrangement {
    pub names: Vec<Name>,
    pub groups: Vec<Group>,
    pub row_count: u32,
    pub span_count: u32,
    pub parts: IdVec<PartId, PartArrangement>,
}

pub struct PartArrangement {
    pub first_span: u32,
    /// Positions in the run's `names`.
    pub names: IdVec<LabelId, u32>,
    pub rows: IdVec<SpanId, u32>,
    pub first_instant: u32,
    pub rows_of_instants: FxHashMap<TrackId, u32>,
    first_group: usize,
}

/// The numbers of the spans that answers name, without the work of arranging them.
pub struct Numbers {
    locator: Locator,
    firsts: IdVec<PartId, u32>,
}

impl Numbers {
    pub fn of(parts: &[Part]) -> Numbers {
        let firsts =
            parts.iter().scan(0, |next, part| Some(std::mem::replace(next, *next + part.spans.len() as u32)));
        Numbers { locator: Locator::of(parts), firsts: firsts.collect() }
    }

    /// `None` if it is not selected.
    pub fn of_stored(&self, span: StoredSpan) -> Option<u32> {
        self.locator.find(span).map(|span| self.firsts[span.part] + span.span.number())
    }
}

impl Arrangement {
    pub fn of(parts: &[Part]) -> Arrangement {
        let mut arrangement = Arrangement::default();
        let mut numbers = FxHashMap::default();
        for part in one_by_one(parts) {
            let number = |(label, meaning): (Label, &Meaning)| {
                let name = part.string(label.name);
                let domain = part.string(label.domain);
                let kind = label.kind;
                *numbers.entry((name, domain, kind)).or_insert_with(|| {
                    let title = Some(title(name, if kind == Kind::Range { domain } else { "" }, Some(kind)))
                        .filter(|title| title != name);
                    arrangement.names.push(Name {
                        name: name.into(),
                        domain: domain.into(),
                        kind,
                        title,
                        is_hidden: label.is_hidden(),
                        is_waiting: meaning.role.is_waiting(),
                    });
                    arrangement.names.len() as u32 - 1
                })
            };
            let names = part.labels.rows().zip(&*part.meanings).map(number).collect();
            let first_group = arrangement.groups.len();
            let rows = arrangement.add_tracks(part);
            let (first_span, rows_of_instants) = (arrangement.span_count, FxHashMap::default());
            let own =
                PartArrangement { first_span, names, rows, first_instant: 0, rows_of_instants, first_group };
            arrangement.parts.push(own);
            arrangement.span_count += part.spans.len() as u32;
        }
        let mut next = arrangement.span_count;
        for (id, part) in numbered(parts) {
            arrangement.parts[id].first_instant = next;
            next += part.instants.len() as u32;
            arrangement.add_instants(id, part);
        }
        arrangement
    }

    pub fn number(&self, span: SpanRef) -> u32 {
        self.parts[span.part].first_span + span.span.number()
    }

    /// Each span takes the first free row below its parent's.
    fn add_tracks(&mut self, part: &Part) -> IdVec<SpanId, u32> {
        let first_group = self.groups.len();
        let mut rows = IdVec::<SpanId, u32>::from(Vec::with_capacity(part.spans.len()));
        let mut busy_until = Vec::new();
        self.groups.extend(part.groups.rows().map(|group| Group {
            name: part.string(group.name).into(),
            rank: part.header.processes[group.process].rank.unwrap_or_default(),
            tracks: Vec::new(),
        }));

        for track in part.tracks.ids().filter(|&track| !part.tracks.spans(track).is_empty()) {
            let first_row = self.row_count;
            busy_until.clear();
            for span in part.tracks.spans(track) {
                let is_shown = |span: &SpanId| part.is_shown(*span);
                let above = part
                    .spans
                    .parent(span)
                    .map_or(0, |parent| (rows[parent] - first_row) as usize + usize::from(is_shown(&parent)));
                let is_free = |level: &usize| {
                    !is_shown(&span)
                        || busy_until.get(*level).is_none_or(|&until| until <= part.spans.start[span])
                };
                let level = (above..MOST_ROWS).find(is_free).unwrap_or(MOST_ROWS - 1);
                busy_until.resize(busy_until.len().max(level + 1), i64::MIN);
                if is_shown(&span) {
                    busy_until[level] = part.spans.end[span].max(busy_until[level]);
                }
                rows.push(first_row + level as u32);
            }
            self.row_count += busy_until.len() as u32;
            let row_count =
                busy_until.iter().rposition(|&until| until > i64::MIN).map_or(0, |last| last as u32 + 1);
            let is_stack = part.tracks.nesting[track] == Nesting::Stack;
            let group = &mut self.groups[first_group + part.tracks.group[track].index()];
            let name = part.track_name(track);
            group.tracks.push(Track {
                name,
                first_row,
                row_count,
                is_stack,
                is_of_instants: false,
                id: track,
            });
        }
        rows
    }

    fn add_instants(&mut self, id: PartId, part: &Part) {
        let mut next = 0;
        for of_track in part.instants.track.chunk_by(|a, b| a == b) {
            let labels = &part.instants.label[next..next + of_track.len()];
            next += of_track.len();
            let (track, own) = (of_track[0], &mut self.parts[id]);
            own.rows_of_instants.insert(track, self.row_count);
            let is_shown = labels.iter().any(|&label| !part.labels.row(label).is_hidden());
            let tracks = &mut self.groups[own.first_group + part.tracks.group[track].index()].tracks;
            let instants = Track {
                name: format!("{} (instants)", part.track_name(track)).trim_start().into(),
                first_row: self.row_count,
                row_count: is_shown.into(),
                is_stack: false,
                is_of_instants: true,
                id: track,
            };
            tracks.insert(tracks.partition_point(|other| other.id <= track), instants);
            self.row_count += 1;
        }
    }
}
