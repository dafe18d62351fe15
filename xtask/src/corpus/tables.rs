//! Every profile's tables, read by `query`, DuckDB and Polars. All three are asked the same SQL.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Checks, same_rows};
use crate::tables::parquet_readers;
use crate::workshop::{Fields, Workshop, output_of};

/// With the flags that open each.
const THREAD_TRACES: &[(&str, &[&str])] = &[
    ("att-gfx950-torch/trace", &["--dispatch", "2"]),
    ("att-gfx942-gemm-small/trace", &[]),
    ("att-gfx1200-gemm-derived/trace", &[]),
    ("att-gfx950-waves-missing/trace", &[]),
    ("att-gfx942-no-waves/trace", &[]),
    ("pc-sampling-ui/trace", &[]),
];

/// In each family, this many runs have every column of every table compared.
const RUNS_COMPARED_WHOLE: usize = 3;

struct Case {
    run: PathBuf,
    flags: &'static [&'static str],
}

struct Question {
    table: String,
    sql: String,
    /// The columns of the answer.
    columns: Vec<String>,
    /// Without rows from a summary, the peers must agree with `query`.
    expected: Option<Vec<Value>>,
}

pub(super) fn add_checks<'a>(
    workshop: &'a Workshop,
    profiles: &[PathBuf],
    checks: &mut Checks<'a>,
) -> Result<()> {
    // Checks run side by side, and must not install it twice.
    parquet_readers(workshop)?;
    let mut families = BTreeMap::<String, Vec<Case>>::new();
    for run in profiles {
        let family = workshop.title(run).split('/').take(2).collect::<Vec<_>>().join("/");
        families.entry(family).or_default().push(Case { run: run.clone(), flags: &[] });
    }
    let traces = THREAD_TRACES
        .iter()
        .map(|(name, flags)| Case { run: workshop.corpus(&format!("rocm/public/{name}.tar.gz")), flags });
    families.insert("rocm thread traces".into(), traces.collect());
    for (family, cases) in families {
        checks.add(format!("tables {family}"), move || check_family(workshop, &cases));
    }
    Ok(())
}

/// `totals` are the names of columns, each with its aggregate.
fn question(
    table: &str,
    keys: &[&str],
    totals: Vec<(String, String)>,
    expected: Option<Vec<Value>>,
) -> Question {
    let named: Vec<String> = totals.iter().map(|(name, total)| format!("{total} AS {name}")).collect();
    let sql =
        format!("SELECT {keys}, {} FROM {table} GROUP BY {keys}", named.join(", "), keys = keys.join(", "));
    let columns = keys.iter().map(|&key| key.into()).chain(totals.into_iter().map(|total| total.0)).collect();
    Question { table: table.into(), sql, columns, expected }
}

fn summary_questions(workshop: &Workshop, case: &Case) -> Result<Vec<Question>> {
    let summarize = |by: &str| workshop.ask("summarize", &[&case.run], &[case.flags, &["--by", by]].concat());
    let summary = summarize("name")?;
    let unit = if summary["duration_ns"].is_null() { "cycles" } else { "ns" };
    let times = [
        ("inclusive", "sum(duration"),
        ("exclusive", "sum(exclusive"),
        ("min", "min(duration"),
        ("max", "max(duration"),
    ];
    let times = times.map(|(name, total)| (format!("{name}_{unit}"), format!("{total}_{unit})")));
    let totals = [("count".into(), "count(*)".into())].into_iter().chain(times).collect();
    let mut questions =
        vec![question("spans", &["name", "domain", "kind"], totals, Some(summary["rows"].items().into()))];
    if unit == "cycles" {
        let costs = |hits: &str| {
            let cycles = ["latency_cycles", "stall_cycles", "idle_cycles"]
                .map(|name| (name.into(), format!("sum({name})")));
            [("hits".into(), hits.into())].into_iter().chain(cycles).collect()
        };
        let (keys, mut listing) =
            (["line", "instruction", "source"], summarize("instruction")?["rows"].items().to_vec());
        questions.push(question("code", &keys, costs("sum(hits)"), Some(listing.clone())));
        // A trace that has lost its waves still has their totals.
        if summarize("wave")?["rows"].items().iter().all(|wave| wave["is_missing"] == false) {
            listing.retain(|row| row.number("hits") > 0);
            questions.push(question("instructions", &keys, costs("count(*)"), Some(listing)));
        }
    }
    Ok(questions)
}

fn column_questions(workshop: &Workshop, case: &Case) -> Result<Vec<Question>> {
    let schema = workshop.ask("query", &[&case.run], &[case.flags, &["--schema"]].concat())?;
    let of_table = |columns: &[Value]| {
        let names = columns.iter().map(|column| column.text("column")).filter(|&name| name != "rank");
        let totals = names.flat_map(|name| {
            ["count", "min", "max"].map(|total| (format!("{total}_{name}"), format!("{total}({name})")))
        });
        question(columns[0].text("table"), &["rank"], totals.collect(), None)
    };
    Ok(schema["rows"].items().chunk_by(|a, b| a["table"] == b["table"]).map(of_table).collect())
}

fn check_family(workshop: &Workshop, cases: &[Case]) -> Result<usize> {
    let (folder, mut asked, mut for_peers) = (workshop.folder()?, Vec::new(), Vec::new());
    for (number, case) in cases.iter().enumerate() {
        let export = folder.path().join(number.to_string());
        output_of(
            workshop
                .spanwise("trace")
                .arg(&case.run)
                .args(case.flags)
                .args(["--format", "parquet", "-o"])
                .arg(&export),
        )?;
        let mut questions = summary_questions(workshop, case)?;
        if number % cases.len().div_ceil(RUNS_COMPARED_WHOLE) == 0 {
            questions.extend(column_questions(workshop, case)?);
        }
        for_peers
            .extend(questions.iter().map(|question| json!([export.join(&question.table), question.sql])));
        asked.extend(questions.into_iter().map(|question| (case, question)));
    }
    let list = folder.path().join("questions.json");
    std::fs::write(&list, json!(for_peers).to_string())?;
    let script = workshop.root.join("xtask/src/corpus/read_parquet.py");
    let answers: Vec<Value> =
        serde_json::from_slice(&output_of(parquet_readers(workshop)?.args([script, list]))?)?;
    ensure!(answers.len() == asked.len(), "the peers did not answer every question");
    asked
        .iter()
        .zip(answers)
        .map(|((case, question), answers)| compare(workshop, case, question, &answers))
        .sum()
}

fn compare(workshop: &Workshop, case: &Case, question: &Question, peers: &Value) -> Result<usize> {
    let ours = workshop.ask("query", &[Path::new(&question.sql), &case.run], case.flags)?;
    let counted = |rows: &[Value]| {
        let mut counts = BTreeMap::<String, usize>::new();
        for row in rows {
            *counts
                .entry(
                    Value::from_iter(question.columns.iter().map(|column| row[column].clone())).to_string(),
                )
                .or_default() += 1;
        }
        counts
    };
    let expected = counted(question.expected.as_deref().unwrap_or(ours["rows"].items()));
    for (reader, rows) in
        [("query", &ours["rows"]), ("DuckDB", &peers["DuckDB"]), ("Polars", &peers["Polars"])]
    {
        same_rows(&counted(rows.items()), &expected)
            .with_context(|| format!("{reader} on {} of {}", question.table, workshop.title(&case.run)))?;
    }
    Ok(expected.len())
}
