//! How ranks differ, and which one the others wait for.

pub mod straggler;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::analysis::Total;
use crate::analysis::exclusive::ExclusiveTime;
use crate::analysis::idle::worker_collectives;
use crate::analysis::intervals::Union;
use crate::analysis::rows::{Grouping, Key, RowId, Rows};
use crate::link::{State, Threads, waits_for_workers};
use crate::median::median;
use crate::state::{IdRange, IdVec, Kind, Note, Part, Role, SpanId, TrackId, Until, Window};
use crate::units::Unit;
use straggler::{Straggler, Waiting};

#[derive(Default, Serialize, Deserialize)]
pub struct Ranks {
    pub unit: Unit,
    pub duration_ns: i64,
    pub straggler: Option<Straggler>,
    /// The names that differ most between ranks come first.
    pub names: Vec<NameSpread>,
    pub rows: Vec<Rank>,
    /// Processes that are no ranks of the job, by the numbers that they have elsewhere. They have no rows.
    pub helpers: Vec<u32>,
    /// What the links lack.
    pub gaps: Vec<Note>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    pub start_ns: i64,
    pub end_ns: i64,
    pub count: u64,
    pub exclusive_ns: Total,
    /// The exclusive time of ranges, operators, tasks and device work, but not of collectives or waiting.
    pub work_ns: Total,
    /// The time in which any collective was open, which includes waiting for other ranks.
    pub collective_ns: Total,
    pub gpu_busy_ns: Total,
    pub is_straggler: bool,
    /// How long it waited for other ranks, and how long all others together waited for it.
    pub waiting_ns: i64,
    pub waited_for_ns: i64,
}

/// Of a name's exclusive time on each rank.
#[derive(Serialize, Deserialize)]
pub struct NameSpread {
    pub name: String,
    pub domain: String,
    pub kind: Kind,
    pub min_ns: i64,
    pub median_ns: i64,
    pub max_ns: i64,
    pub max_rank: u32,
}

pub fn by_rank(state: &State) -> Result<Ranks> {
    let mut ranks = BTreeMap::<u32, Rank>::new();
    let mut names = Rows::default();
    let mut exclusive = ExclusiveTime::default();
    // By rank, and then by row.
    let mut times: FxHashMap<u32, IdVec<RowId, i64>> = FxHashMap::default();
    let mut helpers = BTreeSet::new();
    let mut communicates = !state.links().needs.is_empty();
    // Any trace may have several pids, which says nothing of their being one job.
    let mut are_of_one_job = true;
    let mut is_lossy = false;
    for part in state.parts() {
        let part = part?;
        is_lossy |= part.header.lacks_device_work() || part.header.removed_spans > 0;
        communicates |= part.has_role(Role::may_wait_for_ranks);
        let unranked =
            part.header.processes.iter().filter(|process| process.is_numbered && !process.is_helper);
        are_of_one_job &= unranked.count() < 2;
        let map = names.map(&part, Grouping::Name);
        let mut meetings = BTreeMap::<u32, Vec<(i64, i64)>>::new();

        for track in part.tracks.ids() {
            let number = part.rank_of(track);
            if part.process_of(track).is_helper && state.selection().ranks.is_none() {
                helpers.insert(number);
                continue;
            }
            for (span, &own) in part.tracks.spans(track).zip(exclusive.of_track(&part, track)) {
                let kind = part.kind_of(span);
                let [start, end] = part.times(span);
                let is_collective = part.role_of(span).is_collective();
                if is_collective {
                    meetings.entry(number).or_default().push((start, end));
                }
                let Some(row) = map.row(span).filter(|_| kind != Kind::Instance) else { continue };
                let rank = ranks.entry(number).or_insert_with(|| Rank {
                    rank: number,
                    start_ns: start,
                    end_ns: end,
                    ..Rank::default()
                });
                let is_work = !part.role_of(span).is_communication()
                    && !part.role_of(span).is_waiting()
                    && (kind.is_device_work() || matches!(kind, Kind::Range | Kind::Op | Kind::Task));
                rank.start_ns = rank.start_ns.min(start);
                rank.end_ns = rank.end_ns.max(end);
                rank.count += 1;
                rank.exclusive_ns += Total::from(own);
                rank.work_ns += Total::from(if is_work { own } else { 0 });
                let times = times.entry(number).or_default();
                times.resize(names.keys.len(), 0);
                times[row] = times[row].saturating_add(if part.role_of(span).is_idle() { 0 } else { own });
            }
        }
        let waits = [waiting_inside_work(&part), steps_beside_workers(&part), work_blocked_by_workers(&part)];
        for (rank, waited) in waits.into_iter().flatten() {
            ranks.entry(rank).and_modify(|rank| rank.work_ns = (rank.work_ns - Total::from(waited)).max(0));
        }
        for (rank, meetings) in meetings {
            ranks
                .entry(rank)
                .and_modify(|rank| rank.collective_ns += Total::from(Union::from_iter(meetings).length()));
        }
        let (devices, _) = crate::analysis::devices::of_part(&part, None);
        for device in devices {
            ranks.entry(device.rank).and_modify(|rank| rank.gpu_busy_ns += Total::from(device.busy_ns));
        }
    }
    let mut rows: Vec<Rank> = ranks.into_values().collect();
    let waiting = Waiting::of(state);
    let blame = waiting.blame(&rows);
    let straggler = match communicates {
        // A rank whose work is lost would seem to do little, and its collectives would be matched with the wrong ones.
        _ if is_lossy => None,
        true => straggler::by_links(state, &rows, &waiting, &blame, recorded_time(&rows, state)),
        false => straggler::by_work(&rows).filter(|_| are_of_one_job),
    };
    for row in &mut rows {
        row.waiting_ns = waiting.time_of(row.rank);
        row.waited_for_ns = blame.get(&row.rank).map_or(0, |blame| blame.total);
        row.is_straggler = straggler.is_some_and(|straggler| straggler.rank == row.rank);
    }
    let spread = |(row, key): (RowId, Key)| {
        let time_on = |rank: &Rank| times[&rank.rank].get(row).copied().unwrap_or(0);
        let slowest = rows.iter().max_by_key(|rank| time_on(rank))?;
        let mut all = rows.iter().map(time_on).collect::<Vec<_>>();
        let min_ns = *all.iter().min()?;
        let median_ns = median(&mut all);
        let max_ns = time_on(slowest);
        (min_ns < max_ns).then_some(NameSpread {
            name: key.name,
            domain: key.domain,
            kind: key.kind?,
            min_ns,
            median_ns,
            max_ns,
            max_rank: slowest.rank,
        })
    };
    let mut names: Vec<NameSpread> = names.keys.ids().zip(names.keys).filter_map(spread).collect();
    names.sort_by_key(|name| Reverse(name.max_ns - name.min_ns));
    Ok(Ranks {
        unit: state.unit(),
        duration_ns: rows.iter().map(|row| row.end_ns).max().unwrap_or(0),
        straggler,
        names,
        rows,
        helpers: helpers.into_iter().collect(),
        gaps: state.links().gaps.clone(),
    })
}

/// By rank: the time that threads wait in calls which are on a track of their own, and so take nothing from the ranges
/// around them.
fn waiting_inside_work(part: &Part) -> Vec<(u32, i64)> {
    let waits =
        |role: Role| role.may_wait_for_ranks() || role.is_waiting() && role != Role::Idle(Until::Time);
    if !part.has_role(waits) {
        return Vec::new();
    }
    let threads = Threads::of(part);
    let of_thread = |thread| {
        let is_of_code = |&track: &TrackId| {
            part.tracks.spans(track).any(|span| matches!(part.kind_of(span), Kind::Range | Kind::Op))
        };
        let (of_code, of_calls): (Vec<TrackId>, Vec<TrackId>) = threads.tracks(thread).partition(is_of_code);
        of_calls.first()?;
        let times_on = |tracks: &[TrackId], is_wanted: &dyn Fn(SpanId) -> bool| {
            let spans = tracks.iter().flat_map(|&track| part.tracks.spans(track));
            Union::from_iter(spans.filter(|&span| is_wanted(span)).map(|span| part.times(span).into()))
        };
        let work = times_on(&of_code, &|span| part.is_shown(span) && !waits(part.role_of(span)));
        let counted = times_on(&of_code, &|span| waits(part.role_of(span)));
        let waiting = times_on(&of_calls, &|span| waits(part.role_of(span)));
        Some((
            part.rank_of(*of_code.first()?),
            (waiting.shared_with(&work) - waiting.shared_with(&counted)).max(0),
        ))
    };
    threads.keys().filter_map(of_thread).collect()
}

/// By rank: the time in which a step has nothing recorded in it, while a worker thread runs a collective. The thread's wait
/// for that has no span.
fn steps_beside_workers(part: &Part) -> Vec<(u32, i64)> {
    let by_rank = worker_collectives(part);
    let steps = part.spans.ids().take_while(|_| !by_rank.is_empty());
    let waited = |step: SpanId| {
        let rank = part.rank_of_span(step);
        let collectives = by_rank.get(&rank)?;
        let inside = |span: SpanId| {
            let [from, to] = part.times(span);
            collectives.length_in(Window { from, to })
        };
        let later =
            part.spans.started_by(part.tracks.spans(part.tracks.containing(step)), part.spans.end[step]);
        let children =
            IdRange::new(step + 1, later.end).filter(|&span| part.spans.parent(span) == Some(step));
        Some((rank, (inside(step) - children.map(inside).sum::<i64>()).max(0)))
    };
    steps.filter(|&span| part.role_of(span) == Role::Step && part.is_shown(span)).filter_map(waited).collect()
}

/// By rank: the same for other ranges and operators. They may be busy with untraced code, so only a linked wait counts.
fn work_blocked_by_workers(part: &Part) -> Vec<(u32, i64)> {
    let mut by_span = BTreeMap::<SpanId, Vec<(i64, i64)>>::new();
    for (span, times) in waits_for_workers(part) {
        if part.role_of(span) == Role::Work && part.is_shown(span) {
            by_span.entry(span).or_default().push(times);
        }
    }
    let waited = |(span, times)| (part.rank_of_span(span), Union::from_iter(times).length());
    by_span.into_iter().map(waited).collect()
}

fn recorded_time(ranks: &[Rank], state: &State) -> i64 {
    let from = ranks.iter().map(|rank| rank.start_ns).min().unwrap_or(0);
    let to = ranks.iter().map(|rank| rank.end_ns).max().unwrap_or(0);
    to.saturating_sub(from) - state.unrecorded_in(Window { from, to })
}
