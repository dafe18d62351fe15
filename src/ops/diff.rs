//! Compares runs.

use std::path::{Path, PathBuf};

use super::focus::Focus;
use super::open::side_by_side;
use super::run::Run;
use crate::Result;
use crate::analysis::diff::{Diff, Gate, Repeats, Sample, Sampling, SortBy, UnitsPerSecond, compare};
use crate::analysis::messages::LatencyLimit;
use crate::analysis::summary::nothing_to_report;
use crate::progress::{self, Progress};
use crate::state::Note;

#[derive(Default)]
pub struct DiffRequest {
    /// Its times are in nanoseconds, whatever `units` says of the runs.
    pub focus: Focus,
    pub sampling: Sampling,
    pub sort_by: SortBy,
    pub units: UnitsPerSecond,
    pub gate: Gate,
}

pub struct Compared {
    pub diff: Diff,
    pub notes: Vec<Note>,
}

/// Each side is a list of repeats, one run each. Only a few are open at a time.
pub fn diff(
    sides: &[Vec<PathBuf>],
    request: &DiffRequest,
    limit: LatencyLimit,
    progress: &dyn Progress,
    open: impl Fn(&[PathBuf]) -> Result<Run> + Sync,
) -> Result<Compared> {
    let sample_of = |path: &PathBuf| {
        let run = open(std::slice::from_ref(path))?;
        let sample = run.sample(request).map_err(|error| error.in_file(path))?;
        let mut notes = [run.notes(&request.focus, limit)?, sample.path_notes.clone()].concat();
        if sample.rows.is_empty() {
            notes.push(nothing_to_report());
        }
        let notes = Vec::from_iter(notes.into_iter().map(|note| located(note, path)));
        Ok((Sample { input: Some(path.display().to_string()), ..sample }, notes))
    };
    let outcomes: Vec<Result<_>> = side_by_side(&sides.concat(), |path| path, sample_of);
    let (mut samples, notes): (Vec<_>, Vec<_>) = outcomes.into_iter().collect::<Result<_>>()?;
    let side = |paths: &Vec<PathBuf>| Repeats {
        name: side_name(paths),
        samples: samples.drain(..paths.len()).collect(),
    };
    let mut sides = Vec::from_iter(sides.iter().map(side));
    let diff = progress::during(progress, "comparing the runs", || {
        compare(&mut sides, request.sort_by, request.units, request.gate)
    });
    Ok(Compared { diff, notes: notes.concat() })
}

/// The sides of a comparison often have the same file names.
fn located(note: Note, run: &Path) -> Note {
    let file = note.file.as_ref().filter(|_| run.is_dir()).map_or(run.into(), |file| run.join(file));
    Note { file: Some(file.display().to_string()), ..note }
}

fn side_name(paths: &[PathBuf]) -> String {
    let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
    format!("{}{more}", paths[0].display())
}

impl Run {
    fn sample(&self, request: &DiffRequest) -> Result<Sample> {
        let mut focus = request.focus.clone();
        for time in [&mut focus.selection.from, &mut focus.selection.to].into_iter().flatten() {
            *time = request.units.count_in(*time);
        }
        self.ask(&focus, &request.sampling)
    }

    /// Compares two runs that are open already.
    pub(crate) fn diff_from(&self, base: &Run, request: &DiffRequest) -> Result<Diff> {
        let side = |run: &Run| {
            run.sample(request).map(|sample| Repeats { name: String::new(), samples: vec![sample] })
        };
        Ok(compare(&mut [side(base)?, side(self)?], request.sort_by, request.units, request.gate))
    }
}
