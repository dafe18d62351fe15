//! Our legacy tree against legion_prof's, cell by cell.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::legion::Case;
use super::same_rows;
use crate::workshop::{Fields, Workshop, file_name, files_below, json_file, output_of};

/// Cells that depend on legion_prof's release and the order of its input.
const UNSTABLE: [&str; 2] = ["color", "prof_uid"];
const DEPENDENCIES: [&str; 4] = ["in", "out", "children", "parents"];

type Row = BTreeMap<String, String>;

pub fn check(workshop: &Workshop, case: &Case) -> Result<usize> {
    let folder = workshop.folder()?;
    let (ours, theirs) = (folder.path().join("tree"), case.expected.join("legacy"));
    output_of(
        workshop.spanwise("trace").args(&case.logs).args(["--format", "legion-legacy", "-o"]).arg(&ours),
    )?;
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
