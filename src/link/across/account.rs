//! What was matched and what was not, for people and for what-ifs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::calls::{Call, CallId, Ending, Name, Purpose};
use super::collectives::Instance;
use super::linker::{Matches, matched};
use super::messages::Certainty;
use super::party::Party;
use crate::meaning::is_shutdown;
use crate::state::notes::{CLOCK_SKEW, MIXED_RUNS, NoteKind};
use crate::state::{Delivery, Note, Pattern};
use crate::thresholds::{LARGEST_BUFFERED_BYTES, SHORTEST_WAIT_NS};
use crate::units::{Unit, counted};

pub const UNMATCHED_MESSAGES: NoteKind = NoteKind::notice(
    "unmatched-messages",
    "sends or receives have no certain partner, so it is unknown what they waited for; their partners may lie outside the \
     input, or their peers were not recorded",
);
pub const UNMATCHED_COLLECTIVES: NoteKind = NoteKind::notice(
    "unmatched-collectives",
    "collectives lack the calls of other ranks, so their time includes waiting for what is not in the input; give all ranks' \
     files of one capture",
);
pub const INFERRED_PEERS: NoteKind = NoteKind::notice(
    "inferred-peers",
    "sends and receives were matched by their timing alone, so predictions are less sure",
);
pub const INFERRED_WAITS: NoteKind = NoteKind::notice(
    "inferred-waits",
    "ranks seem to wait for each other in calls that are not recorded, such as MPI_Comm_split; to be sure, put a range \
     around those calls and name it with --collective",
);
pub const ANY_SOURCE: NoteKind = NoteKind::notice(
    "any-source",
    "receives took whichever rank's message came first; a replay keeps that order, so if work is handed out by it, \
     gains and predictions can be far off, and only a rerun tells",
);

/// What went on in one group of ranks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CommunicatorUse {
    /// `None` if the profiler does not tell groups apart.
    pub name: Option<String>,
    pub ranks: BTreeSet<u32>,
    pub messages: u64,
    /// By name.
    pub collectives: BTreeMap<String, u64>,
}

pub struct Account {
    pub open_ends: Vec<Party>,
    /// About the run, and about what its paths lack.
    pub notes: Vec<Note>,
    pub gaps: Vec<Note>,
}

impl Matches {
    pub fn communicators(&self) -> Vec<CommunicatorUse> {
        let calls = &self.calls;
        let mut uses = BTreeMap::<(Option<&str>, Vec<u32>), CommunicatorUse>::new();
        // Groups without a name are told apart by their members.
        let key = |name: Option<Name>, members: &[CallId]| {
            let ranks = members.iter().filter(|_| name.is_none()).map(|&call| calls.party(call).rank);
            (name.map(|name| calls.names.text(name)), Vec::from_iter(BTreeSet::from_iter(ranks)))
        };
        for instance in self.instances.iter().filter(|instance| !is_shutdown(instance.name(calls))) {
            let Instance { members, communicator, .. } = instance;
            let entry = uses.entry(key(*communicator, members)).or_default();
            entry.ranks.extend(members.iter().map(|&call| calls.party(call).rank));
            if instance.pattern == Pattern::Transfers {
                entry.messages += 1;
            } else {
                *entry.collectives.entry(instance.name(calls).into()).or_default() += 1;
            }
        }
        for pair in self.pairs.iter().filter(|pair| pair.certainty != Certainty::Guessed) {
            let send = &calls.all[pair.send];
            let only_group =
                if let [only] = calls.groups_of(send.party.rank) { Some(only.communicator) } else { None };
            let entry = uses.entry(key(send.communicator.or(only_group), &[])).or_default();
            entry.ranks.extend([pair.send, pair.receive].map(|call| calls.party(call).rank));
            entry.messages += 1;
        }
        uses.into_iter()
            .map(|((name, _), entry)| CommunicatorUse { name: name.map(String::from), ..entry })
            .collect()
    }

    fn member_count(&self, call: &Call, communicator: Option<Name>) -> Option<u32> {
        Some(call.member_count).filter(|&count| count > 0).or_else(|| self.calls.member_count(communicator?))
    }

    /// Receives that name no sender, on ranks where such receives got the messages of several.
    fn contested_receive_count(&self) -> u64 {
        let mut senders_by_receiver = BTreeMap::<u32, Vec<u32>>::new();
        for pair in self.pairs.iter().filter(|pair| pair.certainty == Certainty::Inferred) {
            let receive = &self.calls.all[pair.receive];
            if receive.peer_place.is_none() {
                let sender = self.calls.party(pair.send).rank;
                senders_by_receiver.entry(receive.party.rank).or_default().push(sender);
            }
        }
        let is_contested = |senders: &Vec<u32>| senders.iter().any(|&sender| sender != senders[0]);
        senders_by_receiver.into_values().filter(is_contested).map(|senders| senders.len() as u64).sum()
    }

    pub fn account(&self) -> Account {
        let calls = &self.calls;
        let mut is_settled = matched(calls, &self.instances, &self.pairs);
        for pair in self.pairs.iter().filter(|pair| pair.certainty == Certainty::Guessed) {
            is_settled[pair.send] = false;
            is_settled[pair.receive] = false;
        }
        let mut inferred_peers =
            self.pairs.iter().filter(|pair| pair.certainty == Certainty::Timing).count() as u64;
        for Instance { members, communicator, pattern, .. } in &self.instances {
            let lacks_ranks = calls.lacks_ranks_at(members[0]);
            let lacks_members = if *pattern == Pattern::Transfers {
                inferred_peers += 1;
                lacks_ranks
            } else {
                let count = self.member_count(&calls.all[members[0]], *communicator);
                count.map_or(lacks_ranks, |count| members.len() < count as usize)
            };
            if lacks_members {
                for &member in members {
                    is_settled[member] = false;
                }
            }
        }
        let mut open_ends = calls.unknown_waits.clone();
        let mut unmatched_messages = open_ends.len() as u64;
        let mut unmatched_collectives = 0;
        open_ends.extend(&calls.unlinked_calls);
        for (_, call) in
            calls.all.with_ids().filter(|&(id, call)| !is_settled[id] && call.ending != Ending::Never)
        {
            let waited = call.party.completed.saturating_sub(call.party.waits_from);
            let may_have_waited = match call.purpose {
                Purpose::Join(pattern) => {
                    let groups = calls.groups_of(call.party.rank);
                    let is_alone = !groups.is_empty() && groups.iter().all(|group| group.member_count == 1);
                    if is_alone || self.member_count(call, call.communicator) == Some(1) {
                        continue;
                    }
                    if pattern == Pattern::Transfers {
                        unmatched_messages += 1;
                    } else {
                        unmatched_collectives += 1;
                    }
                    true
                }
                Purpose::Send(Delivery::Buffered | Delivery::BufferedIfSmall) => {
                    unmatched_messages += 1;
                    call.bytes > LARGEST_BUFFERED_BYTES
                        || call.ending == Ending::Blocks && waited >= SHORTEST_WAIT_NS
                }
                Purpose::Send(Delivery::Synchronous) | Purpose::Receive => {
                    unmatched_messages += 1;
                    true
                }
            };
            if may_have_waited {
                open_ends.push(call.party);
            }
        }
        let counts = [
            (UNMATCHED_MESSAGES, unmatched_messages),
            (UNMATCHED_COLLECTIVES, unmatched_collectives),
            (INFERRED_PEERS, inferred_peers),
            (ANY_SOURCE, self.contested_receive_count()),
        ];
        let gaps = counts
            .into_iter()
            .filter(|&(_, count)| count > 0)
            .map(|(kind, count)| kind.note(count, None))
            .collect();
        Account { open_ends, notes: self.notes(), gaps }
    }

    fn notes(&self) -> Vec<Note> {
        let mut notes = Vec::new();
        if let Some([a, b]) = self.strangers {
            let place = format!("the calls of ranks {} and {} fit no one clock", a.min(b), a.max(b));
            notes.push(MIXED_RUNS.note(1, Some(place)));
        } else if let Some([earlier, later]) = self.apart_in_time {
            let place = format!("rank {earlier} had ended before rank {later} began");
            notes.push(MIXED_RUNS.note(1, Some(place)));
        }
        let offsets = &self.correction.offsets;
        if let Some(largest) = offsets.iter().max_by_key(|offset| offset.offset_ns.unsigned_abs()) {
            let mut message = format!(
                "the clocks of the ranks disagree, so the times of {} were moved, by up to {} on rank {}",
                counted(offsets.len() as u64, "rank"),
                Unit::Nanoseconds.change(largest.offset_ns),
                largest.rank
            );
            if self.moves_within_host {
                message += "; ranks that name one host should share its clock, so check that the files are of one run";
            }
            notes.push(CLOCK_SKEW.worded(1, message));
        }
        notes
    }
}
