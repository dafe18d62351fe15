use crate::support::*;

#[test]
fn a_plugin_gets_arguments_and_streams_and_sets_the_exit_code() {
    let desk = Desk::new();
    desk.program("spanwise-hello", r#"printf '[%s]' "$@"; cat; "$SPANWISE" --version >&2; exit 42"#);
    let outcome = desk.pipe(b"input", &["hello", "two words", "--help", "-v", "--", ""]);
    assert_eq!((outcome.code, outcome.stdout.as_str()), (42, "[two words][--help][-v][--][]input"));
    assert_eq!(outcome.stderr, format!("spanwise {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn plugins_are_listed_and_asked_for_help_but_built_ins_win() {
    let desk = Desk::new();
    desk.program("spanwise-hello", r#"echo "plugin $1""#)
        .program("spanwise-diff", "exit 9")
        .write("bin/spanwise-notes", "text");
    let list = desk.run(&["--list"]).ok().stdout;
    assert!(
        list.contains("bin/spanwise-hello")
            && !list.contains("spanwise-diff")
            && !list.contains("spanwise-notes"),
        "{list}"
    );
    assert_eq!(desk.run(&["help", "hello"]).ok().stdout, "plugin --help\n");
    assert_eq!(desk.run(&["help", "diff"]).ok().stdout, desk.run(&["diff", "--help"]).ok().stdout);
}

#[test]
fn a_typo_gets_a_suggestion() {
    let desk = Desk::new();
    desk.program("spanwise-hello", "true").write("trace.json", "[]");
    desk.run(&["sumarise"]).fails(2, "did you mean `summarize`?");
    desk.run(&["helo"]).fails(2, "did you mean `hello`?");
    desk.run(&["help", "dif"]).fails(2, "did you mean `diff`?");
    desk.run(&["trace.json"]).fails(2, "spanwise summarize trace.json");
    desk.run(&[]).fails(2, "Usage");
}

#[test]
fn every_built_in_has_examples_and_completes() {
    let desk = Desk::new();
    let (list, completions) =
        (desk.run(&["--list"]).ok().stdout, desk.run(&["completions", "bash"]).ok().stdout);
    for name in list.lines().skip(1).filter_map(|line| line.split_whitespace().next()) {
        let help = desk.run(&[name, "--help"]).ok().stdout;
        assert!(
            help.split_once("Examples:")
                .is_some_and(|(_, examples)| examples.contains(&format!("spanwise {name}"))),
            "{name}"
        );
        assert!(completions.contains(name));
    }
    Outcome::of(&mut desk.write("script", completions).command_of("bash", &["-n", "script"])).ok();
}

#[test]
fn help_reads_well() {
    insta::assert_snapshot!(Desk::new().run(&["--help"]).ok().stdout);
}

#[test]
fn the_readmes_examples_run() {
    let desk = Desk::new();
    Outcome::of(&mut desk.command_of("cp", &["-R", &fixture(""), "fixtures"])).ok();
    // The tests are running already, and `cargo xtask package` installs. A server would never end.
    desk.program("cargo", r#"[ "$1 $2 $3" != "run --release --" ] || { shift 3; spanwise "$@"; }"#);
    let to_folder =
        r#"for word; do shift; [ "$word" = --open ] && word=--output=site; set -- "$@" "$word"; done"#;
    desk.program("spanwise", &format!(r#"{to_folder}; exec '{BINARY}' "$@""#));
    desk.program("nsys", super::record::NSYS).program("python", "true");
    desk.write("export.sqlite", inflated("nsight/train_before.sqlite.gz"));
    let blocks = Vec::from_iter(code_blocks(include_str!("../../README.md"), "sh"));
    assert!(blocks.len() >= 2);
    for block in blocks {
        Outcome::of(&mut desk.command_of("bash", &["-exo", "pipefail", "-c", block])).ok();
    }
}
