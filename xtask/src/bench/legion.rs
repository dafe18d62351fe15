//! Two large Legion logs, each against the fastest legion_prof that reads it.

use std::path::Path;

use anyhow::Result;

use super::measure::Entrant;
use super::{Bench, Goal};
use crate::peers;

pub(super) const LARGE: &str = "legion/recorded/v1012-large-relabelled/prof_0.gz";

fn peer(bench: &Bench, version: &str, words: &[&str], log: &Path) -> Result<Entrant> {
    let mut command = peers::legion_prof(bench.workshop, version)?;
    command.args(words).arg(log);
    Ok(Entrant::new(&format!("legion_prof {version} {}", words[0]), command))
}

pub fn race_statistics(bench: &Bench) -> Result<()> {
    let [large, medium] =
        [LARGE, "legion/recorded/v1004-medium/prof_0.gz"].map(|path| bench.workshop.corpus(path));
    let [ours, theirs, ours_medium, theirs_medium] = bench.time([
        bench.cold("summarize, cold, 2.0M records", "summarize", &large, &[]),
        peer(bench, "0.2603.0", &["statistics"], &large)?,
        bench.cold("summarize, cold, 0.85M records", "summarize", &medium, &[]),
        peer(bench, "0.2406.0", &["--statistics"], &medium)?,
    ])?;
    bench.judge("speed, against 0.2603.0", theirs.seconds / ours.seconds, Goal::AtLeast(12.0));
    bench.judge("memory, against 0.2603.0", ours.peak_mib / theirs.peak_mib, Goal::AtMost(1.0 / 3.0));
    bench.judge("speed, against 0.2406.0", theirs_medium.seconds / ours_medium.seconds, Goal::AtLeast(5.0));
    Ok(())
}

pub fn race_outputs(bench: &Bench) -> Result<()> {
    let (log, output) = (bench.workshop.corpus(LARGE), bench.workshop.scratch("output"));
    let name = output.to_string_lossy();
    let [tree, peer_tree, trace, peer_trace] = bench.time(
        [
            bench.cold(
                "trace --format legion-legacy, cold",
                "trace",
                &log,
                &["--format", "legion-legacy", "-o", &name],
            ),
            peer(bench, "0.2603.0", &["legacy", "-o", &name], &log)?,
            bench.cold("trace, cold", "trace", &log, &["-o", &name]),
            peer(bench, "0.2603.0", &["trace", "-o", &name], &log)?.once(),
        ]
        .map(|entrant| entrant.without(output.clone())),
    )?;
    bench.judge("speed of the legacy tree", peer_tree.seconds / tree.seconds, Goal::AtLeast(4.0));
    bench.judge("speed of the trace", peer_trace.seconds / trace.seconds, Goal::AtLeast(50.0));
    Ok(())
}

pub fn race_path(bench: &Bench) -> Result<()> {
    let log = bench.workshop.corpus(LARGE);
    let [ours, theirs] = bench.time([
        bench.first("critical-path, first", "critical-path", &log, &[]),
        peer(bench, "0.2603.0", &["statistics"], &log)?,
    ])?;
    bench.judge("speed, against 0.2603.0", theirs.seconds / ours.seconds, Goal::AtLeast(6.0));
    Ok(())
}

pub fn race_site(bench: &Bench) -> Result<()> {
    let (log, output) = (bench.workshop.corpus(LARGE), bench.workshop.scratch("output"));
    let name = output.to_string_lossy();
    let [ours, theirs] = bench.time(
        [
            bench.first("serve-static -o, first", "serve-static", &log, &["-o", &name]),
            peer(bench, "0.2603.0", &["legacy", "-o", &name], &log)?,
        ]
        .map(|entrant| entrant.without(output.clone())),
    )?;
    bench.judge("speed, against 0.2603.0", theirs.seconds / ours.seconds, Goal::AtLeast(3.0));
    Ok(())
}
