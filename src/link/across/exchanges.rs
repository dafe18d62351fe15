//! Each collective and message of a run, with its name, its size and its members.

use rustc_hash::FxHashMap;

use super::calls::{CallId, Purpose};
use super::linker::{Linker, Matches, matched};
use super::party::Party;
use super::waits::Waits;
use crate::Result;
use crate::meaning::is_shutdown;
use crate::state::{Part, StoredSpan};

pub struct Exchange {
    pub name: String,
    pub communicator: Option<String>,
    /// If it is recorded.
    pub member_count: Option<u32>,
    /// The largest size that a member gave, or the sender's. It is zero if none is recorded.
    pub bytes: u64,
    pub is_message: bool,
    /// For a message, the sender and then the receiver. A call without a partner stands alone.
    pub members: Vec<Member>,
}

pub struct Member {
    pub party: Party,
    /// Where its rank drives several members.
    pub device: Option<u32>,
    /// When the last rank came that it had to wait for, or else when it began to wait.
    pub released: i64,
}

/// `parts` are those of the whole run, on their recorded clocks. The result is on the corrected one.
pub fn exchanges(parts: impl Iterator<Item = Result<Part>>) -> Result<Vec<Exchange>> {
    let mut linker = Linker::default();
    for part in parts {
        linker.add(&part?);
    }
    let Matches { mut calls, instances, pairs, .. } = linker.finish();
    let Waits { meetings, needs, .. } = Waits::of(&mut calls, &instances, &pairs);
    let mut last_causes = FxHashMap::<StoredSpan, i64>::default();
    let of_meetings = meetings.iter().flat_map(|meeting| {
        let last_arrival = meeting.last_to_arrive().posted;
        meeting.members.iter().map(move |waiter| (waiter, last_arrival))
    });
    for (waiter, time) in of_meetings.chain(needs.iter().map(|need| (&need.waiter, need.cause.time))) {
        let last = last_causes.entry(waiter.completes()).or_insert(time);
        *last = time.max(*last);
    }

    let member = |&call: &CallId| {
        let party = *calls.party(call);
        let last_cause = last_causes.get(&party.completes()).copied().unwrap_or(party.waits_from);
        Member {
            party,
            device: calls.all[call].device.get(),
            released: last_cause.max(party.waits_from).min(party.completed),
        }
    };
    let exchange = |members: &[CallId], communicator: Option<_>| {
        let first = &calls.all[members[0]];
        let is_message = !matches!(first.purpose, Purpose::Join(_));
        let communicator = communicator.or(first.communicator);
        let sized = if is_message { &members[..1] } else { members };
        let recorded_count = Some(first.member_count).filter(|&count| count > 0);
        Exchange {
            name: calls.names.text(first.operation).into(),
            communicator: communicator.map(|name| calls.names.text(name).into()),
            member_count: recorded_count.or_else(|| calls.member_count(communicator?)),
            bytes: sized.iter().map(|&call| calls.all[call].bytes).max().unwrap_or(0),
            is_message,
            members: members.iter().map(member).collect(),
        }
    };
    let is_matched = matched(&calls, &instances, &pairs);
    let collectives = instances.iter().map(|instance| exchange(&instance.members, instance.communicator));
    let messages = pairs.iter().map(|pair| exchange(&[pair.send, pair.receive], None));
    let alone = calls.all.ids().filter(|&call| !is_matched[call]).map(|call| exchange(&[call], None));
    Ok(collectives.chain(messages).chain(alone).filter(|exchange| !is_shutdown(&exchange.name)).collect())
}
