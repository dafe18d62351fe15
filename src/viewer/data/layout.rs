//! Gives each span a number, a name and a row of the timeline.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::analysis::events::SpanRef;
use crate::state::{Kind, Nesting, Part, one_by_one};
use crate::write::report::titles::Titles;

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
pub struct Layout {
    pub names: Vec<Name>,
    pub groups: Vec<Group>,
    pub row_count: u32,
    pub parts: Vec<PartLayout>,
}

pub struct PartLayout {
    pub first_span: u32,
    /// By label: its position in `names`.
    pub names: Vec<u32>,
    /// By span.
    pub rows: Vec<u32>,
}

impl Layout {
    pub fn of(parts: &[Part]) -> Layout {
        let mut layout = Layout::default();
        let mut numbers = FxHashMap::default();
        let mut first_span = 0;
        let titles = Titles::new(
            one_by_one(parts).flat_map(|part| part.labels.name.iter().map(|&name| part.string(name))),
        );
        for part in one_by_one(parts) {
            let number = |label: crate::state::part::Label| {
                let name = part.string(label.name);
                let domain = part.string(label.domain);
                let kind = Kind::from_code(label.kind);
                *numbers.entry((name, domain, kind)).or_insert_with(|| {
                    let title =
                        Some(titles.of(name, if kind == Kind::Range { domain } else { "" }, Some(kind)))
                            .filter(|title| title != name);
                    layout.names.push(Name {
                        name: name.into(),
                        domain: domain.into(),
                        kind,
                        title,
                        is_hidden: label.is_hidden(),
                    });
                    layout.names.len() as u32 - 1
                })
            };
            let names = part.labels.rows().map(number).collect();
            let rows = layout.add_tracks(part);
            layout.parts.push(PartLayout { first_span, names, rows });
            first_span += part.spans.len() as u32;
        }
        layout
    }

    pub fn number(&self, span: SpanRef) -> u32 {
        self.parts[span.part as usize].first_span + span.span
    }

    /// Each span takes the first free row below its parent's.
    fn add_tracks(&mut self, part: &Part) -> Vec<u32> {
        let first_group = self.groups.len();
        let mut rows = Vec::<u32>::with_capacity(part.spans.len());
        let mut busy_until = Vec::new();
        self.groups.extend(part.groups.rows().map(|group| Group {
            name: part.string(group.name).into(),
            rank: part.header.processes[group.process as usize].rank.unwrap_or_default(),
            tracks: Vec::new(),
        }));
        let is_hidden: Vec<bool> = part.labels.rows().map(|label| label.is_hidden()).collect();
        for track in (0..part.tracks.len()).filter(|&track| !part.tracks.spans(track).is_empty()) {
            let first_row = self.row_count;
            busy_until.clear();
            for span in part.tracks.spans(track) {
                let is_shown = |span: &usize| !is_hidden[part.spans.label[*span] as usize];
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
            let is_stack = part.tracks.nesting_of(track) == Nesting::Stack;
            let group = &mut self.groups[first_group + part.tracks.group[track] as usize];
            group.tracks.push(Track { name: part.track_name(track), first_row, row_count, is_stack });
        }
        rows
    }
}
