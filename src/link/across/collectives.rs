//! Matches the collectives of different ranks: by sequence number, by order, or in the end by timing.

use std::collections::{BTreeMap, BTreeSet};

use super::alignment::{Alignment, Overlap, irregularity, pairs};
use super::calls::{CallId, Calls, Name, Seat};
use super::coincidence::{Closeness, are_of_fixed_groups, closest_first, coinciding};
use super::series::{Family, Series};
use crate::median::median;
use crate::state::Pattern;

/// One collective, with the call of each rank that took part.
pub struct Instance {
    pub members: Vec<CallId>,
    pub pattern: Pattern,
    pub communicator: Option<Name>,
    pub is_inferred: bool,
}

impl Instance {
    pub fn name<'a>(&self, calls: &'a Calls) -> &'a str {
        calls.names.text(calls.all[self.members[0]].operation)
    }
}

/// Series that are of one communicator.
struct Cluster {
    seats: BTreeSet<Seat>,
    candidates: Vec<Name>,
    /// For each instance, on the clock of the first series.
    overlaps: Vec<Overlap>,
    members: Vec<Vec<CallId>>,
}

impl Cluster {
    fn of(series: &Series, calls: &Calls) -> Cluster {
        Cluster {
            seats: [series.seat].into(),
            candidates: series.candidates.clone(),
            overlaps: series.overlaps(calls),
            members: series.calls.iter().map(|&call| vec![call]).collect(),
        }
    }

    /// The communicators that both may be in. `None` if they cannot be in one.
    fn shared_with(&self, other: &Cluster) -> Option<Vec<Name>> {
        let shared = match (&self.candidates[..], &other.candidates[..]) {
            _ if !self.seats.is_disjoint(&other.seats) => return None,
            ([], any) | (any, []) => return Some(any.into()),
            (own, others) => Vec::from_iter(own.iter().copied().filter(|name| others.contains(name))),
        };
        (!shared.is_empty()).then_some(shared)
    }

    /// Calls that have no counterpart yet become instances of their own.
    fn absorb(&mut self, mut other: Cluster, alignment: Alignment) {
        self.candidates = self.shared_with(&other).unwrap_or_default();
        self.seats.append(&mut other.seats);
        for overlap in &mut other.overlaps {
            *overlap = overlap.shifted(alignment.offset.unwrap_or(alignment.gap));
        }
        let mut shared = 0..0;
        for (theirs, own) in pairs(self.members.len(), other.members.len(), alignment.shift) {
            self.members[own].append(&mut other.members[theirs]);
            let both = self.overlaps[own].with(other.overlaps[theirs]);
            self.overlaps[own] = if both.exists() { both } else { self.overlaps[own] };
            shared = if shared.is_empty() { theirs } else { shared.start }..theirs + 1;
        }
        self.members.extend(other.members.drain(shared.end..));
        self.overlaps.extend(other.overlaps.drain(shared.end..));
        self.members.splice(..0, other.members.drain(..shared.start));
        self.overlaps.splice(..0, other.overlaps.drain(..shared.start));
    }

    fn instances(self, family: &Family, is_inferred: bool) -> impl Iterator<Item = Instance> {
        let communicator = if let [only] = self.candidates[..] { Some(only) } else { None };
        let pattern = family.pattern;
        let matched = self.members.into_iter().filter(|members| members.len() > 1);
        matched.map(move |members| Instance { members, pattern, communicator, is_inferred })
    }
}

impl Family {
    /// Whether it can be matched before the clocks agree, and so tell of them.
    pub fn needs_no_clock(&self, calls: &Calls) -> bool {
        self.pattern == Pattern::Meeting || self.is_counted(calls)
    }

    fn is_counted(&self, calls: &Calls) -> bool {
        let is_counted = |series: &Series| {
            calls.recorded_from_start.contains(&series.seat.rank)
                || series.calls.iter().all(|&id| calls.all[id].sequence.is_some())
        };
        self.communicator.is_some() && self.series.iter().all(is_counted)
    }

    pub fn match_in_order(&self, calls: &Calls) -> Vec<Instance> {
        if self.pattern != Pattern::Transfers && self.is_counted(calls) {
            return self.by_number(calls);
        }
        let mut series = Vec::from_iter(&self.series);
        // The last to arrive has the shortest calls, which tell best when a collective took place.
        series.sort_by_cached_key(|series| {
            median(&mut Vec::from_iter(
                series.overlaps(calls).iter().map(|call| call.to.saturating_sub(call.from)),
            ))
        });
        let alone = series.into_iter().map(|series| Cluster::of(series, calls));
        let clusters = match self.pattern {
            Pattern::Transfers => return self.if_all_take_part(join_on_one_clock(alone)),
            _ if self.communicator.is_some() => join_all(alone.collect(), self.pattern),
            Pattern::Meeting => self.join_across_clocks(join_on_one_clock(alone), calls),
            Pattern::Loose => join_on_one_clock(alone),
            Pattern::FromRoot | Pattern::ToRoot => join_rooted(alone),
        };
        clusters
            .into_iter()
            .flat_map(|cluster| cluster.instances(self, self.communicator.is_none()))
            .collect()
    }

    /// Transfers that all ranks make in step are an all-to-all. Any others are left to timing.
    fn if_all_take_part(&self, mut clusters: Vec<Cluster>) -> Vec<Instance> {
        match clusters.pop() {
            Some(only) if clusters.is_empty() && only.seats.len() > 2 => only
                .instances(self, true)
                .map(|instance| Instance { pattern: Pattern::Loose, ..instance })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The nth call on a communicator is one instance on all its members.
    fn by_number(&self, calls: &Calls) -> Vec<Instance> {
        let mut numbered = BTreeMap::<(Option<u64>, usize), Vec<CallId>>::new();
        for series in &self.series {
            // One numbered collective may launch several kernels.
            let mut counts = BTreeMap::<Option<u64>, usize>::new();
            for &call in &series.calls {
                let sequence = calls.all[call].sequence.get();
                let count = counts.entry(sequence).or_default();
                numbered.entry((sequence, *count)).or_default().push(call);
                *count += 1;
            }
        }
        let instance = |members| Instance {
            members,
            pattern: self.pattern,
            communicator: self.communicator,
            is_inferred: false,
        };
        numbered.into_values().filter(|members| members.len() > 1).map(instance).collect()
    }

    /// Joins clusters that overlap only once a clock is moved. Groups that never meet can look like that too.
    fn join_across_clocks(&self, clusters: Vec<Cluster>, calls: &Calls) -> Vec<Cluster> {
        if clusters.len() < 2 {
            return clusters;
        }
        let all = Vec::from_iter(self.series.iter().map(|series| &series.calls[..]));
        let coincides: BTreeSet<CallId> =
            coinciding(calls, &all, Closeness::Usual).into_iter().flatten().collect();
        let has_partners = |cluster: &Cluster| {
            let with_partner = cluster.members.iter().filter(|members| coincides.contains(&members[0]));
            cluster.seats.len() > 1 || 4 * with_partner.count() >= 3 * cluster.members.len()
        };
        let mut clusters =
            Vec::from_iter(clusters.into_iter().map(|cluster| (has_partners(&cluster), cluster)));
        clusters.sort_by_key(|&(has_partners, _)| !has_partners);
        let mut joined = Vec::<Cluster>::new();
        for (has_partners, cluster) in clusters {
            let is_convincing = |known: &Cluster, shared: &[Name], alignment: &Alignment| {
                let keeps_in_step =
                    alignment.pair_count >= 4 && alignment.spread < irregularity(&known.overlaps) / 20;
                let is_same_group =
                    shared.len() == 1 && known.candidates.len() == 1 && cluster.candidates.len() == 1;
                // A collective needs a partner, and if all ranks are there, it is among them.
                let needs_partner = !has_partners && !calls.lacks_ranks_at(cluster.members[0][0]);
                alignment.offset.is_some() && (is_same_group || needs_partner || keeps_in_step)
            };
            let found = best_partner(&joined, &cluster, is_convincing, |alignment| alignment.spread);
            join(&mut joined, cluster, found);
        }
        joined
    }

    /// For the calls that are left over, once the clocks agree.
    pub fn match_by_timing(&self, calls: &Calls, is_matched: impl Fn(CallId) -> bool) -> Vec<Instance> {
        let mut left = Vec::from_iter(self.series.iter().map(|series| series.calls.clone()));
        for series in &mut left {
            series.retain(|&call| !is_matched(call));
        }
        let mut found = coinciding(calls, &left, Closeness::Usual);
        let mut pattern = self.pattern;
        if pattern == Pattern::Transfers {
            if are_of_fixed_groups(calls, &found) {
                pattern = Pattern::Loose;
            } else {
                found = closest_first(calls, left);
            }
        }
        let instance =
            |members| Instance { members, pattern, communicator: self.communicator, is_inferred: true };
        found.into_iter().map(instance).collect()
    }
}

fn join(clusters: &mut Vec<Cluster>, new: Cluster, partner: Option<(usize, Alignment)>) {
    match partner {
        Some((position, alignment)) => clusters[position].absorb(new, alignment),
        None => clusters.push(new),
    }
}

/// Of the clusters that `new` can join, the one with the least `distance`.
fn best_partner(
    clusters: &[Cluster],
    new: &Cluster,
    accepts: impl Fn(&Cluster, &[Name], &Alignment) -> bool,
    distance: impl Fn(&Alignment) -> i64,
) -> Option<(usize, Alignment)> {
    /// It bounds the work where nothing matches. The calls are then left to timing.
    const MOST_TRIED: usize = 256;
    let possible = clusters
        .iter()
        .enumerate()
        .filter_map(|(position, known)| Some((position, known, known.shared_with(new)?)));
    let accepted = possible.take(MOST_TRIED).filter_map(|(position, known, shared)| {
        let alignment = Alignment::best(&known.overlaps, &new.overlaps);
        accepts(known, &shared, &alignment).then_some((position, alignment))
    });
    accepted.min_by_key(|(_, alignment)| distance(alignment))
}

fn join_on_one_clock(alone: impl Iterator<Item = Cluster>) -> Vec<Cluster> {
    let mut clusters = Vec::new();
    for new in alone {
        let found =
            best_partner(&clusters, &new, |_, _, it| it.is_on_one_clock, |it| it.gap.saturating_abs());
        join(&mut clusters, new, found);
    }
    clusters
}

/// Members of a rooted collective need not overlap, so only the group and the number of calls tell.
fn join_rooted(alone: impl Iterator<Item = Cluster>) -> Vec<Cluster> {
    let mut clusters = Vec::<Cluster>::new();
    for new in alone {
        let is_alike = |known: &Cluster| {
            known.members.len() == new.members.len()
                && known.shared_with(&new).is_some_and(|shared| shared.len() <= 1)
        };
        let found = clusters
            .iter()
            .position(is_alike)
            .map(|at| (at, Alignment::at(&clusters[at].overlaps, &new.overlaps, 0)));
        join(&mut clusters, new, found);
    }
    clusters
}

/// For the series of a recorded communicator, which need only be lined up.
fn join_all(alone: Vec<Cluster>, pattern: Pattern) -> Vec<Cluster> {
    let mut clusters = Vec::<Cluster>::new();
    for new in alone {
        let lined_up = |known: &Cluster| {
            let is_alike = known.members.len() == new.members.len();
            let best = Alignment::best(&known.overlaps, &new.overlaps);
            match pattern {
                Pattern::Meeting => (best.offset.is_some() || is_alike).then_some(best),
                _ if best.is_on_one_clock && pattern == Pattern::Loose => Some(best),
                _ if is_alike => Some(Alignment::at(&known.overlaps, &new.overlaps, 0)),
                _ => best.is_on_one_clock.then_some(best),
            }
        };
        let found =
            clusters.iter().enumerate().find_map(|(position, known)| Some((position, lined_up(known)?)));
        join(&mut clusters, new, found);
    }
    clusters
}
