//! Which row each span counts for.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::stacks;
use crate::state::numbering::Numbering;
use crate::state::{Kind, Part, TrackKind};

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
    pub stack: Option<String>,
}

impl Key {
    /// Breaks ties between rows.
    pub fn order(&self) -> (&str, &str, &str, Option<&str>) {
        (&self.name, &self.domain, self.kind.map_or("", Kind::as_str), self.stack.as_deref())
    }
}

/// The rows of a run, numbered as they are met.
#[derive(Default)]
pub(super) struct Rows {
    pub keys: Vec<Key>,
    /// For stacks: each row's caller, which comes before it, and its depth.
    pub callers: Vec<(Option<u32>, u32)>,
    numbers: Numbering,
    callees: FxHashMap<(Option<u32>, u32), u32>,
}

pub(super) enum RowMap<'a> {
    ByLabel { labels: &'a [u32], rows: Vec<Option<u32>> },
    BySpan(Vec<Option<u32>>),
}

impl RowMap<'_> {
    /// `None` for a span that is not shown.
    #[inline]
    pub fn row(&self, span: usize) -> Option<u32> {
        match self {
            RowMap::ByLabel { labels, rows } => rows[labels[span] as usize],
            RowMap::BySpan(rows) => rows[span],
        }
    }
}

impl Rows {
    /// Recursion that goes deeper shares one row, since the text of all stacks would grow with its square.
    const DEEPEST: u32 = 100;

    pub fn map<'a>(&mut self, part: &'a Part, grouping: Grouping) -> RowMap<'a> {
        let key_of = |label: crate::state::part::Label| {
            let kind = Kind::from_code(label.kind);
            let [name, domain] = match grouping {
                Grouping::Kind => [kind.as_str(), ""],
                _ => [label.name, label.domain].map(|id| part.string(id)),
            };
            Key { name: name.into(), domain: domain.into(), kind: Some(kind), stack: None }
        };
        let named: Vec<u32> = part.labels.rows().map(|label| self.number(key_of(label), None)).collect();
        let is_shown: Vec<bool> = part.labels.rows().map(|label| label.has_row()).collect();
        let labels = &*part.spans.label;
        let mut rows =
            vec![None; if let Grouping::Rank | Grouping::Stack = grouping { labels.len() } else { 0 }];
        match grouping {
            Grouping::Name | Grouping::Kind => {
                let rows =
                    named.into_iter().zip(is_shown).map(|(row, is_shown)| is_shown.then_some(row)).collect();
                return RowMap::ByLabel { labels, rows };
            }
            // The life of an instance is no time that a rank spent.
            Grouping::Rank => (0..part.tracks.len())
                .filter(|&track| part.track_kind(track) != TrackKind::Memory)
                .for_each(|track| {
                    let row = self.number(
                        Key { name: format!("rank {}", part.rank_of(track)), ..Key::default() },
                        None,
                    );
                    rows[part.tracks.spans(track)].fill(Some(row));
                }),
            Grouping::Stack => stacks::from_the_top(part, |span, caller| {
                rows[span] =
                    Some(self.callee(caller.and_then(|caller| rows[caller]), named[labels[span] as usize]));
            }),
        }
        rows.iter_mut().zip(labels).for_each(|(row, &label)| *row = row.filter(|_| is_shown[label as usize]));
        RowMap::BySpan(rows)
    }

    fn number(&mut self, key: Key, caller: Option<u32>) -> u32 {
        let row = self.numbers.number(&key, self.keys.len(), |row| self.keys[row] == key);
        if row as usize == self.keys.len() {
            self.keys.push(key);
            self.callers.push((caller, caller.map_or(0, |caller| self.callers[caller as usize].1 + 1)));
        }
        row
    }

    /// The row of the name `named` when `caller` calls it.
    fn callee(&mut self, caller: Option<u32>, named: u32) -> u32 {
        let caller = caller.and_then(|caller| match self.callers[caller as usize] {
            (above, Self::DEEPEST) => above,
            _ => Some(caller),
        });
        if let Some(&row) = self.callees.get(&(caller, named)) {
            return row;
        }
        let key = &self.keys[named as usize];
        let above = caller.and_then(|caller| self.keys[caller as usize].stack.as_ref());
        let stack = above.map_or_else(|| key.name.clone(), |above| format!("{above};{}", key.name));
        let row = self.number(Key { stack: Some(stack), ..key.clone() }, caller);
        *self.callees.entry((caller, named)).or_insert(row)
    }
}
