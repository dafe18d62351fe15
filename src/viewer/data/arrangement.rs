//! Gives each span a number, a name and a row of the timeline.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::meaning::title;
use crate::state::tables::Label;
use crate::state::{IdVec, Kind, LabelId, Nesting, Part, PartId, SpanId, SpanRef, one_by_one};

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
}

#[derive(Default)]
pub struct Arrangement {
    pub names: Vec<Name>,
    pub groups: Vec<Group>,
    pub row_count: u32,
    pub parts: IdVec<PartId, PartArrangement>,
}

pub struct PartArrangement {
    pub first_span: u32,
    /// Positions in the run's `names`.
    pub names: IdVec<LabelId, u32>,
    pub rows: IdVec<SpanId, u32>,
}

impl Arrangement {
    pub fn of(parts: &[Part]) -> Arrangement {
        let mut arrangement = Arrangement::default();
        let mut numbers = FxHashMap::default();
        let mut first_span = 0;
        for part in one_by_one(parts) {
            let number = |label: Label| {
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
                    });
                    arrangement.names.len() as u32 - 1
                })
            };
            let names = part.labels.rows().map(number).collect();
            let rows = arrangement.add_tracks(part);
            arrangement.parts.push(PartArrangement { first_span, names, rows });
            first_span += part.spans.len() as u32;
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
            group.tracks.push(Track { name: part.track_name(track), first_row, row_count, is_stack });
        }
        rows
    }
}
