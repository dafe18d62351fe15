//! Verdicts on pairs of runs whose differences were planted.

use std::ffi::OsStr;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Checks;
use crate::workshop::{Fields, Workshop, json_file};

pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) {
    checks.add("diff legion".into(), || legion(workshop));
    checks.add("diff train".into(), || train(workshop));
    checks.add("diff graphs".into(), || graphs(workshop));
    checks.add("diff reruns".into(), || reruns(workshop));
    checks.add("diff vendors".into(), || vendors(workshop));
    checks.add("diff cases".into(), || cases(workshop));
}

/// The exit code and the document of a comparison with a gate of 5%.
fn gate(workshop: &Workshop, arguments: &[impl AsRef<OsStr>], flags: &[&str]) -> Result<(i32, Value)> {
    let mut diff = workshop.spanwise("diff");
    let output =
        diff.args(arguments).args(flags).args(["--fail-above", "5%", "--format", "json"]).output()?;
    Ok((output.status.code().unwrap_or(-1), serde_json::from_slice(&output.stdout)?))
}

fn reruns(workshop: &Workshop) -> Result<usize> {
    let answers = json_file(&workshop.corpus("reruns/answers.json"))?;
    let answers = answers.as_object().context("answers.json is no object")?;
    for (case, answer) in answers {
        let [before, after] =
            ["before", "after"].map(|side| workshop.corpus(&format!("reruns/{case}/{side}")));
        let flags = ["--within", answer.text("window")];
        ensure!(gate(workshop, &[&before, &after], &flags)?.0 == 0, "the faster {case} fails the gate");
        let has_gained = 100 * answer.number("before_ns") > 110 * answer.number("after_ns");
        ensure!(
            !has_gained || gate(workshop, &[&after, &before], &flags)?.0 == 1,
            "the slower {case} passes"
        );
    }
    Ok(2 * answers.len())
}

/// Each side of a comparison must have the times of its own summary.
fn vendors(workshop: &Workshop) -> Result<usize> {
    let runs = ["h100", "mi300"].map(|device| workshop.corpus(&format!("workloads/public/qwen_{device}")));
    for by in ["op", "class"] {
        let diff = workshop.ask("diff", &runs, &["--by", by])?;
        ensure!(diff["verdict"] != "not-comparable", "{}", diff["reason"]);
        for (side, run) in runs.iter().enumerate() {
            let summary = workshop.ask("summarize", &[run], &["--by", by])?;
            let own: i64 = summary["rows"].items().iter().map(|row| row.number("gpu_ns")).sum();
            let compared: i64 =
                diff["rows"].items().iter().map(|row| row["runs"][side].number("exclusive_ns")).sum();
            ensure!(own == compared && own > 0, "by {by}, {compared} ns are compared, of {own}");
        }
    }
    Ok(4)
}

fn cases(workshop: &Workshop) -> Result<usize> {
    let case = |name: &str| workshop.corpus(&format!("../cases/diff/{name}")).into_os_string();
    let (code, diff) = gate(workshop, &["new_kernel/before.json", "new_kernel/after.json"].map(case), &[])?;
    ensure!(code == 0 && diff["verdict"] == "faster", "a faster kernel is {}", diff["verdict"]);
    let side = |side: &'static str| {
        let runs = (0..3).map(move |run| case(&format!("exit_flush/{side}{run}.sqlite.gz")));
        [format!("--{side}").into()].into_iter().chain(runs)
    };
    let (code, diff) = gate(workshop, &Vec::from_iter(side("base").chain(side("head"))), &[])?;
    ensure!(code == 0 && diff["verdict"] == "unchanged", "a longer flush is {}", diff["verdict"]);
    Ok(2)
}

/// Each row that is called, with its verdict.
fn called(diff: &Value) -> Vec<(&str, &str)> {
    let rows = diff["rows"].items().iter().map(|row| (row.text("name"), row.text("verdict")));
    rows.filter(|row| ["slower", "faster"].contains(&row.1)).collect()
}

fn legion(workshop: &Workshop) -> Result<usize> {
    let against = |case: &str| {
        let runs = ["base", case].map(|case| workshop.corpus(&format!("legion/recorded/v1010-diff-{case}")));
        workshop.ask("diff", &runs, &[])
    };
    let (slow, same) = (against("slow")?, against("base2")?);
    let top_task = slow["rows"].items().iter().find(|row| row["kind"] == "task").unwrap_or(&Value::Null);
    ensure!(
        top_task["name"] == "solve" && top_task["verdict"] == "slower" && slow["verdict"] == "slower",
        "{top_task}"
    );
    ensure!(
        called(&same).iter().all(|row| !["load", "solve", "store"].contains(&row.0)),
        "{:?}",
        called(&same)
    );
    Ok(2)
}

fn train(workshop: &Workshop) -> Result<usize> {
    let runs =
        ["before", "after"].map(|side| workshop.corpus(&format!("nsight/recorded/train_{side}.sqlite")));
    let diff = workshop.ask("diff", &runs, &[])?;
    let planted =
        [("attention", "slower"), ("backward", "faster"), ("augment", "faster"), ("checkpoint", "slower")];
    let are_first = diff["rows"].items().iter().zip(planted).all(|(row, planted)| row["name"] == planted.0);
    ensure!(are_first && called(&diff) == planted, "{:?}", called(&diff));
    Ok(planted.len())
}

fn graphs(workshop: &Workshop) -> Result<usize> {
    let runs = ["eager.sqlite.gz", "graphs.sqlite"]
        .map(|case| workshop.corpus(&format!("nsight/public/torch_{case}")));
    let (code, diff) = gate(workshop, &runs, &[])?;
    ensure!(code == 4 && diff["verdict"] == "not-comparable", "{}", diff["verdict"]);
    Ok(1)
}
