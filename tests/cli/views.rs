//! The views by operator, class, module, source, collective and memory, on constructed runs. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

fn view(events: impl IntoIterator<Item = Value>, flags: &[&str]) -> Value {
    Desk::new().trace("t.json", events).json(&[&["summarize", "t.json", "--by"], flags].concat())
}

fn launch(name: &str, ts: i64, dur: i64) -> [Value; 2] {
    [cuda_call("cudaLaunchKernel", ts, 2, ts), kernel(name, 7, 1000 + 100 * ts, dur, ts)]
}

fn product(ts: i64, rows: i64) -> Value {
    let args =
        json!({"Input Dims": [[rows, 2000], [2000, 1000]], "Input type": ["c10::BFloat16", "c10::BFloat16"]});
    with(torch("cpu_op", "aten::mm", ts, 8), json!({"args": args}))
}

fn model() -> Vec<Value> {
    let mut events = vec![
        torch("python_function", "net.py(5): forward", 0, 100),
        torch("python_function", "nn.Module: Net_0", 1, 98),
        torch("python_function", "nn.Module: Linear_0", 2, 48),
        torch("python_function", "torch/nn/modules/linear.py(9): forward", 3, 46),
        torch("cpu_op", "aten::linear", 5, 40),
        product(10, 4000),
        product(20, 4000),
        product(30, 1000),
        torch("python_function", "act.py(2): swish", 55, 20),
        torch("cpu_op", "my::swish", 60, 8),
        kernel("old_elementwise_kernel", 7, 0, 7, 999),
    ];
    for (name, ts, dur) in
        [("gemm_a", 12, 40), ("gemm_a", 22, 40), ("gemm_b", 32, 20), ("swish_kernel", 62, 5)]
    {
        events.extend(launch(name, ts, dur));
    }
    events
}

#[test]
fn an_operator_has_a_row_for_each_shape_and_all_work_has_a_row() {
    let found = view(model(), &["op"]);
    assert_eq!(
        column(rows(&found), "name"),
        json!(["aten::mm", "aten::mm", "(no recorded launch)", "my::swish"])
    );
    assert_eq!(column(rows(&found), "gpu_ns"), json!([80_000, 20_000, 7000, 5000]));
    assert_eq!(column(rows(&found), "flops"), json!([32_000_000_000u64, 4_000_000_000u64, null, null]));
    assert_eq!(column(rows(&found), "peak_share"), json!([null, null, null, null]));
    let first = &rows(&found)[0];
    assert_eq!(
        [&first["count"], &first["bytes"], &first["kernels"]],
        [&json!(2), &json!(56_000_000), &json!(["gemm_a"])]
    );
    assert_eq!(first["flops_per_second"], 400_000_000_000_000u64);

    let classes = view(model(), &["class"]);
    assert_eq!(column(rows(&classes), "name"), json!(["gemm", "elementwise", "other"]));
    assert_eq!(column(rows(&classes), "gpu_ns"), json!([100_000, 7000, 5000]));
}

#[test]
fn the_peak_is_the_named_device_s_or_the_user_s() {
    let desk = Desk::new();
    let devices = json!([{"id": 0, "name": "NVIDIA H100 80GB HBM3"}]);
    desk.write("t.json", json!({"deviceProperties": devices, "traceEvents": model()}).to_string());
    let share = |flags: &[&str]| {
        let found = desk.json(&[&["summarize", "t.json", "--by", "op"], flags].concat());
        (rows(&found)[0]["peak_share"].as_f64().unwrap() * 1000.0).round()
    };
    assert_eq!(
        [share(&[]), share(&["--peak-flops", "800T"]), share(&["--peak-bandwidth", "1T"])],
        [404.0, 500.0, 700.0]
    );
    desk.run(&["summarize", "t.json", "--by", "op", "--peak-flops", "989"]).fails(2, "989T");
}

#[test]
fn a_window_keeps_the_operator_of_earlier_launches_and_its_rate() {
    // The first kernel runs from 2,200 to 2,240.
    let found = view(model(), &["op", "--from", "2220us", "--to", "2300us"]);
    let only = &rows(&found)[0];
    assert_eq!(
        [&only["name"], &only["gpu_ns"], &only["flops"]],
        [&json!("aten::mm"), &json!(20_000), &json!(8_000_000_000u64)]
    );
    assert_eq!(
        row(&view(model(), &["module", "--from", "2220us", "--to", "2300us"]), "Net_0/Linear_0")["gpu_ns"],
        20_000
    );
}

#[test]
fn without_operators_the_range_serves_and_then_the_kernel_with_its_grid() {
    let mut events = vec![torch("user_annotation", "outer", 0, 30), torch("user_annotation", "inner", 5, 10)];
    events.extend([launch("a", 7, 30), launch("b", 20, 20)].concat());
    let [call, work] = launch("c", 40, 10);
    let args =
        json!({"correlation": 40, "device": 0, "stream": 7, "grid": [8, 2, 1], "registers per thread": 40});
    events.extend([call, with(work, json!({"args": args}))]);
    let found = view(events, &["op"]);
    assert_eq!(column(rows(&found), "name"), json!(["inner", "outer", "c"]));
    assert_eq!([&row(&found, "c")["grid"], &row(&found, "c")["registers"]], [&json!([8, 2, 1]), &json!(40)]);
}

#[test]
fn a_kernel_has_the_sums_of_its_hardware_counters() {
    let desk = Desk::new();
    let head = "Correlation_Id,Dispatch_Id,Agent_Id,Queue_Id,Process_Id,Thread_Id,Grid_Size,Kernel_Id,Kernel_Name,\
                Workgroup_Size,VGPR_Count,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";
    let lines = [
        "1,1,2,1,9,9,4096,5,scale,256,24,FETCH_SIZE,10,1000,2000",
        "2,2,2,1,9,9,4096,5,scale,256,24,FETCH_SIZE,32,3000,4000",
    ];
    desk.write("counter_collection.csv", [head, lines[0], lines[1], ""].join("\n"));
    let found = desk.json(&["summarize", "counter_collection.csv", "--by", "op"]);
    let scale = row(&found, "scale");
    assert_eq!(
        [&scale["counters"], &scale["grid"], &scale["registers"]],
        [&json!({"FETCH_SIZE": 42.0}), &json!([4096]), &json!(24)]
    );
}

#[test]
fn a_list_is_one_cell_of_csv() {
    let desk = Desk::new();
    let csv = desk
        .trace("t.json", model())
        .run(&["summarize", "t.json", "--by", "op", "--format", "csv"])
        .ok()
        .stdout;
    assert!(csv.lines().nth(1).unwrap().starts_with(r#"aten::mm,"[[4000,2000],[2000,1000]]","#), "{csv}");
    assert!(csv.lines().next().unwrap().contains(",kernels,"));
}

/// The backward pass of the first product, on a thread of its own.
fn with_backward_pass() -> Vec<Value> {
    let elsewhere = |event: Value| with(event, json!({"tid": 2}));
    let flow =
        |phase: &str, ts: i64| with(mark(phase, "fwdbwd", ts), json!({"cat": "fwdbwd", "id": 1, "bp": "e"}));
    let [call, work] = launch("gemm_c", 210, 60);
    let mut events = model();
    events.extend([flow("s", 10), elsewhere(flow("f", 202)), elsewhere(call), work]);
    events.push(elsewhere(torch("cpu_op", "autograd::engine::evaluate_function: MmBackward0", 200, 30)));
    events.push(elsewhere(torch("cpu_op", "MmBackward0", 202, 20)));
    events
}

#[test]
fn a_module_and_a_line_have_the_work_of_their_backward_pass() {
    let modules = view(with_backward_pass(), &["module"]);
    assert_eq!(column(rows(&modules), "name"), json!(["Net_0", "Net_0/Linear_0", "(no recorded launch)"]));
    assert_eq!(column(rows(&modules), "gpu_ns"), json!([165_000, 160_000, 7000]));
    assert_eq!(column(rows(&modules), "gpu_exclusive_ns"), json!([5000, 160_000, 7000]));
    assert_eq!([&rows(&modules)[0]["gpu_backward_ns"], &rows(&modules)[0]["exclusive_ns"]], [60_000, 50_000]);

    let sources = view(with_backward_pass(), &["source", "--sort", "gpu"]);
    assert_eq!(column(rows(&sources), "source"), json!(["net.py:5", "", "act.py:2"]));
    assert_eq!(column(rows(&sources), "gpu_ns"), json!([160_000, 7000, 5000]));
    assert_eq!(column(rows(&sources), "exclusive_ns"), json!([110_000, 0, 20_000]));
}

#[test]
fn rows_by_name_can_be_sorted_by_gpu_time() {
    let found = view(model(), &["name", "--sort", "gpu", "--match", "aten|my::"]);
    assert_eq!(column(rows(&found), "gpu_ns"), json!([100_000, 100_000, 5000]));
    let desk = Desk::new();
    desk.trace("t.json", model())
        .run(&["summarize", "t.json", "--by", "rank", "--sort", "gpu"])
        .fails(2, "--sort");
}

#[test]
fn samples_go_by_their_innermost_function() {
    let desk = Desk::new();
    let frames = json!({"1": {"name": "main"}, "2": {"name": "solve", "parent": "1"}});
    let samples = ["2", "1", "2"].map(|frame| json!({"ts": 5, "pid": 1, "tid": 1, "sf": frame}));
    desk.write(
        "t.json",
        json!({"traceEvents": [slice("a", 0, 9)], "stackFrames": frames, "samples": samples}).to_string(),
    );
    let found = desk.json(&["summarize", "t.json", "--by", "source"]);
    assert_eq!([&row(&found, "solve")["samples"], &row(&found, "main")["samples"]], [2, 1]);
}

#[test]
fn a_collective_is_split_into_waiting_transfer_and_exposed_time() {
    let desk = Desk::new();
    // Rank 1 comes 600 late to each of three. The first 200 of rank 0's wait are beside a kernel.
    for (rank, delay) in [(0, 0), (1, 600)] {
        let events = (0..3).flat_map(|index| {
            let start = 100 + 2000 * index;
            let args = json!({
                "correlation": start, "device": 0, "stream": 9, "Collective name": "allreduce", "In msg nelems": 250_000,
                "dtype": "Float", "Group size": 2, "Process Group Name": "0", "Process Group Ranks": "[0, 1]",
            });
            let collective = with(kernel("ncclDevKernel_Generic", 9, start + delay, 1000 - delay, 0), json!({"args": args}));
            [cuda_call("cudaLaunchKernel", start - 50, 5, start), collective, kernel("gemm", 7, start, 200, start + 1)]
        });
        let info = json!({"rank": rank, "world_size": 2});
        let trace = json!({"distributedInfo": info, "traceEvents": Vec::from_iter(events)});
        desk.write(&format!("ranks/{rank}.json"), trace.to_string());
    }
    let found = desk.json(&["summarize", "ranks", "--by", "collective"]);
    let keys = [
        "count",
        "bytes",
        "time_ns",
        "wait_ns",
        "exposed_ns",
        "bytes_per_second",
        "bus_bytes_per_second",
        "last_rank",
    ];
    let expected = [3i64, 3_000_000, 2_100_000, 900_000, 1_800_000, 2_500_000_000, 2_500_000_000, 1];
    assert_eq!(keys.map(|key| row(&found, "allreduce")[key].as_i64().unwrap()), expected);
}

/// The fixtures' sources have 8 messages of 4 MiB from each stage to the next, and reduce one double.
#[test]
fn mpi_sizes_are_the_programs_own() {
    let desk = Desk::new();
    let by_collective = |program: &str| desk.json(&["summarize", &fixture(program), "--by", "collective"]);
    let messages = by_collective("mpi/large_messages/before");
    let sends = Vec::from_iter(rows(&messages).iter().filter(|row| row["name"] == "MPI_Send").cloned());
    assert_eq!(
        [column(&sends, "count"), column(&sends, "size_bytes")],
        [json!([8, 8]), json!([4 << 20, 4 << 20])]
    );
    assert_eq!(row(&by_collective("mpi/persistent_grid/before"), "MPI_Iallreduce")["size_bytes"], 8);
}

#[test]
fn a_server_s_steps_are_grouped_by_phase_and_batch_size() {
    let mut events = Vec::new();
    let steps = [
        ("step[EXTEND bs=2 toks=500]", 900),
        ("step[DECODE bs=8]", 100),
        ("step[DECODE bs=8]", 300),
        ("step[DECODE bs=4]", 80),
    ];
    let mut now = 0;
    for (name, length) in steps {
        let call = if name.contains("DECODE") { "cudaGraphLaunch" } else { "cudaLaunchKernel" };
        events.push(torch("user_annotation", name, now, length));
        events.push(cuda_call(call, now + 25, 5, now + 1));
        events.extend(
            [30, 40].map(|start| {
                kernel("k", 7, now + start, if start == 30 { 10 } else { length - 40 }, now + 1)
            }),
        );
        now += length;
    }
    let found = view(events, &["step"]);
    assert_eq!(column(rows(&found), "graph_count"), json!([0, 1, 1, 1]));
    let groups = found["groups"].as_array().unwrap();
    assert_eq!(
        [column(groups, "phase"), column(groups, "batch_size")],
        [json!(["prefill", "decode", "decode"]), json!([2, 4, 8])]
    );
    assert_eq!(
        [column(groups, "median_ns"), column(groups, "replayed_count")],
        [json!([900_000, 80_000, 200_000]), json!([0, 1, 2])]
    );
    assert_eq!(column(groups, "mean_host_gap_ns"), json!([30_000, 30_000, 30_000]));
}

#[test]
fn a_peak_of_memory_is_held_by_what_was_allocated_and_not_yet_freed() {
    let change = |ts: i64, address: i64, bytes: i64, total: i64| {
        let args = json!({
            "Addr": address, "Bytes": bytes, "Total Allocated": total, "Total Reserved": 4096, "Device Type": 1, "Device Id": 0,
        });
        with(mark("i", "[memory]", ts), json!({"cat": "cpu_instant_event", "s": "t", "args": args}))
    };
    let events = [
        torch("cpu_op", "aten::linear", 0, 10),
        torch("cpu_op", "aten::empty", 1, 2),
        change(2, 1, 300, 1300),
        change(5, 2, 50, 1350),
        change(8, 2, -50, 1300),
        torch("cpu_op", "aten::add", 20, 10),
        change(22, 2, 200, 1500),
        change(25, 1, -300, 1200),
    ];
    let memory = rows(&view(events.clone(), &["memory"]))[0].clone();
    assert_eq!(
        [&memory["peak_bytes"], &memory["peak_at_ns"], &memory["reserved_bytes"]],
        [1500, 22_000, 4096]
    );
    let holders = memory["holders"].as_array().unwrap();
    assert_eq!(column(holders, "name"), json!(["(before the recording)", "aten::linear", "aten::add"]));
    assert_eq!(column(holders, "bytes"), json!([1000, 300, 200]));
    assert_eq!(rows(&view(events.clone(), &["memory", "--to", "15us"]))[0]["peak_bytes"], 1350);
    assert_eq!(row(&view(events, &["counter"]), "allocated bytes")["peak"], 1500.0);
    assert_eq!(notes(&view(model(), &["memory"])), [("no-memory", 1)]);
}

#[test]
fn a_counter_of_memory_names_no_holder_that_it_cannot_tell() {
    let level =
        |ts: i64, bytes: i64| with(mark("C", "Memory: cpu/0", ts), json!({"args": {"Memory: cpu/0": bytes}}));
    // Either of the two blocks of 100 may be the one that is freed.
    let events = [
        slice("a", 0, 10),
        level(5, 100),
        slice("b", 20, 10),
        level(25, 200),
        level(35, 100),
        slice("c", 40, 10),
        level(45, 400),
    ];
    let found = view(events, &["memory"]);
    assert_eq!(
        row(&found, "cpu/0")["holders"],
        json!([{"name": "c", "bytes": 300}, {"name": "(unknown)", "bytes": 100}])
    );
}

/// In the fixture's program `chain_a` to `chain_d` follow each other.
#[test]
fn a_path_can_end_with_a_task_and_its_steps_say_where_they_come_from() {
    let desk = Desk::new();
    let run = fixture("legion/chain.gz");
    let path = desk.json(&["critical-path", &run, "--to-span", "chain_b"]);
    let names = Vec::from_iter(
        rows(&path).iter().filter_map(|row| row["name"].as_str()).filter(|name| name.starts_with("chain_")),
    );
    assert_eq!(names, ["chain_b", "chain_a"]);
    let sql = "SELECT end_ns, operation FROM spans WHERE name = 'chain_b'";
    let task = rows(&desk.json(&["query", &sql.replace("operation", "args ->> 'op_id' AS operation"), &run]))
        [0]
    .clone();
    let last = path["steps"].as_array().unwrap().last().unwrap();
    assert_eq!([&last["end_ns"], &last["operation"]], [&task["end_ns"], &task["operation"]]);
    desk.run(&["critical-path", &run, "--to-span", "chain_b:1"]).fails(2, "--to-span");

    let waits = desk.json(&[
        "query",
        "SELECT backtrace FROM waits WHERE name = 'top_level' AND backtrace != ''",
        &run,
    ]);
    let backtrace = rows(&waits)[0]["backtrace"].as_str().unwrap();
    assert!(backtrace.starts_with("stack trace") && !backtrace.contains('\u{1b}'), "{backtrace}");
    let by_kind = desk.run(&["summarize", &run, "--by", "kind"]).ok().stdout;
    assert!(!by_kind.lines().find(|line| line.ends_with("instance")).unwrap().contains('%'), "{by_kind}");
}
