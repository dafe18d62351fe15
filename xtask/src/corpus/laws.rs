//! What must hold for every run: the same run gives the same conclusions, a clock moves only on evidence, and a gain is
//! possible.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use crate::workshop::{Fields, Workshop, contents, file_name, files_below, json_file, output_of};

/// `jobs` are folders of ranks that ran on one host.
pub(super) fn add_checks<'a>(
    workshop: &'a Workshop,
    profiles: &[PathBuf],
    jobs: &[PathBuf],
    checks: &mut Checks<'a>,
) {
    for run in profiles.iter().chain(jobs) {
        let title = workshop.title(run);
        let [first, second] = [run.clone(), run.clone()];
        checks.add(format!("law same run {title}"), move || same_run(workshop, &first));
        checks.add(format!("law gains {title}"), move || gains(workshop, &second));
    }
    for job in jobs {
        let job = job.clone();
        checks.add(format!("law clocks {}", workshop.title(&job)), move || shifted_clock(workshop, &job));
    }
}

fn conclusions(workshop: &Workshop, inputs: &[PathBuf]) -> Result<Value> {
    let path = workshop.ask("critical-path", inputs, &[])?;
    let ranks = workshop.ask("summarize", inputs, &["--by", "rank"])?;
    let rows = path["rows"].items().iter().map(|row| json!([row["name"], row["on_path_ns"], row["gain_ns"]]));
    let explanation = workshop.ask("explain", inputs, &[])?;
    let findings = explanation["rows"].items().iter().map(|row| json!([row["code"], row["gain_ns"]]));
    let explained = json!([explanation["bound"], Value::from_iter(findings)]);
    Ok(json!([explained, ranks["straggler"], path["reasons"], Value::from_iter(rows)]))
}

fn files_of(run: &Path) -> Result<Vec<PathBuf>> {
    if run.is_dir() { files_below(run) } else { Ok(vec![run.into()]) }
}

fn same_run(workshop: &Workshop, run: &Path) -> Result<usize> {
    let folder = workshop.folder()?;
    let snapshot = folder.path().join("saved.spw");
    output_of(workshop.spanwise("convert").arg(run).arg("-o").arg(&snapshot))?;
    let mut forms = vec![("a snapshot", vec![snapshot])];

    let mut files = files_of(run)?;
    files.retain(|file| [".json", ".json.gz", ".sqlite.gz"].iter().any(|end| file_name(file).ends_with(end)));
    if files.len() > 1 && files.iter().all(|file| file_name(file).starts_with("rank")) {
        let mut reversed = Vec::new();
        for (position, file) in files.iter().rev().enumerate() {
            let copy = folder.path().join(format!("file{position}"));
            fs::copy(file, &copy)?;
            reversed.push(copy);
        }
        forms.push(("the files in reverse", reversed));
    }
    let traces: Option<Vec<Value>> =
        files.iter().map(|file| json_file(file).ok().filter(is_of_pytorch)).collect();
    let mut disguised = Vec::new();
    for (file, mut trace) in files.iter().zip(traces.unwrap_or_default()) {
        disguise(&mut trace)?;
        let copy = folder.path().join(file_name(file).trim_end_matches(".gz"));
        fs::write(&copy, trace.to_string())?;
        disguised.push(copy);
    }
    if !disguised.is_empty() {
        forms.push(("other ids and an idle thread", disguised));
    }

    let expected = conclusions(workshop, &[run.into()])?;
    for (form, inputs) in &forms {
        let found = conclusions(workshop, inputs)?;
        ensure!(
            found == expected,
            "{form}:\n    {:.600}\n    {:.600}",
            found.to_string(),
            expected.to_string()
        );
    }
    Ok(forms.len())
}

/// Of a version whose times are small enough to pass through floating point unchanged.
fn is_of_pytorch(trace: &Value) -> bool {
    let has_operators = trace["traceEvents"].items().iter().any(|event| event["cat"] == "cpu_op");
    let is_exact =
        |event: &Value| event["ts"].is_i64() || event["ts"].as_f64().is_none_or(|time| time < 8e12);
    has_operators && trace["traceEvents"].items().iter().all(is_exact)
}

/// Renumbers the host's pid and the correlation ids, and adds a thread that does nothing.
fn disguise(trace: &mut Value) -> Result<()> {
    let events = trace["traceEvents"].as_array_mut().context("no events")?;
    let operator = events.iter().find(|event| event["cat"] == "cpu_op").context("no operator")?.clone();
    let add = |id: &mut Value| *id = json!(id.as_i64().unwrap_or(0) + 1_000_000);
    let mut pid = operator["pid"].clone();
    add(&mut pid);
    for event in events.iter_mut() {
        if event["pid"] == operator["pid"] {
            event["pid"] = pid.clone();
        }
        let flow_id = if event["cat"] == "ac2g" { "/id" } else { "/none" };
        for place in ["/args/correlation", "/args/wait_on_cuda_event_record_corr_id", flow_id] {
            if let Some(id) = event.pointer_mut(place).filter(|id| id.as_i64() > Some(0)) {
                add(id);
            }
        }
    }
    events.push(json!({"ph": "M", "name": "thread_name", "pid": pid, "tid": 77, "args": {"name": "idle"}}));
    events.push(json!({"ph": "i", "s": "t", "name": "tick", "pid": pid, "tid": 77, "ts": operator["ts"]}));
    Ok(())
}

fn gains(workshop: &Workshop, run: &Path) -> Result<usize> {
    let path = workshop.ask("critical-path", &[run], &[])?;
    let rows = Vec::from_iter(path["rows"].items().iter().filter(|row| !row["gain_ns"].is_null()));
    for row in &rows {
        ensure!((0..=row.number("on_path_ns")).contains(&row.number("gain_ns")), "{row}");
    }
    let Some(top) = rows.first() else { return Ok(0) };
    // A what-if scales a name in every domain and of every kind.
    let namesakes = path["rows"].items().iter().filter(|row| row["name"] == top["name"]);
    let on_path: i64 = namesakes.map(|row| row.number("on_path_ns")).sum();
    let mut earlier_gain = 0;
    for factor in [0.75, 0.25, 0.0] {
        let what_if = format!("--what-if={}={factor}", top.text("name"));
        let predicted = workshop.ask("critical-path", &[run], &[&what_if])?.number("predicted_ns");
        let gain = path.number("end_ns") - path.number("start_ns") - predicted;
        ensure!((earlier_gain..=on_path).contains(&gain), "{what_if} gains {gain}, after {earlier_gain}");
        earlier_gain = gain;
    }
    Ok(rows.len())
}

/// The last rank's clock is set wrong, and only that may move.
fn shifted_clock(workshop: &Workshop, job: &Path) -> Result<usize> {
    /// How closely ranks leave a meeting together on the two busy cores that recorded these.
    const UNCERTAINTY_NS: i64 = 3_000_000;
    let mut files = files_of(job)?;
    if files.len() < 2 {
        return Ok(0);
    }
    let true_path = workshop.ask("critical-path", &files, &["--within", "window"])?;
    let true_ranks = workshop.ask("summarize", &files, &["--within", "window", "--by", "rank"])?;
    let rank = files.len() - 1;
    let original = files[rank].clone();
    let errors = [40_000_000, -7_000_000, 90_000_000_000];
    for error in errors {
        let folder = workshop.folder()?;
        files[rank] = folder.path().join("shifted");
        write_shifted(&original, &files[rank], error)?;
        let path = workshop.ask("critical-path", &files, &["--within", "window"])?;
        let offsets = &path["clock_offsets"];
        let miss = (offsets[0].number("offset_ns") + error).abs();
        let is_undone = offsets.items().len() == 1 && offsets[0]["rank"] == rank && miss <= UNCERTAINTY_NS;
        ensure!(is_undone, "an error of {error} ns gives {offsets}");

        let [top, true_top] = [&path, &true_path].map(|path| &path["rows"][0]);
        let is_near = |key: &str| (top.number(key) - true_top.number(key)).abs() <= 2 * miss;
        ensure!(top["name"] == true_top["name"] && is_near("on_path_ns"), "{error} ns: {top} for {true_top}");
        let ranks = workshop.ask("summarize", &files, &["--within", "window", "--by", "rank"])?;
        let straggler = &ranks["straggler"]["rank"];
        ensure!(*straggler == true_ranks["straggler"]["rank"], "{error} ns: the straggler is {straggler}");
    }
    Ok(errors.len())
}

fn write_shifted(original: &Path, copy: &Path, error: i64) -> Result<()> {
    if file_name(original).contains(".json") {
        let mut trace = json_file(original)?;
        trace["baseTimeNanoseconds"] = json!(trace.number("baseTimeNanoseconds") + error);
        trace["host_name"] = json!("elsewhere");
        return Ok(fs::write(copy, trace.to_string())?);
    }
    fs::write(copy, contents(original)?)?;
    rusqlite::Connection::open(copy)?
        .execute("UPDATE TARGET_INFO_SESSION_START_TIME SET utcEpochNs = utcEpochNs + ?1", [error])?;
    Ok(())
}
