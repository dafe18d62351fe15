//! Sorts the collectives into series: those of one name that one rank makes in what is probably one communicator.

use std::collections::{BTreeMap, BTreeSet};

use super::alignment::Overlap;
use super::calls::{Call, CallId, Calls, Name, Place, Purpose};
use crate::state::Pattern;

pub struct Series {
    pub rank: u32,
    pub calls: Vec<CallId>,
    /// The communicators that it may be in. If there are none, it may be in any.
    pub candidates: Vec<Name>,
}

impl Series {
    pub fn overlaps(&self, calls: &Calls) -> Vec<Overlap> {
        self.calls.iter().map(|&call| Overlap::of(calls.party(call), 0)).collect()
    }
}

/// The series that may belong together.
pub struct Family {
    pub pattern: Pattern,
    /// If it is recorded.
    pub communicator: Option<Name>,
    pub series: Vec<Series>,
}

pub fn families(calls: &Calls) -> Vec<Family> {
    let joins = calls.in_order(|call| matches!(call.purpose, Purpose::Join(_)));
    let pools = pools(calls, &joins);
    let mut sorted = BTreeMap::<_, BTreeMap<(u32, Place), Vec<CallId>>>::new();
    for id in joins {
        let call = &calls.all[id];
        let Purpose::Join(pattern) = call.purpose else { continue };
        let place = match call.place {
            _ if call.communicator.is_some() => Place::Thread,
            Place::Worker(thread) => Place::Worker(pools[&(call.party.rank, thread)].first_thread),
            place => place,
        };
        // By their texts, so that the order of the files does not matter.
        let key =
            (calls.names.text(call.operation), call.communicator.map(|name| calls.names.text(name)), pattern);
        sorted.entry(key).or_default().entry((call.party.rank, place)).or_default().push(id);
    }
    let series = |((rank, place), own): ((u32, Place), Vec<CallId>)| {
        let candidates = match (calls.all[own[0]].communicator, place) {
            (Some(communicator), _) => vec![communicator],
            (None, Place::Worker(thread)) => pools[&(rank, thread)].candidates.clone(),
            (None, _) => calls.groups_of(rank).iter().map(|group| group.communicator).collect(),
        };
        Series { rank, calls: own, candidates }
    };
    let family = |((_, _, pattern), own): (_, BTreeMap<_, _>)| {
        let series = Vec::from_iter(own.into_iter().map(series));
        Family { pattern, communicator: calls.all[series[0].calls[0]].communicator, series }
    };
    sorted.into_iter().map(family).collect()
}

/// The worker threads of one group.
#[derive(Clone)]
struct Pool {
    first_thread: i64,
    candidates: Vec<Name>,
}

/// By rank and thread. A group starts its two workers when it is made, so their ids rise with the order of the groups.
/// A worker that had nothing to do is not in the trace.
fn pools(calls: &Calls, joins: &[CallId]) -> BTreeMap<(u32, i64), Pool> {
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
    let distance = |first: usize| threads[first].abs_diff(threads[first + 1]);
    let mut firsts = Vec::from_iter(0..threads.len() - 1);
    firsts.sort_by_key(|&first| distance(first));
    let mut partner = vec![None; threads.len()];
    let mut pool_count = threads.len();
    for first in firsts {
        let is_needed = group_count > 0 && pool_count > group_count;
        if partner[first].is_none()
            && partner[first + 1].is_none()
            && (is_needed || distance(first) <= MOST_IDS_APART)
        {
            partner[first] = Some(first + 1);
            partner[first + 1] = Some(first);
            pool_count -= 1;
        }
    }
    let pool = |first: usize| match partner[first] {
        Some(other) if other < first => None,
        other => Some(&threads[first..=other.unwrap_or(first)]),
    };
    (0..threads.len()).filter_map(pool).collect()
}
