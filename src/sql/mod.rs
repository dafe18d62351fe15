//! SQL over a run: SQLite with one virtual table for each of the tables in [`schema`].
//!
//! SQLite hands a table its comparisons and the order that it wants (`plan`). Those become a `filter`, which a
//! `cursor` applies to one part after another (`parts`), through an `index` if it comes again, as in a join.
//! A join on a member of `args` is rewritten to be one on a column (`rewrite`).

mod answer;
mod batches;
mod cursor;
mod filter;
mod functions;
mod index;
mod kept;
mod parts;
mod plan;
mod rewrite;
pub mod schema;
mod table;

use std::sync::{Arc, Mutex, PoisonError};

pub use answer::{Answer, Row};
pub use batches::{Batches, Texts, Values};
pub use kept::Kept;
use parts::Parts;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::{Connection, ErrorCode, Statement};

use crate::link::State;
use crate::units::Unit;
use crate::{Error, Result};

const ARGS_COLUMN: &str = "args";
/// Instructions of SQLite's machine, after which it asks whether to stop.
const STEPS_BETWEEN_CHECKS: i32 = 100_000;
/// Their results differ from one call to the next, or may.
const CHANGING_FUNCTIONS: [&str; 12] = [
    "random",
    "randomblob",
    "date",
    "time",
    "datetime",
    "julianday",
    "unixepoch",
    "strftime",
    "timediff",
    "current_date",
    "current_time",
    "current_timestamp",
];

pub struct Database {
    connection: Connection,
    parts: Arc<Parts>,
    uses: Arc<Mutex<Uses>>,
}

/// What SQLite met as it prepared a statement.
#[derive(Default)]
struct Uses {
    /// The table of each mention of `args`, or of a column that stands for a member of it.
    of_args: Vec<String>,
    may_change: bool,
}

impl Uses {
    fn add(&mut self, action: AuthAction) {
        match action {
            AuthAction::Read { table_name, column_name }
                if column_name == ARGS_COLUMN
                    || schema::MEMBER_FIELDS.iter().any(|field| field.name == column_name) =>
            {
                self.of_args.push(table_name.into())
            }
            AuthAction::Function { function_name } => {
                self.may_change |= CHANGING_FUNCTIONS.contains(&function_name)
            }
            _ => {}
        }
    }
}

impl Database {
    pub fn open(state: &State) -> Result<Database> {
        Database::with_members(state, Vec::new())
    }

    fn with_members(state: &State, members: Vec<String>) -> Result<Database> {
        crate::memory::allow_for_searches();
        let mut connection = Connection::open_in_memory().map_err(Error::new)?;
        let parts = Arc::new(Parts::of(state, members));
        table::create_all(&connection, &parts).map_err(Error::new)?;
        functions::create_all(&connection).map_err(Error::new)?;
        // SQLite counts ATTACH as read-only, although it creates files.
        connection.set_limit(Limit::SQLITE_LIMIT_ATTACHED, 0).map_err(Error::new)?;
        let uses = Arc::<Mutex<Uses>>::default();
        let seen = uses.clone();
        let listen = move |context: AuthContext| {
            seen.lock().unwrap_or_else(PoisonError::into_inner).add(context.action);
            Authorization::Allow
        };
        connection.authorizer(Some(listen)).map_err(Error::new)?;
        connection
            .progress_handler(STEPS_BETWEEN_CHECKS, Some(crate::workers::is_interrupted))
            .map_err(Error::new)?;
        Ok(Database { connection, parts, uses })
    }

    /// Runs one statement, whose rows are computed as `read` asks for them.
    pub fn ask<T, E: From<Error>>(
        &self,
        sql: &str,
        read: impl FnOnce(&mut Answer) -> Result<T, E>,
    ) -> Result<T, E> {
        let (statement, uses) = self.prepare(sql)?;
        if !statement.readonly() || statement.column_count() == 0 {
            return Err(only_queries().into());
        }
        let columns = answer::distinct(statement.column_names());
        let rewritten = self.for_join_on_args(sql, &uses);
        let (database, mut statement) = match &rewritten {
            Some((database, sql)) => (database, database.prepare(sql)?.0),
            None => (self, statement),
        };
        let rows = statement.query([]).map_err(|error| database.explain(error))?;
        let explain = |error| database.explain(error);
        read(&mut Answer::new(columns, rows, &explain, !uses.may_change))
    }

    fn prepare(&self, sql: &str) -> Result<(Statement<'_>, Uses)> {
        let take_uses = || std::mem::take(&mut *self.uses.lock().unwrap_or_else(PoisonError::into_inner));
        take_uses();
        let statement = self.connection.prepare(sql).map_err(|error| self.explain(error))?;
        Ok((statement, take_uses()))
    }

    /// A statement with columns for the members of `args`, and its database, if that helps a join and means the same.
    fn for_join_on_args(&self, sql: &str, uses: &Uses) -> Option<(Database, String)> {
        let rewritten = rewrite::with_member_columns(sql)?;
        let database = Database::with_members(self.parts.state(), rewritten.members).ok()?;
        let is_join =
            |step: &rusqlite::Row| Ok(step.get::<_, String>("detail")?.contains("\"joins_on_args\""));
        // Where `args` is a subquery's, the new name may be found in a table further out.
        let is_sound = database.count(&format!("EXPLAIN QUERY PLAN {}", rewritten.sql), is_join)? > 0
            && database.prepare(&rewritten.sql).ok()?.1.of_args == uses.of_args
            && database.comparisons_as_text(&rewritten.sql)? == self.comparisons_as_text(sql)?;
        is_sound.then_some((database, rewritten.sql))
    }

    /// A number is turned into text to be compared with a column of text, but not if it comes from a column itself.
    fn comparisons_as_text(&self, sql: &str) -> Option<usize> {
        const AFFINITY_MASK: u8 = 0x47;
        const TEXT_AFFINITY: u8 = 0x42;
        self.count(&format!("EXPLAIN {sql}"), |instruction| {
            Ok(match &*instruction.get::<_, String>("opcode")? {
                "Eq" | "Ne" | "Lt" | "Le" | "Gt" | "Ge" => {
                    instruction.get::<_, i64>("p5")? as u8 & AFFINITY_MASK == TEXT_AFFINITY
                }
                // This is how IN prepares its left side.
                "Affinity" => instruction.get::<_, String>("p4")?.contains(char::from(TEXT_AFFINITY)),
                _ => false,
            })
        })
    }

    fn count(&self, sql: &str, passes: impl Fn(&rusqlite::Row) -> rusqlite::Result<bool>) -> Option<usize> {
        let mut statement = self.connection.prepare(sql).ok()?;
        statement
            .query_map([], passes)
            .ok()?
            .map(|passed| passed.map(usize::from))
            .sum::<rusqlite::Result<_>>()
            .ok()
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
