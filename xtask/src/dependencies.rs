//! Every dependency is used, and has a licence that goes with ours.

use anyhow::{Context, Result, ensure};
use regex::Regex;
use serde_json::Value;
use spdx::{Expression, ParseMode};

use crate::workshop::{Fields, Workshop, files_below, output_of};

const PERMISSIVE: &[&str] = &[
    "0BSD",
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "BSL-1.0",
    "CC0-1.0",
    "ISC",
    "MIT",
    "MIT-0",
    "Unicode-3.0",
    "Unlicense",
    "Zlib",
];

/// `dirs` needs this crate of a few lines. Its MPL-2.0 covers only its own files, which we do not change.
const EXCEPTION: &str = "option-ext";

pub fn check(workshop: &Workshop) -> Result<()> {
    let metadata = output_of(workshop.cargo("metadata").args(["--format-version", "1", "--locked"]))?;
    let metadata: Value = serde_json::from_slice(&metadata)?;
    let packages = metadata["packages"].items();
    let mut faults = Vec::new();
    for package in packages
        .iter()
        .filter(|package| !is_permissive(package.text("license")) && package["name"] != EXCEPTION)
    {
        faults.push(format!("{} has the licence `{}`", package.text("name"), package.text("license")));
    }
    for package in
        packages.iter().filter(|package| metadata["workspace_members"].items().contains(&package["id"]))
    {
        faults.extend(
            unused(package)?.iter().map(|name| format!("{} does not use {name}", package.text("name"))),
        );
    }
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    println!("ok      the licences of {} packages, and no dependency is unused", packages.len());
    Ok(())
}

fn is_permissive(licence: &str) -> bool {
    Expression::parse_mode(licence, ParseMode::LAX).is_ok_and(|choices| {
        choices.evaluate(|choice| choice.license.id().is_some_and(|id| PERMISSIVE.contains(&id.name)))
    })
}

/// rustc's own lint judges each target alone, so it would have the library use what only the binary needs.
fn unused(package: &Value) -> Result<Vec<&str>> {
    let (mut product, mut tests) = (String::new(), String::new());
    for target in package["targets"].items() {
        let folder =
            std::path::Path::new(target.text("src_path")).parent().context("a target is in a folder")?;
        let is_product = matches!(target["kind"][0].as_str(), Some("lib" | "bin" | "cdylib"));
        let code = if is_product { &mut product } else { &mut tests };
        let mut files = files_below(folder)?;
        // The Python package includes the commands from their own folder.
        if target["kind"][0] == "cdylib" {
            files.extend(files_below(&folder.join("../../commands"))?);
        }
        for file in files.iter().filter(|file| file.extension().is_some_and(|end| end == "rs")) {
            code.push_str(&std::fs::read_to_string(file)?);
        }
    }
    let mut unused = Vec::new();
    for dependency in package["dependencies"].items() {
        let name = dependency["rename"].as_str().unwrap_or(dependency.text("name"));
        let path = Regex::new(&format!(r"(?m)(^|[^\w:])(::)?{}::", name.replace('-', "_")))?;
        if !(path.is_match(&product) || dependency["kind"] == "dev" && path.is_match(&tests)) {
            unused.push(name);
        }
    }
    Ok(unused)
}
