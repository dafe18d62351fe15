//! Waiting is not work: idle threads, threads that wake each other, and producers outside the trace. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

fn frame(name: &str, thread: i64, ts: i64, dur: i64) -> Value {
    with(torch("python_function", name, ts, dur), json!({"tid": thread}))
}

fn range(name: &str, ts: i64, dur: i64) -> Value {
    torch("user_annotation", name, ts, dur)
}

const WAIT: &str = "threading.py(359): wait";
const LOADER: &str = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__";

fn resize_then_gemm() -> Vec<Value> {
    vec![
        frame("images.py(1): resize", 1, 0, 10_000),
        cuda_call("cudaLaunchKernel", 10_000, 5, 1),
        kernel("gemm", 7, 10_010, 5000, 1),
        cuda_call("cudaDeviceSynchronize", 10_010, 5005, 2),
    ]
}

#[test]
fn an_idle_thread_changes_no_conclusion_however_it_sleeps() {
    let alone = path_of(resize_then_gemm(), &[]);
    assert_eq!(row(&alone, "images.py(1): resize")["gain_ns"], 10_000_000);
    let in_frames = |sleep: &str| vec![frame("monitor.py(6): run", 2, 0, 15_030), frame(sleep, 2, 1, 15_028)];
    let polling = (0..15).flat_map(|turn| {
        [
            frame("<built-in function sleep>", 2, turn * 1000 + 1, 700),
            frame("stats.py(3): sample", 2, turn * 1000 + 702, 290),
        ]
    });
    for idle in [
        in_frames(WAIT),
        in_frames("<built-in function sleep>"),
        in_frames("<built-in method acquire of _thread.lock object at 0x7f3a5c1e2d40>"),
        in_frames("Condition.wait (/usr/lib/python3.12/threading.py:295)"),
        in_frames("concurrent/futures/thread.py(81): _worker"),
        vec![
            with(range("monitor", 0, 15_030), json!({"tid": 2})),
            frame("selectors.py(415): select", 2, 1, 15_028),
        ],
        [frame("threading.py(1016): _bootstrap", 2, 0, 15_030)].into_iter().chain(polling).collect(),
    ] {
        let path = path_of(resize_then_gemm().into_iter().chain(idle.clone()), &[]);
        assert_eq!([&path["rows"], &path["notes"]], [&alone["rows"], &alone["notes"]], "{}", idle[1]);
    }
}

#[test]
fn summaries_list_waiting_after_work() {
    let idle = [frame("monitor.py(6): run", 2, 0, 15_030), frame(WAIT, 2, 1, 15_028)];
    let desk = Desk::new();
    desk.trace("t.json", resize_then_gemm().into_iter().chain(idle));
    let summary = desk.json(&["summarize", "t.json"]);
    let (work, waiting) = rows(&summary).split_at(4);
    assert_eq!(column(work, "is_waiting"), json!([false, false, false, false]));
    assert_eq!(column(waiting, "name"), json!([WAIT, "cudaDeviceSynchronize"]));
    assert!(desk.run(&["summarize", "t.json"]).ok().stdout.contains("\nwaiting: 20.03 ms in 2 names\n"));
    assert_eq!(row(&desk.json(&["summarize", "t.json", "--by", "track"]), "thread 2")["busy_ns"], 2000);
    assert_eq!(
        rows(&desk.json(&["summarize", "t.json", "--by", "stack"]))[0]["name"],
        "images.py(1): resize"
    );
}

#[test]
fn a_longer_wait_on_an_idle_thread_fails_no_gate() {
    let desk = Desk::new();
    for run in 0..3 {
        for (side, wait) in [("base", 15_000), ("head", 40_000)] {
            desk.trace(
                &format!("{side}{run}.json"),
                resize_then_gemm().into_iter().chain([frame(WAIT, 2, 0, wait + run)]),
            );
        }
    }
    let sides = [
        "--base",
        "base0.json",
        "base1.json",
        "base2.json",
        "--head",
        "head0.json",
        "head1.json",
        "head2.json",
    ];
    assert_eq!(desk.json(&[&["diff", "--fail-above", "5%"], &sides[..]].concat())["verdict"], "unchanged");
}

#[test]
fn waiting_names_no_straggler() {
    let desk = Desk::new();
    for (rank, idle) in [100, 100, 9000].into_iter().enumerate() {
        desk.trace(&format!("run/{rank}.json"), [slice("task", 0, 1000), slice("worker_idle", 1000, idle)]);
    }
    let ranks = desk.json(&["summarize", "run", "--by", "rank"]);
    assert_eq!(ranks["straggler"], Value::Null);
    assert_eq!(column(rows(&ranks), "work_ns"), json!([1_000_000, 1_000_000, 1_000_000]));
}

/// Each item takes 10 ms to make and 4 ms to use.
#[test]
fn a_consumer_waits_for_the_thread_that_notifies_it() {
    let item = |number: i64| {
        let made = (number + 1) * 10_000;
        let asks = if number == 0 { 0 } else { made - 10_000 + 4050 };
        [
            frame("app.py(1): produce", 2, made - 10_000 + 10, 9990),
            frame("threading.py(394): notify", 2, made, 10),
            frame("queue.py(154): get", 1, asks, made + 50 - asks),
            frame(WAIT, 1, asks + 2, made + 46 - asks),
            frame("app.py(9): consume", 1, made + 50, 4000),
        ]
    };
    let path = path_of((0..5).flat_map(item), &["--what-if", "app.py(1): produce=0.2"]);
    assert_eq!(
        [micros_on(&path, "app.py(1): produce"), micros_on(&path, "app.py(9): consume")],
        [49_950, 4000]
    );
    // One item of 2 ms, and then the consumer sets the pace.
    assert!(
        (22_000..22_400).contains(&(path["predicted_ns"].as_i64().unwrap() / 1000)),
        "{}",
        path["predicted_ns"]
    );
    assert_eq!(notes(&path), []);
}

#[test]
fn a_join_leads_to_the_thread_and_on_to_its_start() {
    let events = [
        frame("app.py(1): setup", 1, 0, 3000),
        frame("<built-in function start_new_thread>", 1, 3000, 50),
        frame("threading.py(1117): join", 1, 3100, 20_000),
        frame("app.py(5): short", 2, 3120, 5000),
        frame("app.py(7): long", 3, 3130, 19_800),
        frame("app.py(9): report", 1, 23_100, 1000),
    ];
    let path = path_of(events, &[]);
    let times = ["app.py(1): setup", "app.py(5): short", "app.py(7): long", "app.py(9): report"]
        .map(|name| micros_on(&path, name));
    assert_eq!(times, [3000, 0, 19_800, 1000]);
}

#[test]
fn mxnet_s_wait_for_its_engine_leads_to_the_operators() {
    let path = Desk::new().json(&["critical-path", &fixture("mxnet/symbolic.json.gz")]);
    assert_eq!(micros_on(&path, "MXNDArrayWaitAll"), 0);
    assert!(rows(&path).iter().take(2).any(|row| row["kind"] == "op"), "{}", path["rows"]);
    // And from those back to the calls that asked for them.
    assert!(micros_on(&path, "step") > 0 && micros_on(&path, "(unexplained)") < 100, "{}", path["rows"]);
}

/// A batch is ready every 30 ms.
fn loop_with_loader(name: &str, first: i64) -> Vec<Value> {
    let step = |number: i64| {
        let ready = first + number * 30_000;
        let asks = if number == 0 { first - 30_000 } else { ready - 20_000 };
        [
            range(name, asks, ready - asks),
            frame("connection.py(917): wait", 1, asks, ready - asks),
            range("train", ready, 10_000),
        ]
    };
    (0..10).flat_map(step).collect()
}

#[test]
fn a_wait_for_a_producer_outside_the_trace_keeps_its_end() {
    let known = path_of(loop_with_loader(LOADER, 30_000), &["--what-if", "train=0.5"]);
    let ends = ["predicted_low_ns", "predicted_ns", "predicted_high_ns"];
    assert_eq!(ends.map(|key| &known[key]), [305_000_000; 3]);
    assert_eq!((micros_on(&known, LOADER), &row(&known, "train")["gain_ns"]), (210_000, &json!(10_000_000)));
    // Slower training uses up the waits first.
    assert_eq!(
        path_of(loop_with_loader(LOADER, 30_000), &["--what-if", "train=2"])["predicted_ns"],
        320_000_000
    );

    // It may as well be the answer to a request, which comes sooner if it is asked for sooner.
    let unknown = path_of(loop_with_loader("fetch", 30_000), &["--what-if", "train=0.5"]);
    assert_eq!(
        (&unknown["predicted_ns"], notes(&unknown)),
        (&json!(305_000_000), vec![("unknown-waker", 1)])
    );
    assert!(unknown["predicted_low_ns"].as_i64() <= Some(260_000_000));
    assert_eq!(
        (&rows(&unknown)[0]["name"], &unknown["reasons"]["unexplained"]),
        (&json!("fetch"), &json!(210_000_000))
    );
}

#[test]
fn what_comes_before_a_loader_starts_still_gains() {
    let events = [range("build_model", 0, 500_000)].into_iter().chain(loop_with_loader(LOADER, 530_000));
    assert_eq!(row(&path_of(events, &[]), "build_model")["gain_ns"], 500_000_000);
}

#[test]
fn a_loader_that_keeps_up_caps_no_gain() {
    let step =
        |number: i64| [range(LOADER, number * 50_000, 1500), range("train", number * 50_000 + 1500, 48_500)];
    assert_eq!(path_of((0..10).flat_map(step), &["--what-if", "train=0.5"])["predicted_ns"], 257_500_000);
}

#[test]
fn a_what_if_on_a_wait_says_that_it_changes_nothing() {
    let events = [frame("app.py(1): pause", 1, 0, 1000), frame("<built-in function sleep>", 1, 1, 998)];
    let path = path_of(events, &["--what-if", "<built-in function sleep>=0"]);
    assert_eq!((micros_on(&path, "app.py(1): pause"), notes(&path)), (1000, vec![("what-if-wait", 1)]));
}

/// The lengths are from the first start of a parallel region to the last end, in the raw rows.
#[test]
fn openmp_s_barriers_and_locks_lead_to_the_thread_that_held_them_up() {
    let [before, after] = [273_050_763.0, 182_967_536.0];
    let path = Desk::new().json(&[
        "critical-path",
        &fixture("openmp/before.sqlite.gz"),
        "--what-if",
        "Critical Region=0.5",
    ]);
    assert_eq!(column(&rows(&path)[..2], "name"), json!(["Critical Region", "Loop"]));
    let gain = path["end_ns"].as_f64().unwrap()
        - path["start_ns"].as_f64().unwrap()
        - path["predicted_ns"].as_f64().unwrap();
    assert!((gain / (before - after) - 1.0).abs() < 0.05, "{gain}");
}

/// An export of Nsight Systems, from ranges and calls to the system with their threads, starts and ends.
fn export(desk: &Desk, file: &str, ranges: &[(&str, i64, i64, i64)], calls: &[(&str, i64, i64, i64)]) {
    let mut sql = String::from(
        "CREATE TABLE NVTX_EVENTS (text, globalTid, start, end); CREATE TABLE OSRT_API (nameId, globalTid, start, end);
        CREATE TABLE StringIds (id, value);",
    );
    let place = |thread: i64, start: i64, end: i64| format!("{}, {start}000, {end}000", (1 << 24) + thread);
    for &(name, thread, start, end) in ranges {
        sql += &format!("INSERT INTO NVTX_EVENTS VALUES ('{name}', {});", place(thread, start, end));
    }
    for (id, &(name, thread, start, end)) in calls.iter().enumerate() {
        sql += &format!(
            "INSERT INTO StringIds VALUES ({id}, '{name}'); INSERT INTO OSRT_API VALUES ({id}, {});",
            place(thread, start, end)
        );
    }
    desk.database(file, &sql);
}

#[test]
fn a_heartbeat_with_ranges_of_its_own_caps_no_gain_even_if_it_is_joined() {
    let naps = Vec::from_iter((0..15).map(|beat| ("usleep", 2, beat * 7000, beat * 7000 + 6900)));
    let joined = [&naps[..], &[("pthread_join", 1, 100_000, 105_010)]].concat();
    for (name, from) in [("beat", 6900), ("tick", 0)] {
        let beats = (0..15).map(|beat| (name, 2, beat * 7000 + from, beat * 7000 + 7000));
        let ranges = Vec::from_iter(beats.chain([("train", 1, 0, 100_000)]));
        for calls in [&naps, &joined] {
            let desk = Desk::new();
            export(&desk, "p.sqlite", &ranges, calls);
            let path = desk.json(&["critical-path", "p.sqlite"]);
            assert_eq!(
                [&rows(&path)[0]["name"], &rows(&path)[0]["gain_ns"]],
                [&json!("train"), &json!(100_000_000)],
                "{name}"
            );
        }
    }
}

#[test]
fn a_range_in_which_a_thread_only_waits_is_waiting_and_fails_no_gate() {
    let desk = Desk::new();
    for run in 0..3 {
        for (side, threads) in [("base", 2..3), ("head", 2..5)] {
            let on_each =
                |name| Vec::from_iter(threads.clone().map(|thread| (name, thread, 0, 100_000 + run)));
            let ranges = [on_each("worker_loop"), vec![("train", 1, 0, 100_000 + run)]].concat();
            export(&desk, &format!("{side}{run}"), &ranges, &on_each("pthread_cond_wait"));
        }
    }
    let summary = desk.json(&["summarize", "head0"]);
    assert_eq!(
        [&rows(&summary)[0]["name"], &row(&summary, "worker_loop")["is_waiting"]],
        [&json!("train"), &json!(true)]
    );
    desk.run(&[
        "diff",
        "--fail-above",
        "5%",
        "--base",
        "base0",
        "base1",
        "base2",
        "--head",
        "head0",
        "head1",
        "head2",
    ])
    .ok();
}

#[test]
fn reading_a_pipe_and_polling_lead_to_the_thread_that_was_waited_for() {
    let ranges = [("load", 2, 0, 19_900), ("fetch", 1, 0, 20_000), ("train", 1, 20_000, 25_000)];
    let polling = Vec::from_iter((0..10).map(|turn| ("usleep", 1, turn * 2000, turn * 2000 + 1990)));
    for calls in [vec![("read", 1, 10, 19_950)], polling] {
        let desk = Desk::new();
        export(&desk, "p.sqlite", &ranges, &calls);
        assert_eq!(micros_on(&desk.json(&["critical-path", "p.sqlite"]), "load"), 19_900, "{}", calls[0].0);
    }
}

#[test]
fn the_start_and_the_stop_of_a_loader_s_workers_do_not_make_it_slow() {
    let mut events = Vec::new();
    let mut now = 0;
    for call in [12_000, 2000, 2000, 2000, 2000, 2000, 2000, 34_000] {
        events.extend([range(LOADER, now, call), range("train", now + call, 40_000)]);
        now += call + 40_000;
    }
    let path = path_of(events, &["--what-if", "train=0.5"]);
    assert_eq!([&path["predicted_ns"], &path["predicted_high_ns"]], [218_000_000; 2]);
}

#[test]
fn a_wait_for_an_answer_keeps_its_length() {
    // The path begins with the first work, so nine waits are on it.
    for (outer, inner) in [
        ("subprocess.py(1259): wait", "<built-in function waitpid>"),
        ("concurrent/futures/_base.py(428): result", WAIT),
    ] {
        let step = |number: i64| {
            let start = number * 30_000;
            [
                frame(outer, 1, start, 20_000),
                frame(inner, 1, start, 20_000),
                range("train", start + 20_000, 10_000),
            ]
        };
        assert_eq!(
            path_of((0..10).flat_map(step), &["--what-if", "train=0.5"])["predicted_ns"],
            230_000_000,
            "{outer}"
        );
    }
}

#[test]
fn a_main_thread_that_mostly_waits_for_its_workers_still_ends_the_path() {
    let ranges = [("gather", 1, 0, 95_000), ("index", 2, 0, 94_900), ("merge", 1, 95_000, 99_000)];
    let calls =
        [("sem_wait", 1, 10, 94_990), ("sem_post", 2, 94_900, 94_910), ("pthread_join", 1, 99_000, 105_000)];
    let desk = Desk::new();
    export(&desk, "p.sqlite", &ranges, &calls);
    let path = desk.json(&["critical-path", "p.sqlite"]);
    assert_eq!([micros_on(&path, "index"), micros_on(&path, "merge")], [94_900, 4000]);
}

#[test]
fn a_track_says_how_much_of_its_busy_time_is_waiting() {
    let desk = Desk::new();
    desk.trace(
        "t.json",
        [
            range("epoch", 0, 10_000),
            range(LOADER, 0, 3000),
            cuda_call("cudaLaunchKernel", 4000, 5, 1),
            kernel("gemm", 7, 4010, 4990, 1),
            cuda_call("cudaDeviceSynchronize", 5000, 4000, 2),
        ],
    );
    let tracks = desk.json(&["summarize", "t.json", "--by", "track"]);
    let thread = row(&tracks, "thread 1");
    assert_eq!([&thread["busy_ns"], &thread["waiting_ns"]], [10_000_000, 7_000_000]);
}

#[test]
fn the_use_of_a_track_counts_from_the_first_work() {
    let desk = Desk::new();
    let elsewhere = with(slice("late", 9500, 500), json!({"tid": 2}));
    desk.trace("t.json", [mark("i", "recording began", 0), slice("work", 8000, 1500), elsewhere]);
    let tracks = desk.json(&["summarize", "t.json", "--by", "track"]);
    assert_eq!(column(rows(&tracks), "utilization"), json!([0.75, 0.25]));
}

#[test]
fn a_thread_does_not_work_while_another_runs_its_collective_or_its_backward_pass() {
    let on_thread = |event: Value| with(event, json!({"tid": 2}));
    let collective =
        [torch("cpu_op", "c10d::allreduce_", 1900, 100), on_thread(range("gloo:all_reduce", 2000, 7000))];
    let pass = [
        torch("cpu_op", "aten::ones_like", 1900, 100),
        on_thread(torch("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 2000, 7000)),
    ];
    let desk = Desk::new();
    for (name, elsewhere) in [("collective.json", collective), ("pass.json", pass)] {
        let own = [range("backward", 0, 10_000), torch("cpu_op", "aten::add_", 9010, 500)];
        desk.trace(name, own.into_iter().chain(elsewhere));
        let tracks = desk.json(&["summarize", name, "--by", "track"]);
        assert_eq!(row(&tracks, "thread 1")["waiting_ns"], 7_000_000, "{name}");
    }
    assert_eq!(rows(&desk.json(&["summarize", "collective.json", "--by", "rank"]))[0]["work_ns"], 3_000_000);
}

#[test]
fn a_long_wait_for_a_collective_is_one_even_if_its_end_is_stamped_late() {
    let waiting_ns = |resumes: i64, stamped: i64| {
        let events = [
            range("backward", 0, 200_000),
            torch("cpu_op", "c10d::allreduce_", 1900, 100),
            with(range("gloo:all_reduce", 2000, stamped - 2000), json!({"tid": 2})),
            torch("cpu_op", "aten::add_", resumes, 20_000),
        ];
        let tracks = Desk::new().trace("t.json", events).json(&["summarize", "t.json", "--by", "track"]);
        row(&tracks, "thread 1")["waiting_ns"].as_i64().unwrap()
    };
    for lateness in [0, 900, 2500, 8000] {
        assert_eq!(waiting_ns(102_000, 102_000 + lateness), 100_000_000, "{lateness}");
    }
    // The thread went on long before the end, or after a pause that is hardly longer than the lateness.
    assert_eq!([waiting_ns(102_000, 117_000), waiting_ns(12_000, 17_000)], [0, 0]);
}
