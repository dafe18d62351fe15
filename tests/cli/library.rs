//! The library's questions give what the commands print.

use serde_json::Value;
use spanwise::{Answer, Run};

use crate::support::{Desk, fixture, slice};

/// The library would otherwise use the cache of whoever runs the tests.
const NO_CACHE: &str = "--no-cache";

fn json(answer: &Answer) -> Value {
    serde_json::from_str(answer.json()).unwrap()
}

fn assert_same(answer: spanwise::Result<Answer>, words: &[&str]) {
    let (answer, desk) = (answer.unwrap(), Desk::new());
    assert_eq!(json(&answer), desk.json(words), "{words:?}");
    assert_eq!(answer.to_string(), desk.run(words).ok().stdout, "{words:?}");
}

#[test]
fn each_question_equals_its_command() {
    for name in ["pytorch/gloo", "legion/two_nodes", "snapshots/v1/thread_trace.spw"] {
        let path = fixture(name);
        let run = Run::open_with([&path], &[NO_CACHE, "--rank", "0"]).unwrap();
        let words = |own: &[&'static str]| [own, &[&path, "--rank", "0"]].concat();
        assert_same(run.explain(&[]), &words(&["explain"]));
        assert_same(run.info(&[]), &words(&["info"]));
        assert_same(run.critical_path(&["--top", "3"]), &words(&["critical-path", "--top", "3"]));
        assert_same(run.summarize(&["--by", "track"]), &words(&["summarize", "--by", "track"]));
    }
}

#[test]
fn a_comparison_has_the_exit_code_of_its_gate() {
    let desk = Desk::new();
    let repeats = |side: &str, time: i64| {
        Vec::from_iter((0..4).map(|number| {
            let name = format!("{side}{number}.json");
            desk.trace(&name, [slice("work", 0, time + number)]).path(&name)
        }))
    };
    let (base, head) = (repeats("base", 10_000), repeats("head", 20_000));
    let gate = [NO_CACHE, "--fail-above", "5%"];
    let slower = spanwise::diff(&base, &head, &gate).unwrap();
    assert_eq!((slower.exit_code(), &json(&slower)["verdict"]), (1, &"slower".into()));
    assert_eq!(spanwise::diff(&head, &base, &gate).unwrap().exit_code(), 0);

    let history = json(&spanwise::history(base.iter().chain(&head), &[NO_CACHE]).unwrap());
    assert_eq!(history["rows"][0]["index"], 4);
}

#[test]
fn wrong_flags_and_damage_are_told_in_the_words_of_the_command() {
    let desk = Desk::new();
    desk.write(
        "cut.json",
        r#"[{"ph": "X", "name": "a", "pid": 1, "tid": 1, "ts": 0, "dur": 5}, {"ph": "X", "na"#,
    );
    let open = |flags: &[&str]| Run::open_with([desk.path("cut.json")], &[flags, &[NO_CACHE]].concat());
    let run = open(&[]).unwrap();
    assert_eq!(run.warnings().len(), 1);
    assert!(run.summarize(&[]).unwrap().notes()[0].starts_with(&run.warnings()[0]));
    assert!(open(&["--strict"]).err().unwrap().to_string().starts_with(&run.warnings()[0]));

    let complaint = run.summarize(&["--by", "colour"]).unwrap_err().to_string();
    assert!(
        complaint.starts_with("invalid value 'colour' for '--by <BY>' [possible values: name,"),
        "{complaint}"
    );
    assert!(open(&["--within", "b"]).err().unwrap().to_string().contains("no span is named `b`"));
}
