//! Converts a run under the real `mpirun`, kills one process, and runs the job again.

use std::fs;
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

use crate::workshop::{Workshop, output_of};

const FILES: usize = 16;

/// Process 2 is killed as it begins its second file, and the others go on. Its last file is not reached.
const KILL_ONE: &str = r#"
[ "$OMPI_COMM_WORLD_RANK" = 2 ] || exec "$@"
mkfifo said
"$@" 2>said &
grep -m 2 'cache miss' said >&2
kill -KILL $!
wait $!
echo "ended with $?" >&2
"#;

pub fn run(workshop: &Workshop) -> Result<()> {
    fs::create_dir(workshop.scratch("run"))?;
    for rank in 0..FILES {
        let event = |i| {
            format!(r#"{{"ph":"X","name":"op{}","pid":1,"tid":1,"ts":{},"dur":{}}}"#, i % 9, i * 20, rank + 1)
        };
        let events: Vec<String> = (0..150_000 + 5000 * rank).map(event).collect();
        fs::write(workshop.scratch(&format!("run/rank{rank}.json")), format!("[{}]", events.join(",")))?;
    }
    let first = mpirun(workshop, &["sh", "-c", KILL_ONE, "sh"])?;
    ensure!(first.contains("ended with 137"), "the process was not killed:\n{first}");
    let entries = fs::read_dir(workshop.scratch("cache"))?.flatten();
    let missing =
        FILES - entries.filter(|entry| entry.path().extension().is_some_and(|end| end == "spw")).count();
    ensure!((1..=FILES / 4).contains(&missing), "the kill cost {missing} files:\n{first}");

    let second = mpirun(workshop, &[])?;
    ensure!(second.matches("cache miss").count() == missing, "{missing} files were missing:\n{second}");
    let [run, linked, alone] = ["run", "linked.spw", "alone.spw"].map(|name| workshop.scratch(name));
    let linking = workshop.spanwise("convert").arg("-v").arg(&run).arg("-o").arg(&linked).output()?;
    ensure!(said_by(linking)?.matches("cache hit").count() == FILES, "linking read a file again");
    output_of(workshop.spanwise("convert").arg("--no-cache").arg(&run).arg("-o").arg(&alone))?;
    ensure!(fs::read(linked)? == fs::read(alone)?, "the snapshot differs from that of a single process");
    println!(
        "  4 processes, one killed: {missing} of {FILES} files were read again, and the snapshot is that of one process"
    );
    Ok(())
}

/// What four processes say as they convert their shares, each started through `wrapper`.
fn mpirun(workshop: &Workshop, wrapper: &[&str]) -> Result<String> {
    let mut job = Command::new("mpirun");
    job.args(["--allow-run-as-root", "--oversubscribe", "-n", "4"]).args(wrapper);
    job.arg(workshop.spanwise("convert").get_program())
        .args(["convert", "-v", "--jobs", "1", "--shard", "auto", "run"]);
    job.env("SPANWISE_CACHE_DIR", workshop.scratch("cache")).current_dir(workshop.scratch(""));
    said_by(job.output().context("cannot run mpirun; Debian has it in openmpi-bin")?)
}

fn said_by(output: Output) -> Result<String> {
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    ensure!(output.status.success(), "{}: {said}", output.status);
    Ok(said)
}
