//! The links between the parts of a run.

use serde::{Deserialize, Serialize};

use super::clocks::{self, ClockOffset, Latencies};
use super::collectives::{Collective, Matcher};
use crate::Result;
use crate::state::{IdVec, Part, PartId};

/// They are of the whole run, whatever is selected.
#[derive(Default, Serialize, Deserialize)]
pub struct Links {
    pub collectives: Vec<Collective>,
    /// What was added to the times of each part. The times of the links include it.
    pub shifts: IdVec<PartId, i64>,
    /// The same for people: by rank, with the evidence.
    pub clock_offsets: Vec<ClockOffset>,
}

impl Links {
    /// Needs only one part at a time.
    pub fn of(parts: impl Iterator<Item = Result<Part>>) -> Result<Links> {
        let mut matcher = Matcher::default();
        let mut latencies = Latencies::default();
        let mut lowest_ranks = IdVec::default();
        for part in parts {
            let part = part?;
            matcher.add(&part);
            latencies.add(&part);
            lowest_ranks.push(part.header.processes.iter().filter_map(|process| process.rank).min());
        }
        let mut collectives = matcher.finish();
        let (shifts, clock_offsets) = clocks::correct(&lowest_ranks, &collectives, &latencies);
        for party in collectives.iter_mut().flat_map(|collective| &mut collective.members) {
            party.shift(shifts[party.part]);
        }
        Ok(Links { collectives, shifts, clock_offsets })
    }

    pub fn party_count(&self) -> usize {
        self.collectives.iter().map(|collective| collective.members.len()).sum()
    }
}
