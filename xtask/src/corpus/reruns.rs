//! Programs that were recorded before and after one known change, against answers worked out from their raw events.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use crate::workshop::{Fields, Workshop, json_file};

/// Returns the runs from before the change that have several ranks.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let answers = json_file(&workshop.corpus("reruns/answers.json"))?;
    let mut runs = Vec::new();
    for (case, answer) in answers.as_object().context("answers.json is no object")?.clone() {
        if answer.number("ranks") > 1 {
            runs.push(workshop.corpus(&format!("reruns/{case}/before")));
            checks.add(format!("rerun {case}"), move || {
                path_and_prediction(workshop, &case, &answer)?;
                straggler(workshop, &case, &answer)?;
                for side in ["before", "after"] {
                    links(workshop, &format!("{case}/{side}"), &answer)?;
                }
                Ok(4)
            });
        } else {
            checks.add(format!("rerun {case}"), move || {
                path_and_prediction(workshop, &case, &answer).map(|()| 1)
            });
        }
    }
    Ok(runs)
}

fn ask(workshop: &Workshop, subcommand: &str, run: &str, flags: &[&str]) -> Result<Value> {
    workshop.ask(subcommand, &[workshop.corpus(&format!("reruns/{run}"))], flags)
}

fn path_and_prediction(workshop: &Workshop, case: &str, answer: &Value) -> Result<()> {
    let what_if = format!("{}={}", answer["what_if"].text("name"), answer["what_if"]["factor"]);
    let flags = ["--within", answer.text("window"), "--what-if", &what_if];
    let path = ask(workshop, "critical-path", &format!("{case}/before"), &flags)?;
    let leads = &answer["leads"];
    ensure!(path["rows"][0]["name"] == leads["name"], "{} leads", path["rows"][0]);

    let is_planted =
        |step: &&Value| step["name"] == leads["name"] && leads["ranks"].items().contains(&step["rank"]);
    let planted = path["steps"].items().iter().filter(is_planted);
    let on_path: i64 = planted.map(|step| step.number("end_ns") - step.number("start_ns")).sum();
    // A wait for input has the operators inside it that take the batch over.
    let is_wait = answer["what_if"]["name"] != leads["name"];
    let leeway = if is_wait { leads.number("ns") / 100 } else { 0 };
    ensure!(
        (on_path - leads.number("ns")).abs() <= leeway,
        "the planted spans have {on_path} ns on the path"
    );

    let [before, after] = ["before_ns", "after_ns"].map(|key| answer.number(key) as f64 / 1e6);
    let predicted = path.number("predicted_ns") as f64 / 1e6;
    // Where the change is within the noise, only the run's length is a measure.
    let (whole, most) = if is_wait { (after, 5.0) } else { (before - after, 10.0) };
    let error = 100.0 * (predicted - after) / whole;
    println!("        | `{case}` | `{what_if}` | {before:.1} | {after:.1} | {predicted:.1} | {error:+.1}% |");
    ensure!(error.abs() <= most, "the prediction is off by {error:.1}%");
    Ok(())
}

fn straggler(workshop: &Workshop, case: &str, answer: &Value) -> Result<()> {
    let flags = ["--within", answer.text("window"), "--by", "rank"];
    let ranks = ask(workshop, "summarize", &format!("{case}/before"), &flags)?;
    let straggler = &ranks["straggler"];
    ensure!(answer["leads"]["ranks"].items().contains(&straggler["rank"]), "the straggler is {straggler}");
    Ok(())
}

/// All ranks ran on one host, and none is missing.
fn links(workshop: &Workshop, run: &str, answer: &Value) -> Result<()> {
    let path = ask(workshop, "critical-path", run, &[])?;
    ensure!(path["clock_offsets"] == json!([]), "{run}: clocks moved: {}", path["clock_offsets"]);
    let is_quiet = path["notes"].items().iter().all(|note| note["severity"] == "detail");
    ensure!(is_quiet, "{run}: {}", path["notes"]);
    if answer["communicators"].is_null() {
        return Ok(());
    }
    let described = |name: String, group: &Value| {
        let mut ranks = group["ranks"].items().to_vec();
        ranks.sort_by_key(Value::as_i64);
        json!([name, ranks, group["messages"], group["collectives"]])
    };
    let info = ask(workshop, "info", run, &[])?;
    let ours = info["communicators"].items().iter().map(|group| described(group.text("name").into(), group));
    let truth =
        answer["communicators"].items().iter().map(|group| described(group["uid"].to_string(), group));
    let ours = Value::from_iter(ours);
    ensure!(ours == Value::from_iter(truth), "{run}: the communicators are {ours}");
    Ok(())
}
