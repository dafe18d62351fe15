//! The order of the work. What needs no clock is matched first, and corrects the clocks for the rest.

use std::collections::BTreeMap;

use super::calls::{CallId, Calls, Ending, Purpose};
use super::collectives::Instance;
use super::cycles::Recordings;
use super::gather::gather;
use super::messages::{Inboxes, Pair};
use super::offsets::{Attendance, Clocks, Correction, Evidence, Ordering};
use super::peerless;
use super::series::families;
use super::silences::Silences;
use super::waits::root_of;
use crate::state::{Delivery, IdVec, Part, Pattern, Role, Window};
use crate::thresholds::LARGEST_DRIFT;

#[derive(Default)]
pub struct Linker {
    calls: Calls,
    silences: Silences,
    /// Of the files that have communication.
    recordings: Recordings,
    clocks: Clocks,
    /// A task runtime's fastest message from each rank to each other.
    runtime_messages: BTreeMap<(u32, u32), Ordering>,
    job_size: u32,
    /// By rank: what turns its own times into run time.
    offsets: BTreeMap<u32, i64>,
}

/// Its calls are on the corrected clocks.
pub struct Matches {
    pub calls: Calls,
    pub instances: Vec<Instance>,
    pub pairs: Vec<Pair>,
    pub correction: Correction,
    /// Two ranks whose calls match, though no offset between their clocks fits them.
    pub strangers: Option<[u32; 2]>,
    /// Two ranks that were not recorded at the same time, even by the corrected clocks.
    pub apart_in_time: Option<[u32; 2]>,
    /// Some rank's clock was moved against that of another on the same host.
    pub moves_within_host: bool,
    pub silences: Silences,
}

impl Linker {
    pub fn add(&mut self, part: &Part) {
        let header = &part.header;
        self.job_size = self.job_size.max(header.job_size.unwrap_or(0));
        let ranks = || header.processes.iter().filter_map(|process| Some((process.rank?, process)));
        let Some(lowest) = ranks().map(|(rank, _)| rank).min() else { return };
        for (rank, process) in ranks() {
            let clock =
                *self.clocks.of_rank.entry(rank).or_insert(if header.may_be_joined { rank } else { lowest });
            self.offsets.insert(rank, part.offset);
            if let Some(extent) = header.extent
                && !process.is_helper
                && part.has_role(Role::is_communication)
            {
                let [from, to] = extent.map(|time| part.run_time(time));
                self.recordings.add(rank, part.stored_as, Window { from, to });
            }
            // A producer that aligns its processes itself gives each a zero of its own.
            if let Some(host) = process.host.as_ref().filter(|_| !header.clock.aligned) {
                self.clocks.hosts.insert(clock, host.clone());
            }
        }
        if let Some([first, last]) = header.extent {
            self.clocks.drift = self.clocks.drift.max((last.abs_diff(first) as f64 * LARGEST_DRIFT) as i64);
        }
        for message in part.tasking.messages.rows() {
            let Some(earlier) = message.sender.get() else { continue };
            let new = Ordering { earlier, later: lowest, lead: i64::MAX, count: 0 };
            let fastest = self.runtime_messages.entry((earlier, lowest)).or_insert(new);
            fastest.lead = fastest.lead.min(message.received - message.sent);
            fastest.count += 1;
        }
        gather(part, &mut self.calls);
        self.silences.gather(part, &mut self.calls);
    }

    pub fn finish(mut self) -> Matches {
        self.calls.complete_communicators();
        for message in self.runtime_messages.values_mut() {
            let [sender, receiver] =
                [message.earlier, message.later].map(|rank| self.offsets.get(&rank).copied().unwrap_or(0));
            message.lead = message.lead.saturating_add(receiver).saturating_sub(sender);
        }
        self.calls.cycles = self.recordings.cycles();
        self.calls.lacks_whole_ranks =
            self.clocks.of_rank.range(..self.job_size).count() < self.job_size as usize;
        let (early, late): (Vec<_>, Vec<_>) =
            families(&self.calls).into_iter().partition(|it| it.needs_no_clock(&self.calls));
        let mut instances = Vec::from_iter(early.iter().flat_map(|it| it.match_in_order(&self.calls)));
        let by_collectives = self.clocks.correct(&self.evidence(&instances, &[]));

        let inboxes = Inboxes::of(&self.calls);
        self.move_clocks(&by_collectives, 1);
        let mut pairs = inboxes.match_in_order(&self.calls, |a, b| {
            self.share_a_clock(&by_collectives, a, b) || self.clocks.share_a_host(a, b)
        });
        self.move_clocks(&by_collectives, -1);
        let correction = self.clocks.correct(&self.evidence(&instances, &pairs));
        self.move_clocks(&correction, 1);
        let strangers = self.part_strangers(&correction, &mut instances, &mut pairs);

        if strangers.is_none() {
            // Now all ranks are on one clock, as far as anything tells.
            pairs = inboxes.match_in_order(&self.calls, |_, _| true);
            pairs.extend(inboxes.match_wildcards(&self.calls));
            instances.extend(late.iter().flat_map(|it| it.match_in_order(&self.calls)));
            let is_matched = matched(&self.calls, &instances, &pairs);
            instances.extend(
                early.iter().chain(&late).flat_map(|it| it.match_by_timing(&self.calls, |id| is_matched[id])),
            );
            pairs.extend(peerless::match_by_timing(&self.calls, |id| is_matched[id]));
        }
        let shifts = correction.shifts();
        let shift_of = |rank: u32| shifts.get(&rank).copied().unwrap_or(0);
        Matches {
            apart_in_time: self.recordings.apart_in_time(shift_of),
            moves_within_host: self.clocks.differ_within_a_host(shift_of),
            calls: self.calls,
            silences: self.silences,
            instances,
            pairs,
            correction,
            strangers,
        }
    }

    fn move_clocks(&mut self, correction: &Correction, direction: i64) {
        let shifts = correction.shifts();
        self.calls.shift(|rank| shifts.get(&rank).map_or(0, |shift| shift.saturating_mul(direction)));
    }

    fn reference_of(&self, correction: &Correction, rank: u32) -> Option<u32> {
        correction.references.get(self.clocks.of_rank.get(&rank)?).copied()
    }

    fn share_a_clock(&self, correction: &Correction, a: u32, b: u32) -> bool {
        self.reference_of(correction, a) == self.reference_of(correction, b)
    }

    fn evidence(&self, instances: &[Instance], pairs: &[Pair]) -> Evidence {
        let calls = &self.calls;
        let mut evidence =
            Evidence { orderings: self.runtime_messages.values().copied().collect(), ..Evidence::default() };
        let mut order = |first: CallId, second: CallId| {
            let (cause, waiter) = (calls.party(first), calls.party(second));
            if calls.all[second].ending != Ending::Never {
                let lead = waiter.completed.saturating_sub(cause.posted);
                evidence.orderings.push(Ordering { earlier: cause.rank, later: waiter.rank, lead, count: 1 });
            }
        };
        for pair in pairs {
            order(pair.send, pair.receive);
            if calls.all[pair.send].purpose == Purpose::Send(Delivery::Synchronous) {
                order(pair.receive, pair.send);
            }
        }
        for instance in instances {
            let members = || instance.members.iter().copied();
            let root = root_of(calls, instance)
                .and_then(|root| members().find(|&id| calls.party(id).rank == root.party.rank));
            match (instance.pattern, root) {
                (Pattern::FromRoot, Some(root)) => members().for_each(|member| order(root, member)),
                (Pattern::ToRoot, Some(root)) => members().for_each(|member| order(member, root)),
                (Pattern::Meeting, _) if members().all(|id| calls.all[id].ending != Ending::Never) => {
                    evidence.meetings.push(Attendance {
                        members: members().map(|id| *calls.party(id)).collect(),
                        leave_together: members().all(|id| calls.all[id].ending == Ending::Blocks),
                    });
                }
                _ => {}
            }
        }
        evidence
    }

    /// Cuts the links between ranks that cannot be of one run, and returns two such ranks.
    fn part_strangers(
        &self,
        correction: &Correction,
        instances: &mut Vec<Instance>,
        pairs: &mut Vec<Pair>,
    ) -> Option<[u32; 2]> {
        let rank_of = |call: CallId| self.calls.party(call).rank;
        let mut strangers = None;
        let mut belong_together = |a: CallId, b: CallId| {
            let do_so = self.share_a_clock(correction, rank_of(a), rank_of(b));
            if !do_so {
                strangers.get_or_insert([rank_of(a), rank_of(b)]);
            }
            do_so
        };
        pairs.retain(|pair| {
            self.calls.all[pair.receive].ending == Ending::Never || belong_together(pair.send, pair.receive)
        });
        for mut instance in std::mem::take(instances) {
            if instance.pattern != Pattern::Meeting
                || instance.members.iter().any(|&id| self.calls.all[id].ending == Ending::Never)
            {
                instances.push(instance);
                continue;
            }
            instance.members.sort_by_key(|&call| self.reference_of(correction, rank_of(call)));
            let sides =
                instance.members.chunk_by(|&a, &b| belong_together(a, b)).filter(|side| side.len() > 1);
            instances.extend(sides.map(|side| Instance { members: side.into(), ..instance }));
        }
        strangers
    }
}

pub fn matched(calls: &Calls, instances: &[Instance], pairs: &[Pair]) -> IdVec<CallId, bool> {
    let mut is_matched = IdVec::zeroed(calls.all.len());
    let of_pairs = pairs.iter().flat_map(|pair| [pair.send, pair.receive]);
    for call in instances.iter().flat_map(|instance| instance.members.iter().copied()).chain(of_pairs) {
        is_matched[call] = true;
    }
    is_matched
}
