use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

/// The values of each row.
#[track_caller]
pub fn ask(desk: &Desk, sql: &str, run: &[&str]) -> Value {
    let answer = desk.json(&[&["query", sql], run].concat());
    rows(&answer).iter().map(|row| Value::from_iter(row.as_object().unwrap().values().cloned())).collect()
}

/// A step that launches a kernel, with a mark and a counter.
fn step() -> Desk {
    let desk = Desk::new();
    let events = [
        torch("user_annotation", "ProfilerStep#3", 0, 100),
        with(
            torch("cpu_op", "aten::mm", 10, 30),
            json!({"args": {"External id": 1, "Input Dims": [[2, 3]]}}),
        ),
        cuda_call("cudaLaunchKernel", 20, 5, 9),
        kernel("gemm", 7, 30, 50, 9),
        mark("i", "halfway", 50),
        with(mark("C", "memory", 60), json!({"args": {"used": 1.5}})),
    ];
    desk.trace("t.json", events);
    desk
}

#[test]
fn the_tables_hold_the_run_with_names_resolved() {
    let desk = step();
    let ask = |sql| ask(&desk, sql, &["t.json"]);
    assert_eq!(
        ask(
            "SELECT name, raw_name, kind, start_ns, end_ns, exclusive_ns, depth FROM spans ORDER BY start_ns"
        ),
        json!([
            ["ProfilerStep*", "ProfilerStep#3", "range", 0, 100_000, 70_000, 0],
            ["aten::mm", "aten::mm", "op", 10_000, 40_000, 25_000, 1],
            ["cudaLaunchKernel", "cudaLaunchKernel", "api", 20_000, 25_000, 5000, 2],
            ["gemm", "gemm", "kernel", 30_000, 80_000, 50_000, 0],
        ])
    );
    let launcher =
        "SELECT op.name, op.args ->> '$.\"Input Dims\"[0][1]', tracks.kind, tracks.tid FROM spans kernel
        JOIN edges ON to_id = kernel.id AND edges.kind = 'launch' JOIN spans call ON call.id = from_id
        JOIN spans op ON op.id = call.parent_id JOIN tracks ON tracks.id = kernel.track_id";
    assert_eq!(ask(launcher), json!([["aten::mm", 3, "stream", 7]]));
    assert_eq!(ask("SELECT name, time_ns FROM instants"), json!([["halfway", 50_000]]));
    assert_eq!(
        ask("SELECT name, series, time_ns, value FROM counters"),
        json!([["memory", "used", 60_000, 1.5]])
    );
}

#[test]
fn the_selection_applies_before_the_query() {
    let (desk, sql) = (step(), "SELECT name, duration_ns, exclusive_ns FROM spans ORDER BY name");
    assert_eq!(
        ask(&desk, sql, &["t.json", "--from", "50us", "--kind", "kernel"]),
        json!([["gemm", 30_000, 30_000]])
    );
    assert_eq!(
        ask(&desk, sql, &["t.json", "--match", "Step", "--raw-names"]),
        json!([["ProfilerStep#3", 100_000, 70_000]])
    );
}

#[test]
fn totals_are_those_of_summarize_in_every_family() {
    let (desk, sql) = (
        Desk::new(),
        "SELECT name, domain, kind, count(*), sum(duration_ns), sum(exclusive_ns) FROM spans GROUP BY 1, 2, 3 ORDER BY 6 DESC, 1, 2, 3",
    );
    for run in ["mxnet/symbolic.json.gz", "pytorch/gloo", "nsight/multiprocess.sqlite.gz", "legion/two_nodes"]
        .map(fixture)
    {
        let keys = ["name", "domain", "kind", "count", "inclusive_ns", "exclusive_ns"];
        let summary = desk.json(&["summarize", &run]);
        // A summary lists waiting after work.
        let mut by_time = rows(&summary).to_vec();
        by_time.sort_by_key(|row| std::cmp::Reverse(row["exclusive_ns"].as_i64()));
        let expected = Value::from_iter(by_time.iter().map(|row| json!(keys.map(|key| &row[key]))));
        assert_eq!(ask(&desk, sql, &[&run]), expected, "{run}");
    }
}

/// A materialized copy is an ordinary table, in which SQLite does all the filtering and sorting itself.
#[test]
fn filters_joins_and_orders_that_are_pushed_down_agree_with_sqlites_own() {
    let desk = Desk::new();
    for rank in 0..3 {
        let event = |i: i64| {
            with(slice(&format!("op{}", (i + rank) % 7), i * 37 % 400, i * 13 % 90), json!({"tid": i % 3}))
        };
        desk.trace(&format!("run/{rank}.json"), (0..120).map(event));
    }
    let filters = [
        "name = 'op3'",
        "name = 'OP3' COLLATE NOCASE",
        "name IN ('op1', 'op2', 'none') AND rank = 1",
        "track = 'thread 2' AND start_ns >= 74000",
        "start_ns < 200000 AND end_ns > 150000",
        "end_ns <= 99999.5 AND start_ns > -0.5",
        "start_ns = '37000' OR depth > 3",
        "duration_ns BETWEEN 13000 AND 26000 AND parent_id IS NOT NULL",
        "id = (2 << 32) + 5 OR track_id = 1",
        "start_ns < 'text' AND name > 'op4'",
    ];
    let joins = [
        "b.id = a.parent_id",
        "b.parent_id = a.id",
        "b.name = a.name AND b.start_ns = a.start_ns",
        "b.track_id = a.track_id AND b.start_ns < a.end_ns AND b.end_ns > a.start_ns",
        "b.end_ns >= a.end_ns + 300000",
    ];
    let filtered = filters.map(|filter| format!("SELECT id FROM T WHERE {filter} ORDER BY id"));
    let joined = joins.map(|on| {
        format!("SELECT a.id, count(*), sum(b.id) FROM T a JOIN T b ON {on} GROUP BY 1 ORDER BY 1")
    });
    let ordered = [
        "SELECT name, rank, count(*) FROM T GROUP BY 1, 2 ORDER BY 1, 2",
        "SELECT DISTINCT track, name FROM T ORDER BY 1, 2 DESC",
    ];
    for sql in filtered.into_iter().chain(joined).chain(ordered.map(String::from)) {
        let [ours, plain] = ["NOT MATERIALIZED", "MATERIALIZED"]
            .map(|how| ask(&desk, &format!("WITH T AS {how} (SELECT * FROM spans) {sql}"), &["run"]));
        assert!(ours == plain && ours != json!([]), "{sql}: {ours} against {plain}");
    }
}

#[test]
fn every_format_keeps_values_exact_and_text_inert() {
    let (desk, sql) = (
        step(),
        "SELECT 9007199254740993 AS n, -2 AS n, NULL AS gap, 0.25 AS part, '=1+1' || char(27) AS name",
    );
    let printed = |format| desk.run(&["query", sql, "t.json", "--format", format]).ok().stdout;
    assert!(printed("csv").starts_with("n,n:1,gap,part,name\n9007199254740993,-2,,0.25,'=1+1"));
    assert_eq!(
        ask(&desk, sql, &["t.json"]),
        json!([[9_007_199_254_740_993i64, -2, null, 0.25, "=1+1\u{1b}"]])
    );
    for text in [printed("text"), printed("markdown")] {
        assert!(
            text.contains("9007199254740993") && text.contains("NULL") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert_eq!(
        ask(&desk, "SELECT name FROM spans ORDER BY 1", &["t.json", "--top", "1"]),
        json!([["ProfilerStep*"]])
    );
}

#[test]
fn nothing_can_be_written_and_mistakes_are_explained() {
    let desk = step();
    for (sql, reason) in [
        ("DELETE FROM spans", "read-only"),
        ("DROP TABLE spans", "read-only"),
        ("ATTACH 'new.db' AS other", "read-only"),
        ("VACUUM INTO 'new.db'", "read-only"),
        ("SELECT 1; SELECT 2", "more than one statement"),
        ("SELECT name,\n nmae FROM spans", "line 2, column 2: no such column: nmae"),
        ("SELECT * FROM slices", "--schema"),
        ("SELECT ?", "parameter"),
    ] {
        desk.run(&["query", sql, "t.json"]).fails(2, reason);
    }
    assert!(!desk.path("new.db").exists());
}

#[test]
fn the_schema_lists_what_select_gives_and_the_manual_names_it_all() {
    let (desk, mut tables) = (step(), BTreeMap::<&str, Vec<&str>>::new());
    let schema = desk.json(&["query", "--schema"]);
    for row in rows(&schema) {
        tables.entry(row["table"].as_str().unwrap()).or_default().push(row["column"].as_str().unwrap());
    }
    for (table, columns) in tables {
        assert_eq!(
            desk.json(&["query", &format!("SELECT * FROM {table}"), "t.json"])["columns"],
            json!(columns)
        );
        let line =
            include_str!("../../docs/sql.md").lines().find(|line| line.starts_with(&format!("| `{table}`")));
        let is_named = |column| line.unwrap().contains(&format!("`{column}`"));
        assert!(table == "overlays" || columns.iter().all(is_named), "{table}: {columns:?}");
    }
}

#[test]
fn the_manuals_queries_find_something() {
    let desk = step();
    let queries = Vec::from_iter(code_blocks(include_str!("../../docs/sql.md"), "sql"));
    assert!(queries.len() >= 2);
    queries.iter().for_each(|sql| assert_ne!(ask(&desk, sql, &["t.json"]), json!([]), "{sql}"));
}

#[test]
fn statistics_and_patterns_are_there() {
    let desk = Desk::new();
    desk.trace("t.json", [2, 4, 4, 4, 5, 5, 7, 9].map(|micros| slice(&format!("op{micros}x"), 0, micros)));
    let sql = "SELECT median(duration_ns), percentile(duration_ns, 75), round(pow(stddev(duration_ns / 1000), 2) * 7),
                      sum(name REGEXP '^op[45]x$'), sqrt(16), median(NULL) FROM spans";
    assert_eq!(ask(&desk, sql, &["t.json"]), json!([[4500.0, 5000.0, 32.0, 5, 4.0, null]]));
    desk.run(&["query", "SELECT percentile(1, 101)", "t.json"]).fails(2, "from 0 to 100");
    desk.run(&["query", "t.json", "SELECT 1"]).fails(2, "the SQL comes first");
}
