//! Records that are lost, or cannot be true. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

/// Far from zero, as real clocks are.
const EPOCH: i64 = 5_000_000_000;

/// Ten steps, each of 300 on the host and then 600 on a GPU whose clock is off by `skew`.
fn steps(skew: i64, has_kernel: impl Fn(i64) -> bool) -> Vec<Value> {
    let step = |number: i64| {
        let start = EPOCH + number * 1000;
        let host = [
            torch("user_annotation", &format!("ProfilerStep#{number}"), start, 1000),
            torch("cpu_op", "prepare", start, 300),
            cuda_call("cudaLaunchKernel", start + 300, 5, 2 * number + 1),
            cuda_call("cudaDeviceSynchronize", start + 310, 605, 2 * number + 2),
        ];
        host.into_iter()
            .chain(has_kernel(number).then(|| kernel("gemm", 7, start + 310 + skew, 600, 2 * number + 1)))
    };
    (0..10).flat_map(step).collect()
}

#[test]
fn a_skewed_gpu_clock_is_corrected_and_the_path_holds() {
    for skew in [-11, -40, -450, -7000, -3_000_000, 0, 40, 450, 7000, 3_000_000] {
        let path = path_of(steps(skew, |_| true), &[]);
        assert_eq!(
            [micros_on(&path, "gemm"), micros_on(&path, "prepare")],
            [6000, if skew == -11 { 2990 } else { 3000 }],
            "{skew}"
        );
        assert_eq!(notes(&path), Vec::from_iter((skew.abs() > 11).then_some(("clock-skew", 1))), "{skew}");
        assert_eq!([&path["start_ns"], &path["end_ns"]], [0, 9_915_000], "{skew}");
    }
}

/// The steps, with a GPU whose clock is off by `skew_of` each step's number.
fn steps_with_changing_skew(skew_of: impl Fn(i64) -> i64) -> Vec<Value> {
    let kernels = (0..10)
        .map(|number| kernel("gemm", 7, EPOCH + number * 1000 + 310 + skew_of(number), 600, 2 * number + 1));
    steps(0, |_| false).into_iter().chain(kernels).collect()
}

#[test]
fn a_drifting_clock_is_corrected() {
    for per_step in [-8, 8] {
        let path = path_of(steps_with_changing_skew(|number| per_step * number), &["--what-if", "gemm=0.5"]);
        assert_eq!(notes(&path), [("clock-skew", 1)]);
        assert!(
            (path["predicted_ns"].as_i64().unwrap() - 6_915_000).abs() < 50_000,
            "{}",
            path["predicted_ns"]
        );
    }
}

#[test]
fn with_a_clock_that_nothing_mends_gains_are_withheld() {
    let path = path_of(steps_with_changing_skew(|number| if number % 4 < 2 { -150 } else { 150 }), &[]);
    assert!(
        notes(&path).contains(&("impossible-record", 1))
            && rows(&path).iter().all(|row| row["gain_ns"].is_null())
    );
}

#[test]
fn a_last_kernel_that_outlasts_the_wait_for_it_is_cut() {
    let mut events = steps(0, |number| number != 9);
    events.push(kernel("gemm", 7, EPOCH + 9310, 5_000_000, 19));
    let path = path_of(events, &[]);
    assert_eq!((&path["end_ns"], notes(&path)), (&json!(9_915_000), vec![("impossible-record", 1)]));
}

#[test]
fn many_kernels_without_times_are_as_good_as_lost() {
    let untimed = (0..3).map(|number| kernel("gemm", 7, 0, 0, 2 * number + 1));
    let summary = Desk::new()
        .trace("t.json", steps(0, |number| number > 2).into_iter().chain(untimed))
        .json(&["summarize", "t.json"]);
    assert_eq!(summary["devices"][0]["busy_share"], Value::Null);
}

#[test]
fn conclusions_that_rest_on_lost_kernels_are_withheld() {
    let desk = Desk::new();
    desk.trace("full.json", steps(0, |_| true)).trace("lost.json", steps(0, |number| number < 4));
    let devices = desk.json(&["summarize", "lost.json", "--by", "device"]);
    assert_eq!(notes(&devices), [("lost-records", 6)]);
    assert_eq!(
        [&rows(&devices)[0]["busy_share"], &rows(&devices)[0]["idle"]["host_late_ns"]],
        [&Value::Null, &json!(0)]
    );
    let steps = desk.json(&["summarize", "lost.json", "--by", "step"]);
    assert!(rows(&steps).iter().all(|step| step["bound"] == "unknown" && step["gpu_busy_ns"].is_null()));
    let path = desk.json(&["critical-path", "lost.json", "--what-if", "prepare=0"]);
    assert!(
        rows(&path).iter().all(|row| row["gain_ns"].is_null()) && path["predicted_high_ns"] == path["end_ns"]
    );
    assert_eq!(
        (micros_on(&path, "cudaDeviceSynchronize"), micros_on(&path, "(unexplained)") / 10),
        (4 * 5, 362)
    );
    assert_eq!(
        desk.run(&["diff", "full.json", "lost.json", "--format", "json"]).json()["verdict"],
        "not-comparable"
    );
}

#[test]
fn launches_into_a_graph_and_after_the_last_wait_are_not_lost() {
    let mut events = steps(0, |_| true);
    let calls = ["cudaStreamBeginCapture", "cudaLaunchKernel", "cudaLaunchKernel", "cudaStreamEndCapture"];
    events.extend(
        calls.iter().zip(0..).map(|(name, place)| cuda_call(name, EPOCH + 920 + 10 * place, 5, 100 + place)),
    );
    events
        .extend((0..3).map(|place| cuda_call("cudaLaunchKernel", EPOCH + 9920 + 10 * place, 5, 200 + place)));
    assert_eq!(notes(&path_of(events, &[])), []);
}

#[test]
fn a_kernel_without_a_time_does_not_stretch_the_run() {
    let mut events = steps(0, |number| number != 3);
    events.push(kernel("gemm", 7, 0, 0, 7));
    let summary = Desk::new().trace("t.json", events).json(&["summarize", "t.json"]);
    assert_eq!(
        (&summary["duration_ns"], notes(&summary)),
        (&json!(10_000_000), vec![("impossible-record", 1)])
    );
    assert_eq!(row(&summary, "gemm")["count"], 9);
}

#[test]
fn a_kernel_that_outlasts_a_wait_for_later_work_is_cut() {
    let mut events = steps(0, |number| number != 3);
    events.push(kernel("endless", 7, EPOCH + 3310, 1_500_000, 7));
    let path = path_of(events, &[]);
    assert!(notes(&path).contains(&("impossible-record", 1)));
    assert_eq!((&path["end_ns"], &rows(&path)[0]["name"]), (&json!(9_915_000), &json!("gemm")));
    assert!(notes(&path).iter().all(|&(code, _)| code != "clock-skew"));
}

#[test]
fn a_second_kernel_with_a_launch_s_id_is_not_taken_for_its_work() {
    let mut events = steps(0, |number| number != 3);
    events.push(kernel("stray", 7, EPOCH + 3310, 600, 1));
    let summary = Desk::new().trace("t.json", events).json(&["summarize", "t.json"]);
    assert_eq!(notes(&summary), [("impossible-record", 1)]);
    assert_eq!(row(&summary, "cudaLaunchKernel")["gpu_ns"], 9 * 600_000);
}

#[test]
fn a_frame_with_bare_quotes_in_its_name_is_kept() {
    let trace = r#"{"traceEvents": [
{"ph": "X", "cat": "python_function", "name": "{"lr": "low"}(3): go", "pid": 1, "tid": 1, "ts": 10, "dur": 60},
{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 1, "tid": 1, "ts": 20, "dur": 30}]}"#;
    let times = Desk::new().write("t.json", trace).times(&["t.json"]);
    assert_eq!(times, micros([("aten::mm", 1, 30, 30), (r#"{"lr": "low"}(3): go"#, 1, 60, 30)]));
}

#[test]
fn the_profiler_s_flush_at_exit_is_no_part_of_the_run() {
    let desk = Desk::new();
    desk.trace("t.json", [torch("cpu_op", "work", 0, 1000), torch("overhead", "Buffer Flush", 1000, 9000)]);
    assert_eq!(
        ["summarize", "info"].map(|command| desk.json(&[command, "t.json"])["duration_ns"].take()),
        [1_000_000; 2]
    );
    assert_eq!(desk.json(&["summarize", "t.json", "--by", "track"])["window_ns"], 1_000_000);
    assert_eq!(desk.json(&["diff", "t.json", "t.json"])["runs"][0]["duration_ns"], 1_000_000);
}

#[test]
fn work_that_is_still_queued_when_the_recording_stops_is_not_lost() {
    let launches = (0..50).map(|number| cuda_call("cudaLaunchKernel", 10 * number, 5, 1 + number));
    let kernels = (0..10).map(|number| kernel("gemm", 7, 10 + 100 * number, 100, 1 + number));
    let side_stream = [
        cuda_call("cudaLaunchKernel", 600, 5, 60),
        kernel("fetch", 8, 610, 50, 60),
        cuda_call("cudaStreamSynchronize", 610, 55, 61),
    ];
    assert_eq!(
        notes(
            &Desk::new()
                .trace("t.json", launches.chain(kernels).chain(side_stream))
                .json(&["info", "t.json"])
        ),
        []
    );
}

#[test]
fn one_record_that_is_too_early_moves_no_clock() {
    let mut events = steps(0, |number| number != 0);
    events.retain(|event| event["name"] != "cudaDeviceSynchronize");
    events.push(kernel("gemm", 7, EPOCH - 5000, 600, 1));
    assert_eq!(notes(&path_of(events, &[])), [("impossible-record", 1), ("incomplete-path", 1)]);
}
