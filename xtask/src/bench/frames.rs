//! The spans of the cached Kineto trace of 199 MB on their way to Polars, and the command as the wheel installs it.

use std::process::Command;

use anyhow::Result;

use super::chrome::large_trace;
use super::measure::Entrant;
use super::{Bench, Goal};
use crate::python::Environment;
use crate::tables::duckdb_and_polars;

/// It times itself, from opening the run to holding the frame, since a notebook has imported Polars already.
const TO_POLARS: &str = r#"
import polars, spanwise, sys, time
start = time.perf_counter()
frame = polars.DataFrame(spanwise.open(sys.argv[1]).table("spans", args=sys.argv[2] == "args"))
print(time.perf_counter() - start)
assert frame.height > 500_000
"#;

pub fn race(bench: &Bench) -> Result<()> {
    let (workshop, trace) = (bench.workshop, large_trace(bench.workshop)?);
    let environment = Environment::with_wheel(workshop, "release")?;
    let polars = duckdb_and_polars(workshop)?;
    let to_polars = |title: &str, columns: &str| {
        let mut python = environment.python();
        python.env("PYTHONPATH", &polars).args(["-c", TO_POLARS]).arg(&trace).arg(columns);
        bench.forgetful(Entrant::new(title, python).timing_itself())
    };
    let mut installed = Command::new(environment.program("spanwise"));
    installed.env("SPANWISE_CACHE_DIR", workshop.scratch("cache")).arg("summarize").arg(&trace);
    let [frame, _, cold, ..] = bench.time([
        to_polars("spans to Polars, without args, first", "no args"),
        to_polars("spans to Polars, with args, first", "args"),
        bench.cold("summarize, cold", "summarize", &trace, &[]),
        bench.cached("summarize, repeated", "summarize", &trace, &[]),
        Entrant::new("summarize, repeated, by the wheel's command", installed),
    ])?;
    bench.judge("time without args, against summarize", frame.seconds / cold.seconds, Goal::AtMost(1.0));
    Ok(())
}
