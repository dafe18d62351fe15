//! Makes a site from runs.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::data::{REVISION, pack_run};
use super::files::Files;
use super::site::{Side, Site};
use super::sources::source_files;
use crate::ops::{DiffRequest, Focus, Run};
use crate::state::Note;
use crate::{Error, Result};

pub struct SiteRequest<'a> {
    pub focus: &'a Focus,
    /// Where to find the source files that a thread trace has no copy of.
    pub source_root: Option<&'a Path>,
}

pub struct Subject<'a> {
    pub run: &'a Run,
    /// As the user gave them.
    pub paths: &'a [PathBuf],
    pub notes: Vec<Note>,
}

impl SiteRequest<'_> {
    pub fn site(&self, head: Subject, base: Option<Subject>) -> Result<Site> {
        let Some(base) = base else { return Site::new(self.side(head)?, None) };
        if base.run.unit() != head.run.unit() {
            return Err(Error::usage("--base: one run counts cycles, and the other nanoseconds"));
        }
        let diff = head
            .run
            .diff_from(base.run, &DiffRequest { focus: self.focus.clone(), ..DiffRequest::default() })?;
        Site::new(self.side(head)?, Some((self.side(base)?, diff)))
    }

    fn side(&self, Subject { run, paths, notes }: Subject) -> Result<Side> {
        let selected = run.select(self.focus)?;
        let sources = source_files(&selected, self.source_root)?;
        let pack = |file: &File| run.working("drawing the timeline", || pack_run(&selected, file));
        let kept = run.remembered_file("site", self.focus, &REVISION, pack);
        let files = kept.map_or_else(|| Files::temporary(pack), Files::in_pack)?;
        Ok(Side {
            name: name_of(paths),
            notes: notes.into_iter().map(without_folders).collect(),
            files,
            sources,
        })
    }
}

/// A site is shared, so it holds no folders of this machine.
fn name_of(inputs: &[PathBuf]) -> String {
    let first = inputs[0].canonicalize().unwrap_or_else(|_| inputs[0].clone());
    let more = if inputs.len() > 1 { format!(" and {} more", inputs.len() - 1) } else { String::new() };
    format!("{}{more}", first.file_name().unwrap_or_default().display())
}

fn without_folders(mut note: Note) -> Note {
    if let Some(path) = note.first.as_mut().filter(|path| path.contains('/') && Path::new(path).exists()) {
        *path = Path::new(path).file_name().unwrap_or_default().display().to_string();
    }
    note
}
