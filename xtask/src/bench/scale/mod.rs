//! How time and memory grow with the input. Each race generates its inputs, and removes them again.

mod frameworks;
mod legion_log;
mod ranks;
mod rocprof;
mod shapes;
mod waves;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::write::GzEncoder;

use super::{Bench, Goal, Race, binary, chrome, legion, nsight, rocm};
use crate::workshop::{Workshop, output_of};

pub const RACES: &[(&str, Race)] = &[
    ("one large trace", large_trace),
    ("one huge trace", huge_trace),
    ("one step", one_step),
    ("viewed ranks", ranks::measure_viewer),
    ("archive", ranks::race_archive),
    ("call tree", shapes::race_call_tree),
    ("many ranks", ranks::race),
    ("many files", ranks::check_many_files),
    ("ten times legion", legion_log),
    ("ten times nsight", nsight_export),
    ("ten times thread trace", thread_trace),
    ("ten times rocprof", rocprof::race),
    ("ten times xplane", |bench| binary_format(bench, binary::xplane)),
    ("ten times perfetto", |bench| binary_format(bench, binary::perfetto)),
    ("ten times otf2", |bench| binary_format(bench, binary::otf2)),
    ("shapes", shapes::race),
    ("frameworks", frameworks::race),
    ("cluster", |bench| crate::cluster::run(bench.workshop)),
];

/// In MiB.
const MOST_MEMORY: f64 = 500.0;
const MOST_FOR_SUMMARY: f64 = 200.0;

pub fn check_disk(workshop: &Workshop) -> Result<()> {
    const NEEDED_GB: u64 = 16;
    let listing = String::from_utf8(output_of(Command::new("df").arg("-Pk").arg(&workshop.target))?)?;
    let free = listing.lines().nth(1).and_then(|line| line.split_whitespace().nth(3)?.parse::<u64>().ok());
    let free_gb = free.context("df did not say how much space is free")? / 1_000_000;
    ensure!(
        free_gb >= NEEDED_GB,
        "this needs {NEEDED_GB} GB in {}, which has {free_gb}",
        workshop.target.display()
    );
    Ok(())
}

fn gzip_file(path: &Path) -> Result<GzEncoder<File>> {
    Ok(GzEncoder::new(File::create(path)?, flate2::Compression::new(3)))
}

/// Cold runs of one command on an input and on one ten times its size.
fn tenfold(bench: &Bench, what: &str, subcommand: &str, [usual, large]: [&Path; 2]) -> Result<()> {
    let [usual, large] = bench.time([
        bench.cold(&format!("{subcommand}, cold, a tenth of that below"), subcommand, usual, &[]),
        bench.cold(&format!("{subcommand}, cold, {what}"), subcommand, large, &[]),
    ])?;
    bench.judge("time, against a tenth", large.seconds / usual.seconds, Goal::AtMost(11.0));
    Ok(())
}

fn large_trace(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let (usual, large) = (chrome::large_trace(workshop)?, chrome::tiled(workshop, 200)?);
    let [site, copy] = ["site", "copy.json"].map(|name| workshop.scratch(name));
    std::fs::hard_link(&large, &copy)?;
    let [small, summary] = bench.time([
        bench.cold("summarize, cold, 199 MB", "summarize", &usual, &[]),
        bench.cold("summarize, cold, 2 GB", "summarize", &large, &[]),
    ])?;
    bench.judge("time, against 199 MB", summary.seconds / small.seconds, Goal::AtMost(11.0));
    let others = bench.time([
        bench.cold("diff of two, cold, 2 GB", "diff", &large, &[&copy.to_string_lossy()]).once(),
        bench.cold("trace, cold, 2 GB", "trace", &large, &[]).once(),
        bench.cold("critical-path, cold, 2 GB", "critical-path", &large, &[]).once(),
        bench
            .cold("serve-static -o, cold, 2 GB", "serve-static", &large, &["-o", &site.to_string_lossy()])
            .once(),
    ])?;
    let peaks = [summary].into_iter().chain(others).map(|cost| cost.peak_mib);
    for (command, peak) in
        ["summarize", "diff", "trace", "critical-path", "serve-static"].into_iter().zip(peaks)
    {
        bench.judge_in(
            "MiB",
            &format!("memory of {command}"),
            peak,
            Goal::AtMost(if command == "summarize" { MOST_FOR_SUMMARY } else { MOST_MEMORY }),
        );
    }
    let [small, large] = [chrome::viewed(workshop, &usual)?, chrome::viewed(workshop, &large)?];
    for (title, key) in [("transfer", "first_timeline_bytes"), ("time", "first_timeline_ms")] {
        let title = format!("first timeline's {title}: {:.0} against {:.0}", large[key], small[key]);
        bench.judge(&title, large[key] / small[key], Goal::AtMost(2.0));
    }
    Ok(())
}

fn huge_trace(bench: &Bench) -> Result<()> {
    let [large, huge] = [200, 800].map(|copies| chrome::tiled(bench.workshop, copies));
    let [large, huge] = bench.time([
        bench.cold("summarize, cold, 2 GB", "summarize", &large?, &[]).once(),
        bench.cold("summarize, cold, 8 GB", "summarize", &huge?, &[]).once(),
    ])?;
    bench.judge("memory, against 2 GB", huge.peak_mib / large.peak_mib, Goal::AtMost(1.25));
    Ok(())
}

fn one_step(bench: &Bench) -> Result<()> {
    let trace = chrome::tiled(bench.workshop, 200)?;
    let another_step = |round| format!("ProfilerStep*:{}", (100 + 71 * round) % 600);
    let [whole, step] = bench.time([
        bench.first("critical-path, first, 2 GB", "critical-path", &trace, &[]),
        bench
            .cached("critical-path of a step not asked for before", "critical-path", &trace, &["--within"])
            .ending_with(another_step),
    ])?;
    bench.judge_in(
        "%",
        "time, against the whole path",
        100.0 * step.seconds / whole.seconds,
        Goal::AtMost(5.0),
    );
    Ok(())
}

fn legion_log(bench: &Bench) -> Result<()> {
    // Both are compressed anew, since the level changes how long inflating takes.
    let paths = ["usual.gz", "large.gz"].map(|name| bench.workshop.scratch(name));
    for (path, copies) in paths.iter().zip([1, 10]) {
        legion_log::repeat(&bench.workshop.corpus(legion::LARGE), copies, path)?;
    }
    tenfold(bench, "20M records", "summarize", [&paths[0], &paths[1]])
}

fn nsight_export(bench: &Bench) -> Result<()> {
    let export = |name, times| nsight::export(bench.workshop, name, times * nsight::STEPS, 4);
    tenfold(bench, "10M ranges", "summarize", [&export("usual.sqlite", 1)?, &export("large.sqlite", 10)?])
}

fn thread_trace(bench: &Bench) -> Result<()> {
    let archive = bench.workshop.corpus(rocm::TRACE);
    let (usual, large) = (bench.workshop.unpacked(&archive)?, bench.workshop.unpacked(&archive)?);
    waves::copy_to_engines(large.path(), 10)?;
    tenfold(bench, "400 MB", "summarize", [usual.path(), large.path()])
}

fn binary_format(bench: &Bench, make: fn(&Workshop, usize) -> Result<PathBuf>) -> Result<()> {
    tenfold(bench, "10M events", "summarize", [&make(bench.workshop, 1)?, &make(bench.workshop, 10)?])
}
