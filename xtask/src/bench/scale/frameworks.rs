//! PyTorch traces of shapes that make careless linking, or a careless join, quadratic.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::super::measure::Entrant;
use super::{Bench, Goal, tenfold};

const JOIN: &str = "SELECT count(*), sum(kernel.start_ns - call.end_ns) FROM spans kernel JOIN spans call
    ON call.args ->> 'correlation' = kernel.args ->> 'correlation' WHERE kernel.kind = 'kernel' AND call.kind = 'api'";

/// Gives the events of an item.
type Shape = fn(u64) -> Vec<Value>;

/// Each with its number of items.
const SHAPES: [(&str, u64, Shape); 3] = [
    ("4,000 autograd threads", 4000, backward_thread),
    ("4,000 processes with the same ids", 4000, |process| launches(10_000 + process, process, 0, 0)),
    ("4,000 runs of a process with the same ids", 4000, |run| launches(10_000, 0, run * 2000, 0)),
];

fn event(category: &str, name: &str, [pid, tid]: [u64; 2], [ts, dur]: [u64; 2], args: Value) -> Value {
    json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": ts, "dur": dur, "args": args})
}

fn backward_thread(thread: u64) -> Vec<Value> {
    let operator = |name, tid, times| event("cpu_op", name, [1, tid], times, json!({"External id": 1}));
    let start = |pass: u64| (pass * 4000 + thread) * 100;
    let backward = (0..25).map(|pass| {
        operator("autograd::engine::evaluate_function: MulBackward0", 100 + thread, [start(pass) + 20, 50])
    });
    let others =
        [operator("aten::mul", 1, [start(0), 10]), operator("gloo:all_reduce", 2, [start(0) + 75, 20])];
    backward.chain(others).collect()
}

fn launches(pid: u64, device: u64, start: u64, first_id: u64) -> Vec<Value> {
    let launch = |number: u64| {
        let (at, args) =
            (start + number * 30, json!({"correlation": first_id + number, "device": device, "stream": 7}));
        [
            event("cpu_op", "aten::mm", [pid, pid], [at, 10], json!({"External id": number})),
            event("cuda_runtime", "cudaLaunchKernel", [pid, pid], [at + 2, 5], args.clone()),
            event("kernel", "gemm", [device, 7], [at + 12, 15], args),
        ]
    };
    (0..25).flat_map(launch).collect()
}

fn write(path: &Path, count: u64, shape: Shape) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    for event in (0..count).flat_map(shape) {
        writeln!(out, "{event}")?;
    }
    Ok(out.flush()?)
}

pub fn race(bench: &Bench) -> Result<()> {
    let [usual, large] = ["usual.json", "large.json"].map(|name| bench.workshop.scratch(name));
    for (title, count, shape) in SHAPES {
        write(&usual, count / 10, shape)?;
        write(&large, count, shape)?;
        for subcommand in ["summarize", "critical-path"] {
            tenfold(bench, title, subcommand, [&usual, &large])?;
        }
    }

    let join = |title: &str, path: &Path, count| -> Result<Entrant> {
        write(path, count, |run| launches(10_000, 0, run * 2000, run * 25))?;
        let mut query = bench.workshop.spanwise("query");
        query.arg(JOIN).arg(path);
        Ok(bench.forgetful(Entrant::new(title, query)))
    };
    let [usual, large] = bench.time([
        join("query, first, a join on args, 30,000 spans", &usual, 400)?,
        join("the same, 300,000 spans", &large, 4000)?,
    ])?;
    bench.judge("time, against a tenth", large.seconds / usual.seconds, Goal::AtMost(11.0));
    Ok(())
}
