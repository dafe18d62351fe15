//! The viewer in Chromium and Firefox. The scripts that drive it are in `tests/browser/`.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::workshop::{Workshop, output_of};

/// One of those scripts, with the binary as its first argument.
pub fn script(workshop: &Workshop, name: &str) -> Result<Command> {
    let scripts = workshop.root.join("tests/browser");
    if !scripts.join("node_modules/playwright-core").exists() {
        output_of(Command::new("npm").arg("ci").current_dir(scripts))?;
    }
    let mut command = Command::new("node");
    command.current_dir(&workshop.root).env("SPANWISE_CACHE_DIR", workshop.scratch("cache"));
    command.arg(format!("tests/browser/{name}.js")).arg(workshop.target.join("release/spanwise"));
    Ok(command)
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let (folder, corpus) = (workshop.folder()?, Some(workshop.corpus("")).filter(|corpus| corpus.is_dir()));
    let status = script(workshop, "check")?.arg(folder.path()).args(corpus).status()?;
    ensure!(status.success(), "the browser checks failed");
    Ok(())
}
