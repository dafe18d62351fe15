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
fn links_stand_for_their_files_and_a_checkpoint_is_passed_over() {
    let mut archive = tar::Builder::new(Vec::new());
    link(&mut archive, tar::EntryType::Symlink, "run/rank3.json", "../run/rank1.json.gz");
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
        assert_eq!(times_of(&summary), micros([("work", 4, 420, 420)]));
        assert!(notes(&summary).contains(&("passed-over", 2)), "{summary}");
    }
    let files = column(rows(&desk.json(&["info", "run.tar.gz"])), "file");
    assert_eq!(files, json!(["rank0.json", "rank1.json.gz", "rank2.json", "rank3.json"]));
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
