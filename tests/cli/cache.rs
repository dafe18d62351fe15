use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use serde_json::json;

use crate::support::*;

fn verdicts(desk: &Desk, inputs: &[&str]) -> Vec<String> {
    let stderr = desk.run(&[&["summarize", "-v"], inputs].concat()).ok().stderr;
    let mut lines: Vec<String> =
        stderr.lines().filter_map(|line| line.strip_prefix("info: ")).map(String::from).collect();
    lines.sort();
    lines
}

#[test]
fn an_edit_that_keeps_size_and_modification_time_is_noticed() {
    let desk = Desk::new();
    let modified =
        desk.trace("t.json", [slice("a", 0, 1)]).path("t.json").metadata().unwrap().modified().unwrap();
    for duration in 2..10 {
        desk.trace("t.json", [slice("a", 0, duration)]);
        File::open(desk.path("t.json")).unwrap().set_modified(modified).unwrap();
        assert_eq!(desk.times(&["t.json"]), micros([("a", 1, duration, duration)]));
    }
    assert!(desk.cache_files(".spw").len() <= 1, "outdated entries pile up");
}

#[test]
fn touching_one_of_two_inputs_parses_that_one() {
    let desk = Desk::new();
    desk.trace("a.json", [slice("a", 0, 1)]).trace("b.json", [slice("b", 0, 1)]);
    assert_eq!(
        verdicts(&desk, &["a.json", "b.json"]),
        ["a.json: cache miss: not read before", "b.json: cache miss: not read before"]
    );
    File::open(desk.path("b.json")).unwrap().set_modified(std::time::SystemTime::now()).unwrap();
    assert_eq!(
        verdicts(&desk, &["a.json", "b.json"]),
        ["a.json: cache hit", "b.json: cache miss: its modification time changed"]
    );
    assert_eq!(verdicts(&desk, &["b.json", "--raw-names", "--to", "1s"]), ["b.json: cache hit"]);
}

#[test]
fn concurrent_commands_agree_while_the_cache_is_emptied() {
    let desk = Desk::new();
    let expected =
        desk.trace("t.json", many_events(10_000)).run(&["summarize", "t.json", "--no-cache"]).ok().stdout;
    let start = |number: usize| {
        desk.command(if number % 4 == 3 { &["cache", "clean"] } else { &["summarize", "t.json"] })
            .spawn()
            .unwrap()
    };
    for _ in 0..3 {
        for (number, child) in (0..8).map(start).collect::<Vec<_>>().into_iter().enumerate() {
            let outcome = Outcome::from(child.wait_with_output().unwrap()).ok();
            assert!(number % 4 == 3 || outcome.stdout == expected);
        }
    }
}

/// Watches the command until it has a half-written cache file open, and kills it there.
#[cfg(target_os = "linux")]
#[test]
fn a_kill_in_the_middle_of_a_write_leaves_a_sound_cache() {
    let desk = Desk::new();
    let expected = desk.trace("t.json", many_events(60_000)).times(&["t.json", "--no-cache"]);
    let killed_mid_write = || {
        let _ = fs::remove_dir_all(desk.path(".cache"));
        let mut child = desk.command(&["convert", "t.json", "--jobs", "1"]).spawn().unwrap();
        let open_files = format!("/proc/{}/fd", child.id());
        let is_partial_entry = |file: fs::DirEntry| {
            let in_cache =
                fs::read_link(file.path()).is_ok_and(|target| target.starts_with(desk.path(".cache")));
            in_cache && fs::metadata(file.path()).is_ok_and(|file| file.len() > 1000)
        };
        while child.try_wait().unwrap().is_none() {
            if fs::read_dir(&open_files).into_iter().flatten().flatten().any(is_partial_entry) {
                child.kill().unwrap();
            }
        }
        desk.cache_files(".spw").is_empty()
    };
    assert!((0..100).any(|_| killed_mid_write()), "the write was never interrupted");
    assert_eq!(desk.times(&["t.json"]), expected);
    assert_eq!(verdicts(&desk, &["t.json"]), ["t.json: cache hit"]);
}

#[test]
fn a_flipped_byte_anywhere_in_the_cache_never_changes_an_answer() {
    let desk = Desk::new();
    desk.trace("t.json", many_events(200));
    let answers =
        || [desk.run(&["summarize", "t.json"]).ok().stdout, desk.run(&["trace", "t.json"]).ok().stdout];
    let expected = answers();
    for extension in [".spw", ".answer", ".json"] {
        for twentieth in 0..20 {
            let path = desk.cache_files(extension).remove(0);
            let whole = fs::read(&path).unwrap();
            let mut damaged = whole.clone();
            damaged[whole.len() * twentieth / 20] ^= 1;
            fs::write(&path, damaged).unwrap();
            assert!(answers() == expected, "{extension} at {twentieth}/20");
            fs::write(&path, whole).unwrap();
        }
    }
}

#[test]
fn a_damaged_entry_is_rebuilt() {
    let desk = Desk::new();
    let entry = desk.trace("t.json", many_events(2000)).run(&["convert", "t.json"]).ok().stdout;
    let whole = desk.read(entry.trim_end());
    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    let outcome = desk.write(entry.trim_end(), damaged).run(&["convert", "t.json", "-v"]).ok();
    assert!(outcome.stderr.contains("the entry is damaged") && desk.read(entry.trim_end()) == whole);
}

#[test]
fn a_read_only_cache_costs_a_warning() {
    let desk = Desk::new();
    desk.trace("a.json", [slice("a", 0, 1)]).trace("b.json", [slice("a", 0, 1)]);
    fs::create_dir(desk.path(".cache")).unwrap();
    fs::set_permissions(desk.path(".cache"), Permissions::from_mode(0o555)).unwrap();
    let arguments = ["summarize", "a.json", "b.json", "--format", "json"];
    let mut command = desk.command(&arguments);
    // Root may write anywhere, so another user runs a copy that it can reach.
    if desk.path("").metadata().unwrap().uid() == 0 {
        fs::set_permissions(desk.path(""), Permissions::from_mode(0o755)).unwrap();
        Outcome::of(&mut desk.command_of("cp", &[BINARY, "copy"])).ok();
        command = desk.command_of(desk.path("copy"), &arguments);
        command.uid(65534);
    }
    let outcome = Outcome::of(&mut command);
    assert_eq!(outcome.stderr.matches("warning: cannot write to the cache").count(), 1, "{}", outcome.stderr);
    assert_eq!(times_of(&outcome.json()), micros([("a", 2, 2, 2)]));
}

#[test]
fn the_least_recently_used_entry_goes_when_the_cache_is_full() {
    let desk = Desk::new();
    for name in ["a.json", "b.json", "c.json"] {
        desk.trace(name, many_events(1000));
    }
    for name in ["a.json", "b.json", "a.json"] {
        desk.run(&["convert", name]).ok();
    }
    let room_for_two = desk.cache_files(".spw")[0].metadata().unwrap().len() * 5 / 2;
    Outcome::of(desk.command(&["convert", "c.json"]).env("SPANWISE_CACHE_SIZE", room_for_two.to_string()))
        .ok();
    let listed = desk.json(&["cache", "list"]);
    let mut names: Vec<&str> =
        rows(&listed).iter().map(|row| row["source"].as_str().unwrap().rsplit('/').next().unwrap()).collect();
    names.sort();
    assert_eq!(names, ["a.json", "c.json"]);
}

#[test]
fn clean_removes_only_what_spanwise_wrote() {
    let desk = Desk::new();
    desk.trace("t.json", [slice("a", 0, 1)])
        .write(".cache/mine.spw", "keep")
        .run(&["summarize", "t.json"])
        .ok();
    desk.run(&["cache", "clean"]).ok();
    assert_eq!(desk.cache_files(""), [desk.path(".cache/mine.spw")]);
    assert_eq!(desk.json(&["cache", "list"])["rows"], json!([]));
    assert_eq!(desk.run(&["cache", "dir"]).stdout.trim_end(), desk.path(".cache").to_str().unwrap());
}

#[test]
fn clean_spares_a_file_that_another_command_is_about_to_rename() {
    let (desk, name) = (Desk::new(), ".cache/.spanwise-tmp-living");
    desk.write(name, "half").write(".cache/.spanwise-tmp-killed", "half");
    let living = std::fs::File::open(desk.path(name)).unwrap();
    living.lock().unwrap();
    desk.run(&["cache", "clean"]).ok();
    assert_eq!(desk.cache_files(""), [desk.path(name)]);
}

#[test]
fn the_cap_spares_a_cached_snapshot_that_is_an_input() {
    let desk = Desk::new();
    desk.trace("a.json", [slice("a", 0, 1)]).trace("b.json", [slice("b", 0, 2)]);
    let snapshot = desk.run(&["convert", "a.json"]).ok().stdout;
    Outcome::of(desk.command(&["summarize", snapshot.trim(), "b.json"]).env("SPANWISE_CACHE_SIZE", "1")).ok();
    assert_eq!(desk.times(&[snapshot.trim()]), micros([("a", 1, 1, 1)]));
}
