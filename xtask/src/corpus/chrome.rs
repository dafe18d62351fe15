//! Chrome traces against MXNet's tables, PyTorch's `key_averages`, exact sums and Perfetto's answers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::{ALL_KINDS, Checks, Totals, same_rows};
use crate::workshop::{Fields, Workshop, file_name, files_below, json_file, output_of};

/// Returns every trace.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let files =
        [files_below(&workshop.corpus("chrome/recorded"))?, files_below(&workshop.corpus("chrome/public"))?]
            .concat();
    let mut traces = Vec::new();
    for path in files {
        let name = file_name(&path);
        let trace_of =
            |suffix| name.strip_suffix(suffix).map(|stem| path.with_file_name(format!("{stem}.json")));
        if let Some(trace) = trace_of(".aggregate.txt") {
            checks.add(format!("mxnet {name}"), move || mxnet_table(workshop, &trace, &path));
        } else if let Some(trace) = trace_of(".key_averages.json") {
            checks.add(format!("torch {name}"), move || key_averages(workshop, &trace, &path));
        } else if name.contains(".json") && !name.ends_with(".hta.json") && !name.ends_with(".aggregate.json")
        {
            traces.push(path);
        }
    }
    let answers = |name: &str| -> Result<_> {
        let Value::Object(answers) = json_file(&workshop.corpus(&format!("chrome/{name}")))? else {
            anyhow::bail!("{name} is no object")
        };
        Ok(answers
            .into_iter()
            .map(|(trace, answer)| (workshop.corpus(&format!("chrome/{trace}")), trace, answer)))
    };
    for (path, name, answer) in answers("kineto_sums.json")? {
        checks.add(format!("kineto sums {name}"), move || kineto_sums(workshop, &path, &answer));
    }
    for (path, name, answer) in answers("perfetto_answers.json")? {
        // Where Perfetto counted errors or left slices open, its numbers are no reference. Nor are they for
        // MXNet's twin operators, or for a flow that ends just as its slice starts, which Perfetto misses.
        let is_sound = answer["import_errors"].as_object().is_some_and(|errors| errors.is_empty())
            && answer["unfinished"] == 0;
        if is_sound && !name.contains("mxnet") && !name.contains("flow_simple") {
            checks.add(format!("perfetto answers {name}"), move || perfetto_answer(workshop, &path, &answer));
        }
    }
    for (case, percentages) in [("two_ranks", &["14.95", "19.93"][..]), ("nccl_ddp", &["15.61"])] {
        checks.add(format!("kineto overlap {case}"), move || overlap(workshop, case, percentages));
    }
    Ok(traces)
}

fn overlap(workshop: &Workshop, case: &str, expected: &[&str]) -> Result<usize> {
    let summary =
        workshop.ask("summarize", &[workshop.corpus(&format!("chrome/public/kineto/{case}"))], &[])?;
    let percentage = |device: &Value| format!("{:.2}", 100.0 * device["overlap"].as_f64().unwrap_or(0.0));
    let ours: Vec<String> = summary["devices"].items().iter().map(percentage).collect();
    ensure!(ours == expected, "the overlaps are {ours:?}");
    Ok(ours.len())
}

fn mxnet_table(workshop: &Workshop, trace: &Path, table: &Path) -> Result<usize> {
    let events = json_file(trace)?;
    let is_counter = |name: &str| {
        events["traceEvents"].items().iter().any(|event| event["ph"] == "C" && event["name"] == name)
    };
    let row = Regex::new(r"(?m)^(\S.*?) +(\d+) +([\d.]+) +([\d.]+) +([\d.]+) +[\d.]+$")?;
    let mut expected = BTreeMap::new();
    for (_, [name, count, times @ ..]) in
        row.captures_iter(&std::fs::read_to_string(table)?).map(|found| found.extract::<5>())
    {
        // Milliseconds with four decimals are hundreds of nanoseconds.
        let [total, min, max] =
            times.map(|millis| millis.replace('.', "").parse::<i64>().unwrap_or(-1) * 100);
        if !is_counter(name) {
            expected.insert(name.to_owned(), [count.parse()?, total, min, max]);
        }
    }
    let summary = workshop.ask("summarize", &[trace], &["--raw-names"])?;
    let numbers = |row: &Value| ["count", "inclusive_ns", "min_ns", "max_ns"].map(|key| row.number(key));
    let ours: Totals<4> =
        summary["rows"].items().iter().map(|row| (row.text("name"), numbers(row))).collect();
    same_rows(&ours.0, &expected)
}

fn key_averages(workshop: &Workshop, trace: &Path, answers: &Path) -> Result<usize> {
    let (answers, events) = (json_file(answers)?, json_file(trace)?);
    let rows = answers.as_object().context("no object")?.iter().filter(|(name, _)| *name != "[memory]");
    let listed = rows.map(|(name, row)| {
        (name.as_str(), [row.number("count"), row.nanos("total_us"), row.nanos("self_us")])
    });
    let folded = only_children_of_the_same_name(&events)
        .into_iter()
        .map(|event| (event.text("name"), [1, event.nanos("dur"), 0]));
    let expected: Totals<3> = listed.chain(folded).collect();
    let summary = workshop.ask("summarize", &[trace], &[])?;
    let numbers = |row: &Value| ["count", "inclusive_ns", "exclusive_ns"].map(|key| row.number(key));
    let ours: Totals<3> =
        summary["rows"].items().iter().map(|row| (row.text("name"), numbers(row))).collect();
    same_rows(&ours.0, &expected.0)
}

/// PyTorch folds these into their parents, and spanwise does not.
fn only_children_of_the_same_name(trace: &Value) -> Vec<&Value> {
    let slices: Vec<&Value> =
        trace["traceEvents"].items().iter().filter(|event| event["cat"] == "cpu_op").collect();
    let inside = |inner: &Value, outer: &Value| {
        let offset = inner.nanos("ts") - outer.nanos("ts");
        !std::ptr::eq(inner, outer)
            && inner["tid"] == outer["tid"]
            && offset >= 0
            && offset + inner.nanos("dur") <= outer.nanos("dur")
    };
    let is_only_child = |child: &Value, parent: &Value| {
        let mut others = slices.iter().filter(|other| inside(other, parent) && !std::ptr::eq(**other, child));
        inside(child, parent) && others.all(|other| inside(other, child))
    };
    let is_folded = |child: &&Value| {
        slices.iter().any(|parent| parent["name"] == child["name"] && is_only_child(child, parent))
    };
    slices.iter().copied().filter(is_folded).collect()
}

fn kineto_sums(workshop: &Workshop, trace: &Path, answer: &Value) -> Result<usize> {
    let pairs = |key: &str| -> Totals<2> {
        let rows = answer[key].as_object().into_iter().flatten();
        rows.map(|(name, pair)| (name.as_str(), [0, 1].map(|index| pair[index].as_i64().unwrap_or(-1))))
            .collect()
    };
    // Summaries go by kind, so the categories are read from the export.
    let export: Value = serde_json::from_slice(&output_of(workshop.spanwise("trace").arg(trace))?)?;
    let slices = export["traceEvents"].items().iter().filter(|event| event["ph"] == "X");
    let by_category: Totals<2> = slices.map(|event| (event.text("cat"), [1, event.nanos("dur")])).collect();
    let categories = pairs("count_and_total_ns_by_cat");
    let mut compared = same_rows(&by_category.0, &categories.0)?;

    let kind_of = |category: &str| match category {
        "cpu_op" | "Operator" => "op",
        "user_annotation" => "range",
        "cuda_runtime" | "cuda_driver" | "Runtime" => "api",
        "kernel" | "Kernel" => "kernel",
        "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => "copy",
        _ => "overlay",
    };
    let summary = workshop.ask("summarize", &[trace], &["--kind", ALL_KINDS])?;
    let totals_by = |key: &str, rows: &mut dyn Iterator<Item = &Value>| -> Totals<2> {
        rows.map(|row| (row.text(key), [row.number("count"), row.number("inclusive_ns")])).collect()
    };
    let by_kind: Totals<2> =
        categories.0.iter().map(|(category, &numbers)| (kind_of(category), numbers)).collect();
    compared += same_rows(&totals_by("kind", &mut summary["rows"].items().iter()).0, &by_kind.0)?;

    let top = pairs("top_kernels_count_and_total_ns");
    let mut kernels = summary["rows"]
        .items()
        .iter()
        .filter(|row| row["kind"] == "kernel" && top.0.contains_key(row.text("name")));
    compared += same_rows(&totals_by("name", &mut kernels).0, &top.0)?;

    let of_devices =
        |key: &str| summary["devices"].items().iter().map(|device| device.number(key)).sum::<i64>();
    let unions =
        [("device_busy_ns", of_devices("busy_ns")), ("compute_kernel_union_ns", of_devices("compute_ns"))];
    compared += same_rows(&unions.into(), &unions.map(|(key, _)| (key, answer.number(key))).into())?;

    let info = workshop.ask("info", &[trace], &[])?;
    let ranks: Vec<i64> = info["rows"].items().iter().map(|row| row.number("rank")).collect();
    ensure!(ranks == [answer.number("rank")], "the ranks are {ranks:?}");
    Ok(compared)
}

fn perfetto_answer(workshop: &Workshop, trace: &Path, answer: &Value) -> Result<usize> {
    let summary = workshop.ask("summarize", &[trace], &["--raw-names", "--kind", ALL_KINDS])?;
    let info = workshop.ask("info", &[trace], &[])?;
    let sum =
        |document: &Value, key: &str| document["rows"].items().iter().map(|row| row.number(key)).sum::<i64>();
    // Perfetto makes no counters of PyTorch's records of memory.
    let of_memory = |counter: &&Value| ["allocated bytes", "reserved bytes"].contains(&counter.text("name"));
    let added: i64 =
        summary["counters"].items().iter().filter(of_memory).map(|counter| counter.number("count")).sum();
    let mut ours = BTreeMap::from([
        ("sum_dur_ns", sum(&summary, "inclusive_ns")),
        ("counter_samples", sum(&info, "counter_samples") - added),
    ]);
    // Correlation ids give Kineto traces more edges than they have flows.
    if !trace.to_string_lossy().contains("kineto") {
        ours.insert("flows", sum(&info, "edges"));
    }
    same_rows(&ours, &ours.keys().map(|&key| (key, answer.number(key))).collect())
}
