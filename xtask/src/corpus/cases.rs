//! Small inputs whose right answers are known by construction: who is who, and who waited for whom. They lie beside the
//! corpus. Times here are microseconds.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use crate::workshop::{Fields, Workshop};

/// An input, a question, and the values at some places in its answer. In a place, `rows/NAME` is the row of that name,
/// `notes/CODE` that note, and `#` the length of a list.
type Case = (&'static str, &'static str, Vec<(&'static str, Value)>);

fn micros(time: i64) -> Value {
    json!(time * 1000)
}

fn identity() -> Vec<Case> {
    let one_rank = || vec![("rows/#", json!(1))];
    let straggler = |rank: Value| vec![("rows/#", json!(2)), ("straggler/rank", rank)];
    let gemm_on_path = |time| vec![("rows/gemm/on_path_ns", micros(time))];
    let mut cases = vec![
        ("missing_ranks", "info", vec![("notes/missing-rank/count", json!(2))]),
        ("front_end", "summarize --by rank", straggler(json!(1))),
        ("front_end", "critical-path", vec![("rows/0/name", json!("gemm"))]),
        ("two_cycles", "summarize --by rank", straggler(json!(1))),
        ("two_cycles", "critical-path", vec![("rows/0/name", json!("gemm"))]),
        ("cuda_event.json", "critical-path", gemm_on_path(9980)),
        ("xpu_sync.json", "critical-path", gemm_on_path(9980)),
        ("cupti_ranges.json", "info", vec![("spans_by_kind/overlay", json!(2))]),
        ("agent_index", "summarize --by device", vec![("rows/#", json!(4)), ("rows/3/name", json!("GPU 3"))]),
        (
            "paddle.json",
            "summarize",
            vec![
                ("rows/matmul/count", json!(3)),
                ("rows/matmul/inclusive_ns", micros(330)),
                ("steps/count", json!(3)),
            ],
        ),
    ];
    for input in ["plain.json", "pid0_thread.json"] {
        let path = vec![
            ("rows/gemm/on_path_ns", micros(1000)),
            ("rows/preprocess.py(1): resize/gain_ns", micros(1000)),
        ];
        cases.push((input, "critical-path", path));
    }
    for input in ["merged/apart", "merged/both", "merged/joined.json", "merged/text_pids.json"] {
        cases.push((input, "summarize --by rank", straggler(json!(1))));
        cases.push((input, "summarize", vec![("rows/gemm/inclusive_ns", micros(3300))]));
        let one_gpu_each = vec![("rows/#", json!(2)), ("rows/0/rank", json!(0)), ("rows/1/rank", json!(1))];
        cases.push((input, "summarize --by device", one_gpu_each));
    }
    for (input, busy) in
        [("xla.json", 100), ("tensorflow1.json", 100), ("ascend.json", 20), ("mtia.json", 500)]
    {
        let device = vec![("rows/#", json!(1)), ("rows/0/rank", json!(0)), ("rows/0/busy_ns", micros(busy))];
        cases.push((input, "summarize --by device", device));
        cases.push((input, "summarize --by rank", one_rank()));
    }
    for input in ["pid0_thread.json", "cuda_event.json", "xpu_sync.json", "cupti_ranges.json", "paddle.json"]
    {
        cases.push((input, "summarize --by rank", one_rank()));
    }
    cases
}

fn links() -> Vec<Case> {
    let no_offsets = || ("clock_offsets/#", json!(0));
    vec![
        ("nccl_pipeline/before", "critical-path", vec![no_offsets(), ("rows/0/name", json!("stage2_gemm"))]),
        ("nccl_groups", "critical-path", vec![no_offsets()]),
        ("mpi_requests", "critical-path", vec![no_offsets()]),
        ("custom_all_reduce", "summarize --by rank", vec![("straggler/rank", json!(1))]),
        (
            "custom_all_reduce",
            "summarize --by device",
            vec![("rows/0/communication_ns", micros(1767)), ("rows/1/communication_ns", micros(267))],
        ),
        (
            "other_libraries.json",
            "summarize --by device",
            vec![("rows/0/communication_ns", micros(400)), ("rows/0/compute_ns", micros(100))],
        ),
    ]
}

pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) {
    for (folder, cases) in [("identity", identity()), ("links", links())] {
        for (input, question, expected) in cases {
            checks.add(format!("case {folder}/{input}: {question}"), move || {
                let answer = ask(workshop, &format!("../cases/{folder}/{input}"), question)?;
                for (place, value) in &expected {
                    let found = place.split('/').fold(answer.clone(), step_into);
                    ensure!(found == *value, "{place} is {found}, not {value}");
                }
                Ok(expected.len())
            });
        }
    }
    for (input, what_if, expected) in
        [("nccl_pipeline/before", "stage2_gemm=0.3333", 800), ("mpi_requests", "slow=0.2", 200_000)]
    {
        checks.add(format!("case links/{input}: {what_if}"), move || {
            let path = ask(
                workshop,
                &format!("../cases/links/{input}"),
                &format!("critical-path --what-if {what_if}"),
            )?;
            let gain = (path.number("end_ns") - path.number("start_ns") - path.number("predicted_ns")) / 1000;
            ensure!((gain - expected).abs() <= expected / 50, "it gains {gain}");
            Ok(1)
        });
    }
    checks.add("case dlrm_8_ranks".into(), || captures_that_begin_apart(workshop));
}

fn ask(workshop: &Workshop, input: &str, question: &str) -> Result<Value> {
    let words = Vec::from_iter(question.split(' '));
    workshop.ask(words[0], &[workshop.corpus(input)], &words[1..])
}

fn step_into(value: Value, step: &str) -> Value {
    match (&value, step.parse::<usize>()) {
        (Value::Array(items), _) if step == "#" => json!(items.len()),
        (Value::Array(_), Ok(index)) => value[index].clone(),
        (Value::Array(items), Err(_)) => items
            .iter()
            .find(|item| item["name"] == step || item["code"] == step)
            .cloned()
            .unwrap_or_default(),
        _ => value[step].clone(),
    }
}

/// Rank 7 spends least time in collectives only because its capture began last. Ranks 5 and 4 come last to the final three.
fn captures_that_begin_apart(workshop: &Workshop) -> Result<usize> {
    let input = "workloads/public/dlrm_8_ranks";
    let ranks = ask(workshop, input, "summarize --by rank")?;
    ensure!(ranks["rows"].items().len() == 8 && ranks["straggler"]["rank"] != 7, "{}", ranks["straggler"]);
    let sql = "SELECT DISTINCT from_ns, spans.rank FROM edges JOIN spans ON spans.id = from_id
        WHERE edges.kind = 'collective' ORDER BY from_ns DESC LIMIT 3";
    let last = workshop.ask("query", &[sql.into(), workshop.corpus(input).into_os_string()], &[])?;
    let mut latecomers = Vec::from_iter(last["rows"].items().iter().map(|row| row.number("rank")));
    latecomers.sort_unstable();
    latecomers.dedup();
    ensure!(latecomers == [4, 5], "ranks {latecomers:?} come last");
    Ok(2)
}
