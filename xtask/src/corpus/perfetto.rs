//! Perfetto's protobuf against what its own trace processor finds in the same files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Value, json};

use super::{Checks, note_count, same_figures};
use crate::workshop::{Fields, Workshop, json_file};

/// Perfetto's slices include instants. Its totals leave out those that never ended.
const SLICES: &str = "(SELECT raw_name AS name, category, duration_ns FROM spans WHERE NOT is_unclosed
    UNION ALL SELECT name, category, 0 FROM instants)";

/// Returns every run.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let answers = json_file(&workshop.corpus("perfetto/answers.json"))?;
    let mut runs = Vec::new();
    for (name, answer) in answers.as_object().cloned().unwrap_or_default() {
        let run = workshop.corpus(&format!("perfetto/{name}"));
        runs.push(run.clone());
        checks.add(format!("perfetto {name}"), move || check(workshop, &run, &answer));
    }
    Ok(runs)
}

fn check(workshop: &Workshop, run: &Path, answer: &Value) -> Result<usize> {
    let info = workshop.ask("info", &[run], &[])?;
    let sum = |key| info["rows"].items().iter().map(|row| row.number(key)).sum::<i64>();
    let flows = workshop
        .value(run, "SELECT count(*) FROM edges WHERE kind IN ('flow', 'launch') AND NOT is_inferred")?;
    let flows = flows.as_i64().unwrap_or(0) + note_count(&info, "unbound-flow");
    let total = workshop.value(run, &format!("SELECT sum(duration_ns) FROM {SLICES}"))?;
    let mut figures = vec![
        ("slices", json!(sum("spans") + sum("instants")), answer["slices"].clone()),
        ("unfinished", json!(note_count(&info, "unclosed-span")), answer["unfinished"].clone()),
        ("flows", json!(flows), answer["flows"].clone()),
        ("samples", json!(sum("counter_samples")), answer["counter_samples"].clone()),
        ("total", total, answer["total_ns"].clone()),
    ];

    let totals = |column| {
        format!(
            "SELECT {column} AS key, count(*) AS count, sum(duration_ns) AS total_ns FROM {SLICES} GROUP BY 1"
        )
    };
    let counters = "SELECT name AS key, count(*) AS samples, min(value) AS min, max(value) AS max FROM counters GROUP BY 1";
    let own =
        "SELECT raw_name AS key, sum(exclusive_ns) AS self_ns FROM spans WHERE NOT is_unclosed GROUP BY 1";
    for (list, key, sql, columns) in [
        ("top", "name", &*totals("name"), &["count", "total_ns"][..]),
        ("top", "name", own, &["self_ns"]),
        ("categories", "category", &totals("category"), &["count", "total_ns"]),
        ("counters", "name", counters, &["samples", "min", "max"]),
    ] {
        let ours = workshop.rows(run, sql)?;
        let numbers =
            |row: &Value| Value::from_iter(columns.iter().map(|&column| row[column].as_f64().unwrap_or(0.0)));
        for expected in answer[list].items() {
            let row = ours.iter().find(|row| row.text("key") == expected.text(key)).unwrap_or(&Value::Null);
            figures.push((expected.text(key), numbers(row), numbers(expected)));
        }
    }
    same_figures(&figures)
}
