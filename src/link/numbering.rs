//! Numbers the processes that have no recorded rank.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::state::Header;

/// A process that is known by its host and pid, with the times of its files so far.
struct Known {
    rank: u32,
    periods: Vec<[i64; 2]>,
}

/// They take the lowest free ranks, in the order given. Beside recorded ranks, those of the job are not free.
pub fn number_the_rest(headers: &mut [&mut Header], recorded: &BTreeSet<u32>, job_size: u32) {
    let first_free = if recorded.is_empty() { 0 } else { job_size };
    let mut free = (first_free..=u32::MAX).filter(|rank| !recorded.contains(rank));
    let mut by_identity = FxHashMap::<_, Vec<Known>>::default();
    for header in headers {
        let period = wall_extent(header);
        for process in header.processes.iter_mut().filter(|process| process.rank.is_none()) {
            process.is_numbered = true;
            process.is_helper = process.keeps_to_itself && !recorded.is_empty();
            let Some((pid, period)) = process.pid.zip(period) else {
                process.rank = free.next();
                continue;
            };
            // A profiler may write a file for each cycle of one process. Containers give one pid to several processes.
            let namesakes = by_identity.entry((process.host.clone(), pid)).or_default();
            let was_free = |known: &&mut Known| known.periods.iter().all(|&other| are_apart(period, other));
            if let Some(same) = namesakes.iter_mut().rfind(was_free) {
                same.periods.push(period);
                process.rank = Some(same.rank);
            } else {
                process.rank = free.next();
                namesakes.extend(process.rank.map(|rank| Known { rank, periods: vec![period] }));
            }
        }
    }
}

pub fn wall_extent(header: &Header) -> Option<[i64; 2]> {
    let wall = header.clock.wall?;
    Some(header.extent?.map(|time| time.saturating_add(wall)))
}

pub fn are_apart([first, last]: [i64; 2], [other_first, other_last]: [i64; 2]) -> bool {
    last < other_first || other_last < first
}
