//! Our legacy tree against legion_prof's, cell by cell.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::legion::Case;
use super::same_rows;
use crate::workshop::{Fields, Workshop, file_name, files_below, json_file, output_of};

/// Cells that depend on legion_prof's release and the order of its input.
const UNSTABLE: [&str; 2] = ["color", "prof_uid"];
const DEPENDENCIES: [&str; 4] = ["in", "out", "children", "parents"];

type Row = BTreeMap<String, String>;

/// Our tree, written into `folder`, and legion_prof's.
fn trees(workshop: &Workshop, case: &Case, folder: &Path) -> Result<[PathBuf; 2]> {
    let ours = folder.join("tree");
    output_of(
        workshop.spanwise("trace").args(&case.logs).args(["--format", "legion-legacy", "-o"]).arg(&ours),
    )?;
    Ok([ours, case.expected.join("legacy")])
}

pub fn check(workshop: &Workshop, case: &Case) -> Result<usize> {
    let folder = workshop.folder()?;
    let [ours, theirs] = trees(workshop, case, folder.path())?;
    let listing = |tree: &Path| -> Result<BTreeMap<_, ()>> {
        let files = files_below(tree)?.into_iter().filter(|path| !path.ends_with(".spanwise"));
        files.map(|path| Ok((path.strip_prefix(tree)?.to_owned(), ()))).collect()
    };
    let files = listing(&theirs)?;
    let mut compared = same_rows(&listing(&ours)?, &files)?;
    for file in files.keys().filter(|file| !file.ends_with("critical_path.json")) {
        let [ours, theirs] = [&ours, &theirs].map(|tree| tree.join(file));
        if file.starts_with("json") {
            ensure!(json_file(&ours)? == json_file(&theirs)?, "{} is {}", file.display(), json_file(&ours)?);
        } else {
            compared += same_rows(&comparable(&ours, case)?, &comparable(&theirs, case)?)
                .with_context(|| file.display().to_string())?;
        }
    }
    Ok(compared)
}

/// The path and the dependency columns, with each `prof_uid` replaced by the entry that it stands for.
pub fn check_spy(workshop: &Workshop, case: &Case) -> Result<usize> {
    let folder = workshop.folder()?;
    let [ours, theirs] = trees(workshop, case, folder.path())?.map(|tree| dependencies(&tree));
    let (ours, expected) = (ours?, std::fs::read_to_string(case.expected.join("critical_path.txt"))?);
    let titles = ours["path"].iter().filter_map(|entry| Some(entry.split_once(' ')?.1));
    ensure!(titles.eq(expected.lines()), "the path is {:?}", ours["path"]);
    same_rows(&ours, &theirs?)
}

fn dependencies(tree: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let mut first_rows: BTreeMap<String, Row> = BTreeMap::new();
    for file in files_below(&tree.join("tsv"))?.iter().filter(|file| file_name(file).starts_with("Proc_")) {
        for row in rows(file)? {
            first_rows.entry(row["prof_uid"].clone()).or_insert(row);
        }
    }
    let entry = |row: &Row| format!("{} {}", row["start"], row["title"]);
    let resolved = |triple: &Value| {
        first_rows
            .get(&triple[2].to_string())
            .map_or("unknown".into(), |row| format!("{},{},{}", triple[0], triple[1], entry(row)))
    };
    let path = json_file(&tree.join("json/critical_path.json"))?;
    let mut found =
        BTreeMap::from([("path".into(), path.items().iter().map(|step| resolved(&step["tuple"])).collect())]);
    for (row, column) in first_rows.values().flat_map(|row| DEPENDENCIES.map(|column| (row, column))) {
        let triples = serde_json::from_str::<Value>(&row[column]).unwrap_or_default();
        let mut entries: Vec<String> = triples.items().iter().map(resolved).collect();
        entries.sort();
        if !entries.is_empty() {
            found.insert(format!("{} {column}", entry(row)), entries);
        }
    }
    Ok(found)
}

fn rows(path: &Path) -> Result<Vec<Row>> {
    Ok(csv::ReaderBuilder::new().delimiter(b'\t').from_path(path)?.deserialize().collect::<Result<_, _>>()?)
}

/// By row number.
fn comparable(path: &Path, case: &Case) -> Result<BTreeMap<usize, Row>> {
    let tidy = |mut row: Row| {
        // Releases of legion_prof for version 1007 differ in this column, and we follow the later ones.
        if file_name(&case.folder).contains("legion2409") {
            row.remove("level_ready");
        }
        row.retain(|column, _| {
            !UNSTABLE.contains(&column.as_str()) && !DEPENDENCIES.contains(&column.as_str())
        });
        // Each instance is an address and a `prof_uid`, and they are ordered by the second.
        if let Some(list) = row.get_mut("instances").filter(|list| !list.is_empty()) {
            let mut addresses: Vec<String> = serde_json::from_str::<Value>(list)
                .unwrap_or_default()
                .items()
                .iter()
                .map(|pair| pair[0].to_string())
                .collect();
            addresses.sort();
            *list = format!("[{}]", addresses.join(","));
        }
        row
    };
    Ok(rows(path)?.into_iter().map(tidy).enumerate().collect())
}
