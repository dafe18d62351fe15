//! Races against peer tools. Only ratios from one run mean anything, so those are what is judged.

mod binary;
mod chrome;
mod frames;
mod legion;
mod measure;
mod nsight;
mod query;
mod rocm;
mod scale;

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
    ("kineto explain", chrome::race_explain),
    ("kineto path", chrome::race_path),
    ("kineto repeats", chrome::race_repeats),
    ("kineto query", query::race),
    ("kineto python", frames::race),
    ("legion path", legion::race_path),
    ("thread trace", rocm::race),
    ("binary xplane", binary::race_xplane),
    ("binary perfetto", binary::race_perfetto),
    ("binary otf2", binary::race_otf2),
    ("kineto viewer", chrome::measure_viewer),
    ("legion site", legion::race_site),
];

#[derive(clap::Args)]
pub struct Flags {
    /// Run only the races whose name contains this
    filter: Option<String>,
    /// Measure how time and memory grow with the input; needs 16 GB of disk
    #[arg(long)]
    scale: bool,
    /// How often each program is timed
    #[arg(long, default_value_t = 7)]
    rounds: usize,
}

pub fn run(workshop: &Workshop, Flags { filter, scale, rounds }: Flags) -> Result<()> {
    let (races, filter) = (if scale { scale::RACES } else { RACES }, filter.unwrap_or_default());
    if scale {
        scale::check_disk(workshop)?;
    }
    let threads = std::thread::available_parallelism()?;
    println!(
        "{threads} threads; medians of {rounds} rounds, in which the programs take turns; inputs in the page cache"
    );
    for (name, race) in races.iter().filter(|race| race.0.contains(&filter)) {
        println!("\n{name}");
        race(&Bench { workshop, rounds })?;
        if scale {
            std::fs::remove_dir_all(workshop.scratch(""))?;
            std::fs::create_dir(workshop.scratch(""))?;
        }
    }
    Ok(())
}
