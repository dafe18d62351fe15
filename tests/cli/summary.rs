use serde_json::{Value, json};

use crate::support::*;

/// The host launches `a`, then an all-reduce and `b` on two streams, and much later a copy.
fn gpu_run() -> Desk {
    let copy = json!({"cat": "gpu_memcpy", "args": {"correlation": 4, "bytes": 50_000}});
    let desk = Desk::new();
    desk.trace(
        "t.json",
        [
            torch("user_annotation", "forward", 0, 40),
            torch("cpu_op", "aten::mm", 0, 10),
            cuda_call("cudaLaunchKernel", 0, 10, 1),
            kernel("a", 7, 10, 100, 1),
            cuda_call("cudaLaunchKernel", 10, 10, 2),
            kernel("ncclKernel_AllReduce", 8, 20, 200, 2),
            cuda_call("cudaLaunchKernel", 20, 10, 3),
            kernel("b", 7, 222, 78, 3),
            cuda_call("cudaMemcpyAsync", 490, 5, 4),
            with(kernel("Memcpy DtoH", 7, 500, 50, 4), copy),
        ],
    );
    desk
}

#[test]
fn a_gpus_time_is_split_by_what_it_did_and_why_it_idled() {
    let summary = gpu_run().json(&["summarize", "t.json"]);
    let (gpu, stream) = (&summary["devices"][0], &summary["streams"][0]);
    let keys = [
        "busy_ns",
        "idle_ns",
        "compute_ns",
        "communication_ns",
        "overlap_ns",
        "copy_ns",
        "copy_bytes",
        "copy_bytes_per_second",
    ];
    assert_eq!(
        keys.map(|key| &gpu[key]),
        [338_000, 202_000, 178_000, 200_000, 90_000, 50_000, 50_000, 1_000_000_000]
    );
    assert_eq!(gpu["idle"], json!({"host_late_ns": 195_000, "other_stream_ns": 2000, "other_ns": 5000}));
    assert_eq!(
        stream["idle"],
        json!({"host_late_ns": 195_000, "other_stream_ns": 112_000, "other_ns": 5000})
    );
}

#[test]
fn gpu_time_goes_to_what_launched_it() {
    let summary = gpu_run().json(&["summarize", "t.json"]);
    let times = |name| ["gpu_ns", "gpu_projected_ns"].map(|key| row(&summary, name)[key].clone());
    assert_eq!(
        [times("aten::mm"), times("forward"), times("a")],
        [[100_000, 100_000], [378_000, 290_000], [0, 0]]
    );
}

#[test]
fn graph_launches_count_and_ranges_that_end_on_another_thread_do_not() {
    let desk = Desk::new();
    desk.database(
        "run",
        "CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid, endGlobalTid);
         INSERT INTO NVTX_EVENTS VALUES (0, 50, 59, 'replay', 1, NULL), (0, 50, 60, 'crossing', 1, 2);
         CREATE TABLE StringIds (id, value); INSERT INTO StringIds VALUES (1, 'cudaGraphLaunch_v10000');
         CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, nameId, correlationId);
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (10, 20, 1, 1, 5);
         CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, globalPid, deviceId, streamId, correlationId);
         INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (30, 730, 0, 0, 7, 5)",
    );
    desk.run(&["trace", "run", "-o", "export"]).ok();
    for run in ["run", "export"] {
        let summary = desk.json(&["summarize", run]);
        assert_eq!(["replay", "crossing"].map(|name| &row(&summary, name)["gpu_ns"]), [700, 0]);
    }
    let tree = desk.json(&["summarize", "run", "--by", "stack"]);
    assert_eq!(row(&tree, "[CUDA graph]")["stack"], "replay;cudaGraphLaunch;[CUDA graph]");
}

#[test]
fn text_leads_with_the_gpu_and_groups_rows_by_kind() {
    let desk = gpu_run();
    let text = |flags: &[&str]| desk.run(&[&["summarize", "t.json"], flags].concat()).ok().stdout;
    insta::assert_snapshot!([text(&[]), text(&["--by", "stack"])].join("\n"));
}

#[test]
fn long_signatures_are_shortened_for_people_only_and_stay_distinct() {
    let name = |functor| {
        format!(
            "void at::native::elementwise_kernel<128, 4, at::native::{functor}<float>>(int, at::detail::Array<char*, 3>)"
        )
    };
    let desk = Desk::new();
    desk.trace(
        "t.json",
        [kernel(&name("CUDAFunctor_add"), 7, 0, 9, 1), kernel(&name("FillFunctor"), 7, 9, 5, 2)],
    );
    let text = desk.run(&["summarize", "t.json"]).ok().stdout;
    assert!(
        text.contains("  at::native::elementwise_kernel<…CUDAFunctor_add…> #")
            && text.contains("<…FillFunctor…> #")
    );
    assert_eq!(rows(&desk.json(&["summarize", "t.json"]))[1]["name"], name("FillFunctor"));
}

#[test]
fn endless_recursion_gives_a_bounded_tree_that_still_adds_up() {
    let calls = (0..3000).map(|depth| slice("again", depth, 6000 - 2 * depth));
    let tree = Desk::new().trace("t.json", calls).json(&["summarize", "t.json", "--by", "stack"]);
    assert_eq!((rows(&tree).len(), &rows(&tree)[0]["subtree_ns"]), (101, &json!(6_000_000)));
}

#[test]
fn the_straggler_is_the_rank_that_the_others_wait_for() {
    let desk = Desk::new();
    let gloo = desk.json(&["summarize", &fixture("pytorch/gloo"), "--by", "rank"]);
    assert_eq!([&gloo["straggler"]["rank"], &gloo["straggler"]["basis"]], [&json!(1), &json!("collectives")]);
    let ranks = ["nsight/rank0.sqlite.gz", "nsight/rank1.sqlite.gz"].map(fixture);
    let nsight = desk.json(&["summarize", &ranks[0], &ranks[1], "--by", "rank"]);
    // By `nsys stats`.
    assert_eq!(column(rows(&nsight), "collective_ns"), json!([104_046_834, 1_752_783]));
    assert_eq!(column(rows(&nsight), "is_straggler"), json!([false, true]));

    for (rank, time) in [100, 100, 130].into_iter().enumerate() {
        desk.trace(&format!("run/{rank}.json"), [slice("work", 0, time)]);
    }
    assert_eq!(
        desk.json(&["summarize", "run", "--by", "rank"])["straggler"],
        json!({"rank": 2, "basis": "work", "margin_ns": 30_000})
    );
    assert_eq!(desk.json(&["summarize", "run", "--by", "rank", "--rank", "0,1"])["straggler"], Value::Null);
}

#[test]
fn steps_are_found_and_their_outliers_marked() {
    let step = |number: i64| {
        let time = if number == 7 { 990 } else { 600 + number % 3 };
        [slice("train_step", number * 1000, time), slice("Optimizer.step", number * 1000, 10)]
    };
    let desk = Desk::new();
    let steps = &desk.trace("t.json", (0..200).flat_map(step)).json(&["summarize", "t.json"])["steps"];
    assert_eq!(
        [&steps["name"], &steps["count"], &steps["median_ns"]],
        [&json!("train_step"), &json!(200), &json!(601_000)]
    );
    assert_eq!(column(rows(steps), "index"), json!([7]));
    assert_eq!(
        rows(&desk.json(&["summarize", "t.json", "--by", "step", "--step", "Optimizer.step"])).len(),
        200
    );
    desk.run(&["summarize", "t.json", "--step", "none"]).fails(2, "no span is named");
}

#[test]
fn a_counters_mean_is_over_time() {
    let samples = [(0, 10), (90, 110), (100, 5)]
        .map(|(ts, value)| with(mark("C", "memory", ts), json!({"args": {"bytes": value}})));
    let summary = Desk::new().trace("t.json", samples).json(&["summarize", "t.json", "--by", "counter"]);
    assert_eq!(["min", "mean", "peak"].map(|key| &rows(&summary)[0][key]), [5.0, 20.0, 110.0]);
}

#[test]
fn the_head_says_what_was_repaired() {
    let text = Desk::new().run(&["summarize", &fixture("mxnet/unfinished.json.gz")]).ok().stdout;
    assert!(
        text.lines()
            .nth(1)
            .is_some_and(|line| line.starts_with("Repaired: ") && line.contains("truncated (1)"))
    );
}

#[test]
fn a_kind_counts_each_launch_once() {
    let desk = Desk::new();
    let ranges = [torch("user_annotation", "outer", 0, 40), torch("user_annotation", "inner", 0, 15)];
    let work = [
        cuda_call("cudaLaunchKernel", 1, 5, 1),
        kernel("a", 7, 10, 100, 1),
        cuda_call("cudaLaunchKernel", 20, 5, 2),
        kernel("b", 7, 120, 30, 2),
    ];
    let summary =
        desk.trace("t.json", ranges.into_iter().chain(work)).json(&["summarize", "t.json", "--by=kind"]);
    assert_eq!(["gpu_ns", "gpu_projected_ns"].map(|key| &row(&summary, "range")[key]), [130_000, 140_000]);
}

#[test]
fn ranks_without_work_make_no_straggler() {
    let desk = Desk::new();
    desk.trace("r/0.json", [slice("work", 0, 100)]).trace("r/1.json", [cuda_call("cudaFree", 0, 5, 1)]);
    let straggler = || desk.json(&["summarize", "r", "--by=rank"])["straggler"].clone();
    assert_eq!(straggler(), Value::Null);
    desk.trace("r/2.json", [slice("work", 0, 160)]);
    assert_eq!(straggler(), json!({"rank": 2, "basis": "work", "margin_ns": 60_000}));
}

#[test]
fn a_task_runtimes_text_leads_with_tasks() {
    let text = |flags: &[&str]| {
        Desk::new().run(&[&["summarize", &fixture("legion/pipe_base.gz")], flags].concat()).ok().stdout
    };
    let (first, all) = (text(&["--top=1"]), text(&[]));
    assert!(first.contains("\ntask: "), "{first}");
    assert!(all.find("\ntask: ").unwrap() < all.find("\ncopy: ").unwrap_or(usize::MAX), "{all}");
}

#[test]
fn a_window_says_how_much_work_it_cut_off_from_its_launch() {
    let desk = Desk::new();
    let launch = |start, id| [cuda_call("cudaLaunchKernel", start, 2, id), kernel("k", 7, start + 50, 5, id)];
    desk.trace("t.json", [launch(0, 1), launch(10, 2), launch(30, 3)].concat());
    assert_eq!(notes(&desk.json(&["summarize", "t.json", "--from", "20us"])), [("launched-outside", 2)]);
    assert_eq!(notes(&desk.json(&["summarize", "t.json"])), []);
}
