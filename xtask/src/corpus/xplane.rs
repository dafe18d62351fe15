//! XPlane files against what `jax.profiler.ProfileData` finds in them, and the conclusions that their scripts planted.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Checks, same_figures};
use crate::workshop::{Fields, Workshop, json_file};

/// All that was an event in the file. A pool's tasks are made from instants.
const EVENTS: &str = "(SELECT raw_name, name, duration_ns, track_id, kind FROM spans WHERE category != 'xla_pool_task'
    UNION ALL SELECT raw_name, name, duration_ns, track_id, kind FROM overlays
    UNION ALL SELECT name, name, 0, track_id, 'instant' FROM instants) AS event JOIN tracks ON tracks.id = track_id";

/// Returns every run.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let answers = json_file(&workshop.corpus("xplane/answers.json"))?;
    let mut runs = Vec::new();
    for (name, answer) in answers.as_object().cloned().unwrap_or_default() {
        let run = workshop.corpus(&format!("xplane/{name}"));
        runs.push(run.clone());
        checks.add(format!("xplane {name}"), move || check(workshop, &run, &answer));
    }
    let recorded = move |name: &str| workshop.corpus(&format!("xplane/recorded/jax_{name}.xplane.pb"));
    checks.add("xplane device 2 comes last".into(), move || {
        let rows = &workshop.ask("summarize", &[recorded("psum")], &["--by", "collective"])?["rows"];
        same_figures(&[("last", json!([rows[0]["last_rank"], rows[0]["last_count"]]), json!([2, 5]))])
    });
    checks.add("xplane the sort leads the diff".into(), move || {
        for flags in [&[][..], &["--by", "op"]] {
            let diff = workshop.ask("diff", &["before", "after"].map(recorded), flags)?;
            let first = diff["rows"].items().iter().find(|row| row["is_waiting"] != true);
            ensure!(first.is_some_and(|row| row["name"] == "sort.0"), "{first:?}");
        }
        Ok(2)
    });
    checks.add("xplane a TPU that waits for its copies".into(), move || {
        let run = [workshop.corpus("xplane/public/jax_tpu_v6e.xplane.pb")];
        let fusion =
            workshop.ask("summarize", &run, &["--by", "op", "--match", "^broadcast_add_fusion.1$"])?;
        // The file gives each of the 400 executions 1,342,177,280 operations and 10 GiB.
        let cost = json!([fusion["rows"][0]["flops"], fusion["rows"][0]["bytes"]]);
        same_figures(&[
            ("bound", workshop.ask("explain", &run, &[])?["bound"].clone(), json!("copy")),
            ("cost", cost, json!([400 * 1_342_177_280u64, 400 * (10u64 << 30)])),
        ])
    });
    Ok(runs)
}

fn check(workshop: &Workshop, run: &Path, answer: &Value) -> Result<usize> {
    let mut figures = vec![(
        "events",
        workshop.value(run, &format!("SELECT count(*) FROM {EVENTS}"))?,
        answer["events"].clone(),
    )];
    let work = "event.kind IN ('kernel', 'copy')";
    let mut compared = 0;
    for (list, name, filter) in
        [("host_top", "raw_name", "device IS NULL"), ("device_top", "event.name", work)]
    {
        let sql = format!(
            "SELECT substr({name}, 1, 160) AS name, count(*) AS count, sum(duration_ns) AS ns FROM {EVENTS} WHERE {filter} GROUP BY {name}"
        );
        let ours = workshop.rows(run, &sql)?;
        for expected in answer[list].items() {
            // Each end is rounded down to a nanosecond by itself.
            let fits = |row: &Value| {
                let error = (1000 * row.number("ns") - expected.number("total_ps")).abs();
                (&row["name"], &row["count"]) == (&expected["name"], &expected["count"])
                    && (row["ns"] == expected["total_ns"] || error < 1000 * row.number("count"))
            };
            ensure!(ours.iter().any(fits), "no row is {expected}");
            compared += 1;
        }
    }

    let summary = workshop.ask("summarize", &[run], &[])?;
    if let Some(busy) = answer["device_work"]["busy_ps"].as_object() {
        let count = &answer["device_work"]["events"];
        let launched = "SELECT count(DISTINCT to_id) FROM edges WHERE kind = 'launch'";
        figures.push((
            "device work",
            workshop.value(run, &format!("SELECT count(*) FROM {EVENTS} WHERE {work}"))?,
            count.clone(),
        ));
        figures.push(("launched", workshop.value(run, launched)?, count.clone()));
        for device in summary["devices"].items() {
            let expected =
                busy[&format!("/device:{}", device.text("name").replace(' ', ":"))].as_i64().unwrap_or(0);
            ensure!(
                (device.number("busy_ns") - expected / 1000).abs() <= count.as_i64().unwrap_or(0),
                "{device}"
            );
        }
    }
    if !answer["steps"].items().is_empty() {
        let steps = workshop.ask("summarize", &[run], &["--by", "step"])?;
        let durations = steps["rows"].items().iter().map(|step| 1000 * step.number("duration_ns")).collect();
        figures.push((
            "steps",
            durations,
            answer["steps"].items().iter().map(|step| step.number("duration_ps")).collect(),
        ));
    }
    Ok(compared + same_figures(&figures)?)
}
