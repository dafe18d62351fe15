//! The Python package installs from a wheel and from git, and what is installed passes the tests in `python/tests`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::workshop::{Workshop, files_below, output_of};
use crate::{browser, peers, tables};

/// A fresh virtual environment, outside the checkout.
pub struct Environment(TempDir);

impl Environment {
    fn new() -> Result<Environment> {
        let folder = tempfile::tempdir()?;
        output_of(Command::new("python3").args(["-m", "venv"]).arg(folder.path()))?;
        Ok(Environment(folder))
    }

    /// With a wheel of the working tree, built with one of cargo's profiles.
    pub fn with_wheel(workshop: &Workshop, profile: &str) -> Result<Environment> {
        let maturin = peers::python_packages(workshop, "maturin", &["maturin"])?.join("bin/maturin");
        let wheels = workshop.folder()?;
        let mut build = Command::new(maturin);
        build.args(["build", "--profile", profile, "--out"]).arg(wheels.path());
        output_of(build.current_dir(&workshop.root))?;
        let wheel = files_below(wheels.path())?.pop().context("maturin made no wheel")?;
        let environment = Environment::new()?;
        output_of(environment.python().args(["-m", "pip", "install", "--no-index"]).arg(wheel))?;
        Ok(environment)
    }

    fn from_git(workshop: &Workshop) -> Result<Environment> {
        let environment = Environment::new()?;
        let mut pip = Command::new(environment.program("python"));
        pip.args([
            "-m",
            "pip",
            "install",
            "--no-cache-dir",
            &format!("git+file://{}", workshop.root.display()),
        ]);
        // A debug build in our own target folder finds the dependencies built already.
        pip.env("MATURIN_PEP517_ARGS", "--profile dev").env("CARGO_TARGET_DIR", &workshop.target);
        output_of(pip.env("CARGO_INCREMENTAL", "0").current_dir(environment.0.path()))?;
        Ok(environment)
    }

    pub fn program(&self, name: &str) -> PathBuf {
        self.0.path().join("bin").join(name)
    }

    /// Nothing but the environment's own programs is on its PATH.
    pub fn python(&self) -> Command {
        let mut command = Command::new(self.program("python"));
        command.env_clear().env("PATH", self.0.path().join("bin")).current_dir(self.0.path());
        command
    }

    fn test(&self, tests: &Path, packages: &[PathBuf]) -> Result<()> {
        let mut pytest = self.python();
        pytest.args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider"]).arg(tests);
        ensure!(
            pytest.env("PYTHONPATH", std::env::join_paths(packages)?).status()?.success(),
            "pytest failed"
        );
        Ok(())
    }
}

pub fn run(workshop: &Workshop) -> Result<()> {
    let tests = workshop.root.join("python/tests");
    let pytest = peers::python_packages(workshop, "pytest", &["pytest"])?;
    let frames = peers::python_packages(workshop, "frames", &["pandas>=3", "pyarrow"])?;

    let from_wheel = Environment::with_wheel(workshop, "dev")?;
    from_wheel.test(&tests, &[pytest.clone(), frames, tables::duckdb_and_polars(workshop)?])?;
    println!("ok      installed from a wheel");
    let notebook = browser::script(workshop, "notebook")?.arg(from_wheel.program("python")).status()?;
    ensure!(notebook.success(), "the viewer does not work in a notebook");

    Environment::from_git(workshop)?.test(&tests.join("test_installed.py"), &[pytest])?;
    println!("ok      installed from the last commit");
    Ok(())
}
