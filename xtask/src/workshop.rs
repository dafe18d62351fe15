//! What every chore needs: a release build, the corpus, and a scratch folder.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

pub struct Workshop {
    pub root: PathBuf,
    pub target: PathBuf,
    corpus: PathBuf,
    scratch: TempDir,
}

impl Workshop {
    pub fn open(needs_corpus: bool) -> Result<Workshop> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask is inside the workspace")?;
        let from_environment =
            |name, default: &str| root.join(std::env::var_os(name).unwrap_or(default.into()));
        let (target, corpus) = (
            from_environment("CARGO_TARGET_DIR", "target"),
            from_environment("SPANWISE_CORPUS", "../shared/corpus"),
        );
        ensure!(
            corpus.is_dir() || !needs_corpus,
            "there is no corpus at {}; set SPANWISE_CORPUS",
            corpus.display()
        );
        let build = cargo().args(["build", "--release", "--quiet"]).current_dir(root).status()?;
        ensure!(build.success(), "the build failed");
        Ok(Workshop { scratch: tempfile::tempdir_in(&target)?, root: root.into(), target, corpus })
    }

    pub fn corpus(&self, path: &str) -> PathBuf {
        self.corpus.join(path)
    }

    /// A path in the corpus, as checks are named after it.
    pub fn title(&self, path: &Path) -> String {
        path.strip_prefix(&self.corpus).unwrap_or(path).display().to_string()
    }

    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// A folder of its own for one check.
    pub fn folder(&self) -> Result<TempDir> {
        Ok(tempfile::tempdir_in(&self.scratch)?)
    }

    pub fn unpacked(&self, archive: &Path) -> Result<TempDir> {
        let folder = self.folder()?;
        output_of(Command::new("tar").arg("-xf").arg(archive).arg("-C").arg(folder.path()))?;
        Ok(folder)
    }

    pub fn cargo(&self, subcommand: &str) -> Command {
        let mut command = cargo();
        command.current_dir(&self.root).arg(subcommand);
        command
    }

    pub fn spanwise(&self, subcommand: &str) -> Command {
        let mut command = Command::new(self.target.join("release/spanwise"));
        command.env("SPANWISE_CACHE_DIR", self.scratch("cache")).arg(subcommand);
        command
    }

    /// The JSON document of a subcommand.
    pub fn ask(&self, subcommand: &str, inputs: &[impl AsRef<OsStr>], flags: &[&str]) -> Result<Value> {
        Ok(serde_json::from_slice(&output_of(
            self.spanwise(subcommand).args(inputs).args(flags).args(["--format", "json"]),
        )?)?)
    }

    /// Those of a query.
    pub fn rows(&self, run: &Path, sql: &str) -> Result<Vec<Value>> {
        Ok(self.ask("query", &[OsStr::new(sql), run.as_os_str()], &[])?["rows"].items().into())
    }

    /// The one that a query gives.
    pub fn value(&self, run: &Path, sql: &str) -> Result<Value> {
        let rows = self.rows(run, sql)?;
        rows.first().and_then(|row| row.as_object()?.values().next().cloned()).context("the query has no row")
    }
}

/// The standard output of a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}

/// A file's bytes, inflated if need be.
pub fn contents(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).with_context(|| path.display().to_string())?;
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        return Ok(bytes);
    }
    let mut inflated = Vec::new();
    flate2::read::MultiGzDecoder::new(bytes.as_slice()).read_to_end(&mut inflated)?;
    Ok(inflated)
}

pub fn json_file(path: &Path) -> Result<Value> {
    Ok(serde_json::from_slice(&contents(path)?)?)
}

/// Every file below a folder, sorted.
pub fn files_below(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_below(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Lenient views of JSON, for checks that go on to compare the values.
pub trait Fields {
    fn items(&self) -> &[Value];
    fn text(&self, key: &str) -> &str;
    fn number(&self, key: &str) -> i64;
    /// A number of microseconds, in nanoseconds.
    fn nanos(&self, key: &str) -> i64;
}

impl Fields for Value {
    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn text(&self, key: &str) -> &str {
        self[key].as_str().unwrap_or_default()
    }

    fn number(&self, key: &str) -> i64 {
        self[key].as_i64().unwrap_or_default()
    }

    fn nanos(&self, key: &str) -> i64 {
        (self[key].as_f64().unwrap_or_default() * 1000.0).round() as i64
    }
}

/// Without what `cargo run` told us about ourselves. Some build scripts watch those variables, and would run again.
pub fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|start| name.to_string_lossy().starts_with(start)) {
            command.env_remove(name);
        }
    }
    command
}
