//! Sorts the collectives into series: those of one name that one rank makes in what is probably one communicator.

use std::collections::BTreeMap;

use super::alignment::Overlap;
use super::calls::{CallId, Calls, Name, Place, Purpose, Seat};
use super::pools::pools;
use crate::state::Pattern;

pub struct Series {
    pub seat: Seat,
    pub calls: Vec<CallId>,
    /// The communicators that it may be in. If there are none, it may be in any.
    pub candidates: Vec<Name>,
}

impl Series {
    pub fn overlaps(&self, calls: &Calls) -> Vec<Overlap> {
        self.calls.iter().map(|&call| Overlap::of(calls.party(call), 0)).collect()
    }
}

/// The series that may belong together.
pub struct Family {
    pub pattern: Pattern,
    /// If it is recorded.
    pub communicator: Option<Name>,
    pub series: Vec<Series>,
}

pub fn families(calls: &Calls) -> Vec<Family> {
    let joins = calls.in_order(|call| matches!(call.purpose, Purpose::Join(_)));
    let pools = pools(calls, &joins);
    let mut sorted = BTreeMap::<_, BTreeMap<(Seat, Place), Vec<CallId>>>::new();
    for id in joins {
        let call = &calls.all[id];
        let Purpose::Join(pattern) = call.purpose else { continue };
        let place = match call.place {
            _ if call.communicator.is_some() => Place::Thread,
            Place::Worker(thread) => Place::Worker(pools[&(call.party.rank, thread)].first_thread),
            place => place,
        };
        // By their texts, so that the order of the files does not matter.
        let communicator = call.communicator.map(|name| calls.names.text(name));
        let key = (calls.names.text(call.operation), communicator, calls.cycle_of(call), pattern);
        sorted.entry(key).or_default().entry((call.seat(), place)).or_default().push(id);
    }
    let series = |((seat, place), own): ((Seat, Place), Vec<CallId>)| {
        let rank = seat.rank;
        let candidates = match (calls.all[own[0]].communicator, place) {
            (Some(communicator), _) => vec![communicator],
            (None, Place::Worker(thread)) => pools[&(rank, thread)].candidates.clone(),
            (None, _) => calls.groups_of(rank).iter().map(|group| group.communicator).collect(),
        };
        Series { seat, calls: own, candidates }
    };
    let family = |((_, _, _, pattern), own): (_, BTreeMap<_, _>)| {
        let series = Vec::from_iter(own.into_iter().map(series));
        Family { pattern, communicator: calls.all[series[0].calls[0]].communicator, series }
    };
    sorted.into_iter().map(family).collect()
}
