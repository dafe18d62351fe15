//! The way into a run for other programs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::ops::{self, Cache, Focus, Loader, Selected, Severity, Silent};
use crate::sql::schema::Table;
use crate::sql::{Database, Row};
use crate::{Error, Result};

/// One run of a program, with all its ranks on one clock.
pub struct Run {
    whole: Selected,
    database: Database,
}

impl Run {
    /// Opens profiles, folders, archives or snapshots as one run, through the same cache as the command.
    pub fn open(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Run> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        if paths.is_empty() {
            return Err(Error::usage("a run needs at least one input"));
        }
        let loader = Loader::new(Some(Cache::from_environment()?), Arc::new(Silent), None);
        let whole = ops::Run::open(&paths, &loader)?.select(&Focus::default())?;
        loader.finish();
        Ok(Run { database: whole.database()?, whole })
    }

    /// The damage that reading worked around, such as a file that was cut short, in words for people.
    pub fn warnings(&self) -> Vec<String> {
        let damage = self.whole.state().notes().iter().filter(|note| note.severity == Severity::Damage);
        damage
            .map(|note| note.file.iter().map(|file| format!("{file}: ")).collect::<String>() + &note.message)
            .collect()
    }

    /// The tables, with this run's names for their columns.
    pub fn tables(&self) -> Vec<Table> {
        self.whole.tables()
    }

    /// Runs one read-only statement in SQLite's dialect, and visits each row until a visit fails.
    ///
    /// Rows are computed as they are visited, so `SELECT * FROM spans` reads a table of any size.
    pub fn query<E: From<Error>>(
        &self,
        sql: &str,
        mut visit: impl FnMut(&Row) -> Result<(), E>,
    ) -> Result<(), E> {
        self.database.ask(sql, |answer| {
            while let Some(row) = answer.next_row()? {
                visit(&row)?;
            }
            Ok(())
        })
    }
}
