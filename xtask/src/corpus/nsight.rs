//! Nsight Systems exports against `nsys stats`, the exclusive times of `self.csv`, and habitat-lab's test.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::{Checks, Totals, same_rows};
use crate::workshop::{Fields, Workshop, contents, file_name, files_below};

/// Returns every export.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Result<Vec<PathBuf>> {
    let files = files_below(&workshop.corpus("nsight"))?;
    let exports: Vec<PathBuf> =
        files.iter().filter(|path| file_name(path).contains(".sqlite")).cloned().collect();
    for path in files {
        let name = file_name(&path);
        let words: Vec<String> = name.split('.').map(String::from).collect();
        let export =
            exports.iter().find(|export| file_name(export).split('.').next() == Some(&words[0])).cloned();
        match (export, words[1].as_str()) {
            (_, "nvvp") => checks.add(format!("nsight {name}"), move || nvprof_is_named(workshop, &path)),
            (_, "sqlite") | (None, _) => {}
            (Some(export), _) => checks.add(format!("nsight {name}"), move || {
                report(workshop, &export, &path, &words[0], &words[1])
            }),
        }
    }
    checks.add("nsight habitat-lab".into(), || habitat_lab(workshop));
    Ok(exports)
}

fn nvprof_is_named(workshop: &Workshop, path: &Path) -> Result<usize> {
    let output = workshop.spanwise("summarize").arg(path).output()?;
    ensure!(
        output.status.code() == Some(3)
            && String::from_utf8_lossy(&output.stderr).contains("an nvprof profile"),
        "{output:?}"
    );
    Ok(1)
}

type ReportRow = BTreeMap<String, String>;

/// nsys does not double the quotes inside a name, so its reports are split by hand. The name is the only
/// column that may hold commas.
fn report_rows(path: &Path, is_by_nsys: bool) -> Result<Vec<ReportRow>> {
    let text = String::from_utf8(contents(path)?)?;
    if !is_by_nsys {
        return Ok(csv::Reader::from_reader(text.as_bytes()).deserialize().collect::<Result<_, _>>()?);
    }
    let mut lines = text.lines();
    let header: Vec<&str> = lines.next().unwrap_or_default().split(',').collect();
    let name_at = header.iter().position(|title| ["Range", "Name", "Operation"].contains(title)).unwrap_or(0);
    let row = |line: &str| {
        let mut cells: Vec<&str> = line.splitn(name_at + 1, ',').collect();
        let rest: Vec<&str> = cells.pop().unwrap_or_default().rsplitn(header.len() - name_at, ',').collect();
        cells.extend(rest.into_iter().rev());
        let unquoted = |cell: &str| {
            cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell).to_owned()
        };
        let titles = header
            .iter()
            .enumerate()
            .map(|(at, title)| if at == name_at { "name".into() } else { title.to_string() });
        titles.zip(cells.into_iter().map(unquoted)).collect()
    };
    Ok(lines.map(row).collect())
}

fn report(workshop: &Workshop, export: &Path, path: &Path, case: &str, report: &str) -> Result<usize> {
    let kind = match report {
        "cuda_api_sum" => "api",
        "cuda_gpu_kern_sum" => "kernel",
        "cuda_gpu_mem_time_sum" | "cuda_gpu_mem_size_sum" => "copy",
        "osrt_sum" => "os",
        _ => "range",
    };
    // API names are compared without their version suffixes, which folding removes.
    let flags = if kind == "api" { &["--kind", kind][..] } else { &["--kind", kind, "--raw-names"] };
    let summary = workshop.ask("summarize", &[export], flags)?;
    let title = |row: &Value| {
        if kind == "range" {
            format!("{}:{}", row.text("domain"), row.text("name"))
        } else {
            row.text("name").into()
        }
    };
    let mut ours: BTreeMap<String, &Value> =
        summary["rows"].items().iter().map(|row| (title(row), row)).collect();

    let mut expected = report_rows(path, report != "self")?;
    let version = Regex::new(r"_v\d{4,5}$")?;
    for row in &mut expected {
        let name = row.remove("name").or(row.remove("range")).unwrap_or_default();
        row.insert("name".into(), if kind == "api" { version.replace(&name, "").into() } else { name });
    }
    if report == "nvtx_gpu_proj_sum" {
        ours.retain(|_, row| row["gpu_ns"] != 0);
        return same_columns(&ours, &expected, [("gpu_projected_ns", "Total Proj Time (ns)")]);
    }
    if report == "cuda_gpu_mem_size_sum" {
        let ours = ours.iter().map(|(name, row)| (name, format!("{:.3}", row.number("bytes") as f64 / 1e6)));
        return same_rows(
            &ours.collect(),
            &expected.iter().map(|row| (&row["name"], row["Total (MB)"].clone())).collect(),
        );
    }
    if case == "unclosed" {
        // nsys reports this range across two clocks. It really ends with the capture.
        ensure!(
            ours.remove(":never_ended").is_some_and(|row| row["inclusive_ns"] == 108_075_729 - 31_597_653)
        );
        expected.retain(|row| row["name"] != ":never_ended");
    }
    if let "self" | "nvtx_pushpop_sum" = report {
        let all_ranges = path.with_file_name(file_name(path).replace(report, "nvtx_sum"));
        for row in report_rows(&all_ranges, true)?.iter().filter(|row| row["Style"] == "StartEnd") {
            ours.remove(&row["name"]);
        }
    }
    if (case, kind) == ("mpi_saxpy_2022", "api") {
        // nsys counts backtrace rows as calls of their own. Each makes a second, slightly longer row of the name.
        let mut seen = std::collections::BTreeSet::new();
        expected.reverse();
        expected.retain(|row| seen.insert(row["name"].clone()));
    }
    if report == "self" {
        // Once repaired, `never_popped` has the time in which no other range was open.
        let columns = [
            ("count", "count"),
            ("inclusive_ns", "inclusive_ns"),
            ("outermost_ns", "inclusive_once_ns"),
            ("exclusive_ns", "exclusive_ns"),
        ];
        if case == "unclosed" {
            let row = expected.iter_mut().find(|row| row["name"] == ":never_popped");
            row.map(|row| row.insert("exclusive_ns".into(), (3_157_863 - 2_077_110).to_string()));
        }
        return same_columns(&ours, &expected, columns);
    }
    let count = ["Instances", "Num Calls", "Count", "Calls"]
        .into_iter()
        .find(|&title| expected[0].contains_key(title))
        .unwrap_or_default();
    let compared = same_columns(&ours, &expected, [("count", count), ("inclusive_ns", "Total Time (ns)")])?;
    same_spread(&ours, &expected)?;
    Ok(compared)
}

/// `columns` pairs our keys with the report's. Rows that the report splits are added up.
fn same_columns<const N: usize>(
    ours: &BTreeMap<String, &Value>,
    expected: &[ReportRow],
    columns: [(&str, &str); N],
) -> Result<usize> {
    let ours: Totals<N> =
        ours.iter().map(|(name, row)| (name.as_str(), columns.map(|column| row.number(column.0)))).collect();
    let numbers = |row: &ReportRow| columns.map(|column| row[column.1].parse().unwrap_or(-1));
    same_rows(
        &ours.0,
        &expected.iter().map(|row| (row["name"].as_str(), numbers(row))).collect::<Totals<N>>().0,
    )
}

fn same_spread(ours: &BTreeMap<String, &Value>, expected: &[ReportRow]) -> Result<()> {
    let repeats: Totals<1> = expected.iter().map(|row| (row["name"].as_str(), [1])).collect();
    for row in expected.iter().filter(|row| repeats.0[&row["name"]] == [1]) {
        for (key, title) in [
            ("min_ns", "Min (ns)"),
            ("median_ns", "Med (ns)"),
            ("max_ns", "Max (ns)"),
            ("stddev_ns", "StdDev (ns)"),
        ] {
            let (printed, found) = (row[title].parse::<f64>()?, ours[&row["name"]].number(key));
            // A deviation printed as .5 may have been just under it.
            let was_just_under = key == "stddev_ns" && printed - found as f64 == 0.5;
            ensure!(
                found == printed.round() as i64 || was_just_under,
                "{}: {key} is {found}, expected {printed}",
                row["name"]
            );
        }
    }
    Ok(())
}

fn habitat_lab(workshop: &Workshop) -> Result<usize> {
    let folder = workshop.folder()?;
    let path = folder.path().join("profile.sqlite");
    let database = rusqlite::Connection::open(&path)?;
    database.execute_batch(
        "CREATE TABLE NVTX_EVENTS (start INTEGER, end INTEGER, text TEXT, globalTid INTEGER)",
    )?;
    let readme = std::fs::read_to_string(workshop.corpus("nsight/README.md"))?;
    let row =
        Regex::new(r"(?m)^\| ((?:root|child) \w+)[^|]*\| (\d+) \| (\d+) \| (\d+) \| (\d+) \| (\d+) \|$")?;
    let mut expected = BTreeMap::new();
    let rows: Vec<_> = row.captures_iter(&readme).map(|found| found.extract::<6>().1).collect();
    for [name, thread, start, end, inclusive, exclusive] in rows.into_iter().rev() {
        database.execute("INSERT INTO NVTX_EVENTS VALUES (?, ?, ?, ?)", [start, end, name, thread])?;
        expected.insert(name.to_owned(), [inclusive.parse()?, exclusive.parse()?]);
    }
    ensure!(expected.len() == 8, "the README's table was not found");
    let diff = workshop.ask("diff", &[&path], &[])?;
    let times = |row: &Value| ["inclusive_ns", "exclusive_ns"].map(|key| row["runs"][0].number(key));
    same_rows(
        &diff["rows"].items().iter().map(|row| (row.text("name"), times(row))).collect::<Totals<2>>().0,
        &expected,
    )
}
