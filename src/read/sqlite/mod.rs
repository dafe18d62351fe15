//! Read-only access to the tables of a SQLite file, by column name.

mod budget;
mod pages;
mod record;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::Input;
use super::input::OnDisk;
use super::limits::{RECORD_BYTES, too_long};
use crate::memory::{Version, version_of};
use crate::{Error, Result};

pub fn recognises(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}

/// Files beside a database that hold changes not yet in it.
pub fn journals(database: &Path) -> [PathBuf; 2] {
    let database = database.canonicalize().unwrap_or_else(|_| database.into());
    ["-wal", "-journal"].map(|suffix| {
        let mut name = database.clone().into_os_string();
        name.push(suffix);
        name.into()
    })
}

/// One stored value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Integer(i64),
    Real(f64),
    Text(&'a [u8]),
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        match self {
            Value::Integer(number) => Some(number),
            Value::Null => None,
            _ => self.converted(),
        }
    }

    /// Files that were made by hand or through a data frame hold numbers in other types.
    #[cold]
    fn converted(self) -> Option<i64> {
        match self {
            Value::Real(number) => Some(number.round() as i64),
            Value::Text(text) => crate::json::integer(text)?.try_into().ok(),
            Value::Integer(_) | Value::Null => None,
        }
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn real(self) -> Option<f64> {
        self.text()?.trim().parse().ok()
    }

    pub fn text(self) -> Option<std::borrow::Cow<'a, str>> {
        match self {
            Value::Null => None,
            Value::Text(text) => Some(String::from_utf8_lossy(text)),
            Value::Integer(number) => Some(number.to_string().into()),
            Value::Real(number) => Some(number.to_string().into()),
        }
    }

    pub fn write_json(self, out: &mut Vec<u8>) {
        match self {
            Value::Null => out.extend_from_slice(b"null"),
            Value::Integer(number) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
            Value::Real(number) => out.extend_from_slice(format!("{number:?}").as_bytes()),
            Value::Text(text) => crate::json::write_string(&String::from_utf8_lossy(text), out),
        }
    }
}

pub struct Database {
    connection: Connection,
    budget: budget::Budget,
    /// Absent when only SQLite itself can tell what the file holds.
    pages: Option<pages::PageFile>,
    tables: Vec<String>,
    /// In lower case.
    scanned: RefCell<BTreeSet<String>>,
    /// A file that is read without SQLite's locks, as it was at first.
    unlocked: Option<(File, Version)>,
    _file: Option<OnDisk>,
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => endless(),
            Some(ErrorCode::TooBig) => too_long("a value", RECORD_BYTES),
            _ => damaged(error),
        }
    }
}

fn endless() -> Error {
    Error::new("a view in this database yields far more than the file could hold, which is past the limit")
        .help("use the database as the profiler wrote it")
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read the SQLite database: {cause}"))
        .help("if the file is cut short or still being written, export or copy it again")
}

impl Database {
    pub fn open(input: &mut Input) -> Result<Database> {
        if input.stays_in_memory {
            return Database::in_memory(input);
        }
        let file = input.on_disk(".sqlite")?;
        if let Some(cause) = input.damage() {
            return Err(damaged(format!("its compressed data is damaged ({cause})")));
        }
        let has_journal =
            journals(&file.path).iter().any(|path| path.metadata().is_ok_and(|meta| meta.len() > 0));
        let opened = File::open(&file.path)?;
        let version = version_of(&opened)?;
        // Without `immutable`, SQLite would create files beside a database that is in WAL mode.
        let uri = format!(
            "file://{}?{}",
            uri_path(&file.path)?,
            if has_journal { "mode=ro" } else { "immutable=1" }
        );
        let connection =
            Connection::open_with_flags(uri, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI)?;
        let pages = if has_journal { None } else { pages::PageFile::open(&file.path)? };
        let unlocked = (!has_journal).then_some((opened, version));
        Ok(Database { unlocked, ..Database::new(connection, pages, Some(file))? })
    }

    /// Pages of two versions of a database make rows that neither had.
    pub fn check_is_unchanged(&self) -> Result<()> {
        match &self.unlocked {
            Some((file, version)) if version_of(file)? != *version => Err(Error::overwritten()),
            _ => Ok(()),
        }
    }

    fn in_memory(input: &mut Input) -> Result<Database> {
        let mut bytes = Vec::new();
        let mut connection = Connection::open_in_memory()?;
        input.read_to_end(&mut bytes)?;
        // These two bytes would ask for a write-ahead log, which memory cannot have.
        for version in bytes.iter_mut().skip(18).take(2) {
            *version = 1;
        }
        connection.deserialize_read_exact(rusqlite::MAIN_DB, &*bytes, bytes.len(), true)?;
        Database::new(connection, None, None)
    }

    fn new(
        mut connection: Connection,
        pages: Option<pages::PageFile>,
        file: Option<OnDisk>,
    ) -> Result<Database> {
        // One transaction gives one consistent view of a file that is being written.
        connection.execute_batch("BEGIN")?;
        let tables = connection
            .prepare("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let budget = budget::Budget::watch(&mut connection)?;
        Ok(Database {
            connection,
            budget,
            pages,
            tables,
            scanned: RefCell::default(),
            unlocked: None,
            _file: file,
        })
    }

    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.tables.iter().map(String::as_str)
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables().any(|known| known.eq_ignore_ascii_case(table))
    }

    /// `table` is not escaped.
    pub fn has_rows(&self, table: &'static str) -> bool {
        self.connection.query_row(&format!("SELECT 1 FROM {table} LIMIT 1"), [], |_| Ok(())).is_ok()
    }

    /// Visits every row in stored order. A missing table has no rows, and a missing column is null.
    pub fn scan<const N: usize>(
        &self,
        table: &str,
        columns: [&str; N],
        mut visit: impl FnMut(&[Value; N]),
    ) -> Result<()> {
        const { assert!(N <= record::MOST_COLUMNS) };
        self.scan_slices(table, &columns, &mut |row| row.first_chunk().into_iter().for_each(&mut visit))
    }

    /// It is not generic, so that it is compiled once and not for every table.
    fn scan_slices(&self, table: &str, columns: &[&str], visit: &mut dyn FnMut(&[Value])) -> Result<()> {
        if !self.has(table) {
            return Ok(());
        }
        self.scanned.borrow_mut().insert(table.to_ascii_lowercase());
        self.budget.renew();
        let declared = self.declared_columns(table)?;
        let positions = Vec::from_iter(
            columns
                .iter()
                .map(|name| declared.iter().position(|column| column.name.eq_ignore_ascii_case(name))),
        );
        if let Some(pages) = &self.pages
            && let Some(root) = self.plain_root(table, &declared)?
        {
            let row_id = declared.iter().position(|column| column.is_row_id);
            return pages.scan(root, &positions, row_id, visit).map_err(|error| match error.kind() {
                ErrorKind::FileTooLarge => too_long(format!("a row of table {table}"), RECORD_BYTES),
                _ => damaged(format!("table {table}: {error}")),
            });
        }
        let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
        let list: Vec<String> = positions
            .iter()
            .map(|position| position.map_or("NULL".into(), |position| quoted(&declared[position].name)))
            .collect();
        let mut statement =
            self.connection.prepare(&format!("SELECT {} FROM {}", list.join(", "), quoted(table)))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            let values = Vec::from_iter((0..columns.len()).map(|column| {
                match row.get_ref(column).unwrap_or(ValueRef::Null) {
                    ValueRef::Null => Value::Null,
                    ValueRef::Integer(number) => Value::Integer(number),
                    ValueRef::Real(number) => Value::Real(number),
                    ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Value::Text(bytes),
                }
            }));
            let text_bytes =
                values.iter().map(|value| if let Value::Text(text) = value { text.len() } else { 0 });
            if !self.budget.spend(text_bytes.sum()) {
                return Err(endless());
            }
            visit(&values);
        }
        Ok(())
    }

    /// The tables with timed rows that no scan has visited, and how many rows each has.
    pub fn unread_tables(&self) -> Result<Vec<(String, u64)>> {
        let names_of = |kind: &str| -> Result<Vec<String>> {
            let mut statement = self.connection.prepare("SELECT name FROM sqlite_schema WHERE type = ?1")?;
            Ok(statement.query_map([kind], |row| row.get(0))?.collect::<Result<_, _>>()?)
        };
        let scanned = self.scanned.borrow().clone();
        let mut read_views = names_of("view")?;
        read_views.retain(|view| scanned.contains(&view.to_ascii_lowercase()));
        let mut unread = Vec::new();
        for table in names_of("table")? {
            // A view may join tables that are called like it.
            if scanned.contains(&table.to_ascii_lowercase())
                || read_views.iter().any(|view| table.starts_with(view))
            {
                continue;
            }
            // SQLite cannot describe a virtual table whose module it lacks.
            let declared = self.declared_columns(&table).unwrap_or_default();
            let is_time = |column: &&DeclaredColumn| {
                ["start", "timestamp"].contains(&&*column.name.to_ascii_lowercase())
            };
            if let Some(time) = declared.iter().find(is_time) {
                let mut count = 0;
                self.scan(&table, [&*time.name], |_| count += 1)?;
                unread.extend((count > 0).then_some((table, count)));
            }
        }
        Ok(unread)
    }

    fn declared_columns(&self, table: &str) -> Result<Vec<DeclaredColumn>> {
        let query = "SELECT name, dflt_value IS NOT NULL OR hidden > 0,
            pk > 0 AND type LIKE 'integer' AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
            FROM pragma_table_xinfo(?1)";
        let mut statement = self.connection.prepare_cached(query)?;
        let columns = statement.query_map([table], |row| {
            Ok(DeclaredColumn { name: row.get(0)?, is_computed: row.get(1)?, is_row_id: row.get(2)? })
        })?;
        Ok(columns.collect::<Result<_, _>>()?)
    }

    /// The first page of a table whose rows hold all of their values.
    fn plain_root(&self, table: &str, columns: &[DeclaredColumn]) -> Result<Option<u32>> {
        let query =
            "SELECT max(s.rootpage) FROM sqlite_schema s JOIN pragma_table_list(?1) l ON l.name = s.name
            WHERE s.type = 'table' AND l.type = 'table' AND NOT l.wr";
        let root: Option<u32> =
            self.connection.prepare_cached(query)?.query_row([table], |row| row.get(0))?;
        Ok(root.filter(|_| !columns.iter().any(|column| column.is_computed)))
    }
}

struct DeclaredColumn {
    name: String,
    /// Has a default or is generated, so a row need not store it.
    is_computed: bool,
    is_row_id: bool,
}

fn uri_path(path: &Path) -> Result<String> {
    let encode = |&byte: &u8| match byte {
        b'/' | b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    Ok(std::path::absolute(path)?.as_os_str().as_encoded_bytes().iter().map(encode).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::progress::Silent;

    fn rows(database: &Database, table: &str) -> Vec<String> {
        let mut rows = Vec::new();
        database
            .scan(table, ["t", "absent", "id", "n", "late"], |row| rows.push(format!("{row:?}")))
            .unwrap();
        rows
    }

    #[test]
    fn walking_pages_gives_what_sqlite_gives() {
        for page_size in [512, 4096, 65536] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("odd ?name#.sqlite");
            Connection::open(&path)
                .unwrap()
                .execute_batch(&format!(
                    "PRAGMA page_size = {page_size};
                     CREATE TABLE a (n, id INTEGER PRIMARY KEY, t TEXT);
                     WITH RECURSIVE i(v) AS (SELECT 0 UNION ALL SELECT v + 1 FROM i WHERE v < 3000)
                     INSERT INTO a SELECT CASE v % 4 WHEN 0 THEN NULL WHEN 1 THEN v / 8.0 WHEN 2 THEN -(1 << v % 63)
                         ELSE (1 << v % 63) - 1 END, (v - 5) * 99991, printf('%.*c', iif(v % 500 = 7, 150000, v), 'x') FROM i;
                     DELETE FROM a WHERE id % 7 = 3;
                     ALTER TABLE a ADD COLUMN late;
                     INSERT INTO a VALUES (1, NULL, 'new', 9);
                     CREATE TABLE b (id INTEGER PRIMARY KEY, n) WITHOUT ROWID;
                     INSERT INTO b VALUES (1, 2);"
                ))
                .unwrap();
            let mut database = Database::open(&mut Input::open(&path, &Silent).unwrap()).unwrap();
            let walked = [rows(&database, "a"), rows(&database, "b")];
            assert!(database.pages.take().is_some() && walked[0].len() > 2000);
            assert_eq!(walked, [rows(&database, "a"), rows(&database, "b")]);
        }
    }

    #[test]
    fn a_database_that_is_overwritten_while_it_is_open_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        Connection::open(file.path()).unwrap().execute_batch("CREATE TABLE a (n)").unwrap();
        let database = Database::open(&mut Input::open(file.path(), &Silent).unwrap()).unwrap();
        assert!(database.check_is_unchanged().is_ok());
        std::fs::write(file.path(), "other bytes").unwrap();
        assert!(database.check_is_unchanged().is_err());
    }

    #[test]
    fn a_table_with_more_layouts_than_are_remembered_gives_what_sqlite_gives() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("layouts.sqlite");
        let text = |length: &str| format!("nullif(substr(printf('%.*c', 300, 'x'), 1, {length}), 'x')");
        let (first, second) = (text("v % 300"), text("v / 300"));
        Connection::open(&path)
            .unwrap()
            .execute_batch(&format!(
                "CREATE TABLE a (n, id INTEGER PRIMARY KEY, t TEXT);
                 WITH RECURSIVE i(v) AS (SELECT 0 UNION ALL SELECT v + 1 FROM i WHERE v < 80000)
                 INSERT INTO a SELECT {first}, v, {second} FROM i;"
            ))
            .unwrap();
        let mut database = Database::open(&mut Input::open(&path, &Silent).unwrap()).unwrap();
        let walked = rows(&database, "a");
        assert!(database.pages.take().is_some() && walked.len() == 80_001);
        assert!(walked == rows(&database, "a"));
    }
}
