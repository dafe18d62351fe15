//! The rows of a query, one at a time.

use std::ops::Range;

use rusqlite::types::ValueRef;
use rustc_hash::FxHashSet;

use super::kept::Kept;
use crate::sql::schema::Value;
use crate::{Error, Result};

/// A larger answer takes about as long to read back as to work out.
const MOST_BYTES_KEPT: usize = 4 << 20;

pub struct Answer<'a> {
    pub columns: Vec<String>,
    source: Source<'a>,
}

enum Source<'a> {
    Live(Live<'a>),
    /// With the rows that are left.
    Kept(&'a Kept, Range<usize>),
}

struct Live<'a> {
    rows: rusqlite::Rows<'a>,
    explain: &'a dyn Fn(rusqlite::Error) -> Error,
    /// By column: the text that stands for bytes that are no text.
    spelled: Vec<String>,
    /// The rows so far, as long as they are worth keeping.
    copy: Option<Kept>,
    has_ended: bool,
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
    /// `is_repeatable` says that the same statement always gives the same rows.
    pub(super) fn new(
        columns: Vec<String>,
        rows: rusqlite::Rows<'a>,
        explain: &'a dyn Fn(rusqlite::Error) -> Error,
        is_repeatable: bool,
    ) -> Self {
        let spelled = vec![String::new(); columns.len()];
        let live = Live {
            rows,
            explain,
            spelled,
            copy: is_repeatable.then(|| Kept::new(columns.clone())),
            has_ended: false,
        };
        Answer { columns, source: Source::Live(live) }
    }

    pub(crate) fn from_kept(kept: &'a Kept) -> Self {
        Answer { columns: kept.columns.clone(), source: Source::Kept(kept, 0..kept.row_count()) }
    }

    /// If all its rows were read, and are worth keeping.
    pub(crate) fn take_to_keep(&mut self) -> Option<Kept> {
        let Source::Live(Live { copy, has_ended: true, .. }) = &mut self.source else { return None };
        copy.take()
    }

    /// All the rows that have not been read.
    pub(crate) fn rest(&mut self) -> Result<Kept> {
        let mut kept = Kept::new(self.columns.clone());
        while let Some(row) = self.next_row()? {
            kept.push(row.values());
        }
        Ok(kept)
    }

    pub fn next_row(&mut self) -> Result<Option<Row<'_>>> {
        let values = match &mut self.source {
            Source::Live(live) => live.next_values()?,
            Source::Kept(kept, rows) => {
                rows.next().map(|row| (0..self.columns.len()).map(|column| kept.value(row, column)).collect())
            }
        };
        Ok(values.map(|values| Row { columns: &self.columns, values }))
    }
}

impl Live<'_> {
    fn next_values(&mut self) -> Result<Option<Vec<Value<'_>>>> {
        let Some(row) = self.rows.next().map_err(self.explain)? else {
            self.has_ended = true;
            return Ok(None);
        };
        let mut values = Vec::with_capacity(self.spelled.len());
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
        if let Some(copy) = &mut self.copy {
            copy.push(&values);
        }
        self.copy.take_if(|copy| copy.bytes() > MOST_BYTES_KEPT);
        Ok(Some(values))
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
