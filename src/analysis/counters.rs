//! The range of each counter.

use serde::{Deserialize, Serialize};

use crate::state::Part;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counter {
    pub rank: u32,
    pub group: String,
    pub name: String,
    pub id: String,
    pub series: String,
    pub count: u64,
    pub min: f64,
    /// Of a level, over time from the first sample to the last. Of amounts, the plain mean.
    pub mean: f64,
    pub peak: f64,
}

pub(super) fn of_part(part: &Part) -> impl Iterator<Item = Counter> {
    let mut next = 0;
    part.samples.counter.chunk_by(|a, b| a == b).map(move |run| {
        let rows = next..next + run.len();
        next = rows.end;
        let times = &part.samples.time[rows.clone()];
        let values = &part.samples.value[rows];
        let counter = part.counters.row(run[0]);
        let length = (times[times.len() - 1] - times[0]) as f64;
        let weight = |sample: usize| match times.get(sample + 1) {
            _ if length == 0.0 || counter.is_amount => 1.0 / times.len() as f64,
            next => next.map_or(0.0, |next| (next - times[sample]) as f64 / length),
        };
        let (min, peak) =
            values.iter().fold((f64::MAX, f64::MIN), |(min, peak), &value| (min.min(value), peak.max(value)));
        let mean: f64 = values.iter().enumerate().map(|(sample, value)| value * weight(sample)).sum();
        let group = part.groups.row(counter.group);
        let rank = part.header.processes[group.process].rank.unwrap_or_default();
        let [group, name, id, series] =
            [group.name, counter.name, counter.id, counter.series].map(|id| part.string(id).into());
        Counter {
            rank,
            group,
            name,
            id,
            series,
            count: run.len() as u64,
            min,
            mean: mean.max(min).min(peak),
            peak,
        }
    })
}
