//! A million NVTX ranges, against a bare GROUP BY in `sqlite3`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::measure::Entrant;
use super::{Bench, Goal};
use crate::workshop::{Workshop, contents};

/// Each step is four ranges.
pub(super) const STEPS: i64 = 250_000;

pub fn race(bench: &Bench) -> Result<()> {
    let few_threads = export(bench.workshop, "4-threads.sqlite", STEPS, 4)?;
    let many_threads = export(bench.workshop, "many-threads.sqlite", STEPS, STEPS)?;
    let group_by = |title: &str, path: &Path| {
        let mut command = Command::new("sqlite3");
        command
            .arg("-readonly")
            .arg(path)
            .arg("SELECT text, count(*), sum(end - start) FROM NVTX_EVENTS GROUP BY text");
        Entrant::new(title, command)
    };
    let [cold, cold_many, cached, peer, peer_many] = bench.time([
        bench.cold("summarize, cold, 4 threads", "summarize", &few_threads, &[]),
        bench.cold("summarize, cold, a thread for every 4 ranges", "summarize", &many_threads, &[]),
        bench.cached("summarize, cached", "summarize", &few_threads, &[]),
        group_by("sqlite3, 4 threads", &few_threads),
        group_by("sqlite3, a thread for every 4 ranges", &many_threads),
    ])?;
    bench.judge("speed, against sqlite3", peer.seconds / cold.seconds, Goal::AtLeast(3.0));
    bench.judge(
        "speed with many threads, against sqlite3",
        peer_many.seconds / cold_many.seconds,
        Goal::AtLeast(3.0),
    );
    bench.judge(
        "time with many threads, against 4 threads",
        cold_many.seconds / cold.seconds,
        Goal::AtMost(1.0),
    );
    bench.judge("speed when cached, against cold", cold.seconds / cached.seconds, Goal::AtLeast(25.0));
    Ok(())
}

/// A real export whose ranges are replaced by more of the same shape: `step` holds `a` and `b`, and `b` holds `c`.
/// Long-lived threads also have one `outer`. Rows are by thread and then by start, as nsys writes them.
pub(super) fn export(workshop: &Workshop, name: &str, steps: i64, threads: i64) -> Result<PathBuf> {
    let path = workshop.scratch(name);
    std::fs::write(&path, contents(&workshop.corpus("nsight/recorded/scale_80k.sqlite.gz"))?)?;
    let database = rusqlite::Connection::open(&path)?;
    let first_thread: i64 =
        database.query_row("SELECT min(globalTid) FROM NVTX_EVENTS", [], |row| row.get(0))?;
    database.execute_batch("BEGIN; DELETE FROM NVTX_EVENTS")?;
    let mut insert = database.prepare("INSERT INTO NVTX_EVENTS (start, end, eventType, text, globalTid, domainId) VALUES (?, ?, 59, ?, ?, 0)")?;
    let steps_each = steps / threads;
    for thread in 0..threads {
        let (id, begin) = (first_thread + thread, 50_000_000 + thread * 4000);
        if steps_each > 1 {
            insert.execute((begin - 1, begin + steps_each * 16_000, "outer", id))?;
        }
        for step in 0..steps_each {
            let (at, jitter) = (begin + step * 16_000, (thread + step) * 7919 % 997);
            for (name, start, end) in
                [("step", 0, 14_000), ("a", 1000, 3000), ("b", 5000, 12_000), ("c", 6000, 9000)]
            {
                insert.execute((at + start, at + end + jitter, name, id))?;
            }
        }
    }
    database
        .execute("UPDATE ANALYSIS_DETAILS SET duration = (SELECT max(end) + 1000 FROM NVTX_EVENTS)", [])?;
    database.execute_batch("COMMIT")?;
    Ok(path)
}
