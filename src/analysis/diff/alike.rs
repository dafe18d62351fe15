//! Compares like calls with like, so that calls of unlike size, or a first one that warms up, are not taken for noise.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::estimate::{Moments, Typical};
use crate::Result;
use crate::analysis::Total;
use crate::meaning::{Geometry, Inputs};
use crate::state::args::Args;
use crate::state::{Kind, Part, SpanId};

/// Groups say something of a row only if they have this share of its time.
const LEAST_COVER: f64 = 0.8;
/// Fewer steps leave too few calls in each place.
const FEWEST_STEPS: usize = 3;
/// A first call has warmed up if it is the slowest of at least four, and takes this many times as long as the others.
const WARM_UP: f64 = 1.5;

#[derive(Clone, Copy)]
pub struct Timed {
    pub span: SpanId,
    pub rank: u32,
    pub own: i64,
}

/// The calls of one row on one rank that have the same place in their steps, or else the same shape.
#[derive(Clone, Serialize, Deserialize)]
pub struct Alike {
    /// The same in every run.
    key: u64,
    time: f64,
    /// These two are of the logarithms of the calls' times.
    first: f64,
    later: Moments,
    warms_up: bool,
}

/// Each of `rows` has its calls by rank and time.
pub fn sort(part: &Part, rows: &[Vec<Timed>], step_count: impl Fn(u32) -> usize) -> Result<Vec<Vec<Alike>>> {
    let places_of = |calls: &[Timed]| {
        let steps = step_count(calls[0].rank);
        (steps >= FEWEST_STEPS && calls.len().is_multiple_of(steps)).then(|| calls.len() / steps)
    };
    let same_rank = |a: &Timed, b: &Timed| a.rank == b.rank;
    let unplaced =
        rows.iter().flat_map(|calls| calls.chunk_by(same_rank)).filter(|calls| places_of(calls).is_none());
    let shaped = unplaced.flatten().filter(|call| matches!(part.kind_of(call.span), Kind::Op | Kind::Kernel));
    let args = Args::fetch(part, shaped.map(|call| part.spans.args[call.span]))?;
    let of_rank = |calls: &[Timed]| match places_of(calls) {
        Some(places) => groups(calls, |position| digest(&[places as u64, (position % places) as u64])),
        None => {
            let by_shape = groups(calls, |position| shape_of(part, calls[position].span, &args));
            let whole: f64 = calls.iter().map(|call| call.own as f64).sum();
            if time_of(&by_shape) >= LEAST_COVER * whole { by_shape } else { groups(calls, |_| 0) }
        }
    };
    Ok(rows.iter().map(|calls| calls.chunk_by(same_rank).flat_map(of_rank).collect()).collect())
}

fn digest(numbers: &[u64]) -> u64 {
    xxh3_64(bytemuck::cast_slice(numbers))
}

/// Of its inputs or its grid, its bytes and its parent's name.
fn shape_of(part: &Part, span: SpanId, args: &Args) -> u64 {
    let record = || args.record(part.spans.args[span]);
    let sizes = match part.kind_of(span) {
        Kind::Op => Inputs::key(record())[..2].iter().fold(0, |seed, text| xxh3_64_with_seed(text, seed)),
        Kind::Kernel => digest(&Geometry::of(record()).grid),
        _ => 0,
    };
    let parent = part.spans.parent(span).map_or("", |parent| part.name_of(parent));
    digest(&[sizes, part.spans.bytes[span], xxh3_64(parent.as_bytes())])
}

/// A lone call has no spread, and is in no group.
fn groups(calls: &[Timed], key_of: impl Fn(usize) -> u64) -> Vec<Alike> {
    let mut by_key = BTreeMap::<u64, Vec<f64>>::new();
    for (position, call) in calls.iter().enumerate() {
        by_key.entry(digest(&[call.rank.into(), key_of(position)])).or_default().push(call.own.max(1) as f64);
    }
    let group = |(key, times): (u64, Vec<f64>)| {
        let later = Moments::of(times[1..].iter().map(|time| time.ln()));
        let is_slowest = times.len() >= 4 && times.iter().all(|&time| time <= times[0]);
        let warms_up = is_slowest && times[0] > WARM_UP * later.mean.exp();
        Alike { key, time: times.iter().sum(), first: times[0].ln(), later, warms_up }
    };
    by_key.into_iter().filter(|(_, times)| times.len() > 1).map(group).collect()
}

fn time_of<'a>(groups: impl IntoIterator<Item = &'a Alike>) -> f64 {
    groups.into_iter().map(|group| group.time).sum()
}

/// `totals` are the row's times in the two runs. `None` if they have too few like calls, or if sorting them adds nothing.
pub fn typical_change([base, head]: [&[Alike]; 2], totals: [Total; 2]) -> Option<Typical> {
    let of_head = FxHashMap::from_iter(head.iter().map(|group| (group.key, group)));
    let pairs = Vec::from_iter(base.iter().filter_map(|group| Some([group, *of_head.get(&group.key)?])));
    let warms_up = |pair: &[&Alike; 2]| pair.iter().any(|group| group.warms_up);
    let covers =
        |side: usize| time_of(pairs.iter().map(|pair| pair[side])) >= LEAST_COVER * totals[side] as f64;
    if !covers(0) || !covers(1) || pairs.len() < 2 && !pairs.iter().any(warms_up) {
        return None;
    }
    let logs_of = |pair: &[&Alike; 2]| {
        pair.map(|group| {
            let mut logs = group.later;
            if !warms_up(pair) {
                logs.add(group.first);
            }
            logs
        })
    };
    let all = || pairs.iter().flat_map(logs_of);
    let freedom: f64 = all().map(|logs| logs.count as f64 - 1.0).sum();
    let pooled =
        all().filter_map(|logs| Some(logs.variance()? * (logs.count as f64 - 1.0))).sum::<f64>() / freedom;

    let [mut weights, mut change, mut error] = [0.0; 3];
    for pair in &pairs {
        let logs = logs_of(pair);
        let weight = (pair[0].time * pair[1].time).sqrt();
        // A few calls say little of their own spread, so half of it is taken from all groups.
        let of_mean = |logs: Moments| logs.variance().unwrap_or(pooled).midpoint(pooled) / logs.count as f64;
        weights += weight;
        change += weight * (logs[1].mean - logs[0].mean);
        // A slow spell of the machine hits all groups at once, so their errors do not cancel.
        error += weight * (of_mean(logs[0]) + of_mean(logs[1])).sqrt();
    }
    Some(Typical { change: change / weights, error: error / weights, freedom })
}
