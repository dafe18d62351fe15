//! What changed between runs, by name.

use std::cmp::Reverse;
use std::num::NonZeroU64;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Total;
use super::summary::{Key, Summary};

#[derive(Debug, Serialize)]
pub struct Diff {
    pub runs: Vec<Side>,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Side {
    pub name: String,
    pub duration_ns: Total,
}

#[derive(Debug, Default, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub key: Key,
    pub status: Status,
    /// One for each side; `None` where the name does not occur.
    pub runs: Vec<Option<Times>>,
    /// The last side less the first.
    pub delta_inclusive_ns: Total,
    pub delta_exclusive_ns: Total,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Both,
    /// Not in the first side.
    Added,
    /// In the first side and not in the last.
    Removed,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Times {
    pub count: u64,
    pub inclusive_ns: Total,
    pub exclusive_ns: Total,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SortBy {
    Delta,
    Inclusive,
    Exclusive,
}

/// How many of an input's time units make a second, for inputs that only claim to count nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct UnitsPerSecond(pub NonZeroU64);

impl UnitsPerSecond {
    const NANOS: Total = 1_000_000_000;

    fn to_nanos(self, units: Total) -> Total {
        let per_second = Total::from(self.0.get());
        (units.saturating_mul(Self::NANOS).saturating_add(per_second / 2)).div_euclid(per_second)
    }

    pub fn count_in(self, nanos: i64) -> i64 {
        (Total::from(nanos) * Total::from(self.0.get()) / Self::NANOS).clamp(i64::MIN.into(), i64::MAX.into())
            as i64
    }
}

/// Compares named summaries, in order.
pub fn compare(sides: Vec<(String, Summary)>, sort_by: SortBy, units: UnitsPerSecond) -> Diff {
    let mut times: FxHashMap<Key, Vec<Option<Times>>> = FxHashMap::default();
    for (side, (_, summary)) in sides.iter().enumerate() {
        for row in &summary.rows {
            let (inclusive_ns, exclusive_ns) =
                (units.to_nanos(row.inclusive_ns), units.to_nanos(row.exclusive_ns));
            times.entry(row.key()).or_insert_with(|| vec![None; sides.len()])[side] =
                Some(Times { count: row.count, inclusive_ns, exclusive_ns });
        }
    }
    let mut rows: Vec<Row> = times.into_iter().map(|(key, runs)| Row::new(key, runs)).collect();
    rows.sort_unstable_by(|a, b| {
        (Reverse(a.weight(sort_by)), a.key.order()).cmp(&(Reverse(b.weight(sort_by)), b.key.order()))
    });
    let side = |(name, summary): (String, Summary)| Side {
        name,
        duration_ns: units.to_nanos(summary.duration_ns.into()),
    };
    Diff { runs: sides.into_iter().map(side).collect(), rows }
}

impl Row {
    fn new(key: Key, runs: Vec<Option<Times>>) -> Row {
        let (first, last) = (runs[0], runs[runs.len() - 1]);
        let status = match (first, last) {
            (None, _) => Status::Added,
            (_, None) => Status::Removed,
            _ => Status::Both,
        };
        let (first, last) = (first.unwrap_or_default(), last.unwrap_or_default());
        let (delta_inclusive_ns, delta_exclusive_ns) =
            (last.inclusive_ns - first.inclusive_ns, last.exclusive_ns - first.exclusive_ns);
        Row { key, status, runs, delta_inclusive_ns, delta_exclusive_ns }
    }

    fn weight(&self, sort_by: SortBy) -> Total {
        let earliest = self.runs.iter().flatten().next().copied().unwrap_or_default();
        match sort_by {
            SortBy::Inclusive => earliest.inclusive_ns,
            // One run has no changes to sort by.
            SortBy::Delta if self.runs.len() > 1 => self.delta_exclusive_ns.abs(),
            SortBy::Delta | SortBy::Exclusive => earliest.exclusive_ns,
        }
    }
}
