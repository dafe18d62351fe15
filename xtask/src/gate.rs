//! How often `diff`'s gate is wrong on real recordings of one program on this machine.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::peers;
use crate::workshop::{Workshop, output_of};

const RECORDINGS: usize = 40;
const COMPARISONS: usize = 200;
const RUNS_A_SIDE: usize = 5;

pub fn run(workshop: &Workshop) -> Result<()> {
    ["sleep", "compute"].into_iter().try_for_each(|work| try_out(workshop, work))
}

fn try_out(workshop: &Workshop, work: &str) -> Result<()> {
    let (mut plain, mut slow) = (Vec::new(), Vec::new());
    // In turns, as a CI job should record them.
    for number in 0..RECORDINGS {
        for (factor, recordings) in [("1", &mut plain), ("1.25", &mut slow)] {
            let output = workshop.scratch(&format!("{work}-{factor}-{number}.json"));
            let mut python = peers::python(workshop, "viztracer-recorder", &["viztracer==1.1.1"])?;
            output_of(
                python
                    .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/workloads/hundred_names.py"))
                    .args([work, factor])
                    .arg(&output),
            )?;
            recordings.push(output);
        }
    }
    let durations = plain
        .iter()
        .map(|run| Ok(workshop.ask("summarize", &[run], &[])?["duration_ns"].as_f64().unwrap_or(0.0)));
    let durations = durations.collect::<Result<Vec<f64>>>()?;
    let mean = durations.iter().sum::<f64>() / RECORDINGS as f64;
    let variance = durations.iter().map(|duration| (duration / mean - 1.0).powi(2)).sum::<f64>()
        / (RECORDINGS - 1) as f64;
    println!(
        "{work}: {RECORDINGS} recordings of each program; {:.0} ms long, with a deviation of {:.1}%",
        mean / 1e6,
        100.0 * variance.sqrt()
    );
    for (title, heads) in [("nothing changed", &plain), ("5% of the time is 25% slower", &slow)] {
        let failures = (0..COMPARISONS)
            .map(|seed| fails(workshop, seed, &plain, heads).map(usize::from))
            .sum::<Result<usize>>()?;
        println!("  {title}: {failures} of {COMPARISONS} comparisons fail a 5% gate");
    }
    Ok(())
}

/// Compares runs that are drawn at random, none of them for both sides.
fn fails(workshop: &Workshop, seed: usize, bases: &[PathBuf], heads: &[PathBuf]) -> Result<bool> {
    let mut order: Vec<usize> = (0..RECORDINGS).collect();
    order.sort_by_key(|number| {
        let mut hasher = DefaultHasher::new();
        (seed, number).hash(&mut hasher);
        hasher.finish()
    });
    let mut diff = workshop.spanwise("diff");
    for ((flag, recordings), drawn) in
        [("--base", bases), ("--head", heads)].into_iter().zip(order.chunks(RUNS_A_SIDE))
    {
        diff.arg(flag).args(drawn.iter().map(|&number| &recordings[number]));
    }
    let output = diff.args(["--fail-above", "5%"]).output()?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    Ok(!output.status.success())
}
