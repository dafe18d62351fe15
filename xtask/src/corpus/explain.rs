//! `explain` against what is known of real runs: their bounds, and the causes that were planted in them.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Checks;
use super::expected::{self, Case, between, millis};
use crate::workshop::{Fields, Workshop, json_file, output_of};

fn bounds() -> Vec<Case> {
    let bound = |input, bound: &str| (input, "explain", vec![("bound", json!(bound))]);
    let led_by = |input, bound: &str, code: &str| {
        (input, "explain", vec![("bound", json!(bound)), ("rows/0/code", json!(code))])
    };
    vec![
        bound("workloads/public/qwen_h100", "device"),
        bound("workloads/public/qwen_mi300", "device"),
        bound("workloads/public/vllm_decode", "device"),
        bound("workloads/public/vllm_prefill", "device"),
        bound("workloads/public/gpu_only_mi210", "device"),
        bound("chrome/public/kineto/ns_epoch", "device"),
        bound("chrome/public/kineto/simple_add", "host"),
        led_by("workloads/public/owlv2_h100", "input", "input"),
        led_by("workloads/public/resnet_loader", "input", "input"),
        led_by("workloads/public/timesformer_h100", "host", "host-starves-gpu"),
        led_by("workloads/public/vllm_moe_b200", "host", "short-launches"),
        led_by("workloads/public/resnet_ddp_mi300", "communication", "exposed-communication"),
        led_by("workloads/public/sglang_decode", "unknown", "unknown"),
        led_by("legion/recorded/v1011-mix", "runtime", "runtime-overhead"),
        led_by("legion/recorded/v1004-mix", "unknown", "unknown"),
        led_by("rocm/public/v3-csv-llama-decode", "unknown", "unknown"),
        led_by("rocm/public/att-gfx942-gemm-small", "device", "barriers"),
        ("workloads/public/inductor", "explain", vec![("bound", json!("device")), ("rows/#", json!(0))]),
        ("workloads/public/dlrm_8_ranks", "explain", vec![("straggler", json!(null))]),
        ("workloads/public/owlv2_h100", "explain", vec![("rows/input/gain_ns", millis(619.0, 1.0))]),
        // Its tasks are empty.
        ("legion/recorded/v1010-large", "explain", vec![("rows/short-tasks/code", json!("short-tasks"))]),
        // The GPU is idle for 4.1 ms, and the host is on the path for 5.7, so no overlap can gain more.
        (
            "workloads/public/qwen_mi300",
            "explain",
            vec![("rows/synchronisation/gain_ns", between(2e6, 5.8e6))],
        ),
    ]
}

/// `runs` are all that the corpus has.
pub(super) fn add_checks<'a>(
    workshop: &'a Workshop,
    runs: &[PathBuf],
    checks: &mut Checks<'a>,
) -> Result<()> {
    expected::add_checks(workshop, "explain", ".", bounds(), checks);
    let answers = json_file(&workshop.corpus("reruns/answers.json"))?;
    for (case, answer) in answers.as_object().context("answers.json is no object")?.clone() {
        checks.add(format!("explain planted {case}"), move || planted(workshop, &case, &answer));
    }
    for run in runs {
        let run = run.clone();
        checks.add(format!("explain sound {}", workshop.title(&run)), move || is_sound(workshop, &run));
    }
    Ok(())
}

fn planted(workshop: &Workshop, case: &str, answer: &Value) -> Result<usize> {
    let run = workshop.corpus(&format!("reruns/{case}/before"));
    let leads = &answer["leads"];
    for flags in [&[][..], &["--within", answer.text("window")]] {
        let explanation = workshop.ask("explain", &[&run], flags)?;
        let first = &explanation["rows"][0];
        ensure!(first["names"][0] == leads["name"] && first["ranks"] == leads["ranks"], "{flags:?}: {first}");
        let straggler = if answer.number("ranks") > 1 { &leads["ranks"][0] } else { &Value::Null };
        ensure!(explanation["straggler"] == *straggler, "the straggler is {}", explanation["straggler"]);
    }
    Ok(2)
}

/// Shares add up, gains are possible and in order, and every command that is offered runs.
fn is_sound(workshop: &Workshop, run: &Path) -> Result<usize> {
    let explanation = workshop.ask("explain", &[run], &[])?;
    let shares: f64 =
        explanation["shares"].as_object().context("no shares")?.values().filter_map(Value::as_f64).sum();
    ensure!((shares - 1.0).abs() < 1e-9, "the shares add up to {shares}");
    let rows = explanation["rows"].items();
    let with_gains = || rows.iter().filter(|row| !row["gain_ns"].is_null());
    ensure!(with_gains().map(|row| -row.number("gain_ns")).is_sorted(), "the gains are not in order");
    for row in with_gains() {
        let [low, likely, high] = ["gain_low_ns", "gain_ns", "gain_high_ns"].map(|key| row.number(key));
        ensure!([0, low, likely, high, explanation.number("length_ns")].is_sorted(), "{row}");
    }
    for command in rows.iter().chain([&explanation]).map(|row| row.text("next")) {
        let script = format!(r#"spanwise() {{ "$0" "$@"; }}; {command}"#);
        let binary = workshop.spanwise("help").get_program().to_owned();
        output_of(
            Command::new("sh")
                .args(["-c", &script])
                .arg(binary)
                .env("SPANWISE_CACHE_DIR", workshop.scratch("cache")),
        )?;
    }
    Ok(rows.len() + 1)
}
