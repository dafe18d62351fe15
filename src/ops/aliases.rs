//! What the runs of a redacted comparison are called in place of their paths.

use std::collections::BTreeMap;
use std::path::Path;

use crate::analysis::diff::Repeats;
use crate::state::Note;

/// Each after the path that it stands for.
pub struct Aliases<'a>(Vec<(&'a Path, String)>);

impl<'a> Aliases<'a> {
    /// Runs often differ only in their folders, so those of one title are numbered in the order given.
    pub fn of(titles: Vec<(&'a Path, String)>) -> Aliases<'a> {
        let mut counts = BTreeMap::<&str, usize>::new();
        for (_, title) in &titles {
            *counts.entry(title).or_default() += 1;
        }
        let alias = |(number, (path, title)): (usize, &(&'a Path, String))| match counts[&**title] {
            1 => (*path, title.clone()),
            _ => (*path, format!("{title} (run {number})")),
        };
        Aliases((1..).zip(&titles).map(alias).collect())
    }

    /// That of the run which is the file, or has it.
    fn of_file(&self, file: &str) -> Option<String> {
        let holders = self.0.iter().filter(|(path, _)| Path::new(file).starts_with(path));
        holders.max_by_key(|(path, _)| path.as_os_str().len()).map(|(_, alias)| alias.clone())
    }

    pub fn replace_paths(&self, sides: &mut [Repeats], notes: &mut Vec<Note>) {
        for side in sides {
            for sample in &mut side.samples {
                sample.input = sample.input.as_deref().and_then(|input| self.of_file(input));
            }
            side.name = side.samples.first().and_then(|first| first.input.clone()).unwrap_or_default();
            if side.samples.len() > 1 {
                side.name += &format!(" and {} more", side.samples.len() - 1);
            }
        }
        let replace =
            |note: Note| Note { file: note.file.as_deref().and_then(|file| self.of_file(file)), ..note };
        *notes = notes.drain(..).map(Note::without_quotes).map(replace).collect();
    }
}
