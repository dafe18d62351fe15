//! SQL over a run: SQLite with one virtual table for each of the tables in [`schema`].
//!
//! SQLite hands a table its comparisons and the order that it wants (`plan`). Those become a `filter`, which a
//! `cursor` applies to one part after another (`parts`), through an `index` if it comes again, as in a join.

mod answer;
mod cursor;
mod filter;
mod functions;
mod index;
mod parts;
mod plan;
pub mod schema;
mod table;

use std::sync::Arc;

pub use answer::{Answer, Row};
use parts::Parts;
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode};

use crate::link::State;
use crate::units::Unit;
use crate::{Error, Result};

pub struct Database {
    connection: Connection,
    parts: Arc<Parts>,
}

impl Database {
    pub fn open(state: &State) -> Result<Database> {
        let connection = Connection::open_in_memory().map_err(Error::new)?;
        let parts = Arc::new(Parts::of(state));
        table::create_all(&connection, &parts).map_err(Error::new)?;
        functions::create_all(&connection).map_err(Error::new)?;
        // SQLite counts ATTACH as read-only, although it creates files.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0).map_err(Error::new)?;
        Ok(Database { connection, parts })
    }

    /// Runs one statement, whose rows are computed as `read` asks for them.
    pub fn ask<T, E: From<Error>>(
        &self,
        sql: &str,
        read: impl FnOnce(Answer) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut statement = self.connection.prepare(sql).map_err(|error| self.explain(error))?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(only_queries().into());
        }
        let columns = answer::distinct(statement.column_names());
        let rows = statement.query([]).map_err(|error| self.explain(error))?;
        read(Answer::new(self, columns, rows))
    }

    fn explain(&self, error: rusqlite::Error) -> Error {
        if let Some(cause) = self.parts.take_failure() {
            return cause;
        }
        let (message, place) = match (&error, error.sqlite_error_code()) {
            (rusqlite::Error::MultipleStatement, _) => {
                return Error::usage("the SQL has more than one statement")
                    .help("name intermediate results with WITH");
            }
            (rusqlite::Error::InvalidParameterCount(..), _) => {
                return Error::usage("the SQL has a parameter, and nothing gives it a value");
            }
            (_, Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::CannotOpen)) => {
                return Error::new(format!("SQLite's temporary file: {error}"))
                    .help("set TMPDIR to a folder with room");
            }
            (_, Some(ErrorCode::OutOfMemory)) => return Error::new("SQLite ran out of memory"),
            (rusqlite::Error::SqlInputError { msg, sql, offset, .. }, _) => {
                (msg.clone(), place_in(sql, *offset))
            }
            _ => (error.to_string(), None),
        };
        let help = match self.parts.state().unit() {
            _ if message.ends_with("may not be modified") => return only_queries(),
            Unit::Cycles if message.starts_with("no such column") && message.ends_with("_ns") => {
                "this run counts cycles, so its times end in `_cycles`"
            }
            _ if message.starts_with("no such column") || message.starts_with("no such table") => {
                "`spanwise query --schema` lists the tables and their columns"
            }
            _ => "the dialect is SQLite's; `spanwise help query` has examples",
        };
        Error::usage(format!("SQL{}: {message}", place.unwrap_or_default())).help(help)
    }
}

fn only_queries() -> Error {
    Error::usage("the SQL is no query, and the tables are read-only").help("start it with SELECT or WITH")
}

fn place_in(sql: &str, offset: i32) -> Option<String> {
    let before = sql.get(..offset.try_into().ok()?)?;
    let column = before.rsplit('\n').next()?.chars().count() + 1;
    Some(format!(", line {}, column {column}", before.matches('\n').count() + 1))
}
