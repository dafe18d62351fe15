use serde_json::json;

use crate::support::*;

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
