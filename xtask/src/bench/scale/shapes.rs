//! Chrome traces of shapes that make a careless algorithm quadratic.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;

use super::{Bench, tenfold};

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
