//! Full disks, signals and changing inputs.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

use serde_json::json;

use crate::support::*;

/// Every way to write an output, each to `out/result`.
fn writers() -> [Vec<String>; 5] {
    let log = fixture("legion/pipe_base.gz");
    ["convert", "trace", "serve-static --single-file", "serve-static", "trace --format=legion-legacy"].map(
        |command| {
            command.split(' ').chain([&*log, "--force", "-o", "out/result"]).map(String::from).collect()
        },
    )
}

/// The paths and contents of all files at or below a path.
fn tree(path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let Ok(entries) = fs::read_dir(path) else { return vec![(path.into(), fs::read(path).unwrap())] };
    let mut files: Vec<_> = entries.flat_map(|entry| tree(&entry.unwrap().path())).collect();
    files.sort();
    files
}

fn count_in(folder: &Path) -> usize {
    fs::read_dir(folder).unwrap().count()
}

/// No file may grow past 4 KiB. The write fails as on a full disk or, if `is_fatal`, a signal kills the command there.
fn run_cramped(desk: &Desk, arguments: &[String], is_fatal: bool) -> Outcome {
    let script =
        format!("ulimit -c 0; ulimit -f 8; {} exec \"$@\"", if is_fatal { "" } else { "trap '' XFSZ;" });
    Outcome::of(desk.command_of("sh", &["-c", &script, "sh", BINARY]).args(arguments))
}

#[test]
fn a_write_that_fails_or_is_killed_leaves_the_earlier_output_and_no_growing_litter() {
    for arguments in writers() {
        let desk = Desk::new();
        fs::create_dir(desk.path("out")).unwrap();
        // Without a cache, a site is first packed in the temporary folder.
        let place = if arguments[0] == "serve-static" { "error: /tmp" } else { "out/result" };
        run_cramped(&desk, &arguments, false).fails(3, &format!("{place}: File too large"));
        assert_eq!([count_in(&desk.path("out")), count_in(&desk.path(".cache"))], [0, 0], "{arguments:?}");

        Outcome::of(desk.command(&[]).args(&arguments)).ok();
        let earlier = tree(&desk.path("out/result"));
        for is_fatal in [true, true, true, false] {
            assert_ne!(run_cramped(&desk, &arguments, is_fatal).code, 0);
            assert!(tree(&desk.path("out/result")) == earlier, "{arguments:?}");
            assert!(count_in(&desk.path("out")) <= 1 + usize::from(is_fatal), "{arguments:?}");
        }
    }
}

#[test]
fn a_full_cache_costs_a_warning() {
    let desk = Desk::new();
    desk.trace("t.json", many_events(970));
    let outcome = run_cramped(&desk, &["summarize", "t.json", "--format=json"].map(String::from), false);
    assert!(outcome.stderr.contains("cannot write to the cache"), "{}", outcome.stderr);
    assert_eq!(row(&outcome.json(), "op0")["count"], 10);
}

#[test]
fn a_full_temporary_folder_is_not_blamed_on_the_output() {
    let desk = Desk::new();
    desk.trace("t.json", many_events(300));
    let sql = "SELECT zeroblob(200) || a.start_ns AS long FROM spans a, spans b ORDER BY long";
    let outcome = run_cramped(&desk, &["query", sql, "t.json", "--no-cache"].map(String::from), false);
    outcome.fails(3, "error: SQLite's temporary file");
    outcome.fails(3, "TMPDIR");
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_standard_output_is_an_error() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)]);
    for command in
        ["summarize", "info --format=json", "critical-path --format=csv", "trace", "convert", "convert -o -"]
    {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Outcome::of(desk.command(&Vec::from_iter(command.split(' '))).arg("t.json").stdout(full))
            .fails(3, "No space left");
    }
}

/// A command that is half-way through unpacking a database, and waits for the rest.
fn start_unpacking(desk: &Desk, database: &[u8]) -> Child {
    let before = temporaries(desk);
    let mut command = desk.command(&["summarize", "-", "--format=json"]);
    let mut child = command.env("TMPDIR", desk.path("tmp")).stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(&database[..database.len() / 2]).unwrap();
    while !temporaries(desk)
        .iter()
        .any(|folder| !before.contains(folder) && folder.join("unpacked.sqlite").exists())
    {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::yield_now();
    }
    child
}

fn temporaries(desk: &Desk) -> Vec<PathBuf> {
    fs::read_dir(desk.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn the_copies_of_killed_commands_are_swept_and_those_of_living_ones_are_not() {
    let (desk, database) = (Desk::new(), inflated("nsight/rank0.sqlite.gz"));
    desk.write("tmp/.spanwise-tmp-mine/notes.txt", "keep");
    let mut living = start_unpacking(&desk, &database);
    for signal in ["TERM", "KILL", "KILL"] {
        let mut doomed = start_unpacking(&desk, &database);
        Outcome::of(&mut desk.command_of("sh", &["-c", &format!("kill -{signal} {}", doomed.id())])).ok();
        assert!(!doomed.wait().unwrap().success());
        assert_eq!(count_in(&desk.path("tmp")), 3);
    }
    living.stdin.take().unwrap().write_all(&database[database.len() / 2..]).unwrap();
    assert_eq!(
        row(&Outcome::from(living.wait_with_output().unwrap()).json(), "barrier")["inclusive_ns"],
        104_046_834
    );
    Outcome::of(desk.command(&["info", &fixture("nsight/rank0.sqlite.gz")]).env("TMPDIR", desk.path("tmp")))
        .ok();
    assert_eq!(temporaries(&desk), [desk.path("tmp/.spanwise-tmp-mine")]);
}

/// The stand-in for `nsys` runs while the report is being read, so it can change the report just then.
#[test]
fn an_input_that_changes_while_it_is_read_is_not_cached() {
    let desk = Desk::new();
    desk.write("export.sqlite", inflated("nsight/rank0.sqlite.gz"))
        .write("r.nsys-rep", "NVIDIA Tegra Profiler Report 1")
        .program("nsys", "cp export.sqlite \"$5\"; echo more >> r.nsys-rep");
    assert!(notes(&desk.json(&["summarize", "r.nsys-rep"])).contains(&("input-changed", 1)));
    assert_eq!([".spw", ".answer"].map(|kind| desk.cache_files(kind).len()), [0, 0]);
    desk.run(&["summarize", "r.nsys-rep", "--strict"]).fails(3, "changed while it was being read");
}

#[test]
fn no_command_overwrites_its_input_under_any_name() {
    let desk = Desk::new();
    let original = desk.trace("run/t.json", [slice("a", 0, 1)]).read("run/t.json");
    fs::hard_link(desk.path("run/t.json"), desk.path("hard.json")).unwrap();
    std::os::unix::fs::symlink("run/t.json", desk.path("soft.json")).unwrap();
    for command in [&["convert"][..], &["trace"], &["serve-static", "--single-file"]] {
        let refuses = |input, output| {
            let appended = File::options().append(true).open(desk.path("run/t.json")).unwrap();
            let mut command = desk.command(&[command, &[input, "--force", "-o", output]].concat());
            command.stdin(File::open(desk.path("run/t.json")).unwrap()).stdout(appended);
            Outcome::of(&mut command).fails(2, "would overwrite an input");
        };
        ["./run/../run/t.json", "hard.json", "soft.json", "-"]
            .into_iter()
            .for_each(|output| refuses("run/t.json", output));
        ["run", "-"].into_iter().for_each(|input| refuses(input, "run/t.json"));
    }
    desk.run(&["serve-static", "run", "-o", "run", "--force"]).fails(3, "spanwise did not write it");
    assert_eq!(desk.read("run/t.json"), original);

    desk.run(&["serve-static", "run", "-o", "site"]).ok();
    desk.write("site/index.html", json!([slice("a", 0, 1)]).to_string());
    for input in ["site/index.html", "-"] {
        let mut command = desk.command(&["serve-static", input, "-o", "site", "--force"]);
        Outcome::of(command.stdin(File::open(desk.path("site/index.html")).unwrap()))
            .fails(2, "holds an input");
    }
}

#[test]
fn what_someone_else_put_there_is_never_replaced() {
    let (desk, run) = (Desk::new(), fixture("mxnet/symbolic.json.gz"));
    desk.run(&["serve-static", &run, "-o", "site"]).ok();
    desk.write("site/CNAME", "mine")
        .run(&["serve-static", &run, "-o", "site", "-f"])
        .fails(3, "holds `CNAME`");
    fs::create_dir(desk.path("empty")).unwrap();
    Outcome::of(desk.command(&["serve-static", &run, "-o", "."]).current_dir(desk.path("empty")))
        .fails(3, "working folder");

    desk.trace("d/t.json", [slice("a", 0, 1)]).write("d/t.json.gz", fs::read(&run).unwrap());
    desk.run(&["trace", "d", "-o", "d/t.json.gz", "-f"]).fails(2, "overwrite an input");
}
