//! Whether a folder holds repeats or ranks, and which runs are pairs.

use serde_json::{Value, json};

use crate::support::*;

fn run_counts(diff: &Value) -> Value {
    column(diff["runs"].as_array().unwrap(), "run_count")
}

/// The same three files in `base` and `head`, with `#` for their numbers. The head is 25% slower.
fn folders(pattern: &str, header: impl Fn(i64) -> Value) -> Desk {
    let desk = Desk::new();
    for (side, time) in [("base", 1000), ("head", 1250)] {
        for number in 0..3 {
            let trace = with(header(number), json!({"traceEvents": steps_of(&[("work", time + number)], 4)}));
            desk.write(&format!("{side}/{}", pattern.replace('#', &number.to_string())), trace.to_string());
        }
    }
    desk
}

const SIDES: [&str; 5] = ["diff", "--base", "base", "--head", "head"];

#[test]
fn names_or_recorded_ranks_tell_repeats_from_ranks() {
    let rank = |rank: i64, of: i64| json!({"distributedInfo": {"rank": rank, "world_size": of}});
    for (desk, count) in [
        (folders("run#.json", |_| json!({})), 3),
        (folders("trial_#/trace.json", |_| json!({})), 3),
        (folders("rank#.json", |_| json!({})), 1),
        (folders("#.json", |number| rank(number, 3)), 1),
        (folders("run#.json", |number| rank(number, 3)), 1),
        (folders("#.json", |_| rank(0, 1)), 3),
    ] {
        assert_eq!(run_counts(&desk.json(&SIDES)), json!([count, count]));
        desk.run(&[&SIDES[..], &["--fail-above=5%"]].concat()).fails(1, "slower");
    }
}

#[test]
fn a_folder_that_could_be_either_is_refused() {
    let desk = folders("#.json", |_| json!({}));
    desk.run(&SIDES).fails(2, "repeats, or the ranks of one run");
    assert_eq!(run_counts(&desk.json(&["diff", "base", "head"])), json!([1, 1]));
}

#[test]
fn repeats_may_be_folders_of_ranks() {
    let desk = Desk::new();
    for (side, run, rank) in
        ["base", "head"].into_iter().flat_map(|side| (0..4).map(move |n| (side, n / 2, n % 2)))
    {
        desk.trace(&format!("{side}/run{run}/rank{rank}.json"), steps_of(&[("work", 1000)], 4));
    }
    let diff = desk.json(&SIDES);
    assert_eq!((run_counts(&diff), &row(&diff, "work")["runs"][0]["count"]), (json!([2, 2]), &json!(8)));
}

#[test]
fn pairs_show_a_slowdown_on_a_machine_whose_speed_wanders() {
    let desk = Desk::new();
    for (number, time) in [1000, 1900, 1300, 2500, 1100].into_iter().enumerate() {
        desk.trace(&format!("base/run{number}.json"), steps_of(&[("work", time)], 4));
        desk.trace(&format!("head/run{number}.json"), steps_of(&[("work", time * 6 / 5 + number as i64)], 4));
    }
    let verdict = |flags: &[&str]| desk.json(&[&SIDES, flags].concat())["verdict"].clone();
    assert_eq!([verdict(&[]), verdict(&["--paired"])], ["inconclusive", "slower"]);
    std::fs::remove_file(desk.path("head/run4.json")).unwrap();
    desk.run(&[&SIDES[..], &["--paired"]].concat()).fails(2, "--paired");
}
