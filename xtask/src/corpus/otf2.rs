//! OTF2 archives against what `otf2-print` finds in them, and the faults that their programs planted.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Checks, note_count, same_figures};
use crate::workshop::{Fields, Workshop, json_file};

const STRAGGLERS: [(&str, Option<u32>); 3] =
    [("late_sender", Some(2)), ("subcomm", Some(3)), ("balanced", None)];

/// Returns every run.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let answers = json_file(&workshop.corpus("otf2/answers.json"))?;
    let mut runs = Vec::new();
    for (name, answer) in answers.as_object().cloned().unwrap_or_default() {
        let run = workshop.corpus(&format!("otf2/{name}"));
        runs.push(run.clone());
        checks.add(format!("otf2 {name}"), move || check(workshop, &run, &answer));
    }
    for (name, rank) in STRAGGLERS {
        checks.add(format!("otf2 straggler of {name}"), move || {
            let run = [workshop.corpus(&format!("otf2/recorded/eztrace_{name}"))];
            let straggler = workshop.ask("summarize", &run, &["--by", "rank"])?["straggler"]["rank"].clone();
            let path = workshop.ask("critical-path", &run, &[])?;
            let steps = path["steps"].items().iter().filter(|step| step["reason"] == "work");
            let longest = steps.max_by_key(|step| step.number("end_ns") - step.number("start_ns"));
            let leading = rank.and(longest).map_or(Value::Null, |step| step["rank"].clone());
            same_figures(&[("straggler", straggler, json!(rank)), ("path", leading, json!(rank))])
        });
    }
    Ok(runs)
}

fn check(workshop: &Workshop, run: &Path, answer: &Value) -> Result<usize> {
    let info = workshop.ask("info", &[run], &[])?;
    let mut figures = Vec::new();
    let mut compare = |title, ours: Value, expected: &Value| figures.push((title, ours, expected.clone()));
    let closed = workshop.value(run, "SELECT count(*) FROM spans WHERE NOT is_unclosed")?;
    compare("closed regions", closed, &answer["closed_regions"]);
    let open =
        answer["open_regions"].as_object().into_iter().flatten().filter_map(|(_, count)| count.as_i64());
    compare("open regions", json!(note_count(&info, "unclosed-span")), &json!(open.sum::<i64>()));
    compare("ranks", json!(info["rows"].items().len()), &json!(answer.number("mpi_ranks").max(1)));

    let sql = "SELECT substr(name, 1, 100) AS name, rank, count(*) AS count, sum(duration_ns) AS total_ns
               FROM spans WHERE NOT is_unclosed GROUP BY 1, 2";
    let totals = workshop.rows(run, sql)?;
    let sum = |name: &Value, rank: Option<usize>, column| {
        let rows =
            totals.iter().filter(|row| row["name"] == *name && rank.is_none_or(|rank| row["rank"] == rank));
        rows.map(|row| row.number(column)).sum::<i64>()
    };
    for region in answer["top"].items() {
        let ours = ["count", "total_ns"].map(|column| sum(&region["name"], None, column));
        compare(region.text("name"), json!(ours), &json!([region["count"], region["total_ns"]]));
    }
    for call in answer["mpi_ns_by_rank"].items() {
        let ranks = 0..call["total_ns"].items().len();
        compare(
            call.text("name"),
            ranks.map(|rank| sum(&call["name"], Some(rank), "total_ns")).collect(),
            &call["total_ns"],
        );
    }
    let samples = workshop.rows(run, "SELECT name, count(*) AS count FROM counters GROUP BY 1")?;
    for (name, count) in answer["metric_samples"].as_object().into_iter().flatten() {
        compare(
            name,
            samples.iter().find(|row| row["name"] == **name).map_or(json!(0), |row| row["count"].clone()),
            count,
        );
    }

    let exchanges = workshop.ask("summarize", &[run], &["--by", "collective"])?;
    let matched = || exchanges["rows"].items().iter().filter(|row| row["ranks"].items().len() > 1);
    let of_messages =
        |key| matched().filter(|row| row["is_message"] == true).map(|row| row.number(key)).sum::<i64>();
    let messages = &answer["messages"];
    compare(
        "messages",
        json!(["count", "bytes"].map(of_messages)),
        &json!(["matched", "bytes"].map(|key| messages.number(key))),
    );
    compare(
        "unmatched",
        json!(note_count(&info, "unmatched-messages") >= messages.number("unmatched_sends")),
        &json!(true),
    );
    let too_early = "SELECT count(*) FROM edges JOIN spans receive ON receive.id = to_id
                     WHERE edges.kind = 'message' AND receive.end_ns < from_ns";
    compare("received before they were sent", workshop.value(run, too_early)?, &json!(0));
    // The answers also have what Score-P records in calls that make or free a communicator.
    for collective in
        answer["collectives"].items().iter().filter(|it| !it.text("operation").contains("HANDLE"))
    {
        let name = format!("mpi_{}", collective.text("operation").to_lowercase());
        let is_meant = |row: &&Value| {
            row.text("name").to_lowercase() == name
                && (collective["world_ranks"].is_string() || row["ranks"] == collective["world_ranks"])
        };
        let count: i64 = matched().filter(is_meant).map(|row| row.number("count")).sum();
        compare(collective.text("operation"), json!(count), &collective["instances"]);
    }
    same_figures(&figures)
}
