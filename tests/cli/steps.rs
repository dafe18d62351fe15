//! Steps follow the device work that they launched. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

const BACKWARD: &str = "autograd::engine::evaluate_function: MmBackward0";

/// The host takes 100 a step. The GPU takes 400 for the forward pass, and `backward` for what another thread launches.
fn gpu_behind(backward: [i64; 5]) -> Vec<Value> {
    let mut events = Vec::new();
    let mut gpu_free = 20;
    for (number, time) in (0..).zip(backward) {
        let start = number * 100;
        let elsewhere = |event| with(event, json!({"tid": 2}));
        events.extend([
            torch("user_annotation", &format!("ProfilerStep#{number}"), start, 100),
            torch("cpu_op", "aten::mm", start + 5, 20),
            cuda_call("cudaLaunchKernel", start + 10, 5, 2 * number + 1),
            kernel(&format!("forward{number}"), 7, gpu_free, 400, 2 * number + 1),
            torch("user_annotation", "backward", start + 30, 60),
            elsewhere(torch("cpu_op", BACKWARD, start + 40, 40)),
            elsewhere(cuda_call("cudaLaunchKernel", start + 50, 5, 2 * number + 2)),
            kernel(&format!("backward{number}"), 7, gpu_free + 400, time, 2 * number + 2),
        ]);
        gpu_free += 400 + time;
    }
    events
}

fn steps_of(events: impl IntoIterator<Item = Value>) -> Vec<Value> {
    rows(&Desk::new().trace("t.json", events).json(&["summarize", "t.json", "--by", "step"])).to_vec()
}

#[test]
fn a_step_ends_with_its_device_work_and_outliers_go_by_that() {
    let steps = steps_of(gpu_behind([600, 600, 600, 600, 2600]));
    assert_eq!(column(&steps, "period_ns"), json!([1_020_000, 1_000_000, 1_000_000, 1_000_000, 3_000_000]));
    assert_eq!(column(&steps, "is_outlier"), json!([false, false, false, false, true]));
    let keys =
        ["duration_ns", "gpu_busy_ns", "compute_ns", "exposed_communication_ns", "kernel_count", "bound"];
    assert_eq!(json!(keys.map(|key| &steps[1][key])), json!([100_000, 1_000_000, 1_000_000, 0, 2, "device"]));
}

#[test]
fn the_backward_pass_belongs_to_its_step_and_to_the_range_that_waits_for_it() {
    let summary = Desk::new().trace("t.json", gpu_behind([600; 5])).json(&["summarize", "t.json"]);
    let times =
        ["ProfilerStep*", "backward", BACKWARD, "aten::mm"].map(|name| &row(&summary, name)["gpu_ns"]);
    assert_eq!(times, [5_000_000, 3_000_000, 3_000_000, 2_000_000]);
}

#[test]
fn following_launches_takes_what_a_step_launched_and_a_plain_window_says_that_it_does_not() {
    let desk = Desk::new();
    desk.trace("t.json", gpu_behind([600; 5]));
    let step = ["t.json", "--within", "ProfilerStep*:1", "--kind", "kernel"];
    let plain = desk.run(&[&["trace"], &step[..]].concat()).ok();
    assert!(
        plain.stderr.contains("--follow-launches") && plain.stdout.contains("forward0"),
        "{}",
        plain.stderr
    );

    let saved = desk.run(&[&["convert", "-o", "plain.spw"], &step[..]].concat()).ok();
    assert!(saved.stderr.contains("--follow-launches"), "{}", saved.stderr);

    let followed = [&step[..], &["--follow-launches"]].concat();
    assert_eq!(desk.times(&followed), micros([("backward1", 1, 600, 600), ("forward1", 1, 400, 400)]));
    assert_eq!(desk.run(&[&["trace"], &followed[..]].concat()).ok().stderr, "");
    let summary = desk.json(&[&["summarize"], &followed[..]].concat());
    assert_eq!(
        [&summary["steps"]["rows"][0]["period_ns"], &summary["devices"][0]["window_ns"]],
        [1_000_000; 2]
    );
    desk.run(&["convert", "t.json", "--within", "ProfilerStep*:1", "--follow-launches", "-o", "step.spw"])
        .ok();
    assert_eq!(row(&desk.json(&["summarize", "step.spw"]), "ProfilerStep*")["gpu_ns"], 1_000_000);
    desk.run(&["summarize", "t.json", "--follow-launches"]).fails(2, "--within");
}

#[test]
fn a_step_s_bound_is_the_largest_share_of_its_path() {
    let on_device = |name: &str, category: &str, start: i64| {
        vec![
            cuda_call("cudaLaunchKernel", start + 10, 5, start + 1),
            with(kernel(name, 7, start + 20, 900, start + 1), json!({"cat": category})),
            cuda_call("cudaDeviceSynchronize", start + 20, 905, start + 2),
        ]
    };
    let loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
    let events = [
        on_device("gemm", "kernel", 0),
        on_device("Memcpy HtoD", "gpu_memcpy", 1000),
        on_device("ncclDevKernel_AllReduce", "kernel", 2000),
        vec![torch("cpu_op", "aten::sort", 3010, 900)],
        vec![torch("user_annotation", loader, 4010, 900), torch("cpu_op", "aten::stack", 4020, 880)],
        vec![cuda_call("cudaDeviceSynchronize", 5010, 900, 5002), torch("cpu_op", "aten::add", 5990, 10)],
        (0..6)
            .map(|number| torch("user_annotation", &format!("ProfilerStep#{number}"), number * 1000, 1000))
            .collect(),
    ];
    let steps = steps_of(events.concat());
    assert_eq!(
        column(&steps, "bound"),
        json!(["device", "copy", "communication", "host", "input", "unknown"])
    );
    assert_eq!(column(&steps, "exposed_communication_ns"), json!([0, 0, 900_000, 0, 0, 0]));
}

#[test]
fn a_server_s_steps_have_phases_and_are_compared_within_them() {
    let decode = |number: i64| {
        torch(
            "user_annotation",
            &format!("execute_context_0(0)_generation_{number}({number})"),
            8000 + 1000 * number,
            1000,
        )
    };
    let prefill = torch("user_annotation", "execute_context_2(512)_generation_0(0)", 0, 9000);
    let desk = Desk::new();
    desk.trace("t.json", [prefill].into_iter().chain((1..5).map(decode)));
    let steps = desk.json(&["summarize", "t.json", "--by", "step"]);
    assert_eq!(column(rows(&steps), "phase"), json!(["prefill", "decode", "decode", "decode", "decode"]));
    assert_eq!(
        [column(rows(&steps), "batch_size"), column(rows(&steps), "tokens")],
        [json!([2, 1, 2, 3, 4]), json!([512, 1, 2, 3, 4])]
    );
    assert!(rows(&steps).iter().all(|step| step["is_outlier"] == false));
    assert_eq!(
        desk.times(&["t.json", "--within", "execute_*:3"])[0].0,
        "execute_context_0(0)_generation_3(3)"
    );
}

#[test]
fn a_helper_that_covers_little_of_the_run_is_no_step() {
    let helpers =
        (0..4).map(|number| torch("python_function", "pytree.py(1): tree_iter", 900 + 6 * number, 5));
    assert_eq!(steps_of(helpers.chain([torch("cpu_op", "work", 0, 10_000)])), [Value::Null; 0]);
}

#[test]
fn gpu_use_is_a_share_of_the_run_or_the_window() {
    let events = [
        torch("cpu_op", "decode", 0, 600),
        cuda_call("cudaLaunchKernel", 590, 5, 1),
        kernel("gemm", 7, 600, 400, 1),
    ];
    let desk = Desk::new();
    desk.trace("t.json", events);
    let share = |flags: &[&str]| {
        desk.json(&[&["summarize", "t.json", "--by", "device"], flags].concat())["rows"][0]["busy_share"]
            .take()
    };
    assert_eq!([share(&[]), share(&["--from", "500us"]), share(&["--to", "1h"])], [0.4, 0.8, 0.4]);
}
