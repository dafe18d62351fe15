//! Operators, collectives and memory against TraceLens's reports, and against the raw events.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use super::expected::{self, between};
use crate::workshop::{Fields, Workshop, contents};

const CASES: [&str; 5] = ["inductor", "qwen_h100", "qwen_mi300", "resnet_ddp_mi300", "timesformer_h100"];

/// `runs` are all that the corpus has.
pub(super) fn add_checks<'a>(workshop: &'a Workshop, runs: &[PathBuf], checks: &mut Checks<'a>) {
    for case in CASES {
        checks.add(format!("operators time {case}"), move || times(workshop, case));
        checks.add(format!("operators flops {case}"), move || flops(workshop, case));
    }
    checks.add("operators collectives".into(), || collectives(workshop, "resnet_ddp_mi300"));
    for run in runs.iter().cloned() {
        checks.add(format!("operators add up {}", workshop.title(&run)), move || add_up(workshop, run));
    }
    let cases = vec![
        ("qwen_h100", "summarize --by memory", vec![("rows/GPU 0/peak_bytes", json!(2_088_508_416u64))]),
        ("qwen_h100", "summarize --by counter", vec![("rows/#", json!(3))]),
        (
            "qwen_h100",
            "summarize --by op",
            vec![
                ("rows/aten::mm/count", json!(48)),
                ("rows/aten::mm/flops_per_second", between(610e12, 612e12)),
            ],
        ),
        // Its device has no name.
        ("vllm_prefill", "summarize --by op", vec![("rows/aten::mm/peak_share", json!(null))]),
    ];
    expected::add_checks(workshop, "operators", "workloads/public", cases, checks);
}

type Row = BTreeMap<String, String>;

/// It is empty if the case has no such table.
fn table(workshop: &Workshop, case: &str, name: &str) -> Result<Vec<Row>> {
    let path = workshop.corpus(&format!("workloads/answers/{case}/{name}.csv.gz"));
    let text = if path.exists() { contents(&path)? } else { Vec::new() };
    Ok(csv::Reader::from_reader(&text[..]).deserialize().collect::<Result<_, _>>()?)
}

fn number(row: &Row, column: &str) -> Result<f64> {
    Ok(row.get(column).with_context(|| format!("no column {column}"))?.parse()?)
}

fn view(workshop: &Workshop, case: &str, by: &str) -> Result<Value> {
    workshop.ask("summarize", &[workshop.corpus(&format!("workloads/public/{case}"))], &["--by", by])
}

fn times(workshop: &Workshop, case: &str) -> Result<usize> {
    let run = workshop.corpus(&format!("workloads/public/{case}"));
    let ours = view(workshop, case, "op")?;
    let kernels = workshop.ask("summarize", &[run], &["--by", "op", "--kind", "kernel"])?;
    let mut theirs = BTreeMap::<String, f64>::new();
    for row in table(workshop, case, "ops_summary")? {
        *theirs.entry(row["name"].clone()).or_default() += number(&row, "total_direct_kernel_time_sum")?;
    }
    let mut wrong = Vec::new();
    for (name, &micros) in &theirs {
        let [own, of_kernels] = [&ours, &kernels].map(|view| {
            let rows = view["rows"].items().iter().filter(|row| row["name"] == *name);
            rows.map(|row| row.number("gpu_ns")).sum::<i64>() as f64 / 1e3
        });
        // It leaves out the memsets that AMD's convolutions launch.
        let own = if name.contains("convolution") && case.contains("mi300") { of_kernels } else { own };
        if (own - micros).abs() > micros / 1000.0 {
            wrong.push(format!("{name}: ours {own} us, theirs {micros}"));
        }
    }
    ensure!(wrong.is_empty(), "{wrong:#?}");
    Ok(theirs.len())
}

/// TraceLens lists the outer operators of attention and convolution, so rows are matched by the sizes of their first two
/// inputs, in any order.
fn flops(workshop: &Workshop, case: &str) -> Result<usize> {
    let ours = view(workshop, case, "op")?;
    let sizes = |shapes: &Value| {
        Vec::from_iter(shapes.items().iter().take(3).filter(|shape| shape.items().len() > 1).map(|shape| {
            let mut sizes = Vec::from_iter(shape.items().iter().map(Value::as_i64));
            sizes.sort_unstable();
            sizes
        }))
    };
    let mut count = 0;
    let mut wrong = Vec::new();
    for (name, class) in [
        ("GEMM", "gemm"),
        ("SDPA_fwd", "attention"),
        ("CONV_fwd", "convolution"),
        ("CONV_bwd", "convolution"),
    ] {
        for row in table(workshop, case, name)? {
            let wanted = sizes(&serde_json::from_str(&row["Input Dims_first"])?);
            let theirs = number(&row, "GFLOPS_first")? * 1e9;
            // It counts the gradient of the input even where the mask says that none was wanted.
            let theirs =
                if row["Concrete Inputs_first"].contains("[False, True") { theirs / 2.0 } else { theirs };
            let alike = ours["rows"]
                .items()
                .iter()
                .filter(|own| own["class"] == class && sizes(&own["shapes"]) == wanted);
            let each =
                Vec::from_iter(alike.filter_map(|own| Some(own["flops"].as_f64()? / own["count"].as_f64()?)));
            if !each.iter().any(|own| (own - theirs).abs() <= theirs / 100.0) {
                wrong.push(format!(
                    "{} {}: ours {each:?}, theirs {theirs}",
                    row["name"], row["Input Dims_first"]
                ));
            }
            count += 1;
        }
    }
    ensure!(wrong.is_empty() && count > 0, "{wrong:#?}");
    Ok(count)
}

fn collectives(workshop: &Workshop, case: &str) -> Result<usize> {
    let ours = view(workshop, case, "collective")?;
    let theirs = table(workshop, case, "coll_analysis")?;
    for row in &theirs {
        let size = (number(row, "Out msg size (MB)_first")? * f64::from(1 << 20)).round() as i64;
        let is_it = |own: &&Value| own["name"] == row["Collective name"] && own["size_bytes"] == size;
        let own = ours["rows"].items().iter().find(is_it).with_context(|| format!("no row for {row:?}"))?;
        let time = number(row, "dur_sum")? * 1e3;
        let is_right = own["count"].as_f64() == Some(number(row, "operation_count")?)
            && (own.number("time_ns") as f64 - time).abs() < time / 1000.0;
        ensure!(is_right, "{own} against {row:?}");
    }
    Ok(theirs.len())
}

/// Every view of GPU time has all of it, and the holders of a memory have its peak.
fn add_up(workshop: &Workshop, run: PathBuf) -> Result<usize> {
    let ask = |by: &str| workshop.ask("summarize", &[&run], &["--by", by]);
    let sum =
        |document: &Value, key: &str| document["rows"].items().iter().map(|row| row.number(key)).sum::<i64>();
    let kinds = ask("kind")?;
    let has_tasks = kinds["rows"].items().iter().any(|row| row["kind"] == "meta");
    let is_of_gpu =
        |row: &&Value| matches!((row.text("kind"), has_tasks), ("kernel" | "graph", _) | ("copy", false));
    let names = ask("name")?;
    // MTIA lists a stream's waits among its kernels.
    let work = names["rows"].items().iter().filter(is_of_gpu).filter(|row| row["is_waiting"] == false);
    let total: i64 = work.map(|row| row.number("inclusive_ns")).sum();
    for (by, key) in
        [("op", "gpu_ns"), ("class", "gpu_ns"), ("module", "gpu_exclusive_ns"), ("source", "gpu_ns")]
    {
        let view = ask(by)?;
        // A run without a device has the operations of its CPU there.
        let own = if view["is_on_host"] == true { 0 } else { sum(&view, key) };
        ensure!(own == total, "--by {by} has {own} ns of {total}");
    }
    for memory in ask("memory")?["rows"].items() {
        let held: i64 = memory["holders"].items().iter().map(|holder| holder.number("bytes")).sum();
        ensure!(held == memory.number("peak_bytes"), "{memory}");
    }
    for row in ask("collective")?["rows"].items() {
        let time = row.number("time_ns");
        ensure!(
            [row.number("wait_ns"), row.number("exposed_ns")].iter().all(|part| (0..=time).contains(part)),
            "{row}"
        );
    }
    Ok(6)
}
