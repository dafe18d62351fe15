//! Members of spans' args as hidden columns, for a query that joins on them. Only a column can have an index.

use rayon::prelude::*;
use rusqlite::Connection;
use rusqlite::types::{Value as Owned, ValueRef};

use super::Value;
use crate::state::args::Args;
use crate::state::{IdRange, IdVec, Part, SpanId};
use crate::{Error, Result};

const SPANS_AT_ONCE: usize = 1 << 14;

/// The values of one expression, by span.
pub struct Members(IdVec<SpanId, Owned>);

impl Members {
    /// SQLite itself evaluates `expression`, in which `?1` stands for what `write_args` appends.
    pub fn of(
        part: &Part,
        expression: &str,
        write_args: impl Fn(SpanId, &Args, &mut Vec<u8>) -> Result<()> + Sync,
    ) -> Result<Members> {
        let mut values = vec![Owned::Null; part.spans.len()];
        values.par_chunks_mut(SPANS_AT_ONCE).enumerate().try_for_each(|(batch, values)| -> Result<()> {
            let spans = IdRange::<SpanId>::of(batch * SPANS_AT_ONCE..batch * SPANS_AT_ONCE + values.len());
            let args = Args::fetch(part, spans.clone().flat_map(|span| part.spans.records(span)))?;
            let failed = |error| Error::usage(format!("SQL: {error}"));
            let connection = Connection::open_in_memory().map_err(failed)?;
            let mut statement = connection.prepare(&format!("SELECT {expression}")).map_err(failed)?;
            let mut text = Vec::new();
            for (span, value) in spans.zip(values) {
                text.clear();
                write_args(span, &args, &mut text)?;
                *value = statement.query_row([ValueRef::Text(&text)], |row| row.get(0)).map_err(failed)?;
            }
            Ok(())
        })?;
        Ok(Members(values.into()))
    }

    pub fn get(&self, span: SpanId) -> ValueRef<'_> {
        (&self.0[span]).into()
    }
}

/// What a value is searched by. Any two that SQLite may find equal, such as 7, 7.0 and '7', have the same.
pub fn search_key(value: ValueRef<'_>) -> Value<'_> {
    match value {
        ValueRef::Null | ValueRef::Blob(_) => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Integer(number as i64),
        ValueRef::Text(bytes) => {
            let text = str::from_utf8(bytes).unwrap_or_default();
            let number = text.trim().parse().or_else(|_| text.trim().parse().map(|real: f64| real as i64));
            number.map_or(Value::Text(text), Value::Integer)
        }
    }
}
