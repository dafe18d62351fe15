//! Matches by timing the sends and receives whose peers are not recorded, or not certain. The clocks must agree.

use std::collections::BTreeSet;

use super::calls::{Call, CallId, Calls, Ending, Purpose};
use super::messages::{Certainty, Pair, possible_peers};
use crate::state::{Delivery, IdVec};
use crate::thresholds::{CLOCK_TOLERANCE_NS, HOST_END_SPREAD_NS};

struct Candidate {
    /// How long the two went on waiting once both had posted.
    delay: i64,
    send: CallId,
    receive: CallId,
}

pub fn match_by_timing(calls: &Calls, is_matched: impl Fn(CallId) -> bool) -> Vec<Pair> {
    /// This many of the sends before a receive's end are tried for it.
    const NEAREST: usize = 32;
    let left = |is_wanted: fn(&Call) -> bool| {
        Vec::from_iter(calls.in_order(is_wanted).into_iter().filter(|&id| !is_matched(id)))
    };
    let sends = left(|call| matches!(call.purpose, Purpose::Send(_)));
    let mut candidates = Vec::new();
    for receive in left(|call| call.purpose == Purpose::Receive && call.ending != Ending::Never) {
        let deadline = calls.party(receive).completed.saturating_add(CLOCK_TOLERANCE_NS);
        let earlier = &sends[..sends.partition_point(|&send| calls.party(send).posted <= deadline)];
        for &send in earlier.iter().rev().take(NEAREST) {
            if let Some(delay) = delay_if_paired(calls, &calls.all[send], &calls.all[receive]) {
                candidates.push(Candidate { delay, send, receive });
            }
        }
    }
    candidates.sort_by_key(|it| (it.delay, calls.party(it.receive).posted, calls.party(it.send).posted));
    let mut is_taken = IdVec::<CallId, bool>::zeroed(calls.all.len());
    let mut chosen = IdVec::<CallId, Option<(i64, CallId)>>::filled(None, calls.all.len());
    let mut doubtful = BTreeSet::new();
    for Candidate { delay, send, receive } in candidates {
        match chosen[receive] {
            None if !is_taken[send] => {
                chosen[receive] = Some((delay, send));
                is_taken[send] = true;
            }
            // Another rank's send explains it nearly as well.
            Some((best, other))
                if calls.party(other).rank != calls.party(send).rank
                    && delay / 4 <= best.max(CLOCK_TOLERANCE_NS) =>
            {
                doubtful.insert(receive);
            }
            _ => {}
        }
    }
    let pair = |(receive, choice): (CallId, &Option<(i64, CallId)>)| {
        let (_, send) = (*choice)?;
        let has_peer = [send, receive].iter().any(|&call| possible_peers(calls, &calls.all[call]).is_some());
        let certainty = if doubtful.contains(&receive) {
            Certainty::Guessed
        } else if has_peer {
            Certainty::Inferred
        } else {
            Certainty::Timing
        };
        Some(Pair { send, receive, certainty })
    };
    chosen.with_ids().filter_map(pair).collect()
}

/// `None` if they cannot be a pair.
fn delay_if_paired(calls: &Calls, send: &Call, receive: &Call) -> Option<i64> {
    let [sender, receiver] = [send.party, receive.party];
    let tags_differ = send.tag.is_some() && receive.tag.is_some() && send.tag != receive.tag;
    if sender.rank == receiver.rank || tags_differ {
        return None;
    }
    let ways = |call: &Call, peer: u32| {
        let possible = possible_peers(calls, call)?;
        Some(BTreeSet::from_iter(
            possible.into_iter().filter(|&(_, rank)| rank == peer).map(|(group, _)| group),
        ))
    };
    let are_addressed = match (ways(send, receiver.rank), ways(receive, sender.rank)) {
        (Some(out), Some(back)) if !out.is_disjoint(&back) => true,
        (Some(one), None) | (None, Some(one)) if !one.is_empty() => false,
        (None, None) => false,
        _ => return None,
    };
    let both_posted = sender.posted.max(receiver.posted);
    let delay_of =
        |call: &Call| call.party.completed.saturating_sub(both_posted.max(call.party.waits_from)).max(0);
    if send.purpose == Purpose::Send(Delivery::Synchronous) {
        let overlap = receiver.posted <= sender.completed.saturating_add(CLOCK_TOLERANCE_NS);
        let waited = both_posted.saturating_sub(sender.posted.min(receiver.posted));
        let is_prompt = delay_of(send).min(delay_of(receive)) <= HOST_END_SPREAD_NS.max(waited);
        return (overlap && (are_addressed || is_prompt))
            .then(|| delay_of(send).saturating_add(delay_of(receive)));
    }
    // A buffered send leaves a trace only in a receive that waited for it.
    let waited = sender.posted.saturating_sub(receiver.waits_from);
    (are_addressed || delay_of(receive) <= waited).then(|| delay_of(receive))
}
