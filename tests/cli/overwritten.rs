//! Snapshots that are overwritten while they are in use.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::process::Child;
use std::sync::Arc;

use spanwise::ops::{Focus, Loader, Run, Silent};

use crate::support::*;

const MESSAGE: &str = "error: run.spw: the file was overwritten while it was being read";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.trace("run.json", many_events(20_000)).run(&["convert", "run.json", "-o", "run.spw"]).ok();
    desk.trace("other.json", many_events(30_000)).run(&["convert", "other.json", "-o", "other.spw"]).ok();
    desk
}

/// What a reader may meet during `cp` and after it, and after a tool that writes in place.
const OVERWRITES: [fn(&Desk); 3] = [
    |desk| drop(File::create(desk.path("run.spw")).unwrap()),
    |desk| fs::write(desk.path("run.spw"), desk.read("other.spw")).unwrap(),
    |desk| {
        let mut file = File::options().write(true).open(desk.path("run.spw")).unwrap();
        file.write_all(&vec![0xfe; desk.read("run.spw").len()]).unwrap();
    },
];

/// It has checked its input and begun to print, and the pipe is too small for the rest. Returns its first byte too.
fn held_up(desk: &Desk, arguments: &[&str]) -> (Child, u8) {
    let (mut child, mut first) = (desk.command(arguments).spawn().unwrap(), [0]);
    child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    (child, first[0])
}

#[test]
fn a_command_ends_with_a_message_and_prints_nothing_from_the_other_bytes() {
    let desk = desk();
    let original = desk.read("run.spw");
    for arguments in [&["trace", "run.spw"][..], &["query", "SELECT * FROM spans", "run.spw", "--format=csv"]]
    {
        for overwrite in OVERWRITES {
            let whole =
                desk.write("run.spw", &original).run(&[arguments, &["--no-cache"]].concat()).ok().bytes;
            let (child, _) = held_up(&desk, arguments);
            overwrite(&desk);
            let outcome = Outcome::from(child.wait_with_output().unwrap());
            outcome.fails(3, MESSAGE);
            assert_eq!(outcome.stderr.lines().count(), 2, "{}", outcome.stderr);
            assert!(whole[1..].starts_with(&outcome.bytes));
        }
    }
}

#[test]
fn no_output_is_finished() {
    let desk = desk();
    let original = desk.read("run.spw");
    Outcome::of(&mut desk.command_of("mkfifo", &["waits.json"])).ok();
    for command in ["convert", "trace", "serve-static"] {
        for overwrite in OVERWRITES {
            desk.write("run.spw", &original);
            let child =
                desk.command(&[command, "-j1", "run.spw", "waits.json", "-o", "out"]).spawn().unwrap();
            // This waits until the command has come to its second input.
            let mut pipe = File::options().write(true).open(desk.path("waits.json")).unwrap();
            overwrite(&desk);
            // The command may have ended already.
            let _ = write!(pipe, "[{}]", slice("a", 0, 1));
            drop(pipe);
            Outcome::from(child.wait_with_output().unwrap()).fails(3, MESSAGE);
            assert!(!desk.path("out").exists());
        }
    }
}

#[test]
fn renaming_over_a_snapshot_or_using_an_entry_of_the_cache_does_no_harm() {
    let desk = desk();
    let entry = desk.run(&["convert", "run.json"]).ok().stdout;
    let whole = desk.run(&["trace", "run.spw"]).ok().bytes;
    let commands = ["run.spw", entry.trim()].map(|run| held_up(&desk, &["trace", run]));
    desk.run(&["convert", "other.json", "-o", "run.spw", "--force"]).ok();
    desk.run(&["summarize", "run.json"]).ok();
    for (child, first) in commands {
        assert!([vec![first], Outcome::from(child.wait_with_output().unwrap()).ok().bytes].concat() == whole);
    }
}

#[test]
fn a_mapped_file_of_our_own_that_loses_its_pages_is_an_error() {
    let desk = desk();
    let entry = desk.run(&["convert", "run.json"]).ok().stdout;
    let (child, _) = held_up(&desk, &["query", "SELECT * FROM spans", "run.json", "--format=csv"]);
    File::create(entry.trim()).unwrap();
    Outcome::from(child.wait_with_output().unwrap()).fails(3, "can no longer be read or written");
}

#[test]
fn the_library_keeps_the_run_that_it_opened() {
    let desk = desk();
    let original = desk.read("run.spw");
    for overwrite in OVERWRITES {
        desk.write("run.spw", &original);
        let run = Run::open(&[desk.path("run.spw")], &Loader::new(None, Arc::new(Silent), None)).unwrap();
        overwrite(&desk);
        let copy = File::create(desk.path("copy.spw")).unwrap();
        run.select_to_save(&Focus::default()).unwrap().save(&copy).unwrap();
        assert_eq!(desk.times(&["copy.spw"]), desk.times(&["run.json"]));
    }
}
