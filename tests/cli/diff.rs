use serde_json::json;

use crate::support::*;

fn three_runs() -> Desk {
    let desk = Desk::new();
    let run = |name, ranges: &str| {
        desk.database(name, &format!("CREATE TABLE NVTX_EVENTS (text, start, end, globalTid); INSERT INTO NVTX_EVENTS VALUES {ranges}"));
    };
    run("a.sqlite", "('outer', 0, 100, 1), ('inner', 10, 90, 1), ('gone', 200, 230, 1)");
    run("b.sqlite", "('outer', 0, 100, 1), ('middle', 200, 250, 1)");
    run("c.sqlite", "('outer', 0, 150, 1), ('inner', 10, 40, 1), ('inner', 50, 95, 1), ('new', 200, 210, 1)");
    desk
}

#[test]
fn planted_changes_come_first() {
    let runs = ["nsight/train_before.sqlite.gz", "nsight/train_after.sqlite.gz"].map(fixture);
    let diff = Desk::new().json(&["diff", &runs[0], &runs[1], "--top", "4"]);
    assert_eq!(column(rows(&diff), "name"), json!(["attention", "backward", "augment", "checkpoint"]));
    assert_eq!(column(rows(&diff), "status"), json!(["both", "both", "removed", "added"]));
    // The differences between the two runs' exclusive times as computed in SQL.
    assert_eq!(
        column(rows(&diff), "delta_exclusive_ns"),
        json!([75_293_211, -39_389_769, -21_434_391, 16_398_259])
    );
}

#[test]
fn without_arguments_the_databases_here_are_compared_in_name_order() {
    let diff = three_runs().json(&["diff"]);
    let inner = row(&diff, "inner");
    let times = |count, time| json!({"count": count, "inclusive_ns": time, "exclusive_ns": time});
    assert_eq!(
        (&inner["runs"], &inner["delta_inclusive_ns"]),
        (&json!([times(1, 80), null, times(2, 75)]), &json!(-5))
    );
    Desk::new().run(&["diff"]).fails(2, "no *.sqlite files");
}

#[test]
fn sorting_by_time_uses_the_first_run_that_has_the_name() {
    let desk = three_runs();
    let order = |key| column(rows(&desk.json(&["diff", "--sort-by", key])), "name");
    assert_eq!(order("delta"), json!(["outer", "gone", "new", "inner", "middle"]));
    assert_eq!(order("inclusive"), json!(["outer", "inner", "middle", "gone", "new"]));
    assert_eq!(order("exclusive"), json!(["inner", "middle", "gone", "outer", "new"]));
}

#[test]
fn relative_and_hide_counts_change_text_only() {
    let desk = three_runs();
    let flags = ["diff", "a.sqlite", "c.sqlite", "--relative", "--hide-counts"];
    assert_eq!(desk.json(&flags), desk.json(&flags[..3]));
    insta::assert_snapshot!(desk.run(&flags).ok().stdout);
}

#[test]
fn other_time_units_are_converted() {
    let diff =
        three_runs().json(&["diff", "a.sqlite", "--source-time-units-per-second", "1000", "--to", "50ms"]);
    assert_eq!(
        row(&diff, "outer")["runs"],
        json!([{"count": 1, "inclusive_ns": 50_000_000, "exclusive_ns": 10_000_000}])
    );
}

#[test]
fn csv_has_a_column_for_every_number_of_every_run() {
    let csv =
        three_runs().run(&["diff", "a.sqlite", "c.sqlite", "--format", "csv", "--match", "new"]).ok().stdout;
    let row = csv::Reader::from_reader(csv.as_bytes())
        .deserialize::<std::collections::HashMap<String, String>>()
        .next()
        .unwrap()
        .unwrap();
    let cells = ["status", "runs_0_count", "runs_1_count", "runs_1_exclusive_ns", "delta_exclusive_ns"]
        .map(|key| row[key].as_str());
    assert_eq!(cells, ["added", "", "1", "10", "10"]);
}

#[test]
fn a_profile_without_ranges_gets_a_message_and_succeeds() {
    let outcome = Desk::new().run(&["diff", &fixture("nsight/no_nvtx.sqlite.gz")]).ok();
    assert!(outcome.stdout.contains("No ranges") && outcome.stderr.contains("no_nvtx.sqlite.gz: no ranges"));
}

#[test]
fn time_before_the_first_work_is_not_compared() {
    let desk = Desk::new();
    for (name, start) in [("a.sqlite", 60_000), ("b.sqlite", 90_000)] {
        let table = "CREATE TABLE NVTX_EVENTS (text, start, end, globalTid)";
        desk.database(
            name,
            &format!("{table}; INSERT INTO NVTX_EVENTS VALUES ('work', {start}, {start} + 300, 1)"),
        );
    }
    assert_eq!(column(desk.json(&["diff"])["runs"].as_array().unwrap(), "duration_ns"), json!([300, 300]));
    assert_eq!(desk.json(&["summarize", "a.sqlite"])["duration_ns"], 60_300);
    assert!(desk.run(&["summarize", "a.sqlite"]).ok().stdout.starts_with("Duration 300 ns from 60.00 us"));
}

#[test]
fn runs_of_different_ranks_share_no_rank() {
    let desk = Desk::new();
    for rank in [1, 3] {
        let trace = json!({"distributedInfo": {"rank": rank}, "traceEvents": [slice("work", 0, 5)]});
        desk.write(&format!("{rank}.json"), trace.to_string());
    }
    assert_eq!(
        desk.json(&["diff", "1.json", "3.json", "--by=rank"])["reason"],
        "the runs have no rank in common"
    );
}

#[test]
fn a_path_without_dependencies_clears_nothing() {
    let desk = Desk::new();
    for (file, time) in [("a.json", 300), ("b.json", 600)] {
        desk.trace(file, [slice("main", 0, 1000), with(slice("worker", 0, time), json!({"tid": 2}))]);
    }
    let outcome = desk.run(&["diff", "a.json", "b.json", "--critical-path"]).ok();
    assert!(outcome.stdout.contains("unknown") && !outcome.stdout.contains("hidden"), "{}", outcome.stdout);
    assert!(outcome.stderr.contains("nothing in the trace links its threads"), "{}", outcome.stderr);
}
