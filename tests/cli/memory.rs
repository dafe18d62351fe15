//! Runs whose tables do not fit the limit on memory.

use std::fmt::Write;

use crate::support::*;

/// Enough for the table of spans, and several others, to lie in files.
const STEPS: i64 = 300_000;

fn large_run() -> Desk {
    let mut text = String::new();
    for step in 0..STEPS {
        for (name, ts, dur) in [("outer", step * 20, 20), ("inner", step * 20 + 5, 1 + step % 10)] {
            writeln!(text, r#"{{"ph":"X","name":"{name}","pid":1,"tid":1,"ts":{ts},"dur":{dur}}}"#).unwrap();
        }
    }
    let desk = Desk::new();
    desk.write("t.json", text);
    desk
}

#[test]
fn tables_in_files_give_the_same_answers_and_so_does_a_full_disk() {
    let desk = large_run();
    let inner = STEPS / 10 * 55;
    let expected = micros([("inner", STEPS, inner, inner), ("outer", STEPS, 20 * STEPS, 20 * STEPS - inner)]);
    let run = |script: &str, arguments: &[&str]| {
        let mut command = desk.command_of("sh", &["-c", script, "sh", BINARY]);
        Outcome::of(command.args(arguments).env("SPANWISE_MEMORY", "16M").env("TMPDIR", desk.path("")))
    };
    let plainly = r#"exec "$@""#;
    assert_eq!(times_of(&run(plainly, &["summarize", "t.json", "--format=json"]).json()), expected);
    let path = run(plainly, &["critical-path", "t.json", "--format=csv"]).ok().stdout;
    assert!(path.contains(&format!(",{inner}000,{inner}000,{inner}000")), "{path}");

    // The table of spans outgrows its file, and has to move back into memory.
    let with_little_disk = r#"ulimit -f 46000; exec "$@""#;
    assert_eq!(
        times_of(&run(with_little_disk, &["summarize", "t.json", "--no-cache", "--format=json"]).json()),
        expected
    );
    assert_eq!(std::fs::read_dir(desk.path("")).unwrap().count(), 2, "only the trace and the cache are left");
}

#[test]
fn a_limit_that_is_no_size_is_refused() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]);
    Outcome::of(desk.command(&["summarize", "t.json"]).env("SPANWISE_MEMORY", "plenty"))
        .fails(2, "SPANWISE_MEMORY");
}
