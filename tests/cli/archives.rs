//! Archives, whose files are read as they pass.

use serde_json::json;

use crate::support::*;

fn trace_of(length: i64) -> Vec<u8> {
    json!({"traceEvents": [slice("work", 0, length)]}).to_string().into_bytes()
}

fn add(archive: &mut tar::Builder<Vec<u8>>, name: &str, contents: &[u8]) {
    let mut header = tar::Header::new_gnu();
    header.set_size(contents.len() as u64);
    archive.append_data(&mut header, name, contents).unwrap();
}

fn link(archive: &mut tar::Builder<Vec<u8>>, kind: tar::EntryType, name: &str, target: &str) {
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(0);
    archive.append_link(&mut header, name, target).unwrap();
}

#[test]
fn hard_links_stand_for_their_files_and_a_checkpoint_is_passed_over() {
    let mut archive = tar::Builder::new(Vec::new());
    link(&mut archive, tar::EntryType::Symlink, "run/latest.json", "../run/rank2.json");
    add(&mut archive, "run/checkpoint.pt", &Vec::from_iter((0..3_000_000u32).map(|i| (i % 251) as u8)));
    add(&mut archive, "run/rank0.json", &trace_of(10));
    add(&mut archive, "run/rank1.json.gz", &gzip(&trace_of(200)));
    link(&mut archive, tar::EntryType::Link, "run/rank2.json", "run/rank0.json");
    link(&mut archive, tar::EntryType::Symlink, "run/rank4.json", "/elsewhere/rank4.json");
    let archive = archive.into_inner().unwrap();
    let desk = Desk::new();
    desk.write("run.tar.gz", gzip(&archive));
    for summary in [
        desk.json(&["summarize", "run.tar.gz"]),
        desk.pipe(&archive, &["summarize", "-", "--format=json"]).json(),
    ] {
        assert_eq!(times_of(&summary), micros([("work", 3, 220, 220)]));
        assert!(notes(&summary).contains(&("passed-over", 2)), "{summary}");
        assert!(notes(&summary).contains(&("second-copy", 1)), "{summary}");
    }
    let files = column(rows(&desk.json(&["info", "run.tar.gz"])), "file");
    assert_eq!(files, json!(["rank0.json", "rank1.json.gz", "rank2.json"]));
}

#[test]
fn an_archive_gives_the_snapshot_of_its_folder() {
    let desk = Desk::new();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("run", fixture("pytorch/gloo")).unwrap();
    desk.write("run.tar", archive.into_inner().unwrap());
    let saved = |run: &str| desk.run(&["convert", run, "-o", "-"]).ok().bytes;
    assert!(saved("run.tar") == saved(&fixture("pytorch/gloo")));
}

#[test]
fn second_copies_count_no_more_than_in_a_folder() {
    let desk = Desk::new();
    desk.write("run/t.json", trace_of(10));
    desk.write("run/t.json.gz", gzip(&trace_of(10)));
    desk.run(&["trace", "run/t.json", "-o", "run/export.json"]).ok();
    let mut archive = tar::Builder::new(Vec::new());
    archive.append_dir_all("run", desk.path("run")).unwrap();
    desk.write("run.tar", archive.into_inner().unwrap());
    for run in ["run", "run.tar"] {
        let summary = desk.json(&["summarize", run]);
        assert_eq!(times_of(&summary), micros([("work", 1, 10, 10)]), "{run}");
        assert_eq!(notes(&summary), [("second-copy", 2)], "{run}");
    }
}

#[test]
fn a_cut_archive_is_named_even_if_all_that_is_left_is_whole() {
    let mut archive = tar::Builder::new(Vec::new());
    add(&mut archive, "rank0.json", &trace_of(10));
    let between_members = archive.get_ref().len();
    add(&mut archive, "checkpoint.pt", &[0; 5000]);
    add(&mut archive, "rank1.json", &trace_of(20));
    let archive = archive.into_inner().unwrap();
    let desk = Desk::new();
    for length in [between_members, between_members + 2000] {
        desk.write("cut.tar", &archive[..length]);
        let summary = desk.json(&["summarize", "cut.tar"]);
        assert_eq!(times_of(&summary), micros([("work", 1, 10, 10)]));
        let mut all = summary["notes"].as_array().unwrap().iter();
        assert_eq!(all.find(|note| note["code"] == "truncated").unwrap()["file"], "cut.tar");
    }
}
