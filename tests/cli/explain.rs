//! `explain` on programs whose faults are known by construction. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

fn explained(events: impl IntoIterator<Item = Value>, flags: &[&str]) -> Value {
    Desk::new().trace("t.json", events).json(&[&["explain", "t.json"], flags].concat())
}

#[track_caller]
fn finding<'a>(explanation: &'a Value, code: &str) -> &'a Value {
    let found = rows(explanation).iter().find(|row| row["code"] == code);
    found.unwrap_or_else(|| panic!("no `{code}` in {explanation:#}"))
}

#[track_caller]
fn assert_about(value: &Value, micros: i64) {
    let found = value.as_i64().unwrap() / 1000;
    assert!((found - micros).abs() <= micros / 50, "{found} us, not {micros}");
}

fn step(number: i64, ts: i64, dur: i64) -> Value {
    torch("user_annotation", &format!("ProfilerStep#{number}"), ts, dur)
}

/// An operator that launches one kernel, which starts 10 us after it.
fn launch(name: &str, ts: i64, kernel_dur: i64) -> [Value; 3] {
    [
        torch("cpu_op", name, ts, 8),
        cuda_call("cudaLaunchKernel", ts + 2, 4, ts + 1),
        kernel("sm90_gemm", 7, ts + 10, kernel_dur, ts + 1),
    ]
}

/// Each step has host code of the given length, and then waits for a kernel of 1,000.
fn steps_with(prepare: &str, lengths: &[i64]) -> Vec<Value> {
    let mut events = Vec::new();
    let mut now = 0;
    for (number, &length) in (0..).zip(lengths) {
        events.push(step(number, now, length + 1012));
        events.push(torch("python_function", "train.py(7): train_step", now, length + 1012));
        events.push(torch("python_function", prepare, now, length));
        now += length;
        events.extend(launch("aten::mm", now, 1000));
        events.push(torch("cpu_op", "aten::item", now + 9, 1003));
        events.push(cuda_call("cudaStreamSynchronize", now + 10, 1001, now + 2));
        now += 1012;
    }
    events
}

#[test]
fn a_gpu_that_is_kept_busy_gets_no_finding() {
    let events = (0..4).flat_map(|index| {
        let [operator, call, work] = launch("aten::mm", 20 * index, 5000);
        [step(index, 20 * index, 20), operator, call, with(work, json!({"ts": 10 + 5000 * index}))]
    });
    let explanation = explained(events, &[]);
    assert_eq!((&explanation["bound"], rows(&explanation).len()), (&json!("device"), 0));
    assert!(explanation["shares"]["device"].as_f64().unwrap() > 0.99);
    assert_eq!(explanation["next"], "spanwise summarize t.json --by op");
}

#[test]
fn host_code_that_starves_the_gpu_is_named_with_its_stack() {
    let explanation = explained(steps_with("data.py(3): augment", &[3000; 4]), &[]);
    let first = &rows(&explanation)[0];
    assert_eq!([&explanation["bound"], &first["code"]], ["host", "host-starves-gpu"]);
    assert_eq!(first["names"][0], "data.py(3): augment");
    assert_about(&first["gain_ns"], 4 * 3000);
    let evidence = first["evidence"][0].as_str().unwrap();
    assert!(
        evidence.contains("4 gaps") && evidence.ends_with("train_step > data.py(3): augment"),
        "{evidence}"
    );
}

#[test]
fn a_synchronisation_gains_only_what_can_then_overlap() {
    // Without the waits, the host code of the last three steps would run beside the kernels before them.
    let explanation = explained(steps_with("data.py(3): augment", &[400; 4]), &[]);
    let found = finding(&explanation, "synchronisation");
    assert_about(&found["gain_ns"], 3 * 412);
    assert_eq!(found["gain_low_ns"], 0);
    assert_eq!(found["names"], json!(["train.py(7): train_step", "aten::item", "cudaStreamSynchronize"]));

    let with_no_host_work = explained(steps_with("data.py(3): augment", &[1; 4]), &[]);
    assert_eq!(rows(&with_no_host_work), [Value::Null; 0]);
}

#[test]
fn a_slow_first_step_is_warm_up_and_a_later_one_is_an_outlier() {
    let mut lengths = [10; 10];
    lengths[0] = 50_000;
    let warmed = explained(steps_with("data.py(3): augment", &lengths), &[]);
    assert_eq!([&warmed["bound"], &warmed["steps"]["warm_up_count"]], [&json!("device"), &json!(1)]);
    assert_eq!((&warmed["start_ns"], rows(&warmed).len()), (&json!(51_012_000), 0));

    lengths[6] = 4010;
    let uneven = explained(steps_with("data.py(3): augment", &lengths), &[]);
    let outliers = finding(&uneven, "outlier-steps");
    assert_eq!(
        [&outliers["gain_ns"], &outliers["names"]],
        [&json!(4_000_000), &json!(["data.py(3): augment"])]
    );
    assert!(outliers["evidence"][0].as_str().unwrap().contains("step 6"));
}

#[test]
fn outliers_of_steps_that_run_side_by_side_promise_no_gain() {
    let thread = |tid: i64| {
        let start = move |number: i64| tid + 100 * number + if number > 10 * tid { 9000 } else { 0 };
        let step = move |number| slice("step", start(number), start(number + 1) - start(number));
        (0..50).map(move |number| with(step(number), json!({"tid": tid})))
    };
    let explanation = explained((1..=3).flat_map(thread), &[]);
    let outliers = finding(&explanation, "outlier-steps");
    assert!(
        outliers["gain_ns"].is_null() && outliers["time_ns"].as_i64() <= explanation["length_ns"].as_i64()
    );
}

#[test]
fn a_loader_is_input_and_an_allocator_is_allocation() {
    let loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__";
    let loading = explained(steps_with(loader, &[2000; 3]), &[]);
    assert_eq!([&loading["bound"], &rows(&loading)[0]["code"]], ["input", "input"]);
    assert_about(&rows(&loading)[0]["gain_ns"], 3 * 2000);

    let mut events = steps_with("pool.py(1): grow", &[2000; 3]);
    events.extend((0..3).map(|index| cuda_call("cudaMalloc", 3012 * index + 1, 1990, 100_000 + index)));
    let first = rows(&explained(events, &[]))[0].clone();
    assert_eq!([&first["code"], &first["names"][0]], ["allocation", "cudaMalloc"]);
    assert_about(&first["gain_ns"], 3 * 1990);
}

#[test]
fn many_short_launches_gain_all_but_the_kernels_time() {
    let events = (0..200).flat_map(|index| launch("aten::add", 20 * index, 2));
    let first = rows(&explained(events, &[]))[0].clone();
    assert_eq!(first["code"], "short-launches");
    assert!((3400..=3600).contains(&(first["gain_ns"].as_i64().unwrap() / 1000)), "{first}");
}

#[test]
fn only_a_large_copy_of_memory_that_is_not_pinned_is_a_pageable_one() {
    let first_code = |memory: &str, bytes: i64| {
        let copy = kernel(&format!("Memcpy HtoD ({memory} -> Device)"), 7, 10, 3000, 5000);
        let args = json!({"correlation": 5000, "device": 0, "stream": 7, "bytes": bytes});
        let copy = with(copy, json!({"cat": "gpu_memcpy", "args": args}));
        let events =
            [cuda_call("cudaMemcpy", 0, 3012, 5000), copy].into_iter().chain(launch("aten::mm", 3015, 1000));
        let explanation = explained(events, &[]);
        assert_eq!(explanation["bound"], "copy");
        rows(&explanation)[0]["code"].clone()
    };
    assert_eq!(first_code("Pageable", 1 << 24), "pageable-copies");
    assert_eq!([first_code("Pinned", 1 << 24), first_code("Pageable", 8)], ["copies", "copies"]);
}

#[test]
fn an_operator_is_below_its_roofline_only_on_a_device_whose_peak_is_known() {
    let [operator, call, work] = launch("aten::mm", 0, 1000);
    let args = json!({"Input Dims": [[1000, 1000], [1000, 3000]], "Input type": ["c10::Half", "c10::Half"]});
    let events = [with(operator, json!({"args": args})), call, work];
    let unknown = explained(events.clone(), &[]);
    assert_eq!((rows(&unknown).len(), notes(&unknown)), (0, vec![("unknown-peak", 1)]));
    // 6 TFLOP/s are a tenth of this peak, so at 60% of it the kernel would take a sixth of its time.
    let known = explained(events, &["--peak-flops", "60T", "--peak-bandwidth", "1T"]);
    let found = finding(&known, "below-roofline");
    assert_eq!(found["names"], json!(["aten::mm"]));
    assert_about(&found["gain_ns"], 833);
}

#[test]
fn lost_kernels_make_the_bound_unknown_and_say_how_to_record_them() {
    let events = (0..40).flat_map(|index| launch("aten::mm", 100 * index, 50));
    let events =
        events.filter(|event| event["cat"] != "kernel" || event["ts"].as_i64().unwrap() % 1000 < 100);
    let explanation = explained(events, &[]);
    assert_eq!([&explanation["bound"], &explanation["shares"]["unknown"]], [&json!("unknown"), &json!(1.0)]);
    assert_eq!(column(rows(&explanation), "gain_ns"), json!([null]));
    assert!(rows(&explanation)[0]["advice"].as_str().unwrap().contains("schedule()"), "{explanation:#}");
}

/// Their sources say which phase of which rank is slow.
#[test]
fn the_planted_phase_and_rank_come_first_and_only_a_chain_has_bubbles() {
    let desk = Desk::new();
    for (program, phase, rank, has_bubbles) in
        [("large_messages", "encode", 1, true), ("persistent_grid", "relax", 3, false)]
    {
        let explanation = desk.json(&["explain", &fixture(&format!("mpi/{program}/before"))]);
        let first = &rows(&explanation)[0];
        assert_eq!([&first["code"], &first["names"][0]], ["straggler", phase]);
        assert_eq!([&first["ranks"], &explanation["straggler"]], [&json!([rank]), &json!(rank)]);
        let bubbles = rows(&explanation).iter().find(|row| row["code"] == "pipeline-bubbles");
        assert_eq!(bubbles.map(|row| &row["ranks"]), has_bubbles.then_some(&json!([0, 1, 2])), "{program}");
    }
}

#[test]
fn communication_that_compute_hides_is_no_finding() {
    let with_collective_at = |start: i64| {
        let collective = kernel("ncclDevKernel_AllReduce_Sum_f32_RING_LL", 9, start, 3000, 77);
        let calls = [cuda_call("cudaLaunchKernel", start - 8, 4, 77), collective];
        explained(launch("aten::mm", 0, 4000).into_iter().chain(calls), &[])
    };
    assert_eq!(rows(&with_collective_at(30)), [Value::Null; 0]);
    let exposed = with_collective_at(4020);
    assert_eq!(finding(&exposed, "exposed-communication")["time_ns"], 3_000_000);
}

#[test]
fn a_command_that_is_offered_keeps_the_selection_and_takes_a_name_as_text() {
    let desk = Desk::new();
    let name = "-x'; touch gotcha; echo '$(touch gotcha)";
    desk.trace("my trace.json", [slice("outer", 0, 1000), slice(name, 0, 900)]);
    let explanation = desk.json(&["explain", "my trace.json", "--within", "outer"]);
    let command = rows(&explanation)[0]["next"].as_str().unwrap();
    let script = format!(r#"spanwise() {{ "$0" "$@"; }}; {command} --format json"#);
    let path = Outcome::of(&mut desk.command_of("sh", &["-c", &script, BINARY])).json();
    assert_eq!(path["predicted_ns"], 550_000);
    assert!(command.contains("--within outer") && !desk.path("gotcha").exists());
}

#[test]
fn a_thread_trace_is_explained_by_the_stalls_of_a_wave() {
    // In `xtask/fuzz/seeds`, two waves stall for 100 and 20 cycles.
    let desk = Desk::new();
    let run = fixture("snapshots/v1/thread_trace.spw");
    let explanation = desk.json(&["explain", &run]);
    assert_eq!(explanation["bound"], "device");
    let gains: i64 = rows(&explanation).iter().filter_map(|row| row["gain_cycles"].as_i64()).sum();
    assert_eq!(gains, 60);
    let by_class = |wave: &Value| {
        wave["stall_cycles_by_class"].as_object().unwrap().values().filter_map(Value::as_i64).sum()
    };
    let mut stalls: Vec<i64> =
        rows(&desk.json(&["summarize", &run, "--by", "wave"])).iter().map(by_class).collect();
    stalls.sort_unstable();
    assert_eq!(stalls, [20, 100]);
}

#[test]
fn the_readme_shows_what_explain_prints() {
    let readme = include_str!("../../README.md");
    let desk = Desk::new();
    let mut command = desk.command(&["explain", "fixtures/mpi/large_messages/before"]);
    let printed = Outcome::of(command.current_dir(env!("CARGO_MANIFEST_DIR"))).ok().stdout;
    assert_eq!(code_blocks(readme, "text").next(), Some(&*printed));
    assert!(printed.lines().count() <= 24);
}

#[test]
fn work_that_comes_back_is_no_warm_up_and_a_lasting_slowdown_is_called_so() {
    let lengths = Vec::from_iter((0..12).map(|step| if step % 4 == 0 { 9000 } else { 10 }));
    assert_eq!(explained(steps_with("io.py(1): save", &lengths), &[])["steps"]["warm_up_count"], 0);

    let lengths = Vec::from_iter((0..12).map(|step| if step >= 8 { 900 } else { 10 }));
    let slowed = explained(steps_with("io.py(1): save", &lengths), &[]);
    assert!(finding(&slowed, "outlier-steps")["advice"].as_str().unwrap().contains("from step 8 on"));
}

#[test]
fn a_short_copy_call_that_outlasts_its_copy_has_waited() {
    let round = |at: i64| {
        let copy = with(
            kernel("Memcpy DtoH (Device -> Pageable)", 7, at + 111, 2, at + 2),
            json!({"cat": "gpu_memcpy"}),
        );
        launch("aten::mm", at, 100)
            .into_iter()
            .chain([cuda_call("cudaMemcpyAsync", at + 35, 81, at + 2), copy])
    };
    let explanation = explained((0..100).flat_map(|number| round(120 * number)), &[]);
    assert_eq!(explanation["bound"], "device");
    assert!(finding(&explanation, "synchronisation")["gain_ns"].as_i64() > Some(0));
}

#[test]
fn the_pause_before_a_profilers_last_wait_is_left_out() {
    let work =
        launch("aten::mm", 0, 5000).into_iter().chain([cuda_call("cudaDeviceSynchronize", 50_000, 5, 99)]);
    let explanation = explained(work, &[]);
    assert_eq!([&explanation["bound"], &explanation["end_ns"]], [&json!("device"), &json!(5_010_000)]);
}

#[test]
fn ranks_that_take_turns_at_being_last_are_an_imbalance() {
    let desk = Desk::new();
    for rank in 0..2 {
        let round = |number: i64| {
            let (at, work) = (1010 * number, if number % 2 == rank { 1000 } else { 200 });
            [slice("solve", at, work), slice("meet", at + work, 1010 - work)]
        };
        desk.trace(&format!("ranks/{rank}.json"), (0..10).flat_map(round));
    }
    let explanation = desk.json(&["explain", "ranks", "--collective", "meet"]);
    // Each waits 800 in half of the rounds.
    assert_about(&finding(&explanation, "imbalance")["time_ns"], 4000);
    assert!(explanation["straggler"].is_null());
}

#[test]
fn a_window_that_reaches_beyond_the_run_leaves_out_no_more_than_the_run_has() {
    let steps = || (0..8).map(|number| step(number, number * 1000, 1000));
    for window in [&["--from", "2ms"][..], &["--to", "6ms"], &["--from", "2ms", "--to", "99s"]] {
        let explanation = explained(steps(), window);
        assert_eq!(explanation["steps"]["count"], 6, "{window:?}");
        assert!(!explanation.to_string().contains("Left out"), "{explanation:#}");
    }
}

#[test]
fn a_straggler_whose_time_no_span_describes_is_advised_to_add_ranges() {
    let desk = Desk::new();
    for (rank, pause) in [(0, 1000), (1, 9000)] {
        let one_step = |number: i64| {
            let start = number * 10_000;
            [step(number, start, 10_000), torch("user_annotation", "meet", start + pause, 10_000 - pause)]
        };
        let events = Vec::from_iter((0..6).flat_map(one_step));
        let trace = json!({"distributedInfo": {"rank": rank, "world_size": 2}, "traceEvents": events});
        desk.write(&format!("ranks/{rank}.json"), trace.to_string());
    }
    let explanation = desk.json(&["explain", "ranks", "--collective", "meet"]);
    let straggler = finding(&explanation, "straggler");
    assert_eq!(straggler["ranks"], json!([1]));
    assert!(straggler["advice"].as_str().unwrap().starts_with("No span describes that code"), "{straggler}");
}
