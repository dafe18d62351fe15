use std::io::Read;

use serde_json::json;

use crate::support::*;

const HOSTILE: &str = "=cmd|\"<b>\",\u{1b}[31m\n日本";

#[test]
fn text_fits_the_terminal_and_says_what_it_left_out() {
    let (desk, trace) = (Desk::new(), fixture("pytorch/cpu.json.gz"));
    let text =
        Outcome::of(desk.command(&["summarize", &trace, "--top", "8"]).env("COLUMNS", "72")).ok().stdout;
    assert!(text.lines().all(|line| line.chars().count() <= 72));
    insta::assert_snapshot!(text);
}

#[test]
fn exact_formats_have_every_row_unless_asked() {
    let desk = Desk::new();
    desk.trace("t.json", many_events(97));
    assert_eq!(desk.run(&["summarize", "t.json", "--format", "csv"]).stdout.lines().count(), 98);
    assert_eq!(rows(&desk.json(&["summarize", "t.json", "--top", "3"])).len(), 3);
}

#[test]
fn equal_rows_are_ordered_by_name() {
    let summary = Desk::new()
        .trace("t.json", [slice("b", 0, 1), slice("a", 2, 1), slice("c", 4, 2)])
        .json(&["summarize", "t.json"]);
    assert_eq!((&summary["schema"], column(rows(&summary), "name")), (&json!(1), json!(["c", "a", "b"])));
}

#[test]
fn names_stay_text_in_every_format() {
    let desk = Desk::new();
    desk.trace("t.json", [slice(HOSTILE, 0, 1)]);
    let printed = |format| desk.run(&["summarize", "t.json", "--format", format]).ok().stdout;
    assert_eq!(rows(&desk.json(&["summarize", "t.json"]))[0]["name"], HOSTILE);
    assert!(printed("text").contains(r#"=cmd|"<b>",\u{1b}[31m\n日本"#));
    assert!(printed("markdown").contains(r#" =cmd\|"&lt;b&gt;",\\u{1b}\[31m\\n日本 |"#));
    let csv = printed("csv");
    assert_eq!(
        csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap()[0],
        format!("'{HOSTILE}")
    );
}

#[test]
fn sums_beyond_64_bits_stay_exact() {
    let desk = Desk::new();
    desk.trace("t.json", (0..4).map(|tid| with(slice("a", 0, 4_000_000_000_000_000), json!({"tid": tid}))));
    assert!(
        desk.run(&["summarize", "t.json", "--format", "csv"])
            .ok()
            .stdout
            .contains(",4,16000000000000000000,")
    );
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]);
    let is_coloured = |variables: &[(&str, &str)]| {
        Outcome::of(desk.command(&["summarize", "t.json"]).envs(variables.iter().copied()))
            .stdout
            .contains('\u{1b}')
    };
    let forced = ("CLICOLOR_FORCE", "1");
    assert_eq!(
        [is_coloured(&[]), is_coloured(&[forced]), is_coloured(&[forced, ("NO_COLOR", "1")])],
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let desk = Desk::new();
    desk.trace("t.json", (0..5000).map(|i| slice(&format!("name {i}"), i, 1)));
    let commands: [&[&str]; 5] = [
        &["summarize", "--top", "all"],
        &["summarize", "--format", "csv"],
        &["summarize", "--format", "json"],
        &["trace"],
        &["convert", "-o", "-"],
    ];
    for command in commands {
        let mut child = desk.command(&[command, &["t.json"]].concat()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(Outcome::from(child.wait_with_output().unwrap()).ok().stderr, "", "{command:?}");
    }
}
