//! How often `diff`'s gate is wrong on real recordings of one program on this machine. They stay in `target/gate`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::peers;
use crate::workshop::{Fields, Workshop, output_of};

const TURNS: usize = 80;
/// Each turn records the program twice as it is, and then with the regression. So the runs of a pair are neighbours.
const FACTORS: [&str; 3] = ["1", "1", "1.25"];
const IN_TURNS: &[&str] = &["--paired", "--normalize"];
/// The runs a side, and the flags.
const TRIALS: [(usize, &[&str]); 5] = [(1, &[]), (5, &[]), (10, &[]), (5, IN_TURNS), (10, IN_TURNS)];

type Turn = [PathBuf; 3];

pub fn run(workshop: &Workshop) -> Result<()> {
    std::fs::create_dir_all(workshop.target.join("gate"))?;
    for work in ["sleep", "compute"] {
        let turns = (0..TURNS).map(|number| record(workshop, work, number)).collect::<Result<Vec<_>>>()?;
        describe(workshop, work, &turns)?;
        for (count, flags) in TRIALS {
            let failures = |base: usize| -> Result<usize> {
                turns.windows(count).map(|turns| fails(workshop, turns, base, flags).map(usize::from)).sum()
            };
            println!(
                "  {count} a side {flags:?}: of {} comparisons, {} fail when nothing changed, and {} on the regression",
                TURNS + 1 - count,
                failures(0)?,
                failures(1)?
            );
        }
    }
    Ok(())
}

fn record(workshop: &Workshop, work: &str, number: usize) -> Result<Turn> {
    let turn = [0, 1, 2].map(|place| workshop.target.join(format!("gate/{work}-{number}-{place}.json")));
    for (factor, output) in FACTORS.into_iter().zip(&turn) {
        let mut python = peers::python(workshop, "viztracer-recorder", &["viztracer==1.1.1"])?;
        python.arg(workshop.root.join("xtask/workloads/hundred_names.py"));
        output_of(python.args([work, factor]).arg(output))?;
    }
    Ok(turn)
}

fn describe(workshop: &Workshop, work: &str, turns: &[Turn]) -> Result<()> {
    let duration = |turn: &Turn| Ok(workshop.ask("summarize", &turn[..1], &[])?.number("duration_ns") as f64);
    let durations = turns.iter().map(duration).collect::<Result<Vec<_>>>()?;
    let mean = durations.iter().sum::<f64>() / TURNS as f64;
    let squares: f64 = durations.iter().map(|duration| (duration / mean - 1.0).powi(2)).sum();
    let deviation = (squares / (TURNS - 1) as f64).sqrt();
    println!("{work}: {:.0} ms long, with a deviation of {:.1}%", mean / 1e6, 100.0 * deviation);
    Ok(())
}

/// Compares the recording at the place `base` of each turn with the one after it.
fn fails(workshop: &Workshop, turns: &[Turn], base: usize, flags: &[&str]) -> Result<bool> {
    let mut diff = workshop.spanwise("diff");
    for (flag, place) in [("--base", base), ("--head", base + 1)] {
        diff.arg(flag).args(turns.iter().map(|turn| &turn[place]));
    }
    let output = diff.args(["--fail-above", "5%"]).args(flags).output()?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    Ok(!output.status.success())
}
