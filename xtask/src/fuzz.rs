//! Builds `xtask/fuzz/` with coverage counters and runs libFuzzer on each target. Corpus and findings stay in `target/fuzz`.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::workshop::{Workshop, cargo, file_name, files_below, output_of};

/// A case that takes longer or more memory is a finding.
const LIMITS: [&str; 4] = ["-timeout=30", "-rss_limit_mb=2048", "-max_len=100000", "-report_slow_units=30"];

#[derive(clap::Args)]
pub struct Flags {
    /// Run only the targets whose name contains this
    target: Option<String>,
    /// How long each target runs
    #[arg(long, default_value_t = 600)]
    seconds: u64,
}

pub fn run(Workshop { root, target, .. }: &Workshop, flags: Flags) -> Result<()> {
    // It is built with the versions that spanwise is released with.
    fs::copy(root.join("Cargo.lock"), root.join("xtask/fuzz/Cargo.lock"))?;
    let mut build = cargo();
    build
        .args(["build", "--release", "--quiet", "--target-dir"])
        .arg(target)
        .current_dir(root.join("xtask/fuzz"));
    ensure!(
        build.env("RUSTC_WRAPPER", root.join("xtask/fuzz/instrument.sh")).status()?.success(),
        "the build failed"
    );

    let fuzzer = target.join("release/spanwise-fuzz");
    let names = String::from_utf8(output_of(&mut Command::new(&fuzzer))?)?;
    let chosen =
        Vec::from_iter(names.lines().filter(|name| name.contains(flags.target.as_deref().unwrap_or(""))));
    ensure!(!chosen.is_empty(), "the targets are:\n{names}");
    let mut findings = 0;
    for name in chosen {
        findings += fuzz(&fuzzer, &target.join("fuzz").join(name), flags.seconds)?;
    }
    ensure!(findings == 0, "{findings} findings; beside each panic's case is a .txt file with its message");
    Ok(())
}

/// Returns the number of findings. Those of an earlier run are tried again first.
fn fuzz(fuzzer: &Path, folder: &Path, seconds: u64) -> Result<usize> {
    let [corpus, findings, scratch, log] =
        ["corpus", "findings", "scratch", "log"].map(|name| folder.join(name));
    [&corpus, &findings, &scratch].into_iter().try_for_each(fs::create_dir_all)?;
    let is_case = |path: &Path| path.extension().is_none_or(|extension| extension != "txt");
    for path in files_below(&findings)? {
        if is_case(&path) {
            fs::rename(&path, corpus.join(file_name(&path)))
        } else {
            fs::remove_file(path)
        }?;
    }
    let (start, cpu_before, mut executions) = (Instant::now(), cpu_seconds_of_children(), 0);
    // libFuzzer ends at a hang, an abort or too much memory, and is then started again.
    while let Some(left @ 1..) = seconds.checked_sub(start.elapsed().as_secs()) {
        let mut command = Command::new(fuzzer);
        command.arg(&corpus).args(LIMITS).args(["-print_final_stats=1", &format!("-max_total_time={left}")]);
        command.arg(format!("-artifact_prefix={}/", findings.display()));
        let status = command
            .env("FUZZ_FOLDER", folder)
            .env("TMPDIR", &scratch)
            .stderr(File::create(&log)?)
            .status()?;
        let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        let count = said.lines().find_map(|line| line.strip_prefix("stat::number_of_executed_units:"));
        executions += count.and_then(|count| count.trim().parse().ok()).unwrap_or(0u64);
        // Otherwise it would only meet the same case of its corpus again.
        if status.success() || !said.contains("INITED") {
            ensure!(count.is_some(), "libFuzzer did not start; see {}", log.display());
            break;
        }
    }
    fs::remove_dir_all(scratch)?;
    let found = Vec::from_iter(files_below(&findings)?.into_iter().filter(|path| is_case(path)));
    let (wall, cpu) = (start.elapsed().as_secs(), cpu_seconds_of_children() - cpu_before);
    println!(
        "{}: {wall} s, {cpu} s of CPU, {executions} executions, {} findings",
        file_name(folder),
        found.len()
    );
    found.iter().for_each(|path| println!("  {}", path.display()));
    Ok(found.len())
}

fn cpu_seconds_of_children() -> libc::time_t {
    // SAFETY: `rusage` is plain integers, so zeros are valid, and `getrusage` writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_utime.tv_sec + usage.ru_stime.tv_sec
}
