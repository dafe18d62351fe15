//! The questions about many runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::answer::Answer;
use super::words::{OfMany, parse, paths_of};
use crate::flags::{DiffFlags, HistoryFlags, ReadingFlags};
use crate::ops::{self, Loader, Sampler, Side};
use crate::progress::Warnings;
use crate::{Error, Result};

/// Compares repeats of an old program with repeats of a new one, as `spanwise diff --base … --head …` does.
///
/// `flags` are those of the command, such as `["--fail-above", "5%"]`, without those for files and `--format`.
pub fn diff(
    base: impl IntoIterator<Item = impl AsRef<Path>>,
    head: impl IntoIterator<Item = impl AsRef<Path>>,
    flags: &[&str],
) -> Result<Answer> {
    diff_of_sides([paths_of(base), paths_of(head)].map(|paths| Side { paths, expects_repeats: true }), flags)
}

pub fn diff_of_sides(sides: [Side; 2], flags: &[&str]) -> Result<Answer> {
    let OfMany::<DiffFlags> { asked, selection, reading } = parse(flags)?;
    if sides.iter().any(|side| side.paths.is_empty()) {
        return Err(Error::usage("the base and the head each need at least one run"));
    }
    let request = asked.own.request(selection)?;
    with_sampler(&reading, |sampler| {
        let (diff, notes) = sampler.diff(&sides, &request)?;
        let answer = Answer::of(asked.own.report(&diff, &request), notes, asked.top)?;
        Ok(Answer { exit_code: asked.own.objection_to(&diff).map_or(0, |(code, _)| code), ..answer })
    })
}

/// Finds when each name changed over many runs, as `spanwise history` does with the same `flags`.
///
/// The oldest point comes first. Each is a run, or a folder of repeats.
pub fn history(points: impl IntoIterator<Item = impl AsRef<Path>>, flags: &[&str]) -> Result<Answer> {
    let OfMany::<HistoryFlags> { asked, selection, reading } = parse(flags)?;
    let point = |path| Side { paths: vec![path], expects_repeats: true };
    let points = Vec::from_iter(paths_of(points).into_iter().map(point));
    if points.len() < 2 {
        return Err(Error::usage("a history needs at least two points"));
    }
    let request = asked.own.request(selection);
    with_sampler(&reading, |sampler| {
        let (history, notes) = sampler.history(&points, &request)?;
        Answer::of(history, notes, asked.top)
    })
}

fn with_sampler(reading: &ReadingFlags, ask: impl FnOnce(&Sampler) -> Result<Answer>) -> Result<Answer> {
    let warnings = Arc::new(Warnings::default());
    let loader = Loader::new(reading.cache()?, warnings.clone(), reading.dispatch);
    let open = |paths: &[PathBuf]| {
        let run = ops::Run::open(paths, &loader)?;
        reading.check(run.notes_from_reading()).map(|()| run)
    };
    let outcome = ask(&Sampler { loader: &loader, open: &open, limit: reading.latency_limit() });
    loader.finish();
    let mut answer = outcome?;
    answer.notes.extend(warnings.notes());
    Ok(answer)
}
