//! Corrects the clocks of ranks, where the links demand it. No effect can come before its cause, which bounds an offset.
//! Ranks leave a meeting together, which estimates it. A clock that needs no offset gets none.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::causality::{Side, mended};
use super::demands::Demands;
use super::party::Party;
use crate::state::columnar::coded_enum;
use crate::thresholds::LONGEST_WAKE_NS;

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

/// A clock goes by the lowest rank that is on it.
pub type ClockId = u32;

#[derive(Default)]
pub struct Clocks {
    pub of_rank: BTreeMap<u32, ClockId>,
    pub hosts: BTreeMap<ClockId, String>,
    /// How far two clocks may drift apart in the course of the run.
    pub drift: i64,
}

/// What is known of the order of things on different clocks.
#[derive(Default)]
pub struct Evidence {
    pub meetings: Vec<Attendance>,
    pub orderings: Vec<Ordering>,
}

/// The members of one meeting.
pub struct Attendance {
    pub members: Vec<Party>,
    /// They all stay in it until it is over.
    pub leave_together: bool,
}

/// Something on one rank came before something on another.
#[derive(Clone, Copy)]
pub struct Ordering {
    pub earlier: u32,
    pub later: u32,
    /// By how much, as recorded. It is negative if the clocks disagree.
    pub lead: i64,
    /// It stands for this many, and has the least lead of them.
    pub count: usize,
}

#[derive(Default)]
pub struct Correction {
    pub offsets: Vec<ClockOffset>,
    /// By clock: the first clock that it is tied to. Links between clocks that differ here fit no offset.
    pub references: BTreeMap<ClockId, ClockId>,
}

impl Correction {
    pub fn shifts(&self) -> BTreeMap<u32, i64> {
        self.offsets.iter().map(|offset| (offset.rank, offset.offset_ns)).collect()
    }
}

/// The members of a meeting whose clocks are placed, on the clock of `reference`.
#[derive(Clone, Copy)]
struct Placed {
    reference: ClockId,
    last_arrival: i64,
    first_end: i64,
    /// Of the first to be placed.
    end: i64,
}

struct Solver<'a> {
    clocks: &'a Clocks,
    evidence: &'a Evidence,
    /// By clock: its parties, each with its meeting's position, and its orderings.
    parties: BTreeMap<ClockId, Vec<(usize, &'a Party)>>,
    orderings: BTreeMap<ClockId, Vec<Ordering>>,
    placed: Vec<Option<Placed>>,
    offsets: BTreeMap<ClockId, ClockOffset>,
    references: BTreeMap<ClockId, ClockId>,
}

impl Clocks {
    pub fn share_a_host(&self, rank: u32, other: u32) -> bool {
        let host = |rank| self.hosts.get(self.of_rank.get(&rank)?);
        host(rank).is_some() && host(rank) == host(other)
    }

    pub fn differ_within_a_host(&self, shift_of: impl Fn(u32) -> i64) -> bool {
        let mut by_host = BTreeMap::new();
        self.hosts
            .iter()
            .any(|(&clock, host)| *by_host.entry(host).or_insert(shift_of(clock)) != shift_of(clock))
    }

    pub fn correct(&self, evidence: &Evidence) -> Correction {
        let (parties, orderings, offsets, references) = Default::default();
        let placed = vec![None; evidence.meetings.len()];
        let mut solver = Solver { clocks: self, evidence, parties, orderings, placed, offsets, references };
        for (position, Attendance { members, .. }) in evidence.meetings.iter().enumerate() {
            for party in members {
                solver.parties.entry(self.of_rank[&party.rank]).or_default().push((position, party));
            }
        }
        for ordering in &evidence.orderings {
            let ends = [ordering.earlier, ordering.later].map(|rank| self.of_rank.get(&rank));
            if let [Some(&earlier), Some(&later)] = ends
                && earlier != later
            {
                for clock in [earlier, later] {
                    solver.orderings.entry(clock).or_default().push(Ordering { earlier, later, ..*ordering });
                }
            }
        }
        for clock in BTreeSet::from_iter(self.of_rank.values().copied()) {
            if !solver.references.contains_key(&clock) {
                solver.place_from(clock);
            }
        }
        solver.mend_together();
        let of_rank = |(&rank, clock)| Some(ClockOffset { rank, ..solver.offsets.get(clock)?.clone() });
        let offsets =
            self.of_rank.iter().filter_map(of_rank).filter(|offset| offset.offset_ns != 0).collect();
        Correction { offsets, references: solver.references }
    }
}

impl Solver<'_> {
    /// Places all clocks that can be reached from `reference`. Meetings say more than messages, so they go first.
    fn place_from(&mut self, reference: ClockId) {
        let mut in_use = BTreeSet::new();
        let mut tried = BTreeSet::new();
        let mut by_meetings = VecDeque::from([reference]);
        let mut by_messages = VecDeque::new();
        while let Some(clock) = by_meetings.pop_front().or_else(|| by_messages.pop_front()) {
            if self.references.contains_key(&clock) || !tried.insert(clock) {
                continue;
            }
            let demands = self.demands(clock, reference);
            let slack = LONGEST_WAKE_NS.saturating_add(self.clocks.drift);
            let offset_ns = demands.offset(&in_use, self.clocks.share_a_host(clock, reference), slack);
            if demands.rule_out(offset_ns, slack) {
                continue;
            }
            let (basis, matches) = match demands.meetings {
                0 => (Basis::Messages, demands.messages),
                meetings => (Basis::Collectives, meetings),
            };
            self.offsets.insert(clock, ClockOffset { rank: clock, offset_ns, basis, matches });
            self.references.insert(clock, reference);
            in_use.insert(offset_ns);
            for &(position, party) in self.parties.get(&clock).into_iter().flatten() {
                let [arrival, end] =
                    [party.posted, party.completed].map(|time| time.saturating_add(offset_ns));
                self.placed[position] =
                    Some(match self.placed[position].filter(|known| known.reference == reference) {
                        Some(known) => Placed {
                            last_arrival: known.last_arrival.max(arrival),
                            first_end: known.first_end.min(end),
                            ..known
                        },
                        None => {
                            let members = &self.evidence.meetings[position].members;
                            by_meetings.extend(members.iter().map(|other| self.clocks.of_rank[&other.rank]));
                            Placed { reference, last_arrival: arrival, first_end: end, end }
                        }
                    });
            }
            let others =
                self.orderings.get(&clock).into_iter().flatten().flat_map(|it| [it.earlier, it.later]);
            by_messages.extend(BTreeSet::from_iter(others));
        }
    }

    /// Only for clocks that are seen to differ. Those of one host are one, so they cannot be adjusted apart.
    fn mend_together(&mut self) {
        let placed = Vec::from_iter(self.offsets.values().map(|offset| offset.offset_ns));
        let clocks = Vec::from_iter(self.offsets.keys().copied());
        let hosts = &self.clocks.hosts;
        let are_apart = BTreeSet::from_iter(hosts.values()).len() == hosts.len();
        let are_tied = self.references.values().all(|reference| Some(reference) == clocks.first());
        if !are_apart || !are_tied || placed.iter().all(|&offset| offset == 0) {
            return;
        }
        let side = |rank: u32, arrival, end| {
            Some(Side { clock: clocks.binary_search(self.clocks.of_rank.get(&rank)?).ok()?, arrival, end })
        };
        let meetings = self.evidence.meetings.iter().map(|meeting| {
            meeting.members.iter().map(|party| side(party.rank, party.posted, party.completed)).collect()
        });
        let messages = self.evidence.orderings.iter().map(|ordering| {
            Some(vec![side(ordering.earlier, 0, i64::MAX)?, side(ordering.later, i64::MIN, ordering.lead)?])
        });
        let links = Vec::from_iter(meetings.chain(messages).flatten());
        let Some(offsets) = mended(&placed, &links) else { return };
        for (offset, new) in self.offsets.values_mut().zip(&offsets) {
            offset.offset_ns = new.saturating_sub(offsets[0]);
        }
    }

    fn demands(&self, clock: ClockId, reference: ClockId) -> Demands {
        let mut demands = Demands::default();
        for &(position, party) in self.parties.get(&clock).into_iter().flatten() {
            let Some(placed) = self.placed[position].filter(|known| known.reference == reference) else {
                continue;
            };
            demands.at_least.push(placed.last_arrival.saturating_sub(party.completed));
            demands.at_most.push(placed.first_end.saturating_sub(party.posted));
            demands.meetings += 1;
            if self.evidence.meetings[position].leave_together {
                demands.end_gaps.push(placed.end.saturating_sub(party.completed));
            }
        }
        for &Ordering { earlier, later, lead, count } in self.orderings.get(&clock).into_iter().flatten() {
            let other = if earlier == clock { later } else { earlier };
            if self.references.get(&other) == Some(&reference) {
                let offset = self.offsets[&other].offset_ns;
                match later == clock {
                    true => demands.at_least.push(offset.saturating_sub(lead)),
                    false => demands.at_most.push(offset.saturating_add(lead)),
                }
                demands.messages += count;
            }
        }
        demands
    }
}
