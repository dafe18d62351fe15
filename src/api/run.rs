//! One run, and the questions about it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::answer::Answer;
use super::words::{Asked, Both, FocusFlags, NoFlags, parse, paths_of};
use crate::flags::{PathFlags, PeakFlags, ReadingFlags, SummaryFlags};
use crate::ops::{self, ExplainRequest, Focus, LatencyLimit, Loader, Note, Severity};
use crate::progress::Warnings;
use crate::sql::Row;
use crate::sql::schema::{self, Table};
use crate::write::{Render, full_path_detail, report_summary};
use crate::{Error, Result};

/// One run of a program, with all its ranks on one clock.
///
/// Each question takes the flags that are its command's own, such as `["--by", "op"]`, and also `--top`.
pub struct Run {
    pub(super) run: ops::Run,
    pub(super) paths: Vec<PathBuf>,
    pub(super) focus: Focus,
    /// Those that go with every answer.
    pub(super) notes: Vec<Note>,
    pub(super) reading: Reading,
}

#[derive(Clone)]
pub(super) struct Reading {
    loader: Loader,
    dispatch: Option<u64>,
    limit: LatencyLimit,
    pub warnings: Arc<Warnings>,
}

impl Run {
    /// Opens profiles, folders, archives or snapshots as one run, through the same cache as the command.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Run> {
        Run::open_with(paths, &[])
    }

    /// The same, with flags that hold for every question: those that select, such as `["--rank", "0-3"]`, those that
    /// say what names mean, such as `--step`, and those for reading, such as `--strict` and `--no-cache`.
    pub fn open_with(paths: impl IntoIterator<Item = impl AsRef<Path>>, flags: &[&str]) -> Result<Run> {
        let Both::<FocusFlags, ReadingFlags> { first: focus, second: flags } = parse(flags)?;
        let paths = paths_of(paths);
        if paths.is_empty() {
            return Err(Error::usage("a run needs at least one input"));
        }
        let warnings = Arc::new(Warnings::default());
        let loader = Loader::new(flags.cache()?, warnings.clone(), flags.dispatch);
        let run = ops::Run::open(&paths, &loader)?;
        flags.check(run.notes_from_reading())?;
        let reading = Reading { loader, dispatch: flags.dispatch, limit: flags.latency_limit(), warnings };
        Run::focused(run, paths, focus.into(), reading)
    }

    pub(super) fn focused(run: ops::Run, paths: Vec<PathBuf>, focus: Focus, reading: Reading) -> Result<Run> {
        // A selection that fits nothing fails here, and not at the first question.
        let notes = run.select_to_read(&focus).and_then(|_| run.notes(&focus, reading.limit));
        reading.loader.finish();
        Ok(Run { notes: notes?, run, paths, focus, reading })
    }

    /// The damage that reading worked around, such as a file that was cut short, in words for people.
    pub fn warnings(&self) -> Vec<String> {
        let damage = self.notes.iter().filter(|note| note.severity == Severity::Damage);
        damage
            .map(|note| note.file.iter().map(|file| format!("{file}: ")).collect::<String>() + &note.message)
            .collect()
    }

    /// What bounds the run and what to do about it, as `spanwise explain` says.
    pub fn explain(&self, flags: &[&str]) -> Result<Answer> {
        let Asked::<PeakFlags> { own, top } = parse(flags)?;
        let request = ExplainRequest::new(&self.paths, self.reading.dispatch, own.into());
        let explanation = self.tidily(self.run.explain(&self.focus, &request))?;
        let notes = [&self.notes[..], &explanation.notes].concat();
        Answer::of(explanation, notes, top)
    }

    /// Where the time went, as `spanwise summarize` shows it.
    pub fn summarize(&self, flags: &[&str]) -> Result<Answer> {
        let Asked::<Both<SummaryFlags, PeakFlags>> { own, top } = parse(flags)?;
        let summary = self.tidily(self.run.summarize(&self.focus, own.first.request(own.second)))?;
        let notes = [self.notes.clone(), summary.notes_beside(&self.notes)].concat();
        Ok(Answer::new(report_summary(summary, &notes, Render(top))?, notes))
    }

    /// What the run was waiting for, and what a change would gain, as `spanwise critical-path` shows it.
    pub fn critical_path(&self, flags: &[&str]) -> Result<Answer> {
        let Asked::<PathFlags> { own, top } = parse(flags)?;
        let request = own.request(full_path_detail(top));
        let path = self.tidily(self.run.critical_path(&self.focus, &request))?;
        let notes = [&self.notes[..], &path.notes].concat();
        Answer::of(path, notes, top)
    }

    /// The run's ranks, devices and sizes, as `spanwise info` shows them.
    pub fn info(&self, flags: &[&str]) -> Result<Answer> {
        let Asked::<NoFlags> { top, .. } = parse(flags)?;
        Answer::of(self.tidily(self.run.info(&self.focus))?, self.notes.clone(), top)
    }

    /// The tables, with this run's names for their columns.
    pub fn tables(&self) -> Vec<Table> {
        schema::tables(self.run.unit())
    }

    /// Runs one read-only statement in SQLite's dialect, and visits each row until a visit fails.
    ///
    /// Rows are computed as they are visited, so `SELECT * FROM spans` reads a table of any size.
    pub fn query<E: From<Error>>(
        &self,
        sql: &str,
        mut visit: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        self.run.select_to_read(&self.focus)?.database()?.ask(sql, |answer| {
            while let Some(row) = answer.next_row()? {
                visit(&row)?;
            }
            Ok(())
        })
    }

    /// Any answer may have grown the cache beyond its cap.
    pub(super) fn tidily<T>(&self, outcome: T) -> T {
        self.reading.loader.finish();
        outcome
    }
}
