//! Runs the example plugins, and has a Dask cluster read the Parquet.
//!
//! The plugins' numbers are worked out again here, from the events of a PyTorch trace.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::peers;
use crate::workshop::{Fields, Workshop, json_file, output_of};

const TRACE: &str = "fixtures/pytorch/cpu.json.gz";
const READERS: [&str; 2] = ["duckdb", "polars"];

/// Numbers by name.
type Rows = BTreeMap<String, Vec<f64>>;

pub fn run(workshop: &Workshop) -> Result<()> {
    let trace = json_file(&workshop.root.join(TRACE))?;
    // The slice of the category `Trace` covers the recording, and is no work.
    let is_work = |event: &&Value| event["ph"] == "X" && event["cat"] != "Trace";
    let mut events: Vec<&Value> = trace["traceEvents"].items().iter().filter(is_work).collect();
    events.sort_by_key(|event| (event.nanos("ts"), -event.nanos("dur")));
    gaps(workshop, &events)?;
    drift(workshop, &events)?;
    ["pytorch/gloo", "legion/two_nodes"].iter().try_for_each(|run| dask(workshop, run))
}

/// A Python that can read Parquet in DuckDB and in Polars.
pub fn parquet_readers(workshop: &Workshop) -> Result<Command> {
    peers::python(workshop, "parquet-readers", &READERS)
}

/// A folder for `PYTHONPATH`.
pub fn duckdb_and_polars(workshop: &Workshop) -> Result<PathBuf> {
    peers::python_packages(workshop, "parquet-readers", &READERS)
}

fn plugin(workshop: &Workshop, name: &str) -> Result<Command> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders = [workshop.root.join("examples")].into_iter().chain(std::env::split_paths(&path));
    let mut command = workshop.spanwise(name);
    command.env("PATH", std::env::join_paths(folders)?).arg(workshop.root.join(TRACE)).arg("--raw-names");
    Ok(command)
}

/// Requires that the CSV which a command prints has the expected `numbers` for its `keys`.
fn check(title: &str, command: &mut Command, keys: &[&str], numbers: &[&str], expected: Rows) -> Result<()> {
    let mut found = Rows::new();
    for row in
        csv::Reader::from_reader(output_of(command)?.as_slice()).deserialize::<BTreeMap<String, String>>()
    {
        let row = row?;
        let key = Vec::from_iter(keys.iter().map(|&key| row[key].as_str())).join(" | ");
        let numbers = numbers.iter().map(|&key| row[key].parse()).collect::<Result<_, _>>()?;
        ensure!(found.insert(key, numbers).is_none(), "{title}: {row:?} comes twice");
    }
    ensure!(found == expected && !found.is_empty(), "{title}: found {found:?}, expected {expected:?}");
    println!("ok      {title} ({})", found.len());
    Ok(())
}

fn gaps(workshop: &Workshop, events: &[&Value]) -> Result<()> {
    let (mut busy, mut expected) = (BTreeMap::<i64, (i64, &str)>::new(), Rows::new());
    for event in events {
        let (name, start, end) =
            (event.text("name"), event.nanos("ts"), event.nanos("ts") + event.nanos("dur"));
        let (until, previous) = busy.entry(event.number("tid")).or_insert((end, name));
        if start > *until {
            let (row, idle) = (
                expected.entry(format!("{previous} | {name}")).or_insert(vec![0.0; 3]),
                (start - *until) as f64,
            );
            *row = vec![row[0] + idle, row[1] + 1.0, row[2].max(idle)];
        }
        if end > *until {
            (*until, *previous) = (end, name);
        }
    }
    let mut command = plugin(workshop, "gaps")?;
    check(
        "spanwise gaps",
        command.args(["--format", "csv"]),
        &["previous", "next"],
        &["idle_ns", "count", "longest_ns"],
        expected,
    )
}

fn drift(workshop: &Workshop, events: &[&Value]) -> Result<()> {
    let mut expected = Rows::new();
    for event in events {
        expected.entry(event.text("name").into()).or_default().push(event.nanos("dur") as f64);
    }
    let median = |calls: &mut [f64]| {
        calls.sort_by(f64::total_cmp);
        (calls[calls.len() / 2] + calls[(calls.len() - 1) / 2]) / 2.0
    };
    expected.retain(|_, calls| calls.len() >= 6);
    for calls in expected.values_mut() {
        let (count, third) = (calls.len(), calls.len() / 3);
        let (early, late) = (median(&mut calls[..third]), median(&mut calls[count - third..]));
        *calls = vec![count as f64, early, late, late - early];
    }
    let (mut command, python) = (plugin(workshop, "drift")?, parquet_readers(workshop)?);
    command.envs(python.get_envs().filter_map(|(name, value)| Some((name, value?)))).arg("--csv");
    check("spanwise drift", &mut command, &["name"], &["count", "early_ns", "late_ns", "change_ns"], expected)
}

fn dask(workshop: &Workshop, name: &str) -> Result<()> {
    let (run, tables) = (workshop.root.join("fixtures").join(name), workshop.folder()?);
    output_of(workshop.spanwise("trace").arg(&run).args(["--format", "parquet", "-o"]).arg(tables.path()))?;
    let (keys, numbers) = (["name", "domain", "kind"], ["count", "inclusive_ns", "exclusive_ns"]);
    let totals = |row: &Value| {
        (keys.map(|key| row.text(key)).join(" | "), numbers.map(|key| row.number(key) as f64).into())
    };
    let expected = workshop.ask("summarize", &[run], &[])?["rows"].items().iter().map(totals).collect();
    let mut python = peers::python(workshop, "dask", &["dask[dataframe,distributed]"])?;
    python.arg(workshop.root.join("examples/dask_totals.py")).arg(tables.path());
    check(&format!("Dask on {name}"), &mut python, &keys, &numbers, expected)
}
