//! What holds up a device, and what waits for it. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

fn launch(name: &str, stream: i64, at: i64, runs: [i64; 2], id: i64) -> [Value; 2] {
    [cuda_call("cudaLaunchKernel", at, 5, id), kernel(name, stream, runs[0], runs[1] - runs[0], id)]
}

fn after(ts: i64) -> Value {
    torch("cpu_op", "after", ts, 5000)
}

fn on_gpu(event: Value, gpu: i64) -> Value {
    with(event, json!({"pid": gpu}))
}

#[test]
fn a_record_of_a_wait_names_its_stream_on_a_line_of_its_own_too() {
    let record = with(kernel("Stream Sync", 1_000_007, 101, 9903, 3), json!({"cat": "cuda_sync"}));
    let kernels =
        [launch("awaited", 7, 0, [20, 10_000], 1), launch("bystander", 20, 20, [40, 10_003], 2)].concat();
    let path = path_of(
        kernels.into_iter().chain([cuda_call("cudaStreamSynchronize", 100, 9905, 3), record, after(10_005)]),
        &[],
    );
    assert_eq!((micros_on(&path, "awaited"), notes(&path)), (9980, vec![]));
}

#[test]
fn calls_that_drain_the_device_lead_to_its_work() {
    let copy =
        with(kernel("Memcpy HtoD (Pageable -> Device)", 7, 10_022, 2, 2), json!({"cat": "gpu_memcpy"}));
    for (call, more) in [
        ("cudaMemcpy", Some(copy)),
        ("cuMemFreeHost", None),
        ("hipHostUnregister", None),
        ("urEventWait", None),
    ] {
        let events = launch("gemm", 7, 0, [20, 10_000], 1)
            .into_iter()
            .chain([cuda_call(call, 100, 9920, 2), after(10_020)]);
        let path = path_of(events.chain(more), &[]);
        assert_eq!([micros_on(&path, "gemm"), micros_on(&path, call)], [9980, 20], "{call}");
    }
}

#[test]
fn a_kernel_that_starts_early_takes_nothing_from_the_one_that_it_waits_for() {
    let kernels =
        [launch("producer", 7, 0, [20, 10_000], 1), launch("consumer", 7, 60, [100, 10_100], 2)].concat();
    let path = path_of(kernels, &[]);
    assert_eq!([micros_on(&path, "producer"), micros_on(&path, "consumer")], [9980, 100]);
}

#[test]
fn a_device_synchronisation_waits_for_one_gpu() {
    let [call, work] = launch("on_gpu1", 17, 20, [40, 10_050], 2);
    let events = launch("on_gpu0", 7, 0, [20, 10_000], 1).into_iter().chain([
        call,
        on_gpu(work, 1),
        cuda_call("cudaDeviceSynchronize", 100, 9905, 3),
        after(10_005),
    ]);
    // The other GPU then ends last.
    assert_eq!(path_of(events, &["--what-if", "on_gpu0=0.5"])["predicted_ns"], 10_050_000);
}

#[test]
fn work_that_was_launched_before_the_capture_is_waited_for() {
    let earlier = (0..10).map(|number| kernel("gemm", 7, 2 + number * 100, 99, 1 + number));
    let events =
        [torch("cpu_op", "aten::empty", 0, 5), cuda_call("cudaDeviceSynchronize", 10, 993, 50), after(1003)];
    assert_eq!(micros_on(&path_of(earlier.chain(events), &[]), "gemm"), 990);
}

#[test]
fn without_launches_the_queues_are_searched_for_what_held_up_the_last_kernel() {
    let events = [
        kernel("first", 7, 0, 100, 1),
        kernel("ncclDevKernel_AllReduce", 20, 101, 50_000, 2),
        kernel("last", 7, 50_600, 100, 3),
    ];
    let path = path_of(events, &[]);
    assert_eq!([micros_on(&path, "first"), micros_on(&path, "ncclDevKernel_AllReduce")], [100, 50_000]);
}

#[test]
fn a_late_start_behind_unrecorded_work_is_unexplained_and_no_launch() {
    let copy = with(kernel("Memcpy DtoH", 7, 5101, 5, 2), json!({"cat": "gpu_memcpy"}));
    let late_kernel = launch("k", 7, 0, [5000, 5100], 1).to_vec();
    for events in [late_kernel, vec![cuda_call("cudaMemcpy", 5, 5105, 2), copy]] {
        let path = path_of(events, &[]);
        assert!(path["reasons"]["unexplained"].as_i64() >= Some(4_995_000) && path["reasons"]["launch"] == 0);
        assert_eq!(notes(&path), [("unrecorded-work", 1)]);
        let advice = path["notes"][0]["message"].as_str().unwrap();
        assert!(advice.contains("torch.cuda.synchronize()") && !advice.contains("nsys"), "{advice}");
    }
}

#[test]
fn a_launch_that_sticks_out_of_its_operator_is_still_its_own() {
    let events = [
        torch("user_annotation", "layer", 0, 100),
        torch("cpu_op", "aten::mm", 10, 20),
        with(cuda_call("hipLaunchKernel", 22, 0, 1), json!({"dur": 8.3})),
        kernel("gemm", 7, 40, 500, 1),
        torch("cpu_op", "aten::add", 50, 20),
        with(cuda_call("hipLaunchKernel", 0, 8, 2), json!({"ts": 49.7})),
        kernel("add", 7, 541, 100, 2),
    ];
    let desk = Desk::new();
    let summary = desk.trace("t.json", events).json(&["summarize", "t.json"]);
    assert_eq!(
        ["aten::mm", "aten::add", "layer"].map(|name| &row(&summary, name)["gpu_ns"]),
        [500_000, 100_000, 600_000]
    );
    let tree = desk.json(&["summarize", "t.json", "--by", "stack"]);
    assert_eq!(row(&tree, "gemm")["stack"], "layer;aten::mm;hipLaunchKernel;gemm");
    assert_eq!(row(&tree, "add")["stack"], "layer;aten::add;hipLaunchKernel;add");
}

#[test]
fn a_name_is_printed_alike_everywhere_and_accepted_as_it_is_printed() {
    let name = |kind| {
        format!(
            "std::enable_if<!(false), void>::type internal::gemvx::kernel<int, {kind}, cublasGemvParams<{kind}> >(int)"
        )
    };
    let events =
        [launch(&name("float"), 7, 0, [20, 1020], 1), launch(&name("short"), 8, 10, [30, 100], 2)].concat();
    let desk = Desk::new();
    desk.trace("t.json", events);
    let printed_by = |command| {
        let text = desk.run(&[command, "t.json"]).ok().stdout;
        let line = text.lines().find(|line| line.contains("gemvx")).unwrap();
        line[line.find("internal::").unwrap()..].to_owned()
    };
    let printed = printed_by("summarize");
    assert_eq!(printed, printed_by("critical-path"));
    let path = desk.json(&["critical-path", "t.json", "--what-if", &format!("{printed}=0.5")]);
    assert_eq!(path["predicted_ns"], 520_000);
    assert_eq!(desk.json(&["summarize", "t.json", "--within", &printed])["duration_ns"], 1_020_000);
    assert_eq!(rows(&desk.json(&["summarize", "t.json", "--match", &printed])).len(), 1);
    assert_eq!(rows(&desk.json(&["summarize", "t.json", "--by", "step", "--step", &printed])).len(), 1);
    desk.run(&["diff", "t.json", "t.json", "--per", &printed]).ok();
    let narrow = Outcome::of(desk.command(&["summarize", "t.json", "--kind", "kernel"]).env("COLUMNS", "56"))
        .ok()
        .stdout;
    let cut = narrow.lines().find_map(|line| Some(&line[line.find("internal::")?..])).unwrap();
    assert!(cut.len() < printed.len() && cut.ends_with(&printed[printed.len() - 6..]), "{cut}");
    assert_eq!(
        desk.json(&["critical-path", "t.json", "--what-if", &format!("{cut}=0.5")])["predicted_ns"],
        520_000
    );
    desk.run(&["critical-path", "t.json", "--what-if", "internal::gemvx::ker…=0.5"])
        .fails(2, "fits several names");
}

#[test]
fn frames_that_differ_in_an_address_are_one_name() {
    let name = |address| format!("<built-in method conv2d of type object at {address}>");
    let desk = Desk::new();
    desk.trace("a.json", [torch("python_function", &name("0x7f3a5c1e2d40"), 0, 100)]);
    desk.trace("b.json", [torch("python_function", &name("0x7fe0aa114c80"), 0, 100)]);
    let diff = desk.json(&["diff", "a.json", "b.json"]);
    assert_eq!(column(rows(&diff), "name"), json!(["<built-in method conv2d of type object>"]));
    let as_recorded = format!("{}=0.5", name("0x7f3a5c1e2d40"));
    assert_eq!(desk.json(&["critical-path", "a.json", "--what-if", &as_recorded])["predicted_ns"], 50_000);
}
