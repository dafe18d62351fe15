use serde_json::json;

use crate::support::*;

const PROCESS_7: i64 = 1 << 48 | 7 << 24;
const PROCESS_9: i64 = 1 << 48 | 9 << 24;

#[test]
fn nvtx_times_equal_those_computed_in_sql() {
    let summary = Desk::new().json(&["summarize", &fixture("nsight/features.sqlite.gz")]);
    let expected: Vec<(String, i64, i64, i64, i64, i64)> =
        csv::Reader::from_path(fixture("nsight/features.self.csv"))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect();
    assert_eq!(expected.len(), 13);
    for (title, count, inclusive, outermost, exclusive, _) in expected {
        let (domain, name) = title.split_once(':').unwrap();
        let row = rows(&summary).iter().find(|row| row["name"] == name && row["domain"] == domain).unwrap();
        let ours =
            ["count", "inclusive_ns", "outermost_ns", "exclusive_ns"].map(|key| row[key].as_i64().unwrap());
        assert_eq!(ours, [count, inclusive, outermost, exclusive], "{title}");
    }
    // From `nsys stats`: a start/end range, and an OS runtime call.
    assert_eq!(row(&summary, "request_a")["exclusive_ns"], 2_165_184);
    assert_eq!(
        (&row(&summary, "nanosleep")["kind"], &row(&summary, "nanosleep")["inclusive_ns"]),
        (&json!("os"), &json!(26_430_913))
    );
}

#[test]
fn domain_ids_and_ranks_are_per_process() {
    let (desk, export) = (Desk::new(), fixture("nsight/multiprocess.sqlite.gz"));
    let summary = desk.json(&["summarize", &export, "--match", "^sim$"]);
    assert_eq!(column(rows(&summary), "domain"), json!(["env2", "env0", "env1"]));
    assert_eq!(
        column(rows(&desk.json(&["summarize", &export, "--match", "^sim$", "--rank", "2"])), "domain"),
        json!(["env1"])
    );
}

#[test]
fn ranges_left_on_the_wrong_clock_end_within_the_capture() {
    let summary = Desk::new().json(&["summarize", &fixture("nsight/unclosed.sqlite.gz")]);
    // The capture's length, from its `ANALYSIS_DETAILS`.
    assert_eq!((&summary["duration_ns"], notes(&summary)), (&json!(108_075_729), vec![("wrong-clock", 4)]));
    assert_eq!(row(&summary, "closed")["inclusive_ns"], 4_983_753);
}

#[test]
fn captures_are_aligned_by_wall_clock_however_they_were_exported() {
    for second in ["nsight/rank1.sqlite.gz", "nsight/rank1_utc.sqlite.gz"] {
        let (desk, inputs) = (Desk::new(), [fixture(second), fixture("nsight/rank0.sqlite.gz")]);
        let info = desk.json(&["info", &inputs[0], &inputs[1]]);
        assert_eq!(column(rows(&info), "start_ns"), json!([0, 1_065_532_408]));
        // Both ranks leave their first barrier together.
        let barriers = desk.exported(&[&inputs[0], &inputs[1], "--match", "barrier"], "X");
        let [first, second] =
            [0, 5].map(|at| barriers[at]["ts"].as_f64().unwrap() + barriers[at]["dur"].as_f64().unwrap());
        assert!((first - second).abs() < 25.0);
    }
}

#[test]
fn a_table_made_by_hand_needs_only_four_columns() {
    let desk = Desk::new();
    desk.database(
        "p.sqlite",
        "CREATE TABLE NVTX_EVENTS (start, end, text, globalTid);
         INSERT INTO NVTX_EVENTS VALUES (5000, 9000, 'outlives', 1), (0, 10000, 'root', 1), (4000, 8000, 'child', 1),
            (7000, NULL, 'mark', 1), (9, 3, 'backwards', 1);",
    );
    let summary = desk.json(&["summarize", "p.sqlite"]);
    assert_eq!(times_of(&summary), micros([("child", 1, 4, 1), ("outlives", 1, 4, 4), ("root", 1, 10, 5)]));
    assert!(notes(&summary).contains(&("broken-event", 1)));
}

fn cuda_desk() -> Desk {
    let desk = Desk::new();
    let device_columns = "start, end, deviceId, streamId, correlationId, globalPid";
    desk.database(
        "p.sqlite",
        &format!(
            "CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value);
             INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'cudaLaunchKernel'), (3, 'gemm(float*)'),
                (4, 'cudaStreamSynchronize_v3020'), (5, 'MPI_Barrier'), (6, 'SECRET=hunter2'), (7, 'unrelated-daemon');
             CREATE TABLE ThreadNames (nameId, globalTid);
             INSERT INTO ThreadNames VALUES (7, 12345);
             CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, eventClass, globalTid, correlationId, nameId);
             INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1000, 2000, 0, {PROCESS_7} + 1, 5, 1), (900, 2100, 67, {PROCESS_7} + 1, 5, 2),
                (3000, 9000, 0, {PROCESS_7} + 1, 6, 4), (2000, 3000, 0, {PROCESS_9} + 1, 5, 1);
             CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL ({device_columns}, demangledName);
             INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (4000, 8000, 0, 7, 5, {PROCESS_7}, 3), (5000, 6000, 1, 7, 5, {PROCESS_9}, 3);
             CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY ({device_columns}, bytes, copyKind);
             INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (10000, 12000, 0, 7, 99, {PROCESS_7}, 4096, 2);
             CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE ({device_columns}, graphId);
             INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (20000, 27000, 0, 7, 98, {PROCESS_7}, 1);
             CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION ({device_columns}, syncType);
             INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (3500, 8500, 0, 7, 6, {PROCESS_7}, 0), (5000, 7000, 0, 7, 66, {PROCESS_9}, 0);
             CREATE TABLE MPI_COLLECTIVES_EVENTS (start, end, globalTid, textId);
             INSERT INTO MPI_COLLECTIVES_EVENTS VALUES (30000, 33000, {PROCESS_7} + 1, 5);
             CREATE TABLE MPI_RANKS (globalTid, rank);
             INSERT INTO MPI_RANKS VALUES ({PROCESS_7} + 1, 3), ({PROCESS_9} + 1, 2);"
        ),
    );
    desk
}

#[test]
fn a_wait_is_shown_on_the_device_of_its_stream_whatever_its_row_says() {
    let names = cuda_desk().exported(&["p.sqlite"], "M");
    let count = |gpu| {
        let is_process = |event: &&serde_json::Value| event["name"] == "process_name";
        names
            .iter()
            .filter(is_process)
            .filter(|event| event["args"]["name"].as_str().unwrap().contains(gpu))
            .count()
    };
    assert_eq!(["GPU 0", "GPU 1"].map(count), [1, 1]);
}

#[test]
fn cuda_work_is_counted_once() {
    let desk = cuda_desk();
    let expected = micros([
        ("MPI_Barrier", 1, 3, 3),
        ("[CUDA graph]", 1, 7, 7),
        ("[CUDA memcpy Device-to-Host]", 1, 2, 2),
        ("cudaLaunchKernel", 2, 2, 2),
        ("cudaStreamSynchronize", 1, 6, 6),
        ("gemm(float*)", 2, 5, 5),
    ]);
    assert_eq!(desk.times(&["p.sqlite"]), expected);
    assert_eq!(
        desk.times(&["p.sqlite", "--kind", "overlay"]),
        micros([("Stream Sync", 1, 5, 5), ("Sync", 1, 2, 2)])
    );
    assert_eq!(column(rows(&desk.json(&["info", "p.sqlite"])), "pid"), json!([9, 7]));
}

#[test]
fn launches_are_matched_within_their_process() {
    let desk = cuda_desk();
    let [starts, ends] =
        ["s", "f"].map(|phase| desk.exported(&["p.sqlite", "--match", "Launch|gemm"], phase));
    assert_eq!([column(&starts, "ts"), column(&ends, "ts")], [json!([1, 2]), json!([4, 5])]);
}

#[test]
fn the_environment_stays_out_of_snapshots() {
    let desk = cuda_desk();
    let snapshot = desk.run(&["convert", "p.sqlite", "-o", "-"]).ok().stdout;
    assert!(snapshot.contains("gemm(float*)"));
    assert!(
        ["hunter2", "unrelated-daemon", desk.path("").to_str().unwrap()]
            .iter()
            .all(|secret| !snapshot.contains(secret))
    );
}

#[test]
fn rows_still_in_the_write_ahead_log_are_seen_and_nothing_is_written() {
    let desk = Desk::new();
    let writer = rusqlite::Connection::open(desk.path("p.sqlite")).unwrap();
    writer
        .execute_batch("PRAGMA journal_mode = WAL; CREATE TABLE NVTX_EVENTS (start, end, text, globalTid)")
        .unwrap();
    for count in 1..=2 {
        writer.execute_batch("INSERT INTO NVTX_EVENTS VALUES (0, 1000, 'a', random())").unwrap();
        assert_eq!(desk.times(&["p.sqlite"]), micros([("a", count, count, count)]));
    }
    drop(writer);
    let before = desk.read("p.sqlite");
    assert_eq!(desk.times(&["p.sqlite"]), micros([("a", 2, 2, 2)]));
    assert!(desk.read("p.sqlite") == before && !desk.path("p.sqlite-shm").exists());
}

#[test]
fn other_and_broken_databases_are_named() {
    let desk = Desk::new();
    desk.database("old.nvvp", "CREATE TABLE StringTable (_id_, value); CREATE TABLE Version (version)");
    desk.run(&["summarize", "old.nvvp"]).fails(3, "this is an nvprof profile");
    desk.database("shop.db", "CREATE TABLE orders (id)")
        .run(&["summarize", "shop.db"])
        .fails(3, "no profiler tables");
    desk.write("cut.sqlite", &inflated("nsight/features.sqlite.gz")[..60_000]);
    desk.run(&["summarize", "cut.sqlite"]).fails(3, "cut short");
}

#[test]
fn a_report_is_exported_by_nsys_or_gets_the_command() {
    let desk = Desk::new();
    desk.write("my run.nsys-rep", "NVIDIA Tegra Profiler Report 1.\n")
        .write("real.sqlite", inflated("nsight/rank0.sqlite.gz"));
    let without_nsys =
        Outcome::of(desk.command(&["summarize", "my run.nsys-rep"]).env("PATH", desk.path("bin")));
    without_nsys.fails(3, "nsys export --type sqlite --output 'my run.sqlite' 'my run.nsys-rep'");

    desk.program("nsys", "echo 'report is too new' >&2; exit 1");
    desk.run(&["summarize", "my run.nsys-rep"]).fails(3, "report is too new");

    desk.program("nsys", r#"echo chatter; [ "$1 $2 $3 $4" = "export --type sqlite --output" ] && [ -f "$6" ] && cp real.sqlite "$5""#);
    assert_eq!(desk.times(&["my run.nsys-rep"]), desk.times(&["real.sqlite"]));
}
