//! The rows of a query, one at a time.

use rusqlite::types::ValueRef;
use rustc_hash::FxHashSet;

use super::Database;
use crate::sql::schema::Value;
use crate::{Error, Result};

pub struct Answer<'a> {
    database: &'a Database,
    pub columns: Vec<String>,
    rows: rusqlite::Rows<'a>,
    /// By column: the text that stands for bytes that are no text.
    spelled: Vec<String>,
}

/// One row of a query's answer.
#[derive(Debug)]
pub struct Row<'a> {
    columns: &'a [String],
    values: Vec<Value<'a>>,
}

/// Keys must differ, so a second `name` becomes `name:1`, as it does in SQLite's subqueries.
pub fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = FxHashSet::default();
    let unused = |name: &str| {
        let numbered = (1..).map(|number| format!("{name}:{number}"));
        [name.to_owned()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()))
    };
    names.filter_map(unused).collect()
}

impl<'a> Answer<'a> {
    pub(super) fn new(database: &'a Database, columns: Vec<String>, rows: rusqlite::Rows<'a>) -> Self {
        Answer { database, spelled: vec![String::new(); columns.len()], columns, rows }
    }

    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        let Some(row) = self.rows.next().map_err(|error| self.database.explain(error))? else {
            return Ok(None);
        };
        let mut values = Vec::with_capacity(self.columns.len());
        for (column, spelled) in self.spelled.iter_mut().enumerate() {
            values.push(match row.get_ref(column).map_err(Error::new)? {
                ValueRef::Null => Value::Null,
                ValueRef::Integer(number) => Value::Integer(number),
                ValueRef::Real(number) => Value::Real(number),
                ValueRef::Text(bytes) if let Ok(text) = str::from_utf8(bytes) => Value::Text(text),
                ValueRef::Text(bytes) | ValueRef::Blob(bytes) => {
                    *spelled = bytes.iter().map(|byte| format!("{byte:02X}")).collect();
                    Value::Text(spelled)
                }
            });
        }
        Ok(Some(Row { columns: &self.columns, values }))
    }
}

impl<'a> Row<'a> {
    /// The names of the columns. One that repeats is numbered: `name`, `name:1`.
    pub fn columns(&self) -> &'a [String] {
        self.columns
    }

    /// One value for each column. A blob comes as hexadecimal text.
    pub fn values(&self) -> &[Value<'a>] {
        &self.values
    }

    /// The value in a column. It fails if there is no such column.
    pub fn get(&self, column: &str) -> Result<Value<'a>> {
        let position = self.columns.iter().position(|name| name == column);
        let missing = || Error::usage(format!("no column `{column}` among {}", self.columns.join(", ")));
        position.map(|position| self.values[position]).ok_or_else(missing)
    }

    /// The integer in a column. It fails on any other value, `NULL` included.
    pub fn integer(&self, column: &str) -> Result<i64> {
        match self.get(column)? {
            Value::Integer(number) => Ok(number),
            other => Err(Error::usage(format!("`{column}` is {other:?}, and no integer"))),
        }
    }

    /// The text in a column. It fails on any other value, `NULL` included.
    pub fn text(&self, column: &str) -> Result<&'a str> {
        match self.get(column)? {
            Value::Text(text) => Ok(text),
            other => Err(Error::usage(format!("`{column}` is {other:?}, and no text"))),
        }
    }
}
