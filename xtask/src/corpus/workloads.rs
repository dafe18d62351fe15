//! Traces of training and serving, against what their raw events say. Times here are milliseconds.

use serde_json::json;

use super::Checks;
use super::expected::{self, Case, between, millis};
use crate::workshop::Workshop;

fn devices() -> Vec<Case> {
    let busy = |input, time: f64, leeway| {
        (input, "summarize", vec![("process_count", json!(1)), ("devices/0/busy_ns", millis(time, leeway))])
    };
    vec![
        busy("qwen_h100", 45.65, 0.005),
        busy("qwen_mi300", 43.06, 0.005),
        busy("vllm_decode", 10.7, 0.05),
        busy("vllm_prefill", 156.0, 0.5),
        busy("vllm_moe_b200", 11.6, 0.05),
        busy("sglang_decode", 9.77, 0.005),
        busy("inductor", 12.55, 0.005),
        busy("gpu_only_mi210", 5.34, 0.005),
        ("inductor", "summarize", vec![("devices/0/window_ns", millis(12.94, 0.005))]),
        ("timesformer_h100", "summarize", vec![("devices/0/busy_share", between(0.405, 0.415))]),
        (
            "vllm_moe_b200",
            "summarize",
            vec![
                ("devices/0/communication_ns", millis(2.14, 0.005)),
                ("devices/0/window_ns", millis(87.4, 0.05)),
            ],
        ),
        (
            "mtia",
            "summarize --by kind",
            vec![
                ("process_count", json!(1)),
                ("rows/kernel/count", json!(1313)),
                ("rows/kernel/inclusive_ns", millis(812.1, 0.05)),
            ],
        ),
        ("dlrm_8_ranks", "summarize --by rank", vec![("rows/#", json!(8))]),
    ]
}

fn steps() -> Vec<Case> {
    let one = |input, place, value: &str| {
        (input, "summarize --by step", vec![("rows/#", json!(1)), (place, json!(value))])
    };
    vec![
        one("qwen_h100", "rows/0/bound", "device"),
        one("qwen_mi300", "rows/0/bound", "device"),
        one("owlv2_h100", "rows/0/bound", "input"),
        one("timesformer_h100", "rows/0/bound", "host"),
        one("sglang_decode", "rows/0/bound", "unknown"),
        one("sglang_decode", "rows/0/phase", "decode"),
        one("vllm_decode", "rows/0/phase", "decode"),
        one("vllm_prefill", "rows/0/phase", "mixed"),
        (
            "resnet_ddp_mi300",
            "summarize --by step",
            vec![
                ("rows/1/duration_ns", millis(16.0, 0.2)),
                ("rows/1/period_ns", millis(18.98, 0.005)),
                ("rows/2/period_ns", millis(18.55, 0.005)),
                ("rows/1/kernel_count", json!(746)),
                ("rows/2/kernel_count", json!(746)),
                ("rows/2/bound", json!("communication")),
            ],
        ),
        (
            "resnet_ddp_mi300",
            "summarize --by kind --within ProfilerStep*:1 --follow-launches",
            vec![("rows/kernel/count", json!(746))],
        ),
        (
            "resnet_ddp_mi300",
            "info --within ProfilerStep*:1",
            vec![("notes/launched-outside/severity", json!("notice"))],
        ),
    ]
}

fn paths() -> Vec<Case> {
    vec![
        (
            "owlv2_h100",
            "critical-path",
            vec![("rows/<built-in function zoom_shift>/gain_ns", millis(529.0, 1.0))],
        ),
        (
            "sglang_decode",
            "critical-path",
            vec![("reasons/unexplained", millis(463.0, 1.0)), ("reasons/launch", millis(0.0, 1.0))],
        ),
        (
            "resnet_loader",
            "critical-path",
            vec![
                (
                    "rows/enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__/total_ns",
                    millis(8205.0, 0.5),
                ),
                ("rows/0/kind", json!("range")),
            ],
        ),
    ]
}

/// The last 2.3 s of the one are bound by RCCL, and the other holds 3% of its dispatches.
fn of_rocprof() -> Vec<Case> {
    vec![
        (
            "v3-json-training",
            "critical-path --from 12.8s",
            vec![("reasons/communication", between(1.6e9, 2.4e9))],
        ),
        (
            "v3-csv-llama-decode",
            "summarize --by device",
            vec![
                ("rows/0/busy_share", json!(null)),
                ("rows/0/idle/host_late_ns", json!(0)),
                ("notes/lost-records/severity", json!("damage")),
                ("notes/mixed-runs/count", json!(1)),
            ],
        ),
    ]
}

pub(super) fn add_checks<'a>(workshop: &'a Workshop, checks: &mut Checks<'a>) {
    expected::add_checks(
        workshop,
        "workload",
        "workloads/public",
        [devices(), steps(), paths()].concat(),
        checks,
    );
    expected::add_checks(workshop, "workload", "rocm/public", of_rocprof(), checks);
}
