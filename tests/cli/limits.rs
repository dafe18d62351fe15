//! Limits on hostile input.

pub mod mutations;

use std::io::{Cursor, Write};

use serde_json::json;

use crate::support::*;

/// With a gigabyte of address space and a minute of CPU time, even in a debug build.
fn summarize_capped(desk: &Desk, input: &str) -> Outcome {
    let script = "ulimit -v 1000000; ulimit -t 60; exec \"$@\"";
    Outcome::of(
        &mut desk.command_of("sh", &["-c", script, "sh", BINARY, "summarize", input, "-j1", "--format=json"]),
    )
}

/// `start`, and then `mebibytes` of a repeated byte. Frames that zstd skips keep the expansion near 200 times.
fn endless(start: &[u8], filler: u8, mebibytes: usize) -> Vec<u8> {
    let padding = [&[0x50, 0x2a, 0x4d, 0x18], &5000u32.to_le_bytes()[..], &[0; 5000]].concat();
    let piece = [padding, zstd::encode_all(&vec![filler; 1 << 20][..], 1).unwrap()].concat();
    [zstd::encode_all(start, 1).unwrap(), piece.repeat(mebibytes)].concat()
}

#[test]
fn compression_bombs_are_refused_and_repetitive_traces_are_not() {
    let (desk, spaces) = (Desk::new(), zstd::encode_all(&vec![b' '; 16 << 20][..], 1).unwrap());
    let bomb = |start: &[u8]| [zstd::encode_all(start, 1).unwrap(), spaces.repeat(4096)].concat();
    let mut header = tar::Header::new_gnu();
    header.set_path("t.json").unwrap();
    header.set_size(1 << 32);
    header.set_cksum();
    let snapshot = desk.trace("t.json", [slice("a", 0, 1)]).run(&["convert", "t.json", "-o", "-"]).bytes;
    for start in
        [&b"["[..], b"{\"rocprofiler-sdk-tool\":", b"SQLite format 3\0", header.as_bytes(), b"PK\x03\x04"]
    {
        summarize_capped(desk.write("bomb", bomb(start)), "bomb").fails(3, "more than 1,000 times its size");
    }
    summarize_capped(desk.write("bomb", gzip(&bomb(&snapshot))), "bomb")
        .fails(3, "more than 1,000 times its size");

    let roomy = endless(format!("[{},", slice("a", 0, 1)).as_bytes(), b' ', 80);
    assert_eq!(
        times_of(&summarize_capped(desk.write("roomy", roomy), "roomy").json()),
        micros([("a", 1, 1, 1)])
    );
}

#[test]
fn a_zip_archive_may_not_expand_without_end_by_repeating_an_entry() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("0.json", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&vec![b' '; 4 << 20]).unwrap();
    (1..500).for_each(|copy| zip.shallow_copy_file("0.json", &format!("{copy}.json")).unwrap());
    let desk = Desk::new();
    summarize_capped(desk.write("z.zip", zip.finish().unwrap().into_inner()), "z.zip")
        .fails(3, "1,000 times its size");
}

#[test]
fn a_line_row_or_record_that_never_ends_is_refused() {
    let preamble =
        |fields| format!("FileType: BinaryLegionProf v: 1.0\nProcDesc {{id:1, {fields}}}\n\n\x01\0\0\0");
    let desk = Desk::new();
    for (start, place) in [
        ("[0 - 7f00] 0.1 {3}{legion_prof}: Prof Op Desc 1 ".into(), "line 1"),
        ("Agent_Id,Kernel_Name,BeginNs,EndNs\n1,\"".into(), "the row at line 2"),
        (preamble("name:string:-1"), "the record at byte 67"),
        // The filler declares a count of 7 x 10^18.
        (preamble("uuid_size:uuid_size:8, id:uuid:1"), "the record at byte 85"),
    ] {
        summarize_capped(desk.write("long", endless(start.as_bytes(), b'a', 4000)), "long")
            .fails(3, &format!("{place} is longer than 16.0 MiB"));
    }
}

#[test]
fn a_json_string_that_never_ends_is_refused() {
    let trace = endless(br#"[ {"ph":"X","name":""#, b'a', 4000);
    summarize_capped(Desk::new().write("long", trace), "long").fails(3, "byte 2 is longer than 250.0 MiB");
}

#[test]
fn a_database_may_not_hold_endless_views_or_values() {
    let view = |text| {
        format!(
            "CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n)
             SELECT i AS start, i AS end, {text} AS text FROM n"
        )
    };
    for (script, reason) in [
        (view("''") + " WHERE i < 0", "yields far more than the file could hold"),
        (view("zeroblob(1000000)"), "yields far more than the file could hold"),
        (view("zeroblob(900000000)"), "a value is longer than 16.0 MiB"),
        (
            "CREATE TABLE NVTX_EVENTS AS SELECT zeroblob(17000000) AS text".into(),
            "NVTX_EVENTS is longer than 16.0 MiB",
        ),
    ] {
        summarize_capped(Desk::new().database("p.sqlite", &script), "p.sqlite").fails(3, reason);
    }
}

#[test]
fn deep_nesting_costs_its_event_and_deep_spans_are_ordinary() {
    let desk = Desk::new();
    let event = |depth| {
        format!(
            r#"{{"ph":"X","name":"{depth}","ts":0,"dur":1,"args":{}{}}}"#,
            "[".repeat(depth),
            "]".repeat(depth)
        )
    };
    desk.write("args.json", format!("[{},{},{}]", event(1_000_000), event(201), event(200)));
    let summary = summarize_capped(&desk, "args.json").json();
    assert_eq!(
        (times_of(&summary), notes(&summary)),
        (micros([("200", 1, 1, 1)]), vec![("broken-event", 2)])
    );

    desk.trace("deep.json", (0..10_000).map(|depth| slice("a", depth, 20_000 - 2 * depth)));
    assert_eq!(row(&summarize_capped(&desk, "deep.json").json(), "a")["exclusive_ns"], 20_000_000);
}

#[test]
fn damage_at_every_turn_is_not_searched_past_again_and_again() {
    let (desk, start) = (Desk::new(), format!("{{\"traceEvents\":[{}]", slice("a", 0, 1)));
    for rest in [",\"samples\"x".repeat(100_000) + "}", "}".to_owned() + &"{\"a\":1}".repeat(200_000) + "\n"]
    {
        let summary = summarize_capped(desk.write("t.json", format!("{start}{rest}")), "t.json").json();
        assert_eq!(times_of(&summary), micros([("a", 1, 1, 1)]));
    }
}

#[test]
fn the_highest_rank_is_ordinary() {
    let desk = Desk::new();
    let trace = json!({"distributedInfo": {"rank": u32::MAX}, "traceEvents": [slice("a", 0, 5)]});
    desk.write("t.json", trace.to_string());
    assert_eq!(row(&desk.json(&["critical-path", "t.json"]), "a")["on_path_ns"], 5000);
}

#[test]
fn totals_beyond_64_bits_reach_every_output() {
    let desk = Desk::new();
    desk.trace("t.json", (0..6).map(|tid| with(slice("a", 0, 4_611_686_018_427_382), json!({"tid": tid}))));
    for line in [
        "serve-static -o a.html",
        "serve-static --base t.json -o site",
        "trace -o a.svg",
        "trace -o a.parquet",
    ] {
        desk.run(&Vec::from_iter(line.split(' ').chain(["t.json"]))).ok();
    }
    assert!(desk.read("a.html").starts_with(b"<!"));
    assert!(
        desk.run(&["critical-path", "t.json", "--format", "csv"])
            .ok()
            .stdout
            .contains(",27670116110564292000,")
    );
}

#[test]
fn a_legacy_tree_of_times_before_zero_has_the_same_levels() {
    let desk = Desk::new();
    let mut trace = desk.run(&["trace", &fixture("legion/spy")]).json();
    desk.write("plain.json", trace.to_string());
    for event in trace["traceEvents"].as_array_mut().unwrap().iter_mut().filter(|event| event["ph"] == "X") {
        event["ts"] = json!(event["ts"].as_f64().unwrap() - 1e7);
    }
    desk.write("early.json", trace.to_string());
    let [plain, early] = ["plain", "early"].map(|name| {
        desk.run(&["trace", &format!("{name}.json"), "--format", "legion-legacy", "-o", name]).ok();
        let index = String::from_utf8(desk.read(&format!("{name}/legion_prof_processor.tsv"))).unwrap();
        index.lines().filter(|line| line.contains("Proc")).map(String::from).collect::<Vec<_>>()
    });
    assert!(!plain.is_empty());
    assert_eq!(plain, early);
}
