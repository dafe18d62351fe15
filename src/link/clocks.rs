//! Puts the parts on one clock: first as their own clocks say, and then as their links require.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::collectives::Collective;
use crate::median::median;
use crate::state::columnar::coded_enum;
use crate::state::notes::NoteKind;
use crate::state::{Header, IdVec, Notes, Part, PartId};

const NO_SHARED_CLOCK: NoteKind = NoteKind::notice(
    "no-shared-clock",
    "files without a wall clock keep their own timestamps, so their order in time is not certain",
);

/// Returns each part's offset, and the Unix time of the run's zero if any part knows it.
pub fn as_recorded(headers: &[&Header], notes: &mut Notes) -> (Vec<i64>, Option<i64>) {
    let clocks = || headers.iter().map(|header| header.clock);
    let wall_zero = clocks().filter_map(|clock| Some(clock.wall?.saturating_add(clock.zero))).min();
    let floating = |header: &&&Header| header.clock.wall.is_none() && !header.clock.aligned;
    let floating_zero = headers.iter().filter(floating).map(|header| header.clock.zero).min().unwrap_or(0);
    if headers.len() > 1 {
        for header in headers.iter().filter(floating) {
            notes.add(&NO_SHARED_CLOCK, || header.source.clone());
        }
    }
    let offsets = clocks().map(|clock| match (clock.wall, wall_zero) {
        _ if clock.aligned => clock.zero.saturating_neg(),
        (Some(wall), Some(wall_zero)) => wall.saturating_sub(wall_zero),
        _ => floating_zero.saturating_neg(),
    });
    (offsets.collect(), wall_zero)
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClockOffset {
    pub rank: u32,
    /// What was added to that rank's times.
    pub offset_ns: i64,
    pub basis: Basis,
    /// How many of those there were.
    pub matches: usize,
}

coded_enum! {
    /// The evidence for an offset.
    Basis {
        #[default]
        Collectives = "collectives",
        Messages = "messages",
    }
}

/// What to add to the times of one part to agree with those of another.
#[derive(Clone, Copy)]
struct Estimate {
    offset: i64,
    basis: Basis,
    matches: usize,
}

/// By the other part, and then the one.
type Estimates = BTreeMap<(PartId, PartId), Estimate>;

/// What shifts each part onto the clock of the lowest rank that it has met.
pub fn correct(
    lowest_ranks: &IdVec<PartId, Option<u32>>,
    collectives: &[Collective],
    latencies: &Latencies,
) -> (IdVec<PartId, i64>, Vec<ClockOffset>) {
    let mut estimates = from_collectives(collectives);
    estimates.extend(latencies.estimates(lowest_ranks));
    for ((a, b), estimate) in estimates.clone() {
        estimates.insert((b, a), Estimate { offset: estimate.offset.saturating_neg(), ..estimate });
    }

    let mut order = Vec::from_iter(lowest_ranks.ids());
    order.sort_by_key(|&part| lowest_ranks[part]);
    let mut shifts = IdVec::filled(None::<i64>, lowest_ranks.len());
    let mut reported = Vec::new();
    for first in order {
        if shifts[first].is_some() {
            continue;
        }
        shifts[first] = Some(0);
        let mut reached = VecDeque::from([(first, 0)]);
        while let Some((known, shift)) = reached.pop_front() {
            for (&(_, next), estimate) in estimates.range((known, PartId::FIRST)..(known + 1, PartId::FIRST))
            {
                if shifts[next].is_none() {
                    let Estimate { offset, basis, matches } = *estimate;
                    let offset_ns = *shifts[next].insert(offset.saturating_add(shift));
                    reached.push_back((next, offset_ns));
                    reported.extend(lowest_ranks[next].map(|rank| ClockOffset {
                        rank,
                        offset_ns,
                        basis,
                        matches,
                    }));
                }
            }
        }
    }
    reported.sort_by_key(|offset| offset.rank);
    (shifts.into_iter().map(Option::unwrap_or_default).collect(), reported)
}

/// Ranks leave a meeting together, so the median gap between their ends is the error of their clocks.
fn from_collectives(collectives: &[Collective]) -> Estimates {
    let mut gaps: BTreeMap<(PartId, PartId), Vec<i64>> = BTreeMap::new();
    for Collective { members, .. } in collectives.iter().filter(|collective| collective.ends_together) {
        let first = members[0];
        for other in members.iter().filter(|other| other.part != first.part) {
            gaps.entry((first.part, other.part))
                .or_default()
                .push(first.completed.saturating_sub(other.completed));
        }
    }
    let estimate = |mut gaps: Vec<i64>| Estimate {
        offset: median(&mut gaps),
        basis: Basis::Collectives,
        matches: gaps.len(),
    };
    gaps.into_iter().map(|(pair, gaps)| (pair, estimate(gaps))).collect()
}

/// The messages of a task runtime, by the sender's rank and the receiver's part.
#[derive(Default)]
pub struct Latencies(BTreeMap<(u32, PartId), Fastest>);

#[derive(Clone, Copy)]
struct Fastest {
    latency: i64,
    of: usize,
}

impl Latencies {
    pub fn add(&mut self, part: &Part) {
        for message in part.tasking.messages.rows() {
            let Some(sender) = message.sender.get() else { continue };
            let fastest =
                self.0.entry((sender, part.stored_as)).or_insert(Fastest { latency: i64::MAX, of: 0 });
            fastest.latency = fastest.latency.min(message.received - message.sent);
            fastest.of += 1;
        }
    }

    /// Where messages arrive before they are sent, the fastest in each direction are taken to be equally fast.
    fn estimates(&self, lowest_ranks: &IdVec<PartId, Option<u32>>) -> Estimates {
        let part_of: BTreeMap<u32, PartId> =
            lowest_ranks.with_ids().filter_map(|(part, &rank)| Some((rank?, part))).collect();
        let estimate = |(&(sending_rank, receiver), there): (&(u32, PartId), &Fastest)| {
            let sender = *part_of.get(&sending_rank).filter(|&&sender| sender != receiver)?;
            let back = lowest_ranks[receiver].and_then(|rank| self.0.get(&(rank, sender)));
            let back = back.copied().unwrap_or(Fastest { latency: -there.latency, of: 0 });
            let offset = back.latency / 2 - there.latency / 2;
            Some((
                (sender, receiver),
                Estimate { offset, basis: Basis::Messages, matches: there.of + back.of },
            ))
        };
        self.0.iter().filter(|(_, fastest)| fastest.latency < 0).filter_map(estimate).collect()
    }
}
