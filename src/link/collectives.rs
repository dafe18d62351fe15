//! Matches the collectives of different ranks, by their order.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::party::Party;
use crate::median::median;
use crate::state::{IdRange, Part, Pattern, Role, SpanId, StringId};

/// One collective, with a member for each rank that took part.
#[derive(Serialize, Deserialize)]
pub struct Collective {
    pub members: Vec<Party>,
    /// Its members leave together, which those of a broadcast need not.
    pub ends_together: bool,
}

impl Collective {
    /// Each member that had to wait for another, after the last of those to arrive.
    pub fn waits(&self) -> impl Iterator<Item = [&Party; 2]> {
        let mut arrivals = Vec::from_iter(&self.members);
        arrivals.sort();
        self.members.iter().filter_map(move |waiter| {
            let arrived = &arrivals[..arrivals.partition_point(|other| other.posted <= waiter.completed)];
            let last = *arrived.last().filter(|&&last| last != waiter)?;
            (arrived.len() == arrivals.len() || last.posted > waiter.waits_from).then_some([last, waiter])
        })
    }
}

#[derive(Default)]
struct Series {
    ends_together: bool,
    by_rank: BTreeMap<u32, Vec<Party>>,
}

/// Series by name and communicator.
#[derive(Default)]
pub struct Matcher(BTreeMap<(String, String), Series>);

impl Matcher {
    pub fn add(&mut self, part: &Part) {
        if !part.has_role(Role::is_collective) {
            return;
        }
        let communicators: FxHashMap<SpanId, StringId> =
            part.facts.endpoints.rows().map(|endpoint| (endpoint.span, endpoint.communicator)).collect();
        for span in part.spans.ids() {
            let Role::Collective { pattern, is_async } = part.role_of(span) else { continue };
            let mut completes = span;
            if is_async {
                let mut later = IdRange::new(span, part.tracks.spans(part.tracks.containing(span)).end);
                completes = later.find(|&call| part.role_of(call) == Role::RequestWait).unwrap_or(span);
            }
            let communicator = part.string(communicators.get(&span).copied().unwrap_or(StringId::EMPTY));
            let series = self.0.entry((part.name_of(span).into(), communicator.into())).or_default();
            let party = Party::new(part, span, completes);
            series.ends_together = pattern == Pattern::Meeting && !is_async;
            series.by_rank.entry(party.rank).or_default().push(party);
        }
    }

    pub fn finish(self) -> Vec<Collective> {
        let mut collectives = Vec::new();
        for Series { ends_together, by_rank } in self.0.into_values() {
            let mut ranks: Vec<Vec<Party>> = by_rank.into_values().collect();
            for calls in &mut ranks {
                calls.sort_unstable();
            }
            let Some(longest) = ranks.iter().rev().max_by_key(|calls| calls.len()) else { continue };
            let mut instances = vec![Vec::new(); longest.len()];
            for calls in &ranks {
                for (position, &call) in pairs(longest.len(), calls, best_shift(longest, calls)) {
                    instances[position].push(call);
                }
            }
            instances.retain(|members| members.len() > 1);
            collectives.extend(instances.into_iter().map(|members| Collective { members, ends_together }));
        }
        collectives
    }
}

/// Each call with its position in a series of `length`, when the first is at `shift`.
fn pairs(length: usize, calls: &[Party], shift: isize) -> impl Iterator<Item = (usize, &Party)> {
    calls.iter().enumerate().filter_map(move |(index, call)| {
        Some((index.checked_add_signed(shift).filter(|&at| at < length)?, call))
    })
}

/// Captures need not begin at the same collective. In the right pairing, the ends differ by a steady amount.
fn best_shift(reference: &[Party], calls: &[Party]) -> isize {
    /// Pairings are compared on this many calls.
    const SAMPLE: usize = 256;
    let fit = |shift: isize| {
        let mut gaps: Vec<i64> = pairs(reference.len(), calls, shift)
            .take(SAMPLE)
            .map(|(at, call)| call.completed.saturating_sub(reference[at].completed))
            .collect();
        let typical = median(&mut gaps);
        gaps.iter_mut().for_each(|gap| *gap = gap.saturating_sub(typical).saturating_abs());
        (median(&mut gaps), typical.unsigned_abs(), gaps.len())
    };
    let spare = (reference.len() - calls.len()) as isize;
    let nearest_in_time =
        (reference.partition_point(|other| other.completed < calls[0].posted) as isize).min(spare);
    let plain = (nearest_in_time - 2..=nearest_in_time + 2)
        .filter(|shift| (0..=spare).contains(shift))
        .min_by_key(|&shift| fit(shift).1)
        .unwrap_or(0);
    // Steps are about equally long, so a wrong pairing can look steady by chance. It needs a reason, and enough calls.
    let overlapping = pairs(reference.len(), calls, plain).filter(|&(at, call)| {
        call.posted <= reference[at].completed && reference[at].posted <= call.completed
    });
    if 4 * overlapping.count() >= 3 * calls.len() {
        return plain;
    }
    let candidates =
        (plain - 3..=plain + 3).chain([0, spare]).filter(|&shift| fit(shift).2 >= calls.len().clamp(4, 8));
    candidates
        .min_by_key(|&shift| fit(shift))
        .filter(|&shift| fit(shift).0.saturating_mul(4) < fit(plain).0)
        .unwrap_or(plain)
}
