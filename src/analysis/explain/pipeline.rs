//! Ranks that pass their work along a chain, and the time for which each stage stands still.

use std::collections::{BTreeMap, BTreeSet};

use super::case::{Case, share};
use super::result::Finding;
use crate::analysis::intervals::Union;
use crate::link::Need;
use crate::state::{EdgeKind, Pattern, Role};

pub fn waits_for_message(role: Role) -> bool {
    role.may_wait_for_ranks()
        && !matches!(role, Role::Collective(pattern, _) if pattern != Pattern::Transfers)
}

/// `None` unless the ranks that exchange messages form chains.
pub fn bubbles(case: &Case) -> Option<Finding> {
    const MOST_SHOWN: usize = 8;
    let window = case.window();
    let is_selected = |need: &Need| {
        let ranks = [need.cause.rank, need.waiter.rank];
        ranks[0] != ranks[1]
            && ranks.iter().all(|&rank| case.state.selection().has_rank(Some(rank)))
            && window.touches(need.waiter.waits_from, need.waiter.completed)
    };
    let needs = Vec::from_iter(case.state.links().all_needs().filter(is_selected));
    let chains = chains(needs.iter().filter(|need| need.kind == EdgeKind::Message))?;
    let mut waits = BTreeMap::<u32, Vec<(i64, i64)>>::new();
    for Need { cause, waiter, .. } in needs.iter().filter(|need| need.kind != EdgeKind::Collective) {
        let [from, to] = [waiter.waits_from, cause.time.min(waiter.completed)].map(|time| window.clamp(time));
        waits.entry(waiter.rank).or_default().extend((from < to).then_some((from, to)));
    }
    let (start_ns, end_ns) = waits.values().flatten().copied().max_by_key(|(from, to)| to - from)?;
    let idle: BTreeMap<u32, i64> =
        waits.into_iter().map(|(rank, waits)| (rank, Union::from_iter(waits).length())).collect();
    let idle_of = |rank: &u32| idle.get(rank).copied().unwrap_or(0);
    let stages = chains.into_iter().max_by_key(|chain| chain.iter().map(idle_of).sum::<i64>())?;
    let time_ns = stages.iter().map(idle_of).sum::<i64>() / stages.len() as i64;
    let describe = |rank: &u32| format!("{} on rank {rank}", share(idle_of(rank), case.length()));
    let shown = Vec::from_iter(stages.iter().take(MOST_SHOWN).map(describe));
    let rest = if stages.len() > MOST_SHOWN { ", and so on" } else { "" };
    Some(Finding {
        code: "pipeline-bubbles".into(),
        message: format!(
            "The {} stages of a pipeline wait for each other for {} on average.",
            stages.len(),
            case.amount(time_ns)
        ),
        time_ns,
        start_ns,
        end_ns,
        assumption: "if no stage waited for another".into(),
        evidence: vec![format!("Bubbles by stage: {}{rest}.", shown.join(", "))],
        ranks: stages,
        advice: "Use more micro-batches or an interleaved schedule, and give the stages equal work.".into(),
        next: case.commands.summarize_by("rank"),
        ..Finding::default()
    })
}

/// The ranks of each chain, from the one that sends first. `None` if a rank has three partners, or there is a ring.
fn chains<'a>(messages: impl Iterator<Item = &'a Need>) -> Option<Vec<Vec<u32>>> {
    let mut partners = BTreeMap::<u32, BTreeSet<u32>>::new();
    // By sender and receiver: when the first message left, and when it was there.
    let mut firsts = BTreeMap::<(u32, u32), (i64, i64)>::new();
    for Need { cause, waiter, .. } in messages {
        partners.entry(cause.rank).or_default().insert(waiter.rank);
        partners.entry(waiter.rank).or_default().insert(cause.rank);
        let times = (cause.time, waiter.completed);
        firsts
            .entry((cause.rank, waiter.rank))
            .and_modify(|first| *first = times.min(*first))
            .or_insert(times);
    }
    if partners.values().any(|own| own.len() > 2) {
        return None;
    }
    // In an exchange of halos, a rank sends to its next neighbour, or back, before it has heard from the one before.
    let passes_on = |chain: &[u32]| {
        let hops = Vec::from_iter(chain.windows(2).map(|pair| (pair[0], pair[1])));
        let follows =
            |earlier: (u32, u32), later: (u32, u32)| match (firsts.get(&earlier), firsts.get(&later)) {
                (Some(&(_, arrived)), Some(&(left, _))) => arrived <= left,
                (earlier, later) => earlier.is_some() || later.is_none(),
            };
        hops.windows(2).all(|pair| follows(pair[0], pair[1]))
            && hops.iter().all(|&(sender, receiver)| follows((sender, receiver), (receiver, sender)))
    };
    let mut chains = Vec::new();
    for (&end, _) in partners.iter().filter(|(_, own)| own.len() == 1) {
        let mut chain = vec![end];
        while let Some(&next) =
            partners[&chain[chain.len() - 1]].iter().find(|&other| chain.iter().nth_back(1) != Some(other))
        {
            chain.push(next);
        }
        if passes_on(&chain) {
            chains.push(chain);
        }
    }
    Some(chains)
}
