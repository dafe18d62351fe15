//! Matches collectives by timing alone: the members of one overlap, and end together. The clocks must agree.

use std::collections::{BTreeMap, BTreeSet};

use super::alignment::{Overlap, period};
use super::calls::{CallId, Calls, Place, Seat};
use crate::thresholds::{CLOCK_TOLERANCE_NS, DEVICE_END_SPREAD_NS, HOST_END_SPREAD_NS};

/// How close together the members of one collective have to end.
#[derive(Clone, Copy)]
pub enum Closeness {
    /// As far as clocks can tell.
    Exact,
    Usual,
}

struct Gathering {
    overlap: Overlap,
    /// Of its shortest member.
    duration: i64,
    seats: BTreeSet<Seat>,
    members: Vec<CallId>,
}

/// Whether each rank is with the same two or more others in nine of ten of its sets, as in the all-to-alls of a group.
pub fn are_of_fixed_groups(calls: &Calls, sets: &[Vec<CallId>]) -> bool {
    let mut groups = BTreeMap::<BTreeSet<u32>, usize>::new();
    for members in sets {
        *groups.entry(members.iter().map(|&call| calls.party(call).rank).collect()).or_default() += 1;
    }
    let mut by_rank = BTreeMap::<u32, Vec<(usize, usize)>>::new();
    for (ranks, &count) in &groups {
        for &rank in ranks {
            by_rank.entry(rank).or_default().push((ranks.len(), count));
        }
    }
    by_rank.values().all(|own| {
        let total: usize = own.iter().map(|&(_, count)| count).sum();
        own.iter().any(|&(size, count)| size > 2 && 10 * count >= 9 * total)
    })
}

/// Unrelated transfers often end at nearly the same time, so those that end exactly together are taken first.
pub fn closest_first(calls: &Calls, mut series: Vec<Vec<CallId>>) -> Vec<Vec<CallId>> {
    let mut found = coinciding(calls, &series, Closeness::Exact);
    let taken = BTreeSet::from_iter(found.iter().flatten().copied());
    for own in &mut series {
        own.retain(|call| !taken.contains(call));
    }
    found.extend(coinciding(calls, &series, Closeness::Usual));
    found
}

/// Each of `series` is one rank's calls in order. Returns the sets of two or more calls that are one collective.
pub fn coinciding(calls: &Calls, series: &[impl AsRef<[CallId]>], closeness: Closeness) -> Vec<Vec<CallId>> {
    /// On each side of a call's end, this many collectives are tried.
    const NEAREST: usize = 8;
    let mut all = Vec::new();
    for own in series.iter().map(AsRef::as_ref) {
        let overlaps = Vec::from_iter(own.iter().map(|&call| Overlap::of(calls.party(call), 0)));
        let room = period(&overlaps).map_or(i64::MAX, |period| period / 10);
        all.extend(own.iter().zip(overlaps).map(|(&call, overlap)| (call, overlap, room)));
    }
    // The last to arrive has the shortest call, which tells best when the collective took place.
    all.sort_by_key(|&(call, overlap, _)| {
        (overlap.to.saturating_sub(overlap.from), overlap.to, calls.party(call).rank)
    });
    let mut by_end = BTreeMap::<(i64, usize), Gathering>::new();
    for (call, overlap, room) in all {
        let seat = calls.all[call].seat();
        let spread = if let Place::Stream(_) = calls.all[call].place {
            DEVICE_END_SPREAD_NS
        } else {
            HOST_END_SPREAD_NS
        };
        let fits = |&(&(end, _), known): &(&(i64, usize), &Gathering)| {
            let tolerance = match closeness {
                Closeness::Exact => CLOCK_TOLERANCE_NS,
                Closeness::Usual => spread.saturating_add(known.duration / 4).min(room),
            };
            end.abs_diff(overlap.to) as i64 <= tolerance
                && known.overlap.with(overlap).exists()
                && !known.seats.contains(&seat)
        };
        let key = (overlap.to, by_end.len());
        let near = by_end.range(..key).rev().take(NEAREST).chain(by_end.range(key..).take(NEAREST));
        let found = near.filter(fits).map(|(&key, _)| key).min_by_key(|(end, _)| end.abs_diff(overlap.to));
        let duration = overlap.to.saturating_sub(overlap.from);
        let new = || Gathering { overlap, duration, seats: BTreeSet::new(), members: Vec::new() };
        let gathering = by_end.entry(found.unwrap_or(key)).or_insert_with(new);
        gathering.overlap = gathering.overlap.with(overlap);
        gathering.seats.insert(seat);
        gathering.members.push(call);
    }
    by_end.into_values().map(|gathering| gathering.members).filter(|members| members.len() > 1).collect()
}
