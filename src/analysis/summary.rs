//! Where the time went, by name.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Total;
use super::exclusive::ExclusiveTime;
use super::spread::Spread;
use crate::Result;
use crate::state::notes::NoteKind;
use crate::state::{Kind, Nesting, Note, Part, State};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// The last end, counted from the run's zero.
    pub duration_ns: i64,
    /// Largest exclusive time first.
    pub rows: Vec<Row>,
}

impl Summary {
    pub fn note_if_empty(&self) -> Option<Note> {
        const EMPTY: NoteKind =
            NoteKind::notice("no-spans", "no ranges or other spans were recorded, or none is selected");
        self.rows.is_empty().then(|| EMPTY.note(1, None))
    }
}

/// What makes spans the same thing, within a run and between runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub name: String,
    pub domain: String,
    pub kind: Kind,
}

impl Key {
    /// Breaks ties between rows.
    pub fn order(&self) -> (&str, &str, &str) {
        (&self.name, &self.domain, self.kind.as_str())
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    pub domain: String,
    pub kind: Kind,
    pub count: u64,
    pub inclusive_ns: Total,
    pub outermost_ns: Total,
    pub exclusive_ns: Total,
    pub min_ns: i64,
    pub median_ns: i64,
    pub max_ns: i64,
    pub stddev_ns: i64,
    /// Time blocked on events, in the spans themselves or in their calls.
    pub waiting_ns: Total,
    /// The size of copies and instances.
    pub bytes: u128,
}

impl Row {
    pub fn key(&self) -> Key {
        Key { name: self.name.clone(), domain: self.domain.clone(), kind: self.kind }
    }
}

pub fn summarize(state: &State) -> Result<Summary> {
    let mut tallies: FxHashMap<Key, Tally> = FxHashMap::default();
    let mut last_end = None;
    for part in state.parts() {
        let part = part?;
        last_end = last_end.max(part.last_end());
        let (keys, row_of_label) = rows_of_labels(&part);
        let shares = shares_of_tracks(&part)
            .into_par_iter()
            .map(|tracks| tally(&part, tracks, &row_of_label, keys.len()));
        let of_part = shares.reduce_with(|mut all, share| {
            all.iter_mut().zip(share).for_each(|(all, share)| all.absorb(share));
            all
        });
        for (key, tally) in keys.into_iter().zip(of_part.unwrap_or_default()) {
            if !tally.durations.is_empty() {
                tallies.entry(key).or_default().absorb(tally);
            }
        }
    }
    let mut rows: Vec<Row> = tallies.into_par_iter().map(|(key, tally)| tally.into_row(key)).collect();
    fn order(row: &Row) -> (Reverse<Total>, &str, &str, &str) {
        (Reverse(row.exclusive_ns), &row.name, &row.domain, row.kind.as_str())
    }
    rows.par_sort_unstable_by(|a, b| order(a).cmp(&order(b)));
    Ok(Summary { duration_ns: last_end.unwrap_or(0), rows })
}

/// The rows that a part has, and for each label its row, if it is shown.
pub(super) fn rows_of_labels(part: &Part) -> (Vec<Key>, Vec<Option<u32>>) {
    let (mut keys, mut numbers) = (Vec::new(), FxHashMap::default());
    let row_of_label = part.labels.rows().map(|label| {
        let kind = Kind::from_code(label.kind);
        label.has_row().then(|| {
            *numbers.entry((label.name, label.domain, kind)).or_insert_with(|| {
                keys.push(Key {
                    name: part.string(label.name).into(),
                    domain: part.string(label.domain).into(),
                    kind,
                });
                keys.len() as u32 - 1
            })
        })
    });
    let row_of_label = row_of_label.collect();
    (keys, row_of_label)
}

/// Runs of tracks with about equally many spans, one for each thread.
fn shares_of_tracks(part: &Part) -> Vec<Range<usize>> {
    let shares = rayon::current_num_threads().min(part.spans.len() / 10_000 + 1);
    let first_track = |share: usize| part.tracks.containing(part.spans.len() * share / shares);
    (0..shares).map(|share| first_track(share)..first_track(share + 1)).collect()
}

#[derive(Clone, Default)]
struct Tally {
    durations: Vec<i64>,
    outermost: Total,
    exclusive: Total,
    waiting: Total,
    bytes: u128,
    /// The last stack track with this row, plus one, and until when the row is open there.
    open_until: (usize, i64),
}

impl Tally {
    fn absorb(&mut self, mut other: Tally) {
        if self.durations.len() < other.durations.len() {
            std::mem::swap(&mut self.durations, &mut other.durations);
        }
        self.durations.extend(other.durations);
        self.outermost += other.outermost;
        self.exclusive += other.exclusive;
        self.waiting += other.waiting;
        self.bytes += other.bytes;
    }

    fn into_row(mut self, Key { name, domain, kind }: Key) -> Row {
        let spread = Spread::of(&mut self.durations);
        Row {
            name,
            domain,
            kind,
            count: self.durations.len() as u64,
            inclusive_ns: spread.total,
            outermost_ns: self.outermost,
            exclusive_ns: self.exclusive,
            min_ns: spread.min,
            median_ns: spread.median,
            max_ns: spread.max,
            stddev_ns: spread.stddev,
            waiting_ns: self.waiting,
            bytes: self.bytes,
        }
    }
}

fn tally(part: &Part, tracks: Range<usize>, row_of_label: &[Option<u32>], row_count: usize) -> Vec<Tally> {
    let (mut tallies, mut exclusive) = (vec![Tally::default(); row_count], ExclusiveTime::default());
    let (starts, ends, labels) = (&*part.spans.start, &*part.spans.end, &*part.spans.label);
    let bytes = Some(&*part.spans.bytes).filter(|_| !part.spans.bytes.is_all_zero());
    let row_of = |span: usize| row_of_label[labels[span] as usize];
    for track in tracks {
        let nesting = part.tracks.nesting_of(track);
        for (span, &own) in part.tracks.spans(track).zip(exclusive.of_track(part, track)) {
            let Some(row) = row_of(span) else { continue };
            let (tally, start, end) = (&mut tallies[row as usize], starts[span], ends[span]);
            let counted_until = match nesting {
                Nesting::Stack if tally.open_until.0 == track + 1 => tally.open_until.1,
                Nesting::Stack => start,
                // Here spans of one name may overlap without being recursion.
                Nesting::Concurrent => part
                    .spans
                    .lineage(span)
                    .skip(1)
                    .find(|&ancestor| row_of(ancestor) == Some(row))
                    .map_or(start, |ancestor| ends[ancestor]),
            };
            tally.open_until = (track + 1, counted_until.max(end));
            tally.durations.push(end - start);
            tally.outermost += Total::from((end - counted_until.max(start)).max(0));
            tally.exclusive += Total::from(own);
            tally.bytes += u128::from(bytes.map_or(0, |bytes| bytes[span]));
        }
        for wait in part.waits.within(part.tracks.spans(track)).map(|wait| part.waits.row(wait)) {
            for row in part.spans.lineage(wait.span as usize).filter_map(row_of) {
                tallies[row as usize].waiting += Total::from(wait.end - wait.start);
            }
        }
    }
    tallies
}
