use std::collections::BTreeMap;

use regex::Regex;

use crate::support::*;

fn export(desk: &Desk, format: &str, arguments: &[&str]) -> String {
    desk.run(&[&["trace", "--format", format], arguments].concat()).ok().stdout
}

/// The label, row, start and total of each frame.
fn frames(svg: &str) -> Vec<(String, [i64; 3])> {
    let frame =
        Regex::new(r#"y="(\d+)" .* data-start="(\d+)" data-total="(\d+)".*>([^<>]*)</text></svg>"#).unwrap();
    let found = frame.captures_iter(svg).map(|found| {
        let [y, start, total] = [1, 2, 3].map(|group| found[group].parse::<i64>().unwrap());
        (found[4].to_owned(), [y / 18, start, total])
    });
    found.collect()
}

#[test]
fn stacks_have_their_exclusive_time_and_frames_all_below_them() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("main", 0, 100), slice("a", 0, 20), slice("b", 30, 50), slice("a", 30, 50)]);
    assert_eq!(export(&desk, "folded", &["t.json"]), "main 30000\nmain;b;a 50000\nmain;a 20000\n");
    let expected =
        [("all", 0, 0, 100), ("main", 1, 0, 100), ("b", 2, 0, 50), ("a", 3, 0, 50), ("a", 2, 50, 20)];
    assert_eq!(
        frames(&export(&desk, "flamegraph", &["t.json"])),
        expected.map(|(name, row, start, total)| (name.to_owned(), [row, start * 1000, total * 1000]))
    );
    // Hidden callers stay in the stack, without their own time.
    assert_eq!(export(&desk, "folded", &["t.json", "--match", "^a$"]), "main;b;a 50000\nmain;a 20000\n");
}

#[test]
fn both_agree_with_the_summary_by_stack() {
    let desk = Desk::new();
    for run in ["mxnet/symbolic.json.gz", "pytorch/gloo", "nsight/train_before.sqlite.gz", "legion/chain.gz"]
        .map(fixture)
    {
        let mut expected = BTreeMap::<String, i64>::new();
        for row in rows(&desk.json(&["summarize", &run, "--by", "stack"])) {
            *expected.entry(row["stack"].as_str().unwrap().into()).or_default() +=
                row["exclusive_ns"].as_i64().unwrap();
        }
        expected.retain(|_, time| *time > 0);
        let folded = export(&desk, "folded", &[&run]);
        let lines = folded.lines().map(|line| line.rsplit_once(' ').unwrap());
        let mut stacks =
            Vec::from_iter(lines.map(|(stack, time)| (stack.to_owned(), time.parse::<i64>().unwrap())));
        stacks.sort();
        assert_eq!(frames(&export(&desk, "flamegraph", &[&run]))[0].1[2], expected.values().sum::<i64>());
        assert_eq!(stacks, Vec::from_iter(expected), "{run}");
    }
}

#[test]
fn names_stay_text() {
    let desk = Desk::new();
    desk.trace(
        "<&>.json",
        [slice("a;b\n", 0, 3), slice("</text><script>&\0\u{ffff}", 0, 2), slice("", 0, 1)],
    );
    let folded = export(&desk, "folded", &["<&>.json"]);
    let inner = "a:b\\n;</text><script>&\\u{0}\u{ffff}";
    assert_eq!(folded, format!("a:b\\n 1000\n{inner} 1000\n{inner};(no name) 1000\n"));
    let svg = export(&desk, "flamegraph", &["<&>.json"]);
    assert_eq!(frames(&svg)[2].0, "&lt;/text&gt;&lt;script&gt;&amp;\\u{0}\u{fffd}");
    assert!(svg.matches("<script").count() == 1 && svg.contains(">&lt;&amp;&gt;.json<"));
}

#[test]
fn a_graph_keeps_its_widest_frames_and_says_how_many_it_left_out() {
    let desk = Desk::new();
    desk.trace("t.json", (0..20_100).map(|i| slice(&format!("op{i}"), i * 10, if i < 101 { 1 } else { 2 })));
    let svg = export(&desk, "flamegraph", &["t.json"]);
    assert!(svg.contains("101 narrow frames left out") && !svg.contains("data-total=\"1000\""));
    assert_eq!(svg.matches("class=\"frame\"").count(), 20_000);
}
