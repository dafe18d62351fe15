//! From the paths of a side, or of a point in a history, to a sample of each of its runs.

use std::path::{Path, PathBuf};

use super::aliases::Aliases;
use super::focus::Focus;
use super::open::{Loader, side_by_side};
use super::run::Run;
use crate::analysis::diff::{Repeats, Sample, Sampling};
use crate::analysis::messages::LatencyLimit;
use crate::analysis::summary::nothing_to_report;
use crate::link::repeats::{Contents, numbered_snapshot};
use crate::state::Note;
use crate::state::notes::MIXED_RUNS;
use crate::{Error, Result};

/// How runs are opened and measured. Only a few are open at a time.
pub struct Sampler<'a> {
    pub loader: &'a Loader,
    pub open: &'a (dyn Fn(&[PathBuf]) -> Result<Run> + Sync),
    pub limit: LatencyLimit,
}

/// What the user gave for one side.
pub struct Side {
    pub paths: Vec<PathBuf>,
    /// It was given where repeats are expected, so a lone folder must show what it holds.
    pub expects_repeats: bool,
}

/// The runs that a side turned out to have.
pub struct Listed {
    pub name: String,
    /// As the user gave them.
    pub paths: Vec<PathBuf>,
    /// Each with the path that it goes by.
    pub runs: Vec<(PathBuf, Vec<PathBuf>)>,
    pub notes: Vec<Note>,
}

impl Sampler<'_> {
    pub fn list(&self, side: &Side) -> Result<Listed> {
        let mut notes = Vec::new();
        let runs = self.runs_of(side, &mut notes)?;
        Ok(Listed { name: side.name(), paths: side.paths.clone(), runs, notes })
    }

    pub(super) fn list_all(&self, sides: &[Side]) -> Result<Vec<Listed>> {
        sides.iter().map(|side| self.list(side)).collect()
    }

    /// Only the first run of a side is asked for its bound.
    pub(super) fn sample(
        &self,
        sides: &[Listed],
        focus: &Focus,
        sampling: &Sampling,
    ) -> Result<(Vec<Repeats>, Vec<Note>)> {
        let mut notes = Vec::from_iter(sides.iter().flat_map(|side| side.notes.clone()));
        let mut runs = Vec::new();
        for (number, side) in sides.iter().enumerate() {
            let of_side = side.runs.iter().cloned().enumerate();
            runs.extend(of_side.map(|(position, (path, inputs))| (number, position == 0, path, inputs)));
        }
        let sample_of = |(_, is_first, path, inputs): &(usize, bool, PathBuf, Vec<PathBuf>)| {
            let run = (self.open)(inputs)?;
            let sampling = Sampling { wants_bound: sampling.wants_bound && *is_first, ..sampling.clone() };
            let sample = run.ask(focus, &sampling).map_err(|error| error.in_file(path))?;
            let mut notes = [run.notes(focus, self.limit)?, sample.path_notes.clone()].concat();
            notes.extend(sample.rows.is_empty().then(nothing_to_report));
            let title = focus.selection.redacts.then(|| run.title(focus)).transpose()?;
            let notes = Vec::from_iter(notes.into_iter().map(|note| located(note, path)));
            Ok((Sample { input: Some(path.display().to_string()), ..sample }, notes, title))
        };
        let mut repeats =
            Vec::from_iter(sides.iter().map(|side| Repeats { name: side.name.clone(), samples: Vec::new() }));
        let outcomes: Vec<Result<_>> = side_by_side(&runs, |run| &run.2, sample_of);
        let mut titles = Vec::new();
        for ((side, _, path, _), outcome) in runs.iter().zip(outcomes) {
            let (sample, of_run, title) = outcome?;
            titles.extend(title.map(|title| (&**path, title)));
            repeats[*side].samples.push(sample);
            notes.extend(of_run);
        }
        notes.extend(repeats.iter_mut().filter_map(|side| drop_stale(&mut side.samples)));
        if focus.selection.redacts {
            Aliases::of(titles).replace_paths(&mut repeats, &mut notes);
        }
        Ok((repeats, notes))
    }

    fn runs_of(&self, side: &Side, notes: &mut Vec<Note>) -> Result<Vec<(PathBuf, Vec<PathBuf>)>> {
        let must_be_clear = side.expects_repeats && side.paths.len() == 1;
        let mut runs = Vec::new();
        for path in &side.paths {
            let survey = path.is_dir().then(|| self.loader.survey(path)).transpose()?;
            let Some(survey) = survey else {
                runs.push((path.clone(), vec![path.clone()]));
                continue;
            };
            match survey.contents {
                Contents::Unclear if must_be_clear => return Err(unclear(path)),
                Contents::Successive if !must_be_clear => {
                    let message = "its files ran one after another, and were added up as one run; if they are repeats, give the folder to --base or --head";
                    notes.push(located(MIXED_RUNS.worded(1, message.into()), path));
                    runs.push((path.clone(), vec![path.clone()]));
                }
                Contents::OneRun | Contents::Unclear => runs.push((path.clone(), vec![path.clone()])),
                Contents::Repeats | Contents::Successive => {
                    notes.extend(survey.notes);
                    runs.extend(survey.members.into_iter().map(|inputs| (inputs[0].clone(), inputs)));
                }
            }
        }
        Ok(runs)
    }
}

fn unclear(folder: &Path) -> Error {
    Error::usage("nothing tells whether the profiles in this folder are repeats, or the ranks of one run")
        .in_file(folder)
        .help("name repeats run-1, run-2 and so on, each a file or a folder that has all the ranks, or list them one by one; if it is one run, save it with `spanwise convert FOLDER -o run.spw`")
}

/// A recording replaces `run-1.spw` first, so a namesake that is older than that is left from another.
fn drop_stale(samples: &mut Vec<Sample>) -> Option<Note> {
    let numbered = |sample: &Sample| {
        let (stem, number) = numbered_snapshot(sample.input.as_deref()?)?;
        Some((stem.to_owned(), number))
    };
    let first_of = |sample: &Sample| {
        let ((stem, number), repeat) = numbered(sample).zip(sample.repeat)?;
        (number == 1 && repeat.number == 1).then_some((stem, repeat.series))
    };
    let firsts = Vec::from_iter(samples.iter().filter_map(first_of));
    let is_stale = |sample: &mut Sample| {
        let series = sample.repeat.map(|repeat| repeat.series);
        numbered(sample).is_some_and(|(own, _)| {
            firsts.iter().any(|(stem, latest)| *stem == own && series < Some(*latest))
        })
    };
    let stale = Vec::from_iter(samples.extract_if(.., is_stale).filter_map(|sample| sample.input));
    let message =
        format!("runs that are left from an earlier recording were passed over: {}", stale.join(", "));
    (!stale.is_empty()).then(|| MIXED_RUNS.worded(stale.len() as u64, message))
}

/// The sides of a comparison often have the same file names.
fn located(note: Note, run: &Path) -> Note {
    let file = note.file.as_ref().filter(|_| run.is_dir()).map_or(run.into(), |file| run.join(file));
    Note { file: Some(file.display().to_string()), ..note }
}

impl Listed {
    /// Of paths that together are one run.
    pub fn one_run(paths: &[PathBuf]) -> Listed {
        let name = Side { paths: paths.into(), expects_repeats: false }.name();
        Listed { name, paths: paths.into(), runs: vec![(paths[0].clone(), paths.into())], notes: Vec::new() }
    }
}

impl Side {
    fn name(&self) -> String {
        let more =
            if self.paths.len() > 1 { format!(" and {} more", self.paths.len() - 1) } else { String::new() };
        format!("{}{more}", self.paths[0].display())
    }
}
