//! `.nsys-rep` and `.qdrep`, a closed format that only `nsys` can export.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::progress::Silent;
use crate::read::format::Listing;
use crate::read::sqlite::Database;
use crate::read::{Format, Input};
use crate::state::builder::Builder;
use crate::{Error, Result};

pub const REPORT: Format = Format {
    group,
    // Exporting it takes long, and its export may follow.
    stands_alone: |_, _| false,
    ..Format::new("Nsight Systems report", recognises, |inputs, builder| read(&mut inputs[0], builder))
};

fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"NVIDIA Tegra Profiler Report ")
}

/// A report is not read where its export lies beside it.
fn group(listing: &mut Listing) {
    let all: HashSet<PathBuf> = listing.files.iter().cloned().collect();
    let is_exported = |path: &mut PathBuf| {
        path.extension().is_some_and(|extension| extension == "nsys-rep" || extension == "qdrep")
            && ["sqlite", "sqlite.gz", "sqlite.zst"]
                .iter()
                .any(|export| all.contains(&path.with_extension(export)))
    };
    listing.copies.extend(listing.files.extract_if(.., is_exported));
}

fn read(input: &mut Input, builder: &mut Builder) -> Result<()> {
    let by_hand = format!(
        "nsys export --type sqlite --output {} {}",
        shell_word(&input.path().with_extension("sqlite")),
        shell_word(input.path())
    );
    let report = input.on_disk(".nsys-rep")?;
    let folder = tempfile::Builder::new().prefix("spanwise-").tempdir()?;
    let export = folder.path().join("export.sqlite");
    // An absolute path cannot be mistaken for an option.
    let paths = [export.clone(), std::path::absolute(&report.path)?];
    let run = |options: &[&str]| {
        Command::new("nsys")
            .args(["export", "--type", "sqlite"])
            .args(options)
            .arg("--output")
            .args(&paths)
            .stdin(Stdio::null())
            .output()
    };
    let mut outcome = run(&[]);
    // The payloads name NCCL's communicators. Only releases that record them know the option.
    if export.exists() && Database::open(&mut Input::open(&export, &Silent)?)?.has("NVTX_PAYLOAD_SCHEMAS") {
        outcome = run(&["--include-blobs=true", "--force-overwrite=true"]);
    }
    match outcome {
        Ok(output) if output.status.success() && export.exists() => {
            super::read(&Database::open(&mut Input::open(&export, &Silent)?)?, builder)
        }
        Ok(output) => {
            let said = String::from_utf8_lossy(if output.stderr.is_empty() {
                &output.stdout
            } else {
                &output.stderr
            });
            let last_line = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no reason");
            Err(Error::new(format!(
                "`nsys` could not export this report ({}): {}",
                output.status,
                last_line.trim()
            ))
            .help(format!("with an nsys at least as new as the one that recorded it, run: {by_hand}")))
        }
        Err(error) => {
            let cause = if error.kind() == ErrorKind::NotFound {
                "is not on PATH".into()
            } else {
                format!("cannot be run: {error}")
            };
            Err(Error::new(format!(
                "an Nsight Systems report must be exported to SQLite, and `nsys` {cause}"
            ))
            .help(format!("where nsys is installed, run: {by_hand}")))
        }
    }
}

fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    match text.chars().all(|character| character.is_alphanumeric() || "/._-+=:,@%".contains(character)) {
        true => text.into_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
