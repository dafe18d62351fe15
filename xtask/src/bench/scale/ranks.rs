//! Runs of many ranks, made from the trace of one.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use regex::Regex;

use super::{Bench, Goal, MOST_MEMORY, chrome, gzip_file};
use crate::workshop::{Fields, contents, files_below, output_of};

const RANKS: usize = 256;
const FEW_RANKS: usize = 32;

pub fn race(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let all = write_ranks(&fs::read_to_string(chrome::tiled(workshop, 2)?)?, RANKS, workshop.scratch("all"))?;
    let [few, few_again, all_again] = [("few", FEW_RANKS), ("few-again", FEW_RANKS), ("all-again", RANKS)]
        .map(|(name, count)| linked(&all, count, workshop.scratch(name)));
    let (few, again) = (few?, [few_again?, all_again?].map(|path| path.display().to_string()));
    for (subcommand, most_memory) in
        [("summarize", MOST_MEMORY), ("diff", MOST_MEMORY), ("critical-path", 2048.0)]
    {
        let entrant = |count: usize, run: &Path, other: &str| {
            let others = Vec::from_iter((subcommand == "diff").then_some(other));
            bench.cold(&format!("{subcommand}, cold, {count} ranks"), subcommand, run, &others)
        };
        let [few, all] =
            bench.time([entrant(FEW_RANKS, &few, &again[0]), entrant(RANKS, &all, &again[1]).once()])?;
        let growth = all.seconds / few.seconds / (RANKS / FEW_RANKS) as f64;
        bench.judge("time for each rank, against 32 ranks", growth, Goal::AtMost(1.2));
        bench.judge_in("MiB", "memory", all.peak_mib, Goal::AtMost(most_memory));
    }
    let info = workshop.ask("info", &[&few], &[])?;
    let has_all = |group: &serde_json::Value| group["ranks"].items().len() == FEW_RANKS;
    ensure!(info["communicators"].items().iter().any(has_all), "the collectives were not matched");
    Ok(())
}

pub fn measure_viewer(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let run =
        write_ranks(&fs::read_to_string(chrome::tiled(workshop, 2)?)?, RANKS, workshop.scratch("viewed"))?;
    chrome::judge_viewer(bench, &run)
}

pub fn race_archive(bench: &Bench) -> Result<()> {
    let workshop = bench.workshop;
    let folder =
        write_ranks(&fs::read_to_string(chrome::tiled(workshop, 2)?)?, 80, workshop.scratch("ranks"))?;
    output_of(Command::new("gunzip").arg("-r").arg(&folder))?;
    // Of zeros it would pass the limit on expansion.
    output_of(
        Command::new("sh").args(["-c", "head -c 300M /dev/urandom > checkpoint.pt"]).current_dir(&folder),
    )?;
    let archive = workshop.scratch("ranks.tar.gz");
    output_of(
        Command::new("tar").args(["-I", "gzip -1", "-cf"]).arg(&archive).arg("-C").arg(&folder).arg("."),
    )?;
    let [of_folder, of_archive] = bench.time([
        bench.cold("summarize, cold, 80 ranks and a checkpoint", "summarize", &folder, &[]).once(),
        bench.cold("the same as a tar.gz", "summarize", &archive, &[]).once(),
    ])?;
    bench.judge("memory, against the folder", of_archive.peak_mib / of_folder.peak_mib, Goal::AtMost(2.0));
    Ok(())
}

pub fn check_many_files(bench: &Bench) -> Result<()> {
    const FILES: usize = 2000;
    let workshop = bench.workshop;
    let seed = String::from_utf8(contents(&workshop.root.join("fixtures/pytorch/gloo/rank0.json.gz"))?)?;
    let run = write_ranks(&seed, FILES, workshop.scratch("files"))?;
    let parsed_by = |subcommand: &str| -> Result<f64> {
        let spanwise = workshop.spanwise(subcommand);
        let mut limited = Command::new("sh");
        limited.args(["-c", r#"ulimit -n 256 && exec "$@" 2>&1"#, "sh"]).arg(spanwise.get_program());
        limited.envs(spanwise.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let said = String::from_utf8(output_of(limited.args([subcommand, "-v"]).arg(&run))?)?;
        Ok(said.matches("cache miss").count() as f64)
    };
    let title = "files read by summarize under `ulimit -n 256`";
    bench.judge_in("", title, parsed_by("summarize")?, Goal::AtLeast(FILES as f64));
    output_of(Command::new("touch").arg(run.join(name_of(7))))?;
    let title = "files read by critical-path after touching one";
    bench.judge_in("", title, parsed_by("critical-path")?, Goal::AtMost(1.0));
    Ok(())
}

fn name_of(rank: usize) -> String {
    format!("rank{rank:04}.json.gz")
}

fn linked(run: &Path, count: usize, folder: PathBuf) -> Result<PathBuf> {
    fs::create_dir(&folder)?;
    for (rank, file) in files_below(run)?.iter().take(count).enumerate() {
        fs::hard_link(file, folder.join(name_of(rank)))?;
    }
    Ok(folder)
}

/// A rank's own clock: it is off by up to a millisecond, and runs a tenth fast and slow by turns. So durations
/// differ between ranks, while nesting holds and collectives still end together.
fn on_clock_of(rank: usize, time: i64) -> i64 {
    const PERIOD: i64 = 200_000;
    let offset = rank as i64 * 370_009 % 1_000_000;
    time + offset + ((time + offset) % PERIOD - PERIOD / 2).abs() / 10
}

/// `seed` is the PyTorch trace of rank 0.
fn write_ranks(seed: &str, count: usize, folder: PathBuf) -> Result<PathBuf> {
    fs::create_dir(&folder)?;
    let nanos = |micros: regex::Match| micros.as_str().replace('.', "").parse::<i64>();
    let (mut pieces, mut at) = (Vec::new(), 0);
    for found in Regex::new(r#""ts": (\d+\.\d{3})(?:,\s+"dur": (\d+\.\d{3}))?"#)?.captures_iter(seed) {
        let [start, duration] = [1, 2].map(|group| found.get(group).map(nanos).transpose());
        pieces.push((&seed[at..found.get_match().start()], start?.unwrap_or(0), duration?));
        at = found.get_match().end();
    }
    ensure!(pieces.first().is_some_and(|head| head.0.contains(r#""rank": 0"#)), "the seed is not of rank 0");
    let write = |rank: usize| -> Result<()> {
        let mut text = Vec::with_capacity(seed.len() * 2);
        let head = pieces[0].0.replacen(r#""rank": 0"#, &format!(r#""rank": {rank}"#), 1);
        for (position, &(before, start, duration)) in pieces.iter().enumerate() {
            let (before, own_start) = (if position == 0 { &head } else { before }, on_clock_of(rank, start));
            write!(text, r#"{before}"ts": {}.{:03}"#, own_start / 1000, own_start % 1000)?;
            if let Some(duration) = duration.map(|duration| on_clock_of(rank, start + duration) - own_start) {
                write!(text, r#", "dur": {}.{:03}"#, duration / 1000, duration % 1000)?;
            }
        }
        text.extend_from_slice(&seed.as_bytes()[at..]);
        let mut file = gzip_file(&folder.join(name_of(rank)))?;
        Ok(file.write_all(&text).and_then(|()| file.finish().map(drop))?)
    };
    std::thread::scope(|scope| {
        let odd = scope.spawn(|| (1..count).step_by(2).try_for_each(write));
        (0..count).step_by(2).try_for_each(write).and(odd.join().expect("writing ranks does not panic"))
    })?;
    Ok(folder)
}
