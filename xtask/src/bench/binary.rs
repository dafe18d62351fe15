//! XPlane, Perfetto's protobuf and OTF2, with about a million events each, against tools that only decode or sum them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::measure::Entrant;
use super::{Bench, Goal};
use crate::peers::{self, Perfetto};
use crate::workshop::{Workshop, output_of};

#[path = "../../fuzz/src/cases/constructed/wire.rs"]
#[allow(dead_code, reason = "the fuzzer uses the rest")]
mod wire;
use wire::{message, number, text};

/// Each of these three makes an input of about so many million events. Files that are joined end to end are one file.
pub fn xplane(workshop: &Workshop, millions: usize) -> Result<PathBuf> {
    let profile = workshop.scratch(&format!("{millions}M.xplane.pb"));
    let real = fs::read(workshop.corpus("xplane/public/jax_tpu_v6e.xplane.pb"))?;
    fs::write(&profile, real.repeat(40 * millions))?;
    Ok(profile)
}

pub fn perfetto(workshop: &Workshop, millions: usize) -> Result<PathBuf> {
    let trace = workshop.scratch(&format!("{millions}M.pftrace"));
    fs::write(&trace, nested_slices(1_000_000 * millions as u64))?;
    Ok(trace)
}

/// The archive is written by the OTF2 library itself.
pub fn otf2(workshop: &Workshop, millions: usize) -> Result<PathBuf> {
    let archive = workshop.scratch(&format!("{millions}M-otf2"));
    let mut writer = peers::python(workshop, "otf2", &["otf2"])?;
    writer.arg(workshop.corpus("otf2/recorded/make_features.py")).arg(&archive);
    output_of(writer.arg((250_000 * millions).to_string()))?;
    Ok(archive)
}

pub fn race_xplane(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let profile = xplane(workshop, 1)?;
    let package = peers::python_packages(workshop, "xprof-rs", &["xprof-rs==0.1.3"])?;
    let mut xprof = Command::new(package.join("bin/xprof-rs"));
    xprof.env("PYTHONPATH", &package).arg("aggregate_xplane_events").arg(&profile);
    let [ours, peer] = bench.time([
        bench.cold("summarize, cold", "summarize", &profile, &[]),
        Entrant::new("xprof-rs aggregate_xplane_events", xprof),
    ])?;
    bench.judge("speed, against xprof-rs", peer.seconds / ours.seconds, Goal::AtLeast(1.0));
    Ok(())
}

pub fn race_perfetto(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let trace = perfetto(workshop, 1)?;
    let totals = "select name, count(*), sum(dur) from slice group by 1";
    let [ours, peer] = bench.time([
        bench.cold("summarize, cold", "summarize", &trace, &[]),
        Entrant::new("Perfetto in WebAssembly", Perfetto::install(workshop)?.command(&trace, &[totals])),
    ])?;
    bench.judge("speed, against Perfetto", peer.seconds / ours.seconds, Goal::AtLeast(20.0));
    Ok(())
}

pub fn race_otf2(bench: &Bench) -> Result<()> {
    let archive = otf2(bench.workshop, 1)?;
    let mut printer = Command::new("otf2-print");
    printer.arg("--silent").arg(archive.join("traces.otf2"));
    let [ours, peer] = bench.time([
        bench.cold("summarize, cold", "summarize", &archive, &[]),
        Entrant::new("otf2-print --silent", printer),
    ])?;
    bench.judge("speed, against otf2-print", peer.seconds / ours.seconds, Goal::AtLeast(1.0));
    Ok(())
}

/// Eight threads with a sequence each, whose slices have interned names and are nested four deep.
fn nested_slices(count: u64) -> Vec<u8> {
    const THREADS: u64 = 8;
    const NAMES: u64 = 200;
    const DEPTH: u64 = 4;
    let mut trace = Vec::new();
    for thread in 1..=THREADS {
        let name = |iid| message(2, &[number(1, iid), text(2, format!("function_{iid}"))]);
        let descriptor = [number(1, thread), message(4, &[number(1, 100), number(2, 100 + thread)])];
        let names = Vec::from_iter((1..=NAMES).map(name));
        trace.extend(message(
            1,
            &[number(10, thread), number(13, 1), message(12, &names), message(60, &descriptor)],
        ));
    }
    let mut time = 1_000_000_000;
    for round in 0..count / DEPTH {
        let thread = 1 + round / 64 % THREADS;
        for step in 0..2 * DEPTH {
            time += 100 + (round * 7 + step * 13) % 900;
            let event = match step < DEPTH {
                true => {
                    vec![number(9, 1), number(11, thread), number(10, 1 + (round * DEPTH + step) % NAMES)]
                }
                false => vec![number(9, 2), number(11, thread)],
            };
            trace.extend(message(
                1,
                &[number(8, time), message(11, &event), number(10, thread), number(13, 2)],
            ));
        }
    }
    trace
}
