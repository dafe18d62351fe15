//! The rank that the others wait for.
//!
//! Each wait is put down to the rank that ended it, or to whatever that rank was waiting for in turn. Only waiting that
//! the end of the run depends on can name a straggler, since speeding up any other rank would gain nothing.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Rank;
use crate::analysis::intervals::Union;
use crate::link::{Need, State};
use crate::median::median;
use crate::state::{EdgeKind, PartId, Window};

/// Ranks that differ by less than this percentage of their time are alike. It is a judgement, above the
/// usual jitter between the steps of a balanced program.
const TOLERANCE_PERCENT: i64 = 2;

/// A straggler is waited for this many times as long as its rivals. It is a judgement: at less, a rerun may name another.
const LEAD: i64 = 2;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Straggler {
    pub rank: u32,
    pub basis: Basis,
    /// How long each of the others waited for it on average, or how much more work it has than their median.
    pub margin_ns: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    /// The others wait for it, most of all in these.
    Collectives,
    Messages,
    /// Nothing links the ranks. It has the most work, and ends last.
    Work,
}

#[derive(Clone, Copy)]
struct Wait {
    time: Window,
    cause: u32,
    is_for_message: bool,
}

impl Wait {
    fn within(self, time: Window) -> Wait {
        Wait { time: Window { from: time.clamp(self.time.from), to: time.clamp(self.time.to) }, ..self }
    }
}

/// By rank: its waits, in order and without overlap.
pub struct Waiting(BTreeMap<u32, Vec<Wait>>);

/// How long others waited for a rank.
#[derive(Clone, Copy, Default)]
pub struct Blame {
    pub total: i64,
    decisive: i64,
    in_messages: i64,
}

impl Waiting {
    pub fn of(state: &State) -> Waiting {
        let starts = &state.links().starts;
        let start_of = |rank: u32, part: PartId| {
            let &(_, _, start) = starts
                .get(starts.partition_point(|&(other, other_part, _)| (other, other_part) < (rank, part)))?;
            Some(start).filter(|_| state.selection().has_rank(Some(rank)))
        };
        let window = state.window().unwrap_or(Window::ALL);
        let mut needs =
            Vec::from_iter(state.links().all_needs().filter(|need| need.cause.rank != need.waiter.rank));
        needs.sort_by_key(|need| (need.waiter.rank, need.waiter.waits_from, Reverse(need.cause.time)));
        let mut by_rank = BTreeMap::<u32, Vec<Wait>>::new();
        let mut first_calls = BTreeMap::<(u32, PartId), i64>::new();
        for Need { cause, waiter, kind, .. } in &needs {
            let first_call = *first_calls.entry((waiter.rank, waiter.part)).or_insert(waiter.waits_from);
            let Some((own_start, cause_start)) =
                start_of(waiter.rank, waiter.part).zip(start_of(cause.rank, cause.span.part))
            else {
                continue;
            };
            // Starting a profiler takes its time, so a rank whose capture began later comes that much later at first.
            let head_start = if waiter.waits_from == first_call {
                cause_start.saturating_sub(own_start).max(0)
            } else {
                0
            };
            let waits = by_rank.entry(waiter.rank).or_default();
            let from = window
                .clamp(waiter.waits_from.saturating_add(head_start))
                .max(waits.last().map_or(i64::MIN, |last| last.time.to));
            let to = window.clamp(cause.time.min(waiter.completed));
            if from < to {
                waits.push(Wait {
                    time: Window { from, to },
                    cause: cause.rank,
                    is_for_message: *kind != EdgeKind::Collective,
                });
            }
        }
        Waiting(by_rank)
    }

    fn of_rank(&self, rank: u32) -> &[Wait] {
        self.0.get(&rank).map_or(&[], Vec::as_slice)
    }

    pub fn time_of(&self, rank: u32) -> i64 {
        self.of_rank(rank).iter().map(|wait| wait.time.to - wait.time.from).sum()
    }

    /// The waits of a rank that reach into `time`.
    fn during(&self, rank: u32, time: Window) -> &[Wait] {
        let waits = self.of_rank(rank);
        let later = &waits[waits.partition_point(|wait| wait.time.to <= time.from)..];
        &later[..later.partition_point(|wait| wait.time.from < time.to)]
    }

    /// Puts each stretch of `waits` down to the rank that ended it, or to whatever that rank was waiting for in turn.
    fn trace_back(&self, waits: impl Iterator<Item = Wait>, mut charge: impl FnMut(Wait)) {
        /// It bounds the work. A longer line of ranks that wait for each other is put down to the last that is reached.
        const LONGEST_LINE: usize = 64;
        let mut pending = Vec::new();
        for wait in waits {
            pending.push((wait, 0));
            while let Some((wait @ Wait { time, cause, .. }, depth)) = pending.pop() {
                let meanwhile = if depth < LONGEST_LINE { self.during(cause, time) } else { &[] };
                let mut from = time.from;
                for passed_on in meanwhile.iter().map(|inner| inner.within(time)) {
                    charge(Wait { time: Window { from, to: passed_on.time.from }, ..wait });
                    pending.push((passed_on, depth + 1));
                    from = passed_on.time.to;
                }
                charge(Wait { time: Window { from, to: time.to }, ..wait });
            }
        }
    }

    /// How much of `time` a rank waited for `culprit`, directly or through others.
    fn time_lost_to(&self, culprit: u32, rank: u32, time: Window) -> i64 {
        let mut lost = 0;
        self.trace_back(self.during(rank, time).iter().map(|wait| wait.within(time)), |stretch| {
            if stretch.cause == culprit {
                lost += stretch.time.to - stretch.time.from;
            }
        });
        lost
    }

    /// Back from the end: from which time on which rank was the one that counted. They are in order of time.
    fn decisive_ranks(&self, last: &Rank) -> Vec<(i64, u32)> {
        let mut chain = Vec::new();
        let (mut rank, mut now) = (last.rank, last.end_ns);
        // A rank may have ended a wait at the very time at which its own ended, so the steps are counted.
        for _ in 0..self.0.values().map(Vec::len).sum() {
            let waits = self.of_rank(rank);
            let Some(wait) = waits[..waits.partition_point(|wait| wait.time.to <= now)].last() else { break };
            chain.push((wait.time.to, rank));
            (rank, now) = (wait.cause, wait.time.to);
        }
        chain.push((i64::MIN, rank));
        chain.reverse();
        chain
    }

    pub fn blame(&self, ranks: &[Rank]) -> BTreeMap<u32, Blame> {
        let mut blame = BTreeMap::<u32, Blame>::new();
        let Some(last) = ranks.iter().max_by_key(|rank| rank.end_ns) else { return blame };
        let chain = self.decisive_ranks(last);
        self.trace_back(self.0.values().flatten().copied(), |Wait { time, cause, is_for_message }| {
            let own = blame.entry(cause).or_default();
            own.total = own.total.saturating_add(time.to - time.from);
            own.decisive = own.decisive.saturating_add(decisive_time(&chain, cause, time));
            if is_for_message {
                own.in_messages = own.in_messages.saturating_add(time.to - time.from);
            }
        });
        blame
    }
}

/// How much of `time` a rank was the one that counted.
fn decisive_time(chain: &[(i64, u32)], rank: u32, time: Window) -> i64 {
    let first = chain.partition_point(|&(since, _)| since <= time.from) - 1;
    let mut total = 0;
    for (position, &(since, decisive)) in chain.iter().enumerate().skip(first) {
        if since >= time.to {
            break;
        }
        if decisive == rank {
            let until = chain.get(position + 1).map_or(time.to, |&(next, _)| next);
            total += time.clamp(until) - time.clamp(since);
        }
    }
    total
}

/// Sums over the meetings to which a rank came last.
#[derive(Default)]
struct Lateness {
    after_first: i64,
    after_runner_up: i64,
}

fn lateness(state: &State, waiting: &Waiting, rank: u32) -> Lateness {
    let window = state.window().unwrap_or(Window::ALL);
    let mut sums = Lateness::default();
    for meeting in &state.links().meetings {
        let last = meeting.last_to_arrive();
        if last.rank != rank {
            continue;
        }
        let others = meeting.members.iter().filter(|&party| party != last);
        let Some(first) = others.clone().map(|party| window.clamp(party.posted)).min() else { continue };
        // A member that is late because this very rank kept it waiting is no rival.
        let own_delays = others.map(|party| {
            let time = Window { from: first, to: window.clamp(party.posted) };
            time.to - time.from - waiting.time_lost_to(rank, party.rank, time)
        });
        let delay = window.clamp(last.posted) - first;
        sums.after_first = sums.after_first.saturating_add(delay);
        sums.after_runner_up = sums.after_runner_up.saturating_add(delay - own_delays.max().unwrap_or(0));
    }
    sums
}

/// How long a rank may have waited for something that is not in the input.
fn open_time(state: &State, rank: u32) -> i64 {
    let window = state.window().unwrap_or(Window::ALL);
    let own = state.links().open_ends.iter().filter(|party| party.rank == rank);
    Union::from_iter(own.map(|party| (window.clamp(party.waits_from), window.clamp(party.completed))))
        .length()
}

/// `duration` is the time that was recorded.
pub fn by_links(
    state: &State,
    ranks: &[Rank],
    waiting: &Waiting,
    blame: &BTreeMap<u32, Blame>,
    duration: i64,
) -> Option<Straggler> {
    let (&rank, own) = blame.iter().max_by_key(|(_, blame)| blame.decisive)?;
    let others = || {
        ranks
            .iter()
            .filter(|other| other.rank != rank)
            .map(|other| blame.get(&other.rank).copied().unwrap_or_default())
    };
    let rival = others().map(|other| other.decisive).max()?;
    let usual = median(&mut Vec::from_iter(others().map(|other| other.total)));
    let margin_ns = own.total / others().count() as i64;
    // In a job of many small groups, only a few ranks can wait for any one.
    let waiter_count = others().count().min(8) as i64;
    let stands_out = own.decisive / LEAD >= rival && own.total / LEAD >= usual;
    let tolerance = duration / 100 * TOLERANCE_PERCENT;
    let matters = (own.decisive - rival) / waiter_count > tolerance;
    // Another rank is all but as late, so nothing would be gained by this one alone.
    let Lateness { after_first, after_runner_up } = lateness(state, waiting, rank);
    let is_tied = after_first >= margin_ns && after_runner_up <= tolerance;
    let basis = if own.in_messages > own.total / 2 { Basis::Messages } else { Basis::Collectives };
    // Otherwise it may only have passed on the delay of a rank that is missing.
    let is_own_doing = open_time(state, rank) < margin_ns;
    (stands_out && matters && !is_tied && is_own_doing).then_some(Straggler { rank, basis, margin_ns })
}

/// For ranks that are not seen to communicate.
pub fn by_work(ranks: &[Rank]) -> Option<Straggler> {
    // Helper processes that only make a few calls are not waited for.
    let ranks = Vec::from_iter(ranks.iter().filter(|rank| rank.work_ns > 0));
    let work = |rank: &Rank| i64::try_from(rank.work_ns).unwrap_or(i64::MAX);
    let busiest = ranks.iter().max_by_key(|rank| rank.work_ns)?;
    let others = || ranks.iter().filter(|rank| rank.rank != busiest.rank);
    let tolerance = busiest.end_ns.saturating_sub(busiest.start_ns) / 100 * TOLERANCE_PERCENT;
    let ends_last = busiest.end_ns.saturating_sub(others().map(|rank| rank.end_ns).max()?) > tolerance;
    let margin_ns = work(busiest) - median(&mut Vec::from_iter(others().map(|rank| work(rank))));
    (ends_last && margin_ns > tolerance).then_some(Straggler {
        rank: busiest.rank,
        basis: Basis::Work,
        margin_ns,
    })
}
