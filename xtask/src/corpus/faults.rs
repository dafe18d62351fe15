//! Real runs with an idle thread added, with kernels dropped, or with their GPU's clock set wrong. Each conclusion has to
//! hold, or else be withheld with a note.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use serde_json::{Value, json};

use super::Checks;
use crate::workshop::{Fields, Workshop, contents, file_name, json_file};

#[derive(Clone, Copy, Debug)]
enum Fault {
    None,
    IdleThread,
    /// Keeps one kernel in so many.
    FewKernels(i64),
    /// In microseconds.
    Skew(i64),
}

pub(super) fn add_checks<'a>(workshop: &'a Workshop, runs: &[PathBuf], checks: &mut Checks<'a>) {
    for run in runs.iter().filter(|run| run.is_file() && !file_name(run).contains(".tar")) {
        let title = workshop.title(run);
        let is_of_gpu = title.contains("kineto/")
            || title.starts_with("workloads/")
            || title.starts_with("nsight/public");
        if is_of_gpu {
            let run = run.clone();
            checks.add(format!("law faults {title}"), move || faults(workshop, &run));
        }
    }
}

struct Conclusions {
    path: Value,
    summary: Value,
}

impl Conclusions {
    fn of(workshop: &Workshop, run: &Path, fault: Fault) -> Result<Conclusions> {
        let folder = workshop.folder()?;
        let copy = folder.path().join("run");
        if file_name(run).contains(".sqlite") {
            write_export(run, &copy, fault)?
        } else {
            write_trace(run, &copy, fault)?
        }
        Ok(Conclusions {
            path: workshop.ask("critical-path", &[&copy], &[])?,
            summary: workshop.ask("summarize", &[&copy], &[])?,
        })
    }

    fn notes(&self, code: &str) -> bool {
        self.path["notes"].items().iter().any(|note| note["code"] == code)
    }

    fn kernel_count(&self) -> i64 {
        self.summary["rows"]
            .items()
            .iter()
            .filter(|row| row["kind"] == "kernel")
            .map(|row| row.number("count"))
            .sum()
    }

    /// The share of the path that is not by the same name in the other's.
    fn distance_to(&self, other: &Conclusions) -> f64 {
        let time_in = |path: &Value, row: &Value| {
            let same = path["rows"]
                .items()
                .iter()
                .find(|own| own["name"] == row["name"] && own["kind"] == row["kind"]);
            same.map_or(0, |own| own.number("on_path_ns"))
        };
        let moved: i64 = self.path["rows"]
            .items()
            .iter()
            .map(|row| (row.number("on_path_ns") - time_in(&other.path, row)).max(0))
            .sum();
        moved as f64 / (self.path.number("end_ns") - self.path.number("start_ns")).max(1) as f64
    }
}

fn faults(workshop: &Workshop, run: &Path) -> Result<usize> {
    /// Fewer leave nothing to drop, and too little to tell a clock by.
    const FEWEST_KERNELS: i64 = 20;
    let sound = Conclusions::of(workshop, run, Fault::None)?;
    let idle = Conclusions::of(workshop, run, Fault::IdleThread)?;
    ensure!(
        idle.path["rows"] == sound.path["rows"],
        "an idle thread gives {:.600}",
        idle.path["rows"].to_string()
    );
    ensure!(
        idle.summary["rows"][0]["name"] == sound.summary["rows"][0]["name"],
        "an idle thread tops the summary"
    );
    let launches =
        sound.summary["rows"].items().iter().filter(|row| row.text("name").contains("LaunchKernel"));
    if launches.map(|row| row.number("count")).sum::<i64>().min(sound.kernel_count()) < FEWEST_KERNELS {
        return Ok(1);
    }

    let lossy = Conclusions::of(workshop, run, Fault::FewKernels(3))?;
    let is_withheld = lossy.path["rows"].items().iter().all(|row| row["gain_ns"].is_null())
        && lossy.summary["devices"].items().iter().all(|device| device["busy_share"].is_null());
    ensure!(lossy.notes("lost-records") && is_withheld, "with a third of its kernels, it still concludes");

    for skew in [-20_000, -300, 300, 20_000] {
        let skewed = Conclusions::of(workshop, run, Fault::Skew(skew))?;
        let distance = sound.distance_to(&skewed);
        let is_withheld = ["impossible-record", "unrecorded-work"].iter().any(|code| skewed.notes(code));
        ensure!(
            distance <= 0.05 || is_withheld,
            "a skew of {skew} us moves {:.1}% of the path",
            100.0 * distance
        );
    }
    Ok(6)
}

fn write_trace(run: &Path, copy: &Path, fault: Fault) -> Result<()> {
    let mut trace = json_file(run)?;
    let events = trace["traceEvents"].as_array_mut().context("no events")?;
    let category = |event: &Value| event.text("cat").to_lowercase();
    let time = |event: &Value, key: &str| event[key].as_f64().unwrap_or(0.0);
    match fault {
        Fault::None => {}
        Fault::IdleThread => {
            let on_host = || {
                events
                    .iter()
                    .filter(|event| ["cpu_op", "operator", "cuda_runtime"].contains(&&*category(event)))
            };
            let pid = on_host().next().context("nothing is on the host")?["pid"].clone();
            let start = on_host().map(|event| time(event, "ts")).fold(f64::MAX, f64::min).ceil();
            let end =
                events.iter().map(|event| time(event, "ts") + time(event, "dur")).fold(0.0, f64::max) + 100.0;
            for (name, margin) in [("tqdm/_monitor.py(60): run", 0.0), ("threading.py(359): wait", 1.0)] {
                let [ts, dur] = [start + margin, end - start - 2.0 * margin];
                events.push(json!({"ph": "X", "cat": "python_function", "name": name, "pid": pid, "tid": 77, "ts": ts, "dur": dur}));
            }
        }
        Fault::FewKernels(one_in) => {
            let mut numbers = 0..;
            events.retain(|event| {
                category(event) != "kernel" || numbers.next().is_some_and(|number| number % one_in == 0)
            });
        }
        Fault::Skew(skew) => {
            let on_device = ["kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset", "gpu_user_annotation"];
            for event in events.iter_mut().filter(|event| on_device.contains(&&*category(event))) {
                event["ts"] = json!(time(event, "ts") + skew as f64);
            }
        }
    }
    Ok(fs::write(copy, trace.to_string())?)
}

fn write_export(run: &Path, copy: &Path, fault: Fault) -> Result<()> {
    fs::write(copy, contents(run)?)?;
    let database = Connection::open(copy)?;
    let has = |table: &str| database.prepare(&format!("SELECT 1 FROM {table}")).is_ok();
    let on_device =
        ["KERNEL", "MEMCPY", "MEMSET", "GRAPH_TRACE"].map(|table| format!("CUPTI_ACTIVITY_KIND_{table}"));
    let sql = match fault {
        Fault::IdleThread => "PRAGMA foreign_keys = OFF;
            CREATE TABLE IF NOT EXISTS OSRT_API (start, end, eventClass, globalTid, nameId);
            CREATE TABLE calls AS SELECT start, end, eventClass, globalTid, nameId FROM OSRT_API;
            DROP TABLE OSRT_API;
            ALTER TABLE calls RENAME TO OSRT_API;
            INSERT INTO StringIds VALUES (99999999, 'futex');
            INSERT INTO OSRT_API
            SELECT min(start), max(end) + 100000, 27, max(globalTid) | 16777215, 99999999 FROM CUPTI_ACTIVITY_KIND_RUNTIME".into(),
        Fault::FewKernels(one_in) => format!("DELETE FROM {} WHERE rowid % {one_in} != 0", on_device[0]),
        Fault::Skew(skew) => (on_device.iter().filter(|table| has(table)))
            .map(|table| format!("UPDATE {table} SET start = start + {skew}000, end = end + {skew}000;"))
            .collect(),
        Fault::None => String::new(),
    };
    Ok(database.execute_batch(&sql)?)
}
