//! A profiler may write a file for each of its cycles. If some rank lacks one, its calls no longer count in step with
//! those of the others, so each cycle is matched alone.

use std::collections::{BTreeMap, BTreeSet};

use crate::state::{PartId, Window};

/// When each rank was recorded, and in which files.
#[derive(Default)]
pub struct Recordings(BTreeMap<u32, Vec<(PartId, Window)>>);

/// It is empty if all ranks have equally many files, since their clocks then need not agree.
#[derive(Default)]
pub struct Cycles {
    pub of_file: BTreeMap<PartId, usize>,
    /// Those that some rank has no file for.
    pub incomplete: BTreeSet<usize>,
}

impl Recordings {
    pub fn add(&mut self, rank: u32, part: PartId, time: Window) {
        self.0.entry(rank).or_default().push((part, time));
    }

    pub fn cycles(&self) -> Cycles {
        let Some(fullest) = self.0.values().max_by_key(|files| files.len()) else { return Cycles::default() };
        let mut cycles = Vec::from_iter(fullest.iter().map(|&(_, time)| time));
        cycles.sort_by_key(|cycle| cycle.from);
        let are_apart = cycles.is_sorted_by(|earlier, later| earlier.to < later.from);
        if !are_apart || self.0.values().all(|files| files.len() == cycles.len()) {
            return Cycles::default();
        }
        let mut of_file = BTreeMap::new();
        let mut rank_counts = vec![0; cycles.len()];
        for &(part, time) in self.0.values().flatten() {
            let first = cycles.partition_point(|cycle| cycle.to < time.from);
            let overlapping = cycles[first..].iter().take_while(|cycle| cycle.from <= time.to).count();
            if overlapping != 1 {
                // The ranks have schedules or clocks of their own.
                return Cycles::default();
            }
            of_file.insert(part, first);
            rank_counts[first] += 1;
        }
        let incomplete = (0..cycles.len()).filter(|&cycle| rank_counts[cycle] < self.0.len()).collect();
        Cycles { of_file, incomplete }
    }

    /// Two ranks, of which the first had stopped for good, like all before it, when the second began.
    pub fn apart_in_time(&self, shift_of: impl Fn(u32) -> i64) -> Option<[u32; 2]> {
        let mut extents = Vec::new();
        for (&rank, files) in &self.0 {
            let from = files.iter().map(|(_, time)| time.from).min()?.saturating_add(shift_of(rank));
            let to = files.iter().map(|(_, time)| time.to).max()?.saturating_add(shift_of(rank));
            extents.push((Window { from, to }, rank));
        }
        extents.sort_by_key(|(time, _)| time.from);
        let (mut last_time, mut last_rank) = *extents.first()?;
        for (time, rank) in extents {
            if time.from > last_time.to {
                return Some([last_rank, rank]);
            }
            if time.to > last_time.to {
                (last_time, last_rank) = (time, rank);
            }
        }
        None
    }
}
