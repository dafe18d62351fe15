//! Joins on members of `args`, which get an index and must mean what SQLite says they do.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::query::ask;
use crate::support::*;

#[test]
fn a_join_on_correlations_takes_one_pass() {
    // Pair by pair, each query would read args a hundred million times.
    const LAUNCHES: i64 = 10_000;
    let desk = Desk::new();
    let launch =
        |id: i64| [cuda_call("cudaLaunchKernel", id * 20, 5, id), kernel("gemm", 7, id * 20 + 8, 9, id)];
    desk.trace("t.json", (0..LAUNCHES).flat_map(launch));
    for sql in [
        "SELECT count(*), sum(k.start_ns - c.end_ns) FROM spans k JOIN spans c ON k.args->>'correlation' = c.args ->> 'correlation'
         WHERE k.kind = 'kernel' AND c.kind = 'api'",
        "WITH s AS (SELECT kind, start_ns, end_ns, json_extract(args, '$.correlation') AS id FROM spans)
         SELECT count(*), sum(k.start_ns - c.end_ns) FROM s k JOIN s c USING (id) WHERE k.kind = 'kernel' AND c.kind = 'api'",
        "SELECT count(*), sum(start_ns - (SELECT end_ns FROM spans WHERE kind = 'api' AND args->>'correlation' = k.args->>'correlation'))
         FROM spans k WHERE kind = 'kernel'",
    ] {
        let mut limited = desk.command_of("sh", &["-c", r#"ulimit -t 60; exec "$@""#, "sh", BINARY]);
        let answer = Outcome::of(limited.args(["query", sql, "t.json", "--format=csv"])).ok().stdout;
        assert!(answer.ends_with(&format!("\n{LAUNCHES},{}\n", LAUNCHES * 3000)), "{sql}: {answer}");
    }
}

#[test]
fn every_join_gives_what_it_gives_on_a_plain_table() {
    let members = json!([7, 7.0, 7.5, "7", "7000", 7000, "x", [7], true, 1, null]);
    let count = members.as_array().unwrap().len();
    let name_of = |number: usize| ["7", "x", "y"][number % 3];
    let args_of = |number: usize| json!({"m": members[number], "it's": members[(number + 1) % count]});
    let desk = Desk::new();
    desk.trace(
        "t.json",
        (0..count).map(|n| with(slice(name_of(n), n as i64, 1), json!({"args": args_of(n)}))),
    );
    let plain = Connection::open_in_memory().unwrap();
    plain.execute_batch("CREATE TABLE spans (name TEXT, start_ns INTEGER, args TEXT)").unwrap();
    for n in 0..count {
        plain
            .execute(
                "INSERT INTO spans VALUES (?, ?, ?)",
                (name_of(n), n as i64 * 1000, args_of(n).to_string()),
            )
            .unwrap();
    }
    for join in [
        "spans a JOIN spans b ON a.args->>'m' = b.args->>'m'",
        "spans a LEFT JOIN spans b ON a.args->>'it''s' = b.args->>'$.m'",
        "spans a CROSS JOIN spans b ON a.start_ns = b.args->>'m'",
        "spans a CROSS JOIN spans b ON a.name = b.args->>'m'",
        "spans a CROSS JOIN spans b ON a.args->>'m' = b.args->>'m' AND b.name = a.args->>'m'",
        "spans a JOIN spans b ON a.args->>'m' = '' || b.args->>'m' AND 'args->>''m''' LIKE 'args%'",
        "spans a CROSS JOIN spans b ON b.args->>'m' IN (SELECT name FROM spans)",
        "spans a JOIN spans b ON a.args->>'m' = b.args->>'m' AND a.name IN (SELECT args->>'m' FROM spans WHERE start_ns = 0)",
        "spans a JOIN spans b ON a.args->>'m' = b.args->>'m' AND a.args->>'m' NOT IN (SELECT name FROM spans)",
        "spans a JOIN spans b ON a.args->>'m' = b.args->>'m' AND b.args->>'m' IN (7, 'x', a.name)",
        "spans a JOIN (SELECT * FROM spans) b ON a.args->>'m' = b.args->>'m'",
        r#"spans a JOIN spans b ON a.args->>'m' = b.args->>'m'
           WHERE EXISTS (SELECT 1 FROM (SELECT '{"m":1}' AS args) a WHERE a.args->>'m' = 1)"#,
    ] {
        let sql = format!(
            "SELECT a.start_ns, coalesce(b.start_ns, -1), typeof(a.args->>'m') FROM {join} ORDER BY 1, 2"
        );
        let mut statement = plain.prepare(&sql).unwrap();
        let row = |row: &rusqlite::Row| {
            Ok(json!([row.get::<_, i64>(0)?, row.get::<_, i64>(1)?, row.get::<_, String>(2)?]))
        };
        let expected: Value = statement.query_map([], row).unwrap().map(Result::unwrap).collect();
        assert_ne!(expected, json!([]), "{join}");
        assert_eq!(ask(&desk, &sql, &["t.json"]), expected, "{join}");
    }
    let sql = "SELECT a.args->>'m' FROM spans a JOIN spans b ON a.args->>'m' = b.args->>'m'";
    assert_eq!(desk.json(&["query", sql, "t.json"])["columns"], json!(["a.args->>'m'"]));
}

#[test]
fn groups_are_whole_and_in_order_when_the_order_descends() {
    let desk = Desk::new();
    for (rank, names) in [["a", "c", "a"], ["b", "a", "c"]].iter().enumerate() {
        desk.trace(
            &format!("run/rank{rank}.json"),
            (0..).zip(names).map(|(at, name)| slice(name, at * 10, 5)),
        );
    }
    let counts = |order: &str| {
        ask(&desk, &format!("SELECT name, count(*) AS n FROM spans GROUP BY name ORDER BY {order}"), &["run"])
    };
    assert_eq!(counts("n DESC"), json!([["a", 3], ["c", 2], ["b", 1]]));
    assert_eq!(counts("name DESC"), json!([["c", 2], ["b", 1], ["a", 3]]));
}
