//! Every profile's two timelines, read back by ourselves. Perfetto reads the JSON of each, and the protobuf of some.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{ALL_KINDS, Checks, Totals, same_rows};
use crate::peers::Perfetto;
use crate::workshop::{Fields, Workshop, json_file, output_of};

/// Of the profiles of one family, one in this many has its protobuf read by Perfetto.
const PROTOBUF_STRIDE: usize = 3;

pub(super) fn add_checks<'a>(
    workshop: &'a Workshop,
    perfetto: &'a Perfetto,
    profiles: Vec<PathBuf>,
    checks: &mut Checks<'a>,
) {
    // Perfetto's WebAssembly build cannot hold the exports of the largest Legion logs.
    let is_small =
        |profile: &PathBuf| profile.join("prof_0.gz").metadata().map_or(true, |log| log.len() < 5_000_000);
    let mut seen_in_family = BTreeMap::<Vec<String>, usize>::new();
    for profile in profiles.into_iter().filter(is_small) {
        let name = workshop.title(&profile);
        let folders = name.split('/').take(name.matches('/').count().min(2));
        let seen = seen_in_family.entry(folders.map(String::from).collect()).or_default();
        if seen.is_multiple_of(PROTOBUF_STRIDE) {
            let profile = profile.clone();
            checks.add(format!("protobuf {name}"), move || {
                timelines_load(workshop, perfetto, &profile, &["--critical-path"], &["pftrace"])
            });
        }
        *seen += 1;
        checks.add(format!("export {name}"), move || {
            let folder = workshop.folder()?;
            let export = folder.path().join("export.json");
            output_of(workshop.spanwise("trace").arg(&profile).arg("-o").arg(&export))?;
            let protobuf = export.with_extension("pftrace");
            output_of(workshop.spanwise("trace").arg(&profile).arg("-o").arg(&protobuf))?;
            Ok(reads_back(workshop, &profile, &export)?
                + reads_back(workshop, &profile, &protobuf).context("from protobuf")?
                + loads_in_perfetto(perfetto, &export, &json_file(&export)?)?)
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

/// Exports a profile to files with these extensions. Perfetto must find in each what the JSON has.
pub fn timelines_load(
    workshop: &Workshop,
    perfetto: &Perfetto,
    profile: &Path,
    flags: &[&str],
    extensions: &[&str],
) -> Result<usize> {
    let export = || {
        let mut command = workshop.spanwise("trace");
        command.arg(profile).args(flags);
        command
    };
    let (folder, trace) = (workshop.folder()?, serde_json::from_slice(&output_of(&mut export())?)?);
    let loads = |extension: &&str| {
        let file = folder.path().join("export").with_extension(extension);
        output_of(export().arg("-o").arg(&file))?;
        loads_in_perfetto(perfetto, &file, &trace)
    };
    extensions.iter().map(loads).sum()
}

/// `trace` is the Chrome export of the same run as `export`.
fn loads_in_perfetto(perfetto: &Perfetto, export: &Path, trace: &Value) -> Result<usize> {
    let [errors, slices, flows, others] = perfetto.query(
        export,
        [
            "select name, value from stats where severity in ('error', 'data_loss') and value > 0",
            "select name, count(*) as count, sum(dur) as total from slice group by name",
            "with tids as (select slice.id, tid from slice
                           join thread_track on track_id = thread_track.id join thread using (utid))
             select min(o.tid, i.tid) || ' and ' || max(o.tid, i.tid) as route, count(*) as count
             from flow join tids o on o.id = slice_out join tids i on i.id = slice_in group by 1",
            "select (select count(*) from flow) as flows, (select count(*) from counter) as samples,
                (select total(value) from counter) as levels,
                (select count(*) from slice join args using (arg_set_id) where key glob 'debug.*') as args,
                (select count(*) from thread where tid > 0 and name is null and not is_main_thread) as unnamed",
        ],
    )?;
    ensure!(errors.items().is_empty(), "Perfetto counted errors: {errors}");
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
    let mut counts = BTreeMap::from([
        ("flows", with_phase(&["s"]).count() as i64),
        ("samples", with_phase(&["C"]).count() as i64),
        ("unnamed", 0),
    ]);
    if export.extension().is_some_and(|extension| extension == "pftrace") {
        counts
            .insert("args", with_phase(&["X", "i"]).filter_map(|event| event.get("args")).map(leaves).sum());
        // Perfetto turns every flow so that it leaves the slice that starts first.
        let route = |(from, to): (&Value, &Value)| {
            let [from, to] = [from, to].map(|end| end.number("tid"));
            (format!("{} and {}", from.min(to), from.max(to)), [1])
        };
        let routes: Totals<1> = with_phase(&["s"]).zip(with_phase(&["f"])).map(route).collect();
        let loaded: Totals<1> =
            flows.items().iter().map(|row| (row.text("route"), [row.number("count")])).collect();
        same_rows(&routes.0, &loaded.0)?;
        let levels: f64 =
            with_phase(&["C"]).filter_map(|event| event["args"].as_object()?.values().next()?.as_f64()).sum();
        // The JSON has utilization to four decimals.
        let (loaded, slack) =
            (others[0]["levels"].as_f64().unwrap_or_default(), 5e-5 * counts["samples"] as f64);
        ensure!(
            (levels - loaded).abs() <= slack + 1e-9 * levels.abs(),
            "counters sum to {loaded}, not {levels}"
        );
    }
    same_rows(&counts, &counts.keys().map(|&key| (key, others[0].number(key))).collect())?;
    same_rows(&exported.0, &loaded.0)
}

/// How many args Perfetto makes of a value.
fn leaves(value: &Value) -> i64 {
    let inner =
        value.items().iter().chain(value.as_object().into_iter().flat_map(|members| members.values()));
    inner.map(leaves).sum::<i64>().max(1)
}
