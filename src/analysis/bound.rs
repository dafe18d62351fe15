//! What a run is bound by at each time.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::state::Window;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Bound {
    Device,
    Copy,
    Communication,
    /// With launching, and untraced code between a thread's recorded calls.
    Host,
    /// Loading data and reading files.
    Input,
    /// A task runtime's own work, and the queues behind it.
    Runtime,
    #[default]
    Unknown,
}

impl Bound {
    pub const ALL: [Bound; 7] = [
        Bound::Device,
        Bound::Copy,
        Bound::Communication,
        Bound::Host,
        Bound::Input,
        Bound::Runtime,
        Bound::Unknown,
    ];
}

/// In order of time. Time that no file covers has none.
#[derive(Default, Serialize, Deserialize)]
pub struct Bounds(Vec<(i64, i64, Bound)>);

impl Bounds {
    /// The one with the largest share of a window.
    pub fn largest_in(&self, window: Window) -> Bound {
        let times = self.times_in(window);
        times.into_iter().max_by_key(|&(_, time)| time).map_or(Bound::Unknown, |(bound, _)| bound)
    }

    /// The time of each one that has any in a window.
    pub fn times_in(&self, window: Window) -> BTreeMap<Bound, i64> {
        let later = &self.0[self.0.partition_point(|&(_, to, _)| to <= window.from)..];
        let mut times = BTreeMap::<Bound, i64>::new();
        for &(from, to, bound) in later.iter().take_while(|&&(from, ..)| from < window.to) {
            *times.entry(bound).or_default() += window.clamp(to) - window.clamp(from);
        }
        times
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Puts them in order, once all have been added.
    pub(super) fn reversed(mut self) -> Bounds {
        self.0.reverse();
        self
    }

    pub(super) fn add_earlier(&mut self, from: i64, to: i64, bound: Bound) {
        match self.0.last_mut() {
            _ if from == to => {}
            Some((start, _, same)) if *same == bound && *start == to => *start = from,
            _ => self.0.push((from, to, bound)),
        }
    }
}
