use serde_json::{Value, json};

use crate::support::*;

fn summary_of(events: impl IntoIterator<Item = Value>) -> Value {
    Desk::new().trace("t.json", events).json(&["summarize", "t.json"])
}

#[test]
fn mxnet_rows_equal_its_own_table() {
    let summary = Desk::new().json(&["summarize", &fixture("mxnet/symbolic.json.gz"), "--raw-names"]);
    let table = std::fs::read_to_string(fixture("mxnet/symbolic.table.txt")).unwrap();
    assert_eq!(rows(&summary).len(), 10);
    for row in rows(&summary) {
        let line = table
            .lines()
            .find_map(|line| line.strip_prefix(&format!("{} ", row["name"].as_str().unwrap())))
            .unwrap();
        let printed: Vec<&str> = line.split_whitespace().take(2).collect();
        assert_eq!(
            printed,
            [row["count"].to_string(), format!("{:.4}", row["inclusive_ns"].as_f64().unwrap() / 1e6)]
        );
    }
}

#[test]
fn mxnet_is_one_rank_with_kinds_and_folded_bulks() {
    let (desk, trace) = (Desk::new(), fixture("mxnet/symbolic.json.gz"));
    let summary = desk.json(&["summarize", &trace]);
    let names = [
        "Convolution,Activation,Pooling,Flatten,FullyConnected,SoftmaxOutput",
        "MXNDArrayWaitAll",
        "step",
        "epoch",
    ];
    assert_eq!(names.map(|name| row(&summary, name)["kind"].clone()), ["op", "api", "range", "range"]);
    assert!(rows(&summary).iter().all(|row| !row["name"].as_str().unwrap().starts_with('[')));
    assert_eq!(rows(&desk.json(&["info", &trace])).len(), 1);
}

#[test]
fn pytorch_self_times_equal_key_averages() {
    let summary = Desk::new().json(&["summarize", &fixture("pytorch/cpu.json.gz")]);
    let expected: Value =
        serde_json::from_slice(&std::fs::read(fixture("pytorch/cpu.key_averages.json")).unwrap()).unwrap();
    assert!(rows(&summary).len() > 60);
    for row in rows(&summary) {
        let self_time = expected[row["name"].as_str().unwrap()]["self_us"].as_f64().unwrap();
        assert_eq!(row["exclusive_ns"], (self_time * 1000.0).round() as i64, "{row}");
    }
}

#[test]
fn epoch_times_keep_their_nanoseconds() {
    let desk = Desk::new();
    desk.write(
        "t.json",
        r#"[{"ph":"X","name":"child","ts":1712195495519689.148,"dur":0.099},
            {"ph":"X","name":"parent","ts":"1712195495519689.047","dur":2e-1}]"#,
    );
    assert_eq!(desk.times(&["t.json"]), [("child".into(), [1, 99, 99]), ("parent".into(), [1, 200, 101])]);
    assert_eq!(desk.json(&["info", "t.json"])["wall_clock_origin_ns"], 1_712_195_495_519_689_047_i64);
}

#[test]
fn ties_nest_by_length_then_file_order_and_neighbours_are_siblings() {
    let summary =
        summary_of([slice("inner", 0, 4), slice("outer", 0, 10), slice("twin", 0, 4), slice("next", 10, 3)]);
    assert_eq!(
        times_of(&summary),
        micros([("inner", 1, 4, 0), ("next", 1, 3, 3), ("outer", 1, 10, 6), ("twin", 1, 4, 4)])
    );
}

#[test]
fn overlapping_slices_are_kept_and_share_their_time() {
    let summary = summary_of([slice("a", 0, 10), slice("b", 6, 10)]);
    assert_eq!(times_of(&summary), micros([("a", 1, 10, 6), ("b", 1, 10, 10)]));
    assert_eq!(notes(&summary), [("overlapping-span", 1)]);
}

#[test]
fn recursion_counts_once_in_outermost_time() {
    let summary = summary_of([slice("f", 0, 10), slice("g", 1, 8), slice("f", 2, 5), slice("f", 20, 2)]);
    let expected = json!({"name": "f", "domain": "", "kind": "op", "count": 3, "inclusive_ns": 17_000, "outermost_ns": 12_000,
        "exclusive_ns": 9000, "min_ns": 2000, "median_ns": 5000, "max_ns": 10_000, "stddev_ns": 4041});
    assert!(
        expected.as_object().unwrap().iter().all(|(key, value)| row(&summary, "f")[key] == *value),
        "{summary:#}"
    );
    assert_eq!(summary["duration_ns"], 22_000);
}

#[test]
fn ends_find_their_begins_in_time_order() {
    let summary = summary_of([
        mark("E", "", 9),
        mark("B", "outer", 1),
        mark("B", "zero", 2),
        mark("E", "zero", 2),
        mark("E", "stranger", 3),
        mark("B", "open", 10),
        mark("i", "last", 14),
    ]);
    assert_eq!(times_of(&summary), micros([("open", 1, 4, 4), ("outer", 1, 8, 8), ("zero", 1, 0, 0)]));
    assert_eq!(notes(&summary), [("unmatched-end", 1), ("unclosed-span", 1)]);
}

#[test]
fn async_pairs_nest_by_id_across_threads() {
    let event = |phase, name, ts, more: Value| with(with(mark(phase, name, ts), json!({"cat": "net"})), more);
    let summary = summary_of([
        event("b", "request", 0, json!({"id": u64::MAX})),
        event("b", "request", 1, json!({"id": u64::MAX - 1})),
        event("b", "parse", 2, json!({"id": u64::MAX})),
        event("e", "parse", 5, json!({"id": u64::MAX, "tid": 2})),
        event("e", "request", 10, json!({"id": u64::MAX, "pid": 2})),
        event("e", "request", 21, json!({"id": u64::MAX - 1})),
        event("b", "local", 0, json!({"id2": {"local": "0x1"}})),
        event("b", "local", 1, json!({"id2": {"local": "0x1"}, "pid": 2})),
        event("e", "local", 3, json!({"id2": {"local": "0x1"}})),
        event("e", "local", 7, json!({"id2": {"local": "0x1"}, "pid": 2})),
    ]);
    assert_eq!(times_of(&summary), micros([("local", 2, 9, 9), ("parse", 1, 3, 3), ("request", 2, 30, 27)]));
    assert_eq!(row(&summary, "request")["outermost_ns"], 30_000);
}

#[test]
fn old_async_steps_name_the_stretch_after_or_before_them() {
    let event = |phase, id, ts, step| with(mark(phase, "job", ts), json!({"id": id, "args": {"step": step}}));
    let into = [event("S", 1, 0, ""), event("T", 1, 2, "into"), event("F", 1, 10, "")];
    let past = [event("S", 2, 0, ""), event("p", 2, 3, "past"), event("F", 2, 10, "")];
    assert_eq!(
        times_of(&summary_of([into, past].concat())),
        micros([("into", 1, 8, 8), ("job", 2, 20, 9), ("past", 1, 3, 3)])
    );
}

#[test]
fn thread_ids_are_equal_as_text_or_number_and_distinct_at_64_bits() {
    let on = |tid: Value, event| with(event, json!({"tid": tid}));
    let events = [
        on(json!(5555), slice("outer", 0, 10)),
        on(json!("5555"), slice("inner", 1, 2)),
        on(json!(u64::MAX), slice("far", 0, 10)),
        on(json!(u64::MAX - 1), slice("other", 1, 2)),
    ];
    assert_eq!(
        times_of(&summary_of(events)),
        micros([("far", 1, 10, 10), ("inner", 1, 2, 2), ("other", 1, 2, 2), ("outer", 1, 10, 8)])
    );
}

#[test]
fn metadata_does_not_move_time_zero() {
    let named = with(mark("M", "thread_name", 0), json!({"args": {"name": "main"}}));
    assert_eq!(summary_of([named, slice("a", 100, 5)])["duration_ns"], 5000);
}

#[test]
fn kineto_overlays_take_no_time_and_correlations_become_edges() {
    let desk = Desk::new();
    let of = |category, pid: Value, event| {
        with(event, json!({"cat": category, "pid": pid, "args": {"correlation": 7}}))
    };
    desk.trace(
        "t.json",
        [
            with(slice("PyTorch Profiler (0)", 0, 100), json!({"cat": "Trace", "pid": "Spans"})),
            of("user_annotation", json!(4242), slice("ProfilerStep#3", 10, 50)),
            of("cuda_runtime", json!(4242), slice("cudaLaunchKernel", 12, 3)),
            of("kernel", json!(0), slice("gemm", 20, 30)),
            with(slice("ProfilerStep#3", 21, 20), json!({"cat": "gpu_user_annotation", "pid": 0})),
        ],
    );
    assert_eq!(
        desk.times(&["t.json"]),
        micros([("ProfilerStep*", 1, 50, 47), ("cudaLaunchKernel", 1, 3, 3), ("gemm", 1, 30, 30)])
    );
    assert_eq!(
        desk.times(&["t.json", "--kind", "overlay"]),
        micros([("ProfilerStep*", 1, 20, 20), ("PyTorch Profiler (0)", 1, 100, 100)])
    );
    assert_eq!(column(rows(&desk.json(&["info", "t.json"])), "pid"), json!([4242]));
    assert_eq!(column(&desk.exported(&["t.json"], "s"), "ts"), json!([12]));
}

#[test]
fn clang_totals_are_overlays() {
    let desk = Desk::new();
    let events = [slice("Frontend", 0, 9), with(slice("Total Frontend", 0, 9), json!({"tid": 2}))];
    desk.write(
        "t.json",
        json!({"traceEvents": events, "beginningOfTime": 1_798_175_806_370_155_i64}).to_string(),
    );
    assert_eq!(desk.times(&["t.json"]), micros([("Frontend", 1, 9, 9)]));
}

#[test]
fn a_broken_event_costs_only_itself() {
    let (desk, good) = (Desk::new(), slice("good", 0, 1));
    for broken in [
        r#"{"ph":"X","name":"unterminated,"ts":1,"dur":1}"#,
        r#"{"ph":"X","name":"a","ts":1,"dur":1,"args":{"deep":{"x":1}"#,
        r#"{"ph":"X","name":"a","ts":"soon","dur":1}"#,
        r#"{"ph":"X","name":"a","ts":1e30,"dur":1}"#,
        "\0\0garbage",
        "null",
    ] {
        desk.write(
            "t.json",
            format!(r#"{{"traceEvents":[{good},{broken},{good},{broken}],"baseTimeNanoseconds":5}}"#),
        );
        let summary = desk.json(&["summarize", "t.json"]);
        assert_eq!(
            (&row(&summary, "good")["count"], notes(&summary)),
            (&json!(2), vec![("broken-event", 2)]),
            "{broken}"
        );
        assert_eq!(desk.json(&["info", "t.json"])["wall_clock_origin_ns"], 5, "{broken}");
        desk.run(&["summarize", "t.json", "--strict"]).fails(3, "t.json: events that could not be read");
    }
}

#[test]
fn a_slice_without_a_usable_duration_is_kept_as_an_instant() {
    let desk = Desk::new();
    desk.trace("t.json", [mark("X", "none", 0), slice("negative", 1, -1), slice("fine", 2, 1)]);
    assert_eq!(notes(&desk.json(&["summarize", "t.json"])), [("no-duration", 2)]);
    assert_eq!(column(&desk.exported(&["t.json"], "i"), "name"), json!(["none", "negative"]));
}

#[test]
fn a_killed_mxnet_run_gives_its_operators_and_a_warning() {
    let desk = Desk::new();
    let summary = desk.json(&["summarize", &fixture("mxnet/unfinished.json.gz"), "--kind", "op"]);
    assert_eq!((column(rows(&summary), "count"), notes(&summary)), (json!([5, 5]), vec![("truncated", 1)]));
}

#[test]
fn samples_become_instants_with_their_stacks() {
    let desk = Desk::new();
    let frames = json!({"1": {"name": "main"}, "2": {"name": "leaf", "parent": 1}});
    desk.write(
        "t.json",
        json!({"traceEvents": [], "samples": [{"ts": "5", "tid": 1, "sf": 2}], "stackFrames": frames})
            .to_string(),
    );
    assert_eq!(desk.exported(&["t.json"], "i")[0]["args"]["stack"], json!(["leaf", "main"]));
}
