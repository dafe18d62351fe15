//! Small inputs whose right answers are known by construction: who is who, who waited for whom, and what is damaged.
//! They lie beside the
//! corpus. Times here are microseconds.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use super::expected::{self, Case, ask, between, micros, millis};
use crate::workshop::{Fields, Workshop};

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

fn device() -> Vec<Case> {
    let on_path = |input, place, time| (input, "critical-path", vec![(place, micros(time))]);
    let gemm = "rows/gemm/on_path_ns";
    vec![
        (
            "idle_thread.json",
            "critical-path",
            vec![(gemm, micros(1000)), ("rows/preprocess.py(1): resize/gain_ns", micros(1000))],
        ),
        ("idle_thread.json", "summarize", vec![("rows/0/is_waiting", json!(false))]),
        (
            "idle_worker.json",
            "critical-path",
            vec![("rows/#", json!(1)), ("rows/0/name", json!("task:execute"))],
        ),
        (
            "stream_sync.json",
            "critical-path",
            vec![("rows/awaited/on_path_ns", micros(9980)), ("notes/#", json!(0))],
        ),
        on_path("pageable_copy.json", gemm, 9980),
        on_path("dependent_launch.json", "rows/producer/on_path_ns", 9980),
        on_path("dependent_launch.json", "rows/consumer/on_path_ns", 100),
        (
            "two_gpus.json",
            "critical-path --what-if on_gpu0=0.5",
            vec![("predicted_ns", micros(15_005 - 4955))],
        ),
        on_path("free_host.json", gemm, 9980),
        on_path("xpu_wait.json", "rows/gemm_kernel/on_path_ns", 500),
        ("host_function.sqlite", "critical-path", vec![("rows/decode/on_path_ns", millis(20.0, 0.05))]),
        on_path("hsa_copy", "rows/MEMORY_COPY_HOST_TO_DEVICE/on_path_ns", 9980),
        ("roctx_start_stop", "summarize", vec![("notes/start-stop-ranges/count", json!(1))]),
        on_path("unlaunched_sync.json", gemm, 1090),
        on_path("unlaunched_nccl.json", "reasons/communication", 1000),
        (
            "unrecorded_work.json",
            "critical-path",
            vec![
                ("reasons/unexplained", millis(5.0, 0.01)),
                ("reasons/launch", json!(0)),
                ("notes/unrecorded-work/count", json!(1)),
            ],
        ),
        (
            "launch_overhang.json",
            "summarize",
            vec![("rows/aten::mm/gpu_ns", micros(500)), ("rows/aten::add/gpu_ns", micros(100))],
        ),
    ]
}

fn damage() -> Vec<Case> {
    let impossible = || ("notes/impossible-record/count", json!(1));
    vec![
        ("kernel_before_launch.json", "critical-path", vec![("rows/prep/on_path_ns", micros(500))]),
        ("zero_timestamp.json", "summarize", vec![("duration_ns", micros(125)), impossible()]),
        (
            "overlong_kernel.json",
            "critical-path",
            vec![("end_ns", micros(525)), ("rows/0/name", json!("gemm")), impossible()],
        ),
        ("lost_kernels/lost.json", "summarize", vec![("notes/lost-records/count", json!(6))]),
        ("reused_correlation.json", "summarize", vec![("rows/opA/gpu_ns", micros(100)), impossible()]),
        (
            "unread_tables.sqlite",
            "summarize",
            vec![
                ("rows/cublasSgemm/inclusive_ns", micros(9000)),
                ("rows/OpenMP Parallel/inclusive_ns", micros(9000)),
            ],
        ),
        (
            "bare_quotes.json",
            "summarize",
            vec![(r#"rows/{"lr": "low", "mode": "fast"}(3): go/exclusive_ns"#, micros(30))],
        ),
    ]
}

fn steps() -> Vec<Case> {
    vec![
        (
            "gpu_behind.json",
            "summarize --by step",
            vec![
                ("rows/0/period_ns", between(1e6, 1.02e6)),
                ("rows/3/period_ns", micros(1000)),
                ("rows/3/is_outlier", json!(false)),
                ("rows/4/is_outlier", json!(true)),
            ],
        ),
        (
            "gpu_behind.json",
            "summarize --within ProfilerStep*:1 --follow-launches --kind kernel",
            vec![("rows/#", json!(1)), ("rows/k_of_step1/inclusive_ns", micros(1000))],
        ),
        (
            "serving_step.json",
            "summarize --by step",
            vec![("rows/#", json!(1)), ("rows/0/phase", json!("decode"))],
        ),
    ]
}

pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) {
    let folders = [
        ("identity", identity()),
        ("links", links()),
        ("device", device()),
        ("damage", damage()),
        ("steps", steps()),
    ];
    for (folder, cases) in folders {
        expected::add_checks(
            workshop,
            &format!("case {folder}"),
            &format!("../cases/{folder}"),
            cases,
            checks,
        );
    }
    checks.add("case damage/lost_kernels: diff".into(), || {
        let [full, lost] = ["full", "lost"]
            .map(|name| workshop.corpus(&format!("../cases/damage/lost_kernels/{name}.json")));
        let output = workshop.spanwise("diff").args([full, lost]).arg("--format=json").output()?;
        let diff: Value = serde_json::from_slice(&output.stdout)?;
        ensure!(diff["verdict"] == "not-comparable", "the verdict is {}", diff["verdict"]);
        Ok(1)
    });
    checks.add("case diff/exit_flush".into(), || {
        let side = |name: &str| {
            let runs = (0..3).map(move |run| format!("../cases/diff/exit_flush/{name}{run}.sqlite.gz"));
            [format!("--{name}").into()]
                .into_iter()
                .chain(runs.map(|run| workshop.corpus(&run)))
                .collect::<Vec<_>>()
        };
        let diff = workshop.ask("diff", &[side("base"), side("head")].concat(), &["--fail-above", "5%"])?;
        let length = diff["runs"][1].number("duration_ns");
        ensure!(
            diff["verdict"] == "unchanged" && (length - 100_000_000).abs() < 1_000_000,
            "{}, {length} ns",
            diff["verdict"]
        );
        Ok(1)
    });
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
