//! Which group each of a rank's worker threads serves. No event says so. A group starts its two workers when it is made,
//! so their ids rise with the order of the groups. A worker that had nothing to do is not in the trace.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::{Call, CallId, Calls, Name, Place};

/// The worker threads of one group.
#[derive(Clone)]
pub struct Pool {
    pub first_thread: i64,
    /// The groups that it may serve. If there are none, it may serve any.
    pub candidates: Vec<Name>,
}

/// By rank and thread.
pub fn pools(calls: &Calls, joins: &[CallId]) -> BTreeMap<(u32, i64), Pool> {
    let mut workers = BTreeMap::<u32, BTreeSet<i64>>::new();
    for &id in joins {
        if let Call { place: Place::Worker(thread), party, .. } = calls.all[id] {
            workers.entry(party.rank).or_default().insert(thread);
        }
    }
    let mut pools = BTreeMap::new();
    for (rank, threads) in workers {
        let groups = calls.groups_of(rank).iter().filter(|group| group.has_workers);
        let groups = Vec::from_iter(groups.map(|group| group.communicator));
        let threads = Vec::from_iter(threads);
        let paired = pair_up(&threads, groups.len());
        for (position, threads) in paired.iter().enumerate() {
            let unused = groups.len().checked_sub(paired.len());
            let candidates = unused.map_or(&[][..], |unused| &groups[position..=position + unused]);
            let pool = Pool { first_thread: threads[0], candidates: candidates.into() };
            pools.extend(threads.iter().map(|&thread| ((rank, thread), pool.clone())));
        }
    }
    pools
}

/// Neighbours whose ids are closest go together. `threads` are in order.
fn pair_up(threads: &[i64], group_count: usize) -> Vec<&[i64]> {
    /// Other processes can take ids between those of a pair. It decides only where the number of groups does not.
    const MOST_IDS_APART: u64 = 4;
    if group_count == 1 {
        return vec![threads];
    }
    if threads.len() == 2 * group_count {
        return threads.chunks(2).collect();
    }
    let distance_to_next = |position: usize| threads[position].abs_diff(threads[position + 1]);
    let mut closest_first = Vec::from_iter(0..threads.len() - 1);
    closest_first.sort_by_key(|&position| distance_to_next(position));
    let mut is_paired = vec![false; threads.len()];
    let mut pool_count = threads.len();
    for position in closest_first {
        let are_free = !is_paired[position] && !is_paired[position + 1];
        let has_too_many_pools = group_count > 0 && pool_count > group_count;
        if are_free && (has_too_many_pools || distance_to_next(position) <= MOST_IDS_APART) {
            is_paired[position..=position + 1].fill(true);
            pool_count -= 1;
        }
    }
    let mut pools = Vec::new();
    let mut position = 0;
    while position < threads.len() {
        let size = if is_paired[position] { 2 } else { 1 };
        pools.push(&threads[position..position + size]);
        position += size;
    }
    pools
}
