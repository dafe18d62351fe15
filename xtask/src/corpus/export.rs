//! Every profile's Chrome export, read by Perfetto and by ourselves.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{ALL_KINDS, Checks, Totals, same_rows};
use crate::peers::Perfetto;
use crate::workshop::{Fields, Workshop, json_file, output_of};

pub(super) fn add_checks<'a>(
    workshop: &'a Workshop,
    perfetto: &'a Perfetto,
    profiles: Vec<PathBuf>,
    checks: &mut Checks<'a>,
) {
    // Perfetto's WebAssembly build cannot hold the exports of the largest Legion logs.
    let is_small =
        |profile: &PathBuf| profile.join("prof_0.gz").metadata().map_or(true, |log| log.len() < 5_000_000);
    for profile in profiles.into_iter().filter(is_small) {
        let name = workshop.title(&profile);
        checks.add(format!("export {name}"), move || {
            let folder = workshop.folder()?;
            let export = folder.path().join("export.json");
            output_of(workshop.spanwise("trace").arg(&profile).arg("-o").arg(&export))?;
            Ok(reads_back(workshop, &profile, &export)? + loads_in_perfetto(perfetto, &export)?)
        });
    }
}

fn reads_back(workshop: &Workshop, profile: &Path, export: &Path) -> Result<usize> {
    let mut compared = 0;
    for flags in [&[][..], &["--raw-names", "--kind", ALL_KINDS]] {
        let [original, restored] = [profile, export].map(|path| workshop.ask("summarize", &[path], flags));
        let (original, restored) = (original?, restored?);
        ensure!(original["duration_ns"] == restored["duration_ns"], "the duration changed");
        let numbered = |summary: &Value| summary["rows"].items().iter().cloned().enumerate().collect();
        compared += same_rows::<usize, Value>(&numbered(&restored), &numbered(&original))?;
    }
    let contents = |path: &Path| -> Result<Totals<4>> {
        let info = workshop.ask("info", &[path], &[])?;
        let counts =
            |row: &Value| ["spans", "instants", "edges", "counter_samples"].map(|key| row.number(key));
        Ok(info["rows"]
            .items()
            .iter()
            .filter(|row| counts(row) != [0; 4])
            .map(|row| (format!("rank {}", row["rank"]), counts(row)))
            .collect())
    };
    same_rows(&contents(export)?.0, &contents(profile)?.0)?;
    Ok(compared)
}

pub fn loads_in_perfetto(perfetto: &Perfetto, export: &Path) -> Result<usize> {
    let [errors, slices, others] = perfetto.query(
        export,
        [
            "select name, value from stats where severity in ('error', 'data_loss') and value > 0",
            "select name, count(*) as count, sum(dur) as total from slice group by name",
            "select (select count(*) from flow) as s, (select count(*) from counter) as C,
                (select count(*) from thread where tid > 0 and name is null and not is_main_thread) as unnamed",
        ],
    )?;
    ensure!(errors.items().is_empty(), "Perfetto counted errors: {errors}");
    let trace = json_file(export)?;
    let with_phase = |phases: &'static [&str]| {
        trace["traceEvents"].items().iter().filter(|event| phases.contains(&event.text("ph")))
    };
    // Perfetto has a word of its own for a missing name.
    let title = |name: &str| if name.is_empty() { "[No name]".to_owned() } else { name.to_owned() };
    let exported: Totals<2> =
        with_phase(&["X", "i"]).map(|event| (title(event.text("name")), [1, event.nanos("dur")])).collect();
    let loaded: Totals<2> = slices
        .items()
        .iter()
        .map(|row| (title(row.text("name")), [row.number("count"), row.number("total")]))
        .collect();
    let counts = BTreeMap::from([
        ("s", with_phase(&["s"]).count() as i64),
        ("C", with_phase(&["C"]).count() as i64),
        ("unnamed", 0),
    ]);
    same_rows(&counts, &counts.keys().map(|&key| (key, others[0].number(key))).collect())?;
    same_rows(&exported.0, &loaded.0)
}
