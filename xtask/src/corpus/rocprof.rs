//! ROCm's kernel and API traces against the numbers in the corpus's README, and against rocprof's own statistics.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Checks, Totals, same_rows};
use crate::workshop::{Fields, Workshop, file_name, files_below, output_of};

/// Kinds or the start of a name, with a count and a total. Zero stands for a number that the README does not give.
type Sum = (&'static str, [i64; 2]);

/// Each run with its sums, and how many launches link a call to its work.
#[rustfmt::skip]
const CASES: &[(&str, &[Sum], usize)] = &[
    ("att-rocpd-gfx942-bmm/plain.tar.gz", &[("kernel", [301, 2594734]), ("api", [624, 0]), ("void batched", [150, 1669723])], 301),
    ("att-rocpd-gfx942-bmm/transposed.tar.gz", &[("kernel", [301, 2547064]), ("api", [624, 0]), ("void batched", [150, 1635330])], 301),
    ("v3-csv-quant", &[("kernel", [49, 807766]), ("quant_kernel_0", [23, 406564])], 0),
    ("v3-csv-old-header", &[("kernel", [70, 100263874])], 0),
    ("v3-csv-llama-decode", &[("kernel", [144, 1857381]), ("api", [920, 4449331])], 27),
    ("v3-csv-doc-samples", &[("range", [5, 4962639]), ("copy", [4, 329162])], 0),
    ("v3-json-training", &[("kernel", [43915, 4441741378])], 0),
    ("v1-matmul/trace.tar.gz", &[("hsa_", [1723, 0]), ("hip", [220, 0]), ("copy", [44, 0]), ("matmul_kernel", [11, 331629655])], 11),
    ("v1-csv-laplacian/before", &[("kernel", [1004, 0]), ("laplacian_kernel", [1001, 2646378558])], 0),
    ("v1-csv-laplacian/after", &[("kernel", [1004, 0]), ("laplacian_kernel", [1001, 1931825543])], 0),
    ("rpd-matmul", &[("api", [125, 0]), ("kernel,copy", [85, 183918056])], 85),
];

/// Returns every run.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) -> Vec<PathBuf> {
    let run_of = |name: &str| workshop.corpus(&format!("rocm/public/{name}"));
    for &(name, sums, launches) in CASES {
        checks.add(format!("rocm {name} sums"), move || check(workshop, &run_of(name), sums, launches));
    }
    checks.add("rocm queues and counters".into(), move || {
        let [training, decode] = ["v3-json-training", "v3-csv-llama-decode"]
            .map(|name| workshop.ask("info", &[run_of(name)], &[]));
        let found = [training?["rows"][0].number("tracks"), decode?["rows"][0].number("counter_samples")];
        ensure!(found == [5, 34], "{found:?}");
        Ok(found.len())
    });
    CASES.iter().map(|case| run_of(case.0)).collect()
}

fn check(workshop: &Workshop, run: &Path, sums: &[Sum], launches: usize) -> Result<usize> {
    let summary = workshop.ask("summarize", &[run], &[])?;
    let rows = summary["rows"].items();
    for &(what, expected) in sums {
        let is_meant = |row: &&Value| {
            what.split(',').any(|kind| row["kind"] == kind) || row.text("name").starts_with(what)
        };
        let ours = ["count", "inclusive_ns"]
            .map(|key| rows.iter().filter(is_meant).map(|row| row.number(key)).sum::<i64>());
        ensure!(
            ours[0] == expected[0] && [0, ours[1]].contains(&expected[1]),
            "{what} is {ours:?}, expected {expected:?}"
        );
    }
    let export: Value = serde_json::from_slice(&output_of(workshop.spanwise("trace").arg(run))?)?;
    let linked = export["traceEvents"]
        .items()
        .iter()
        .filter(|event| event["ph"] == "s" && event["cat"] == "launch")
        .count();
    ensure!(linked == launches, "{linked} launches are linked");

    let unpacked = run.is_file().then(|| workshop.unpacked(run)).transpose()?;
    let files = files_below(unpacked.as_ref().map_or(run, |folder| folder.path()))?;
    let statistics = files
        .iter()
        .filter(|path| file_name(path).ends_with("stats.csv") && !file_name(path).contains("domain"));
    statistics.map(|path| same_as_statistics(rows, path)).chain([Ok(sums.len())]).sum()
}

fn same_as_statistics(rows: &[Value], statistics: &Path) -> Result<usize> {
    let records = csv::Reader::from_path(statistics)?.into_records().collect::<Result<Vec<_>, _>>()?;
    let number = |cell: Option<&str>| {
        cell.and_then(|cell| cell.parse::<f64>().ok()).map_or(0, |number| number.round() as i64)
    };
    let theirs: Totals<5> =
        records.iter().map(|row| (&row[0], [1, 2, 5, 6, 7].map(|column| number(row.get(column))))).collect();
    // Only rocprofv3 gives the spread.
    let width = if records[0].len() > 5 { 5 } else { 2 };
    let keys = ["count", "inclusive_ns", "min_ns", "max_ns", "stddev_ns"];
    let listed = rows.iter().filter(|row| theirs.0.contains_key(row.text("name")));
    let ours: Totals<5> = listed
        .map(|row| {
            (row.text("name"), std::array::from_fn(|at| if at < width { row.number(keys[at]) } else { 0 }))
        })
        .collect();
    same_rows(&ours.0, &theirs.0)
}
