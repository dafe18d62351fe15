//! `record` with stand-ins for the profilers. `cargo xtask record` uses the real ones.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::support::*;

/// As Legion does, puts the node's number into the name that it was given.
const LEGION: &str = r#"eval "set -- $LEGION_DEFAULT_ARGS"
while [ "$1" != -lg:prof_logfile ]; do shift; done
for node in 0 1; do cp "prof_$node.gz" "${2%\%*}$node.gz"; done"#;

/// As nsys does, talks on standard output, and writes once the program has ended.
pub const NSYS: &str = r#"echo "$@" >nsys-arguments; echo Collecting data...; shift
while :; do case "$1" in --output) out=$2; shift 2;; -*) shift;; *) break;; esac; done
"$@" </dev/null >/dev/null 2>&1; status=$?
echo report >"$out.nsys-rep"; cp export.sqlite "$out.sqlite"; exit $status"#;

/// As MXNet does in a program that is not Python.
const MXNET: &str = r#"[ "$MXNET_PROFILER_AUTOSTART" = 1 ] && cat trace.json >profile.json"#;

/// As the hook does in a rank, and in a helper that has a later place in line.
const TORCH: &str = r#"traces="${PYTHONPATH%%/.python*}/.torch"; mkdir "$traces/999" "$traces/1000"
cp trace.json "$traces/999/rank.json"; cp prof_0.gz "$traces/1000/helper.json""#;

fn desk() -> Desk {
    let desk = Desk::new();
    desk.program("legion", LEGION).program("nsys", NSYS).program("mxnet", MXNET).program("torch", TORCH);
    desk.write("trace.json", inflated("mxnet/before.json.gz"));
    desk.write("export.sqlite", inflated("nsight/train_before.sqlite.gz"));
    for name in ["prof_0.gz", "prof_1.gz"] {
        desk.write(name, std::fs::read(fixture(&format!("legion/two_nodes/{name}"))).unwrap());
    }
    desk
}

/// Arguments that record a shell script.
fn recording<'a>(flags: &'a str, script: &'a str) -> Vec<&'a str> {
    ["record", "--with"].into_iter().chain(flags.split(' ')).chain(["--", "sh", "-c", script]).collect()
}

/// What is in a folder, apart from what `desk` and the stand-ins put there.
fn products(desk: &Desk, folder: &str) -> Vec<String> {
    let given = ["bin", ".cache", "trace.json", "export.sqlite", "prof_0.gz", "prof_1.gz", "nsys-arguments"];
    let entries = desk.path(folder).read_dir().unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| !given.contains(&name.as_str())).collect();
    names.sort();
    names
}

/// Each profiler, what a script must run to be profiled by it, and the files that it then writes.
const PROFILERS: [(&str, &str, &[&str]); 4] = [
    ("torch", "torch", &["trace.json"]),
    ("mxnet", "mxnet", &["trace.json"]),
    ("nsys", "true", &["export.sqlite"]),
    ("legion", "legion", &["prof_0.gz", "prof_1.gz"]),
];

#[test]
fn streams_and_exit_code_are_the_programs_and_only_the_snapshot_stays() {
    for (tool, work, raw) in PROFILERS {
        let desk = desk();
        let script = format!("cat; echo \"[$1]\"; echo complaint >&2; {work}; exit 42");
        let outcome =
            desk.pipe(b"input\n", &[&recording(tool, &script)[..], &["sh", "-v two words"]].concat());
        assert_eq!((outcome.code, outcome.stdout.as_str()), (42, "input\n[-v two words]\n"), "{tool}");
        assert!(outcome.stderr.starts_with("complaint\n"), "{}", outcome.stderr);
        assert_eq!(desk.times(&["run.spw"]), desk.times(raw));
        assert_eq!(products(&desk, "."), ["run.spw"]);
    }
}

#[test]
fn a_signal_reaches_the_program_and_ends_the_repeats() {
    for (tool, work, raw) in PROFILERS {
        let desk = desk();
        let script = format!("trap '{work}; exit 0' TERM; echo ready; while :; do sleep 0.05; done");
        let mut child = desk.command(&recording(&format!("{tool} --repeat 2"), &script)).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        Command::new("sh").arg("-c").arg(format!("kill -TERM {}", child.id())).status().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(15), "{tool}");
        assert_eq!(desk.times(&["run-1.spw"]), desk.times(raw));
        assert_eq!(products(&desk, "."), ["run-1.spw"]);
    }
}

#[test]
fn a_killed_program_leaves_what_it_wrote() {
    let desk = desk();
    desk.write("trace.json", inflated("mxnet/unfinished.json.gz"));
    let output = desk.command(&recording("mxnet", "mxnet; kill -KILL $$")).output().unwrap();
    assert_eq!(output.status.signal(), Some(9));
    assert_eq!(desk.times(&["run.spw"]), desk.times(&["trace.json"]));
    assert!(notes(&desk.json(&["summarize", "run.spw"])).contains(&("truncated", 1)));
}

#[test]
fn the_users_own_profile_json_survives() {
    let desk = desk();
    let modified = || desk.path("profile.json").metadata().unwrap().modified().unwrap();
    let mine = inflated("mxnet/after.json.gz");
    desk.write("profile.json", &mine);
    let before = modified();
    desk.run(&recording("mxnet", "true")).fails(3, "left no profile");
    desk.run(&recording("mxnet", "test -s profile.json && mxnet")).ok();
    assert_eq!((desk.read("profile.json") == mine, modified()), (true, before));
    assert_eq!(desk.times(&["run.spw"]), desk.times(&["trace.json"]));
    assert_eq!(products(&desk, "."), ["profile.json", "run.spw"]);

    desk.run(&recording("mxnet --force", "echo settings >profile.json")).fails(3, "left no profile");
    assert_eq!(desk.read("profile.json"), b"settings\n");
}

#[test]
fn profile_picks_what_is_recorded() {
    let desk = desk();
    let mode = |flags| desk.run(&recording(flags, "echo $MXNET_PROFILER_MODE; mxnet")).ok().stdout;
    assert_eq!([mode("mxnet"), mode("mxnet -f --profile memory,imperative,memory")], ["15\n", "10\n"]);
    desk.run(&recording("nsys -f --profile mpi,nvtx", "true")).ok();
    assert!(String::from_utf8(desk.read("nsys-arguments")).unwrap().contains(" --trace=nvtx,mpi "));
    desk.run(&recording("nsys -f --profile memory", "true")).fails(2, "choose among cuda");
    desk.run(&recording("legion -f --profile api", "true")).fails(2, "leave out --profile");
}

#[test]
fn the_hook_for_pytorch_is_told_what_to_record() {
    let desk = desk();
    let script = r#"torch; cat "${PYTHONPATH%%/.python*}/.torch/settings.json""#;
    let settings = |flags| desk.run(&recording(flags, script)).json();
    assert_eq!(
        settings("torch"),
        serde_json::json!({"profile": ["shapes", "sync"], "steps": 50, "skip_steps": 0})
    );
    assert_eq!(
        settings("torch -f --profile stacks --steps all --skip-steps 3"),
        serde_json::json!({"profile": ["stacks"], "steps": null, "skip_steps": 3})
    );
    desk.run(&recording("torch -f", "true")).fails(3, "does it compute with PyTorch");
    desk.run(&recording("torch -f --steps 0", "true")).fails(2, "1 or more");
    desk.run(&recording("nsys -f --steps 5", "true")).fails(2, "need --with torch");
}

#[test]
fn repeats_are_what_diff_wants_and_stop_at_a_failure() {
    let desk = desk();
    desk.run(&recording("mxnet --repeat 2 -o base/", "mxnet")).ok();
    desk.run(&recording("mxnet --repeat 3 -o v1.2.spw.zst", "mxnet; [ ! -e v1.2-1.spw.zst ] || exit 5"))
        .fails(5, "stopped before v1.2-3.spw.zst");
    assert_eq!(products(&desk, "."), ["base", "v1.2-1.spw.zst", "v1.2-2.spw.zst"]);
    let sides = "diff --base base/run-1.spw base/run-2.spw --head v1.2-1.spw.zst v1.2-2.spw.zst";
    assert_eq!(desk.json(&Vec::from_iter(sides.split(' ')))["verdict"], "unchanged");
}

/// A program whose work takes so long, and which logs that it ran.
fn timed_program(desk: &Desk, name: &str, time: i64) {
    desk.trace(&format!("{name}.json"), steps_of(&[("work", time)], 4));
    desk.program(name, &format!("printf '{name} ' >>order; cat {name}.json >profile.json"));
}

const GATE: [&str; 6] = ["diff", "--base", "base/", "--head", "head/", "--fail-above=5%"];

#[test]
fn the_folders_of_repeats_are_what_the_gate_wants() {
    let desk = desk();
    timed_program(&desk, "old", 1000);
    timed_program(&desk, "new", 1250);
    desk.run(&recording("mxnet --repeat 3 -o base/", "old")).ok();
    desk.run(&recording("mxnet --repeat 3 -o head/", "new")).ok();
    desk.run(&GATE).fails(1, "slower");
    for sides in [&GATE[..5], &["diff", "base", "head"]] {
        let diff = desk.json(sides);
        assert_eq!((&diff["runs"][0]["run_count"], &diff["is_paired"]), (&3.into(), &false.into()));
    }
    assert!(notes(&desk.json(&["summarize", "base"])).iter().any(|note| note.0 == "mixed-runs"));
}

#[test]
fn runs_that_are_left_from_an_earlier_recording_are_named_and_passed_over() {
    let desk = desk();
    timed_program(&desk, "old", 1000);
    timed_program(&desk, "new", 2000);
    desk.run(&recording("mxnet --repeat 2 -o base/", "old")).ok();
    desk.run(&recording("mxnet --repeat 4 -o head/", "new")).ok();
    let stderr = desk.run(&recording("mxnet --repeat 2 -f -o head/", "old")).ok().stderr;
    assert!(stderr.contains("run-3.spw") && stderr.contains("run-4.spw"), "{stderr}");
    let listed = ["head/run-1.spw", "head/run-2.spw", "head/run-3.spw", "head/run-4.spw"];
    for head in [&["head"], &listed[..]] {
        let diff = desk.json(&[&["diff", "--base", "base", "--head"], head].concat());
        assert!(diff["verdict"] == "unchanged" && notes(&diff).contains(&("mixed-runs", 2)), "{diff:#}");
    }
}

#[test]
fn against_records_both_programs_in_turns_and_diff_pairs_them() {
    let desk = desk();
    timed_program(&desk, "old", 1000);
    timed_program(&desk, "new", 1250);
    desk.run(&recording("mxnet --against old --repeat 3 --base-label main --label branch", "new")).ok();
    assert_eq!(desk.read("order"), b"old new old new old new ");
    desk.run(&GATE).fails(1, "slower");
    let diff = desk.json(&GATE[..5]);
    assert_eq!(diff["is_paired"], true);
    assert_eq!([&diff["runs"][0]["label"], &diff["runs"][1]["label"]], ["main", "branch"]);
    desk.run(&recording("mxnet -f --against missing", "new")).fails(3, "no such program");
}

#[test]
fn the_dump_period_reaches_python_in_seconds() {
    let desk = desk();
    let period = |flags| desk.run(&recording(flags, "echo $SPANWISE_DUMP_PERIOD; mxnet")).ok().stdout;
    assert_eq!([period("mxnet"), period("mxnet -f --dump-period 2500ms")], ["0.1\n", "2.5\n"]);
    desk.run(&recording("nsys -f --dump-period 1s", "true")).fails(2, "needs --with mxnet");
}

#[test]
fn legion_keeps_the_users_flags_and_copes_with_odd_folders() {
    let desk = desk();
    for folder in ["two words/", "5% at 12:00/"] {
        let arguments =
            ["record", "--with", "legion", "-o", folder, "sh", "-c", "echo $LEGION_DEFAULT_ARGS; legion"];
        let outcome = Outcome::of(desk.command(&arguments).env("LEGION_DEFAULT_ARGS", "-ll:cpu 4")).ok();
        assert!(outcome.stdout.starts_with("-ll:cpu 4 -lg:prof "), "{}", outcome.stdout);
        assert_eq!(products(&desk, folder), ["run.spw"]);
    }
}

#[test]
fn what_would_fail_later_is_refused_before_the_program_runs() {
    let desk = desk();
    desk.write("run-2.spw", "earlier");
    desk.run(&recording("mxnet --repeat 2", "touch ran")).fails(3, "--force");
    desk.run(&recording("mxnet -o missing/run.spw", "touch ran")).fails(3, "folder does not exist");
    desk.run(&recording("mxnet -o -", "touch ran")).fails(2, "standard output is the program's");
    desk.run(&["record", "--with", "nsys", "--", "pyhton"]).fails(3, "pyhton: there is no such program");
    let without_nsys = ["record", "--with", "nsys", "--", "/bin/sh", "-c", ">ran"];
    Outcome::of(desk.command(&without_nsys).env("PATH", "/nowhere")).fails(3, "`nsys` is not on PATH");
    assert_eq!(products(&desk, "."), ["run-2.spw"]);
}

#[test]
fn a_profilers_failure_is_explained_and_files_that_were_not_converted_stay() {
    let desk = desk();
    desk.run(&recording("legion", "exit 7")).fails(7, "left no profile");
    desk.write("export.sqlite", "no database");
    desk.run(&recording("nsys", "true")).fails(3, "files are kept in");
    let [kept] = &products(&desk, ".")[..] else { panic!("one folder is kept") };
    assert_eq!(desk.read(&format!("{kept}/report.sqlite")), b"no database");
    desk.program("nsys", "echo 'unrecognised option' >&2; exit 1");
    desk.run(&recording("nsys", "true")).fails(1, "nsys: unrecognised option");
}

#[test]
fn a_profile_json_that_a_crash_emptied_is_put_back() {
    let desk = desk();
    desk.write("profile.json", "mine")
        .run(&recording("mxnet", ": >profile.json; exit 7"))
        .fails(7, "no profile");
    assert_eq!(desk.read("profile.json"), b"mine");
}

#[test]
fn a_file_that_a_crash_left_unreadable_does_not_cost_the_others() {
    let desk = desk();
    desk.write("prof_1.gz", &desk.read("prof_1.gz")[..15]).run(&recording("legion", "legion")).ok();
    assert_eq!(desk.times(&["run.spw"]), desk.times(&["prof_0.gz"]));
}

#[test]
fn recording_fills_no_cache_and_never_replaces_the_program() {
    let desk = desk();
    desk.run(&["record", "--with", "mxnet", "-f", "-o", "bin/mxnet", "bin/mxnet"])
        .fails(2, "overwrite an input");
    desk.run(&recording("mxnet", "mxnet")).ok();
    assert!(desk.cache_files(".spw").is_empty());
}

#[test]
fn the_program_gets_its_streams_when_many_descriptors_are_open() {
    let script = r#"exec "$0" record --with nsys echo hi 3</dev/null 4<&3 5<&3 6<&3 7<&3 8<&3"#;
    let desk = desk();
    assert_eq!(Outcome::of(&mut desk.command_of("sh", &["-c", script, BINARY])).ok().stdout, "hi\n");
}

#[test]
fn options_are_passed_on_to_nsys_and_replace_our_own() {
    let desk = desk();
    desk.run(&recording("nsys -o run.spw --mpi-impl mpich --nsys-option=--sample=cpu", "true")).ok();
    let arguments = String::from_utf8(desk.read("nsys-arguments")).unwrap();
    let has = |option: &str| arguments.split(' ').any(|argument| argument == option);
    let options = ["--mpi-impl=mpich", "--trace=cuda,nvtx,osrt,mpi", "--sample=cpu", "--sample=none"];
    assert_eq!(options.map(has), [true, true, true, false], "{arguments}");
    desk.run(&recording("mxnet -o other.spw --mpi-impl mpich", "true")).fails(2, "nsys");
}
