//! The sends, receives and collectives of all ranks, before any are matched.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::cycles::Cycles;
use super::party::Party;
use crate::state::ids::ids;
use crate::state::{Delivery, IdVec, Maybe, Pattern, Process};

ids! {
    CallId,
    /// The name of an operation or of a communicator.
    Name,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Join(Pattern),
    Send(Delivery),
    Receive,
}

/// Where a call runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Thread,
    /// These two have the id of the thread or stream.
    Worker(i64),
    Stream(i64),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    /// The rank waits in the call itself.
    Blocks,
    /// It waits in a later call.
    Awaited,
    /// It asks again and again, and only its last question is recorded.
    Polled,
    /// Its span ends when it stops waiting, and nothing says when it began to.
    Unmarked,
    /// Nothing waits for it.
    Never,
}

#[derive(Clone, Copy)]
pub struct Call {
    pub party: Party,
    pub purpose: Purpose,
    pub place: Place,
    pub ending: Ending,
    pub operation: Name,
    pub communicator: Option<Name>,
    /// 0 if it is not recorded.
    pub member_count: u32,
    /// The peer or the root.
    pub peer_place: Maybe<u32>,
    pub peer_rank: Maybe<u32>,
    pub tag: Maybe<u64>,
    pub sequence: Maybe<u64>,
    pub bytes: u64,
    pub device: Maybe<u32>,
    /// For a receive: when its thread last did anything before the span that completes it.
    pub quiet_since: i64,
}

/// One member of a collective: a rank, or one of the devices that it drives.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seat {
    pub rank: u32,
    pub device: Option<u32>,
}

impl Call {
    pub fn seat(&self) -> Seat {
        Seat { rank: self.party.rank, device: self.device.get() }
    }
}

#[derive(Default)]
pub struct Names {
    texts: IdVec<Name, String>,
    ids: FxHashMap<String, Name>,
}

impl Names {
    pub fn of(&mut self, text: &str) -> Name {
        self.ids.get(text).copied().unwrap_or_else(|| {
            let name = self.texts.add(text.into());
            self.ids.insert(text.into(), name);
            name
        })
    }

    pub fn text(&self, name: Name) -> &str {
        &self.texts[name]
    }
}

#[derive(Clone, Copy)]
pub struct Group {
    pub communicator: Name,
    pub member_count: u32,
    pub place: u32,
    pub has_workers: bool,
}

#[derive(Default)]
pub struct Calls {
    pub all: IdVec<CallId, Call>,
    pub names: Names,
    /// Waits for requests that are not in the recording.
    pub unknown_waits: Vec<Party>,
    /// Long calls to a communication library that may wait for other ranks, and of which nothing says for which.
    pub unlinked_calls: Vec<Party>,
    pub cycles: Cycles,
    /// Some ranks of the job are not in the input at all.
    pub lacks_whole_ranks: bool,
    /// By rank: its communicators, in the order in which they were made.
    groups: BTreeMap<u32, Vec<Group>>,
    /// By communicator and place.
    members: BTreeMap<(Name, u32), u32>,
    member_counts: FxHashMap<Name, u32>,
    /// The ranks whose recordings begin before they communicate.
    pub recorded_from_start: BTreeSet<u32>,
}

impl Calls {
    pub fn add_process(&mut self, process: &Process) {
        let Some(rank) = process.rank.filter(|rank| !self.groups.contains_key(rank)) else { return };
        let mut groups = Vec::new();
        for membership in &process.memberships {
            let communicator = self.names.of(&membership.communicator);
            let member_count = membership.member_count;
            self.members.insert((communicator, membership.place), rank);
            self.member_counts.insert(communicator, member_count);
            groups.push(Group {
                communicator,
                member_count,
                place: membership.place,
                has_workers: membership.has_workers,
            });
        }
        self.groups.insert(rank, groups);
    }

    /// Numbers the members of each communicator that no file lists, in the order of their ranks, as frameworks do.
    pub fn complete_communicators(&mut self) {
        let mut users = BTreeMap::<Name, (BTreeSet<u32>, u32)>::new();
        for call in &self.all {
            if let Some(communicator) =
                call.communicator.filter(|name| !self.member_counts.contains_key(name))
            {
                let (ranks, highest_place) = users.entry(communicator).or_default();
                ranks.insert(call.party.rank);
                *highest_place = call.peer_place.get().unwrap_or(0).max(*highest_place);
            }
        }
        for (communicator, (ranks, highest_place)) in users {
            if (highest_place as usize) < ranks.len() {
                self.members.extend((0..).zip(ranks).map(|(place, rank)| ((communicator, place), rank)));
            }
        }
    }

    pub fn cycle_of(&self, call: &Call) -> usize {
        self.cycles.of_file.get(&call.party.part).copied().unwrap_or(0)
    }

    /// Whether some rank of the job was not recorded at the time of a call.
    pub fn lacks_ranks_at(&self, call: CallId) -> bool {
        self.lacks_whole_ranks || self.cycles.incomplete.contains(&self.cycle_of(&self.all[call]))
    }

    pub fn groups_of(&self, rank: u32) -> &[Group] {
        self.groups.get(&rank).map_or(&[], Vec::as_slice)
    }

    pub fn member(&self, communicator: Name, place: u32) -> Option<u32> {
        self.members.get(&(communicator, place)).copied()
    }

    pub fn member_count(&self, communicator: Name) -> Option<u32> {
        self.member_counts.get(&communicator).copied()
    }

    /// The rank of a call's peer or root, if that is certain.
    pub fn peer_of(&self, call: &Call, communicator: Option<Name>) -> Option<u32> {
        call.peer_rank.get().or_else(|| self.member(communicator?, call.peer_place.get()?))
    }

    pub fn party(&self, call: CallId) -> &Party {
        &self.all[call].party
    }

    /// Those that pass a test, in the order in which they were posted.
    pub fn in_order(&self, is_wanted: impl Fn(&Call) -> bool) -> Vec<CallId> {
        let mut ids = Vec::from_iter(self.all.ids().filter(|&id| is_wanted(&self.all[id])));
        ids.sort_by_key(|&id| (self.party(id).posted, self.party(id).rank));
        ids
    }

    pub fn shift(&mut self, shift_of: impl Fn(u32) -> i64) {
        for party in self.unknown_waits.iter_mut().chain(&mut self.unlinked_calls) {
            party.shift(shift_of(party.rank));
        }
        for call in self.all.iter_mut() {
            let by = shift_of(call.party.rank);
            call.party.shift(by);
            call.quiet_since = call.quiet_since.saturating_add(by);
        }
    }
}
