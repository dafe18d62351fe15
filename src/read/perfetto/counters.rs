//! Makes counters of the values on each lane.

use rustc_hash::FxHashMap;

use super::placement::Placer;
use super::trace::{Lane, LaneId, Trace};
use crate::state::builder::Builder;
use crate::state::export::CounterOrigin;
use crate::state::tables::{Counter, Sample};
use crate::state::{CounterId, IdVec};

pub fn add(trace: &Trace, placer: &mut Placer, builder: &mut Builder) {
    let mut counters = IdVec::<LaneId, Option<CounterId>>::filled(None, trace.lanes.len());
    let mut sums = FxHashMap::<(LaneId, u32), f64>::default();
    for sample in &trace.samples {
        let descriptor = placer.descriptor(sample.lane);
        if descriptor.is_some_and(|descriptor| descriptor.is_derived) {
            continue;
        }
        let rules = descriptor.and_then(|descriptor| descriptor.counter).unwrap_or_default();
        let mut value = sample.value * rules.multiplier.unwrap_or(1) as f64;
        if rules.is_incremental {
            let sum = sums.entry((sample.lane, sample.generation)).or_default();
            *sum += value;
            value = *sum;
        }
        let counter =
            *counters[sample.lane].get_or_insert_with(|| new_counter(trace, sample.lane, placer, builder));
        builder.samples.push(Sample { counter, time: sample.time, value: value.clamp(f64::MIN, f64::MAX) });
    }
}

fn new_counter(trace: &Trace, lane: LaneId, placer: &mut Placer, builder: &mut Builder) -> CounterId {
    let descriptor = placer.descriptor(lane);
    let origin = descriptor.and_then(|descriptor| serde_json::from_slice(&descriptor.origin).ok());
    let CounterOrigin { name, id, series, is_amount } = origin.unwrap_or_else(|| {
        let (name, tid) = match trace.lanes[lane] {
            Lane::Counter { name, .. } => (trace.texts.get(name), None),
            Lane::Track(uuid) => {
                let tid = trace.descriptors.lineage(uuid).find_map(|descriptor| descriptor.tid);
                (descriptor.map_or("", |descriptor| &descriptor.name), tid)
            }
            _ => ("", None),
        };
        let name = String::from(if name.is_empty() { "counter" } else { name });
        let id = tid.map_or(String::new(), |tid| format!("thread {tid}"));
        CounterOrigin { series: name.clone(), name, id, is_amount: false }
    });
    let group = placer.host_group(lane, builder);
    let [name, id, series] = [name, id, series].map(|text| builder.strings.intern(&text));
    builder.counter(Counter { group, name, id, series, is_amount })
}
