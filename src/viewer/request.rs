//! Gathers the runs of a site, and what compares them.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::data::{REVISION, frames, pack_run};
use super::files::Files;
use super::names::{and_more, brief_names, without_folders};
use super::site::{Role, Side, Site};
use super::sources::source_files;
use crate::analysis::diff::Diff;
use crate::analysis::history::History;
use crate::meaning::title;
use crate::ops::{
    DiffRequest, Focus, GivenPeaks, Grouping, HistoryOptions, HistoryRequest, Listed, Run, Sampler, Sampling,
};
use crate::state::Note;
use crate::write::report::ShownRow;
use crate::write::{Block, DiffReport, Report};
use crate::{Error, Result};

/// The lines below a comparison's table are on so many of its rows, as those of `diff` are.
const ROWS_DISCUSSED: usize = 20;

pub struct SiteRequest<'a> {
    pub focus: &'a Focus,
    pub peaks: GivenPeaks,
    /// Where to find the source files that a thread trace has no copy of.
    pub source_root: Option<&'a Path>,
}

pub struct Subject<'a> {
    pub run: &'a Run,
    /// As the user gave them.
    pub paths: &'a [PathBuf],
    pub notes: Vec<Note>,
}

pub struct SiteBuilder<'a> {
    request: SiteRequest<'a>,
    /// The first is the one that the page opens with.
    sides: Vec<Side>,
}

impl<'a> SiteRequest<'a> {
    pub fn begin(self, subject: Subject) -> Result<SiteBuilder<'a>> {
        Ok(SiteBuilder { sides: vec![self.side(subject, Role::Run)?], request: self })
    }

    fn side(&self, Subject { run, paths, notes }: Subject, role: Role) -> Result<Side> {
        let selection = &self.focus.selection;
        if selection.redacts && self.source_root.is_some() {
            return Err(Error::usage(
                "--source-root adds source files, and --redact leaves all of those out",
            ));
        }
        let may_tell_paths = !selection.redacts && (selection.ranks.is_none() || paths.len() == 1);
        let name = match may_tell_paths {
            true => and_more(&brief_names(&[&paths[0]])[0], paths.len()),
            false => run.title(self.focus)?,
        };
        let sources = source_files(&run.select(self.focus)?, self.source_root)?;
        let pack =
            |file: &File| run.working("drawing the timeline", || pack_run(run, self.focus, self.peaks, file));
        let kept = run.remembered_file("site", self.focus, &(REVISION, self.peaks), pack);
        let mut files = kept.map_or_else(|| Files::temporary(pack), Files::in_pack)?;
        files.add_json("sources", &sources)?;
        Ok(Side {
            name,
            role,
            kernel: run.kernel(self.focus)?.map(|kernel| title(&kernel, "", None)),
            unit: run.unit(),
            repeats: 1,
            notes: notes.into_iter().map(without_folders).collect(),
            files,
        })
    }
}

impl SiteBuilder<'_> {
    /// One more thread trace to choose.
    pub fn add_dispatch(&mut self, subject: Subject) -> Result<()> {
        self.sides.push(self.request.side(subject, Role::Dispatch)?);
        Ok(())
    }

    /// `base` is the first run of the first of `sides`. Returns the notes of the comparison.
    pub fn add_comparison(
        &mut self,
        base: Subject,
        sampler: &Sampler,
        mut sides: [Listed; 2],
    ) -> Result<Vec<Note>> {
        if base.run.unit() != self.sides[0].unit {
            return Err(Error::usage("--base: one run counts cycles, and the other nanoseconds"));
        }
        let is_of_kernels = base.run.kernel(self.request.focus)?.is_some();
        let mut base = self.request.side(base, Role::Base)?;
        let names = rename(&mut sides);
        for ((side, listed), name) in [&mut base, &mut self.sides[0]].into_iter().zip(&sides).zip(names) {
            if !self.request.focus.selection.redacts {
                side.name = and_more(&name, listed.runs[0].1.len());
            }
            side.repeats = listed.runs.len();
        }
        let request_of =
            |sampling| DiffRequest { focus: self.request.focus.clone(), sampling, ..Default::default() };
        let request = request_of(Sampling { wants_bound: true, ..Sampling::default() });
        let (diff, notes) = sampler.diff_of(&sides, &request)?;
        let by_stack = request_of(Sampling { grouping: Grouping::Stack, ..Sampling::default() });
        let frames = match is_of_kernels {
            true => frames::of_compared_kernels(&diff),
            false => frames::of_compared_stacks(&sampler.diff_of(&sides, &by_stack)?.0),
        };
        let files = &mut self.sides[0].files;
        files.add_json(
            "diff",
            &comparison(&DiffReport::new(&diff, &request), &diff, shareable(&notes, &sides)),
        )?;
        files.add_json("diff-frames", &frames)?;
        self.sides.push(base);
        Ok(notes)
    }

    /// Returns its notes.
    pub fn add_history(&mut self, sampler: &Sampler, mut points: Vec<Listed>) -> Result<Vec<Note>> {
        #[derive(Serialize)]
        struct Document<'a> {
            #[serde(flatten)]
            history: &'a History,
            opening: &'a [Block],
            notes: Vec<Note>,
        }
        rename(&mut points);
        let focus = self.request.focus.clone();
        let request =
            HistoryRequest { focus, sampling: Sampling::default(), options: HistoryOptions::default() };
        let (history, notes) = sampler.history_of(&points, &request)?;
        let opening = &history.blocks(0)[..2];
        let document = Document { history: &history, opening, notes: shareable(&notes, &points) };
        self.sides[0].files.add_json("history", &document)?;
        Ok(notes)
    }

    pub fn finish(self) -> Result<Site> {
        Site::new(self.sides)
    }
}

/// Takes the folders out of the names of sides. Returns such a name for the first run of each.
fn rename(sides: &mut [Listed]) -> Vec<String> {
    let names = brief_names(&Vec::from_iter(sides.iter().map(|side| &*side.paths[0])));
    for (side, name) in sides.iter_mut().zip(names) {
        side.name = and_more(&name, side.paths.len());
    }
    brief_names(&Vec::from_iter(sides.iter().map(|side| &*side.runs[0].0)))
}

/// Some notes name runs in their words.
fn shareable(notes: &[Note], sides: &[Listed]) -> Vec<Note> {
    let runs = sides.iter().flat_map(|side| &side.runs).map(|(path, _)| &**path);
    let paths = Vec::from_iter(runs.chain(sides.iter().map(|side| &*side.paths[0])));
    let names = Vec::from_iter(paths.iter().map(|path| path.display().to_string()).zip(brief_names(&paths)));
    let shortened =
        |text: &str| match names.iter().find(|(path, _)| path.contains('/') && text.contains(path)) {
            Some(_) => names.iter().fold(text.to_owned(), |text, (path, name)| text.replace(path, name)),
            None => text.into(),
        };
    let share = |note: &Note| {
        let (message, file) = (shortened(&note.message), note.file.as_deref().map(shortened));
        Note { message, file, ..without_folders(note.clone()) }
    };
    notes.iter().map(share).collect()
}

/// What `diff` has in JSON, with what it tells people.
fn comparison(report: &DiffReport, diff: &Diff, notes: Vec<Note>) -> impl Serialize {
    #[derive(Serialize)]
    struct Document<T> {
        #[serde(flatten)]
        answer: T,
        opening: Vec<Block>,
        shown: Vec<ShownRow>,
        closing: Vec<Block>,
        notes: Vec<Note>,
    }
    Document {
        answer: report.document(),
        opening: report.opening(),
        shown: diff.rows.iter().map(|row| report.shown(row)).collect(),
        closing: report.closing(ROWS_DISCUSSED),
        notes,
    }
}
