use serde_json::{Value, json};

use crate::support::*;

/// Five runs a side, whose `work` is scaled by up to 2%. Returns the arguments that compare them.
fn repeats(desk: &Desk, base: &[(&str, i64)], head: &[(&str, i64)]) -> Vec<String> {
    let mut arguments = vec!["diff".to_owned()];
    for (side, work) in [("base", base), ("head", head)] {
        arguments.push(format!("--{side}"));
        for percent in 98..=102 {
            let scaled: Vec<_> = work.iter().map(|&(name, time)| (name, time * percent / 100)).collect();
            arguments.push(format!("{side}{percent}.json"));
            desk.trace(arguments.last().unwrap(), steps_of(&scaled, 10));
        }
    }
    arguments
}

fn compare(base: &[(&str, i64)], head: &[(&str, i64)], flags: &[&str]) -> (i32, Value) {
    let desk = Desk::new();
    let arguments = repeats(&desk, base, head);
    let outcome = desk
        .run(&[&Vec::from_iter(arguments.iter().map(String::as_str)), flags, &["--format", "json"]].concat());
    (outcome.code, serde_json::from_str(&outcome.stdout).unwrap())
}

const BASE: [(&str, i64); 3] = [("big", 90_000), ("small", 9500), ("tiny", 500)];

#[test]
fn repeats_give_means_intervals_and_verdicts() {
    let (code, diff) =
        compare(&BASE, &[("big", 90_000), ("small", 12_000), ("tiny", 500)], &["--fail-above", "5%"]);
    let small = row(&diff, "small");
    assert_eq!(
        (code, &diff["verdict"], &row(&diff, "big")["verdict"]),
        (1, &json!("slower"), &json!("unchanged"))
    );
    assert_eq!(column(small["runs"].as_array().unwrap(), "exclusive_ns"), json!([95_000_000, 120_000_000]));
    // Each side deviates by 1.581%. Two major rows share a risk of 2.5%, for which Student's t(8) is 3.206.
    let margin = 3.206 * 0.01581 * 0.4f64.sqrt();
    assert!((small["interval"]["low"].as_f64().unwrap() - (120.0 / 95.0 / margin.exp() - 1.0)).abs() < 1e-4);
}

#[test]
fn the_gate_needs_size_share_and_confidence() {
    let code = |head: &[(&str, i64)], flags: &[&str]| {
        compare(&BASE, head, &[&["--fail-above=5%"], flags].concat()).0
    };
    assert_eq!(code(&BASE, &["--fail-inconclusive"]), 0);
    assert_eq!(code(&[("big", 90_000), ("small", 10_100), ("tiny", 500)], &[]), 0);
    assert_eq!(code(&[("big", 90_000), ("small", 9500), ("tiny", 900)], &[]), 0);
    assert_eq!(code(&[("big", 90_000), ("small", 9500), ("tiny", 900)], &["--min-share", "0.1%"]), 1);
    assert_eq!(code(&[("big", 92_500), ("small", 9500), ("tiny", 500)], &["--fail-inconclusive"]), 4);
    // A new name counts by what it adds to the run, even if the run is no longer for it.
    assert_eq!(code(&[("big", 87_000), ("small", 9500), ("tiny", 500), ("new", 3000)], &[]), 0);
    assert_eq!(code(&[("big", 82_000), ("small", 9500), ("tiny", 500), ("new", 8000)], &[]), 1);
    Desk::new().run(&["diff", "a", "b", "--fail-above", "0.05"]).fails(2, "such as 5%");
    Desk::new().run(&["diff", "--base", "a"]).fails(2, "--head");
}

#[test]
fn many_steady_calls_do_not_make_up_for_unsteady_runs() {
    let desk = Desk::new();
    for (name, time) in [("a", 1000), ("b", 1400), ("c", 1200), ("d", 1600)] {
        desk.trace(name, steps_of(&[("work", time)], 200));
    }
    assert_eq!(desk.json(&["diff", "--base", "a", "b", "--head", "c", "d"])["verdict"], "inconclusive");
}

#[test]
fn single_runs_are_judged_with_caution() {
    let desk = Desk::new();
    let once = |time| [slice("setup", -50_000, time)];
    desk.trace(
        "a",
        steps_of(&[("big", 9000), ("mid", 2000), ("tiny", 50)], 10).into_iter().chain(once(20_000)),
    );
    desk.trace(
        "b",
        steps_of(&[("big", 9300), ("mid", 3000), ("tiny", 100)], 10).into_iter().chain(once(40_000)),
    );
    let diff = desk.json(&["diff", "a", "b"]);
    let verdicts = ["mid", "big", "setup", "tiny"].map(|name| row(&diff, name)["verdict"].clone());
    assert_eq!(verdicts, ["slower", "inconclusive", "inconclusive", "unchanged"]);
    assert!(desk.run(&["diff", "a", "b"]).ok().stdout.contains("rests on single runs"));
    assert_eq!(desk.json(&["diff", "a", "a"])["verdict"], "unchanged");
}

#[test]
fn recorded_pairs_get_the_planted_verdicts() {
    let diff = Desk::new().json(&["diff", &fixture("legion/pipe_base.gz"), &fixture("legion/pipe_slow.gz")]);
    let called: Vec<Value> = rows(&diff)
        .iter()
        .filter(|row| row["verdict"] == "slower" || row["verdict"] == "faster")
        .cloned()
        .collect();
    assert_eq!((column(&called, "name"), &diff["verdict"]), (json!(["solve"]), &json!("slower")));
}

#[test]
fn what_cannot_be_compared_says_why_and_fails_only_a_gate() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&BASE, 10))
        .trace("other", [slice("else", 0, 5)])
        .write("cut", &desk.read("a")[..900]);
    for (run, reason) in [("other", "no name in common"), ("cut", "cut short")] {
        assert_eq!(desk.json(&["diff", "a", run])["verdict"], "not-comparable");
        desk.run(&["diff", "a", run, "--fail-above", "5%"]).fails(4, reason);
    }
}

#[test]
fn a_change_is_split_into_more_calls_and_slower_calls() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&[("work", 1000)], 10)).trace("b", steps_of(&[("work", 1500)], 14));
    let diff = desk.json(&["diff", "a", "b"]);
    assert_eq!(
        ["delta_from_count_ns", "delta_from_speed_ns"].map(|key| &row(&diff, "work")[key]),
        [4_000_000, 7_000_000]
    );
    let per_step = desk.json(&["diff", "a", "b", "--per", "step"]);
    assert_eq!(
        row(&per_step, "work")["runs"][1],
        json!({"count": 1, "inclusive_ns": 1_500_000, "exclusive_ns": 1_500_000})
    );
    assert_eq!(column(per_step["runs"].as_array().unwrap(), "duration_ns"), json!([1_000_000, 1_500_000]));
    desk.run(&["diff", "a", "b", "--per", "stp"]).fails(2, "--per: no span is named `stp`");
}

#[test]
fn other_groupings_place_a_change() {
    let desk = Desk::new();
    let run = |late| {
        [slice("left", 0, 100), slice("leaf", 0, 10), slice("right", 100, 100), slice("leaf", 100, late)]
    };
    desk.trace("a/0.json", run(10)).trace("a/1.json", run(10)).trace("b/0.json", run(10));
    desk.trace("b/1.json", run(60).into_iter().chain([slice("more", 200, 5)]));
    let first = |by: &str, key: &str| {
        let diff = desk.json(&["diff", "a", "b", "--by", by]);
        (rows(&diff)[0][key].clone(), rows(&diff)[0]["delta_exclusive_ns"].clone())
    };
    assert_eq!(first("stack", "stack"), (json!("right;leaf"), json!(50_000)));
    assert_eq!(first("rank", "name"), (json!("rank 1"), json!(5000)));
    assert_eq!(first("kind", "name"), (json!("op"), json!(5000)));
}

#[test]
fn the_critical_paths_tell_a_costly_change_from_a_hidden_one() {
    let desk = Desk::new();
    for (name, long, short) in [("a", 800, 200), ("b", 900, 600)] {
        let launches = [cuda_call("cudaLaunchKernel", 0, 5, 1), cuda_call("cudaLaunchKernel", 5, 5, 2)];
        let rest = [
            kernel("long", 7, 10, long, 1),
            kernel("short", 8, 10, short, 2),
            cuda_call("cudaDeviceSynchronize", 10, long + 5, 3),
        ];
        desk.trace(name, launches.into_iter().chain(rest));
    }
    let diff = desk.json(&["diff", "a", "b", "--critical-path"]);
    assert_eq!(["long", "short"].map(|name| &row(&diff, name)["delta_on_path_ns"]), [100_000, 0]);
}

#[test]
fn a_likely_rename_is_pointed_out_and_not_merged() {
    let desk = Desk::new();
    desk.trace("a", steps_of(&[("load_batch", 100), ("augment", 100)], 2))
        .trace("b", steps_of(&[("load_batch_v2", 100), ("save", 100)], 2));
    let diff = desk.json(&["diff", "a", "b"]);
    let renames = diff["renames"].as_array().unwrap();
    assert_eq!(
        [column(renames, "from"), column(renames, "to")],
        [json!(["load_batch"]), json!(["load_batch_v2"])]
    );
    assert_eq!(row(&diff, "load_batch_v2")["status"], "added");
}

#[test]
fn a_name_that_is_called_far_less_often_is_no_rename() {
    let desk = Desk::new();
    desk.trace(
        "a",
        steps_of(&[("cuda_launch_kernel", 100)], 40).into_iter().chain([slice("cu_launch_kernel", -9, 5)]),
    );
    desk.trace("b", steps_of(&[("hip_launch_kernel", 100)], 40));
    assert_eq!(
        column(desk.json(&["diff", "a", "b"])["renames"].as_array().unwrap(), "from"),
        json!(["cuda_launch_kernel"])
    );
}

#[test]
fn markdown_is_ready_for_a_pull_request() {
    let desk = Desk::new();
    let arguments = repeats(&desk, &BASE, &[("big", 90_000), ("small", 12_000), ("a|b", 500)]);
    let arguments =
        Vec::from_iter(arguments.iter().map(String::as_str).chain(["--format=markdown", "--fail-above=5%"]));
    insta::assert_snapshot!(desk.run(&arguments).stdout);
}

#[test]
fn one_unusable_repeat_is_named_and_not_averaged_in() {
    let desk = Desk::new();
    let arguments = repeats(&desk, &BASE, &BASE);
    desk.trace("empty", []).trace("other", [slice("else", 0, 5)]);
    for (run, reason) in [("empty", "empty has no spans"), ("other", "other has no name in common")] {
        let arguments = Vec::from_iter(arguments.iter().map(String::as_str).chain([run, "--fail-above=5%"]));
        for by in ["--by=name", "--by=kind", "--by=rank"] {
            desk.run(&[&arguments[..], &[by]].concat()).fails(4, reason);
        }
    }
}

#[test]
fn shares_are_of_the_selected_rows_and_minor_slowdowns_are_mentioned() {
    let head = [("big", 90_000), ("small", 9500), ("tiny", 1000)];
    assert_eq!(compare(&BASE, &head, &["--fail-above=5%", "--match=tiny"]).0, 1);
    let desk = Desk::new();
    let arguments = repeats(&desk, &BASE, &head);
    let text = desk.run(&Vec::from_iter(arguments.iter().map(String::as_str))).ok().stdout;
    assert!(text.contains("1 slower row below the --min-share of 1%"), "{text}");
    for flag in ["--match=tiny", "--min-share=0%"] {
        assert_eq!(
            row(&desk.json(&["diff", "base100.json", "head100.json", flag]), "tiny")["verdict"],
            "slower"
        );
    }
}

#[test]
fn the_first_sentence_denies_no_change_that_the_table_shows() {
    let [before, after] = ["before", "after"].map(|side| fixture(&format!("nsight/train_{side}.sqlite.gz")));
    let diff = Desk::new().json(&["diff", &before, &after, "--min-share=100%"]);
    assert_eq!(row(&diff, "attention")["verdict"], "slower");
    assert!(
        diff["headline"].as_str().unwrap().contains("no row that decides the verdict"),
        "{}",
        diff["headline"]
    );
}

#[test]
fn a_run_that_is_slower_still_hides_no_slowdown_and_makes_none() {
    let desk = Desk::new();
    for (name, time) in
        [("a", 99), ("b", 100), ("c", 101), ("x", 199), ("y", 200), ("z", 201), ("stray", 2000)]
    {
        desk.trace(name, [slice("work", 0, time)]);
    }
    let verdict = |base: &[&str], head: &[&str]| {
        desk.json(&[&["diff", "--base"], base, &["--head"], head].concat())["verdict"].clone()
    };
    assert_eq!(verdict(&["a", "b", "c"], &["x", "y", "z", "stray"]), "slower");
    assert_eq!(verdict(&["x", "y", "z", "stray"], &["a", "b", "c"]), "faster");
    assert_eq!(verdict(&["a", "b", "c"], &["a", "b", "c", "stray"]), "inconclusive");
}

#[test]
fn a_likely_rename_is_judged_against_its_old_name() {
    let base = [("big", 50_000), ("load_batch", 20_000)];
    for (time, code, verdict) in [(15_000, 0, "faster"), (20_000, 0, "unchanged"), (24_000, 1, "slower")] {
        for by in ["--by=name", "--by=stack"] {
            let (found, diff) =
                compare(&base, &[("big", 50_000), ("load_batch_v2", time)], &["--fail-above=5%", by]);
            assert_eq!((found, &row(&diff, "load_batch_v2")["verdict"]), (code, &json!(verdict)));
        }
    }
}

#[test]
fn the_text_gives_the_net_change_of_a_kernel_that_was_renamed_inside_its_launcher() {
    let desk = Desk::new();
    for (file, name, time) in [("a", "gemm_tile_of_2_rows", 150), ("b", "gemm_tile_of_5_rows", 400)] {
        let step = |number: i64| {
            let start = 1000 * number;
            [
                torch("user_annotation", &format!("ProfilerStep#{number}"), start, 900),
                torch("cpu_op", "aten::mm", start + 20, 200),
                cuda_call("cudaLaunchKernel", start + 50, 100, number + 1),
                kernel(name, 7, start + 200, time, number + 1),
            ]
        };
        desk.trace(file, (0..10).flat_map(step));
    }
    let text = desk.run(&["diff", "a", "b"]).ok().stdout;
    let line = |words: &str| text.lines().find(|line| line.contains(words)).expect(&text);
    assert!(line("(new name) gemm_tile_of_5_rows").contains("+2.500 ms"), "{text}");
    assert!(!line("(old name) gemm_tile_of_2_rows").contains("-1.500 ms"), "{text}");
}

#[test]
fn an_undecided_gate_is_not_said_to_pass() {
    let desk = Desk::new();
    desk.trace("a", [slice("work", 0, 100)]).trace("b", [slice("work", 0, 300)]);
    let outcome = desk.run(&["diff", "a", "b", "--fail-above=5%", "--fail-inconclusive"]);
    assert!(outcome.code == 4 && outcome.stdout.contains("5% could not decide"), "{}", outcome.stdout);
}

#[test]
fn a_narrow_terminal_keeps_the_intervals_and_the_ends_of_paths() {
    let (desk, folder) = (Desk::new(), "folder/".repeat(12));
    let [before, after] = [("before", 1000), ("after", 2000)].map(|(name, time)| {
        desk.trace(
            &format!("{folder}{name}"),
            steps_of(&[("a_name_that_is_long_enough_to_need_room", time)], 10),
        );
        format!("{folder}{name}")
    });
    let text = Outcome::of(desk.command(&["diff", &before, &after]).env("COLUMNS", "80")).ok().stdout;
    assert!(text.matches("Interval").count() == 2 && text.contains("folder/after\n"), "{text}");
}
