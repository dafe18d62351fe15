//! A GROUP BY over the Kineto trace of 199 MB, against Perfetto's trace processor and DuckDB; and the size of its protobuf.

use std::process::Command;

use anyhow::Result;

use super::chrome::large_trace;
use super::measure::Entrant;
use super::{Bench, Goal};
use crate::peers::Perfetto;
use crate::tables::parquet_readers;
use crate::workshop::output_of;

/// Prints the median seconds that DuckDB takes for a query over a dataset, which it calls `spans`.
const TIME_DUCKDB: &str = r#"
import duckdb, statistics, sys, timeit
duckdb.sql(f"CREATE VIEW spans AS SELECT * FROM '{sys.argv[1]}/spans/*/*.parquet'")
print(statistics.median(timeit.repeat(lambda: duckdb.sql(sys.argv[2]).fetchall(), number=1, repeat=15)))
"#;

pub fn race(bench: &Bench) -> Result<()> {
    let (workshop, trace) = (bench.workshop, large_trace(bench.workshop)?);
    let question = |table: &str, duration: &str| {
        format!(
            "SELECT name, count(*), sum({duration}) AS total FROM {table} GROUP BY name ORDER BY total DESC"
        )
    };
    let mut query = workshop.spanwise("query");
    query.arg(question("spans", "duration_ns")).arg(&trace).args(["--format", "json"]);

    Perfetto::install(workshop)?;
    let mut perfetto = Command::new("node");
    perfetto.arg(workshop.corpus("chrome/peers/perfetto_sql.js"));
    perfetto.arg(workshop.target.join("peers/viztracer/viztracer")).arg(&trace).arg(question("slice", "dur"));

    let [ours, peer] = bench.time([
        bench.forgetful(Entrant::new("query, GROUP BY name, first", query)),
        Entrant::new("Perfetto v52 (WebAssembly), load and query", perfetto),
    ])?;
    bench.judge("speed, against Perfetto", peer.seconds / ours.seconds, Goal::AtLeast(10.0));

    let tables = workshop.scratch("kineto.parquet");
    output_of(workshop.spanwise("trace").arg(&trace).arg("-o").arg(&tables))?;
    let mut duckdb = parquet_readers(workshop)?;
    duckdb.args(["-c", TIME_DUCKDB]).arg(&tables).arg(question("spans", "duration_ns"));
    let seconds: f64 = String::from_utf8(output_of(&mut duckdb)?)?.trim().parse()?;
    println!("  {:<58} {seconds:>8.4} s", "DuckDB in process, on our Parquet");
    bench.judge("time, against DuckDB", ours.seconds / seconds, Goal::AtMost(10.0));

    let protobuf = output_of(workshop.spanwise("trace").arg(&trace).args(["--format", "perfetto"]))?;
    let share = protobuf.len() as f64 / trace.metadata()?.len() as f64;
    bench.judge("size of the protobuf, against the JSON", share, Goal::AtMost(1.0 / 3.0));
    Ok(())
}
