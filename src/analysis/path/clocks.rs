//! Estimates how far the clocks of different files disagree.

use std::collections::{BTreeMap, VecDeque};

use serde::Serialize;

use super::collectives::Collective;
use crate::analysis::events::SpanRef;
use crate::analysis::spread::median;
use crate::state::{Part, Window};

#[derive(Clone, Debug, Serialize)]
pub struct ClockOffset {
    pub rank: u32,
    /// What was added to that rank's times.
    pub offset_ns: i64,
    /// `collectives` or `messages`, and how many.
    pub basis: &'static str,
    pub matches: usize,
}

/// By a pair of parts: what to add to the second's times to agree with the first's, and on what grounds.
type Estimates = BTreeMap<(usize, usize), (i64, &'static str, usize)>;

fn rank_of(part: &Part) -> Option<u32> {
    part.header.processes.iter().filter_map(|process| process.rank).min()
}

/// Shifts the parts onto the clock of the lowest rank that each has met, and says by how much.
pub fn align(parts: &mut [Part], collectives: &[Collective]) -> Vec<ClockOffset> {
    let mut estimates = from_collectives(parts, collectives);
    estimates.extend(from_messages(parts));
    let reversed: Vec<_> = estimates
        .iter()
        .map(|(&(a, b), &(offset, basis, count))| ((b, a), (offset.saturating_neg(), basis, count)))
        .collect();
    estimates.extend(reversed);

    let mut order: Vec<usize> = (0..parts.len()).collect();
    order.sort_by_key(|&part| rank_of(&parts[part]));
    let mut shifts = vec![None::<i64>; parts.len()];
    let mut reported = Vec::new();
    for first in order {
        let mut reached = VecDeque::from_iter(shifts[first].is_none().then_some((first, 0)));
        shifts[first].get_or_insert(0);
        while let Some((known, shift)) = reached.pop_front() {
            for (&(_, next), &(offset, basis, matches)) in estimates.range((known, 0)..=(known, usize::MAX)) {
                if shifts[next].is_none() {
                    let offset_ns = *shifts[next].insert(offset.saturating_add(shift));
                    reached.push_back((next, offset_ns));
                    reported.extend(rank_of(&parts[next]).map(|rank| ClockOffset {
                        rank,
                        offset_ns,
                        basis,
                        matches,
                    }));
                }
            }
        }
    }
    parts
        .iter_mut()
        .zip(shifts)
        .for_each(|(part, shift)| part.offset = part.offset.saturating_add(shift.unwrap_or(0)));
    reported.sort_by_key(|offset| offset.rank);
    reported
}

/// A window that is just one span, as `--within` gives, moves with that span's clock.
/// `parts` are aligned, and had `offsets` before.
pub fn moved_window(window: Window, parts: &[Part], offsets: &[i64]) -> Window {
    let shift = parts.iter().zip(offsets).find_map(|(part, before)| {
        let shift = part.offset.saturating_sub(*before);
        let moved = (window.from.saturating_add(shift), window.to.saturating_add(shift));
        let mut times = part.spans.start.iter().zip(part.spans.end.iter());
        times.any(|(&start, &end)| (part.run_time(start), part.run_time(end)) == moved).then_some(moved)
    });
    shift.map_or(window, |(from, to)| Window { from, to })
}

/// Ranks leave a collective together, so the median gap between their ends is the error of their clocks.
fn from_collectives(parts: &[Part], collectives: &[Collective]) -> Estimates {
    let end_of = |member: SpanRef| {
        let (part, span) = member.in_parts(parts);
        part.run_time(part.spans.end[span])
    };
    let mut gaps: BTreeMap<(usize, usize), Vec<i64>> = BTreeMap::new();
    for Collective { members, .. } in collectives.iter().filter(|collective| collective.is_symmetric) {
        let first = members[0].awaits;
        for other in members.iter().map(|member| member.awaits).filter(|other| other.part != first.part) {
            gaps.entry((first.part as usize, other.part as usize))
                .or_default()
                .push(end_of(first).saturating_sub(end_of(other)));
        }
    }
    gaps.into_iter().map(|(pair, mut gaps)| (pair, (median(&mut gaps), "collectives", gaps.len()))).collect()
}

/// Where messages arrive before they are sent, the fastest in each direction are taken to be equally fast.
fn from_messages(parts: &[Part]) -> Estimates {
    let part_of: BTreeMap<u32, usize> = parts
        .iter()
        .enumerate()
        .filter_map(|(number, part)| Some((rank_of(part)?.checked_add(1)?, number)))
        .collect();
    let mut fastest: BTreeMap<(usize, usize), (i64, usize)> = BTreeMap::new();
    for (receiver, part) in parts.iter().enumerate() {
        for message in part.messages.rows() {
            if let Some(&sender) = part_of.get(&message.sender).filter(|&&sender| sender != receiver) {
                let (latency, count) = fastest.entry((sender, receiver)).or_insert((i64::MAX, 0));
                *latency = (message.received - message.sent).min(*latency);
                *count = *count + 1;
            }
        }
    }
    let impossible = fastest.iter().filter(|(_, (latency, _))| *latency < 0);
    let estimate = |(&(sender, receiver), &(there, count)): (&(usize, usize), &(i64, usize))| {
        let (back, count_back) = fastest.get(&(receiver, sender)).copied().unwrap_or((-there, 0));
        ((sender, receiver), (back / 2 - there / 2, "messages", count + count_back))
    };
    impossible.map(estimate).collect()
}
