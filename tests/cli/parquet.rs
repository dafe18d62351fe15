//! `cargo xtask corpus` has DuckDB and Polars read the export. These tests need neither.

use std::fs::{self, File};

use parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::json;

use crate::support::*;

/// Some columns of each row in a partition, as the reader spells them.
pub fn read(desk: &Desk, partition: &str, columns: &[&str]) -> Vec<String> {
    let files =
        fs::read_dir(desk.path(partition)).unwrap().map(|entry| File::open(entry.unwrap().path()).unwrap());
    let rows = files.flat_map(|file| {
        let reader = SerializedFileReader::new(file).unwrap();
        Vec::from_iter(reader.get_row_iter(None).unwrap().map(Result::unwrap))
    });
    let cells = |row: parquet::record::Row| {
        let wanted = row.get_column_iter().filter(|(name, _)| columns.contains(&name.as_str()));
        Vec::from_iter(wanted.map(|(_, value)| value.to_string())).join(" ")
    };
    rows.map(cells).collect()
}

#[test]
fn each_table_is_a_dataset_with_a_folder_for_each_rank() {
    let desk = Desk::new();
    desk.trace(
        "run/0.json",
        [slice("outer", 0, 10), with(slice("naïve", 2, 3), json!({"args": {"n": [1]}}))],
    );
    desk.trace("run/1.json", [slice("other", 1, 5)]).run(&["trace", "run", "-o", "out.parquet"]).ok();
    let columns = ["name", "start_ns", "exclusive_ns", "parent_id", "args"];
    assert_eq!(
        read(&desk, "out.parquet/spans/rank=0", &columns),
        [r#""outer" 0 7000 null "{}""#, r#""naïve" 2000 3000 0 "{"n":[1]}""#]
    );
    assert_eq!(read(&desk, "out.parquet/spans/rank=1", &columns), [r#""other" 1000 5000 null "{}""#]);
    assert!(read(&desk, "out.parquet/waits/rank=0", &[]).is_empty());
}

#[test]
fn an_export_replaces_only_an_earlier_one_and_leaves_none_of_its_ranks() {
    let desk = Desk::new();
    desk.trace("run/0.json", [slice("a", 0, 1)])
        .trace("run/1.json", [slice("b", 0, 1)])
        .write("mine/notes", "keep");
    let export = |flags: &[&str]| desk.run(&[&["trace", "run", "--format", "parquet"], flags].concat());
    export(&["-o", "out"]).ok();
    export(&["-o", "out"]).fails(3, "--force");
    export(&["-o", "out", "--force", "--rank", "1"]).ok();
    assert!(!desk.path("out/spans/rank=0").exists() && desk.path("out/spans/rank=1").exists());
    export(&["-o", "mine", "--force"]).fails(3, "spanwise did not write it");
    export(&[]).fails(2, "folder");
}
