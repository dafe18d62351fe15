//! `cargo install` works from the packaged crate and from git, and what it installs needs nothing of the checkout.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::dependencies;
use crate::workshop::{Workshop, contents, file_name, files_below, output_of};

pub fn run(workshop: &Workshop) -> Result<()> {
    // Below `target/package`, cargo does not take a package for a member of our workspace.
    let packaged = workshop.target.join("package");
    if packaged.exists() {
        fs::remove_dir_all(&packaged)?;
    }
    output_of(workshop.cargo("package").args(["--locked", "--allow-dirty", "--no-verify"]))?;
    let is_crate =
        |file: &std::path::PathBuf| file.parent() == Some(&packaged) && file_name(file).ends_with(".crate");
    let archive = files_below(&packaged)?.into_iter().find(is_crate).context("cargo made no crate")?;
    // With the archive's fixed dates, cargo would take an earlier build for fresh.
    output_of(Command::new("tar").arg("-xmf").arg(&archive).current_dir(&packaged))?;
    let source = archive.with_extension("");
    let from_crate = install(workshop, &["--path", &source.to_string_lossy()])?;
    fs::remove_dir_all(source)?;
    try_out(workshop, from_crate.path())?;
    println!("ok      installed from {}", file_name(&archive));

    let from_git = install(workshop, &["--git", &format!("file://{}", workshop.root.display()), "spanwise"])?;
    try_out(workshop, from_git.path())?;
    println!("ok      installed from the last commit");
    dependencies::check(workshop)
}

fn install(workshop: &Workshop, source: &[&str]) -> Result<tempfile::TempDir> {
    let root = tempfile::tempdir()?;
    let mut install = workshop.cargo("install");
    // A debug build in our own target folder finds the dependencies built already.
    install.args(["--locked", "--debug", "--target-dir"]).arg(&workshop.target).env("CARGO_INCREMENTAL", "0");
    output_of(install.arg("--root").arg(root.path()).args(source))?;
    Ok(root)
}

fn try_out(workshop: &Workshop, root: &Path) -> Result<()> {
    for side in ["before", "after"] {
        let fixture = workshop.root.join(format!("fixtures/nsight/train_{side}.sqlite.gz"));
        fs::write(root.join(format!("{side}.sqlite")), contents(&fixture)?)?;
    }
    let spanwise = |arguments: &[&str]| {
        let mut command = Command::new(root.join("bin/spanwise"));
        command.args(arguments).current_dir(root).env_clear().env("SPANWISE_CACHE_DIR", root.join("cache"));
        command
    };
    let diff = output_of(&mut spanwise(&["diff", "before.sqlite", "after.sqlite", "--format", "json"]))?;
    let largest = &serde_json::from_slice::<Value>(&diff)?["rows"][0];
    ensure!(largest["name"] == "attention" && largest["verdict"] == "slower", "diff found {largest}");

    let mut server =
        spanwise(&["serve-static", "after.sqlite", "--port", "0", "-q"]).stdout(Stdio::piped()).spawn()?;
    let outcome =
        server.stdout.take().context("the output is piped").and_then(|said| serves_viewer(workshop, said));
    server.kill()?;
    server.wait()?;
    outcome
}

/// The page, every script and style of the checkout, and the run.
fn serves_viewer(workshop: &Workshop, said: impl Read) -> Result<()> {
    let mut url = String::new();
    BufReader::new(said).read_line(&mut url)?;
    let address = url.trim().trim_start_matches("http://").trim_end_matches('/');
    let assets = workshop.root.join("src/viewer/assets");
    let mut names = vec!["site.bin".into()];
    for file in files_below(&assets)? {
        let name = file.strip_prefix(&assets)?.display().to_string();
        names.push(if name == "index.html" { name } else { format!("viewer/{name}") });
    }
    for name in names {
        let (mut stream, mut answer) = (TcpStream::connect(address)?, Vec::new());
        write!(stream, "GET /{name} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n")?;
        stream.read_to_end(&mut answer)?;
        ensure!(answer.starts_with(b"HTTP/1.1 200"), "the viewer does not serve {name}");
    }
    Ok(())
}
