//! Nightly runs with a planted change. Times are microseconds.

use serde_json::{Value, json};

use crate::support::*;

/// Twelve nights of three repeats, which differ by 1%. Returns the arguments of their history.
fn nights(desk: &Desk, work: impl Fn(i64) -> Vec<(&'static str, i64)>) -> Vec<String> {
    let night = |night: i64| {
        for run in 0..3 {
            let scaled =
                Vec::from_iter(work(night).into_iter().map(|(name, time)| (name, time * (99 + run) / 100)));
            desk.trace(&format!("night{night}/run{run}.json"), steps_of(&scaled, 4));
        }
        format!("night{night}")
    };
    ["history".into()].into_iter().chain((0..12).map(night)).collect()
}

fn history(desk: &Desk, arguments: &[String], flags: &[&str]) -> Outcome {
    desk.run(&Vec::from_iter(arguments.iter().map(String::as_str).chain(flags.iter().copied())))
}

fn changes(work: impl Fn(i64) -> Vec<(&'static str, i64)>, flags: &[&str]) -> Value {
    let desk = Desk::new();
    history(&desk, &nights(&desk, work), &[flags, &["--format=json"]].concat()).json()
}

fn places(history: &Value) -> Value {
    rows(history).iter().map(|row| json!([row["name"], row["shape"], row["index"]])).collect()
}

#[test]
fn a_step_and_a_creep_are_told_apart_and_measured() {
    let work = |night: i64| {
        let creeping = (10_000.0 * 1.01f64.powi(night as i32)) as i64;
        vec![
            ("steady", 10_000),
            ("stepping", if night < 7 { 10_000 } else { 11_500 }),
            ("creeping", creeping),
        ]
    };
    let found = changes(work, &[]);
    assert_eq!(places(&found), json!([["stepping", "step", 7], ["creeping", "creep", 1]]));
    let step = row(&found, "stepping");
    let [change, low, high] = [&step["change"], &step["interval"]["low"], &step["interval"]["high"]]
        .map(|share| share.as_f64().unwrap());
    assert!((change - 0.15).abs() < 0.001 && low < 0.15 && 0.15 < high, "{step}");
    assert!((row(&found, "creeping")["change_per_point"].as_f64().unwrap() - 0.01).abs() < 0.0002);
}

#[test]
fn one_bad_night_is_no_change_and_a_regression_that_was_fixed_is_two() {
    let bad = |nights: std::ops::Range<i64>| {
        places(&changes(|night| vec![("work", if nights.contains(&night) { 13_000 } else { 10_000 })], &[]))
    };
    assert_eq!(bad(5..6), json!([]));
    let fixed = bad(4..8);
    assert!(
        [4, 8].iter().all(|index| fixed.as_array().unwrap().contains(&json!(["work", "step", index]))),
        "{fixed}"
    );
}

#[test]
fn several_bad_nights_hide_no_step() {
    let time = |night| {
        if [2, 5, 10].contains(&night) {
            20_000
        } else if night < 8 {
            10_000
        } else {
            13_000
        }
    };
    assert_eq!(places(&changes(|night| vec![("work", time(night))], &[])), json!([["work", "step", 8]]));
}

#[test]
fn a_creep_that_has_stopped_is_given_whole() {
    let found =
        changes(|night| vec![("work", (10_000.0 * 1.04f64.powi(night.clamp(1, 7) as i32)) as i64)], &[]);
    let creep = row(&found, "work");
    assert_eq!((places(&found), &creep["last_index"]), (json!([["work", "creep", 2]]), &json!(7)));
    assert!((creep["change"].as_f64().unwrap() - (1.04f64.powi(6) - 1.0)).abs() < 0.002);
}

#[test]
fn the_order_of_a_shell_and_a_change_that_was_undone_are_pointed_out() {
    let desk = Desk::new();
    let mut arguments = nights(&desk, |night| vec![("work", if night < 10 { 10_000 } else { 12_000 })]);
    arguments.sort();
    let outcome = history(&desk, &arguments, &[]).ok();
    assert!(outcome.stderr.contains("night11 is given before night2"), "{}", outcome.stderr);
    let first = outcome.stdout.lines().next().unwrap();
    assert!(first.contains("at night10") && first.contains("at night2"), "{first}");
}

#[test]
fn a_name_that_appears_is_a_step() {
    let found = changes(
        |night| [("work", 10_000)].into_iter().chain((night >= 9).then_some(("log", 900))).collect(),
        &[],
    );
    assert_eq!((places(&found), &rows(&found)[0]["change"]), (json!([["log", "step", 9]]), &Value::Null));
}

#[test]
fn normalizing_sees_past_a_new_machine() {
    let work = |night: i64| {
        let names = [
            ("a", 1000),
            ("b", 2000),
            ("c", 3000),
            ("d", 4000),
            ("solve", if night < 3 { 2000 } else { 2400 }),
        ];
        names.map(|(name, time)| (name, if night < 8 { time } else { time * 7 / 10 })).into()
    };
    assert_eq!(rows(&changes(work, &[])).len(), 6);
    assert_eq!(places(&changes(work, &["--normalize"])), json!([["solve", "step", 3]]));
}

#[test]
fn text_names_the_label_and_draws_the_series_and_a_cut_point_is_left_out() {
    let desk = Desk::new();
    let mut arguments = nights(&desk, |night| vec![("work", if night < 7 { 10_000 } else { 12_000 })]);
    desk.run(&["convert", "night7/run1.json", "--label", "3f2a9c1", "-o", "night7.spw"]).ok();
    arguments[8] = "night7.spw".into();
    desk.write("night2/run0.json", &desk.read("night2/run0.json")[..200]);
    let outcome = history(&desk, &arguments, &[]).ok();
    assert!(outcome.stdout.starts_with("work steps by +20.0% at 3f2a9c1."), "{}", outcome.stdout);
    assert!(
        outcome.stdout.contains("▁▁·▁▁▁▁█████") && outcome.stderr.contains("cut short"),
        "{}",
        outcome.stdout
    );
    assert_eq!(desk.json(&["diff", "night0/run0.json", "night7.spw"])["runs"][1]["label"], "3f2a9c1");
}

#[test]
fn two_single_runs_tell_nothing() {
    let desk = Desk::new();
    desk.trace("a", [slice("work", 0, 100)]).trace("b", [slice("work", 0, 300)]);
    assert!(desk.run(&["history", "a", "b"]).ok().stdout.starts_with("There are too few runs"));
    desk.run(&["history", "a"]).fails(2, "POINT");
}
