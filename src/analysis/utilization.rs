//! How busy processors, streams, threads and channels were, and how full memories.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Total;
use super::idle::waiting_by_track;
use super::intervals::Union;
use super::pieces::{Phase, Pieces};
use crate::Result;
use crate::link::State;
use crate::state::tables::Label;
use crate::state::{
    IdVec, LabelId, Part, PartId, Role, TrackId, TrackKind, Traffic, Window, numbered, one_by_one,
};
use crate::units::Unit;

/// A track, or all the tracks that are one processor, channel or memory.
pub(crate) struct Resource {
    pub name: String,
    pub class: String,
    pub kind: TrackKind,
    pub id: u64,
    pub peer: u64,
    /// The rank that it belongs to. A channel may join two.
    pub ranks: [u32; 2],
    pub traffic: Traffic,
    pub tracks: Vec<(PartId, TrackId)>,
    pub span_count: u64,
    /// Times at which it became busy (1) or idle (-1), or at which the bytes in it changed. In run time.
    pub changes: Vec<(i64, i64)>,
    /// For a memory whose capacity was not recorded, its peak.
    pub capacity: u64,
}

/// Resources of one class, on one rank or on all.
pub(crate) struct Pool<'a> {
    pub rank: Option<u32>,
    pub class: &'a str,
    pub members: Vec<&'a Resource>,
}

/// The resources of the tracks that are `wanted`. Only spans whose label `counts` make them busy.
pub(crate) fn resources(
    parts: &[Part],
    wanted: impl Fn(&Part, TrackId) -> bool,
    counts: impl Fn(Label) -> bool + Sync,
) -> Vec<Resource> {
    let mut resources = Vec::<Resource>::new();
    let mut shared = FxHashMap::default();
    for (number, part) in numbered(parts) {
        for (index, track) in part.tracks.with_ids().filter(|(index, _)| wanted(part, *index)) {
            let name = part.track_name(index);
            let class = part.string(track.class);
            let kind = track.kind;
            let position = if class.is_empty() {
                resources.len()
            } else {
                *shared.entry(name.clone()).or_insert(resources.len())
            };
            if position == resources.len() {
                let home = track.home.get().unwrap_or(part.rank_of(index));
                let ranks = [home, track.peer_home.get().unwrap_or(home)];
                let group = part.groups.row(track.group);
                let name = if class.is_empty() && group.device.is_some() {
                    format!("{} {name}", part.string(group.name))
                } else {
                    name
                };
                let class = [class, part.string(track.role), kind.as_str()]
                    .into_iter()
                    .find(|class| !class.is_empty());
                let class = class.unwrap_or_default().into();
                let id = track.id as u64;
                let peer = track.peer as u64;
                let capacity = track.capacity;
                resources.push(Resource {
                    name,
                    class,
                    kind,
                    id,
                    peer,
                    ranks,
                    traffic: track.traffic,
                    tracks: Vec::new(),
                    span_count: 0,
                    changes: Vec::new(),
                    capacity,
                });
            }
            resources[position].tracks.push((number, index));
        }
    }
    let prepared: Vec<_> = parts
        .par_iter()
        .map(|part| (Pieces::of(part), part.labels.rows().map(&counts).collect::<IdVec<_, _>>()))
        .collect();
    resources.par_iter_mut().for_each(|resource| resource.measure(parts, &prepared));
    resources
}

impl Resource {
    fn measure(&mut self, parts: &[Part], prepared: &[(Pieces, IdVec<LabelId, bool>)]) {
        let mut running = Vec::new();
        let mut idle = Vec::new();
        for &(number, track) in &self.tracks {
            let part = &parts[number];
            let (pieces, counts) = &prepared[number.index()];
            for span in part.tracks.spans(track).filter(|&span| counts[part.spans.label[span]]) {
                self.span_count += 1;
                if matches!(part.role_of(span), Role::Idle(_) | Role::Standstill) {
                    idle.extend(
                        part.own_stretches(span)
                            .iter()
                            .map(|&(from, to)| (part.run_time(from), part.run_time(to))),
                    );
                }
                let bytes = part.spans.bytes[span].min(1 << 56) as i64;
                pieces.for_each(span, |phase, start, end| match (self.kind, phase) {
                    (TrackKind::Memory, _) => {
                        self.changes.extend([(part.run_time(start), bytes), (part.run_time(end), -bytes)])
                    }
                    (_, Phase::Running) => {
                        let start = part.run_time(start);
                        let end = part.run_time(end);
                        // Most spans lie inside the one before, and need no room.
                        if running
                            .last()
                            .is_none_or(|&(last_start, last_end)| start < last_start || last_end < end)
                        {
                            running.push((start, end));
                        }
                    }
                    _ => {}
                });
            }
            if part.tracks.spans(track).len() > part.spans.len() / 16 {
                part.set_aside(parts.len());
            }
        }
        self.changes.sort_by_key(|&(time, _)| time);
        self.changes.extend(
            Union::from_iter(running)
                .without(&Union::from_iter(idle))
                .into_intervals()
                .flat_map(|(start, end)| [(start, 1), (end, -1)]),
        );
        if self.kind == TrackKind::Memory && self.capacity == 0 {
            self.capacity =
                steps(self.changes.clone()).iter().map(|&(_, level)| level).max().unwrap_or(0).max(1) as u64;
        }
    }
}

/// The running total of changes, once for each time.
fn steps(mut changes: Vec<(i64, i64)>) -> Vec<(i64, i64)> {
    changes.sort_by_key(|&(time, _)| time);
    let mut levels: Vec<(i64, i64)> = Vec::with_capacity(changes.len());
    let mut level = 0i64;
    for (time, change) in changes {
        level = level.saturating_add(change);
        levels.pop_if(|(last, _)| *last == time);
        levels.push((time, level));
    }
    levels
}

/// An instance may be older than the first work.
fn since<T>(from: i64, mut steps: Vec<(i64, T)>) -> Vec<(i64, T)> {
    for (time, _) in steps.iter_mut().take_while(|(time, _)| *time < from) {
        *time = from;
    }
    steps
}

/// The area under a curve of times and the levels that hold from then on.
pub(crate) fn area(steps: &[(i64, f64)]) -> f64 {
    steps
        .iter()
        .zip(steps.iter().skip(1))
        .map(|((start, level), (end, _))| (end - start) as f64 * level)
        .sum()
}

/// Pools in order of rank, with those of all ranks first. Idle processors count, but unused memories do not.
pub(crate) fn pools(resources: &[Resource]) -> Vec<Pool<'_>> {
    let mut pools: BTreeMap<(Option<u32>, &str), Vec<&Resource>> = BTreeMap::new();
    for resource in
        resources.iter().filter(|resource| resource.span_count > 0 || resource.kind == TrackKind::Processor)
    {
        let [home, peer] = resource.ranks;
        for rank in [None, Some(home)].into_iter().chain((peer != home).then_some(Some(peer))) {
            pools.entry((rank, &resource.class)).or_default().push(resource);
        }
    }
    pools.into_iter().map(|((rank, class), members)| Pool { rank, class, members }).collect()
}

impl Pool<'_> {
    pub fn kind(&self) -> TrackKind {
        self.members[0].kind
    }

    /// How many members are busy, or how many bytes they hold, from each time on.
    fn levels(&self) -> Vec<(i64, i64)> {
        steps(self.members.iter().flat_map(|member| member.changes.iter().copied()).collect())
    }

    /// The level that counts as full. Channels do as soon as any of them is busy.
    fn full_level(&self) -> u64 {
        match self.kind() {
            TrackKind::Memory => {
                self.members.iter().fold(0, |sum, member| member.capacity.saturating_add(sum))
            }
            TrackKind::Channel => 1,
            _ => self.members.len() as u64,
        }
    }

    /// The utilization from each time on, between 0 and 1.
    pub fn fractions(&self) -> Vec<(i64, f64)> {
        let full = self.full_level() as f64;
        let most = if self.kind() == TrackKind::Channel { 1 } else { i64::MAX };
        self.levels().into_iter().map(|(time, level)| (time, level.min(most) as f64 / full)).collect()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Utilization {
    pub unit: Unit,
    pub duration_ns: i64,
    /// The length of the window, which utilization is a share of.
    pub window_ns: i64,
    pub rows: Vec<Row>,
    /// Each class of track: over all ranks, with a null rank, and on each.
    pub groups: Vec<Row>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Row {
    pub rank: Option<u32>,
    /// The track's name, or the group's class.
    pub name: String,
    pub kind: TrackKind,
    pub class: String,
    pub tracks: u64,
    pub count: u64,
    /// Added up over the tracks. A memory is busy while it holds anything.
    pub busy_ns: Total,
    /// Between 0 and 1, on average over the window.
    pub utilization: f64,
    pub peak_bytes: Option<i64>,
    pub capacity_bytes: Option<u64>,
    /// As much of the busy time as a thread waited: for a device, for other ranks, for a loader's workers, or in a call on another of its tracks.
    pub waiting_ns: Total,
}

pub fn by_track(state: &State) -> Result<Utilization> {
    let parts = state.all_parts()?;
    let duration_ns = one_by_one(&parts).filter_map(Part::end_of_work).max().unwrap_or(0);
    // A capture may begin long after the run's zero.
    let first_work = || one_by_one(&parts).filter_map(Part::start_of_work).min().unwrap_or(0);
    let from = state.window().map(|window| window.from).filter(|&from| from > 0).unwrap_or_else(first_work);
    let window_ns = duration_ns.saturating_sub(from).max(0)
        - state.unrecorded_in(Window { from, to: duration_ns.max(from) });
    let mut resources = resources(&parts, |_, _| true, Label::has_row);
    resources.retain(|resource| resource.span_count > 0 || resource.kind == TrackKind::Processor);
    let waiting = FxHashMap::from_iter(numbered(&parts).flat_map(|(id, part)| {
        waiting_by_track(part).into_iter().map(move |(track, time)| ((id, track), time))
    }));
    let row = |pool: &Pool, name: &str| {
        let busy = |member: &&Resource| {
            let steps = since(from, steps(member.changes.clone()));
            steps
                .iter()
                .zip(steps.iter().skip(1))
                .filter(|&(&(_, level), _)| level > 0)
                .map(|(&(start, _), &(end, _))| Total::from(end) - Total::from(start))
                .sum::<Total>()
        };
        let is_memory = pool.kind() == TrackKind::Memory;
        let tracks = pool.members.iter().flat_map(|member| &member.tracks);
        let used = area(&since(from, pool.fractions()));
        Row {
            rank: pool.rank,
            name: name.into(),
            kind: pool.kind(),
            class: pool.class.into(),
            tracks: pool.members.len() as u64,
            count: pool.members.iter().map(|member| member.span_count).sum(),
            busy_ns: pool.members.iter().map(busy).sum(),
            // Adding zero turns the empty sum's -0 into 0.
            utilization: if window_ns == 0 { 0.0 } else { used / window_ns as f64 + 0.0 },
            peak_bytes: is_memory.then(|| pool.levels().iter().map(|&(_, level)| level).max().unwrap_or(0)),
            capacity_bytes: is_memory.then(|| pool.full_level()),
            waiting_ns: tracks.filter_map(|track| waiting.get(track)).map(|&time| Total::from(time)).sum(),
        }
    };
    fn alone(resource: &Resource) -> Pool<'_> {
        Pool { rank: Some(resource.ranks[0]), class: &resource.class, members: vec![resource] }
    }
    let mut rows: Vec<Row> =
        resources.par_iter().map(|resource| row(&alone(resource), &resource.name)).collect();
    rows.sort_by_key(|row| row.rank);
    let groups = pools(&resources).par_iter().map(|pool| row(pool, pool.class)).collect();
    Ok(Utilization { unit: state.unit(), duration_ns, window_ns, rows, groups })
}
