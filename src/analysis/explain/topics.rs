//! The things that a finding can be about, and how much of the path each has.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::case::Case;
use super::result::Finding;
use crate::analysis::path::{NameId, Piece};
use crate::state::{SpanRef, Window};

/// Each piece of the path has at most one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Straggler,
    Input,
    /// Between launches that are far apart, and between those that follow each other closely.
    HostCode,
    Launches,
    Allocation,
    Compilation,
    PageableCopies,
    Copies,
    Communication,
    Runtime,
    BelowRoofline,
    LightKernels,
    ShortKernels,
    /// These two are for the host of a run without a GPU.
    Untraced,
    HotSpot(NameId),
    /// These two are waits. They have no pieces, since their time is that of what they wait for.
    Synchronisation,
    Bubbles,
}

/// A topic, and how many percent of a piece's time would be left once it was dealt with.
pub type Cause = (Topic, u8);

#[derive(Default)]
pub struct Tally {
    pub time: i64,
    /// Those of its pieces' causes.
    pub percents_left: BTreeSet<u8>,
    by_name: FxHashMap<NameId, i64>,
    by_rank: BTreeMap<u32, i64>,
    /// The longest stretch without a break, and the one that is growing.
    longest: Option<Window>,
    open: Option<Window>,
    /// The span of its longest piece, and that piece's length.
    example: Option<(i64, SpanRef)>,
}

impl Tally {
    /// Pieces come from the last to the first.
    pub fn add(&mut self, piece: &Piece, rank: Option<u32>) {
        let length = piece.time.length();
        self.time += length;
        *self.by_name.entry(piece.name).or_default() += length;
        if let Some(rank) = rank {
            *self.by_rank.entry(rank).or_default() += length;
        }
        let joined = self.open.filter(|open| open.from == piece.time.to).map(|open| open.joined(piece.time));
        let stretch = *self.open.insert(joined.unwrap_or(piece.time));
        if self.longest.is_none_or(|longest| longest.length() < stretch.length()) {
            self.longest = Some(stretch);
        }
        self.example = self.example.max(piece.span.map(|span| (length, span)));
    }

    pub fn example(&self) -> Option<SpanRef> {
        self.example.map(|(_, span)| span)
    }

    pub fn names(&self) -> Vec<(NameId, i64)> {
        longest_first(self.by_name.iter().map(|(&name, &time)| (name, time)))
    }

    /// Those that have a tenth as much of it as the first, or more.
    pub fn ranks(&self) -> Vec<u32> {
        let times = longest_first(self.by_rank.clone());
        times.iter().filter(|&&(_, time)| time >= times[0].1 / 10).map(|&(rank, _)| rank).collect()
    }

    /// With all that the path tells, and no words yet.
    pub fn finding(&self, case: &Case, code: &str) -> Finding {
        const MOST_NAMES: usize = 5;
        let rows = self.names().into_iter().map(|(name, _)| &case.study.path.names[name]);
        let stretch = self.longest.unwrap_or(case.window());
        Finding {
            code: code.into(),
            time_ns: self.time,
            names: rows
                .filter(|row| row.kind.is_some())
                .take(MOST_NAMES)
                .map(|row| row.name.clone())
                .collect(),
            ranks: self.ranks(),
            start_ns: stretch.from,
            end_ns: stretch.to,
            assumption: "if it took no time".into(),
            ..Finding::default()
        }
    }
}

pub fn longest_first<T: Ord>(times: impl IntoIterator<Item = (T, i64)>) -> Vec<(T, i64)> {
    let mut times = Vec::from_iter(times);
    times.sort_unstable_by(|(a, a_time), (b, b_time)| (Reverse(a_time), a).cmp(&(Reverse(b_time), b)));
    times
}
