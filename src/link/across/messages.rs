//! Matches sends with receives. Messages do not overtake, so between two ranks, with one communicator and one tag, the
//! nth send belongs to the nth receive.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::calls::{Call, CallId, Calls, Ending, Name, Purpose};
use crate::state::Delivery;
use crate::thresholds::{CLOCK_TOLERANCE_NS, LONGEST_WAKE_NS};

#[derive(Clone, Copy)]
pub struct Pair {
    pub send: CallId,
    pub receive: CallId,
    pub certainty: Certainty,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Certainty {
    Recorded,
    /// A wildcard's source, or a group that is not named, was worked out.
    Inferred,
    /// No peer is recorded.
    Timing,
    /// Another send would have fitted as well.
    Guessed,
}

/// Two ranks' calls that are meant for each other, in order.
#[derive(Default)]
struct Channel {
    sends: Vec<CallId>,
    receives: Vec<CallId>,
}

/// Where a call's peer may be: in the communicator that it names, or else in any that its rank is in.
pub fn possible_peers(calls: &Calls, call: &Call) -> Option<BTreeSet<(Option<Name>, u32)>> {
    if let Some(peer) = calls.peer_of(call, call.communicator) {
        return Some([(call.communicator, peer)].into());
    }
    let place = call.peer_place.get()?;
    let groups = calls.groups_of(call.party.rank);
    Some(match call.communicator {
        Some(_) => BTreeSet::new(),
        None if groups.is_empty() => [(None, place)].into(),
        None => (groups.iter().filter(|group| group.place != place))
            .filter_map(|group| Some((Some(group.communicator), calls.member(group.communicator, place)?)))
            .collect(),
    })
}

/// The communicator and the peer, if only one peer is possible.
fn only_peer(calls: &Calls, call: &Call) -> Option<(Option<Name>, u32)> {
    if let Some(peer) = calls.peer_of(call, call.communicator) {
        return Some((call.communicator, peer));
    }
    let mut peers = possible_peers(calls, call)?.into_iter().map(|(_, peer)| peer);
    let first = peers.next()?;
    peers.all(|peer| peer == first).then_some((None, first))
}

fn is_message(call: &Call) -> bool {
    !matches!(call.purpose, Purpose::Join(_))
}

/// The sends and receives whose peers are known.
pub struct Inboxes(BTreeMap<Address, Inbox>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    communicator: Option<Name>,
    receiver: u32,
    cycle: usize,
}

#[derive(Default)]
struct Inbox {
    /// By sender and tag.
    channels: BTreeMap<(u32, Option<u64>), Channel>,
    /// All of them, with their senders. A wildcard has none.
    receives: Vec<(CallId, Option<u32>)>,
    has_wildcards: bool,
}

impl Inboxes {
    pub fn of(calls: &Calls) -> Inboxes {
        let mut inboxes = BTreeMap::<_, Inbox>::new();
        for id in calls.in_order(is_message) {
            let call = &calls.all[id];
            let (rank, tag) = (call.party.rank, call.tag.get());
            let address =
                |communicator, receiver| Address { communicator, receiver, cycle: calls.cycle_of(call) };
            match (call.purpose, only_peer(calls, call)) {
                (Purpose::Receive, Some((communicator, sender))) => {
                    let inbox = inboxes.entry(address(communicator, rank)).or_default();
                    inbox.channels.entry((sender, tag)).or_default().receives.push(id);
                    inbox.receives.push((id, Some(sender)));
                }
                (Purpose::Receive, None)
                    if call.peer_place.is_none() && (call.communicator.is_some() || tag.is_some()) =>
                {
                    let inbox = inboxes.entry(address(call.communicator, rank)).or_default();
                    inbox.receives.push((id, None));
                    inbox.has_wildcards = true;
                }
                (_, Some((communicator, receiver))) => {
                    let inbox = inboxes.entry(address(communicator, receiver)).or_default();
                    inbox.channels.entry((rank, tag)).or_default().sends.push(id);
                }
                (_, None) => {}
            }
        }
        for inbox in inboxes.values_mut() {
            let has_tags =
                inbox.channels.iter().any(|((_, tag), channel)| tag.is_some() && !channel.sends.is_empty());
            inbox.has_wildcards |=
                has_tags && inbox.receives.iter().any(|&(id, _)| calls.all[id].tag.is_none());
        }
        Inboxes(inboxes)
    }

    /// The pairs that order alone gives. `share_a_clock` tells whether the times of two ranks can be compared.
    pub fn match_in_order(&self, calls: &Calls, share_a_clock: impl Fn(u32, u32) -> bool) -> Vec<Pair> {
        let mut found = Vec::new();
        for (&Address { communicator, receiver, .. }, inbox) in
            self.0.iter().filter(|(_, inbox)| !inbox.has_wildcards)
        {
            for (&(sender, _), Channel { sends, receives }) in &inbox.channels {
                let is_whole = [sender, receiver].iter().all(|rank| calls.recorded_from_start.contains(rank));
                let (lost_sends, lost_receives) = match is_whole {
                    false if share_a_clock(sender, receiver) => calls_without_partner(calls, sends, receives),
                    false if sends.len() != receives.len() => continue,
                    _ => (0, 0),
                };
                let is_named = communicator.is_some() || calls.groups_of(receiver).len() == 1;
                let certainty = if is_named { Certainty::Recorded } else { Certainty::Inferred };
                let pairs = sends[lost_sends..].iter().zip(&receives[lost_receives..]);
                found.extend(pairs.map(|(&send, &receive)| Pair { send, receive, certainty }));
            }
        }
        found
    }

    /// A wildcard takes the earliest send that fits. The clocks must agree.
    pub fn match_wildcards(&self, calls: &Calls) -> Vec<Pair> {
        let mut found = Vec::new();
        for inbox in self.0.values().filter(|inbox| inbox.has_wildcards) {
            let mut queues: BTreeMap<_, VecDeque<CallId>> = inbox
                .channels
                .iter()
                .map(|(&key, channel)| (key, channel.sends.iter().copied().collect()))
                .collect();
            for &(receive, sender) in &inbox.receives {
                let call = &calls.all[receive];
                let senders = (sender.unwrap_or(0), None)..=(sender.unwrap_or(u32::MAX), Some(u64::MAX));
                let fitting = queues
                    .range(senders)
                    .filter(|((_, tag), _)| call.tag.is_none() || *tag == call.tag.get());
                let firsts = fitting.filter_map(|(&key, queue)| Some((key, *queue.front()?)));
                let is_in_time =
                    |&(_, send): &(_, CallId)| call.ending == Ending::Never || can_hold(calls, send, receive);
                if let Some((key, send)) =
                    firsts.min_by_key(|&(_, send)| calls.party(send).posted).filter(is_in_time)
                {
                    queues.get_mut(&key).and_then(VecDeque::pop_front);
                    if queues[&key].is_empty() {
                        queues.remove(&key);
                    }
                    found.push(Pair {
                        send,
                        receive,
                        certainty: if sender.is_some() { Certainty::Recorded } else { Certainty::Inferred },
                    });
                }
            }
        }
        found
    }
}

/// Whether a receive ends after a send starts, as it must.
pub fn can_hold(calls: &Calls, send: CallId, receive: CallId) -> bool {
    calls.party(send).posted <= calls.party(receive).completed.saturating_add(CLOCK_TOLERANCE_NS)
}

/// Captures may begin while messages are under way. Returns how many of the first sends were received before the
/// receiver's began, and how many of the first receives were sent before the sender's did.
fn calls_without_partner(calls: &Calls, sends: &[CallId], receives: &[CallId]) -> (usize, usize) {
    /// It bounds the work on a channel in which nothing fits.
    const MOST_TRIED: usize = 64;
    let holds = |sends: &[CallId], receives: &[CallId]| {
        let is_late = |&(&send, &receive): &(&CallId, &CallId)| {
            let gap = calls.party(send).posted.saturating_sub(calls.party(receive).completed);
            calls.all[receive].ending != Ending::Never
                && gap > LONGEST_WAKE_NS.min(duration_of(calls, receive)).max(CLOCK_TOLERANCE_NS)
        };
        10 * sends.iter().zip(receives).filter(is_late).count() <= sends.len().min(receives.len())
    };
    let Some((&first_send, &first_receive)) = sends.first().zip(receives.first()) else { return (0, 0) };
    if !holds(sends, receives) {
        let too_early = receives.iter().take_while(|&&receive| !can_hold(calls, first_send, receive)).count();
        let lost = (too_early..receives.len()).take(MOST_TRIED).find(|&lost| holds(sends, &receives[lost..]));
        return (0, lost.unwrap_or(receives.len()));
    }
    // Only sends that were over before the first receive can be lost, and only if the rest still come in time.
    let is_over = |&&send: &&CallId| calls.party(send).completed < calls.party(first_receive).posted;
    let over = sends.iter().take_while(is_over).count();
    let must_overlap = calls.all[first_send].purpose == Purpose::Send(Delivery::Synchronous);
    let most = if must_overlap { over } else { over.min(sends.len().saturating_sub(receives.len())) };
    ((0..=most).rev().take(MOST_TRIED).find(|&lost| holds(&sends[lost..], receives)).unwrap_or(0), 0)
}

fn duration_of(calls: &Calls, call: CallId) -> i64 {
    let party = calls.party(call);
    party.completed.saturating_sub(party.waits_from)
}
