//! Whether a log of dependencies is of the run whose timings it came with.

use rustc_hash::FxHashSet;

use crate::state::tasking::SpyLinkKind;
use crate::state::{Kind, Part};

#[derive(Default)]
pub struct SpyCheck {
    source: Option<String>,
    /// The operations that the dependency logs know.
    logged: FxHashSet<u64>,
    /// The operations of each part's tasks.
    timed: Vec<Vec<u64>>,
}

impl SpyCheck {
    pub fn add(&mut self, part: &Part) {
        let tasking = &part.tasking;
        for link in tasking.spy_links.rows().filter(|link| link.kind == SpyLinkKind::ParentToChild) {
            self.source.get_or_insert_with(|| part.header.source.clone());
            self.logged.insert(link.to);
        }
        let tasks = tasking.launches.rows().filter(|launch| part.kind_of(launch.span) == Kind::Task);
        let operations = Vec::from_iter(tasks.filter_map(|launch| launch.known_operation()));
        if !operations.is_empty() {
            self.timed.push(operations);
        }
    }

    /// The name of a log that is of another run. A run's own log knows every task of its node, while another's shares
    /// some numbers by chance.
    pub fn foreign_log(self) -> Option<String> {
        let is_known = |operations: &Vec<u64>| {
            5 * operations.iter().filter(|operation| self.logged.contains(operation)).count()
                >= 4 * operations.len()
        };
        self.source.filter(|_| !self.timed.is_empty() && !self.timed.iter().any(is_known))
    }
}
