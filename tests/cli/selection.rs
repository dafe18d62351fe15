use serde_json::json;

use crate::support::*;

fn two_steps() -> Desk {
    let desk = Desk::new();
    let events = [
        slice("train", 0, 100),
        slice("ProfilerStep#7", 10, 20),
        slice("aten::mm, op_id = 1", 12, 6),
        slice("ProfilerStep#8", 40, 30),
        slice("aten::mm, op_id = 2", 45, 20),
        with(slice("layer1", 25, 25), json!({"pid": 2})),
        with(slice("layer2", 60, 30), json!({"pid": 2})),
    ];
    desk.trace("t.json", events);
    desk
}

#[test]
fn a_window_clips_before_exclusive_time_and_keeps_zero() {
    let summary =
        two_steps().json(&["summarize", "t.json", "--from", "15us", "--to", "0.00005s", "--rank", "0"]);
    assert_eq!(
        times_of(&summary),
        micros([("ProfilerStep*", 2, 25, 17), ("aten::mm", 2, 8, 8), ("train", 1, 35, 10)])
    );
    assert_eq!(summary["duration_ns"], 50_000);
}

#[test]
fn within_takes_the_window_of_an_instance_on_all_ranks() {
    let desk = two_steps();
    let expected = micros([
        ("ProfilerStep*", 1, 30, 10),
        ("aten::mm", 1, 20, 20),
        ("layer1", 1, 10, 10),
        ("layer2", 1, 10, 10),
        ("train", 1, 30, 0),
    ]);
    assert_eq!(desk.times(&["t.json", "--within", "ProfilerStep*:1"]), expected);
    assert_eq!(desk.times(&["t.json", "--within", "ProfilerStep#8"]), expected);
    assert_eq!(
        desk.times(&["t.json", "--within", "aten::mm", "--match", "aten"]),
        micros([("aten::mm", 1, 6, 6)])
    );
}

#[test]
fn match_and_kind_only_hide_rows() {
    let desk = two_steps();
    assert_eq!(desk.times(&["t.json", "--match", "^tr"]), micros([("train", 1, 100, 50)]));
    assert_eq!(desk.times(&["t.json", "--kind", "kernel,copy"]), []);
}

#[test]
fn names_can_be_raw_or_renamed() {
    let desk = two_steps();
    assert_eq!(
        desk.times(&["t.json", "--raw-names", "--match", "Step"]),
        micros([("ProfilerStep#7", 1, 20, 14), ("ProfilerStep#8", 1, 30, 10)])
    );
    assert_eq!(
        desk.times(&["t.json", "--rename", r"(layer)\d=${1}N", "--rank", "1-3,7"]),
        micros([("layerN", 2, 55, 55)])
    );
}

#[test]
fn a_selection_gives_the_same_answer_through_a_pipe() {
    let desk = two_steps();
    for selection in [
        &["--within", "ProfilerStep*:1"][..],
        &["--rank", "1"],
        &["--match", "train"],
        &["--from", "47us", "--raw-names"],
    ] {
        let snapshot = desk.run(&[&["convert", "t.json", "-o", "-"], selection].concat()).ok().bytes;
        for command in ["summarize", "info"] {
            let direct = desk.json(&[&[command, "t.json"], selection].concat());
            assert_eq!(
                desk.pipe(&snapshot, &[command, "-", "--format", "json"]).json(),
                direct,
                "{selection:?}"
            );
        }
    }
}

#[test]
fn a_rank_converted_alone_keeps_its_number_and_its_place_in_time() {
    let desk = Desk::new();
    desk.trace("a.json", [slice("early", 100, 1)]).trace("b.json", [slice("late", 150, 1)]);
    desk.run(&["convert", "a.json", "b.json", "--rank", "1", "-o", "one.spw"]).ok();
    let info = desk.json(&["info", "one.spw"]);
    assert_eq!((&info["duration_ns"], column(rows(&info), "rank")), (&json!(51_000), json!([1])));
}

#[test]
fn a_counter_enters_a_window_with_the_value_it_had() {
    let desk = Desk::new();
    desk.trace(
        "t.json",
        [0, 10, 20, 30].map(|ts| with(mark("C", "memory", ts), json!({"args": {"bytes": ts}}))),
    );
    let samples = desk.exported(&["t.json", "--from", "15us", "--to", "25us"], "C");
    assert_eq!(
        [column(&samples, "ts"), column(&samples, "args")],
        [json!([15, 20]), json!([{"bytes": 10.0}, {"bytes": 20.0}])]
    );
}

#[test]
fn impossible_selections_are_usage_errors() {
    let desk = two_steps();
    for (flags, reason) in [
        (&["--within", "nothing"][..], "no span is named `nothing`"),
        (&["--within", "ProfilerStep*:2"], "the last is 1"),
        (&["--rank", "9"], "from 0 to 1"),
        (&["--rank", "3-1"], "0-3,7"),
        (&["--from", "5"], "a unit"),
        (&["--from", "2ms", "--to", "1ms"], "after its end"),
        (&["--match", "("], "regex"),
        (&["--kind", "kernal"], "kernel"),
    ] {
        desk.run(&[&["summarize", "t.json"], flags].concat()).fails(2, reason);
    }
}
