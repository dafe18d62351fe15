//! Which row each span counts for.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::callers;
use super::stack::Stack;
use crate::state::column::Column;
use crate::state::ids::ids;
use crate::state::numbering::Numbering;
use crate::state::tables::Label;
use crate::state::{IdVec, Kind, LabelId, Part, SpanId, TrackKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Grouping {
    #[default]
    Name,
    Kind,
    Rank,
    /// By name and the names of all callers.
    Stack,
}

/// What makes spans the same thing, within a run and between runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub name: String,
    pub domain: String,
    /// `None` for a rank.
    pub kind: Option<Kind>,
    /// The callers' names and its own, joined by semicolons.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
}

impl Key {
    /// Breaks ties between rows.
    pub fn order(&self) -> (&str, &str, &str, Option<&Stack>) {
        (&self.name, &self.domain, self.kind.map_or("", Kind::as_str), self.stack.as_ref())
    }
}

ids! { RowId, }

/// Where a row is in the tree of stacks.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// It comes before the row.
    pub caller: Option<RowId>,
    pub depth: u32,
}

/// The rows of a run, numbered as they are met.
#[derive(Default)]
pub(super) struct Rows {
    pub keys: IdVec<RowId, Key>,
    pub positions: IdVec<RowId, Position>,
    numbers: Numbering<RowId>,
    /// By caller, and by the row of the name.
    callees: FxHashMap<(Option<RowId>, RowId), RowId>,
    /// By the row of the name: the text that all its frames share.
    frame_names: FxHashMap<RowId, Arc<str>>,
}

pub(super) enum RowMap<'a> {
    ByLabel { labels: &'a Column<SpanId, LabelId>, rows: IdVec<LabelId, Option<RowId>> },
    BySpan(IdVec<SpanId, Option<RowId>>),
}

impl RowMap<'_> {
    /// `None` for a span that is not shown.
    #[inline]
    pub fn row(&self, span: SpanId) -> Option<RowId> {
        match self {
            RowMap::ByLabel { labels, rows } => rows[labels[span]],
            RowMap::BySpan(rows) => rows[span],
        }
    }
}

impl Rows {
    /// Recursion that goes deeper shares one row, since the text of all stacks would grow with its square.
    const DEEPEST: u32 = 100;

    pub fn map<'a>(&mut self, part: &'a Part, grouping: Grouping) -> RowMap<'a> {
        let key_of = |label: Label| {
            let kind = label.kind;
            let [name, domain] = match grouping {
                Grouping::Kind => [kind.as_str(), ""],
                _ => [label.name, label.domain].map(|id| part.string(id)),
            };
            Key { name: name.into(), domain: domain.into(), kind: Some(kind), stack: None }
        };
        let named: IdVec<LabelId, RowId> =
            part.labels.rows().map(|label| self.number(key_of(label), None)).collect();
        let is_shown: IdVec<LabelId, bool> = part.labels.rows().map(|label| label.has_row()).collect();
        let labels = &part.spans.label;
        let mut rows = IdVec::filled(
            None,
            if let Grouping::Rank | Grouping::Stack = grouping { labels.len() } else { 0 },
        );
        match grouping {
            Grouping::Name | Grouping::Kind => {
                let rows =
                    named.into_iter().zip(is_shown).map(|(row, is_shown)| is_shown.then_some(row)).collect();
                return RowMap::ByLabel { labels, rows };
            }
            // The life of an instance is no time that a rank spent.
            Grouping::Rank => {
                for track in part.tracks.ids().filter(|&track| part.tracks.kind[track] != TrackKind::Memory) {
                    let row = self.number(
                        Key { name: format!("rank {}", part.rank_of(track)), ..Key::default() },
                        None,
                    );
                    rows[part.tracks.spans(track)].fill(Some(row));
                }
            }
            Grouping::Stack => callers::from_the_top(part, |span, caller| {
                rows[span] = Some(self.callee(caller.and_then(|caller| rows[caller]), named[labels[span]]));
            }),
        }
        for (row, &label) in rows.iter_mut().zip(labels.iter()) {
            *row = row.filter(|_| is_shown[label]);
        }
        RowMap::BySpan(rows)
    }

    /// For rows that are no spans' names.
    pub fn of_key(&mut self, key: Key) -> RowId {
        self.number(key, None)
    }

    fn number(&mut self, key: Key, caller: Option<RowId>) -> RowId {
        let row = self.numbers.number(&key, self.keys.next_id(), |row| self.keys[row] == key);
        if row == self.keys.next_id() {
            self.keys.push(key);
            let depth = caller.map_or(0, |caller| self.positions[caller].depth + 1);
            self.positions.push(Position { caller, depth });
        }
        row
    }

    /// The row of the name `named` when `caller` calls it.
    fn callee(&mut self, caller: Option<RowId>, named: RowId) -> RowId {
        let caller = caller.and_then(|caller| match self.positions[caller] {
            Position { caller: above, depth: Self::DEEPEST } => above,
            _ => Some(caller),
        });
        if let Some(&row) = self.callees.get(&(caller, named)) {
            return row;
        }
        let key = &self.keys[named];
        let above = caller.and_then(|caller| self.keys[caller].stack.as_ref());
        let name = self.frame_names.entry(named).or_insert_with(|| key.name.as_str().into());
        let stack = Stack::new(above, name.clone());
        let row = self.number(Key { stack: Some(stack), ..key.clone() }, caller);
        *self.callees.entry((caller, named)).or_insert(row)
    }
}
