use serde_json::json;

use crate::support::*;

#[test]
fn a_trace_reads_the_same_however_it_was_saved() {
    let desk = Desk::new();
    let events = [slice("naïve", 0, 10), slice("inner", 2, 3)];
    let [first, second] = events.clone().map(|event| event.to_string());
    let clean = format!("{:#}", json!({"traceEvents": events}));
    let utf16 =
        |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect();
    let variants: [(&str, Vec<u8>); 14] = [
        ("array", format!("[{first},{second}]").into()),
        ("stray commas", format!("[ ,{first},{second},{{}},]").into()),
        ("no closing bracket", format!("[{first},{second},\n").into()),
        ("lines", format!("{first}\n{second}\n").into()),
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("log lines", format!("[INFO] starting {{job}}\nloading\n{clean}\ndone").into()),
        ("two documents", format!("[{first}]\n{{\"traceEvents\":[{second}]}}").into()),
        ("Latin-1", clean.chars().map(|character| character as u8).collect()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(u16::to_be_bytes)),
        ("gzip twice", gzip(&gzip(clean.as_bytes()))),
        ("gzip members", [gzip(&clean.as_bytes()[..50]), gzip(&clean.as_bytes()[50..])].concat()),
        ("zstd", zstd::encode_all(clean.as_bytes(), 0).unwrap()),
    ];
    for (name, bytes) in variants {
        let expected = micros([("inner", 1, 3, 3), ("naïve", 1, 10, 7)]);
        assert_eq!(desk.write(name, &bytes).times(&[name]), expected, "{name}");
        assert_eq!(
            times_of(&desk.pipe(&bytes, &["summarize", "-", "--format", "json"]).json()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn a_database_may_come_through_a_pipe() {
    let desk = Desk::new();
    let piped =
        desk.pipe(&inflated("nsight/rank0.sqlite.gz"), &["summarize", "-", "--format", "json"]).json();
    assert_eq!(row(&piped, "barrier")["inclusive_ns"], 104_046_834);
}

#[test]
fn cut_or_corrupt_gzip_is_never_taken_for_whole() {
    let desk = Desk::new();
    let mut whole = gzip(json!(Vec::from_iter(many_events(5000))).to_string().as_bytes());
    for cut in [whole.len() / 2, whole.len() - 4] {
        let summary = desk.write("t.gz", &whole[..cut]).json(&["summarize", "t.gz"]);
        assert_eq!((rows(&summary).len(), notes(&summary)), (97, vec![("truncated", 1)]));
    }
    let checksum_at = whole.len() - 6;
    whole[checksum_at] ^= 1;
    assert_eq!(notes(&desk.write("t.gz", whole).json(&["summarize", "t.gz"])), [("bad-compression", 1)]);
}

#[test]
fn what_is_no_profile_gets_a_reason() {
    let desk = Desk::new();
    for (contents, reason) in [
        ("", "the file is empty"),
        ("hello", "not in a format"),
        (r#"{"a": 1}"#, "holds no trace events"),
        (r#"[{"a": 1}]"#, "holds no trace events"),
        ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ] {
        desk.write("odd", contents).run(&["summarize", "odd"]).fails(3, reason);
    }
    desk.run(&["summarize", "absent.json"]).fails(3, "absent.json: No such file");
    desk.write("docs/notes.txt", "hello").run(&["summarize", "docs"]).fails(3, "no profile in this folder");
}

#[test]
fn a_folder_is_one_run_with_each_capture_once() {
    let desk = Desk::new();
    desk.trace("run/rank10.json", [slice("ten", 0, 1)]).trace("run/rank2.json", [slice("two", 0, 1)]);
    desk.write("run/rank2.json.gz", gzip(&desk.read("run/rank2.json")))
        .trace("run/older/rank0.json", [slice("old", 0, 1)]);
    desk.write("run/log.txt", "hello").write("run/config.json", r#"{"lr": 0.1}"#);
    desk.run(&["convert", "run", "-o", "run/all.spw"]).ok();
    desk.run(&["trace", "run", "-o", "run/timeline.json"]).ok();
    let info = desk.json(&["info", "run", "run/rank10.json"]);
    assert_eq!(column(rows(&info), "file"), json!(["rank2.json", "rank10.json"]));
    assert_eq!(notes(&info), [("passed-over", 3), ("second-copy", 4), ("no-shared-clock", 2)]);
}

#[test]
fn recorded_ranks_and_base_times_place_the_files() {
    let desk = Desk::new();
    let trace = |rank: u32, base: i64| json!({"distributedInfo": {"rank": rank}, "traceEvents": [slice("a", 7, 1)], "baseTimeNanoseconds": base});
    desk.write("a.json", trace(5, 1_700_000_000_000_000_250).to_string())
        .write("b.json", trace(3, 1_700_000_000_000_000_000).to_string());
    let info = desk.json(&["info", "a.json", "b.json"]);
    assert_eq!(
        [column(rows(&info), "rank"), column(rows(&info), "start_ns")],
        [json!([3, 5]), json!([0, 250])]
    );
    assert_eq!((&info["duration_ns"], notes(&info)), (&json!(1250), vec![]));

    desk.write("b.json", trace(5, 1_700_000_000_000_000_000).to_string());
    assert_eq!(notes(&desk.json(&["info", "a.json", "b.json"])), [("repeated-rank", 1)]);
}
