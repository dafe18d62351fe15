//! TensorFlow's recordings on a CPU. The expected figures follow from `record_tensorflow.py`, or are those of its own parser.

use serde_json::Value;

use crate::support::*;

fn ask(subcommand: &str, mode: &str) -> Value {
    Desk::new().json(&[subcommand, &fixture(&format!("tensorflow/{mode}.xplane.pb.gz"))])
}

fn share_of_run(explanation: &Value, key: &str) -> f64 {
    let [start, end] = ["start_ns", "end_ns"].map(|key| explanation[key].as_f64().unwrap());
    rows(explanation)[0][key].as_f64().unwrap() / (end - start)
}

#[test]
fn a_pipeline_that_reads_ahead_does_not_cap_the_gain_of_faster_input() {
    // Loading a batch takes 80 ms, and the rest of a step about 2 ms.
    for mode in ["starved", "inside"] {
        let explanation = ask("explain", mode);
        assert_eq!(explanation["bound"], "input");
        assert!(share_of_run(&explanation, "gain_ns") > 0.9, "{explanation}");
        assert!(explanation.to_string().contains("num_parallel_calls"));
    }
    // A function that takes its own input does so on another thread, and the path comes back from there.
    assert!(micros_on(&ask("critical-path", "inside"), "_MklBatchMatMulV2") > 0);
}

#[test]
fn the_wait_for_a_function_goes_to_its_operations_also_in_the_last_step() {
    // The ten products run one after another. The recording stopped before the last function's end was noted.
    let path = ask("critical-path", "graph");
    assert!((98_000..=104_363).contains(&micros_on(&path, "_MklMatMul")), "{}", path["rows"]);
    assert_eq!(row(&ask("summarize", "graph"), "KernelAndDeviceFunc::Run")["is_waiting"], true);
}

#[test]
fn the_same_call_is_the_work_of_an_eager_operation() {
    let explanation = ask("explain", "eager");
    assert_eq!(rows(&explanation)[0]["names"][0], "EagerLocalExecute: MatMul");
    assert!(share_of_run(&explanation, "gain_ns") > 0.7);
    assert_eq!(row(&ask("summarize", "eager"), "KernelAndDeviceFunc::Run")["is_waiting"], false);
}

#[test]
fn the_wait_for_a_compiled_function_goes_to_its_two_products() {
    let path = ask("critical-path", "compiled");
    let leaders = Vec::from_iter(rows(&path)[..2].iter().map(|row| row["name"].as_str().unwrap()));
    assert_eq!(leaders, ["ynn_fusion.1", "MatMul.2"]);
}
