//! One small run, written in each of ROCm's formats: a range, a launch and its kernel, and a blocking copy.

use serde_json::{Value, json};

use crate::support::*;

/// Times are near those of a real clock, where a float would lose nanoseconds.
const ZERO: i64 = 9_100_000_000_000_001;

fn at(micros: i64) -> i64 {
    ZERO + micros * 1000
}

#[track_caller]
fn is_the_run(desk: &Desk, run: &str, copy: &str) -> Value {
    let summary = desk.json(&["summarize", run]);
    let mut expected = micros([
        ("gemm", 1, 500, 500),
        ("hipLaunchKernel", 1, 10, 10),
        ("hipMemcpy", 1, 580, 580),
        (copy, 1, 50, 50),
        ("step", 1, 600, 600),
    ]);
    expected.sort();
    assert_eq!(times_of(&summary), expected);
    assert_eq!(
        [&row(&summary, "step")["gpu_ns"], &summary["process_count"], &summary["duration_ns"]],
        [550_000, 1, 600_000]
    );
    assert_eq!(rows(&desk.json(&["critical-path", run]))[0]["name"], "gemm");
    summary
}

fn tables() -> [(&'static str, String); 5] {
    let calls = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    let kernels = "Kind,Agent_Id,Queue_Id,Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp";
    let copies = "Kind,Direction,Stream_Id,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    [
        ("marker_api_trace", format!("{calls}\nMARKER_CORE_API,step,7,7,1,{},{}\n", at(0), at(600))),
        (
            "hip_api_trace",
            format!(
                "{calls}\nHIP_RUNTIME_API,hipLaunchKernel,7,7,2,{},{}\nHIP_RUNTIME_API,hipMemcpy,7,7,3,{},{}\n",
                at(0),
                at(10),
                at(10),
                at(590)
            ),
        ),
        (
            "kernel_trace",
            format!("{kernels}\n\"KERNEL_DISPATCH\",\"Agent 2\",1,\"gemm\",2,{},{}\n", at(20), at(520)),
        ),
        (
            "memory_copy_trace",
            format!(
                "{copies}\nMEMORY_COPY,MEMORY_COPY_DEVICE_TO_HOST,0,Agent 2,Agent 0,3,{},{}\n",
                at(530),
                at(580)
            ),
        ),
        ("agent_info", "Logical_Node_Id,Agent_Type,Product_Name\n0,CPU,a CPU\n2,GPU,a GPU\n".into()),
    ]
}

#[test]
fn the_csv_files_of_a_process_are_one_rank_however_they_were_saved() {
    let desk = Desk::new();
    for (name, text) in tables() {
        desk.write(&format!("plain/7_{name}.csv"), &text)
            .write(&format!("two/7_{name}.csv"), &text)
            .write(&format!("two/8_{name}.csv"), &text);
        let (titles, body) = text.split_once('\n').unwrap();
        desk.write(
            &format!("saved/7_{name}.csv"),
            format!("\u{feff}Export\n{}\n{body}", titles.to_uppercase())
                .replace(',', ";")
                .replace('\n', "\r\n"),
        );
    }
    desk.write("plain/7_kernel_stats.csv", "Name,Calls,TotalDurationNs\ngemm,1,500000\n");
    let summary = is_the_run(&desk, "plain", "MEMORY_COPY_DEVICE_TO_HOST");
    assert_eq!(
        [&summary["devices"][0]["name"], &summary["devices"][0]["model"], &summary["notes"]],
        [&json!("GPU 0"), &json!("a GPU"), &json!([])]
    );
    assert_eq!(desk.json(&["summarize", "saved"]), summary);
    assert_eq!(desk.json(&["summarize", "two"])["process_count"], 2);
    desk.run(&["summarize", "plain/7_kernel_stats.csv"]).fails(3, "has no events");
    desk.write("plain/7_hip_api_trace.csv", tables()[1].1.replace("hipMemcpy", "hipMemcpz"));
    assert_eq!(row(&desk.json(&["summarize", "plain"]), "hipMemcpz")["count"], 1);
}

#[test]
fn damaged_csv_is_counted_or_refused() {
    let (desk, calls) = (Desk::new(), &tables()[1].1);
    assert_eq!(
        notes(&desk.write("cut.csv", &calls[..calls.len() - 25]).json(&["summarize", "cut.csv"])),
        [("truncated", 1)]
    );
    desk.write("rounded.csv", calls.replace(&at(0).to_string(), "9.1E+15"))
        .run(&["summarize", "rounded.csv"])
        .fails(3, "a spreadsheet has rounded");
    desk.write("results.csv", "Index,KernelName,gpu-id\n0,gemm,1\n")
        .run(&["summarize", "results.csv"])
        .fails(3, "--timestamp on");
}

#[test]
fn a_csv_file_that_lacks_a_column_is_refused_by_that_columns_name() {
    let [_, (_, calls), (_, kernels), (_, copies), _] = tables();
    let counters =
        "Agent_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n1,k,WAVES,6,1,3\n";
    for (table, text, titles) in [
        ("hip_api_trace", &*calls, &["Domain", "Function", "Start_Timestamp", "End_Timestamp"][..]),
        ("kernel_trace", &kernels, &["Kernel_Name", "Agent_Id", "Start_Timestamp", "End_Timestamp"]),
        ("memory_copy_trace", &copies, &["Direction", "Start_Timestamp"]),
        ("counter_collection", counters, &["Kernel_Name", "Counter_Name"]),
    ] {
        for title in titles {
            let (desk, file) = (Desk::new(), format!("7_{table}.csv"));
            desk.write(&file, text.replace(title, "Other")).write("7_marker_api_trace.csv", &tables()[0].1);
            for run in [&*file, "."] {
                desk.run(&["summarize", run])
                    .fails(3, &format!("{file}: this CSV file of rocprofv3's lacks the column {title}"));
            }
        }
    }
    let foreign = "Kernel_Name,Duration\ngemm,5\n";
    Desk::new().write("t.csv", foreign).run(&["summarize", "t.csv"]).fails(3, "not in a format");
}

#[test]
fn counters_alone_give_each_kernel_once() {
    let titles = "Agent_Id,Queue_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";
    let text = format!("{titles}\n1,1,gemm,SQ_WAVES,64,10,30\n1,1,gemm,FETCH_SIZE,1.5,10,30\n");
    let summary = Desk::new().write("7_counter_collection.csv", text).json(&["summarize", "."]);
    assert_eq!(
        (&row(&summary, "gemm")["count"], column(summary["counters"].as_array().unwrap(), "peak")),
        (&json!(1), json!([64.0, 1.5]))
    );
}

#[test]
fn rocpd_is_joined_by_stack_id_and_keeps_the_environment_out() {
    let desk = Desk::new();
    let sql = format!(
        r#"CREATE TABLE rocpd_metadata (tag, value); INSERT INTO rocpd_metadata VALUES ('schema_version', '3');
        CREATE TABLE rocpd_string (id, string);
        INSERT INTO rocpd_string VALUES (1, 'MARKER_CORE_RANGE_API'), (2, 'HIP_RUNTIME_API_EXT'), (3, 'hipLaunchKernel'), (4, 'hipMemcpy'),
            (5, 'MEMORY_COPY_DEVICE_TO_HOST'), (6, 'roctxThreadRangeA');
        CREATE TABLE rocpd_event (id, category_id, stack_id, correlation_id, extdata);
        INSERT INTO rocpd_event VALUES (1, 1, 1, 0, '{{"message":"step"}}'), (2, 2, 2, 0, ''), (3, 2, 3, 0, ''), (4, 0, 2, 0, ''), (5, 0, 3, 0, '');
        CREATE TABLE rocpd_info_process (id, pid, environment); INSERT INTO rocpd_info_process VALUES (1, 7, 'TOKEN=secret');
        CREATE TABLE rocpd_info_agent (id, type, type_index); INSERT INTO rocpd_info_agent VALUES (0, 'CPU', 0), (5, 'GPU', 3);
        CREATE TABLE rocpd_info_kernel_symbol (id, display_name); INSERT INTO rocpd_info_kernel_symbol VALUES (9, 'gemm');
        CREATE TABLE regions (pid, tid, start, end, name_id, event_id);
        INSERT INTO regions VALUES (1, 7, 0, 600, 6, 1), (1, 7, 0, 10, 3, 2), (1, 7, 10, 590, 4, 3);
        CREATE VIEW rocpd_region AS SELECT pid, tid, {ZERO} + start * 1000 AS start, {ZERO} + end * 1000 AS end, name_id, event_id FROM regions;
        CREATE TABLE rocpd_kernel_dispatch (pid, agent_id, kernel_id, queue_id, start, end, event_id);
        INSERT INTO rocpd_kernel_dispatch VALUES (1, 5, 9, 1, {}, {}, 4);
        CREATE TABLE rocpd_memory_copy (pid, start, end, name_id, src_agent_id, dst_agent_id, size, event_id);
        INSERT INTO rocpd_memory_copy VALUES (1, {}, {}, 5, 5, 0, 4096, 5)"#,
        at(20),
        at(520),
        at(530),
        at(580)
    );
    let summary =
        is_the_run(desk.database("7_results.db", &sql), "7_results.db", "MEMORY_COPY_DEVICE_TO_HOST");
    assert_eq!(
        [&summary["devices"][0]["name"], &summary["devices"][0]["copy_bytes"]],
        [&json!("GPU 3"), &json!(4096)]
    );
    assert!(!desk.run(&["trace", "7_results.db"]).ok().stdout.contains("secret"));

    let mut archive = tar::Builder::new(Vec::new());
    archive.append_path_with_name(desk.path("7_results.db"), "host/7_results.db").unwrap();
    desk.write("out.tar", archive.into_inner().unwrap());
    assert_eq!(
        Outcome::of(desk.command(&["summarize", "out.tar", "--format=json"]).env("TMPDIR", "/absent")).json(),
        summary
    );
    desk.database("newer.db", &sql.replace("'3'", "'4.0.0'"))
        .run(&["summarize", "newer.db"])
        .fails(3, "schema 4.0.0");
}

#[test]
fn rpd_has_tables_of_its_own() {
    let sql = format!(
        "CREATE TABLE rocpd_string (id, string);
        INSERT INTO rocpd_string VALUES (1, ''), (2, 'UserMarker'), (3, 'step'), (4, 'hipLaunchKernel'), (5, 'hipMemcpy'), (6, 'gemm'),
            (7, 'KernelExecution'), (8, 'CopyDeviceToHost');
        CREATE TABLE rocpd_api (id, pid, tid, start, end, apiName_id, args_id);
        INSERT INTO rocpd_api VALUES (1, 7, 7, 0, 600, 2, 3), (2, 7, 7, 0, 10, 4, 1), (3, 7, 7, 10, 590, 5, 1);
        CREATE TABLE rocpd_op (id, gpuId, queueId, start, end, description_id, opType_id);
        INSERT INTO rocpd_op VALUES (1, 2, 0, 20, 520, 6, 7), (2, 2, 0, 530, 580, 1, 8);
        CREATE TABLE rocpd_api_ops (api_id, op_id); INSERT INTO rocpd_api_ops VALUES (2, 1), (3, 2);
        UPDATE rocpd_api SET start = {ZERO} + start * 1000, end = {ZERO} + end * 1000;
        UPDATE rocpd_op SET start = {ZERO} + start * 1000, end = {ZERO} + end * 1000"
    );
    is_the_run(Desk::new().database("trace.rpd", &sql), "trace.rpd", "CopyDeviceToHost");
}

#[test]
fn rocprofv3_json_wins_over_the_csv_beside_it_and_survives_a_cut() {
    let record = |kind: i64, operation: i64, id: i64, start: i64, end: i64| json!({"kind": kind, "operation": operation, "thread_id": 7, "correlation_id": {"internal": id}, "start_timestamp": at(start), "end_timestamp": at(end)});
    let kinds = json!([
        {"kind": "HIP_RUNTIME_API", "operations": ["hipLaunchKernel", "hipMemcpy"]},
        {"kind": "MEMORY_COPY", "operations": ["MEMORY_COPY_DEVICE_TO_HOST"]},
    ]);
    let tool = json!({
        "metadata": {"pid": 7},
        "strings": {"buffer_records": kinds, "marker_api": [{"key": 1, "value": "step"}]},
        "kernel_symbols": [{"kernel_id": 9, "formatted_kernel_name": "gemm"}],
        "buffer_records": {
            "kernel_dispatch": [with(record(5, 0, 2, 20, 520), json!({"dispatch_info": {"agent_id": {"handle": 4}, "queue_id": {"handle": 1}, "kernel_id": 9}}))],
            "hip_api": [record(0, 0, 2, 0, 10), record(0, 1, 3, 10, 590)],
            "marker_api": [record(5, 0, 1, 0, 600)],
            "memory_copy": [with(record(1, 0, 3, 530, 580), json!({"src_agent_id": {"handle": 4}, "bytes": 64}))],
        },
    });
    let (desk, text) = (Desk::new(), json!({"rocprofiler-sdk-tool": [tool]}).to_string());
    desk.write("out/7_results.json", &text).write("out/7_kernel_trace.csv", &tables()[2].1);
    assert_eq!(notes(&is_the_run(&desk, "out", "MEMORY_COPY_DEVICE_TO_HOST")), [("second-copy", 1)]);
    let cut = desk.write("cut.json", &text[..text.len() - 40]).json(&["summarize", "cut.json"]);
    assert_eq!((rows(&cut).len(), notes(&cut)), (4, vec![("truncated", 1)]));
}

#[test]
fn rocprof_v1_json_is_read_by_its_args() {
    let lane =
        |pid: i64, name: &str| json!({"ph": "M", "pid": pid, "name": "process_name", "args": {"name": name}});
    let event = |pid: &str, name: &str, start: i64, end: i64| {
        let args = json!({"BeginNs": at(start).to_string(), "EndNs": at(end).to_string(), "pid": "7", "tid": "7", "dev-id": "2"});
        json!({"ph": "X", "name": name, "pid": pid, "tid": "7", "ts": (at(start) / 1000).to_string(), "dur": "1", "args": args})
    };
    let flow = |phase: &str, id: i64, pid: i64, time: i64| json!({"ph": phase, "id": id, "pid": pid, "tid": 7, "ts": at(time) / 1000, "name": "dep"});
    let lanes =
        [json!({}), lane(0, "Markers and Ranges"), lane(1, "COPY"), lane(2, "CPU HIP API"), lane(8, "GPU2")];
    let slices = [
        event("0", "step", 0, 600),
        event("2", "hipLaunchKernel", 0, 10),
        event("2", "hipMemcpy", 10, 590),
        event("8", "gemm", 20, 520),
    ];
    let rest = [
        event("1", "CopyDeviceToHost", 530, 580),
        flow("s", 1, 2, 5),
        flow("t", 1, 8, 20),
        flow("s", 2, 2, 529),
        flow("t", 2, 1, 530),
    ];
    is_the_run(
        Desk::new().trace("results.json", lanes.into_iter().chain(slices).chain(rest)),
        "results.json",
        "CopyDeviceToHost",
    );
}

#[test]
fn counters_of_dispatches_are_amounts_with_a_plain_mean() {
    let titles = "Agent_Id,Queue_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp";
    let text = format!("{titles}\n1,1,k,SIZE,10,0,5\n1,1,k,SIZE,20,900,905\n1,1,k,SIZE,90,1000,1005\n");
    let desk = Desk::new();
    desk.write("7_counter_collection.csv", text);
    let mean =
        |from| rows(&desk.json(&["summarize", ".", "--by=counter", "--from", from]))[0]["mean"].clone();
    assert_eq!(["0", "500ns"].map(mean), [40.0, 55.0]);
}

#[test]
fn a_copy_that_carries_the_id_of_the_driver_s_call_is_that_of_the_call_around_it() {
    let desk = Desk::new();
    for (name, text) in tables() {
        desk.write(&format!("7_{name}.csv"), text.replace("Agent 0,3,", "Agent 0,4,"));
    }
    let titles = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp";
    desk.write(
        "7_hsa_api_trace.csv",
        format!("{titles}\nHSA_AMD_EXT_API,hsa_amd_memory_async_copy,7,7,4,{},{}\n", at(12), at(15)),
    );
    let path = desk.json(&["critical-path", "."]);
    assert_eq!([micros_on(&path, "gemm"), micros_on(&path, "MEMORY_COPY_DEVICE_TO_HOST")], [500, 50]);
}

#[test]
fn a_start_stop_range_takes_no_time_from_the_thread_that_started_it() {
    let desk = Desk::new();
    desk.database(
        "7_results.db",
        r#"CREATE TABLE rocpd_metadata (tag, value);
        CREATE TABLE rocpd_string (id, string);
        INSERT INTO rocpd_string VALUES (1, 'MARKER_CORE_RANGE_API'), (2, 'roctxThreadRangeA'), (3, 'roctxProcessRangeA');
        CREATE TABLE rocpd_event (id, category_id, extdata);
        INSERT INTO rocpd_event VALUES (1, 1, '{"message":"compute"}'), (2, 1, '{"message":"request"}');
        CREATE TABLE rocpd_region (tid, start, end, name_id, event_id);
        INSERT INTO rocpd_region VALUES (7, 1000, 11000, 2, 1), (7, 2000, 21000, 3, 2);"#,
    );
    let marker = |operation, id, start, end| json!({"kind": 0, "operation": operation, "thread_id": 7, "correlation_id": {"internal": id}, "start_timestamp": start, "end_timestamp": end});
    let strings = json!({
        "buffer_records": [{"kind": "MARKER_CORE_RANGE_API", "operations": ["roctxThreadRangeA", "roctxProcessRangeA"]}],
        "marker_api": [{"key": 1, "value": "compute"}, {"key": 2, "value": "request"}],
    });
    let tool = json!({"strings": strings, "buffer_records": {"marker_api": [marker(0, 1, 1000, 11000), marker(1, 2, 2000, 21000)]}});
    desk.write("r.json", json!({"rocprofiler-sdk-tool": [tool]}).to_string());
    for run in ["7_results.db", "r.json"] {
        assert_eq!(desk.times(&[run]), micros([("compute", 1, 10, 10), ("request", 1, 19, 19)]), "{run}");
    }
    let csv = "Domain,Function,Thread_Id,Start_Timestamp,End_Timestamp\nMARKER,compute,7,1000,11000\nMARKER,request,7,2000,21000\n";
    assert!(
        notes(&desk.write("m.csv", csv).json(&["summarize", "m.csv"])).contains(&("start-stop-ranges", 1))
    );
}

#[test]
fn gaps_between_the_numbers_of_dispatches_are_lost_records_and_foreign_counters_are_told() {
    let desk = Desk::new();
    let titles = "Agent_Id,Queue_Id,Dispatch_Id,Kernel_Name,Start_Timestamp,End_Timestamp";
    desk.write("7_kernel_trace.csv", format!("{titles}\n1,1,11,k,100,105\n1,1,20,k,900,905\n"));
    let summary = desk.json(&["summarize", "."]);
    assert_eq!(
        (notes(&summary), &summary["devices"][0]["busy_share"]),
        (vec![("lost-records", 8)], &Value::Null)
    );
    assert!(summary["notes"][0]["message"].as_str().unwrap().contains("rocprofv3"));

    desk.write("7_hip_api_trace.csv", &tables()[1].1);
    desk.write(
        "7_counter_collection.csv",
        format!("Process_Id,Counter_Name,Counter_Value,{titles}\n9,SIZE,1,1,1,11,k,100,105\n"),
    );
    assert!(notes(&desk.json(&["summarize", "."])).contains(&("mixed-runs", 1)));
}

#[test]
fn allocations_are_a_counter_in_every_format() {
    let desk = Desk::new();
    desk.write(
        "a.csv",
        "Kind,Operation,Agent_Id,Allocation_Size,Address,Correlation_Id,Start_Timestamp,End_Timestamp
        MEMORY_ALLOCATION,MEMORY_ALLOCATION_ALLOCATE,Agent 2,100,0x10,1,1,2
        MEMORY_ALLOCATION,MEMORY_ALLOCATION_FREE,,0,0x10,2,3,4
        MEMORY_ALLOCATION,MEMORY_ALLOCATION_VMEM_ALLOCATE,Agent 2,60,0x20,3,5,6\n",
    );
    desk.database(
        "a.db",
        "CREATE TABLE rocpd_metadata (tag, value);
        CREATE TABLE rocpd_memory_allocate (agent_id, type, start, end, address, size);
        INSERT INTO rocpd_memory_allocate VALUES (2, 'ALLOC', 1, 2, 16, 100), (NULL, 'FREE', 3, 4, 16, 0), (2, 'ALLOC', 5, 6, 32, 60)",
    );
    let record = |operation, address, size, start: i64| json!({"kind": 0, "operation": operation, "agent_id": {"handle": 2}, "address": address, "allocation_size": size, "start_timestamp": start, "end_timestamp": start + 1});
    let tool = json!({
        "strings": {"buffer_records": [{"kind": "MEMORY_ALLOCATION", "operations": ["MEMORY_ALLOCATION_ALLOCATE", "MEMORY_ALLOCATION_FREE"]}]},
        "buffer_records": {"memory_allocation": [record(0, "0x10", 100, 1), record(1, "0x10", 0, 3), record(0, "0x20", 60, 5)]},
    });
    desk.write("a.json", json!({"rocprofiler-sdk-tool": [tool]}).to_string());
    for run in ["a.csv", "a.db", "a.json"] {
        let counters = desk.json(&["summarize", run, "--by", "counter"]);
        assert_eq!(
            json!(["count", "min", "peak"].map(|key| &row(&counters, "allocated bytes")[key])),
            json!([3, 0.0, 100.0]),
            "{run}"
        );
    }
}

#[test]
fn rocprofv3_json_is_read_in_pieces_whether_its_tables_come_first_or_last() {
    const KERNELS: i64 = 6000;
    let dispatch = |id: i64| {
        let info =
            json!({"agent_id": {"handle": 4}, "queue_id": {"handle": 1}, "kernel_id": 9, "dispatch_id": id});
        json!({"start_timestamp": at(id * 10), "end_timestamp": at(id * 10 + 7), "dispatch_info": info})
    };
    let records = json!({"buffer_records": {"kernel_dispatch": Vec::from_iter((0..KERNELS).map(dispatch))}});
    let symbols = json!([{"kernel_id": 9, "formatted_kernel_name": "gemm"}]);
    let tables = json!({"metadata": {"pid": 7}, "agents": [], "counters": [], "strings": {}, "kernel_symbols": symbols});
    for tool in [with(tables.clone(), records.clone()), with(records, tables)] {
        let desk = Desk::new();
        desk.write("results.json", format!("{:#}", json!({"rocprofiler-sdk-tool": [tool]})));
        let summary = desk.json(&["summarize", "results.json"]);
        assert_eq!(times_of(&summary), micros([("gemm", KERNELS, 7 * KERNELS, 7 * KERNELS)]));
        assert_eq!(notes(&summary), []);
    }
}
