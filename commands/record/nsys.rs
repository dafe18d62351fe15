//! `nsys profile` talks on standard output, copies the program's output into its report, and starts the program
//! in a session of its own. So a shell between the two gives the program our streams, and tells us its pid.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use spanwise::{Error, Result};

use super::profiler::{Job, Profiler, in_file};
use super::program;

pub const PROFILER: Profiler = Profiler {
    choices: &["cuda", "nvtx", "osrt", "mpi"],
    defaults: &["cuda", "nvtx", "osrt"],
    record,
    advice: "try `nsys profile` by hand, and `nsys status --environment`",
};

fn record(job: &Job) -> Result<ExitStatus> {
    if !program::exists("nsys".as_ref()) {
        return Err(
            Error::new("`nsys` is not on PATH").help("install Nsight Systems, or add its folder to PATH")
        );
    }
    let [log, pid_file, export] = [".log", ".pid", "report.sqlite"].map(|name| job.folder.join(name));
    let streams =
        [heritable(io::stdin().as_fd())?, heritable(io::stdout().as_fd())?, heritable(io::stderr().as_fd())?];
    let [input, output, errors] = streams.each_ref().map(AsRawFd::as_raw_fd);
    let script = format!(
        r#"echo $$ >"$1"; shift; exec "$@" <&{input} >&{output} 2>&{errors} {input}<&- {output}>&- {errors}>&-"#
    );

    let mut nsys = Command::new("nsys");
    // Samples slow the program down, and no summary has them.
    let trace = format!("--trace={}", job.chosen.join(","));
    let defaults = [("-s", "--sample=none"), ("--cpuctxsw", "--cpuctxsw=none"), ("-t", &trace)];
    nsys.arg("profile");
    for (short, default) in defaults {
        // nsys refuses an option that is given twice.
        let long = default.split('=').next().unwrap_or(default);
        let is_given = |option: &OsString| {
            [short, long].contains(&option.to_string_lossy().split('=').next().unwrap_or_default())
        };
        if !job.options.iter().any(is_given) {
            nsys.arg(default);
        }
    }
    nsys.args(job.options).args(["--export=sqlite", "--output"]).arg(job.folder.join("report"));
    // A plain `sh` takes descriptors of one digit only.
    let shell = if errors < 10 { "/bin/sh" } else { "/bin/bash" };
    nsys.arg(named_as_program(shell, job).map_err(in_file(job.folder))?);
    nsys.args(["-c", &script, "sh"]).arg(&pid_file).args(job.command);
    let talk = File::create(&log).map_err(in_file(&log))?;
    nsys.stdin(Stdio::null()).stdout(talk.try_clone()?).stderr(talk);
    let find_program = || fs::read_to_string(&pid_file).ok()?.strip_suffix('\n')?.parse().ok();
    let status = program::run_through(&mut nsys, find_program)?;

    if !export.exists() {
        let said = fs::read(&log).map_err(in_file(&log))?;
        let said = String::from_utf8_lossy(&said);
        // Its progress bars end in a carriage return.
        let lines =
            said.lines().filter_map(|line| line.rsplit('\r').next()).filter(|line| !line.trim().is_empty());
        for line in lines {
            crate::commands::terminal::warning(&format!("nsys: {}", line.trim()));
        }
    }
    Ok(status)
}

/// nsys names a process after the first program in it.
fn named_as_program(shell: &str, job: &Job) -> io::Result<PathBuf> {
    let folder = job.folder.join(".shell");
    let link = folder.join(Path::new(&job.command[0]).file_name().unwrap_or_default());
    fs::create_dir(folder)?;
    Ok(std::os::unix::fs::symlink(shell, &link).map_or(shell.into(), |()| link))
}

/// A copy that stays open in the programs that we start.
fn heritable(stream: BorrowedFd) -> io::Result<OwnedFd> {
    let copy = stream.try_clone_to_owned()?;
    // SAFETY: this only clears close-on-exec, on a descriptor that we own.
    match unsafe { libc::fcntl(copy.as_raw_fd(), libc::F_SETFD, 0) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(copy),
    }
}
