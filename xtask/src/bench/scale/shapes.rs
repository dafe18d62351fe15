//! Chrome traces of shapes that make a careless algorithm quadratic.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::{Bench, Goal, MOST_MEMORY, tenfold};

/// Gives span `i` of `n` the number of its name, its thread, its start and its duration.
type Shape = fn(u64, u64) -> [u64; 4];

/// Each with its number of spans.
const SHAPES: [(&str, u64, Shape); 4] = [
    ("1M distinct names", 1_000_000, |i, _| [i, 1, 10 * i, 5 + i % 4]),
    ("100,000 tracks", 400_000, |i, _| [i % 50, i / 4, 10 * i, 5 + i % 4]),
    ("nesting 10,000 deep", 200_000, |i, n| {
        let depth = n / 20;
        [i % 50, 1, i / depth * 2 * depth + i % depth, 2 * (depth - i % depth) - 1]
    }),
    ("100,000 spans overlapping", 100_000, |i, n| [i % 50, 1, i, n + i % 2]),
];

pub fn race(bench: &Bench) -> Result<()> {
    let [usual, large] = ["usual.json", "large.json"].map(|name| bench.workshop.scratch(name));
    for (title, count, shape) in SHAPES {
        write(&usual, count / 10, shape)?;
        write(&large, count, shape)?;
        for subcommand in ["summarize", "critical-path", "trace"] {
            tenfold(bench, title, subcommand, [&usual, &large])?;
        }
    }
    Ok(())
}

/// A trunk of 60 Python frames with long names, which ends in 4,000 callees that have 99 callees each.
pub fn race_call_tree(bench: &Bench) -> Result<()> {
    let paths = ["base.json", "head.json"].map(|name| bench.workshop.scratch(name));
    for (path, slowdown) in paths.iter().zip([1, 2]) {
        let mut out = BufWriter::new(File::create(path)?);
        let mut frame = |name: String, start: u64, end: u64| {
            let [ts, dur] = [start, end - start].map(|time| time * slowdown);
            let name = format!("site-packages/torch/nn/modules/module.py(1750): {name}");
            writeln!(out, r#"{{"ph":"X","name":"{name}","pid":1,"tid":1,"ts":{ts},"dur":{dur}}}"#)
        };
        for depth in 0..60 {
            frame(format!("trunk_{depth}"), depth, 10_000_000 - depth)?;
        }
        for branch in 0..4000 {
            let start = 100 + branch * 2000;
            frame(format!("branch_{branch}"), start, start + 1999)?;
            for leaf in 0..99 {
                let at = start + 1 + leaf * 20;
                frame(format!("leaf_{leaf}"), at, at + 1 + (branch + leaf) % 17)?;
            }
        }
        out.flush()?;
    }
    let [summary, diff] = bench.time([
        bench.cold("summarize --by stack, cold, 400,000 nodes", "summarize", &paths[0], &["--by", "stack"]),
        bench.cold(
            "diff --by stack, cold",
            "diff",
            &paths[0],
            &[&paths[1].to_string_lossy(), "--by", "stack"],
        ),
    ])?;
    for (command, cost) in [("summarize", summary), ("diff", diff)] {
        bench.judge_in("MiB", &format!("memory of {command}"), cost.peak_mib, Goal::AtMost(MOST_MEMORY));
    }
    Ok(())
}

fn write(path: &Path, count: u64, shape: Shape) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    for i in 0..count {
        let ([name, tid, ts, dur], before) = (shape(i, count), if i == 0 { '[' } else { ',' });
        writeln!(
            out,
            r#"{before}{{"ph":"X","name":"op_{name}_x","pid":1,"tid":{tid},"ts":{ts},"dur":{dur}}}"#
        )?;
    }
    writeln!(out, "]")?;
    Ok(out.flush()?)
}
