//! Legion logs against an independent reader's facts and legion_prof's statistics and traces.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::{ALL_KINDS, Checks, Totals, legacy_tree, same_rows};
use crate::workshop::{Fields, Workshop, file_name, files_below, json_file, output_of};

pub struct Case {
    pub logs: Vec<PathBuf>,
    pub folder: PathBuf,
    /// legion_prof's answers, unpacked.
    pub expected: PathBuf,
}

/// Returns the folder of every case.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let is_log = |path: &PathBuf| {
        ["prof_", "legate_", "spy_"].iter().any(|prefix| file_name(path).starts_with(prefix))
    };
    let logs: Vec<PathBuf> = files_below(&workshop.corpus("legion"))?.into_iter().filter(is_log).collect();
    let mut cases = Vec::new();
    for logs in logs.chunk_by(|a, b| a.parent() == b.parent()) {
        let folder = logs[0].parent().context("a log is in a folder")?;
        let (archive, expected) = (folder.join("expected.tar.zst"), workshop.scratch(&file_name(folder)));
        std::fs::create_dir(&expected)?;
        if archive.exists() {
            output_of(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(&expected))?;
        }
        let mut add = |title: &str, needs: PathBuf, check: fn(&Workshop, &Case) -> Result<usize>| {
            let case = Case { logs: logs.into(), folder: folder.into(), expected: expected.clone() };
            if needs.exists() {
                checks.add(format!("legion {} {title}", file_name(folder)), move || check(workshop, &case));
            }
        };
        add("facts", folder.join("facts.json"), facts);
        add("statistics", expected.join("statistics.txt"), statistics);
        add("warnings", expected.join("statistics.txt"), warnings);
        add("trace", expected.join("trace.json"), trace);
        add("critical links", expected.join("critical_links.tsv"), critical_links);
        add("legacy tree", expected.join("legacy"), legacy_tree::check);
        add("spy path", expected.join("critical_path.txt"), legacy_tree::check_spy);
        add("text form", folder.join("prof_0.log.gz"), text_form);
        cases.push(folder.to_owned());
    }
    Ok(cases)
}

fn facts(workshop: &Workshop, case: &Case) -> Result<usize> {
    let facts = json_file(&case.folder.join("facts.json"))?;
    let summary = workshop.ask("summarize", &case.logs, &["--kind", ALL_KINDS])?;
    let rows = |kinds: &'static [&str]| {
        summary["rows"].items().iter().filter(|row| kinds.contains(&row.text("kind")))
    };
    let title = |row: &Value, keys: [&str; 2]| format!("{} [{}]", row.text(keys[0]), row.text(keys[1]));
    let numbers = |row: &Value, keys: [&str; 6]| keys.map(|key| row.number(key));
    let (our_names, their_names) = (["name", "domain"], ["task", "variant"]);
    let ours = rows(&["task", "overlay"]).map(|row| {
        (
            title(row, our_names),
            numbers(row, ["count", "inclusive_ns", "exclusive_ns", "waiting_ns", "min_ns", "max_ns"]),
        )
    });
    let tasks = || facts["tasks"].items().iter();
    let theirs = tasks().map(|task| {
        (
            title(task, their_names),
            numbers(task, ["count", "total_ns", "running_ns", "event_wait_ns", "min_ns", "max_ns"]),
        )
    });
    let mut compared = same_rows(&ours.collect(), &pooled(theirs))?;

    let kernels: Totals<1> =
        rows(&["kernel"]).map(|row| (title(row, our_names), [row.number("inclusive_ns")])).collect();
    let their_kernels = tasks()
        .filter(|task| !task["gpu_total_ns"].is_null())
        .map(|task| (title(task, their_names), [task.number("gpu_total_ns")]));
    compared += same_rows(&kernels.0, &their_kernels.collect::<Totals<1>>().0)?;

    let bytes = |is_fill: bool| {
        rows(&["copy"]).filter(|row| (row["name"] == "Fill") == is_fill).map(|row| row.number("bytes")).sum()
    };
    let skewed = summary["notes"]
        .items()
        .iter()
        .filter(|note| note["code"] == "clock-skew")
        .map(|note| note.number("count"))
        .sum();
    let totals = [
        ("last_time_ns", summary.number("duration_ns")),
        ("copy_bytes", bytes(false)),
        ("fill_bytes", bytes(true)),
        ("messages_received_before_sent", skewed),
    ];
    compared += same_rows(&totals.into(), &totals.map(|(key, _)| (key, facts.number(key))).into())?;

    let info = workshop.ask("info", &case.logs, &[])?;
    for (file, described) in facts["files"].as_object().into_iter().flatten() {
        ensure!(info["records"][file] == described["by_kind"], "the record counts of {file} differ");
        let process =
            info["rows"].items().iter().find(|row| row["file"] == **file).context("a file has no process")?;
        ensure!(
            described["node_id"].is_null() || process["rank"] == described["node_id"],
            "{file} has the wrong rank"
        );
        let cut =
            info["notes"].items().iter().find(|note| note["file"] == **file && note["severity"] == "damage");
        let place = described["cut_inside_record_at"]
            .as_i64()
            .map(|byte| format!("inside the record at byte {byte}"));
        ensure!(cut.map(|note| note.text("first")) == place.as_deref(), "{file} has the note {cut:?}");
    }
    let kinds = ["External", "GPU Host", "CPU", "Utility", "IO", "ProcGroup", "ProcSet", "OpenMP", "Python"];
    let tracks = workshop.ask("summarize", &case.logs, &["--by", "track"])?;
    let processor = |row: &Value| {
        Some((
            row.text("name").rsplit(' ').next()?.to_owned(),
            kinds.iter().position(|&kind| row["class"] == kind)? as i64,
        ))
    };
    let their_kinds = facts["processor_kinds"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(id, kind)| (id.clone(), kind.as_i64().unwrap_or(-1)));
    Ok(compared
        + same_rows(&tracks["rows"].items().iter().filter_map(processor).collect(), &their_kinds.collect())?)
}

/// Adds up rows of one name, whose last two numbers are a minimum and a maximum.
fn pooled<const N: usize>(rows: impl Iterator<Item = (String, [i64; N])>) -> BTreeMap<String, [i64; N]> {
    let mut pooled: BTreeMap<String, [i64; N]> = BTreeMap::new();
    for (name, new) in rows {
        let join = |old: [i64; N], at: usize| {
            [old[at].max(new[at]), old[at].min(new[at]), old[at] + new[at]][(N - 1 - at).min(2)]
        };
        pooled.entry(name).and_modify(|old| *old = std::array::from_fn(|at| join(*old, at))).or_insert(new);
    }
    pooled
}

/// Whether a time, as legion_prof printed it in microseconds, is `nanos` to its last digit.
fn prints_as(printed: &str, nanos: f64) -> bool {
    let (mantissa, exponent) = printed.split_once('e').unwrap_or((printed, "0"));
    let decimals = mantissa.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32);
    let last_digit = 10f64.powi(exponent.parse().unwrap_or(0) - decimals + 3);
    // The Python profiler of 2022 cuts whole microseconds off instead of rounding.
    printed.parse::<f64>().is_ok_and(|micros| {
        (micros * 1000.0 - nanos).abs() <= last_digit * if decimals == 0 { 1.001 } else { 0.501 }
    })
}

fn statistics(workshop: &Workshop, case: &Case) -> Result<usize> {
    let text = std::fs::read_to_string(case.expected.join("statistics.txt"))?;
    let summary =
        workshop.ask("summarize", &case.logs, &["--kind", "task,overlay,kernel,meta,mapper,runtime"])?;
    if text.contains("TASK STATS") {
        // That profiler drops mapper calls under 100 microseconds unless told otherwise.
        let flags = ["--kind", "task,kernel,meta,mapper,runtime", "--call-threshold", "100"];
        return statistics_of_2022(&text, &workshop.ask("summarize", &case.logs, &flags)?);
    }
    let heading = |row: &Value| {
        let (name, domain) = (row.text("name"), row.text("domain"));
        match row.text("kind") {
            "kernel" => format!("GPU Kernel for Task {name} Variant {domain}"),
            "meta" if name == "Profiler Response" => name.into(),
            "meta" => format!("Meta-Task {name}"),
            "mapper" if text.contains(" for mapper ") => format!("Mapper Call {name} for mapper {domain}"),
            "mapper" => format!("Mapper Call {name}"),
            "runtime" => format!("Runtime Call {name}"),
            _ => format!("Task {name} Variant {domain}"),
        }
    };
    let block = Regex::new(
        r"(?m)^ {6,7}(\S.*?)(?: on proc .*)?\n +Invocations: (\d+)\n.*: (\S+) us\n.*: (\S+) us \(.*\n.*: (\S+) us\n.*: (\S+) us\n.*: (\S+) us\n.*: (\S+) us$",
    )?;
    let mut unmatched: Vec<(String, &Value)> =
        summary["rows"].items().iter().map(|row| (heading(row), row)).collect();
    let mut missing = Vec::new();
    for (whole, [title, count, times @ ..]) in block.captures_iter(&text).map(|found| found.extract::<8>()) {
        let agrees = |(heading, row): &(String, &Value)| {
            let [total, running, deviation, min, max] =
                ["inclusive_ns", "exclusive_ns", "stddev_ns", "min_ns", "max_ns"]
                    .map(|key| row.number(key) as f64);
            let ours = [total, running, total / row.number("count") as f64, deviation, min, max];
            heading == title
                && count.parse() == Ok(row.number("count"))
                && times.iter().zip(ours).all(|(printed, nanos)| prints_as(printed, nanos))
        };
        match unmatched.iter().position(agrees) {
            Some(position) => drop(unmatched.swap_remove(position)),
            None => missing.push(whole),
        }
    }
    ensure!(
        missing.is_empty() && unmatched.is_empty(),
        "{} blocks have no row, and {} rows no block: {:?} {:?}",
        missing.len(),
        unmatched.len(),
        missing.first(),
        unmatched.first()
    );
    Ok(summary["rows"].items().len())
}

/// The Python profiler pools variants, and times a GPU task by its kernel.
fn statistics_of_2022(text: &str, summary: &Value) -> Result<usize> {
    let block = Regex::new(
        r"(?m)^  (\S.*)\n +Total Invocations: (\d+)\n.*: (\d+) us\n.*\n.*: (\d+) us .*\n.*: (\d+) us ",
    )?;
    let blocks: Vec<[&str; 5]> = block.captures_iter(text).map(|found| found.extract().1).collect();
    let rows = summary["rows"].items();
    let has_kernel = |row: &Value| {
        rows.iter().any(|other| {
            other["kind"] == "kernel" && (&other["name"], &other["domain"]) == (&row["name"], &row["domain"])
        })
    };
    let timed = rows
        .iter()
        .filter(|row| !(row["kind"] == "task" && has_kernel(row)) && row["name"] != "Profiler Response");
    let title = |row: &Value| row.text(if row["domain"] == "" { "name" } else { "domain" }).to_owned();
    let ours =
        pooled(timed.map(|row| {
            (title(row), ["count", "inclusive_ns", "min_ns", "max_ns"].map(|key| row.number(key)))
        }));
    for [name, count, total, max, min] in &blocks {
        let row = ours.get(*name).with_context(|| format!("there is no row `{name}`"))?;
        let agrees = row[0].to_string() == *count
            && [total, min, max]
                .iter()
                .zip(&row[1..])
                .all(|(printed, &nanos)| prints_as(printed, nanos as f64));
        ensure!(agrees, "`{name}` is {row:?}, expected {count} {total} {min} {max}");
    }
    ensure!(blocks.len() == ours.len(), "{} blocks, {} rows", blocks.len(), ours.len());
    Ok(blocks.len())
}

fn warnings(workshop: &Workshop, case: &Case) -> Result<usize> {
    let text = std::fs::read_to_string(case.expected.join("statistics.txt"))?;
    let slow = Regex::new(r"We detected (\d+) messages .* of (\d+) total")?
        .captures(&text)
        .map(|found| format!("{} of {} messages", &found[1], &found[2]));
    let info = workshop.ask("info", &case.logs, &[])?;
    let ours = info["notes"].items().iter().find(|note| note["code"] == "slow-messages");
    let ours = ours.and_then(|note| note.text("message").split(" (").next());
    ensure!(ours == slow.as_deref(), "ours {ours:?}, expected {slow:?}");
    Ok(1)
}

pub fn exported_slices(workshop: &Workshop, logs: &[PathBuf]) -> Result<Vec<Value>> {
    let mut export: Value = serde_json::from_slice(&output_of(workshop.spanwise("trace").args(logs))?)?;
    let events = export["traceEvents"].as_array_mut().map(std::mem::take).unwrap_or_default();
    Ok(events.into_iter().filter(|event| event["ph"] == "X").collect())
}

fn trace(workshop: &Workshop, case: &Case) -> Result<usize> {
    let intervals = |events: &mut dyn Iterator<Item = &Value>| -> Totals<1> {
        events
            .map(|event| {
                (format!("{} at {} for {}", event.text("name"), event.nanos("ts"), event.nanos("dur")), [1])
            })
            .collect()
    };
    let slices = exported_slices(workshop, &case.logs)?;
    let is_in_theirs = |event: &&Value| {
        // legion_prof leaves out what is not on a processor's host side, and spans of no length.
        let has_no_length =
            event["dur"] == 0 && !event["args"].is_null() && event["spanwise_whole"].is_null();
        !["gpu_kernel", "copy", "fill", "partition", "instance"].contains(&event.text("cat"))
            && !has_no_length
    };
    let expected = json_file(&case.expected.join("trace.json"))?;
    same_rows(
        &intervals(&mut slices.iter().filter(is_in_theirs)).0,
        &intervals(&mut expected.items().iter()).0,
    )
}

fn critical_links(workshop: &Workshop, case: &Case) -> Result<usize> {
    let slices = exported_slices(workshop, &case.logs)?;
    let tasks: BTreeMap<i64, &Value> = slices
        .iter()
        .filter(|event| event.text("cat").ends_with("task") && event["cat"] != "meta_task")
        .map(|event| (event["args"].number("op_id"), &event["args"]))
        .collect();
    let text = std::fs::read_to_string(case.expected.join("critical_links.tsv"))?;
    let links: Vec<Vec<&str>> = text.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    for link in &links {
        let operation =
            |title: &str| title.trim_end_matches('>').rsplit(['<', ' ']).next()?.parse::<i64>().ok();
        let args = operation(link[0])
            .and_then(|id| tasks.get(&id))
            .with_context(|| format!("{} is missing", link[0]))?;
        let (awaited, [cause, trigger, delayed_by]) = (&args["awaited"], [link[8], link[9], link[10]]);
        let is_late = awaited.number("triggered_ns") > link[1].parse()?;
        let is_same = awaited["triggered_ns"].as_i64() == trigger.parse().ok()
            && is_late == (delayed_by == "event")
            && operation(cause).is_none_or(|id| awaited["op_id"] == id)
            && (cause.starts_with(awaited.text("name"))
                || (cause.starts_with("Copy") && awaited["name"] == "Gather"));
        ensure!(is_same, "{link:?} is {awaited}");
    }
    Ok(links.len())
}

/// No peer reads this form, so the count of its task lines is all there is to compare with.
fn text_form(workshop: &Workshop, case: &Case) -> Result<usize> {
    let lines = |log: &Path| {
        crate::workshop::contents(log)
            .map(|text| String::from_utf8_lossy(&text).matches("Prof Task Info").count() as i64)
    };
    let summary = workshop.ask("summarize", &case.logs, &["--kind", "task"])?;
    let tasks: i64 = summary["rows"].items().iter().map(|row| row.number("count")).sum();
    ensure!(
        tasks == lines(&case.logs[0])? && summary["notes"].items().is_empty(),
        "{tasks} tasks, with the notes {}",
        summary["notes"]
    );
    Ok(1)
}
