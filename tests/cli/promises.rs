//! What every release must keep; see `docs/stability.md`. A pinned text may gain lines, but no name may leave it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::*;

/// A command line in which `@NAME` is a fixture and `#NAME` a frozen snapshot.
fn words(line: &str) -> Vec<String> {
    let expand = |word: &str| match word.split_at(1) {
        ("@", name) => fixture(name),
        ("#", name) => fixture(&format!("snapshots/v1/{name}.spw")),
        _ => word.into(),
    };
    line.split(' ').map(expand).collect()
}

fn run(desk: &Desk, words: &[String]) -> Outcome {
    Outcome::of(desk.command(&[]).args(words))
}

fn frozen_snapshots() -> Vec<PathBuf> {
    let inside = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = inside(fixture("snapshots").into()).flat_map(inside);
    files.filter(|path| path.extension().is_some_and(|extension| extension == "spw")).collect()
}

/// The reports, and a query over every column of every table, so that nothing can be lost unseen.
fn questions(desk: &Desk) -> Vec<Vec<String>> {
    let schema = desk.json(&["query", "--schema"]);
    let digests = rows(&schema).chunk_by(|a, b| a["table"] == b["table"]).map(|columns| {
        let sums = columns.iter().map(|column| {
            let name = column["column"].as_str().unwrap();
            let term = if column["type"] == "INTEGER" { "# % 1000003" } else { "length(#)" };
            format!(", sum({}) AS \"{name}\"", term.replace('#', &format!("\"{name}\"")))
        });
        let table = columns[0]["table"].as_str().unwrap();
        vec!["query".into(), format!("SELECT count(*) AS n{} FROM {table}", String::from_iter(sums))]
    });
    ["summarize --top 5", "critical-path --top 5"].map(words).into_iter().chain(digests).collect()
}

/// A later answer may have more keys.
#[track_caller]
fn assert_holds(now: &Value, frozen: &Value, place: &str) {
    match (now, frozen) {
        (Value::Object(now), Value::Object(frozen)) => frozen.iter().for_each(|(key, frozen)| {
            let now = now.get(key).unwrap_or_else(|| panic!("{place}.{key} is gone"));
            assert_holds(now, frozen, &format!("{place}.{key}"));
        }),
        (Value::Array(now), Value::Array(frozen)) if now.len() == frozen.len() => {
            now.iter().zip(frozen).for_each(|(now, frozen)| assert_holds(now, frozen, place));
        }
        _ => assert_eq!(now, frozen, "{place}"),
    }
}

#[test]
fn frozen_snapshots_give_the_answers_that_they_gave() {
    let (desk, snapshots) = (Desk::new(), frozen_snapshots());
    assert!(snapshots.len() >= 6);
    let mut new = Vec::new();
    for snapshot in snapshots {
        let ask = |question: &[String]| {
            let answer = Outcome::of(desk.command(&[]).args(question).arg(&snapshot).arg("--format=json"));
            answer.json()["rows"].take()
        };
        let path = snapshot.with_extension("jsonl");
        let Ok(lines) = fs::read_to_string(&path) else {
            let line = |question: Vec<String>| format!("{}\n", json!([question, ask(&question)]));
            fs::write(&path, String::from_iter(questions(&desk).into_iter().map(line))).unwrap();
            new.push(path);
            continue;
        };
        for line in lines.lines() {
            let (question, frozen): (Vec<String>, Value) = serde_json::from_str(line).unwrap();
            assert_holds(&ask(&question), &frozen, &format!("{}: {question:?}: rows", snapshot.display()));
        }
    }
    assert!(new.is_empty(), "wrote the answers of new snapshots; check and commit {new:?}");
}

/// Other tests hold those fixtures to their producers' own tables.
#[test]
fn frozen_snapshots_agree_with_what_they_were_made_from() {
    let desk = Desk::new();
    let summary = |run: &str| run_json(&desk, &format!("summarize {run}"));
    for (snapshot, source) in [
        ("#mxnet", "@mxnet/symbolic.json.gz"),
        ("#pytorch", "@pytorch/gloo"),
        ("#nsight", "@nsight/features.sqlite.gz"),
        ("#legion", "@legion/chain.gz"),
    ] {
        assert_eq!(times_of(&summary(snapshot)), times_of(&summary(source)), "{snapshot}");
    }
    // In `xtask/fuzz/seeds`, one copy runs from 1,530 to 1,580, and two waves stall for 100 and 20 cycles.
    let one = |run: &str, sql: &str| {
        let answer = desk.json(&["query", sql, &words(run)[0]]);
        rows(&answer)[0]["n"].clone()
    };
    assert_eq!(one("#rocprof", "SELECT max(duration_ns) AS n FROM spans WHERE kind = 'copy'"), 50);
    assert_eq!(one("#thread_trace", "SELECT sum(stall_cycles) AS n FROM instructions"), 120);
}

#[test]
fn every_command_takes_every_frozen_snapshot() {
    let desk = Desk::new();
    for snapshot in frozen_snapshots() {
        let path = snapshot.to_str().unwrap();
        assert!(!desk.exported(&[path], "X").is_empty(), "{path}");
        assert!(!rows(&desk.json(&["diff", path, path])).is_empty(), "{path}");
        desk.run(&["serve-static", path, "-o", "site", "--force"]).ok();
        desk.run(&["convert", path, "-o", "again.spw", "--force"]).ok();
        assert_eq!(desk.json(&["summarize", "again.spw"])["rows"], desk.json(&["summarize", path])["rows"]);
    }
}

fn run_json(desk: &Desk, line: &str) -> Value {
    run(desk, &words(&format!("{line} --format json"))).json()
}

/// One line for each object: its place, and its keys.
fn gather_keys(value: &Value, place: &str, keys: &mut BTreeSet<(String, String)>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| gather_keys(item, &format!("{place}[]"), keys)),
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            keys.insert((place.into(), key.clone()));
            gather_keys(member, &format!("{place}.{key}"), keys);
        }),
        _ => {}
    }
}

const REPORTS: &[&str] = &[
    "summarize @mxnet/symbolic.json.gz",
    "summarize @pytorch/cpu.json.gz",
    "summarize #pytorch --by stack",
    "summarize #pytorch --by rank",
    "summarize @pytorch/cpu.json.gz --by step",
    "summarize #legion --by track",
    "summarize #rocprof --by device",
    "summarize #mxnet --by counter",
    "summarize #rocprof",
    "summarize #thread_trace",
    "summarize #thread_trace --by instruction",
    "summarize #thread_trace --by source",
    "summarize #thread_trace --by wave",
    "diff @mxnet/before.json.gz @mxnet/after.json.gz",
    "diff @legion/pipe_base.gz @legion/pipe_slow.gz --critical-path",
    "diff --base #nsight #nsight --head #nsight #nsight",
    "diff #thread_trace #thread_trace",
    "critical-path #pytorch",
    "critical-path #legion --what-if chain_b=0.5",
    "critical-path #thread_trace",
    "info #rocprof",
    "query --schema",
    "explain @mpi/large_messages/before",
    "explain @pytorch/cpu.json.gz",
    "explain #thread_trace",
    "summarize #rocprof --by op",
    "summarize #rocprof --by class",
    "summarize #nsight --by module",
    "summarize #legion --by source",
    "summarize #pytorch --by collective",
    "summarize #mxnet --by memory",
    "diff #rocprof #rocprof --by op",
    "history @mxnet/before.json.gz @mxnet/before.json.gz @mxnet/before.json.gz @mxnet/after.json.gz @mxnet/after.json.gz",
];

#[test]
fn json_keys_and_csv_columns_are_pinned() {
    let (desk, mut pinned) = (Desk::new(), String::new());
    for line in REPORTS {
        let mut keys = BTreeSet::new();
        gather_keys(&run_json(&desk, line), "", &mut keys);
        pinned += &format!("{line}\n");
        for object in Vec::from_iter(keys).chunk_by(|a, b| a.0 == b.0) {
            let names = Vec::from_iter(object.iter().map(|key| key.1.as_str()));
            pinned += &format!("  ${}: {}\n", object[0].0, names.join(" "));
        }
        let csv = run(&desk, &words(&format!("{line} --format csv"))).ok().stdout;
        pinned += &format!("  csv: {}\n", csv.lines().next().unwrap());
    }
    insta::assert_snapshot!(pinned);
}

#[test]
fn sql_tables_are_pinned() {
    insta::assert_snapshot!(Desk::new().run(&["query", "--schema", "--format", "csv"]).ok().stdout);
}

#[test]
fn the_help_of_every_command_is_pinned() {
    let desk = Desk::new();
    let list = desk.run(&["--list"]).ok().stdout;
    let names = list.lines().skip(1).filter_map(|line| line.split_whitespace().next());
    let (mut pinned, mut seen) = (String::new(), BTreeSet::new());
    for page in names.map(|name| desk.run(&[name, "--help"]).ok().stdout) {
        let lines = Vec::from_iter(page.lines().filter(|line| !line.trim().is_empty()));
        for section in lines.chunk_by(|_, next| next.starts_with(' ')) {
            let is_new = seen.insert(section.join("\n"));
            pinned += &if is_new { section.join("\n") } else { format!("{} as above", section[0]) };
            pinned += "\n";
        }
        pinned += "\n";
    }
    insta::assert_snapshot!(pinned);
}
