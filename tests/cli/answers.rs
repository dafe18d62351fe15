//! What the cache keeps beside snapshots: graphs, and the answers of every command.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::query::ask;
use crate::support::*;

const STEPS: i64 = 600;

/// Step `n` lasts a millisecond. Its ten launches are followed by a wait for kernels, of which the last takes `n` µs more.
fn training() -> Desk {
    let step = |n: i64| {
        let start = n * 1000;
        let launches = (0..10).flat_map(move |launch| {
            let (at, id) = (start + launch * 10, n * 100 + launch);
            let (name, length) = if launch == 9 { ("reduce", 20 + n) } else { ("gemm", 20) };
            [
                torch("cpu_op", "aten::mm", at, 10),
                cuda_call("cudaLaunchKernel", at + 2, 3, id),
                torch("cpu_op", "aten::view", at + 6, 2),
                kernel(name, 7, start + 6 + launch * 20, length, id),
            ]
        });
        let sync = cuda_call("cudaDeviceSynchronize", start + 100, 108 + n, n * 100 + 50);
        [torch("user_annotation", &format!("ProfilerStep#{n}"), start, 1000), sync]
            .into_iter()
            .chain(launches)
    };
    let desk = Desk::new();
    desk.trace("t.json", (0..STEPS).flat_map(step));
    desk
}

fn graphs(desk: &Desk) -> Vec<PathBuf> {
    desk.cache_files(".answer")
        .into_iter()
        .filter(|file| fs::read(file).unwrap().starts_with(b"PK\x03\x04"))
        .collect()
}

fn path_of_step(desk: &Desk, step: i64, flags: &[&str]) -> Value {
    desk.json(&[&["critical-path", "t.json", "--within", &format!("ProfilerStep*:{step}")], flags].concat())
}

#[test]
fn one_graph_serves_every_window_and_what_if() {
    let desk = training();
    desk.run(&["critical-path", "t.json"]).ok();
    for step in [0, 1, 317, STEPS - 2] {
        let path = path_of_step(&desk, step, &["--what-if", "reduce=0"]);
        assert_eq!([micros_on(&path, "gemm"), micros_on(&path, "reduce")], [180, 20 + step]);
        assert_eq!(row(&path, "reduce")["total_ns"], (20 + step) * 1000);
        assert_eq!(path["predicted_ns"], (980 - step) * 1000);
        assert_eq!(path, path_of_step(&desk, step, &["--what-if", "reduce=0", "--no-cache"]));
    }
    let inside_kernels = ["critical-path", "t.json", "--from", "400050us", "--to", "402100us"];
    assert_eq!(desk.json(&inside_kernels), desk.json(&[&inside_kernels[..], &["--no-cache"]].concat()));
    assert_eq!(rows(&desk.json(&["summarize", "t.json", "--by", "step"]))[598]["bound"], "device");
    assert_eq!(graphs(&desk).len(), 1);

    assert_eq!(micros_on(&path_of_step(&desk, 5, &["--rename", "gemm|reduce=any"]), "any"), 205);
    assert_eq!(graphs(&desk).len(), 2);
}

#[test]
fn a_damaged_graph_is_built_again() {
    let desk = training();
    desk.run(&["critical-path", "t.json"]).ok();
    let graph = &graphs(&desk)[0];
    let sound = fs::read(graph).unwrap();
    let mut overwritten = sound.clone();
    overwritten[sound.len() / 8..sound.len() / 4].fill(1);
    for (step, damaged) in [(7, &overwritten[..]), (8, &sound[..sound.len() / 2])] {
        fs::write(graph, damaged).unwrap();
        assert_eq!(micros_on(&path_of_step(&desk, step, &[]), "reduce"), 20 + step);
        assert!(fs::read(graph).unwrap() == sound);
    }
}

#[test]
fn text_counts_and_sums_the_steps_that_json_lists() {
    let desk = training();
    let window = ["critical-path", "t.json", "--to", "21ms"];
    let count = desk.json(&window)["steps"].as_array().unwrap().len();
    for top in ["3", "15", "all"] {
        let text = desk.run(&[&window[..], &["--top", top]].concat()).ok().stdout;
        assert!(text.contains(&format!("in {count} steps")), "{text}");
        // A step's kernels take 210 µs on average.
        assert!(text.contains("Work: 21.0% on the GPU"), "{text}");
    }
}

#[test]
fn a_repeated_command_loads_none_of_the_run_s_tables() {
    let desk = training();
    let commands: [&[&str]; 6] = [
        &["critical-path", "t.json"],
        &["critical-path", "t.json", "--within", "ProfilerStep*:3"],
        &["summarize", "t.json", "--by", "step"],
        &["info", "t.json"],
        &[
            "query",
            "SELECT name, avg(duration_ns), 1e999, NULL FROM spans GROUP BY 1",
            "t.json",
            "--format=csv",
        ],
        &["diff", "t.json", "t.json", "--by", "stack"],
    ];
    let first = commands.map(|command| desk.run(command).ok().stdout);
    let entry = &desk.cache_files(".spw")[0];
    let mut bytes = fs::read(entry).unwrap();
    let length = bytes.len();
    bytes[length / 4..length / 2].fill(1);
    fs::write(entry, &bytes).unwrap();
    assert_eq!(commands.map(|command| desk.run(command).ok().stdout), first);
    assert!(fs::read(entry).unwrap() == bytes, "loading would have repaired it");
}

#[test]
fn a_query_whose_answer_may_change_or_was_cut_short_is_not_kept() {
    let desk = Desk::new();
    desk.trace("t.json", many_events(50));
    let random = || ask(&desk, "SELECT random()", &["t.json"]);
    assert_ne!(random(), random());
    ask(&desk, "SELECT CURRENT_TIMESTAMP", &["t.json"]);
    ask(&desk, "SELECT JulianDay('now')", &["t.json"]);
    assert_eq!(ask(&desk, "SELECT id FROM spans", &["t.json", "--top", "2"]).as_array().unwrap().len(), 2);
    assert!(desk.cache_files(".answer").is_empty());
    assert_eq!(ask(&desk, "SELECT id FROM spans", &["t.json"]).as_array().unwrap().len(), 50);
    assert_eq!(ask(&desk, "SELECT count(*) FROM spans", &["t.json", "--to", "95us"]), json!([[10]]));
    assert_eq!(ask(&desk, "SELECT count(*) FROM spans", &["t.json"]), json!([[50]]));
}

#[test]
fn the_answers_for_a_snapshot_are_kept_until_it_changes() {
    let desk = Desk::new();
    for length in [5, 7] {
        desk.trace("t.json", [slice("a", 0, length)])
            .run(&["convert", "--no-cache", "t.json", "-f", "-o", "t.spw"])
            .ok();
        assert_eq!(desk.times(&["t.spw"]), micros([("a", 1, length, length)]));
    }
    assert_eq!([".answer", ".spw"].map(|ending| desk.cache_files(ending).len()), [2, 0]);
    let converted = desk.run(&["convert", "t.spw"]).ok().stdout;
    assert_eq!(desk.times(&[converted.trim()]), micros([("a", 1, 7, 7)]));
}

#[test]
fn a_site_that_is_written_again_is_the_same() {
    let desk = training();
    for page in ["first.html", "again.html"] {
        desk.run(&["serve-static", "t.json", "--to", "5ms", "-o", page]).ok();
    }
    assert!(desk.read("first.html") == desk.read("again.html"));
}
