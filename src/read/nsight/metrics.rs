//! Sampled metrics of GPUs and network adapters. They are of the whole machine, so they go to its first process, or to the
//! first that uses that GPU.

use rustc_hash::FxHashMap;

use super::capture::Capture;
use crate::Result;
use crate::read::sqlite::{Database, Value};
use crate::state::tables::Sample;

pub fn read(capture: &mut Capture) -> Result<()> {
    read_gpu_metrics(capture)?;
    read_network_metrics(capture)
}

type Names = FxHashMap<[Option<i64>; 2], String>;

/// The last column of each row, by the first two.
fn names(database: &Database, table: &str, columns: [&str; 3]) -> Result<Names> {
    let mut names = Names::default();
    database.scan(table, columns, |&[list, index, name]| {
        names.insert([list.integer(), index.integer()], name.text().unwrap_or_default().into());
    })?;
    Ok(names)
}

fn number(value: Value) -> Option<f64> {
    match value {
        Value::Integer(number) => Some(number as f64),
        other => other.real().filter(|number| number.is_finite()),
    }
}

fn read_gpu_metrics(capture: &mut Capture) -> Result<()> {
    let table = "GPU_METRICS";
    let names = names(capture.database, "TARGET_INFO_GPU_METRICS", ["typeId", "metricId", "metricName"])?;
    let mut counters = FxHashMap::default();
    capture.database.scan(
        table,
        ["timestamp", "typeId", "metricId", "value"],
        |&[time, source, metric, value]| {
            let Some((time, value)) = capture.time(time).zip(number(value)) else {
                return capture.skip_row(table);
            };
            let key = [source.integer(), metric.integer()];
            let counter = *counters.entry(key).or_insert_with(|| {
                let device = source.integer().unwrap_or(0) & 0xff;
                let users = capture.devices.iter().filter(|&(&(_, own), _)| own == device);
                let group =
                    users.min().map(|(_, &group)| group).unwrap_or_else(|| capture.first_process().threads);
                let unnamed = format!("metric {}", metric.integer().unwrap_or(0));
                capture.counter(group, names.get(&key).unwrap_or(&unnamed), &format!("GPU {device}"))
            });
            capture.builder.samples.push(Sample { counter, time, value });
        },
    )
}

fn read_network_metrics(capture: &mut Capture) -> Result<()> {
    let table = "NET_NIC_METRIC";
    let database = capture.database;
    let metrics = names(database, "TARGET_INFO_NETWORK_METRICS", ["metricsListId", "metricsIdx", "name"])?;
    let units = names(database, "TARGET_INFO_NETWORK_METRICS", ["metricsListId", "metricsIdx", "unit"])?;
    let nics = names(database, "TARGET_INFO_NIC_INFO", ["nicId", "nicId", "name"])?;
    let mut adapters = FxHashMap::default();
    database.scan("NIC_ID_MAP", ["globalId", "nicId"], |&[global, nic]| {
        adapters.extend(global.integer().zip(nics.get(&[nic.integer(); 2])));
    })?;
    let mut counters = FxHashMap::default();
    let columns = ["start", "globalId", "portId", "metricsListId", "metricsIdx", "value"];
    database.scan(table, columns, |&[start, adapter, port, list, index, value]| {
        let Some((time, value)) = capture.time(start).zip(number(value)) else {
            return capture.skip_row(table);
        };
        let metric = [list.integer(), index.integer()];
        let [adapter, port] = [adapter, port].map(|value| value.integer().unwrap_or(0));
        let counter = *counters.entry((adapter, port, metric)).or_insert_with(|| {
            let mut name =
                metrics.get(&metric).cloned().unwrap_or(format!("metric {}", index.integer().unwrap_or(0)));
            name.extend(units.get(&metric).filter(|unit| !unit.is_empty()).map(|unit| format!(" [{unit}]")));
            let adapter = adapters.get(&adapter).map_or(format!("NIC {adapter}"), |name| name.to_string());
            let group = capture.first_process().threads;
            capture.counter(group, &name, &format!("{adapter} port {port}"))
        });
        capture.builder.samples.push(Sample { counter, time, value });
    })
}
