use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_export_reads_back_to_the_same_summary() {
    let desk = Desk::new();
    for name in [
        "mxnet/symbolic.json.gz",
        "pytorch/cpu.json.gz",
        "nsight/features.sqlite.gz",
        "nsight/multiprocess.sqlite.gz",
    ] {
        desk.run(&["trace", &fixture(name), "-o", "out.json.zst", "--force"]).ok();
        for flags in [&[][..], &["--raw-names", "--rank", "0"]] {
            let [original, restored] =
                [&fixture(name), "out.json.zst"].map(|run| desk.json(&[&["summarize", run], flags].concat()));
            assert_eq!(
                (&original["rows"], &original["duration_ns"]),
                (&restored["rows"], &restored["duration_ns"]),
                "{name}"
            );
        }
    }
}

#[test]
fn slices_on_each_exported_thread_nest_and_stay_within_perfettos_depth() {
    let desk = Desk::new();
    let overlapping = (0..300).map(|i| slice("wide", i * 37 % 101, 1 + i * 53 % 59));
    desk.trace("t.json", overlapping.chain((0..1200).map(|i| slice("deep", 1000 + i, 5000 - 2 * i))));
    let slices = desk.exported(&["t.json"], "X");
    let mut open = std::collections::HashMap::<i64, Vec<i64>>::new();
    for event in &slices {
        let [tid, start, duration] = ["tid", "ts", "dur"].map(|key| event[key].as_i64().unwrap());
        let ends = open.entry(tid).or_default();
        ends.retain(|&end| end > start);
        assert!(ends.len() < 512 && ends.iter().all(|&end| end >= start + duration), "{event}");
        ends.push(start + duration);
    }
    assert_eq!(slices.len(), 1500);
    desk.run(&["trace", "t.json", "-o", "out.json"]).ok();
    assert_eq!(desk.times(&["out.json"]), desk.times(&["t.json"]));
}

#[test]
fn args_of_begin_and_end_merge_into_strict_json() {
    let desk = Desk::new();
    desk.write("t.json", r#"[{"ph":"B","name":"a","ts":0,"tts":4,"args":{"x":1,"loss":NaN,"dir":"C:\dir"}},{"ph":"E","ts":1,"args":{"x":2}}]"#);
    let args = &desk.exported(&["t.json"], "X")[0]["args"];
    assert_eq!(*args, json!({"x": 2, "loss": "NaN", "dir": r"C:\dir", "tts": 4, "spanwise": {"kind": "op"}}));
}

#[test]
fn args_stay_with_their_spans_across_chunks() {
    let slices = Desk::new().trace("t.json", many_events(40_000)).exported(&["t.json"], "X");
    assert!(
        slices.len() == 40_000
            && slices.iter().all(|event| event["ts"] == event["args"]["i"].as_i64().unwrap() * 10)
    );
}

#[test]
fn flows_bind_to_enclosing_or_next_slices() {
    let desk = Desk::new();
    let on = |tid: i64, event: Value| with(event, json!({"tid": tid}));
    let flow = |phase, id: i64, ts| with(mark(phase, "ipc", ts), json!({"id": id}));
    desk.trace(
        "t.json",
        [
            flow("s", 1, 0),
            slice("send", 0, 5),
            on(2, slice("relay", 10, 5)),
            on(2, flow("t", 1, 12)),
            on(3, flow("f", 1, 18)),
            on(3, with(slice("receive", 20, 5), json!({"bind_id": "0x9", "flow_out": true}))),
            on(4, with(slice("reply", 30, 5), json!({"bind_id": "0x9", "flow_in": true}))),
            flow("s", 2, 1),
        ],
    );
    let [starts, ends] = ["s", "f"].map(|phase| column(&desk.exported(&["t.json"], phase), "ts"));
    assert_eq!([starts, ends], [json!([0, 12, 20]), json!([12, 20, 30])]);
    assert_eq!(notes(&desk.json(&["info", "t.json"])), [("unpaired-flow", 1)]);
}

#[test]
fn times_before_zero_are_shifted_for_perfetto_and_restored() {
    let desk = Desk::new();
    desk.database("p.sqlite", "CREATE TABLE NVTX_EVENTS (start, end, text, globalTid); INSERT INTO NVTX_EVENTS VALUES (-3000, 2000, 'a', 1)");
    assert_eq!(desk.exported(&["p.sqlite"], "X")[0]["ts"], 0);
    desk.run(&["trace", "p.sqlite", "-o", "out.json"]).ok();
    assert_eq!(desk.json(&["summarize", "out.json"])["duration_ns"], 2000);
}

#[test]
fn an_output_is_replaced_only_by_force_and_never_if_it_is_an_input() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]).write("out", "precious");
    for command in ["trace", "convert"] {
        desk.run(&[command, "t.json", "-o", "out"]).fails(3, "--force");
        desk.run(&[command, "absent.json", "-o", "out", "--force"]).fails(3, "absent.json");
        desk.run(&[command, "t.json", "-o", "./t.json", "--force"]).fails(2, "overwrite an input");
        desk.run(&[command, "t.json", "-o", "/dev/full"]).fails(3, "No space");
        assert_eq!(desk.read("out"), b"precious");
    }
    desk.run(&["trace", "t.json", "-o", "out", "--force"]).ok();
    assert_eq!(desk.times(&["out"]), micros([("a", 1, 1, 1)]));
}

#[test]
fn a_launch_of_no_length_keeps_its_kernel_when_read_back() {
    let events = [
        cuda_call("cudaLaunchKernel", 5, 0, 1),
        cuda_call("cudaMemsetAsync", 5, 0, 2),
        kernel("k", 7, 9, 3, 1),
    ];
    let desk = Desk::new();
    desk.trace("t.json", events).run(&["trace", "t.json", "-o", "export.json"]).ok();
    assert_eq!(row(&desk.json(&["summarize", "export.json"]), "cudaLaunchKernel")["gpu_ns"], 3000);
}

#[test]
fn the_extension_picks_format_and_compression_unless_a_format_is_named() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]);
    let written = |flags: &[&str]| desk.run(&[&["trace", "t.json"], flags].concat()).ok().bytes;
    for (extension, format) in [
        ("json", "chrome"),
        ("txt", "chrome"),
        ("pftrace", "perfetto"),
        ("perfetto-trace", "perfetto"),
        ("pb", "perfetto"),
        ("folded", "folded"),
        ("SVG", "flamegraph"),
    ] {
        let [plain, gz, zst] = ["", ".gz", ".zst"].map(|suffix| {
            let name = format!("out.{extension}{suffix}");
            written(&["-o", &name]);
            desk.read(&name)
        });
        let mut gunzipped = Vec::new();
        std::io::copy(&mut flate2::read::GzDecoder::new(&*gz), &mut gunzipped).unwrap();
        let expected = written(&["--format", format]);
        assert_eq!([&plain, &gunzipped, &zstd::decode_all(&*zst).unwrap()], [&expected; 3], "{extension}");
    }
    written(&["--format", "folded", "-o", "stacks.json"]);
    assert_eq!(desk.read("stacks.json"), b"a 1000\n");
    desk.run(&["trace", "t.json", "-o", "out.parquet.gz"]).fails(2, "compressed already");
    desk.run(&["trace", "t.json", "-o", "path.svg", "--critical-path"]).fails(2, "needs a timeline");
}

#[test]
fn the_extension_picks_the_format_in_any_case_or_is_refused() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]).run(&["trace", "t.json", "-o", "A.FOLDED.GZ"]).ok();
    let folded = std::io::read_to_string(flate2::read::GzDecoder::new(&desk.read("A.FOLDED.GZ")[..]));
    assert_eq!(folded.unwrap(), "a 1000\n");
    desk.run(&["trace", "t.json", "-o", "run.spw"]).fails(2, "`convert` writes snapshots");
}
