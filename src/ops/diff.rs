//! Compares runs: two sides, or many points in order.

use super::focus::Focus;
use super::repeats::{Listed, Sampler, Side};
use crate::analysis::diff::{self, Diff, Sampling, compare};
use crate::analysis::history::{self, History};
use crate::progress;
use crate::state::Note;
use crate::{Error, Result};

#[derive(Default)]
pub struct DiffRequest {
    /// Its times are in nanoseconds, whatever the options say of the runs' units.
    pub focus: Focus,
    pub sampling: Sampling,
    pub options: diff::Options,
}

pub struct HistoryRequest {
    pub focus: Focus,
    pub sampling: Sampling,
    pub options: history::Options,
}

impl DiffRequest {
    fn focus_in_units_of_runs(&self) -> Focus {
        let mut focus = self.focus.clone();
        for time in [&mut focus.selection.from, &mut focus.selection.to].into_iter().flatten() {
            *time = self.options.units.count_in(*time);
        }
        focus
    }
}

impl Sampler<'_> {
    pub fn diff(&self, sides: &[Side], request: &DiffRequest) -> Result<(Diff, Vec<Note>)> {
        self.diff_of(&self.list_all(sides)?, request)
    }

    pub(crate) fn diff_of(&self, sides: &[Listed], request: &DiffRequest) -> Result<(Diff, Vec<Note>)> {
        let (mut sides, mut notes) =
            self.sample(sides, &request.focus_in_units_of_runs(), &request.sampling)?;
        let [before, after] = [&sides[0], &sides[sides.len() - 1]].map(|side| side.samples.len());
        if request.options.is_paired && before != after {
            return Err(Error::usage(format!(
                "--paired needs equally many runs, but the sides have {before} and {after}"
            )));
        }
        let mut diff = progress::during(self.loader.progress(), "comparing the runs", || {
            compare(&mut sides, request.options)
        });
        notes.append(&mut diff.notes);
        Ok((diff, notes))
    }

    pub fn history(&self, points: &[Side], request: &HistoryRequest) -> Result<(History, Vec<Note>)> {
        self.history_of(&self.list_all(points)?, request)
    }

    pub(crate) fn history_of(
        &self,
        points: &[Listed],
        request: &HistoryRequest,
    ) -> Result<(History, Vec<Note>)> {
        let (points, mut notes) = self.sample(points, &request.focus, &request.sampling)?;
        let mut history = progress::during(self.loader.progress(), "comparing the runs", || {
            history::history(&points, request.options)
        })?;
        notes.append(&mut history.notes);
        Ok((history, notes))
    }
}
