use proptest::prelude::*;
use serde_json::{Value, json};

use crate::legion::Log;
use crate::support::*;

fn steps(path: &Value) -> &[Value] {
    path["steps"].as_array().unwrap()
}

/// Each step as `name reason start-end`, in microseconds.
fn story(path: &Value) -> Vec<String> {
    let tell = |step: &Value| {
        let [start, end] = ["start_ns", "end_ns"].map(|key| step[key].as_i64().unwrap() / 1000);
        format!("{} {} {start}-{end}", step["name"].as_str().unwrap(), step["reason"].as_str().unwrap())
    };
    steps(path).iter().map(tell).collect()
}

fn length(path: &Value) -> i64 {
    path["end_ns"].as_i64().unwrap() - path["start_ns"].as_i64().unwrap()
}

/// Two kernels on two streams, and a host that waits for both.
fn two_streams(prefix: &str) -> Vec<Value> {
    let launch = format!("{prefix}LaunchKernel");
    vec![
        torch("user_annotation", "step", 0, 1000),
        cuda_call(&launch, 0, 10, 1),
        kernel("long", 7, 15, 800, 1),
        cuda_call(&launch, 10, 10, 2),
        kernel("short", 8, 25, 500, 2),
        cuda_call(&format!("{prefix}DeviceSynchronize"), 30, 790, 3),
        torch("cpu_op", "aten::item", 820, 180),
    ]
}

#[test]
fn a_blocking_call_gives_its_time_to_the_kernel_that_it_waited_for() {
    for prefix in ["cuda", "hip"] {
        let path = Desk::new().trace("t.json", two_streams(prefix)).json(&["critical-path", "t.json"]);
        let (launch, wait) =
            (format!("{prefix}LaunchKernel work 0-10"), format!("{prefix}DeviceSynchronize work 815-820"));
        assert_eq!(
            story(&path),
            [&launch, "(launch) launch 10-15", "long work 15-815", &wait, "aten::item work 820-1000"]
        );
    }
}

#[test]
fn a_what_if_moves_the_path() {
    let desk = Desk::new();
    desk.trace("t.json", two_streams("cuda"));
    let predicted =
        |what_if| desk.json(&["critical-path", "t.json", "--what-if", what_if])["predicted_ns"].clone();
    // `short` ends 290 us before `long`, and then takes over.
    let expected = [1_000_000, 800_000, 710_000, 1_000_000, 1_210_000];
    assert_eq!(
        ["long=1", "long=0.75", "long=0.1", "short=0", "short=2"].map(predicted),
        expected.map(Value::from)
    );
    assert_eq!(row(&desk.json(&["critical-path", "t.json"]), "long")["gain_ns"], 290_000);
    desk.run(&["critical-path", "t.json", "--what-if", "lng=2"]).fails(2, "no span is named `lng`");
    desk.run(&["critical-path", "t.json", "--what-if", "long=-1"]).fails(2, "0 or more");
}

#[test]
fn a_window_cuts_the_path_and_keeps_its_dependencies() {
    let desk = Desk::new();
    let path = desk.trace("t.json", two_streams("cuda")).json(&[
        "critical-path",
        "t.json",
        "--from",
        "100us",
        "--to",
        "400us",
    ]);
    assert_eq!(story(&path), ["long work 100-400"]);
}

#[test]
fn a_device_clock_that_runs_late_does_not_hide_a_wait() {
    let events = [
        cuda_call("cudaLaunchKernel", 0, 10, 1),
        kernel("long", 7, 10, 5000, 1),
        cuda_call("cudaLaunchKernel", 10, 10, 2),
        kernel("tiny", 7, 5011, 1, 2),
        cuda_call("cudaStreamSynchronize", 20, 4988, 3),
        torch("cpu_op", "after", 5008, 100),
    ];
    let path = Desk::new().trace("t.json", events).json(&["critical-path", "t.json"]);
    assert_eq!(story(&path)[1..], ["long work 10-5008", "after work 5008-5108"]);
}

#[test]
fn a_wait_for_work_that_was_not_recorded_is_unexplained() {
    let events = [
        torch("cpu_op", "before", 0, 10),
        cuda_call("cudaStreamSynchronize", 10, 5000, 1),
        torch("cpu_op", "after", 5010, 10),
    ];
    let path = Desk::new().trace("t.json", events).json(&["critical-path", "t.json"]);
    assert_eq!(story(&path)[1], "(unexplained) unexplained 10-5010");
    assert_eq!(steps(&path)[1]["held_up"], "cudaStreamSynchronize");
}

#[test]
fn a_polling_thread_does_not_end_the_path() {
    let polls =
        (0..20).map(|poll| with(cuda_call("cudaEventQuery", poll * 100, 2, 10 + poll), json!({"tid": 9})));
    let path = Desk::new()
        .trace("t.json", two_streams("cuda").into_iter().chain(polls))
        .json(&["critical-path", "t.json"]);
    assert_eq!(story(&path).last().unwrap(), "aten::item work 820-1000");
}

#[test]
fn the_path_follows_the_autograd_thread_and_says_that_it_inferred_this() {
    let backward = "autograd::engine::evaluate_function: MulBackward0";
    let events = [
        torch("cpu_op", "forward", 0, 100),
        with(torch("cpu_op", backward, 110, 500), json!({"tid": 2})),
        torch("cpu_op", "update", 620, 50),
    ];
    let path = Desk::new().trace("t.json", events).json(&["critical-path", "t.json"]);
    assert_eq!(column(steps(&path), "reason"), json!(["work", "runtime", "work", "runtime", "work"]));
    assert_eq!(column(steps(&path), "inferred"), json!([false, true, false, true, false]));
}

#[test]
fn a_kernel_that_starts_just_as_the_one_before_it_ends_was_waiting_for_that_one() {
    let events = [
        cuda_call("cudaLaunchKernel", 0, 5, 1),
        kernel("long", 7, 10, 10_000, 1),
        torch("cpu_op", "prepare", 5, 8995),
        cuda_call("cudaLaunchKernel", 9000, 5, 2),
        kernel("short", 7, 10_010, 100, 2),
        cuda_call("cudaDeviceSynchronize", 9005, 1110, 3),
    ];
    let path = path_of(events.clone(), &["--what-if", "prepare=0"]);
    assert_eq!(story(&path)[2..4], ["long work 10-10010", "short work 10010-10110"]);
    assert_eq!(path["predicted_ns"], 10_115_000);
    // The second launch is over at 9,005 µs, and 100 µs of work and 5 of return follow it.
    assert_eq!(path_of(events, &["--what-if", "long=0"])["predicted_ns"], 9_110_000);
}

#[test]
fn a_job_that_starts_just_as_the_one_before_it_ends_was_waiting_for_that_one() {
    let on_worker = |event| with(event, json!({"tid": 2}));
    let events = [
        slice("produce", 0, 900),
        on_worker(slice("first", 0, 1000)),
        on_worker(slice("second", 1000, 100)),
        with(mark("s", "hand", 890), json!({"id": 1})),
        on_worker(with(mark("f", "hand", 1000), json!({"id": 1, "bp": "e"}))),
    ];
    assert_eq!(story(&path_of(events, &[])), ["first work 0-1000", "second work 1000-1100"]);
}

#[test]
fn flows_link_threads_and_their_absence_is_noted() {
    let desk = Desk::new();
    let slices = [slice("produce", 0, 50), with(slice("consume", 60, 40), json!({"tid": 2}))];
    let flow = [
        with(mark("s", "hand", 45), json!({"id": 1})),
        with(mark("f", "hand", 60), json!({"id": 1, "tid": 2, "bp": "e"})),
    ];
    let linked = desk.trace("a.json", slices.iter().chain(&flow).cloned()).json(&["critical-path", "a.json"]);
    assert_eq!(story(&linked), ["produce work 0-45", "(launch) launch 45-60", "consume work 60-100"]);
    let unlinked = desk.trace("b.json", slices).json(&["critical-path", "b.json"]);
    assert_eq!(
        (notes(&unlinked), &unlinked["reasons"]["unexplained"]),
        (vec![("no-dependencies", 1)], &json!(60_000))
    );
}

#[test]
fn the_late_rank_is_blamed_although_its_clock_is_off() {
    let desk = Desk::new();
    for (rank, work, clock) in [(0, 100, 0), (1, 900, -5000)] {
        let step = |start: i64| [slice("work", start, work), slice("meet", start + work, 1000 - work)];
        let events: Vec<Value> = (0..5).flat_map(|number| step(10_000 + clock + number * 1000)).collect();
        desk.write(
            &format!("run/{rank}.json"),
            json!({"distributedInfo": {"rank": rank}, "traceEvents": events}).to_string(),
        );
    }
    let path = desk.json(&["critical-path", "run", "--collective", "meet"]);
    assert_eq!(
        path["clock_offsets"],
        json!([{"rank": 1, "offset_ns": 5_000_000, "basis": "collectives", "matches": 5}])
    );
    assert!(steps(&path).iter().all(|step| step["name"] != "work" || step["rank"] == 1));
    assert_eq!([&row(&path, "work")["on_path_ns"], &path["reasons"]["communication"]], [4_500_000, 500_000]);
    assert!(notes(&desk.json(&["critical-path", "run"])).contains(&("unlinked-ranks", 1)));
}

#[test]
fn the_planted_slow_rank_of_a_gloo_run_is_found() {
    let path = Desk::new().json(&["critical-path", &fixture("pytorch/gloo")]);
    assert_eq!(rows(&path)[0]["name"], "load_batch");
    // Rank 1 sleeps five times for 40 ms, and rank 0 for 2 ms.
    let loads: Vec<Value> =
        steps(&path).iter().filter(|step| step["name"] == "load_batch").cloned().collect();
    assert_eq!(column(&loads, "rank"), json!([1, 1, 1, 1, 1]));
    assert!(rows(&path)[0]["on_path_ns"].as_i64().unwrap() >= 200_000_000);
}

#[test]
fn a_chain_of_tasks_is_found_through_events_or_a_spy_log() {
    for run in ["legion/chain.gz", "legion/spy"] {
        let path = Desk::new().json(&["critical-path", &fixture(run), "--what-if", "side=0.5"]);
        let names = steps(&path).iter().map(|step| step["name"].as_str().unwrap());
        let names: Vec<&str> = names.filter(|name| name.starts_with("chain_") || *name == "side").collect();
        assert_eq!(names, ["chain_a", "chain_b", "chain_c", "chain_d"]);
        assert_eq!(path["predicted_ns"], length(&path));
    }
    let blind = Desk::new().run(&["critical-path", &fixture("legion/no_graph.gz")]).ok();
    assert!(blind.stderr.contains("no event graph") && blind.stderr.contains("-lg:spy"));
}

#[test]
fn a_task_that_waits_gets_none_of_that_time() {
    let mut log = Log::new(1010, 0, 1);
    log.task(1, "parent", [0, 100], json!({})).wait(1, [10, 82, 90], 2);
    log.task(2, "child", [20, 80], json!({"creator": 1, "create": 5000, "ready": 12_000}));
    let path = Desk::new().write("log", log.bytes()).json(&["critical-path", "log"]);
    let expected = ["parent work 0-5", "(launch) launch 5-12", "(queue) queue 12-20", "child work 20-80"];
    assert_eq!(
        story(&path),
        [expected.as_slice(), &["(runtime) runtime 80-82", "(queue) queue 82-90", "parent work 90-100"]]
            .concat()
    );
}

#[test]
fn exports_carry_the_path_when_asked() {
    let desk = Desk::new();
    desk.trace("t.json", two_streams("cuda"));
    let count = |flags: &[&str]| desk.exported(&[&["t.json"], flags].concat(), "X").len();
    assert_eq!(count(&["--critical-path"]) - count(&[]), 5);
    desk.run(&["trace", "t.json", "--critical-path", "-o", "with.json"]).ok();
    assert_eq!(desk.times(&["with.json"]), desk.times(&["t.json"]));

    let entries = |flags: &[&str]| {
        desk.run(
            &[&["trace", &fixture("legion/chain.gz"), "--format", "legion-legacy", "-f"], flags].concat(),
        )
        .ok();
        serde_json::from_slice::<Vec<Value>>(&desk.read("legion_prof/json/critical_path.json")).unwrap().len()
    };
    assert!(entries(&[]) == 0 && entries(&["--critical-path"]) > 4);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn steps_tile_any_trace(slices in prop::collection::vec((0..5usize, 0..3i64, 0..3000i64, 0..1500i64, 0..6i64), 1..25)) {
        let event = |&(sort, place, ts, dur, id): &(usize, i64, i64, i64, i64)| match sort {
            0 => kernel("kernel", place, ts, dur, id),
            1 => with(torch("cpu_op", "op", ts, dur), json!({"tid": place + 1})),
            _ => cuda_call(["cudaLaunchKernel", "cudaStreamSynchronize", "cudaMemcpy"][sort - 2], ts, dur, id),
        };
        let events = slices.iter().map(event).chain([torch("cpu_op", "op", 0, 1)]);
        let path = Desk::new().trace("t.json", events).json(&["critical-path", "t.json", "--what-if", "op=1"]);
        let mut now = &path["start_ns"];
        for step in steps(&path) {
            prop_assert_eq!(&step["start_ns"], std::mem::replace(&mut now, &step["end_ns"]));
        }
        prop_assert_eq!((now, &path["predicted_ns"]), (&path["end_ns"], &json!(length(&path))));
    }
}

#[test]
fn the_head_says_whether_the_gpu_or_the_host_did_the_work() {
    let desk = Desk::new();
    desk.trace("t.json", [cuda_call("cudaLaunchKernel", 0, 10, 1), kernel("k", 7, 10, 90, 1)]);
    let text = desk.run(&["critical-path", "t.json"]).ok().stdout;
    assert!(text.contains("Work: 90.0% on the GPU, 10.0% on the host"), "{text}");
}
