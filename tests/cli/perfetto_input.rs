//! Perfetto's protobuf as input. Figures of the fixture are those of Perfetto's own trace processor.

use serde_json::{Value, json};

use crate::support::constructed::perfetto::{event, legacy, packet, rocprof, slice, track};
use crate::support::constructed::wire::{message, number, text, varint};
use crate::support::constructed::{otf2, xplane};
use crate::support::*;

fn ask(file: &[u8], arguments: &[&str]) -> Value {
    Desk::new().write("run", file).json(&[arguments, &["run"]].concat())
}

fn query(file: &[u8], sql: &str) -> Value {
    let values = |row: &Value| Value::from_iter(row.as_object().unwrap().values().cloned());
    rows(&ask(file, &["query", sql])).iter().map(values).collect()
}

#[test]
fn clocks_interning_compression_and_the_oldest_style_give_perfetto_s_slices() {
    let file = inflated("perfetto/features.pftrace.gz");
    assert_eq!(
        query(
            &file,
            "SELECT name, 10005000 + start_ns, duration_ns FROM spans WHERE NOT is_unclosed ORDER BY start_ns"
        ),
        json!([
            ["launch", 10_005_000, 30_000],
            ["kernel", 10_100_000, 300_000],
            ["launch_again", 11_005_000, 30_000],
            ["kernel", 11_100_000, 300_000],
            ["old_whole", 13_010_000, 40_000],
            ["old_pair", 13_110_000, 25_000],
            ["old_async", 13_140_000, 60_000],
            ["across_snapshots", 18_900_000, 1_200_000]
        ])
    );
    let sources = "SELECT spans.name FROM edges JOIN spans ON spans.id = from_id ORDER BY 1";
    assert_eq!(query(&file, sources), json!([["launch"], ["launch_again"]]));
    let levels = "SELECT name, min(value), max(value) FROM counters GROUP BY 1";
    assert_eq!(
        query(&file, levels),
        json!([["bytes", 3072.0, 3072.0], ["items", 3.0, 7.0], ["load", 0.25, 0.25]])
    );
    let args = query(&file, "SELECT args FROM spans WHERE name = 'launch'");
    assert_eq!(args[0][0], r#"{"shape":[-2,0.5],"opts":{"fast":true},"status":"ok"}"#);
}

#[test]
fn legacy_events_are_read_as_their_phases_say() {
    let found = |sql| query(&legacy(), sql);
    assert_eq!(
        found("SELECT name, track, duration_ns FROM spans"),
        json!([["send", "worker", 5000], ["take", "worker", 5000]])
    );
    assert_eq!(found("SELECT from_ns, to_ns FROM edges"), json!([[2000, 10_000]]));
    assert_eq!(found("SELECT name, value FROM counters"), json!([["queue length", 4.0]]));
    let args = found("SELECT args FROM spans WHERE name = 'send'");
    assert_eq!(args[0][0], r#"{"pointer":"0xff","json":{"a":[1]},"nested":{"list":[3]}}"#);
}

#[test]
fn amd_s_work_has_its_kind_its_device_and_the_program_s_own_call() {
    let launches = "SELECT call.name, work.kind, tracks.device, work.bytes FROM edges
        JOIN spans call ON call.id = from_id JOIN spans work ON work.id = to_id JOIN tracks ON tracks.id = work.track_id
        WHERE edges.kind = 'launch' ORDER BY from_ns";
    assert_eq!(
        query(&rocprof(), launches),
        json!([["hipLaunchKernel", "kernel", 1, 0], ["hipMemcpy", "copy", 1, 4096]])
    );
    assert_eq!(query(&rocprof(), "SELECT tid FROM tracks WHERE kind = 'thread'"), json!([[50], [51]]));
    assert_eq!(micros_on(&ask(&rocprof(), &["critical-path"]), "solve"), 900);
}

#[test]
fn our_own_export_reads_back_with_the_same_answers() {
    let desk = Desk::new();
    desk.write("gpus.xplane.pb", xplane::two_gpus()).write("tpu.xplane.pb", xplane::tpu());
    for (name, bytes) in otf2::two_ranks() {
        desk.write(&format!("mpi/{name}"), bytes);
    }
    desk.write("amd.pftrace", rocprof());
    let recorded = [
        "pytorch/gloo",
        "legion/chain.gz",
        "nsight/features.sqlite.gz",
        "mxnet/symbolic.json.gz",
        "jax/before.xplane.pb.gz",
    ]
    .map(fixture);
    for run in
        recorded.iter().map(String::as_str).chain(["gpus.xplane.pb", "tpu.xplane.pb", "mpi", "amd.pftrace"])
    {
        for export in ["export.pftrace", "export.json"] {
            desk.run(&["trace", run, "--critical-path", "-f", "-o", export]).ok();
            for view in ["name", "stack", "op", "counter"] {
                let [original, restored] =
                    [run, export].map(|run| desk.json(&["summarize", run, "--by", view]));
                assert_eq!(original["rows"], restored["rows"], "{run} by {view} from {export}");
                assert_eq!(original["devices"], restored["devices"], "{run}");
            }
        }
    }
}

#[test]
fn an_instant_of_the_whole_trace_keeps_its_rank_in_our_export() {
    let desk = Desk::new();
    let work = |pid| json!({"ph": "X", "name": "work", "pid": pid, "tid": pid, "ts": 0, "dur": 9});
    let mark = json!({"ph": "i", "s": "g", "name": "mark", "pid": 2, "tid": 2, "ts": 5});
    desk.write("run.json", json!([work(1), work(2), mark]).to_string());
    desk.run(&["trace", "run.json", "-o", "export.pftrace"]).ok();
    let instants = desk.json(&["query", "SELECT name, rank FROM instants", "export.pftrace"]);
    assert_eq!(rows(&instants), [json!({"name": "mark", "rank": 1})]);
}

#[test]
fn a_timeline_beside_what_it_was_made_from_is_a_second_copy() {
    let desk = Desk::new();
    desk.write("ours/tpu.xplane.pb", xplane::tpu());
    desk.run(&["trace", "ours", "-o", "ours/export.pftrace"]).ok();
    desk.write("joined/perfetto-trace-0.proto", rocprof()).write("joined/merged.proto", rocprof());
    for folder in ["ours", "joined"] {
        let info = desk.json(&["info", folder]);
        assert_eq!(rows(&info).len(), 1);
        assert!(notes(&info).contains(&("second-copy", 1)), "{folder}");
    }
}

#[test]
fn what_is_lost_or_not_read_is_counted_and_a_trace_of_nothing_else_is_refused() {
    let ftrace = packet(&[message(1, &[number(1, 0)])]);
    Desk::new()
        .write("run", &ftrace)
        .run(&["info", "run"])
        .fails(3, "holds no track events, but ftrace events");
    let orphan =
        packet(&[number(42, 1), number(13, 2), number(8, 9000), message(11, &[number(9, 3), number(10, 1)])]);
    let file = [slice(1, [1, 2], "", "kept", &[]), ftrace.clone(), ftrace, orphan].concat();
    let info = ask(&file, &["info"]);
    assert_eq!(notes(&info), [("lost-records", 2), ("unread-table", 2)]);
    assert_eq!([&rows(&info)[0]["spans"], &rows(&info)[0]["instants"]], [1, 0]);
}

#[test]
fn a_cut_file_gives_every_whole_packet() {
    let file = [slice(1, [1, 2], "", "whole", &[]), slice(1, [3, 4], "", "open", &[])].concat();
    let summary = ask(&file[..file.len() - 1], &["summarize"]);
    assert_eq!(times_of(&summary), micros([("open", 1, 0, 0), ("whole", 1, 1, 1)]));
    assert!(notes(&summary).contains(&("truncated", 1)));
}

#[test]
fn lengths_and_nesting_past_the_limits_are_refused() {
    let refused = |file: Vec<u8>, words| {
        Desk::new().write("run", [track(1, &[]), file].concat()).run(&["info", "run"]).fails(3, words)
    };
    refused([vec![0x0a], varint(1 << 40), number(10, 1)].concat(), "longer than 256.0 MiB");
    let deep = (0..101).fold(number(4, 1), |inner, _| message(12, &[inner]));
    refused(event(3, 1, 1, &[text(4, deep)]), "nested more than 100 levels");
    let packed = |inner: Vec<u8>, _| packet(&[text(133, zstd::encode_all(&inner[..], 0).unwrap())]);
    refused((0..3).fold(legacy(), packed), "nested more than 2 levels");
    refused(packed(vec![0; 70 << 20], 0), "unpacks to more than 1,000 times");
}

#[test]
fn json_after_a_blank_line_is_no_protobuf() {
    let json = format!("\n[{}]", crate::support::slice("P work", 0, 5));
    assert_eq!(times_of(&ask(json.as_bytes(), &["summarize"])), micros([("P work", 1, 5, 5)]));
}

#[test]
fn an_output_whose_extension_names_another_format_is_refused() {
    let desk = Desk::new();
    desk.write("run", rocprof());
    for output in ["out.duckdb", "out.sqlite.gz", "out.otf2", "out.xplane.pb"] {
        desk.run(&["trace", "run", "-o", output]).fails(2, "`trace` writes no");
        assert!(!desk.path(output).exists());
    }
    desk.run(&["trace", "run", "-o", "out.duckdb", "--format", "chrome"]).ok();
    desk.run(&["trace", "run", "-o", "run.v2"]).ok();
}
