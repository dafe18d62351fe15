//! Who had to wait for whom, given what is matched. Some of it follows from what the calls mean. The rest depends on the
//! library's protocol, which no profiler records, and shows only where a rank went on just after another came.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::calls::{Call, CallId, Calls, Ending, Name, Purpose};
use super::collectives::Instance;
use super::messages::{Certainty, Pair};
use super::party::{Cause, Need, Party};
use super::silences::{is_prompt, is_the_rule};
use crate::meaning::is_shutdown;
use crate::state::{Delivery, EdgeKind, Pattern, StoredSpan};
use crate::thresholds::{CLOCK_TOLERANCE_NS, LARGEST_BUFFERED_BYTES, LONGEST_WAKE_NS, SHORTEST_WAIT_NS};

/// A collective that no member can leave before all have arrived.
#[derive(Serialize, Deserialize)]
pub struct Meeting {
    pub members: Vec<Party>,
    pub kind: EdgeKind,
    pub is_inferred: bool,
}

impl Meeting {
    pub fn last_to_arrive(&self) -> &Party {
        self.members.iter().max_by_key(|party| (party.posted, party.rank)).expect("a meeting has members")
    }
}

impl Cause {
    /// MPI may do nothing for a request until its owner waits for it.
    fn progress(call: &Call) -> Option<Cause> {
        let party = &call.party;
        (call.ending == Ending::Awaited).then_some(Cause {
            span: party.completes(),
            time: party.waits_from,
            rank: party.rank,
        })
    }
}

/// What may have held a call up.
struct Suspicion {
    cause: Cause,
    waiter: CallId,
    /// If it did, then the same holds for all others of this sort.
    sort: Option<Sort>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sort {
    /// A send that waits for its receive.
    Send { bytes: u64 },
    /// A member of a rooted collective that waits for another, as in a tree.
    Member { communicator: Option<Name>, operation: Name, bytes: u64, root: Option<u32>, ranks: [u32; 2] },
}

#[derive(Default)]
pub struct Waits {
    pub meetings: Vec<Meeting>,
    pub needs: Vec<Need>,
    suspicions: Vec<Suspicion>,
    /// By the span that waits: when the last of its certain causes came.
    explained_until: FxHashMap<StoredSpan, i64>,
    /// The size of the largest send that was over before its receive was posted.
    largest_buffered: Option<u64>,
}

impl Waits {
    pub fn of(calls: &mut Calls, instances: &[Instance], pairs: &[Pair]) -> Waits {
        find_unrecorded_waits(calls, pairs);
        let mut waits = Waits::default();
        for instance in instances {
            waits.add_collective(calls, instance);
        }
        for &pair in pairs {
            waits.add_message(calls, pair);
        }
        waits.confirm_suspicions(calls);
        waits
    }

    fn add_need(&mut self, cause: Cause, waiter: &Call, kind: EdgeKind, is_inferred: bool) {
        if waiter.ending != Ending::Never
            && cause.time <= waiter.party.completed.saturating_add(LONGEST_WAKE_NS)
        {
            self.explain(&waiter.party, cause.time);
            self.needs.push(Need { cause, waiter: waiter.party, kind, is_inferred });
        }
    }

    fn explain(&mut self, waiter: &Party, time: i64) {
        let until = self.explained_until.entry(waiter.completes()).or_insert(time);
        *until = time.max(*until);
    }

    fn add_collective(&mut self, calls: &Calls, instance: &Instance) {
        let members = Vec::from_iter(instance.members.iter().map(|&id| (id, &calls.all[id])));
        let is_inferred = instance.is_inferred;
        let last_arrival = members.iter().map(|(_, call)| call.party.posted).max().unwrap_or(0);
        let stays_for_all = |tolerance: i64| {
            let mut waiting = members.iter().filter(|(_, call)| call.ending != Ending::Never);
            waiting.all(|(_, call)| last_arrival <= call.party.completed.saturating_add(tolerance))
        };
        let root = root_of(calls, instance);
        let is_meeting = match (instance.pattern, root) {
            (Pattern::Meeting, _) => stays_for_all(LONGEST_WAKE_NS),
            (Pattern::Loose | Pattern::Transfers, _) => stays_for_all(CLOCK_TOLERANCE_NS),
            _ => false,
        };
        if is_meeting && members.iter().all(|(_, call)| call.ending != Ending::Never) {
            let kind = match instance.pattern {
                Pattern::Transfers => EdgeKind::Message,
                _ if is_shutdown(instance.name(calls)) => EdgeKind::Sync,
                _ => EdgeKind::Collective,
            };
            self.meetings.push(Meeting {
                members: members.iter().map(|(_, call)| call.party).collect(),
                kind,
                is_inferred,
            });
            for (_, call) in &members {
                self.explain(&call.party, last_arrival);
            }
        } else if let Some(root) = root {
            for (_, call) in members.iter().filter(|(_, call)| call.party.rank != root.party.rank) {
                let (first, second) =
                    if instance.pattern == Pattern::FromRoot { (root, *call) } else { (*call, root) };
                self.add_need(Cause::posting(&first.party), second, EdgeKind::Collective, is_inferred);
            }
        }

        let mut causes = Vec::from_iter(
            members.iter().filter_map(|(_, call)| Cause::progress(call)).map(|cause| (cause, false)),
        );
        if !is_meeting {
            causes.extend(members.iter().map(|(_, call)| (Cause::posting(&call.party), true)));
        }
        causes.sort_by_key(|(cause, _)| (cause.time, cause.rank));
        for &(waiter, call) in &members {
            /// Each rank has few neighbours in a tree.
            const MOST_SUSPECTS: usize = 8;
            let in_time = &causes[..causes.partition_point(|(cause, _)| cause.time <= call.party.completed)];
            for &(cause, is_arrival) in
                in_time.iter().rev().filter(|(cause, _)| cause.rank != call.party.rank).take(MOST_SUSPECTS)
            {
                let sort = Sort::Member {
                    communicator: instance.communicator,
                    operation: call.operation,
                    bytes: call.bytes,
                    root: root.map(|root| root.party.rank),
                    ranks: [cause.rank, call.party.rank],
                };
                self.suspicions.push(Suspicion { cause, waiter, sort: is_arrival.then_some(sort) });
            }
        }
    }

    fn add_message(&mut self, calls: &Calls, pair: Pair) {
        let [send, receive] = [pair.send, pair.receive].map(|id| &calls.all[id]);
        let [sent, asked] = [send, receive].map(|call| Cause::posting(&call.party));
        if send.party.rank == receive.party.rank && send.party.posts == receive.party.posts {
            return;
        }
        if pair.certainty == Certainty::Guessed {
            self.suspicions.push(Suspicion { cause: sent, waiter: pair.receive, sort: None });
            self.suspicions.push(Suspicion { cause: asked, waiter: pair.send, sort: None });
            return;
        }
        let is_inferred = pair.certainty != Certainty::Recorded;
        self.add_need(sent, receive, EdgeKind::Message, is_inferred);
        match send.purpose {
            Purpose::Send(Delivery::Synchronous) => self.add_need(asked, send, EdgeKind::Sync, is_inferred),
            Purpose::Send(Delivery::BufferedIfSmall) if send.ending != Ending::Never => {
                if send.party.completed.saturating_add(CLOCK_TOLERANCE_NS) < asked.time {
                    self.largest_buffered = self.largest_buffered.max(Some(send.bytes));
                } else {
                    let sort = Some(Sort::Send { bytes: send.bytes });
                    self.suspicions.push(Suspicion { cause: asked, waiter: pair.send, sort });
                }
            }
            _ => {}
        }
        let progress = [(Cause::progress(send), pair.receive), (Cause::progress(receive), pair.send)];
        let suspicions = progress
            .into_iter()
            .filter_map(|(cause, waiter)| Some(Suspicion { cause: cause?, waiter, sort: None }));
        self.suspicions.extend(suspicions);
    }

    /// A wait is put down to its last suspect, if that came well after all certain causes and the wait ended soon after.
    fn confirm_suspicions(&mut self, calls: &Calls) {
        let suspicions = std::mem::take(&mut self.suspicions);
        let mut culprits = BTreeMap::<StoredSpan, usize>::new();
        for (position, Suspicion { cause, waiter, .. }) in suspicions.iter().enumerate() {
            let party = calls.party(*waiter);
            let since = self
                .explained_until
                .get(&party.completes())
                .map_or(party.waits_from, |&time| time.max(party.waits_from));
            let waited = cause.time.saturating_sub(since);
            let lingered = party.completed.saturating_sub(cause.time);
            let is_loose =
                matches!(calls.all[*waiter].purpose, Purpose::Join(Pattern::Loose | Pattern::Transfers));
            if waited >= SHORTEST_WAIT_NS
                && lingered >= -CLOCK_TOLERANCE_NS
                && (lingered <= waited || is_loose)
            {
                let culprit = culprits.entry(party.completes()).or_insert(position);
                if cause.time > suspicions[*culprit].cause.time {
                    *culprit = position;
                }
            }
        }
        let is_large = |bytes: u64| self.largest_buffered.is_none_or(|largest| bytes > largest);
        let proven: FxHashSet<Sort> =
            culprits.values().filter_map(|&position| suspicions[position].sort).collect();
        let sizes = proven
            .iter()
            .filter_map(|sort| if let Sort::Send { bytes } = *sort { Some(bytes) } else { None });
        let smallest_unbuffered =
            sizes.filter(|&bytes| is_large(bytes)).fold(LARGEST_BUFFERED_BYTES + 1, u64::min);
        let mut confirmed = Vec::from_iter(suspicions.iter().map(|suspicion| match suspicion.sort {
            Some(Sort::Send { bytes }) => is_large(bytes) && bytes >= smallest_unbuffered,
            sort => sort.is_some_and(|sort| proven.contains(&sort)),
        }));
        for position in culprits.into_values() {
            confirmed[position] = true;
        }
        for (Suspicion { cause, waiter, .. }, _) in
            suspicions.into_iter().zip(confirmed).filter(|&(_, is_so)| is_so)
        {
            self.add_need(cause, &calls.all[waiter], EdgeKind::Sync, true);
        }
    }
}

/// The root of a rooted collective, if all members that name one agree, and it is there.
pub fn root_of<'a>(calls: &'a Calls, instance: &Instance) -> Option<&'a Call> {
    if !matches!(instance.pattern, Pattern::FromRoot | Pattern::ToRoot) {
        return None;
    }
    let members = || instance.members.iter().map(|&id| &calls.all[id]);
    let mut named = members().filter_map(|call| calls.peer_of(call, instance.communicator));
    let root = named.next()?;
    named.all(|rank| rank == root).then(|| members().find(|call| call.party.rank == root))?
}

/// Polls that fail and `MPI_Probe` are not recorded. Their wait is a quiet stretch that ends just after the message is
/// sent. Before a plain receive that may be chance, so it has to be the rule on that rank.
fn find_unrecorded_waits(calls: &mut Calls, pairs: &[Pair]) {
    // By rank: how many went on promptly, and all that may have waited.
    let mut by_rank = BTreeMap::<u32, (usize, Vec<CallId>)>::new();
    for pair in pairs {
        let sent = calls.party(pair.send).posted;
        let call = &mut calls.all[pair.receive];
        if !(call.quiet_since.saturating_add(SHORTEST_WAIT_NS)..call.party.waits_from).contains(&sent) {
            continue;
        }
        let waited = sent - call.quiet_since;
        let lag = call.party.waits_from - sent;
        if call.ending == Ending::Polled {
            if lag <= waited {
                call.party.waits_from = call.quiet_since;
            }
            continue;
        }
        let (prompt_count, receives) = by_rank.entry(call.party.rank).or_default();
        *prompt_count += usize::from(is_prompt(waited, lag));
        receives.push(pair.receive);
    }
    for (prompt_count, receives) in by_rank.into_values() {
        if is_the_rule(prompt_count, receives.len()) {
            for receive in receives {
                calls.all[receive].party.waits_from = calls.all[receive].quiet_since;
            }
        }
    }
}
