//! Critical paths: their shape on every run, and their content where it is known by construction or by hand.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Checks;
use crate::workshop::{Fields, Workshop, file_name, files_below};

pub(super) fn add_checks<'a>(workshop: &'a Workshop, runs: &[PathBuf], checks: &mut Checks<'a>) {
    for run in runs {
        let run = run.clone();
        checks.add(format!("path tiles {}", workshop.title(&run)), move || tiles(workshop, &run));
    }
    for case in ["v1007-chain", "v1010-chain", "v1004-chain-spy"] {
        checks.add(format!("path {case}"), move || chain(workshop, case));
    }
    for case in ["v1007-legion2409-no-graph", "v1004-spy-light"] {
        checks.add(format!("path {case}"), move || {
            let path = workshop.ask("critical-path", &legion_logs(workshop, case)?, &[])?;
            ensure!(
                path["notes"].items().iter().any(|note| note["code"] == "no-event-graph"),
                "{}",
                path["notes"]
            );
            Ok(1)
        });
    }
    for case in ["v1007-legion2409-2node", "v1010-2node"] {
        checks.add(format!("path {case}"), move || two_nodes(workshop, case));
    }
    checks.add("path v1011-mix".into(), || {
        let path = workshop.ask("critical-path", &legion_logs(workshop, "v1011-mix")?, &[])?;
        // Its tasks queue behind the runtime's own.
        let runtime = share(&path, |step| step["reason"] == "runtime");
        ensure!((0.89..=0.95).contains(&runtime), "the runtime's share is {runtime}");
        Ok(1)
    });
    checks.add("path host or device".into(), || host_or_device(workshop));
    checks.add("path by hand".into(), || worked_out_by_hand(workshop));
    checks.add("path slow rank".into(), || slow_rank(workshop));
    checks.add("path prediction".into(), || prediction(workshop));
}

pub(super) fn legion_logs(workshop: &Workshop, case: &str) -> Result<Vec<PathBuf>> {
    let files = files_below(&workshop.corpus(&format!("legion/recorded/{case}")))?;
    Ok(files
        .into_iter()
        .filter(|path| ["prof_", "spy_"].iter().any(|start| file_name(path).starts_with(start)))
        .collect())
}

fn kineto(workshop: &Workshop, case: &str) -> Result<Value> {
    workshop.ask("critical-path", &[workshop.corpus(&format!("chrome/public/kineto/{case}"))], &[])
}

fn length(part: &Value) -> i64 {
    part.number("end_ns") - part.number("start_ns")
}

/// The share of the path that is in steps which pass the test.
fn share(path: &Value, test: impl Fn(&Value) -> bool) -> f64 {
    path["steps"].items().iter().filter(|step| test(step)).map(length).sum::<i64>() as f64
        / length(path) as f64
}

fn tiles(workshop: &Workshop, run: &Path) -> Result<usize> {
    let run = [run];
    let whole = workshop.ask("critical-path", &run, &[])?;
    let unchanged = whole["rows"].items().iter().find(|row| row["kind"] != "none");
    let unchanged = unchanged.map(|row| format!("--what-if={}=1", row.text("name")));
    let [from, to] = [1, 2].map(|thirds| whole.number("start_ns") + length(&whole) / 3 * thirds);
    let middle = [format!("--from={from}ns"), format!("--to={to}ns")];
    for window in [&middle[..0], &middle] {
        let flags: Vec<&str> = window.iter().chain(&unchanged).map(String::as_str).collect();
        let path = workshop.ask("critical-path", &run, &flags)?;
        let mut now = path.number("start_ns");
        for step in path["steps"].items() {
            ensure!(step["start_ns"] == now && length(step) > 0, "after {now} comes {step}");
            now = step.number("end_ns");
        }
        ensure!(
            path["end_ns"] == now && (window.is_empty() || length(&path) == to - from),
            "it ends at {now}"
        );
        let on_path: i64 = path["rows"].items().iter().map(|row| row.number("on_path_ns")).sum();
        ensure!(on_path == length(&path), "the rows add up to {on_path}");
        ensure!(
            unchanged.is_none() || path["predicted_ns"] == on_path,
            "factor 1 gives {}",
            path["predicted_ns"]
        );
    }
    Ok(whole["steps"].items().len())
}

fn chain(workshop: &Workshop, case: &str) -> Result<usize> {
    let logs = legion_logs(workshop, case)?;
    let path = workshop.ask("critical-path", &logs, &["--what-if", "chain_b=0.5"])?;
    let names = path["steps"].items().iter().map(|step| step.text("name"));
    let mut names: Vec<&str> = names.filter(|name| name.starts_with("chain_") || *name == "side").collect();
    names.dedup();
    ensure!(names == ["chain_a", "chain_b", "chain_c", "chain_d"], "the path has {names:?}");
    let row = path["rows"].items().iter().find(|row| row["name"] == "chain_b").context("no row")?;
    let gain = (length(&path) - path.number("predicted_ns")) as f64 / row.number("total_ns") as f64;
    ensure!((0.475..=0.525).contains(&gain), "halving chain_b gains {gain} of its time");
    let beside = workshop.ask("critical-path", &logs, &["--what-if", "side=0.5"])?;
    ensure!(beside["predicted_ns"] == length(&path), "halving side gives {}", beside["predicted_ns"]);
    Ok(3)
}

/// With one node selected, its waits for the other are communication, and its own work stays.
fn two_nodes(workshop: &Workshop, case: &str) -> Result<usize> {
    let logs = legion_logs(workshop, case)?;
    let selections = [&[][..], &["--rank", "0"], &["--rank", "1"]];
    for flags in selections {
        let path = workshop.ask("critical-path", &logs, flags)?;
        let [unexplained, work, communication] = ["unexplained", "work", "communication"]
            .map(|reason| share(&path, |step| step["reason"] == reason));
        ensure!(unexplained <= 0.25 && work > 0.0 && communication > 0.0, "{flags:?}: {}", path["reasons"]);
    }
    Ok(selections.len())
}

fn host_or_device(workshop: &Workshop) -> Result<usize> {
    let on_device = |step: &Value| ["kernel", "copy"].contains(&step.text("kind"));
    let on_host = |step: &Value| ["op", "api", "range"].contains(&step.text("kind"));
    let shares = [
        share(&kineto(workshop, "ns_epoch")?, on_device),
        share(&kineto(workshop, "simple_add")?, on_host),
        share(&kineto(workshop, "cpu_only")?, |step| !on_device(step)),
        share(&kineto(workshop, "resnet50_2021")?, |step| step["reason"] != "unexplained"),
    ];
    ensure!(shares.iter().all(|&share| share > 0.9), "the shares are {shares:?}");
    Ok(shares.len())
}

/// Where each path leaves the host and comes back, in microseconds, from the times of the traces' events.
fn worked_out_by_hand(workshop: &Workshop) -> Result<usize> {
    type Step = (&'static str, i64, i64);
    let cases: [(&str, &[Step]); 2] = [
        (
            "event_sync",
            &[("(launch)", 3036, 3037), ("spin_kernel", 3037, 3073), ("cudaEventSynchronize", 3073, 3081)],
        ),
        (
            "event_sync_multi_stream",
            &[
                ("cudaLaunchKernel", 62314, 62328),
                ("(launch)", 62328, 62329),
                ("sgemm", 62329, 62452),
                ("cudaDeviceSynchronize", 62452, 62465),
            ],
        ),
    ];
    for (case, expected) in cases {
        let path = kineto(workshop, case)?;
        let is_same = |(step, &(name, start, end)): (&Value, &Step)| {
            step.text("name").contains(name)
                && step["start_ns"] == start * 1000
                && step["end_ns"] == end * 1000
        };
        let steps = path["steps"].items();
        ensure!(
            steps.windows(expected.len()).any(|steps| steps.iter().zip(expected).all(is_same)),
            "{case} differs"
        );
        ensure!(
            steps.iter().filter(|step| step["kind"] == "kernel").count() == 1,
            "{case} has other kernels"
        );
    }
    Ok(cases.len())
}

fn slow_rank(workshop: &Workshop) -> Result<usize> {
    let files = files_below(&workshop.corpus("nsight/recorded"))?;
    let is_rank = |path: &PathBuf| {
        ["rank0.sqlite", "rank1.sqlite"].iter().any(|name| file_name(path).starts_with(name))
    };
    let ranks: Vec<PathBuf> = files.into_iter().filter(is_rank).collect();
    let path = workshop.ask("critical-path", &ranks, &["--collective", "barrier"])?;
    let computing = [0, 1].map(|rank| share(&path, |step| step["name"] == "compute" && step["rank"] == rank));
    ensure!(
        path["rows"][0]["name"] == "compute" && computing[1] > 10.0 * computing[0],
        "the shares are {computing:?}"
    );
    Ok(1)
}

/// Doubling `solve` in one recording, against the recording in which it is twice as long.
fn prediction(workshop: &Workshop) -> Result<usize> {
    let window = |case: &str| -> Result<(Vec<PathBuf>, i64, i64)> {
        let logs = legion_logs(workshop, case)?;
        let slices = super::legion::exported_slices(workshop, &logs)?;
        let named =
            |name: &'static str| slices.iter().filter(move |slice| slice.text("name").starts_with(name));
        let from = named("load").map(|slice| slice.nanos("ts")).min().context("no load")?;
        let to =
            named("store").map(|slice| slice.nanos("ts") + slice.nanos("dur")).max().context("no store")?;
        Ok((logs, from, to))
    };
    let ((logs, from, to), (_, slow_from, slow_to)) =
        (window("v1010-diff-base")?, window("v1010-diff-slow")?);
    let flags = [&format!("--from={from}ns"), &format!("--to={to}ns"), "--what-if=solve=2"];
    let (predicted, measured) =
        (workshop.ask("critical-path", &logs, &flags)?.number("predicted_ns"), slow_to - slow_from);
    println!("        solve=2 on {} ns: {predicted} ns predicted, {measured} ns measured", to - from);
    ensure!((predicted - measured).abs() < measured / 20, "the prediction is more than 5% off");
    Ok(1)
}
