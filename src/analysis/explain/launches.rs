//! The stretches in which a host launches one piece of work after another.

use rustc_hash::FxHashMap;

use super::case::Case;
use super::result::Finding;
use super::topics::Tally;
use crate::analysis::intervals::Union;
use crate::median::median;
use crate::state::{Window, one_by_one};

/// Launches that are closer together are paced by the cost of launching. An eager framework takes 10 to 100 us for each.
const LONGEST_DISPATCH_NS: i64 = 250_000;
/// Fewer launches are not many, however close they are.
const FEWEST_LAUNCHES: usize = 50;

#[derive(Default)]
pub struct Launches {
    /// By rank, for those that have any in the window.
    by_rank: FxHashMap<u32, OfRank>,
}

struct OfRank {
    dense: Union,
    count: usize,
    median_interval: i64,
    /// Of the work of one launch.
    median_work: i64,
}

impl Launches {
    /// The host side of a GPU task is part of the task, so a task runtime has none.
    pub fn of(case: &Case) -> Launches {
        let mut launches = FxHashMap::<u32, Vec<(i64, i64)>>::default();
        for part in one_by_one(case.parts()).filter(|part| !part.tasking.has_tasks()) {
            for (call, work) in part.launched_work().filter(|&(call, _)| case.includes(part, call)) {
                let [start, _] = part.times(call);
                launches.entry(part.rank_of_span(call)).or_default().push((start, part.spans.duration(work)));
            }
        }
        let describe = |mut launches: Vec<(i64, i64)>| {
            launches.sort_unstable();
            // A graph's kernels share one call.
            launches.dedup_by(|(start, work), (kept_start, sum)| {
                *sum = sum.saturating_add(if start == kept_start { *work } else { 0 });
                start == kept_start
            });
            let pairs = launches.windows(2).map(|pair| (pair[0].0, pair[1].0));
            let mut close = Vec::from_iter(pairs.filter(|(from, to)| to - from <= LONGEST_DISPATCH_NS));
            if close.len() + 1 < FEWEST_LAUNCHES {
                close.clear();
            }
            OfRank {
                count: launches.len(),
                median_interval: median(&mut Vec::from_iter(close.iter().map(|(from, to)| to - from))),
                median_work: median(&mut Vec::from_iter(launches.iter().map(|&(_, work)| work))),
                dense: close.into_iter().collect(),
            }
        };
        Launches {
            by_rank: launches.into_iter().map(|(rank, launches)| (rank, describe(launches))).collect(),
        }
    }

    pub fn are_any(&self) -> bool {
        !self.by_rank.is_empty()
    }

    #[inline]
    pub fn are_dense(&self, rank: u32, time: Window) -> bool {
        self.by_rank.get(&rank).is_some_and(|own| own.dense.length_in(time) > time.length() / 2)
    }

    pub fn finding(&self, case: &Case, tally: &Tally) -> Option<Finding> {
        let own = self.by_rank.get(tally.ranks().first()?)?;
        let pace = format!(
            "The host launches {}, typically every {}, and the work of a launch typically takes {}.",
            case.how_often(own.count as u64),
            case.time(own.median_interval),
            case.time(own.median_work)
        );
        Some(Finding {
            message: format!("Launching many short kernels one by one takes {}.", case.amount(tally.time)),
            assumption: "if launching took no time".into(),
            evidence: vec![pace],
            advice: "Replay them as a graph, fuse operators with a compiler, or use larger batches.".into(),
            next: case.commands.summarize_by("op"),
            ..tally.finding(case, "short-launches")
        })
    }
}
