//! Races against peer tools. Only ratios from one run mean anything, so those are what is judged.

mod chrome;
mod legion;
mod measure;
mod nsight;
mod rocm;

use anyhow::Result;
use measure::{Bench, Goal};

use crate::workshop::Workshop;

type Race = fn(&Bench) -> Result<()>;

const RACES: &[(&str, Race)] = &[
    ("kineto", chrome::race),
    ("nsight", nsight::race),
    ("legion statistics", legion::race_statistics),
    ("legion outputs", legion::race_outputs),
    ("kineto diff", chrome::race_diff),
    ("kineto path", chrome::race_path),
    ("legion path", legion::race_path),
    ("thread trace", rocm::race),
    ("kineto viewer", chrome::measure_viewer),
    ("legion site", legion::race_site),
];

pub fn run(workshop: &Workshop, filter: &str, rounds: usize) -> Result<()> {
    let threads = std::thread::available_parallelism()?;
    println!(
        "{threads} threads; medians of {rounds} rounds, in which the programs take turns; inputs in the page cache"
    );
    for (name, race) in RACES.iter().filter(|race| race.0.contains(filter)) {
        println!("\n{name}");
        race(&Bench { workshop, rounds })?;
    }
    Ok(())
}
