//! A Kineto trace of 199 MB, against Python with orjson.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::measure::Entrant;
use super::{Bench, Goal};
use crate::workshop::{Workshop, output_of};
use crate::{browser, peers};

/// The trace of 199 MB.
pub(super) fn large_trace(workshop: &Workshop) -> Result<PathBuf> {
    tiled(workshop, 20)
}

/// A real trace of 10 MB, repeated along its time axis.
pub(super) fn tiled(workshop: &Workshop, copies: u32) -> Result<PathBuf> {
    let trace = workshop.scratch(&format!("kineto-{copies}.json"));
    if !trace.exists() {
        let [script, seed] = ["chrome/peers/tile_kineto.py", "chrome/public/kineto/nccl_ddp/trace.json.gz"]
            .map(|path| workshop.corpus(path));
        output_of(Command::new("python3").args([&script, &seed]).arg(copies.to_string()).arg(&trace))?;
    }
    Ok(trace)
}

pub fn race(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let trace = large_trace(workshop)?;
    output_of(Command::new("gzip").arg("--keep").arg(&trace))?;
    let mut orjson = peers::python(workshop, "orjson", &["orjson"])?;
    orjson.arg(workshop.corpus("chrome/peers/totals_by_name.py")).arg("orjson").arg(&trace);
    let [cold, gzipped, cached, peer] = bench.time([
        bench.cold("summarize, cold", "summarize", &trace, &[]),
        bench.cold("summarize, cold, gzipped", "summarize", &trace.with_extension("json.gz"), &[]),
        bench.cached("summarize, cached", "summarize", &trace, &[]),
        Entrant::new("orjson script", orjson),
    ])?;
    bench.judge("speed, against the orjson script", peer.seconds / cold.seconds, Goal::AtLeast(16.0));
    bench.judge("memory, against the orjson script", cold.peak_mib / peer.peak_mib, Goal::AtMost(0.2));
    bench.judge("time when gzipped, against plain", gzipped.seconds / cold.seconds, Goal::AtMost(1.5));
    bench.judge("speed when cached, against cold", cold.seconds / cached.seconds, Goal::AtLeast(25.0));

    let snapshot = workshop.scratch("kineto.spw");
    output_of(workshop.spanwise("convert").arg(&trace).arg("-o").arg(&snapshot))?;
    let size_ratio = snapshot.metadata()?.len() as f64 / trace.metadata()?.len() as f64;
    bench.judge("size of the snapshot, against the JSON", size_ratio, Goal::AtMost(1.0 / 3.0));
    Ok(())
}

pub fn race_explain(bench: &Bench) -> Result<()> {
    let trace = large_trace(bench.workshop)?;
    let [explain, summary] = bench.time([
        bench.cold("explain, cold", "explain", &trace, &[]),
        bench.cold("summarize, cold", "summarize", &trace, &[]),
    ])?;
    bench.judge("time, against summarize", explain.seconds / summary.seconds, Goal::AtMost(3.0));
    Ok(())
}

pub fn race_path(bench: &Bench) -> Result<()> {
    let trace = large_trace(bench.workshop)?;
    let mut hta = peers::hta(bench.workshop)?;
    hta.arg(bench.workshop.corpus("chrome/peers/totals_by_name.py")).arg("hta-critical-path").arg(&trace);
    let [ours, peer] = bench.time([
        bench.cold("critical-path, cold, whole run", "critical-path", &trace, &[]),
        Entrant::new("HolisticTraceAnalysis 0.5.0, one step", hta).once(),
    ])?;
    bench.judge("speed, against HolisticTraceAnalysis", peer.seconds / ours.seconds, Goal::AtLeast(30.0));
    Ok(())
}

pub fn race_repeats(bench: &Bench) -> Result<()> {
    let trace = large_trace(bench.workshop)?;
    let [export, site] = ["export.json", "site"].map(|name| bench.workshop.scratch(name));
    let [summary, first, repeated, exported, written] = bench.time([
        bench.cold("summarize, cold", "summarize", &trace, &[]),
        bench.first("critical-path, first", "critical-path", &trace, &[]),
        bench.cached("critical-path, repeated", "critical-path", &trace, &[]),
        bench
            .cached("trace -o, cached", "trace", &trace, &["-o", &export.to_string_lossy()])
            .without(export.clone()),
        bench
            .cached("serve-static -o, repeated", "serve-static", &trace, &["-o", &site.to_string_lossy()])
            .without(site.clone()),
    ])?;
    bench.judge(
        "speed of a repeated path, against the first",
        first.seconds / repeated.seconds,
        Goal::AtLeast(25.0),
    );
    bench.judge(
        "time of the export, against a cold summarize",
        exported.seconds / summary.seconds,
        Goal::AtMost(1.0),
    );
    bench.judge(
        "time of the site, against a cold summarize",
        written.seconds / summary.seconds,
        Goal::AtMost(1.0),
    );
    Ok(())
}

pub fn race_diff(bench: &Bench) -> Result<()> {
    let (trace, copy) = (large_trace(bench.workshop)?, bench.workshop.scratch("kineto-copy.json"));
    std::fs::copy(&trace, &copy)?;
    let [diff, summary] = bench.time([
        bench.cached("diff of two, cached", "diff", &trace, &[&copy.to_string_lossy()]),
        bench.cached("summarize, cached", "summarize", &trace, &[]),
    ])?;
    bench.judge("time, against summarize", diff.seconds / summary.seconds, Goal::AtMost(3.0));
    Ok(())
}

/// What Chromium measures of a trace in the viewer.
pub(super) fn viewed(workshop: &Workshop, trace: &Path) -> Result<HashMap<String, f64>> {
    Ok(serde_json::from_slice(&output_of(browser::script(workshop, "measure")?.arg(trace))?)?)
}

pub fn measure_viewer(bench: &Bench) -> Result<()> {
    judge_viewer(bench, &large_trace(bench.workshop)?)
}

pub(super) fn judge_viewer(bench: &Bench, run: &Path) -> Result<()> {
    let figures = viewed(bench.workshop, run)?;
    let megabytes = figures["first_timeline_bytes"] / 1e6;
    bench.judge_in("MB", "transfer for the first timeline", megabytes, Goal::AtMost(2.0));
    bench.judge_in("/s", "frames while panning", figures["frames_per_second"], Goal::AtLeast(30.0));
    Ok(())
}
