//! Looks into a folder that may hold several runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::loader::Loader;
use super::side_by_side::side_by_side;
use crate::Result;
use crate::link::repeats::{Contents, Member, contents};
use crate::read::{self, Unit};
use crate::state::notes::PASSED_OVER;
use crate::state::{Header, Note, Notes};

pub struct Survey {
    pub contents: Contents,
    /// The inputs of each file or folder in it, if those are runs.
    pub members: Vec<Vec<PathBuf>>,
    /// On the files that are in none.
    pub notes: Vec<Note>,
}

impl Loader {
    pub(in crate::ops) fn survey(&self, folder: &Path) -> Result<Survey> {
        let mut notes = Notes::default();
        let units = read::find(&[folder.into()], self.0.dispatch, &mut notes)?;
        if units.len() < 2 {
            return Ok(Survey { contents: Contents::OneRun, members: Vec::new(), notes: Vec::new() });
        }
        let headers_of = |unit: &Unit| -> Result<Vec<Header>> {
            Ok(self.load(unit, false)?.parts.into_iter().map(|part| part.header).collect())
        };
        let mut members = BTreeMap::<PathBuf, (Vec<PathBuf>, Vec<Header>)>::new();
        // A folder that merely holds the others is no member.
        let top =
            units[0].path.ancestors().skip(1).find(|top| units.iter().all(|unit| unit.path.starts_with(top)));
        let top = top.unwrap_or(folder);
        for (unit, headers) in units.iter().zip(side_by_side(&units, |unit| &unit.path, headers_of)) {
            if headers.as_ref().is_err_and(|error| error.is_unrecognised()) {
                notes.add(&PASSED_OVER, || unit.path.display().to_string());
                continue;
            }
            let name = unit.path.strip_prefix(top).ok().and_then(|inside| inside.iter().next());
            let (inputs, known) = members.entry(name.unwrap_or_default().into()).or_default();
            inputs.extend([&unit.path].into_iter().chain(&unit.companions).cloned());
            known.extend(headers?);
        }
        let member = |(name, (inputs, headers)): (PathBuf, _)| {
            (inputs, Member { name: name.to_string_lossy().into(), headers })
        };
        let (inputs, members): (Vec<_>, Vec<_>) = members.into_iter().map(member).unzip();
        Ok(Survey { contents: contents(&members), members: inputs, notes: notes.into_vec() })
    }
}
